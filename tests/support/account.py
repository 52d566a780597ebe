"""A sandbox with the provider installed. Whatever the test, it checks permissions and verdicts when it closes."""

import base64
import json

from cfn_rollout.deploy import template
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.sandbox import long_pauses
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.eks_state import Cluster
from support.iam import Guard
from support.templates import GROUP, NODE_ROLE, RELEASE, TEMPLATE_ID

PROVIDER = {"CodeBucket": "code", "CodeKey": "provider.zip", "PassRoleArns": "arn:aws:iam::123456789012:role/*"}

THROTTLE = ServiceError("TooManyRequestsException", "Rate exceeded", 429)


class Account(Sandbox):
    def __init__(self, *, every_poll=False, **behaviour):
        super().__init__(AwsBehaviour(**behaviour))
        self.guard = Guard(self)
        if not every_poll:
            long_pauses.allow(self, alarms_may_fire=True)
        self.expects_bugs = self.expects_silence = False
        self.eks.roll_seconds = lambda _: 90
        self.eks.clusters["prod"] = Cluster("1.33")

    def __enter__(self):
        super().__enter__()
        self.install()
        return self

    def __exit__(self, *error):
        try:
            if error[0] is None:
                self.settle()
                self.check()
        finally:
            super().__exit__(*error)

    def install(self, **parameters):
        assert self.deploy(template.build(), "provider", {**PROVIDER, **parameters}).status.endswith("E_COMPLETE")

    def install_released(self, release):
        """That release's provider, with its own policy and waiter."""
        key = f"{release}.zip"
        self.guard.other_code[key] = release.handler
        body = release.module("cfn_rollout.deploy.template").build()
        assert self.deploy(body, "provider", {**PROVIDER, "CodeKey": key}).status == "UPDATE_COMPLETE"

    def check(self):
        assert self.guard.denied == []
        log = self.functions.log.getvalue()
        assert "X-Amz-Signature" not in log
        assert self.expects_bugs or [line for line in log.splitlines() if "Unexpected error" in line] == []
        for exchange in [] if self.expects_silence else self.custom.exchanges:
            event = exchange.event
            timeout = int(event.get("ServiceTimeout") or event["ResourceProperties"].get("ServiceTimeout", 3600))
            assert exchange.answers, f"no answer to {event}"
            assert exchange.answers[0][0] < exchange.sent + timeout

    def ok(self, *args, **options):
        """Deploy, and insist that it works."""
        stack = self.deploy(*args, **options)
        assert stack.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"), self.failures(stack.name)
        assert self.failures(stack.name) == []
        return stack

    def rolled_back(self, *args, **options):
        """Deploy, and insist that it fails and that its rollback works. Returns the reasons."""
        stack = self.deploy(*args, **options)
        assert stack.status in ("ROLLBACK_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"), self.failures(stack.name)
        assert [event.reason for event in self.last_events(stack.name) if event.status == "DELETE_FAILED"] == []
        return " ".join(self.failures(stack.name))

    def last_events(self, name="app"):
        """Those of the last deploy, or of the deletion."""
        events = self.stack(name).events
        starts = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS")
        return events[max(i for i, event in enumerate(events) if event.logical_id == name and event.status in starts) :]

    def failures(self, name="app"):
        return [each.reason for each in self.last_events(name) if each.status.endswith("FAILED") and each.reason]

    def attributes(self, logical_id, name="app"):
        return self.stack(name).resources[logical_id].attributes

    def answers(self, logical_id):
        exchanges = [each for each in self.custom.exchanges if each.event["LogicalResourceId"] == logical_id]
        return [json.loads(body) for each in exchanges for _, body in each.answers]

    def log_lines(self):
        return [json.loads(line) for line in self.functions.log.getvalue().splitlines()]

    def calls(self, operation):
        return [call.params for call in self.network.calls if call.operation == operation]

    def fail_calls(self, operation, error=None, times=1, *, after=False):
        """With `after`, the call takes effect and its reply is lost."""
        left = [times]

        def interceptor(call, proceed):
            if call.operation != operation or not left[0]:
                return proceed()
            left[0] -= 1
            if after:
                proceed()
            raise error or ServiceError("ServerException", "Internal error", 500)

        self.network.interceptors.append(interceptor)

    def throttle(self, service, per_second):
        """A token bucket that holds one second's worth. Returns the list of refused calls."""
        refused, bucket = [], {"tokens": per_second, "at": self.clock.now()}

        def interceptor(call, proceed):
            if call.service != service:
                return proceed()
            now = max(self.clock.now(), bucket["at"])
            bucket.update(tokens=min(bucket["tokens"] + (now - bucket["at"]) * per_second, per_second), at=now)
            if bucket["tokens"] < 1:
                refused.append(call)
                raise THROTTLE
            bucket["tokens"] -= 1
            return proceed()

        self.network.interceptors.append(interceptor)
        return refused

    def later(self, seconds, action):
        self.clock.sleep(seconds).callbacks.append(lambda _: action())

    def active(self, name="report"):
        return [revision.number for revision in self.batch.active(name)]

    def user_tags(self, reference):
        return ownership.user_tags(self.batch.find(reference))

    def register_by_hand(self, name="report", tags=None):
        container = {"image": "by-hand", "vcpus": 1, "memory": 512}
        definition = {"type": "container", "containerProperties": container, "tags": tags or {}}
        return self.batch.register_job_definition({"jobDefinitionName": name, **definition})["jobDefinitionArn"]

    def add_group(self, template=(), **values):
        """A group made outside any stack, on Kubernetes 1.32. `template` is its launch template's data, or None."""
        request = {"clusterName": "prod", "nodegroupName": "web", "nodeRole": NODE_ROLE}
        request["scalingConfig"] = {"minSize": 1, "maxSize": 10, "desiredSize": 3}
        data = dict(template or {})
        if template is not None:
            request["launchTemplate"] = {"id": self.launch_templates.create("web", _encoded(data), "", TEMPLATE_ID)}
        if "ImageId" not in data:
            request |= {"version": "1.32", "releaseVersion": RELEASE}
        self.eks.create_nodegroup({**request, **values})

    def add_template_version(self, description="", **data):
        return self.launch_templates.add_version(
            TEMPLATE_ID, _encoded(data or {"KeyName": self.world.new_id()}), description
        )

    def roll_by_hand(self, **target):
        return self.eks.update_nodegroup_version({"clusterName": "prod", "nodegroupName": "web", **target})

    def configure_by_hand(self, **sections):
        self.eks.update_nodegroup_config({"clusterName": "prod", "nodegroupName": "web", **sections})
        self.wait(30)

    @property
    def live(self):
        return self.eks.group(GROUP).values

    @property
    def rolls(self):
        return len(self.eks.rolls)

    def node_data(self, group=GROUP):
        """The launch template data that the group's nodes run."""
        template = self.eks.group(group).values["launchTemplate"]
        return self.launch_templates.version(self.launch_templates.find(template["id"]), template["version"]).data


def _encoded(data):
    return {**data, "UserData": base64.b64encode(data["UserData"].encode()).decode()} if "UserData" in data else data
