"""The zip of the provider and of agents."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from cfn_rollout.deploy import bundle


@functools.cache
def zip_path() -> str:
    """A file, not a folder: a folder's asset hash differs between installs."""
    folder = tempfile.mkdtemp(prefix="cfn-rollout-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, "provider.zip")
    path.write_bytes(bundle.build())
    return str(path)
