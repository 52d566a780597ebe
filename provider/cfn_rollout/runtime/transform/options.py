"""What a caller tells the expander beside the template. All but the parameters are for the Python constructs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from cfn_rollout.runtime.chain.guards import MOST_RESOURCES
from cfn_rollout.runtime.chain.layout import Ids
from cfn_rollout.runtime.parameters import Values


@dataclass(frozen=True)
class Options:
    # One that is left out has its default. With None, no value is known.
    parameters: Values | None = field(default_factory=dict)
    # What messages call Hours.
    time_setting: str = "Hours"
    # By the resource that carries the key. Others get the transform's.
    ids: Mapping[str, Ids] = field(default_factory=dict)
    # What resources wait for beyond what the template shows, generated ones too. It only keeps cycles out.
    dependencies: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Links whose version attributes are read where the template does not show it.
    read_for_versions: Collection[str] = ()
    # Guards and pre-flight checks are added up to this total.
    most_resources: int = MOST_RESOURCES
    # Whether the guards of a link that carries the key go before its group, if the template declares that.
    guards_precede_named_groups: bool = True
