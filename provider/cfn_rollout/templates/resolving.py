"""Works out as much of a template as its parameters' values decide, and leaves the rest as it is. Pure."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cfn_rollout.runtime import parameters
from cfn_rollout.runtime.evaluator import Evaluator
from cfn_rollout.runtime.intrinsics import function, plain_map
from cfn_rollout.runtime.values import TemplateError


class _ForRules(Evaluator):
    """A NoEcho value decides conditions, and is not put in. User data stays readable."""

    def __init__(self, template: Mapping[str, Any], values: parameters.Values | None) -> None:
        known, declared = {} if values is None else parameters.known(template, values), parameters.declared(template)
        self._with_secrets = Evaluator(template, known)
        super().__init__(template, {key: known[key] for key in known if not parameters.is_no_echo(declared[key])})
        self.missed = self._with_secrets.missed

    def value(self, node: Any) -> Any:
        name, argument = function(node)
        return {name: self.value(argument)} if name == "Fn::Base64" else super().value(node)

    def condition(self, name: Any) -> bool | None:
        with suppress(TemplateError, RecursionError):
            return self._with_secrets.condition(name)
        return None


def evaluator(template: Mapping[str, Any], values: parameters.Values | None) -> Evaluator:
    """Without `values`, no parameter's value is known, nor is its default taken."""
    return _ForRules(template, values)


def resolve(template: Mapping[str, Any], values: parameters.Values) -> dict[str, Any]:
    """Resources and outputs whose condition is false are gone."""
    known = evaluator(template, values)
    return {
        **template,
        **{name: _section(known, template[name]) for name in ("Resources", "Outputs") if name in template},
    }


def _section(known: Evaluator, entries: object) -> dict[str, Any]:
    kept = {}
    for name, entry in plain_map(entries).items():
        truth = known.condition(plain_map(entry).get("Condition"))
        if truth is None:
            kept[name] = known.value(entry)
        elif truth:
            kept[name] = known.value({key: each for key, each in entry.items() if key != "Condition"})
    return kept
