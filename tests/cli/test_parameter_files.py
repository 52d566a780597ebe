import json
from unittest import mock

import pytest

from cfn_rollout.rehearse import run as rehearsal
from cfn_rollout.templates import parameter_files
from cfn_rollout.templates.reading import Unreadable

VALUES = {"Version": "1.30", "On": "true", "Zones": "a,010", "Query": "x=y"}
MAP = '{"Version": 1.30, "On": true, "Zones": ["a", "010"], "Query": "x=y"}'
YAML = "Version: 1.30\nOn: true\nZones: [a, 010]\nQuery: x=y\n"
CLI = [{"ParameterKey": key, "ParameterValue": value} for key, value in VALUES.items()]
FORMS = {
    "cli": json.dumps(CLI, indent="\t"),
    "cli input": json.dumps({"StackName": "s", "Parameters": CLI}),
    "pairs": json.dumps([f"{key}={value}" for key, value in VALUES.items()]),
    "codepipeline": f'{{"Parameters": {MAP}, "StackPolicy": {{"Statement": []}}}}',
    "git sync": f"template-file-path: t.yaml\nparameters: {MAP}\ntags:\n",
    "map": MAP,
    "map with a colon on the next line": MAP.replace(":", "\n:"),
    "yaml": f"---\n{YAML}---\n",
}


@pytest.fixture
def read(tmp_path):
    def written(text, encoding="utf-8", overrides=()):
        (tmp_path / "p").write_bytes(text.encode(encoding))
        return parameter_files.read([f"file://{tmp_path}/p"], overrides)

    return written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_text_that_was_typed(read, form, encoding):
    assert read(FORMS[form].replace("\n", "\r\n"), encoding).parameters == VALUES


def test_a_pair_wins(read):
    assert read(YAML, overrides=[("On", "no")]).parameters == {**VALUES, "On": "no"}


def test_tags_are_a_section_only_as_a_map(read):
    assert read("parameters: {}\ntags: {team: 1.0}").tags == {"team": "1.0"}
    assert read("Tags: [a, b]").parameters == {"Tags": "a,b"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('["hunter2"]', "item 1 is neither"),
        ("Key: !hunter2", "value of Key"),
        ("A: b\nKey: *hunter2", ":2: not valid"),
        ("Key: {a: hunter2}", "value of Key"),
        ("Key=hunter2", "not a parameter file"),
        ("[{ParameterKey: Key, Value: hunter2}]", "no ParameterValue"),
        ("[{ParameterKey: Key, ParameterValue: hunter2, UsePreviousValue: true}]", "Keep one"),
        ("", "is empty"),
        ("Parameters:\n\tKey: hunter2", "not tabs"),
        ("A: b\nKey:\xa0hunter2\nC: d", "no-break space"),
        ("Resources: {A: hunter2}", "a template"),
    ],
)
def test_an_error_names_the_cause_and_no_value(read, text, cause):
    with pytest.raises(Unreadable, match=cause) as raised:
        read(text)
    assert "hunter2" not in str(raised.value)


def test_rehearse_takes_a_file_from_the_nth_template_on(run):
    def template(default):
        return {
            "Parameters": {name: {"Type": "String", "Default": default} for name in "ABC"},
            "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
            "Outputs": {"All": {"Value": {"Fn::Sub": "${A} ${B} ${C}"}}},
        }

    later = "[{ParameterKey: A, UsePreviousValue: true}, B=1.30, C=lost]"
    files = {"1": template("old"), "2": template("new"), "p": later}
    with mock.patch.object(rehearsal, "rehearse", wraps=rehearsal.rehearse) as rehearse:
        result = run("rehearse", "1", "2", "--parameters", "2:file://p", "-p", "C=won", files=files)
    assert result.exit_code == 0
    given = [deploy.parameters for deploy in rehearse.call_args.args[0].deploys]
    assert given == [{"C": "won"}, {"A": "old", "B": "1.30", "C": "won"}]
