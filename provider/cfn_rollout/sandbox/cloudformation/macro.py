"""The macros that the sandbox runs: ours, and the loops of AWS::LanguageExtensions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.transform import chains
from cfn_rollout.runtime.transform.expand import (
    DEFAULT_EXPORT,
    NAME,
    Expansion,
    declared_names,
    expand,
    transform_names,
)
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.cloudformation.evaluation import DeployEvaluator
from cfn_rollout.sandbox.cloudformation.stack import Stack
from cfn_rollout.sandbox.services.base import arn
from cfn_rollout.templates import loops


def run(
    template: Mapping[str, Any],
    stacks: Sequence[Stack] = (),
    assume: Callable[[str], None] = lambda _: None,
    parameters: Mapping[str, str] | None = None,
    stack_name: str = "",
    ssm: Callable[[str], str | None] = lambda _: None,
) -> Expansion:
    """In the order of the template's Transform."""

    def evaluator_of(body: Mapping[str, Any]) -> DeployEvaluator:
        return DeployEvaluator(body, parameters or {}, stack_name, ssm, assume)

    def ours(body: Mapping[str, Any]) -> Expansion:
        return _run_ours(body, stacks, assume, parameters or {})

    if loops.TRANSFORM not in transform_names(template):
        return ours(template)
    try:
        if loops.come_first(template):
            return ours(loops.expand(template, evaluator_of))
        expansion = ours(template)
        return replace(expansion, template=loops.expand(expansion.template, evaluator_of))
    except Invalid as invalid:
        raise TemplateError(f"Transform {loops.TRANSFORM} failed with: {invalid}") from invalid


def _run_ours(
    template: Mapping[str, Any], stacks: Sequence[Stack], assume: Callable[[str], None], parameters: Mapping[str, str]
) -> Expansion:
    names = declared_names(template)
    if not names:
        for owner in chains.owners(template):
            assume(f"The Metadata.{NAME} of {owner} is ignored, as on AWS: the template has no Transform: {NAME}.")
        return Expansion(template)
    try:
        return expand(template, _function(names[0], stacks), Options(parameters=parameters))
    except Invalid as invalid:
        raise TemplateError(f"Transform {names[0]} failed with: {invalid}") from invalid


def _function(name: str, stacks: Sequence[Stack]) -> str:
    """That of the macro with this name. Without one, the usual provider is taken to serve it."""
    for resource in (each for stack in stacks for each in stack.resources.values()):
        if resource.type == "AWS::CloudFormation::Macro" and resource.properties.get("Name") == name:
            function = str(resource.properties.get("FunctionName"))
            return function if function.startswith("arn:") else arn("lambda", f"function:{function}")
    # An import that no stack exports gives its own name.
    return str(
        next((each.exports[DEFAULT_EXPORT] for each in stacks if DEFAULT_EXPORT in each.exports), DEFAULT_EXPORT)
    )
