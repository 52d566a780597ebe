"""The README and the guides, followed with their own commands and templates."""

import json
import re
import shutil
from pathlib import Path

import aws_cdk as cdk
import pytest
import yaml

from cfn_rollout.rehearse import demo
from cfn_rollout.templates.reading import read_template
from cfn_rollout_cdk import JobDefinitionRevision
from support import pods
from support.capacity import in_service, scale
from support.cdk import ecs_job
from support.manual import EXAMPLES, Terminal, commands, example, install_as_told, run_cli
from support.templates import NODE_ROLE, ROOT

RECOMMENDED = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/release_version"
PATCHED = "1.33.9-20270101"


@pytest.fixture
def terminal(aws, console, tmp_path, monkeypatch):
    install_as_told(aws)
    exports = {"Role": ("node-role-arn", NODE_ROLE), "Subnet": ("private-subnet", "subnet-0aaaaaaa")}
    outputs = {key: {"Value": value, "Export": {"Name": name}} for key, (name, value) in exports.items()}
    aws.ok({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": outputs}, "cluster")
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Terminal(aws)


@pytest.fixture
def patch_is_due(aws, terminal):
    """Deploys a template, and then AWS publishes a release."""

    def deploy(path):
        terminal.deploy(path)
        aws.parameters.values[RECOMMENDED] = PATCHED

    return deploy


def release(aws, group="shop"):
    return aws.eks.group(f"prod/{group}").values["releaseVersion"]


def test_the_readme(aws, terminal):
    assert example("commands/getting-started.sh#provider") in example("commands/readme.sh#install")
    readme, path = (ROOT / "README.md").read_text(), Path("nodes.yaml")
    native = Path("native.yaml")
    for each in (native, path):
        text = example("nodes.yaml")
        text = text if each is path else re.sub(r".*# new\n", "", text).replace("Name: app", "Name: native")
        each.write_text(text)
        terminal.deploy(each, "app" if each is path else "native")
        for old, new in re.findall(r"`([\w.]+)` to `([\w.]+)`", readme):
            text = text.replace(old, new)
        each.write_text(text)
    assert re.search(r"^> (.*)", readme, re.M)[1] in aws.rolled_back(read_template(native), "native")
    assert terminal.run("plan#first") == example("commands/plan.txt#first")
    terminal.deploy(path)
    assert aws.eks.group("prod/app").values["labels"] == {"tier": "green"}
    assert (aws.rolls, aws.node_data("prod/app")["InstanceType"]) == (1, "m7i.large")
    assert len(aws.stack().resources) - len(aws.stack("native").resources) == 9


def test_getting_started(aws, terminal):
    assert "1 node group will roll" in terminal.run("getting-started#deploy")
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2"]


def test_adopting(aws, terminal):
    terminal.deploy("nodegroup-native.yaml")
    assert terminal.run("adopt#adopt") == example("commands/adopt.txt#adopt")
    assert aws.rolls == 0


@pytest.mark.usefixtures("terminal")
def test_adopting_without_the_macro_after_a_rollback(aws):
    native, adopted = (read_template(ROOT / f"docs/examples/nodegroup-{name}.yaml") for name in ("native", "adopted"))
    changed = {"DiskSize": "80", "Tier": "green"}
    aws.ok(native)
    assert "cannot be combined" in aws.rolled_back(native, parameters=changed)
    aws.ok(adopted)
    assert aws.rolls == 0
    aws.ok(adopted, parameters=changed)
    aws.ok(native, parameters=changed, disable_rollback=True)
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["4", "4"]


def test_patching(aws, terminal, patch_is_due):
    patch_is_due("patch.yaml")
    assert PATCHED in terminal.run("patch#patch")
    assert release(aws) == PATCHED


@pytest.mark.slow
def test_the_canary(aws, terminal, patch_is_due):
    patch_is_due("canary.yaml")
    terminal.run("canary#patch")
    assert [release(aws, group) for group in ("canary", "web", "workers")] == [PATCHED] * 3


def test_upgrading_and_going_back(aws, terminal):
    terminal.deploy("upgrade.yaml")
    terminal.run("upgrade-kubernetes#upgrade")
    assert aws.eks.group("shop/web").values["version"] == "1.33"
    terminal.run("upgrade-kubernetes#go-back")
    assert aws.eks.group("shop/web").values["version"] == "1.32"


@pytest.mark.slow
def test_replacing_a_group(aws, terminal):
    aws.eks.upgrade_cluster("prod", "1.32", 0)
    terminal.deploy("replace.yaml")
    since = scale(aws, 14, "shop-al2")
    terminal.run("replace#move")
    assert aws.eks.group_names == ["prod/shop-al2023"]
    assert (min(counts := in_service(aws, since)), max(counts), counts[-1]) == (14, 18, 14)


def test_a_blocked_drain(aws, terminal):
    aws.eks.roll_seconds, aws.eks.fail_roll_after = (lambda _: 1500), {1: 1400}
    aws.eks.failing_rolls = dict.fromkeys((1, 2), "PodEvictionFailure")
    terminal.deploy("nodegroup-transform.yaml")
    terminal.deploy("nodegroup-transform.yaml", parameters={"DiskSize": "80"}, fails=True)
    assert re.search(r"PodEvictionFailure.*ec2\.internal.*1 of 2 nodes", terminal.run("troubleshooting#status"))
    aws.eks.failing_rolls = {aws.rolls + 1: "PodEvictionFailure"}
    terminal.deploy("drain.yaml", parameters={"DiskSize": "80"})
    (group,) = aws.eks.group_names
    assert int(aws.node_data(group)["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"]) == 80


@pytest.mark.parametrize("way", ["troubleshooting#continue", "troubleshooting#skip"])
def test_a_failed_rollback(aws, terminal, patch_is_due, way):
    patch_is_due("patch.yaml")
    aws.eks.failing_rolls = {2: "PodEvictionFailure"}
    terminal.deploy("patch.yaml", parameters={"Patch": "2027-01"}, fails=True, fail_at_end=True)
    assert commands(way).splitlines()[-1] in terminal.run("troubleshooting#status")
    terminal.run(way)
    assert aws.stack().status == "UPDATE_ROLLBACK_COMPLETE"
    assert (release(aws) == PATCHED) == way.endswith("skip")


@pytest.mark.parametrize("way", ["troubleshooting#again", "troubleshooting#undo"])
def test_rollback_disabled(aws, terminal, patch_is_due, way):
    patch_is_due("patch.yaml")
    aws.eks.failing_rolls = {1: "PodEvictionFailure"}
    terminal.deploy("patch.yaml", parameters={"Patch": "2027-01"}, fails=True, disable_rollback=True)
    assert commands("troubleshooting#undo") in terminal.run("troubleshooting#status")
    terminal.run(way)
    assert aws.stack().status == ("UPDATE_COMPLETE" if way.endswith("again") else "UPDATE_ROLLBACK_COMPLETE")
    assert (release(aws) == PATCHED) == way.endswith("again")


def test_planning_in_ci(terminal, patch_is_due):
    patch_is_due("patch.yaml")
    terminal.run("ci#gate")
    shutil.copy("patch.yaml", "template.yaml")
    Path("production.json").write_text('["Patch=2027-01"]')
    steps = yaml.safe_load(Path("github-actions-plan.yml").read_text())["jobs"]["plan"]["steps"]
    terminal.type(next(step["run"] for step in steps if step.get("name") == "Plan"))
    assert PATCHED in Path("plan.md").read_text()


def test_the_commands_of_plan(terminal, patch_is_due):
    patch_is_due("patch.yaml")
    app = cdk.App(outdir=str(Path("cdk.out").resolve()))
    JobDefinitionRevision(stack := cdk.Stack(app, "App"), "Revisions", job_definition=ecs_job(stack))
    app.synth()
    assert PATCHED in terminal.run("plan#plan")


def test_the_commands_of_status(aws, terminal, patch_is_due):
    patch_is_due("patch.yaml")
    aws.start(read_template(Path("patch.yaml")), parameters={"Patch": "2027-01"})
    aws.wait(60)
    shown = terminal.run("plan#status")
    assert f"rolling to release {PATCHED}" in shown
    assert "UPDATE_COMPLETE" in shown


def test_watching_pods(aws, console, terminal, patch_is_due):
    cluster = aws.kubernetes["prod"]
    cluster.apply(*json.loads((demo.STORIES / "ledger.json").read_bytes()))
    patch_is_due("watched.yaml")
    aws.network.services["cloudformation"] = console
    run_cli(commands("watch-pods#connect"))
    aws.network.services["cloudformation"] = aws.cloudformation
    printing, applying, checking = commands("watch-pods#role").splitlines()
    run_cli(printing)
    cluster.api.grant(yaml.safe_load_all(Path(applying.removeprefix("kubectl apply -f ")).read_text()))
    assert "The agent of prod works" in run_cli(checking)

    assert terminal.run("readme#blocked") == example("commands/readme.txt#blocked")

    getting, rehearsing = commands("watch-pods#rehearse").splitlines()
    Path(getting.rpartition("> ")[2]).write_text(json.dumps(pods.listing(cluster)))
    assert "The disruption budget shop/ledger never lets" in run_cli(f"{rehearsing}  # exits with 1")
