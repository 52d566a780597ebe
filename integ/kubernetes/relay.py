"""Stands between the provider and ministack, so that a story can disturb the calls of an agent."""

import json
import re

import urllib3

from cfn_rollout.runtime.agent.questions import FORMAT_KEY

_GROUP_ID = re.compile(rb"(?<=<PhysicalResourceId>)[^<]+")
_PASSED_ON = ("content-type", "x-amz-function-error", "x-amzn-errortype")


class Relay:
    def __init__(self):
        self.target, self._pool = None, urllib3.PoolManager(retries=False, maxsize=16)
        # By the group that is being emptied. Each gets a function that makes the call, and returns the reply.
        self.around_evictions = {}
        # By group.
        self.clusters = {}

    def respond(self, method, path, headers, body):
        def call():
            reply = self._pool.request(method, self.target + path, body=body, headers=headers)
            return reply.status, {name: reply.headers[name] for name in _PASSED_ON if name in reply.headers}, reply.data

        if b"Action=DescribeStackEvents" in body:
            status, reply_headers, content = call()
            return status, reply_headers, _GROUP_ID.sub(self._with_cluster, content)
        request = json.loads(body) if FORMAT_KEY.encode() in body else {}
        around = self.around_evictions.get(request.get("Arguments", {}).get("source"))
        return around(call) if around else call()

    def _with_cluster(self, found):
        """ministack gives a group's bare name as its physical id, where AWS gives cluster/name."""
        name = found[0].decode()
        return f"{self.clusters[name]}/{name}".encode() if name in self.clusters else found[0]
