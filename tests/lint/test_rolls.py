"""The checks of LATEST, bakes and alarms, and of what the handler refuses before the first change."""

import base64

import pytest
from cfnlint.jsonschema import StandardValidator
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.lint import schemas
from cfn_rollout.runtime import userdata
from support.linting import edited, findings
from support.templates import CASES, MIME, RELEASE, on_template, own_group, resource, stack, update

ROLE_LABEL = {"node-role.kubernetes.io/web": "yes"}
OWN, NATIVE = own_group(count=2), own_group(ours=False)


def typed(ami_type, template=OWN, **more):
    values = {"AmiType": ami_type, **more}
    if "Baseline" in template["Resources"]:
        template = edited(template, "Baseline", ResetOn=[template["Resources"]["Baseline"]["Properties"], values])
    return edited(template, "Nodes", **values)


def watching(alarm, dimension):
    dimensions = [{"Name": "Group", "Value": dimension}]
    errors = resource("AWS::CloudWatch::Alarm", AlarmName="errors", Dimensions=dimensions)
    return stack(**edited(OWN, "Roll", Alarms=[alarm])["Resources"], Errors=errors)


def with_data(template=NATIVE, **data):
    return edited(template, "Template", LaunchTemplateData=data)


def block(size):
    return typed("AL2023_x86_64_NVIDIA", CapacityType="CAPACITY_BLOCK", ScalingConfig={"DesiredSize": size})


CLEAN = {
    "all of them": edited(
        OWN, "Roll", ReleaseVersion="latest", Alarms=["a"], BakeMinutes=90, DrainRetries=2, OnRollback="KEEP"
    ),
    "a bake that just fits": update(BakeMinutes=58),
    "a bake from a parameter": update(BakeMinutes={"Ref": "Bake"}),
    "an alarm on the group": watching({"Ref": "Errors"}, {"Ref": "Nodes"}),
    "Amazon Linux 2 on its last minor": edited(typed("AL2_x86_64"), "Roll", Version="1.32"),
    "a custom AMI ignores the release": edited(with_data(OWN, ImageId="ami-1"), "Roll", ReleaseVersion="ami-1"),
    "an AMI type that the template does not show": (CASES / "al2.yaml").read_text(),
    "encoded MIME": (CASES / "mime-ok.yaml").read_text(),
    "user data from SSM": with_data(UserData="{{resolve:ssm:data}}"),
    "an empty Capacity Block group": block(0),
    "a prefix that kubelet takes": update(Labels={"node.kubernetes.io/role": "web"}),
}
FAULTY = {
    "E9101 DrainRetries: must be at most 10": update(DrainRetries=11),
    "E9119 ReleaseVersion: a baseline holds no LATEST": edited(OWN, "Baseline", ReleaseVersion="Latest"),
    "E9119 Nodes is a native group": edited(NATIVE, "Nodes", ReleaseVersion="LATEST"),
    "E9120 A bake of 59 min cannot fit": update(BakeMinutes=59),
    "E9120 A bake of 30 min cannot fit: the chain has 27 min": update(3, BakeMinutes="30", ServiceTimeout=600),
    "E9121 Roll watches Errors": watching({"Ref": "Errors"}, {"Fn::GetAtt": "Roll2.Version"}),
    "W9121 Roll watches Errors": watching("errors", {"Fn::GetAtt": "Roll2.Version"}),
    "E9122 Roll: AL2_x86_64 is Amazon Linux 2": edited(typed("AL2_x86_64"), "Roll", Version="1.33"),
    "E9122 Roll: AL2_ARM_64 is": edited(typed("AL2_ARM_64"), "Roll", ReleaseVersion=RELEASE.replace("32", "34")),
    "E9122 Nodes: AL2_x86_64 is": typed("AL2_x86_64", NATIVE, Version="1.33"),
    "E9122 'newest' on Roll is not a release": edited(OWN, "Roll", ReleaseVersion="newest"),
    "E9108 The user data for Nodes is compressed with gzip": (CASES / "mime-gzip.yaml").read_text(),
    "E9108 The user data for Nodes is not base64": with_data(UserData="echo hello!"),
    "W9108 The user data for Nodes is not UTF-8": with_data(
        UserData=base64.b64encode(MIME.replace("hello", "héllo").encode("latin-1")).decode()
    ),
    "W9108 The user data for Nodes is TOML with a quoted key": typed(
        "BOTTLEROCKET_x86_64", with_data(UserData={"Fn::Base64": {"Fn::Sub": '[settings."${Name}"]'}})
    ),
    "E9123 kubelet refuses the label": edited(OWN, "Roll", Labels=ROLE_LABEL),
    "W9123 kubelet refuses the label": edited(with_data(OWN, ImageId="ami-1"), "Roll", Labels=ROLE_LABEL),
    "W9123 kubelet refuses": update(Labels=ROLE_LABEL),
    "W9124 EKS rolls a Capacity Block group only at size 0, and Nodes has size 3": block(3),
}


@pytest.mark.parametrize("name", CLEAN)
def test_no_false_alarm(name):
    assert findings(CLEAN[name]) == []


@pytest.mark.parametrize("expected", FAULTY)
def test_one_finding(expected):
    assert [finding[: len(expected)] for finding in findings(FAULTY[expected])] == [expected]


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("Alarms", ["a"], "a"), ("DrainRetries", 10, 11), ("BakeMinutes", 0, -1)]
)
def test_the_schema_knows_the_limits(name, good, bad):
    validator = StandardValidator(schemas.build()["custom-nodegroupupdate.json"]["properties"][name])
    assert validator.is_valid(good)
    assert not validator.is_valid(bad)


@pytest.mark.parametrize(
    ("toml", "form"),
    [
        ('[settings.kernel."a.b"]\nc = 1', "a quoted key"),
        ("a = [1]\n  [[b.'c']] # d", "a quoted key"),
        (r'a = "say \"hi\""', "an escaped quote"),
        ('a = """\\""""', "an escaped quote"),
        ("a = [1, 2.5]", "mixed types"),
        ('[a]\nb = {c = [[1, "d"]]}', "mixed types"),
        ('[settings.labels] # "a" \\"\n"b.c/d" = "e" # it\'s', None),
        ('a = [\n["b"],\n["c"]\n]', None),
        ("a = '\\\"'\n" + r'b = "c\\"', None),
        ('a = """\n["b"]\n"c""""\n[d]\ne = ""', None),
    ],
)
def test_valid_toml_that_eks_rejects(toml, form):
    fault = userdata.check(toml, userdata.Reader.BOTTLEROCKET)
    if form is None:
        assert fault is None
    else:
        assert form in fault.cause
        assert not fault.certain


def test_the_handler_warns_of_such_toml_and_lets_eks_judge(aws):
    aws.add_group(amiType="BOTTLEROCKET_x86_64", releaseVersion="1.30.0-ca9b9399")
    aws.rolled_back(update(LaunchTemplate=on_template(aws.add_template_version(UserData='[settings."hunter2"]'))))
    log = aws.functions.log.getvalue()
    assert aws.calls("UpdateNodegroupVersion")
    assert "a quoted key in a table header" in log
    assert "hunter2" not in log


def test_rehearse_refuses_amazon_linux_2_on_1_33_before_any_change():
    arguments = ["rehearse", str(CASES / "al2.yaml"), "--existing", str(CASES / "al2-existing.yaml")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "AL2023" in result.output
    assert "roll prod/web" not in result.output
