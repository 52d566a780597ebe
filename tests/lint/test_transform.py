"""`check` judges what the transform makes, and speaks of what the user wrote."""

import pytest

from cfn_rollout.lint.check import check
from cfn_rollout.templates.reading import Unreadable, decode_template
from support.linting import findings
from support.templates import CASES, ROOT


def group(settings="{}", *own, transform="CfnRollout", more=""):
    """The settings are on line 6, and `own` starts on line 9."""
    lines = [
        f"Transform: {transform}" if transform else "#",
        "Resources:",
        "  Nodes:",
        "    Type: AWS::EKS::Nodegroup",
        "    Metadata:" if settings else "",
        f"      CfnRollout: {settings}" if settings else "",
        "    Properties:",
        "      ClusterName: prod",
        *(f"      {line}" for line in own),
    ]
    return "\n".join([*lines, more])


def located(text):
    return [
        f"{each.linenumber} {each.rule.id} {each.message}" for each in check("t", decode_template(text, "t")).matches
    ]


@pytest.mark.parametrize(
    "path", [*sorted(ROOT.glob("tests/transform/pairs/*.yaml")), CASES / "two-groups.yaml"], ids=lambda path: path.name
)
def test_generated_resources_have_no_findings(path):
    text = path.read_text()
    text = text if "Transform" in text else f"Transform: CfnRollout\n{text}"
    assert [each for each in findings(text, text) if not (path.stem == "eksctl" and each.startswith("W9129"))] == []


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (group("{Hour: 2}", "ReleaseVersion: LATEST"), "6 E9125 Nodes.Metadata.CfnRollout.Hour: unknown setting."),
        (group(transform=None), "6 E9126 CloudFormation will ignore the Metadata.CfnRollout of Nodes."),
        (group("{}", "Version: 1.30"), "9 E9101 Version:"),
        (group("{version: '1.33'}", "Version: '1.32'", "AmiType: AL2_x86_64"), "6 E9122 Nodes: "),
        (group("{}", "Version: '1.33'", "AmiType: AL2_x86_64"), "9 E9122 Nodes: "),
        (group("{}", "Labels: {node-role.kubernetes.io/a: b}"), "9 E9123 kubelet refuses the label"),
        (group("{}", "Version: '1.33'", "CapacityType: CAPACITY_BLOCK"), "7 W9124 EKS rolls a Capacity Block"),
        (group(more="Outputs: {A: {Value: !GetAtt NodesRollout.Oops}}"), "9 E9102 NodesRollout has no attribute"),
        (group("{Hours: 4, BakeMinutes: 239}"), "6 E9125 Nodes.Metadata.CfnRollout.BakeMinutes: A bake of"),
    ],
    ids=lambda value: value.split()[1] if value[0].isdigit() else "",
)
def test_one_finding_at_the_users_line(text, start):
    (found,) = located(text)
    assert found.startswith(start)
    assert "NodesRollout" not in found.removeprefix(start)


def test_a_bake_is_judged_by_the_whole_chain():
    assert findings(group("{Hours: 4, BakeMinutes: 180}")) == []
    assert "Raise Hours," in findings(group("{Hours: 4, BakeMinutes: 239}"))[0]


@pytest.mark.parametrize(("others", "start"), [(492, "6 W9125 Nodes"), (495, "2 E9125 Resources: with its baselines")])
def test_a_crowded_stack(others, start):
    (found,) = located(group(more="".join(f"  T{n}: {{Type: AWS::SNS::Topic}}\n" for n in range(others))))
    assert found.startswith(start)


def test_the_owners_ignore_checks_cover_its_generated_resources():
    settings = "{Hours: 0.1}\n      cfn-lint: {config: {ignore_checks: [W9150]}}"
    assert [each[:5] for each in findings(group("{Hours: 0.1}", "Version: '1.33'"))] == ["W9150"]
    assert findings(group(settings, "Version: '1.33'")) == []


@pytest.mark.parametrize(
    ("order", "count"), [("[AWS::LanguageExtensions, CfnRollout]", 0), ("[CfnRollout, AWS::LanguageExtensions]", 1)]
)
def test_a_loop_must_be_expanded_first(order, count):
    loop = "  Fn::ForEach::A: [N, [a], {'G${N}': {Type: AWS::EKS::Nodegroup, Metadata: {CfnRollout: {}}, %s}}]"
    loop %= "Properties: {ClusterName: prod}"
    assert len(findings(group(transform=order, more=loop))) == count


def test_adopting_and_a_combined_change_are_clean():
    old, new = ("Version: '1.32'", "Labels: {a: b}"), ("Version: '1.33'", "Labels: {a: c}")
    assert findings(group("{}", *old), group(None, *old, transform=None)) == []
    assert findings(group("{Hours: 2}", *new), group("{}", *old)) == []


@pytest.mark.parametrize(
    ("override", "own", "rules"),
    [
        ("Version: '1.33'", "Version: '1.32'", ["E9127"]),
        ("Version: '1.33'", "Version: '1.33'", []),
        ("Version: '1.33'", "DiskSize: 20", []),
        ("ReleaseVersion: LATEST", "ReleaseVersion: 1.33.0-20260101", ["E9127"]),
        ("LaunchTemplate: {Name: a, Version: '3'}", "LaunchTemplate: {Name: a, Version: '1'}", ["E9127"]),
    ],
)
def test_leaving(override, own, rules):
    found = findings(group(None, own, transform=None), group(f"{{{override}}}", own))
    assert [each.split()[0] for each in found] == rules


def test_a_new_token_is_one_finding():
    (found,) = findings(group("{ServiceToken: 'arn:b'}"), group("{ServiceToken: 'arn:a'}"))
    assert found.startswith("E9114")


def test_a_previous_template_that_never_deployed_is_refused():
    with pytest.raises(Unreadable, match="previous template cannot be the deployed one"):
        findings(group(), group("{Hours: 0}"))
