"""Whole service models: the sandbox serves operations that the provider never calls."""

import functools
from typing import Any

from cfn_rollout.deploy.service_models import full_session


@functools.cache
def full_model(service: str) -> dict[str, Any]:
    model: dict[str, Any] = full_session().get_component("data_loader").load_service_model(service, "service-2")
    return model
