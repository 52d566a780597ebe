"""A rehearsal's report, for people."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.cli import display
from cfn_rollout.cli.display import Row
from cfn_rollout.runtime.job_definition.ownership import STATE_TAG, TAG_PREFIX
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.sandbox.rehearsal.run import SUCCESSES

_BAR = 40


def show(report: Mapping[str, Any]) -> None:
    for deploy in report["deploys"]:
        display.line(
            f"Deploy {deploy['template']} as {deploy['stack']}" if deploy["template"] else f"Delete {deploy['stack']}",
            "bold",
        )
        moments = [*_events(deploy, report["placeholders"]), *map(_change, deploy["changes"])]
        display.table(row for _, row in sorted(moments, key=lambda moment: moment[0]))
        verdict = f"{deploy['status']} after {in_words(deploy['seconds'])}"
        display.line(f"  {deploy['refusal'] or verdict}", "green" if deploy["status"] in SUCCESSES else "red")
        for warning in deploy["warnings"]:
            display.line(f"  Warning from {warning['logical_id']}: {warning['text']}", "yellow")
        display.line()
    sections: dict[str, list[Row]] = {
        f"Rolls{' and bakes' * bool(report['bakes'])}, in simulated time": list(
            _timeline(report["rolls"], report["bakes"])
        ),
        "End state": list(_end_state(report)),
        "Placeholders (not modelled; they deploy at once and do nothing)": [
            ([each], "") for each in report["placeholders"]
        ],
        "Assumed": [([each], "") for each in report["assumptions"]],
    }
    for title, rows in sections.items():
        if rows:
            display.line(title, "bold")
            display.table(rows)


def _events(deploy: Mapping[str, Any], placeholders: list[str]) -> Iterator[tuple[float, Row]]:
    for event in deploy["events"]:
        status = event["status"]
        if event["type"] not in placeholders or "FAILED" in status:
            style = "red" if "FAILED" in status else "yellow" if "ROLLBACK" in status else ""
            words = f"Provider's answer: {event['note']}" if event["note"] else event["reason"]
            yield event["at"], ([_clock(event["at"]), event["logical_id"], f"{status}  {words}"], style)


def _change(change: Mapping[str, Any]) -> tuple[float, Row]:
    words = [each for each in change["detail"].split(", ") if not each.startswith(TAG_PREFIX)]
    words += [
        f"marked {each.partition('is=')[2].split()[0]}"
        for each in change["detail"].split(", ")
        if each.startswith(STATE_TAG)
    ]
    what = f"{change['action']} {change['subject']}  {', '.join(words)}"
    return change["at"], ([_clock(change["at"]), "> Batch" if change["service"] == "batch" else "> EKS", what], "cyan")


def _timeline(rolls: list[dict[str, Any]], bakes: list[dict[str, Any]]) -> Iterator[Row]:
    spans = [(roll, "#", roll["error"] or "succeeded", bool(roll["error"])) for roll in rolls]
    spans += [(bake, "~", "baked" if bake["passed"] else "bake stopped", not bake["passed"]) for bake in bakes]
    first = min((each["started"] for each in (*rolls, *bakes)), default=0)
    length = max((each["ended"] for each in (*rolls, *bakes)), default=0) - first or 1
    for span, mark, outcome, failed in sorted(spans, key=lambda each: each[0]["started"]):
        start, end = (round((span[key] - first) / length * _BAR) for key in ("started", "ended"))
        bar = ("." * start + mark * max(end - start, 1)).ljust(_BAR, ".")
        times = f"{_clock(span['started'])} to {_clock(span['ended'])}"
        yield [span["nodegroup"], bar, times, outcome], "red" if failed else ""


def _end_state(report: Mapping[str, Any]) -> Iterator[Row]:
    for each in report["job_definitions"]:
        standing = f" ({each['standing']})" if each["standing"] else ""
        yield [f"{each['name']}:{each['revision']}", f"{each['status']}{standing}  {each['image']}"], ""
    for name, values in {**report["nodegroups"], **report["outputs"]}.items():
        for index, (key, value) in enumerate(values.items()):
            if key == "nodes" and name in report["nodegroups"]:
                yield from ((["", _nodes(kind)], "yellow") for kind in value)
            else:
                yield ["" if index else name, f"{key}: {value if isinstance(value, str) else json.dumps(value)}"], ""


def _nodes(kind: Mapping[str, Any]) -> str:
    template = f", launch template version {kind['launchTemplateVersion']}" if kind["launchTemplateVersion"] else ""
    return f"nodes: {kind['count']} on {kind['version']}, release {kind['releaseVersion']}{template}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
