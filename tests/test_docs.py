"""Every example in the README and the docs runs, and every link leads somewhere."""

import re
import shlex
import shutil

import pytest
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.deploy import template
from cfn_rollout.lint.reading import decode, read_template
from cfn_rollout.sandbox import existing
from cfn_rollout.sandbox.readings import Readings
from support.templates import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(text, id=f"{page.name} {number}")
        for page in PAGES
        for number, text in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M), 1)
    ]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_yaml(aws, text):
    document = decode(text, "example")
    if "Resources" not in document:
        assert existing.parse(document)["nodegroups"]
        return
    aws.add_group()
    aws.add_template_version()
    aws.ok(document)
    assert aws.world.changes


@pytest.mark.parametrize("text", blocks("sh"))
def test_commands(text, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
        if program == "cd":
            monkeypatch.chdir(arguments[0])
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        else:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("cfn-rollout", 0), result.output


def test_the_guides_stack_adopts_changes_and_leaves(aws):
    native, adopted = (read_template(ROOT / f"docs/examples/nodegroup-{name}.yaml") for name in ("native", "adopted"))
    aws.install(PassRoleArns="*")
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


@pytest.mark.parametrize(("page", "names"), [("provider", template.PARAMETERS), ("assumptions", vars(Readings()))])
def test_nothing_is_missing_from_a_reference(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []
