"""Reads the manual's examples, and runs its commands against the sandbox with the permissions that it grants."""

import argparse
import contextlib
import json
import re
import shlex
import textwrap
from pathlib import Path
from unittest import mock

import boto3
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.sandbox.services.base import arn
from cfn_rollout.templates.reading import read_template
from support.iam import allows
from support.templates import ROOT

EXAMPLES = ROOT / "docs/examples"


def example(name):
    """A file of docs/examples, or with FILE#REGION a part of one."""
    file, _, region = name.partition("#")
    text = (EXAMPLES / file).read_text()
    if not region:
        return text
    (found,) = re.findall(rf"^ *(?:#|//) region {region}\n(.*?)^ *(?:#|//) endregion\n", text, re.S | re.M)
    return textwrap.dedent(found)


def commands(name):
    """PAGE#REGION."""
    return example("commands/" + name.replace("#", ".sh#"))


def blocks_of(page):
    """Each as the name in the comment above it, its language and its text."""
    return re.findall(r"^(?:<!-- example: (\S+) -->\n)?```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)


def exit_code_of(line):
    """A command that is not meant to succeed says so in a comment."""
    stated = re.search(r"# exits with (\d)", line)
    return int(stated[1]) if stated else 0


def run_cli(line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "cfn-rollout"
    redirect = arguments.index(">") if ">" in arguments else len(arguments)
    result = CliRunner().invoke(main, arguments[:redirect], catch_exceptions=False)
    for name in arguments[redirect + 1 :]:
        Path(name).write_bytes(result.stdout_bytes)
    assert result.exit_code == exit_code_of(line), result.output
    return result.output


def install_as_told(aws, name="getting-started#provider"):
    """The provider may do just what that line grants. Needs `console`."""
    run_cli(commands(name).splitlines()[-1])
    aws.network.services["cloudformation"] = aws.cloudformation


@contextlib.contextmanager
def held_to(aws, statements):
    """Fails on any call of the user's that is not granted, even one whose denial the command would get over."""
    made = set()

    def note(call, proceed):
        if not aws.functions.running:
            function = call.operation == "Invoke" and arn("lambda", f"function:{call.params['FunctionName']}")
            made.add(("lambda:InvokeFunction", function) if function else (f"{call.service}:{call.operation}", "*"))
        return proceed()

    aws.network.interceptors.append(note)
    yield
    aws.network.interceptors.remove(note)
    assert made
    assert [call for call in made if not any(allows(each, *call) for each in statements)] == []


class Terminal:
    """Runs `plan` and `status` as they are, and plays the AWS CLI's commands on the sandbox."""

    def __init__(self, aws):
        self._aws = aws
        self._parameters = {}
        self._read_only = json.loads(example("read-only-policy.json"))["Statement"]

    def run(self, name):
        return self.type(commands(name))

    def type(self, lines):
        return "".join(self._run(line) or "" for line in lines.splitlines())

    def deploy(self, path, name="app", parameters=(), fails=False, **options):
        """Like `aws cloudformation deploy`, it keeps the parameters that are not given."""
        template = read_template(Path(path))
        values = self._parameters.get(name, {}) | dict(parameters)
        values = {key: value for key, value in values.items() if key in template.get("Parameters", {})}
        stack = (self._aws.deploy if fails else self._aws.ok)(template, name, values, **options)
        assert (stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE")) == fails
        if "ROLLBACK" not in stack.status:
            self._parameters[name] = values

    def _run(self, line):
        aws = self._aws
        if line.startswith("aws "):
            return self._play(_aws_cli().parse_args(shlex.split(line, comments=True)[1:]))
        with (
            mock.patch("cfn_rollout.cli.status.time", time=aws.clock.now, sleep=aws.wait),
            mock.patch("cfn_rollout.plan.run.time", time=aws.clock.now),
            held_to(aws, self._read_only),
        ):
            return run_cli(line)

    def _play(
        self,
        given,
    ):
        if given.command == "deploy":
            parameters = (pair.split("=", 1) for pair in given.parameter_overrides)
            options = {"disable_rollback": given.disable_rollback}
            self.deploy(given.template_file, given.stack_name, parameters, **options)
        elif given.command == "continue-update-rollback":
            self._aws.continue_rollback(given.stack_name, given.resources_to_skip)
        elif given.command == "rollback-stack":
            self._aws.roll_back(given.stack_name)
        else:
            waiter = boto3.client("eks").get_waiter(given.waiter.replace("-", "_"))
            with mock.patch("botocore.waiter.time", sleep=self._aws.wait):
                waiter.wait(clusterName=given.cluster_name, nodegroupName=given.nodegroup_name)


def _aws_cli():
    parser = argparse.ArgumentParser("aws", allow_abbrev=False)
    services = parser.add_subparsers(required=True)
    stacks, eks = (services.add_parser(name).add_subparsers(dest="command") for name in ("cloudformation", "eks"))
    deploy, resume, undo = map(stacks.add_parser, ("deploy", "continue-update-rollback", "rollback-stack"))
    for command in (deploy, resume, undo):
        command.add_argument("--stack-name", required=True)
    deploy.add_argument("--template-file", required=True)
    deploy.add_argument("--parameter-overrides", nargs="+", default=[])
    deploy.add_argument("--disable-rollback", action="store_true")
    resume.add_argument("--resources-to-skip", nargs="+", default=[])
    wait = eks.add_parser("wait")
    wait.add_argument("waiter")
    for option in ("--cluster-name", "--nodegroup-name"):
        wait.add_argument(option, required=True)
    return parser
