"""The guide's `cdk gc` line, run by the real CLI against a loopback mock of CloudFormation and ECR."""

import json
import re
import shlex
import time

import pytest
from integ.stacks import TOOLS, cdk

from cfn_rollout.sandbox.services.base import ACCOUNT, REGION
from cfn_rollout.sandbox.transport import loopback, wire
from support.manual import commands
from support.templates import job

DAY = 86400
(LINE,) = re.findall(r"^cdk gc .*", commands("batch#gc"), re.M)
BOOTSTRAP = {
    "StackName": "CDKToolkit",
    "StackStatus": "CREATE_COMPLETE",
    "Outputs": [{"OutputKey": "ImageRepositoryName", "OutputValue": "assets"}],
}

pytestmark = pytest.mark.skipif(not (TOOLS / "cdk").exists(), reason="needs the CDK CLI, which make integ installs")


class Registry:
    """An account whose one stack runs the image `current`. All images were pushed a year ago."""

    def __init__(self, marked_days_ago):
        self.tags = {"current": ["current"], "unmarked": ["unmarked"]}
        for name, days in marked_days_ago.items():
            self.tags[name] = [name, f"0-aws-cdk.isolated-{int(time.time() - days * DAY) * 1000}"]

    def respond(self, method, path, headers, body):
        call = wire.read(method, path, headers, body)
        ids = [{"imageDigest": name, "imageTag": tag} for name, tags in self.tags.items() for tag in tags]
        pushed = time.time() - 365 * DAY
        details = [
            {"imageDigest": name, "imageTags": tags, "imagePushedAt": pushed} for name, tags in self.tags.items()
        ]
        if call.operation == "BatchDeleteImage":
            for each in call.params["imageIds"]:
                del self.tags[each["imageDigest"]]
        replies = {
            "GetCallerIdentity": {"Account": ACCOUNT, "Arn": f"arn:aws:iam::{ACCOUNT}:user/test"},
            "DescribeStacks": {"Stacks": [BOOTSTRAP]},
            "ListStacks": {"StackSummaries": [{"StackName": "app", "StackStatus": "UPDATE_COMPLETE"}]},
            "GetTemplate": {"TemplateBody": json.dumps(job("assets:current"))},
            "ListImages": {"imageIds": ids},
            "DescribeImages": {"imageDetails": details},
        }
        return wire.write(call, replies.get(call.operation, {}))


@pytest.mark.parametrize(
    ("line", "left"),
    [(LINE, ["current", "unmarked", "kept"]), ("cdk gc --unstable=gc", ["current"])],
    ids=["with the buffer", "without"],
)
@pytest.mark.slow
def test_images_of_kept_revisions(line, left, tmp_path, monkeypatch):
    registry = Registry({"kept": 30, "retired": 40})
    with loopback.serving(registry.respond) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        result = cdk(tmp_path, *shlex.split(line)[1:], f"aws://{ACCOUNT}/{REGION}", "--type=ecr", "--confirm=false")
    assert result.returncode == 0, result.stdout
    assert list(registry.tags) == left
