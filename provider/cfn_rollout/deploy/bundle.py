"""The Lambda zip. Its bytes depend on nothing but this package and the pinned crhelper."""

import io
import json
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import cfn_rollout
from cfn_rollout.deploy.service_models import modelled_operations as modelled_operations
from cfn_rollout.runtime import aws
from cfn_rollout.runtime.codec import compact

HANDLER = "cfn_rollout.runtime.handler.handler"
MODELLED_OPERATIONS = modelled_operations()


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
    folder = aws.BUNDLED_MODELS
    inside = f"cfn_rollout/runtime/{folder.name}"
    for name in ("LICENSE.txt", "NOTICE"):
        yield f"{inside}/{name}", (folder / name).read_bytes()
    for path in folder.rglob("*.json"):
        yield f"{inside}/{path.relative_to(folder).as_posix()}", compact(json.loads(path.read_bytes())).encode()
