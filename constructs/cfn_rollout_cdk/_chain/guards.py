"""The guards in front of a chain, and the count that keeps their stack within CloudFormation's limit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from aws_cdk import Annotations, CfnResource, IResolvable, Stack
from constructs import Construct, IConstruct

from cfn_rollout.runtime.chain import guards as layout
from cfn_rollout.runtime.nodegroup.snapshot import HOLDS_SIZES
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.resource_types import NODEGROUP_GUARD
from cfn_rollout_cdk._chain.baseline import Baseline
from cfn_rollout_cdk._synth import (
    Resolve,
    add_dependency,
    after_aspects,
    by_logical_id,
    capitalised,
    is_known,
    late,
    properties_of,
    remove_dependencies,
    remove_dependency,
    resources_in,
)

_LIMIT_ID = "CfnRolloutResourceLimit"
_NAMES = ("ClusterName", "NodegroupName")
# CDK adds these after the last aspect: its metadata, and a role, a function and a resource each to write and to
# read references between regions.
_METADATA_RESOURCES = 1
_CROSS_REGION_RESOURCES = 6


class Guards:
    """One for each hour, until the stack turns out to have no room for them all.

    Those of a declared group are its children, like its baseline. As children of the chain they would take on the
    chain's dependencies, which may come after the group.
    """

    def __init__(
        self, chain: Construct, ids: Sequence[str], link: Mapping[str, Any], baseline: Baseline | None
    ) -> None:
        group, self._baseline = baseline.group if baseline else None, baseline
        self._chain, self._hours, self._link, self._group = chain, len(ids), link, group
        self._scope = Construct(group, "RolloutGuards") if group else chain
        self._limit = _ResourceLimit.of(Stack.of(chain))
        self._limit.rows.append(self)
        names = {"NodegroupLogicalId": group.logical_id} if group else {name: link[name] for name in _NAMES}
        self.resources: list[CfnResource] = []
        triggers: object = late(self._first_triggers)
        for id in ids:
            properties = {**names, "Triggers": triggers, "ServiceTimeout": LONGEST_TIMEOUT}
            guard = CfnResource(self._scope, id, type=NODEGROUP_GUARD, properties=properties)
            self.resources.append(guard)
            triggers = guard.get_att("Snapshot")
        if condition := group and group.cfn_options.condition:
            for guard in self.resources:
                guard.cfn_options.condition = condition
        self._precede_group()

    def link_triggers(self) -> IResolvable:
        def triggers(resolve: Resolve) -> object:
            snapshot = self.resources[-1].get_att("Snapshot") if self.resources else None
            return layout.link_triggers(
                snapshot, self._link.get("Triggers"), holds_sizes=not snapshot and self._holds_sizes(resolve)
            )

        return late(triggers)

    def _holds_sizes(self, resolve: Resolve) -> bool:
        return bool(self._baseline and self._baseline.held_sections(resolve))

    def shrink(self, count: int) -> None:
        self.resources, dropped = self.resources[:count], self.resources[count:]
        if not dropped:
            return
        for guard in dropped:
            self._scope.node.try_remove_child(guard.node.id)
        self._precede_group()
        message = layout.too_few(count, self._hours)
        Annotations.of(self._chain).add_warning_v2("cfn-rollout:fewerGuards", message)

    def watched(self, resolve: Resolve) -> dict[str, Any]:
        """Whatever can start an update of the group. The guard's own properties name the group."""
        link = resolve({name: value for name, value in self._link.items() if name not in _NAMES})
        if self._group is None:
            return {"Link": link}
        return {"Group": capitalised(resolve(properties_of(self._group))), "Link": link}

    def _precede_group(self) -> None:
        if self._group and self.resources:
            add_dependency(self._group, self.resources[-1])
            # CDK gives that dependency to the group's children too, and the baseline is one.
            for child in resources_in(self._group):
                remove_dependency(child, self.resources[-1])

    def _first_triggers(self, resolve: Resolve) -> object:
        watched = self.watched(resolve)
        if self._group is None:
            return watched
        group_id, needs = resolve(self._group.logical_id), self._limit.dependencies(resolve)
        # This spares most stacks the search.
        before_group = layout.names_in(watched["Group"])
        cluster = watched["Group"].get("ClusterName")
        marker = layout.preflight_marker(self._limit.types(), names_resource=self._limit.is_resource(cluster))
        marker |= {HOLDS_SIZES: "true"} if self._holds_sizes(resolve) else {}
        return layout.usable_part(
            {**watched, **marker}, lambda name: name not in before_group and layout.depends_on(name, group_id, needs)
        )


class _ResourceLimit(Construct):
    """Knows all guards of a stack, and at synth takes away those that do not fit."""

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack, _LIMIT_ID)
        self._stack = stack
        self.rows: list[Guards] = []
        self._by_id: dict[str, CfnResource] = {}
        self._first_guards: dict[CfnResource, Guards] = {}
        self._needs: dict[str, set[str]] = {}
        self._types: set[str] = set()
        # A round after the provider has settled how many policies there are.
        after_aspects(stack, _LIMIT_ID, self._fit, rounds=2)

    @staticmethod
    def of(stack: Stack) -> "_ResourceLimit":
        found = stack.node.try_find_child(_LIMIT_ID)
        return found if isinstance(found, _ResourceLimit) else _ResourceLimit(stack)

    def _fit(self) -> None:
        counts = [len(row.resources) for row in self.rows]
        resources = list(resources_in(self._stack))
        room = layout.MOST_RESOURCES - self._added_later() - (len(resources) - sum(counts))
        shares = list(zip(self.rows, layout.share(counts, room), strict=True))
        if dropped := [guard for row, count in shares for guard in row.resources[count:]]:
            remove_dependencies(resources, dropped)
            for row, count in shares:
                row.shrink(count)
        # CDK adds constructs' dependencies only now, so what was learnt before is incomplete.
        self._by_id, self._needs, self._types = {}, {}, set()

    def dependencies(self, resolve: Resolve) -> Callable[[str], set[str]]:
        """Gives the logical ids that a resource names or depends on. CDK does not show those in raw overrides."""

        def look_up(name: str) -> set[str]:
            self._look_up_ids()
            if (resource := self._by_id.get(name)) is None:
                return set()
            # All that a first guard might hold, so that two groups which watch each other make no cycle.
            row = self._first_guards.get(resource)
            values = row.watched(resolve) if row else resolve(properties_of(resource))
            explicit = [each.logical_id for each in resource.obtain_dependencies() if isinstance(each, CfnResource)]
            return layout.names_in(values) | set(resolve(explicit))

        def needs(name: str) -> set[str]:
            if name not in self._needs:
                self._needs[name] = look_up(name)
            return self._needs[name]

        return needs

    def types(self) -> Iterator[str]:
        """Of the stack's resources. They are read only when needed, and once."""
        self._types = self._types or {each.cfn_resource_type for each in resources_in(self._stack)}
        yield from self._types

    def is_resource(self, value: object) -> bool:
        """Whether a resolved value refers to a resource of the stack."""
        if names := layout.names_in(value):
            self._look_up_ids()
        return any(name in self._by_id for name in names)

    def _look_up_ids(self) -> None:
        if not self._by_id:
            self._by_id = by_logical_id(self._stack)
            self._first_guards = {row.resources[0]: row for row in self.rows if row.resources}

    def _added_later(self) -> int:
        regions = {stack.region for stack in _stacks_in(self.node.root) if is_known(stack.region)}
        return _METADATA_RESOURCES + (_CROSS_REGION_RESOURCES if len(regions) > 1 else 0)


def _stacks_in(scope: IConstruct) -> Iterator[Stack]:
    for child in scope.node.children:
        yield from [child] if isinstance(child, Stack) else _stacks_in(child)
