"""DescribeStacks need not give a DeletionTime, so a deletion may seem to have begun with the last deploy."""

from cfn_rollout.runtime.protocol.history import StackEvent, shows_later_state

DEPLOY = [StackEvent(20, "UPDATE_COMPLETE"), StackEvent(10, "UPDATE_IN_PROGRESS")]
DELETION = [StackEvent(30, "DELETE_IN_PROGRESS"), *DEPLOY]


def test_the_deploy_before_a_deletion_is_no_later_state():
    assert not shows_later_state(DELETION, "DELETE_IN_PROGRESS", began=10)


def test_a_failed_deletion_is():
    assert shows_later_state([StackEvent(40, "DELETE_FAILED"), *DELETION], "DELETE_IN_PROGRESS", began=10)
