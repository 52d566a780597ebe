"""The function and waiter behind the custom resources."""

import atexit
import functools
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from aws_cdk import Annotations, Aws, CfnResource, Duration, RemovalPolicy, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from cfn_rollout.deploy import bundle, permissions, template, waiter
from cfn_rollout.runtime.protocol.waiter import ARN_VARIABLE
from cfn_rollout_cdk import _policy

_DEFAULT_ID = "CfnRollout"
_MARKER_ID = "CfnRolloutProviderOfThisStack"
# At 500 to 700 characters each.
_POLICIES_NEAR_LIMIT = 13


class IRolloutProvider(Construct):
    """Where custom resources send their requests. The first one in a stack is that stack's default."""

    service_token: str
    #: None for a shared provider, whose own stack grants its permissions.
    role: iam.IRole | None = None

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        self._ready: list[Construct] = []
        self._policies = 0
        if _default_of(self) is None:
            _Marker(Stack.of(self), _MARKER_ID).provider = self

    def _serve(
        self, resources: Sequence[CfnResource], scope: Construct, policy_id: str, statements: _policy.Statements
    ) -> None:
        """The resources get the token, and come after the waiter and their policy; so they also go before them."""
        needs = list(self._ready)
        if self.role:
            if not scope.node.try_find_child(policy_id):
                condition = None if isinstance(scope, Stack) else resources[0].cfn_options.condition
                _policy.attach(scope, policy_id, self.role, statements, condition)
                self._count_policy()
            needs.append(cast(Construct, scope.node.find_child(policy_id)))
        for resource in resources:
            resource.add_property_override("ServiceToken", self.service_token)
            resource.node.add_dependency(*needs)

    def _count_policy(self) -> None:
        self._policies += 1
        if self._policies == _POLICIES_NEAR_LIMIT:
            message = (
                "A role's inline policies may take 10,240 characters, and this one's are near that. "
                "For more constructs, use RolloutProvider.from_service_token, or split the stack."
            )
            Annotations.of(self).add_warning_v2("cfn-rollout:policySize", message)


class _Marker(Construct):
    provider: IRolloutProvider


def _default_of(scope: Construct) -> IRolloutProvider | None:
    marker = Stack.of(scope).node.try_find_child(_MARKER_ID)
    return marker.provider if isinstance(marker, _Marker) else None


class RolloutProvider(IRolloutProvider):
    """A stack gets one on first use. Make it yourself, before any other construct of ours, to set its options.

    :param log_retention: Default: three months.
    :param role: The function's role, in place of a new one. Policies are attached to it, unless it is immutable.
    :param vpc: From there the function must reach S3, CloudFormation, Step Functions, Batch, EKS and EC2;
        also CloudWatch for alarms, and SSM for LATEST.
    :param permissions_boundary: For the roles that this construct makes.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        log_retention: logs.RetentionDays = logs.RetentionDays.THREE_MONTHS,
        role: iam.IRole | None = None,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        permissions_boundary: iam.IManagedPolicy | None = None,
    ) -> None:
        if isinstance(earlier := _default_of(scope), RolloutProvider):
            raise ValueError(
                f"{id}: the stack already has the provider {earlier.node.path}. "
                "Make one RolloutProvider, before any construct that uses it."
            )
        super().__init__(scope, id)
        log_group = logs.LogGroup(self, "Logs", retention=log_retention, removal_policy=RemovalPolicy.DESTROY)
        waiter_role = self._new_role("WaiterRole", "states.amazonaws.com", permissions_boundary)
        definition = Stack.of(self).to_json_string(waiter.definition(Aws.PARTITION))
        machine = sfn.CfnStateMachine(self, "Waiter", role_arn=waiter_role.role_arn, definition_string=definition)
        _policy.acknowledge(machine, "SF1", "Execution logs would hold response URLs. The function logs each poll.")
        _policy.acknowledge(machine, "SF2", "The waiter only calls one function in a loop; a trace would add nothing.")
        self.role = role or self._new_role("Role", "lambda.amazonaws.com", permissions_boundary)
        statements = permissions.for_protocol(
            log_group.log_group_arn, machine.ref, _policy.arn(self, "cloudformation", "stack/*")
        )
        statements += permissions.for_vpc() if vpc else []
        policy = _policy.attach(self, "Policy", self.role, lambda _: statements)
        function = lambda_.Function(
            self,
            "Function",
            description=template.DESCRIPTION,
            code=lambda_.Code.from_asset(_zip_path()),
            handler=bundle.HANDLER,
            runtime=lambda_.Runtime(template.RUNTIME, lambda_.RuntimeFamily.PYTHON),
            timeout=Duration.seconds(template.TIMEOUT),
            memory_size=template.MEMORY,
            role=self.role,
            environment={ARN_VARIABLE: machine.ref},
            log_group=log_group,
            vpc=vpc,
            vpc_subnets=vpc_subnets,
            security_groups=security_groups,
        )
        cast(CfnResource, function.node.default_child).node.add_dependency(policy)
        self.service_token = function.function_arn
        invoking = permissions.for_waiter(function.function_arn)
        self._ready = [_policy.attach(self, "WaiterPolicy", waiter_role, lambda _: invoking)]
        # A ServiceToken can never change, so the ids must not depend on this construct's place or name.
        for child in self.node.children:
            cast(CfnResource, child.node.default_child or child).override_logical_id(_DEFAULT_ID + child.node.id)

    @staticmethod
    def of(scope: Construct) -> IRolloutProvider:
        """The default provider of the stack, made now if there is none."""
        return _default_of(scope) or RolloutProvider(Stack.of(scope), _DEFAULT_ID)

    @staticmethod
    def from_service_token(scope: Construct, id: str, service_token: str) -> IRolloutProvider:
        """A provider that is deployed already, such as by `cfn-rollout install`. It adds no resources or policies."""
        shared = IRolloutProvider(scope, id)
        shared.service_token = service_token
        return shared

    def _new_role(self, id: str, service: str, boundary: iam.IManagedPolicy | None) -> iam.IRole:
        return cast(
            iam.IRole,
            iam.Role(self, id, assumed_by=cast(Any, iam.ServicePrincipal(service)), permissions_boundary=boundary),
        )


@functools.cache
def _zip_path() -> str:
    """A file, not a folder: a folder's asset hash differs between installs."""
    folder = tempfile.mkdtemp(prefix="cfn-rollout-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, "provider.zip")
    path.write_bytes(bundle.build())
    return str(path)
