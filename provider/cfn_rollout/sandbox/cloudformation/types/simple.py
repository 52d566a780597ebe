"""The native launch template, job definition, SSM parameter and alarm."""

from typing import Any

from cfn_rollout.runtime.values import stringified, text
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack
from cfn_rollout.sandbox.cloudformation.types import schema
from cfn_rollout.sandbox.cloudformation.types.base import Native, as_request, changed, validate
from cfn_rollout.sandbox.services import cloudwatch
from cfn_rollout.sandbox.services.base import World, arn
from cfn_rollout.sandbox.services.batch import Batch
from cfn_rollout.sandbox.services.ec2 import LaunchTemplates
from cfn_rollout.sandbox.services.ssm import Parameters


def launch_template_data(data: Any) -> dict[str, Any]:
    """The template's names differ from the API's in places that no check here reads."""
    return as_request(data if isinstance(data, dict) else {}, "ec2", "RequestLaunchTemplateData")


class LaunchTemplate(Native):
    takes_stack_tags, create_only = False, ("LaunchTemplateName",)

    def __init__(self, clock: Clock, world: World, templates: LaunchTemplates) -> None:
        super().__init__(clock, world)
        self._templates = templates

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        validate(new)
        yield self._clock.sleep(2)
        return self._result(self._templates.create(self._name(stack, new, "LaunchTemplateName"), *_version(new)))

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        """Versions are never taken back, so a rollback makes a twin of the earlier one."""
        validate(new)
        self._templates.add_version(old.physical_id, *_version(new))
        yield self._clock.sleep(2)
        return self._result(old.physical_id)

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(1)
        self._templates.delete(old.physical_id)

    def _result(self, template_id: str) -> Result:
        template = self._templates.find(template_id)
        numbers = {
            "LatestVersionNumber": template.latest_version_number,
            "DefaultVersionNumber": template.default_version_number,
        }
        return Result(template_id, {"LaunchTemplateId": template_id, **stringified(numbers)})


def _version(resource: Deployed) -> tuple[dict[str, Any], str]:
    given = resource.properties
    return launch_template_data(given.get("LaunchTemplateData")), text(given.get("VersionDescription", ""))


class JobDefinition(Native):
    create_only = ("JobDefinitionName",)

    def __init__(self, clock: Clock, world: World, batch: Batch) -> None:
        super().__init__(clock, world)
        self._batch = batch

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        validate(new)
        yield self._clock.sleep(1)
        return self._register(self._name(stack, new, "JobDefinitionName"), new)

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        validate(new)
        yield self._clock.sleep(1)
        revision = self._batch.find(old.physical_id)
        assert revision is not None
        in_place = {"ResourceRetentionPolicy", *(() if self._world.behaviour.native_retag_registers else ["Tags"])}
        if changed(old, new) <= in_place:
            revision.tags = self._request(revision.name, new)["tags"]
            return Result(old.physical_id, old.attributes)
        result = self._register(revision.name, new)
        policy = stringified(new.properties.get("ResourceRetentionPolicy", {}))
        if not isinstance(policy, dict) or policy.get("SkipDeregisterOnUpdate") != "true":
            self._batch.deregister_job_definition({"jobDefinition": old.physical_id})
        return Result(result.physical_id, result.attributes, new_id_replaces=False)

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(1)
        name = old.physical_id.rpartition("/")[2].partition(":")[0]
        by_name = [revision.arn for revision in self._batch.active(name)]
        for revision_arn in by_name if self._world.behaviour.native_delete_goes_by_name else [old.physical_id]:
            self._batch.deregister_job_definition({"jobDefinition": revision_arn})

    def _request(self, name: str, new: Deployed) -> dict[str, Any]:
        properties = {key: value for key, value in new.properties.items() if key != "ResourceRetentionPolicy"}
        request = schema.api_request(new.type, properties)
        request["type"] = request.get("type", "").lower()
        return {**request, "jobDefinitionName": name, "tags": {**new.tags, **request.get("tags", {})}}

    def _register(self, name: str, new: Deployed) -> Result:
        revision_arn = self._batch.register_job_definition(self._request(name, new))["jobDefinitionArn"]
        return Result(revision_arn, {"JobDefinitionArn": revision_arn})


class Parameter(Native):
    create_only = ("Name",)

    def __init__(self, clock: Clock, world: World, parameters: Parameters) -> None:
        super().__init__(clock, world)
        self._parameters = parameters

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        validate(new)
        name = self._name(stack, new, "Name")
        if name in self._parameters.owners:
            raise ResourceFailed(
                f"{name} already exists in stack {self._parameters.owners[name]}", changed_nothing=True
            )
        return self._put(stack, name, new)

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        validate(new)
        return self._put(stack, old.physical_id, new)

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(1)
        self._parameters.delete(old.physical_id)

    def _put(self, stack: Stack, name: str, new: Deployed) -> Process[Result]:
        yield self._clock.sleep(1)
        value = text(new.properties.get("Value", ""))
        self._parameters.put(name, value, stack.id)
        return Result(name, {"Value": value, "Type": "String", "Arn": arn("ssm", f"parameter/{name.lstrip('/')}")})


class Alarm(Native):
    create_only = ("AlarmName",)

    def __init__(self, clock: Clock, world: World, service: cloudwatch.CloudWatch, kind: str) -> None:
        super().__init__(clock, world)
        self._alarms, self._kind = service.alarms, kind

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        validate(new)
        name = self._name(stack, new, "AlarmName")
        if name in self._alarms:
            raise ResourceFailed(f"{name} already exists", changed_nothing=True)
        yield self._clock.sleep(2)
        self._alarms[name] = cloudwatch.Alarm(self._kind, "INSUFFICIENT_DATA", "Unchecked: Initial alarm creation")
        return Result(name, {"Arn": cloudwatch.alarm_arn(name)})

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        validate(new)
        yield self._clock.sleep(2)
        return Result(old.physical_id, old.attributes)

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(1)
        self._alarms.pop(old.physical_id, None)
