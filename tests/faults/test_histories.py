"""Random histories of deploys, failures, cancels, renames, outside changes and deletes, under random readings.

The numbers in the comments are the guarantees of docs/architecture.md. Account.check holds the first.
"""

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from cfn_rollout.sandbox.readings import Readings
from support.account import Account
from support.templates import job_resource, own_group, stack

DAY = 86400
READINGS = st.fixed_dictionaries(
    {
        name: st.booleans() if isinstance(value, bool) else st.sampled_from([0, 5])
        for name, value in vars(Readings()).items()
    }
)
DELIVERIES = st.sampled_from([[0.05], [0.05], [0.05, 0.05], [0.05, 4], [3, 45]])


def endings(*more, cancels):
    return st.sampled_from(["succeed", "succeed", "fail", "bad input", *more]) | st.sampled_from(cancels)


class History(RuleBasedStateMachine):
    aws = None

    @initialize(readings=READINGS)
    def open(self, readings):
        self.aws = Account(**readings).__enter__()
        # There a retried request cannot be told from a late one, and is refused.
        self.may_refuse_retries = readings["retry_reuses_request_id"] and not readings["retry_signs_url_anew"]

    def teardown(self):
        if self.aws:
            self.aws.__exit__(None)

    def deploy(self, template, ending, deliveries):
        """Whether it succeeded. A number as the ending cancels it after so many seconds."""
        aws = self.aws
        aws.functions.deliveries, requests = (lambda _: deliveries), len(aws.custom.exchanges)
        status = aws.deploy(
            template, fail_at_end=ending == "fail", cancel_after=None if isinstance(ending, str) else ending
        ).status
        aws.settle()
        if status == "UPDATE_ROLLBACK_FAILED" and len(aws.custom.exchanges) == requests:
            # Cancelled in the native group's own config change. The provider was never called, so it could not wait.
            status = aws.continue_rollback().status
            aws.settle()
        # 6: a rollback does not fail.
        assert status in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "ROLLBACK_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"), (
            aws.failures()
        )
        assert ending != "succeed" or "ROLLBACK" not in status or self.may_refuse_retries, aws.failures()
        return "ROLLBACK" not in status


class JobHistory(History):
    def __init__(self):
        super().__init__()
        self.held, self.image = None, None
        # The ARNs of successful deploys that must still work, with when each was released.
        self.promised = {}
        self.foreign = []

    @rule(
        image=st.sampled_from("abc"),
        name=st.sampled_from(["report", "report", "other"]),
        logical_id=st.sampled_from(["Job", "Job", "Renamed"]),
        retention=st.fixed_dictionaries(
            {}, optional={"KeepLast": st.integers(1, 3), "KeepForDays": st.just(2), "OnRollback": st.just("DEREGISTER")}
        ),
        ending=endings(cancels=[1.02, 2, 5]),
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


class NodegroupHistory(History):
    def __init__(self):
        super().__init__()
        self.good = None

    @rule(
        key=st.sampled_from("abc"),
        tier=st.sampled_from(["blue", "green"]),
        version=st.sampled_from(["1.32", "1.33"]),
        links=st.integers(1, 2),
        move=st.sampled_from([None, None, None, "replace", "rename"]),
        ending=endings("roll fails", cancels=[3, 9, 15, 25, 40]),
        deliveries=DELIVERIES,
    )
    def change(self, key, tier, version, links, move, ending, deliveries):
        aws = self.aws
        aws.eks.roll_seconds = lambda _: 20
        wanted = dict(self.good or {"name": "web", "id": "Nodes", "version": version}, key=key, tier=tier)
        wanted["version"] = max(wanted["version"], version)
        if move:
            wanted["name"] = aws.world.new_id()[:8]
            wanted["id"] = f"Nodes{wanted['name']}" if move == "rename" else wanted["id"]
        template = own_group(
            key,
            count=links,
            logical_id=wanted["id"],
            version=wanted["version"],
            NodegroupName=wanted["name"],
            Labels={"tier": tier},
        )
        if ending == "bad input":
            template["Resources"]["Roll"]["Properties"]["Typo"] = "1"
        first, before = aws.rolls, self.good and self._live()["version"]
        aws.eks.failing_rolls = {first + 1: "PodEvictionFailure"} if ending == "roll fails" else {}
        succeeded = self.deploy(template, ending, deliveries)
        rolls = aws.eks.rolls[first:]
        needed = 0 if move or not self.good else (key != self.good["key"]) + (wanted["version"] > before)
        if ending == "bad input":
            assert (succeeded, rolls) == (False, [])  # 3
        elif rolls and rolls[0].error:
            # 5: reported once, and not retried.
            assert (succeeded, len(rolls), sum("PodEvictionFailure" in each for each in aws.failures())) == (
                False,
                1,
                1,
            )
        elif succeeded:
            assert len(rolls) in ((0, needed) if wanted == self.good else (needed,))  # 4
        else:
            assert len(rolls) <= needed + (needed > 0)
        assert not any(roll.request["force"] for roll in rolls)
        self.good = wanted if succeeded else self.good

    @precondition(lambda self: self.good)
    @rule(value=st.sampled_from("xy"))
    def label_by_hand(self, value):
        labels = {"addOrUpdateLabels": {"theirs": value}}
        self.aws.eks.update_nodegroup_config(
            {"clusterName": "prod", "nodegroupName": self.good["name"], "labels": labels}
        )
        self.aws.settle()

    @precondition(lambda self: self.good)
    @rule()
    def delete(self):
        assert (self.aws.delete().status, self.aws.eks.group_names) == ("DELETE_COMPLETE", [])
        self.good = None

    @invariant()
    def nodes_run_the_last_good_deploy(self):
        if self.good:
            # 6: never a stale launch template.
            found = self.aws.node_data(f"prod/{self.good['name']}")["KeyName"], self._live()["labels"]["tier"]
            assert (found, self._live()["version"] >= self.good["version"]) == (
                (self.good["key"], self.good["tier"]),
                True,
            )

    def _live(self):
        return self.aws.eks.group(f"prod/{self.good['name']}").values


@pytest.mark.parametrize("machine", [JobHistory, NodegroupHistory])
def test_the_guarantees_hold(machine, request):
    effort = {"max_examples": 600} if request.config.getoption("long") else {"max_examples": 25, "derandomize": True}
    chosen = settings(**effort, stateful_step_count=12, deadline=None, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(machine, settings=chosen)
