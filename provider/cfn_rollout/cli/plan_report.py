"""A plan in words: the verdict first, then one line for each thing that changes, and why."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import click

from cfn_rollout.cli import display
from cfn_rollout.live import releases
from cfn_rollout.live.drains import drained_in_words
from cfn_rollout.plan.result import Verdict
from cfn_rollout.runtime.job_definition import holders
from cfn_rollout.runtime.nodegroup.settings import MOST_HOURS
from cfn_rollout.runtime.problems import counted, printable
from cfn_rollout.runtime.protocol.deadline import in_words

Report = Mapping[str, Any]
# A subject, what happens to it, and details.
Entry = tuple[str, str, Sequence[str]]

# The keys under these are the user's names. All other keys are ours.
_BY_NAME = ("nodegroups", "job_definitions", "control_planes", "compute_environments", "left_behind")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$]")


def redacted(value: Any, secrets: Collection[str]) -> Any:
    """A NoEcho value can reach any name or reason, so they are all gone through."""
    if isinstance(value, dict):
        return {
            key: _by_redacted_name(item, secrets) if key in _BY_NAME else redacted(item, secrets)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redacted(item, secrets) for item in value]
    for secret in sorted(secrets, key=len, reverse=True) if isinstance(value, str) else ():
        # A long value is quoted in part, and a short one may be part of any word.
        pattern = (
            f"{re.escape(secret)}|{re.escape(secret[:20])}\\S*" if len(secret) > 5 else rf"\b{re.escape(secret)}\b"
        )
        value = re.sub(pattern, "****", value)
    return value


def _by_redacted_name(entries: Mapping[str, Any], secrets: Collection[str]) -> dict[str, Any]:
    """Two names may become one, and neither entry may be lost."""
    found: dict[str, Any] = {}
    for name, entry in entries.items():
        shown = redacted(name, secrets)
        found[f"{shown} ({len(found) + 1})" if shown in found else shown] = redacted(entry, secrets)
    return found


def show(report: Report) -> None:
    display.line(report["verdict"], "bold")
    for title, entries in _sections(report):
        display.line()
        display.line(title, "bold")
        for subject, outcome, details in entries:
            display.line(f"  {subject}  {outcome}".rstrip() if subject else f"  {outcome}")
            for detail in details:
                display.line(f"      {detail}")


def show_markdown(report: Report) -> None:
    click.echo(f"### Plan for {_escaped(report['stack'])}\n\n**{_escaped(report['verdict'])}**")
    for title, entries in _sections(report):
        click.echo(f"\n#### {title}\n")
        if any(subject for subject, _, _ in entries):
            click.echo("| Name | Outcome | Why |\n|---|---|---|")
            for subject, outcome, details in entries:
                click.echo(f"| {_escaped(subject)} | {_escaped(outcome)} | {'<br>'.join(map(_escaped, details))} |")
        else:
            click.echo("\n".join(f"- {_escaped(outcome)}" for _, outcome, _ in entries))


def _sections(report: Report) -> Iterator[tuple[str, list[Entry]]]:
    findings = [f"{each['rule']} {each['file']}:{each['line']}: {each['message']}" for each in report["findings"]]
    first = [] if report["exists"] else [f"Stack {report['stack']} does not exist yet, so this is its first deploy."]
    groups, order = report["nodegroups"], report["order"]
    successors = {group["replaced_by"] for group in groups.values()}
    others = [
        name for name, group in groups.items() if name not in order and _is_worth_a_line(group, name in successors)
    ]
    changing = [*(name for name in order if name in groups), *others]
    is_staggered = len({groups[name]["starts_after"] for name in changing} - {None}) > 1
    in_all = f"{', in this order' * is_staggered}: about {in_words(report['minutes'] * 60)} in all" if order else ""
    sections: dict[str, list[Entry]] = {
        f"Why it would fail (it ends in {report['status']})": _plain(report["failures"]),
        "Control planes": [_control_plane(name, each) for name, each in report["control_planes"].items()],
        f"Node groups{in_all}": [_group(name, groups[name], is_staggered) for name in changing],
        "Disruption budgets that would block": [
            (name, "", [_blocker(each) for each in group["blockers"]])
            for name, group in groups.items()
            if group["blockers"]
        ],
        "Groups that differ from their template": [
            (name, "", group["differences"]) for name, group in groups.items() if group["differences"]
        ],
        "Groups that stay behind the newest release": [
            (name, releases.in_words(group["release"], group["release_age_days"], group["newest_release"]), ())
            for name, group in groups.items()
            if group["has_newer_release"] and group["release_after"] == group["release"] and not report["failures"]
        ],
        "Compute environments": [
            (name, "will be replaced or deleted" if each["is_replaced"] else "will get new instances", each["reasons"])
            for name, each in report["compute_environments"].items()
        ],
        "Job definitions": [
            _job(name, job)
            for name, job in report["job_definitions"].items()
            if job["new_revision"] is not False or job["retires"]
        ],
        "Warnings": _plain(report["warnings"]),
        "Findings of check": _plain(findings),
        "Not checked": _plain([*report["unseen"], *report["not_checked"]]),
        "Notes": _plain(first),
    }
    return ((title, entries) for title, entries in sections.items() if entries)


def _plain(texts: Sequence[str]) -> list[Entry]:
    return [("", text, ()) for text in texts]


def _blocker(blocker: Report) -> str:
    return (
        f"{' and '.join(blocker['budgets'])}: {blocker['pod']}, {'for good' if blocker['is_permanent'] else 'for now'}"
    )


def _control_plane(name: str, plane: Report) -> Entry:
    upgrade = (
        f"{plane['version']} to {plane['upgraded_to']}, which no rollback undoes"
        if plane["upgraded_to"]
        else "may be upgraded"
    )
    behind = [f"leaves {group} on {minor}" for group, minor in plane["left_behind"].items()]
    return name, "will be deleted" if plane["is_deleted"] else upgrade, [*behind, *plane["reasons"]]


def _is_worth_a_line(group: Report, is_successor: bool) -> bool:
    is_calm = (
        group["verdict"] == Verdict.STAYS and group["nodes_after"] == group["nodes"] and not group["evicting_taints"]
    )
    return bool(group["warnings"] or group["is_drained"] or group["is_restored"]) or not (is_calm or is_successor)


def _group(name: str, group: Report, is_staggered: bool) -> Entry:
    outcome = group["verdict"] + (f" by {group['replaced_by']}" if group["replaced_by"] else "")
    times = {0: "", 1: "", 2: " twice"}.get(group["rolls"], f" {group['rolls']} times")
    outcome += f", and then roll{times}" if group["verdict"] == Verdict.CREATED and group["rolls"] else times
    facts = [] if group["nodes"] is None else [counted(group["nodes"], "node")]
    if facts and (group["replaced_by"] or group["nodes_after"] not in (None, group["nodes"])):
        facts = [f"from {group['nodes']} to {counted(group['nodes_after'], 'node')}"]
    facts += [f"about {in_words(group['minutes'] * 60)}"] if group["minutes"] else []
    if is_staggered and group["starts_after"]:
        facts.append(f"after {in_words(group['starts_after'] * 60)}")
    details = [
        *group["reasons"],
        *(f"the taint {key} evicts pods that do not tolerate it" for key in group["evicting_taints"]),
    ]
    if group["smaller_instances"]:
        details.append("its instances get smaller: {} to {}".format(*group["smaller_instances"]))
    if group["is_forced"]:
        details.append("ForceUpdateEnabled is set, so pods are ended even against their disruption budgets")
    if group["is_drained"]:
        details.append(f"it stays {drained_in_words(group['drained_into'])}")
    if group["is_restored"]:
        details.append("it is drained now, and this deploy restores it")
    if group["links_suffice"] is False and group["hours_needed"] > MOST_HOURS:
        details.append(f"too little time: it needs {group['hours_needed']} hours, so raise MaxUnavailable")
    elif group["links_suffice"] is False:
        details.append(f"too little time: give it {group['hours_needed']} hours (Hours, or timeout in CDK)")
    elif group["guards_suffice"] is False and group["guards"]:
        details.append("too few guards for a rollback to outwait the roll")
    details += [f"Warning: {warning}" for warning in group["warnings"]]
    return name, outcome + (f": {', '.join(facts)}" if facts else ""), details


def _job(name: str, job: Report) -> Entry:
    outcome = {True: "new revision", False: "no new revision", None: "may get a new revision"}[job["new_revision"]]
    numbers = job["retires"]
    listed = (
        ", ".join(map(str, numbers)) if len(numbers) <= 10 else f"{numbers[0]} to {numbers[-1]}, {len(numbers)} in all"
    )
    outcome += f"; retires revision{'s' * (len(numbers) > 1)} {listed}" if numbers else ""
    held = {number: holders.in_words(arns) for number, arns in job["held_by"].items()}
    details = [f"revision {each} is held by {held[str(each)]}" for each in numbers if str(each) in held]
    details += [
        f"revision {each} stays: "
        + (f"held by {held[str(each)]}" if str(each) in held else "an execution may be too new to show")
        for each in job["kept_in_use"]
    ]
    return name, outcome, [*job["reasons"], *details]


def _escaped(text: str) -> str:
    """Also keeps a name from mentioning someone in a pull request."""
    return _MARKUP.sub(lambda found: "\\" + found[0], printable(text)).replace("@", "@&#8203;")
