"""The Auto Scaling groups behind managed node groups, to read only."""

import functools
from typing import Any

from cfn_rollout.sandbox.services.base import World, page, scrambled
from cfn_rollout.sandbox.services.eks import Eks

NO_CAPACITY = "We currently do not have sufficient capacity in the Availability Zone you requested."


class AutoScaling:
    def __init__(self, world: World, eks: Eks) -> None:
        self._world, self._eks = world, eks

    def describe_auto_scaling_groups(self, request: dict[str, Any]) -> dict[str, Any]:
        """An unknown name is left out of the reply."""
        asked = {value for key, value in request.items() if key.startswith("AutoScalingGroupNames.member.")}
        references = self._eks.by_auto_scaling_group
        names = [name for name in asked or references if name in references]
        listed, more = page(names, scrambled, int(request.get("MaxRecords", 50)), request.get("NextToken"))
        return {
            "AutoScalingGroups": [self._described(name, references[name]) for name in listed],
            "NextToken": more.get("nextToken"),
        }

    def describe_scaling_activities(self, request: dict[str, Any]) -> dict[str, Any]:
        """Only the newest, and only if it failed."""
        reference = self._eks.by_auto_scaling_group.get(request["AutoScalingGroupName"])
        failed = {"ActivityId": "launch", "StatusCode": "Failed", "StatusMessage": NO_CAPACITY}
        return {"Activities": [failed] if reference and self._eks.fleet(reference).missing else []}

    def _described(self, name: str, reference: str) -> dict[str, Any]:
        fleet, sizes = self._eks.fleet(reference), self._eks.group(reference).values["scalingConfig"]
        instances = sorted(fleet.instances(self._world.now()), key=lambda node: node.instance_id)
        size, template = (
            # A roll's extra nodes count, and so do those that EC2 has no room for.
            fleet.missing + sum(node.state != "Terminating" for node in instances),
            _template(name, fleet.launches.own_version),
        )
        mixed = {"MixedInstancesPolicy": {"LaunchTemplate": {"LaunchTemplateSpecification": template}}}
        return {
            "AutoScalingGroupName": name,
            **(mixed if self._world.behaviour.asg_uses_mixed_instances else {"LaunchTemplate": template}),
            "MinSize": min(sizes["minSize"], size),
            "MaxSize": max(sizes["maxSize"], size),
            "DesiredCapacity": size,
            "AvailabilityZones": self._eks.zones_of(reference),
            "Instances": [
                {
                    "InstanceId": node.instance_id,
                    "LifecycleState": node.state,
                    "LaunchTemplate": _template(name, node.own_version),
                }
                for node in instances
            ],
        }


@functools.lru_cache(1024)
def _template(group_name: str, version: int) -> dict[str, str]:
    return {
        "LaunchTemplateId": f"lt-0{scrambled(group_name)[:16]}",
        "LaunchTemplateName": f"eks-{group_name[-36:]}",
        "Version": str(version),
    }
