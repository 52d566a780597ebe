"""Labels, taints and sizes."""

import pytest

from support.templates import update


def sizes(least, most, desired=None):
    return {"MinSize": least, "MaxSize": most, **({} if desired is None else {"DesiredSize": desired})}


def test_only_dropped_labels_are_removed(aws):
    aws.add_group(None, labels={"theirs": "x"})
    aws.ok(update(Labels={"a": "1", "b": "2"}))
    aws.ok(update(Labels={"a": "3"}))
    assert aws.live["labels"] == {"theirs": "x", "a": "3"}
    aws.ok(update(Labels={}))
    assert aws.live["labels"] == {"theirs": "x"}
    assert aws.rolls == 0


def test_labels_that_are_left_out_whole_are_left_alone(aws):
    aws.add_group(None)
    aws.ok(update(Labels={"a": "1"}))
    aws.ok(update())
    assert aws.live["labels"] == {"a": "1"}
    assert "Labels is now left out" in aws.attributes("Roll")["Warnings"]


def test_a_taint_is_its_key_and_effect(aws):
    theirs = {"key": "gpu", "effect": "NO_EXECUTE"}
    aws.add_group(None, taints=[theirs])
    aws.ok(update(Taints=[{"Key": "gpu", "Value": "a", "Effect": "NoSchedule"}]))
    aws.ok(update(Taints=[{"Key": "gpu", "Value": "b", "Effect": "NO_SCHEDULE"}]))
    assert aws.live["taints"] == [theirs, {"key": "gpu", "effect": "NO_SCHEDULE", "value": "b"}]
    aws.ok(update(Taints=[]))
    assert aws.live["taints"] == [theirs]


@pytest.mark.parametrize(
    ("second", "desired"),
    [
        (sizes(1, 12, 3), 8),
        (sizes(1, 5, 3), 5),
        (sizes(9, 10), 9),
        (sizes(1, 10, 2), 2),
        (sizes(1, 10, 9), 9),
        (sizes(1, 10, 4), 8),
    ],
    ids=["unchanged", "clamped down", "clamped up", "lowered", "raised", "raised to less than it has"],
)
def test_the_desired_size_belongs_to_the_autoscaler(aws, second, desired):
    aws.add_group(None)
    aws.ok(update(ScalingConfig=sizes(1, 10, 3)))
    aws.configure_by_hand(scalingConfig={"desiredSize": 8})
    aws.ok(update(ScalingConfig=second))
    assert aws.live["scalingConfig"]["desiredSize"] == desired


def test_neither_a_create_nor_a_rollback_lowers_the_desired_size(aws):
    aws.add_group(None)
    aws.ok(update(ScalingConfig=sizes(1, 10, 2)))
    assert aws.live["scalingConfig"]["desiredSize"] == 3
    aws.rolled_back(update(ScalingConfig=sizes(2, 10, 6)), fail_at_end=True)
    assert aws.live["scalingConfig"] == {"minSize": 1, "maxSize": 10, "desiredSize": 6}


def test_all_sections_go_in_one_call_before_the_roll(aws):
    aws.add_group(None)
    batches = []
    aws.eks.roll_seconds = lambda count: batches.append(count) or 60
    settings = {"UpdateConfig": {"MaxUnavailable": "3"}, "NodeRepairConfig": {"Enabled": "True"}}
    properties = {"Version": "1.33", "Labels": {"n": 1}, "WarmPoolConfig": {"Enabled": True, "MinSize": 1}, **settings}
    aws.ok(update(**properties))
    aws.ok(update(**properties, Triggers="again"))
    assert [each.is_roll for each in aws.eks.updates] == [False, True]
    assert batches == [1]
    assert aws.live["nodeRepairConfig"] == {"enabled": True}
    assert aws.live["warmPoolConfig"] == {"enabled": True, "minSize": 1}


def test_a_count_gives_way_to_a_percentage(aws):
    aws.add_group(None)
    aws.ok(update(UpdateConfig={"MaxUnavailablePercentage": 50}))
    assert aws.live["updateConfig"] == {"maxUnavailablePercentage": 50}


def test_triggers_mend_drift(aws):
    aws.add_group(None)
    aws.ok(update(Labels={"a": "1"}))
    aws.configure_by_hand(labels={"removeLabels": ["a"]})
    aws.ok(update(Labels={"a": "1"}, Triggers={"any": ["thing"]}))
    assert aws.live["labels"] == {"a": "1"}
