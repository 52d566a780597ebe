"""What can be known of a template's expressions without deploying it. Pure, and free of cfn-lint: CDK uses it too."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cfn_rollout.runtime import given, shapes, userdata
from cfn_rollout.runtime.intrinsics import NO_VALUE, VARIABLE, function, reference, walk

# Stands for a part of a text that only a deploy can fill in.
GAP = "\ue000"
LARGEST_USER_DATA = 16 * 1024

_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:.*?\}\}")
_MAY_BE_HEADER = re.compile(r"[!-9;-~]*(:|\Z)")
_OPEN_LINE = re.compile(rf"^\s*{GAP}", re.MULTILINE)
_STRUCTURE = re.compile(rf"\A\s*{GAP}|^\s*(--|Content-Type:|boundary).*{GAP}", re.IGNORECASE | re.MULTILINE)


def literal(value: object) -> str | None:
    """A scalar's text, as CloudFormation passes it on. None for what only a deploy can tell."""
    text = partial_text(value)
    return None if GAP in text else text


def whole_number(value: object) -> int | None:
    text = (literal(value) or "").strip()
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None


def partial_text(value: object) -> str:
    """The text that an expression gives, with a GAP for each part that is not known."""
    name, argument = function(value)
    match name, argument:
        case "Fn::Join", [str(delimiter), list(parts)]:
            # A part that may be left out takes a delimiter with it.
            runs = itertools.groupby(parts, _may_be_no_value)
            return "".join(GAP if is_optional else delimiter.join(map(partial_text, run)) for is_optional, run in runs)
        case "Fn::Sub", str(pattern):
            return _substituted(pattern, {})
        case "Fn::Sub", [str(pattern), Mapping() as variables]:
            return _substituted(pattern, variables)
    if isinstance(value, bool):
        return str(value).lower()
    return _DYNAMIC_REFERENCE.sub(GAP, str(value)) if isinstance(value, str | int | float) else GAP


def _may_be_no_value(value: object) -> bool:
    match function(value):
        case "Fn::If", [_, *branches]:
            return any(map(_may_be_no_value, branches))
    return value == NO_VALUE


def _substituted(pattern: str, variables: Mapping[str, Any]) -> str:
    def filled(match: re.Match[str]) -> str:
        return partial_text(variable(match[1], variables))

    return partial_text(VARIABLE.sub(filled, pattern))


def cannot_match(one: object, other: object) -> bool:
    """Whether the known parts of two texts set them apart, whatever fills their gaps."""
    mine, theirs = sorted((partial_text(one).split(GAP), partial_text(other).split(GAP)), key=len)
    if len(theirs) == 1:
        return mine != theirs
    if len(mine) == 1:
        return not (
            mine[0].startswith(theirs[0]) and mine[0].endswith(theirs[-1]) and all(map(mine[0].__contains__, theirs))
        )
    starts_alike = mine[0].startswith(theirs[0]) or theirs[0].startswith(mine[0])
    return not (starts_alike and (mine[-1].endswith(theirs[-1]) or theirs[-1].endswith(mine[-1])))


def is_same_text(one: object, other: object) -> bool:
    """Whether two texts have the same known parts, and the same references between them."""
    is_built_from_references = all(
        function(node)[0] in (None, "Ref", "Fn::GetAtt", "Fn::Sub", "Fn::Join") for _, node in walk([one, other])
    )
    is_text = all(function(each)[0] in ("Fn::Sub", "Fn::Join") for each in (one, other))
    return (
        is_text
        and is_built_from_references
        and partial_text(one) == partial_text(other)
        and symbolic(one) == symbolic(other)
    )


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
    if branches := _user_data_branches(value):
        faults = [fault for each in branches if (fault := user_data_fault(each, reader))]
        return min(faults, key=lambda fault: fault.certain) if len(faults) == len(branches) else None
    encoded = literal(value)
    text = partial_text(argument) if name == "Fn::Base64" else userdata.decode(encoded) if encoded else None
    if text is None:
        if re.match(r"\s*(#|MIME-Version:|Content-Type:)", partial_text(value)):
            return userdata.Fault("is not base64", "Put it inside Fn::Base64.")
        return userdata.check_encoded(encoded, reader) if encoded else None
    if len(text.replace(GAP, "").encode(errors="replace")) > LARGEST_USER_DATA:
        return userdata.Fault("is over EC2's limit of 16 KB", "Fetch the bulk of it from S3.")
    return _fault_in_any_filling(text, reader) or _fault_around_words(text, reader)


def whole_user_data(value: object) -> str | None:
    """Its text, if all that is not known is words within lines."""
    name, argument = function(value)
    encoded = "" if value in (None, NO_VALUE) else literal(value)
    text = partial_text(argument) if name == "Fn::Base64" else None if encoded is None else userdata.decode(encoded)
    return None if text is None or _OPEN_LINE.search(text) else text


def _fault_around_words(text: str, reader: userdata.Reader) -> userdata.Fault | None:
    """A gap within a line is taken for a word or a number. One that has a line to itself may hold anything."""
    if (
        GAP not in text
        or reader is userdata.Reader.WINDOWS
        or (reader is not userdata.Reader.BOTTLEROCKET and _STRUCTURE.search(text))
    ):
        return None
    numbers = itertools.count(1)
    fault = userdata.check(re.sub(GAP, lambda _: str(next(numbers)), text), reader)
    if fault is None or not fault.certain:
        return fault if reader is not userdata.Reader.BOTTLEROCKET and not _OPEN_LINE.search(text) else None
    lines = text.split("\n")[: fault.line]
    if _OPEN_LINE.search("\n".join(lines)) or (not fault.line and GAP in text.partition("\n\n")[0]):
        return None
    return replace(fault, certain=not (fault.line and GAP in lines[-1]))


def _fault_in_any_filling(text: str, reader: userdata.Reader) -> userdata.Fault | None:
    fault = userdata.check(text, reader)
    if fault is None or GAP not in text or text.lstrip().startswith("#!"):
        return fault
    known_start = text.partition(GAP)[0]
    if reader is userdata.Reader.BOTTLEROCKET:
        # A gap may complete broken TOML, but it mends no earlier line and takes no doubtful form away.
        return fault if not fault.certain or (fault.line and fault.line <= known_start.count("\n")) else None
    if reader is userdata.Reader.WINDOWS:
        return None
    if known_start.strip() and not _MAY_BE_HEADER.match(known_start):
        return fault
    is_in_headers = "\n\n" not in known_start and "multipart/" not in text.lower()
    if is_in_headers or _STRUCTURE.search(text):
        return None
    # A gap further down can hold parts or the end, but it cannot mend the first header.
    return fault if text[0].isspace() or "multipart/" not in text.lower() else None


def _user_data_branches(value: object) -> list[object]:
    """What an Fn::If chooses between, whether it stands around Fn::Base64 or inside it."""
    match function(value):
        case "Fn::If", [_, when_true, when_false]:
            return [when_true, when_false]
        case "Fn::Base64", inner if function(inner)[0] == "Fn::If":
            return [{"Fn::Base64": each} for each in _user_data_branches(inner)]
    return []


def as_given(value: Any) -> Any:
    """As the sets of constraints read it."""
    if isinstance(value, list):
        return [as_given(each) for each in value if each != NO_VALUE]
    name, _ = function(value)
    if isinstance(value, Mapping) and "Fn::Transform" in value:
        return given.MAYBE
    if name is None and isinstance(value, Mapping):
        return {str(key): as_given(each) for key, each in value.items() if each not in (None, NO_VALUE)}
    if (known := literal(value)) is not None:
        return known
    return given.MAYBE if name == "Fn::If" else shapes.UNRESOLVED


def is_set(value: object) -> bool:
    """Whatever the conditions are."""
    return value is not None and function(value)[0] != "Fn::If" and value != NO_VALUE
