"""Wherever `check` claims to know a value, a deploy in the sandbox gives the same."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfn_rollout.runtime.intrinsics import NO_VALUE, function
from cfn_rollout.runtime.values import TemplateError, stringified
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.templates.expressions import GAP, literal, partial_text
from cfn_rollout.templates.resolving import evaluator

WORDS = st.sampled_from(["a", "b", "", "a,b", "1", "${A}", "us-east-1", "{{resolve:ssm:/word}}", 1, True])
PARAMETERS = {
    "A": {"Type": "String", "Default": "a"},
    "B": {"Type": "String"},
    "Secret": {"Type": "String", "NoEcho": True},
    "List": {"Type": "CommaDelimitedList"},
    "Stored": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/word"},
}
MAPPINGS = {"M": {"a": {"a": "b", "b": ["a", "b"]}, "b": {"a": 1}, "us-east-1": {"a": "east"}}}
NAMES = ["A", "B", "Secret", "Stored", "AWS::Region", "Thing"]
CONDITIONS = st.sampled_from(["First", "Second"])


def call(name, *arguments):
    return st.tuples(*arguments).map(lambda each: {name: list(each)})


def optional(value):
    return call("Fn::If", CONDITIONS, value, st.just(NO_VALUE))


def lists_of(texts):
    written = st.lists(texts | optional(texts), min_size=1, max_size=3)
    return st.one_of(written, written, st.just({"Ref": "List"}), call("Fn::Split", st.just(","), texts))


def from_texts(texts):
    patterns = st.lists(st.sampled_from(["x", "${!A}", "${Own}", *(f"${{{each}}}" for each in NAMES)]), max_size=3)
    default = st.fixed_dictionaries({"DefaultValue": texts})
    return st.one_of(
        call("Fn::If", CONDITIONS, texts, texts),
        call("Fn::Join", st.sampled_from(["", ","]), lists_of(texts)),
        call("Fn::Select", st.sampled_from([0, 0, 1, "1"]), lists_of(texts)),
        call("Fn::Sub", patterns.map("".join), st.fixed_dictionaries({"Own": texts})),
        call("Fn::FindInMap", st.just("M"), texts, st.just("a")),
        call("Fn::FindInMap", st.just("M"), texts, st.just("a"), default),
        lists_of(texts).map(lambda each: {"Fn::Length": each}),
    )


LEAVES = WORDS | st.sampled_from(NAMES).map(lambda name: {"Ref": name})
TEXTS = st.recursive(LEAVES, from_texts, max_leaves=5)
PLAIN = LEAVES.filter(lambda each: each != {"Ref": "Thing"})
EQUALS = call("Fn::Equals", PLAIN, PLAIN)
SECOND = st.one_of(
    call(name, st.just({"Condition": "First"}), EQUALS | call("Fn::Not", EQUALS)) for name in ("Fn::And", "Fn::Or")
)
VALUES = st.fixed_dictionaries(dict.fromkeys(["B", "Secret", "List"], st.sampled_from(["a", "b", "a, b", "${A}"])))


class Deployed:
    def ref(self, name):
        return "b"


@pytest.mark.slow
def test_a_value_that_check_knows_is_the_deploys(request):
    claims = []

    @settings(max_examples=5000 if request.config.getoption("long") else 250, derandomize=True, deadline=None)
    @given(
        from_texts(TEXTS) | from_texts(LEAVES) | lists_of(TEXTS),
        EQUALS,
        SECOND,
        VALUES,
        st.sets(st.sampled_from(["A", "B", "Secret", "List"])),
    )
    def check(value, first, second, values, hidden):
        template = {"Parameters": PARAMETERS, "Mappings": MAPPINGS, "Conditions": {"First": first, "Second": second}}
        deploy = Template(template, values, "app", lambda _: "b")
        partly = evaluator(template, {**values, **dict.fromkeys(hidden)}).value(value)
        try:
            deployed = stringified(deploy.resolve(value, Deployed()))
        except TemplateError:
            return
        # What is left of the expression still means the same.
        assert stringified(deploy.resolve(partly, Deployed())) == deployed
        if isinstance(deployed, str):
            assert literal(partly) in (None, deployed)
            assert all(piece in deployed for piece in partial_text(partly).split(GAP))
            claims.append(function(value)[0] is not None and literal(partly) is not None)

    check()
    assert 20 < sum(claims) < len(claims)


def test_a_part_that_may_be_left_out_promises_no_delimiter():
    optional = {"Fn::If": ["First", "b", {"Ref": "AWS::NoValue"}]}
    assert partial_text({"Fn::Join": [",", ["a", "a", optional]]}) == f"a,a{GAP}"
