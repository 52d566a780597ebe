"""The grants of those who submit jobs."""

import json
import re

import pytest

from cfn_rollout.templates.reading import read_template
from support.iam import allows
from support.linting import findings
from support.templates import CASES, job_resource, resource, stack

REF, ROLE = {"Ref": "Job"}, {"Ref": "Role"}
START = "arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job-definition/"
NOTHING = {"Ref": "AWS::NoValue"}


def sub(text):
    return {"Fn::Sub": text}


def either(yes, no=NOTHING):
    return {"Fn::If": ["Prod", yes, no]}


def allow(on, action="batch:SubmitJob"):
    return {"Effect": "Allow", "Action": action, "Resource": on}


def inline(*statements, kind="Role", **more):
    policies = [{"PolicyName": "p", "PolicyDocument": {"Statement": list(statements)}}]
    return resource(f"AWS::IAM::{kind}", Policies=policies, **more)


def policy(statement, kind="Policy", **more):
    return resource(f"AWS::IAM::{kind}", PolicyDocument={"Statement": statement}, **more)


def rules(**resources):
    return [each[:5] for each in findings(stack(**{"Job": job_resource(), **resources}))]


WIDE = sub("${Job.UnversionedArn}:*")


@pytest.mark.parametrize("follows_advice", [False, True])
def test_the_printed_grant_lets_the_role_submit_the_earlier_revision(aws, follows_advice):
    template = json.loads(json.dumps(read_template(CASES / "pinned-role.yaml")))
    (finding,) = findings(template)
    if follows_advice:
        (statement,) = template["Resources"]["WorkflowRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"]
        statement["Resource"] = [sub(re.search(r'!Sub "(.*)"', finding)[1])]
        assert findings(template) == []
    earlier = aws.ok(template).resources["Report"].physical_id
    template["Resources"]["Report"]["Properties"]["ContainerProperties"]["Image"] = "report:v2"
    deployed = aws.ok(template).resources
    role = aws.placeholders.existing[deployed["WorkflowRole"].physical_id]
    (statement,) = role.properties["Policies"][0]["PolicyDocument"]["Statement"]
    assert aws.active("pinned") == [1, 2]
    assert allows(statement, "batch:SubmitJob", deployed["Report"].physical_id)
    assert allows(statement, "batch:SubmitJob", earlier) == follows_advice


@pytest.mark.parametrize(
    "statement",
    [
        allow({"Fn::GetAtt": ["Job", "JobDefinitionArn"]}),
        allow({"Fn::GetAtt": "Job.JobDefinitionArn"}),
        allow(sub("${Job}")),
        allow(sub("${Job}:*")),
        allow(sub(["${arn}", {"arn": REF}])),
        allow(sub(START + "${Job.JobDefinitionName}:${Job.Revision}")),
        allow({"Fn::Join": [":", [sub(START + "report"), {"Fn::GetAtt": ["Job", "Revision"]}]]}),
        allow([REF, {"Ref": "QueueArn"}, {"Fn::GetAtt": ["Job", "UnversionedArn"]}, sub(START + "other:*")]),
        allow(either(REF, WIDE)),
        allow([REF, either(WIDE)]),
        either(allow(REF)),
        *(allow(REF, action) for action in ("*", "batch:*", ["s3:Get*", "BATCH:submit*"], "batch:SubmitJo?")),
        {"Effect": "Allow", "NotAction": "iam:*", "Resource": REF},
    ],
)
def test_each_spelling_of_a_pinned_grant(statement):
    assert rules(Role=inline(statement)) == ["W9130"]


@pytest.mark.parametrize(
    "holder",
    [
        *(inline(allow(REF), kind=kind) for kind in ("User", "Group")),
        policy(allow(REF), Roles=["elsewhere"]),
        policy([allow(REF)], "ManagedPolicy"),
        *(policy([allow(REF)], f"{kind}Policy", **{f"{kind}Name": "x"}) for kind in ("Role", "User", "Group")),
        resource("AWS::IAM::ManagedPolicy", PolicyDocument=sub(json.dumps({"Statement": [allow("${Job}")]}))),
        resource("AWS::IAM::Role", Policies=either([{"PolicyDocument": {"Statement": allow(REF)}}])),
        resource("AWS::Serverless::Function", Policies={"Statement": [allow(REF)]}),
        resource(
            "AWS::Serverless::StateMachine",
            Policies=[
                "AWSXrayWriteOnlyAccess",
                {"SQSPollerPolicy": {"QueueName": "q"}},
                either({"Statement": allow(REF)}),
            ],
        ),
    ],
)
def test_each_form_of_policy(holder):
    assert rules(Holder=holder) == ["W9130"]


@pytest.mark.parametrize(
    "resources",
    [
        *(
            {"Role": inline(allow(REF), allow(wide))}
            for wide in (
                "*",
                WIDE,
                sub(START + "rep*"),
                sub(START + "${Name}:*"),
                "arn:aws:batch:*",
                "arn:aws:batch:us-east-1:123456789012:job-definition/report:*",
                either(WIDE, "*"),
            )
        ),
        {"Role": inline(either(allow([REF, WIDE])))},
        {"Role": inline(allow(REF, "batch:TagResource"))},
        {"Role": inline({**allow(REF), "Effect": "Deny"})},
        {"Role": inline(allow(REF)), "More": policy(allow(WIDE), Roles=[ROLE])},
        {"Role": inline(allow(REF), RoleName="r"), "More": policy(allow(WIDE), "RolePolicy", RoleName="r")},
        {"Role": inline(allow(REF), ManagedPolicyArns=[{"Ref": "More"}]), "More": policy(allow(WIDE), "ManagedPolicy")},
        {"Role": inline(allow(WIDE), ManagedPolicyArns=[{"Ref": "More"}]), "More": policy(allow(REF), "ManagedPolicy")},
        {"Role": inline(allow(REF), ManagedPolicyArns=["arn:aws:iam::aws:policy/AWSBatchFullAccess"])},
        {"User": inline(allow(REF), kind="User", Groups=[{"Ref": "Team"}]), "Team": inline(allow(WIDE), kind="Group")},
        {"Fn": resource("AWS::Serverless::Function", Role="arn", Policies={"Statement": allow(REF)})},
        {
            "Fn": resource("AWS::Serverless::Function", Policies={"Statement": allow(REF)}),
            "More": policy(allow(WIDE), Roles=[{"Ref": "FnRole"}]),
        },
        {"Role": inline(allow(REF)), "Job": job_resource(Retention={"KeepLast": 1})},
        {"Role": inline(allow(REF)), "Job": job_resource(kind="AWS::Batch::JobDefinition")},
        {"Role": inline(allow([REF, sub(START + "${AWS::StackName}-*")])), "Job": job_resource(JobDefinitionName=None)},
        {"Role": inline(allow(sub([START + "${n}", {"n": {"Fn::Select": [1, {"Fn::Split": ["/", WIDE]}]}}])))},
    ],
)
def test_no_false_alarm(resources):
    assert rules(**resources) == []


def test_a_grant_to_another_role_or_on_another_definition_does_not_cover():
    assert rules(Role=inline(allow(REF)), Other=inline(allow("*"))) == ["W9130"]
    named = {name: job_resource(JobDefinitionName={"Ref": f"{name}Name"}) for name in ("Job", "Second")}
    assert rules(**named, Role=inline(allow([REF, sub("${Second.UnversionedArn}:*")]))) == ["W9130"]


def consuming(given):
    listed = {"ConsumableResourceList": [{"ConsumableResource": given, "Quantity": 1}]}
    return {
        "Job": job_resource(ConsumableResourceProperties=listed),
        "Seats": resource("AWS::Batch::ConsumableResource"),
    }


@pytest.mark.parametrize(
    ("given", "grant", "printed"),
    [
        ({"Ref": "Seats"}, {"Ref": "Seats"}, "!Ref Seats"),
        ("seats", sub(START.replace("job-definition/", "consumable-resource/seats")), 'consumable-resource/seats"'),
    ],
)
def test_a_submitter_needs_the_consumable_resources(given, grant, printed):
    (finding,) = findings(stack(**consuming(given), Role=inline(allow(WIDE))))
    assert finding.startswith("W9131")
    assert printed in finding
    assert rules(**consuming(given), Role=inline(allow([WIDE, grant]))) == []


def test_a_role_from_elsewhere_is_told_of_consumable_resources_only_with_a_pinned_grant():
    assert rules(**consuming("seats"), Grant=policy(allow(WIDE), Roles=["elsewhere"])) == []
    (finding,) = findings(stack(**consuming("seats"), Grant=policy(allow(REF), Roles=["elsewhere"])))
    assert "consumable-resource/seats" in finding
