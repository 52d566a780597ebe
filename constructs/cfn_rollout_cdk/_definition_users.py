"""What the rest of the app needs once its job definitions have revisions. It runs once, after the app's aspects."""

import json
import re
from collections.abc import Callable
from typing import cast

from aws_cdk import CfnOutput, CfnResource, ReferenceStrength, Stack, Stage
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct, IConstruct

from cfn_rollout_cdk._iam.submitters import SUBMIT, Definition, Policy, Widening
from cfn_rollout_cdk._synth import after_aspects, by_logical_id, properties_of

_ID = "CfnRolloutDefinitionUsers"
_STRENGTH = "@aws-cdk/core:defaultCrossStackReferences"
_REF = re.compile(r'"Ref": "(\w+)"')
_ANY_MENTION = re.compile(r'(?:"Ref": |"Fn::GetAtt": \[)"(\w+)"')


def register(definition: Definition, at_synth: Callable[[], None]) -> None:
    stage = cast(Stage, Stage.of(definition.resource))
    users = cast(_Users | None, stage.node.try_find_child(_ID)) or _Users(stage)
    users.definitions.append(definition)
    users.checks.append(at_synth)


class _Users(Construct):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage, _ID)
        self._stage = stage
        self.definitions: list[Definition] = []
        self.checks: list[Callable[[], None]] = []
        # As the stage's last child, it comes after every role has split its policy.
        after_aspects(stage, f"{_ID}Round", self._settle)

    def _settle(self) -> None:
        for check in self.checks:
            check()
        constructs = self._stage.node.find_all()
        self._grant_consumables([each for each in constructs if isinstance(each, sfn.StateMachine)])
        widening = Widening(self.definitions)
        for each in constructs:
            if isinstance(each, Policy) and self._is_own(each):
                widening.apply(each)
        for stack in constructs:
            if isinstance(stack, Stack) and self._is_own(stack):
                self._weaken_references(stack)

    def _is_own(self, construct: IConstruct) -> bool:
        """A stage within this one is synthesised already."""
        return cast(Stage, Stage.of(construct)).node.path == self._stage.node.path

    def _grant_consumables(self, machines: list[sfn.StateMachine]) -> None:
        """BatchSubmitJob grants every definition, and so every revision, but no consumable resource."""
        consuming = [each for each in self.definitions if each.consumable_arns()] if machines else []
        for machine in filter(self._is_own, machines if consuming else []):
            properties = properties_of(cast(CfnResource, machine.node.default_child))
            used = _mentioned(consuming, _ANY_MENTION, machine.stack, properties)
            if arns := [arn for each in used for arn in each.consumable_arns()]:
                machine.add_to_role_policy(iam.PolicyStatement(actions=[SUBMIT], resources=arns))

    def _weaken_references(self, stack: Stack) -> None:
        """An imported ARN could never change. BOTH keeps the export for the stack as it is deployed now."""
        path = stack.node.path
        foreign = [each for each in self.definitions if each.resource.stack.node.path != path]
        if not foreign or stack.node.try_get_context(_STRENGTH) == "weak":
            return
        values = [
            each.value if isinstance(each, CfnOutput) else properties_of(each)
            for each in stack.node.find_all()
            if isinstance(each, CfnOutput | CfnResource) and each.stack.node.path == path
        ]
        for each in _mentioned(foreign, _REF, stack, values):
            each.resource.apply_cross_stack_reference_strength(ReferenceStrength.BOTH)


def _mentioned(
    definitions: list[Definition], pattern: re.Pattern[str], stack: Stack, value: object
) -> list[Definition]:
    """Until CDK has made its exports, a reference to another stack resolves as if it were local."""
    names = set(pattern.findall(json.dumps(stack.resolve(value))))
    named = [(each, name) for each in definitions if (name := stack.resolve(each.resource.logical_id)) in names]
    local = by_logical_id(stack) if named else {}
    return [each for each, name in named if local.get(name, each.resource).node.path == each.resource.node.path]
