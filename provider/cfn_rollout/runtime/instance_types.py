"""What an EC2 instance type's name tells. Pure."""

import re
from dataclasses import dataclass

ARM, X86 = "Arm", "x86"
_FAMILY = re.compile(r"([a-z]+[0-9]+)([a-z]*)(-flex)?")
# Older generations, and other families, have sizes that break the rule.
_PLAIN_FAMILY = re.compile(r"(t(?=[234])|[cmr](?=[5-9])|[gi](?=[4-9]))[0-9][a-z]*(?<!f)(?:-flex)?")
_GIB_PER_VCPU = {"c": 2, "m": 4, "r": 8}
_UNEVEN_FAMILIES = ("c5n",)
_BURSTABLE_GIB = {"nano": 0.5, "micro": 1, "small": 2, "medium": 4, "large": 8, "xlarge": 16, "2xlarge": 32}


def architecture(instance_type: str) -> str | None:
    """Of a type or a family. Graviton has a g right after the generation."""
    family = _FAMILY.fullmatch(instance_type.partition(".")[0])
    if family is None or family[1].startswith("mac"):
        return None
    return ARM if family[1] == "a1" or family[2].startswith("g") else X86


@dataclass(frozen=True)
class Size:
    vcpus: int
    # None for a family that is not general, compute or memory optimised.
    gib: float | None


def size(instance_type: str) -> Size | None:
    """None for a whole family, and where the name does not tell."""
    family, _, name = instance_type.partition(".")
    found, multiple = _PLAIN_FAMILY.fullmatch(family), re.fullmatch(r"([0-9]{0,2})xlarge", name)
    if found is None:
        return None
    if found[1] == "t":
        gib = _BURSTABLE_GIB.get(name)
        return Size(max(int(gib) // 4, 1 if family == "t2" and gib < 4 else 2), gib) if gib else None
    vcpus = 4 * int(multiple[1] or 1) if multiple else {"medium": 1, "large": 2}.get(name)
    per_vcpu = None if family in _UNEVEN_FAMILIES else _GIB_PER_VCPU.get(found[1])
    return Size(vcpus, per_vcpu and vcpus * per_vcpu) if vcpus else None


def may_have_gpu(instance_type: str) -> bool:
    return not re.match(r"[cimrtxz][0-9]", instance_type)
