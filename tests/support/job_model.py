"""Deploys stacks of job definitions, and judges each step by the templates, the stacks' events and what Batch did.

The provider's tags are never read. The numbers in the messages are the guarantees of docs/development/architecture.md.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from cfn_rollout.sandbox.services.base import ServiceError
from support.histories import may_refuse_retries
from support.templates import job_resource, stack

DAY = 86400


@dataclass(frozen=True)
class Job:
    name: str = "report"
    image: str = "a"
    retention: dict = field(default_factory=dict)
    # DeletionPolicy, UpdateReplacePolicy or both.
    retain: tuple = ()
    role: str = "one"

    @property
    def code(self):
        return self.image, f"arn:aws:iam::123456789012:role/{self.role}"

    def resource(self):
        declared = job_resource(self.image, JobDefinitionName=self.name, Retention=self.retention)
        declared["Properties"]["ContainerProperties"]["JobRoleArn"] = self.code[1]
        return {**declared, **dict.fromkeys(self.retain, "Retain")}


@dataclass
class HandedOut:
    """A revision that a stack's events showed as a resource's physical id."""

    arn: str
    stack: str
    name: str
    number: int
    # Its resource, or that one's successor. Both, where it is open whether the name was handed over.
    governors: set
    # Whether a deploy that succeeded ended with it.
    was_deployed: bool = False
    left_at: float | None = None


@dataclass
class Deploy:
    """All attempts from one completed state of a stack to the next."""

    stack: str
    began: float
    first_event: int
    attempts: list
    loses_cleanup: bool = False
    denies_copies: bool = False


class Operator:
    def __init__(self, aws):
        self.aws = aws
        # By stack and logical id, as of the last deploy that succeeded.
        self.jobs, self.held = defaultdict(dict), defaultdict(dict)
        self.handed_out = {}
        # By name, and by stack and logical id: the job that each resource last held under it.
        self.last_held = defaultdict(dict)
        # By name: the code that a stack held while it stood in UPDATE_FAILED.
        self.held_while_failed = defaultdict(set)
        # The revisions that CloudFormation let go of without telling the provider.
        self.unheard, self.untold = set(), set()
        # The names for which a copy was denied. Only failed code can then be taken off the top.
        self.uncopied = set()
        # Names whose provider was not told of everything. Their revisions may be kept for too long.
        self.in_doubt = set()
        self._judged = len(aws.world.changes)

    def deploy(
        self,
        jobs,
        name="app",
        ending="succeed",
        failed_first=(),
        lose_cleanup=False,
        deliveries=(0.05,),
        *,
        narrow=False,
    ):
        """`ending` is "succeed", "fail" or the seconds to a cancel. `failed_first` fail with rollback disabled.

        With `narrow`, the provider may pass only the roles of this deploy, as under RolloutProviderStack.
        """
        aws, deploy = self.aws, self._begin(name, [*failed_first, jobs], lose_cleanup)
        roles = {job.code[1] for attempt in deploy.attempts for job in attempt.values()}

        def deny_other_roles(call, proceed):
            if call.operation == "RegisterJobDefinition" and narrow and _code(call.params)[1] not in roles:
                self.uncopied.add(call.params["jobDefinitionName"])
                deploy.denies_copies = True
                raise ServiceError("AccessDeniedException", "Not authorized to perform iam:PassRole", 403)
            return proceed()

        aws.network.interceptors.append(deny_other_roles)
        aws.expects_silence |= lose_cleanup
        aws.functions.deliveries = lambda _: [] if lose_cleanup and "CLEANUP" in aws.stack(name).status else deliveries
        for attempt in failed_first:
            aws.deploy(_template(attempt), name, fail_at_end=True, disable_rollback=True)
            for job in attempt.values():
                self.held_while_failed[job.name].add(job.code)
        cancel_after = None if isinstance(ending, str) else ending
        aws.deploy(_template(jobs), name, fail_at_end=ending == "fail", cancel_after=cancel_after)
        self._judge(deploy)
        aws.network.interceptors.remove(deny_other_roles)
        assert ending != "succeed" or self.jobs[name] == jobs or may_refuse_retries(aws), aws.failures(name)

    def fail_together(self, jobs_by_stack, apart):
        deploys = [self._begin(name, [jobs]) for name, jobs in jobs_by_stack.items()]
        for name, jobs in jobs_by_stack.items():
            self.aws.start(_template(jobs), name, fail_at_end=True)
            self.aws.wait(apart)
        self._judge(*deploys)

    def delete(self, name="app"):
        aws, jobs = self.aws, self.jobs.pop(name)
        aws.functions.deliveries = lambda _: [0.05]
        deploy = Deploy(name, aws.clock.now(), len(aws.stack(name).events), [])
        assert aws.delete(name).status == "DELETE_COMPLETE"
        aws.settle()
        held = self.held.pop(name)
        retained = {logical_id for logical_id, job in jobs.items() if "DeletionPolicy" in job.retain}
        for arn, revision in self._newly_deregistered():
            assert revision.stack == aws.stack(name).id, f"guarantee 2: {arn} went with another stack"
            is_retained = all(each in retained and jobs[each].name == revision.name for each in revision.governors)
            assert not is_retained, f"guarantee 2: {arn} is a retained resource's"
            last = [self.last_held[revision.name].get((revision.stack, each)) for each in revision.governors]
            days = min(job.retention.get("KeepForDays", 0) if job else 0 for job in last)
            is_due = aws.clock.now() >= (revision.left_at or deploy.began) + days * DAY
            assert is_due, f"guarantee 2: {arn} went before its KeepForDays"
        for logical_id, arn in held.items():
            job = jobs[logical_id]
            if logical_id in retained or job.retention.get("KeepForDays"):
                assert aws.batch.find(arn).active
            elif job.name not in self.in_doubt:
                assert not aws.batch.find(arn).active, f"retention: {arn} outlasts its stack"
        self._check_names(deploy)

    def _begin(self, name, attempts, loses_cleanup=False):
        aws = self.aws
        aws.functions.deliveries = lambda _: [0.05]
        if name not in self.jobs:
            # So that the stack outlasts a failure.
            aws.ok(_template({}), name)
        for jobs in (self.jobs[name], *attempts):
            self.in_doubt |= {job.name for job in jobs.values() if job.retain or loses_cleanup or len(attempts) > 1}
        if len(attempts) > 1 or any(job.retain for jobs in attempts for job in jobs.values()):
            self.in_doubt |= {job.name for job in self.jobs[name].values()}
        return Deploy(name, aws.clock.now(), len(aws.stack(name).events), attempts, loses_cleanup)

    def _judge(self, *deploys):
        aws = self.aws
        aws.settle()
        may_go, must_go, new = set(), set(), {}
        for deploy in deploys:
            status = aws.stack(deploy.stack).status
            assert status.endswith("_COMPLETE"), f"guarantee 6: {aws.failures(deploy.stack)}"
            new[deploy.stack] = self._note_new_revisions(deploy)
            if "ROLLBACK" in status:
                may_go |= {arn for arn in new[deploy.stack] if self._may_go_in_rollback(deploy, arn)}
            else:
                must_go |= self._commit(deploy)
                may_go |= self._outside_policy(deploy.stack, self.jobs[deploy.stack])
            if deploy.denies_copies:
                own = (each for each in self.handed_out.values() if each.stack == aws.stack(deploy.stack).id)
                may_go |= {each.arn for each in own if not each.was_deployed}
        for arn, _ in self._newly_deregistered():
            assert arn in may_go, f"guarantee 2: no policy of its own let {arn} go"
        for arn in must_go:
            assert not aws.batch.find(arn).active, f"retention: {arn} is outside its policy, and still ACTIVE"
        for deploy in deploys:
            resources = aws.stack(deploy.stack).resources
            for logical_id, arn in self.held[deploy.stack].items():
                assert resources[logical_id].physical_id == arn, f"guarantee 6: {logical_id} was not restored"
        self._check_names(*deploys)

    def _events(self, deploy, *statuses):
        events = self.aws.stack(deploy.stack).events[deploy.first_event :]
        return [event for event in events if event.type.startswith("Custom::") and event.status in statuses]

    def _note_new_revisions(self, deploy):
        new, stack_id = [], self.aws.stack(deploy.stack).id
        for event in self._events(deploy, "CREATE_COMPLETE", "UPDATE_COMPLETE"):
            if event.physical_id not in self.handed_out:
                found = self.aws.batch.find(event.physical_id)
                revision = HandedOut(
                    found.arn, stack_id, found.name, found.number, {event.logical_id}, left_at=deploy.began
                )
                self.handed_out[found.arn] = revision
                new.append(found.arn)
        return new

    def _may_go_in_rollback(self, deploy, arn):
        revision = self.handed_out[arn]
        (logical_id,) = revision.governors
        asked = [jobs[logical_id].retention.get("OnRollback") for jobs in deploy.attempts if logical_id in jobs]
        nothing_to_restore = all(job.name != revision.name for job in self.jobs[deploy.stack].values())
        return "DEREGISTER" in asked or nothing_to_restore

    def _commit(self, deploy):
        """Returns the revisions that this deploy's cleanup has to retire."""
        name, jobs, resources = deploy.stack, deploy.attempts[-1], self.aws.stack(deploy.stack).resources
        before, held_before = self.jobs[name], self.held[name]
        held = {logical_id: resources[logical_id].physical_id for logical_id in jobs}
        for arn in held_before.values():
            self.handed_out[arn].left_at = deploy.began
        for logical_id, arn in held.items():
            revision = self.handed_out[arn]
            revision.was_deployed, revision.left_at, revision.governors = True, None, {logical_id}
            self.last_held[revision.name][revision.stack, logical_id] = jobs[logical_id]
        pruning = self._hand_over(deploy) | {
            logical_id
            for logical_id in jobs.keys() & before.keys()
            if held[logical_id] != held_before[logical_id] and jobs[logical_id].name == before[logical_id].name
        }
        self.jobs[name], self.held[name] = jobs, held
        return {
            arn
            for logical_id in pruning
            for arn in self._outside_policy(name, {logical_id: jobs[logical_id]})
            if (revision := self.handed_out[arn]).was_deployed
            and revision.name == jobs[logical_id].name
            and revision.name not in self.in_doubt
            and not self._has_newer_twin(revision)
        }

    def _has_newer_twin(self, revision):
        code = _code(self.aws.batch.find(revision.arn).definition)
        newer = (each for each in self.aws.batch.active(revision.name) if each.number > revision.number)
        return any(_code(each.definition) == code for each in newer)

    def _hand_over(self, deploy):
        """A removed resource's history goes to the one new logical id that has its name. Returns those successors."""
        jobs, before, successors = deploy.attempts[-1], self.jobs[deploy.stack], set()
        for event in self._events(deploy, "DELETE_COMPLETE"):
            last = self.handed_out.get(event.physical_id)
            if last is None or event.logical_id in jobs:
                continue
            takers = {each for each in jobs.keys() - before.keys() if jobs[each].name == last.name}
            is_sure = len(takers) == 1 and len(deploy.attempts) == 1
            if not is_sure and len(deploy.attempts) == 1:
                continue
            successors |= takers
            for revision in self._history(deploy.stack, event.logical_id):
                if revision.name == last.name:
                    revision.governors = (
                        revision.governors - {event.logical_id} if is_sure else revision.governors
                    ) | takers
        return successors

    def _history(self, name, logical_id):
        stack_id = self.aws.stack(name).id
        return [each for each in self.handed_out.values() if each.stack == stack_id and logical_id in each.governors]

    def _outside_policy(self, name, jobs):
        outside = set()
        for logical_id, job in jobs.items():
            if not job.retention.keys() & {"KeepLast", "KeepForDays"}:
                continue
            history = self._history(name, logical_id)
            for revision in history:
                deployed = [each for each in history if each.was_deployed and each.name == revision.name]
                older = [each for each in deployed if each.number < revision.number]
                is_counted_out = len(deployed) - len(older) > job.retention.get("KeepLast", 0)
                if not revision.was_deployed:
                    # A failed deploy's goes once it is older than all that is kept.
                    is_counted_out = not any(self.aws.batch.find(each.arn).active for each in older)
                kept_for = job.retention.get("KeepForDays", 0) * DAY
                if revision.left_at and is_counted_out and self.aws.clock.now() >= revision.left_at + kept_for:
                    outside.add(revision.arn)
        return outside

    def _newly_deregistered(self):
        changes, self._judged = self.aws.world.changes[self._judged :], len(self.aws.world.changes)
        arns = [self.aws.batch.find(change.subject).arn for change in changes if change.action == "deregister"]
        return [(arn, self.handed_out[arn]) for arn in arns if arn in self.handed_out]

    def _check_names(self, *deploys):
        """A name runs what a stack holds under it now, or else what a resource last held."""
        hidden_now = {
            each.physical_id
            for one in deploys
            for each in self._events(one, "DELETE_SKIPPED", *["DELETE_FAILED"] * one.loses_cleanup)
        }
        self.unheard |= hidden_now & self.handed_out.keys()
        for deploy in filter(self._hides_a_failed_create, deploys):
            # No event names what a cancelled Create has registered, so no later request can know of it.
            made = (each for name in self.aws.batch.revisions for each in self.aws.batch.active(name))
            self.untold |= {each.arn for each in made if each.registered > deploy.began} - self.handed_out.keys()
        mended = {arn for deploy in deploys for arn in self._mended_by(deploy)} - hidden_now
        for name, last_held in self.last_held.items():
            active = self.aws.batch.active(name)
            now = [job for jobs in self.jobs.values() for job in jobs.values() if job.name == name]
            allowed = {job.code for job in now or last_held.values()}
            allowed |= {_code(each.definition) for each in active if each.arn in (self.unheard - mended) | self.untold}
            if not now and not any(self._was_deployed(each.arn) for each in active):
                allowed |= self.held_while_failed[name]
            if name in self.uncopied:
                allowed |= {_code(each.definition) for each in active if not self._has_failed(each.arn)}
            runs = _code(active[-1].definition) if active else None
            assert runs in allowed or not (now or active), f"guarantee 6: {name} runs {runs}, of {active[-1].arn}"

    def _hides_a_failed_create(self, deploy):
        skipped = {each.logical_id for each in self._events(deploy, "DELETE_SKIPPED")}
        return any(deploy.loses_cleanup or each.logical_id in skipped for each in self._events(deploy, "CREATE_FAILED"))

    def _mended_by(self, deploy):
        """A request mends what was hidden from its own stack, under a name that the stack still holds."""
        heard = {each.physical_id for each in self._events(deploy, "DELETE_COMPLETE", "UPDATE_COMPLETE")}
        holds = {job.name for job in self.jobs.get(deploy.stack, {}).values()}
        met = {(each.stack, each.name) for arn in heard if (each := self.handed_out.get(arn)) and each.name in holds}
        return {arn for arn in self.unheard if (self.handed_out[arn].stack, self.handed_out[arn].name) in met}

    def _was_deployed(self, arn):
        return arn in self.handed_out and self.handed_out[arn].was_deployed

    def _has_failed(self, arn):
        return arn in self.handed_out and not self.handed_out[arn].was_deployed


def _code(definition):
    container = definition["containerProperties"]
    return container["image"], container["jobRoleArn"]


def _template(jobs):
    return stack(Topic={"Type": "AWS::SNS::Topic"}, **{logical_id: job.resource() for logical_id, job in jobs.items()})
