"""Warnings of what a template shows, and where findings stand."""

import json

import pytest

from cfn_rollout.lint.check import check
from cfn_rollout.runtime.userdata import Reader
from cfn_rollout.templates.expressions import user_data_fault
from cfn_rollout.templates.reading import decode_template, read_template
from support.linting import edited, findings
from support.templates import CASES, MIME, guarded, job, job_resource, own_group, resource, stack, update


def rules(template, previous=None):
    return [finding.split()[0] for finding in findings(template, previous, ignored=())]


def sizes(desired, most=40):
    return {"MinSize": 1, "DesiredSize": desired, "MaxSize": most}


def transformed(template, **settings):
    nodes = {**template["Resources"]["Nodes"], "Metadata": {"CfnRollout": settings}}
    return {**template, "Transform": "CfnRollout", "Resources": {**template["Resources"], "Nodes": nodes}}


def waiting(template, *names):
    return {
        **template,
        "Resources": {**template["Resources"], "App": {"Type": "AWS::SNS::Topic", "DependsOn": list(names)}},
    }


def exporting(value):
    return job() | {"Outputs": {"Out": {"Value": value, "Export": {"Name": "report"}}}}


CHAIN = guarded(own_group(count=2))
LARGE = own_group(ours=False, ScalingConfig=sizes(20))
SILENCED_FOR_TYPESCRIPT = {"cfn-lint": {"config": {"ignore_checks": ["E1010", "E6101", "E3005", "E3004"]}}}
TEMPLATES = {
    "20 nodes on one link": (own_group(ScalingConfig=sizes(20)), ["W9150"]),
    "20 nodes on two links": (guarded(own_group(count=2, ScalingConfig=sizes(20))), []),
    "four at a time": (own_group(ScalingConfig=sizes(20), UpdateConfig={"MaxUnavailable": 4}), []),
    "a share at a time": (own_group(ScalingConfig=sizes(20), UpdateConfig={"MaxUnavailablePercentage": 25}), []),
    "an unknown pace": (own_group(ScalingConfig=sizes(20), UpdateConfig={"MaxUnavailable": {"Ref": "N"}}), []),
    "one hour": (transformed(LARGE, Hours=1), ["W9150"]),
    "two hours": (transformed(LARGE, Hours=2), []),
    "two hours and a bake": (transformed(LARGE, Hours=2, BakeMinutes=30), ["W9150"]),
    "links without guards": (own_group(count=2), ["W9151"]),
    "links that never roll": (update(2, Labels={"a": "b"}), []),
    "waits for the first link": (waiting(CHAIN, "Roll"), ["W9152"]),
    "waits for the last too": (waiting(CHAIN, "Roll", "Roll2"), []),
    "waits for a transformed group": (waiting(transformed(LARGE), "Nodes"), []),
    "an exported Ref": (exporting({"Ref": "Job"}), ["W9153"]),
    "an exported Ref in a text": (exporting({"Fn::Sub": "x,${Job}"}), ["W9153"]),
    "an exported native Ref": (exporting({"Ref": "Job"}) | job(kind="AWS::Batch::JobDefinition"), ["W9153"]),
    "an export without the revision": (exporting({"Fn::GetAtt": "Job.UnversionedArn"}), []),
    "an output that is not exported": (job() | {"Outputs": {"Out": {"Value": {"Ref": "Job"}}}}, []),
    "forced on the group alone": (own_group(ForceUpdateEnabled=True), ["W9154"]),
    "decided on the update": (edited(own_group(ForceUpdateEnabled=True), "Roll", ForceUpdateEnabled=False), []),
    "forced through the transform": (transformed(edited(LARGE, "Nodes", ForceUpdateEnabled=True)), []),
    "a generated id": (waiting(transformed(LARGE), "NodesRollout"), []),
    "silenced as the TypeScript constructs do": (
        waiting(transformed(LARGE, Hours=1), "NodesRolout") | {"Metadata": SILENCED_FOR_TYPESCRIPT},
        ["E9148", "W9150"],
    ),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template(name):
    template, expected = TEMPLATES[name]
    assert sorted(rules(template)) == expected


def test_the_hours_that_are_advised_suffice(aws):
    def version(key, hours):
        return transformed(own_group(key, ours=False, ScalingConfig=sizes(20)), Hours=hours)

    assert "Set Hours to 2 or more" in findings(version("a", 1))[0]
    aws.ok(version("a", 2))
    aws.ok(version("b", 2))
    assert aws.live["launchTemplate"]["version"] == "2"


def test_a_size_edit_resets_the_desired_size(aws):
    before, after, advised = (
        own_group(ours=False, ScalingConfig=each) for each in (sizes(2), sizes(2, 50), sizes(9, 50))
    )
    assert rules(after, before) == ["W9155"]
    assert rules(advised, before) == []
    aws.ok(before)
    aws.configure_by_hand(scalingConfig={"desiredSize": 9})
    aws.ok(after)
    assert aws.live["scalingConfig"]["desiredSize"] == 2


def test_a_baseline_field_that_the_group_did_not_have():
    native = read_template(CASES / "no-template-version.yaml")
    assert rules(read_template(CASES.parents[1] / "docs/examples/nodegroup-adopted.yaml"), native) == ["W9156"]
    assert rules(transformed(native), native) == ["W9129"]


@pytest.mark.parametrize(
    ("text", "reader", "is_faulty"),
    [
        ({"Fn::Sub": "#cloud-config\nruncmd:\n  --flag ${A}"}, Reader.BATCH, True),
        ({"Fn::Sub": "  MIME-Version: 1.0\n  Content-Type: multipart/mixed; boundary=${B}\n"}, Reader.BATCH, True),
        ({"Fn::Sub": "MIME-${Rest}"}, Reader.BATCH, False),
        ({"Fn::Sub": MIME.replace("hello", "${A}")}, Reader.BOTTLEROCKET, True),
        ({"Fn::Sub": "[settings]\n${More}"}, Reader.BOTTLEROCKET, False),
        ({"Fn::If": ["C", "#!/bin/sh", "#!/bin/bash"]}, Reader.BATCH, True),
        ({"Fn::If": ["C", "#!/bin/sh", MIME]}, Reader.BATCH, False),
    ],
)
def test_user_data_is_judged_by_its_known_parts(text, reader, is_faulty):
    assert (user_data_fault({"Fn::Base64": text}, reader) is not None) is is_faulty


def lines(text, previous=None):
    templates = [each and decode_template(each, "t") for each in (text, previous)]
    return [match.linenumber for match in check("t", *templates).matches]


def test_findings_on_one_line_name_their_resources():
    found = findings(stack(**{f"Job{n}": job_resource(Odd=1) for n in range(43)}))
    assert {each.rpartition(" (in ")[2] for each in found} == {f"Job{n})" for n in range(43)}


def test_a_finding_names_the_construct():
    (finding,) = findings(stack(Job1A={**job_resource(Odd=1), "Metadata": {"aws:cdk:path": "App/Job/Resource"}}))
    assert finding.endswith("(in Job1A, at App/Job/Resource)")


def test_each_roll_beside_an_upgrade_has_its_own_line():
    def version(minor):
        groups = {
            name: resource("AWS::EKS::Nodegroup", ClusterName={"Ref": "Cluster"}, Version=minor) for name in "ABC"
        }
        return json.dumps(stack(Cluster=resource("AWS::EKS::Cluster", Version=minor), **groups), indent=1)

    assert len(set(lines(version("1.33"), version("1.32")))) == 3


def test_a_finding_in_an_alias_stands_at_the_resource_that_uses_it():
    text = f"Resources:\n  A: &job\n    {json.dumps(job_resource(Odd=1))}\n  B: *job\n  C: *job\n"
    assert lines(text) == [3, 4, 5]
