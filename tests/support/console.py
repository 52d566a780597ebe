"""The part of CloudFormation's API that people call, over the sandbox's lifecycle."""

from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.cloudformation import CloudFormation
from cfn_rollout.templates.reading import decode_template


class Console(CloudFormation):
    def __init__(self, box):
        super().__init__(box.world, box.stacks)
        self._box = box
        # By stack id: the template's text, and the parameters.
        self.deployed = {}
        self.options = {}

    def create_stack(self, request):
        assert request["Capabilities.member.1"] == "CAPABILITY_IAM"
        earlier = self.deployed.get(
            next(
                (each.id for each in self._box.stacks[::-1] if each.name == request["StackName"] and not each.deleted),
                None,
            ),
            ("", {}),
        )
        keys = {
            name.removesuffix("ParameterKey"): key for name, key in request.items() if name.endswith("ParameterKey")
        }
        given = {
            key: earlier[1][key] if f"{at}UsePreviousValue" in request else request.get(f"{at}ParameterValue", "")
            for at, key in keys.items()
        }
        template = decode_template(request["TemplateBody"], "body")
        values = {
            name: given.get(name, str(each.get("Default"))) for name, each in template.get("Parameters", {}).items()
        }
        if earlier == (request["TemplateBody"], values):
            raise ServiceError("ValidationError", "No updates are to be performed.")
        self._box.start(template, request["StackName"], given, **self.options)
        stack_id = self._box.stack(request["StackName"]).id
        self.deployed[stack_id] = request["TemplateBody"], values
        return {"StackId": stack_id}

    def update_stack(self, request):
        self._find(request["StackName"])
        return self.create_stack(request)

    def delete_stack(self, request):
        self._box.delete(self._find(request["StackName"]).name)
        return {}

    def get_template(self, request):
        return {"TemplateBody": self.deployed[self._find(request["StackName"]).id][0]}

    def describe_stacks(self, request):
        (stack,) = super().describe_stacks(request)["Stacks"]
        text, values = self.deployed.get(stack["StackId"], (None, {}))
        stack["Description"] = text and decode_template(text, "body").get("Description")
        return {
            "Stacks": [
                {
                    **stack,
                    "Parameters": [{"ParameterKey": key, "ParameterValue": value} for key, value in values.items()],
                }
            ]
        }
