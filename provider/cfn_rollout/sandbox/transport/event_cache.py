"""Lets the handler's client parse each stack event once. Every request reads the latest hundred, most of them old.

It uses two of botocore's event hooks. The call itself is made as always, and its result is the same.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from cfn_rollout.runtime import aws

_START, _END = b"<member>", b"</StackEvents>"
_CARRIED = "XmlOfEvents"


@contextmanager
def installed() -> Iterator[None]:
    by_xml: dict[bytes, dict[str, Any]] = {}

    def drop_known(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
        listed, end, tail = response_dict["body"].rpartition(_END)
        head, *events = listed.split(_START)
        new = [each for each in events if each not in by_xml]
        response_dict["body"] = _START.join([head, *new]) + end + tail
        if events:
            customized_response_dict[_CARRIED] = events, new

    def restore_known(parsed: dict[str, Any], **_: object) -> None:
        if _CARRIED in parsed:
            events, new = parsed.pop(_CARRIED)
            by_xml.update(zip(new, parsed["StackEvents"], strict=True))
            parsed["StackEvents"] = [by_xml[each].copy() for each in events]

    hooks = aws.client("cloudformation").meta.events
    with ExitStack() as registered:
        for moment, hook in (("before-parse", drop_known), ("after-call", restore_known)):
            name = f"{moment}.cloudformation.DescribeStackEvents"
            # With an id, so that a sandbox inside another adds no second pair.
            hooks.register(name, hook, unique_id=name, unique_id_uses_count=True)
            registered.callback(hooks.unregister, name, unique_id=name, unique_id_uses_count=True)
        yield
