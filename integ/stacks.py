"""Ways to deploy a stack: a template through the API, with or without the macro, and an app through the CDK CLI."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import boto3
from botocore.exceptions import ClientError

from cfn_rollout.templates.reading import read_template

HERE = Path(__file__).parent
TOOLS = HERE.parent / ".integ"
COMMAND = Path(sys.executable).with_name("cfn-rollout")
QUIET_CDK = {
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "true",
    "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION": "20",
}


def cdk(scratch, *arguments, values=None, path=None):
    environment = {**os.environ, **QUIET_CDK, "INTEG_VALUES": json.dumps(values), "CDK_HOME": str(scratch)}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    environment["PATH"] = str(path or environment["PATH"])
    command = [TOOLS / "cdk/node_modules/.bin/cdk", "--no-notices", "--no-version-reporting", *arguments]
    return subprocess.run(
        command, cwd=scratch, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


class Stack:
    def __init__(self, client, name):
        self._client, self.name = client, name
        self.tool_output = ""

    def described(self):
        try:
            stack = self._client.describe_stacks(StackName=self.name)["Stacks"][0]
        except ClientError as error:
            if "does not exist" in str(error):
                return None
            raise
        return None if stack["StackStatus"] == "DELETE_COMPLETE" else stack

    @property
    def outputs(self):
        return {each["OutputKey"]: each["OutputValue"] for each in self.described().get("Outputs", [])}

    def reasons(self):
        pages = self._client.get_paginator("describe_stack_events").paginate(StackName=self.name)
        return "\n".join(filter(None, pages.search("StackEvents[].ResourceStatusReason")))

    def newest_event(self):
        event = self._client.describe_stack_events(StackName=self.name)["StackEvents"][0]
        return event["LogicalResourceId"], event["ResourceStatus"]

    def delete(self):
        if self.described():
            self.settled()
            self._client.delete_stack(StackName=self.name)
        self.expect("DELETE_COMPLETE")

    def settled(self):
        while (stack := self.described()) and stack["StackStatus"].endswith("_IN_PROGRESS"):
            time.sleep(2)
        return stack["StackStatus"] if stack else "DELETE_COMPLETE"

    def watch(self):
        """The exit code of `status --watch`, and each state that it reported."""
        run = self._command("status", self.name, "--watch", "--interval=1")
        return run.returncode, [json.loads(line) for line in run.stdout.splitlines()]

    def _plan(self, source, *options):
        return json.loads(self._command("plan", source, "--stack", self.name, *options).stdout)

    def _command(self, *arguments):
        run = subprocess.run([COMMAND, *arguments, "--json"], text=True, capture_output=True)
        assert run.stdout.startswith("{"), run.stdout + run.stderr
        assert "Traceback" not in run.stderr, run.stderr
        return run

    def expect(self, wanted):
        status = self.settled()
        assert status == wanted, f"{self.name} is {status}.\n{self.described() and self.reasons()}\n{self.tool_output}"


class TemplateStack(Stack):
    def __init__(self, client, name, source):
        super().__init__(client, name)
        self._path = HERE / f"templates/{source}.yaml"

    def plan(self, **values):
        return self._plan(self._path, *(f"-p{key}={value}" for key, value in self._parameters(values).items()))

    def deploy(self, **values):
        given = self._parameters(values)
        call = self._client.update_stack if self.described() else self._client.create_stack
        call(
            StackName=self.name,
            TemplateBody=self._body(given),
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in given.items()],
            Capabilities=["CAPABILITY_IAM"],
        )

    def _parameters(self, values):
        return {str(key): values[key] for key in read_template(self._path).get("Parameters", ())}

    def _body(self, parameters):
        return self._path.read_text()


class MacroStack(TemplateStack):
    """ministack runs no macros. This invokes the deployed function as CloudFormation would, and deploys its reply."""

    def __init__(self, client, name, source):
        super().__init__(client, name, source)
        self._functions = boto3.client("lambda")

    def _body(self, parameters):
        fragment, function = dict(read_template(self._path)), parameters["Token"]
        transform = fragment.pop("Transform")
        region, account = function.split(":")[3:5]
        event = {
            "region": region,
            "accountId": account,
            "fragment": fragment,
            "transformId": f"{account}::{transform}",
            "params": {},
            "requestId": str(uuid.uuid4()),
            "templateParameterValues": parameters,
        }
        reply = json.load(self._functions.invoke(FunctionName=function, Payload=json.dumps(event))["Payload"])
        assert reply.get("status") == "success", reply
        assert reply["requestId"] == event["requestId"], reply
        return json.dumps(reply["fragment"])


class AppStack(Stack):
    def __init__(self, client, name, source, scratch):
        super().__init__(client, name)
        self._app, self._scratch = f'"{sys.executable}" -m integ.apps.{source.replace("-", "_")}', scratch
        # An app may have a second stack, which reads from the first.
        self.reader = Stack(client, f"{name}-reader")
        self._provider, self._path = Stack(client, f"{name}-provider"), None

    def delete(self):
        self.reader.delete()
        super().delete()
        self._provider.delete()

    def plan(self, **values):
        synth = self._cdk(values, "synth")
        assert synth.returncode == 0, synth.stdout
        return self._plan(self._scratch / self.name)

    def deploy(self, **values):
        self.tool_output = self._cdk(values, "deploy", "--all", "--require-approval", "never").stdout

    def _cdk(self, values, *arguments):
        options = ["--app", self._app, "--output", self.name]
        return cdk(self._scratch, *arguments, *options, values={**values, "StackName": self.name}, path=self._path)


class TypeScriptStack(AppStack):
    """An app that uses the packed npm package. The CDK CLI has node on its path, and nothing else."""

    def __init__(self, client, name, source, scratch):
        super().__init__(client, name, source, scratch)
        self._source, self._folder = HERE / f"apps/{source}.ts", scratch / f"{name}-source"
        self._app = f'node "{self._folder / source}.js"'

    def deploy(self, **values):
        if not self._folder.exists():
            subprocess.run([HERE.parent / "tests/typescript/build-app.sh", self._folder, self._source], check=True)
            self._path = self._folder / "bin"
            self._path.mkdir()
            (self._path / "node").symlink_to(shutil.which("node"))
        super().deploy(**values)
