"""The verdict on each control plane, and on each compute environment."""

from collections.abc import Mapping, Sequence

from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import ControlPlanePlan, EnvironmentPlan
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.checks import constraints
from cfn_rollout.runtime.resource_types import CLUSTERS, COMPUTE_ENVIRONMENT
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.stack import StackEvent
from cfn_rollout.sandbox.cloudformation.types.compute_environment import Effect


def control_planes(box: Sandbox, read: Inputs, in_doubt: Mapping[str, str]) -> dict[str, ControlPlanePlan]:
    found = {}
    for logical_id, resource in read.deployed.resources.items():
        name = resource.physical_id
        if resource.type not in CLUSTERS or not (live := read.account.control_planes.get(name)):
            continue
        if name not in box.eks.clusters:
            found[name] = ControlPlanePlan(live.minor, None, is_deleted=True)
        elif (minor := box.eks.cluster(name).version) != live.minor:
            groups = {
                each: box.eks.group(each).values["version"]
                for each in box.eks.group_names
                if each.startswith(f"{name}/")
            }
            behind = {each: own for each, own in sorted(groups.items()) if versions.is_below(own, minor)}
            too_far = [each for each, own in behind.items() if constraints.is_too_far_behind(own, minor)]
            reasons = [
                f"{each} would be more than {constraints.MOST_SKEW} minors behind. Upgrade it first."
                for each in too_far
            ]
            found[name] = ControlPlanePlan(live.minor, minor, behind, reasons=reasons)
        elif logical_id in in_doubt:
            found[name] = ControlPlanePlan(live.minor, None, reasons=[in_doubt[logical_id]])
    return found


def compute_environments(
    box: Sandbox, events: Sequence[StackEvent], in_doubt: Mapping[str, str], read: Inputs
) -> dict[str, EnvironmentPlan]:
    deployed = [name for name, each in read.deployed.resources.items() if each.type == COMPUTE_ENVIRONMENT]
    deleted = {event.logical_id for event in events if event.status == "DELETE_COMPLETE"}
    found = {name: EnvironmentPlan(False, [f"if at all: {in_doubt[name]}"]) for name in deployed if name in in_doubt}
    found |= {name: EnvironmentPlan(True, ["it leaves the template"]) for name in deployed if name in deleted}
    for edit in reversed(box.compute_environments.edits):
        warnings = [text for _, name, text in box.compute_environments.warnings if name == edit.logical_id]
        reasons = [f"a change of {', '.join(edit.properties)}", *dict.fromkeys(warnings)]
        found[edit.logical_id] = EnvironmentPlan(edit.effect is Effect.REPLACED, reasons)
    return found
