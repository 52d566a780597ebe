"""Which revisions go, and when."""

import pytest

from support.templates import job, job_resource, stack

DAY = 86400


def release(aws, *images, **more):
    for image in images:
        aws.ok(job(image, **more))


def test_without_a_bound_all_are_kept(aws):
    release(aws, *"abcd")
    assert aws.active() == [1, 2, 3, 4]


def test_keep_last_counts_the_current_one(aws):
    release(aws, *"abcde", Retention={"KeepLast": 3})
    assert aws.active() == [3, 4, 5]


def test_age_counts_from_the_release(aws):
    week = {"KeepForDays": 7}
    release(aws, "a", Retention=week)
    aws.wait(30 * DAY)
    release(aws, "b", Retention=week)
    aws.wait(6 * DAY)
    release(aws, "c", Retention=week)
    assert aws.active() == [1, 2, 3]
    aws.wait(2 * DAY)
    release(aws, "d", Retention=week)
    assert aws.active() == [2, 3, 4]


def test_with_both_bounds_a_revision_must_be_outside_both(aws):
    both = {"KeepLast": 3, "KeepForDays": 1}
    release(aws, *"abcd", Retention=both)
    assert aws.active() == [1, 2, 3, 4]
    aws.wait(2 * DAY)
    release(aws, "e", Retention=both)
    assert aws.active() == [3, 4, 5]


@pytest.mark.parametrize(("skip", "kept"), [(False, [2]), (True, [1, 2])])
def test_the_native_retention_policy_keeps_its_meaning(aws, skip, kept):
    release(aws, "a", "b", ResourceRetentionPolicy={"SkipDeregisterOnUpdate": skip})
    assert aws.active() == kept


def test_the_new_policy_governs_the_deploy_that_brings_it(aws):
    release(aws, "a", Retention={"KeepLast": 1})
    release(aws, "b", Retention={"KeepLast": 5})
    assert aws.active() == [1, 2]
    release(aws, "c", Retention={"KeepLast": 1})
    assert aws.active() == [3]


def test_other_peoples_revisions_are_never_touched(aws):
    one = {"KeepLast": 1}
    aws.register_by_hand()
    aws.ok(job("theirs"), "other")
    release(aws, "a", Retention=one)
    aws.register_by_hand(tags=dict(aws.batch.find("report:3").tags))
    release(aws, "b", "c", Retention=one)
    assert aws.active() == [1, 2, 4, 6]
    assert aws.delete().status == "DELETE_COMPLETE"
    assert aws.active() == [1, 2, 4]


def test_a_revision_that_a_sibling_holds_stays(aws):
    for image in "abc":
        aws.ok(
            stack(
                HeldValues=job_resource("pinned"),
                Job={**job_resource(image, Retention={"KeepLast": 1}), "DependsOn": "HeldValues"},
            )
        )
    assert aws.active() == [1, 4]


def test_a_renamed_or_removed_resource_leaves_its_revisions_working(aws):
    release(aws, "a", Retention={"KeepLast": 1})
    release(aws, "a", JobDefinitionName="renamed", Retention={"KeepLast": 1})
    aws.ok(stack(Other={"Type": "AWS::SNS::Topic"}))
    assert aws.active() == [1]
    assert aws.active("renamed") == [1]


def test_retention_carries_over_a_change_of_logical_id(aws):
    for logical_id in ("A", "B", "C"):
        aws.ok(stack(**{logical_id: job_resource(logical_id, Retention={"KeepLast": 2})}))
    assert aws.active() == [2, 3]


def test_deleting_the_stack_retires_all_of_its_revisions(aws):
    release(aws, "a", "b")
    aws.rolled_back(job("c"), fail_at_end=True)
    assert aws.delete().status == "DELETE_COMPLETE"
    assert aws.active() == []


def test_keep_for_days_outlasts_the_stack(aws):
    release(aws, "a", "b", Retention={"KeepForDays": 30})
    aws.wait(31 * 86400)
    aws.ok(job("b", Retention={"KeepForDays": 30}, Tags={"team": "a"}))
    aws.rolled_back(job("bad", Retention={"KeepForDays": 30}), fail_at_end=True)
    aws.delete()
    assert aws.active() == [2, 3, 4]


@pytest.mark.parametrize(("images", "left"), [("a", []), ("abc", [1, 2, 3])])
def test_the_native_flag_keeps_earlier_revisions_when_the_stack_goes(aws, images, left):
    release(aws, *images, ResourceRetentionPolicy={"SkipDeregisterOnUpdate": True})
    aws.delete()
    assert aws.active() == left


def test_revisions_with_one_definition_retire_together(aws):
    release(aws, "a", "b", "a", Retention={"KeepLast": 2})
    assert aws.active() == [1, 2, 3]
    release(aws, "c", Retention={"KeepLast": 2})
    assert aws.active() == [1, 3, 4]
    release(aws, "d", Retention={"KeepLast": 2})
    assert aws.active() == [4, 5]


def test_a_history_of_several_pages_is_pruned(aws):
    release(aws, "a", Retention={"KeepLast": 2})
    for _ in range(230):
        aws.register_by_hand()
    release(aws, "b", "c", Retention={"KeepLast": 2})
    assert aws.active() == list(range(2, 234))
