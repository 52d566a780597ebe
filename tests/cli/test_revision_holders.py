"""What `revisions` and `plan` say of holders, and of what a kept revision needs."""

import json

import pytest

from cfn_rollout.sandbox.services.base import ServiceError
from support.holders import HOLDERS, IN_USE, workflow
from support.planning import planned, run_plan
from support.templates import job, job_resource, resource, stack

DENIED = ServiceError("AccessDeniedException", "not authorized", 403)
NATIVE = {"kind": "AWS::Batch::JobDefinition", "ResourceRetentionPolicy": {"SkipDeregisterOnUpdate": True}}
UNMANAGED = ("revisions", "report", "--prune", "--yes", "--unmanaged", "--keep-last")


@pytest.fixture
def holder(aws):
    for image in "abc":
        aws.ok(job(image))
    return HOLDERS["execution"](aws, "report:1")[0]


def test_the_list_shows_who_holds_each(run, holder):
    assert [each["held_by"] for each in json.loads(run("revisions", "report", "--json").output)] == [[holder], [], []]
    assert "held by" in run("revisions", "report").output


def test_prune_spares_what_is_held(aws, run, holder):
    assert "so they stay: 1." in run("revisions", "report", "--prune", "--all", "--yes").output
    assert aws.active() == [1, 3]


def test_prune_retires_nothing_if_it_cannot_look(aws, run, holder):
    aws.fail_calls("ListStateMachines", DENIED, times=9)
    assert "Did not check what holds" in run("revisions", "report").output
    assert run("revisions", "report", "--prune", "--yes").exit_code == 1
    assert aws.active() == [1, 2, 3]
    run("revisions", "report", "--prune", "--yes", "--skip-holders")
    assert aws.active() == [3]


def test_the_backlog_of_someone_without_the_provider(aws, run):
    aws.delete("provider")
    for image in "abcd":
        aws.ok(job(image, **NATIVE))
    for _ in range(3):
        aws.register_by_hand()
    HOLDERS["rule"](aws, "report:2")
    run(*UNMANAGED, "2")
    assert aws.active() == [2, 4, 6, 7]
    run(*UNMANAGED, "1")
    assert aws.active() == [2, 4, 7]


@pytest.mark.parametrize("options", ["--unmanaged --prune", "--keep-last 1 --prune", "--unmanaged --keep-last 1"])
def test_unmanaged_needs_both_other_options(run, options):
    assert run("revisions", "report", *options.split()).exit_code == 2


def test_a_role_or_a_secret_that_is_gone_is_flagged(aws, run):
    def template(suffix):
        secrets = [{"Name": kind, "ValueFrom": {"Ref": f"{kind}{suffix}"}} for kind in ("Secret", "Parameter")]
        role = {"Fn::GetAtt": [f"Role{suffix}", "Arn"]}
        container = {"Image": "a", "Vcpus": 1, "Memory": 512, "ExecutionRoleArn": role, "Secrets": secrets}
        needed = {
            f"Role{suffix}": resource("AWS::IAM::Role"),
            f"Secret{suffix}": resource("AWS::SecretsManager::Secret"),
            f"Parameter{suffix}": resource("AWS::SSM::Parameter", Type="String", Value="a"),
        }
        return stack(Job=job_resource(ContainerProperties=container), **needed)

    aws.ok(template(1))
    warnings = planned(aws, template(2))["warnings"]
    assert [name for name in ("Role1", "Secret1", "Parameter1") if f"deletes {name}" not in str(warnings)] == []
    aws.ok(template(2))
    listed = json.loads(run("revisions", "report", "--json").output)
    assert [[need["status"] for need in each["needs"]] for each in listed] == [["gone"] * 3, ["present"] * 3]
    assert "cannot run: its role" in run("revisions", "report").output


def test_plan_names_the_holders_of_what_it_would_retire(aws, holder):
    plan = planned(aws, job("d", Retention={"KeepLast": 1}))
    assert plan["job_definitions"]["report"]["retires"] == [1, 2, 3]
    assert plan["job_definitions"]["report"]["held_by"] == {"1": [holder]}
    assert "KeepWhileInUse would keep it" in plan["warnings"][0]


def test_plan_retires_what_the_deploy_retires(aws, holder):
    template = job("d", Retention=IN_USE)
    assert "-p FindRevisionsInUse=true" in run_plan(aws, template).output
    aws.install(FindRevisionsInUse="true")
    plan = planned(aws, template)
    assert (plan["job_definitions"]["report"]["retires"], plan["warnings"]) == ([2, 3], [])
    assert "revision 1 stays: held by execution:" in run_plan(aws, template).output
    aws.ok(template)
    assert aws.active() == [1, 4]


def test_a_state_machine_that_the_deploy_moves_on_is_no_holder(aws):
    def template(image):
        return stack(Job=job_resource(image, Retention={"KeepLast": 1}), Flow=workflow("${Job}"))

    aws.ok(template("a"))
    verdict = planned(aws, template("b"))["job_definitions"]["report"]
    assert (verdict["retires"], verdict["held_by"]) == ([1], {})
