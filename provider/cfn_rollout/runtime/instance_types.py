"""What an EC2 instance type's name tells. Pure."""

import re

ARM, X86 = "Arm", "x86"
_FAMILY = re.compile(r"([a-z]+[0-9]+)([a-z]*)(-flex)?")


def architecture(instance_type: str) -> str | None:
    """Of a type or a family. Graviton has a g right after the generation."""
    family = _FAMILY.fullmatch(instance_type.partition(".")[0])
    if family is None or family[1].startswith("mac"):
        return None
    return ARM if family[1] == "a1" or family[2].startswith("g") else X86
