"""Every example in the README and the docs runs, and every link leads somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import aws_cdk as cdk
import pytest
from aws_cdk import aws_batch, aws_ec2, aws_eks, aws_iam, aws_logs, aws_ssm
from cfnlint.rules import Rules
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.deploy import template
from cfn_rollout.lint.check import DEPLOY_RULES, LEAVING_RULE
from cfn_rollout.runtime.transform.settings import LINK_PROPERTIES
from cfn_rollout.sandbox.readings import Readings
from cfn_rollout.sandbox.rehearsal import existing
from cfn_rollout.templates.reading import decode, read_template
from support.cdk import ecs_job, l2_group, network, synth
from support.linting import findings
from support.templates import NODE_ROLE, ROOT, job

README = ROOT / "README.md"
PAGES = [README, *ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("SECURITY.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def blocks(language):
    return [
        pytest.param(page, text, id=f"{page.name} {number}")
        for page in PAGES
        for number, text in enumerate(blocks_of(page, language), 1)
    ]


@pytest.fixture
def installed_as_told(aws, console, page):
    """The provider may do just what the page's first install line grants, or else the README's."""
    lines = [line for each in (page, README) for text in blocks_of(each, "sh") for line in text.splitlines()]
    line = next(line for line in lines if line.startswith("cfn-rollout install"))
    result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    role = {"Value": NODE_ROLE, "Export": {"Name": "node-role-arn"}}
    aws.ok({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": {"Role": role}}, "cluster")


@pytest.mark.parametrize(("page", "text"), blocks("yaml"))
@pytest.mark.usefixtures("installed_as_told")
def test_yaml(aws, text):
    document = decode(text, "example")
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
    for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
        if program == "cd":
            monkeypatch.chdir(arguments[0])
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "cfn-lint":
            subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
        else:
            redirect = arguments.index(">") if ">" in arguments else len(arguments)
            result = CliRunner().invoke(main, arguments[:redirect], catch_exceptions=False)
            for name in arguments[redirect + 1 :]:
                Path(name).write_bytes(result.stdout_bytes)
            assert program == "cfn-rollout", result.output
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("form", ["transform", "adopted"])
@pytest.mark.parametrize("page", [ROOT / "docs/guides/adopt.md"], ids=["guide"])
@pytest.mark.usefixtures("installed_as_told")
def test_the_guides_stack_adopts_changes_and_leaves(aws, form):
    native, adopted = (read_template(ROOT / f"docs/examples/nodegroup-{name}.yaml") for name in ("native", form))
    changed = {"DiskSize": "80", "Tier": "green"}
    aws.ok(native)
    assert "cannot be combined" in aws.rolled_back(native, parameters=changed)
    aws.ok(adopted)
    assert aws.rolls == 0
    aws.ok(adopted, parameters=changed)
    aws.ok(native, parameters=changed, disable_rollback=True)
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["4", "4"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("provider", template.PARAMETERS),
        ("assumptions", vars(Readings())),
        ("check", [*Rules.create_from_module("cfn_rollout.lint.rules"), *DEPLOY_RULES, LEAVING_RULE[0]]),
        ("transform", LINK_PROPERTIES),
    ],
)
def test_nothing_is_missing_from_a_reference(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
