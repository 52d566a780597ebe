"""Every example in the README and the docs runs, and every link leads somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import aws_cdk as cdk
import pytest
import yaml
from aws_cdk import aws_batch, aws_ec2, aws_eks, aws_iam, aws_logs, aws_ssm
from cfnlint.rules import Rules

from cfn_rollout.deploy import template
from cfn_rollout.lint.check import DEPLOY_RULES
from cfn_rollout.lint.nodegroups.transform import dropped_overrides
from cfn_rollout.rehearse import existing
from cfn_rollout.runtime.transform.settings import LINK_PROPERTIES
from cfn_rollout.sandbox.readings import Readings
from cfn_rollout.templates.reading import decode, read_template
from cfn_rollout_cdk import JobDefinitionRevision
from support.capacity import in_service, scale
from support.cdk import ecs_job, l2_group, network, synth
from support.linting import findings
from support.manual import README, Terminal, blocks_of, install_as_told, run_cli
from support.templates import NODE_ROLE, ROOT, job

PAGES = [README, *ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("SECURITY.md"), *sorted(ROOT.glob("docs/**/*.md"))]
RECOMMENDED = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/release_version"
PATCHED = "1.33.9-20270101"


def on_page(name):
    return pytest.mark.parametrize("page", [ROOT / "docs" / name], ids=[name])


def blocks(language):
    return [
        pytest.param(page, text, id=f"{page.name} {number}")
        for page in PAGES
        for number, text in enumerate(blocks_of(page, language), 1)
    ]


@pytest.fixture
def installed_as_told(aws, console, page):
    install_as_told(aws, page)
    role = {"Value": NODE_ROLE, "Export": {"Name": "node-role-arn"}}
    aws.ok({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": {"Role": role}}, "cluster")


@pytest.mark.parametrize(("page", "text"), blocks("yaml"))
@pytest.mark.usefixtures("installed_as_told")
def test_yaml(aws, text):
    document = decode(text, "example")
    if "repos" in document:
        offered = [hook["id"] for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())]
        assert [hook["id"] for repo in document["repos"] for hook in repo["hooks"]] == offered
        return
    if "Resources" not in document:
        assert existing.parse(document)["nodegroups"]
        return
    assert findings(text, ignored=()) == []
    aws.add_group()
    aws.add_template_version()
    aws.ok(document)
    assert aws.world.changes or len(aws.eks.group_names) > 1


@pytest.mark.parametrize(("page", "text"), blocks("python"))
@pytest.mark.usefixtures("installed_as_told")
def test_python(aws, text):
    """Each example is the rest of a stack's constructor."""

    def build(stack):
        at_hand = {"Duration": cdk.Duration, "Fn": cdk.Fn, "batch": aws_batch, "ec2": aws_ec2, "eks": aws_eks}
        at_hand |= {"logs": aws_logs, "ssm": aws_ssm, "self": stack, "vpc": network(stack)}
        at_hand |= {"job_definition": ecs_job(stack), "nodegroup": l2_group(stack, nodegroup_name="own")}
        at_hand["role"] = aws_iam.Role(stack, "Caller", assumed_by=aws_iam.AccountRootPrincipal())
        at_hand["queue"] = aws_batch.JobQueue(stack, "Queue")
        at_hand["queue"].add_compute_environment(
            aws_batch.FargateComputeEnvironment(stack, "Fargate", vpc=at_hand["vpc"]), 1
        )
        exec(text, at_hand)

    aws.add_group()
    synthesised = synth(build)
    assert findings(synthesised, ignored=()) == []
    aws.ok(synthesised)


@pytest.mark.parametrize(
    ("heading", "call"),
    [
        ("JobDefinitionRevision", "revisions.grant_submit_job("),
        ("NodegroupUpdate", "\nNodegroupUpdate("),
        ("ExistingNodegroupUpdate", "ExistingNodegroupUpdate("),
        ("Guards", "baseline -> guard"),
        ("RolloutProvider", "RolloutProvider(self"),
        ("Sharing one provider", "RolloutProvider.from_service_token("),
        ("Launch templates for Batch", "attach_launch_template("),
        ("Renaming an SSM parameter's construct", "pin_logical_id("),
    ],
)
def test_each_cdk_example_stands_under_its_own_heading(heading, call):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", (ROOT / "docs/cdk.md").read_text(), re.S | re.M)[1]
    assert call in "".join(re.findall(r"^```.*?^```", section, re.S | re.M))


@pytest.mark.parametrize(("page", "text"), blocks("sh"))
def test_commands(page, text, tmp_path, monkeypatch, request):
    if re.search("install|revisions", text):
        request.getfixturevalue("console")
    if "revisions" in text:
        aws = request.getfixturevalue("aws")
        aws.install()
        aws.ok(job())
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    for line in text.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(arguments[0])
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "cfn-lint":
            subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
        elif program == "echo":
            content, _, name = arguments
            Path(name).write_text(content)
        else:
            run_cli(line)


@pytest.fixture
def terminal(aws, installed_as_told, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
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


def not_printed(page, output):
    """The lines that the page quotes as output, and that the commands did not print."""
    (quoted,) = blocks_of(page, "text")
    return [line for line in quoted.splitlines() if line not in output]


@on_page("guides/adopt.md")
def test_adopting(aws, page, terminal):
    adopt, change = blocks_of(page, "console")
    terminal.deploy("nodegroup-native.yaml")
    assert not_printed(page, terminal.run(adopt)) == []
    assert aws.rolls == 0
    terminal.run(change)
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2"]


@on_page("guides/adopt.md")
@pytest.mark.usefixtures("installed_as_told")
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


@on_page("guides/patch.md")
def test_patching(aws, page, terminal, patch_is_due):
    (patch,) = blocks_of(page, "console")
    patch_is_due("patch.yaml")
    assert PATCHED in terminal.run(patch)
    assert release(aws) == PATCHED


@on_page("guides/canary.md")
def test_the_canary(aws, page, terminal, patch_is_due):
    (patch,) = blocks_of(page, "console")
    patch_is_due("canary.yaml")
    terminal.run(patch)
    assert [release(aws, group) for group in ("canary", "web", "workers")] == [PATCHED] * 3


@on_page("guides/upgrade-kubernetes.md")
def test_upgrading_and_going_back(aws, page, terminal):
    upgrade, go_back = blocks_of(page, "console")
    terminal.deploy("upgrade.yaml")
    terminal.run(upgrade)
    assert aws.eks.group("shop/web").values["version"] == "1.33"
    terminal.run(go_back)
    assert aws.eks.group("shop/web").values["version"] == "1.32"


@on_page("guides/replace.md")
def test_replacing_a_group(aws, page, terminal):
    (move,) = blocks_of(page, "console")
    aws.eks.upgrade_cluster("prod", "1.32", 0)
    terminal.deploy("replace.yaml")
    since = scale(aws, 14, "shop-al2")
    terminal.run(move)
    assert aws.eks.group_names == ["prod/shop-al2023"]
    assert (min(counts := in_service(aws, since)), max(counts), counts[-1]) == (14, 18, 14)


@on_page("guides/blocked-drain.md")
def test_a_blocked_drain(aws, page, terminal):
    look, retry = blocks_of(page, "console")
    aws.eks.roll_seconds, aws.eks.fail_roll_after = (lambda _: 1500), {1: 1400}
    aws.eks.failing_rolls = dict.fromkeys((1, 2), "PodEvictionFailure")
    terminal.deploy("nodegroup-transform.yaml")
    terminal.deploy("nodegroup-transform.yaml", parameters={"DiskSize": "80"}, fails=True)
    shown = terminal.run(look)
    assert re.search(r"PodEvictionFailure.*ec2\.internal.*1 of 2 nodes", shown)
    aws.eks.failing_rolls = {aws.rolls + 1: "PodEvictionFailure"}
    terminal.run(retry)
    (group,) = aws.eks.group_names
    assert int(aws.node_data(group)["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"]) == 80


@on_page("guides/wedged-stack.md")
@pytest.mark.parametrize("keeps_nodes", [False, True])
def test_a_wedged_stack(aws, page, terminal, patch_is_due, keeps_nodes):
    look, resume, skip = blocks_of(page, "console")
    patch_is_due("patch.yaml")
    aws.eks.failing_rolls = {2: "PodEvictionFailure"}
    terminal.deploy("patch.yaml", parameters={"Patch": "2027-01"}, fails=True, fail_at_end=True)
    assert not_printed(page, terminal.run(look)) == []
    terminal.run(skip if keeps_nodes else resume)
    assert aws.stack().status == "UPDATE_ROLLBACK_COMPLETE"
    assert (release(aws) == PATCHED) == keeps_nodes


@on_page("guides/express-mode.md")
@pytest.mark.parametrize("tries_again", [True, False])
def test_rollback_disabled(aws, page, terminal, patch_is_due, tries_again):
    fail, again, undo = blocks_of(page, "console")
    patch_is_due("patch.yaml")
    aws.eks.failing_rolls = {1: "PodEvictionFailure"}
    assert not_printed(page, terminal.run(fail)) == []
    terminal.run(again if tries_again else undo)
    assert aws.stack().status == ("UPDATE_COMPLETE" if tries_again else "UPDATE_ROLLBACK_COMPLETE")
    assert (release(aws) == PATCHED) == tries_again


@on_page("guides/ci.md")
def test_planning_in_ci(page, terminal, patch_is_due):
    (gate,) = blocks_of(page, "console")
    patch_is_due("patch.yaml")
    terminal.run(gate)
    shutil.copy("patch.yaml", "template.yaml")
    Path("production.json").write_text('["Patch=2027-01"]')
    steps = yaml.safe_load(Path("github-actions-plan.yml").read_text())["jobs"]["plan"]["steps"]
    terminal.run(next(step["run"] for step in steps if step.get("name") == "Plan"))
    assert PATCHED in Path("plan.md").read_text()


@on_page("plan.md")
def test_the_commands_of_plan(aws, page, terminal, patch_is_due):
    patch_is_due("patch.yaml")
    shutil.copy("patch.yaml", "template.yaml")
    app = cdk.App(outdir=str(Path("cdk.out").resolve()))
    JobDefinitionRevision(stack := cdk.Stack(app, "App"), "Revisions", job_definition=ecs_job(stack))
    app.synth()
    assert PATCHED in terminal.run("".join(blocks_of(page, "console")))


@on_page("status.md")
def test_the_commands_of_status(aws, page, terminal, patch_is_due):
    patch_is_due("patch.yaml")
    aws.start(read_template(Path("patch.yaml")), parameters={"Patch": "2027-01"})
    aws.wait(60)
    shown = terminal.run("".join(blocks_of(page, "console")))
    assert f"rolling to release {PATCHED}" in shown
    assert "UPDATE_COMPLETE" in shown


def anchors_of(page):
    text = page.read_text()
    headings = re.findall(r"^#+ (.*)", text, re.M)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return slugs + re.findall(r'<a id="([^"]+)"', text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("provider", template.PARAMETERS),
        ("assumptions", vars(Readings())),
        (
            "check",
            [
                *Rules.create_from_module("cfn_rollout.lint.rules"),
                *(each.id for each in (*DEPLOY_RULES, dropped_overrides)),
            ],
        ),
        ("transform", LINK_PROPERTIES),
    ],
)
def test_nothing_is_missing_from_a_reference(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
