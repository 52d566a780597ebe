"""The checks of one template."""

import base64
import copy
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfn_rollout.runtime.intrinsics import walk
from support.linting import edited, findings
from support.templates import LATEST, MIME, guarded, job, own_group, resource, stack, update

PARAMETER = {"Ref": "Anything"}
OWN = own_group(count=2, version="1.33", Labels={"a": "b"})


def compute(user_data=MIME, version=LATEST, **environment):
    specification = {"LaunchTemplateId": {"Ref": "Template"}, **({"Version": version} if version else {})}
    return stack(
        Template=resource("AWS::EC2::LaunchTemplate", LaunchTemplateData={"UserData": {"Fn::Base64": user_data}}),
        Compute=resource(
            "AWS::Batch::ComputeEnvironment", ComputeResources={"LaunchTemplate": specification}, **environment
        ),
    )


def nodes(user_data, data=(), **group):
    return edited(
        own_group(**group), "Template", LaunchTemplateData={"UserData": {"Fn::Base64": user_data}, **dict(data)}
    )


CLEAN = {
    "job": job(Retention={"KeepLast": "3"}),
    "own group": OWN,
    "native group": own_group(ours=False),
    "as people type": job(
        Type="Container",
        PropagateTags="True",
        Tags=[{"Key": "a", "Value": 1}],
        Timeout="",
        containerProperties={"image": "x", "vcpus": "1", "memory": 512},
        ContainerProperties=None,
    ),
    "as people type a group": update(
        Version="v1.33.2", Taints=[{"Key": "a", "Effect": "NoSchedule"}], ReleaseVersion=""
    ),
    "harmless number": update(Version=1.33),
    "unresolved job": job(
        Type=PARAMETER,
        ContainerProperties={"Fn::If": ["C", 1, 2]},
        Tags=[PARAMETER, {"Key": PARAMETER}],
        JobDefinitionName={"Fn::Sub": "${A} x"},
    ),
    "unresolved update": update(
        NodegroupName=PARAMETER,
        Version="{{resolve:ssm:v}}",
        Taints=[{"Key": PARAMETER, "Effect": PARAMETER}],
        ServiceTimeout=PARAMETER,
    ),
    "macro": job(ContainerProperties={"Fn::Transform": {"Name": "AWS::Include"}, "Odd": 1}) | {"Transform": "Macro"},
    "another provider": stack(A=resource("Custom::Other", Anything=1)),
    "compute": compute(),
    "pinned on purpose": compute(version="3"),
    "sub": compute({"Fn::Sub": MIME.replace("hello", "${AWS::Region} ${!HOME}")}),
    "join": compute({"Fn::Join": ["\n", [*MIME.splitlines()[:4], PARAMETER, "--B--"]]}),
    "unknown user data": compute(PARAMETER),
    "unknown header": compute({"Fn::Sub": "${Header}\n#!/bin/bash"}),
    "unknown boundary": compute({"Fn::Sub": MIME.replace('"B"', '"${B}"')}),
    "custom AMI": nodes("#!/bin/bash", {"ImageId": PARAMETER}),
    "bottlerocket": edited(
        nodes({"Fn::Sub": "[settings]\nn = ${N}"}, ours=False), "Nodes", AmiType="BOTTLEROCKET_x86_64"
    ),
    "unknown family": edited(nodes("#!/bin/bash", ours=False), "Nodes", AmiType=PARAMETER),
    "reset as one string": edited(
        OWN,
        "Baseline",
        ResetOn={"Fn::Sub": "prod web arn:aws:iam::123456789012:role/nodes subnet-0aaaaaaa ${Template}"},
    ),
    "silenced": stack(
        Job={**job(Odd=1)["Resources"]["Job"], "Metadata": {"cfn-lint": {"config": {"ignore_checks": ["E9101"]}}}}
    ),
}
FAULTY = {
    "E9101 Retension: unknown property. Did you mean Retention?": job(Retension=PARAMETER),
    "E9101 ContainerProperties.Vcpus: expected a whole number": job(
        ContainerProperties={"Image": PARAMETER, "Vcpus": "two", "Memory": 512}
    ),
    "E9101 ServiceToken: required": edited(job(), "Job", ServiceToken=None),
    "E9101 The provider has no type": job(kind="Custom::JobDefinitionRevisions"),
    "E9101 Version: EKS has no version 1.3": update(Version=1.30),
    "E9101 RestOn: unknown property": stack(B=resource("Custom::NodegroupBaseline", RestOn=1)),
    "E9101 a\\nb: unknown property": job(**{"a\nb": 1}),
    "E9102 Job has no attribute Revison. Did you mean Revision?": job()
    | {"Outputs": {"O": {"Value": {"Fn::Sub": "r${Job.Revison}"}}}},
    "E9102 Job has no attribute Arn": job() | {"Outputs": {"O": {"Value": {"Fn::GetAtt": "Job.Arn"}}}},
    "E9103 ServiceTimeout is 7200": update(ServiceTimeout=7200),
    "E9104 The chain ends in CONTINUE": edited(OWN, "Roll2", OnDeadline="CONTINUE"),
    "E9104 Continues is no Continuation": edited(update(2), "Roll", OnDeadline=None)
    | {"Resources": {**update()["Resources"], "L": resource("Custom::NodegroupUpdate", Continues={"Ref": "Roll"})}},
    "E9105 Labels is set here and on Nodes": edited(OWN, "Roll", Labels={"a": "c"}),
    "E9105 Nodes and Roll both roll this group": edited(OWN, "Nodes", Version="1.33"),
    "E9105 Version comes from the baseline": edited(OWN, "Roll", Version={"Fn::GetAtt": ["Baseline", "Version"]}),
    "E9106 ResetOn misses CapacityType, InstanceTypes": edited(
        OWN, "Nodes", InstanceTypes=PARAMETER, CapacityType="SPOT"
    ),
    "E9106 Give the logical id": edited(OWN, "Baseline", NodegroupLogicalId="Node"),
    "E9107 EKS has no version 1.3": own_group(ours=False, version=1.30),
    "E9107 EKS has no version 1.4": update(Version={"Ref": "V"})
    | {"Parameters": {"V": {"Type": "String", "Default": 1.40}}},
    "E9108 The user data for Compute is not MIME multipart, because it is indented": compute(
        textwrap.indent(MIME, "  ")
    ),
    "E9108 The user data for Compute is not MIME multipart, because it is ind": compute(
        {"Fn::Sub": textwrap.indent(MIME.replace("hello", "${A}"), "  ")}
    ),
    "E9108 The user data for Compute is not MIME multipart.": compute(
        {"Fn::Join": ["", ["#!/bin/bash\necho ", PARAMETER]]}
    ),
    "E9108 The user data for Compute is not MIME multipart. ": edited(
        compute(), "Template", LaunchTemplateData={"UserData": base64.b64encode(b"#!/bin/sh").decode()}
    ),
    "E9108 The user data for Compute is not base64": edited(
        compute(), "Template", LaunchTemplateData={"UserData": MIME}
    ),
    "E9108 The user data for Nodes is not MIME multipart": nodes(
        {"Fn::Sub": ["#!/bin/bash\necho ${A}", {"A": PARAMETER}]}
    ),
    "W9108 The user data for Nodes is a bare NodeConfig": nodes("apiVersion: node.eks.aws/v1alpha1"),
    "E9109 Edits of Template will never reach Compute": compute(version=None),
    "E9109 Edits of Template will never": compute(version="$Latest"),
    "E9109 Edits of Template": compute(version={"Fn::GetAtt": "Template.DefaultVersionNumber"}),
    "W9109 With the strategy BEST_FIT": compute(ReplaceComputeEnvironment=False),
    "W9109 A launch template edit needs a replacement": compute(ComputeEnvironmentName="fixed"),
    "W9109 Batch will not notice": edited(
        compute(), "Compute", ComputeResources={"LaunchTemplate": {"LaunchTemplateName": "theirs"}}
    ),
}


@pytest.mark.parametrize("name", CLEAN)
def test_no_false_alarm(name):
    assert findings(CLEAN[name]) == findings(CLEAN[name], CLEAN[name]) == []


@pytest.mark.parametrize("expected", FAULTY)
def test_one_finding(expected):
    assert [finding[: len(expected)] for finding in findings(FAULTY[expected])] == [expected]


JUNK = st.sampled_from(
    [
        [],
        {},
        1,
        "x",
        [[]],
        [{}],
        {"Ref": []},
        {"Fn::Sub": [1]},
        {"Fn::Join": 1},
        {"Fn::GetAtt": [{}, 1]},
        {"Fn::FindInMap": [[], 1]},
        {"Fn::Base64": {}},
    ]
)
WHOLE = stack(
    **{
        **compute()["Resources"],
        **guarded(OWN, 2)["Resources"],
        **job()["Resources"],
        "Old": job(kind="AWS::Batch::JobDefinition")["Resources"]["Job"],
    }
)


@pytest.mark.parametrize("examples", [50, pytest.param(1000, marks=pytest.mark.long)])
@pytest.mark.slow
def test_no_malformed_template_crashes_a_rule(examples):
    paths = st.sampled_from([path for path, _ in walk(WHOLE) if len(path) > 1])
    settings(max_examples=examples, deadline=None, derandomize=True)(given(paths, JUNK)(crashes_no_rule))()


def crashes_no_rule(path, junk):
    broken = node = copy.deepcopy(WHOLE)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = junk
    assert [each for each in findings(broken, WHOLE) + findings(WHOLE, broken) if each.startswith("E0002")] == []
