"""Batch and CloudWatch. Job definitions cost nothing, and no job is run."""

from botocore.exceptions import ClientError

from integ.probes.target import resource

_SIZES = {"VCPU": "1", "MEMORY": "2048"}
_VISIBILITY = 30


class OtherProbes:
    def __init__(self, target):
        self._target, self._batch = target, target.client("batch")

    def _register(self, name):
        sizes = [{"type": kind, "value": value} for kind, value in _SIZES.items()]
        container = {"image": "busybox", "resourceRequirements": sizes}
        reply = self._batch.register_job_definition(
            jobDefinitionName=name, type="container", containerProperties=container
        )
        self._target.cleanup.callback(self._batch.deregister_job_definition, jobDefinition=reply["jobDefinitionArn"])
        return reply["jobDefinitionArn"]

    def _status(self, arn):
        def read():
            return self._batch.describe_job_definitions(jobDefinitions=[arn])["jobDefinitions"]

        return self._target.until(read, "showing a revision")[0]["status"]

    def revision_is_soon_visible(self):
        arn, began = self._register(self._target.name("fresh")), self._target.now()
        self._status(arn)
        return self._target.now() - began <= _VISIBILITY

    def native_delete_spares_others(self):
        target, name = self._target, self._target.name("native")
        sizes = [{"Type": kind, "Value": value} for kind, value in _SIZES.items()]
        container = {"Image": "busybox", "ResourceRequirements": sizes}
        job = resource(
            "AWS::Batch::JobDefinition", JobDefinitionName=name, Type="container", ContainerProperties=container
        )
        target.require("native-job", {"Job": job})
        others = self._register(name)
        target.delete("native-job")
        return self._status(others) == "ACTIVE"

    def takes_log_alarm_type(self):
        try:
            self._target.client("cloudwatch").describe_alarms(AlarmNames=["any"], AlarmTypes=["LogAlarm"])
        except ClientError:
            return False
        return True
