"""The checks as cfn-lint rules. Load them with: cfn-lint --append-rules cfn_rollout.lint.rules"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from cfnlint.rules import CloudFormationLintRule, RuleMatch
from cfnlint.template import Template

from cfn_rollout.lint import (
    fleet,
    group_limits,
    guards,
    job_definitions,
    launch_templates,
    nodes,
    own_types,
    risks,
    submitters,
    transform,
)
from cfn_rollout.lint.expanded import Expanded
from cfn_rollout.lint.places import own_place, with_resource
from cfn_rollout.runtime.problems import printable
from cfn_rollout.templates.model import Finding, Model
from cfn_rollout.templates.parameters import Values

# Where the rules are explained, from the root of the source tree.
RULES_PAGE = "docs/check.md"
# Of one rule for one resource. cfn-lint searches the resource for the line of each.
_MOST_FINDINGS = 50


class TemplateWithValues(Template):
    values: Values | None = None


@lru_cache(maxsize=1)
def expanded(cfn: Template) -> Expanded:
    """Once for all rules."""
    return Expanded(cfn.template, cfn.values if isinstance(cfn, TemplateWithValues) else None)


def rule(rule_id: str, summary: str, find: Callable[[Model], Iterable[Finding]]) -> type[CloudFormationLintRule]:
    """One that judges what the transform makes of the template."""
    return source_rule(rule_id, summary, lambda template: map(template.as_written, template.findings(find)))


def source_rule(
    rule_id: str, summary: str, find: Callable[[Expanded], Iterable[Finding]]
) -> type[CloudFormationLintRule]:
    """A class, since cfn-lint makes one instance of each rule class that it finds in a module."""

    class Rule(CloudFormationLintRule):
        id = rule_id
        shortdesc = description = summary
        source_url = f"{RULES_PAGE}#{rule_id.lower()}"

        def match(self, cfn: Template) -> list[RuleMatch]:
            findings = _capped(dict.fromkeys(find(expanded(cfn))))
            return [
                RuleMatch(list(own_place(cfn.template, path)), printable(with_resource(cfn.template, path, message)))
                for path, message in findings
            ]

    return Rule


def _capped(findings: Iterable[Finding]) -> Iterator[Finding]:
    counts: Counter[tuple[str | int, ...]] = Counter()
    for path, message in findings:
        counts[path[:2]] += 1
        if counts[path[:2]] <= _MOST_FINDINGS:
            yield path, message
    for path, count in counts.items():
        if count > _MOST_FINDINGS:
            yield path, f"{count - _MOST_FINDINGS} more findings of this rule are not shown. Mend the others first."


Properties = rule("E9101", "Properties of cfn-rollout's types", own_types.properties)
Attributes = rule("E9102", "Attributes of cfn-rollout's types", own_types.attributes)
Timeouts = rule("E9103", "ServiceTimeout is at most 3600", own_types.timeouts)
Chains = rule("E9104", "A chain is linked and has an end", own_types.chains)
SharedFields = rule("E9105", "A node group's field has one owner", own_types.shared_fields)
Resets = rule("E9106", "A baseline knows when its group is replaced", own_types.resets)
UnquotedVersions = rule("E9107", "A Kubernetes version is quoted", own_types.unquoted_versions)
UserData = rule("E9108", "User data suits its reader", partial(launch_templates.user_data, certain=True))
DoubtfulUserData = rule("W9108", "User data is beyond doubt", partial(launch_templates.user_data, certain=False))
Edits = rule("E9109", "Launch template edits reach Batch", launch_templates.edits_that_never_arrive)
DoubtfulEdits = rule("W9109", "Batch can take a launch template edit", launch_templates.edits_that_may_not_arrive)
GuardPlacement = rule("E9110", "A guard comes before its group", guards.placement)
GuardSnapshots = rule("W9110", "Guards are reached, and hand their snapshot on", guards.snapshots)
Latest = rule("E9119", "LATEST is set only on an update", fleet.misplaced_latest)
Bakes = rule("E9120", "A bake fits its chain's time", fleet.long_bakes)
CircularAlarms = rule("E9121", "An alarm does not depend on its chain", fleet.circular_alarms)
LateAlarms = rule("W9121", "An alarm is made before its chain", fleet.late_alarms)
Versions = rule("E9122", "The AMI type can run the version", nodes.impossible_versions)
Labels = rule("E9123", "kubelet takes the labels", partial(nodes.refused_labels, certain=True))
DoubtfulLabels = rule("W9123", "kubelet takes the labels on any AMI", partial(nodes.refused_labels, certain=False))
CapacityBlocks = rule("W9124", "A Capacity Block group rolls at size 0", nodes.running_capacity_blocks)
Refusals = source_rule("E9125", "The transform takes the template", transform.refusals)
FewerGuards = source_rule("W9125", "The stack has room for all guards", transform.warnings)
IgnoredKeys = source_rule("E9126", "Metadata.CfnRollout has its Transform", transform.ignored_keys)
PinnedGrants = rule("W9130", "SubmitJob is granted on kept revisions too", submitters.pinned_grants)
Consumables = rule("W9131", "SubmitJob is granted on consumable resources", submitters.consumable_resources)
UnusedRetention = rule("W9132", "Retention can take effect", job_definitions.unused_retention)
NodesAhead = rule("E9143", "Nodes are not ahead of their control plane", group_limits.nodes_ahead)
ForbiddenFields = rule("E9144", "EKS allows the launch template's fields", group_limits.forbidden_fields)
Sizes = rule("E9145", "A group's sizes agree", group_limits.contradictory_sizes)
ShortChains = rule("W9150", "A chain has time for its group's nodes", risks.short_chains)
UnguardedChains = rule("W9151", "A chain has guards", risks.unguarded_chains)
EarlyDependants = rule("W9152", "DependsOn names a chain's last link", risks.early_dependants)
ExportedRevisions = rule("W9153", "No export holds a revision", risks.exported_revisions)
IdleForce = rule("W9154", "ForceUpdateEnabled is set where it governs", risks.idle_force)
MissingResources = source_rule("E9148", "A resource exists after the transform", transform.missing_resources)
