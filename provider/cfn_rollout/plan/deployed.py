"""Rebuilds each deployed resource as CloudFormation holds it: its resolved properties, its id and its attributes."""

import graphlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from cfn_rollout.live import drains
from cfn_rollout.live import stack as live_stack
from cfn_rollout.live.account import LiveAccount
from cfn_rollout.live.stack import LiveStack, StackResource
from cfn_rollout.plan import recorded
from cfn_rollout.runtime import userdata
from cfn_rollout.runtime.intrinsics import plain_map, properties_of
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.nodegroup.baseline import held_values
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, GroupName
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot, TemplateFacts
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.gate.record import GateRecord
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.protocol.phase import Operation, Phase
from cfn_rollout.runtime.resource_types import (
    CLUSTERS,
    JOB_DEFINITION_REVISION,
    JOB_DEFINITIONS,
    LAUNCH_TEMPLATE,
    NODEGROUP,
    NODEGROUP_BASELINE,
    NODEGROUP_GUARD,
    NODEGROUP_UPDATE,
    PARAMETER,
    ROLE,
)
from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, MadeUpAttributes
from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.cloudformation.types.placeholder import likely_arn
from cfn_rollout.sandbox.cloudformation.types.simple import launch_template_data
from cfn_rollout.sandbox.services.base import arn
from cfn_rollout.sandbox.services.cloudwatch import alarm_arn
from cfn_rollout.templates.masked import beyond_ascii


class DeployedStack:
    """Also the scope in which a template is resolved beforehand. What is not deployed yet has made-up values there."""

    def __init__(self, account: LiveAccount, stack_id: str) -> None:
        self._account, self._id = account, stack_id
        self.resources: dict[str, Deployed] = {}
        self.imports: set[str] = set()
        # The physical ids of links.
        self._gated: set[str] = set()
        # Launch templates whose last version by this stack is not known.
        self.guessed: set[str] = set()
        # Resources whose GetAtt has given others a value that is not that of their id.
        self.stale_attributes: set[str] = set()

    def ref(self, name: str) -> Any:
        if name == "AWS::StackId":
            return self._id
        return self.resources[name].physical_id if name in self.resources else MadeUp(name)

    def attribute(self, logical_id: str, name: str) -> Any:
        try:
            return self.resources[logical_id].attributes[name]
        except KeyError:
            return MadeUpAttributes(logical_id, arn("cloudformation", logical_id))[name]

    def imported(self, export: str) -> Any:
        self.imports.add(export)
        found = self._account.exports().get(export)
        return found.value if found else MadeUp(export.replace(":", "-"))

    def output(self, stack: str, name: str) -> Any:
        return MadeUp(name.replace(":", "-"))

    def rebuild(
        self,
        stack: LiveStack,
        template: Template,
        listed: Mapping[str, StackResource],
        last: Mapping[str, Mapping[str, Any]],
    ) -> None:
        """`last` has the properties that the stack's events show."""
        shown = self._attributes_shown(stack, template, listed, last)
        for name in graphlib.TopologicalSorter(template.needs).static_order():
            if name not in listed:
                continue
            declared = template.resources[name]
            given = declared.get("Properties") or {}
            resource = Deployed(
                logical_id=name,
                type=str(declared["Type"]),
                properties=template.resolve(given, self),
                physical_id=listed[name].physical_id,
                deletion_policy=template.resolve(declared.get("DeletionPolicy", "Delete")),
                replace_policy=template.resolve(declared.get("UpdateReplacePolicy", "Delete")),
                after=template.after[name],
            )
            if resource.type == NODEGROUP_UPDATE and name in last:
                # After a rollback or a change by hand, a link may hold older values than their sources now give.
                held = {(owner, key): value for owner, key, value in recorded.attributes_in(given, last[name])}
                resource = replace(resource, properties=template.resolve(given, _Holding(self, held)))
            if resource.type == NODEGROUP and "/" not in resource.physical_id:
                resource = replace(resource, physical_id=f"{resource.properties['ClusterName']}/{resource.physical_id}")
            if resource.type == NODEGROUP_UPDATE and properties.is_gated(stringified(resource.properties)):
                self._gated.add(resource.physical_id)
            attributes = MadeUpAttributes(resource.physical_id, _likely_arn(resource))
            known = self._known(resource, shown[name])
            attributes.update({**self._likely(resource, shown[name]), **shown[name], **known})
            is_replaceable = resource.type in (JOB_DEFINITION_REVISION, NODEGROUP_BASELINE)
            if is_replaceable and any(known.get(key, value) != value for key, value in shown[name].items()):
                self.stale_attributes.add(name)
            self.resources[name] = replace(resource, attributes=attributes)

    def with_other_characters(self) -> set[str]:
        """The resources that do not hold the characters that were put back into their template."""
        found = set()
        for name, resource in self.resources.items():
            if resource.type == LAUNCH_TEMPLATE:
                number = resource.attributes["LatestVersionNumber"]
                versions = self._account.launch_template(resource.physical_id)
                held = [
                    _decoded(each.get("LaunchTemplateData", {}))
                    for each in versions
                    if str(each["VersionNumber"]) == number
                ]
                written = _decoded(plain_map(resource.properties.get("LaunchTemplateData")))
            elif resource.type in JOB_DEFINITIONS and (revision := ownership.from_arn(resource.physical_id)):
                held = [
                    each for each in self._account.job_definition(revision.name) if each["revision"] == revision.number
                ]
                written = resource.properties
            else:
                continue
            if held and beyond_ascii(written) - beyond_ascii(held):
                found.add(name)
        return found

    def _attributes_shown(
        self,
        stack: LiveStack,
        template: Template,
        listed: Mapping[str, StackResource],
        last: Mapping[str, Mapping[str, Any]],
    ) -> dict[str, dict[str, Any]]:
        """The later sources here are the surer ones."""
        pairs: list[tuple[object, object]] = []
        for name, declared in template.resources.items():
            is_job = declared["Type"] in JOB_DEFINITIONS and name in listed
            if revision := ownership.from_arn(listed[name].physical_id) if is_job else None:
                same = [
                    each for each in self._account.job_definition(revision.name) if each["revision"] == revision.number
                ]
                pairs += [(declared.get("Properties"), each) for each in same]
        pairs += [(declared.get("Properties"), last.get(name)) for name, declared in template.resources.items()]
        pairs += [(output.get("Value"), stack.outputs.get(name)) for name, output in template.outputs.items()]
        shown: dict[str, dict[str, Any]] = defaultdict(dict)
        for logical_id, attribute, value in (found for pair in pairs for found in recorded.attributes_in(*pair)):
            shown[logical_id][attribute] = value
        return shown

    def _likely(self, resource: Deployed, shown: Mapping[str, Any]) -> Mapping[str, Any]:
        """For what no event shows."""
        name = GroupName.from_reference(resource.physical_id)
        if resource.type == NODEGROUP_GUARD and "Snapshot" not in shown:
            group = str(resource.properties.get("NodegroupLogicalId", ""))
            return {"Snapshot": Snapshot(0, "deployed", logical_id=group, facts=self._facts(resource)).encode()}
        if resource.type == NODEGROUP_UPDATE and name:
            live = self._account.group(name)
            # 0.3.0 wrote no tag on a target.
            if source := drains.named_source(resource.properties, name.cluster):
                self._account.group(source)
            done = Continuation(Operation("0", Phase.FORWARD), "deployed", Progress(name, 0, is_finished=True))
            values = live.attributes if live else dict.fromkeys(LIVE_ATTRIBUTES, "")
            if live and (record := GateRecord.on(live)) and resource.physical_id in self._gated:
                values = record.passed
            return {**values, "Continuation": done.encode(), "Warnings": ""}
        if resource.type == PARAMETER:
            return {"Value": resource.properties.get("Value", ""), "Type": "String"}
        return {}

    def _facts(self, guard: Deployed) -> TemplateFacts:
        triggers = guard.properties.get("Triggers")
        if handed := Snapshot.decode(triggers) if isinstance(triggers, str) else None:
            return handed.facts
        written = properties_of(self._processed.get(guard.logical_id)).get("Triggers")
        return TemplateFacts.in_triggers(plain_map(written))

    @cached_property
    def _processed(self) -> Mapping[str, Any]:
        """The resources as the macro of that day left them. Today's would tell facts that 0.3.0 did not."""
        client = self._account.client("cloudformation")
        body = self._account.optional(
            "cloudformation:GetTemplate", lambda: live_stack.template(client, self._id, "Processed")
        )
        return plain_map((body or {}).get("Resources"))

    def _known(self, resource: Deployed, shown: Mapping[str, Any]) -> Mapping[str, Any]:
        physical_id = resource.physical_id
        if resource.type in CLUSTERS:
            self._account.control_plane(physical_id)
        if resource.type == NODEGROUP_BASELINE:
            return next((each.values for each in held_values.read(physical_id)), {})
        if resource.type == LAUNCH_TEMPLATE:
            return self._of_launch_template(resource, shown.get("LatestVersionNumber"))
        if resource.type in JOB_DEFINITIONS and (revision := ownership.from_arn(physical_id)):
            names = {"JobDefinitionName": revision.name, "Revision": str(revision.number)}
            return {**names, "JobDefinitionArn": physical_id, "UnversionedArn": physical_id.rpartition(":")[0]}
        if resource.type == NODEGROUP and (name := GroupName.from_reference(physical_id)):
            live = self._account.group(name)
            names = {"Id": str(name), "ClusterName": name.cluster, "NodegroupName": name.name}
            return {**names, **({"Arn": live.described["nodegroupArn"]} if live else {})}
        return {}

    def _of_launch_template(self, resource: Deployed, shown: object) -> Mapping[str, Any]:
        """Versions made by hand come on top of the stack's own, and CloudFormation does not know of them."""
        versions = self._account.launch_template(resource.physical_id)
        data = launch_template_data(resource.properties.get("LaunchTemplateData"))
        same = [each["VersionNumber"] for each in versions if each.get("LaunchTemplateData", {}) == data]
        numbers = [each["VersionNumber"] for each in versions] or [1]
        if not (same or shown) and len(numbers) > 1:
            self.guessed.add(resource.logical_id)
        default = next((each["VersionNumber"] for each in versions if each.get("DefaultVersion")), 1)
        latest = same[-1] if same else shown or numbers[-1]
        found = {"LatestVersionNumber": latest, "DefaultVersionNumber": default}
        return {"LaunchTemplateId": resource.physical_id, **stringified(found)}


class _Holding:
    """A scope in which some attributes have the values that one resource was last given."""

    def __init__(self, scope: DeployedStack, held: Mapping[tuple[str, str], Any]) -> None:
        self._scope, self._held = scope, held
        self.ref, self.imported, self.output = scope.ref, scope.imported, scope.output

    def attribute(self, logical_id: str, name: str) -> Any:
        return self._held.get((logical_id, name), self._scope.attribute(logical_id, name))


def _decoded(data: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**data, "UserData": userdata.decode(str(data.get("UserData", "")))}


def _likely_arn(resource: Deployed) -> str:
    name = resource.physical_id
    if name.startswith("arn:"):
        return name
    if resource.type.startswith("AWS::CloudWatch::"):
        return alarm_arn(name)
    if resource.type == ROLE:
        return arn("iam", f"role{plain_map(resource.properties).get('Path', '/')}{name}")
    return likely_arn(resource.type, name)
