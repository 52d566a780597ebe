"""The scheduled workflow of the patch guide. Its jq runs in bash, and its other commands on the sandbox."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import boto3
import pytest
import yaml

from cfn_rollout.templates.reading import read_template
from support.manual import EXAMPLES, Terminal, example
from support.templates import NODE_ROLE, RECOMMENDED

PATCHED = "1.33.9-20270101"
pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="The workflow needs jq, which GitHub's runners have.")


@pytest.fixture
def window(aws, tmp_path, monkeypatch):
    """Runs the workflow once, and says whether it deployed."""
    monkeypatch.chdir(tmp_path)
    exports = {"Role": ("node-role-arn", NODE_ROLE), "Subnet": ("private-subnet", "subnet-0aaaaaaa")}
    outputs = {key: {"Value": value, "Export": {"Name": name}} for key, (name, value) in exports.items()}
    aws.ok({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": outputs}, "cluster")
    steps = yaml.safe_load(example("github-actions-patch.yml"))["jobs"]["patch"]["steps"]
    scripts, runs = {each.get("name"): each.get("run") for each in steps}, iter(range(1000, 2000))

    def run():
        variables = {"GITHUB_RUN_ID": str(next(runs)), "GITHUB_OUTPUT": "output"}
        Path("output").write_text("")
        for name in ("Plan", "Decide"):
            play(aws, scripts[name], variables)
        if is_due := Path("output").read_text() == "is_due=true\n":
            play(aws, scripts["Deploy"], variables)
        return is_due

    return run


def play(aws, script, variables):
    stacks = boto3.client("cloudformation")
    for command in re.split(r"\n(?=aws|jq|cfn-rollout)", script.replace("\\\n", "")):
        if command.startswith("jq"):
            subprocess.run(["bash", "-ec", command], env={**os.environ, **variables}, check=True)
        elif command.startswith("cfn-rollout"):
            Terminal(aws).type(command.replace("$GITHUB_RUN_ID", variables["GITHUB_RUN_ID"]))
        elif "update-stack" in command:
            body, listed = map(Path, re.findall(r"file://(\S+)", command))
            before = {
                each["ParameterKey"]: each["ParameterValue"] for each in described(stacks)["Stacks"][0]["Parameters"]
            }
            given = json.loads(listed.read_text())
            aws.ok(
                read_template(body),
                "app",
                {each["ParameterKey"]: each.get("ParameterValue", before[each["ParameterKey"]]) for each in given},
            )
        else:
            is_template = "get-template" in command
            reply = stacks.get_template(StackName="app", TemplateStage="Original") if is_template else described(stacks)
            Path(command.rpartition("> ")[2].strip()).write_text(json.dumps(reply, default=str))


def described(stacks):
    return stacks.describe_stacks(StackName="app")


def patchable(**properties):
    template = json.loads(json.dumps(read_template(EXAMPLES / "patch.yaml")))
    template["Parameters"]["Tier"] = {"Type": "String", "Default": "blue"}
    template["Resources"]["Nodes"]["Properties"] |= {"Labels": {"tier": {"Ref": "Tier"}}, **properties}
    return template


def test_it_patches_once_for_each_new_release_and_keeps_the_other_parameters(aws, window):
    aws.ok(patchable(), parameters={"Tier": "green"})
    assert not window()
    aws.parameters.values[RECOMMENDED.format("1.33")] = PATCHED
    assert (window(), window()) == (True, False)
    live = aws.eks.group("prod/shop").values
    assert (live["releaseVersion"], live["labels"], aws.rolls) == (PATCHED, {"tier": "green"}, 1)


def test_it_leaves_a_roll_that_would_ignore_budgets_to_a_person(aws, window):
    aws.ok(patchable(ForceUpdateEnabled=True))
    aws.parameters.values[RECOMMENDED.format("1.33")] = PATCHED
    assert not window()
    assert aws.rolls == 0
