"""What a deploy is given: its own request, and the region that it shares with other stacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceType, Stack
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.templates import nested


@dataclass(frozen=True)
class DeployRequest:
    template: Template
    tags: Mapping[str, str] = field(default_factory=dict)
    # As if one more resource, which depends on all others, failed.
    fail_at_end: bool = False
    cancel_after: float | None = None
    disable_rollback: bool = False
    # With it, rollback-stack is refused.
    is_express: bool = False
    # The template before any transform.
    submitted: Mapping[str, Any] = field(default_factory=dict)
    # The templates of its nested stacks, by location.
    children: Mapping[str, nested.TemplateFile] = field(default_factory=dict)


@dataclass(frozen=True)
class Region:
    """What stacks share."""

    clock: Clock
    behaviour: AwsBehaviour
    stacks: list[Stack]
    type_of: Callable[[Stack, Deployed], ResourceType]
    assume: Callable[[str], None]
    clean_up_children: Callable[[Stack], Process[None]]
