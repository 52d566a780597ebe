"""Why a gate stopped a deploy, or passed nothing. Pure."""

from collections.abc import Sequence

from cfn_rollout.runtime.nodegroup.aws.cloudwatch import AlarmState
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.protocol.answer import clip
from cfn_rollout.runtime.protocol.deadline import in_words

_MOST_ALARMS_QUOTED = 3


def alarmed(progress: Progress, alarms: Sequence[AlarmState]) -> str:
    quoted = [clip(str(each), 600) for each in alarms[:_MOST_ALARMS_QUOTED]]
    if others := alarms[_MOST_ALARMS_QUOTED:]:
        quoted.append(clip(f"Also firing or missing: {', '.join(each.name for each in others)}.", 600))
    is_under_way = progress.roll.running or progress.roll.done or progress.resumes_at
    where = f"This stopped the deploy. {progress.summary}" if is_under_way else f"{progress.group} was not changed."
    return f"{' '.join(quoted)} {where}{'' if is_under_way else _way_out(progress)}"


def _way_out(progress: Progress) -> str:
    record = progress.gate.record
    values = record.passed if record and record.gate == progress.goal.gate else {}
    passed = ", ".join(f"{name} {value}" for name, value in values.items() if value)
    back = f" Going back to what last passed ({passed}) needs no gate." if passed else ""
    return f" To roll out a fix while an alarm fires, take it off Alarms for that deploy.{back}"


def bake(seconds: int) -> str:
    return f"the bake of {in_words(seconds)} to end" if seconds else ""


def bake_cannot_fit(baking: float, allowed: float) -> str:
    return f"BakeMinutes: baking takes {in_words(baking)}, and this link, the last, has {in_words(allowed)}. Add links."


def not_recorded(cause: str) -> str:
    return (
        f"What passed the gate is not recorded, so every update of a version is gated. That needs eks:TagResource "
        f"on the group, and room for one tag. {cause}"
    )


def moved_on(live: Group) -> str:
    return f"{live.name} no longer runs what was baked, so that bake passed nothing."


def empty(live: Group, *, is_read: bool) -> str:
    cause = f"{live.name} has no nodes, so new versions cannot pass its gate"
    if is_read:
        return f"{cause}, and the stack reads them from it. Raise its MinSize to 1, and deploy again."
    return f"{cause}. Its attributes stay as they were."


def cannot_hand_on(live: Group, minor: str) -> str:
    return (
        f"{live.name} runs Kubernetes {live.minor}, so no release of {minor} can pass its gate. "
        f'Write Version: "{live.minor}" to go on with the upgrade, or AllowDowngrade: true to take the group back.'
    )
