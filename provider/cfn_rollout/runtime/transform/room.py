"""What gives way in a full stack: first the time that nobody asked for, and then guards."""

from collections.abc import Sequence
from dataclasses import replace

from cfn_rollout.runtime.chain import guards, timing
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.transform.chains import Chain
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.transform.settings import KEY

# A link and a guard.
_RESOURCES_PER_HOUR = 2


def shortened(found: Sequence[Chain], room: int) -> list[Chain]:
    """The chains under the highest common limit of hours with which their resources fit, or else under the lowest."""
    excess = sum(len(chain.new_ids) for chain in found) - room
    for limit in range(timing.DEFAULT_HOURS[-1], 0, -1):
        hours = [min(chain.hours, max(limit, chain.fewest_hours)) for chain in found]
        if _RESOURCES_PER_HOUR * (sum(chain.hours for chain in found) - sum(hours)) >= excess:
            break
    return [replace(chain, hours=each) for chain, each in zip(found, hours, strict=True)]


def spare(found: Sequence[Chain], declared: int, options: Options) -> int:
    """For the resources that a chain can do without."""
    needed = declared + sum(len(chain.new_ids) - len(chain.layout.guards) for chain in found)
    if needed > max(options.most_resources, guards.MOST_RESOURCES):
        message = (
            f"with its baselines and links the template would have {needed} resources, even without guards, and "
            f"CloudFormation takes {guards.MOST_RESOURCES}. Lower {options.time_setting}, or move groups to another "
            "stack."
        )
        raise Invalid([Problem(("Resources",), message)])
    return max(options.most_resources - needed, 0)


def guards_that_fit(found: Sequence[Chain], room: int) -> dict[str, list[str]]:
    counts = guards.share([len(chain.layout.guards) for chain in found], room)
    return {chain.owner: chain.layout.guards[:count] for chain, count in zip(found, counts, strict=True)}


def fewer_guards(chain: Chain, kept: Sequence[str]) -> Problem | None:
    message = guards.too_few(len(kept), len(chain.layout.guards))
    return (
        Problem(("Resources", chain.owner, "Metadata", KEY), message) if len(kept) < len(chain.layout.guards) else None
    )
