"""A template as CloudFormation will deploy it, and the way from a finding back to what the user wrote."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cfn_rollout.runtime.intrinsics import is_loop, targets
from cfn_rollout.runtime.parameters import Values
from cfn_rollout.runtime.problems import Invalid, Path, Problem
from cfn_rollout.runtime.transform.expand import Expansion, declared_names, expand, transform_names
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.templates import loops
from cfn_rollout.templates.model import Finding, Model, follow
from cfn_rollout.templates.resolving import evaluator, resolve

_WORD = re.compile(r"[A-Za-z0-9]+")
_REPEATED = re.compile(r"\b(\w+)(?:, \1\b)+")
# Where the transform's copies of the user's values come from.
_COPIES: Sequence[tuple[Path, Path]] = (
    (("Triggers", "Group"), ()),
    (("Triggers", "Link"), ()),
    (("Triggers", "Value"), ("Triggers",)),
    (("ResetOn", "LaunchTemplateId"), ("LaunchTemplate", "Id")),
    (("ResetOn", "LaunchTemplateName"), ("LaunchTemplate", "Name")),
    (("ResetOn",), ()),
    (("LaunchTemplateVersion",), ("LaunchTemplate", "Version")),
)


class Expanded:
    """If the transform refuses the template, `problems` says why, and `model` is the template as it was written."""

    def __init__(self, template: object, values: Values | None = None) -> None:
        self.written = Model(template)
        self.is_declared = bool(declared_names(self.written.template))
        self.problems: Sequence[Problem] = ()
        expansion = Expansion(self.written.template)
        try:
            expansion = (
                expand(self.written.template, options=Options(parameters=values)) if self.is_declared else expansion
            )
        except Invalid as invalid:
            self.problems = invalid.problems
        self.warnings = expansion.warnings
        self.model = Model(expansion.template, expansion.origins) if expansion.origins else self.written
        # As in CloudFormation, the transform comes before the parameters are put in.
        resolved = self.model.template if values is None else resolve(self.model.template, values)
        self.resolved = self.model if resolved == self.model.template else Model(resolved, expansion.origins)

    def findings(self, find: Callable[[Model], Iterable[Finding]]) -> list[Finding]:
        """Those that hold for any values, in resources that are deployed, and then those that the values add."""
        found = list(find(self.model))
        if self.resolved is self.model:
            return found
        left_out = {("Resources", name) for name in self.model.resources.keys() - self.resolved.resources.keys()}
        places = {path for path, _ in found}
        added = [each for each in find(self.resolved) if each[0] not in places]
        return [each for each in found if each[0][:2] not in left_out] + added

    def as_written(self, finding: Finding, earlier: "Expanded | None" = None) -> Finding:
        """At the user's own line, and with their resource's name for each generated one that is not named there."""
        origins = {**(earlier.model.origins if earlier else {}), **self.model.origins}
        if not origins:
            return finding
        path, node = self._source(finding[0])
        own = {*self.written.resources, *(name for name, _ in targets(node))}
        renamed = _WORD.sub(lambda word: word[0] if word[0] in own else origins.get(word[0], word[0]), finding[1])
        return path, renamed if renamed == finding[1] else _REPEATED.sub(r"\1", renamed)

    def _source(self, path: Path) -> tuple[Path, Any]:
        template, origins = self.written.template, self.model.origins
        name = str(path[1]) if len(path) > 1 and path[0] == "Resources" else ""
        owner = origins.get(name, name)
        if owner not in origins.values() or (name == owner and path[2:3] != ("Properties",)):
            return follow(template, path)
        settings: Path = ("Resources", owner, "Metadata", KEY)
        _, value = follow(self.model.template, path)
        places = [
            follow(template, (*section, *inner))
            for inner in _originals(path[3:])
            for section in (settings, ("Resources", owner, "Properties"))
            if inner and len(follow(template, (*section, inner[0]))[0]) > len(section)
        ]
        fallback = follow(template, path if name == owner else settings)
        return next((place for place in places if place[1] == value), places[0] if places else fallback)


def _originals(inner: Path) -> Iterator[Path]:
    for copy, original in _COPIES:
        if inner[: len(copy)] == copy:
            yield (*original, *inner[len(copy) :])
            return
    yield inner


def unrolled(template: Mapping[str, Any], values: Values | None) -> Mapping[str, Any]:
    """With its loops written out, at their own lines. One over an unknown collection stands for any of its items."""
    is_misordered = not loops.come_first(template) and loops.hold_our_key(template)
    if loops.TRANSFORM not in transform_names(template) or is_misordered:
        return template
    try:
        return loops.expand(template, lambda body: evaluator(body, values), lenient=loops.SECTIONS)
    except Invalid:
        # cfn-lint's own rules report a malformed loop.
        resources = template["Resources"].items()
        return {**template, "Resources": {name: body for name, body in resources if not is_loop(name)}}
