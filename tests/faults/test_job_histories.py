"""Random histories of one job definition, and of two stacks whose definitions share, swap and hand over their names.

The numbers in the comments are the guarantees of docs/development/architecture.md. Account.check holds the first.
"""

from dataclasses import replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from cfn_rollout.sandbox.services.base import ServiceError
from support.histories import BEHAVIOURS, DELIVERIES, History, may_refuse_retries
from support.holders import HOLDERS, IN_USE, crowd
from support.job_model import DAY, Job, Operator
from support.released import V0_1, V0_3
from support.templates import job, job_resource, stack


class JobHistory(History):
    def __init__(self):
        super().__init__()
        self.held, self.image, self.days = None, None, 0
        # Whether any resource of the stack has had KeepForDays.
        self.has_days = False
        # The ARNs of successful deploys that must still work, with when each was released.
        self.promised = {}
        self.foreign = []

    @initialize(behaviour=BEHAVIOURS)
    def start(self, behaviour):
        self.open(behaviour)
        # Such a retry may come with a response URL that has expired.
        self.aws.expects_silence = may_refuse_retries(self.aws)

    def deploy(self, template, ending, deliveries):
        """Whether it succeeded. A number as the ending cancels it after so many seconds."""
        aws = self.aws
        aws.functions.deliveries = lambda _: deliveries
        status = aws.deploy(
            template, fail_at_end=ending == "fail", cancel_after=None if isinstance(ending, str) else ending
        ).status
        aws.settle()
        # 6: a rollback does not fail.
        assert status.endswith("_COMPLETE"), aws.failures()
        assert ending != "succeed" or "ROLLBACK" not in status or may_refuse_retries(aws), aws.failures()
        return "ROLLBACK" not in status

    @rule(
        image=st.sampled_from("abc"),
        name=st.sampled_from(["report", "report", "other"]),
        logical_id=st.sampled_from(["Job", "Job", "Renamed"]),
        retention=st.fixed_dictionaries(
            {}, optional={"KeepLast": st.integers(1, 3), "KeepForDays": st.just(2), "OnRollback": st.just("DEREGISTER")}
        ),
        ending=st.sampled_from(["succeed", "succeed", "fail", "bad input"]) | st.sampled_from([1.02, 2, 5]),
        deliveries=DELIVERIES,
    )
    def change(self, image, name, logical_id, retention, ending, deliveries):
        aws, before = self.aws, len(self.aws.world.changes)
        typo = {"Typo": 1} if ending == "bad input" else {}
        template = stack(**{logical_id: job_resource(image, JobDefinitionName=name, Retention=retention, **typo)})
        succeeded = self.deploy(template, ending, deliveries)
        self.has_days |= "KeepForDays" in retention
        # 3: bad input changes nothing.
        assert not typo or (not succeeded and aws.world.changes[before:] == [])
        if succeeded:
            arn = aws.stack().resources[logical_id].physical_id
            if self.held not in (None, arn):
                self.promised[self.held] = aws.clock.now()
                self._expire(arn, retention)
            self.held, self.image, self.days = arn, image, retention.get("KeepForDays", 0)

    def _expire(self, current, retention):
        if not retention.keys() & {"KeepLast", "KeepForDays"}:
            return
        same_name = [arn for arn in self.promised if arn.rpartition(":")[0] == current.rpartition(":")[0]]
        for newer, arn in enumerate(reversed(same_name), start=1):
            is_young = self.aws.clock.now() - self.promised[arn] < retention.get("KeepForDays", 0) * DAY
            if newer >= retention.get("KeepLast", 0) and not is_young:
                del self.promised[arn]

    @rule(clone=st.booleans())
    def register_by_hand(self, clone):
        tags = dict(self.aws.batch.find(self.held).tags) if clone and self.held else {}
        self.foreign.append(self.aws.register_by_hand(tags=tags))
        self.aws.wait(10)

    @rule()
    def three_days_pass(self):
        self.aws.wait(3 * DAY)

    @precondition(lambda self: self.held)
    @rule()
    def delete(self):
        assert self.aws.delete().status == "DELETE_COMPLETE"
        self.aws.settle()
        name, uuid = self.aws.batch.find(self.held).name, self.aws.stack().id.rpartition("/")[2]
        left = [each.arn for each in self.aws.batch.active(name) if uuid in str(each.tags)]
        assert self.has_days or set(left) <= set(self.foreign)
        since = self.aws.clock.now() - self.days * DAY
        self.foreign += [
            arn
            for arn, at in {**self.promised, self.held: self.aws.clock.now()}.items()
            if at > since or self.aws.batch.find(arn).name != name
        ]
        self.has_days = False
        self.held, self.promised = None, {}

    @invariant()
    def revisions_are_as_promised(self):
        if self.aws is None:
            return
        batch = self.aws.batch
        # 2: what was handed out, and what is not ours, keeps working.
        assert [arn for arn in (*self.promised, *self.foreign) if not batch.find(arn).active] == []
        # 4: no extra revision.
        ours = [each for name in batch.revisions for each in batch.active(name) if each.arn not in self.foreign]
        assert [each.arn for each in ours if "is=held" in each.tags["cfn-rollout:state"]] == (
            [self.held] if self.held else []
        )
        if self.held:
            # 6: the stack, and callers by name, have the last good definition.
            assert [each.physical_id for each in self.aws.stack().resources.values()] == [self.held]
            assert batch.resolve(batch.find(self.held).name).image in (self.image, "by-hand")


def test_the_guarantees_hold(request):
    JobHistory.run(request, examples=6, steps=12)


class HoldersHistory(History):
    """The provider's tags are never read."""

    @initialize(behaviour=BEHAVIOURS, others=st.sampled_from([0, 0, 0, 50]))
    def start(self, behaviour, others):
        self.open({**behaviour, "retry_signs_url_anew": True})
        self.aws.install(FindRevisionsInUse="true")
        # So many make the search a shared one.
        crowd(self.aws, others, 0)
        self.holds, self.left_at, self.current = [], {}, None

    @precondition(lambda self: self.aws.active())
    @rule(kind=st.sampled_from(sorted(HOLDERS)), which=st.integers(0, 3), by_arn=st.booleans())
    def hold(self, kind, which, by_arn):
        active = self.aws.batch.active("report")
        revision = active[-1 - which % len(active)]
        _, let_go = HOLDERS[kind](self.aws, revision.arn if by_arn else f"report:{revision.number}")
        self.holds.append((revision, kind, let_go))

    @precondition(lambda self: self.holds)
    @rule(which=st.integers(0, 3))
    def let_go(self, which):
        self.holds.pop(which % len(self.holds))[2]()

    @rule(
        fails=st.sampled_from([False, False, True]),
        on_rollback=st.sampled_from(["KEEP", "DEREGISTER"]),
        pause=st.sampled_from([1, 400]),
        broken=st.sampled_from([None, None, None, "ListRules", "DescribeStateMachine", "DescribeJobQueues"]),
        deliveries=DELIVERIES,
    )
    def deploy(self, fails, on_rollback, pause, broken, deliveries):
        aws, earlier = self.aws, self.current
        aws.wait(pause)
        began, interceptors = aws.clock.now(), list(aws.network.interceptors)
        aws.functions.deliveries = lambda _: deliveries
        aws.fail_calls(broken, ServiceError("ValidationException", "Broken"), times=99)
        deployed = aws.deploy(
            job(aws.world.new_id(), Retention={**IN_USE, "OnRollback": on_rollback}), fail_at_end=fails
        )
        aws.settle()
        aws.network.interceptors[:] = interceptors
        assert deployed.status.endswith("ROLLBACK_COMPLETE" if fails else "E_COMPLETE"), aws.failures()
        if fails:
            return
        self.current = deployed.resources["Job"].physical_id
        if earlier:
            self.left_at[earlier] = aws.clock.now()
        is_named = any(kind in ("state machine", "express machine", "version") for _, kind, _ in self.holds)
        held = {revision.arn for revision, _, _ in self.holds}
        free = [arn for arn, at in self.left_at.items() if arn not in held and not (is_named and at > began - 300)]
        assert broken or [arn for arn in free if aws.batch.find(arn).active] == [], (
            "what is free and due is still ACTIVE"
        )

    @precondition(lambda self: self.current)
    @rule()
    def delete(self):
        assert self.aws.delete().status == "DELETE_COMPLETE"
        self.aws.settle()
        self.left_at, self.current = {}, None

    @invariant()
    def nothing_held_is_deregistered(self):
        assert self.aws is None or all(revision.active for revision, _, _ in self.holds)


def test_exactly_the_revisions_in_use_stay(request):
    HoldersHistory.run(request, examples=3, steps=12)


ONE, MONTH = {"KeepLast": 1}, {"KeepForDays": 30}
IDS, STACKS = st.sampled_from("ABC"), st.sampled_from(["app", "app", "app", "second"])
IMAGES, NAMES = st.sampled_from("abcdef"), st.sampled_from(["report", "report", "other"])
POLICIES = st.sampled_from(
    [
        ONE,
        MONTH,
        {"KeepLast": 2},
        {"KeepForDays": 2},
        {**ONE, "KeepForDays": 2},
        {**ONE, "OnRollback": "DEREGISTER"},
        {},
    ]
)
RETAIN = st.sampled_from([()] * 4 + [("DeletionPolicy",), ("UpdateReplacePolicy",)])
EDITS = st.lists(
    st.one_of(
        st.tuples(st.just("put"), IDS, st.builds(Job, NAMES, IMAGES, POLICIES, RETAIN)),
        st.tuples(st.just("build"), IMAGES),
        st.tuples(st.just("swap role"), st.sampled_from(["one", "two", "three"])),
        st.tuples(st.just("set policy"), IDS, POLICIES),
        st.tuples(st.just("hand over"), IDS, IDS, POLICIES),
        st.tuples(st.sampled_from(["remove", "bring back"]), IDS),
        st.just(("swap names",)),
    ),
    min_size=1,
    max_size=3,
)


class SharedNamesHistory(History):
    @initialize(
        behaviour=BEHAVIOURS, jobs=st.dictionaries(IDS, st.builds(Job, NAMES, IMAGES, POLICIES, RETAIN), min_size=1)
    )
    def start(self, behaviour, jobs):
        # These histories outlast a response URL, and nobody can answer to one that has expired.
        self.open({**behaviour, "retry_signs_url_anew": True})
        self.operator, self.removed = Operator(self.aws), {}
        self.operator.deploy(jobs)

    def edited(self, jobs, edits):
        jobs = dict(jobs)
        for edit in edits:
            match edit:
                case "put", logical_id, job:
                    jobs[logical_id] = job
                case "build", image:
                    jobs = {logical_id: replace(job, image=image) for logical_id, job in jobs.items()}
                case "swap role", role:
                    jobs = {logical_id: replace(job, role=role) for logical_id, job in jobs.items()}
                case "set policy", logical_id, policy if logical_id in jobs:
                    jobs[logical_id] = replace(jobs[logical_id], retention=policy)
                case "hand over", old, new, policy if old in jobs:
                    jobs[new] = replace(jobs.pop(old), retention=policy)
                case "remove", logical_id if logical_id in jobs:
                    self.removed[logical_id] = jobs.pop(logical_id)
                case "bring back", logical_id if logical_id in self.removed:
                    jobs[logical_id] = self.removed[logical_id]
                case ("swap names",):
                    other = {"report": "other", "other": "report"}
                    jobs = {logical_id: replace(job, name=other[job.name]) for logical_id, job in jobs.items()}
        return jobs

    @rule(
        name=STACKS,
        edits=EDITS,
        ending=st.sampled_from(["succeed"] * 5 + ["fail"] * 3 + [1.02, 2, 5]),
        trouble=st.sampled_from([None] * 5 + ["lost cleanup", "disabled rollback"]),
        more_edits=EDITS,
        deliveries=DELIVERIES,
        narrow=st.booleans(),
    )
    def change(self, name, edits, ending, trouble, more_edits, deliveries, narrow):
        jobs, failed_first = self.edited(self.operator.jobs.get(name, {}), edits), []
        if trouble == "disabled rollback":
            jobs, failed_first = self.edited(jobs, more_edits), [jobs]
        self.operator.deploy(jobs, name, ending, failed_first, trouble == "lost cleanup", deliveries, narrow=narrow)

    @rule(name=STACKS, image=IMAGES, days=st.sampled_from([0, 3]))
    def build(self, name, image, days):
        self.aws.wait(days * DAY + 1)
        self.operator.deploy(self.edited(self.operator.jobs.get(name) or {"A": Job()}, [("build", image)]), name)

    @precondition(lambda self: len(self.operator.jobs) > 1)
    @rule(apart=st.sampled_from([0.001, 0.5, 3]))
    def both_stacks_fail(self, apart):
        failing = {name: self.edited(jobs, [("build", "bad")]) for name, jobs in self.operator.jobs.items()}
        self.operator.fail_together(failing, apart)

    @precondition(lambda self: len(self.operator.jobs) > 1)
    @rule(name=STACKS)
    def delete(self, name):
        self.operator.delete(name)


@pytest.mark.slow
def test_each_revision_goes_by_its_own_policy(request):
    SharedNamesHistory.run(request, examples=4, steps=10)


def a_lost_cleanup_leaves_an_old_policy_behind(operator):
    operator.deploy({"A": Job("report", "a", ONE)})
    operator.deploy({"A": Job("report", "b", MONTH)}, lose_cleanup=True)
    operator.deploy({"A": Job("report", "c", MONTH)})
    operator.deploy({"A": Job("other", "c", MONTH)})


def names_are_swapped(operator):
    for image, (long, short) in zip(
        "abc", [("report", "other"), ("other", "report"), ("other", "report")], strict=True
    ):
        operator.deploy({"A": Job(long, image, MONTH), "B": Job(short, image, ONE)})


def a_retained_resource_fails_to_return(operator):
    retained = Job(retain=("DeletionPolicy",))
    operator.deploy({"A": retained})
    operator.deploy({})
    operator.deploy({"A": replace(retained, retain=())}, ending="fail")


def a_role_swap_fails(operator):
    operator.deploy({"A": Job()})
    operator.deploy({"A": Job(role="two")}, ending="fail", narrow=True)


def retain_hides_a_rollback(operator):
    retained = Job(retain=("DeletionPolicy",))
    operator.deploy({"A": retained})
    operator.deploy({"A": replace(retained, image="b")}, ending="fail")
    operator.deploy({"A": replace(retained, retention=MONTH)})


def a_stack_is_deleted_within_the_days(operator):
    for image in "abc":
        operator.deploy({"A": Job("report", image, MONTH)})
    operator.delete()


# With the release that breaks each, and the guarantee.
BROKEN = {
    a_lost_cleanup_leaves_an_old_policy_behind: (V0_1, 2),
    names_are_swapped: (V0_1, 2),
    a_retained_resource_fails_to_return: (V0_1, 2),
    a_role_swap_fails: (V0_3, 6),
    retain_hides_a_rollback: (V0_3, 6),
    a_stack_is_deleted_within_the_days: (V0_3, 2),
}


@pytest.mark.parametrize("behaviour", [{"rollback_obeys_deletion_policy": True}], ids=str)
@pytest.mark.parametrize("history", BROKEN)
def test_a_fixed_history_keeps_the_guarantees(aws, history):
    history(Operator(aws))


@pytest.mark.parametrize("behaviour", [{"rollback_obeys_deletion_policy": True}], ids=str)
@pytest.mark.parametrize("history", BROKEN)
def test_the_check_fails_on_the_released_provider(aws, history):
    release, guarantee = BROKEN[history]
    aws.install_released(release)
    with pytest.raises(AssertionError, match=rf"^guarantee {guarantee}:"):
        history(Operator(aws))


@pytest.mark.parametrize("behaviour", [{"new_id_counts_as_replacement": True}], ids=str)
def test_a_former_name_keeps_its_code_when_a_retried_return_to_it_fails(aws):
    operator, back = Operator(aws), {"A": Job("other", "bad")}
    operator.deploy({"A": Job("other", "a")})
    operator.deploy({"A": Job("report", "a")})
    operator.deploy(back, ending="fail", failed_first=[back])
    assert aws.batch.resolve("other").image == "a"


def test_a_failed_revision_stays_while_an_older_one_stays_for_a_revert(aws):
    operator = Operator(aws)
    for image, ending in (("a", "succeed"), ("bad", "fail"), ("b", "succeed"), ("a", "succeed")):
        operator.deploy({"A": Job("report", image, {"KeepForDays": 2})}, ending=ending)
        aws.wait(3 * DAY)
    assert aws.batch.resolve("report:2").image == "bad"
