"""EventBridge Pipes: those of stacks, and those made by hand."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError, arn, page, scrambled
from cfn_rollout.sandbox.services.eventbridge import Declared

_PAGE = 100
_SUMMARY = ("Name", "Arn", "Source", "Target", "Enrichment")


class Pipes:
    def __init__(self, declared: Declared) -> None:
        self._declared = declared
        self._by_hand: dict[str, Mapping[str, Any]] = {}

    def create_pipe(self, request: dict[str, Any]) -> dict[str, Any]:
        self._by_hand[request["Name"]] = request
        return {"Name": request["Name"], "Arn": self.describe_pipe(request)["Arn"]}

    def delete_pipe(self, request: dict[str, Any]) -> dict[str, Any]:
        self.describe_pipe(request)
        del self._by_hand[request["Name"]]
        return {}

    def list_pipes(self, request: dict[str, Any]) -> dict[str, Any]:
        pipes, size = self._all(), int(request.get("Limit", _PAGE))
        names, more = page(list(pipes), scrambled, size, request.get("NextToken"))
        summaries = [{key: pipes[name].get(key) for key in _SUMMARY} for name in names]
        return {"Pipes": summaries, "NextToken": more.get("nextToken")}

    def describe_pipe(self, request: dict[str, Any]) -> dict[str, Any]:
        if pipe := self._all().get(request["Name"]):
            return pipe
        raise ServiceError("NotFoundException", f"Pipe {request['Name']} does not exist.", 404)

    def _all(self) -> dict[str, dict[str, Any]]:
        given = {**dict(self._declared("AWS::Pipes::Pipe")), **self._by_hand}
        return {name: {**each, "Name": name, "Arn": arn("pipes", f"pipe/{name}")} for name, each in given.items()}
