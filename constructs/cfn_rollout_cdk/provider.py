"""The function and waiter behind the custom resources."""

from collections.abc import Sequence
from typing import Any, cast

from aws_cdk import Aws, CfnResource, Duration, RemovalPolicy, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from cfn_rollout.deploy import bundle, permissions, schedule, template, waiter
from cfn_rollout.runtime.agent.names import READ
from cfn_rollout.runtime.protocol import url_secrets
from cfn_rollout.runtime.protocol.waiter import ARN_VARIABLE
from cfn_rollout_cdk import _network
from cfn_rollout_cdk._code import zip_path
from cfn_rollout_cdk._iam import by_cluster, documents, limits
from cfn_rollout_cdk._iam.role_policies import RolePolicies
from cfn_rollout_cdk._synth import after_aspects, tree_node

_DEFAULT_ID = "CfnRollout"
_MARKER_ID = "CfnRolloutProviderOfThisStack"
# The round of aspects after which policies are laid out. Chains, even those that an aspect adds, come before it.
POLICY_ROUND = 3


class IRolloutProvider(Construct):
    """Where custom resources send their requests. The first one in a stack is that stack's default."""

    service_token: str
    #: None for a shared provider, whose own stack grants its permissions.
    role: iam.IRole | None = None

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        self._ready: list[Construct] = []
        self._policies: RolePolicies | None = None
        self._base_statements: list[permissions.Statement] = []
        self._served: list[Sequence[CfnResource]] = []
        if _default_of(self) is None:
            _Marker(Stack.of(self), _MARKER_ID).provider = self

    def _serve(self, resources: Sequence[CfnResource], scope: Construct, statements: documents.Statements) -> None:
        """The resources get the token, and come after the waiter and their policies; so they also go before them."""
        if self._policies:
            self._policies.grant(resources, scope, statements)
        self._connect(resources)

    def _serve_before_cluster(self, preflight: CfnResource, cluster_name: object, *, asks_agent: bool) -> None:
        """Its grant cannot refer to the cluster. It joins the function's own policy, to spare a resource."""
        name = cluster_name if isinstance(cluster_name, str) and "{{resolve:" not in cluster_name else "*"
        cluster, groups = (documents.arn(self, "eks", each) for each in (f"cluster/{name}", f"nodegroup/{name}/*"))
        self._let_read([*permissions.for_watching_nodegroups(cluster, groups), *permissions.for_guard_checks(cluster)])
        self._let_read(by_cluster.for_agent(self, name, name, [READ]) if asks_agent else [])
        self._connect([preflight])

    def _let_read(self, statements: Sequence[permissions.Statement]) -> None:
        """In the function's own policy, which comes before all that it serves. So they may name no resource."""
        self._base_statements += [each for each in statements if each not in self._base_statements]

    def _let_rollback_read_alarms(self, link: CfnResource) -> None:
        """In a policy of its own: the rollback of the deploy that adds the alarms first reverts the others."""
        if self._policies:
            self._policies.grant_for_cleanup(
                [link], "CfnRolloutAlarmPolicy", lambda _: permissions.for_watching_alarms()
            )

    def _connect(self, resources: Sequence[CfnResource]) -> None:
        self._served.append(resources)
        for resource in resources:
            resource.add_property_override("ServiceToken", self.service_token)
            tree_node(resource).add_dependency(*self._ready)

    def _grant_by_cluster(self, stack: Stack, drains: by_cluster.Uses, watches: by_cluster.Uses) -> None:
        if self._policies and drains:
            by_cluster.grant_drains(self._policies, stack, drains)
        if self._policies and watches:
            by_cluster.grant_agents(self._policies, stack, watches)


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
        also CloudWatch for alarms, SSM for LATEST, Lambda for watch_pods, and Secrets Manager to keep response URLs
        out of the waiter.
    :param permissions_boundary: For the roles that this construct makes.
    :param max_managed_policies: The most that the role may have. Lower it by those that the app cannot see.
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
        max_managed_policies: int = limits.MANAGED_POLICIES,
    ) -> None:
        if not isinstance(max_managed_policies, int) or max_managed_policies < 0:
            raise ValueError(f"{id}: max_managed_policies is {max_managed_policies!r}. Give a whole number from 0.")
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
        documents.acknowledge(machine, "SF1", "Execution logs would hold whole requests. The function logs each poll.")
        documents.acknowledge(
            machine, "SF2", "The waiter only calls one function in a loop; a trace would add nothing."
        )
        self.role = role or self._new_role("Role", "lambda.amazonaws.com", permissions_boundary)
        self._base_statements += permissions.for_protocol(
            log_group.log_group_arn, machine.ref, documents.arn(self, "cloudformation", "stack/*")
        )
        secrets = documents.arn(self, "secretsmanager", f"secret:{url_secrets.name_prefix(machine.attr_name)}*")
        self._base_statements += permissions.for_url_secrets(secrets)
        self._base_statements += permissions.for_vpc() if vpc else []
        policy = documents.attach(self, "Policy", self.role, lambda _: self._base_statements)
        function = lambda_.Function(
            self,
            "Function",
            description=template.DESCRIPTION,
            code=lambda_.Code.from_asset(zip_path()),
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
        self._keep_active(function.function_arn)
        invoking = permissions.for_waiter(function.function_arn)
        ready = documents.attach(self, "WaiterPolicy", waiter_role, lambda _: invoking)
        self._ready = [ready]
        policies = self._policies = RolePolicies(self, self.role, policy, max_managed_policies)
        stack = Stack.of(self)

        def settle() -> None:
            if vpc:
                _network.come_after(policies.graph(stack), stack, documents.l1(ready), self._served)
            policies.settle()

        after_aspects(stack, f"{_DEFAULT_ID}Policies{self.node.addr}", settle, rounds=POLICY_ROUND)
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

    def _keep_active(self, function_arn: str) -> None:
        rule = events.CfnRule(
            self,
            "Schedule",
            description=schedule.DESCRIPTION,
            schedule_expression=schedule.EXPRESSION,
            targets=[events.CfnRule.TargetProperty(id=schedule.TARGET_ID, arn=function_arn, input=schedule.INPUT)],
        )
        lambda_.CfnPermission(
            self,
            "SchedulePermission",
            action="lambda:InvokeFunction",
            function_name=function_arn,
            principal=schedule.PRINCIPAL,
            source_arn=rule.attr_arn,
        )

    def _new_role(self, id: str, service: str, boundary: iam.IManagedPolicy | None) -> iam.IRole:
        return cast(
            iam.IRole,
            iam.Role(self, id, assumed_by=cast(Any, iam.ServicePrincipal(service)), permissions_boundary=boundary),
        )
