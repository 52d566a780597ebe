"""An idle function goes Inactive, and fails its next call. The schedule prevents that, and deletes leftover secrets."""

import pytest

import cfn_rollout_cdk
from cfn_rollout.runtime.protocol import url_secrets
from support.cdk import ecs_job, network, only, synth
from support.released import V0_3
from support.templates import job

DAY = 86400
ASLEEP = "Lambda is initializing your function"


def test_the_released_provider_fails_the_first_deploy_after_an_idle_month(aws):
    aws.install_released(V0_3)
    aws.ok(job("a"))
    aws.wait(30 * DAY)
    assert aws.deploy(job("b")).status == "UPDATE_ROLLBACK_FAILED"
    assert ASLEEP in aws.failures()[0]
    aws.wait(120)
    assert aws.continue_rollback().status == "UPDATE_ROLLBACK_COMPLETE"


def test_the_provider_answers_after_an_idle_year(aws):
    aws.ok(job("a"))
    aws.wait(365 * DAY)
    aws.ok(job("b"))
    assert aws.active() == [1, 2]


@pytest.mark.parametrize("is_released", [True, False], ids=["0.3.0", "today"])
def test_a_stacks_own_provider_in_a_vpc_after_15_idle_days(aws, is_released):
    library = V0_3.module("cfn_rollout_cdk") if is_released else cfn_rollout_cdk

    def build(stack):
        library.RolloutProvider(stack, "P", vpc=network(stack))
        library.JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack))

    template = synth(build)
    if is_released:
        aws.guard.other_code[only(template, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_3.handler
    aws.ok(template)
    aws.wait(15 * DAY)
    assert aws.delete().status == ("DELETE_FAILED" if is_released else "DELETE_COMPLETE")
    assert (ASLEEP in " ".join(aws.failures())) is is_released


def test_it_deletes_only_its_own_secrets_whose_url_has_expired(aws):
    def add(*names):
        for name in names:
            aws.secrets.create_secret({"Name": name, "SecretString": "x"})

    waiter = aws.stack("provider").resources["Waiter"].attributes["Name"]
    own, foreign = url_secrets.name_prefix(waiter), [url_secrets.name_prefix(f"{waiter}2") + "a", "database"]
    add(*foreign, *(f"{own}{number}" for number in range(120)))
    aws.wait(3 * DAY - 3600)
    add(f"{own}waiting")
    aws.wait(7200)
    assert [each.name for each in aws.secrets.stored.values()] == [*foreign, f"{own}waiting"]
    assert aws.secrets.recoverable == {}


def test_without_secrets_manager_it_still_keeps_the_function_awake(aws):
    aws.guard.forbidden.add("secretsmanager:ListSecrets")
    aws.wait(31 * DAY)
    assert aws.functions.invocations == 10
    assert "secretsmanager:ListSecrets" in aws.log_lines()[0]["error"]
    aws.ok(job())
