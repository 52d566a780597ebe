"""Random histories of a stack with up to three node groups. support.nodegroup_model holds each step to the guarantees.

The fixed histories at the end show that those checks can fail: they do, on the released provider.
"""

import itertools
from dataclasses import replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from support.autoscaler import MOVES
from support.histories import BEHAVIOURS, DELIVERIES, History
from support.nodegroup_model.operator import Operator
from support.nodegroup_model.spec import KEYS, QUICK, SLOW, Spec, Trouble
from support.released import V0_1, V0_2

ROLES = ("web", "batch", "edge")
# Counted round the stack's own groups.
GROUP = st.integers(0, len(ROLES) - 1)
LINKS, GUARDS = st.sampled_from([2, 1, 3, 5]), st.sampled_from([0, 2])
SPECS = st.builds(Spec, is_native=st.booleans(), links=LINKS, guards=GUARDS)
RETRIES = st.integers(0, 2)
FLEET_SPECS = st.builds(
    Spec,
    is_native=st.booleans(),
    links=st.sampled_from([3, 1, 2, 5]),
    guards=GUARDS,
    latest=st.sampled_from([True, True, False]),
    has_alarm=st.sampled_from([True, True, False]),
    bake_minutes=st.sampled_from([1, 1, 0]),
    drain_retries=RETRIES,
    keeps_nodes=st.booleans(),
    if_healthy=st.booleans(),
)
# NEW stands for a value that no deploy has had.
NEW = object()
EDIT = st.one_of(
    st.fixed_dictionaries({"key": st.sampled_from("bca")}, optional={"tier": st.sampled_from(["green", "blue"])}),
    st.fixed_dictionaries({"key": st.sampled_from(KEYS)}, optional={"minor": st.just("1.33"), "patch": st.just(NEW)}),
    st.sampled_from([{"minor": "1.33"}, {"patch": NEW}, {"tier": "green"}, {"tier": "blue"}, {"triggers": NEW}]),
    st.fixed_dictionaries({}, optional={"links": LINKS, "guards": GUARDS}),
)
FLEET_EDIT = st.one_of(
    st.fixed_dictionaries({"triggers": st.just(NEW)}, optional={"key": st.sampled_from("bc"), "patch": st.none()}),
    st.sampled_from([{}, {"tier": "green"}, {"tier": "blue"}]),
    st.fixed_dictionaries({}, optional={"keeps_nodes": st.booleans(), "drain_retries": RETRIES}),
    EDIT,
)
EDITS = st.lists(EDIT, min_size=len(ROLES), max_size=len(ROLES))
FAILING_ROLL = {"failing_roll": st.integers(1, 3), "roll_fails_early": st.booleans()}
ROLL_TROUBLE = st.just(Trouble()) | st.builds(Trouble, **FAILING_ROLL)
FAILURE = st.one_of(
    st.builds(Trouble, **FAILING_ROLL),
    st.builds(Trouble, fail_at_end=st.just(True), **FAILING_ROLL),
    st.sampled_from([Trouble(fail_at_end=True), Trouble(typo_in=ROLES[0])]),
)
TROUBLE = st.just(Trouble()) | FAILURE | st.builds(Trouble, cancel_after=st.sampled_from([3, 9, 15, 25, 40, 330]))
BLOCKED_DRAINS = st.builds(Trouble, **FAILING_ROLL, failures_in_a_row=st.integers(1, 3))
ALARMS = st.builds(Trouble, alarm_after=st.sampled_from([50, 0, 15, 130, 300, 440]))


def is_complete(history):
    return history.operator.good and not history.operator.is_left_failed


class NodegroupHistory(History):
    @initialize(
        behaviour=BEHAVIOURS,
        groups=st.lists(st.tuples(SPECS, st.sampled_from([QUICK, SLOW])), min_size=1, max_size=len(ROLES)),
        deliveries=DELIVERIES,
    )
    def start(self, behaviour, groups, deliveries):
        # These histories outlast a response URL, and nobody can answer to one that has expired.
        self.open({**behaviour, "retry_signs_url_anew": True})
        self.aws.functions.deliveries = lambda _: deliveries
        # As a release's date, each number is later than any that EKS would pick.
        self.roles, self.numbers = ROLES[: len(groups)], itertools.count(20300101)
        specs, seconds = (dict(zip(self.roles, each, strict=True)) for each in zip(*groups, strict=True))
        self.operator = Operator(self.aws, seconds, **specs)
        self.operator.deploy()

    def role(self, group):
        return self.roles[group % len(self.roles)]

    def edit(self, edits):
        for role, edit in zip(self.roles, edits, strict=False):
            self.operator.edit(
                role, **{name: next(self.numbers) if value is NEW else value for name, value in edit.items()}
            )

    @rule(edits=EDITS, trouble=TROUBLE, moves=MOVES)
    def deploy(self, edits, trouble, moves=()):
        self.operator.moves = moves or self.operator.moves
        self.edit(edits)
        self.operator.deploy(trouble)

    @precondition(lambda self: self.operator.good)
    @rule(edits=EDITS, trouble=FAILURE, then=st.sampled_from(["retry", "roll back", None]), later=ROLL_TROUBLE)
    def deploy_without_rollback(self, edits, trouble, then, later):
        self.edit(edits)
        if self.operator.deploy(trouble, disable_rollback=True) != "UPDATE_FAILED":
            return
        if then == "retry":
            self.operator.deploy(later, disable_rollback=True)
        elif then == "roll back":
            self.operator.roll_back(later)

    @precondition(lambda self: self.operator.is_left_failed)
    @rule(trouble=ROLL_TROUBLE)
    def roll_back(self, trouble):
        self.operator.roll_back(trouble)

    @precondition(is_complete)
    @rule(group=GROUP, how=st.sampled_from(["replacement", "renaming"]), edits=EDITS, trouble=TROUBLE)
    def replace_group(self, group, how, edits, trouble):
        if self.operator.specs[self.role(group)].is_native:
            self.operator.edit(self.role(group), **{how: next(self.numbers)})
        self.deploy(edits, trouble)

    @precondition(is_complete)
    @rule(group=GROUP, what=st.sampled_from(["hotfix", "b", "minor", "release"]), catch_up=st.none() | TROUBLE)
    def roll_by_hand(self, group, what, catch_up):
        """With `catch_up`, the next deploy writes the same change into the template."""
        role, patch = self.role(group), next(self.numbers)
        minor = self.operator.live(role)["minor"]
        by_hand, edit = {
            "minor": ({"minor": "1.33"}, {"minor": "1.33"}),
            "release": ({"release": f"{minor}.9-{patch}"}, {"minor": minor, "patch": patch}),
        }.get(what, ({"key": what}, {"key": what}))
        if by_hand != {"minor": minor}:
            self.operator.roll_by_hand(role, **by_hand)
        if catch_up:
            self.operator.edit(role, **edit)
            self.operator.deploy(catch_up)

    @precondition(is_complete)
    @rule(group=GROUP, name=st.sampled_from(["theirs", "tier"]), value=st.sampled_from(["green", "red"]))
    def label_by_hand(self, group, name, value):
        # A native group's own labels are CloudFormation's business.
        is_native = self.operator.good[self.role(group)].is_native
        self.operator.label_by_hand(self.role(group), **{"theirs" if is_native else name: value})

    @precondition(lambda self: self.operator.good)
    @rule(trouble=TROUBLE)
    def delete_and_create(self, trouble):
        self.operator.delete()
        self.operator.deploy(trouble)


class FleetHistory(NodegroupHistory):
    """The first group is a canary, and the second takes its release."""

    @initialize(
        behaviour=BEHAVIOURS,
        groups=st.lists(st.tuples(FLEET_SPECS, st.sampled_from([QUICK, QUICK, SLOW])), min_size=2, max_size=2),
        deliveries=DELIVERIES,
    )
    def start(self, behaviour, groups, deliveries):
        canary, (dependant, seconds) = groups
        dependant = replace(dependant, is_native=False, canary=ROLES[0])
        super().start(behaviour, [canary, (dependant, seconds)], deliveries)

    @rule(
        is_published=st.sampled_from([True, True, False]),
        edits=st.tuples(FLEET_EDIT, st.just({}) | FLEET_EDIT),
        troubles=st.lists(ALARMS | BLOCKED_DRAINS | TROUBLE, min_size=1, max_size=2),
        disable_rollback=st.booleans(),
        repeats_edits=st.booleans(),
    )
    def patch(self, is_published, edits, troubles, disable_rollback, repeats_edits):
        """After a rollback, the next deploy sends either the failed template or the old one."""
        if is_published:
            self.operator.publish(next(self.numbers))
        self.edit(edits)
        specs = self.operator.specs
        for trouble in troubles:
            self.operator.specs = specs if repeats_edits else self.operator.specs
            can_stay_failed = bool(self.operator.good) and not trouble.cancel_after
            self.operator.deploy(trouble, disable_rollback=disable_rollback and can_stay_failed)


def test_the_guarantees_hold(request):
    NodegroupHistory.run(request, examples=4, steps=6)


@pytest.mark.slow
def test_the_guarantees_hold_for_a_fleet(request):
    FleetHistory.run(request, examples=3, steps=4)


def retry_after_a_failure_in_the_second_link(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec(links=3))
    operator.deploy()
    operator.edit("web", key="b")
    assert operator.deploy(Trouble(failing_roll=1), disable_rollback=True) == "UPDATE_FAILED"
    assert operator.deploy(disable_rollback=True) == "UPDATE_COMPLETE"


def more_links_after_the_second_roll_failed(aws):
    operator = Operator(aws, {"web": SLOW}, web=Spec(links=4))
    operator.deploy()
    operator.edit("web", key="b", minor="1.33")
    assert operator.deploy(Trouble(failing_roll=2), disable_rollback=True) == "UPDATE_FAILED"
    operator.edit("web", links=5)
    assert operator.deploy() == "UPDATE_COMPLETE"


def refused_deploy_that_catches_up_with_a_hot_fix(aws):
    operator = Operator(aws, web=Spec())
    operator.deploy()
    operator.roll_by_hand("web", key="hotfix")
    operator.edit("web", key="hotfix", minor="1.34")
    # It is refused, since the control plane runs 1.33.
    assert operator.deploy(Trouble(fail_at_end=True)) == "UPDATE_ROLLBACK_COMPLETE"


def sibling_fails_while_a_group_catches_up_with_a_hot_fix(aws):
    operator = Operator(aws, web=Spec(), batch=Spec(is_native=True))
    operator.deploy()
    operator.roll_by_hand("web", key="hotfix")
    operator.edit("web", key="hotfix")
    operator.edit("batch", key="b")
    assert operator.deploy(Trouble(failing_roll=1)) == "UPDATE_ROLLBACK_COMPLETE"


def canary(aws, **spec):
    operator = Operator(aws, web=Spec(latest=True, has_alarm=True, bake_minutes=1, **spec), batch=Spec(canary="web"))
    operator.publish(20300202)
    return operator


def stack_made_anew_after_an_alarm(aws):
    operator = canary(aws)
    assert operator.deploy(Trouble(alarm_after=60)) == "ROLLBACK_COMPLETE"
    operator.deploy()


def label_edit_after_a_rejected_patch(aws):
    operator = canary(aws, keeps_nodes=True)
    operator.deploy()
    operator.publish(20300303)
    operator.edit("web", triggers="March")
    assert operator.deploy(Trouble(alarm_after=60)) == "UPDATE_ROLLBACK_COMPLETE"
    operator.edit("web", tier="green")
    operator.deploy(Trouble(alarm_after=0))


# With the release that breaks it, and the guarantee.
BROKEN_IN_A_RELEASE = {
    retry_after_a_failure_in_the_second_link: (V0_1, 7),
    more_links_after_the_second_roll_failed: (V0_1, 7),
    refused_deploy_that_catches_up_with_a_hot_fix: (V0_1, 8),
    sibling_fails_while_a_group_catches_up_with_a_hot_fix: (V0_1, 8),
    stack_made_anew_after_an_alarm: (V0_2, 11),
    label_edit_after_a_rejected_patch: (V0_2, 11),
}


@pytest.mark.parametrize("history", BROKEN_IN_A_RELEASE)
def test_a_fixed_history_keeps_the_guarantees(aws, history):
    history(aws)


# The released policy does not allow for the other reading.
@pytest.mark.parametrize("behaviour", [{"list_updates_needs_cluster_arn": False}])
@pytest.mark.parametrize("history", BROKEN_IN_A_RELEASE)
def test_the_checks_fail_on_the_released_provider(aws, history):
    release, number = BROKEN_IN_A_RELEASE[history]
    aws.install_released(release)
    with pytest.raises(AssertionError, match=f"^guarantee {number}:"):
        history(aws)
