"""`plan` as an approval gate: its first line names all that disturbs, and exit status 0 means that nothing does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.templates.reading import read_template
from support.account import Account
from support.capacity import group, in_service, scale
from support.histories import effort
from support.linting import edited
from support.planning import planned, run_plan
from support.templates import CASES, GROUP, MIME, NODE_ROLE, ROOT, job, job_resource, own_group, resource, stack

KINDS = ("roll", "replace", "shrink", "upgrade", "retire")


def fleet(minor="1.32", name="web", sizes=(1, 3, 20), image="a", taint=None, settings=(), version=None):
    network = {"SubnetIds": ["subnet-0aaaaaaa", "subnet-0bbbbbbb"]}
    taints = taint and [{"Key": "pool", "Effect": taint}]
    template = group(
        name, sizes=sizes, settings=None if settings is None else dict(settings), Taints=taints, Version=version
    )
    template["Resources"] |= {
        "Cluster": resource(
            "AWS::EKS::Cluster", Name="prod", Version=minor, RoleArn=NODE_ROLE, ResourcesVpcConfig=network
        ),
        "Job": job_resource(image, Retention={"KeepLast": 1}),
    }
    return edited(template, "Nodes", ClusterName={"Ref": "Cluster"})


@pytest.fixture
def deployed(aws):
    del aws.eks.clusters["prod"]
    aws.ok(fleet())
    scale(aws, 14)


@pytest.mark.parametrize(
    ("edit", "kinds", "words"),
    [
        ({}, [], ["No nodes will roll. 0 new revisions, 0 retired.\n"]),
        ({"sizes": (1, 3, 30)}, [], ["No nodes will roll."]),
        (
            {"minor": "1.33"},
            ["upgrade"],
            ["The control plane of prod goes from 1.32 to 1.33.", "leaves prod/web on 1.32"],
        ),
        ({"sizes": (1, 2, 20)}, ["shrink"], ["1 node group will shrink, from 14 to 2 nodes."]),
        (
            {"name": "next"},
            ["replace"],
            ["replaced by prod/next: from 14 to 14 nodes", "NodegroupName cannot change in place"],
        ),
        ({"name": "next", "settings": {"OnReplacement": "DRAIN"}}, ["replace"], ["a batch at a time"]),
        ({"name": "next", "settings": None}, ["replace", "shrink"], ["from 14 to 3 nodes", "drained at once"]),
        ({"taint": "NO_EXECUTE"}, ["roll"], ["will evict pods"]),
        ({"image": "b"}, ["retire"], ["1 new revision, 1 retired."]),
    ],
)
@pytest.mark.sampled
@pytest.mark.slow
def test_each_disturbance_is_named_and_gated(aws, deployed, edit, kinds, words):
    template = fleet(**edit)
    result = run_plan(aws, template, "--detailed-exitcode")
    assert [each for each in words if each not in result.output] == []
    assert ("No nodes will roll" in result.output) == (set(kinds) <= {"retire"})
    assert result.exit_code == (3 if kinds else 0)
    others = ",".join(kind for kind in KINDS if kind not in kinds)
    assert [run_plan(aws, template, "--gate", each).exit_code for each in (others, *kinds)] == [0, *[3] * len(kinds)]


def test_an_unknown_kind_is_refused(aws):
    assert run_plan(aws, job(), "--gate", "rolls").exit_code == 2


def test_a_group_from_elsewhere_that_is_taken_over(aws):
    aws.add_group(None)
    report = planned(aws, group("next", settings={"Replaces": "web"}))
    assert (report["nodegroups"][GROUP]["replaced_by"], report["disturbs"]) == ("prod/next", ["replace"])


def test_a_replacement_without_a_name_gives_the_property_and_both_groups(aws):
    aws.ok(group(None, settings={}))
    groups = planned(aws, group(None, settings={}, CapacityType="SPOT"))["nodegroups"]
    (old,) = (each for each in groups.values() if each["verdict"] == "will be replaced")
    assert old["reasons"][0] == "CapacityType cannot change in place"
    assert groups[old["replaced_by"]]["nodes"] == 3


def test_an_unchanged_template_shows_where_a_group_differs(aws):
    template = group(settings={}, Version="1.32", Labels={"tier": "blue", "team": "a"})
    aws.ok(template)
    assert run_plan(aws, template).output.startswith("No nodes will roll.\n\nNot checked")
    aws.configure_by_hand(
        labels={"addOrUpdateLabels": {"tier": "red", "extra": "1"}, "removeLabels": ["team"]},
        scalingConfig={"maxSize": 40, "desiredSize": 9},
    )
    aws.roll_by_hand(version="1.33")
    aws.wait(200)
    assert sorted(planned(aws, template)["nodegroups"][GROUP]["differences"]) == [
        "Labels.extra is only on the group",
        "Labels.team is only in the template",
        "Labels.tier has another value",
        "ScalingConfig.MaxSize is 40, and the template says 20",
        "Version is 1.33, and the template says 1.32",
    ]
    assert run_plan(aws, template, "--detailed-exitcode").exit_code == 0


def test_a_fleets_patch_gives_the_order_and_the_total(aws):
    template = read_template(ROOT / "docs/examples/canary.yaml")
    aws.ok(template)
    aws.parameters.values[
        "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/release_version"
    ] = "1.33.9-20270101"
    output = run_plan(aws, template, "-p", "Patch=next").output
    assert "Node groups, in this order: about 1 h 2" in output
    assert output.index("prod/canary") < output.index("prod/web  will roll: 2 nodes, about 25 min, after 5")
    assert "link" not in output


def test_time_is_mentioned_when_it_is_short(aws):
    sizes = {"MinSize": 1, "MaxSize": 30, "DesiredSize": 20}
    aws.ok(own_group("a", ScalingConfig=sizes))
    assert "give it 2 hours" in run_plan(aws, own_group("b", ScalingConfig=sizes)).output


def test_a_stack_without_groups(aws):
    assert planned(aws, stack(Topic=resource("AWS::SNS::Topic")))["verdict"] == "Nothing that runs is disturbed."


def test_between_the_macro_and_what_expand_wrote(aws):
    written = group(settings={})
    for before, after in ((written, expand(written).template), (expand(written).template, written)):
        aws.ok(before)
        assert planned(aws, after)["verdict"] == "No nodes will roll."


def test_only_the_field_that_changes_is_listed(aws):
    def template(image):
        return edited(own_group(), "Template", LaunchTemplateData={"ImageId": image, "UserData": {"Fn::Base64": MIME}})

    aws.ok(template("ami-0aaaaaaaaaaaaaaaa"))
    assert planned(aws, template("ami-0bbbbbbbbbbbbbbbb"))["nodegroups"][GROUP]["reasons"][0].endswith(
        "1 to 2 (ImageId)"
    )


@pytest.mark.parametrize("secret", ["status", "verdict", "web", "will not roll"])
def test_a_secret_that_is_one_of_our_words(aws, secret):
    template = {**group(settings={}), "Parameters": {"Secret": {"Type": "String", "NoEcho": True, "Default": secret}}}
    aws.ok(template)
    assert run_plan(aws, template, "--detailed-exitcode").exit_code == 0
    assert json.loads(run_plan(aws, template, "--json").stdout)["status"] == "UPDATE_COMPLETE"


def test_compute_environments(aws):
    before = edited(read_template(CASES / "environment-subnet-1.yaml"), "Compute", ServiceRole=None)
    after = edited(read_template(CASES / "environment-subnet-2.yaml"), "Compute", ServiceRole=None)
    aws.ok(before)
    edits = (before, after, edited(before, "Compute", Tags={"a": "b"}), job())
    assert [planned(aws, each)["disturbs"] for each in edits] == [[], ["roll"], ["replace"], ["replace"]]


def test_a_revision_that_only_the_deploy_can_tell_may_retire_one(aws):
    aws.parameters.values["/image"] = "a"
    for retention, kinds in (({"KeepLast": 1}, ["retire"]), (None, [])):
        template = job("{{resolve:ssm:/image}}", Retention=retention)
        aws.ok(template)
        assert planned(aws, template)["disturbs"] == kinds


def test_adopting_with_new_sizes_a_group_that_the_last_deploy_left_alone(aws):
    del aws.eks.clusters["prod"]
    for image in "abc":
        aws.ok(fleet(settings=None, image=image))
    scale(aws, 14)
    template = fleet(image="c", sizes=(1, 3, 30), version="1.32")
    assert planned(aws, template)["failures"] == []
    aws.ok(template)
    assert len(aws.eks.nodes("prod/web")) == 14


EDITS = st.fixed_dictionaries(
    {},
    optional={
        "minor": st.just("1.33"),
        "name": st.sampled_from(["web", "next"]),
        "sizes": st.sampled_from([(1, 3, 20), (1, 3, 5), (1, 2, 20), (1, 9, 30), (0, 3, 20)]),
        "image": st.sampled_from("ab"),
        "taint": st.sampled_from([None, "NO_SCHEDULE"]),
        "settings": st.sampled_from([None, (), {"OnReplacement": "DRAIN"}]),
        "version": st.sampled_from(["1.32", "1.33"]),
    },
)


@pytest.mark.slow
def test_the_plan_names_exactly_what_the_deploy_disturbs(request):
    @effort(request, 4)
    @given(
        st.sampled_from([None, ()]), st.lists(st.tuples(EDITS, st.sampled_from([None, 2, 8])), min_size=2, max_size=4)
    )
    def history(settings, steps):
        with Account() as aws:
            del aws.eks.clusters["prod"]
            design = {"settings": settings}
            aws.ok(fleet(**design))
            for edit, size in steps:
                (name,) = aws.eks.group_names
                if size:
                    aws.eks.autoscale(name, size, at_once=True)
                aws.wait(60)
                template, since, rolls = fleet(**design | edit), aws.clock.now(), aws.rolls
                minor, active = aws.eks.cluster("prod").version, set(aws.active())
                report = planned(aws, template)
                status = aws.deploy(template).status
                aws.settle()
                aws.wait(900)
                assert bool(report["failures"]) == (status != "UPDATE_COMPLETE"), (report, aws.failures())
                if report["failures"]:
                    return
                design, counts = design | edit, in_service(aws, since)
                happened = {
                    "roll": any(roll.group == name for roll in aws.eks.rolls[rolls:]),
                    "replace": name not in aws.eks.group_names,
                    "shrink": counts[-1] < counts[0],
                    "upgrade": aws.eks.cluster("prod").version != minor,
                    "retire": bool(active - set(aws.active())),
                }
                assert report["disturbs"] == [kind for kind in KINDS if happened[kind]], report
                assert report["disturbs"] or min(counts) == counts[0]

    history()
