"""What our validation plugins share."""

import aws_cdk as cdk
from constructs import IConstruct


class Plugin:
    def __init__(self, rule: str, subject: IConstruct) -> None:
        self._rule, self._subject = rule, subject

    @property
    def name(self) -> str:
        return "cfn-rollout"

    @property
    def version(self) -> None:
        return None

    @property
    def rule_ids(self) -> list[str]:
        return [self._rule]

    def _violation(self, severity: str, description: str, location: str, fix: str | None = None) -> cdk.PolicyViolation:
        where = cdk.PolicyViolatingResource(construct_path=self._subject.node.path, locations=[location])
        return cdk.PolicyViolation(
            rule_name=self._rule, severity=severity, description=description, fix=fix, violating_resources=[where]
        )
