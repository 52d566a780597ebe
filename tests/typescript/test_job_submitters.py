"""What the TypeScript JobDefinitionRevision does for the rest of the app."""

import pytest

from cfn_rollout.runtime.job_definition.properties import UNRESOLVED_SECRET
from support.submitters import LICENCE, QUEUE, move_over_and_check


def test_every_submitter_keeps_every_revision_through_a_move_that_another_stack_uses(aws, ts):
    steps = [("v1", None), ("v1", {"retainNative": True}), ("v1", {}), ("v2", {})]
    move_over_and_check(aws, *(ts.stacks("submitters", *step, QUEUE, LICENCE) for step in steps))


def test_a_secure_reference_is_refused_in_the_handlers_words(ts):
    with pytest.raises(RuntimeError) as refusal:
        ts.stacks("doubtfulJob", "{{resolve:secretsmanager:db}}", {})
    assert UNRESOLVED_SECRET in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"keepLast": 3}, ["retentionIsOff"]), ({}, []), ({"retainNative": True}, ["unnamedDefinition"])],
)
def test_warnings_for_an_unnamed_definition_that_is_retained(ts, options, expected):
    warnings = ts.stacks("doubtfulJob", "v1", options)["app"]["Outputs"]["Warnings"]["Value"]
    assert [name for name in ("retentionIsOff", "unnamedDefinition") if name in warnings] == expected
