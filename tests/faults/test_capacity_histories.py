"""Guarantee 12: random size edits, replacements and autoscaling, judged by the nodes in service."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.account import Account
from support.capacity import group, in_service, sizes_of
from support.histories import BEHAVIOURS, DELIVERIES, effort
from support.released import V0_2


@dataclass(frozen=True)
class Design:
    sizes: tuple[int, int, int] = (1, 3, 20)
    tier: str = "blue"
    generation: int = 0
    logical_id: str = "Nodes"
    on_replacement: str = "DELETE"
    replaces: str | None = None

    @property
    def name(self):
        return f"web-{self.generation}"

    def template(self):
        settings = {"Hours": 2, **({"Replaces": self.replaces} if self.replaces else {})}
        settings |= {"OnReplacement": "DRAIN"} if self.on_replacement == "DRAIN" else {}
        shape = {"sizes": self.sizes, "at_once": 5, "logical_id": self.logical_id}
        return group(self.name, **shape, settings=settings, Labels={"tier": self.tier})


@dataclass(frozen=True)
class Step:
    autoscaled_to: int
    edit: dict
    replacement: str | None = None
    trouble: str | None = None
    # So many seconds into the deploy, the autoscaler adds two nodes.
    grows_after: int | None = None


SIZES = st.sampled_from([(1, 3, 20), (1, 3, 30), (2, 3, 20), (1, 3, 8), (1, 5, 20), (0, 3, 25)])
STEPS = st.builds(
    Step,
    st.integers(3, 16),
    st.fixed_dictionaries({}, optional={"sizes": SIZES, "tier": st.sampled_from(["green", "blue"])}),
    st.sampled_from([None, None, "DELETE", "DRAIN", "DRAIN", "Replaces"]),
    st.sampled_from([None, None, None, "sibling", "cancelled", "no capacity"]),
    st.sampled_from([None, None, 1, 200, 600]),
)


def edited(design, step, number):
    wanted = replace(design, **step.edit)
    if step.replacement == "Replaces":
        return replace(wanted, generation=number, logical_id=f"Nodes{number}", replaces=design.name)
    return replace(wanted, generation=number, on_replacement=step.replacement) if step.replacement else wanted


def play(aws, steps, render=Design.template):
    design = Design()
    aws.ok(render(design))
    for number, step in enumerate(steps, 1):
        wanted, reference = edited(design, step, number), f"prod/{design.name}"
        before, since = aws.eks.autoscale(reference, step.autoscaled_to, at_once=True), aws.clock.now()
        if step.grows_after:
            aws.later(step.grows_after, lambda name=design.name: grow(aws, name))
        aws.eks.launch_limits = {f"prod/{wanted.name}": 4} if step.trouble == "no capacity" and step.replacement else {}
        cancel_after = 400 if step.trouble == "cancelled" else None
        status = aws.deploy(render(wanted), fail_at_end=step.trouble == "sibling", cancel_after=cancel_after).status
        aws.settle()
        aws.wait(900)
        _, desired, most = wanted.sizes
        asked_for = min(before, most, before if desired >= design.sizes[1] else desired)
        counts = in_service(aws, since)
        assert status == "UPDATE_COMPLETE" or (step.trouble and status == "UPDATE_ROLLBACK_COMPLETE"), aws.failures()
        assert min(counts) >= asked_for, f"guarantee 12: {counts}"
        if status == "UPDATE_COMPLETE":
            design = wanted
        else:
            assert counts[-1] >= before, f"guarantee 12: a rollback ends with {counts}"
        assert aws.eks.group_names == [f"prod/{design.name}"]
        assert sizes_of(aws, design.name)[::2] == design.sizes[::2]
        assert not aws.eks.group(f"prod/{design.name}").values.get("taints")


def grow(aws, name):
    if (reference := f"prod/{name}") in aws.eks.group_names and not aws.eks.group(reference).is_deleting:
        aws.eks.autoscale(reference, sizes_of(aws, name)[1] + 2)


@pytest.mark.slow
def test_capacity_stays(request):
    @effort(request, 2)
    @given(st.lists(STEPS, min_size=2, max_size=4), BEHAVIOURS, DELIVERIES)
    def history(steps, behaviour, deliveries):
        with Account(**{**behaviour, "retry_signs_url_anew": True}) as aws:
            aws.functions.deliveries = lambda _: deliveries
            play(aws, steps)

    history()


@pytest.mark.parametrize("step", [Step(14, {"sizes": (1, 3, 30)}), Step(14, {}, "DELETE")], ids=["edit", "replacement"])
def test_the_released_provider_loses_capacity(aws, step):
    aws.install_released(V0_2)

    with pytest.raises(AssertionError, match=r"^guarantee 12:"):
        play(aws, [step], lambda design: V0_2.expand(design.template()))
