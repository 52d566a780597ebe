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
        self._roles = {}

    def create_stack(self, request):
        assert request["Capabilities.member.1"] == "CAPABILITY_IAM"
        stack = next(
            (each for each in self._box.stacks[::-1] if each.name == request["StackName"] and not each.deleted), None
        )
        earlier = self.deployed.get(stack and stack.id, ("", {}))
        earlier_tags = dict(stack.tags) if stack else {}
        tags = {
            key: request[f"{name.removesuffix('Key')}Value"]
            for name, key in request.items()
            if name.startswith("Tags.") and name.endswith("Key")
        }
        # Tags that are given replace all, an empty list too. Otherwise they stay, as does the role.
        tags = tags if tags or "Tags" in request else earlier_tags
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
        if earlier == (request["TemplateBody"], values) and tags == earlier_tags:
            raise ServiceError("ValidationError", "No updates are to be performed.")
        self._box.start(template, request["StackName"], given, tags=tags, **self.options)
        stack_id = self._box.stack(request["StackName"]).id
        self.deployed[stack_id] = request["TemplateBody"], values
        self._roles[stack_id] = request.get("RoleARN", self._roles.get(stack_id))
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
        stack["RoleARN"] = self._roles.get(stack["StackId"])
        stack["Description"] = text and decode_template(text, "body").get("Description")
        return {
            "Stacks": [
                {
                    **stack,
                    "Parameters": [{"ParameterKey": key, "ParameterValue": value} for key, value in values.items()],
                }
            ]
        }
