"""The phases, called directly: one row for each thing that they can decide."""

from dataclasses import dataclass, field, replace

import pytest

from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.aws.autoscaling import Capacity, NodeCount
from cfn_rollout.runtime.nodegroup.aws.cloudwatch import AlarmState
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.update import reconcile
from cfn_rollout.runtime.nodegroup.update.actions import Fail, Finish, Proceed, Refusal, Wait
from cfn_rollout.runtime.nodegroup.update.gate.phases import WriteRecord
from cfn_rollout.runtime.nodegroup.update.gate.record import GateRecord
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.handover import answers
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import steps
from cfn_rollout.runtime.nodegroup.update.roll.following import Start
from cfn_rollout.runtime.nodegroup.update.roll.state import Running
from cfn_rollout.runtime.nodegroup.update.rollback.state import FailedDeploy
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.phase import Operation

NAME, BEGAN, NOW = GroupName("prod", "web"), 1000, 1030
LIVE = Group(NAME, "ACTIVE", "AL2023_x86_64_STANDARD", "1.32", "1.32.3-20260101", "lt-1", "web", "1")
ON_2 = replace(LIVE, template_version="2")
TEMPLATE, MINOR = Goal(template_version="2"), Goal(minor="1.33")
BOTH = Goal(template_version="2", minor="1.33")
ALL = replace(BOTH, config=config.forward({"labels": {"tier": "green"}}, None))
BACK = Goal(
    template_version="1",
    merged=True,
    undone=FailedDeploy(template_version="2", began=500, attempted={"LaunchTemplateVersion": ["2"]}),
)
GATED = replace(ALL, alarms=("errors",), bake_seconds=600)
RETRIED = replace(TEMPLATE, drain_retries=1)
PATCH = Goal(release="1.32.9-20260901", wants_latest=True, recommended_for="1.32")
ROLLING = Running("u1", BEGAN, "template", "the roll to launch template version 2")
FORWARD_OPERATION, ROLLBACK_OPERATION = Operation("1", "forward"), Operation("1", "rollback")
A, B = LIVE.release, PATCH.release
ON_B = replace(LIVE, release=B)
RECORD = GateRecord.starting_from(LIVE.attributes, "gate", 1)
GATE = {"gate": "gate", "alarms": ("errors",), "bake_seconds": 600}


@dataclass
class Seen:
    live: Group | None = LIVE
    updates: tuple = ()
    plane: ControlPlane | None = field(default_factory=lambda: ControlPlane("1.33", is_busy=False))
    count: NodeCount | None = None
    alarm: str | None = "OK"
    is_same_template: bool = False
    shows_history: bool = True
    operation: Operation = FORWARD_OPERATION
    is_create: bool = False
    hands_over: bool = True
    holds_lock: bool = True
    time_limit: float = 4000
    # A step, and EKS's reply to it.
    refusal: tuple | None = None
    read: list = field(default_factory=list)

    def group(self):
        self.read.append("group")
        return self.live

    def update(self, update_id, group=None):
        self.read.append("update")
        return next((each for each in self.updates if each.id == update_id), None)

    def history(self):
        self.read.append("history")
        return UpdateHistory(self.updates) if self.shows_history else None

    def control_plane(self):
        self.read.append("control plane")
        return self.plane

    def launch_same_nodes(self, one, other):
        return one == other or self.is_same_template

    def nodes(self):
        self.read.append("nodes")
        return self.count

    def with_live_size(self, group):
        return group

    def capacity(self, group):
        return Capacity(3, 3, 3)

    def firing_since(self, alarm, since):
        return None

    def alarms(self, names):
        self.read.append("alarms")
        return [AlarmState(name, self.alarm, "5 errors") for name in names]


def roll(status, created=BEGAN + 1, errors="", version="2"):
    return (
        Update("u1", status, False, created, {"LaunchTemplateVersion": version}, errors, (errors.partition(":")[0],)),
    )


def at(goal, **more):
    """Each of `more` goes to the feature that has such a field."""
    progress = Progress(NAME, BEGAN, goal)
    parts = {name: getattr(progress, name) for name in ("roll", "gate", "handover")}
    own = {name: {key: more.pop(key) for key in vars(part) if key in more} for name, part in parts.items()}
    return replace(progress, **more, **{name: replace(part, **own[name]) for name, part in parts.items()})


def gated(goal, record=RECORD, **more):
    return at(replace(goal, **GATE), record=record, **more)


def decided(progress, seen):
    """As the executor does, it asks again after each Proceed."""
    action = reconcile.next_action(progress, seen, NOW)
    if isinstance(action, Start) and seen.refusal and action.step == seen.refusal[0]:
        action = action.if_refused(seen.refusal[1])
    return decided(action.progress, seen) if isinstance(action, Proceed) else action


def refused(goal, live=LIVE, **more):
    return steps.between(live, goal)[0], Refusal("No.", **more)


def in_words(action):
    if isinstance(action, Fail):
        return action.reason
    if isinstance(action, WriteRecord):
        return "/".join(action.progress.gate.record.passed.values())
    if isinstance(action, Start):
        return str(action.step)
    return action.progress.warnings_text if isinstance(action, Finish) else action.progress.summary


FORWARD = {
    "nothing to do": (at(Goal(template_version="1")), Seen(), Finish, ""),
    "the config goes first": (at(ALL), Seen(), Start, "the config change"),
    "the template before the minor": (at(BOTH), Seen(), Start, "the roll to launch template version 2"),
    "then the minor": (at(BOTH, done=("template",)), Seen(ON_2), Start, "the roll to Kubernetes 1.33"),
    "one roll if merged": (at(replace(BOTH, merged=True)), Seen(), Start, "version 2 and Kubernetes 1.33"),
    "the same nodes need no roll": (at(TEMPLATE), Seen(is_same_template=True), Finish, ""),
    "a lower minor stays": (at(Goal(minor="1.31")), Seen(), Finish, "stays on Kubernetes 1.32"),
    "unless allowed": (at(Goal(minor="1.31", allow_downgrade=True)), Seen(), Start, "Kubernetes 1.31"),
    "no lock": (at(TEMPLATE), Seen(holds_lock=False), Wait, "the next step to start"),
    "no time": (at(TEMPLATE), Seen(time_limit=NOW), Wait, "the next step to start"),
    "no group": (at(TEMPLATE), Seen(None), Fail, "There is no node group"),
    "a group being deleted": (at(TEMPLATE), Seen(replace(LIVE, status="DELETING")), Fail, "is DELETING"),
    "a busy group": (at(TEMPLATE), Seen(replace(LIVE, status="UPDATING")), Wait, "which is UPDATING"),
    "a degraded group is tried": (at(TEMPLATE), Seen(replace(LIVE, status="DEGRADED")), Start, "version 2"),
    "a busy control plane": (at(MINOR), Seen(plane=ControlPlane("1.32", True)), Wait, "the control plane"),
    "a control plane behind": (at(MINOR), Seen(plane=ControlPlane("1.32", False)), Fail, "above the control plane"),
    "our roll runs": (at(BOTH, running=ROLLING), Seen(updates=roll("InProgress")), Wait, "is running as update u1"),
    "our roll is not shown yet": (at(BOTH, running=ROLLING), Seen(), Wait, "update u1"),
    "our roll is gone": (at(BOTH, running=replace(ROLLING, since=0)), Seen(), Fail, "no longer shows"),
    "our roll ended": (at(TEMPLATE, running=ROLLING), Seen(ON_2, roll("Successful")), Finish, ""),
    "the group lags it": (at(TEMPLATE, running=ROLLING), Seen(LIVE, roll("Successful")), Wait, "its new values"),
    "our roll failed": (
        at(BOTH, running=ROLLING),
        Seen(updates=roll("Failed", errors="PodEvictionFailure: x"), count=NodeCount(old=13, new=7)),
        Fail,
        "7 of 20 nodes",
    ),
    "the same roll runs": (at(TEMPLATE), Seen(updates=roll("InProgress", 0)), Wait, "is running as update u1"),
    "another roll runs": (at(TEMPLATE), Seen(updates=roll("InProgress", version="3")), Wait, "running already"),
    "a failure lost in a crash": (at(TEMPLATE), Seen(updates=roll("Failed")), Fail, "update u1"),
    "an earlier deploy's failure": (at(TEMPLATE), Seen(updates=roll("Failed", 0)), Start, "version 2"),
    "EKS is busy": (at(TEMPLATE), Seen(refusal=refused(TEMPLATE, is_busy=True)), Wait, "which is busy"),
    "EKS refuses": (at(TEMPLATE), Seen(refusal=refused(TEMPLATE)), Fail, "No. EKS refused"),
    "only a snapshot changed": (at(TEMPLATE, only_reports=True), Seen(), Finish, "lacks the roll"),
    "a firing alarm refuses even the config": (at(GATED), Seen(alarm="ALARM"), Fail, "errors is firing: 5 errors"),
    "so does a missing one": (at(GATED), Seen(alarm=None), Fail, "no alarm named errors"),
    "one without data does not": (at(GATED), Seen(alarm="INSUFFICIENT_DATA"), Start, "the config change"),
    "no roll, no alarm check": (at(Goal(alarms=("errors",))), Seen(alarm="ALARM"), Finish, ""),
    "no versions asked, no roll": (at(replace(TEMPLATE, keeps_nodes=True)), Seen(), Finish, "lacks the roll"),
    "nor a wait": (at(Goal(keeps_nodes=True)), Seen(replace(LIVE, status="UPDATING")), Finish, ""),
    "an old pin": (at(Goal(release=A, keeps_newer_release=True)), Seen(ON_B), Finish, "template is behind"),
    "a lowered pin": (at(Goal(release=A)), Seen(ON_B), Start, f"release {A}"),
    "an alarm during the roll": (
        at(GATED, running=ROLLING, is_in_force=True),
        Seen(updates=roll("InProgress"), alarm="ALARM"),
        Fail,
        "This stopped the deploy",
    ),
    "a bake follows the roll": (at(GATED, running=ROLLING), Seen(ON_2, roll("Successful")), Wait, "bake of 10 min"),
    "the minor follows the bake": (at(BOTH, resumes_at=NOW, done=("template",)), Seen(ON_2), Start, "Kubernetes"),
    "a blocked drain is retried": (
        at(RETRIED, running=ROLLING),
        Seen(updates=roll("Failed", errors="PodEvictionFailure: x")),
        Wait,
        "retry 1 of 1",
    ),
    "only as often as asked": (
        at(RETRIED, running=ROLLING, blocked_tries=("first",)),
        Seen(updates=roll("Failed", errors="PodEvictionFailure: x")),
        Fail,
        "tried 2 times",
    ),
    "no other failure is": (
        at(RETRIED, running=ROLLING),
        Seen(updates=roll("Failed", errors="NodeCreationFailure: x")),
        Fail,
        "not retried",
    ),
    "a newer release": (at(PATCH), Seen(), Start, "release 1.32.9-20260901"),
    "never an older one": (at(PATCH), Seen(replace(LIVE, release="1.32.9-20261001")), Finish, ""),
    "nor another minor's": (at(PATCH), Seen(replace(LIVE, minor="1.33", release="1.33.0-20250101")), Finish, ""),
    "nodes are counted": (
        at(TEMPLATE, running=replace(ROLLING, total_nodes=20)),
        Seen(updates=roll("InProgress"), count=NodeCount(old=13, new=9)),
        Wait,
        "7 of 20 nodes are replaced",
    ),
}
FIRING = Seen(ON_B, alarm="ALARM")
GATES = {
    "the record comes first": (gated(PATCH, unsaved_record="opening"), Seen(), WriteRecord, A),
    "from the waiter": (gated(PATCH, unsaved_record="opening"), Seen(holds_lock=False), Wait, "the next step"),
    "on the record": (gated(Goal(release=A)), Seen(alarm="ALARM"), Finish, ""),
    "another gate's record": (gated(Goal(), replace(RECORD, gate="other")), Seen(), Wait, "bake of 10 min"),
    "there without a pass": (gated(PATCH), Seen(ON_B), Wait, "bake of 10 min"),
    "under an alarm": (gated(PATCH), FIRING, Fail, f"what last passed (Version 1.32, ReleaseVersion {A}"),
    "not asked for": (gated(Goal(template_version="1")), FIRING, Finish, ""),
    "no versions asked": (gated(replace(PATCH, keeps_nodes=True)), FIRING, Finish, ""),
    "above the template's minor": (gated(Goal(minor="1.32")), Seen(replace(LIVE, minor="1.33")), Finish, "stays on"),
    "the same nodes": (gated(TEMPLATE), Seen(ON_2, alarm="ALARM", is_same_template=True), Finish, ""),
    "a custom AMI's release": (gated(Goal(template_version="1")), Seen(replace(ON_B, ami_type="CUSTOM")), Finish, ""),
    "going back": (gated(Goal(release=A)), FIRING, Start, f"release {A}"),
    "going on": (gated(Goal(release=A, template_version="2")), FIRING, Fail, "is firing"),
    "a pass": (gated(PATCH, baked=ON_B.attributes, resumes_at=NOW, is_in_force=True), Seen(ON_B), WriteRecord, B),
    "only of what was asked": (
        gated(TEMPLATE, baked={}, is_in_force=True),
        Seen(replace(ON_2, release=B)),
        WriteRecord,
        f"{A}/2",
    ),
    "rolled on meanwhile": (
        gated(PATCH, baked=ON_B.attributes, resumes_at=NOW, is_in_force=True),
        Seen(replace(LIVE, release="1.32.9-20261001")),
        Wait,
        "bake of 10 min",
    ),
    "no time to bake": (gated(PATCH), Seen(time_limit=NOW + 600, hands_over=False), Fail, "baking takes 10 min"),
}
ROLLBACK = {
    "its own roll": (at(BACK), Seen(ON_2, roll("Successful", 600)), Start, "version 1"),
    "a roll from before the deploy": (at(BACK), Seen(ON_2, roll("Successful", 400)), Finish, ""),
    "an equal value without a roll": (at(BACK), Seen(ON_2), Finish, ""),
    "someone else's roll": (
        at(BACK),
        Seen(replace(LIVE, template_version="3"), roll("Successful", 600, version="3")),
        Finish,
        "",
    ),
    "its roll still runs": (
        at(BACK),
        Seen(replace(LIVE, status="UPDATING"), roll("InProgress", 600)),
        Wait,
        "Still to start: the roll to launch template version 1",
    ),
    "its roll failed": (at(BACK), Seen(LIVE, roll("Failed", 600), count=NodeCount(13, 7)), Start, "version 1"),
    "before any node": (at(BACK), Seen(LIVE, roll("Failed", 600), count=NodeCount(20, 0)), Finish, ""),
    "someone else's failed": (at(BACK), Seen(LIVE, roll("Failed", 400), count=NodeCount(13, 7)), Finish, "7 of 20"),
    "the roll back failed too": (
        at(BACK, running=Running("u2", BEGAN, "restore")),
        Seen(LIVE, (*roll("Failed", 600), replace(*roll("Failed", version="1"), id="u2"))),
        Finish,
        "The roll back failed too",
    ),
    "a roll between two attempts": (
        at(replace(BACK, undone=replace(BACK.undone, spans=((500, 550), (700, 750))))),
        Seen(ON_2, roll("Successful", 600)),
        Finish,
        "",
    ),
    "healthy": (
        at(replace(BACK, undone=replace(BACK.undone, healthy=ON_2.attributes))),
        Seen(ON_2, roll("Successful", 600)),
        Finish,
        "KEEP_IF_HEALTHY",
    ),
    "not baked": (
        at(replace(BACK, undone=replace(BACK.undone, healthy=LIVE.attributes))),
        Seen(ON_2, roll("Successful", 600)),
        Start,
        "version 1",
    ),
    "KEEP": (at(replace(BACK, keeps_nodes=True)), Seen(ON_2, roll("Successful", 600)), Finish, "OnRollback is KEEP"),
    "no evidence": (at(BACK), Seen(ON_2, shows_history=False), Start, "version 1"),
    "EKS refuses": (at(BACK), Seen(ON_2, roll("Successful", 600), refusal=refused(BACK, ON_2)), Finish, "EKS refused"),
    "no group": (at(BACK), Seen(None), Finish, "There is no node group"),
}


def check(action, kind, words):
    assert type(action) is kind
    assert words in in_words(action)
    assert words or not in_words(action)


@pytest.mark.parametrize(
    ("progress", "seen", "kind", "words"), [*FORWARD.values(), *GATES.values()], ids=[*FORWARD, *GATES]
)
def test_forward(progress, seen, kind, words):
    check(decided(progress, seen), kind, words)


@pytest.mark.parametrize(("progress", "seen", "kind", "words"), ROLLBACK.values(), ids=ROLLBACK)
def test_rollback(progress, seen, kind, words):
    check(decided(progress, replace(seen, operation=ROLLBACK_OPERATION)), kind, words)


@pytest.mark.parametrize(
    ("progress", "is_rollback", "hands_over", "kind", "words"),
    [
        (at(TEMPLATE, running=ROLLING), False, True, Finish, ""),
        (at(TEMPLATE, running=ROLLING), False, False, Fail, "Time ran out"),
        (at(BACK, running=ROLLING), True, False, Finish, ""),
        (at(BACK, running=Running("u1", BEGAN), ahead=("the roll",)), True, True, Fail, "continue-update-rollback"),
    ],
)
def test_out_of_time(progress, is_rollback, hands_over, kind, words):
    check(answers.out_of_time(progress, 3500, is_rollback=is_rollback, hands_over=hands_over), kind, words)


def test_following_a_roll_reads_only_its_update_and_its_nodes():
    seen = Seen(updates=roll("InProgress"))
    reconcile.next_action(at(BOTH, running=ROLLING), seen, NOW)
    assert seen.read == ["update", "nodes"]


@pytest.mark.parametrize(
    ("count", "is_in_force", "seconds"),
    [(NodeCount(3, 2), False, 60), (NodeCount(3, 2), True, 25), (NodeCount(0, 5), False, 3), (None, False, 10)],
)
def test_polls_are_paced_by_the_old_nodes(count, is_in_force, seconds):
    progress = at(GATED, running=replace(ROLLING, total_nodes=5), is_in_force=is_in_force)
    assert reconcile.next_action(progress, Seen(updates=roll("InProgress"), count=count), NOW).longest_pause == seconds


def test_polls_are_rare_while_the_pace_so_far_puts_the_end_far_off():
    progress = at(TEMPLATE, running=replace(ROLLING, total_nodes=20))
    seen = Seen(updates=roll("InProgress"), count=NodeCount(15, 5))
    assert reconcile.next_action(progress, seen, BEGAN + 1500).longest_pause == 120
    assert reconcile.next_action(progress, seen, BEGAN + 100).longest_pause == 60
