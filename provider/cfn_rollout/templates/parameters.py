"""Which value each parameter has in a deploy. Pure."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.templates.expressions import literal


def declared(template: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    return {name: plain_map(each) for name, each in plain_map(template.get("Parameters")).items()}


def defaults(template: Mapping[str, Any]) -> dict[str, str]:
    texts = {name: literal(each.get("Default")) for name, each in declared(template).items()}
    return {name: text for name, text in texts.items() if text is not None}
