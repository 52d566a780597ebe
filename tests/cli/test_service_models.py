"""The package's own service models, and what must not depend on the installed botocore's."""

import copy
import json
import zipfile
from io import BytesIO
from unittest import mock

import pytest
from botocore.loaders import Loader

from cfn_rollout.deploy import bundle, service_models
from cfn_rollout.runtime import aws


def test_they_are_what_the_pinned_botocore_has_for_the_descriptors():
    files = [path for path in aws.BUNDLED_MODELS.rglob("*") if path.is_file()]
    committed = {path.relative_to(aws.BUNDLED_MODELS).as_posix(): path.read_text() for path in files}
    wanted = service_models.from_botocore()
    stale = [name for name in sorted(committed.keys() | wanted.keys()) if committed.get(name) != wanted.get(name)]
    assert stale == [], "Run: make models"


@pytest.mark.parametrize(("service", "operations"), service_models.modelled_operations().items())
def test_the_zip_has_just_the_descriptors_operations(service, operations):
    archive = zipfile.ZipFile(BytesIO(bundle.build()))
    (name,) = [name for name in archive.namelist() if f"/models/{service}/" in name]
    assert list(json.loads(archive.read(name))["operations"]) == operations


def test_the_zip_carries_botocores_notice():
    archive = zipfile.ZipFile(BytesIO(bundle.build()))
    assert b"Amazon.com" in archive.read("cfn_rollout/runtime/models/NOTICE")
    assert b"Apache License" in archive.read("cfn_rollout/runtime/models/LICENSE.txt")


def test_an_older_botocore_hides_no_field_from_the_commands():
    older = copy.deepcopy(Loader().load_service_model("eks", "service-2"))
    del older["shapes"]["NodegroupUpdateConfig"]["members"]["updateStrategy"]
    with mock.patch.object(Loader, "load_service_model", return_value=older):
        model = service_models.full_session().get_service_model("eks")
    assert "updateStrategy" in model.shape_for("NodegroupUpdateConfig").members
    assert "ListNodegroups" in model.operation_names
