"""The package's own service models, and what must not depend on the installed botocore's."""

import copy
import json
import zipfile
from io import BytesIO
from pathlib import Path
from unittest import mock

import botocore.session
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


def test_the_zip_knows_where_a_service_is_offered():
    regions = json.loads(zipfile.ZipFile(BytesIO(bundle.build())).read("cfn_rollout/runtime/models/regions.json"))
    assert "us-east-1" in regions["pipes"]


def test_the_zip_carries_botocores_notice():
    archive = zipfile.ZipFile(BytesIO(bundle.build()))
    assert b"Amazon.com" in archive.read("cfn_rollout/runtime/models/NOTICE")
    assert b"Apache License" in archive.read("cfn_rollout/runtime/models/LICENSE.txt")


@pytest.mark.parametrize("make_session", [aws._session.__wrapped__, service_models.full_session])
def test_a_botocore_that_is_older_than_a_service_can_call_it(make_session, tmp_path):
    for path in Path(Loader.BUILTIN_DATA_PATH).iterdir():
        if path.name != "eventbridgev2":
            (tmp_path / path.name).symlink_to(path)
    with mock.patch.object(Loader, "BUILTIN_DATA_PATH", str(tmp_path)):
        assert "eventbridgev2" not in botocore.session.get_session().get_available_services()
        client = make_session().create_client(
            "eventbridgev2", "eu-west-1", aws_access_key_id="a", aws_secret_access_key="b"
        )
    assert client.meta.endpoint_url == "https://eventsv2.eu-west-1.amazonaws.com"


def test_an_older_botocore_hides_no_field_from_the_commands():
    older = copy.deepcopy(Loader().load_service_model("eks", "service-2"))
    del older["shapes"]["NodegroupUpdateConfig"]["members"]["updateStrategy"]
    with mock.patch.object(Loader, "load_service_model", return_value=older):
        model = service_models.full_session().get_service_model("eks")
    assert "updateStrategy" in model.shape_for("NodegroupUpdateConfig").members
    assert "ListNodegroups" in model.operation_names
