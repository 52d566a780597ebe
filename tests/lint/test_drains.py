"""What `check` and the transform say of groups that take each other's place."""

import pytest

from support.capacity import group, together
from support.linting import findings, rules


def pool(name, logical_id=None, sizes=(1, 3, 20), body=(), tags=None, **settings):
    logical_id = logical_id or name.title()
    made = group(name, logical_id=logical_id, sizes=sizes, settings={"Hours": 2, **settings}, Tags=tags)
    made["Resources"][logical_id] |= body
    return made


BLUE, GREEN = pool("blue"), pool("green", Replaces="blue")


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (group("blue", logical_id="Blue"), {}, ["had no guards", "at once", "First deploy"]),
        (pool("blue", tags=dict.fromkeys(map(str, range(50)), "x")), {}, ["first. Blue has 50 tags"]),
        (pool("blue", sizes=(1, 20, 20)), {}, ["A drain would take", "Set Hours to"]),
        (BLUE, {"body": {"UpdateReplacePolicy": "Retain"}}, ["does not delete it."]),
        (BLUE, {"OnReplacement": "DELETE"}, ["is DELETE", "at once"]),
    ],
)
def test_why_a_replacement_is_not_drained(before, after, words):
    (finding,) = (each for each in findings(pool("next", "Blue", **after), before) if each.startswith("W9158"))
    assert [each for each in words if each not in finding] == []
    assert ("at once" in finding) == ("body" not in after)


@pytest.mark.parametrize(
    ("before", "after", "is_told"),
    [
        (together(BLUE, pool("green")), pool("green"), True),
        (BLUE, pool("green", Replaces="other"), True),
        (BLUE, pool("green", Replaces="prod/blue"), False),
        (together(BLUE, pool("green", Replaces={"Ref": "Blue"})), pool("green"), False),
        (together(BLUE, GREEN), BLUE, False),
        (pool("blue", body={"DeletionPolicy": "Retain"}), pool("green"), False),
    ],
    ids=["removed", "another is named", "named", "drained already", "its source is restored", "retained"],
)
def test_a_removed_group_is_told_of_replaces(before, after, is_told):
    assert ["as Replaces" in each for each in findings(after, before)] == [True] * is_told


def test_a_target_that_is_born_empty():
    empty = {"sizes": (0, 0, 20)}
    assert rules(pool("next", "Blue", **empty), BLUE) == ["W9165"]
    assert rules(together(BLUE, pool("green", Replaces="blue", **empty)), BLUE) == ["W9165"]
    assert rules(together(BLUE, pool("green", **empty)), BLUE) == []


@pytest.mark.parametrize(
    ("named", "conditions", "is_refused"),
    [
        ("blue", (None, None), True),
        ("prod/blue", (None, "A"), True),
        ({"Ref": "Blue"}, ("A", "A"), True),
        ("blue", ("A", "B"), False),
        ("blue", (None, "Never"), False),
        ({"Fn::If": ["A", {"Ref": "Blue"}, ""]}, ("B", None), False),
        ("other", (None, None), False),
    ],
)
def test_two_groups_may_not_name_one_source(named, conditions, is_refused):
    green, teal = ({"Condition": each} if each else {} for each in conditions)
    template = together(BLUE, pool("green", body=green, Replaces="blue"), pool("teal", body=teal, Replaces=named))
    template["Parameters"] = {"Colour": {"Type": "String"}}
    template["Conditions"] = {
        "A": {"Fn::Equals": [{"Ref": "Colour"}, "a"]},
        "B": {"Fn::Not": [{"Condition": "A"}]},
        "Never": {"Fn::Equals": ["a", "b"]},
    }
    refusals = [each for each in findings(template) if each.startswith("E9125")]
    assert ["the same group as that of Green" in each for each in refusals] == [True] * is_refused
