"""Words that were added to the revision tags. Never edit a sample: add the next beside it."""

import json
from pathlib import Path

import pytest

from cfn_rollout.runtime.job_definition import ownership, retention
from support.job_model import Job, Operator
from support.released import V0_1

FILES = sorted((Path(__file__).parent / "tags").iterdir())
SAMPLES = {word: sample for path in FILES for word, sample in json.loads(path.read_text()).items()}


def read(word, module=ownership):
    sample = SAMPLES[word]
    named = module.from_arn(sample["arn"])
    return module.read(module.Revision(named.arn, named.name, named.number, sample["tags"]))


def test_the_heir_governs_the_revision():
    new = ownership.Owner.of(SAMPLES["heir"]["stack_id"], "New").resource
    both = [read("heir"), read("reused")]
    assert retention.histories(both) == {new: both}


def test_only_the_reused_revision_counts_as_reused():
    assert read("reused").origin.is_reused
    assert not read("heir").origin.is_reused


@pytest.mark.parametrize("word", SAMPLES)
def test_the_tags_open_whole(word):
    revision = read(word)
    assert (revision.origin.tag() | revision.state.tag()).items() <= SAMPLES[word]["tags"].items()


@pytest.mark.parametrize(("word", "standing"), [("heir", "released"), ("reused", "held")])
def test_the_released_code_reads_the_tags(word, standing):
    revision = read(word, V0_1.module("cfn_rollout.runtime.job_definition.ownership"))
    assert revision.origin.owner.stack == SAMPLES[word]["stack_id"].rpartition("/")[2]
    assert revision.state.standing == standing
    assert revision.state.retention.keep_for_days == 30


def test_the_released_provider_still_retires_such_revisions(aws):
    operator = Operator(aws)
    for jobs in ({"Old": Job()}, {"New": Job(image="b", retain=("DeletionPolicy",))}, {}, {"New": Job(image="b")}):
        operator.deploy(jobs)
    assert "heir=" in aws.batch.find("report:1").tags[ownership.STATE_TAG]
    assert "reused=" in aws.batch.find("report:2").tags[ownership.ORIGIN_TAG]
    aws.install_released(V0_1)
    operator.deploy({"New": Job(image="c", retention={"KeepLast": 1})})
    assert aws.active() == [3]
