"""A job definition's own properties, what its kept revision needs, and moving it over."""

import re

import pytest

from support.linting import edited, findings
from support.templates import CASES, job, job_resource, resource, stack

NATIVE = "AWS::Batch::JobDefinition"
ROLE_ARN, SECRET = {"Fn::GetAtt": ["Needed", "Arn"]}, {"Ref": "Secret"}


def rules(template, previous=None):
    return [each[:5] for each in findings(template, previous)]


def using(**container):
    base = job_resource()["Properties"]["ContainerProperties"]
    return job_resource(ContainerProperties={**base, **container})


def test_a_secure_reference_is_refused():
    (finding,) = findings((CASES / "secret-ref.yaml").read_text())
    assert finding.startswith("E9101")
    assert "under Secrets" in finding


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"Fn::Sub": "x{{resolve:ssm-secure:${Name}}}"}, ["E9101"]),
        ({"Fn::Join": ["", ["{{resolve:secretsmanager:", SECRET, ":SecretString:::}}"]]}, ["E9101"]),
        ({"Fn::Join": [":", ["{{resolve", "secretsmanager", SECRET, "}}"]]}, ["E9101"]),
        ({"Fn::Join": [":", ["{{resolve", "secretsmanager", "db}}"]]}, ["E9101"]),
        ({"Fn::If": ["Prod", "{{resolve:secretsmanager:db}}", "x"]}, ["E9101"]),
        ("{{resolve:ssm:plain}}", []),
    ],
)
def test_a_secure_reference_in_an_expression(value, expected):
    assert rules(stack(Job=using(Environment=[{"Name": "A", "Value": value}]))) == expected


def test_retention_that_retain_switches_off():
    assert rules((CASES / "job-retain.yaml").read_text()) == ["W9132"]
    assert rules(stack(Job={**job_resource(), "UpdateReplacePolicy": "Retain"})) == []
    assert rules(stack(Job={**job_resource(Retention={"KeepLast": 2}), "DeletionPolicy": "Retain"})) == []


def secrets(value):
    return {"Secrets": [{"Name": "A", "ValueFrom": value}]}


def logging(group):
    return {"LogConfiguration": {"LogDriver": "awslogs", "Options": {"awslogs-group": group}}}


NEEDS = [
    ("IAM::Role", "RoleName", {"JobRoleArn": ROLE_ARN}),
    ("IAM::Role", "RoleName", {"ExecutionRoleArn": {"Fn::Sub": "arn:aws:iam::${AWS::AccountId}:role/old"}}),
    ("SecretsManager::Secret", "Name", secrets({"Fn::Sub": "${Needed}:password::"})),
    ("SSM::Parameter", "Name", secrets({"Ref": "Needed"})),
    ("Logs::LogGroup", "LogGroupName", logging({"Ref": "Needed"})),
    ("ECR::Repository", "RepositoryName", {"Image": {"Fn::Sub": "${Needed.RepositoryUri}:1"}}),
    ("ECR::Repository", "RepositoryName", {"Image": {"Fn::Sub": "1.dkr.ecr.${AWS::Region}.amazonaws.com/${Needed}:1"}}),
]


@pytest.mark.parametrize(("kind", "name", "container"), NEEDS)
def test_a_needed_resource_is_removed_or_replaced(kind, name, container):
    needed = resource(f"AWS::{kind}", **{name: "old"})
    before = stack(Job=using(**container), Needed=needed)
    renamed = edited(before, "Needed", **{name: "new"})
    assert rules(before, before) == []
    assert rules(job(), before) == ["W9133"]
    assert rules(renamed, before) == ["W9133"]
    assert rules(stack(Job=job_resource(), Needed=needed), before) == []
    assert rules(job(Retention={"KeepLast": 1}), before) == []
    assert rules(job(), stack(Job=using(**container), Needed={**needed, "DeletionPolicy": "Retain"})) == []
    renamed["Resources"]["Needed"]["UpdateReplacePolicy"] = "Retain"
    assert rules(renamed, before) == []


def test_a_task_role_under_a_new_logical_id():
    def version(role):
        task = {"TaskRoleArn": {"Fn::GetAtt": [role, "Arn"]}, "Containers": [{"Image": "a"}]}
        definition = job_resource(ContainerProperties=None, EcsProperties={"TaskProperties": [task]})
        return stack(Job=definition, **{role: resource("AWS::IAM::Role")})

    (finding,) = findings(version("New"), version("Old"))
    assert "removes Old, the task role" in finding


def test_what_only_looks_alike_is_not_needed():
    before = stack(Job=using(Image="old:1"), Repository=resource("AWS::ECR::Repository", RepositoryName="old"))
    assert rules(job(), before) == []
    before = stack(Job=using(JobRoleArn=ROLE_ARN), Needed=resource("AWS::IAM::Role"))
    assert rules(edited(before, "Needed", Path="/"), before) == []


def reading(value, granted, action="secretsmanager:GetSecretValue"):
    statements = [{"Effect": "Allow", "Action": action, "Resource": each} for each in granted]
    return stack(
        Job=using(ExecutionRoleArn=ROLE_ARN, **(secrets(value) if value else {})),
        Needed=resource("AWS::IAM::Role"),
        Secret=resource("AWS::SecretsManager::Secret"),
        Grant=resource("AWS::IAM::Policy", Roles=[{"Ref": "Needed"}], PolicyDocument={"Statement": statements}),
    )


PARTIAL = "arn:aws:secretsmanager:us-east-1:123456789012:secret:db"


@pytest.mark.parametrize(
    ("value", "grant", "action"),
    [
        (SECRET, SECRET, "secretsmanager:GetSecretValue"),
        (f"{PARTIAL}:password::", f"{PARTIAL}-??????", "secretsmanager:Get*"),
        ({"Fn::ImportValue": "db"}, {"Fn::ImportValue": "db"}, "secretsmanager:GetSecretValue"),
        ("/app/key", "arn:aws:ssm:us-east-1:123456789012:parameter/app/*", "ssm:GetParameters"),
    ],
)
def test_the_grant_on_a_secret_goes(value, grant, action):
    before = reading(value, [grant], action)
    assert rules(reading(None, []), before) == ["W9133"]
    assert rules(reading(None, [grant], action), before) == []
    assert rules(reading(None, ["*"], action), before) == []
    assert rules(edited(reading(None, []), "Needed", ManagedPolicyArns=[{"Ref": "Elsewhere"}]), before) == []
    assert rules(reading(None, []), reading(value, [])) == []


def test_a_submit_grant_follows_a_new_name():
    def version(name, *more):
        granted = [{"Fn::Sub": each} for each in ("${Job.UnversionedArn}:*", *more)]
        document = {"Statement": {"Effect": "Allow", "Action": "batch:SubmitJob", "Resource": granted}}
        return stack(
            Job=job_resource(JobDefinitionName=name), Grant=resource("AWS::IAM::ManagedPolicy", PolicyDocument=document)
        )

    (finding,) = findings(version("new"), version("old"))
    assert rules(version("new", re.search(r'!Sub "(.*)"', finding)[1]), version("old")) == []


def retained(image="v1", **more):
    return {**job_resource(image, NATIVE, **more), "DeletionPolicy": "Retain"}


def test_an_unnamed_definition_is_moved_over():
    before = stack(Old=retained(JobDefinitionName=None))
    assert rules(stack(New=job_resource(JobDefinitionName=None)), before) == ["W9134"]
    assert rules(stack(New=job_resource(JobDefinitionName="Old-abc")), before) == []


def test_several_unnamed_definitions_find_their_own_heirs():
    before = stack(A=retained("a:1", JobDefinitionName=None), B=retained("b:1", JobDefinitionName=None))
    after = stack(Y=job_resource("b:2", JobDefinitionName=None), Z=job_resource("c:1", JobDefinitionName=None))
    (finding,) = findings(after, before)
    assert "B has a name that CloudFormation made up, and Y gets" in finding


def exporting(template, **values):
    return {**template, "Outputs": {name: {"Value": each, "Export": {"Name": name}} for name, each in values.items()}}


def importing(name):
    return stack(Held=resource("AWS::SSM::Parameter", Type="String", Value={"Fn::ImportValue": name}))


def test_the_advice_for_an_exported_revision_works(aws):
    before, moved = exporting(stack(Old=retained()), Arn={"Ref": "Old"}), stack(New=job_resource())
    deployed = aws.ok(before).resources["Old"].physical_id
    aws.ok(importing("Arn"), "user")
    assert rules(moved, before) == ["W9135"]
    assert rules(exporting(moved, Arn={"Ref": "New"}), before) == ["W9135", "W9153"]
    assert aws.deploy(exporting(moved, Arn={"Ref": "New"})).status == "UPDATE_ROLLBACK_COMPLETE"
    newest = {"Fn::GetAtt": ["New", "UnversionedArn"]}
    both = exporting(moved, Arn=deployed, Newest=newest)
    assert rules(both, before) == []
    aws.ok(both)
    aws.ok(importing("Newest"), "user")
    aws.ok(exporting(stack(New=job_resource("v2")), Newest=newest))
    assert aws.active()[0] == 1
