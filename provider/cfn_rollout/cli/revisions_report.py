"""What `revisions` prints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

from cfn_rollout.cli import display
from cfn_rollout.live.revision_images import Image, Presence
from cfn_rollout.live.revision_needs import Need
from cfn_rollout.live.revisions import Row
from cfn_rollout.runtime.job_definition import holders


@dataclass(frozen=True)
class Report:
    check_image: Callable[[str], Image]
    check_need: Callable[[str], Need]
    # Why it is not known what holds the revisions.
    holders_unknown: str

    def as_json(self, row: Row) -> dict[str, Any]:
        return {
            "arn": row.arn,
            "name": row.name,
            "revision": row.revision,
            "image": next(iter(row.images), ""),
            **vars(row.outlook),
            "wrong_revision": vars(row.wrong_revision) if row.wrong_revision else None,
            "stack": row.registrant.name or None,
            "not_checked": row.registrant.not_checked or None,
            "images": [vars(self.check_image(image)) for image in row.images],
            "needs": [vars(self.check_need(each)) for each in row.needs],
            "held_by": list(row.held_by),
            "holders_not_checked": self.holders_unknown or None,
        }

    def show(self, name: str, listed: Sequence[Row], *, with_name: bool) -> None:
        if not listed:
            click.echo(f"{name} has no ACTIVE revision in this account and region.")
            return
        lines: list[display.Row] = []
        for row in listed:
            images = [self.check_image(image) for image in row.images]
            first, *others = [f"{each.image} ({each.status})" if each.is_lost else each.image for each in images] or [
                ""
            ]
            lost = [f"its image is {each.status}" for each in images if each.is_lost][:1]
            gone = [each for each in map(self.check_need, row.needs) if each.status is Presence.GONE]
            lost += [f"its {each.kind} {holders.in_words([each.reference])} is gone" for each in gone]
            text = f"cannot run: {', '.join(lost)}; {row.outlook.text}" if lost else row.outlook.text
            style = "red" if lost else ""
            lines += [
                ([row.revision, first, row.outlook.state, text], style),
                *((["", each], style) for each in others),
            ]
            lines += [(["", "", "held by", holders.in_words(row.held_by)], "")] if row.held_by else []
        if with_name:
            display.line(name, "bold")
        display.table(lines, header=["Revision", "Image", "State", "Retention"])
        if wrong := listed[-1].wrong_revision:
            display.line(wrong.in_words(name), "red")

    def show_not_checked(self, listed: Sequence[Row]) -> None:
        for reason in sorted({row.registrant.not_checked for row in listed} - {""}):
            display.line(f"Did not check which revisions a stack still holds, so the states are the tags': {reason}")
        if listed and self.holders_unknown:
            display.line(f"Did not check what holds the revisions: {self.holders_unknown}")
        images = map(self.check_image, (image for row in listed for image in row.images))
        needs = map(self.check_need, (each for row in listed for each in row.needs))
        checked: list[tuple[str, Image | Need]] = [
            *((f"image {e.image}", e) for e in images),
            *((f"{e.kind} {e.reference}", e) for e in needs),
        ]
        by_reason: dict[str, list[str]] = {}
        for subject, each in dict(checked).items():
            if each.status is Presence.NOT_CHECKED:
                by_reason.setdefault(each.reason, []).append(subject)
        for reason, (first, *others) in by_reason.items():
            display.line(f"Did not check the {first}{f' and {len(others)} more' if others else ''}: {reason}")
