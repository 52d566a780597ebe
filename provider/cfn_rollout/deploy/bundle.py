"""The Lambda zip. Its bytes depend on nothing but this package and the pinned crhelper and botocore."""

import io
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import cfn_rollout
from cfn_rollout.runtime import aws
from cfn_rollout.runtime.handler import RESOURCES, descriptor
from cfn_rollout.runtime.records import compact

HANDLER = "cfn_rollout.runtime.handler.handler"


def modelled_operations() -> dict[str, list[str]]:
    """The zip has its own models: new fields then work on Lambda's older SDK, and EC2's takes half the memory."""
    found: dict[str, set[str]] = {}
    for resource_type in RESOURCES:
        for service, operations in descriptor(resource_type).operations.items():
            found.setdefault(service, set()).update(operations)
    return {service: sorted(operations) for service, operations in found.items()}


def build() -> bytes:
    archive = io.BytesIO()
    # Uncompressed, because zlib's output differs between its builds.
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_STORED) as bundle:
        for name, content in sorted([*_own_files(), *_crhelper_files(), *_models()]):
            entry = zipfile.ZipInfo(name, date_time=(2020, 1, 1, 0, 0, 0))
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            bundle.writestr(entry, content.replace(b"\r\n", b"\n"))
    return archive.getvalue()


def _own_files() -> Iterator[tuple[str, bytes]]:
    package = Path(cfn_rollout.__file__).parent
    for path in (package / "__init__.py", *package.glob("runtime/**/*.py")):
        yield path.relative_to(package.parent).as_posix(), path.read_bytes()


def _crhelper_files() -> Iterator[tuple[str, bytes]]:
    for file in metadata.files("crhelper") or []:
        if file.parts[0] == "crhelper" and file.suffix == ".py":
            yield file.as_posix(), file.read_binary()
        elif file.name in ("LICENSE", "NOTICE"):
            yield f"crhelper/{file.name}", file.read_binary()


def _models() -> Iterator[tuple[str, bytes]]:
    for service, names in modelled_operations().items():
        model = aws.service_model(service)
        operations = {name: model["operations"][name] for name in names}
        shapes: dict[str, Any] = {}
        pending = list(_shape_names(operations))
        while pending:
            if (name := pending.pop()) not in shapes:
                shapes[name] = model["shapes"][name]
                pending += _shape_names(shapes[name])
        trimmed = _without_docs({**model, "operations": operations, "shapes": shapes})
        folder = f"cfn_rollout/runtime/{aws.BUNDLED_MODELS.name}/{service}/{model['metadata']['apiVersion']}"
        yield f"{folder}/service-2.json", compact(trimmed).encode()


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
