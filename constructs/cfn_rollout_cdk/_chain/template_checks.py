"""Runs `check`'s rules for a roll at synth. Only the finished template shows raw overrides and every dependency."""

import functools
import json
from pathlib import Path
from typing import cast

import aws_cdk as cdk
import jsii
from constructs import Construct

from cfn_rollout.lint import user_data
from cfn_rollout.lint.nodegroups import constraints, drains, followers, gates, nodes
from cfn_rollout.templates.model import Finding, Model
from cfn_rollout_cdk._chain.plugin import Plugin


def finished_template(stack: cdk.Stack) -> Model:
    return _model(Path(cast(cdk.Stage, cdk.Stage.of(stack)).outdir, stack.template_file).read_bytes())


@functools.lru_cache(maxsize=1)
def _model(content: bytes) -> Model:
    return Model(json.loads(content))


@functools.lru_cache(maxsize=1)
def _findings(model: Model) -> dict[str, list[Finding]]:
    """By severity. All chains of a stack share one search."""
    refused = [*constraints.refused_templates(model), *constraints.refused_groups(model)]
    # A deployed group that gets no edits of its launch template may live with a faulty one.
    is_sure = not any(constraints.edits_that_never_arrive(model))
    return {
        "error": [
            *(refused if is_sure else ()),
            *gates.misplaced_latest(model),
            *followers.other_families(model),
            *gates.circular_alarms(model),
            *nodes.impossible_versions(model),
            *user_data.unreadable(model),
        ],
        "warning": [
            *(() if is_sure else refused),
            *constraints.doubtful_templates(model),
            *constraints.doubtful_groups(model),
            *constraints.edits_that_never_arrive(model),
            *gates.late_alarms(model),
            *followers.empty_canaries(model),
            *drains.short_drains(model),
            *nodes.running_capacity_blocks(model),
            # A deployed group may have such a label, and must stay deployable.
            *nodes.refused_labels(model),
            *nodes.doubtful_labels(model),
            *user_data.doubtful(model),
        ],
    }


@jsii.implements(cdk.IPolicyValidationPlugin)
class RollChecks(Plugin):
    """Reports what concerns one chain, its group and that group's launch template."""

    def __init__(self, chain: Construct, first_link: cdk.CfnResource) -> None:
        super().__init__("Roll", chain)
        self._link = first_link

    def validate(self, context: cdk.IPolicyValidationContext) -> cdk.PolicyValidationPluginReport:
        stack = self._link.stack
        model = finished_template(stack)
        link = model.resources.get(stack.resolve(self._link.logical_id))
        group = model.group_of(link) if link else None
        own = {each.id for each in (link, group, group and model.launch_template_of(group)) if each}
        found = [(level, *each) for level, all_ in _findings(model).items() for each in all_ if each[0][1] in own]
        violations = [self._violation(level, text, ".".join(map(str, path[1:]))) for level, path, text in found]
        is_sound = all(severity != "error" for severity, *_ in found)
        return cdk.PolicyValidationPluginReport(success=is_sound, violations=violations)
