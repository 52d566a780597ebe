"""What can be known of a template's expressions without deploying it. Pure, and free of cfn-lint: CDK uses it too."""

import re
from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime import userdata
from cfn_rollout.runtime.intrinsics import VARIABLE, function, reference

# Stands for a part of a text that only a deploy can fill in.
GAP = "\ue000"
LARGEST_USER_DATA = 16 * 1024

_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:.*?\}\}")
_STRUCTURE = re.compile(rf"\A\s*{GAP}|^\s*(--|Content-Type:|boundary).*{GAP}", re.IGNORECASE | re.MULTILINE)


def literal(value: object) -> str | None:
    """A scalar's text, as CloudFormation passes it on. None for what only a deploy can tell."""
    text = sketch(value)
    return None if GAP in text else text


def whole_number(value: object) -> int | None:
    text = (literal(value) or "").strip()
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None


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
    if isinstance(value, bool):
        return str(value).lower()
    return _DYNAMIC_REFERENCE.sub(GAP, str(value)) if isinstance(value, str | int | float) else GAP


def _substituted(pattern: str, variables: Mapping[str, Any]) -> str:
    def filled(match: re.Match[str]) -> str:
        return sketch(variable(match[1], variables))

    return sketch(VARIABLE.sub(filled, pattern))


def symbolic(value: object) -> str:
    """The text that a value gives, with one word for each reference, however that is spelt. Items are set apart."""
    name, argument = function(value)
    logical_id, attribute = reference(value)
    if logical_id is not None:
        return "" if logical_id == "AWS::NoValue" else re.sub(r"\W", "_", f"ref_{logical_id}_{attribute}")
    match name, argument:
        case "Fn::Join", [str(delimiter), list(parts)]:
            return delimiter.join(map(symbolic, parts))
        case "Fn::Join", [str(delimiter), parts]:
            # A list that only a deploy can tell: two items stand for any number.
            return delimiter.join([symbolic(parts)] * 2)
        case "Fn::Sub", str(pattern):
            return symbolic({name: [pattern, {}]})
        case "Fn::Sub", [str(pattern), Mapping() as variables]:
            return VARIABLE.sub(lambda found: symbolic(variable(found[1], variables)), pattern)
    if isinstance(value, Mapping | list):
        return " ".join(map(symbolic, value.values() if isinstance(value, Mapping) else value))
    return value if isinstance(value, str) else literal(value) or ""


def variable(name: str, variables: Mapping[str, Any]) -> object:
    """What a name between the braces of an Fn::Sub stands for."""
    return "${" + name[1:] + "}" if name.startswith("!") else variables.get(name.strip(), {"Ref": name.strip()})


def user_data_fault(value: object, reader: userdata.Reader) -> userdata.Fault | None:
    """What is wrong with a launch template's UserData, whatever fills its gaps."""
    name, argument = function(value)
    encoded = literal(value)
    text = sketch(argument) if name == "Fn::Base64" else userdata.decode(encoded) if encoded else None
    if text is None:
        if re.match(r"\s*(#|MIME-Version:|Content-Type:)", sketch(value)):
            return userdata.Fault("is not base64", "Put it inside Fn::Base64.")
        return userdata.check_encoded(encoded, reader) if encoded else None
    if len(text.replace(GAP, "").encode(errors="replace")) > LARGEST_USER_DATA:
        return userdata.Fault("is over EC2's limit of 16 KB", "Fetch the bulk of it from S3.")
    fault = userdata.check(text, reader)
    if fault is None or GAP not in text or text.lstrip().startswith("#!"):
        return fault
    if reader is userdata.Reader.BOTTLEROCKET:
        # A gap may complete broken TOML, but it takes no doubtful form away.
        return None if fault.certain else fault
    if reader is userdata.Reader.WINDOWS or _STRUCTURE.search(text):
        return None
    # A gap further down can hold parts or the end, but it cannot mend the first header.
    return fault if text[0].isspace() or "multipart/" not in text.lower() else None
