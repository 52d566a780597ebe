"""What EKS and EC2 refuse of a node group and its launch template. The handler, `check` and synth all ask here. Pure.

Values have a template's names, and may be unknown, as `given` reads them.
"""

import re
from collections.abc import Iterator

from cfn_rollout.runtime import instance_types
from cfn_rollout.runtime.given import MAYBE, has, items, lacks, member, number, text
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.checks import labels
from cfn_rollout.runtime.problems import Path, Violation

DEFAULT_AMI_TYPE = "AL2023_x86_64_STANDARD"
# How many minors kubelet may be behind its control plane.
MOST_SKEW = 3
_MOST_UNAVAILABLE = 100
# By AMI family: the root device, the GiB of its snapshot, and whether that is sure.
_ROOT_DISKS = {"AL2023": ("/dev/xvda", 20, True), "AL2": ("/dev/xvda", 20, False), "WINDOWS": ("/dev/sda1", 50, False)}
# By AMI family: the device that holds pods, the devices that are mistaken for it, and its default GiB.
_POD_DISKS = {
    "AL2023": ("/dev/xvda", ("/dev/sda1",), 20),
    "AL2": ("/dev/xvda", ("/dev/sda1",), 20),
    "BOTTLEROCKET": ("/dev/xvdb", ("/dev/xvda", "/dev/sda1"), 20),
    "WINDOWS": ("/dev/sda1", ("/dev/xvda",), 50),
}
_NOT_FOR_WINDOWS = re.compile(r"(c3|c4|d2|i2|r3)\..*|m4\.(?!16xlarge).*")
_LONGEST_NAME, _MOST_ENTRIES, _MOST_INSTANCE_TYPES = 63, 50, 20
_METADATA_TAG_KEY = re.compile(r"[\w+=.,:@-]+")
_IN_TEMPLATE = {"DiskSize": "BlockDeviceMappings", "RemoteAccess": "KeyName and SecurityGroupIds"}


def of_launch_template(data: object, ami_type: str | None) -> Iterator[Violation]:
    """Each message completes a sentence about the template. `ami_type` is None for a custom or an unknown AMI."""
    for name in _forbidden_fields(data):
        yield Violation((name.split()[0].partition(".")[0],), f"sets {name}, which EKS does not allow. Remove it.")
    if mismatch := _unsuitable_type(text(data, "InstanceType"), ami_type):
        yield Violation(("InstanceType",), f"sets {mismatch}")
    if has(data, "NetworkInterfaces") and (has(data, "SecurityGroupIds") or has(data, "SecurityGroups")):
        message = (
            "has security groups beside NetworkInterfaces, which EC2 refuses. Move them to the interface's Groups."
        )
        yield Violation(("NetworkInterfaces",), message, certain=False)
    if text(data, "MetadataOptions", "InstanceMetadataTags").lower() == "enabled":
        yield from _metadata_tags(data)
    for index, mapping in items(data, "BlockDeviceMappings"):
        yield from _volume(mapping, ami_type, ("BlockDeviceMappings", index, "Ebs"))
    yield from _disk_that_pods_do_not_use(data, ami_type)


def _forbidden_fields(data: object) -> list[str]:
    market = member(data, "InstanceMarketOptions")
    present = {
        "NetworkInterfaces.SubnetId": any(has(each, "SubnetId") for _, each in items(data, "NetworkInterfaces")),
        "IamInstanceProfile": has(data, "IamInstanceProfile", "Arn") or has(data, "IamInstanceProfile", "Name"),
        "InstanceMarketOptions for Spot": text(market, "MarketType") == "spot" or has(market, "SpotOptions"),
        "HibernationOptions": text(data, "HibernationOptions", "Configured").lower() == "true",
        "InstanceInitiatedShutdownBehavior": has(data, "InstanceInitiatedShutdownBehavior"),
    }
    return [name for name, is_set in present.items() if is_set]


def _unsuitable_type(instance_type: str, ami_type: str | None) -> str | None:
    if (ami_type or "").startswith("WINDOWS") and _NOT_FOR_WINDOWS.fullmatch(instance_type):
        return f"{instance_type}, on which EKS does not run Windows. Take a newer type."
    needed = {"_ARM_64": instance_types.ARM, "_x86_64": instance_types.X86}
    of_ami = next((each for word, each in needed.items() if word in (ami_type or "")), None)
    own = instance_types.architecture(instance_type)
    if not (own and of_ami) or own == of_ami:
        return None
    return f"{instance_type}, an {own} type, but {ami_type} is for {of_ami}. Match the type and the AmiType."


def _metadata_tags(data: object) -> Iterator[Violation]:
    for index, specification in items(data, "TagSpecifications"):
        keys = (text(tag, "Key") for _, tag in items(specification, "Tags"))
        for key in keys if text(specification, "ResourceType") == "instance" else ():
            if key and not _METADATA_TAG_KEY.fullmatch(key):
                message = (
                    f"has the tag {key[:128]}, and with InstanceMetadataTags EC2 takes no slash or space in a key. "
                    "Disable InstanceMetadataTags, or drop the tag."
                )
                yield Violation(("TagSpecifications", index), message)


def _root_disk(ami_type: str | None) -> tuple[str, int, bool]:
    return _ROOT_DISKS.get((ami_type or "").partition("_")[0], ("", 0, False))


def _disk_that_pods_do_not_use(data: object, ami_type: str | None) -> Iterator[Violation]:
    """A large volume on a device that is another family's disk, while this family's keeps its default size."""
    own, others, default = _POD_DISKS.get((ami_type or "").partition("_")[0], ("", (), 0))
    mappings = dict(items(data, "BlockDeviceMappings"))
    devices = [text(each, "DeviceName") for each in mappings.values()]
    for index, mapping in mappings.items() if all(devices) and own not in devices else ():
        if devices[index] in others and (size := number(mapping, "Ebs", "VolumeSize") or 0) > default:
            message = (
                f"gives {size:.0f} GiB to {devices[index]}, but this AMI keeps images and pods on {own}, which stays "
                f"at {default} GiB. Give the size to {own}."
            )
            yield Violation(("BlockDeviceMappings", index, "DeviceName"), message, certain=False)


def _volume(mapping: object, ami_type: str | None, path: Path) -> Iterator[Violation]:
    kind, size = text(mapping, "Ebs", "VolumeType"), number(mapping, "Ebs", "VolumeSize")
    device, least, certain = _root_disk(ami_type)
    if size is not None and size < least and text(mapping, "DeviceName") == device:
        message = f"has a root disk of {size:.0f} GiB, which is smaller than the AMI's. Give it at least {least}."
        yield Violation((*path, "VolumeSize"), message, certain)
    for name, kinds in (
        ("Iops", ("gp2", "st1", "sc1", "standard")),
        ("Throughput", ("gp2", "io1", "io2", "st1", "sc1")),
    ):
        if kind in kinds and number(mapping, "Ebs", name):
            yield Violation((*path, name), f"sets {name}, which a {kind} volume does not take. Use gp3.", certain=False)
    if has(mapping, "Ebs", "KmsKeyId") and text(mapping, "Ebs", "Encrypted").lower() == "false":
        yield Violation((*path, "Encrypted"), "sets KmsKeyId on a volume that is not Encrypted. Encrypt it.", False)


def of_group(group: object, data: object, ami_type: str | None) -> Iterator[Violation]:
    """Of what CreateNodegroup takes. `data` is its launch template's, as far as that is known."""
    if has(group, "LaunchTemplate"):
        yield from _beside_launch_template(group, data)
    for index, instance_type in items(group, "InstanceTypes"):
        if isinstance(instance_type, str) and (mismatch := _unsuitable_type(instance_type, ami_type)):
            yield Violation(("InstanceTypes", index), mismatch)
    _, least, certain = _root_disk(ami_type)
    if (size := number(group, "DiskSize")) is not None and size < least:
        yield Violation(
            ("DiskSize",), f"{size:.0f} GiB is smaller than the AMI's disk. Give at least {least}.", certain
        )
    if has(group, "UpdateConfig", "MaxUnavailable") and has(group, "UpdateConfig", "MaxUnavailablePercentage"):
        yield Violation(("UpdateConfig",), "has MaxUnavailable and MaxUnavailablePercentage. Keep one.")
    for name in ("MaxUnhealthyNodeThreshold", "MaxParallelNodesRepaired"):
        if all(has(group, "NodeRepairConfig", name + unit) for unit in ("Count", "Percentage")):
            yield Violation(("NodeRepairConfig",), f"has {name}Count and {name}Percentage. Keep one.")
    yield from _labels_and_taints(group)
    yield from _beyond_the_models_limits(group)
    is_custom = has(data, "ImageId") or text(group, "AmiType") == "CUSTOM"
    yield from of_warm_pool(member(group, "WarmPoolConfig"), "CUSTOM" if is_custom else ami_type)


def of_warm_pool(pool: object, ami_type: str | None) -> Iterator[Violation]:
    if text(pool, "Enabled").lower() != "true":
        return
    if ami_type == "CUSTOM":
        yield Violation(
            ("WarmPoolConfig",), "EKS takes no warm pool with a custom AMI. Remove the pool, or the ImageId."
        )
    elif (ami_type or "").startswith("BOTTLEROCKET"):
        if text(pool, "PoolState").upper() == "HIBERNATED":
            yield Violation(("WarmPoolConfig", "PoolState"), "Bottlerocket cannot hibernate. Use STOPPED or RUNNING.")
        if text(pool, "ReuseOnScaleIn").lower() == "true":
            yield Violation(
                ("WarmPoolConfig", "ReuseOnScaleIn"), "Bottlerocket's nodes cannot be reused. Set it to false."
            )


def _beyond_the_models_limits(group: object) -> Iterator[Violation]:
    texts: dict[Path, str] = {("NodegroupName",): text(group, "NodegroupName")}
    texts |= {
        ("Taints", index, name): text(each, name) for index, each in items(group, "Taints") for name in ("Key", "Value")
    }
    for path in (path for path, each in texts.items() if len(each) > _LONGEST_NAME):
        yield Violation(path, f"EKS takes at most {_LONGEST_NAME} characters.")
    for name, most in (("Taints", _MOST_ENTRIES), ("Tags", _MOST_ENTRIES), ("InstanceTypes", _MOST_INSTANCE_TYPES)):
        entries = member(group, name)
        values = entries.values() if isinstance(entries, dict) else entries if isinstance(entries, list) else ()
        if sum(each is not MAYBE for each in values) > most:
            yield Violation((name,), f"EKS takes at most {most}.")
    for name in ("MaxUnavailable", "MaxUnavailablePercentage"):
        if (value := number(group, "UpdateConfig", name)) is not None and not 1 <= value <= _MOST_UNAVAILABLE:
            yield Violation(("UpdateConfig", name), f"EKS takes at least 1, and at most {_MOST_UNAVAILABLE}.")


def instance_type_twice(group: object, data: object) -> Violation | None:
    if not (has(group, "InstanceTypes") and has(data, "InstanceType")):
        return None
    message = "its launch template has InstanceType too, and EKS takes only one. Remove it there."
    return Violation(("InstanceTypes",), f"{message} A change of InstanceTypes would replace the group.")


def _beside_launch_template(group: object, data: object) -> Iterator[Violation]:
    for name, place in _IN_TEMPLATE.items():
        if has(group, name):
            yield Violation((name,), f"cannot stand beside a launch template. Remove it, and set {place} there.")
    if has(group, "LaunchTemplate", "Id") and has(group, "LaunchTemplate", "Name"):
        yield Violation(("LaunchTemplate",), "has both Id and Name. Keep one.")
    if has(data, "ImageId"):
        named = [name for name in ("Version", "ReleaseVersion") if has(group, name)]
        for name in [*named, *["AmiType"] * (text(group, "AmiType") not in ("", "CUSTOM"))]:
            yield Violation(
                (name,), "cannot stand beside a custom AMI, which its launch template's ImageId is. Remove it."
            )
    elif text(group, "AmiType") == "CUSTOM" and lacks(data, "ImageId"):
        yield Violation(("AmiType",), "CUSTOM needs an ImageId in the launch template.")


def _labels_and_taints(group: object) -> Iterator[Violation]:
    given = member(group, "Labels")
    for key, value in given.items() if isinstance(given, dict) else ():
        if refusal := labels.refusal(key, value if isinstance(value, str) else "any"):
            yield Violation(("Labels", key), refusal)
    for index, taint in items(group, "Taints"):
        if lacks(taint, "Key") or lacks(taint, "Effect"):
            yield Violation(("Taints", index), "needs a Key and an Effect.")
        elif (effect := text(taint, "Effect")) and effect not in ("NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"):
            yield Violation(
                ("Taints", index, "Effect"), f"{effect[:40]} is not NO_SCHEDULE, NO_EXECUTE or PREFER_NO_SCHEDULE."
            )


def release_of_other_minor(minor: str | None, release: str | None, ami_type: str) -> str | None:
    of_release = versions.minor_of_release(release, ami_type)
    if minor and of_release and of_release != minor:
        return f"{release} is for Kubernetes {of_release}, but Version is {minor}. Match it, or leave it out."
    return None


def is_too_far_behind(minor: str, control_plane: str) -> bool:
    for _ in range(MOST_SKEW):
        minor = versions.minor_after(minor)
    return versions.is_below(minor, control_plane)
