"""What can be known of a template's expressions without deploying it. Pure, and free of cfn-lint: CDK uses it too."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.runtime import userdata
from cfn_rollout.runtime.records import compact

# Stands for a part of a text that only a deploy can fill in.
GAP = "\ue000"
LARGEST_USER_DATA = 16 * 1024

_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:.*?\}\}")
_STRUCTURE = re.compile(rf"\A\s*{GAP}|^\s*(--|Content-Type:|boundary).*{GAP}", re.IGNORECASE | re.MULTILINE)


def function(value: object) -> tuple[str, Any] | tuple[None, None]:
    """An intrinsic function's name and argument."""
    if isinstance(value, Mapping) and len(value) == 1:
        ((name, argument),) = value.items()
        if name == "Ref" or str(name).startswith("Fn::"):
            return str(name), argument
    return None, None


def reference(value: object) -> tuple[str, str] | tuple[None, None]:
    """The logical id and the attribute ("" for a Ref) that a value is, however that is spelt."""
    name, argument = function(value)
    if name == "Fn::Sub" and isinstance(argument, str) and (whole := _VARIABLE.fullmatch(argument)):
        name, argument = "Fn::GetAtt", whole[1].strip()
    if name == "Fn::GetAtt" and isinstance(argument, list) and all(isinstance(part, str) for part in argument):
        argument = ".".join(argument)
    if name in ("Ref", "Fn::GetAtt") and isinstance(argument, str):
        logical_id, _, attribute = argument.partition(".")
        return logical_id, attribute
    return None, None


def plain_map(value: object) -> Mapping[str, Any]:
    """The value if it is a map written out, or else an empty one."""
    return value if isinstance(value, Mapping) and function(value)[0] is None else {}


def leaves(value: object) -> Iterator[str]:
    """The scalars and functions in a value, each in one spelling."""
    if reference(value)[0]:
        yield compact(reference(value))
    elif function(value)[0]:
        yield repr(value)
    elif isinstance(value, Mapping | list):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(child)
    else:
        yield str(value).lower() if isinstance(value, bool) else str(value)


def sketch(value: object) -> str:
    """The text that an expression gives, with a GAP for each part that is not known."""
    name, argument = function(value)
    match name, argument:
        case "Fn::Join", [str(delimiter), list(parts)]:
            return delimiter.join(map(sketch, parts))
        case "Fn::Sub", str(pattern):
            return _substituted(pattern, {})
        case "Fn::Sub", [str(pattern), Mapping() as variables]:
            return _substituted(pattern, variables)
    return _DYNAMIC_REFERENCE.sub(GAP, str(value)) if isinstance(value, str | int | float) else GAP


def _substituted(pattern: str, variables: Mapping[str, Any]) -> str:
    def filled(match: re.Match[str]) -> str:
        return "${" + match[1][1:] + "}" if match[1].startswith("!") else sketch(variables.get(match[1].strip()))

    return sketch(_VARIABLE.sub(filled, pattern))


def user_data_fault(value: object, reader: userdata.Reader) -> userdata.Fault | None:
    """What is wrong with a launch template's UserData, whatever fills its gaps."""
    name, argument = function(value)
    text = sketch(argument) if name == "Fn::Base64" else userdata.decode(value) if isinstance(value, str) else None
    if text is None:
        return None
    if len(text.replace(GAP, "").encode(errors="replace")) > LARGEST_USER_DATA:
        return userdata.Fault("is over EC2's limit of 16 KB", "Fetch the bulk of it from S3.")
    fault = userdata.check(text, reader)
    if fault is None or GAP not in text or text.lstrip().startswith("#!"):
        return fault
    if reader in (userdata.Reader.BOTTLEROCKET, userdata.Reader.WINDOWS) or _STRUCTURE.search(text):
        return None
    # A gap further down can hold parts or the end, but it cannot mend the first header.
    return fault if text[0].isspace() or "multipart/" not in text.lower() else None
