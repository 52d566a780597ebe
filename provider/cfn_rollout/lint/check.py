"""Runs our rules, and only ours, on cfn-lint's engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from cfnlint.rules import CloudFormationLintRule, Match, Rules

from cfn_rollout.lint import formats, identities, rules
from cfn_rollout.lint.batch import environment_edits, kept_revisions, migration, queues
from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.expanded import Expanded, unrolled
from cfn_rollout.lint.nodegroups import (
    baselines,
    capacity,
    changes,
    credentials,
    new_groups,
    roles,
    rollbacks,
    transform,
)
from cfn_rollout.lint.rule import Rule
from cfn_rollout.runtime.parameters import Values
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.templates.masked import unmasked
from cfn_rollout.templates.model import Finding
from cfn_rollout.templates.reading import Unreadable

# Plain cfn-lint has no previous template to give them.
DEPLOY_RULES: Sequence[Rule[Difference]] = (
    identities.taken_names,
    changes.combined_updates,
    kept_revisions.lost_revisions,
    identities.changed_identities,
    migration.moves_without_retain,
    changes.upgrades_beside_rolls,
    baselines.removed_baselines,
    baselines.resets_without_replacement,
    kept_revisions.lost_needs,
    migration.changed_names,
    migration.exported_revisions,
    changes.named_replacements,
    changes.switched_launch_templates,
    changes.skipped_minors,
    baselines.changed_fields_behind_gate,
    baselines.changed_held_fields,
    changes.followers_born_ahead,
    capacity.undrained_replacements,
    capacity.targets_born_empty,
    capacity.born_on_another_minor,
    capacity.sizes_on_leaving,
    environment_edits.refused,
    environment_edits.short_updates,
    new_groups.refused,
    changes.reset_sizes,
    rollbacks.changed_guards,
    baselines.fields_gained_with_baseline,
    credentials.lost_credentials,
    roles.unmapped_roles,
    queues.lost_queues,
    environment_edits.doubtful,
)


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
    construct_paths: Mapping[str, str] | None = None,
) -> Report:
    """Without `values`, no parameter's value is known, nor is its default taken."""
    filename = formats.file_name(filename, output_format)
    template = unrolled(template, values)
    config = formats.configuration(output_format, list(ignored))
    config.set_template_args(template)
    ours = Rules.create_from_module(rules.__name__)
    # Other transforms are not expanded: SAM's can fail or call AWS, and what a macro makes cannot be known.
    cfn = rules.TemplateWithValues(filename, cast("dict[str, Any]", template), config.regions)
    cfn.values, cfn.construct_paths = values, construct_paths or {}
    if previous is not None:
        ours.extend(
            _deploy_rules(
                Expanded(unrolled(unmasked(previous, template), previous_values), previous_values),
                rules.expanded(cfn),
                physical_ids,
            )
        )
    else:
        ours.extend([rules.of_expansion(new_groups.refused_in_first_deploy)()])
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

    def bound(rule: Rule[Any], findings: Iterable[Finding]) -> CloudFormationLintRule:
        return rules.of_source(Rule(rule.id, rule.summary, lambda _: findings))()

    def as_written(rule: Rule[Difference]) -> Iterator[Finding]:
        yield from (after.as_written(each, before) for each in rule(deploy))

    leaving = bound(transform.dropped_overrides, transform.dropped_overrides((before, after)))
    return [*(bound(each, as_written(each)) for each in DEPLOY_RULES), leaving]
