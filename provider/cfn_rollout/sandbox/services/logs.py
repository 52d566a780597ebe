"""The function's log, and the part of its configuration that names the log group."""

from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.functions import Functions

_PAGE = 1000


class Logs:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions

    def get_function_configuration(self, request: dict[str, Any]) -> dict[str, Any]:
        name = request["FunctionName"].rpartition(":")[2]
        return {"FunctionName": name, "LoggingConfig": {"LogGroup": _log_group(name)}}

    def filter_log_events(self, request: dict[str, Any]) -> dict[str, Any]:
        """A pattern is one quoted phrase, or none."""
        text, phrase = self._functions.log.getvalue(), request.get("filterPattern", "").strip('"')
        written = [each for each in self._functions.written if _log_group(each.function) == request["logGroupName"]]
        if not written:
            raise ServiceError("ResourceNotFoundException", "The specified log group does not exist.")
        events = [
            {"timestamp": int(each.at * 1000), "message": line}
            for each in written
            if each.at * 1000 >= request.get("startTime", 0)
            for line in text[each.start : each.end].splitlines()
            if phrase in line
        ]
        end = int(request.get("nextToken", 0)) + _PAGE
        return {"events": events[end - _PAGE : end], **({"nextToken": str(end)} if end < len(events) else {})}


def _log_group(function: str) -> str:
    return f"{function.rpartition(':')[2]}-log"
