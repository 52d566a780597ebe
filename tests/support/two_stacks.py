"""A definition in one stack and its workflow in another, deployed as the CDK CLI does it."""

import json

from support.holders import start, stop


class Cli:
    def __init__(self, aws):
        self._aws, self._deployed = aws, {}

    def deploy(self, templates):
        """A stack whose template is unchanged is skipped."""
        for name in ("app", "user"):
            if templates[name] != self._deployed.get(name):
                self._aws.ok(templates[name], name)
                self._deployed[name] = templates[name]


def an_execution_outlasts_five_deploys(aws, templates_for):
    def deploy(number):
        aws.wait(400)
        cli.deploy(templates_for(f"v{number}"))
        deployed = aws.stack("user").resources.values()
        (flow,) = (each for each in deployed if each.type == "AWS::StepFunctions::StateMachine")
        assert f'job-definition/report:{number}"' in flow.properties["DefinitionString"]
        return flow.physical_id

    cli = Cli(aws)
    execution = start(aws, deploy(1))
    for number in range(2, 7):
        deploy(number)
    assert aws.active() == [1, 5, 6]
    started_with = aws.step_functions.describe_state_machine_for_execution({"executionArn": execution})["definition"]
    held = json.loads(started_with)["States"]["Submit"]["Parameters"]["JobDefinition"]
    job = aws.batch.submit_job({"jobName": "a", "jobQueue": "main", "jobDefinition": held})
    assert aws.batch.find(job["jobDefinition"]).image == "v1"
    aws.batch.jobs[job["jobId"]]["status"] = "SUCCEEDED"
    stop(aws, execution)
    deploy(7)
    assert aws.active() == [6, 7]


def a_reader_of_the_revision_follows(aws, app):
    for revision, image in enumerate("ab", 1):
        templates = app(image)
        aws.ok(templates["app"])
        (parameter,) = aws.ok(templates["user"], "user").resources.values()
        assert parameter.properties["Value"] == str(revision)
