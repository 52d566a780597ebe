"""One chain's resources as constructs. Their paths give the logical ids, and so are a stored format."""

from collections.abc import Callable, Mapping
from typing import Any

from aws_cdk import CfnResource, IResolvable
from constructs import Construct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_BASELINE, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout_cdk._chain.adopted_group import AdoptedGroup
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, late
from cfn_rollout_cdk.provider import IRolloutProvider

LAST_LINK = "LastLink"
SHORTEST_LINK = 60


class Generated(CfnResource):
    """A resource that is made before the expander has said which properties it has."""

    def __init__(self, scope: Construct, id: str, type: str, condition_of: CfnResource | None) -> None:
        self.values: dict[str, IResolvable] = {}
        super().__init__(scope, id, type=type)
        if condition := condition_of and condition_of.cfn_options.condition:
            self.cfn_options.condition = condition

    @property
    def _cfn_properties(self) -> Mapping[str, Any]:
        return self.values


class ChainResources:
    """The first link, the last and the baseline exist from the start. Any other is made when it is first asked for.

    A declared group's baseline and guards are its children. So a renamed group gets fresh ones, and they do not take
    on the chain's dependencies, which may come after the group.
    """

    def __init__(
        self,
        scope: Construct,
        properties: Mapping[str, Any],
        hours: float | None,
        provider: IRolloutProvider,
        statements: documents.Statements,
        reads: Callable[[Resolve], list[permissions.Statement]],
        adopted: AdoptedGroup | None,
    ) -> None:
        self.scope, self.provider, self.adopted, self._statements = scope, provider, adopted, statements
        self._properties, self._hours = properties, hours
        # What the resources ahead of the links read too.
        self.reads = reads
        # Whether the app has asked for one of the last link's versions.
        self.is_read = False
        # The cluster in whose groups it may move nodes.
        self.drained_cluster: str | None = None
        # The cluster whose agent it may ask.
        self.watched_cluster: str | None = None
        self._group: CfnResource | None = adopted.group if adopted else None
        self._guard_scope = Construct(self._group, "RolloutGuards") if self._group else scope
        self._links: dict[int, Generated] = {}
        self._guards: dict[int, Generated] = {}
        self.first = self.link(1)
        self.last = self.first if hours and hours <= 1 else Generated(scope, LAST_LINK, NODEGROUP_UPDATE, self._group)
        self.baseline = adopted and Generated(adopted, "Resource", NODEGROUP_BASELINE, self._group)
        # The resource that would carry the key in a template.
        self.owner = self._group or self.first
        # CDK imports another stack's value only if it meets the token in a resource, and the expander returns none.
        self.first.values["References"] = late(self._show_references)
        self._served: set[Generated] = set()
        self.serve()

    def link(self, number: int) -> Generated:
        if number not in self._links:
            self._links[number] = Generated(self.scope, f"Link{number}", NODEGROUP_UPDATE, self._group)
        return self._links[number]

    def guard(self, number: int) -> Generated:
        if number not in self._guards:
            self._guards[number] = Generated(self._guard_scope, f"Guard{number}", NODEGROUP_GUARD, self._group)
        return self._guards[number]

    @property
    def links(self) -> list[Generated]:
        return list(dict.fromkeys([*self._links.values(), self.last]))

    @property
    def before_group(self) -> list[Generated]:
        return [*([self.baseline] if self.baseline else []), *self._guards.values()]

    @property
    def askers(self) -> list[Generated]:
        """Those that ask an agent, or come before all others that do."""
        return [self.first, *self._guards.values()]

    def serve(self) -> None:
        """Gives each new resource its token and its rights."""
        # The links' policy names the group, and so comes too late for what precedes that.
        earlier = (self.adopted, self.adopted.statements) if self.adopted else (self.scope, self._statements)
        for row, (scope, statements) in ((self.links, (self.scope, self._statements)), (self.before_group, earlier)):
            if new := [each for each in row if each not in self._served]:
                self.provider._serve(new, scope, statements)
                self._served.update(new)

    def owner_body(self, resolve: Resolve) -> dict[str, Any]:
        """As a template for the transform would have it."""
        given = resolve(self._properties)
        settings = resolve({"ServiceToken": self.provider.service_token, "Hours": self._hours})
        if self.adopted:
            own, settings = self.adopted.as_written(resolve), {**given, **settings}
        else:
            own = given
        return {"Type": NODEGROUP if self.adopted else NODEGROUP_UPDATE, "Properties": own, "Metadata": {KEY: settings}}

    def _show_references(self, resolve: Resolve) -> None:
        self.owner_body(resolve)
