"""What CloudFormation reads is read, and what would take hours is refused."""

import json

import pytest

from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.templates.reading import Unreadable, decode, decode_template, line_of

HEAD = "Resources:\n  Name:\n    Type: AWS::SSM::Parameter\n    Properties:\n      Type: String\n"


def holding(value, **sections):
    resource = {"Type": "AWS::SSM::Parameter", "Properties": {"Type": "String", "Value": value}}
    return json.dumps({**sections, "Resources": {"Name": resource}})


def nested(wrap, value, times):
    return nested(wrap, wrap(value), times - 1) if times else value


BOMBS = {
    "subs": holding(nested(lambda inner: {"Fn::Sub": ["${v}" * 10, {"v": inner}]}, "x", 10)),
    "empty subs": holding(nested(lambda inner: {"Fn::Sub": ["${v}" * 10, {"v": inner}]}, "", 10)),
    "joins": holding(nested(lambda inner: {"Fn::Join": ["ab", {"Fn::Split": ["a", inner]}]}, "a", 22)),
    "base64": holding(nested(lambda inner: {"Fn::Base64": inner}, "x", 90)),
    "delimiter": holding({"Fn::Join": ["x" * 100_000, [""] * 1000]}),
    "default": holding({"Fn::Sub": "${P}" * 1000}, Parameters={"P": {"Type": "String", "Default": "x" * 100_000}}),
    "aliases": f"{HEAD}      Description: &a {'x' * 100_000}\n      Value: [{'*a,' * 30_000}]",
    "own alias": f"{HEAD}      Value: &a [*a]",
    "unclosed": holding({"Fn::Sub": "${" * 150_000}),
    "unclosed references": holding("{{resolve:" * 50_000),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_makes_much_text_is_refused(name):
    with pytest.raises(Unreadable, match=r"expand to|over 100"):
        decode_template(BOMBS[name], "t")


@pytest.mark.parametrize("command", ["check", "expand", "rehearse", "plan --stack s"])
def test_each_command_refuses_it(run, command):
    result = run(*command.split(), "t", files={"t": BOMBS["subs"]})
    assert result.exit_code == 2
    assert "t: its functions expand to" in result.output


@pytest.mark.parametrize("command", ["check", "expand", "rehearse"])
def test_each_command_takes_a_repeated_key(run, command):
    result = run(command, "t", files={"t": HEAD + "      Value: old\n      Value: new\n---\n"})
    assert result.exit_code == 0
    assert "Value: old" not in result.output


@pytest.mark.parametrize("text", ["a: old\nb: 1\na: new", '{"a": "old",\n\t"b": "\\ud83d\\ude00",\n\t"a": "new"}'])
def test_the_last_of_a_repeated_key_counts(text):
    assert decode(text, "t")["a"] == "new"
    assert line_of(decode(text, "t"), ["a"]) == 3


@pytest.mark.parametrize("text", ["=", "<<", "2024-13-45", "2024-01-02T03:04:05Z", "0x_", "9" * 5000])
def test_what_yaml_has_odd_types_for_is_text(text):
    assert decode(f"a: {text}", "t") == {"a": text}


@pytest.mark.parametrize("is_escaped", [True, False])
def test_json_means_what_json_says(is_escaped):
    document = {"a": "\U0001f600 \x85 \u2028 \x7f \\ud83d\\ude00 \t/"}
    assert decode(json.dumps(document, ensure_ascii=is_escaped, indent="\t"), "t") == document


@pytest.mark.parametrize("key", ['"a"\n\t', f'"{"a" * 2000}"'], ids=["colon on the next line", "long"])
def test_json_keys_that_yaml_would_refuse_keep_their_lines(key):
    text = f'\t{{"first": "\uffff",\n{key}: 1, "last": 2}}'
    document = decode(text, "t")
    assert document == json.loads(text)
    assert [line_of(document, [each]) for each in document] == [1, 2, 2 + key.count("\n")]


def test_half_a_surrogate_pair_is_read():
    assert decode('{"a": "\\ud83d \\ude00\\ud83d\\ude00"}', "t") == {"a": "? ?\U0001f600"}


def test_thousands_of_unknown_properties_get_few_hints():
    with pytest.raises(Invalid) as raised:
        properties.parse({"NodegroupName": "a/b", **{f"Version{number}": "x" for number in range(2000)}})
    assert len(raised.value.problems) == 2000
    assert str(raised.value).count("Did you mean") == 100
