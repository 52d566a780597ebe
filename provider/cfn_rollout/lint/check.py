"""Runs our rules, and only ours, on cfn-lint's engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from cfnlint.rules import CloudFormationLintRule, Match, Rules

from cfn_rollout.lint import deploys, formats, group_changes, kept_revisions, moves, rules, transform
from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.expanded import Expanded
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.templates.model import Finding
from cfn_rollout.templates.parameters import Values
from cfn_rollout.templates.reading import Unreadable

# Plain cfn-lint has no previous template to give them.
DEPLOY_RULES: Mapping[str, tuple[str, Callable[[Difference], Iterable[Finding]]]] = {
    "E9111": ("A named resource keeps its logical id", deploys.taken_names),
    "E9112": ("A native node group update is not combined", deploys.combined_updates),
    "E9113": ("A native job definition keeps its revision", deploys.lost_revisions),
    "E9114": ("A logical id keeps its type and ServiceToken", deploys.changed_identities),
    "E9115": ("A job definition is retained before it moves", deploys.moves_without_retain),
    "W9116": ("The control plane is upgraded on its own", deploys.upgrades_beside_rolls),
    "W9117": ("A baseline is removed on its own", deploys.removed_baselines),
    "W9118": ("A baseline is reset only with its group", deploys.resets_without_replacement),
    "W9133": ("A kept revision keeps what it needs", kept_revisions.lost_needs),
    "W9134": ("A job definition keeps its name when it moves", moves.changed_names),
    "W9135": ("An exported revision outlasts a move", moves.exported_revisions),
    "E9140": ("A named group or cluster is not replaced", group_changes.named_replacements),
    "E9141": ("A group keeps its launch template and kind of AMI", group_changes.switched_launch_templates),
    "E9142": ("A control plane moves one minor", group_changes.skipped_minors),
    "E9146": ("A group with a baseline keeps its version fields", group_changes.changed_baseline_fields),
    "E9147": ("A compute environment can take its edit", deploys.refused_environment_edits),
    "W9155": ("A size edit keeps the desired size", group_changes.reset_sizes),
    "W9156": ("A new baseline holds only fields that the group has", group_changes.fields_gained_with_baseline),
}
LEAVING_RULE = ("E9127", "A group that leaves the transform keeps its versions")


@dataclass(frozen=True)
class Report:
    matches: list[Match]
    rules: Rules
    files: Sequence[str]
    output_format: str | None

    @property
    def text(self) -> str:
        return formats.render(self.matches, self.rules, self.files, self.output_format)

    @property
    def has_errors(self) -> bool:
        return any(match.rule.severity == "error" for match in self.matches)


def check(
    filename: str,
    template: Mapping[str, Any],
    previous: Mapping[str, Any] | None = None,
    *,
    output_format: str | None = None,
    ignored: Iterable[str] = (),
    physical_ids: Mapping[str, str] | None = None,
    values: Values | None = None,
    previous_values: Values | None = None,
) -> Report:
    """Without `values`, no parameter's value is known, nor is its default taken."""
    filename = formats.file_name(filename, output_format)
    config = formats.configuration(output_format, list(ignored))
    config.set_template_args(template)
    ours = Rules.create_from_module(rules.__name__)
    # Other transforms are not expanded: SAM's can fail or call AWS, and what a macro makes cannot be known.
    cfn = rules.TemplateWithValues(filename, cast("dict[str, Any]", template), config.regions)
    cfn.values = values
    if previous is not None:
        ours.extend(_deploy_rules(Expanded(previous, previous_values), rules.expanded(cfn), physical_ids))
    silenced = cfn.get_directives()
    matches = [
        match
        for match in ours.run(filename, cfn, config)
        if not any(name in silenced.get(match.rule.id, ()) for name in getattr(match, "path", [])[1:2])
    ]
    matches.sort(key=lambda match: (match.linenumber, match.rule.id))
    return Report(matches, ours, [filename], output_format)


def combined(reports: Sequence[Report], output_format: str | None = None) -> Report:
    """A template that is reached twice has each finding once."""
    every = Rules.create_from_module(rules.__name__)
    for report in reports:
        every.data.update({**report.rules.data, **{match.rule.id: match.rule for match in report.matches}})
        every.used_rules.update(report.rules.used_rules)
    files = {name: None for report in reports for name in report.files}
    places = {name: place for place, name in enumerate(files)}
    once = {(each.id, each.columnnumber): each for report in reports for each in report.matches}
    matches = sorted(once.values(), key=lambda each: (places[str(each.filename)], each.linenumber, each.rule.id))
    return Report(matches, every, list(files), output_format)


def _deploy_rules(
    before: Expanded, after: Expanded, physical_ids: Mapping[str, str] | None
) -> list[CloudFormationLintRule]:
    if before.problems:
        raise Unreadable(f"The previous template cannot be the deployed one. {Invalid(before.problems)}")
    if after.problems:
        # It will not deploy, and without its generated resources it would seem to remove them.
        return []
    deploy = Difference(before.resolved, after.resolved, physical_ids)

    def as_rule(rule_id: str, summary: str, find: Callable[[Difference], Iterable[Finding]]) -> CloudFormationLintRule:
        return rules.source_rule(
            rule_id, summary, lambda _: (after.as_written(each, before) for each in find(deploy))
        )()

    leaving = rules.source_rule(*LEAVING_RULE, partial(transform.dropped_overrides, before))
    return [*(as_rule(rule_id, *rest) for rule_id, rest in DEPLOY_RULES.items()), leaving()]
