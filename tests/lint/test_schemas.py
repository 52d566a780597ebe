import json
import subprocess
import sys
from pathlib import Path

import pytest

from cfn_rollout.lint import schemas
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.handler import descriptor
from support.linting import edited
from support.templates import guarded, job, own_group, stack


def schema_paths(node, definitions, path=()):
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    if "items" in node:
        yield from schema_paths(node["items"], definitions, path)
    for name, child in node.get("properties", {}).items():
        yield (*path, name)
        yield from schema_paths(child, definitions, (*path, name))


def shape_paths(shape, path=()):
    if shape.type_name == "list":
        yield from shape_paths(shape.member, path)
    for name, member in getattr(shape, "members", {}).items():
        yield (*path, shapes.template_name(name))
        yield from shape_paths(member, (*path, shapes.template_name(name)))


@pytest.mark.parametrize("schema", schemas.build().values(), ids=lambda schema: schema["typeName"])
def test_schema_and_handler_have_the_same_properties(schema):
    others = {(name.rpartition("/")[2],) for name in (*schema["readOnlyProperties"], *shapes.PROTOCOL_PROPERTIES)}
    listed, accepted = (
        set(schema_paths(schema, schema["definitions"])) - others,
        set(shape_paths(descriptor(schema["typeName"]).shape())),
    )
    assert listed == accepted


@pytest.mark.parametrize(("option", "rule"), [("--registry-schemas", "E3002"), ("--append-rules", "E9101")])
@pytest.mark.slow
def test_plain_cfn_lint_catches_a_typo_in_each_type_and_passes_the_clean_template(tmp_path, option, rule):
    for name, schema in schemas.build().items():
        (tmp_path / name).write_text(json.dumps(schema))
    clean = stack(
        **guarded(own_group(count=2, version="1.33"), 2)["Resources"],
        **job(Retention={"OnRollback": "KEEP"})["Resources"],
    )
    typos = edited(edited(edited(clean, "Job", Retension={}), "Roll", Lables={}), "Baseline", RestOn="x")
    typos = edited(typos, "RollGuard1", Trigers="x")
    for name, template in (("clean", clean), ("typos", typos)):
        (tmp_path / f"{name}.template").write_text(json.dumps(template))
    source = tmp_path if rule == "E3002" else "cfn_rollout.lint.rules"
    command = [
        Path(sys.executable).with_name("cfn-lint"),
        "-f",
        "json",
        option,
        source,
        "-t",
        "clean.template",
        "typos.template",
    ]
    matches = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    found = {(each["Filename"], each["Rule"]["Id"], each["Location"]["Path"][-1]) for each in matches}
    assert found == {("typos.template", rule, typo) for typo in ("Retension", "Lables", "RestOn", "Trigers")}
