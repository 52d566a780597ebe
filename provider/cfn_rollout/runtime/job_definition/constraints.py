"""What Batch refuses of a job definition. The handler, `check` and synth all ask here. Pure.

Values may have the API's names or a template's, and may be unknown, as `given` reads them.
"""

from collections.abc import Iterator
from typing import Any

from cfn_rollout.runtime.given import has, is_unknown, items, lacks, member, number, text
from cfn_rollout.runtime.problems import Path, Violation

_MOST_NODE_RANGES = _MOST_EXIT_RULES = 5
_RANGES = {
    ("RetryStrategy", "Attempts"): (1, 10),
    ("Timeout", "AttemptDurationSeconds"): (60, None),
    ("SchedulingPriority",): (0, 9999),
    ("ContainerProperties", "EphemeralStorage", "SizeInGiB"): (21, 200),
}
# The MiB that Fargate offers for each number of vCPUs. AWS adds to them.
_FARGATE_MEMORY = {
    0.25: (512, 1024, 2048),
    0.5: range(1024, 4097, 1024),
    1: range(2048, 8193, 1024),
    2: range(4096, 16385, 1024),
    4: range(8192, 30721, 1024),
    8: range(16384, 61441, 4096),
    16: range(32768, 122881, 8192),
    32: (61440, 122880, 249856),
}
_OLDER_NAMES = {"VCPU": "Vcpus", "MEMORY": "Memory"}
_NOT_ON = {
    "FARGATE": (
        "Ulimits",
        "InstanceType",
        "LinuxParameters/Devices",
        "LinuxParameters/SharedMemorySize",
        "LinuxParameters/Tmpfs",
    ),
    "EC2": ("NetworkConfiguration", "FargatePlatformConfiguration"),
}


def of_definition(definition: object) -> Iterator[Violation]:
    platform = platform_of(definition)
    for path, (least, most) in _RANGES.items():
        if (value := number(definition, *path)) is not None and not least <= value <= (most or value):
            yield Violation(path, f"must be {f'from {least} to {most}' if most else f'at least {least}'}.")
    if len([*items(definition, "RetryStrategy", "EvaluateOnExit")]) > _MOST_EXIT_RULES and _is_sure(
        definition, "RetryStrategy", "EvaluateOnExit"
    ):
        yield Violation(("RetryStrategy", "EvaluateOnExit"), f"Batch takes at most {_MOST_EXIT_RULES}.")
    if has(definition, "RetryStrategy", "EvaluateOnExit") and lacks(definition, "RetryStrategy", "Attempts"):
        yield Violation(("RetryStrategy",), "needs Attempts beside EvaluateOnExit.", certain=False)
    if isinstance(container := member(definition, "ContainerProperties"), dict):
        yield from _container(container, platform, ("ContainerProperties",), certain=True)
    if has(definition, "NodeProperties"):
        yield from _nodes(member(definition, "NodeProperties"), platform)


def platform_of(definition: object) -> str | None:
    """None where it is not known."""
    if lacks(definition, "PlatformCapabilities"):
        return "EC2"
    listed = [each for _, each in items(definition, "PlatformCapabilities")]
    return listed[0].upper() if len(listed) == 1 and isinstance(listed[0], str) else None


def requirement(container: object, kind: str) -> float | None:
    """Its VCPU, MEMORY or GPU, where that is known."""
    listed = (each for _, each in items(container, "ResourceRequirements") if text(each, "Type").upper() == kind)
    return next((number(each, "Value") for each in listed), number(container, _OLDER_NAMES.get(kind, kind)))


def _is_sure(value: object, *names: str) -> bool:
    """Whether no condition can take an item from that list, or add one."""
    return not is_unknown(member(value, *names)) and not any(is_unknown(each) for _, each in items(value, *names))


def _nodes(nodes: object, platform: str | None) -> Iterator[Violation]:
    path, ranges = ("NodeProperties", "NodeRangeProperties"), [*items(nodes, "NodeRangeProperties")]
    if platform == "FARGATE":
        yield Violation(("PlatformCapabilities",), "Fargate runs no multi-node job. Use EC2.")
    if sum(not is_unknown(each) for _, each in ranges) > _MOST_NODE_RANGES:
        yield Violation(path, f"Batch takes at most {_MOST_NODE_RANGES} node ranges. Merge some.")
    main, count = number(nodes, "MainNode"), number(nodes, "NumNodes")
    if main is not None and count is not None and main >= count:
        yield Violation(("NodeProperties", "MainNode"), "counts from 0, so it must be below NumNodes.")
    for index, each in ranges:
        if isinstance(container := member(each, "Container"), dict):
            # Ranges may overlap, and then one can supply what another lacks.
            yield from _container(container, "EC2", (*path, index, "Container"), certain=len(ranges) == 1)


def _container(container: dict[str, Any], platform: str | None, path: Path, *, certain: bool) -> Iterator[Violation]:
    if lacks(container, "Image"):
        yield Violation(path, "needs an Image.", certain)
    sizes, at = (
        {text(each, "Type").upper(): each for _, each in items(container, "ResourceRequirements")},
        (*path, "ResourceRequirements"),
    )
    for kind, older_name in (
        _OLDER_NAMES.items() if _is_sure(container, "ResourceRequirements") and "" not in sizes else ()
    ):
        if kind not in sizes and lacks(container, older_name):
            yield Violation(at, f"needs an entry of the Type {kind}.", certain)
    vcpus, memory = (number(sizes.get(kind), "Value") for kind in _OLDER_NAMES)
    if platform == "EC2" and vcpus is not None and (vcpus < 1 or "." in text(sizes["VCPU"], "Value")):
        message = f'on EC2, VCPU is a whole number from 1, without a point. Write "{max(round(vcpus), 1)}".'
        yield Violation(at, message)
    if platform == "FARGATE" and vcpus and memory and memory not in _FARGATE_MEMORY.get(vcpus, ()):
        offered = _FARGATE_MEMORY.get(vcpus)
        nearest = offered and min(offered, key=lambda each: abs(each - memory))
        fix = f"The nearest is {nearest} MiB." if nearest else f"Its vCPUs are {', '.join(map(str, _FARGATE_MEMORY))}."
        yield Violation(at, f"Fargate does not offer {vcpus:g} vCPUs with {memory:.0f} MiB. {fix}", certain=False)
    if platform == "FARGATE" and lacks(container, "ExecutionRoleArn"):
        yield Violation(path, "needs an ExecutionRoleArn on Fargate.")
    for place in (each.split("/") for each in _NOT_ON.get(platform or "", ())):
        value = member(container, *place)
        if has(container, *place) and not (isinstance(value, dict) and not any(has(value, key) for key in value)):
            yield Violation((*path, *place), f"is not for jobs on {platform}. Remove it.", certain=False)
    for index, variable in items(container, "Environment"):
        if text(variable, "Name").startswith("AWS_BATCH"):
            yield Violation(
                (*path, "Environment", index), "Batch keeps names that start with AWS_BATCH for itself.", False
            )
