"""What one invocation looks up beside the group. A look that is not permitted is skipped, with a warning."""

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.launch_templates import LaunchTemplates, TemplateVersion


class Lookups:
    def __init__(self, eks: Eks, templates: LaunchTemplates) -> None:
        self._eks, self._templates = eks, templates
        self.warnings: list[str] = []

    def control_plane(self, name: GroupName) -> ControlPlane | None:
        try:
            return self._eks.control_plane(name)
        except ClientError as error:
            if not aws.is_denied(error):
                raise
            self.note_denial("control plane", error)
            return None

    def template_version(self, live: Group, version: str) -> TemplateVersion | None:
        return self._templates.version(live.template_id, version) if live.template_id else None

    def live_template_version(self, live: Group) -> TemplateVersion | None:
        if live.template_version is None or versions.is_alias(live.template_version):
            return None
        return self.template_version(live, live.template_version)

    def launches_same_nodes(self, live: Group, version: str) -> bool:
        try:
            wanted = self.template_version(live, version)
            current = wanted and self.live_template_version(live)
        except ClientError as error:
            if not aws.is_denied(error):
                raise
            self.note_denial("launch template", error)
            return False
        return bool(wanted and current and wanted.launches_same_nodes_as(current))

    def note_denial(self, subject: str, error: ClientError) -> None:
        self.warnings.append(f"The {subject} was not checked: the provider's role may not call {error.operation_name}.")
