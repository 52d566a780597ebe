"""A plan in words: the verdict first, then one line for each thing that changes, and why."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import click

from cfn_rollout.cli import display
from cfn_rollout.plan.result import Plan, Verdict
from cfn_rollout.runtime.job_definition import holders
from cfn_rollout.runtime.problems import counted, printable
from cfn_rollout.runtime.protocol.deadline import in_words

Report = Mapping[str, Any]
# A subject, what happens to it, and details.
Entry = tuple[str, str, Sequence[str]]

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$]")


def verdict(plan: Plan, findings: Sequence[Mapping[str, Any]]) -> str:
    groups, jobs = plan.nodegroups.values(), plan.job_definitions.values()
    counts = Counter(group.verdict for group in groups)
    said = []
    if plan.failures:
        said.append("The deploy would fail.")
    elif errors := sum(finding["level"] == "error" for finding in findings):
        said.append(f"check finds {counted(errors, 'error')}.")
    for kind in (Verdict.ROLLS, Verdict.REPLACED, Verdict.DELETED, Verdict.MAY_ROLL):
        nodes = sum(group.nodes or 0 for group in groups if group.verdict is kind)
        said += [f"{counted(counts[kind], 'node group')} {kind} ({counted(nodes, 'node')})."] if counts[kind] else []
    if plan.unseen:
        said.append("Nodes may roll in what was not looked into.")
    elif not any(group.drains_nodes for group in groups):
        said.append("No nodes will roll.")
    if jobs:
        new, retired = sum(bool(job.new_revision) for job in jobs), sum(len(job.retires) for job in jobs)
        more = ", and maybe more" if any(job.new_revision is None for job in jobs) else ""
        said.append(f"{counted(new, 'new revision')}{more}, {retired} retired.")
    return " ".join(said)


def redacted(value: Any, secrets: Collection[str]) -> Any:
    """A NoEcho value can reach any name or reason, so they are all gone through."""
    if isinstance(value, dict):
        return {redacted(key, secrets): redacted(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item, secrets) for item in value]
    for secret in sorted(secrets, key=len, reverse=True) if isinstance(value, str) else ():
        # A long value is quoted in part, and a short one may be part of any word.
        pattern = (
            f"{re.escape(secret)}|{re.escape(secret[:20])}\\S*" if len(secret) > 5 else rf"\b{re.escape(secret)}\b"
        )
        value = re.sub(pattern, "****", value)
    return value


def show(report: Report) -> None:
    display.line(report["verdict"], "bold")
    for title, entries in _sections(report):
        display.line()
        display.line(title, "bold")
        for subject, outcome, details in entries:
            display.line(f"  {subject}  {outcome}" if subject else f"  {outcome}")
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
    sections = {
        f"Why it would fail (it ends in {report['status']})": _plain(report["failures"]),
        "Node groups": [_group(name, group) for name, group in report["nodegroups"].items()],
        "Job definitions": [_job(name, job) for name, job in report["job_definitions"].items()],
        "Warnings": _plain(report["warnings"]),
        "Findings of check": _plain(findings),
        "Not checked": _plain([*report["unseen"], *report["not_checked"]]),
        "Notes": _plain(first),
    }
    return ((title, entries) for title, entries in sections.items() if entries)


def _plain(texts: Sequence[str]) -> list[Entry]:
    return [("", text, ()) for text in texts]


def _group(name: str, group: Report) -> Entry:
    times = {0: "", 1: "", 2: " twice"}.get(group["rolls"], f" {group['rolls']} times")
    if group["verdict"] == Verdict.CREATED and group["rolls"]:
        times = f", and then roll{times}"
    size = [] if group["nodes"] is None else [counted(group["nodes"], "node")]
    size += [f"about {in_words(group['minutes'] * 60)}"] if group["minutes"] else []
    details = list(group["reasons"])
    if group["links_suffice"] is not None:
        links = "enough" if group["links_suffice"] else "too few, so the deploy runs out of time"
        guards = "enough" if group["guards_suffice"] else "too few for a rollback to outwait the roll"
        details.append(f"{counted(group['links'], 'link')}: {links}; {counted(group['guards'], 'guard')}: {guards}")
    details += [f"Warning: {warning}" for warning in group["warnings"]]
    return name, f"{group['verdict']}{times}" + (f": {', '.join(size)}" if size else ""), details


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
