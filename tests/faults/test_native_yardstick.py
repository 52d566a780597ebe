"""Guarantee 10: random histories, played natively and adopted. The fixed ones show that releases fail it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.histories import BEHAVIOURS, effort
from support.released import V0_2, V0_3
from support.templates import ROOT
from support.yardstick import DIFFERENCES, Deploy, Design, compare, through_constructs, through_transform

PINS = st.sampled_from([None, 20300101, 20300202])
DESIGNS = st.builds(
    Design,
    has_cluster=st.booleans(),
    version=st.sampled_from([None, "1.32"]),
    pin=st.none() | PINS,
    template_by=st.sampled_from(["Id", "Name", None]),
    names_template_version=st.sampled_from([True, True, False]),
    template_name=st.sampled_from(["web", "nodes"]),
)
ONE_CHANGE = st.one_of(
    st.fixed_dictionaries({name: values})
    for name, values in {
        "key": st.sampled_from("bca"),
        "version": st.sampled_from([None, "1.32", "1.33"]),
        "pin": PINS,
        "cluster_version": st.just("1.33"),
        "template_by": st.sampled_from(["Id", "Name"]),
        "names_template_version": st.booleans(),
        "template_name": st.sampled_from(["other", "web"]),
        "tier": st.sampled_from(["green", "blue"]),
        "taint": st.sampled_from(["gpu", None]),
        "force": st.booleans(),
        "drain_retries": st.integers(0, 2),
        "name": st.sampled_from(["web-2", "web-3"]),
    }.items()
)
UPGRADE = {"cluster_version": "1.33", "version": "1.33"}
EDITS = st.one_of(ONE_CHANGE, st.just({"key": "b"}), st.just(UPGRADE), st.builds(dict.__or__, ONE_CHANGE, ONE_CHANGE))
DEPLOYS = st.builds(
    Deploy,
    EDITS,
    st.sampled_from([None, None, None, "sibling", "drain"]),
    st.sampled_from([None] * 5 + ["before", "during"]),
)


BOTH = (through_transform, through_constructs)


@pytest.mark.slow
def test_an_adopted_group_is_never_worse_off_and_fares_the_same_in_both_languages(request):
    @effort(request, 4)
    @given(DESIGNS, st.lists(DEPLOYS, min_size=2, max_size=5), st.sampled_from([None, 0, 1]), BEHAVIOURS)
    def history(first, deploys, adopted_at, behaviour):
        # Nobody can answer to a response URL that has expired.
        compare(first, deploys, *BOTH, adopted_at=adopted_at, behaviour={**behaviour, "retry_signs_url_anew": True})

    history()


BROKEN_IN_THE_RELEASE = {
    "the first upgrade": (Design(has_cluster=True, template_by=None), [Deploy(UPGRADE)]),
    "a setting after a patch": (Design(pin=20300101), [Deploy({"drain_retries": 1}, patch="before")]),
    "a blocked drain": (Design(), [Deploy({"key": "b"}, "drain")]),
    "from Name to Id": (Design(template_by="Name"), [Deploy({"key": "b"}), Deploy({"template_by": "Id"})]),
    "a renamed launch template": (
        Design(template_by="Name"),
        [Deploy({"key": "b"}), Deploy({"template_name": "other"})],
    ),
}


@pytest.mark.parametrize(("first", "deploys"), BROKEN_IN_THE_RELEASE.values(), ids=BROKEN_IN_THE_RELEASE)
@pytest.mark.sampled
@pytest.mark.slow
def test_the_comparison_fails_on_the_released_provider(first, deploys):
    compare(first, deploys, *BOTH)

    with pytest.raises(AssertionError, match=r"^guarantee 10:"):
        compare(first, deploys, lambda design: V0_2.expand(through_transform(design)), provider=V0_2)


@pytest.mark.slow
def test_the_comparison_fails_on_constructs_that_refuse_after_the_control_plane_has_moved():
    history = Design(has_cluster=True), [Deploy({"key": "b"}), Deploy(UPGRADE)]
    with pytest.raises(AssertionError, match=r"^guarantee 10:.*UPDATE_ROLLBACK_FAILED"):
        compare(*history, lambda design: through_constructs(design, V0_3))

    compare(*history, *BOTH)


def test_each_allowed_difference_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))

    assert [words for words in DIFFERENCES if f"| {words}" not in manual] == []
