"""Holds each call of the handler to the policies of its deployed role, as they stand at that moment."""

import functools
import json
import os
import re
from fnmatch import fnmatchcase

from cfn_rollout.deploy import bundle
from cfn_rollout.deploy.permissions import CLUSTER_TAG
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.protocol.waiter import ARN_VARIABLE
from cfn_rollout.sandbox.services.base import ACCOUNT, REGION, ServiceError, arn

DENIALS = {"ec2": "UnauthorizedOperation", "cloudformation": "AccessDenied", "autoscaling": "AccessDenied"}
INLINE, MANAGED = "AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"
INLINE_LIMIT, MANAGED_LIMIT, MANAGED_POLICIES = 10_240, 6_144, 10
CANNOT_LAUNCH = "You are not authorized to launch instances with this launch template"


class WithinLimits(dict):
    """The deployed resources. It refuses a policy as IAM would, beside whatever else the role has at that moment."""

    def __setitem__(self, physical_id, new):
        if new.type == MANAGED and size(new.properties) > MANAGED_LIMIT:
            raise ServiceError("LimitExceeded", f"Cannot exceed quota for PolicySize: {MANAGED_LIMIT}", 409)
        for role in new.properties.get("Roles", []) if new.type in (INLINE, MANAGED) else []:
            policies = policies_of(role, {**self, physical_id: new})
            own = self[role].properties if role in self else {}
            inline = [each.properties for each in policies if each.type == INLINE] + own.get("Policies", [])
            if sum(map(size, inline)) > INLINE_LIMIT:
                raise ServiceError("LimitExceeded", f"Maximum policy size of {INLINE_LIMIT} bytes exceeded", 409)
            if (
                sum(each.type == MANAGED for each in policies) + len(own.get("ManagedPolicyArns", []))
                > MANAGED_POLICIES
            ):
                raise ServiceError("LimitExceeded", f"Cannot exceed quota for PoliciesPerRole: {MANAGED_POLICIES}", 409)
        super().__setitem__(physical_id, new)


def size(properties):
    return len(json.dumps(properties["PolicyDocument"], separators=(",", ":")))


def policies_of(role, existing):
    policies = (each for each in existing.values() if each.type in (INLINE, MANAGED))
    return [each for each in policies if role in each.properties.get("Roles", [])]


class Guard:
    def __init__(self, box):
        self._box, self._handler = box, box.functions.handler
        # The handler in a zip that is not today's, by its key in the bucket.
        self.other_code = {}
        self.denied = []
        self.used = set()
        # Actions to deny whatever the policies say, as a service control policy would.
        self.forbidden = set()
        box.functions.handler = self._invoke
        box.placeholders.existing = WithinLimits(box.placeholders.existing)
        box.network.interceptors.append(self._intercept)

    def granted(self, stack):
        """What the provider's two roles in this stack may do."""
        roles = {
            each.physical_id
            for name, each in stack.resources.items()
            if name.removeprefix("CfnRollout") in ("Role", "WaiterRole")
        }
        return {action for role in roles for each in self.statements(role) for action in listed(each["Action"])}

    def statements(self, role):
        policies = policies_of(role, self._box.placeholders.existing)
        return [statement for policy in policies for statement in policy.properties["PolicyDocument"]["Statement"]]

    def _invoke(self, event, context):
        function = self._by_arn(context.invoked_function_arn).properties
        waiter = os.environ[ARN_VARIABLE] = function["Environment"]["Variables"][ARN_VARIABLE]
        if "Function" in event:
            self._require(self._by_arn(waiter).properties["RoleArn"], "lambda:InvokeFunction", event["Function"])
        log_group = self._box.placeholders.existing[function["LoggingConfig"]["LogGroup"]].attributes["Arn"]
        for action in ("logs:CreateLogStream", "logs:PutLogEvents"):
            self._require(function["Role"], action, log_group.removesuffix("*") + "log-stream:today")
        return self.other_code.get(function["Code"]["S3Key"], self._handler)(event, context)

    def _intercept(self, call, proceed):
        if self._box.functions.running:
            if call.operation not in bundle.MODELLED_OPERATIONS.get(call.api, [call.operation]):
                self.denied.append(("the zip's service model", call.operation))
            role = self._by_arn(self._box.functions.running[-1][0]).properties["Role"]
            for action, resource in self._checked(call):
                try:
                    self._require(role, action, resource)
                except ServiceError as error:
                    if call.service == "eks" and not action.startswith("eks:"):
                        raise ServiceError("InvalidRequestException", CANNOT_LAUNCH) from error
                    raise
        return proceed()

    def _checked(self, call):
        """Each action that AWS checks for this call, with the form of ARN that it checks it against."""
        action, params = f"{call.service}:{call.operation}", call.params
        if call.service == "cloudformation":
            yield action, params["StackName"]
        elif call.operation == "StartExecution":
            yield action, self._by_arn(params["stateMachineArn"]).physical_id
        elif call.operation == "CreateSecret":
            yield action, arn("secretsmanager", f"secret:{params['Name']}-AbCdEf")
        elif call.service == "secretsmanager":
            yield action, params.get("SecretId", "*")
        elif call.operation == "Invoke":
            yield "lambda:InvokeFunction", arn("lambda", f"function:{params['FunctionName']}")
        elif call.service == "ssm":
            account = "" if params["Name"].startswith("/aws/service/") else ACCOUNT
            yield action, f"arn:aws:ssm:{REGION}:{account}:parameter/{params['Name'].lstrip('/')}"
        elif call.operation == "RegisterJobDefinition":
            name = arn("batch", f"job-definition/{params['jobDefinitionName']}")
            yield from ((action, name), ("batch:TagResource", name), ("batch:TagResource", f"{name}:0"))
            yield from ((action, each) for each in consumable_resources(params))
            yield from (("iam:PassRole", role) for role in re.findall(r'RoleArn": "([^"]+)"', json.dumps(params)))
        elif call.service == "batch":
            yield action, params.get("resourceArn") or params.get("jobDefinition") or "*"
        elif call.operation == "TagResource":
            yield action, params["resourceArn"]
        elif call.operation == "DescribeCluster":
            yield action, arn("eks", f"cluster/{params['name']}")
        elif call.service == "eks":
            reference = f"{params.get('clusterName') or params['name']}/{params['nodegroupName']}"
            group = self._box.eks.group(reference).values if reference in self._box.eks.group_names else {}
            yield action, group.get("nodegroupArn", arn("eks", f"nodegroup/{reference}/*"))
            needs_cluster = self._box.world.behaviour.list_updates_needs_cluster_arn
            if needs_cluster and call.operation in ("ListUpdates", "DescribeUpdate"):
                yield action, arn("eks", f"cluster/{params['name']}")
            if "launchTemplate" in params:
                yield from ((f"ec2:{name}", "*") for name in ("RunInstances", "CreateTags"))
                yield from (
                    (f"iam:{name}", group["nodeRole"]) for name in ("PassRole", "GetRole") if "nodeRole" in group
                )
        else:
            yield action, "*"

    def _require(self, role_arn, action, resource):
        statements = self.statements(self._by_arn(role_arn).physical_id)
        if action not in self.forbidden:
            tags = self._tags(resource)
            if any(allows(statement, action, resource, tags) for statement in statements):
                self.used.add(action)
                return
            self.denied.append((action, resource))
        code = DENIALS.get(action.partition(":")[0], "AccessDeniedException")
        raise ServiceError(code, f"{role_arn} is not authorized to perform: {action} on resource: {resource}", 403)

    def _tags(self, resource):
        if ":function:" in resource:
            clusters = {names.function_name(each): each for each in self._box.eks.clusters}
            return {f"aws:ResourceTag/{CLUSTER_TAG}": clusters.get(resource.split(":")[6], "")}
        revision = self._box.batch.find(resource) if ":job-definition/" in resource else None
        return {f"aws:ResourceTag/{key}": value for key, value in (revision.tags if revision else {}).items()}

    def _by_arn(self, wanted):
        for each in self._box.placeholders.existing.values():
            if each.attributes["Arn"] == wanted:
                return each
        self.denied.append(("exist", wanted))
        raise ServiceError("ResourceNotFoundException", f"{wanted} does not exist", 404)


def consumable_resources(definition):
    """The ARNs that Register and SubmitJob are also checked against. A definition may give names."""
    given = re.findall(r'"consumableResource": "([^"]+)"', json.dumps(definition))
    return [each if each.startswith("arn:") else arn("batch", f"consumable-resource/{each}") for each in given]


def allows(statement, action, resource, context=None):
    assert statement["Effect"] == "Allow"
    conditions = dict(statement.get("Condition", {}))
    likes = conditions.pop("StringLike", {})
    assert not conditions, "an operator that this check cannot evaluate"
    return (
        _names(action, *listed(statement["Action"]))
        and any(fnmatchcase(resource, pattern) for pattern in listed(statement["Resource"]))
        and all(_names((context or {}).get(key, ""), *listed(patterns)) for key, patterns in likes.items())
    )


@functools.cache
def _names(action, *patterns):
    return any(fnmatchcase(action, pattern) for pattern in patterns)


def listed(value):
    return value if isinstance(value, list) else [value]
