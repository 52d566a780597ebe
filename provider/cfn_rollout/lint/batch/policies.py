"""Who is allowed what by a template's identity policies, in whatever form they are written. Pure."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.lint.batch import arns
from cfn_rollout.lint.batch.arns import ArnRenderer, When, choices, condition_of
from cfn_rollout.runtime.intrinsics import function, plain_map
from cfn_rollout.runtime.problems import Path
from cfn_rollout.templates.model import Model, Resource, follow

_KINDS = ("Role", "User", "Group")
_IDENTITIES = {f"AWS::IAM::{kind}": kind for kind in _KINDS}
_MANAGED = "AWS::IAM::ManagedPolicy"
POLICY_TYPES = ("AWS::IAM::Policy", _MANAGED, *(f"AWS::IAM::{kind}Policy" for kind in _KINDS))
_SAM = ("AWS::Serverless::Function", "AWS::Serverless::StateMachine")
_PERMISSION_SET = "AWS::SSO::PermissionSet"
# Of the actions that the checks ask about, those that these policies of AWS's allow on every resource.
_AWS_MANAGED = {
    "AdministratorAccess": ["*"],
    "PowerUserAccess": ["*"],
    "AWSBatchFullAccess": ["batch:*"],
    "AWSBatchServiceEventTargetRole": ["batch:SubmitJob"],
    "SecretsManagerReadWrite": ["secretsmanager:*"],
    "AmazonSSMFullAccess": ["ssm:*"],
    "AmazonSSMReadOnlyAccess": ["ssm:Get*"],
    "AmazonSSMManagedInstanceCore": ["ssm:GetParameters"],
    "ReadOnlyAccess": ["ssm:Get*"],
    "AmazonECSTaskExecutionRolePolicy": [],
    "AWSLambdaBasicExecutionRole": [],
    "AWSLambdaVPCAccessExecutionRole": [],
}

# Its kind and its name. A policy that is attached to nobody here stands for whoever gets it.
Holder = tuple[str, str]


@dataclass(frozen=True)
class Grant:
    """One resource of one Allow statement."""

    path: Path
    when: When
    actions: tuple[str, ...]
    pattern: str
    except_actions: tuple[str, ...] = ()
    except_patterns: tuple[str, ...] = ()

    def allows(self, action: str) -> bool:
        def is_among(patterns: Iterable[str]) -> bool:
            return any(arns.matches(each.lower(), action.lower()) for each in patterns)

        return is_among(self.actions) and not is_among(self.except_actions)

    def covers(self, arn: str) -> bool:
        return arns.matches(self.pattern, arn) and not self._excepts(arn)

    def may_cover(self, arn: str) -> bool:
        return arns.may_match(self.pattern, arn) and not self._excepts(arn)

    def _excepts(self, arn: str) -> bool:
        return any(arns.matches(each, arn) for each in self.except_patterns)


class Policies:
    def __init__(self, model: Model) -> None:
        self.model, self.renderer = model, ArnRenderer(model)
        self.grants: dict[Holder, list[Grant]] = defaultdict(list)
        # The holders that the template makes, and the managed policies from elsewhere that it attaches.
        self.declared: dict[Holder, Resource] = {}
        self.unread: dict[Holder, set[str]] = defaultdict(set)
        self._attached: set[str] = set()
        for resource in model.of_type(*_IDENTITIES, *_SAM, _PERMISSION_SET):
            self._read_identity(resource)
        for resource in model.of_type(*POLICY_TYPES):
            self._read_policy(resource)
        for user, group in self._memberships():
            self.grants["User", user] += self.grants["Group", group]
            self.unread["User", user] |= self.unread["Group", group] if ("Group", group) in self.declared else {group}

    def allowing(self, holder: Holder, *actions: str) -> list[Grant]:
        return [grant for grant in self.grants.get(holder, ()) if any(map(grant.allows, actions))]

    def shows_all_of(self, holder: Holder) -> bool:
        return holder in self.declared and not self.unread.get(holder)

    def _read_identity(self, resource: Resource) -> None:
        if resource.type in _IDENTITIES:
            holder = _IDENTITIES[resource.type], self.renderer.name(resource)
        elif (
            resource.type in _SAM and resource.get("Role") is not None and function(resource.get("Role"))[0] != "Fn::If"
        ):
            # SAM ignores Policies beside Role.
            return
        else:
            # As other resources refer to the role that SAM makes.
            holder = "Role", self.renderer.texts({"Ref": f"{resource.id}Role"})[0][0]
        self.declared[holder] = resource
        for name in ("Policies", "InlinePolicy", "ManagedPolicyArns", "ManagedPolicies"):
            for item, path, when in choices(resource.get(name), resource.at(name), condition_of(resource)):
                if "PolicyDocument" in plain_map(item):
                    self.grants[holder] += self._document(item["PolicyDocument"], (*path, "PolicyDocument"), when)
                elif plain_map(item) or name == "InlinePolicy":
                    self.grants[holder] += self._document(item, path, when)
                else:
                    self._attach(holder, item, path, when)

    def _attach(self, holder: Holder, value: Any, path: Path, when: When) -> None:
        if policy := self.model.target(value, _MANAGED):
            self._attached.add(policy.id)
            self.grants[holder] += self._own_document(policy, when)
            return
        for text, inner in self.renderer.texts(value):
            name = text.rpartition("/")[2]
            if name in _AWS_MANAGED and (name == text or ":aws:policy/" in text):
                self.grants[holder].append(Grant(path, when | inner, tuple(_AWS_MANAGED[name]), "*"))
            else:
                self.unread[holder].add(text)

    def _read_policy(self, policy: Resource) -> None:
        holders = [
            ((kind, name), when)
            for kind in _KINDS
            for item, _, outer in choices([policy.get(f"{kind}s"), policy.get(f"{kind}Name")])
            for name, inner in self.renderer.texts(item)
            if arns.is_possible(when := outer | inner)
        ]
        if not holders and policy.id not in self._attached:
            holders = [(("Policy", policy.id), arns.ALWAYS)]
        for holder, when in holders:
            self.grants[holder] += self._own_document(policy, when)

    def _memberships(self) -> Iterator[tuple[str, str]]:
        for user in self.model.of_type("AWS::IAM::User"):
            yield from ((self.renderer.name(user), group) for group in self._all(user.get("Groups")))
        for addition in self.model.of_type("AWS::IAM::UserToGroupAddition"):
            for group in self._all(addition.get("GroupName")):
                yield from ((user, group) for user in self._all(addition.get("Users")))

    def _all(self, value: object) -> tuple[str, ...]:
        return tuple(text for item, *_ in choices(value) for text, _ in self.renderer.texts(item))

    def _own_document(self, policy: Resource, when: When) -> Iterator[Grant]:
        return self._document(policy.get("PolicyDocument"), policy.at("PolicyDocument"), when | condition_of(policy))

    def _document(self, value: Any, path: Path, when: When) -> Iterator[Grant]:
        for document, place, outer in self._decoded(value, path, when):
            start = (*place, "Statement") if "Statement" in document else place
            for statement, at, inner in choices(document.get("Statement", document), start, outer):
                yield from self._statement(plain_map(statement), at, inner)

    def _decoded(self, value: Any, path: Path, when: When) -> Iterator[tuple[Mapping[str, Any], Path, When]]:
        """A document may also be JSON in a string."""
        for item, place, outer in choices(value, path, when):
            if plain_map(item):
                yield item, place, outer
                continue
            for text, inner in self.renderer.texts(item):
                try:
                    yield plain_map(json.loads(text)), place, outer | inner
                except (ValueError, RecursionError):
                    continue

    def _statement(self, statement: Mapping[str, Any], path: Path, when: When) -> Iterator[Grant]:
        if "allow" not in (effect.lower() for effect in self._all(statement.get("Effect"))):
            return
        except_actions, except_patterns = (self._all(statement.get(key)) for key in ("NotAction", "NotResource"))
        actions = ("*",) if except_actions else self._all(statement.get("Action"))
        resources = "*" if except_patterns else statement.get("Resource")
        for item, place, outer in choices(resources, (*path, "Resource"), when):
            written = follow(self.model.template, place)[0]
            for pattern, inner in self.renderer.texts(item):
                if arns.is_possible(outer | inner):
                    yield Grant(written, outer | inner, actions, pattern, except_actions, except_patterns)
