"""The checks as cfn-lint rules. Load them with: cfn-lint --append-rules cfn_rollout.lint.rules"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType

from cfnlint.rules import CloudFormationLintRule, RuleMatch
from cfnlint.template import Template

from cfn_rollout.lint import own_types, user_data
from cfn_rollout.lint.batch import compute_environments, environment_constraints, job_definitions, queues, submitters
from cfn_rollout.lint.expanded import Expanded
from cfn_rollout.lint.locations import own_place, with_resource
from cfn_rollout.lint.nodegroups import (
    baselines,
    chains,
    constraints,
    drains,
    followers,
    gates,
    guards,
    limits,
    nodes,
    roles,
    transform,
)
from cfn_rollout.lint.rule import Rule
from cfn_rollout.runtime.parameters import Values
from cfn_rollout.runtime.problems import printable
from cfn_rollout.templates.model import Finding, Model

# Where the rules are explained, from the root of the source tree.
RULES_PAGE = "docs/check.md"
# Of one rule for one resource. cfn-lint searches the resource for the line of each.
_MOST_FINDINGS = 50


class TemplateWithValues(Template):
    values: Values | None = None
    construct_paths: Mapping[str, str] = MappingProxyType({})


@lru_cache(maxsize=1)
def expanded(cfn: Template) -> Expanded:
    """Once for all rules."""
    return Expanded(cfn.template, cfn.values if isinstance(cfn, TemplateWithValues) else None)


def of_expansion(rule: Rule[Model]) -> type[CloudFormationLintRule]:
    """For one that judges what the transform makes of the template."""
    return of_source(Rule(rule.id, rule.summary, lambda template: map(template.as_written, template.findings(rule))))


def of_source(rule: Rule[Expanded]) -> type[CloudFormationLintRule]:
    """A class, since cfn-lint makes one instance of each rule class that it finds in a module."""

    class LintRule(CloudFormationLintRule):
        id = rule.id
        shortdesc = description = rule.summary
        source_url = f"{RULES_PAGE}#{rule.id.lower()}"

        def match(self, cfn: Template) -> list[RuleMatch]:
            findings = _capped(dict.fromkeys(rule(expanded(cfn))))
            paths = getattr(cfn, "construct_paths", {})
            named = ((path, with_resource(cfn.template, path, message, paths)) for path, message in findings)
            return [RuleMatch(list(own_place(cfn.template, path)), printable(message)) for path, message in named]

    return LintRule


def _capped(findings: Iterable[Finding]) -> Iterator[Finding]:
    counts: Counter[tuple[str | int, ...]] = Counter()
    for path, message in findings:
        counts[path[:2]] += 1
        if counts[path[:2]] <= _MOST_FINDINGS:
            yield path, message
    for path, count in counts.items():
        if count > _MOST_FINDINGS:
            yield path, f"{count - _MOST_FINDINGS} more findings of this rule are not shown. Mend the others first."


Properties = of_expansion(own_types.properties)
Attributes = of_expansion(own_types.attributes)
Timeouts = of_expansion(own_types.timeouts)
Chains = of_expansion(chains.chains)
SharedFields = of_expansion(chains.shared_fields)
Resets = of_expansion(baselines.resets)
UnquotedVersions = of_expansion(nodes.unquoted_versions)
UserData = of_expansion(user_data.unreadable)
DoubtfulUserData = of_expansion(user_data.doubtful)
Edits = of_expansion(compute_environments.edits_that_never_arrive)
DoubtfulEdits = of_expansion(compute_environments.edits_that_may_not_arrive)
GuardPlacement = of_expansion(guards.placement)
GuardSnapshots = of_expansion(guards.snapshots)
Latest = of_expansion(gates.misplaced_latest)
Bakes = of_expansion(gates.long_bakes)
CircularAlarms = of_expansion(gates.circular_alarms)
Drains = of_expansion(drains.short_drains)
LateAlarms = of_expansion(gates.late_alarms)
Versions = of_expansion(nodes.impossible_versions)
Labels = of_expansion(nodes.refused_labels)
DoubtfulLabels = of_expansion(nodes.doubtful_labels)
CapacityBlocks = of_expansion(nodes.running_capacity_blocks)
Refusals = of_source(transform.refusals)
FewerGuards = of_source(transform.warnings)
IgnoredKeys = of_source(transform.ignored_keys)
PinnedGrants = of_expansion(submitters.pinned_grants)
Consumables = of_expansion(submitters.consumable_resources)
UnusedRetention = of_expansion(job_definitions.unused_retention)
NodesAhead = of_expansion(limits.nodes_ahead)
ForbiddenFields = of_expansion(constraints.refused_templates)
DoubtfulTemplates = of_expansion(constraints.doubtful_templates)
RefusedGroups = of_expansion(constraints.refused_groups)
DoubtfulGroups = of_expansion(constraints.doubtful_groups)
UnreachedNodes = of_expansion(constraints.edits_that_never_arrive)
RefusedDefinitions = of_expansion(job_definitions.refused_definitions)
DoubtfulDefinitions = of_expansion(job_definitions.doubtful_definitions)
RefusedEnvironments = of_expansion(environment_constraints.refused)
DoubtfulEnvironments = of_expansion(environment_constraints.doubtful)
GrantsWithoutName = of_expansion(submitters.grants_without_name)
Defaults = of_expansion(own_types.defaults)
NothingToDo = of_source(transform.nothing_to_do)
Sizes = of_expansion(limits.contradictory_sizes)
ShortChains = of_expansion(chains.short_chains)
UnguardedChains = of_expansion(chains.unguarded_chains)
EarlyDependants = of_expansion(chains.early_dependants)
ExportedRevisions = of_expansion(job_definitions.exported_revisions)
IdleForce = of_expansion(chains.idle_force)
OtherFamilies = of_expansion(followers.other_families)
EmptyCanaries = of_expansion(followers.empty_canaries)
MissingResources = of_source(transform.missing_resources)
MixedSystems = of_expansion(roles.mixed_systems)
DoubtfulMixedSystems = of_expansion(roles.doubtful_mixed_systems)
OversizedJobs = of_expansion(queues.jobs_that_never_run)
DoubtfullySizedJobs = of_expansion(queues.jobs_that_may_never_run)
