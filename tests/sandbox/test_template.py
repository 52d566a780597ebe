import pytest

from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.templates.reading import decode_template

HEAD = """
Parameters:
  Env: {Type: String, Default: prod}
  Zones: {Type: CommaDelimitedList, Default: "a, b"}
Mappings:
  Sizes: {prod: {max: 9}}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
  IsDev: !Not [!Condition IsProd]
  IsApp: !Equals [!Ref "AWS::StackName", app]
  IsWeb: !Equals [!Ref Name, web]
Resources:
  Name: {Type: "AWS::SSM::Parameter", Properties: {Name: /name, Type: String, Value: web}}
  Absent: {Type: "AWS::SNS::Topic", Condition: IsDev}
"""


def deploy(text):
    with Sandbox() as box:
        return box.deploy(decode_template(HEAD + text, "test.yaml"))


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("!Sub '${Env}-${Name.Value}-${!Kept}-${AWS::Region}'", "prod-web-${Kept}-us-east-1"),
        ("!Sub ['${A}${Env}', {A: !Ref Name}]", "/nameprod"),
        ("!Join ['+', !Ref Zones]", "a+b"),
        ("!Select [1, !Split ['/', a/b]]", "b"),
        ("!FindInMap [Sizes, !Ref Env, max]", 9),
        ("!If [IsDev, !Ref Absent, none]", "none"),
        ("!Join ['', [a, !If [IsProd, !Ref 'AWS::NoValue', b]]]", "a"),
        ("!If [IsApp, same, other]", "same"),
        ("!Select [2, !Split [',', !ImportValue Subnets]]", "Subnets-2"),
        ("!Base64 hi", "aGk="),
        ("'{{resolve:ssm:/name}}'", "web"),
    ],
)
def test_intrinsics(expression, value):
    stack = deploy(f"Outputs:\n  Out:\n    Value: {expression}\n")
    assert stack.outputs == {"Out": value}
    assert list(stack.resources) == ["Name"]


def test_a_placeholders_list_has_every_item():
    stack = deploy("  Zone: {Type: T}\nOutputs:\n  Out:\n    Value: !Select [3, !GetAtt Zone.NameServers]\n")
    assert stack.outputs["Out"].endswith("NameServers-3")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("!Select [2, !Split [',', 'a,b']]", "Fn::Select cannot work"),
        ("!Select [1, [!ImportValue Subnet]]", "Fn::Select cannot work"),
        ("!FindInMap [Sizes, dev, max]", "finds no dev, on the way to Sizes.dev.max"),
    ],
)
def test_what_the_template_itself_lacks_is_not_made_up(expression, cause):
    stack = deploy(f"Outputs:\n  Out:\n    Value: {expression}\n")
    assert stack.status == "ROLLBACK_COMPLETE"
    assert any(cause in event.reason for event in stack.events)


@pytest.mark.parametrize(
    ("resource", "cause"),
    [
        ("A: {Type: T, Properties: {X: !Ref Nmae}}", "Did you mean Name?"),
        ("A: {Type: T, Properties: {X: !Ref Absent}}", "does not deploy"),
        ("A: {Type: T, DependsOn: A}", "Circular dependency"),
        ("A: {Properties: {}}", "has no Type"),
        ("A: {Type: T, Condition: IsWeb}", "Name, which is not a parameter"),
        ("A: {Type: T, Properties: {X: !If [IsProd]}}", "malformed arguments"),
    ],
)
def test_refusals(resource, cause):
    with pytest.raises(TemplateError, match=cause):
        deploy(f"  {resource}\n")
