"""The checks of guards."""

import copy

import pytest

from support.linting import edited, findings
from support.templates import LATEST, guarded, own_group, resource, stack, update

OWN = guarded(own_group(count=2), 3)
EXISTING = guarded(update(2, Version={"Ref": "Minor"}, Triggers="again"), 2)


def snapshot(number):
    return {"Fn::GetAtt": [f"RollGuard{number}", "Snapshot"]}


def depending(template, logical_id, on):
    result = copy.deepcopy(template)
    result["Resources"][logical_id]["DependsOn"] = on
    return result


def beside(template, **resources):
    return stack(**template["Resources"], **resources)


CLEAN = {
    "own group": OWN,
    "existing group": EXISTING,
    "guards in another order": stack(**dict(reversed(OWN["Resources"].items()))),
    "DependsOn as a string": depending(OWN, "Nodes", "RollGuard3"),
    "after its guards through another resource": depending(
        beside(OWN, Between={"Type": "AWS::SNS::Topic", "DependsOn": "RollGuard3"}), "Nodes", ["Between"]
    ),
    "a snapshot through Sub": edited(OWN, "Roll", Triggers={"Before": {"Fn::Sub": "${RollGuard3.Snapshot}"}}),
    "a snapshot under a condition": edited(OWN, "Roll", Triggers={"Fn::If": ["C", {"Before": snapshot(3)}, "x"]}),
    "the name in two parts": edited(EXISTING, "RollGuard2", ClusterName="prod", NodegroupName="web"),
    "a trigger that depends on the group": edited(
        OWN, "Roll", Triggers={"Before": snapshot(3), "Value": {"Fn::GetAtt": "Nodes.Arn"}}
    ),
}
NOT_TAKEN = "W9110 No first link of its group takes the Snapshot of "
FAULTY = {
    "typo": (edited(OWN, "RollGuard2", Trigers=1), "E9101 Trigers: unknown property. Did you mean Triggers?"),
    "no group": (edited(OWN, "RollGuard2", NodegroupLogicalId=None), "E9101 NodegroupName: required"),
    "attribute": (
        OWN | {"Outputs": {"O": {"Value": {"Fn::GetAtt": "RollGuard1.Snapshots"}}}},
        "E9102 RollGuard1 has no attribute Snapshots",
    ),
    "unknown logical id": (edited(OWN, "RollGuard2", NodegroupLogicalId="Node"), "E9110 Give the logical id"),
    "logical id of another type": (edited(OWN, "RollGuard2", NodegroupLogicalId="Roll"), "E9110 Give the logical id"),
    "named by Ref": (
        edited(depending(OWN, "Nodes", []), "RollGuard1", NodegroupLogicalId=None, NodegroupName={"Ref": "Nodes"}),
        "E9110 RollGuard1 depends on Nodes",
    ),
    "depends through another resource": (
        depending(
            beside(depending(OWN, "Nodes", []), Topic=resource("AWS::SNS::Topic", TopicName={"Ref": "Nodes"})),
            "RollGuard2",
            "Topic",
        ),
        "E9110 RollGuard2 depends on Nodes",
    ),
    "group does not wait": (depending(OWN, "Nodes", []), "E9110 Nodes does not come after its guard RollGuard3"),
    "group waits for too few": (
        depending(OWN, "Nodes", ["RollGuard1"]),
        "E9110 Nodes does not come after its guard RollGuard3",
    ),
    "no Triggers on the link": (edited(OWN, "Roll", Triggers=None), NOT_TAKEN + "RollGuard3"),
    "not under Before": (edited(OWN, "Roll", Triggers=snapshot(3)), NOT_TAKEN + "RollGuard3"),
    "a third key": (edited(OWN, "Roll", Triggers={"Before": snapshot(3), "Mine": 1}), NOT_TAKEN + "RollGuard3"),
    "an earlier guard's": (edited(OWN, "Roll", Triggers={"Before": snapshot(2)}), NOT_TAKEN + "RollGuard3"),
    "on a later link": (
        edited(edited(OWN, "Roll", Triggers=None), "Roll2", Triggers={"Before": snapshot(3)}),
        NOT_TAKEN + "RollGuard3",
    ),
    "another group's link": (edited(EXISTING, "Roll", NodegroupName="prod/gpu"), NOT_TAKEN + "RollGuard2"),
    "broken chain": (
        edited(EXISTING, "RollGuard2", Triggers={"Ref": "RollGuard1"}),
        "W9110 RollGuard2 does not take the Snapshot of RollGuard1",
    ),
    "first guard misses the roll": (
        edited(OWN, "RollGuard1", Triggers={"Ref": "Template"}),
        "W9110 Triggers misses Template.LatestVersionNumber of Roll",
    ),
    "first guard has no Triggers": (
        edited(guarded(update(Version="1.33")), "RollGuard1", Triggers=None),
        "W9110 Triggers misses the values of Roll",
    ),
}


@pytest.mark.parametrize("name", CLEAN)
def test_no_false_alarm(name):
    assert findings(CLEAN[name], CLEAN[name]) == []


@pytest.mark.parametrize("name", FAULTY)
def test_one_finding(name):
    template, expected = FAULTY[name]
    assert [finding[: len(expected)] for finding in findings(template)] == [expected]


def test_adding_guards_and_removing_them_is_clean():
    assert findings(OWN, own_group(count=2)) == []
    assert findings(own_group(count=2), OWN) == []


@pytest.mark.parametrize(("old", "new", "expected"), [(None, None, []), ("a", "a", []), ("a", "b", ["W9117"])])
@pytest.mark.parametrize("guards_come", [True, False])
def test_only_value_counts_as_a_change_of_triggers(old, new, expected, guards_come):
    def version(has_baseline, triggers, has_guards):
        template = edited(own_group(), "Roll", Triggers=triggers)
        if not has_baseline:
            template = edited(template, "Nodes", LaunchTemplate={"Id": {"Ref": "Template"}, "Version": LATEST})
            del template["Resources"]["Baseline"]
        return guarded(template) if has_guards else template

    found = findings(version(False, new, guards_come), version(True, old, not guards_come))
    assert [each[:5] for each in found if each.startswith("W911")] == expected
