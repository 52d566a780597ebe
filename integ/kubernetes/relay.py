"""Stands between the provider and the emulator's Lambda, so that a story can disturb the calls of an agent."""

import json

import urllib3

from cfn_rollout.runtime.agent.questions import FORMAT_KEY

_PASSED_ON = ("content-type", "x-amz-function-error", "x-amzn-errortype")


class Relay:
    def __init__(self):
        self.target, self._pool = None, urllib3.PoolManager(retries=False, maxsize=16)
        # By the group that is being emptied. Each gets a function that makes the call, and returns the reply.
        self.around_evictions = {}

    def respond(self, method, path, headers, body):
        def call():
            reply = self._pool.request(method, self.target + path, body=body, headers=headers)
            return reply.status, {name: reply.headers[name] for name in _PASSED_ON if name in reply.headers}, reply.data

        request = json.loads(body) if FORMAT_KEY.encode() in body else {}
        around = self.around_evictions.get(request.get("Arguments", {}).get("source"))
        return around(call) if around else call()
