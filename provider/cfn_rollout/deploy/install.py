"""Creates or upgrades the provider's stack, or an agent's. Every step can be repeated."""

import hashlib
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout import __version__
from cfn_rollout.deploy import agent, bundle, settings, template
from cfn_rollout.deploy.settings import Settings
from cfn_rollout.runtime import aws

_POLL = 3
_SETTLED = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")


class InstallFailed(Exception):
    pass


@dataclass(frozen=True)
class StackKind:
    noun: str
    build: Callable[[], Mapping[str, Any]]
    description_prefix: str
    # The parameters that a user may give.
    settable: Collection[str]


PROVIDER = StackKind("provider", template.build, template.DESCRIPTION_PREFIX, template.PARAMETERS.keys() - {"CodeKey"})
AGENT = StackKind(
    "agent", agent.build, agent.DESCRIPTION_PREFIX, ("CodeBucket", "LogRetentionDays", "PermissionsBoundaryArn")
)


class Installer:
    def __init__(
        self,
        client: Callable[[str], Any],
        stack_name: str,
        say: Callable[[str], None],
        kind: StackKind = PROVIDER,
        *,
        dry_run: bool = False,
    ) -> None:
        self._kind, self._template = kind, kind.build()
        self._client, self._name, self._say, self._dry_run = client, stack_name, say, dry_run
        self._stacks = client("cloudformation")
        self._shown: set[str] = set()

    def install(self, given: Settings, removed_tags: Collection[str] = ()) -> Settings:
        """Returns what the stack has afterwards, or would have."""
        account = self._client("sts").get_caller_identity()["Account"]
        region = self._stacks.meta.region_name
        verb = "Would install" if self._dry_run else "Installing"
        self._say(f"{verb} version {__version__} as the stack {self._name} in account {account}, {region}.")
        role = {"RoleARN": given.role_arn} if given.role_arn else {}
        stack = self._ready_stack(role)
        earlier = Settings.read(stack or {})
        wanted = settings.merge(self._name, self._template["Parameters"], earlier, given, removed_tags)
        bucket = wanted.parameters["CodeBucket"] or earlier.parameters.get("CodeBucket")
        bucket = bucket or f"cfn-rollout-{account}-{region}"
        code = {"CodeBucket": bucket, "CodeKey": self._upload(bucket, account, region)}
        wanted = replace(wanted, parameters={**wanted.parameters, **code})
        if self._dry_run:
            self._preview(stack, settings.changes(earlier, wanted))
            return wanted
        # CloudFormation keeps the role and the tags of an update that names none. Tags that it is given replace all.
        request = {
            "StackName": self._name,
            "TemplateBody": template.as_yaml(self._template),
            "Capabilities": ["CAPABILITY_IAM"],
            "Parameters": [{"ParameterKey": key, "ParameterValue": value} for key, value in wanted.parameters.items()],
            **role,
        }
        if wanted.tags != earlier.tags:
            request["Tags"] = [{"Key": key, "Value": value} for key, value in wanted.tags.items()]
        try:
            stack_id = (self._stacks.update_stack if stack else self._stacks.create_stack)(**request)["StackId"]
        except ClientError as error:
            if "No updates are to be performed" not in str(error):
                raise
            if wanted.role_arn != earlier.role_arn:
                cause = "CloudFormation found nothing to update, so the stack did not take the service role"
                raise InstallFailed(f"{cause}. Repeat with another change, such as a --tag.") from error
            self._say("It is up to date.")
            return wanted
        stack, failures = self._follow(stack_id)
        if stack["StackStatus"] not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
            cause = next(iter(failures), stack.get("StackStatusReason", "no reason was given")).rstrip(".")
            way_out = " To install without the macro, pass -p TransformName=" if cause.startswith("Macro:") else ""
            raise InstallFailed(f"The stack is {stack['StackStatus']}: {cause}.{way_out}")
        return wanted

    def _preview(self, stack: Mapping[str, Any] | None, changes: list[str]) -> None:
        """Not through a change set, which is a write, and needs the zip in place."""
        if stack and self._stacks.get_template(StackName=stack["StackId"])["TemplateBody"] != template.as_yaml(
            self._template
        ):
            changes = [f"Template: that of version {__version__} replaces the deployed one", *changes]
        self._say(f"Would {'update' if stack else 'create'} the stack:" if changes else "It is up to date.")
        for change in changes:
            self._say(f"  {change}")

    def _ready_stack(self, role: Mapping[str, str]) -> dict[str, Any] | None:
        try:
            stack: dict[str, Any] = self._stacks.describe_stacks(StackName=self._name)["Stacks"][0]
        except ClientError as error:
            if aws.error_code(error) == "ValidationError" and "does not exist" in str(error):
                return None
            raise
        if not stack.get("Description", "").startswith(self._kind.description_prefix):
            if template.DESCRIPTION in stack.get("Description", ""):
                raise InstallFailed(f"The stack {self._name} is a RolloutProviderStack. Upgrade it with `cdk deploy`.")
            advice = " Choose another --stack-name." * (self._kind is PROVIDER)
            raise InstallFailed(f"The stack {self._name} exists and is not this {self._kind.noun}.{advice}")
        self._shown = {event["EventId"] for event in self._events(stack["StackId"])}
        if stack["StackStatus"].endswith("_IN_PROGRESS") and stack["StackStatus"] != "REVIEW_IN_PROGRESS":
            self._say(f"Waiting for the stack, which is {stack['StackStatus']}.")
            stack, _ = self._follow(stack["StackId"])
        if stack["StackStatus"] == "ROLLBACK_COMPLETE":
            if self._dry_run:
                self._say("Would delete what is left of a failed first install.")
                return None
            self._say("Deleting what is left of a failed first install.")
            self._stacks.delete_stack(StackName=stack["StackId"], **role)
            stack, _ = self._follow(stack["StackId"])
        if stack["StackStatus"] == "DELETE_COMPLETE":
            return None
        if stack["StackStatus"] not in _SETTLED:
            raise InstallFailed(f"The stack {self._name} is {stack['StackStatus']}. Mend that in CloudFormation first.")
        return stack

    def _upload(self, bucket: str, account: str, region: str) -> str:
        """The owner is checked, since anyone can take a bucket's name and the zip runs with our permissions."""
        s3, code = self._client("s3"), bundle.build()
        key = f"provider-{hashlib.sha256(code).hexdigest()[:16]}.zip"
        try:
            s3.head_bucket(Bucket=bucket, ExpectedBucketOwner=account)
        except ClientError as error:
            if aws.error_code(error) == "403":
                cause = f"The bucket {bucket} is another account's, or you lack s3:ListBucket on it"
                raise InstallFailed(f"{cause}; name another with -p CodeBucket=NAME.") from error
            if aws.error_code(error) not in ("404", "NoSuchBucket"):
                raise
            self._say(f"{'Would create' if self._dry_run else 'Creating'} the bucket {bucket}.")
            place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
            if not self._dry_run:
                s3.create_bucket(Bucket=bucket, **place)
        self._say(f"{'Would upload' if self._dry_run else 'Uploading'} s3://{bucket}/{key}.")
        if not self._dry_run:
            s3.put_object(Bucket=bucket, Key=key, Body=code, ExpectedBucketOwner=account)
        return key

    def _follow(self, stack_id: str) -> tuple[dict[str, Any], list[str]]:
        """Shows events until the stack rests. Returns it, and the reasons of what failed."""
        failures = []
        while True:
            time.sleep(_POLL)
            stack = self._stacks.describe_stacks(StackName=stack_id)["Stacks"][0]
            for event in reversed(self._events(stack_id)):
                if event["EventId"] not in self._shown:
                    self._shown.add(event["EventId"])
                    self._say(f"  {event['LogicalResourceId']:<18} {event['ResourceStatus']}")
                    if event["ResourceStatus"].endswith("FAILED"):
                        failures.append(f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason', '')}")
            if not stack["StackStatus"].endswith("_IN_PROGRESS"):
                return stack, failures

    def _events(self, stack_id: str) -> list[dict[str, Any]]:
        """The newest page, which holds more than one deploy of this small stack makes."""
        return list(self._stacks.describe_stack_events(StackName=stack_id)["StackEvents"])
