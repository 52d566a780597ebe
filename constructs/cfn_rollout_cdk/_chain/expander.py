"""Runs the transform's expand() on a stack at synth, and gives its answer to the constructs.

It runs three times, since CDK settles a stack in steps:
1. After the app's aspects, with no limit on resources. The provider's policies are then laid out around the result.
2. After that, to take away what does not fit.
3. When CDK has turned other stacks' values into imports, for the properties that the template gets.
"""

import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from aws_cdk import Annotations, CfnResource, Stack
from constructs import Construct, IConstruct

from cfn_rollout.runtime.chain.guards import MOST_RESOURCES, names_in
from cfn_rollout.runtime.chain.layout import Ids
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.resource_types import CLUSTERS, NODEGROUP_PREFLIGHT
from cfn_rollout.runtime.transform import clusters, order
from cfn_rollout.runtime.transform.expand import Expansion, expand
from cfn_rollout.runtime.transform.ids import preflight_id
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout_cdk import _synth
from cfn_rollout_cdk._chain import dependencies
from cfn_rollout_cdk._chain.resources import SHORTEST_LINK, ChainResources, Generated
from cfn_rollout_cdk._iam.by_cluster import Use
from cfn_rollout_cdk.provider import POLICY_ROUND, IRolloutProvider

_ID = "CfnRolloutExpander"
# CDK adds these after the last aspect: its metadata, and a role, a function and a resource each to write and to
# read references between regions.
_METADATA_RESOURCES = 1
_CROSS_REGION_RESOURCES = 6


class Expander(Construct):
    """One for each stack, whose chains share its room."""

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack, _ID)
        self._stack = stack
        self._chains: list[ChainResources] = []
        self.agents: list[Construct] = []
        self._preflights: dict[tuple[CfnResource, IRolloutProvider], Generated] = {}
        self._declared: dict[str, CfnResource] = {}
        self._ids: dict[CfnResource, str] = {}
        self._most_resources = sys.maxsize
        self._expansion = Expansion({"Resources": {}})
        self._errors: list[str] = []
        self._is_drafted = self._is_stale = False
        _synth.after_aspects(stack, f"{_ID}Draft", self._draft)
        _synth.after_aspects(stack, f"{_ID}Fit", self._fit, rounds=POLICY_ROUND + 1)
        _synth.validate(self, self._finish)

    @staticmethod
    def of(stack: Stack) -> "Expander":
        found = stack.node.try_find_child(_ID)
        return found if isinstance(found, Expander) else Expander(stack)

    def add(self, chain: ChainResources) -> None:
        if self._is_drafted:
            raise ValueError(f"{chain.scope.node.path} is made after its stack's chains were laid out. Make it sooner.")
        self._chains.append(chain)

    def _id_of(self, resource: CfnResource) -> str:
        if resource not in self._ids:
            self._ids[resource] = self._stack.resolve(_synth.id_token_of(resource))
        return self._ids[resource]

    def _ids_for(self, chain: ChainResources) -> Ids:
        return Ids(
            baseline=self._id_of(chain.baseline) if chain.baseline else None,
            guard=lambda number: self._id_of(chain.guard(number)),
            link=lambda number: self._id_of(chain.link(number)),
            last_link=self._id_of(chain.last),
            preflight=functools.partial(self._preflight, chain.provider),
            shortest_link=SHORTEST_LINK,
        )

    def _preflight(self, provider: IRolloutProvider, cluster_id: str, service_token: object) -> str:
        cluster = self._declared[cluster_id]
        if (cluster, provider) not in self._preflights:
            name = preflight_id(cluster_id, service_token)
            if self._is_drafted:
                return name
            self._preflights[cluster, provider] = Generated(self, name, NODEGROUP_PREFLIGHT, cluster)
            self._preflights[cluster, provider].override_logical_id(name)
        return self._id_of(self._preflights[cluster, provider])

    def _draft(self) -> None:
        self._reshape()
        self._is_drafted = True
        for chain in self._chains:
            chain.serve()
            if chain.watched_cluster:
                _synth.tree_node(chain.first).add_dependency(*self.agents)
            chain.provider._let_read(chain.reads(self._stack.resolve))
            if chain.adopted and chain.baseline and not self._errors:
                chain.adopted.rewire(chain.baseline, self._properties(chain.owner))
        for provider in dict.fromkeys(chain.provider for chain in self._chains):
            own = [chain for chain in self._chains if chain.provider is provider]
            drains = [Use([each.first], each.drained_cluster) for each in own if each.drained_cluster]
            watches = [Use(each.askers, each.watched_cluster) for each in own if each.watched_cluster]
            provider._grant_by_cluster(self._stack, drains, watches)
        watched = {self._id_of(chain.owner) for chain in self._chains if chain.watched_cluster}
        for (cluster, provider), preflight in self._preflights.items():
            asks_agent = not watched.isdisjoint(self._properties(preflight).get("Groups", ()))
            provider._serve_before_cluster(preflight, clusters.name_of(_outline(cluster)), asks_agent=asks_agent)

    def _fit(self) -> None:
        regions = {stack.region for stack in _stacks_in(self.node.root) if _synth.is_known(stack.region)}
        self._most_resources = MOST_RESOURCES - _METADATA_RESOURCES - _CROSS_REGION_RESOURCES * (len(regions) > 1)
        self._reshape()
        scopes = {self._id_of(chain.owner): chain.scope for chain in self._chains}
        for warning in self._expansion.warnings:
            Annotations.of(scopes[str(warning.path[1])]).add_warning_v2("cfn-rollout:fewerGuards", warning.message)

    def _finish(self) -> list[str]:
        """Validations run between the imports and the template."""
        self._expand()
        return self._errors

    def _reshape(self) -> None:
        """Makes the constructs and their dependencies those of a new expansion."""
        self._declared = _synth.by_logical_id(self._stack)
        self._expand()
        if self._errors:
            return
        wanted = self._expansion.template["Resources"]
        if dropped := [each for each in self._generated() if self._id_of(each) not in wanted]:
            _synth.remove_dependencies(list(self._declared.values()), dropped)
            for each in dropped:
                each.node.scopes[-2].node.try_remove_child(each.node.id)
        kept = {self._id_of(each): each for each in self._generated() if each not in dropped}
        for name, resource in kept.items():
            for key in (each for each in wanted[name]["Properties"] if each != "ServiceToken"):
                resource.values[key] = _synth.when_rendered(functools.partial(self._value, resource, key), self._expire)
        for name, body in wanted.items():
            for needed in order.listed(body):
                _synth.add_dependency_alone(kept.get(name) or self._declared[name], kept[needed])

    def _expand(self) -> None:
        self._is_stale, resolve = False, self._stack.resolve
        known = [*(chain.owner for chain in self._chains), *self._generated()]
        self._ids = dict(zip(known, resolve(list(map(_synth.id_token_of, known))), strict=True))
        owners = {self._id_of(chain.owner): chain for chain in self._chains}
        bodies = {name: chain.owner_body(resolve) for name, chain in owners.items()}
        generated = {self._id_of(each): each for each in self._generated()}
        others = {name: _outline(each) for name, each in self._declared.items() if not isinstance(each, Generated)}
        for name in (*owners, *(name for name, body in others.items() if body["Type"] in CLUSTERS)):
            (bodies.get(name) or others[name]).update(_attributes(self._declared[name], resolve))
        expanded = {*owners, *generated}
        options = Options(
            ids={name: self._ids_for(chain) for name, chain in owners.items()},
            dependencies=dependencies.upstream(expanded | names_in(bodies), self._declared, expanded, resolve),
            read_for_versions=[self._id_of(chain.last) for chain in self._chains if chain.is_read],
            time_setting="timeout",
            most_resources=self._most_resources,
            guards_precede_named_groups=False,
        )
        try:
            self._expansion, self._errors = expand({"Resources": others | bodies}, options=options), []
        except Invalid as refusal:
            self._errors = [str(refusal)]

    def _generated(self) -> list[Generated]:
        in_chains = (each for chain in self._chains for each in (*chain.before_group, *chain.links))
        return [*in_chains, *self._preflights.values()]

    def _expire(self) -> None:
        self._is_stale = True

    def _value(self, resource: CfnResource, key: str) -> object:
        # CDK renders a nested stack for its hash before any validation.
        if self._is_stale:
            self._expand()
        return self._properties(resource).get(key)

    def _properties(self, resource: CfnResource) -> Mapping[str, Any]:
        return plain_map(self._expansion.template["Resources"].get(self._id_of(resource), {}).get("Properties"))


def _outline(resource: CfnResource) -> dict[str, Any]:
    """Of a resource outside the chains, the expander reads only the type, and a cluster's name."""
    if (kind := _synth.type_of(resource)) not in CLUSTERS:
        return {"Type": kind}
    return {"Type": kind, "Properties": _synth.capitalised(resource.stack.resolve(_synth.properties_of(resource)))}


def _attributes(resource: CfnResource, resolve: _synth.Resolve) -> dict[str, str]:
    """Those beside its properties that the expander reads, as a template has them."""
    options = resource.cfn_options
    policies = {"DeletionPolicy": options.deletion_policy, "UpdateReplacePolicy": options.update_replace_policy}
    found = {name: policy.name.title().replace("_", "") for name, policy in policies.items() if policy}
    condition = options.condition
    return found | ({"Condition": resolve(condition.logical_id)} if condition else {})


def _stacks_in(scope: IConstruct) -> Iterator[Stack]:
    for child in scope.node.children:
        yield from [child] if isinstance(child, Stack) else _stacks_in(child)
