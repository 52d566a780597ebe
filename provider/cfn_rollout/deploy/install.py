"""Creates or upgrades the provider stack. Every step can be repeated."""

import hashlib
import time
from collections.abc import Callable, Mapping
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.deploy import bundle, template
from cfn_rollout.runtime import aws

_POLL = 3
_SETTLED = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")


class InstallFailed(Exception):
    pass


class Installer:
    def __init__(self, client: Callable[[str], Any], stack_name: str, say: Callable[[str], None]) -> None:
        self._client, self._name, self._say = client, stack_name, say
        self._stacks = client("cloudformation")
        self._shown: set[str] = set()

    def install(self, given: Mapping[str, str]) -> dict[str, str]:
        """Returns the stack's parameters."""
        account = self._client("sts").get_caller_identity()["Account"]
        region = self._stacks.meta.region_name
        self._say(f"Installing {self._name} in account {account}, {region}.")
        stack = self._ready_stack()
        earlier = _parameters(stack) if stack else {}
        bucket = given.get("CodeBucket") or earlier.get("CodeBucket") or f"cfn-rollout-{account}-{region}"
        chosen = {**given, "CodeBucket": bucket, "CodeKey": self._upload(bucket, account, region)}
        kept = earlier.keys() & template.PARAMETERS.keys() - chosen.keys()
        request = {
            "StackName": self._name,
            "TemplateBody": template.as_yaml(),
            "Capabilities": ["CAPABILITY_IAM"],
            "Parameters": [
                *({"ParameterKey": key, "ParameterValue": value} for key, value in chosen.items()),
                *({"ParameterKey": key, "UsePreviousValue": True} for key in sorted(kept)),
            ],
        }
        try:
            stack_id = (self._stacks.update_stack if stack else self._stacks.create_stack)(**request)["StackId"]
        except ClientError as error:
            if "No updates are to be performed" not in str(error):
                raise
            self._say("It is up to date.")
            return earlier
        stack, failures = self._follow(stack_id)
        if stack["StackStatus"] not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
            cause = next(iter(failures), stack.get("StackStatusReason", "no reason was given")).rstrip(".")
            raise InstallFailed(f"The stack is {stack['StackStatus']}: {cause}.")
        return _parameters(stack)

    def _ready_stack(self) -> dict[str, Any] | None:
        try:
            stack: dict[str, Any] = self._stacks.describe_stacks(StackName=self._name)["Stacks"][0]
        except ClientError as error:
            if aws.error_code(error) == "ValidationError" and "does not exist" in str(error):
                return None
            raise
        if not stack.get("Description", "").startswith("cfn-rollout:"):
            raise InstallFailed(f"The stack {self._name} exists and is not this provider. Choose another --stack-name.")
        self._shown = {event["EventId"] for event in self._events(stack["StackId"])}
        if stack["StackStatus"].endswith("_IN_PROGRESS") and stack["StackStatus"] != "REVIEW_IN_PROGRESS":
            self._say(f"Waiting for the stack, which is {stack['StackStatus']}.")
            stack, _ = self._follow(stack["StackId"])
        if stack["StackStatus"] == "ROLLBACK_COMPLETE":
            self._say("Deleting what is left of a failed first install.")
            self._stacks.delete_stack(StackName=stack["StackId"])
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
            self._say(f"Creating the bucket {bucket}.")
            place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
            s3.create_bucket(Bucket=bucket, **place)
        self._say(f"Uploading s3://{bucket}/{key}.")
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
                    self._say(f"  {event['LogicalResourceId']:<14} {event['ResourceStatus']}")
                    if event["ResourceStatus"].endswith("FAILED"):
                        failures.append(f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason', '')}")
            if not stack["StackStatus"].endswith("_IN_PROGRESS"):
                return stack, failures

    def _events(self, stack_id: str) -> list[dict[str, Any]]:
        """The newest page, which holds more than one deploy of this small stack makes."""
        return list(self._stacks.describe_stack_events(StackName=stack_id)["StackEvents"])


def _parameters(stack: Mapping[str, Any]) -> dict[str, str]:
    return {each["ParameterKey"]: each.get("ParameterValue", "") for each in stack.get("Parameters", [])}
