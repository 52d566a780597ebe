"""What a release stored must open whole in every later one. Never edit a file here: add the next beside it."""

import base64
import dataclasses
import json
import typing
import zlib
from pathlib import Path

import pytest

from cfn_rollout.runtime import codec
from cfn_rollout.runtime.handler import RESOURCES
from cfn_rollout.runtime.job_definition import ownership, properties
from cfn_rollout.runtime.job_definition.holder_search import Search
from cfn_rollout.runtime.nodegroup.baseline import held_values
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement.tags import DrainTag, sources_of, sources_tag
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update.gate.record import GateRecord
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.protocol import waiter
from cfn_rollout.runtime.protocol.event import Event
from support.templates import job, update

HERE = Path(__file__).parent
# With these, 0.2.0 guessed what had passed a gate. The record tells that.
GUESSES = {"owes_bake", "unproven_since", "template_is_new"}
# With this, 0.3.0 remembered that its role lacked a right.
GUESSES |= {"can_count_nodes"}


@pytest.fixture(params=sorted(HERE.glob("*.json")), ids=lambda path: path.stem)
def stored(request):
    return json.loads(request.param.read_text())


def holds(loaded, original):
    """A later release may add fields, and nothing else."""
    if isinstance(original, dict):
        return all(key in loaded and holds(loaded[key], original[key]) for key in original.keys() - GUESSES)
    if isinstance(original, list):
        return len(loaded) == len(original) and all(map(holds, loaded, original))
    return loaded == original


def test_revision_tags_the_input_hash_and_the_made_up_name(stored):
    entry = stored["revision"]
    given, name = (
        properties.parse(entry["properties"]),
        properties.generated_name(entry["stack_id"], entry["logical_id"]),
    )
    revision = ownership.read(ownership.Revision(entry["arn"], name, 1, entry["tags"]))
    assert ownership.from_arn(entry["arn"]).name == name
    assert revision.origin.owner == ownership.Owner.of(entry["stack_id"], entry["logical_id"])
    assert revision.origin.input == given.input_hash(name)
    assert revision.is_current is True
    assert revision.state.retention == given.retention
    assert ownership.keys_we_set(revision) == ["team"]


def test_physical_ids(stored):
    (held,) = held_values.read(stored["baseline"]["physical_id"])
    given = held_values.parse(stored["baseline"]["properties"])
    assert held.is_for(given) is True
    assert held.values == given.values
    assert held_values.write(held) == stored["baseline"]["physical_id"]
    assert GroupName("prod", "web").physical_id == stored["update_physical_id"]


def unpacked(continuation):
    return json.loads(zlib.decompress(base64.urlsafe_b64decode(continuation.partition(".")[2])))


def test_continuation(stored):
    assert holds(codec.dump(Continuation.decode(stored["continuation"])), unpacked(stored["continuation"]))


@pytest.mark.parametrize("path", sorted(HERE.glob("snapshots/*.txt")), ids=lambda path: path.stem)
def test_snapshot(path):
    text = path.read_text().strip()
    original = json.loads(base64.urlsafe_b64decode(text.split("/", 2)[2]))
    assert holds(codec.dump(Snapshot.decode(text)), original)


def payloads():
    for path in sorted(HERE.glob("*.json")):
        yield from json.loads(path.read_text())["payloads"]
    for path in sorted(HERE.glob("payloads/*.json")):
        yield from json.loads(path.read_text()).values()


def load(raw):
    payload, state_type = waiter.Payload.read(raw, 0), RESOURCES[raw["Request"]["ResourceType"]]().state_type
    return payload, codec.load(state_type, payload.memory.state)


@pytest.mark.parametrize("raw", list(payloads()), ids=lambda raw: raw["Request"]["LogicalResourceId"])
def test_waiter_payloads(raw):
    payload, state = load(raw)
    assert payload.breakdown is None
    assert holds(codec.dump(payload.memory), raw["Memory"])
    assert holds(codec.dump(state), raw["Memory"]["state"])


def test_a_payload_whose_url_is_in_a_secret():
    (raw,) = json.loads((HERE / "payloads/v1-url-secret.json").read_text()).values()
    event, stored = Event.read(raw["Request"]), raw["Request"]["ResponseURLSecret"]
    assert holds(codec.dump(event.url_secret), stored)
    assert (event.key, event.signed_at) == (stored["request_key"], raw["Memory"]["began"])


def handed_over():
    return [text for raw in payloads() if (text := raw["Request"]["ResourceProperties"].get("Continues"))]


@pytest.mark.parametrize("text", handed_over(), ids=lambda text: text[-8:])
def test_continuations_in_payloads(text):
    assert holds(codec.dump(Continuation.decode(text)), unpacked(text))


def classes_in_type(hint):
    if dataclasses.is_dataclass(hint):
        yield hint
    for inner in typing.get_type_hints(hint).values() if dataclasses.is_dataclass(hint) else typing.get_args(hint):
        yield from classes_in_type(inner)


def classes_in_value(value):
    if dataclasses.is_dataclass(value):
        yield type(value)
        value = tuple(vars(value).values())
    for inner in value if isinstance(value, tuple) else ():
        yield from classes_in_value(inner)


def test_every_class_that_a_payload_can_hold_has_a_sample():
    roots = [waiter.Memory, *(make().state_type for make in RESOURCES.values())]
    sampled = {kind for raw in payloads() for kind in classes_in_value(load(raw))}
    assert {kind for root in roots for kind in classes_in_type(root)} - sampled == set()


def test_a_revision_with_newer_tags_is_left_alone(aws):
    aws.ok(job("a"))
    tags = aws.batch.find("report:1").tags
    tags.update({key: value.replace("v=1", "v=99") for key, value in tags.items()})
    aws.ok(job("b", Retention={"KeepLast": 1}))
    assert aws.active() == [1, 2]


def test_a_newer_payload_is_answered_not_guessed_at(aws):
    aws.add_group(None)
    handler = aws.functions.handler
    aws.functions.handler = lambda event, context: handler(
        {**event, "Format": 99} if "Format" in event else event, context
    )
    assert "from a newer provider" in aws.rolled_back(update(Version="1.33"))
    assert aws.rolls == 0


def test_the_record_on_a_group():
    tags = {
        "cfn-rollout:verified": "v=1 gate=bed00d9f deploy=1798761991639 undone=1 "
        "passed=1.33/1.33.9-20261201/ before=1.34/1.34.1-20270101/2"
    }

    record = GateRecord.on(Group.read(GroupName("prod", "web"), {"tags": tags}))

    assert record.passed == {"Version": "1.33", "ReleaseVersion": "1.33.9-20261201", "LaunchTemplateVersion": ""}
    assert record.tag() == tags


def test_the_tag_of_a_drained_group():
    tags = {"cfn-rollout:drained": "v=1 deploy=1798761803680 min=1 max=20 desired=14 unavailable=4 others=0"}
    found = DrainTag.on(Group.read(GroupName("prod", "web"), {"tags": tags}))
    assert (found.min, found.desired, found.max, found.tag()) == (1, 14, 20, tags)


def test_a_baseline_id_with_sizes():
    text = "baseline/v1/dc37d983268ca627/ba8dfcf7/-/-/-/31218a0fc3b577ad/ba8dfcf7/-/-/-/|1|20|3|4||1|20|3|4|"
    held = held_values.read(text)
    assert held[0].sizes == {"MinSize": "1", "MaxSize": "20", "DesiredSize": "3", "MaxUnavailable": "4"}
    assert held_values.write(*held) == text


@pytest.mark.parametrize("path", sorted(HERE.glob("searches/*.json")), ids=lambda path: path.stem)
def test_a_shared_search_for_holders(path):
    raw = json.loads(path.read_text())
    assert waiter.SEARCH_KEY in raw
    assert holds(codec.dump(codec.load(Search, raw["Search"])), raw["Search"])


def test_the_tags_of_a_drain_that_names_its_target():
    drained = "v=1 deploy=1798761803680 min=1 max=20 desired=14 unavailable=4 others=0 "
    drained += "target=web-2 lacking=2 temporary=1 unfinished=1"
    tags = {"cfn-rollout:drained": drained, "cfn-rollout:sources": "v=1 names=blue/legacy"}
    group = Group.read(GroupName("prod", "web"), {"tags": tags})

    assert (DrainTag.on(group).target, sources_of(group)) == (
        "web-2",
        [GroupName("prod", "blue"), GroupName("prod", "legacy")],
    )
    assert DrainTag.on(group).tag() | sources_tag(sources_of(group)) == tags
