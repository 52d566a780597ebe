"""Runs the probes that docs/development/assumptions.md names, in its order, and says of each row what came out."""

import json
import re
import secrets
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import boto3
import click
from botocore.exceptions import ClientError

from cfn_rollout.sandbox.services.eks_rules import newest_release
from integ.probes.cloudformation import CloudFormationProbes
from integ.probes.eks import EksProbes
from integ.probes.evidence import Evidence
from integ.probes.others import OtherProbes
from integ.probes.target import NotProbed, Target

CONFIRMED, REFUTED, NOT_PROBED = "confirmed", "refuted", "not probed"
FAMILIES = (EksProbes, CloudFormationProbes, OtherProbes)
_PAGE = Path(__file__).parents[2] / "docs/development/assumptions.md"
_NAME = re.compile(r"`(\w+)`")


@dataclass(frozen=True)
class Row:
    claim: str
    # None where no stack can probe it, and then `why_not` says why.
    probe: str | None
    why_not: str
    reading: str | None


@dataclass(frozen=True)
class Result:
    claim: str
    probe: str | None
    verdict: str
    note: str = ""

    def __str__(self):
        return f"{self.verdict:<10}  {self.claim}" + (f" ({self.note})" if self.note else "")


def rows():
    cells = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in _PAGE.read_text().splitlines()
        if line.startswith("| ")
    ]
    return [
        Row(re.sub(r"\[(.*?)\]\(.*?\)", r"\1", claim), _name_in(probe), probe, _name_in(reading))
        for claim, _, reading, probe in (row for row in cells if len(row) == 4)
        if claim != "We assume"
    ]


def _name_in(cell):
    match = _NAME.fullmatch(cell)
    return match[1] if match else None


def probe(target, only=None):
    """Yields a Result for each row, or for the rows whose probes `only` names."""
    families = [family(target) for family in FAMILIES]
    for row in (each for each in rows() if only is None or each.probe in only):
        if row.probe is None:
            yield Result(row.claim, None, NOT_PROBED, row.why_not)
            continue
        ask = next(getattr(each, row.probe) for each in families if hasattr(each, row.probe))
        try:
            yield Result(row.claim, row.probe, CONFIRMED if ask() else REFUTED)
        except (NotProbed, ClientError) as error:
            yield Result(row.claim, row.probe, NOT_PROBED, str(error).strip())


def story(versions, folder, is_real):
    """A refuted row is a finding. The story fails only if most probes could not tell."""
    results, requests = [], []
    with ExitStack() as cleanup:
        releases = _published_releases if is_real else _emulated_releases
        target = Target(cleanup, f"rollout-integ-{secrets.token_hex(4)}", versions, releases)
        evidence = Evidence(target.session)
        try:
            for result in probe(target):
                results.append(result)
                click.echo(f"  {result}")
            requests = target.requests("")
        finally:
            verdicts = [vars(each) for each in results]
            evidence.save(folder, verdicts=verdicts, requests=requests, events=target.all_events())
    counts = ", ".join(
        f"{sum(each.verdict == kind for each in results)} {kind}" for kind in (CONFIRMED, REFUTED, NOT_PROBED)
    )
    click.echo(
        f"Probes: {counts}{'' if is_real else ', by the emulators, which says nothing of AWS'}. Findings: {folder}"
    )
    told = [each.verdict != NOT_PROBED for each in results if each.probe]
    assert sum(told) > len(told) / 2, "Most probes could not tell."


def _published_releases(minor):
    path = f"/aws/service/eks/optimized-ami/{minor}/amazon-linux-2023/x86_64/standard"
    values = (
        boto3.client("ssm").get_paginator("get_parameters_by_path").paginate(Path=path).search("Parameters[].Value")
    )
    found = {json.loads(value)["release_version"] for value in values if value.startswith("{")}
    if len(found) < 2:
        raise NotProbed(f"{path} lists fewer than two releases. Choose older minors with --versions.")
    return sorted(found, key=lambda release: release.rpartition("-")[2])[-2:]


def _emulated_releases(minor):
    return [f"{minor}.0-20260101", newest_release(minor, "AL2023")]
