"""Python callables where CDK wants objects, and the L1 behind a construct."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import jsii
from aws_cdk import Aspects, CfnResource, IAnyProducer, IAspect, IResolvable, IResolveContext, Lazy, Stack, Token
from constructs import Construct, IConstruct, IValidation, Node

from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.shapes import template_name

Resolve = Callable[[Any], Any]


@jsii.implements(IAnyProducer)
class _Producer:
    def __init__(self, produce: Callable[[IResolveContext], object]) -> None:
        self._produce = produce

    def produce(self, context: IResolveContext) -> object:
        return self._produce(context)


def late(produce: Callable[[Resolve], object]) -> IResolvable:
    """A value made at synth, so that later changes count. Its `resolve` makes other stacks' values imports."""
    return Lazy.uncached_any(_Producer(lambda context: produce(context.resolve)))


def when_rendered(produce: Callable[[], object], on_search: Callable[[], None]) -> IResolvable:
    """A value without tokens. While CDK only searches for references, `on_search` is called in its place."""
    return Lazy.uncached_any(_Producer(lambda context: on_search() if context.preparing else produce()))


@jsii.implements(IValidation)
class _Validation:
    def __init__(self, errors: Callable[[], list[str]]) -> None:
        self._errors = errors

    def validate(self) -> list[str]:
        return self._errors()


def validate(construct: IConstruct, errors: Callable[[], list[str]]) -> None:
    construct.node.add_validation(_Validation(errors))


@jsii.implements(IAspect)
class _Round(Construct):
    """CDK runs aspects in rounds, and visits a new construct in the round after the one that made it."""

    def __init__(self, scope: Construct, name: str, rounds_to_wait: int, action: Callable[[], None]) -> None:
        super().__init__(scope, f"{name}{rounds_to_wait}")
        self._next: Callable[[], object] | None = (
            (lambda: _Round(scope, name, rounds_to_wait - 1, action)) if rounds_to_wait else action
        )
        # CDK refuses to run an aspect after one with a higher number, so this one takes the lowest.
        Aspects.of(self).add(self, priority=0)

    def visit(self, node: IConstruct) -> None:
        step, self._next = self._next, None
        if step:
            step()


def after_aspects(scope: Construct, name: str, action: Callable[[], None], *, rounds: int = 1) -> None:
    """Runs once at synth, when the app's aspects have had that many rounds to add and change resources."""
    _Round(scope, name, rounds, action)


def resources_in(scope: IConstruct) -> Iterator[CfnResource]:
    """Without those of stacks within it."""
    within = tree_node(scope).find_all()[1:]
    foreign = {each for stack in within if isinstance(stack, Stack) for each in stack.node.find_all()}
    return (each for each in within if isinstance(each, CfnResource) and each not in foreign)


# Each read of a construct's member is a round trip to Node, and these never change.
tree_node = cast(Callable[[IConstruct], Node], functools.cache(lambda construct: construct.node))
path_of = cast(Callable[[IConstruct], str], functools.cache(lambda construct: tree_node(construct).path))
scope_of = cast(Callable[[IConstruct], Construct | None], functools.cache(lambda construct: tree_node(construct).scope))
type_of = cast(Callable[[CfnResource], str], functools.cache(lambda resource: resource.cfn_resource_type))
# A token, which follows a later override.
id_token_of = cast(Callable[[CfnResource], str], functools.cache(lambda resource: resource.logical_id))


class Resolved(Mapping[str, Any]):
    """Properties of which each is resolved when it is read, and only if it can hold a token."""

    def __init__(self, properties: Mapping[str, Any], resolve: Resolve) -> None:
        self._properties, self._resolve = properties, resolve
        self._values: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            value = self._properties[name]
            self._values[name] = value if _is_plain(value) else self._resolve(value)
        if self._values[name] is None:
            raise KeyError(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._properties if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _is_plain(value: object) -> bool:
    texts = value if isinstance(value, list) else [value]
    return value is None or all(isinstance(each, str) and "{Token[" not in each for each in texts)


def by_logical_id(stack: Stack) -> dict[str, CfnResource]:
    resources = list(resources_in(stack))
    return dict(zip(stack.resolve(list(map(id_token_of, resources))), resources, strict=True))


def remove_dependencies(resources: Sequence[CfnResource], dropped: Sequence[CfnResource]) -> None:
    """What depends on a group depends on its children too, and would name resources that are gone."""
    gone = set(map(path_of, dropped))
    for resource in resources:
        for needed in resource.obtain_dependencies():
            if isinstance(needed, CfnResource) and path_of(needed) in gone:
                remove_dependency(resource, needed)


def add_dependency_alone(resource: CfnResource, needed: CfnResource) -> None:
    """CDK would give the dependency to the resource's children too, and a group's baseline is one."""
    add_dependency(resource, needed)
    for child in resources_in(resource):
        remove_dependency(child, needed)


# CDK has renamed these two, and deprecated the old names.
def add_dependency(resource: CfnResource, needed: CfnResource) -> None:
    getattr(resource, "add_resource_dependency", resource.add_dependency)(needed)


def remove_dependency(resource: CfnResource, needed: CfnResource) -> None:
    getattr(resource, "remove_resource_dependency", resource.remove_dependency)(needed)


def is_known(value: object) -> bool:
    return value is not None and not Token.is_unresolved(value)


def l1_of(construct: object, resource_type: str, argument: str) -> Any:
    found = construct.node.default_child if isinstance(construct, Construct) else None
    for candidate in (construct, found):
        if isinstance(candidate, CfnResource) and candidate.cfn_resource_type == resource_type:
            return candidate
    given = construct.node.path if isinstance(construct, Construct) else type(construct).__name__
    raise ValueError(
        f"{argument} is {given}, which declares no {resource_type}. Pass one that this app makes, not an import."
    )


def properties_of(resource: CfnResource) -> Mapping[str, Any]:
    """Unresolved, with CDK's camelCase names. Raw overrides are not among them: CDK offers no way to read those."""
    return resource._cfn_properties


def values_under(value: Any, *keys: str) -> Iterator[Any]:
    """What a job definition's properties hold under these lower-case keys, at any depth."""
    if isinstance(value, dict):
        for key, child in value.items():
            if key.lower() in keys:
                yield from [child] if child else []
            elif key not in ("parameters", "tags"):
                yield from values_under(child, *keys)
    elif isinstance(value, list):
        for child in value:
            yield from values_under(child, *keys)


def capitalised(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {template_name(name): value for name, value in properties.items()}


def require_same_stack(construct: Construct, resource: CfnResource, argument: str) -> None:
    if Stack.of(construct).node.path != resource.stack.node.path:
        raise ValueError(
            f"{construct.node.path}: {argument} is in the stack {resource.stack.node.path}. "
            f"Use Stack.of({argument}) as the scope."
        )


def refuse_invalid(
    construct: Construct, parse: Callable[[Mapping[str, object]], object], given: Mapping[str, Any]
) -> None:
    """Runs the handler's own parser, so that what it would refuse fails at synth."""
    try:
        parse(given)
    except Invalid as refusal:
        raise ValueError(f"{construct.node.path}: {refusal}") from None
