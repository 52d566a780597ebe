"""What a deploy needs that the installed provider's parameters do not allow."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from cfn_rollout.deploy.template import SETTINGS_OUTPUT
from cfn_rollout.live import stack as live_stack
from cfn_rollout.live.account import LiveAccount
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.transport.wire import Call

_ROLE = re.compile(r'RoleArn": "([^"]+)"')
_NOUNS = {"JobDefinitionNames": "job definition", "ClusterNames": "cluster", "PassRoleArns": "role"}


def providers(account: LiveAccount, tokens: Iterable[str], macros: Collection[str]) -> dict[str, live_stack.LiveStack]:
    """The stack behind each token, where an export leads to one that `install` or CDK made.

    What the transform made has the usual export's name for a token. That stack counts only if it serves the macro.
    """
    found = {}
    for token in set(tokens):
        for name, export in account.exports().items():
            stack = _describe(account, export.stack_id) if token in (name, export.value) else None
            if stack is None or not _NOUNS.keys() <= _settings(stack).keys():
                continue
            if token == export.value or _settings(stack).get("TransformName") in macros:
                found[token] = stack
    return found


def _settings(stack: live_stack.LiveStack) -> Mapping[str, str]:
    if "Version" not in stack.outputs or SETTINGS_OUTPUT not in stack.outputs:
        return stack.parameters
    shown = json.loads(stack.outputs[SETTINGS_OUTPUT])
    return {name: ",".join(value) if isinstance(value, list) else value for name, value in shown.items()}


def _how_to_set(stack: live_stack.LiveStack, parameter: str, value: str) -> str:
    if SETTINGS_OUTPUT not in stack.outputs:
        return f"with: cfn-rollout install --stack-name {stack.name} -p {parameter}={value}"
    return f"by deploying the RolloutProviderStack {stack.name} first, with {parameter[0].lower()}{parameter[1:]}."


def _describe(account: LiveAccount, stack_id: str) -> live_stack.LiveStack | None:
    client = account.client("cloudformation")
    return account.optional("cloudformation:DescribeStacks", lambda: live_stack.describe(client, stack_id))


class Rights:
    """Sees each call of the handler in the sandbox."""

    def __init__(self, box: Sandbox, installed: Mapping[str, live_stack.LiveStack]) -> None:
        self._box, self._installed = box, installed
        self.missing: dict[str, None] = {}

    def note(self, call: Call) -> None:
        running = self._box.functions.running
        provider = self._installed.get(running[-1][0]) if running else None
        if provider and call.operation == "ListEventBuses" and _settings(provider).get("FindRevisionsInUse") != "true":
            fix = f"Add them {_how_to_set(provider, 'FindRevisionsInUse', 'true')}"
            self.missing[f"KeepWhileInUse needs rights that the provider does not have. {fix}"] = None
        for parameter, value in self._needs(call) if provider else ():
            assert provider is not None
            patterns = [each.strip() for each in _settings(provider)[parameter].split(",")]
            if not any(fnmatchcase(value, pattern.replace("[", "[[]")) for pattern in patterns):
                need = f"The deploy needs the {_NOUNS[parameter]} {value}, which is not in the provider's {parameter}."
                fix = f"Add it {_how_to_set(provider, parameter, '...')}"
                self.missing[f"{need} {fix}"] = None

    def _needs(self, call: Call) -> Iterator[tuple[str, str]]:
        params = call.params
        if call.operation == "RegisterJobDefinition":
            yield "JobDefinitionNames", params["jobDefinitionName"]
            yield from (("PassRoleArns", role) for role in _ROLE.findall(json.dumps(params)))
        elif call.operation == "DescribeNodegroup":
            yield "ClusterNames", params["clusterName"]
        elif call.operation == "UpdateNodegroupVersion" and "launchTemplate" in params:
            role = self._box.eks.group(f"{params['clusterName']}/{params['nodegroupName']}").values.get("nodeRole")
            yield from [("PassRoleArns", role)] if role else []
