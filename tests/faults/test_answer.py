"""The answer's PUT."""

import json
import time

import pytest

from cfn_rollout.runtime.protocol.answer import Delivery, Verdict, deliver
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.sandbox.cloudformation.types.custom import Custom
from support.account import Account
from support.https import bucket
from support.templates import job

SUCCESS = Verdict("SUCCESS", "id")


@pytest.fixture
def put(tmp_path, monkeypatch, capsys):
    def send(script, verdict=SUCCESS, seconds=20, trusted=True):
        with bucket(tmp_path, script) as server:
            if trusted:
                monkeypatch.setenv("SSL_CERT_FILE", server.ca)
            request = {"RequestType": "Create", "RequestId": "r", "StackId": "s", "LogicalResourceId": "L" * 255}
            event = Event.read({**request, "ResponseURL": f"{server.url}/a%3Ab%7Cc?X-Amz-Signature=se%2Fcret"})
            delivery = deliver(event, verdict, time.time() + seconds)
        assert "X-Amz-Signature" not in "".join(capsys.readouterr())
        return delivery, server.puts

    return send


def test_the_signed_url_and_headers_arrive_unchanged(put):
    delivery, (only,) = put([])
    assert delivery == Delivery.ACCEPTED
    assert only.path == "/a%3Ab%7Cc?X-Amz-Signature=se%2Fcret"
    assert only.headers["Content-Type"] == ""


@pytest.mark.parametrize(
    ("script", "delivery", "count"),
    [
        ([403], Delivery.REFUSED, 1),
        ([500, 503], Delivery.ACCEPTED, 3),
        (["reset"], Delivery.ACCEPTED, 2),
        ([500] * 9, Delivery.UNREACHABLE, 4),
    ],
    ids=str,
)
def test_faults(put, script, delivery, count):
    outcome, puts = put(script)
    assert outcome == delivery
    assert len(puts) == count
    assert len({each.body for each in puts}) == 1


@pytest.mark.slow
def test_a_stall_is_cut_off_and_tried_again(put):
    delivery, puts = put(["stall"], seconds=8)
    assert delivery == Delivery.ACCEPTED
    assert len(puts) == 2


def test_a_server_that_always_stalls_is_given_up_on(put):
    assert put(["stall"] * 9, seconds=1)[0] is Delivery.UNREACHABLE


@pytest.mark.slow
def test_an_untrusted_server_gets_nothing(put):
    assert put([], trusted=False) == (Delivery.UNREACHABLE, [])


@pytest.mark.parametrize("filler", ["x", "ß", "🙂", '"', "\x00", "\ud800"], ids=ascii)
def test_an_oversized_reason_keeps_its_start(put, filler):
    _, (only,) = put([], Verdict("FAILED", "p" * 1024, "Cause first. " + filler * 5000))
    assert 4080 < len(only.body) <= 4096
    assert json.loads(only.body)["Reason"].startswith("Cause first. " + filler)


def test_oversized_attributes_fail_readably(put):
    _, (only,) = put([], Verdict("SUCCESS", "id", attributes={"A": "x" * 5000}))
    assert json.loads(only.body)["Status"] == "FAILED"
    assert len(only.body) < 4096


def test_through_an_outage_the_waiter_delivers_the_same_verdict(monkeypatch):
    receive, outage = Custom.receive, iter(range(20))
    monkeypatch.setattr(
        Custom, "receive", lambda *request: (500, {}, b"") if next(outage, None) is not None else receive(*request)
    )
    with Account() as aws:
        aws.ok(job())
        assert aws.active() == [1]
        assert len(aws.answers("Job")) == 1
        assert len(aws.calls("RegisterJobDefinition")) == 1
