"""EC2 launch templates, kept in moto. Its import takes a second, so it waits for the first use."""

import functools
from collections.abc import Callable
from typing import Any

from cfn_rollout.sandbox.services.base import ACCOUNT, REGION, ServiceError, World
from cfn_rollout.sandbox.transport.wire import Call


class LaunchTemplates:
    def __init__(self, world: World) -> None:
        self._world = world
        self._close: Callable[[], None] = lambda: None

    def close(self) -> None:
        """moto's backend is the process's. A sandbox inside another hands it back as it found it."""
        self._close()

    @functools.cached_property
    def backend(self) -> Any:
        from moto.ec2.models import ec2_backends

        backend = ec2_backends[ACCOUNT][REGION]
        # A fresh backend would take a third of a second, so only its launch templates are swapped.
        found = {name: getattr(backend, name) for name in ("launch_templates", "launch_template_name_to_ids")}
        vars(backend).update({name: type(value)() for name, value in found.items()})
        self._close = lambda: vars(backend).update(found)
        return backend

    def create(self, name: str, data: dict[str, Any], description: str = "", template_id: str | None = None) -> str:
        if self.find(name=name):
            raise ServiceError(
                "InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use."
            )
        template = self.backend.create_launch_template(name, description, _stored(data), {})
        del self.backend.launch_templates[template.id]
        template.id = template_id or "lt-0" + self._world.new_id().replace("-", "")[:16]
        self.backend.launch_templates[template.id] = template
        self.backend.launch_template_name_to_ids[name] = template.id
        return str(template.id)

    def add_version(self, template_id: str, data: dict[str, Any], description: str = "") -> str:
        return str(self.backend.launch_templates[template_id].create_version(_stored(data), description).number)

    def delete(self, template_id: str) -> None:
        self.backend.launch_template_name_to_ids.pop(self.backend.launch_templates.pop(template_id).name)

    def find(self, template_id: str | None = None, name: str | None = None) -> Any:
        return self.backend.launch_templates.get(template_id or self.backend.launch_template_name_to_ids.get(name))

    def reply_key(self, call: Call) -> str | None:
        """All that decides moto's reply to a call, if that is known."""
        is_read = call.operation == "DescribeLaunchTemplateVersions"
        if not (template := is_read and self.find(call.params.get("LaunchTemplateId"))):
            return None
        versions = [(each.number, each.description, each.data) for each in template.versions]
        return repr((call.params, template.name, template.default_version_number, versions))

    def version(self, template: Any, version: str) -> Any:
        number = {"$Latest": template.latest_version_number, "$Default": template.default_version_number}.get(
            version, version
        )
        return next((each for each in template.versions if str(each.number) == str(number)), None)


def _stored(data: dict[str, Any]) -> dict[str, Any]:
    from moto.core.types import Base64EncodedString

    try:
        return {**data, "UserData": Base64EncodedString(data["UserData"])} if "UserData" in data else data
    except ValueError as error:
        raise ServiceError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.") from error
