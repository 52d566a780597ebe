"""The subscribers of EventBridge's second API, `eventbridgev2`: those of stacks, and those made by hand."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError, arn, page, scrambled
from cfn_rollout.sandbox.services.eventbridge import Declared

_PAGE = 100
_SUMMARY = ("SubscriberArn", "Name", "EventBusArn", "Revoked")
_DESCRIBED = (*_SUMMARY, "InvokeConfiguration", "Transformer")


class Subscribers:
    def __init__(self, declared: Declared) -> None:
        self._declared = declared
        self._by_hand: dict[str, Mapping[str, Any]] = {}

    def create_subscriber(self, request: dict[str, Any]) -> dict[str, Any]:
        made = arn("events", f"subscriber/{request['Name']}/{scrambled(request['Name'])[:25]}")
        self._by_hand[made] = request
        return {"SubscriberArn": made}

    def delete_subscriber(self, request: dict[str, Any]) -> dict[str, Any]:
        self.describe_subscriber(request)
        del self._by_hand[request["SubscriberArn"]]
        return {}

    def revoke(self, subscriber_arn: str) -> None:
        """As the owner of its bus may, for good."""
        self._by_hand[subscriber_arn] = {**self._by_hand[subscriber_arn], "Revoked": True}

    def list_subscribers(self, request: dict[str, Any]) -> dict[str, Any]:
        subscribers = self._all()
        arns, more = page(list(subscribers), scrambled, request.get("MaxResults", _PAGE), request.get("NextToken"))
        summaries = [{key: subscribers[each].get(key) for key in _SUMMARY} for each in arns]
        return {"Subscribers": summaries, "NextToken": more.get("nextToken")}

    def describe_subscriber(self, request: dict[str, Any]) -> dict[str, Any]:
        if subscriber := self._all().get(request["SubscriberArn"]):
            return {key: subscriber.get(key) for key in _DESCRIBED}
        raise ServiceError("ResourceNotFoundException", f"{request['SubscriberArn']} does not exist.", 404)

    def _all(self) -> dict[str, dict[str, Any]]:
        given = {**dict(self._declared("AWS::EventsV2::Subscriber")), **self._by_hand}
        return {key: {**each, "SubscriberArn": key} for key, each in given.items()}
