"""The baseline of a declared group, and the rewiring that makes the group read from it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import aws_cdk as cdk
import jsii
from constructs import Construct, IConstruct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import function, plain_map
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.baseline import held_values, sizes
from cfn_rollout.runtime.resource_types import NODEGROUP_BASELINE
from cfn_rollout.runtime.transform import native
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal
from cfn_rollout_cdk._chain.plugin import Plugin
from cfn_rollout_cdk._chain.template_checks import finished_template
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, Resolved, capitalised, late, properties_of, validate
from cfn_rollout_cdk.provider import IRolloutProvider

_ID = "RolloutBaseline"
# After users' aspects have changed the group, and before read-only ones look at it.
_PRIORITY = 900


@jsii.implements(cdk.IAspect)
class Baseline(Construct):
    """A child of the group, so that a renamed group gets a fresh one."""

    def __init__(
        self, group: Any, overrides: Mapping[str, str], provider: IRolloutProvider, *, holds_sizes: bool
    ) -> None:
        if group.node.try_find_child(_ID):
            raise ValueError(f"{group.node.path} has a NodegroupUpdate already. Keep one.")
        super().__init__(group, _ID)
        self.group, self._overrides, self._provider = group, overrides, provider
        self._may_hold_sizes = holds_sizes
        self._declared: Mapping[str, Any] | None = None
        self._resource = cdk.CfnResource(
            self,
            "Resource",
            type=NODEGROUP_BASELINE,
            properties={
                "NodegroupLogicalId": group.logical_id,
                "Version": late(lambda resolve: self._held(resolve, "version")),
                "ReleaseVersion": late(self._held_release),
                "LaunchTemplateVersion": late(lambda resolve: self._template(resolve).get("version")),
                **{name: late(self.producer_of(name)) for name in sizes.SECTIONS if holds_sizes},
                "ResetOn": late(self._reset_on),
            },
        )
        self._resource.cfn_options.condition = group.cfn_options.condition
        self.cluster_name = cdk.Token.as_string(late(lambda resolve: self.current(resolve)["clusterName"]))
        # The group's own ARN would make a cycle.
        cluster = documents.arn(self, "eks", f"cluster/{self.cluster_name}")
        self._watching = [
            *permissions.for_watching_nodegroups(
                cluster, documents.arn(self, "eks", f"nodegroup/{self.cluster_name}/*")
            ),
            *permissions.for_preflight(cluster),
        ]
        self._serve([self._resource])
        cdk.Aspects.of(group).add(self, priority=_PRIORITY)
        validate(self, self._errors)
        cdk.Validations.of(self).add_plugins(_NoRawOverrides(group, self._resource))

    def current(self, resolve: Resolve, **changes: object) -> Mapping[str, Any]:
        """The group's properties as the app means them, in camelCase."""
        return Resolved({**(self._declared or properties_of(self.group)), **self._overrides, **changes}, resolve)

    def held_sections(self, resolve: Resolve) -> dict[str, Any]:
        """The sizes and the pace that go to the link in place of the group, as a template has them."""
        declared = self._as_declared(resolve)
        written = (
            {name: declared.get(shapes.member_name(name)) for name in sizes.SECTIONS} if self._may_hold_sizes else {}
        )
        return native.held_sections({name: capitalised(plain_map(each)) for name, each in written.items() if each})

    def producer_of(self, section: str) -> Callable[[Resolve], object]:
        return lambda resolve: self.held_sections(resolve).get(section)

    def unresolved_release(self) -> object:
        return {**(self._declared or properties_of(self.group)), **self._overrides}.get("releaseVersion")

    def precede(self, guards: Sequence[cdk.CfnResource]) -> None:
        """The guards come after the baseline, and read the group with its policy."""
        self._serve(guards)
        guards[0].node.add_dependency(self._resource)

    def visit(self, node: IConstruct) -> None:
        if self._declared is not None:
            return
        group, self._declared = self.group, properties_of(self.group)
        declared = self._as_declared(group.stack.resolve)
        if "version" in declared:
            group.version = self._read("Version")
        if "releaseVersion" in declared:
            group.release_version = self._read("ReleaseVersion")
        if "version" in self._template(group.stack.resolve):
            pinned = self._read("LaunchTemplateVersion")
            group.launch_template = late(lambda resolve: {**self._template(resolve), "version": pinned})
        for section, written in self.held_sections(group.stack.resolve).items():
            # CDK takes no text where it expects a number.
            for name, value in written.items():
                held = held_values.expression(self._resource.logical_id, name)
                group.add_property_override(f"{section}.{name}", native.for_each_branch(value, held))

    def _serve(self, resources: Sequence[cdk.CfnResource]) -> None:
        self._provider._serve(resources, self, lambda *_: self._watching)

    def _as_declared(self, resolve: Resolve) -> Mapping[str, Any]:
        return Resolved(self._declared or properties_of(self.group), resolve)

    def _held(self, resolve: Resolve, name: str) -> object:
        """Only a field that the native group has: adding one would make it resend a stale launch template."""
        return self.current(resolve)[name] if name in self._as_declared(resolve) else None

    def _held_release(self, resolve: Resolve) -> object:
        """The native group cannot take LATEST. It keeps its own release, since the field cannot be dropped."""
        release = self._held(resolve, "releaseVersion")
        return self._as_declared(resolve)["releaseVersion"] if _is_latest(release) else release

    def _template(self, resolve: Resolve) -> Mapping[str, Any]:
        return cast(Mapping[str, Any], self._as_declared(resolve).get("launchTemplate", {}))

    def _reset_on(self, resolve: Resolve) -> dict[str, Any]:
        """Its hash is in the baseline's physical id, so this form must never change."""
        declared, template = self._as_declared(resolve), self._template(resolve)
        values = {name: declared.get(name[0].lower() + name[1:]) for name in native_group.CREATE_ONLY}
        return {**values, "LaunchTemplateId": template.get("id"), "LaunchTemplateName": template.get("name")}

    def _read(self, name: str) -> str:
        return cdk.Token.as_string(held_values.expression(self._resource.logical_id, name))

    def _errors(self) -> list[str]:
        resolve = self.group.stack.resolve
        if _is_latest(self._as_declared(resolve).get("releaseVersion")):
            return ["The group's own release_version is LATEST, which it cannot take. Give that to NodegroupUpdate."]
        name, _ = function(self._template(resolve))
        return [f"The group's launch_template is one {name}. Put that inside its id and its version."] if name else []


def _is_latest(release: object) -> bool:
    return versions.read_release(literal(release)) == versions.LATEST_RELEASE


@jsii.implements(cdk.IPolicyValidationPlugin)
class _NoRawOverrides(Plugin):
    """A raw override would bypass the baseline, and only the finished template shows one."""

    def __init__(self, group: cdk.CfnResource, baseline: cdk.CfnResource) -> None:
        super().__init__("RawOverride", group)
        self._group, self._baseline = group, baseline

    def validate(self, context: cdk.IPolicyValidationContext) -> cdk.PolicyValidationPluginReport:
        stack = self._group.stack
        resources = finished_template(stack).template["Resources"]
        group_id, baseline_id = stack.resolve([self._group.logical_id, self._baseline.logical_id])
        group, baseline = (resources[logical_id]["Properties"] for logical_id in (group_id, baseline_id))
        fields = native_group.version_fields(group)
        overridden = [
            ".".join(place) for name, place, value in fields if not native_group.reads_from(value, baseline_id, name)
        ]
        fix = "Set the same value on the CfnNodegroup's own attribute, as in: cfn_nodegroup.version = '1.33'."
        violations = [
            self._violation(
                "error", f"{name} is set by add_property_override, which NodegroupUpdate cannot see.", name, fix
            )
            for name in (*overridden, *native_group.missing_from_reset(group, baseline["ResetOn"]))
        ]
        return cdk.PolicyValidationPluginReport(success=not violations, violations=violations)
