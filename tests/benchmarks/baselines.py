"""Two other ways to wait for the same EKS call, on the same sandbox."""

import json
import logging

import urllib3
from crhelper import CfnResource

from cfn_rollout.runtime import aws

NAMES = {"clusterName": "prod", "nodegroupName": "web"}


def start(event):
    eks, given = aws.client("eks"), event["ResourceProperties"]
    if "Labels" in given:
        return eks.update_nodegroup_config(**NAMES, labels={"addOrUpdateLabels": given["Labels"]})["update"]["id"]
    return eks.update_nodegroup_version(**NAMES, version=given["Version"])["update"]["id"]


def is_done(update_id):
    return (
        aws.client("eks").describe_update(name="prod", nodegroupName="web", updateId=update_id)["update"]["status"]
        == "Successful"
    )


def put(url, body, _verify=None):
    urllib3.request("PUT", url, body=json.dumps(body).encode())


def ours(box):
    """The sandbox runs our handler unless told otherwise."""


def stock_crhelper(box):
    """The real library and its own polling, at its default interval. The sandbox plays its EventBridge rule."""

    class Helper(CfnResource):
        def _send(self, status=None, reason=""):
            # Its own sender speaks only HTTPS, and the sandbox's bucket does not.
            super()._send(status, reason, send_response=put)

    helper, rule = Helper(log_level="ERROR"), {}
    logging.getLogger("crhelper").setLevel(logging.ERROR)
    helper.create(lambda event, _: helper.Data.update(UpdateId=start(event)))
    helper.poll_create(lambda event, _: "id" if is_done(event["CrHelperData"]["UpdateId"]) else None)

    def ticks(event):
        while True:
            yield box.clock.sleep(rule["seconds"])
            if not rule:
                return
            box.functions.invoke_async("function", event)

    def schedule(call, proceed):
        if call.service not in ("events", "lambda"):
            return proceed()
        if call.operation == "PutRule":
            rule["seconds"] = 60 * int(call.params["ScheduleExpression"].removeprefix("rate(").split()[0])
        elif call.operation == "PutTargets":
            box.clock.env.process(ticks(json.loads(call.params["Targets"][0]["Input"])))
        elif call.operation == "DeleteRule":
            rule.clear()
        return 200, {}, json.dumps({"RuleArn": "arn:aws:events:us-east-1:123456789012:rule/poll"}).encode()

    box.network.interceptors.append(schedule)
    box.functions.handler = helper


def fixed_poll(box):
    """As CDK's Provider does: start the work, look at once, then every 5 s from a state machine."""

    def waiter(event):
        while not (yield from box.functions.invoke("function", event)):
            yield box.clock.sleep(5)

    def handler(event, _context):
        if "UpdateId" not in event:
            update_id = start(event)
            box.clock.soon(lambda: box.clock.env.process(waiter({**event, "UpdateId": update_id})))
        elif is_done(event["UpdateId"]):
            echoed = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
            put(event["ResponseURL"], {**echoed, "Status": "SUCCESS", "PhysicalResourceId": "id"})
            return True
        return False

    box.functions.handler = handler
