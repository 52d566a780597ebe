"""EC2 launch templates. moto's take over a second to load, are shared by all sandboxes, and list only 15 versions."""

import base64
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError, World


@dataclass(frozen=True)
class Version:
    number: int
    data: dict[str, Any]
    description: str


@dataclass
class LaunchTemplate:
    id: str
    name: str
    versions: list[Version] = field(default_factory=list)
    default_version_number: int = 1

    @property
    def latest_version_number(self) -> int:
        return len(self.versions)

    def add(self, data: dict[str, Any], description: str) -> None:
        try:
            base64.b64decode(data.get("UserData", ""), validate=True)
        except ValueError as error:
            raise ServiceError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.") from error
        self.versions.append(Version(len(self.versions) + 1, data, description))


class LaunchTemplates:
    def __init__(self, world: World) -> None:
        self._world = world
        self._by_id: dict[str, LaunchTemplate] = {}

    def create(self, name: str, data: dict[str, Any], description: str = "", template_id: str | None = None) -> str:
        if self.find(name=name):
            raise ServiceError(
                "InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use."
            )
        template = LaunchTemplate(template_id or "lt-0" + self._world.new_id().replace("-", "")[:16], name)
        template.add(data, description)
        self._by_id[template.id] = template
        return template.id

    def add_version(self, template_id: str, data: dict[str, Any], description: str = "") -> str:
        self._by_id[template_id].add(data, description)
        return str(self._by_id[template_id].latest_version_number)

    def delete(self, template_id: str) -> None:
        del self._by_id[template_id]

    def find(self, template_id: str | None = None, name: str | None = None) -> Any:
        if template_id:
            return self._by_id.get(template_id)
        return next((each for each in self._by_id.values() if each.name == name), None)

    def version(self, template: LaunchTemplate, version: str) -> Any:
        aliases = {"$Latest": template.latest_version_number, "$Default": template.default_version_number}
        return next(
            (each for each in template.versions if str(each.number) == str(aliases.get(version, version))), None
        )

    def describe_launch_template_versions(self, request: dict[str, Any]) -> dict[str, Any]:
        template_id = request.get("LaunchTemplateId")
        template = self.find(template_id, request.get("LaunchTemplateName"))
        if template is None:
            code = "InvalidLaunchTemplateId.NotFound" if template_id else "InvalidLaunchTemplateName.NotFoundException"
            raise ServiceError(code, "The specified launch template does not exist.")
        asked = [
            self.version(template, each) for key, each in request.items() if key.startswith("LaunchTemplateVersion.")
        ]
        if None in asked:
            raise ServiceError("InvalidLaunchTemplateId.VersionNotFound", "Could not find the specified version.")
        described = [
            {
                "LaunchTemplateId": template.id,
                "LaunchTemplateName": template.name,
                "VersionNumber": each.number,
                "VersionDescription": each.description,
                "DefaultVersion": each.number == template.default_version_number,
                "LaunchTemplateData": each.data,
            }
            for each in asked or template.versions
        ]
        return {"LaunchTemplateVersions": described}
