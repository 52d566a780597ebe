"""What was written against a release keeps working: its names, flags, JSON keys and generated ids are still there."""

import enum
import importlib
import inspect
import json
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import aws_cdk as cdk
import pytest
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.runtime.intrinsics import walk
from cfn_rollout.templates.reading import read_template
from support.cdk import ecs_job, l2_group, synth
from support.released import RELEASES
from support.templates import ROOT, guarded, job_resource, own_group

since_the_transform = pytest.mark.parametrize("release", RELEASES[1:], ids=str)
each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def both(release, name):
    return release.module(name), importlib.import_module(name)


def lost(describe, release, name):
    """What the release's module has, and today's lacks."""
    then, now = (set(describe(each)) for each in both(release, name))
    assert then
    return then - now


def own_names(module):
    """Its classes with their members, its functions with their arguments, and its constants."""
    for name, value in vars(module).items():
        is_foreign = "cfn_rollout" not in getattr(value, "__module__", "")
        if name.startswith("_") or inspect.ismodule(value) or (callable(value) and is_foreign):
            continue
        if name.isupper() or callable(value):
            yield name
        for owner in value.__mro__ if inspect.isclass(value) else ():
            members = {**vars(owner), **vars(owner).get("__annotations__", {})} if "rollout" in owner.__module__ else {}
            yield from (f"{name}.{each}" for each in members if not each.startswith("_"))
        if callable(value) and not isinstance(value, enum.EnumType):
            yield from (f"{name}({each})" for each in inspect.signature(value).parameters)


@each_release
def test_the_constructs_names_and_arguments(release):
    # The changelog says what to do about these.
    assert lost(own_names, release, "cfn_rollout_cdk") <= {"NodegroupUpdate(keep_size)"}


@each_release
def test_commands_and_flags(release):
    def flags(cli):
        for name, command in cli.main.commands.items():
            yield name
            yield from (f"{name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))

    assert lost(flags, release, "cfn_rollout.cli") == set()


@each_release
def test_rules(release):
    def rules(module):
        return (f"{name} {each.id}" for name, each in vars(module).items() if getattr(each, "id", "")[1:3] == "91")

    assert lost(rules, release, "cfn_rollout.lint.rules") == set()


@each_release
def test_properties_and_attributes(release):
    def fields(schemas):
        found = walk(schemas.build())
        return (path if not isinstance(path[-1], int) else (*path[:-1], str(node)) for path, node in found if path)

    # The wording of a description is no interface.
    assert {each for each in lost(fields, release, "cfn_rollout.lint.schemas") if "properties" in each} == set()


def keys(document, named):
    """Paths to each key. The keys of the maps in `named` are users' own names."""
    return {
        ".".join("*" if isinstance(key, int) or set(path[:at][-1:]) & named else key for at, key in enumerate(path))
        for path, _ in walk(document)
        if path
    }


@pytest.mark.slow
def test_json_keys(aws, tmp_path):
    def template(key):
        resources = guarded(own_group(key, count=2))["Resources"]
        resources["Roll"]["Properties"]["BakeMinutes"] = 1
        path = tmp_path / f"{key}.json"
        path.write_text(json.dumps({"Resources": {**resources, "Job": job_resource(key, Retention={"KeepLast": 1})}}))
        return str(path)

    aws.ok(read_template(Path(template("a"))))
    commands = (
        ["rehearse", template("a"), template("b"), "--rollback", "2"],
        ["plan", template("b"), "--stack", "app"],
        ["status", "app"],
        ["revisions", "report"],
    )
    found = set()
    for command in commands:
        with mock.patch("time.time", aws.clock.now) if command[0] == "plan" else nullcontext():
            document = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
        found |= {f"{command[0]} {each}" for each in keys(document, {"nodegroups", "job_definitions", "tags"})}
    pinned = {line for path in Path(__file__).parent.glob("json-keys/*.txt") for line in path.read_text().splitlines()}
    assert pinned
    assert pinned - found == set()


def stored_forms(template):
    """Each resource's id and type, and what a baseline hashes."""
    resources = template["Resources"].items()
    return {(name, each["Type"], json.dumps(each.get("Properties", {}).get("ResetOn"))) for name, each in resources}


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/transform/pairs/*.yaml")), ids=lambda path: path.stem)
@since_the_transform
def test_the_ids_that_the_transform_makes(release, path):
    def forms(module):
        return stored_forms(module.expand(read_template(path)).template)

    assert lost(forms, release, "cfn_rollout.runtime.transform.expand") == set()


@pytest.mark.parametrize("minutes", [30, 60, 61, 240])
@since_the_transform
def test_the_ids_that_the_constructs_make(release, minutes):
    def forms(library):
        def build(stack):
            timeout = cdk.Duration.minutes(minutes)
            library.NodegroupUpdate(stack, "Own", nodegroup=l2_group(stack), timeout=timeout)
            library.ExistingNodegroupUpdate(stack, "Other", nodegroup_name="prod/other", timeout=timeout)
            library.JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack))

        # Policies come and go with the size of the grants.
        return (each for each in stored_forms(synth(build)) if each[1] != "AWS::IAM::Policy")

    assert lost(forms, release, "cfn_rollout_cdk") == set()
