"""The account that is probed: AWS or the emulators. The tests put the sandbox in its place."""

import functools
import json
import time
from contextlib import suppress
from pathlib import Path

import boto3
from botocore.exceptions import ClientError

from integ.stacks import Stack

_LONGEST_WAIT = 3600


class NotProbed(Exception):
    """The probe could not tell. The message says why."""


class Target:
    """Whatever it makes is registered with `cleanup` first, and so is deleted in reverse order."""

    def __init__(self, cleanup, prefix, versions, releases):
        """`releases` gives a minor's two newest AL2023 releases, the older first."""
        self.cleanup, self.prefix, self.releases = cleanup, prefix, releases
        self.old_minor, self.new_minor = versions
        self.session = boto3.Session()
        self.client = functools.cache(self.session.client)
        self._deployed = set()

    def name(self, name):
        return f"{self.prefix}-{name}"

    def deploy(self, name, resources, *, outputs=None, disable_rollback=False, tags=None):
        """Returns the status that it ends in."""
        is_new = name not in self._deployed
        if is_new:
            self._deployed.add(name)
            self.cleanup.callback(self.delete, name)
        exported = {key: {"Value": value} for key, value in (outputs or {}).items()}
        template = {"Resources": resources, **({"Outputs": exported} if exported else {})}
        return self._deploy(self.name(name), template, is_new, disable_rollback, tags or {})

    def require(self, name, resources, ending="E_COMPLETE", **options):
        """Deploys, and gives the probe up unless the status ends as expected."""
        if not (status := self.deploy(name, resources, **options)).endswith(ending):
            reasons = [each["ResourceStatusReason"] for each in self.events(name) if _is_failure(each)]
            raise NotProbed(f"its stack ended in {status}. {' '.join(reasons[:1])}")

    def outputs(self, name):
        (stack,) = self.client("cloudformation").describe_stacks(StackName=self.name(name))["Stacks"]
        return {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}

    def events(self, name):
        """Newest first."""
        pages = self.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName=self.name(name))
        return list(pages.search("StackEvents[]"))

    def all_events(self):
        found = {}
        for name in sorted(self._deployed):
            # A probe may have deleted its stack.
            with suppress(ClientError):
                found[name] = self.events(name)
        return found

    def until(self, read, what):
        """Polls until `read` gives something."""
        began = self.now()
        while not (found := read()):
            if self.now() > began + _LONGEST_WAIT:
                raise NotProbed(f"{what} took over an hour.")
            self.sleep(2)
        return found

    @functools.cached_property
    def recorder(self):
        """The ServiceToken of the recording custom resource."""
        self.require(
            "recorder", _recorder_resources(self.bucket), outputs={"Token": {"Fn::GetAtt": ["Function", "Arn"]}}
        )
        return self.outputs("recorder")["Token"]

    def now(self):
        return time.time()

    def sleep(self, seconds):
        time.sleep(seconds)

    def delete(self, name):
        Stack(self.client("cloudformation"), self.name(name)).delete()

    def requests(self, name):
        """What the recorder kept for this stack and its nested stacks, oldest first."""
        s3 = self.client("s3")
        keys = s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=f"requests/{self.name(name)}")
        found = [
            json.load(s3.get_object(Bucket=self.bucket, Key=key)["Body"])
            for key in keys.search("Contents[].Key")
            if key
        ]
        return sorted(found, key=lambda record: record["arrived"])

    def template_url(self, resources):
        s3 = self.client("s3")
        s3.put_object(Bucket=self.bucket, Key="nested.json", Body=json.dumps({"Resources": resources}))
        return f"{s3.meta.endpoint_url}/{self.bucket}/nested.json"

    @functools.cached_property
    def bucket(self):
        s3, name = self.client("s3"), self.name("probes")
        region = s3.meta.region_name
        s3.create_bucket(
            Bucket=name,
            **({} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}),
        )
        self.cleanup.callback(delete_bucket, s3, name)
        return name

    def _deploy(self, name, template, is_new, disable_rollback, tags):
        client = self.client("cloudformation")
        (client.create_stack if is_new else client.update_stack)(
            StackName=name,
            TemplateBody=json.dumps(template),
            Capabilities=["CAPABILITY_IAM"],
            DisableRollback=disable_rollback,
            Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
        )
        # DescribeStacks may still show the last operation's end.
        self.sleep(2)
        return Stack(client, name).settled()


def delete_bucket(s3, bucket):
    if any(each["Name"] == bucket for each in s3.list_buckets()["Buckets"]):
        for key in filter(None, s3.get_paginator("list_objects_v2").paginate(Bucket=bucket).search("Contents[].Key")):
            s3.delete_object(Bucket=bucket, Key=key)
        s3.delete_bucket(Bucket=bucket)


def resource(kind, **properties):
    return {"Type": kind, "Properties": properties}


def role(service, *policies):
    trust = {"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}
    arns = [{"Fn::Sub": f"arn:${{AWS::Partition}}:iam::aws:policy/{name}"} for name in policies]
    document = {"Version": "2012-10-17", "Statement": [trust]}
    return resource(
        "AWS::IAM::Role", AssumeRolePolicyDocument=document, **({"ManagedPolicyArns": arns} if arns else {})
    )


def _is_failure(event):
    return event["ResourceStatus"].endswith("FAILED") and event.get("ResourceStatusReason")


def _recorder_resources(bucket):
    grants = [
        ([f"cloudformation:DescribeStack{each}" for each in ("s", "Resource", "Events")], "*"),
        ("s3:PutObject", f"arn:*:s3:::{bucket}/requests/*"),
        # On groups alone, to learn whether the cluster's ARN is needed too.
        ("eks:ListUpdates", "arn:*:eks:*:*:nodegroup/*"),
    ]
    statements = [{"Effect": "Allow", "Action": action, "Resource": on} for action, on in grants]
    function = resource(
        "AWS::Lambda::Function",
        Code={"ZipFile": Path(__file__).with_name("recorder.py").read_text()},
        Handler="index.handler",
        Runtime="python3.14",
        Timeout=60,
        MemorySize=256,
        Role={"Fn::GetAtt": ["Role", "Arn"]},
        Environment={"Variables": {"BUCKET": bucket}},
    )
    document = {"Version": "2012-10-17", "Statement": statements}
    return {
        "Role": role("lambda.amazonaws.com"),
        "Policy": resource("AWS::IAM::Policy", PolicyName="probes", Roles=[{"Ref": "Role"}], PolicyDocument=document),
        "Function": {**function, "DependsOn": "Policy"},
    }
