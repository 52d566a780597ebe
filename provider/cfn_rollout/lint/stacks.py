"""Checks a stack together with the stacks that are nested in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cfn_rollout.lint import check
from cfn_rollout.runtime import parameters
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.parameters import Values
from cfn_rollout.templates import assembly, nested
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Model
from cfn_rollout.templates.nested import TemplateFile
from cfn_rollout.templates.reading import Unreadable
from cfn_rollout.templates.resolving import resolve

# CloudFormation's limit for the resources of one operation on nested stacks.
_MOST_STACKS = 2500


@dataclass(frozen=True)
class Previous:
    """What is deployed: in a file, or in the account."""

    template: Mapping[str, Any]
    values: Values | None
    # That of a nested stack, by its logical id.
    child: Callable[[str], "Previous | None"]
    # Given the new template, those of the resources that leave.
    physical_ids: Callable[[Mapping[str, Any]], Mapping[str, str]] = lambda _: {}


def on_disk(file: TemplateFile, values: Values | None) -> Previous:
    children = {name: (child, passed) for name, child, passed in _children(file, values)}
    return Previous(file.template, values, lambda name: on_disk(*children[name]) if name in children else None)


def reports(
    root: TemplateFile,
    values: Values | None,
    previous: Previous | None,
    output_format: str | None = None,
    ignored: Sequence[str] = (),
) -> Iterator[check.Report]:
    """Without `values`, no parameter's value is known, nor is its default taken."""
    waiting = [(root, values, previous)]
    for number, (file, own, before) in enumerate(waiting):
        if len(waiting) > _MOST_STACKS:
            raise Unreadable(f"{root.path}: has more than {_MOST_STACKS} nested stacks.")
        children = _children(file, own)
        waiting += [(child, passed, before.child(name) if before else None) for name, child, passed in children]
        if (file, own, before) not in waiting[:number]:
            yield check.check(
                str(file.path),
                file.template,
                before.template if before else None,
                output_format=output_format,
                ignored=ignored,
                physical_ids=before.physical_ids(file.template) if before else None,
                values=own,
                construct_paths=assembly.construct_paths(file.path),
                previous_values=before.values if before else None,
            )


def _children(file: TemplateFile, values: Values | None) -> Iterator[tuple[str, TemplateFile, Values | None]]:
    if not file.children:
        return
    written = Model(file.template)
    for stack in (written if values is None else Model(resolve(file.template, values))).of_type(*nested.TYPES):
        if child := file.children.get(nested.location(written.resources[stack.id].body) or ""):
            passed = stack.properties.get("Parameters") or {}
            # With a function in the map's place, any of them may be passed.
            texts = dict.fromkeys(parameters.declared(child.template)) if passed != plain_map(passed) else {}
            texts |= {name: literal(each) for name, each in plain_map(passed).items()}
            yield stack.id, child, None if values is None else texts
    # Those that only a loop names.
    named = {nested.location(each.body) for each in written.resources.values()}
    yield from (("", child, None) for place, child in file.children.items() if place not in named)
