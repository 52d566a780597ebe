"""Launch templates for Batch, MIME user data, and pinned logical ids."""

import base64
import email
import textwrap

import aws_cdk as cdk
import pytest
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_ssm as ssm

from cfn_rollout_cdk import attach_launch_template, multipart_user_data, pin_logical_id
from support.cdk import network, only, synth
from support.templates import MIME

ENVIRONMENT, TEMPLATE = "AWS::Batch::ComputeEnvironment", "AWS::EC2::LaunchTemplate"
SCRIPT = ("text/x-shellscript", "#!/bin/bash\necho hello")
INDENTED = "\n" + textwrap.indent(MIME, "        ") + "    "


def environment_app(user_data, image=None, **options):
    def build(stack):
        machine = image and ec2.MachineImage.generic_linux({"us-east-1": image})
        template = ec2.LaunchTemplate(stack, "Template", user_data=user_data, machine_image=machine)
        given = {name: value(stack) if callable(value) else value for name, value in options.items()}
        attach_launch_template(
            batch.ManagedEc2EcsComputeEnvironment(stack, "Compute", vpc=network(stack), **given), template
        )

    return synth(build)


def deployed_parts(aws, template):
    text = base64.b64decode(
        aws.ok(template).resources[only(template, TEMPLATE)[0]].properties["LaunchTemplateData"]["UserData"]
    )
    message = email.message_from_bytes(text)
    assert not message.defects
    return [(part.get_content_type(), part.get_payload(decode=True).decode().strip()) for part in message.get_payload()]


@pytest.mark.parametrize(
    ("given", "part"),
    [
        ("echo hello", SCRIPT),
        ("\n    #!/bin/bash\n    echo hello\n    ", SCRIPT),
        ("#!/bin/bash\r\n    echo hello", SCRIPT),
        (INDENTED, SCRIPT),
        (INDENTED.lstrip(), SCRIPT),
        ("echo 'größe ${HOME}'\n--B", ("text/x-shellscript", "#!/bin/bash\necho 'größe ${HOME}'\n--B")),
        ("#cloud-config\npackages:\n  - jq", ("text/cloud-config", "#cloud-config\npackages:\n  - jq")),
        (
            "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig",
            ("application/node.eks.aws", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig"),
        ),
    ],
)
def test_text_becomes_valid_multipart(aws, given, part):
    assert deployed_parts(aws, environment_app(multipart_user_data(given))) == [part]


def test_user_data_with_tokens_and_later_commands(aws):
    commands = ec2.UserData.for_linux()
    combined = multipart_user_data(commands, multipart_user_data("echo hello"))
    commands.add_commands(f"echo {cdk.Aws.REGION}")
    assert deployed_parts(aws, environment_app(combined)) == [
        ("text/x-shellscript", "#!/bin/bash\necho us-east-1"),
        SCRIPT,
    ]


@pytest.mark.parametrize(
    ("given", "cause"),
    [(" ", "empty"), ("<powershell>", "PowerShell"), (MIME.replace("--B", "--C"), "no line opens a part")],
)
def test_text_that_cannot_be_mended(given, cause):
    with pytest.raises(ValueError, match=cause):
        multipart_user_data(given)


def test_an_edit_arrives_as_a_new_version_number(aws):
    versions = []
    for script in ("echo one", "echo two"):
        template = environment_app(multipart_user_data(script), image="ami-0aaaaaaaaaaaaaaaa")
        deployed = aws.ok(template).resources[only(template, ENVIRONMENT)[0]].properties
        versions.append(deployed["ComputeResources"]["LaunchTemplate"]["Version"])
    assert versions == ["1", "2"]
    assert deployed["ReplaceComputeEnvironment"] is False
    assert deployed["ComputeResources"]["UpdateToLatestImageVersion"] is True


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (INDENTED, {}, "because it is indented"),
        (f"#!/bin/bash\necho {cdk.Aws.REGION}", {}, "is not MIME multipart"),
        (MIME.replace("hello", "x" * 17_000), {}, "16 KB"),
        (MIME, {"allocation_strategy": batch.AllocationStrategy.BEST_FIT}, "Use BEST_FIT_PROGRESSIVE"),
        (
            MIME,
            {"service_role": lambda stack: iam.Role(stack, "R", assumed_by=iam.AccountRootPrincipal())},
            "Leave ServiceRole out",
        ),
        (MIME, {"replace_compute_environment": True, "compute_environment_name": "fixed"}, "fixed name"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_what_cannot_work_fails_at_synth(text, options, cause):
    with pytest.raises(RuntimeError, match=cause):
        environment_app(ec2.UserData.custom(text), **options)


def test_an_imported_template_needs_a_number():
    def build(stack, version):
        template = ec2.LaunchTemplate.from_launch_template_attributes(
            stack, "T", launch_template_name="theirs", version_number=version
        )
        attach_launch_template(batch.ManagedEc2EcsComputeEnvironment(stack, "Compute", vpc=network(stack)), template)

    resources = only(synth(lambda stack: build(stack, "3")), ENVIRONMENT)[1]["ComputeResources"]
    assert resources["LaunchTemplate"] == {"LaunchTemplateName": "theirs", "Version": "3"}
    with pytest.raises(ValueError, match=r"is \$Latest"):
        synth(lambda stack: build(stack, "$Latest"))


def parameter_app(value, pin=None):
    def build(stack):
        parameter = ssm.StringParameter(stack, f"Image{value}", parameter_name="/app/image", string_value=value)
        if pin is not None:
            pin_logical_id(parameter, **pin)

    return synth(build)


def test_a_renamed_construct_fails_until_the_deployed_id_is_pinned(aws):
    (deployed_id,) = aws.ok(parameter_app("v1")).resources
    assert "already exists in stack" in aws.rolled_back(parameter_app("v2"))
    aws.ok(parameter_app("v2", {"deployed_id": deployed_id}))
    assert aws.parameters.get("/app/image") == "v2"


def test_an_id_pinned_to_the_name(aws):
    for value in ("v1", "v2"):
        aws.ok(parameter_app(value, {}))
    assert aws.parameters.get("/app/image") == "v2"
    assert list(aws.stack().resources) == ["ParameterAppImageC3FFAF76"]


def test_a_parameter_without_a_plain_name_needs_the_id():
    with pytest.raises(ValueError, match="pass deployed_id"):
        pin_logical_id(ssm.StringParameter(cdk.Stack(), "P", string_value="v"))


@pytest.mark.parametrize(("image_type", "expected"), [("EKS_AL2023", "EKS_NODEADM"), ("ECS_AL2023", None)])
def test_a_launch_template_gets_the_user_data_type_that_cdk_would_set(image_type, expected):
    def build(scope):
        images = [{"imageType": image_type}]
        resources = {"type": "EC2", "maxvCpus": 4, "subnets": ["subnet-0aaaaaaa"], "ec2Configuration": images}
        environment = batch.CfnComputeEnvironment(scope, "Environment", type="MANAGED", compute_resources=resources)
        data = {"imageId": "ami-0123456789abcdef0"}
        attach_launch_template(environment, ec2.CfnLaunchTemplate(scope, "Template", launch_template_data=data))

    resources = synth(build)["Resources"]["Environment"]["Properties"]["ComputeResources"]
    assert resources["LaunchTemplate"].get("UserdataType") == expected
