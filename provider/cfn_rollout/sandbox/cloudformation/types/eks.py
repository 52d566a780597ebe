"""The native cluster, for its version, and the native node group."""

import math
from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.values import text
from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, MadeUpAttributes
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack
from cfn_rollout.sandbox.cloudformation.types import schema
from cfn_rollout.sandbox.cloudformation.types.base import Native, changed, validate
from cfn_rollout.sandbox.services import eks_rules, eks_state
from cfn_rollout.sandbox.services.base import ServiceError, World, arn
from cfn_rollout.sandbox.services.eks import MINUTE, Eks

DEFAULT_VERSION = "1.33"
_ROLLING = {"Version", "ReleaseVersion", "LaunchTemplate"}
_COMBINED = "Version and ReleaseVersion updates cannot be combined with other updates"


class _OnEks(Native):
    def __init__(self, clock: Clock, world: World, eks: Eks) -> None:
        super().__init__(clock, world)
        self._eks = eks


class Cluster(_OnEks):
    """Also stands in for the custom resource behind CDK's older Cluster construct."""

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        return _setting(old, "Name") != _setting(new, "Name")

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        validate(new)
        name = _setting(new, "Name") or self._name(stack, new, "Name")
        if name in self._eks.clusters:
            raise ResourceFailed(f"Cluster already exists with name: {name}", changed_nothing=True)
        yield self._clock.sleep(10 * MINUTE)
        version = _setting(new, "Version")
        self._eks.clusters[name] = eks_state.Cluster(version or DEFAULT_VERSION, has_default_version=not version)
        return Result(name, _cluster_attributes(name))

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        validate(new)
        cluster = self._eks.cluster(old.physical_id)
        live, wanted = cluster.next_version or cluster.version, _setting(new, "Version")
        if wanted and wanted != live and wanted != _setting(old, "Version"):
            is_step_up = eks_rules.numbers(wanted) == [1, eks_rules.numbers(live)[-1] + 1]
            if is_step_up:
                self._eks.upgrade_cluster(old.physical_id, wanted)
                yield self._clock.sleep(cluster.busy_until - self._clock.now())
            elif "ROLLBACK" not in stack.status or self._world.behaviour.cluster_rollback_fails:
                raise ResourceFailed(
                    f"Unsupported Kubernetes minor version update from {live} to {wanted}", changed_nothing=True
                )
        return Result(old.physical_id, old.attributes or _cluster_attributes(old.physical_id))

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(5 * MINUTE)
        del self._eks.clusters[old.physical_id]


def _cluster_attributes(name: str) -> MadeUpAttributes:
    attributes = MadeUpAttributes(name, arn("eks", f"cluster/{name}"))
    attributes["Endpoint"] = MadeUp(eks_state.endpoint_of(name))
    return attributes


def _setting(cluster: Deployed, name: str) -> str:
    config = cluster.properties.get("Config")
    return text(config.get(name.lower(), "") if isinstance(config, dict) else cluster.properties.get(name, ""))


class Nodegroup(_OnEks):
    """It compares templates, not the live group, and resends all three version fields when one changes."""

    # Not the handler's list, so that a mistake in that one shows.
    create_only = (
        "AmiType",
        "CapacityType",
        "ClusterName",
        "DiskSize",
        "InstanceTypes",
        "NodeRole",
        "NodegroupName",
        "RemoteAccess",
        "Subnets",
    )

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        validate(new)
        request = {**_request(new), "nodegroupName": self._name(stack, new, "NodegroupName")}
        yield self._clock.sleep(3 * MINUTE)
        group = self._eks.create_nodegroup(request)["nodegroup"]
        reference = f"{group['clusterName']}/{group['nodegroupName']}"
        if error := self._eks.launch_failure(reference):
            raise ResourceFailed(f"{error}: {eks_rules.error_detail(error, reference)['errorMessage']}", reference)
        return self._result(reference)

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        validate(new)
        differences = changed(old, new) - {"ForceUpdateEnabled"}
        if differences & _ROLLING and differences - _ROLLING:
            raise ResourceFailed(_COMBINED, changed_nothing=True)
        before, after = _request(old), _request(new)
        if request := _config_request(before, after, self._world.behaviour):
            yield from self._await(self._eks.update_nodegroup_config({**_names(old), **request}))
        behaviour = self._world.behaviour
        sent = _ROLLING if behaviour.native_resends_all_versions else differences & _ROLLING
        target = {key: value for key, value in after.items() if key[0].upper() + key[1:] in sent}
        if differences & _ROLLING or (not behaviour.native_compares_templates and self._has_drifted(old, after)):
            force = text(new.properties.get("ForceUpdateEnabled", False)) == "true"
            yield from self._await(self._eks.update_nodegroup_version({**_names(old), **target, "force": force}))
        return self._result(old.physical_id)

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        self._eks.begin_deletion(old.physical_id)
        yield self._clock.sleep(estimates.NODE_STOP)
        self._eks.delete_nodegroup(_names(old))

    def _has_drifted(self, group: Deployed, declared: Mapping[str, Any]) -> bool:
        live = self._eks.group(group.physical_id).values
        pairs = [(declared.get(key), live[key]) for key in ("version", "releaseVersion")]
        pairs.append(tuple(each.get("launchTemplate", {}).get("version") for each in (declared, live)))
        return any(wanted not in (None, actual) for wanted, actual in pairs)

    def _await(self, started: Mapping[str, Any]) -> Process[None]:
        update = next(update for update in reversed(self._eks.updates) if update.id == started["update"]["id"])
        # Its drains may put the end off, or bring a failure forward.
        step = MINUTE if update.group.partition("/")[0] in self._eks.clusters_with_pods else math.inf
        while self._clock.now() < update.ends:
            yield self._clock.sleep(min(update.ends - self._clock.now(), step))
        if update.error:
            raise ServiceError(update.error, eks_rules.error_detail(update.error, update.group)["errorMessage"])

    def _result(self, reference: str) -> Result:
        group = self._eks.group(reference).values
        attributes = {
            "Arn": group["nodegroupArn"],
            "ClusterName": group["clusterName"],
            "NodegroupName": group["nodegroupName"],
        }
        return Result(reference, {**attributes, "Id": reference})


def _request(group: Deployed) -> dict[str, Any]:
    given = {key: value for key, value in group.properties.items() if key != "ForceUpdateEnabled"}
    return schema.api_request(group.type, given)


def _names(group: Deployed) -> dict[str, str]:
    return dict(zip(("clusterName", "nodegroupName"), group.physical_id.split("/"), strict=True))


def _config_request(before: Mapping[str, Any], after: Mapping[str, Any], behaviour: AwsBehaviour) -> dict[str, Any]:
    sections = ("scalingConfig", "updateConfig", "nodeRepairConfig", "warmPoolConfig")
    request = {name: after[name] for name in sections if name in after and after[name] != before.get(name)}
    sizes = {
        key: each
        for key, each in after.get("scalingConfig", {}).items()
        if each != before.get("scalingConfig", {}).get(key)
    }
    if not sizes:
        # Dropping one does nothing.
        request.pop("scalingConfig", None)
    elif not behaviour.native_resends_desired_size:
        request["scalingConfig"] = sizes
    labels, taints = after.get("labels", {}), after.get("taints", [])
    if labels != before.get("labels", {}):
        dropped = [key for key in before.get("labels", {}) if key not in labels]
        request["labels"] = {
            key: value for key, value in (("addOrUpdateLabels", labels), ("removeLabels", dropped)) if value
        }
    if taints != before.get("taints", []):
        dropped = [taint for taint in before.get("taints", []) if taint not in taints]
        request["taints"] = {
            key: value for key, value in (("addOrUpdateTaints", taints), ("removeTaints", dropped)) if value
        }
    if request and "scalingConfig" in after and behaviour.native_resends_sizes_with_labels:
        request["scalingConfig"] = after["scalingConfig"]
    return request
