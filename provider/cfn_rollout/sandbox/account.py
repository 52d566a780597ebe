"""The sandbox as a whole: one account and region, with its services, its stacks and its clock."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any, Self

import simpy

from cfn_rollout.runtime.handler import RESOURCES, misspelt_type
from cfn_rollout.runtime.resource_types import (
    CLUSTER,
    COMPUTE_ENVIRONMENT,
    JOB_DEFINITION,
    LAUNCH_TEMPLATE,
    NODEGROUP,
    PARAMETER,
)
from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.sandbox.clock import START, Clock
from cfn_rollout.sandbox.cloudformation import macro
from cfn_rollout.sandbox.cloudformation.lifecycle import Lifecycle
from cfn_rollout.sandbox.cloudformation.request import DeployRequest, Region
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceType, Stack
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.cloudformation.types import eks, simple
from cfn_rollout.sandbox.cloudformation.types.compute_environment import ComputeEnvironment
from cfn_rollout.sandbox.cloudformation.types.custom import Custom
from cfn_rollout.sandbox.cloudformation.types.nested import NestedStacks
from cfn_rollout.sandbox.cloudformation.types.placeholder import Placeholder
from cfn_rollout.sandbox.kubernetes.clusters import Clusters
from cfn_rollout.sandbox.services.agents import Agents
from cfn_rollout.sandbox.services.autoscaling import AutoScaling
from cfn_rollout.sandbox.services.base import World, arn
from cfn_rollout.sandbox.services.batch import Batch
from cfn_rollout.sandbox.services.cloudformation import CloudFormation
from cfn_rollout.sandbox.services.cloudwatch import CloudWatch
from cfn_rollout.sandbox.services.ec2 import LaunchTemplates
from cfn_rollout.sandbox.services.eks import Eks
from cfn_rollout.sandbox.services.eventbridge import EventBridge
from cfn_rollout.sandbox.services.functions import Functions
from cfn_rollout.sandbox.services.logs import Logs
from cfn_rollout.sandbox.services.pipes import Pipes
from cfn_rollout.sandbox.services.roles import Roles
from cfn_rollout.sandbox.services.schedules import Schedules
from cfn_rollout.sandbox.services.secrets import Secrets
from cfn_rollout.sandbox.services.ssm import Parameters
from cfn_rollout.sandbox.services.stepfunctions import StepFunctions
from cfn_rollout.sandbox.services.subscribers import Subscribers
from cfn_rollout.sandbox.transport import loopback
from cfn_rollout.sandbox.transport.network import Network

DEFAULT_STACK = "app"


class Sandbox:
    """Use it in a `with` block. Inside, every boto3 client of the process talks to it."""

    def __init__(self, behaviour: AwsBehaviour | None = None, start: float = START) -> None:
        clock = self.clock = Clock(start)
        world = self.world = World(clock.now, behaviour or AwsBehaviour())
        self.stacks: list[Stack] = []
        self.batch = Batch(world)
        self.launch_templates = LaunchTemplates(world)
        self.eks = Eks(world, self.launch_templates)
        self.parameters = Parameters(world)
        self.cloudwatch = CloudWatch(world)
        self.placeholders = Placeholder(clock, world)
        self.functions = Functions(clock, self.placeholders.provider_function)
        self.functions.on_call = self.cloudwatch.evaluate
        self._schedules = Schedules(clock, self.functions, self.placeholders)
        self.secrets = Secrets(clock.now, lambda: self.placeholders.existing)
        self.step_functions = StepFunctions(clock, self.functions, self.placeholders.state_machines)
        self._event_bridge = EventBridge(self.placeholders.declared)
        self.pipes = Pipes(self.placeholders.declared)
        self.subscribers = Subscribers(self.placeholders.declared)
        self.cloudformation = CloudFormation(world, self.stacks)
        self.kubernetes = Clusters(clock, self.eks)
        self.agents = Agents(clock, self.kubernetes, self.placeholders.declared)
        logs = Logs(self.functions)
        services = {
            "batch": self.batch,
            "ec2": self.launch_templates,
            "eks": self.eks,
            "autoscaling": AutoScaling(world, self.eks),
            "cloudwatch": self.cloudwatch,
            "ssm": self.parameters,
            "lambda": SimpleNamespace(
                get_function_configuration=lambda each: (
                    self.agents.configuration(each) or logs.get_function_configuration(each)
                ),
                invoke=self.agents.invoke,
            ),
            "logs": logs,
            **dict.fromkeys(("events", "scheduler"), self._event_bridge),
            "eventbridgev2": self.subscribers,
            "pipes": self.pipes,
            "iam": Roles(lambda: self.placeholders.existing),
            "secretsmanager": self.secrets,
            "states": self.step_functions,
            "cloudformation": self.cloudformation,
        }
        self.network = Network(clock, services)
        self.custom = Custom(clock, world, self.functions)
        self.compute_environments = ComputeEnvironment(clock, world, self.launch_templates)
        self.types: dict[str, ResourceType] = {
            **dict.fromkeys(RESOURCES, self.custom),
            JOB_DEFINITION: simple.JobDefinition(clock, world, self.batch),
            "AWS::CloudWatch::Alarm": simple.Alarm(clock, world, self.cloudwatch, "MetricAlarm"),
            "AWS::CloudWatch::CompositeAlarm": simple.Alarm(clock, world, self.cloudwatch, "CompositeAlarm"),
            "AWS::CloudWatch::LogAlarm": simple.Alarm(clock, world, self.cloudwatch, "LogAlarm"),
            COMPUTE_ENVIRONMENT: self.compute_environments,
            LAUNCH_TEMPLATE: simple.LaunchTemplate(clock, world, self.launch_templates),
            CLUSTER: eks.Cluster(clock, world, self.eks),
            NODEGROUP: eks.Nodegroup(clock, world, self.eks),
            PARAMETER: simple.Parameter(clock, world, self.parameters),
            "Custom::AWSCDK-EKS-Cluster": eks.Cluster(clock, world, self.eks),
        }
        # What the sandbox made up, for the user to know.
        self.assumptions: dict[str, None] = {}
        # Sees each resource just before the lifecycle acts on it, and may fill in its properties.
        self.prepare: Callable[[Deployed], None] = lambda _: None
        self._region = Region(
            clock, world.behaviour, self.stacks, self._type_of, self.assume, lambda each: self._nested.clean_up(each)
        )
        self._nested: NestedStacks = NestedStacks(self._region, world.new_id, self._load, self.adopt)
        self._lifecycles: dict[str, Lifecycle] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(self.network.connected())
        self._open.callback(self._event_bridge.close)
        self.custom.base_url = self._open.enter_context(loopback.serving(self.custom.receive))
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def assume(self, assumption: str) -> None:
        self.assumptions[assumption] = None

    def stack(self, name: str = DEFAULT_STACK) -> Stack:
        return self._lifecycles[name].stack

    def start(
        self,
        template: Mapping[str, Any],
        name: str = DEFAULT_STACK,
        parameters: Mapping[str, str] | None = None,
        **options: Any,
    ) -> simpy.Process:
        """Begin a deploy, with DeployRequest's options. Raises TemplateError for what is refused at once."""
        request = DeployRequest(self._load(template, name, parameters or {}), submitted=template, **options)
        if name in self._lifecycles and self.stack(name).status == "ROLLBACK_COMPLETE":
            self.delete(name)
        if name not in self._lifecycles or self.stack(name).status == "DELETE_COMPLETE":
            self.adopt(Stack(arn("cloudformation", f"stack/{name}/{self.world.new_id()}"), name, self.clock.now()))
        return self.begin(name, request)

    def adopt(self, stack: Stack, last_deploy: DeployRequest | None = None) -> Lifecycle:
        """Take in a new stack, or with `last_deploy` one that is deployed already."""
        self.stacks.append(stack)
        self._lifecycles[stack.name] = Lifecycle(self._region, stack, last_deploy)
        return self._lifecycles[stack.name]

    def begin(self, name: str, request: DeployRequest) -> simpy.Process:
        self._lifecycles[name].check(request)
        return self.clock.env.process(self._lifecycles[name].deploy(request))

    def deploy(
        self,
        template: Mapping[str, Any],
        name: str = DEFAULT_STACK,
        parameters: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Stack:
        self.clock.env.run(self.start(template, name, parameters, **options))
        return self.stack(name)

    def roll_back(self, name: str = DEFAULT_STACK) -> Stack:
        """`rollback-stack`: undo every attempt since the last completed state."""
        self.clock.env.run(self.clock.env.process(self._lifecycles[name].roll_back()))
        return self.stack(name)

    def continue_rollback(self, name: str = DEFAULT_STACK, skip: Collection[str] = ()) -> Stack:
        """In `skip`, a nested stack's resource is STACKNAME.LOGICALID."""
        for owner, _, logical_id in (each.rpartition(".") for each in skip):
            self._lifecycles[owner or name].skip(logical_id)
        self.clock.env.run(self.clock.env.process(self._lifecycles[name].continue_rollback()))
        return self.stack(name)

    def delete(self, name: str = DEFAULT_STACK) -> Stack:
        self.clock.env.run(self.clock.env.process(self._lifecycles[name].delete()))
        return self.stack(name)

    def wait(self, seconds: float) -> None:
        self._schedules.fire_until(self.clock.now() + seconds)
        self.clock.env.run(self.clock.now() + seconds)

    def settle(self) -> None:
        """Let all that was left running end: pollers, late deliveries and rolls."""
        self.clock.env.run()
        ends = max((update.ends for update in self.eks.updates), default=0) + self.world.behaviour.status_lags_for
        self.wait(max(ends - self.clock.now(), 1))

    def _load(self, template: Mapping[str, Any], name: str, parameters: Mapping[str, str]) -> Template:
        expanded = macro.run(template, self.stacks, self.assume, parameters, name, self.parameters.get).template
        return Template(expanded, parameters, name, self.parameters.get, self.assume)

    def _type_of(self, stack: Stack, resource: Deployed) -> ResourceType:
        if self._nested.serves(resource):
            return self._nested
        self.prepare(resource)
        if resource.type in self.types:
            return self.types[resource.type]
        # A misspelt type of ours goes to the handler, as it would on AWS, and is refused there.
        return self.custom if misspelt_type(resource.type) else self.placeholders
