"""The probes, in the sandbox: with its defaults each confirms its row, and flipping a reading refutes it."""

import dataclasses
import functools
import json
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from integ.probes import recorder, run
from integ.probes.evidence import Evidence
from integ.probes.target import NotProbed, Target

from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from cfn_rollout.sandbox.services.base import ACCOUNT
from support.iam import Guard

ROWS = run.rows()
# A reading that shows only beside another.
BESIDE = {"retry_signs_url_anew": {"retry_reuses_request_id": True}}


class SandboxTarget(Target):
    """The same calls and the same recorder. Only deploying, waiting and the bucket are the sandbox's own."""

    bucket = "unused"

    def __init__(self, box, cleanup):
        super().__init__(
            cleanup, "probe", ("1.32", "1.33"), lambda minor: [f"{minor}.8-20261101", f"{minor}.9-20261201"]
        )
        self.box, self.records = box, []
        self.now, self.sleep = box.clock.now, box.wait

    def delete(self, name):
        self.box.delete(self.name(name))

    def requests(self, name):
        return [each for each in self.records if f"/{self.name(name)}/" in each["event"]["StackId"]]

    def template_url(self, resources):
        raise NotProbed("the sandbox reads nested templates only from disk.")

    def _deploy(self, name, template, is_new, disable_rollback, tags):
        status = self.box.deploy(template, name, tags=tags, disable_rollback=disable_rollback).status
        self.sleep(self.box.world.behaviour.stack_reads_lag_for + 1)
        return status


def create_version(templates, form):
    """Only the probes make this call. EC2's form spells a nested field as A.B.C."""
    request = {}
    for name, value in form.items():
        *path, last = name.split(".")
        functools.reduce(lambda parent, key: parent.setdefault(key, {}), path, request)[last] = value
    number = templates.add_version(request["LaunchTemplateId"], request["LaunchTemplateData"])
    return {"LaunchTemplateVersion": {"VersionNumber": number}}


@contextmanager
def sandbox_target(**behaviour):
    with Sandbox(AwsBehaviour(**behaviour)) as box, ExitStack() as cleanup:
        Guard(box)
        box.types["Custom::Probe"], box.functions.handler = box.custom, recorder.handler
        box.eks.roll_seconds = lambda _: 5
        box.launch_templates.create_launch_template_version = functools.partial(create_version, box.launch_templates)
        target = SandboxTarget(box, cleanup)
        # A new client for each request would take most of this file's time.
        with mock.patch.multiple(recorder, save=target.records.append, boto3=target):
            yield target


def test_the_first_probe_is_the_one_that_the_baseline_rests_on():
    assert ROWS[0].probe == "native_compares_templates"


def test_every_probe_has_a_row():
    written = {name for family in run.FAMILIES for name in vars(family) if not name.startswith("_")}
    assert written == {row.probe for row in ROWS} - {None}


@pytest.mark.slow
def test_the_sandboxs_defaults_confirm_every_row_and_nothing_is_left(tmp_path):
    with sandbox_target() as target:
        evidence = Evidence(target.session)
        results = list(run.probe(target))
        evidence.save(tmp_path, requests=target.records)
    unconfirmed = {each.probe: str(each) for each in results if each.probe and each.verdict != run.CONFIRMED}
    assert list(unconfirmed) == ["dropped_nested_stack_is_deleting"], unconfirmed
    assert {stack.status for stack in target.box.stacks} == {"DELETE_COMPLETE"}
    assert [each for listed in target.box.batch.revisions.values() for each in listed if each.active] == []
    saved = "".join(path.read_text() for path in tmp_path.iterdir())
    assert "eks:UpdateNodegroupVersion" in saved
    assert "(removed) X-Amz-Date=" in saved
    for secret in (ACCOUNT, "X-Amz-Signature", "127.0.0.1"):
        assert secret in json.dumps(target.records, default=str)
        assert secret not in saved


@pytest.mark.parametrize("row", [row for row in ROWS if row.probe and row.reading], ids=lambda row: row.reading)
@pytest.mark.sampled
def test_flipping_a_reading_refutes_its_row(row):
    default = next(field.default for field in dataclasses.fields(AwsBehaviour) if field.name == row.reading)
    flipped = not default if isinstance(default, bool) else 90
    with sandbox_target(**{row.reading: flipped}, **BESIDE.get(row.reading, {})) as target:
        (result,) = run.probe(target, [row.probe])
    assert result.verdict == run.REFUTED, result
