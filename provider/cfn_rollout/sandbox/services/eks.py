"""EKS clusters and managed node groups: strict, paged, slow and able to fail.

moto has no version updates, and its config updates are instant and unchecked. Nothing here runs in the background:
each call first applies the updates whose time has come, so the service works on a real clock too.
"""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.estimates import batch_size
from cfn_rollout.sandbox.services import eks_rules as rules
from cfn_rollout.sandbox.services.base import ServiceError, World, arn, page, place, scrambled
from cfn_rollout.sandbox.services.ec2 import LaunchTemplates
from cfn_rollout.sandbox.services.eks_nodes import Fleet, Node, NodeSeconds, Schedule
from cfn_rollout.sandbox.services.eks_rules import invalid
from cfn_rollout.sandbox.services.eks_state import Cluster, Nodegroup, Update

MINUTE = 60
_NOT_SETTINGS = ("createdAt", "modifiedAt", "status", "resources", "health")


def wind_down_seconds(roll_length: float) -> float:
    """From the end of the last old node to the end of the roll."""
    return min(estimates.WIND_DOWN, roll_length / 4)


class Eks:
    def __init__(self, world: World, templates: LaunchTemplates) -> None:
        self._world, self._templates = world, templates
        self.clusters: dict[str, Cluster] = {}
        self._groups: dict[str, Nodegroup] = {}
        # The cluster/name of each, by the name of its Auto Scaling group.
        self.by_auto_scaling_group: dict[str, str] = {}
        # Deleted ones too.
        self.every_group_made: dict[str, None] = {}
        self.updates: list[Update] = []
        self._by_token: dict[str, Update] = {}
        self.roll_seconds: Callable[[int], float] = estimates.roll_seconds
        self.config_seconds: Callable[[], float] = lambda: 8
        self.node_seconds = NodeSeconds()
        # EKS copies a size from Auto Scaling only now and then. How often is not documented.
        self.size_copied_after: float = 5 * MINUTE
        self.wind_down_seconds: Callable[[float], float] = wind_down_seconds
        # By minor and AMI type, for a request that names none.
        self.default_release: Callable[[str, str], str] = lambda minor, ami_type: rules.newest_release(
            minor, ami_type, world.newer_releases
        )
        # In place of the desired size: for all groups, and for one by cluster/name or by its bare name.
        self.node_count: int | None = None
        self.node_counts: dict[str, int] = {}
        # By cluster/name: how many nodes EC2 has room for.
        self.launch_limits: dict[str, int] = {}
        # Those of deleted groups too, by cluster/name.
        self.fleets: dict[str, list[Fleet]] = {}
        self.withdrawn_releases: set[str] = set()
        # The error code of the nth roll, counted from 1, and of the nth config update.
        self.failing_rolls: dict[int, str] = {}
        self.failing_configs: dict[int, str] = {}
        # How many seconds in the nth roll fails, if it does.
        self.fail_roll_after: dict[int, float] = {}
        # There a roll replaces a node only once it has been drained, and ends no sooner than this after the last.
        self.clusters_with_pods: set[str] = set()
        self.wind_down_after_drain: float = MINUTE
        # Hears the cluster/name of a group whose nodes may be about to change.
        self.on_change: Callable[[str], None] = lambda _: None
        # By subnet. Each new one is in the next of three zones.
        self.zones: dict[str, str] = {}

    @property
    def rolls(self) -> list[Update]:
        return [update for update in self.updates if update.is_roll]

    @property
    def group_names(self) -> list[str]:
        return list(self._groups)

    def group(self, reference: str) -> Nodegroup:
        """By cluster/name."""
        if reference not in self._groups:
            raise ServiceError(
                "ResourceNotFoundException", f"No node group found for name: {reference.split('/')[-1]}.", 404
            )
        group = self._groups[reference]
        shown_until = self._world.now() - self._world.behaviour.status_lags_for
        for update in list(group.updates.values())[-2:]:
            if update.ends <= shown_until:
                group.apply(update)
        return group

    def fleet(self, reference: str) -> Fleet:
        group = self.group(reference)
        if group.fleet is None:
            resets = self._world.behaviour.failed_roll_resets_asg
            count = self._given_count(reference)
            count = group.values["scalingConfig"]["desiredSize"] if count is None else count
            group.fleet = Fleet(
                group.auto_scaling_group,
                group.values,
                group.created,
                count,
                self.node_seconds,
                self.zones_of(reference),
                resets_after_failure=resets,
            )
            self.fleets.setdefault(reference, []).append(group.fleet)
        group.fleet.catch_up(self._world.now(), self.launch_limits.get(reference, math.inf))
        if (count := self._given_count(reference)) not in (None, group.fleet.desired):
            group.fleet.set_at_once(self._world.now(), count or 0)
        return group.fleet

    def zones_of(self, reference: str) -> list[str]:
        subnets = self._groups[reference].values.get("subnets") or [""]
        return sorted({self.zones.setdefault(each, place().region + "abc"[len(self.zones) % 3]) for each in subnets})

    def running_roll(self, reference: str) -> Update | None:
        last = next(reversed(self.group(reference).updates.values()), None)
        return last if last and last.is_roll and self._world.now() < last.ends else None

    def end_roll(self, roll: Update, at: float, error: str | None = None) -> None:
        """At another time than was planned, since its drains decide."""
        self.fleet(roll.group).end_roll(at, error)
        roll.ends, roll.error = at, error

    def rests_from(self, reference: str) -> float:
        """From when on its nodes stay as they are, unless someone asks for more."""
        last = next(reversed(self.group(reference).updates.values()), None)
        lag = self._world.behaviour.status_lags_for
        return max(last.ends + lag if last else 0, self.fleet(reference).rests_from)

    def autoscale(self, reference: str, size: int, *, at_once: bool = False) -> int:
        """As an autoscaler would, through Auto Scaling and within the group's bounds. Returns the size that it set."""
        fleet, group = self.fleet(reference), self.group(reference)
        for update in (each for each in group.updates.values() if each.ends <= self._world.now()):
            group.apply(update)
        now, sizes, last = (
            self._world.now(),
            group.values["scalingConfig"],
            next(reversed(group.updates.values()), None),
        )
        coming = last.request.get("scalingConfig", {}) if last and not (last.is_applied or last.error) else {}
        bounds = {**sizes, **coming}
        if at_once or now >= group.stale_size[1]:
            group.stale_size = (0, 0) if at_once else (sizes["desiredSize"], now + self.size_copied_after)
        size = sizes["desiredSize"] = min(max(size, bounds["minSize"]), bounds["maxSize"])
        group.is_resized = True
        (fleet.set_at_once if at_once else fleet.resize)(self._world.now(), size)
        self.on_change(reference)
        return size

    def begin_deletion(self, reference: str) -> None:
        """All its nodes are drained at once."""
        self.fleet(reference).resize(self._world.now(), 0)
        self._groups[reference].is_resized = self._groups[reference].is_deleting = True
        self.on_change(reference)

    def nodes(self, reference: str) -> list[Node]:
        """Those in service now. During a roll that includes its extra ones."""
        return [node for node in self.fleet(reference).instances(self._world.now()) if node.state == "InService"]

    def cluster(self, name: str) -> Cluster:
        if name not in self.clusters:
            raise ServiceError("ResourceNotFoundException", f"No cluster found for name: {name}.", 404)
        cluster = self.clusters[name]
        if cluster.next_version and self._world.now() >= cluster.busy_until:
            cluster.version, cluster.next_version = cluster.next_version, None
        return cluster

    def upgrade_cluster(self, name: str, version: str, seconds: float = 10 * MINUTE) -> None:
        cluster = self.cluster(name)
        cluster.next_version, cluster.busy_until = version, self._world.now() + seconds
        self._world.record("eks", "upgrade control plane", name, f"to {version}")

    def describe_cluster(self, request: dict[str, Any]) -> dict[str, Any]:
        return {"cluster": self.cluster(request["name"]).described(request["name"])}

    def create_nodegroup(self, request: dict[str, Any]) -> dict[str, Any]:
        reference, cluster = _reference(request), self.cluster(request["clusterName"])
        if reference in self._groups:
            raise ServiceError("ResourceInUseException", f"NodeGroup already exists with name {reference}", 409)
        sizes = {"minSize": 1, "maxSize": 2, "desiredSize": 2}
        if request.get("scalingConfig", sizes).keys() != sizes.keys():
            raise invalid("A new node group needs all of minSize, maxSize and desiredSize, or none.")
        values = {"updateConfig": {"maxUnavailable": 1}, "capacityType": "ON_DEMAND", **copy.deepcopy(request)}
        values["scalingConfig"] = {**sizes, **values.get("scalingConfig", {})}
        template, data = self._launch_template(request.get("launchTemplate"))
        values["amiType"] = "CUSTOM" if "ImageId" in data else request.get("amiType", "AL2023_x86_64_STANDARD")
        values["version"] = request.get("version", cluster.version)
        rules.check_new_group(request, values, cluster.version)
        rules.check_config(values)
        values.update(rules.versions(values, values["version"], request, template, data, self.default_release))
        uuid = self._world.new_id()
        values["nodegroupArn"] = arn("eks", f"nodegroup/{reference}/{uuid}")
        names_no_type = bool(template) and not values.get("instanceTypes") and "InstanceType" not in data
        self._add(
            reference, Nodegroup(values, f"eks-{request['nodegroupName']}-{uuid}", names_no_type, self._world.now())
        )
        self._groups[reference].was_born_empty = not values["scalingConfig"]["desiredSize"]
        return self.describe_nodegroup(request)

    def launch_failure(self, reference: str) -> str | None:
        """The error code with which the group's new nodes fail, if it has any."""
        values = self.group(reference).values
        own = values.get("launchTemplate")
        _, data = self._launch_template(own and {"id": own["id"], "version": own["version"]})
        return rules.late_failure(data, values) if values["scalingConfig"]["desiredSize"] else None

    def _add(self, reference: str, group: Nodegroup) -> None:
        self.every_group_made[reference] = None
        self._groups[reference], self.by_auto_scaling_group[group.auto_scaling_group] = group, reference
        self.on_change(reference)

    def add_existing(self, described: Mapping[str, Any]) -> None:
        """A group as DescribeNodegroup shows it. It exists, so no rule for a new one applies."""
        values = copy.deepcopy({key: value for key, value in described.items() if key not in _NOT_SETTINGS})
        values = {"updateConfig": {"maxUnavailable": 1}, "capacityType": "ON_DEMAND", **values}
        values.setdefault("nodegroupArn", arn("eks", f"nodegroup/{_reference(values)}/{self._world.new_id()}"))
        names_no_type = "launchTemplate" in values and values.get("instanceTypes") == ["t3.medium"]
        if names_no_type:
            del values["instanceTypes"]
        self._add(_reference(values), Nodegroup(values, f"eks-{self._world.new_id()}", names_no_type))

    def delete_nodegroup(self, request: dict[str, Any]) -> dict[str, Any]:
        described = self.describe_nodegroup(request)
        self.begin_deletion(_reference(request))
        self.fleet(_reference(request))
        del self.by_auto_scaling_group[self._groups.pop(_reference(request)).auto_scaling_group]
        return described

    def describe_nodegroup(self, request: dict[str, Any]) -> dict[str, Any]:
        shown_at = self._world.now() - self._world.behaviour.status_lags_for
        group = self.group(_reference(request))
        # Those of a group that was made with nodes have been checked.
        may_tell = group.was_born_empty and self._world.behaviour.unjoined_nodes_degrade_group
        error = self.launch_failure(_reference(request)) if may_tell and self.nodes(_reference(request)) else None
        return {"nodegroup": group.described(shown_at, error)}

    def tag_resource(self, request: dict[str, Any]) -> dict[str, Any]:
        found = [
            each.values for each in self._groups.values() if each.values.get("nodegroupArn") == request["resourceArn"]
        ]
        if not found:
            raise ServiceError("NotFoundException", f"Resource not found: {request['resourceArn']}", 404)
        found[0]["tags"] = rules.tagged(found[0].get("tags", {}), request["tags"])
        return {}

    def update_nodegroup_config(self, request: dict[str, Any]) -> dict[str, Any]:
        if replayed := self._replay(request):
            return replayed
        group = self._idle_group(request)
        is_resize = "scalingConfig" in request
        values = rules.configured(group.as_eks_knows_it(self._world.now()) if is_resize else group.values, request)
        fleet, seconds = self.fleet(_reference(request)), self.config_seconds()
        error = self.failing_configs.get(len(self.updates) - len(self.rolls) + 1)
        if "desiredSize" in request.get("scalingConfig", {}) and not error:
            group.is_resized = True
            fleet.resize(self._world.now() + seconds, request["scalingConfig"]["desiredSize"])
        return self._start(group, request, rules.config_params(request), values, seconds, error, is_roll=False)

    def update_nodegroup_version(self, request: dict[str, Any]) -> dict[str, Any]:
        if replayed := self._replay(request):
            return replayed
        group, cluster = self._idle_group(request), self.cluster(request["clusterName"])
        live, behaviour = group.values, self._world.behaviour
        own = live.get("launchTemplate")
        template, data = self._launch_template(
            request.get("launchTemplate") or (own and {"id": own["id"], "version": own["version"]})
        )
        if template and template["id"] != (own or {}).get("id"):
            raise invalid("You cannot add a launch template to a node group, or change to another.")
        follows_cluster = behaviour.omitted_version_is_the_clusters or live["amiType"] == "CUSTOM"
        minor = request.get("version", cluster.version if follows_cluster else live["version"])
        rules.check_minor(minor, live["version"], cluster.version, behaviour, is_upgrading=bool(cluster.next_version))
        if request.get("releaseVersion") in self.withdrawn_releases:
            raise rules.invalid_release(request["releaseVersion"], minor)
        values = rules.versions(live, minor, request, template, data, self.default_release)
        rules.check_roll(live, values, behaviour)
        is_custom = live["amiType"] == "CUSTOM"
        params = {} if is_custom else {"Version": values["version"], "ReleaseVersion": values["releaseVersion"]}
        if template:
            params |= {"LaunchTemplateName": template["name"], "LaunchTemplateVersion": template["version"]}
        error = self.failing_rolls.get(len(self.rolls) + 1) or rules.late_failure(data, live)
        schedule, fleet = self._schedule(_reference(request), error), self.fleet(_reference(request))
        if behaviour.own_values_replace_nodes or any(live.get(key) != value for key, value in values.items()):
            fleet.start_roll(values, schedule, awaits_drains=request["clusterName"] in self.clusters_with_pods)
        return self._start(group, request, params, values, schedule.lasts, error, is_roll=True)

    def describe_update(self, request: dict[str, Any]) -> dict[str, Any]:
        reference = f"{request['name']}/{request.get('nodegroupName')}"
        update = self.group(reference).updates.get(request["updateId"]) if "nodegroupName" in request else None
        if update is None:
            raise ServiceError("ResourceNotFoundException", f"No update found for ID: {request['updateId']}", 404)
        return self._described(update)

    def list_updates(self, request: dict[str, Any]) -> dict[str, Any]:
        ids = (
            list(self.group(f"{request['name']}/{request['nodegroupName']}").updates)
            if "nodegroupName" in request
            else []
        )
        listed, more = page(ids, scrambled, int(request.get("maxResults", 100)), request.get("nextToken"))
        return {"updateIds": listed, **more}

    def _launch_template(self, given: dict[str, str] | None) -> tuple[dict[str, str] | None, dict[str, Any]]:
        if not given:
            return None, {}
        if ("id" in given) == ("name" in given):
            raise invalid("Either provide launch template ID or launch template name in the request.")
        template = self._templates.find(given.get("id"), given.get("name"))
        version = template and self._templates.version(template, given.get("version", "$Default"))
        if not version:
            raise invalid(f"Launch template could not be found: {' '.join(given.values())}")
        return {"id": template.id, "name": template.name, "version": str(version.number)}, version.data

    def _given_count(self, reference: str) -> int | None:
        count = self.node_counts.get(reference, self.node_counts.get(reference.partition("/")[2], self.node_count))
        return None if self._groups[reference].is_resized else count

    def _schedule(self, reference: str, error: str | None) -> Schedule:
        nodes, pace = self.fleet(reference).desired, self._groups[reference].values.get("updateConfig", {})
        at_once = batch_size(nodes, pace.get("maxUnavailable"), pace.get("maxUnavailablePercentage"))
        length = self.roll_seconds(math.ceil(nodes / at_once))
        lasts = min(length, self.fail_roll_after.get(len(self.rolls) + 1, 25 * MINUTE)) if error else length
        return Schedule(self._world.now(), max(length - self.wind_down_seconds(length), 0), lasts, at_once, error)

    def _idle_group(self, request: dict[str, Any]) -> Nodegroup:
        group = self.group(_reference(request))
        last = next(reversed(group.updates.values()), None)
        if last and self._world.now() < last.ends:
            message = "Nodegroup cannot be updated as it is currently not in Active State"
            raise ServiceError("ResourceInUseException", message, 409)
        if group.degraded and self._world.behaviour.degraded_blocks_updates:
            message = "Nodegroup health has issues other than [ InstanceLimitExceeded, InsufficientFreeAddresses ]"
            raise ServiceError("InvalidRequestException", message)
        if last:
            group.apply(last)
        return group

    def _replay(self, request: dict[str, Any]) -> dict[str, Any] | None:
        token = request.get("clientRequestToken")
        if token is not None and not 33 <= len(token) <= 126:
            raise invalid("The client request token parameter must be between 33 and 126 characters.")
        earlier = self._by_token.get(token or "") if self._world.behaviour.tokens_replay else None
        return self._described(earlier) if earlier else None

    def _start(
        self,
        group: Nodegroup,
        request: dict[str, Any],
        params: dict[str, str],
        values: dict[str, Any],
        seconds: float,
        error: str | None,
        *,
        is_roll: bool,
    ) -> dict[str, Any]:
        now = self._world.now()
        update = Update(
            self._world.new_id(), _reference(request), is_roll, request, params, values, now, now + seconds, error
        )
        group.updates[update.id] = update
        self.updates.append(update)
        if "clientRequestToken" in request:
            self._by_token[request["clientRequestToken"]] = update
        detail = ", ".join(f"{name} {value}" for name, value in params.items() if name != "LaunchTemplateName")
        self._world.record("eks", "roll" if is_roll else "configure", update.group, detail)
        self.on_change(update.group)
        return self._described(update)

    def _described(self, update: Update) -> dict[str, Any]:
        return {"update": update.described(self._world.now())}


def _reference(request: dict[str, Any]) -> str:
    return f"{request['clusterName']}/{request['nodegroupName']}"
