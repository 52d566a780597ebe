"""Expanded templates, from the first deploy to the end state."""

import copy
import json
from pathlib import Path

import pytest

from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.templates.reading import read_template
from support.linting import findings
from support.templates import CASES, ROOT, TEMPLATE_ID, own_group

PAIRS = Path(__file__).parent / "pairs"


def adopted(template, **metadata):
    template = copy.deepcopy(template)
    template["Resources"]["Nodes"]["Metadata"] = {"CfnRollout": metadata}
    return {"Transform": "CfnRollout", **template}


def test_two_lines_on_a_launch_template_without_a_version_roll_nothing(aws):
    template = read_template(CASES / "no-template-version.yaml")
    aws.ok(template)
    aws.ok(template, parameters={"DiskSize": "80"})
    aws.ok(adopted(template), parameters={"DiskSize": "80"})
    aws.ok(adopted(template), parameters={"DiskSize": "90", "Tier": "green"})
    assert aws.rolls == 0


def test_adopting_and_resizing_roll_nothing_and_a_combined_change_then_works(aws):
    aws.ok(own_group("a", ours=False, version="1.32"))
    for hours in (4, 1, 6):
        aws.ok(adopted(own_group("a", ours=False, version="1.32"), Hours=hours))
    assert aws.rolls == 0
    aws.ok(adopted(own_group("b", ours=False, version="1.33", Labels={"tier": "green"}), RollStrategy="SINGLE_ROLL"))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"


def test_one_blocked_drain_among_two_groups_rolls_back(aws):
    template = read_template(CASES / "two-groups.yaml")
    aws.eks.roll_seconds = lambda batches: (15 + 5 * batches) * 60
    aws.ok(template)
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    assert "PodEvictionFailure" in aws.rolled_back(template, parameters={"Key": "green"})
    aws.settle()
    assert aws.node_data("prod/web")["KeyName"] == "blue"


@pytest.mark.parametrize("parameters", [{}, {"Minor": "none"}, {"Minor": "1.32", "TemplateId": TEMPLATE_ID}], ids=str)
def test_conditions(aws, parameters):
    aws.launch_templates.create("web", {}, "", TEMPLATE_ID)
    template = read_template(PAIRS / "conditions.yaml")
    template["Resources"]["Topic"] = {"Type": "AWS::SNS::Topic", "DependsOn": "Nodes"}
    aws.ok({**template, "Transform": "CfnRollout"}, parameters=parameters)
    assert len(aws.eks.group_names) == (parameters.get("Minor") != "none")
    assert aws.rolls == 0


def test_a_replaced_group_is_born_on_the_overrides(aws):
    aws.ok(adopted(own_group(ours=False, version="1.32"), Version="1.33"))
    aws.ok(adopted(own_group("b", ours=False, version="1.32", NodegroupName="next"), Version="1.33"))
    assert aws.eks.group("prod/next").values["version"] == "1.33"
    assert aws.rolls == 0


def test_latest_on_the_group_itself_goes_to_the_link(aws):
    aws.ok(adopted(own_group(ours=False, ReleaseVersion="LATEST")))
    assert len(aws.calls("GetParameter")) == 1


def test_the_new_resources_have_the_macros_provider_and_import_nothing(aws):
    stack = aws.ok(adopted(own_group(ours=False)))
    token = aws.stack("provider").exports["cfn-rollout-ServiceToken"]
    assert stack.resources["NodesRollout"].properties["ServiceToken"] == token
    assert stack.imports == set()


def test_bad_metadata_refuses_the_deploy_with_every_problem(aws):
    with pytest.raises(TemplateError, match=r"Did you mean Alarms.*Hours: expected a number"):
        aws.deploy(adopted(own_group(ours=False), Alarm=["a"], Hours=99))
    assert not aws.eks.group_names


def test_without_the_transform_the_metadata_is_ignored(aws):
    template = adopted(own_group(ours=False), Hours=99)
    del template["Transform"]
    assert "NodesRollout" not in aws.ok(template).resources
    assert "is ignored, as on AWS" in " ".join(aws.assumptions)


def test_a_hand_written_layout_moves_over_without_a_roll(aws):
    template = json.loads(json.dumps(read_template(ROOT / "docs/examples/nodegroup-adopted.yaml")))
    aws.install(PassRoleArns="*")
    aws.ok(template)
    resources = template["Resources"]
    del resources["Guard"], resources["GuardHour2"], resources["RollHour2"]
    del resources["Nodes"]["DependsOn"], resources["Roll"]["Properties"]["Triggers"]
    resources["Roll"]["Metadata"] = {"CfnRollout": {"Hours": 2}}
    template["Transform"] = "CfnRollout"
    assert findings(template, ignored=()) == []
    aws.ok(template)
    assert aws.rolls == 0
    aws.ok(template, parameters={"DiskSize": "80", "Tier": "green"})
    assert aws.rolls == 1


def test_dropping_only_the_macro_changes_no_resource(aws):
    template = adopted(own_group(ours=False))
    aws.ok(template)
    requests = len(aws.custom.exchanges)
    aws.ok(expand(template).template)
    assert len(aws.custom.exchanges) == requests


def test_a_dependant_that_reads_the_last_link_gets_no_needless_depends_on():
    template = adopted(own_group(ours=False))
    reads = {"DisplayName": {"Fn::GetAtt": ["NodesRollout", "Version"]}}
    template["Resources"]["Topic"] = {"Type": "AWS::SNS::Topic", "DependsOn": "Nodes", "Properties": reads}
    assert expand(template).template["Resources"]["Topic"]["DependsOn"] == "Nodes"
