"""The random histories of tests/faults, in which each deploy is planned first, and must then do what the plan said."""

from collections import Counter
from unittest import mock

import boto3
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import rule

from cfn_rollout.live import stack as live_stack
from cfn_rollout.live.account import LiveAccount
from cfn_rollout.live.read_only import read_only
from cfn_rollout.plan import run, surroundings
from cfn_rollout.plan.result import Verdict
from cfn_rollout.sandbox.account import Sandbox
from faults import test_job_histories as jobs
from faults import test_nodegroup_histories as groups
from support.histories import may_refuse_retries
from support.nodegroup_model.operator import NO_TROUBLE
from support.nodegroup_model.spec import QUICK, Spec

# How often each kind of verdict was compared with a deploy.
compared = Counter()
clients = read_only(boto3.client)


@pytest.fixture(autouse=True)
def _count_anew():
    compared.clear()


def plan(aws, template, name, roll_seconds):
    """Its sandbox is told how long each group's rolls take here, since that decides whether the links suffice."""

    def paced(**options):
        box = Sandbox(**options)
        start = box.eks.update_nodegroup_version

        def at_its_pace(request):
            box.eks.roll_seconds = lambda _: roll_seconds[request["nodegroupName"].partition("-")[0]]
            return start(request)

        box.eks.update_nodegroup_version = at_its_pace
        return box

    live = LiveAccount(clients)
    stack = live_stack.describe(live.client("cloudformation"), name)
    stack = stack if stack and stack.is_deployed else None
    deployed = live_stack.template(live.client("cloudformation"), stack.id) if stack else {}
    with (
        mock.patch.multiple(run, Sandbox=paced, time=mock.Mock(time=aws.clock.now)),
        # Unlike EKS, this account does not give a new group the release that it recommends.
        mock.patch.object(surroundings, "_recommended_or", return_value=aws.eks.default_release),
    ):
        return run.plan(live, name, stack, deployed, template, {}, {})[0]


def is_left_failed(aws, name):
    return [each.status for each in aws.stacks if each.name == name][-1:] in (["UPDATE_FAILED"], ["CREATE_FAILED"])


class PlansGroups:
    def open(self, behaviour):
        super().open(behaviour)
        aws, deploy = self.aws, self.aws.deploy

        def plan_and_deploy(template, **options):
            is_calm = not (
                any(options.values()) or aws.eks.failing_rolls or self.operator.trouble.alarm_after is not None
            )
            was_left_failed, earlier = is_left_failed(aws, "app"), aws.rolls
            planned = plan(aws, template, "app", self.operator.roll_seconds)
            stack = deploy(template, **options)
            aws.settle()
            made = Counter(each.group for each in aws.eks.rolls[earlier:])
            assert made.keys() <= planned.nodegroups.keys(), planned
            for name, group in planned.nodegroups.items():
                compared[group.verdict] += is_calm
                if group.verdict is Verdict.MAY_ROLL:
                    assert was_left_failed, f"{name}: all was known, yet {group.reasons}"
                elif group.verdict is Verdict.STAYS and not planned.failures:
                    assert made[name] == 0, f"{name} rolled unannounced: {planned}"
                elif is_calm:
                    assert made[name] == group.rolls, f"{name}: {planned}; {aws.failures()}"
            return stack

        aws.deploy = plan_and_deploy


class NodegroupHistory(PlansGroups, groups.NodegroupHistory):
    @rule(edits=groups.EDITS)
    def deploy_calmly(self, edits):
        """Most deploys of the other rules meet trouble."""
        self.deploy(edits, NO_TROUBLE)


class FleetHistory(PlansGroups, groups.FleetHistory):
    @rule(edit=groups.FLEET_EDIT, is_published=st.booleans())
    def patch_calmly(self, edit, is_published):
        self.patch(is_published, (edit, {}), [NO_TROUBLE], disable_rollback=False, repeats_edits=False)


@pytest.mark.parametrize("history", [NodegroupHistory, FleetHistory])
@pytest.mark.slow
def test_the_planned_rolls_are_the_deploys(request, history):
    history.run(request, examples=2, steps=5)


def test_a_fixed_history_compares_both_verdicts():
    """A few random histories may hold no calm deploy at all."""
    history = NodegroupHistory()
    try:
        history.start({}, [(Spec(guards=2), QUICK), (Spec(is_native=True), QUICK)], [0.05])
        history.deploy_calmly([{"key": "b"}, {"tier": "green"}])
        history.roll_by_hand(1, "hotfix", None)
        history.deploy_calmly([{"tier": "green"}, {"key": "c"}])
    finally:
        history.teardown()
    assert compared[Verdict.ROLLS] == 2
    assert compared[Verdict.STAYS] >= 2


def active(aws):
    return {name: set(aws.active(name)) for name in aws.batch.revisions}


class PlansJobs:
    def open(self, behaviour):
        super().open(behaviour)
        aws, deploy = self.aws, self.aws.deploy

        def plan_and_deploy(template, name="app", **options):
            if any(options.values()) or aws.expects_silence or may_refuse_retries(aws):
                return deploy(template, name, **options)
            # As between a person's commands. Until then Batch may hide a new revision from any reader.
            aws.wait(60)
            before, counts = active(aws), {job: len(each) for job, each in aws.batch.revisions.items()}
            planned = plan(aws, template, name, {})
            stack = deploy(template, name, **options)
            aws.settle()
            registered = {job for job, each in aws.batch.revisions.items() if len(each) > counts.get(job, 0)}
            retired = {job: sorted(gone) for job, now in active(aws).items() if (gone := before.get(job, set()) - now)}
            assert {job for job, each in planned.job_definitions.items() if each.new_revision} == registered
            assert {job: each.retires for job, each in planned.job_definitions.items() if each.retires} == retired
            assert bool(planned.failures) == ("ROLLBACK" in stack.status), planned
            compared.update(registered=len(registered), retired=len(retired))
            return stack

        aws.deploy = plan_and_deploy


class JobHistory(PlansJobs, jobs.JobHistory):
    @rule(images=st.permutations("abc"), keep=st.integers(1, 2))
    def build_calmly(self, images, keep):
        for image in images:
            self.change(image, "report", "Job", {"KeepLast": keep}, "succeed", [0.05])


class SharedNamesHistory(PlansJobs, jobs.SharedNamesHistory):
    pass


@pytest.mark.parametrize("history", [JobHistory, SharedNamesHistory])
def test_the_planned_revisions_are_the_deploys(request, history):
    history.run(request, examples=2, steps=6)


def test_a_fixed_history_compares_new_and_retired_revisions():
    history = JobHistory()
    try:
        history.start({})
        history.build_calmly("abc", keep=2)
    finally:
        history.teardown()
    assert compared["registered"] == 3
    assert compared["retired"] == 1
