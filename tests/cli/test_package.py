import subprocess
import sys
import zipfile

import pytest
from cfnlint import ManualArgs, lint

from cfn_rollout.deploy import bundle, template
from support.templates import ROOT


def test_the_zip_is_small_and_the_same_each_time(run, tmp_path):
    assert [run("package", "--out", out).exit_code for out in "ab"] == [0, 0]
    first, second = ((tmp_path / out / "provider.zip").read_bytes() for out in "ab")
    assert first == second
    assert len(first) < 2_000_000
    assert (tmp_path / "a/provider.yaml").read_text() == template.as_yaml()


@pytest.mark.parametrize("region", ["us-east-1", "cn-north-1", "us-gov-west-1"])
def test_the_template_passes_cfn_lint(region):
    assert lint(template.as_yaml(), config=ManualArgs(regions=[region])) == []


def test_only_the_place_of_the_code_is_required():
    assert [name for name, each in template.PARAMETERS.items() if "Default" not in each] == ["CodeBucket", "CodeKey"]


def test_the_zip_needs_only_what_lambda_has_and_uses_its_own_models(tmp_path):
    (tmp_path / "provider.zip").write_bytes(bundle.build())
    zipfile.ZipFile(tmp_path / "provider.zip").extractall(tmp_path)
    script = """
import sys
import boto3, urllib3
lambda_has = set(sys.modules)
from cfn_rollout.runtime import aws
from cfn_rollout.runtime import handler
for make in handler.RESOURCES.values():
    make()
files = [getattr(sys.modules[name], "__file__", None) or "" for name in sys.modules.keys() - lambda_has]
outside = [file for file in files if "site-packages" in file or "provider/" in file]
print(outside, len(aws.service_model("batch")["operations"]))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[] 8\n"


def test_the_constructs_folder_does_not_hide_cdks_package():
    found = subprocess.check_output([sys.executable, "-c", "import constructs; print(constructs.__file__)"], cwd=ROOT)
    assert b"site-packages" in found


def test_a_folder_that_cannot_be_written_is_named(run):
    result = run("package", "--out", "file/sub", files={"file": "x"})
    assert result.exit_code == 2
    assert "file/sub" in result.output
