"""Names and ARNs as text that can be compared, however the template spells them. Pure.

What only a deploy can tell becomes a placeholder: an open one for what comes from outside and may be anything,
and a closed one for what the stack makes, which equals only itself.
"""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice, product
from typing import Any

from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.intrinsics import NO_VALUE, VARIABLE, function, reference
from cfn_rollout.runtime.problems import Path
from cfn_rollout.runtime.resource_types import JOB_DEFINITION, JOB_DEFINITION_REVISION, PARAMETER, ROLE, STACK
from cfn_rollout.templates.expressions import literal, variable, whole_number
from cfn_rollout.templates.model import Model, Resource

SECRET = "AWS::SecretsManager::Secret"
LOG_GROUP = "AWS::Logs::LogGroup"
REPOSITORY = "AWS::ECR::Repository"
CONSUMABLE = "AWS::Batch::ConsumableResource"
# The six random characters at the end of a secret's ARN.
SECRET_SUFFIX = "-" + "\ue005" * 6

# The conditions under which something is in the template, each with the value that it must have.
When = frozenset[tuple[str, bool]]
ALWAYS: When = frozenset()

_OPEN = re.compile("\ue001[^\ue002]*\ue002|\\{\\{resolve:[^{}]*\\}\\}")
_CLOSED_START = "\ue003"
_REVISION = re.compile("\ue003([^\ue004]*)#revision\ue004")
_MOST_SPELLINGS = 32
_LONGEST_TEXT = 20_000

_JOB_ARN = "arn::batch:::job-definition/{name}"
_JOB = {
    **dict.fromkeys(("", "JobDefinitionArn"), _JOB_ARN + ":{revision}"),
    **{"UnversionedArn": _JOB_ARN, "JobDefinitionName": "{name}", "Revision": "{revision}"},
}
# For each type, the property that names it and what its attributes give. "" is Ref.
_NAMED: Mapping[str, tuple[str, Mapping[str, str]]] = {
    JOB_DEFINITION_REVISION: ("JobDefinitionName", _JOB),
    JOB_DEFINITION: ("JobDefinitionName", _JOB),
    ROLE: ("RoleName", {"": "{name}", "Arn": "arn::iam:::role/{name}"}),
    "AWS::IAM::User": ("UserName", {"": "{name}"}),
    "AWS::IAM::Group": ("GroupName", {"": "{name}"}),
    SECRET: ("Name", dict.fromkeys(("", "Id"), "arn::secretsmanager:::secret:{name}" + SECRET_SUFFIX)),
    PARAMETER: ("Name", {"": "{name}"}),
    LOG_GROUP: ("LogGroupName", {"": "{name}"}),
    REPOSITORY: (
        "RepositoryName",
        {"": "{name}", "Arn": "arn::ecr:::repository/{name}", "RepositoryUri": ".dkr.ecr./{name}"},
    ),
    CONSUMABLE: (
        "ConsumableResourceName",
        dict.fromkeys(("", "ConsumableResourceArn"), "arn::batch:::consumable-resource/{name}"),
    ),
}


def name_property(resource: Resource) -> str:
    return _NAMED[resource.type][0]


def closed(label: str) -> str:
    return f"{_CLOSED_START}{label}\ue004"


def _open(value: object) -> str:
    return f"\ue001{digest(repr(value), 12)}\ue002"


def is_open(text: str) -> bool:
    return bool(_OPEN.search(text))


def is_from_outside(text: str) -> bool:
    """Nothing in it is made by this stack."""
    return _CLOSED_START not in text


def revisions_in(text: str) -> list[str]:
    """The logical ids of the definitions whose present revision number is in the text."""
    return _REVISION.findall(text)


def is_possible(when: When) -> bool:
    return not any((name, not value) in when for name, value in when)


def condition_of(resource: Resource) -> When:
    name = resource.body.get("Condition")
    return frozenset({(name, True)}) if isinstance(name, str) else ALWAYS


def choices(value: Any, path: Path = (), when: When = ALWAYS) -> Iterator[tuple[Any, Path, When]]:
    """Each item that a value or a list of them may hold, through any Fn::If."""
    match function(value):
        case "Fn::If", [str(condition), *branches] if len(branches) == 2:
            for index, branch in enumerate(branches, 1):
                if is_possible(narrower := when | {(str(condition), index == 1)}):
                    yield from choices(branch, (*path, "Fn::If", index), narrower)
        case _ if isinstance(value, list):
            for index, item in enumerate(value):
                yield from choices(item, (*path, index), when)
        case _ if value is not None and value != NO_VALUE:
            yield value, path, when


class ArnRenderer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._names: dict[str, str] = {}

    def name(self, resource: Resource) -> str:
        if resource.id not in self._names:
            # Set first, so that a name that is built from itself ends.
            made_up = self._names[resource.id] = closed(resource.id)
            if (given := resource.get(name_property(resource))) is not None:
                spellings = self.texts(given)
                is_sure = len(spellings) == 1 and not spellings[0][1]
                self._names[resource.id] = spellings[0][0] if is_sure else _open(given)
            elif resource.type == JOB_DEFINITION_REVISION:
                self._names[resource.id] = f"{self._referred('AWS::StackName', '')}-{resource.id}-{made_up}"
        return self._names[resource.id]

    def attribute(self, resource: Resource, attribute: str = "") -> str:
        form = _NAMED.get(resource.type, ("", {}))[1].get(attribute)
        if form is not None:
            return form.format(name=self.name(resource), revision=closed(f"{resource.id}#revision"))
        is_relayed = resource.is_custom or resource.type in (STACK, PARAMETER)
        return _open((str(resource.id), attribute)) if is_relayed else closed(f"{resource.id}.{attribute}")

    def texts(self, value: object) -> list[tuple[str, When]]:
        """Each text that a value may give."""
        spellings = (
            (text if len(text) <= _LONGEST_TEXT else _open(text), outer | inner)
            for item, _, outer in choices(value)
            for text, inner in self._spell(item)
            if is_possible(outer | inner)
        )
        return list(islice(spellings, _MOST_SPELLINGS))

    def _spell(self, value: Any) -> list[tuple[str, When]]:
        match function(value):
            case "Fn::Sub", str(pattern):
                return self._spell({"Fn::Sub": [pattern, {}]})
            case "Fn::Sub", [str(pattern), Mapping() as variables] if len(pattern) <= _LONGEST_TEXT:
                pieces = VARIABLE.split(pattern)
                filled = {name: self.texts(variable(name, variables)) for name in set(pieces[1::2])}
                return _joined("", [filled[each] if i % 2 else [(each, ALWAYS)] for i, each in enumerate(pieces)])
            case "Fn::Join", [str(delimiter), list(parts)]:
                return _joined(delimiter, [self.texts(part) for part in parts])
            case "Fn::Select", [position, {"Fn::Split": [str(delimiter), source]}] if delimiter:
                index = whole_number(position)
                split = [(text.split(delimiter), when) for text, when in self.texts(source)]
                if index is not None and all(index < len(items) > 1 for items, _ in split):
                    return [(items[index], when) for items, when in split]
        found = reference(value)
        if found[0] is not None:
            return [(self._referred(*found), ALWAYS)]
        text = value if isinstance(value, str) else literal(value) if isinstance(value, int | float) else None
        return [(_open(value) if text is None else str(text), ALWAYS)]

    def _referred(self, name: str, attribute: str) -> str:
        resource = self.model.resources.get(name)
        return self.attribute(resource, attribute) if resource else _open((str(name), attribute))


def _joined(delimiter: str, parts: list[list[tuple[str, When]]]) -> list[tuple[str, When]]:
    return [
        (delimiter.join(text for text, _ in chosen), ALWAYS.union(*(when for _, when in chosen)))
        for chosen in islice(product(*filter(None, parts)), _MOST_SPELLINGS)
    ]


def _anywhere(arn: str) -> str:
    """Without partition, region and account, which a template does not show for its own resources."""
    fields = arn.split(":", 5)
    for index in (1, 3, 4) if fields[0] == "arn" else ():
        if index < len(fields) and "/" not in fields[index]:
            fields[index] = "*" if "*" in fields[index] else ""
    return ":".join(fields)


def matches(pattern: str, text: str) -> bool:
    """As IAM does: * and ? are the only wildcards."""
    return fnmatchcase(_anywhere(text), _anywhere(pattern).replace("[", "[[]"))


def may_match(pattern: str, text: str) -> bool:
    """For some value of the open placeholders."""
    pattern, text = _anywhere(pattern), _anywhere(text)
    if _OPEN.fullmatch(pattern):
        # A value that is handed in cannot hold what this stack is yet to make.
        return is_from_outside(text)
    if matches(_OPEN.sub("*", pattern), text):
        return True
    if not is_open(text) or is_open(pattern) or not is_from_outside(pattern):
        return False
    start, known = re.split(r"[*?]", pattern)[0], _OPEN.split(text)[0]
    return start.startswith(known)
