"""Random histories of a job definition: deploys, failures, cancels, renames, outside changes and deletes.

The numbers in the comments are the guarantees of docs/architecture.md. Account.check holds the first.
"""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from support.histories import DELIVERIES, READINGS, History, may_refuse_retries
from support.templates import job_resource, stack

DAY = 86400


class JobHistory(History):
    def __init__(self):
        super().__init__()
        self.held, self.image = None, None
        # The ARNs of successful deploys that must still work, with when each was released.
        self.promised = {}
        self.foreign = []

    @initialize(readings=READINGS)
    def start(self, readings):
        # A limit in docs/assumptions.md: under that reading, a revision that was never reported stays ACTIVE.
        self.open({**readings, "rollback_moves_last_updated": False})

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
        # 3: bad input changes nothing.
        assert not typo or (not succeeded and aws.world.changes[before:] == [])
        if succeeded:
            arn = aws.stack().resources[logical_id].physical_id
            if self.held not in (None, arn):
                self.promised[self.held] = aws.clock.now()
                self._expire(arn, retention)
            self.held, self.image = arn, image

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
        assert [
            each for each in self.aws.batch.active(name) if uuid in str(each.tags) and each.arn not in self.foreign
        ] == []
        self.promised = {arn: at for arn, at in self.promised.items() if self.aws.batch.find(arn).name != name}
        self.foreign += self.promised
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
    JobHistory.run(request, examples=25, steps=12)
