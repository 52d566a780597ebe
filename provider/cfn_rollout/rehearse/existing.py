"""What exists before a rehearsal: the groups that the user describes, and what has to be assumed around them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from cfn_rollout.rehearse import alarms
from cfn_rollout.rehearse.releases import Publisher
from cfn_rollout.rehearse.stand_ins import StandIns
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup import group, versions
from cfn_rollout.runtime.nodegroup.checks import dry_run
from cfn_rollout.runtime.nodegroup.guard import refusals
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.problems import Invalid, Problems
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_GUARD, NODEGROUP_PREFLIGHT, NODEGROUP_UPDATE
from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation import made_up
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed
from cfn_rollout.sandbox.cloudformation.types.eks import DEFAULT_VERSION
from cfn_rollout.sandbox.cloudformation.types.simple import launch_template_data
from cfn_rollout.sandbox.services import eks_rules
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.eks_state import Cluster
from cfn_rollout.templates import native_group

_READ_ONLY = ("nodegroupArn", "createdAt", "modifiedAt", "status", "resources", "health")
_SECTIONS = {"nodegroups": "node group", "clusters": "cluster", "launchTemplates": "launch template", "alarms": "alarm"}
_MOST_ASSUMED_VERSIONS = 10_000


def parse(description: Any) -> dict[str, list[dict[str, Any]]]:
    """Our own format, or what `aws eks describe-nodegroup` prints. Raises Invalid."""
    if isinstance(description, dict) and isinstance(printed := description.get("nodegroup"), dict):
        description = {"nodegroups": [{key: value for key, value in printed.items() if key not in _READ_ONLY}]}
    own = {
        "OurCluster": shapes.structure({"name": "String", "version": "String"}, required=("name", "version")),
        "OurTemplate": shapes.structure(
            {"name": "String", "id": "String", "versions": "Anythings"}, ("name", "versions")
        ),
        "OurAlarm": shapes.structure({"name": "String", "state": "OurState", "reason": "String"}, required=("name",)),
        "OurState": {"type": "string", "enum": list(alarms.STATES)},
        "Anything": shapes.ANYTHING,
        **{
            f"{name}s": {"type": "list", "member": {"shape": name}}
            for name in ("OurCluster", "OurTemplate", "OurAlarm", "Anything", "Nodegroup")
        },
    }
    sections = {"clusters": "OurClusters", "launchTemplates": "OurTemplates", "nodegroups": "Nodegroups"}
    shape = shapes.extend("eks", "", {**sections, "alarms": "OurAlarms"}, own)
    problems = Problems()
    parsed: dict[str, list[dict[str, Any]]] = shapes.convert(_with_text_keys(description), shape, (), problems) or {}
    for section, name in (("clusters", "Clusters"), ("nodegroups", "Nodegroups")):
        for index, entry in enumerate(parsed.get(section, [])):
            if minor := versions.read_minor(entry.get("version"), (name, index, "Version"), problems):
                entry["version"] = minor
            if section == "nodegroups" and not {"clusterName", "nodegroupName"} <= entry.keys():
                problems.add((name, index), "needs ClusterName and NodegroupName.")
    problems.raise_if_any()
    return parsed


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items() if item is not None}
    return [_with_text_keys(item) for item in value] if isinstance(value, list) else value


def _minor_asked(given: Mapping[str, Any]) -> str | None:
    """The minor that a group's properties need of their cluster."""
    ami_type = str(given.get("AmiType", "AL2023"))
    return (
        versions.read_minor(str(given.get("Version")), (), Problems())
        or versions.minor_of_release(str(given.get("ReleaseVersion")), ami_type)
        or (eks_rules.LAST_AL2_MINOR if ami_type.startswith("AL2_") else None)
    )


def _not_used(section: str, names: list[str]) -> str:
    return f"--existing: nothing used the {_SECTIONS[section]} {', '.join(names)}."


class Surroundings:
    """A described group is made when a resource first needs it, since its launch template may be the stack's."""

    def __init__(self, box: Sandbox, described: Mapping[str, list[dict[str, Any]]]) -> None:
        self._box, self._described, self._stand_ins = box, described, StandIns(box, self)
        self._used: dict[str, set[str]] = {section: set() for section in _SECTIONS}
        self.alarms, self.publisher = alarms.Alarms(box, described.get("alarms", [])), Publisher(box)
        self._groups = {
            f"{each['clusterName']}/{each['nodegroupName']}": each for each in described.get("nodegroups", [])
        }
        self._assumed_clusters: set[str] = set()
        # The names of those that the template being deployed makes itself.
        self.declared_clusters: set[str] = set()
        # The data of each assumed launch template, by id.
        self._assumed_templates: dict[str, dict[str, str]] = {}
        for cluster in described.get("clusters", []):
            box.eks.clusters[cluster["name"]] = Cluster(cluster["version"])
        for template in described.get("launchTemplates", []):
            first, *later = [launch_template_data(data) for data in template["versions"]] or [{}]
            template_id = box.launch_templates.create(template["name"], first, template_id=template.get("id"))
            for data in later:
                box.launch_templates.add_version(template_id, data)

    def references(self) -> list[str]:
        return [*self._groups, *self._box.eks.group_names]

    def values_of(self, reference: str) -> Mapping[str, Any]:
        eks = self._box.eks
        return eks.group(reference).values if reference in eks.group_names else self._groups.get(reference, {})

    def assume_group(self, reference: str, given: Mapping[str, Any]) -> None:
        """One whose name is made up."""
        if reference in self.references() or reference in self._box.eks.every_group_made:
            return
        self._box.assume(f"The node group {reference} is taken to exist, and to fit. Describe it with --existing.")
        cluster, _, name = reference.partition("/")
        template = {"launchTemplate": {"version": "1"}} if "LaunchTemplate" in given else {}
        minor = _minor_asked(given)
        version = {"version": minor} if minor else {}
        self._groups[reference] = {"clusterName": cluster, "nodegroupName": name, **template, **version}

    def make_described(self) -> None:
        """Those that no resource has needed yet, and whose launch template is described."""
        for reference, described in list(self._groups.items()):
            if described.get("launchTemplate", {"id": ""}).keys() & {"id", "name"}:
                self._make_described(reference, {})

    def mistaken_entries(self) -> Iterator[str]:
        """Unused entries that were surely meant for use: all of the file, or one whose kind had to be assumed."""
        unused = self._unused()
        is_all = sum(map(len, unused.values())) == sum(len(self._described.get(each, [])) for each in _SECTIONS)
        assumed = {
            "clusters": self._assumed_clusters,
            "launchTemplates": self._assumed_templates,
            "alarms": self.alarms.named_by_links - {each["name"] for each in self._described.get("alarms", [])},
        }
        yield from (_not_used(section, names) for section, names in unused.items() if is_all or assumed.get(section))

    def spare_entries(self) -> Iterator[str]:
        return (_not_used(section, names) for section, names in self._unused().items())

    def _unused(self) -> dict[str, list[str]]:
        used, unused = {**self._used, "alarms": self.alarms.named_by_links}, {}
        for section in _SECTIONS:
            entries = self._described.get(section, [])
            names = [each.get("name") or f"{each['clusterName']}/{each['nodegroupName']}" for each in entries]
            unused[section] = [name for name in names if name not in used[section]]
        return {section: names for section, names in unused.items() if names}

    def prepare(self, resource: Deployed) -> None:
        self._stand_ins.fit(resource)
        given = stringified(resource.properties)
        self.alarms.note_existing()
        if resource.type.startswith("AWS::CloudWatch::") and isinstance(alarm := given.get("AlarmName"), str):
            self.alarms.give_way_to_template(alarm)
        elif resource.type == NODEGROUP and isinstance(cluster := given.get("ClusterName"), str):
            # It cannot take the name of a group that exists.
            self._make_described(f"{cluster}/{given.get('NodegroupName')}", {})
            self._assume_cluster(cluster, _minor_asked(given))
            template = given.get("LaunchTemplate")
            if isinstance(template, dict):
                self._assume_template({key.lower(): str(value) for key, value in template.items()}, {})
        elif resource.type == NODEGROUP_GUARD and refusals.MARKER in plain_map(triggers := given.get("Triggers")):
            self._prepare_dry_run(resource, given["NodegroupLogicalId"], triggers, resource.properties["Triggers"])
        elif resource.type == NODEGROUP_PREFLIGHT:
            for name, entry in given["Groups"].items():
                self._prepare_dry_run(resource, name, entry, resource.properties["Groups"][name])
        elif resource.type == NODEGROUP_UPDATE:
            try:
                update = properties.parse(given)
            except Invalid:
                return
            if isinstance(update, properties.Properties):
                self._prepare_update(update)

    def _prepare_dry_run(
        self, ahead: Deployed, group: str, triggers: Mapping[str, Any], written: dict[str, Any]
    ) -> None:
        """A first guard and a cluster's check judge the link's versions, before the link itself is prepared."""
        # An alarm that nothing describes is assumed to exist.
        written.pop(dry_run.ALARMS_EXIST, None)
        asked = {name: value for name, value in plain_map(triggers.get("Link")).items() if name in native_group.ROLLING}
        if made_up.is_within({name: written["Link"][name] for name in asked}):
            del written[refusals.MARKER if ahead.type == NODEGROUP_GUARD else "Link"]
            return
        stacks = (stack for stack in self._box.stacks if ahead.logical_id in stack.resources)
        for native in filter(None, (stack.resources.get(group) for stack in stacks)):
            with suppress(Invalid):
                update = properties.parse({"NodegroupName": native.physical_id, **asked})
                if isinstance(update, properties.Properties) and native.physical_id in self._box.eks.group_names:
                    self._assume_versions(update)

    def _prepare_update(self, update: properties.Properties) -> None:
        self._make_described(str(update.replaced_group), {})
        self._make_described(str(update.group), _template_asked(update))
        if str(update.group) not in self._box.eks.group_names:
            self._box.assume(f"No stack or description has the node group {update.group}. Describe it with --existing.")
            return
        live = self._box.eks.group(str(update.group)).values
        watched = dict(update.settings.alarms)
        self.alarms.assume(watched)
        if update.wants_latest:
            self.publisher.offer_patch(str(update.group))
        for place in list(update.places.values()) or [place for place in watched.values() if place][:1]:
            if place != (own := group.place_of(live["nodegroupArn"])):
                self._box.assume(f"The stack is taken to be deployed in {place}, where {update.group} is.")
                live["nodegroupArn"] = live["nodegroupArn"].replace(own, place)
        self._assume_versions(update)

    def _assume_versions(self, update: properties.Properties) -> None:
        live, template = self._box.eks.group(str(update.group)).values, _template_asked(update)
        self._assume_cluster(
            update.group.cluster, update.minor or versions.minor_of_release(update.release, live["amiType"])
        )
        if template and live.get("launchTemplate", {}).get("id") in self._assumed_templates:
            self._assume_template({**template, "id": live["launchTemplate"]["id"]}, {})

    def _make_described(self, reference: str, wanted_template: Mapping[str, str]) -> None:
        if described := self._groups.pop(reference, None):
            self._used["nodegroups"].add(reference)
            try:
                self._make(described, wanted_template)
            except ServiceError as error:
                raise ResourceFailed(f"--existing: {reference} cannot exist: {error}", changed_nothing=True) from error

    def _make(self, described: dict[str, Any], wanted_template: Mapping[str, str]) -> None:
        self._assume_cluster(described["clusterName"], described.get("version"))
        request = {key: value for key, value in described.items() if key not in ("version", "releaseVersion")}
        if template := described.get("launchTemplate"):
            named = template if template.keys() & {"id", "name"} else {**wanted_template, "version": "1", **template}
            data = {"ImageId": "ami-0123456789abcdef0"} if described.get("amiType") == "CUSTOM" else {}
            request["launchTemplate"] = {"id": self._assume_template(named, data), "version": named.get("version", "1")}
        if described.get("amiType", "").startswith("AL2_"):
            request["version"] = described.get("version", eks_rules.LAST_AL2_MINOR)
        if template and described.get("instanceTypes") == ["t3.medium"]:
            # What EKS shows for a group that names no type.
            del request["instanceTypes"]
        if given := described.get("scalingConfig"):
            size = given.get("desiredSize", given.get("minSize", min(2, given.get("maxSize", 2))))
            request["scalingConfig"] = {"minSize": min(size, 1), "maxSize": max(size, 2), "desiredSize": size, **given}
        self._box.eks.create_nodegroup(request)
        live = self._box.eks.group(f"{request['clusterName']}/{request['nodegroupName']}").values
        live["version"] = described.get("version", live["version"])
        if live["amiType"] != "CUSTOM":
            live["releaseVersion"] = described.get("releaseVersion") or self.publisher.release_before_deploy(
                live["version"], live["amiType"]
            )
        if "releaseVersion" not in described:
            self.publisher.add_older_group(f"{request['clusterName']}/{request['nodegroupName']}")

    def _assume_cluster(self, name: str, minor: str | None) -> None:
        clusters = self._box.eks.clusters
        self._used["clusters"].add(name)
        if name in clusters and clusters[name].has_default_version:
            clusters[name].has_default_version = False
            if minor and minor != clusters[name].version:
                self._box.assume(f"The cluster {name} names no Version. It is taken to run {minor}, as its nodes need.")
                clusters[name].version = minor
        if name not in clusters and name not in self.declared_clusters:
            self._assumed_clusters.add(name)
            self._box.assume(f"The cluster {name} is not described. Its control plane is taken to be as new as asked.")
            clusters[name] = Cluster(minor or DEFAULT_VERSION)
        elif name in self._assumed_clusters and minor and versions.is_below(clusters[name].version, minor):
            clusters[name].version = minor

    def _assume_template(self, named: Mapping[str, str], data: dict[str, str]) -> str:
        templates = self._box.launch_templates
        found = templates.find(named.get("id")) or templates.find(name=named.get("name"))
        name = named.get("name") or named.get("id") or "launch-template"
        template_id = str(found.id) if found else templates.create(name, data, template_id=named.get("id"))
        self._used["launchTemplates"].add(found.name if found else name)
        if not found:
            self._assumed_templates[template_id] = data
            self._box.assume(
                f"The launch template {name} is not described. Its versions are taken to exist, and to differ."
            )
        number = named.get("version", "")
        if template_id in self._assumed_templates and number.isdecimal():
            for version in range(
                templates.find(template_id).latest_version_number, min(int(number), _MOST_ASSUMED_VERSIONS)
            ):
                templates.add_version(template_id, self._assumed_templates[template_id], f"version {version + 1}")
        return template_id


def _template_asked(update: properties.Properties) -> dict[str, str]:
    return {key: value for key, value in vars(update.template).items() if value} if update.template else {}
