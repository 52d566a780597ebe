"""Guarantees 10 and 12 with no settings: groups of 0 to 150 nodes under a live autoscaler, beside the native type."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfn_rollout.runtime.nodegroup import estimates
from support.account import Account
from support.autoscaler import MOVES, Autoscaler
from support.capacity import group, sizes_of
from support.histories import BEHAVIOURS, effort
from support.released import V0_3
from support.templates import GROUP, LATEST, resource


@dataclass(frozen=True)
class Design:
    least: int = 0
    # None is as in CDK, which then writes the least.
    desired: int | None = None
    most: int = 150
    at_once: int | None = None
    tier: str = "blue"
    disk: int = 40

    @property
    def size(self):
        return self.least if self.desired is None else min(max(self.desired, self.least), self.most)

    def template(self, settings):
        made = group(
            sizes=(self.least, self.size, self.most),
            at_once=self.at_once,
            settings=settings,
            Labels={"tier": self.tier},
            LaunchTemplate={"Id": {"Ref": "Template"}, "Version": LATEST},
        )
        disks = [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": self.disk}}]
        made["Resources"]["Template"] = resource(
            "AWS::EC2::LaunchTemplate", LaunchTemplateData={"BlockDeviceMappings": disks}
        )
        return made

    def lowers(self, before, live):
        """Whether this design asks a group of that size to shrink to its DesiredSize."""
        only_follows_least = (before.size, self.size) == (before.least, self.least) and live > before.size
        return self.size < before.size and not only_follows_least


@dataclass(frozen=True)
class Step:
    nodes: int
    edit: dict
    trouble: str | None = None
    moves: tuple = ()
    # Otherwise the autoscaler has set `nodes` just now, and EKS does not show that yet.
    is_settled: bool = True


FIELDS = {
    "least": st.sampled_from([0, 1, 3, 4, 8]),
    "desired": st.sampled_from([None, None, 2, 5, 17]),
    "most": st.sampled_from([8, 20, 60, 150]),
    "at_once": st.sampled_from([None, 5]),
    "tier": st.sampled_from(["green", "blue"]),
    "disk": st.sampled_from([40, 80, 120]),
}
EDITS = st.one_of(
    *(st.fixed_dictionaries({name: each}) for name, each in FIELDS.items()), st.fixed_dictionaries({}, optional=FIELDS)
)
STEPS = st.builds(
    Step,
    st.sampled_from([0, 1, 3, 17, 50, 110, 150]) | st.integers(0, 150),
    EDITS,
    st.sampled_from([None, None, "sibling", "cancelled"]),
    MOVES,
    st.booleans(),
)


def deploy(aws, autoscaler, step, template):
    """Returns the size that it found, its status, and each size that was sent beside the live one."""
    found, sent = aws.eks.autoscale(GROUP, step.nodes, at_once=step.is_settled), []
    configure = aws.eks.update_nodegroup_config

    def noting(request):
        live = sizes_of(aws)[1]
        reply = configure(request)
        if "desiredSize" in (sizes := request.get("scalingConfig", {})):
            sent.append((live, sizes["desiredSize"], "ROLLBACK" in aws.stack().status))
        return reply

    aws.eks.update_nodegroup_config = noting
    autoscaler.schedule(step.moves, lambda: ["web"])
    cancel_after = 100 if step.trouble == "cancelled" else None
    status = aws.deploy(template, fail_at_end=step.trouble == "sibling", cancel_after=cancel_after).status
    aws.eks.update_nodegroup_config = configure
    aws.settle()
    aws.wait(600)
    return found, status, sent


def natively(design, wanted, step, behaviour):
    with Account(**behaviour) as aws:
        aws.eks.roll_seconds = estimates.roll_seconds
        aws.ok(design.template(None))
        return deploy(aws, Autoscaler(aws), step, wanted.template(None))[1], aws.rolls


def play(first, steps, behaviour=None, release=None):
    def adopted(design):
        return release.expand(design.template({})) if release else design.template({})

    design, behaviour, played = first, {**(behaviour or {}), "retry_signs_url_anew": True}, []
    with Account(**behaviour) as aws:
        if release:
            aws.install_released(release)
        aws.eks.roll_seconds, autoscaler = estimates.roll_seconds, Autoscaler(aws)
        aws.ok(adopted(design))
        for step in steps:
            wanted, rolls = replace(design, **step.edit), aws.rolls
            found, status, sent = deploy(aws, autoscaler, step, adopted(wanted))
            is_done = status == "UPDATE_COMPLETE"
            assert is_done or (step.trouble and status == "UPDATE_ROLLBACK_COMPLETE"), f"guarantee 10: {aws.failures()}"
            for live, size, is_rollback in sent:
                least = min(
                    live, design.most if is_rollback else wanted.size if wanted.lowers(design, live) else wanted.most
                )
                assert size >= least, f"guarantee 12: {live} nodes were taken down to {size}"
            was_lowered = is_done and any(wanted.lowers(design, live) for live in (found, *(each[0] for each in sent)))
            played.append((design, wanted, step, is_done, aws.rolls - rolls))
            design = wanted if is_done else design
            least = min(found, design.size if was_lowered else design.most) - autoscaler.removed
            assert len(aws.eks.nodes(GROUP)) >= least, f"guarantee 12: {found} nodes became {sizes_of(aws)}"
            assert sizes_of(aws)[::2] == (design.least, design.most)
    for before, wanted, step, is_done, rolls in played:
        status, native_rolls = natively(before, wanted, step, behaviour)
        if status == "UPDATE_COMPLETE" and step.trouble is None:
            assert (is_done, rolls) == (True, native_rolls), f"guarantee 10: from {before} to {wanted}"


@pytest.mark.slow
def test_no_settings_are_needed(request):
    @effort(request, 3)
    @given(st.builds(Design, **FIELDS), st.lists(STEPS, min_size=1, max_size=3), BEHAVIOURS)
    def history(first, steps, behaviour):
        play(first, steps, behaviour)

    history()


FIELD_CASES = {
    "a disk edit of 50 nodes": (Design(), Step(50, {"disk": 80}), 10),
    "a raised minimum in CDK": (Design(3, most=60), Step(60, {"least": 4}), 12),
    "a lowered minimum in CDK": (Design(4, most=60), Step(60, {"least": 3}), 12),
    "a size that EKS does not show yet": (Design(1, 3, 20), Step(20, {"least": 4}, is_settled=False), 12),
    "a node more before the rollback": (
        Design(1, 17, 20),
        Step(17, {"desired": 5, "disk": 80}, "sibling", [(400, 1)]),
        12,
    ),
}


@pytest.mark.parametrize(("first", "step", "guarantee"), FIELD_CASES.values(), ids=FIELD_CASES)
@pytest.mark.sampled
def test_a_case_that_the_last_release_fails(first, step, guarantee):
    play(first, [step])

    with pytest.raises(AssertionError, match=f"^guarantee {guarantee}:"):
        play(first, [step], release=V0_3)
