"""Pods in `rehearse`, `plan` and `check`."""

import copy
import json

import boto3
import pytest

from cfn_rollout.live.read_only import WriteRefused, read_only
from cfn_rollout.rehearse import pods as rehearsed_pods
from cfn_rollout.sandbox.services.base import ServiceError
from support import pods
from support.capacity import group
from support.planning import planned, run_plan
from support.pods import budget, deployment
from support.templates import CASES

HEALTHY, SINGLE = (json.loads((CASES / f"pods-{name}.json").read_bytes()) for name in ("healthy", "single-replica"))
LEDGER = [deployment("ledger", 1), budget("ledger", minAvailable=1)]


def web(name="web", release="1.33.9-20261201", **settings):
    return group(name, settings={"Hours": 3, "WatchPods": True, "ReleaseVersion": release, **settings})


PATCHED = web(release="1.33.9-20300101")


@pytest.fixture
def rehearse(run):
    def invoke(listing, first, second, *options):
        files = {"1.json": first, "2.json": second, "pods.json": listing}
        return run("rehearse", "1.json", "2.json", "--pods", "pods.json", *options, files=files)

    return invoke


def edited(listing, kind, edit):
    listing = copy.deepcopy(listing)
    for each in (each for each in listing["items"] if each["kind"] == kind):
        edit(each)
    return listing


def test_a_watched_roll_is_refused_by_name(rehearse):
    result = rehearse(SINGLE, web(), PATCHED)
    assert result.exit_code == 1
    assert "The disruption budget default/ledger-budget never lets the pod default/ledger-" in result.output


def test_a_budget_blocks_a_roll_that_nobody_watches(rehearse):
    first, second = (group(ReleaseVersion=each) for each in ("1.33.9-20261201", "1.33.9-20300101"))
    (roll, *_) = json.loads(rehearse(SINGLE, first, second, "--json").stdout)["rolls"]
    # The ledger is on the second node.
    assert (roll["error"], round((roll["ended"] - roll["started"]) / 60)) == ("PodEvictionFailure", 30)


def test_an_evicting_drain_draws_the_ready_pods_and_names_the_deleted_group(rehearse):
    result = rehearse(HEALTHY, web(), web("next"))
    assert result.exit_code == 0
    assert "     prod/web is deleted.\n" in result.output
    (row,) = [line for line in result.output.splitlines() if line.startswith("  Ready pods")]
    assert row.endswith("6 at first, 5 at the fewest, 6 at the end")


def test_a_drain_that_nobody_watches_names_the_pods_that_it_ends_against_their_budgets(rehearse):
    output = rehearse(SINGLE, web(WatchPods=False), web("next", WatchPods=False)).output
    assert "Ended against a disruption budget: default/ledger-" in output


def test_labels_that_only_real_nodes_have_hold_no_pod_back(rehearse):
    selector = {"kubernetes.io/os": "linux", "topology.kubernetes.io/zone": "eu-west-1a"}
    listing = edited(HEALTHY, "Pod", lambda pod: pod["spec"].update(nodeSelector=selector))
    assert rehearse(listing, web(), web("next")).exit_code == 0


def test_a_group_whose_name_cloudformation_makes_up_gets_its_pods(rehearse):
    named = {"eks.amazonaws.com/nodegroup": "Nodes-k3JhX8s2Lq0a"}
    listing = edited(HEALTHY, "Node", lambda node: node["metadata"]["labels"].update(named))
    listing = edited(listing, "Pod", lambda pod: pod["spec"].update(nodeSelector=named))
    first, second = web(None), web(None)
    second["Resources"]["Nodes"]["Properties"]["InstanceTypes"] = ["m7i.large"]
    assert "can run only on the old group" in rehearse(listing, first, second).output


def test_names_stay_text(rehearse):
    listing = edited(SINGLE, "PodDisruptionBudget", lambda each: each["metadata"].update(name="[red]x\x1b[2J"))
    output = rehearse(listing, web(), PATCHED).output
    assert "default/[red]x" in output
    assert "\x1b" not in output


def test_a_file_as_powershell_saves_it_reads_alike(rehearse):
    saved = json.dumps(SINGLE, indent=4).replace("\n", "\r\n").encode("utf-16")
    assert "default/ledger-budget never lets" in rehearse(saved, web(), PATCHED).output


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        ("", "not JSON"),
        ("NAME   READY\nweb-0  1/1\n", "not JSON"),
        (web(), "not a list of Kubernetes objects"),
        ({"items": [1]}, "a field has another type"),
        ({"items": [{"kind": "Node"}]}, "it lacks the field 'metadata'"),
        ({"items": [each for each in SINGLE["items"] if each["kind"] != "Node"]}, "it lists no nodes"),
        (edited(SINGLE, "Pod", lambda pod: pod["spec"].update(tolerations=5)), "a field has another type"),
        (edited(SINGLE, "PodDisruptionBudget", lambda each: each["spec"].update(minAvailable=[])), "another type"),
    ],
    ids=range(8),
)
def test_a_file_that_is_something_else(rehearse, listing, cause):
    result = rehearse(listing, web(), PATCHED)
    assert result.exit_code == 2
    assert cause in result.output
    assert "Make it with: kubectl get nodes,pods,pdb" in result.output


def test_a_file_past_the_limit(rehearse, monkeypatch):
    monkeypatch.setattr(rehearsed_pods, "LARGEST_FILE", 2 * 1024**2)
    assert "larger than the limit of 2 MB" in rehearse(" " * 2 * 1024**2 + "{}", web(), PATCHED).output


def test_a_file_of_other_groups_is_refused(rehearse):
    result = rehearse(SINGLE, web("api"), web("api"))
    assert result.exit_code == 2
    assert "the file has nodes of no group of the rehearsal. It has web, and the rehearsal prod/api." in result.output


def test_without_the_file_there_is_no_agent(run):
    result = run("rehearse", "1.json", "2.json", files={"1.json": web(), "2.json": PATCHED})
    assert result.exit_code == 1
    assert "To stand for one: --pods FILE" in result.output


@pytest.mark.parametrize("template", [PATCHED, web("next")], ids=["roll", "drain"])
def test_plan_names_what_would_block_and_only_reads(aws, template):
    aws.ok(web())
    cluster = pods.connect(aws, LEDGER)
    plan = planned(aws, template)
    (blocker,) = plan["nodegroups"]["prod/web"]["blockers"]
    assert (blocker["budgets"], blocker["is_permanent"]) == (["default/ledger"], True)
    assert "default/ledger never lets" in plan["failures"][0]
    assert f"default/ledger: {blocker['pod']}, for good" in run_plan(aws, template).output
    assert {each.method for each in cluster.api.requests} == {"GET"}
    assert aws.rolled_back(template).startswith(plan["failures"][0].partition(": ")[2])


@pytest.mark.slow
def test_plan_of_an_evicting_drain_agrees_with_the_deploy(aws):
    aws.ok(web())
    pods.connect(aws, pods.ordinary_cluster())
    plan = planned(aws, web("next"))
    old = plan["nodegroups"]["prod/web"]
    assert (plan["status"], old["drains"], old["blockers"], old["nodes_after"]) == ("UPDATE_COMPLETE", True, [], 3)
    aws.ok(web("next"))
    assert plan["nodegroups"]["prod/next"]["warnings"] == [aws.attributes("NodesRollout")["Warnings"]]


def test_plan_fails_as_the_deploy_would_without_an_agent(aws):
    aws.ok(web())
    assert "has no agent" in planned(aws, PATCHED)["failures"][0]


def test_plan_goes_on_if_it_may_not_ask(aws):
    aws.ok(web())
    aws.fail_calls("Invoke", ServiceError("AccessDeniedException", "No", 403))
    plan = planned(aws, PATCHED)
    assert plan["failures"] == []
    assert "lambda:InvokeFunction on cfn-rollout-prod:read" in plan["not_checked"][-1]


def test_plan_asks_nothing_if_nothing_would_move(aws):
    aws.ok(web())
    assert planned(aws, web(Triggers="new"))["failures"] == aws.calls("Invoke") == []


@pytest.mark.parametrize("function", ["cfn-rollout-prod:evict", "cfn-rollout-prod", "other:read"])
def test_the_read_only_client_invokes_nothing_else(aws, function):
    with pytest.raises(WriteRefused):
        read_only(boto3.client)("lambda").invoke(FunctionName=function)


def test_check_says_that_a_watched_drain_does_not_give_way(run):
    def large(name):
        return group(name, sizes=(1, 20, 20), settings={"Hours": 1, "WatchPods": True})

    output = run("check", "2.json", "--previous", "1.json", files={"1.json": large("a"), "2.json": large("b")}).output
    assert "With WatchPods the deploy is then refused." in output
