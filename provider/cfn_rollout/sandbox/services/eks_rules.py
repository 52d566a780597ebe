"""What an EKS update leads to, what is refused at once, and what fails later. Shares nothing with the handler."""

import base64
import email
import json
import re
import tomllib
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.sandbox.services.base import ServiceError

_RESERVED = ("kubernetes.io/", "k8s.io/", "eks.amazonaws.com/")
_KUBELET_REFUSES = re.compile(r"(?!(.*\.)?(node|kubelet|beta|topology)\.kubernetes\.io/).*\.(kubernetes|k8s)\.io/")
_FORBIDDEN = ("IamInstanceProfile", "InstanceInitiatedShutdownBehavior")
_EFFECTS = ("NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE")
LAST_AL2_MINOR = "1.32"
_BOTTLEROCKET_RELEASE = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+-[0-9a-f]+")
_AMAZON_LINUX_RELEASE = re.compile(r"1\.[0-9]+\.[0-9]+-20[0-9]{6}")
_GZIP = b"\x1f\x8b"
_TOML_STRING_OR_COMMENT = re.compile(
    "|".join((r'"{3}(?:\\.|[^\\])*?"{3,5}', r"'{3}.*?'{3,5}", r'"(?:\\.|[^"\\])*"', r"'[^']*'", r"#[^\n]*")), re.DOTALL
)


def invalid(message: str) -> ServiceError:
    return ServiceError("InvalidParameterException", message)


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]


def newest_release(minor: str, ami_type: str, newer_releases: int = 0) -> str:
    if ami_type.startswith("BOTTLEROCKET"):
        return f"1.52.{newer_releases}-5c1e7a90"
    day = date(2026, 12, 1) + timedelta(weeks=newer_releases)
    return f"{minor}-{day:%Y.%m.%d}" if ami_type.startswith("WINDOWS") else f"{minor}.9-{day:%Y%m%d}"


def invalid_release(release: str, minor: str) -> ServiceError:
    return invalid(f"Requested release version {release} is not valid for kubernetes version {minor}.")


def check_release(release: str, minor: str, ami_type: str) -> None:
    if ami_type.startswith("AL2_") and numbers(minor) > numbers(LAST_AL2_MINOR):
        raise invalid(f"AMI Type {ami_type} is only supported for kubernetes versions {LAST_AL2_MINOR} or earlier")
    is_amazon_linux = bool(_AMAZON_LINUX_RELEASE.fullmatch(release))
    if ami_type.startswith("BOTTLEROCKET"):
        is_valid = bool(_BOTTLEROCKET_RELEASE.fullmatch(release)) and not is_amazon_linux
    elif ami_type.startswith("WINDOWS"):
        is_valid = release.startswith(f"{minor}-")
    else:
        is_valid = is_amazon_linux and release.startswith(f"{minor}.")
    if not is_valid:
        raise invalid_release(release, minor)


def check_minor(wanted: str, own: str, clusters: str, behaviour: AwsBehaviour, *, is_upgrading: bool) -> None:
    if numbers(wanted) < numbers(own):
        is_allowed = behaviour.minor_can_go_back and numbers(wanted) == [1, numbers(own)[-1] - 1]
    else:
        is_allowed = wanted in (clusters, own)
    if is_upgrading or not is_allowed:
        allowed = f"Cluster kubernetes version {clusters} or NodeGroup kubernetes version {own}"
        raise invalid(f"Nodegroup Kubernetes version should be equal to {allowed}")


def check_roll(live: dict[str, Any], target: dict[str, Any], behaviour: AwsBehaviour) -> None:
    if live["capacityType"] == "CAPACITY_BLOCK" and live["scalingConfig"]["desiredSize"]:
        raise invalid("A node group with capacity type CAPACITY_BLOCK must have a desired size of 0 to be updated.")
    keeps_minor = live["amiType"] != "CUSTOM" and target["version"] == live["version"]
    is_older = numbers(target["releaseVersion"]) < numbers(live["releaseVersion"])
    if keeps_minor and is_older and not behaviour.release_can_go_back:
        raise invalid(f"Requested release version {target['releaseVersion']} is older than the node group's.")


def versions(
    live: dict[str, Any],
    minor: str,
    request: dict[str, Any],
    template: dict[str, str] | None,
    data: dict[str, Any],
    default_release: Callable[[str, str], str],
) -> dict[str, Any]:
    """The version fields that a create or a roll leads to."""
    family = live["amiType"]
    if template:
        check_launch_template(data, live)
    if family == "CUSTOM" and request.keys() & {"version", "releaseVersion"}:
        raise invalid("You cannot specify the field kubernetesVersion when using custom AMIs.")
    release = data.get("ImageId") or request.get("releaseVersion") or default_release(minor, family)
    if family != "CUSTOM":
        check_release(release, minor, family)
    return {"version": minor, "releaseVersion": release, **({"launchTemplate": template} if template else {})}


def configured(group: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """The values that a config update leads to."""
    names = ("labels", "taints", "scalingConfig", "updateConfig", "nodeRepairConfig", "warmPoolConfig")
    sections = {name: request[name] for name in names if name in request}
    if not sections or not all(any(value not in ({}, []) for value in each.values()) for each in sections.values()):
        raise invalid("You cannot specify an empty request")
    after = {name: sections[name] for name in names[3:] if name in sections}
    if labels := sections.get("labels"):
        kept = {
            key: value for key, value in group.get("labels", {}).items() if key not in labels.get("removeLabels", [])
        }
        after["labels"] = {**kept, **labels.get("addOrUpdateLabels", {})}
    if taints := sections.get("taints"):
        _check_taints([taint for listed in taints.values() for taint in listed])
        touched = {(taint["key"], taint["effect"]) for listed in taints.values() for taint in listed}
        others = [taint for taint in group.get("taints", []) if (taint["key"], taint["effect"]) not in touched]
        after["taints"] = others + taints.get("addOrUpdateTaints", [])
    if "scalingConfig" in sections:
        after["scalingConfig"] = {**group["scalingConfig"], **sections["scalingConfig"]}
    check_config({"scalingConfig": group["scalingConfig"], **after})
    return after


def tagged(tags: dict[str, str], more: dict[str, str]) -> dict[str, str]:
    after = {**tags, **more}
    if len(after) > 50 or not all(re.fullmatch(r"[\w\s+=.:/@-]{0,256}", value) for value in more.values()):
        raise ServiceError("BadRequestException", "A resource takes 50 tags, of up to 256 letters, digits and +-=._:/@")
    return after


def _check_taints(taints: list[dict[str, str]]) -> None:
    if not all({"key", "effect"} <= taint.keys() for taint in taints):
        raise invalid("A taint needs a key and an effect.")
    if any(taint["effect"] not in _EFFECTS for taint in taints):
        raise invalid(f"A taint's effect must be one of {', '.join(_EFFECTS)}.")


def check_config(values: dict[str, Any]) -> None:
    _check_taints(values.get("taints", []))
    least, most, size = (values["scalingConfig"][key] for key in ("minSize", "maxSize", "desiredSize"))
    if least > size:
        raise invalid(f"Minimum capacity {least} can't be greater than desired size {size}")
    if size > most:
        raise invalid(f"desired capacity {size} can't be greater than max size {most}")
    update_config = values.get("updateConfig", {})
    if {"maxUnavailable", "maxUnavailablePercentage"} <= update_config.keys():
        raise invalid("Only one of maxUnavailable and maxUnavailablePercentage can be specified")
    if update_config.get("maxUnavailable", 1) > most:
        raise invalid("max-unavailable must be within the range 1 and max size of the node group")
    if any(key.startswith(_RESERVED) for key in values.get("labels", {})):
        raise invalid("Label cannot contain reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]")


def check_launch_template(data: dict[str, Any], group: dict[str, Any]) -> None:
    if ("ImageId" in data) != (group["amiType"] == "CUSTOM"):
        raise invalid("You cannot switch a node group to or from a custom AMI.")
    sets_forbidden = (
        any(data.get(name) for name in _FORBIDDEN)
        or any("SubnetId" in interface for interface in data.get("NetworkInterfaces", []))
        or data.get("InstanceMarketOptions", {}).get("MarketType") == "spot"
        or data.get("HibernationOptions", {}).get("Configured")
        or ("InstanceType" in data and group.get("instanceTypes"))
    )
    if sets_forbidden:
        raise invalid("The launch template has a setting that is not allowed for a managed node group.")
    check_instance_types([data["InstanceType"]] if "InstanceType" in data else [], group["amiType"])
    disks = [each for each in data.get("BlockDeviceMappings", []) if each.get("DeviceName") == "/dev/xvda"]
    for size in (each.get("Ebs", {}).get("VolumeSize") for each in disks):
        check_disk(size, group["amiType"])
    if data.get("MetadataOptions", {}).get("InstanceMetadataTags") == "enabled":
        tagged = (each for each in data.get("TagSpecifications", []) if each.get("ResourceType") == "instance")
        for key in (tag.get("Key", "") for each in tagged for tag in each.get("Tags", [])):
            if "/" in key or " " in key:
                raise invalid(f"'{key}' is not a valid tag key while tags are shown in the instance metadata.")


def check_instance_types(listed: list[str], ami_type: str) -> None:
    for each in listed if ami_type != "CUSTOM" else ():
        is_graviton = re.match(r"a1\.|[a-z]+\dg", each)
        if re.fullmatch(r"[a-z]+\d[a-z]*\.\w+", each) and bool(is_graviton) != ("ARM_64" in ami_type):
            raise invalid(f"[{each}] is not a valid instance type for requested amiType {ami_type}")


def check_disk(size: int | None, ami_type: str) -> None:
    if size is not None and size < 20 and ami_type.startswith("AL2023"):
        raise invalid(f"Volume of size {size}GB is smaller than the snapshot, expect size >= 20GB")


def check_new_group(request: dict[str, Any], values: dict[str, Any], clusters: str) -> None:
    if "launchTemplate" in request and request.keys() & {"diskSize", "remoteAccess"}:
        raise invalid("Disk size and remote access must be specified within the launch template.")
    if request.get("amiType", values["amiType"]) != values["amiType"]:
        raise invalid("You cannot specify an AMI Type other than CUSTOM, when specifying an image id.")
    if not 0 <= numbers(clusters)[-1] - numbers(values["version"])[-1] <= 3:
        raise invalid(f"Nodegroup Kubernetes version should be equal to Cluster kubernetes version {clusters}")
    check_instance_types(request.get("instanceTypes", []), values["amiType"])
    check_disk(request.get("diskSize"), values["amiType"])


def late_failure(data: dict[str, Any], group: dict[str, Any]) -> str | None:
    """The error code that a roll will end with, many minutes in."""
    raw, family = base64.b64decode(str(data.get("UserData", ""))), group["amiType"]
    text = raw.decode(errors="replace")
    if family == "CUSTOM":
        # EKS passes no labels to its kubelet, and leaves its user data alone.
        return None
    if family.startswith("AL2") and raw.startswith(_GZIP):
        return "Ec2LaunchTemplateInvalidConfiguration"
    if text.strip() and family.startswith("AL2") and not email.message_from_string(text).is_multipart():
        return None if family.startswith("AL2023") and "NodeConfig" in text else "Ec2LaunchTemplateInvalidConfiguration"
    if family.startswith("BOTTLEROCKET") and not _is_toml_for_eks(text):
        return "NodeCreationFailure"
    return "NodeCreationFailure" if any(map(_KUBELET_REFUSES.match, group.get("labels", {}))) else None


def _is_toml_for_eks(text: str) -> bool:
    """EKS's parser takes no quoted key in a table header, no escaped quote and no array of mixed types."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    strings = [each for each in _TOML_STRING_OR_COMMENT.findall(text) if each.startswith('"')]
    if any('\\"' in each.replace("\\\\", "") for each in strings):
        return False
    outline = _TOML_STRING_OR_COMMENT.sub(lambda found: "" if found[0].startswith("#") else '"', text)
    depth = 0
    for line in outline.splitlines():
        if depth == 0 and line.lstrip().startswith("[") and '"' in line:
            return False
        depth += line.count("[") - line.count("]")
    return not _has_mixed_array(document)


def _has_mixed_array(value: object) -> bool:
    if isinstance(value, list):
        return len(set(map(type, value))) > 1 or any(map(_has_mixed_array, value))
    return isinstance(value, dict) and any(map(_has_mixed_array, value.values()))


def error_detail(code: str, group_name: str) -> dict[str, Any]:
    messages = {
        "PodEvictionFailure": f"Reached max retries while trying to evict pods from nodes in node group {group_name}",
        "NodeCreationFailure": (
            f"Couldn't proceed with upgrade process as new nodes are not joining node group {group_name}"
        ),
        "Ec2LaunchTemplateInvalidConfiguration": "User data was not in the MIME multipart format.",
    }
    message = messages.get(code, "The update failed.")
    return {"errorCode": code, "errorMessage": message, "resourceIds": ["ip-10-0-1-17.ec2.internal"]}


def config_params(request: dict[str, Any]) -> dict[str, str]:
    labels, taints = request.get("labels", {}), request.get("taints", {})
    repair = request.get("nodeRepairConfig", {})
    params = {
        "LabelsToAdd": labels.get("addOrUpdateLabels"),
        "LabelsToRemove": labels.get("removeLabels"),
        "TaintsToAdd": taints.get("addOrUpdateTaints"),
        "TaintsToRemove": taints.get("removeTaints"),
        "NodeRepairEnabled": repair.get("enabled"),
        "NodeRepairConfig": repair if repair.keys() - {"enabled"} else None,
    }
    for section, prefix in (("scalingConfig", ""), ("updateConfig", ""), ("warmPoolConfig", "WarmPool")):
        params |= {prefix + key[0].upper() + key[1:]: value for key, value in request.get(section, {}).items()}
    params["WarmPoolState"] = params.pop("WarmPoolPoolState", None)
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in params.items()
        if value is not None
    }
