"""The provider's log lines about one stack. They hold what stack events do not: its steps and its warnings."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.live.account import LiveAccount
from cfn_rollout.runtime import aws, codec
from cfn_rollout.runtime.nodegroup.progress_line import ProgressLine

# Lines reach the log late, and out of order.
_OVERLAP = 60


def progress_in(line: Mapping[str, Any]) -> ProgressLine:
    return codec.load(ProgressLine, line.get("progress", {}))


class ProviderLog:
    def __init__(self, account: LiveAccount, stack_id: str) -> None:
        self._account, self._stack_id = account, stack_id
        self._log_groups: dict[str, str | None] = {}
        self._read_until: dict[str, float] = {}
        self._newest: dict[str, tuple[float, Mapping[str, Any]]] = {}

    def newest_lines(self, tokens: Iterable[str], since: float) -> dict[str, Mapping[str, Any]]:
        """By logical id."""
        for group in filter(None, map(self._log_group, tokens)):
            self._read(group, since)
        return {name: line for name, (at, line) in self._newest.items() if at >= since}

    def _log_group(self, token: str) -> str | None:
        def read() -> str:
            function = self._account.client("lambda").get_function_configuration(FunctionName=token)
            return str(function.get("LoggingConfig", {}).get("LogGroup") or f"/aws/lambda/{function['FunctionName']}")

        if token not in self._log_groups:
            self._log_groups[token] = self._account.optional("lambda:GetFunctionConfiguration", read)
        return self._log_groups[token]

    def _read(self, group: str, since: float) -> None:
        start = max(since, self._read_until.get(group, 0) - _OVERLAP)
        request = {"logGroupName": group, "startTime": int(start * 1000), "filterPattern": f'"{self._stack_id}"'}

        def read() -> None:
            try:
                for page in self._account.client("logs").get_paginator("filter_log_events").paginate(**request):
                    for event in page["events"]:
                        self._note(group, event["timestamp"] / 1000, event["message"])
            except ClientError as error:
                # A log group is made with its first line.
                if aws.error_code(error) != "ResourceNotFoundException":
                    raise

        self._account.optional("logs:FilterLogEvents", read)

    def _note(self, group: str, at: float, message: str) -> None:
        self._read_until[group] = max(at, self._read_until.get(group, 0))
        with suppress(ValueError, LookupError, TypeError):
            line = json.loads(message)
            if line["stack"] == self._stack_id and at >= self._newest.get(line["resource"], (0,))[0]:
                self._newest[line["resource"]] = at, line
