"""A group that the app declares: its properties as the app wrote them, and the rewiring to its baseline."""

from collections.abc import Mapping
from typing import Any

import aws_cdk as cdk
import jsii
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import function, plain_map
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.baseline import sizes
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal
from cfn_rollout_cdk._chain.plugin import Plugin
from cfn_rollout_cdk._chain.template_checks import finished_template
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, Resolved, capitalised, late, properties_of, validate

_ID = "RolloutBaseline"


class AdoptedGroup(Construct):
    """A child of the group, and the scope of its baseline."""

    def __init__(self, group: Any) -> None:
        if group.node.try_find_child(_ID):
            raise ValueError(f"{group.node.path} has a NodegroupUpdate already. Keep one.")
        super().__init__(group, _ID)
        self.group = group
        self._before_rewiring: dict[str, Any] = {}
        self.cluster_name = cdk.Token.as_string(late(lambda resolve: self.declared(resolve)["clusterName"]))
        # The group's own ARN would make a cycle.
        cluster = documents.arn(self, "eks", f"cluster/{self.cluster_name}")
        groups = documents.arn(self, "eks", f"nodegroup/{self.cluster_name}/*")
        watching = [*permissions.for_watching_nodegroups(cluster, groups), *permissions.for_guard_checks(cluster)]
        self.statements: documents.Statements = lambda *_: watching
        validate(self, self._errors)

    def unresolved(self) -> Mapping[str, Any]:
        """The group's properties as the app means them, in camelCase."""
        return {**properties_of(self.group), **self._before_rewiring}

    def declared(self, resolve: Resolve) -> Mapping[str, Any]:
        return Resolved(self.unresolved(), resolve)

    def as_written(self, resolve: Resolve) -> dict[str, Any]:
        """With a template's names. RemoteAccess keeps CDK's within, since ResetOn's form must never change."""
        written = capitalised(resolve(self.unresolved()))
        sections = (name for name in ("LaunchTemplate", *sizes.SECTIONS) if plain_map(written.get(name)))
        return written | {name: capitalised(written[name]) for name in sections}

    def rewire(self, baseline: cdk.CfnResource, expanded: Mapping[str, Any]) -> None:
        """`expanded` are the group's properties from the expander."""
        group, written, unresolved = self.group, self.as_written(self.group.stack.resolve), self.unresolved()
        changed = {name for name, value in expanded.items() if value != written[name]}
        rolling = map(shapes.member_name, changed.intersection(native_group.ROLLING))
        self._before_rewiring = {name: unresolved[name] for name in rolling}
        # Not by overrides, which would hide the app's own.
        if "Version" in changed:
            group.version = cdk.Token.as_string(expanded["Version"])
        if "ReleaseVersion" in changed:
            group.release_version = cdk.Token.as_string(expanded["ReleaseVersion"])
        if "LaunchTemplate" in changed:
            pinned = expanded["LaunchTemplate"].get("Version")
            group.launch_template = late(lambda resolve: {**resolve(unresolved["launchTemplate"]), "version": pinned})
        for section in sorted(changed.difference(native_group.ROLLING)):
            # CDK takes no text where it expects a number.
            for name, value in expanded[section].items():
                group.add_property_override(f"{section}.{name}", value)
        cdk.Validations.of(self).add_plugins(_NoRawOverrides(group, baseline, expanded))

    def _errors(self) -> list[str]:
        declared = self.declared(self.group.stack.resolve)
        if versions.read_release(literal(declared.get("releaseVersion"))) == versions.LATEST_RELEASE:
            return ["The group's own release_version is LATEST, which it cannot take. Give that to NodegroupUpdate."]
        name, _ = function(declared.get("launchTemplate"))
        return [f"The group's launch_template is one {name}. Put that inside its id and its version."] if name else []


@jsii.implements(cdk.IPolicyValidationPlugin)
class _NoRawOverrides(Plugin):
    """A raw override would bypass the baseline, and only the finished template shows one."""

    def __init__(self, group: cdk.CfnResource, baseline: cdk.CfnResource, expanded: Mapping[str, Any]) -> None:
        super().__init__("RawOverride", group)
        self._group, self._baseline = group, baseline
        self._expected = list(native_group.version_fields(expanded))

    def validate(self, context: cdk.IPolicyValidationContext) -> cdk.PolicyValidationPluginReport:
        stack = self._group.stack
        resources = finished_template(stack).template["Resources"]
        group_id, baseline_id = stack.resolve([self._group.logical_id, self._baseline.logical_id])
        group, baseline = (resources[logical_id]["Properties"] for logical_id in (group_id, baseline_id))
        overridden = [".".join(each[1]) for each in native_group.version_fields(group) if each not in self._expected]
        fix = "Set the same value on the CfnNodegroup's own attribute, as in: cfn_nodegroup.version = '1.33'."
        violations = [
            self._violation(
                "error", f"{name} is set by add_property_override, which NodegroupUpdate cannot see.", name, fix
            )
            for name in (*overridden, *native_group.missing_from_reset(group, baseline["ResetOn"]))
        ]
        return cdk.PolicyValidationPluginReport(success=not violations, violations=violations)
