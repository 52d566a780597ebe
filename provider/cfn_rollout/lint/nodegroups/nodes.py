"""What the handler checks before the first change, as far as a template shows it. Synth runs them too."""

from collections.abc import Iterator

from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, reference
from cfn_rollout.runtime.nodegroup import estimates, versions
from cfn_rollout.runtime.nodegroup.checks import constraints, labels
from cfn_rollout.runtime.problems import Problems
from cfn_rollout.runtime.resource_types import CLUSTER, NODEGROUP, NODEGROUP_BASELINE, NODEGROUP_UPDATE
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource

_DEFAULT_FAMILY = "AL2023"


@rule("E9122", "The AMI type can run the version")
def impossible_versions(model: Model) -> Iterator[Finding]:
    for each, group in with_groups(model):
        ami_type = eks_ami_type(model, group)
        if ami_type is None:
            continue
        release = versions.read_release(literal(each.get("ReleaseVersion")))
        if release and release != versions.LATEST_RELEASE and not versions.may_be_release(release, ami_type):
            other = "" if each is group else ", or as LATEST"
            cause = f"{release[:40]!r} on {each.id} is not a release of {ami_type}"
            message = f"{cause}. Write it in full, with its date or hash{other}."
            yield each.at("ReleaseVersion"), message
        given = versions.read_minor(literal(each.get("Version")), (), Problems())
        if mismatch := constraints.release_of_other_minor(given, release, ami_type):
            yield each.at("ReleaseVersion"), f"{each.id}: {mismatch}"
        minor = given or versions.minor_of_release(release, ami_type)
        if minor and (ended := versions.ami_type_ended(ami_type, minor)):
            yield each.at("Version" if given else "ReleaseVersion"), f"{each.id}: {ended}"


@rule("E9123", "kubelet takes the labels")
def refused_labels(model: Model) -> Iterator[Finding]:
    return _labels_kubelet_refuses(model, certain=True)


@rule("W9123", "kubelet takes the labels on any AMI")
def doubtful_labels(model: Model) -> Iterator[Finding]:
    return _labels_kubelet_refuses(model, certain=False)


def _labels_kubelet_refuses(model: Model, *, certain: bool) -> Iterator[Finding]:
    """A custom AMI may keep a label from kubelet, so the fault is certain only on one of EKS's."""
    for each, group in with_groups(model):
        if (eks_ami_type(model, group) is not None) is not certain:
            continue
        for key in plain_map(each.get("Labels")):
            # E9101 reports the prefixes that EKS itself refuses.
            if labels.keeps_nodes_from_joining(str(key)) and not labels.refusal(str(key), "any"):
                unless = "" if certain else ", unless a custom AMI leaves it off kubelet's command line"
                message = (
                    f"kubelet refuses the label {key} of {each.id}, so new nodes would not join{unless}. "
                    "Use the prefix node.kubernetes.io/ or your own."
                )
                yield each.at("Labels", key), message


@rule("W9124", "A Capacity Block group rolls at size 0")
def running_capacity_blocks(model: Model) -> Iterator[Finding]:
    for update, group in with_groups(model):
        if group is None or update is group or literal(group.get("CapacityType")) != "CAPACITY_BLOCK":
            continue
        sizes = update.get("ScalingConfig") or group.get("ScalingConfig") or {"DesiredSize": native_group.DEFAULT_SIZE}
        size = max(whole_number(plain_map(sizes).get(name)) or 0 for name in ("DesiredSize", "MinSize"))
        if size and any(map(update.get, native_group.ROLLING)):
            message = (
                f"EKS rolls a Capacity Block group only at size 0, and {group.id} has size {size}. "
                f"Scale it to 0 before a deploy in which {update.id} rolls it."
            )
            yield group.at("ScalingConfig"), message


def with_groups(model: Model) -> Iterator[tuple[Resource, Resource | None]]:
    """Each native group and each update, with the native group that it is about."""
    yield from ((group, group) for group in model.of_type(NODEGROUP))
    yield from ((update, model.group_of(update)) for update in model.of_type(NODEGROUP_UPDATE))


def eks_ami_type(model: Model, group: Resource | None) -> str | None:
    """None if the AMI is a custom one, or may be."""
    if group is None:
        return None
    template = model.launch_template_of(group)
    data = plain_map(template.get("LaunchTemplateData")) if template else {}
    if "ImageId" in data:
        return None
    if group.get("AmiType") is None:
        return _DEFAULT_FAMILY if data or group.get("LaunchTemplate") is None else None
    ami_type = literal(group.get("AmiType"))
    return None if ami_type == "CUSTOM" else ami_type


@rule("E9107", "A Kubernetes version is quoted")
def unquoted_versions(model: Model) -> Iterator[Finding]:
    """The parsers see to a number on our own types. This is for native types, and for parameters' defaults."""
    parameters = plain_map(model.template.get("Parameters"))
    for resource in model.of_type(NODEGROUP, CLUSTER, NODEGROUP_UPDATE, NODEGROUP_BASELINE):
        path, value = resource.at("Version"), resource.get("Version")
        if (name := reference(value)[0] or "") in parameters:
            path, value = ("Parameters", name, "Default"), plain_map(parameters[name]).get("Default")
        elif resource.is_custom:
            continue
        problems = Problems()
        versions.read_minor(str(value) if isinstance(value, float) else None, path, problems)
        yield from ((path, problem.message) for problem in problems)


def size_and_batches(first: Resource, group: Resource) -> tuple[int, int]:
    """The nodes, and the batches in which they are replaced. No batches if the template does not tell."""
    nodes = size(first, group)
    return nodes, batches(nodes, first, group)


def size(first: Resource, group: Resource) -> int:
    """Zero if the template does not tell."""
    sizes = first if first.get("ScalingConfig") else group
    if group is not first and sizes.get("ScalingConfig") is None:
        return native_group.DEFAULT_SIZE
    return max(whole_number(sizes.nested(f"ScalingConfig/{name}")) or 0 for name in ("DesiredSize", "MinSize"))


def batches(nodes: int, first: Resource, group: Resource) -> int:
    pace = first if first.get("UpdateConfig") else group
    count, share = (pace.nested(f"UpdateConfig/MaxUnavailable{suffix}") for suffix in ("", "Percentage"))
    if pace.get("UpdateConfig") is None:
        # A group from elsewhere may have any pace.
        return nodes if group is not first else 0
    if not plain_map(pace.get("UpdateConfig")):
        return 0
    given = whole_number(count or 1) if share is None else None, whole_number(share)
    return estimates.batches(nodes, *given) if any(given) else 0
