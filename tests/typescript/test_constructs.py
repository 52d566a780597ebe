"""Apps that use the packed npm package, from synth to their end state in the sandbox."""

import base64
import json
import os
import re
import subprocess
import textwrap

import aws_cdk as cdk
import pytest
from aws_cdk import aws_iam as iam
from aws_cdk import aws_ssm as ssm
from cfnlint import api

import cfn_rollout
from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.templates import assembly
from cfn_rollout.templates.reading import read_template
from cfn_rollout_cdk import (
    JobDefinitionRevision,
    NodegroupUpdate,
    RolloutProvider,
    multipart_user_data,
    pin_logical_id,
)
from support.account import Account
from support.assemblies import warnings_in
from support.cdk import ecs_job, l2_group, of_type, only, synth
from support.linting import findings
from support.manual import example
from support.templates import MIME, RELEASE, ROOT

ENVIRONMENT, TEMPLATE = "AWS::Batch::ComputeEnvironment", "AWS::EC2::LaunchTemplate"
GROUP = "AWS::EKS::Nodegroup"
INDENTED = "\n" + textwrap.indent(MIME, "        ") + "    "
RECOMMENDED = "/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard/recommended/release_version"
MARCH, APRIL = "1.32.9-20270301", "1.32.9-20270401"


def in_python(build):
    def with_installed_provider(stack):
        RolloutProvider.from_service_token(stack, "Provider", cdk.Fn.import_value("cfn-rollout-ServiceToken"))
        build(stack)

    return synth(with_installed_provider)


def user_data(stack, template):
    encoded = stack.resources[only(template, TEMPLATE)[0]].properties["LaunchTemplateData"]["UserData"]
    return base64.b64decode(encoded).decode()


def test_an_earlier_revision_outlives_a_new_image(aws, ts):
    for image in ("0.0.0", "0.0.1"):
        aws.ok(ts.expanded("job", image, "report"))
    assert aws.batch.resolve("report:1").image == "0.0.0"
    assert aws.batch.resolve("report").image == "0.0.1"


def test_a_new_minor_ami_and_label_take_one_roll_of_three_hours(aws, ts):
    aws.eks.roll_seconds = lambda _: 3 * 3600
    aws.ok(ts.expanded("spot", "1.32", "ami-0aaaaaaaaaaaaaaaa", "blue"))
    aws.ok(ts.expanded("spot", "1.33", "ami-0bbbbbbbbbbbbbbbb", "green"))
    live = aws.eks.group("new/spot").values
    assert aws.rolls == 1
    assert live["releaseVersion"] == "ami-0bbbbbbbbbbbbbbbb"
    assert live["labels"] == {"tier": "green"}


def test_indented_mime_is_mended_and_an_edit_arrives(aws, ts):
    aws.ok(ts.expanded("environment", INDENTED))
    edited = ts.expanded("environment", INDENTED.replace("hello", "again"))
    stack = aws.ok(edited)
    resources = stack.resources[only(edited, ENVIRONMENT)[0]].properties["ComputeResources"]
    assert findings(edited, ignored=()) == []
    assert "\necho again" in user_data(stack, edited)
    assert resources["LaunchTemplate"]["Version"] == "2"
    assert resources["UpdateToLatestImageVersion"] is True


def test_a_renamed_parameter_is_caught_and_then_pinned(aws, ts):
    first, renamed = ts.expanded("parameter", "v1"), ts.expanded("parameter", "v2")
    (deployed_id,) = aws.ok(first).resources
    assert deployed_id in " ".join(findings(renamed, first))
    aws.ok(ts.expanded("parameter", "v2", {"deployedId": deployed_id}))
    assert aws.parameters.get("/app/image") == "v2"


@pytest.mark.parametrize(
    ("name", "options", "python"),
    [
        ("report", {"keepLast": 3}, {"keep_last": 3}),
        (None, {}, {}),
        (None, {"retainNative": True}, {"retain_native": True}),
    ],
)
def test_both_languages_give_the_same_job_template(ts, name, options, python):
    def build(stack):
        job = ecs_job(stack, "v1", name)
        made = JobDefinitionRevision(stack, "Revisions", job_definition=job, keep_for=cdk.Duration.hours(30), **python)
        made.grant_submit_job(iam.Role(stack, "Caller", assumed_by=iam.AccountRootPrincipal()))
        cdk.CfnOutput(stack, "Arn", value=f"{made.unversioned_arn}:{made.revision}")

    assert ts.expanded("job", "v1", name, options) == in_python(build)


def test_both_languages_pin_the_same_id(ts):
    parameter = ssm.StringParameter(cdk.Stack(), "Any", parameter_name="/app/image", string_value="v1")
    assert list(ts.expanded("parameter", "v1", {})["Resources"]) == [pin_logical_id(parameter)]


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/bash\r\n    echo hello",
        INDENTED.lstrip(),
        "echo 'größe ${HOME}' $&\n--B" * 9,
        "\n\t#cloud-config\n\tpackages:\n \n\t  - jq",
        "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig",
    ],
    ids=["script", "mime", "not ascii", "cloud-config", "NodeConfig"],
)
def test_both_languages_give_the_same_user_data(ts, text):
    data = only(ts.expanded("environment", text), TEMPLATE)[1]["LaunchTemplateData"]
    assert data["UserData"] == {"Fn::Base64": multipart_user_data(text).render()}


@pytest.mark.slow
def test_both_languages_adopt_roll_and_roll_back_to_the_same_end(ts):
    def python(key, tier, ours):
        def build(stack):
            nodes = l2_group(stack, key, labels={"tier": tier})
            if ours:
                NodegroupUpdate(stack, "Roll", nodegroup=nodes)

        return in_python(build)

    def story(app):
        with Account() as aws:
            for step in (("a", "blue", False), ("a", "blue", True), ("b", "green", True)):
                aws.ok(app(*step))
            aws.rolled_back(app("c", "red", True), fail_at_end=True)
            aws.ok(app("b", "green", True))
            forced = [roll.request["force"] for roll in aws.eks.rolls]
            return {"forced": forced, "key": aws.node_data()["KeyName"], "labels": aws.live["labels"]}

    end = story(lambda *step: ts.expanded("group", *step))
    assert end == story(python)
    assert end == {"forced": [False] * 3, "key": "b", "labels": {"tier": "green"}}


def test_a_canary_promotes_to_two_groups_unless_its_alarm_fires(aws, ts):
    def running():
        return [aws.eks.group(f"prod/{name}").values["releaseVersion"] for name in ("canary", "api", "web")]

    aws.add_group(None)
    for release in (RELEASE, MARCH):
        aws.parameters.values[RECOMMENDED] = release
        aws.ok(ts.expanded("fleet", release))
    assert running() == [MARCH] * 3
    aws.parameters.values[RECOMMENDED] = APRIL
    aws.later(600, lambda: aws.cloudwatch.fire("errors", "5xx is at 12%"))
    assert "5xx is at 12%" in aws.rolled_back(ts.expanded("fleet", APRIL))
    assert running() == [MARCH] * 3
    assert [roll.request["nodegroupName"] for roll in aws.eks.rolls[3:]] == ["canary", "canary"]


def test_a_release_is_promoted_to_another_stack(aws, ts):
    aws.add_group(None)
    aws.parameters.values[RECOMMENDED] = MARCH
    for name, template in ts.stacks("twoStacks").items():
        aws.ok(expand(template).template, name)
    assert aws.live["releaseVersion"] == MARCH


def test_an_unpinned_group_takes_a_new_minor(aws, ts):
    aws.ok(ts.expanded("pinned"))
    aws.ok(ts.expanded("pinned", {"version": "1.33", "unpinRelease": True}))
    assert aws.live["releaseVersion"].startswith("1.33")


def test_an_existing_group_takes_its_settings(aws, ts):
    aws.add_group()
    aws.ok(ts.expanded("existing", {"labels": {"tier": "green"}, "minSize": 0, "maxUnavailable": 2}))
    assert aws.live["labels"] == {"tier": "green"}
    assert aws.live["taints"] == [{"key": "dedicated", "value": "web", "effect": "NO_SCHEDULE"}]
    assert aws.live["scalingConfig"]["minSize"] == 0
    assert aws.live["updateConfig"]["maxUnavailable"] == 2


def test_by_default_the_transform_picks_the_hours_and_there_is_no_force(ts):
    template = ts.stacks("group", "a", "blue")["app"]
    (group,) = of_type(template, GROUP).values()
    token = {"Fn::ImportValue": "cfn-rollout-ServiceToken"}
    assert group["Metadata"] == {"CfnRollout": {"ServiceToken": token, "ForceUpdateEnabled": False}}
    assert len(of_type(expand(template).template, "Custom::NodegroupUpdate")) == 4
    assert template["Transform"] == "CfnRollout"
    assert "Metadata" not in template


@pytest.mark.parametrize("dependant", ["api", "AfterConstruct", "AfterWrapper"])
def test_a_dependency_waits_for_the_last_link(ts, dependant):
    assert "RenamedRollout" in ts.expanded("dependencies")["Resources"][dependant]["DependsOn"]


@pytest.mark.parametrize("app", [("fleet", "march"), ("dependencies",)], ids=lambda app: app[0])
def test_cfn_lint_accepts_the_template_before_the_transform(ts, app):
    template = ts.stacks(*app)["app"]
    assert [str(match) for match in api.lint(json.dumps(template)) if match.rule.id.startswith("E")] == []


def test_another_provider_serves_every_resource(ts):
    token = "arn:aws:lambda:us-east-1:123456789012:function:blue"
    template = ts.stacks("otherProvider", token)["app"]
    ours = [each for each in expand(template).template["Resources"].values() if each["Type"].startswith("Custom::")]
    assert {each["Properties"]["ServiceToken"] for each in ours} == {token}
    assert "CfnRolloutBlue" in template["Transform"]


def test_later_commands_and_tokens_reach_the_user_data(aws, ts):
    template = ts.expanded("laterCommands")
    assert "#!/bin/bash\necho us-east-1\n" in user_data(aws.ok(template), template)


def test_an_imported_launch_template_goes_by_its_number(ts):
    resources = only(ts.expanded("importedTemplate", "3"), ENVIRONMENT)[1]["ComputeResources"]
    assert resources["LaunchTemplate"] == {"LaunchTemplateName": "theirs", "Version": "3"}


BEST_FIT = {"allocationStrategy": "BEST_FIT"}
NAMED_AND_REPLACED = {"replaceComputeEnvironment": True, "computeEnvironmentName": "fixed"}
ERRORS = {
    "keepLast is 0": ("job", "v1", "report", {"keepLast": 0}),
    "RESTORE, which is for nodes": ("job", "v1", "report", {"onRollback": "RESTORE"}),
    "the definition is named report": ("job", "v1", "report", {"jobDefinitionName": "other"}),
    "Use 1 to 128 letters": ("job", "v1", "a b"),
    "not a Kubernetes version": ("pinned", {"version": "1.3"}),
    "is for Kubernetes 1.32, but version is 1.33": ("pinned", {"version": "1.33"}),
    "unpinRelease cannot be given": ("pinned", {"unpinRelease": True, "releaseVersion": "LATEST"}),
    "DEREGISTER, which is for job": ("pinned", {"onRollback": "DEREGISTER"}),
    "drainRetries is 11": ("pinned", {"drainRetries": 11}),
    "an empty name": ("pinned", {"alarms": [" "]}),
    "from 1 minute to 36 hours": ("pinned", {}, {"timeout": 37 * 60}),
    "bake of 59 minutes cannot fit": ("pinned", {}, {"timeout": 60, "bake": 59}),
    "timeout is a token": ("tokenTimeout",),
    "has a NodegroupUpdate already": ("twice",),
    "is in the stack app": ("wrongStack",),
    "not an import": ("importedGroup",),
    "names no cluster": ("existing", {"nodegroupName": "web"}),
    "minSize is 5, above maxSize": ("existing", {"minSize": 5, "maxSize": 2}),
    "cannot be given with maxUnavailable": ("existing", {"maxUnavailable": 1, "maxUnavailablePercentage": 5}),
    "needs a key and an effect": ("existing", {"taints": [{"key": "a"}]}),
    "Give the ARN": ("otherProvider", "cfn-rollout-ServiceToken"),
    "because it is indented": ("environment", INDENTED, False),
    "is not MIME multipart": ("environment", "#!/bin/bash", False),
    "no line opens a part": ("environment", MIME.replace("--B", "--C")),
    "16 KB": ("environment", "x" * 17_000),
    "PowerShell": ("environment", "<powershell>"),
    "Use BEST_FIT_PROGRESSIVE in a new environment": ("environment", MIME, False, BEST_FIT),
    "to true and drop the name": ("environment", MIME, False, {**BEST_FIT, "computeEnvironmentName": "fixed"}),
    "Drop the name, or set replaceComputeEnvironment to false": ("environment", MIME, False, NAMED_AND_REPLACED),
    r"Drop the name\.": ("environment", MIME, False, {**NAMED_AND_REPLACED, **BEST_FIT}),
    "Import it with a number": ("importedTemplate", "$Latest"),
    "letters and digits": ("parameter", "v1", {"deployedId": "app/Image"}),
}


@pytest.mark.parametrize("cause", ERRORS)
def test_what_cannot_work_fails_at_synth(ts, cause):
    with pytest.raises(RuntimeError, match=cause):
        ts.stacks(*ERRORS[cause])


@pytest.mark.parametrize(("version", "warns"), [(None, True), ("$Latest", True), ("3", False)])
def test_a_launch_template_version_that_floats_is_warned_of(ts, version, warns):
    assert ("never reach" in ts.stacks("floatingVersion", version)["app"]["Outputs"]["Warnings"]["Value"]) == warns


@pytest.mark.parametrize("name", re.findall(r"^export function (\w+)", example("constructs-in-typescript.ts"), re.M))
def test_an_example_of_the_docs(aws, ts, name):
    aws.add_group()
    template = ts.expanded("example", name)
    assert ts.warnings == []
    assert findings(template, ignored=()) == []
    aws.ok(template)


@pytest.mark.slow
def test_the_example_app(aws, ts, tmp_path):
    environment = {**os.environ, "CDK_OUTDIR": str(tmp_path), "CDK_VALIDATION": "true"}
    subprocess.run(["node", "--liftoff-only", "typescript-app.js"], cwd=ts.folder, env=environment, check=True)
    assert warnings_in(tmp_path) == []
    provider, app = assembly.stacks(tmp_path)
    aws.ok(read_template(provider.path), "provider")
    assert findings(read_template(app.path), ignored=()) == []
    aws.ok(read_template(app.path))
    assert aws.batch.resolve("report").image == "report:0.0.1"
    assert len(aws.eks.group_names) == 1


def test_both_packages_have_one_version():
    version = json.loads((ROOT / "constructs/typescript/package.json").read_text())["version"]
    assert version == cfn_rollout.__version__
