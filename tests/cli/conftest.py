import json

import pytest
from click.testing import CliRunner

from cfn_rollout.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder, after writing `files` there."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, files=None, **options):
        for name, content in (files or {}).items():
            text = json.dumps(content, indent=1) if isinstance(content, dict) else content
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)

    return invoke
