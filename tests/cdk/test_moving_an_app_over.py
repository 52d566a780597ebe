"""40 definitions, a workflow and a schedule go from native to ours, with no moment at which a revision is lost."""

import json
import re

import aws_cdk as cdk
import pytest
from aws_cdk import aws_batch as batch
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from cfn_rollout_cdk import JobDefinitionRevision
from support.cdk import ecs_job, of_type, synth
from support.iam import MANAGED, WithinLimits
from support.submitters import BATCH, QUEUE, permitted, role_named, submit_step

NAMES = [f"report-{number}" for number in range(40)]


def app(**options):
    def build(stack):
        queue = batch.JobQueue.from_job_queue_arn(stack, "Queue", QUEUE)
        execution = iam.Role(stack, "Execution", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com"))
        # All targets share the role that CDK makes in this scope, so its policy overflows.
        shared, chain, rule = Construct(stack, "Schedule"), None, None
        for number, name in enumerate(NAMES):
            scope = Construct(stack, f"Job{number}")
            job = ecs_job(scope, "v1", name, execution_role=execution.without_policy_updates())
            if options:
                JobDefinitionRevision(scope, "Revisions", job_definition=job, **options)
            step = submit_step(scope, job, name)
            chain = chain.next(step) if chain else step
            if number % 5 == 0:  # A rule takes five targets.
                rule = events.Rule(scope, "Rule", schedule=events.Schedule.rate(cdk.Duration.days(1)))
            rule.add_target(targets.BatchJob(QUEUE, queue, job.job_definition_arn, shared))
        sfn.StateMachine(stack, "Flow", definition_body=sfn.DefinitionBody.from_chainable(chain))

    return synth(build)


def with_image(template, image):
    """Spares a synth."""
    return json.loads(json.dumps(template).replace('"v1"', f'"{image}"'))


class Watch:
    """Checks each revision that a workflow or a rule has ever held, after each change to a resource or to Batch."""

    def __init__(self, aws):
        self.aws, self.held, self.lost = aws, set(), set()
        self.roles = [role_named(aws, "Flow"), role_named(aws, "ScheduleEventsRole")]
        self._passed = {}
        watch = self

        class Watched(WithinLimits):
            def __setitem__(self, physical_id, new):
                super().__setitem__(physical_id, new)
                watch.note(new)
                watch.check()

            def __delitem__(self, physical_id):
                super().__delitem__(physical_id)
                watch.check()

        for each in aws.placeholders.existing.values():
            self.note(each)
        aws.placeholders.existing = Watched(aws.placeholders.existing)
        aws.network.interceptors.append(self._after_call)

    def note(self, resource):
        if resource.type in ("AWS::Events::Rule", "AWS::StepFunctions::StateMachine"):
            self.held.update(re.findall(rf"{BATCH}:job-definition/[\w-]+:\d+", json.dumps(resource.properties)))

    def _after_call(self, call, proceed):
        reply = proceed()
        if call.operation == "DeregisterJobDefinition":
            self.check()
        return reply

    def check(self):
        active = {each.arn for name in NAMES for each in self.aws.batch.active(name)}
        self.lost |= {("inactive", arn) for arn in self.held - active}
        for role in self.roles:
            statements = self.aws.guard.statements(role)
            # Evaluating is slow, and gives the same answer for the same policies.
            passed = self._passed.setdefault(json.dumps(statements), set())
            passed.update(permitted(self.aws, role, {*self.held, QUEUE} - passed))
            self.lost |= {(role, arn) for arn in {*self.held, QUEUE} - passed}


@pytest.mark.slow
def test_old_revisions_stay_submittable_through_the_move_two_deploys_and_a_rollback(aws):
    aws.ok(app())
    watch, ours = Watch(aws), app(keep_for=cdk.Duration.days(7))
    assert any(name.startswith("ScheduleEventsRoleOverflow") for name in of_type(ours, MANAGED))
    for template in (app(retain_native=True), ours, with_image(ours, "v2"), with_image(ours, "v3")):
        aws.ok(template)
    aws.rolled_back(with_image(ours, "bad"), fail_at_end=True)
    watch.check()
    assert watch.lost == set()
    assert watch.held >= {f"{BATCH}:job-definition/{name}:{number}" for name in NAMES for number in range(1, 6)}
    assert {aws.batch.resolve(name).image for name in NAMES} == {"v3"}
