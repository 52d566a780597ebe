"""A rehearsal's report, for people: a summary, and then the details."""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cfn_rollout.cli import display
from cfn_rollout.cli.display import Row
from cfn_rollout.live import drains
from cfn_rollout.runtime.job_definition.ownership import STATE_TAG, TAG_PREFIX
from cfn_rollout.runtime.problems import counted
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.history import SUCCESSES
from cfn_rollout.runtime.resource_types import STACK

Report = Mapping[str, Any]

_BAR = 40
_LEVELS = " .:-=+*#"
_MOST_NAMES = 8
_MOST_CAUSES = 3
# A guard, link or baseline that answers sooner has waited for nothing.
_IDLE_SECONDS = 60


def show(report: Report, *, verbose: bool = False) -> None:
    _summary(report)
    for deploy in report["deploys"]:
        display.line(_title(deploy), "bold")
        events = [each for each in deploy["events"] if verbose or _is_notable(each)]
        # The timeline has the rolls.
        changes = [each for each in deploy["changes"] if verbose or each["action"] != "roll"]
        moments = [*_events(events, report["placeholders"]), *map(_change, changes)]
        display.table(row for _, row in sorted(moments, key=lambda moment: moment[0]))
        for text in () if verbose else _folded(deploy):
            display.line(f"  {text}", "dim")
        display.line()
    sections: dict[str, list[Row]] = {
        f"Rolls{' and bakes' * bool(report['bakes'])}, in simulated time": list(
            _timeline(report["rolls"], report["bakes"])
        ),
        f"Nodes in service{', and Ready pods' * bool(report['ready_pods'])}": list(
            _counts_over_time(report["sizes"], report["ready_pods"])
        ),
        "End state": list(_end_state(report, verbose=verbose)),
        "Placeholders (not modelled; they deploy at once and do nothing)": [
            ([each], "") for each in report["placeholders"]
        ],
        "Assumed": [([each], "") for each in report["assumptions"] if each not in report["options_without_effect"]],
    }
    for title, rows in sections.items():
        if rows:
            display.line(title, "bold")
            display.table(rows)


def _summary(report: Report) -> None:
    display.line("Summary", "bold")
    for number, deploy in enumerate(report["deploys"], start=1):
        verdict = "REFUSED" if deploy["refusal"] else f"{deploy['status']} after {in_words(deploy['seconds'])}"
        style = "green" if deploy["status"] in SUCCESSES else "red"
        display.line(f"  {number}. {_title(deploy)}: {verdict}. {_effects(deploy)}", style)
        causes = deploy["causes"]
        for cause in causes[:_MOST_CAUSES]:
            display.line(f"     Cause: {cause}", "red")
        if more := len(causes[_MOST_CAUSES:]):
            display.line(f"     And {counted(more, 'more failure')}, below.", "red")
        for text in _drains(deploy):
            display.line(f"     {text}")
        givers = defaultdict(list)
        for warning in deploy["warnings"]:
            givers[warning["text"]].append(warning["logical_id"])
        for text, names in givers.items():
            display.line(f"     Warning from {_listed(names)}: {text}", "yellow")
    for text in report["options_without_effect"]:
        display.line(f"  No effect: {text}", "yellow")
    if assumed := len(report["assumptions"]) - len(report["options_without_effect"]):
        display.line(f"  This rests on {counted(assumed, 'assumption')}, listed at the end.")
    display.line()


def _title(deploy: Report) -> str:
    return f"Deploy {deploy['template']} as {deploy['stack']}" if deploy["template"] else f"Delete {deploy['stack']}"


def _effects(deploy: Report) -> str:
    subjects = defaultdict(list)
    for change in deploy["changes"]:
        subjects[change["action"]].append(change["subject"])
    nouns = {
        "roll": ("roll", ""),
        "configure": ("config update", ""),
        "register": ("revision", " registered"),
        "deregister": ("revision", " deregistered"),
    }
    parts = [
        f"{counted(len(subjects[action]), noun)}{verb} ({_listed(subjects[action], 3)})"
        for action, (noun, verb) in nouns.items()
        if subjects[action]
    ]
    if replaced := [f"{each['old']} by {each['new']}" for each in deploy["replacements"]]:
        parts.insert(0, f"{counted(len(replaced), 'node group')} replaced ({_listed(replaced, 3)})")
    return f"{', '.join(parts) or 'No roll and no new revision'}."


def _drains(deploy: Report) -> Iterator[str]:
    for each in deploy["replacements"]:
        way = drains.way_in_words(each["because"], drains=each["drains"], is_deleted=each["deleted"])
        yield f"{each['old']}: {way}."
    yield from (f"{name} stays {drains.drained_in_words(target)}." for name, target in deploy["drained"].items())
    yield from (f"{name} is restored." for name in deploy["restored"])
    yield from (f"{name} is deleted." for name in deploy["deleted"])
    if ended := deploy["pods_ended_against_budgets"]:
        yield f"Ended against a disruption budget: {_listed(ended)}."


def _is_notable(event: Report) -> bool:
    if event["type"] == STACK:
        return "CLEANUP" not in event["status"]
    return "FAILED" in event["status"] and not event["cancelled"]


def _folded(deploy: Report) -> Iterator[str]:
    """One line for each way in which resources ended."""
    began: dict[str, float] = {}
    ended, idle, busy = defaultdict(list), set(), set()
    for event in (each for each in deploy["events"] if each["type"] != STACK and not _is_notable(each)):
        name = event["logical_id"]
        if event["status"].endswith("IN_PROGRESS"):
            began[name] = event["at"]
        elif event["type"].startswith("Custom::Nodegroup") and event["at"] - began.get(name, 0) < _IDLE_SECONDS:
            idle.add(name)
        else:
            busy.add(name)
            ended["Cancelled" if event["cancelled"] else event["status"]].append(name)
    yield from (f"{status}: {_listed(names)}" for status, names in ended.items())
    if count := len(idle - busy):
        yield f"Guards, links and baselines that had nothing to wait for: {count}. --verbose shows every event."


def _events(events: Iterable[Report], placeholders: list[str]) -> Iterator[tuple[float, Row]]:
    for event in events:
        status = event["status"]
        if event["type"] not in placeholders or "FAILED" in status or event["type"] == STACK:
            style = "red" if "FAILED" in status else "yellow" if "ROLLBACK" in status else ""
            words = f"Provider's answer: {event['note']}" if event["note"] else event["reason"]
            yield event["at"], ([_clock(event["at"]), event["logical_id"], f"{status}  {words}"], style)


def _change(change: Report) -> tuple[float, Row]:
    tags = change["tags"]
    words = [
        key if value is None else f"{key}={value}" for key, value in tags.items() if not key.startswith(TAG_PREFIX)
    ]
    words += [f"marked {each[3:]}" for each in (tags.get(STATE_TAG) or "").split() if each.startswith("is=")]
    what = f"{change['action']} {change['subject']}  {', '.join(words) if tags else change['detail']}"
    return change["at"], ([_clock(change["at"]), "> Batch" if change["service"] == "batch" else "> EKS", what], "cyan")


def _timeline(rolls: list[dict[str, Any]], bakes: list[dict[str, Any]]) -> Iterator[Row]:
    spans = [(roll, "#", f"{roll['error'] or 'succeeded'}  {_target(roll)}", bool(roll["error"])) for roll in rolls]
    spans += [(bake, "~", "baked" if bake["passed"] else "bake stopped", not bake["passed"]) for bake in bakes]
    first = min((each["started"] for each in (*rolls, *bakes)), default=0)
    length = max((each["ended"] for each in (*rolls, *bakes)), default=0) - first or 1
    for span, mark, outcome, failed in sorted(spans, key=lambda each: each[0]["started"]):
        start, end = (round((span[key] - first) / length * _BAR) for key in ("started", "ended"))
        bar = ("." * start + mark * max(end - start, 1)).ljust(_BAR, ".")
        times = f"{_clock(span['started'])} to {_clock(span['ended'])}"
        yield [span["nodegroup"], bar, times, outcome], "red" if failed else ""


def _counts_over_time(sizes: Mapping[str, list[list[float]]], pods: list[list[float]]) -> Iterator[Row]:
    """Only if a number changed after its start. Each column shows the fewest in its stretch of time."""
    if all(len(steps) <= 1 for steps in (*sizes.values(), pods)):
        return
    moments = sorted({at for steps in (*sizes.values(), pods) for at, _ in steps})
    total = [[at, sum(_count_at(steps, at) for steps in sizes.values())] for at in moments]
    rows = {**sizes, **({"all groups": total} if len(sizes) > 1 else {}), **({"Ready pods": pods} if pods else {})}
    width = (moments[-1] - moments[0]) / (_BAR - 2)
    for name, steps in rows.items():
        most = max(count for _, count in (pods if steps is pods else total)) or 1
        starts = [moments[0] + width * column for column in range(_BAR)]
        fewest = [
            min([_count_at(steps, start), *(n for at, n in steps if start < at < start + width)]) for start in starts
        ]
        bar = "".join(_LEVELS[math.ceil(count / most * (len(_LEVELS) - 1))] for count in fewest)
        counts = [str(count) for count, _ in itertools.groupby(count for _, count in steps)]
        if steps is pods:
            counts = [
                f"{counts[0]} at first",
                f"{min(count for _, count in pods)} at the fewest",
                f"{counts[-1]} at the end",
            ]
        yield [name, f"|{bar}|", ", ".join(counts if len(counts) <= 6 else [*counts[:3], "...", *counts[-2:]])], ""


def _count_at(steps: list[list[float]], moment: float) -> float:
    return next((count for at, count in reversed(steps) if at <= moment), 0)


def _target(roll: Report) -> str:
    target = roll["target"]
    return f"to {_versions(target.get('Version'), target.get('ReleaseVersion'), target.get('LaunchTemplateVersion'))}"


def _versions(minor: str | None, release: str | None, template_version: str | None) -> str:
    parts = (
        minor,
        release and f"release {release}",
        template_version and f"launch template version {template_version}",
    )
    return ", ".join(filter(None, parts))


def _end_state(report: Report, *, verbose: bool) -> Iterator[Row]:
    for each in report["job_definitions"]:
        standing = f" ({each['standing']})" if each["standing"] else ""
        yield [f"{each['name']}:{each['revision']}", f"{each['status']}{standing}  {each['image']}"], ""
    for name, group in report["nodegroups"].items():
        settings = {key: value for key, value in group.items() if key != "nodes"}
        yield from _key_by_key(name, settings) if verbose else [([name, _in_one_line(group)], "")]
        for kind in group.get("nodes", []):
            on = _versions(kind["version"], kind["releaseVersion"], kind["launchTemplateVersion"])
            yield ["", f"nodes: {kind['count']} on {on}"], "yellow"
    for name, outputs in report["outputs"].items():
        yield from _key_by_key(name, outputs)


def _in_one_line(group: Report) -> str:
    parts = [
        _versions(group["version"], group["releaseVersion"], group.get("launchTemplate", {}).get("version")),
        "size {desiredSize} ({minSize} to {maxSize})".format_map(group["scalingConfig"]),
        *(f"label {key}={value}" for key, value in group.get("labels", {}).items()),
        *(f"taint {each['key']}={each.get('value', '')}:{each['effect']}" for each in group.get("taints", [])),
    ]
    return ", ".join(parts)


def _key_by_key(name: str, values: Report) -> Iterator[Row]:
    for index, (key, value) in enumerate(values.items()):
        yield ["" if index else name, f"{key}: {value if isinstance(value, str) else json.dumps(value)}"], ""


def _listed(names: Iterable[str], most: int = _MOST_NAMES) -> str:
    entries = [name if times == 1 else f"{name} {times} times" for name, times in Counter(names).items()]
    return ", ".join(entries[:most]) + (f" and {len(entries) - most} more" if len(entries) > most else "")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
