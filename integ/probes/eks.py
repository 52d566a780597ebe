"""EKS, on node groups of size 0. A probe returns whether its assumption held."""

import base64
import functools
import uuid

from botocore.exceptions import ClientError

from integ.probes.cloudformation import recording
from integ.probes.target import NotProbed, resource, role

_NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly")
_NODE_CONFIG = b"apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {config: {maxPods: 20}}}\n"
_LAG = 60


def _cluster_resources(minor):
    def subnet(index):
        zone = {"Fn::Select": [index, {"Fn::GetAZs": ""}]}
        return resource("AWS::EC2::Subnet", VpcId={"Ref": "Vpc"}, CidrBlock=f"10.0.{index}.0/24", AvailabilityZone=zone)

    network = {"SubnetIds": [{"Ref": "Subnet0"}, {"Ref": "Subnet1"}]}
    return {
        "Vpc": resource("AWS::EC2::VPC", CidrBlock="10.0.0.0/16", EnableDnsHostnames=True),
        **{f"Subnet{index}": subnet(index) for index in (0, 1)},
        "ClusterRole": role("eks.amazonaws.com", "AmazonEKSClusterPolicy"),
        "NodeRole": role("ec2.amazonaws.com", *_NODE_POLICIES),
        "Template": resource(
            "AWS::EC2::LaunchTemplate", LaunchTemplateData={"MetadataOptions": {"HttpPutResponseHopLimit": 1}}
        ),
        "Cluster": resource(
            "AWS::EKS::Cluster",
            Name={"Ref": "AWS::StackName"},
            Version=minor,
            RoleArn={"Fn::GetAtt": ["ClusterRole", "Arn"]},
            ResourcesVpcConfig=network,
        ),
    }


_OUTPUTS = {
    "NodeRole": {"Fn::GetAtt": ["NodeRole", "Arn"]},
    "Subnet": {"Ref": "Subnet0"},
    "Template": {"Ref": "Template"},
}


class EksProbes:
    def __init__(self, target):
        self._target, self._eks, self._cluster = target, target.client("eks"), target.name("eks")
        self._failed_set_up, self._sized = None, {}

    def _set_up(self):
        """One cluster for all. If it cannot be had, it is not tried again."""
        try:
            if self._failed_set_up is None:
                return self._upgrade
        except (NotProbed, ClientError) as error:
            self._failed_set_up = error
        raise self._failed_set_up

    @functools.cached_property
    def _upgrade(self):
        """Three groups on the old minor, under a control plane on the new. Returns how the upgrade's rollback ended."""
        target = self._target
        target.require("eks", _cluster_resources(target.old_minor), outputs=_OUTPUTS)
        self._made = target.outputs("eks")
        self._releases = target.releases(target.old_minor)
        for data in (
            {"MetadataOptions": {"HttpPutResponseHopLimit": 2}},
            {"UserData": base64.b64encode(_NODE_CONFIG).decode()},
        ):
            target.client("ec2").create_launch_template_version(
                LaunchTemplateId=self._made["Template"], LaunchTemplateData=data
            )
        for name in ("pinned", "resent", "plain"):
            target.require(name, self._native(name))
            self._group(name)
        upgraded = _cluster_resources(target.new_minor)
        status = target.deploy(
            "eks", {**upgraded, "Failing": recording(target, "Cluster", Fails="yes")}, outputs=_OUTPUTS
        )
        if self._eks.describe_cluster(name=self._cluster)["cluster"]["version"] != target.new_minor:
            target.require("eks", upgraded, outputs=_OUTPUTS)
        return status

    def _native(self, name, template_version="1", most=1, **more):
        """All three version fields are pinned."""
        group = resource(
            "AWS::EKS::Nodegroup",
            ClusterName=self._cluster,
            NodegroupName=name,
            NodeRole=self._made["NodeRole"],
            Subnets=[self._made["Subnet"]],
            AmiType="AL2023_x86_64_STANDARD",
            ScalingConfig={"MinSize": 0, "DesiredSize": 0, "MaxSize": most},
            Version=self._target.old_minor,
            ReleaseVersion=self._releases[name == "plain"],
            LaunchTemplate={"Id": self._made["Template"], "Version": template_version},
            **more,
        )
        return {"Nodes": group}

    def _group(self, name):
        return self._eks.describe_nodegroup(clusterName=self._cluster, nodegroupName=name)["nodegroup"]

    def _described(self, name, update_id):
        return self._eks.describe_update(name=self._cluster, nodegroupName=name, updateId=update_id)["update"]

    def _ended(self, name, started):
        def read():
            update = self._described(name, started["update"]["id"])
            return update if update["status"] != "InProgress" else None

        return self._target.until(read, "an update")

    def _idle(self, name):
        self._target.until(lambda: self._group(name)["status"] != "UPDATING", "the group's status")

    def _roll(self, name, template_version, **versions):
        """The update once it has ended, or None if EKS refuses its values."""
        template = {"id": self._made["Template"], "version": template_version}
        try:
            started = self._eks.update_nodegroup_version(
                clusterName=self._cluster, nodegroupName=name, launchTemplate=template, **versions
            )
        except ClientError as error:
            if error.response["Error"]["Code"] != "InvalidParameterException":
                raise
            return None
        update = self._ended(name, started)
        # A status that lags may still be that from before the update.
        self._target.until(lambda: update["status"] != "Successful" or self._shows(name, update), "the group's values")
        self._idle(name)
        return update

    def _shows(self, name, update):
        group = self._group(name)
        live = {"ReleaseVersion": group["releaseVersion"], "LaunchTemplateVersion": group["launchTemplate"]["version"]}
        return all(live.get(each["type"], each["value"]) == each["value"] for each in update["params"])

    def _move(self, name, template_version, **versions):
        if not _succeeded(update := self._roll(name, template_version, **versions)):
            raise NotProbed(f"the group could not be moved to {versions or template_version}.")
        return update

    def _updates(self, name):
        return set(self._eks.list_updates(name=self._cluster, nodegroupName=name)["updateIds"])

    def _rolls(self, name):
        return {each for each in self._updates(name) if self._described(name, each)["type"] != "ConfigUpdate"}

    def _label(self, token, value):
        request = {"clusterName": self._cluster, "nodegroupName": "plain", "clientRequestToken": token}
        return self._eks.update_nodegroup_config(**request, labels={"addOrUpdateLabels": {"probe": value}})

    def _scaling_group(self):
        names = [each["name"] for each in self._group("plain")["resources"]["autoScalingGroups"]]
        reply = self._target.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=names)
        return reply["AutoScalingGroups"][0]

    def _launched_version(self):
        group = self._scaling_group()
        mixed = group.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {}).get("LaunchTemplateSpecification")
        return (mixed or group["LaunchTemplate"])["Version"]

    def native_compares_templates(self):
        self._set_up()
        target = self._target
        ours = self._move("pinned", "2", version=target.new_minor, releaseVersion=target.releases(target.new_minor)[1])
        status = target.deploy("pinned", self._native("pinned", Labels={"probe": "changed"}))
        if status == "UPDATE_COMPLETE":
            self._idle("pinned")
            if "probe" not in self._group("pinned").get("labels", {}):
                raise NotProbed("the native resource did not apply the label.")
        return status == "UPDATE_COMPLETE" and self._rolls("pinned") == {ours["id"]}

    def native_resends_all_versions(self):
        self._set_up()
        ours = self._move("resent", "1", version=self._target.old_minor, releaseVersion=self._releases[1])
        self._target.deploy("resent", self._native("resent", "2"))
        sent = [_params(self._described("resent", each)) for each in self._rolls("resent") - {ours["id"]}]
        if not sent:
            raise NotProbed("the native resource made no update.")
        return any(each.get("ReleaseVersion") == self._releases[0] for each in sent)

    def _sizes_sent(self, **change):
        """What the native group's update names, when the template changes so."""
        self._set_up()
        if not self._sized:
            self._target.require("sized", self._native("sized"))
        earlier = self._updates("sized")
        self._sized |= change
        self._target.require("sized", self._native("sized", **self._sized))
        self._idle("sized")
        return {name for each in self._updates("sized") - earlier for name in _params(self._described("sized", each))}

    def size_edit_resends_desired_size(self):
        return "DesiredSize" in self._sizes_sent(most=2)

    def label_edit_sends_no_sizes(self):
        return "MaxSize" not in self._sizes_sent(Labels={"probe": "sized"})

    def cluster_rollback_fails(self):
        return self._set_up() == "UPDATE_ROLLBACK_FAILED"

    def release_can_go_back(self):
        self._set_up()
        return _succeeded(self._roll("plain", "1", version=self._target.old_minor, releaseVersion=self._releases[0]))

    def roll_adds_a_template_version(self):
        self._set_up()
        before = self._launched_version()
        self._move("plain", "2", version=self._target.old_minor)
        after = self._launched_version()
        return before.isdecimal() and after.isdecimal() and int(after) > int(before)

    def asg_uses_mixed_instances(self):
        self._set_up()
        return "MixedInstancesPolicy" in self._scaling_group()

    def omitted_version_is_the_clusters(self):
        self._set_up()
        self._move("plain", "1")
        return self._group("plain")["version"] == self._target.new_minor

    def token_replays(self):
        self._set_up()
        token = str(uuid.uuid4())
        first = self._ended("plain", self._label(token, "once"))
        self._idle("plain")
        second = self._ended("plain", self._label(token, "once"))
        self._idle("plain")
        return first["id"] == second["id"]

    def params_name_labels(self):
        self._set_up()
        update = self._ended("plain", self._label(str(uuid.uuid4()), "named"))
        self._idle("plain")
        return all(word in _params(update).get("LabelsToAdd", "") for word in ("probe", "named"))

    def status_follows_soon(self):
        self._set_up()
        self._ended("plain", self._label(str(uuid.uuid4()), "soon"))
        began = self._target.now()
        self._target.until(lambda: self._group("plain").get("labels", {}).get("probe") == "soon", "showing a label")
        self._idle("plain")
        return self._target.now() - began <= _LAG

    def updates_need_cluster_arn(self):
        self._set_up()
        group = {"name": self._cluster, "nodegroupName": "plain"}
        self._target.require("lister", {"Lister": recording(self._target, ListsUpdatesOf=group)})
        return self._target.requests("lister")[0]["saw"]["updates"].get("Error") == "AccessDeniedException"

    def bare_node_config_is_taken(self):
        self._set_up()
        return _succeeded(self._roll("plain", "3", version=self._group("plain")["version"]))


def _succeeded(update):
    return update is not None and update["status"] == "Successful"


def _params(update):
    return {each["type"]: each["value"] for each in update["params"]}
