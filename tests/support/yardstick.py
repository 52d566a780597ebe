"""Guarantee 10: one history, played on a native group and on an adopted one, and compared after each step."""

import functools
import json
from dataclasses import dataclass, field, replace

from support.account import Account
from support.templates import LATEST, NODE_ROLE, resource

MINORS = ("1.32", "1.33")


@dataclass(frozen=True)
class Design:
    """What a template says."""

    has_cluster: bool = False
    cluster_version: str = MINORS[0]
    version: str | None = None
    # The date of a pinned release.
    pin: int | None = None
    # How the group names its launch template: Id, Name, or not at all.
    template_by: str | None = "Id"
    names_template_version: bool = True
    template_name: str = "web"
    key: str = "a"
    tier: str = "blue"
    taint: str | None = None
    force: bool = False
    name: str = "web"
    # The adopted group's alone.
    drain_retries: int = 0

    @property
    def release(self):
        return self.pin and f"{self.version or self.cluster_version}.9-{self.pin}"

    @property
    def fields(self):
        return bool(self.version), bool(self.pin), bool(self.template_by and self.names_template_version)

    def native(self):
        named = {"Id": {"Ref": "Template"}} if self.template_by == "Id" else {"Name": self.template_name}
        group = resource(
            "AWS::EKS::Nodegroup",
            ClusterName={"Ref": "Cluster"} if self.has_cluster else "prod",
            NodegroupName=self.name,
            NodeRole=NODE_ROLE,
            Subnets=["subnet-0aaaaaaa"],
            Version=self.version,
            ReleaseVersion=self.release,
            LaunchTemplate=self.template_by
            and {**named, **({"Version": LATEST} if self.names_template_version else {})},
            Labels={"tier": self.tier},
            Taints=self.taint and [{"Key": "pool", "Value": self.taint, "Effect": "NO_SCHEDULE"}],
            ForceUpdateEnabled=self.force,
        )
        data = {"LaunchTemplateName": self.template_name, "LaunchTemplateData": {"KeyName": self.key}}
        resources = {
            "Template": resource("AWS::EC2::LaunchTemplate", **data),
            "Nodes": {**group, "DependsOn": ["Template"]},
        }
        if self.has_cluster:
            network = {"SubnetIds": ["subnet-0aaaaaaa", "subnet-0bbbbbbb"]}
            settings = {"Name": "prod", "Version": self.cluster_version, "ResourcesVpcConfig": network}
            resources["Cluster"] = resource("AWS::EKS::Cluster", RoleArn=NODE_ROLE, **settings)
        return {"Resources": resources}


def through_transform(design):
    template = design.native()
    template["Resources"]["Nodes"]["Metadata"] = {"CfnRollout": {"Hours": 1, "DrainRetries": design.drain_retries}}
    return {"Transform": "CfnRollout", **template}


@functools.cache
def through_constructs(design, release=None):
    import aws_cdk as cdk

    import cfn_rollout_cdk
    from support.cdk import included, synth

    library = release.module("cfn_rollout_cdk") if release else cfn_rollout_cdk

    def build(stack):
        group = included(stack, design.native()).get_resource("Nodes")
        settings = {"drain_retries": design.drain_retries, "force": design.force}
        library.NodegroupUpdate(stack, "Roll", nodegroup=group, timeout=cdk.Duration.hours(1), **settings)

    return synth(build)


@dataclass(frozen=True)
class Deploy:
    edit: dict = field(default_factory=dict)
    # "sibling" fails the deploy at its end, and "drain" blocks its first roll half-way.
    trouble: str | None = None
    # Someone patches the nodes: "before" the deploy, or so late that the roll goes on "during" it.
    patch: str | None = None


@dataclass(frozen=True)
class Outcome:
    status: str
    reasons: str
    rolls: int
    # The group when the deploy could first change it, and once all is at rest.
    before: dict
    after: dict
    warnings: str
    moved_control_plane: bool

    @property
    def succeeded(self):
        return self.status == "UPDATE_COMPLETE"


def compare(first, deploys, *ways_to_adopt, adopted_at=0, behaviour=None, provider=None):
    """`adopted_at` is the deploy before which the group is adopted, or None for from its birth."""
    with Account(**(behaviour or {})) as aws:
        natives = list(_play(aws, first, deploys, Design.native, None))
    one, *others = (
        list(_judged(natives, first, deploys, adopt, adopted_at, behaviour, provider)) for adopt in ways_to_adopt
    )
    for other in others:
        assert other == one, f"the ways to adopt differ, from {first} through {deploys}"


def _judged(natives, first, deploys, adopt, adopted_at, behaviour, provider):
    """What each deploy did to the adopted group, once that is found no worse than the native one."""
    # What the native type refuses to combine, it has not deployed. So the adopted group is not given it either.
    kept = [pair for pair in zip(deploys, natives, strict=False) if "cannot be combined" not in pair[1][2].reasons]
    with Account(**(behaviour or {})) as aws:
        if provider:
            aws.install_released(provider)
        played = _play(
            aws,
            first,
            [
                _only_patch(each) if (each, native) not in kept else each
                for each, native in zip(deploys, natives, strict=False)
            ],
            adopt,
            adopted_at,
        )
        for (old, new, native), (*_, ours) in zip(natives, played, strict=True):
            if "cannot be combined" in native.reasons:
                continue
            if fault := _fault(native, ours):
                allowed = [name for name, applies in DIFFERENCES.items() if applies(old, new, native, ours)]
                assert allowed, f"guarantee 10: {fault}, from {old} to {new}: {native} {ours}"
            yield ours.status, ours.rolls, ours.after, ours.moved_control_plane
            if native.after != ours.after or native.status != ours.status:
                # From here on the two are not the same group.
                return


def _only_patch(deploy):
    return replace(deploy, edit=None)


def _play(aws, design, deploys, adopt, adopted_at):
    aws.eks.clusters.pop("prod") if design.has_cluster else aws.eks.upgrade_cluster("prod", MINORS[0], 0)
    aws.ok((adopt if adopted_at is None else Design.native)(design))
    for number, deploy in enumerate(deploys):
        if number == adopted_at:
            rolls = aws.rolls
            aws.ok(adopt(design))
            assert aws.rolls == rolls, "guarantee 10: adopting rolled the nodes"
        wanted = replace(design, **(deploy.edit or {}))
        if not wanted.has_cluster and wanted.cluster_version != aws.eks.cluster("prod").version:
            aws.eks.upgrade_cluster("prod", wanted.cluster_version, 0)
            design = replace(design, cluster_version=wanted.cluster_version) if not design.pin else design
        reference = f"prod/{design.name}"
        if deploy.patch:
            _patch(aws, reference, 20310101 + number)
        if deploy.patch != "during":
            aws.settle()
        before, rolls = _look(aws, reference, after_updates=True), aws.rolls
        control_plane = aws.eks.cluster("prod").version
        aws.eks.failing_rolls = {rolls + 1: "PodEvictionFailure"} if deploy.trouble == "drain" else {}
        render = adopt if adopted_at is None or number >= adopted_at else Design.native
        status = (
            "skipped"
            if deploy.edit is None
            else aws.deploy(render(wanted), fail_at_end=deploy.trouble == "sibling").status
        )
        reasons = " ".join(aws.failures())
        aws.settle()
        aws.wait(60)
        # The blocked drain may fall into the first try to free the stack.
        for _ in range(2):
            if aws.stack().status == "UPDATE_ROLLBACK_FAILED":
                aws.continue_rollback()
                aws.settle()
        warnings = " ".join(each.attributes.get("Warnings", "") for each in aws.custom.exchanges[-20:])
        old, design = design, wanted if status == "UPDATE_COMPLETE" else design
        after, has_moved = _look(aws, f"prod/{design.name}"), aws.eks.cluster("prod").version != control_plane
        yield old, wanted, Outcome(status, reasons, aws.rolls - rolls, before, after, warnings, has_moved)
        if status == "UPDATE_ROLLBACK_FAILED":
            return


def _patch(aws, reference, date):
    live = aws.eks.group(reference).values
    names = dict(zip(("clusterName", "nodegroupName"), reference.split("/"), strict=True))
    aws.eks.failing_rolls = {}
    aws.eks.update_nodegroup_version(
        {**names, "version": live["version"], "releaseVersion": f"{live['version']}.9-{date}"}
    )


def _look(aws, reference, *, after_updates=False):
    group = aws.eks.group(reference)
    running = [each.values for each in group.updates.values() if after_updates and not each.is_applied]
    values = {**group.values, **(running[0] if running else {})}
    template = values.get("launchTemplate") and aws.launch_templates.find(values["launchTemplate"]["id"])

    def key(version):
        return template and aws.launch_templates.version(template, version).data["KeyName"]

    nodes = {(node.minor, node.release, key(node.template_version)) for node in aws.eks.nodes(reference)}
    return {
        "minor": values["version"],
        "release": values["releaseVersion"],
        "key": key(values.get("launchTemplate", {}).get("version")),
        "labels": values.get("labels"),
        "taints": json.dumps(values.get("taints") or None, sort_keys=True),
        "is_mixed": len(nodes) > 1 and not running,
    }


def _fault(native, ours):
    if native.succeeded:
        if not ours.succeeded:
            return "it fails where the native group deploys"
        return (
            "it ends elsewhere"
            if native.after != ours.after
            else "it rolls more"
            if ours.rolls > native.rolls
            else None
        )
    if ours.status == "UPDATE_ROLLBACK_FAILED" != native.status:
        return "it wedges the stack"
    worse = [name for name, value in ours.after.items() if value not in (native.after[name], ours.before[name])]
    return f"the failure leaves {worse} worse" if worse and not ours.succeeded else None


def _differing(native, ours):
    return {name for name, value in ours.after.items() if value != native.after[name]}


# Each is a row of the manual's table, under these words.
DIFFERENCES = {
    "The launch template and the version change together": lambda old, new, native, ours: (
        ours.rolls == 2 and old.key != new.key and (old.version, old.release) != (new.version, new.release)
    ),
    "A roll that does not ask for a minor or a release": lambda old, new, native, ours: (
        ours.succeeded
        and old.release == new.release
        and _differing(native, ours) <= {"release", *(["minor"] if new.version is None else [])}
        and all(ours.after[name] == ours.before[name] for name in _differing(native, ours))
        and ours.rolls <= native.rolls
    ),
    "A version field is added or dropped": lambda old, new, native, ours: (
        old.fields != new.fields
        and "has rolled past" in ours.reasons
        and ours.after == ours.before
        and ours.status == "UPDATE_ROLLBACK_COMPLETE"
        and not ours.moved_control_plane
    ),
    "EKS replaces no node in an update to a group's own values": lambda old, new, native, ours: (
        "EKS did not replace" in ours.warnings and "is_mixed" in _differing(native, ours)
    ),
    "The minor goes down": lambda old, new, native, ours: (
        "AllowDowngrade" in ours.reasons
        or (not ours.succeeded and ours.after["minor"] > ours.before["minor"] and "release" in _differing(native, ours))
    ),
}
