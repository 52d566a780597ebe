"""What a template's references lead to: the stack's resources, and other stacks. And what its outputs give those."""

from collections.abc import Callable, Sequence
from typing import Any

from cfn_rollout.runtime.transform.expand import DEFAULT_EXPORT
from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp
from cfn_rollout.sandbox.cloudformation.stack import Deployed, Stack
from cfn_rollout.sandbox.cloudformation.template import Template


class StackScope:
    def __init__(self, stack: Stack, stacks: Sequence[Stack], assume: Callable[[str], None]) -> None:
        self._stack, self._stacks, self._assume = stack, stacks, assume
        self.imports: set[str] = set()

    def ref(self, name: str) -> Any:
        return self._stack.id if name == "AWS::StackId" else self._resource(name).physical_id

    def attribute(self, logical_id: str, name: str) -> Any:
        try:
            return self._resource(logical_id).attributes[name]
        except KeyError:
            raise TemplateError(f"{logical_id} has no attribute {name}.") from None

    def imported(self, export: str) -> Any:
        self.imports.add(export)
        found = [stack.exports[export] for stack in self._stacks if export in stack.exports]
        owners = [stack for stack in self._stacks if export in stack.declared_exports]
        if owners and not found:
            raise TemplateError(
                f"No export named {export} found. Its stack, {owners[-1].name}, is {owners[-1].status}."
            )
        return found[0] if found else self._made_up(export)

    def output(self, stack: str, name: str) -> Any:
        found = [each.outputs[name] for each in self._stacks if each.name == stack and name in each.outputs]
        owners = [each for each in self._stacks if each.name == stack]
        if owners and not found:
            raise TemplateError(f"The stack {stack} has no output {name}. It is {owners[-1].status}.")
        return found[0] if found else self._made_up(name)

    def publish(self, template: Template) -> str:
        """Sets outputs and exports, or says why it cannot."""
        try:
            outputs = {name: template.resolve(output.get("Value"), self) for name, output in template.outputs.items()}
            exports = {
                str(template.resolve(output["Export"], self)["Name"]): outputs[name]
                for name, output in template.outputs.items()
                if "Export" in output
            }
        except (TemplateError, LookupError, TypeError) as error:
            return f"Outputs: {error}"
        for export, value in self._stack.exports.items():
            for user in self._stacks:
                if export in user.imports and exports.get(export) != value:
                    return f"Cannot update export {export} as it is in use by {user.name}."
        self._stack.outputs, self._stack.exports, self._stack.imports = outputs, exports, self.imports
        return ""

    def _made_up(self, name: str) -> str:
        if name != DEFAULT_EXPORT:
            self._assume(f"No rehearsed stack exports {name}, so its name stands in for its value.")
        return MadeUp(name.replace(":", "-"))

    def _resource(self, logical_id: str) -> Deployed:
        if logical_id not in self._stack.resources:
            raise TemplateError(f"the stack has no resource {logical_id}.")
        return self._stack.resources[logical_id]
