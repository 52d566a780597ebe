"""Makes the app's grants of batch:SubmitJob on a definition's current revision cover its other revisions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, cast

from aws_cdk import CfnResource, Fn, Reference, Stack, Token, Tokenization
from aws_cdk import aws_iam as iam

from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._synth import Resolve, late, properties_of, values_under

SUBMIT = "batch:SubmitJob"
Policy = iam.CfnPolicy | iam.CfnManagedPolicy | iam.CfnRolePolicy | iam.CfnUserPolicy | iam.CfnGroupPolicy
_REASON = "The wildcard stands for the revisions of one job definition, which running workflows may still hold."


@dataclass(frozen=True)
class Definition:
    resource: CfnResource
    #: Without a revision.
    name_arn: str
    #: Those of other names under which workflows may hold it.
    other_name_arns: tuple[str, ...] = ()

    @property
    def revisions_arn(self) -> str:
        return f"{self.name_arn}:*"

    def consumable_arns(self) -> list[str]:
        given = values_under(properties_of(self.resource), "consumableresource")
        return [consumable_arn(self.resource, each) for each in given]


def consumable_arn(resource: CfnResource, name_or_arn: Any) -> str:
    """A token may be either. Of NAME/NAME and of ARN/ARN, the second part is the name."""
    text = Token.as_string(name_or_arn)
    if text.startswith("arn:"):
        return text
    name = Fn.select(1, Fn.split("/", f"{text}/{text}"))
    return documents.arn(resource, "batch", f"consumable-resource/{name}")


class Widening:
    """Swaps one ARN for one, so CDK's split of a large policy still holds and no resource is added."""

    def __init__(self, definitions: list[Definition]) -> None:
        self._by_path = {each.resource.node.path: each for each in definitions}
        self._by_revisions_arn = {each.revisions_arn: each for each in definitions}
        self._known: dict[tuple[str, str], tuple[Definition, list[str]] | None] = {}

    def apply(self, policy: Policy) -> None:
        original, stack = policy.policy_document, policy.stack
        statements = _listed(_as_json(original).get("Statement"))
        found = [self._find(arn, stack) for each in statements for arn in _submitted(each)]
        wildcards = {
            arn for each, arns in filter(None, found) for arn in (each.revisions_arn, *arns) if arn.endswith("*")
        }
        if not wildcards:
            return
        acknowledged: set[str] = set()

        def document(resolve: Resolve) -> object:
            # This keeps the export of the revision's ARN, which the deployed policy of another stack still imports.
            resolve(original)
            for finding in set(map(documents.as_nag_prints, resolve(sorted(wildcards)))) - acknowledged:
                acknowledged.add(finding)
                documents.acknowledge(policy, f"IAM5[Resource::{finding}]", _REASON)
            given = _as_json(original)
            widened = [new for each in _listed(given["Statement"]) for new in self._widen(each, stack)]
            return {**given, "Statement": _distinct(widened)}

        policy.policy_document = late(document)

    def _widen(self, statement: Any, stack: Stack) -> Iterator[Any]:
        found = [(arn, self._find(arn, stack)) for arn in _submitted(statement)]
        if not any(match for _, match in found):
            yield statement
            return
        only_submits = _listed(statement["Action"]) == [SUBMIT]
        arns = []
        for arn, match in found:
            if match:
                definition, replacement = match
                # Other definitions may share a consumable resource, so a Deny leaves it alone.
                arns += [*replacement, *(definition.consumable_arns() if statement.get("Effect") == "Allow" else [])]
            elif only_submits:
                arns.append(arn)
        if not only_submits:
            yield statement
            statement = {key: value for key, value in statement.items() if key != "Sid"}
        arns = _distinct(arns)
        yield {**statement, "Action": SUBMIT, "Resource": arns if len(arns) > 1 else arns[0]}

    def _find(self, arn: object, stack: Stack) -> tuple[Definition, list[str]] | None:
        """The definition that `arn` stands for, and what takes its place."""
        if not isinstance(arn, str):
            return None
        key = arn, stack.environment
        if key not in self._known:
            self._known[key] = self._look_up(arn, stack)
        return self._known[key]

    def _look_up(self, arn: str, stack: Stack) -> tuple[Definition, list[str]] | None:
        if own := self._by_revisions_arn.get(arn):
            return own, [arn]
        fragments = Tokenization.reverse_string(arn)
        if fragments.length != 1 or not Reference.is_reference(fragments.first_token):
            return None
        reference = cast(Reference, fragments.first_token)
        definition = self._by_path.get(reference.target.node.path)
        if not definition:
            return None
        if reference.display_name == "UnversionedArn":
            return definition, [arn]
        if reference.display_name not in ("Ref", "JobDefinitionArn"):
            return None
        # In another environment, an L2's ARN has no revision.
        has_revision = reference.display_name == "Ref" and stack.environment == definition.resource.stack.environment
        others = [f"{each}:*" for each in definition.other_name_arns]
        return definition, [*([] if has_revision else [definition.name_arn]), definition.revisions_arn, *others]


def _as_json(document: object) -> Mapping[str, Any]:
    """With its tokens unresolved. A document that is itself a token has no statements to see."""
    plain = document.to_json() if isinstance(document, iam.PolicyDocument) else document
    return plain if isinstance(plain, dict) else {}


def _submitted(statement: object) -> list[Any]:
    """The statement's resources, if it is about SubmitJob."""
    if not isinstance(statement, dict):
        return []
    actions = [each.lower() for each in _listed(statement.get("Action")) if isinstance(each, str)]
    return _listed(statement.get("Resource")) if any(fnmatchcase(SUBMIT.lower(), each) for each in actions) else []


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    return [each for index, each in enumerate(values) if each not in values[:index]]
