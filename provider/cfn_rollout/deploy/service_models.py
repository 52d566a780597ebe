"""The service models that the package carries, so that neither the zip nor a property depends on the installed SDK.

`make models` runs this module, which cuts them anew from the installed botocore.
"""

import functools
import json
import shutil
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import botocore.session
from botocore.loaders import Loader

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import holder_search
from cfn_rollout.runtime.protocol.descriptor import PROTOCOL_OPERATIONS

_NOTICE = """\
These service models come from botocore {version}, under the Apache License 2.0 in LICENSE.txt.
cfn-rollout has changed them: it removed the documentation, and the operations and shapes that it does not use.

{copyright}
"""


class _FullModels(Loader):
    def load_service_model(self, service_name: str, type_name: str, api_version: str | None = None) -> Any:
        model = super().load_service_model(service_name, type_name, api_version)
        if type_name != "service-2" or not (aws.BUNDLED_MODELS / service_name).is_dir():
            return model
        return {**model, "shapes": {**model["shapes"], **aws.service_model(service_name)["shapes"]}}


def full_session() -> botocore.session.Session:
    """Has every operation of the installed botocore. However old that is, it sees the fields that the provider sees."""
    session = botocore.session.get_session()
    paths = session.get_component("data_loader").search_paths
    # Ours come last, for a service that is newer than the installed botocore.
    session.register_component("data_loader", _loader(*paths, str(aws.BUNDLED_MODELS)))
    return session


@functools.cache
def _loader(*paths: str) -> _FullModels:
    """One for all sessions, since it keeps what it has parsed."""
    return _FullModels(list(paths), include_default_search_paths=False)


def modelled_operations() -> dict[str, list[str]]:
    from cfn_rollout.runtime.handler import RESOURCES, descriptor

    found = {service: set(operations) for service, operations in PROTOCOL_OPERATIONS.items()}
    for resource_type in RESOURCES:
        for service, operations in descriptor(resource_type).operations.items():
            found.setdefault(service, set()).update(operations)
    return {service: sorted(operations) for service, operations in found.items()}


def from_botocore() -> dict[str, str]:
    """What the folder of models should hold, by path."""
    licence = {file.name: file for file in metadata.files("botocore") or [] if file.parts[0].endswith(".dist-info")}
    holder = licence["NOTICE"].read_text().partition("\n\n")[0]
    files = {
        "LICENSE.txt": licence["LICENSE.txt"].read_text(),
        "NOTICE": _NOTICE.format(version=metadata.version("botocore"), copyright=holder),
    }
    # Not from ~/.aws/models, nor AWS_DATA_PATH.
    loader = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    for service, operations in modelled_operations().items():
        model = _trimmed(loader.load_service_model(service, "service-2"), operations)
        path = f"{service}/{model['metadata']['apiVersion']}/service-2.json"
        files[path] = json.dumps(model, indent=1, sort_keys=True) + "\n"
    regions = {service: _regions(service) for service in holder_search.NOT_EVERYWHERE}
    return {**files, aws.REGIONS_FILE: json.dumps(regions, indent=1) + "\n"}


def _regions(service: str) -> list[str]:
    session = botocore.session.get_session()
    partitions = session.get_available_partitions()
    return sorted(region for each in partitions for region in session.get_available_regions(service, each))


def refresh() -> None:
    files = from_botocore()
    shutil.rmtree(aws.BUNDLED_MODELS, ignore_errors=True)
    for name, text in files.items():
        path = aws.BUNDLED_MODELS / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def _trimmed(model: Any, names: list[str]) -> Any:
    """EC2's whole model would double the function's memory."""
    operations = {name: model["operations"][name] for name in names}
    shapes: dict[str, Any] = {}
    pending = list(_shape_names(operations))
    while pending:
        if (name := pending.pop()) not in shapes:
            shapes[name] = model["shapes"][name]
            pending += _shape_names(shapes[name])
    return _without_docs({**model, "operations": operations, "shapes": shapes})


def _shape_names(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("shape"), str):
            yield node["shape"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _shape_names(child)


def _without_docs(node: object) -> object:
    if isinstance(node, dict):
        kept = (key for key in node if not (key == "documentation" and isinstance(node[key], str)))
        return {key: _without_docs(node[key]) for key in kept}
    return [_without_docs(child) for child in node] if isinstance(node, list) else node


if __name__ == "__main__":
    refresh()
