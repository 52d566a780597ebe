"""The recipes of docs/guides/batch.md, run from its own examples. Old revisions must take jobs throughout."""

import copy
import json
import re
import shlex
from pathlib import Path

import aws_cdk as cdk
import boto3
import pytest
from aws_cdk import aws_ssm as ssm
from moto.ecr.models import ecr_backends

from cfn_rollout.lint import check
from cfn_rollout.templates.reading import decode
from cfn_rollout_cdk import JobDefinitionRevision
from support.account import Account
from support.cdk import ecs_job, synth
from support.iam import allows
from support.manual import example, held_to, run_cli
from support.templates import ROOT, job, job_resource, resource, stack

DAY = 86400
GUIDE = (ROOT / "docs/guides/batch.md").read_text()
GRANTED, RETAINED, MOVED, LEFT = (
    decode(example(f"job-{name}.yaml"), name) for name in ("grant", "move-1", "move-2", "leave")
)


def submit(reference):
    return boto3.client("batch").submit_job(jobName="a", jobQueue="main", jobDefinition=reference)


def image_run_by(aws, reference):
    aws.batch.jobs[submit(reference)["jobId"]]["status"] = "SUCCEEDED"
    return aws.batch.resolve(reference).image


def revisions(aws, *arguments):
    with held_to(aws, json.loads(example("revisions-policy.json"))["Statement"]):
        return run_cli(shlex.join(["cfn-rollout", "revisions", *arguments]))


def importing(export):
    return stack(Use=resource("AWS::SSM::Parameter", Type="String", Value={"Fn::ImportValue": export}))


def changed(template, logical_id, **properties):
    template = copy.deepcopy(template)
    template["Resources"][logical_id]["Properties"].update(properties)
    return template


def test_the_grant_covers_an_earlier_revision_and_the_name(aws):
    earlier = aws.ok(GRANTED).resources["Report"].physical_id
    aws.ok(GRANTED, parameters={"Image": "report:0.0.2"})
    (statement,) = aws.guard.statements("workflow")
    assert allows(statement, "batch:SubmitJob", earlier)
    assert allows(statement, "batch:SubmitJob", earlier.removesuffix(":1"))
    assert not allows(statement, "batch:SubmitJob", earlier.replace("report", "report-2"))
    assert image_run_by(aws, earlier) == "report:0.0.1"


def test_returning_to_last_week(aws):
    for image in ("good", "bad", "good"):
        aws.wait(7 * DAY)
        aws.ok(GRANTED, parameters={"Image": image})
    assert [image_run_by(aws, f"report{number}") for number in (":1", ":2", "")] == ["good", "bad", "good"]


def test_moving_one_without_a_name(aws):
    native = job("old", kind="AWS::Batch::JobDefinition", JobDefinitionName=None)
    held = aws.ok(native).resources["Job"].physical_id
    aws.ok(stack(Job={**native["Resources"]["Job"], "DeletionPolicy": "Retain"}))
    (listed,) = json.loads(revisions(aws, "--stack", "app", "--json"))
    aws.ok(changed(MOVED, "Report", JobDefinitionName=listed["name"]))
    assert image_run_by(aws, held) == "old"
    assert image_run_by(aws, listed["name"]) == "report:0.0.1"


def test_moving_one_that_another_stack_imports(aws):
    native = {key: RETAINED["Resources"]["Native"][key] for key in ("Type", "Properties")}
    aws.ok({**stack(Native=native), "Outputs": {"Pinned": RETAINED["Outputs"]["Pinned"]}})
    aws.ok(importing("report-revision"), "user")
    aws.ok(RETAINED)
    assert "in use by user" in aws.rolled_back(MOVED) + " ".join(each.reason for each in aws.last_events())
    aws.ok(importing("report-newest"), "user")
    aws.ok(MOVED)
    aws.ok(changed(MOVED, "Report", **job("next")["Resources"]["Job"]["Properties"]))
    assert image_run_by(aws, "report:1") == "report:0.0.1"
    assert image_run_by(aws, aws.stack("user").resources["Use"].properties["Value"]) == "next"


def test_moving_over_with_weak_references(aws, tmp_path):
    (key,) = re.findall(r"`(@aws-cdk/core:\w+)`", GUIDE)
    first, second = re.findall(r"`(\w+)` in step [12]", GUIDE.partition(key)[2])
    held = []
    steps = [("strong", "a", None), (first, "a", True), (second, "a", False), (second, "b", False)]
    for strength, image, retain_native in steps:
        app = cdk.App(outdir=str(tmp_path), context={key: strength})
        owner = cdk.Stack(app, "app")
        definition = ecs_job(owner, image)
        if retain_native is not None:
            options = {"keep_for": cdk.Duration.days(30), "retain_native": retain_native}
            JobDefinitionRevision(owner, "Revisions", job_definition=definition, **options)
        ssm.StringParameter(cdk.Stack(app, "user"), "Use", string_value=definition.job_definition_arn)
        app.synth()
        for name in ("app", "user"):
            deployed = aws.ok(json.loads(Path(tmp_path, f"{name}.template.json").read_text()), name)
        held += [each.properties["Value"] for each in deployed.resources.values()]
    assert [image_run_by(aws, each) for each in held] == ["a", "a", "a", "b"]


@pytest.mark.parametrize("by_name", [False, True])
def test_leaving(by_name):
    with Account(native_delete_goes_by_name=by_name) as aws:
        for image in "ab":
            aws.ok(GRANTED, parameters={"Image": image})
        aws.rolled_back(LEFT, fail_at_end=True)
        aws.ok(LEFT)
        assert [image_run_by(aws, f"report{number}") for number in (":1", ":2", "")] == ["a", "b", "report:0.0.1"]
        assert "Nothing to prune." in revisions(aws, "report", "--prune", "--yes")
        assert "Retired: 1, 2." in revisions(aws, "report", "--prune", "--all", "--yes")


def test_leaving_in_cdk(aws):
    def converted(scope):
        JobDefinitionRevision(scope, "Revisions", job_definition=ecs_job(scope, "a"), keep_for=cdk.Duration.days(30))

    def native(scope):
        definition = ecs_job(scope, "b").node.default_child
        definition.apply_removal_policy(cdk.RemovalPolicy.RETAIN)
        definition.add_property_override("ResourceRetentionPolicy.SkipDeregisterOnUpdate", True)

    for build in (converted, native):
        aws.ok(synth(build))
    assert [image_run_by(aws, f"report:{number}") for number in (1, 2)] == ["a", "b"]


def expired_by(rules, ages):
    """ECR's evaluation, which moto lacks: the first rule that selects an image decides. `ages` is in days, by tag."""
    undecided = sorted(ages, key=ages.get)
    for rule in sorted(rules, key=lambda rule: rule["rulePriority"]):
        selection = rule["selection"]
        selected = [tag for tag in undecided if tag.startswith(tuple(selection.get("tagPrefixList", [""])))]
        undecided = [tag for tag in undecided if tag not in selected]
        if selection["countType"] == "imageCountMoreThan":
            yield from selected[selection["countNumber"] :]
        else:
            yield from (tag for tag in selected if ages[tag] > selection["countNumber"])


def test_the_lifecycle_policy_spares_what_was_deployed(aws, request):
    request.addfinalizer(ecr_backends.reset)
    policy = example("ecr-lifecycle-policy.json")
    ecr, ages = boto3.client("ecr"), {"release-1": 365, "branch-7": 15, "release-2": 0}
    uri = ecr.create_repository(repositoryName="report")["repository"]["repositoryUri"]
    ecr.put_lifecycle_policy(repositoryName="report", lifecyclePolicyText=policy)
    for tag in ages:
        manifest = {"mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": [{"digest": tag, "size": 1}]}
        ecr.put_image(repositoryName="report", imageManifest=json.dumps(manifest), imageTag=tag)
    for tag in ("release-1", "release-2"):
        aws.ok(GRANTED, parameters={"Image": f"{uri}:{tag}"})
    expired = list(expired_by(json.loads(policy)["rules"], ages))
    ecr.batch_delete_image(repositoryName="report", imageIds=[{"imageTag": tag} for tag in expired])
    assert expired == ["branch-7"]
    assert [each["images"][0]["status"] for each in json.loads(revisions(aws, "report", "--json"))] == ["present"] * 2


@pytest.mark.parametrize("recipe", ["AWS::StackName", "UnversionedArn"])
def test_43_definitions_under_one_managed_policy(aws, recipe):
    def template(granted, kind="Custom::JobDefinitionRevision", prefix="Job"):
        named = recipe == "UnversionedArn"
        jobs = {
            f"{prefix}{n}": job_resource(kind=kind, JobDefinitionName=f"nightly-report-{n}" if named else None)
            for n in range(43)
        }
        statement = {"Effect": "Allow", "Action": "batch:SubmitJob", "Resource": granted(jobs)}
        document = {"Version": "2012-10-17", "Statement": [statement]}
        return stack(**jobs, Submit=resource("AWS::IAM::ManagedPolicy", Roles=["workflow"], PolicyDocument=document))

    def findings(*templates):
        return [each for each in check.check("t.json", *templates).matches if each.rule.id in ("W9130", "W9134")]

    def refs(jobs):
        return [{"Ref": name} for name in jobs]

    (finding,) = findings(template(refs))
    (advice,) = re.findall(r'!Sub "(.*?)"', finding.message)
    assert recipe in advice
    assert advice.replace("Job0", "Report") in GUIDE
    mended = template(lambda jobs: [{"Fn::Sub": each} for each in {advice.replace("Job0", name): 0 for name in jobs}])
    assert findings(mended) == []
    assert len(findings(mended, template(refs, "AWS::Batch::JobDefinition", "Old"))) == (recipe == "AWS::StackName")
    aws.ok(mended)
    (statement,) = aws.guard.statements("workflow")
    assert all(allows(statement, "batch:SubmitJob", each.arn) for (each,) in aws.batch.revisions.values())


def test_an_image_that_changes_between_the_steps_of_a_move(aws):
    aws.ok(RETAINED)
    aws.ok(
        changed(
            RETAINED,
            "Native",
            **{"ContainerProperties": job("next")["Resources"]["Job"]["Properties"]["ContainerProperties"]},
        )
    )
    aws.ok(MOVED)
    assert [image_run_by(aws, f"report:{number}") for number in (1, 2)] == ["report:0.0.1", "next"]
