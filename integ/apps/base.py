import json
import os
from contextlib import contextmanager

import aws_cdk as cdk

from cfn_rollout_cdk import RolloutProvider

GIVEN = json.loads(os.environ["INTEG_VALUES"])
STEP = GIVEN["Step"]


@contextmanager
def new_stack():
    app = cdk.App()
    yield cdk.Stack(app, GIVEN["StackName"])
    app.synth()


def finish(subject, **outputs):
    """Adds the outputs; and in step 3, a resource that fails once `subject` is deployed."""
    stack = cdk.Stack.of(subject)
    for name, value in outputs.items():
        cdk.CfnOutput(stack, name, value=value)
    if STEP == "3":
        properties = {"ServiceToken": RolloutProvider.of(stack).service_token, "FailsOnPurpose": True}
        failure = cdk.CfnResource(stack, "Failure", type="Custom::JobDefinitionRevision", properties=properties)
        failure.node.add_dependency(subject)
