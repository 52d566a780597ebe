"""A digest of all that synth can see of a job definition, so that it changes whenever a deploy makes a revision."""

import functools
import json
from typing import Any

from aws_cdk import Annotations, CfnResource, Stack, Stage

from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.intrinsics import targets
from cfn_rollout_cdk._synth import by_logical_id, properties_of


class Fingerprints:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.of = functools.cache(self._of)

    @functools.cached_property
    def _resources(self) -> list[dict[str, CfnResource]]:
        return [by_logical_id(each) for each in self._stage.node.find_all() if isinstance(each, Stack)]

    def _of(self, definition: CfnResource) -> str:
        """What it refers to counts too: a role that is replaced changes the definition, but not its text."""
        seen: dict[str, Any] = {}
        pending, parameters = [definition], set[str]()
        while pending:
            resource = pending.pop()
            if resource.node.path not in seen:
                properties = seen[resource.node.path] = resource.stack.resolve(properties_of(resource))
                for name in {name for name, _ in targets(properties) if not name.startswith("AWS::")}:
                    named = [each[name] for each in self._resources if name in each]
                    pending += named
                    parameters |= set() if named or resource is not definition else {name}
        unseen = [*sorted(parameters), *["an SSM value"] * ("{{resolve:ssm:" in json.dumps(seen[definition.node.path]))]
        if unseen:
            Annotations.of(definition).add_warning_v2(
                "cfn-rollout:unseenRevision",
                f"Another stack reads this definition's revision, and will not follow one that only a change of "
                f"{', '.join(unseen)} makes. Give it unversioned_arn, or deploy with --force.",
            )
        return digest(seen, 16)
