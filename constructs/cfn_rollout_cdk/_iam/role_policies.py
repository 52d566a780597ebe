"""Keeps the policies of the provider's role within IAM's limits.

Each construct has an inline policy. When those pass half of the role's room, their grants move to managed policies.
The old ones stay until cleanup, so managed policies have numbered ids and change in place, and an inline one only
ever shrinks by the move.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from aws_cdk import Annotations, CfnResource, Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout_cdk._graph import Graph, node_of
from cfn_rollout_cdk._iam import documents, limits, packing
from cfn_rollout_cdk._iam.documents import Breadth, Definitions, Groups
from cfn_rollout_cdk._iam.packing import Grant
from cfn_rollout_cdk._synth import Resolve, remove_dependencies, tree_node, validate

Item = TypeVar("Item")
Key = TypeVar("Key")

# With half, the policies of any deploy fit beside those of the one before.
_ROOMY = limits.INLINE_LIMIT // 2
_MANAGED_ID = "CfnRolloutGrants"
_BREADTHS = sorted(itertools.starmap(Breadth, itertools.product(Definitions, Groups)), key=sum)


@dataclass(eq=False)
class _Need:
    """What one construct's resources need, and the inline policy that grants it."""

    scope: Construct
    stack: Stack
    policy: iam.Policy
    statements: documents.Statements
    condition: str | None = None
    users: list[CfnResource] = field(default_factory=list)

    def grants(self, resolve: Resolve, breadth: Breadth) -> list[Grant]:
        return packing.split(resolve(self.statements(resolve, breadth)), self.condition)


# A grant, by its construct and its place among that one's grants. Other stacks' values resolve only after planning.
_Place = tuple[_Need, int]


@dataclass
class _Layout:
    breadth: Breadth
    managed: list[list[_Place]]
    inline: dict[_Need, list[int]]
    inline_size: int


class RolePolicies:
    def __init__(self, provider: Construct, role: iam.IRole, base: iam.Policy, most_managed: int) -> None:
        self._provider, self._role, self._base, self._most_managed = provider, role, base, most_managed
        self._needs: dict[str, _Need] = {}
        self._fixed: dict[str, iam.Policy] = {}
        self._graphs: dict[Stack, Graph] = {}
        self._errors: list[str] = []
        validate(provider, lambda: self._errors)

    def grant(self, users: Sequence[CfnResource], scope: Construct, statements: documents.Statements) -> None:
        key = scope.node.path
        if key not in self._needs:
            policy = documents.attach(scope, "Policy", self._role, documents.exact(statements))
            self._needs[key] = _Need(scope, Stack.of(scope), policy, statements)
        self._needs[key].users += users

    def grant_for_cleanup(self, users: Sequence[CfnResource], id: str, statements: documents.Document) -> iam.Policy:
        """One inline policy for the stack, at any size. A shared one has changed by the time of a cleanup Delete."""
        stack = users[0].stack
        key = f"{stack.node.path}/{id}"
        if key not in self._fixed:
            self._fixed[key] = documents.attach(stack, id, self._role, statements)
        _depend(users, [self._fixed[key]])
        return self._fixed[key]

    def graph(self, stack: Stack) -> Graph:
        if stack not in self._graphs:
            parent = stack.nested_stack_parent
            self._graphs[stack] = self.graph(parent) if parent else Graph(stack)
        return self._graphs[stack]

    def settle(self) -> None:
        """At synth, once."""
        needs = list(self._needs.values())
        for need in needs:
            if condition := need.users[0].cfn_options.condition:
                documents.l1(need.policy).cfn_options.condition = condition
                need.condition = need.stack.resolve(condition.logical_id)
        # An immutable role takes no policies, and CDK then leaves them out.
        if needs and Stack.of(self._base).resolve(documents.l1(self._base).roles):
            inline, managed = self._taken()
            sizes = (self._size(need, need.grants(need.stack.resolve, Breadth())) for need in needs)
            if any(total > _ROOMY for total in itertools.accumulate(sizes, initial=inline - self._in_place() // 2)):
                self._share(inline, max(self._most_managed - managed, 0))
                return
        for need in needs:
            _depend(need.users, [need.policy])

    def _share(self, taken: int, free: int) -> None:
        for breadth in _BREADTHS:
            layout = self._lay_out(breadth, free)
            if (inline := taken + layout.inline_size) <= limits.INLINE_LIMIT:
                break
        else:
            self._errors.append(
                f"The provider's role needs {inline:,} characters of inline policies beside {len(layout.managed)} "
                f"managed ones, with every grant but iam:PassRole widened. IAM allows {limits.INLINE_LIMIT:,}. "
                "Let job definitions or groups share their roles, or move some to another stack. "
                "A stack that is not deployed yet can also use RolloutProvider.from_service_token."
            )
            return
        self._apply(layout)
        notes = Annotations.of(self._provider)
        if widened := breadth.describe():
            notes.add_info(f"To fit IAM's limits, the provider's grants cover {widened}.")
        if layout.inline and inline > _ROOMY:
            notes.add_warning_v2(
                "cfn-rollout:policySize",
                f"The provider's inline policies take up to {inline:,} of {limits.INLINE_LIMIT:,} characters, and "
                "old ones stay until a deploy's cleanup. Rename, reorder or remove only a few constructs at a time.",
            )

    def _lay_out(self, breadth: Breadth, free: int) -> _Layout:
        places: dict[Grant, _Place] = {}
        for need in self._needs.values():
            places |= {grant: (need, index) for index, grant in enumerate(need.grants(need.stack.resolve, breadth))}
        policies = [
            policy
            for wave in self._waves(places)
            for stack, grants in _grouped(wave, lambda grant: places[grant][0].stack).items()
            for policy in packing.pack(grants, self._longest(stack))
        ]
        fullest = sorted(range(len(policies)), key=lambda index: -policies[index][0])[:free]
        managed = [policies[index][1] for index in sorted(fullest)]
        shared = set(itertools.chain(*managed))
        left = _grouped([grant for grant in places if grant not in shared], lambda grant: places[grant][0])
        return _Layout(
            breadth,
            [[places[grant] for grant in grants] for grants in managed],
            {need: [places[grant][1] for grant in grants] for need, grants in left.items()},
            sum(self._size(need, grants) for need, grants in left.items()),
        )

    def _waves(self, places: dict[Grant, _Place]) -> list[list[Grant]]:
        graphs = {need: self.graph(need.stack) for need in self._needs.values()}
        users = {need: set(map(node_of, need.users)) for need in graphs}
        for need, graph in graphs.items():
            graph.order(need.users[0], after_start_of=need.scope)
        return [
            wave
            for graph, grants in _grouped(list(places), lambda grant: graphs[places[grant][0]]).items()
            for wave in packing.waves(
                {grant: graph.named_by(grant.statement, places[grant][0].stack) for grant in grants},
                {grant: users[places[grant][0]] for grant in grants},
                graph.from_,
            )
        ]

    def _apply(self, layout: _Layout) -> None:
        def statements(places: list[_Place], resolve: Resolve, *, is_shared: bool) -> list[Any]:
            grants = {need: need.grants(resolve, layout.breadth) for need in dict(places)}
            chosen = [grants[need][index] for need, index in places]
            return packing.merge(chosen if is_shared else (Grant(each.statement) for each in chosen))

        for stack, policies in _grouped(layout.managed, lambda places: places[0][0].stack).items():
            for number, places in enumerate(policies, start=1):
                document = functools.partial(statements, places, is_shared=True)
                policy = documents.attach_managed(stack, f"{_MANAGED_ID}{number}", self._role, document)
                for need in dict(places):
                    _depend(need.users, [policy])
        dropped: dict[Stack, list[CfnResource]] = defaultdict(list)
        for need in self._needs.values():
            if need in layout.inline:
                places = [(need, index) for index in layout.inline[need]]
                documents.set_document(need.policy, functools.partial(statements, places, is_shared=False))
                _depend(need.users, [need.policy])
                continue
            dropped[need.stack].append(documents.l1(need.policy))
            need.scope.node.try_remove_child(need.policy.node.id)
            # A job definition is outside its construct, and waited for that one's dependencies through the policy.
            own = {each.node.path for each in need.users[0].node.scopes}
            outside = [each for each in need.scope.node.scopes if each.node.path not in own]
            _depend(need.users[:1], [needed for each in outside for needed in each.node.dependencies])
        for stack, resources in dropped.items():
            remove_dependencies(list(self.graph(stack).resources(stack).values()), resources)

    def _taken(self) -> tuple[int, int]:
        """The inline characters and the managed policies that the role has, apart from the constructs' own."""
        stack = Stack.of(self._provider)
        graph, role_name = self.graph(stack), stack.resolve(self._role.role_name)
        ours = [*self._fixed.values(), *(need.policy for need in self._needs.values())]
        inline = [stack.resolve(documents.l1(each).policy_document) for each in self._fixed.values()]
        counted, managed = {node_of(documents.l1(each)) for each in ours}, 0
        for name, resource in graph.resources(stack).items():
            is_role = role_name == {"Ref": name}
            is_policy = isinstance(resource, iam.CfnPolicy | iam.CfnManagedPolicy)
            if not (is_role or (is_policy and node_of(resource) not in counted)):
                continue
            _, properties = graph.describe(stack, name) or ("", {})
            if is_role:
                inline += [each.get("policyDocument") for each in properties.get("policies", [])]
                managed += len(properties.get("managedPolicyArns", []))
            elif role_name in properties.get("roles", []):
                inline += [properties["policyDocument"]] if isinstance(resource, iam.CfnPolicy) else []
                managed += isinstance(resource, iam.CfnManagedPolicy)
        return sum(map(limits.size, map(self._longest(stack), inline))), managed

    def _in_place(self) -> int:
        """The characters of the provider's own policies. They keep their ids, so no old one ever stands beside them."""
        stack = Stack.of(self._provider)
        own = stack.resolve([documents.l1(each).policy_document for each in (self._base, *self._fixed.values())])
        return sum(map(limits.size, map(self._longest(stack), own)))

    def _size(self, need: _Need, grants: list[Grant]) -> int:
        statements = packing.merge(Grant(each.statement) for each in grants)
        return limits.size(self._longest(need.stack)(permissions.document(statements)))

    def _longest(self, stack: Stack) -> Callable[[Any], Any]:
        return functools.partial(limits.at_longest, lookup=functools.partial(self.graph(stack).describe, stack))


def _depend(users: Sequence[CfnResource], needed: Sequence[object]) -> None:
    for user in users if needed else ():
        tree_node(user).add_dependency(*cast(Sequence[Construct], needed))


def _grouped(items: Sequence[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
