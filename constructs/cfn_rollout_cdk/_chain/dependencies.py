"""What a stack's resources wait for, looked up only as far back from the chains as it leads."""

import functools
from collections.abc import Collection, Iterable, Mapping

from aws_cdk import CfnResource
from constructs import Construct

from cfn_rollout.runtime.chain.guards import names_in
from cfn_rollout_cdk._synth import Resolve, path_of, properties_of, scope_of, tree_node


def upstream(
    start: Iterable[str], resources: Mapping[str, CfnResource], expanded: Collection[str], resolve: Resolve
) -> dict[str, set[str]]:
    """By logical id. The properties of those in `expanded` are the expander's to read. Raw overrides are not seen."""
    ids = {path_of(resource): name for name, resource in resources.items()}

    @functools.cache
    def within(path: str) -> set[str]:
        return {name for each, name in ids.items() if f"{each}/".startswith(f"{path}/")}

    @functools.cache
    def inherited(construct: Construct | None) -> set[str]:
        """CDK hands a construct's dependencies to its resources only after the last aspect."""
        if construct is None:
            return set()
        own = (within(path_of(each)) for each in tree_node(construct).dependencies)
        return inherited(scope_of(construct)).union(*own)

    found: dict[str, set[str]] = {}
    pending = set(start)
    while pending := (pending & resources.keys()) - found.keys():
        resource = resources[name := pending.pop()]
        explicit = {ids[path] for path in map(path_of, resource.obtain_dependencies()) if path in ids}
        named = set() if name in expanded else names_in(resolve(properties_of(resource)))
        found[name] = explicit | named | inherited(resource)
        pending |= found[name]
    return found
