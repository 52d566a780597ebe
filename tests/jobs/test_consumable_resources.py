"""Batch checks Register against the consumable resources of a definition too."""

import pytest

from cfn_rollout.deploy import permissions
from support.templates import job

LICENCES = "arn:aws:batch:us-east-1:123456789012:consumable-resource/licences"


def consuming(given):
    return job(ConsumableResourceProperties={"ConsumableResourceList": [{"ConsumableResource": given, "Quantity": 1}]})


@pytest.mark.parametrize("given", ["licences", LICENCES])
def test_the_provider_may_register_with_a_consumable_resource(aws, given):
    aws.install(JobDefinitionNames="report")
    aws.ok(consuming(given))
    assert aws.active() == [1]


def test_without_that_grant_it_is_denied(aws, monkeypatch):
    monkeypatch.setattr(permissions, "for_consumable_resources", lambda _: [])
    aws.install()
    aws.rolled_back(consuming("licences"))
    assert set(aws.guard.denied) == {("batch:RegisterJobDefinition", LICENCES)}
    aws.guard.denied.clear()
