"""Each block in the manual is a file's, each of those files works, and every link leads somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from cfnlint.rules import Rules

from cfn_rollout.deploy import permissions, template
from cfn_rollout.lint.check import DEPLOY_RULES
from cfn_rollout.lint.nodegroups.transform import dropped_overrides
from cfn_rollout.rehearse import demo, existing
from cfn_rollout.runtime.transform.settings import LINK_PROPERTIES
from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.templates.reading import decode, read_template
from support import manual_app
from support.assemblies import warnings_in
from support.cdk import synth_all
from support.linting import findings
from support.manual import EXAMPLES, blocks_of, example, install_as_told, run_cli
from support.templates import ROOT, job

PAGES = [
    *(ROOT / f"{name}.md" for name in ("README", "CHANGELOG", "CONTRIBUTING", "SECURITY")),
    *sorted(ROOT.glob("docs/**/*.md")),
]
BLOCKS = [block for page in PAGES for block in blocks_of(page) if block[1] != "mermaid"]
TEMPLATES = [path for path in sorted(EXAMPLES.glob("*.yaml")) if "Resources:" in path.read_text()]


def named(*languages):
    return [name for name, language, _ in BLOCKS if language in languages]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_block_is_the_file_that_it_names(page):
    for name, language, text in blocks_of(page):
        if language != "mermaid":
            assert name, text
            assert text == example(name)
            assert not name.startswith("commands/") or Path(name).stem == page.stem.lower()


def test_each_example_is_in_a_page():
    manual = "".join(page.read_text() for page in PAGES)
    for path in (each for each in EXAMPLES.rglob("*.*") if each.suffix != ".pyc"):
        name = path.relative_to(EXAMPLES).as_posix()
        regions = re.findall(r"(?:#|//) region (\S+)", path.read_text())
        assert [each for each in (name, *(f"{name}#{region} " for region in regions)) if each not in manual] == []


def test_each_block_that_needs_an_account_has_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    asked = (re.sub(r"commands/|\.sh", "", name) for name in named("console"))
    assert [name for name in [*asked, *named("text")] if f'"{name}"' not in tests] == []


@pytest.mark.parametrize("path", [*TEMPLATES, *demo.STORIES.glob("*.yaml")], ids=lambda path: path.name)
def test_check_finds_nothing_in_an_example(path):
    assert findings(path.read_text(), ignored=()) == []


@pytest.mark.parametrize("name", ["job.yaml", "by-hand.yaml", "other-owner.yaml"])
@pytest.mark.usefixtures("console")
def test_a_template_that_no_guide_deploys(aws, name):
    install_as_told(aws)
    aws.add_group()
    aws.add_template_version()
    aws.ok(read_template(EXAMPLES / name))
    assert aws.world.changes


def test_the_other_files():
    offered = [hook["id"] for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())]
    (repo,) = yaml.safe_load(example("pre-commit-config.yaml"))["repos"]
    assert [hook["id"] for hook in repo["hooks"]] == offered
    assert existing.parse(decode(example("existing.yaml"), "existing"))["nodegroups"]
    _, to_find_holders, _ = json.loads(example("read-only-policy.json"))["Statement"]
    assert to_find_holders["Action"] == permissions.for_finding_holders()[0]["Action"]


@pytest.mark.parametrize("name", manual_app.IN_PYTHON)
def test_python(aws, tmp_path, name):
    synthesised = synth_all(lambda stack: manual_app.build(stack, name), tmp_path)["app"]
    assert warnings_in(tmp_path) == []
    assert findings(synthesised, ignored=()) == []
    aws.ok(synthesised)


@pytest.mark.parametrize("name", ["readme#install", "getting-started#package"])
def test_pip_is_asked_for_an_extra_that_exists(name):
    (extra,) = re.findall(r"^pip install '\.\[(\w+)\]'", example(f"commands/{name.replace('#', '.sh#')}"), re.M)
    assert extra in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("name", named("sh"))
def test_commands(name, tmp_path, monkeypatch, request):
    text = example(name)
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
            content, _, file = arguments
            Path(file).write_text(content)
        else:
            run_cli(line)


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
        ("development/assumptions", vars(AwsBehaviour())),
        (
            "check",
            [
                *Rules.create_from_module("cfn_rollout.lint.rules"),
                *(each.id for each in (*DEPLOY_RULES, dropped_overrides)),
            ],
        ),
        ("nodegroups", LINK_PROPERTIES),
    ],
)
def test_nothing_is_missing_from_a_reference(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_each_message_that_heads_a_section_is_one_that_people_see():
    sources = "".join(path.read_text() for path in ROOT.glob("provider/**/*.py"))
    quoted = re.findall(r'^## "(.*)"', (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    # The sandbox does not ask for capabilities.
    assert [each for each in quoted if each not in sources] == ["Requires capabilities : [CAPABILITY_AUTO_EXPAND]"]


def test_the_user_pages_stay_short():
    pages = [ROOT / "README.md", ROOT / "SECURITY.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")]
    assert sum(len(page.read_text().split()) for page in pages) <= 17_000
