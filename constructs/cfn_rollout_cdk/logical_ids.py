"""A logical id that does not follow the construct's id."""

import re

from aws_cdk import aws_ssm as ssm

from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.resource_types import PARAMETER
from cfn_rollout_cdk._synth import is_known, l1_of


def pin_logical_id(parameter: ssm.IParameter | ssm.CfnParameter, *, deployed_id: str | None = None) -> str:
    """Fixes an SSM parameter's logical id, so that renaming or moving its construct updates it in place.

    :param deployed_id: The logical id that is deployed already. Default: one made from the parameter's name.
    :return: The logical id.
    """
    resource: ssm.CfnParameter = l1_of(parameter, PARAMETER, "parameter")
    name = resource.name
    if deployed_id is None and not is_known(name):
        cause = "is a token" if name else "is not set"
        raise ValueError(f"{resource.node.path}: its name {cause}. Give a plain parameter_name, or pass deployed_id.")
    if deployed_id is not None and not re.fullmatch(r"[A-Za-z0-9]{1,255}", deployed_id):
        raise ValueError(
            f"deployed_id is {deployed_id!r}. Give the logical id from the deployed template: letters and digits."
        )
    # The hash keeps /a/b and /a-b apart.
    words = "".join(word.capitalize() for word in re.findall(r"[A-Za-z0-9]+", name or ""))
    logical_id = deployed_id or f"Parameter{words[:200]}{digest(name, 8).upper()}"
    resource.override_logical_id(logical_id)
    return logical_id
