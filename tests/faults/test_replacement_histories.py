"""Guarantees 12 to 14: random histories of groups that replace each other. support.replacement_model judges them."""

import itertools
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from cfn_rollout.sandbox.services.eks_nodes import NodeSeconds
from support.autoscaler import MOVES
from support.histories import BEHAVIOURS, DELIVERIES, History
from support.pod_model import PodOperator
from support.released import V0_3
from support.replacement_model import MOST, Operator, Spec, Trouble, edited

# Counted round whatever there is to choose from.
PICK = st.integers(0, 5)
SIZES = st.sampled_from([(1, 3, MOST), (0, 3, MOST), (2, 3, MOST + 20), (0, 0, MOST), (1, 5, MOST)])
KINDS = [
    "property",
    "property",
    "add",
    "add",
    "rename",
    "swap",
    "swap",
    "revert",
    "revert",
    "remove",
    "leave",
    "size",
    "roll",
    "gate",
]
EDIT = st.tuples(st.sampled_from(KINDS), PICK, PICK, SIZES)
FAILURES = st.one_of(
    st.builds(Trouble, fail_at_end=st.just(True), shortage=st.sampled_from([None, None, "old"]), skips=st.booleans()),
    st.builds(Trouble, shortage=st.sampled_from(["new", "old"]), skips=st.booleans()),
    st.builds(Trouble, alarm_after=st.sampled_from([0, 500, 1200])),
)
TROUBLES = st.one_of(
    st.just(Trouble()),
    st.just(Trouble()),
    FAILURES,
    st.builds(Trouble, cancel_after=st.sampled_from([20, 215, 230, 600, 900, 1500])),
)
NODES = st.sampled_from([12, 7, 0, 1, 12])


def pick(choices, number):
    return list(choices)[number % len(choices)]


class ReplacementHistory(History):
    make_operator = Operator

    @initialize(behaviour=BEHAVIOURS, deliveries=DELIVERIES, nodes=NODES)
    def start(self, behaviour, deliveries, nodes):
        self.open({**behaviour, "retry_signs_url_anew": True, "release_can_go_back": True})
        self.aws.functions.deliveries = lambda _: deliveries
        self.operator, self.numbers = self.make_operator(self.aws), itertools.count(1)
        self.operator.deploy({"Blue": Spec("blue")})
        self.operator.scale("blue", nodes)
        self.completed = [self.operator.good["app"]]
        self.operator.start_pods()

    def apply(self, specs, edit):
        """The transform refuses two groups that name one source, so the earlier one lets go of it."""
        new = self.edit(specs, edit)
        taken = {
            spec.replaces for name, spec in new.items() if name not in specs or specs[name].replaces != spec.replaces
        }
        return {
            name: replace(spec, replaces=None) if spec == specs.get(name) and spec.replaces in taken else spec
            for name, spec in new.items()
        }

    def edit(self, specs, edit):
        (kind, which, other, sizes), number = edit, next(self.numbers)
        adopted = [name for name, spec in specs.items() if spec.is_adopted]
        if kind == "revert":
            return pick(self.completed[::-1][1:] or self.completed, which)
        if not adopted or (kind == "add" and len(specs) < 3):
            new = Spec(f"green-{number}", sizes, pick(self.operator.names[::-1], other), is_gated=which == 0)
            return {**specs, f"Green{number}": new}
        name = pick(adopted, which)
        spec, rest = specs[name], {key: each for key, each in specs.items() if key != name}
        others = [each for each in self.operator.names[::-1] if each != spec.name]
        return {
            "property": edited(
                specs, name, name=f"web-{number}", on_replacement=pick([None, None, "DRAIN", "DELETE"], other)
            ),
            "rename": {**rest, f"Teal{number}": Spec(f"teal-{number}", spec.sizes, spec.name)},
            "remove": rest,
            "leave": edited(specs, name, is_adopted=False),
            "size": edited(specs, name, sizes=sizes),
            "roll": edited(specs, name, patch=20300101 + number),
            "gate": edited(specs, name, is_gated=not spec.is_gated),
        }.get(kind) or (rest if kind == "remove" else edited(specs, name, replaces=pick(others, other)))

    def deploy(self, edits, *arguments, **options):
        specs = self.operator.good["app"]
        for edit in edits:
            specs = self.apply(specs, edit)
        retry = options.pop("retry", None)
        self.operator.deploy(specs, *arguments, retry=retry and self.apply(self.operator.good["app"], retry), **options)
        if self.operator.good["app"] not in ({}, self.completed[-1]):
            self.completed.append(self.operator.good["app"])

    @rule(edits=st.lists(EDIT, min_size=1, max_size=2), trouble=TROUBLES, moves=MOVES)
    def deploy_with_rollback(self, edits, trouble, moves):
        self.operator.moves = moves
        self.deploy(edits, trouble)

    @rule(edit=EDIT, group=PICK, nodes=NODES)
    def deploy_after_scaling(self, edit, group, nodes):
        self.operator.moves = []
        self.operator.scale(pick(self.operator.names[::-1], group), nodes)
        self.deploy([edit])

    @rule(
        edit=EDIT,
        trouble=FAILURES,
        then=st.sampled_from(["retry", "retry", "roll back", "delete"]),
        retry=st.none() | EDIT,
    )
    def deploy_without_rollback(self, edit, trouble, then, retry):
        self.deploy([edit], trouble, then=then, retry=retry)

    @rule(group=PICK, trouble=TROUBLES)
    def deploy_a_second_stack(self, group, trouble):
        source = pick([each for each in self.operator.names[::-1] if each != "spare"], group)
        self.operator.deploy({"Spare": Spec("spare", replaces=source, is_outside=True)}, trouble, "other")

    @precondition(lambda self: len(self.completed) > 2 and self.operator.good["app"])
    @rule()
    def delete_the_stack(self):
        self.operator.delete()


def test_no_capacity_is_lost_and_nothing_stays_drained(request):
    ReplacementHistory.run(request, examples=4, steps=5)


class HistoryWithPods(ReplacementHistory):
    make_operator = PodOperator


def test_no_budget_is_broken_and_every_pod_comes_back(request):
    HistoryWithPods.run(request, examples=2, steps=3)


@pytest.mark.slow
def test_those_checks_fail_on_a_drain_that_does_not_evict(aws):
    aws.eks.node_seconds = NodeSeconds(to_stop=15)
    operator = PodOperator(aws)
    operator.deploy(BLUE)
    operator.start_pods()

    with mock.patch("support.pod_model._watching", dict), pytest.raises(AssertionError, match=r"^guarantee 14"):
        operator.deploy({"Blue": Spec("next")})


BLUE = {"Blue": Spec("blue")}
BOTH = {**BLUE, "Green": Spec("green", replaces="blue")}
BROKEN_IN_THE_LAST_RELEASE = {
    "there and back": [(BOTH, Trouble()), ({**BOTH, "Blue": Spec("blue", replaces="green")}, Trouble())],
    "a reverted commit": [(BOTH, Trouble()), (BLUE, Trouble())],
    "old nodes that cannot return": [({"Blue": Spec("next", on_replacement="DRAIN")}, Trouble(True, shortage="old"))],
    "a replacement beside Replaces": [({"Blue": Spec("next", replaces="legacy")}, Trouble())],
}


def play(aws, deploys, expand=dict):
    operator = Operator(aws, expand)
    operator.deploy(BLUE)
    operator.scale("blue", 12)
    for specs, trouble in deploys:
        operator.deploy(specs, trouble)


@pytest.mark.parametrize("deploys", BROKEN_IN_THE_LAST_RELEASE.values(), ids=BROKEN_IN_THE_LAST_RELEASE)
def test_a_fixed_history_keeps_the_guarantees(aws, deploys):
    play(aws, deploys)


@pytest.mark.parametrize("deploys", BROKEN_IN_THE_LAST_RELEASE.values(), ids=BROKEN_IN_THE_LAST_RELEASE)
@pytest.mark.slow
def test_the_checks_fail_on_the_last_release(aws, deploys):
    aws.install_released(V0_3)

    with pytest.raises(AssertionError, match=r"^guarantee 1[23]:"):
        play(aws, deploys, V0_3.expand)


def test_each_delivery_of_a_delete_awaits_the_nodes_that_are_given_back(aws):
    aws.functions.deliveries = lambda _: [3, 45]

    play(aws, BROKEN_IN_THE_LAST_RELEASE["a reverted commit"])

    assert len(aws.eks.nodes("prod/blue")) == 12


@pytest.mark.slow
def test_a_new_stack_whose_rollback_stopped_can_be_deleted(aws):
    trouble = Trouble(fail_at_end=True, shortage="old")

    assert Operator(aws).deploy({"Green": Spec("green", replaces="spare")}, trouble) == "DELETE_COMPLETE"

    assert "prod/green" not in aws.eks.group_names
