"""`rehearse` and `demo`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfn_rollout.cli.common import BadInput, key_values, reading_input, require_extra

if TYPE_CHECKING:
    from cfn_rollout.rehearse.script import Deploy

_COUNT = click.IntRange(min=1)
_MOST_NODES = 10_000
_TIMED = re.compile(r"([0-9]{1,9})(?::([0-9]{1,6}(?:\.[0-9]+)?))?")


@click.command()
def demo() -> None:
    """Rehearse the bundled examples, with the native types and with ours."""
    require_extra("sandbox")
    from cfn_rollout.cli import display
    from cfn_rollout.rehearse.demo import stories

    display.line("The real handler, on an offline AWS with a simulated clock.", "dim")
    surprises = 0
    for part in stories():
        if isinstance(part, str):
            display.line()
            display.line(part, "bold")
            continue
        display.line(
            f"  {'works' if part.went_well else 'FAILS'} with {part.types}", "green" if part.went_well else "red"
        )
        for text in part.lines:
            display.line(f"    {text}")
        surprises += not part.as_expected
    display.line()
    if surprises:
        raise click.ClickException(f"{surprises} of the stories did not end as they should.")
    display.line("Each story ended as it should. Try your own templates: cfn-rollout rehearse v1.yaml v2.yaml")


@click.command(short_help="Deploy templates in turn, offline, through the real handler.")
@click.argument("templates", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="TEMPLATE...")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    metavar="[N:]KEY=VALUE",
    help="A parameter; with N, from the Nth template on.",
)
@click.option(
    "--parameters",
    "parameter_files",
    multiple=True,
    metavar="[N:]FILE",
    help="A JSON or YAML file of parameters; with N, from the Nth template on. -p wins over it.",
)
@click.option(
    "--tag", "tags", multiple=True, metavar="[N:]KEY=VALUE", help="A stack tag; with N, from the Nth template on."
)
@click.option(
    "--existing",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Node groups that already exist: the output of `aws eks describe-nodegroup`, "
    "or YAML with Nodegroups, Clusters, LaunchTemplates and Alarms.",
)
@click.option(
    "--pods",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The output of `kubectl get nodes,pods,pdb --all-namespaces -o json`. It stands for a connected agent.",
)
@click.option(
    "--nodes",
    multiple=True,
    metavar="[GROUP=]N",
    help="Give each group N nodes, or only GROUP: cluster/name or the bare name.",
)
@click.option(
    "--scale",
    multiple=True,
    metavar="N:[GROUP=]SIZE",
    help="An autoscaler has set that size before the Nth template, on each group or only on GROUP.",
)
@click.option(
    "--fail-roll",
    multiple=True,
    metavar="N[:MINUTES]",
    help="Make the Nth roll fail on a blocked drain, MINUTES in (default 25).",
)
@click.option(
    "--alarm-after-roll", type=_COUNT, metavar="N", help="Make every alarm fire from the end of the Nth roll on."
)
@click.option(
    "--ssm",
    multiple=True,
    metavar="[N:]NAME=VALUE",
    help="An SSM parameter, yours or one that LATEST reads; with N, from the Nth template on.",
)
@click.option(
    "--rollback", multiple=True, type=_COUNT, metavar="N", help="Make the Nth template's deploy fail at its end."
)
@click.option(
    "--disable-rollback",
    multiple=True,
    type=_COUNT,
    metavar="N",
    help="Deploy the Nth template with rollback disabled.",
)
@click.option("--cancel", multiple=True, metavar="N:MINUTES", help="Cancel the Nth template's deploy, MINUTES in.")
@click.option("--continue-rollback", is_flag=True, help="Continue a failed rollback once, as part of its deploy.")
@click.option("--delete", is_flag=True, help="Delete the stack afterwards.")
@click.option("-v", "--verbose", is_flag=True, help="Print every event, idle guards, links and baselines too.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def rehearse(
    templates: Sequence[Path],
    parameters: Sequence[str],
    parameter_files: Sequence[str],
    tags: Sequence[str],
    existing: Path | None,
    pods: Path | None,
    nodes: Sequence[str],
    scale: Sequence[str],
    fail_roll: Sequence[str],
    alarm_after_roll: int | None,
    ssm: Sequence[str],
    rollback: Sequence[int],
    disable_rollback: Sequence[int],
    cancel: Sequence[str],
    continue_rollback: bool,
    delete: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Deploy each TEMPLATE in turn as one stack, offline, through the real handler.

    A TEMPLATE is a YAML or JSON file, or a cdk.out folder. No AWS account is reached, whatever credentials are set.
    """
    require_extra("sandbox")
    cancels, failing_rolls = _timed("--cancel", cancel, needs_minutes=True), _timed("--fail-roll", fail_roll)
    node_counts = _node_counts(nodes)
    node_count, scaled = node_counts.pop("", None), _scaled(scale)
    for option, numbers in (
        ("--rollback", rollback),
        ("--disable-rollback", disable_rollback),
        ("--cancel", list(cancels)),
        ("--scale", list(scaled)),
        ("--parameters", [first for first, _ in _numbered_files(parameter_files)]),
        ("--parameter", [first for first, _, _ in _numbered("--parameter", parameters)]),
        ("--tag", [first for first, _, _ in _numbered("--tag", tags)]),
        ("--ssm", [first for first, _, _ in _numbered("--ssm", ssm)]),
    ):
        if any(number > len(templates) for number in numbers):
            raise click.BadParameter(f"only {len(templates)} templates were given.", param_hint=option)
    if empty := [name for _, name, value in _numbered("--ssm", ssm) if not value]:
        raise click.BadParameter(f"{empty[0]} needs a value: SSM holds no empty one.", param_hint="--ssm")
    from cfn_rollout.cli import rehearse_report
    from cfn_rollout.rehearse import run, script, sources
    from cfn_rollout.rehearse.pods import read as read_pods

    deploys: list[script.Deploy] = []
    unused = set(_from_nth("--parameter", parameters, len(templates)))
    declared_by: dict[str, int] = {}
    with reading_input():
        for number, path in enumerate(templates, start=1):
            filed, filed_tags = _from_files(parameter_files, number, deploys)
            given = {**filed, **_from_nth("--parameter", parameters, number)}
            stack_tags = {**filed_tags, **_from_nth("--tag", tags, number)}
            unused |= filed.keys() - {key for each in deploys for key in each.parameters}
            for source in sources.read(path):
                declared = source.template.get("Parameters")
                own = {key: value for key, value in given.items() if isinstance(declared, dict) and key in declared}
                unused -= own.keys()
                declared_by |= dict.fromkeys(own, number)
                deploys.append(
                    script.Deploy(
                        source,
                        own,
                        stack_tags,
                        is_made_to_fail=number in rollback,
                        disables_rollback=number in disable_rollback,
                        cancel_after=cancels.get(number),
                        ssm=_from_nth("--ssm", ssm, number),
                        # Once, though a cdk.out folder may hold several stacks.
                        scaled=scaled.pop(number, {}),
                    )
                )
        if unused:
            raise BadInput(f"No template has the parameter {', '.join(sorted(unused))}.")
        _refuse_late_parameters(parameters, declared_by)
        result = run.rehearse(
            script.Script(
                deploys,
                _described(existing),
                node_count,
                failing_rolls,
                delete,
                node_counts,
                continue_rollback,
                alarm_after_roll,
                read_pods(pods) if pods else None,
            )
        )
    if as_json:
        click.echo(json.dumps(result, indent=2))
    else:
        rehearse_report.show(result, verbose=verbose)
    raise SystemExit(0 if result["succeeded"] else 1)


def _refuse_late_parameters(given: Sequence[str], last_template: Mapping[str, int]) -> None:
    for first, key, _ in _numbered("--parameter", given):
        if first > last_template[key]:
            raise BadInput(f"-p {first}:{key}: no template from number {first} on has that parameter.")


def _timed(option: str, given: Sequence[str], *, needs_minutes: bool = False) -> dict[int, float | None]:
    """Seconds, by number."""
    seconds: dict[int, float | None] = {}
    for text in given:
        found = _TIMED.fullmatch(text)
        if not found or int(found[1]) < 1 or (needs_minutes and not found[2]):
            form = "N:MINUTES" if needs_minutes else "N or N:MINUTES"
            raise click.BadParameter(f"{text!r} is not {form}, such as 2:30. N counts from 1.", param_hint=option)
        after = float(found[2]) * 60 if found[2] else None
        if seconds.setdefault(int(found[1]), after) != after:
            raise click.BadParameter(f"{found[1]} is given with two different times.", param_hint=option)
    return seconds


def _scaled(given: Sequence[str]) -> dict[int, dict[str, int]]:
    sizes: dict[int, dict[str, int]] = {}
    for text in given:
        if not (found := re.fullmatch(r"([1-9][0-9]{0,8}):(.+)", text)):
            raise click.BadParameter(f"{text!r} is not N:SIZE or N:GROUP=SIZE, such as 2:14.", param_hint="--scale")
        sizes.setdefault(int(found[1]), {}).update(_node_counts([found[2]], "--scale"))
    return sizes


def _node_counts(given: Sequence[str], option: str = "--nodes") -> dict[str, int]:
    """The count for all groups is under the empty name."""
    counts = {}
    for text in given:
        found = re.fullmatch(r"(?:([^=]+)=)?([0-9]{1,9})", text)
        if not found or int(found[2]) > _MOST_NODES:
            raise click.BadParameter(
                f"{text!r} is not N or GROUP=N, with N from 0 to {_MOST_NODES}.", param_hint=option
            )
        counts[found[1] or ""] = int(found[2])
    return counts


def _from_nth(option: str, given: Sequence[str], number: int) -> dict[str, str]:
    return {key: value for first, key, value in _numbered(option, given) if first <= number}


def _numbered(option: str, given: Sequence[str]) -> list[tuple[int, str, str]]:
    """Each [N:]KEY=VALUE, in the order of N."""
    numbered = []
    for key, value in key_values(option, given):
        first, _, rest = key.partition(":")
        numbered.append((int(first), rest, value) if first.isdecimal() and rest else (1, key, value))
    return sorted(numbered, key=lambda each: each[0])


def _numbered_files(given: Sequence[str]) -> list[tuple[int, str]]:
    """Each [N:]FILE, in the order of N."""
    parts = [(each, *each.partition(":")) for each in given]
    numbered = [(int(first), rest) if first.isdecimal() and rest else (1, whole) for whole, first, _, rest in parts]
    return sorted(numbered, key=lambda each: each[0])


def _from_files(
    given: Sequence[str], number: int, earlier: Sequence["Deploy"]
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """The parameters and the tags of the Nth template."""
    from cfn_rollout.runtime import parameters
    from cfn_rollout.templates import parameter_files

    filed = parameter_files.read(file for first, file in _numbered_files(given) if first <= number)
    last: dict[str, str] = {}
    for each in earlier:
        last |= {**parameters.defaults(each.source.template), **each.parameters}
    kept = {name: last[name] for name in filed.parameters if name in last}
    return {**kept, **filed.values}, filed.tags


def _described(path: Path | None) -> Mapping[str, Any]:
    from cfn_rollout.rehearse import existing
    from cfn_rollout.runtime.problems import Invalid
    from cfn_rollout.templates import reading

    try:
        return existing.parse(reading.decode(reading.read_text(path), str(path))) if path else {}
    except Invalid as error:
        raise BadInput(f"{path}: {error}") from error
