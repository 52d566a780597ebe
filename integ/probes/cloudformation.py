"""What CloudFormation sends a custom resource. A probe returns whether its assumption held."""

import functools
import json
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from integ.probes.target import NotProbed, resource

ROLLED_BACK = "UPDATE_ROLLBACK_COMPLETE"
_TAG = "a-tag-of-the-stack"


def recording(target, *after, **properties):
    return {**resource("Custom::Probe", ServiceToken=target.recorder, **properties), "DependsOn": list(after)}


def _of(requests, logical_id, action):
    return [
        each
        for each in requests
        if (each["event"]["LogicalResourceId"], each["event"]["RequestType"]) == (logical_id, action)
    ]


def _signed(request):
    dates = parse_qs(urlsplit(request["event"]["ResponseURL"]).query).get("X-Amz-Date")
    return datetime.strptime(dates[0], "%Y%m%dT%H%M%S%z").timestamp() if dates else None


class CloudFormationProbes:
    def __init__(self, target):
        self._target = target

    def _chain(self, value):
        """All change. Then Failing fails, and so the deploy never reaches Unreached."""
        target, answer = self._target, {"Fn::GetAtt": ["First", "Answer"]}
        return {
            "First": recording(target, Value=value, ServiceTimeout=600),
            "Second": recording(target, Value=answer),
            "Replaced": recording(target, Id=value),
            f"Renamed{value}": recording(target),
            "Failing": recording(target, "Second", "Replaced", f"Renamed{value}", Fails="yes" if value == "2" else ""),
            "Unreached": recording(target, "Failing", Value=answer),
        }

    @functools.cached_property
    def _rolled_back(self):
        """The requests of a first deploy, and of an update that is rolled back."""
        self._target.require("chain", self._chain("1"), tags={_TAG: _TAG})
        self._target.require("chain", self._chain("2"), ROLLED_BACK, tags={_TAG: _TAG})
        return self._target.requests("chain")

    def _both_ways(self, logical_id):
        updates = _of(self._rolled_back, logical_id, "Update")
        if len(updates) != 2:
            raise NotProbed(f"{logical_id} got {len(updates)} Updates, in place of one each way.")
        return updates

    @functools.cached_property
    def _retried(self):
        """The same failing Update, from two deploys in a row."""
        first = self._both_ways("First")[0]
        self._target.require("chain", self._chain("2"), ROLLED_BACK, tags={_TAG: _TAG})
        return first, _of(self._target.requests("chain"), "First", "Update")[2]

    def new_id_is_only_deleted(self):
        deleted = [each["event"]["PhysicalResourceId"] for each in _of(self._rolled_back, "Replaced", "Delete")]
        return len(_of(self._rolled_back, "Replaced", "Update")) == 1 and deleted == ["2"]

    def rollback_resolves_anew(self):
        given = self._both_ways("Second")[1]["event"]["ResourceProperties"]["Value"]
        return given == self._both_ways("First")[1]["answer"]["Data"]["Answer"]

    def unreached_is_not_called(self):
        return not _of(self._rolled_back, "Unreached", "Update")

    def retry_has_new_request_id(self):
        first, second = self._retried
        return first["event"]["RequestId"] != second["event"]["RequestId"]

    def retry_is_signed_anew(self):
        first, second = map(_signed, self._retried)
        if first is None:
            raise NotProbed("the response URL has no date.")
        return first != second

    def url_date_is_send_time(self):
        return all(abs(each["arrived"] - (_signed(each) or 0)) < 30 for each in self._rolled_back)

    def timeout_is_a_property(self):
        return "ServiceTimeout" in self._both_ways("First")[0]["event"]["ResourceProperties"]

    def last_updated_stays(self):
        forward, back = (each["saw"]["stack"].get("LastUpdatedTime") for each in self._both_ways("First"))
        return forward is not None and forward == back

    def stack_reads_are_current(self):
        statuses = [each["saw"]["stack"].get("StackStatus") for each in self._both_ways("First")]
        return statuses == ["UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"]

    def events_are_current(self):
        shown = [each["saw"]["events"] for each in self._both_ways("First")]
        return [statuses[:1] for statuses in shown] == [["UPDATE_IN_PROGRESS"], ["UPDATE_ROLLBACK_IN_PROGRESS"]]

    def attributes_go_back(self):
        target, outputs = self._target, {"Answer": {"Fn::GetAtt": ["Replaced", "Answer"]}}

        def answer_after(value, ending="E_COMPLETE", **failing):
            resources = {"Replaced": recording(target, Id=value), "Last": recording(target, "Replaced", **failing)}
            target.require("attributes", resources, ending, outputs=outputs)
            return target.outputs("attributes")["Answer"]

        first = answer_after("1")
        answer_after("2", ROLLED_BACK, Fails="yes")
        return answer_after("1", Value="another deploy") == first

    def rename_rollback_deletes_new(self):
        return not _of(self._rolled_back, "Renamed1", "Delete") and bool(_of(self._rolled_back, "Renamed2", "Delete"))

    def events_show_properties(self):
        sent = {each["event"]["ResourceProperties"]["Value"] for each in self._both_ways("First")}
        events = [each for each in self._target.events("chain") if each["LogicalResourceId"] == "First"]
        return sent <= {json.loads(each.get("ResourceProperties") or "{}").get("Value") for each in events}

    def cleanup_shows_new_id(self):
        for value in "12":
            self._target.require("replaced", {"Replaced": recording(self._target, Id=value)})
        deletes = _of(self._target.requests("replaced"), "Replaced", "Delete")
        if not deletes:
            raise NotProbed("the old id was not deleted.")
        return deletes[0]["saw"]["resource"].get("PhysicalResourceId") == "2"

    def new_id_without_rollback(self):
        self._target.require("new-id", {"Replaced": recording(self._target, Id="1")})
        resources = {"Replaced": recording(self._target, Id="2")}
        return self._target.deploy("new-id", resources, disable_rollback=True) == "UPDATE_COMPLETE"

    def failed_update_is_reversed(self):
        target = self._target
        target.require("left-failed", {"Failing": recording(target)})
        target.require(
            "left-failed", {"Failing": recording(target, Fails="yes")}, "UPDATE_FAILED", disable_rollback=True
        )
        return len(_of(target.requests("left-failed"), "Failing", "Update")) == 2

    def dropped_nested_stack_is_deleting(self):
        target = self._target
        child = resource("AWS::CloudFormation::Stack", TemplateURL=target.template_url({"Inner": recording(target)}))
        target.require("parent", {"Outer": recording(target), "Child": child})
        target.require("parent", {"Outer": recording(target)})
        deletes = _of(target.requests("parent"), "Inner", "Delete")
        if not deletes:
            raise NotProbed("the nested stack's resource got no Delete.")
        return deletes[0]["saw"]["stack"].get("StackStatus") == "DELETE_IN_PROGRESS"
