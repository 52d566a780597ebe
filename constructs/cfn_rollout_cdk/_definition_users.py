"""What the rest of the app needs once its job definitions have revisions. It runs once, after the app's aspects."""

import json
import re
from collections.abc import Callable
from typing import cast

from aws_cdk import CfnOutput, CfnResource, ReferenceStrength, Stack, Stage
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct, IConstruct

from cfn_rollout_cdk._fingerprints import Fingerprints
from cfn_rollout_cdk._iam.submitters import SUBMIT, Definition, Policy, Widening
from cfn_rollout_cdk._synth import after_aspects, by_logical_id, properties_of

_ID = "CfnRolloutDefinitionUsers"
_STRENGTH = "@aws-cdk/core:defaultCrossStackReferences"
_REVISION = re.compile(r'(?:"Ref": |"Fn::GetAtt": \[(?="\w+", "(?:Revision|JobDefinitionArn)"))"(\w+)"')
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
        self._fingerprints = Fingerprints(stage)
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
                self._follow(stack)

    def _is_own(self, construct: IConstruct) -> bool:
        """A stage within this one is synthesised already."""
        return cast(Stage, Stage.of(construct)).node.path == self._stage.node.path

    def _grant_consumables(self, machines: list[sfn.StateMachine]) -> None:
        """BatchSubmitJob grants every definition, and so every revision, but no consumable resource."""
        consuming = [each for each in self.definitions if each.consumable_arns()] if machines else []
        for machine in filter(self._is_own, machines if consuming else []):
            properties = properties_of(cast(CfnResource, machine.node.default_child))
            used = _mentioned(consuming, _ANY_MENTION, machine.stack, machine.stack.resolve(properties))
            if arns := [arn for each in used for arn in each.consumable_arns()]:
                machine.add_to_role_policy(iam.PolicyStatement(actions=[SUBMIT], resources=arns))

    def _follow(self, stack: Stack) -> None:
        """Makes the stack read another's revision anew whenever there may be a new one."""
        path = stack.node.path
        foreign = [each for each in self.definitions if each.resource.stack.node.path != path]
        if not foreign:
            return
        within = stack.node.find_all()
        users = [each for each in within if isinstance(each, CfnOutput | CfnResource) and each.stack.node.path == path]
        values = {
            str(n): each.value if isinstance(each, CfnOutput) else properties_of(each) for n, each in enumerate(users)
        }
        resolved = stack.resolve(values)
        read = _mentioned(foreign, _REVISION, stack, resolved)
        if stack.node.try_get_context(_STRENGTH) != "weak":
            # An imported ARN could never change. BOTH keeps the export for the stack as it is deployed now.
            for each in read:
                each.resource.apply_cross_stack_reference_strength(ReferenceStrength.BOTH)
        by_id = {stack.resolve(each.resource.logical_id): each for each in read}
        for index, value in resolved.items() if read else ():
            used = {name: by_id[name] for name in _names(_REVISION, value) if name in by_id}
            if used:
                # The CLI skips a stack whose template is unchanged.
                user = users[int(index)]
                for name, each in used.items():
                    (user if isinstance(user, CfnResource) else stack).add_metadata(
                        f"CfnRolloutFollows{name}", self._fingerprints.of(each.resource)
                    )


def _names(pattern: re.Pattern[str], resolved: object) -> list[str]:
    return sorted(set(pattern.findall(json.dumps(resolved))))


def _mentioned(
    definitions: list[Definition], pattern: re.Pattern[str], stack: Stack, value: object
) -> list[Definition]:
    """Until CDK has made its exports, a reference to another stack resolves as if it were local."""
    names = _names(pattern, value)
    named = [(each, name) for each in definitions if (name := stack.resolve(each.resource.logical_id)) in names]
    local = by_logical_id(stack) if named else {}
    return [each for each, name in named if local.get(name, each.resource).node.path == each.resource.node.path]
