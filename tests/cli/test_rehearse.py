import json

import pytest
from click.testing import CliRunner

from cfn_rollout.cli import main
from cfn_rollout.rehearse import demo
from support.templates import CASES, job, own_group, stack, update

JOB = (demo.STORIES / "job-rollout.yaml").read_text()
EXISTING = "Nodegroups: [{ClusterName: prod, NodegroupName: web, Version: '1.32'}]"


def test_the_demo_fits_a_screen_and_shows_the_failures(run):
    result = run("demo")
    assert result.exit_code == 0
    assert result.output.count("FAILS with") == 4
    assert result.output.count("works with") == 5
    assert len(result.output.splitlines()) <= 43
    assert "14 nodes, and then 3." in result.output
    assert "14 nodes, and then 14." in result.output
    assert "the alarm shop-errors fires during the bake. Only prod/canary was touched." in result.output
    assert "prod/canary bakes for 30 min, then prod/web and prod/workers get" in result.output
    assert "3 h 0 min" in result.output
    assert "The disruption budget shop/ledger never lets the pod shop/ledger-0 go" in result.output


def test_the_demo_fails_when_a_story_ends_otherwise(run, monkeypatch):
    monkeypatch.setattr(demo, "_SLOW_ROLL", 1)
    monkeypatch.setattr(demo, "_canary", lambda *_: ([], True))
    monkeypatch.setattr(demo, "NEW_NODES", {"ImageId": "ami-0aaaaaaaaaaaaaaaa", "Tier": "green"})
    assert run("demo").exit_code == 1


def test_the_report_shows_events_changes_rolls_and_the_end_state(run):
    files = {"v1.json": own_group("a"), "v2.json": own_group("b", Labels={"tier": "green"})}
    files["v2.json"]["Resources"] |= {**job()["Resources"], "Topic": {"Type": "AWS::SNS::Topic"}}
    result = run("rehearse", *files, "--nodes", 1, "--verbose", files=files)
    assert result.exit_code == 0
    for part in (
        "UPDATE_COMPLETE after 20 min",
        "register report:1",
        "roll prod/web",
        "####",
        "ACTIVE (held)",
        "AWS::SNS::Topic",
    ):
        assert part in result.output


def test_parameters_tags_rollback_and_json(run):
    options = ["-p", "2:ImageTag=bad", "--tag", "env=prod", "--rollback", 2, "--json"]
    result = run("rehearse", "v.yaml", "v.yaml", *options, files={"v.yaml": JOB})
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert report["deploys"][1]["status"] == "UPDATE_ROLLBACK_COMPLETE"
    assert [(each["image"], each["standing"], each["tags"]) for each in report["job_definitions"]] == [
        ("report:0.0.0", "held", {"env": "prod"}),
        ("report:bad", "rolled-back", {"env": "prod"}),
        ("report:0.0.0", "stand-in", {"env": "prod"}),
    ]


def two_deploys(run, *options):
    files = {"v1.json": own_group("a", count=3), "v2.json": own_group("b", count=3)}
    return run("rehearse", *files, *options, files=files)


@pytest.mark.parametrize("group", ["web", "prod/web"])
def test_a_failed_roll_without_rollback_leaves_mixed_nodes(run, group):
    """It fails in the second link, whose lone rollback undoes nothing."""
    options = ["--nodes", 2, "--nodes", f"{group}=20", "--fail-roll", "1:65", "--disable-rollback", 2]
    report = json.loads(two_deploys(run, *options, "--json").stdout)
    assert report["deploys"][1]["status"] == "UPDATE_FAILED"
    nodes = report["nodegroups"]["prod/web"]["nodes"]
    assert {kind["launchTemplateVersion"]: kind["count"] for kind in nodes} == {"1": 10, "2": 10}
    assert "nodes: 10 on 1." in two_deploys(run, *options).output


def test_a_cancelled_deploy_rolls_back(run):
    report = json.loads(two_deploys(run, "--nodes", 1, "--cancel", "2:5", "--json").stdout)
    assert report["deploys"][1]["status"] == "UPDATE_ROLLBACK_COMPLETE"
    assert "nodes" not in report["nodegroups"]["prod/web"]


@pytest.mark.parametrize(("options", "tries"), [([], 1), (["--continue-rollback"], 2)])
def test_a_failed_rollback_is_continued_once(run, options, tries):
    result = two_deploys(run, "--nodes", 1, "--rollback", 2, "--fail-roll", "2:5", *options, "--json")
    statuses = [
        each["status"] for each in json.loads(result.stdout)["deploys"][1]["events"] if each["logical_id"] == "app"
    ]
    assert statuses.count("UPDATE_ROLLBACK_IN_PROGRESS") == tries


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cancel", "1"], "is not N:MINUTES"),
        (["--cancel", "2:5"], "only 1 templates"),
        (["--disable-rollback", 2], "only 1 templates"),
        (["--fail-roll", "0"], "counts from 1"),
        (["--fail-roll", "1:nan"], "is not N or N:MINUTES"),
        (["--fail-roll", "1:5", "--fail-roll", "1:6"], "two different times"),
        (["--nodes", "web=-1"], "is not N or GROUP=N"),
        (["--nodes", "wbe=3"], "no node group wbe"),
        (["--cancel", "1:600"], "was over after"),
        (["--alarm-after-roll", 1], "has 0 rolls"),
        (["--ssm", "/typo=1"], "nothing read /typo"),
        (["--fail-roll", 1], "--fail-roll 1: the rehearsal has 0 rolls"),
        (["--continue-rollback"], "no rollback failed"),
        (["--disable-rollback", 1], "neither failed nor updated"),
        (["-p", "2:ImageTag=1"], "only 1 templates"),
        (["--tag", "2:a=1"], "only 1 templates"),
        (["--ssm", "/name="], "needs a value"),
        (["--ssm", "2:/name=1"], "only 1 templates"),
    ],
)
def test_a_bad_value_is_named(run, options, cause):
    result = run("rehearse", "v.yaml", *options, files={"v.yaml": JOB})
    assert result.exit_code == 2
    assert cause in result.output


DESCRIBED = {
    "nodegroup": {
        "clusterName": "prod",
        "nodegroupName": "web",
        "version": "1.32",
        "status": "ACTIVE",
        "createdAt": "2026-01-01",
    }
}


@pytest.mark.parametrize("existing", [EXISTING, DESCRIBED], ids=["ours", "describe-nodegroup"])
def test_an_existing_group_and_a_failing_roll(run, existing):
    files = {"v.json": update(Version="1.33"), "existing": existing}
    result = run("rehearse", "v.json", "--existing", "existing", "--fail-roll", 1, files=files)
    assert result.exit_code == 1
    assert "PodEvictionFailure: Reached max retries" in result.output


def test_an_arn_of_the_users_own_account_means_the_described_group(run):
    named = update(NodegroupName="arn:aws:eks:eu-west-1:111122223333:nodegroup/prod/web/1", Version="1.33")
    result = run("rehearse", "v.json", "--existing", "existing", files={"v.json": named, "existing": EXISTING})
    assert result.exit_code == 0
    assert "taken to be deployed in eu-west-1:111122223333" in result.output


SAM_APP = """
Transform: AWS::Serverless-2016-10-31
Mappings:
  Images: {eu-west-1: {Report: "report:eu"}}
Resources:
  Starter: {Type: "AWS::Serverless::Function"}
  Job:
    Type: Custom::JobDefinitionRevision
    DependsOn: ServerlessRestApi
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      Type: container
      ContainerProperties:
        Image: !FindInMap [Images, !Ref "AWS::Region", Report]
        Vcpus: 1
        Memory: 512
        JobRoleArn: !GetAtt StarterRole.Arn
        Command: [!Ref Starter.Alias, {Fn::Transform: {Name: "AWS::Include"}}]
"""


def test_what_only_an_account_could_give_is_made_up_and_named(run):
    report = json.loads(run("rehearse", "v.yaml", "--json", files={"v.yaml": SAM_APP}).stdout)
    assert report["succeeded"] is True
    assert [each["image"] for each in report["job_definitions"]] == ["report:eu"]
    for made_up in ("StarterRole", "Starter.Alias", "ServerlessRestApi", "eu-west-1 stands in", "AWS::Include"):
        assert made_up in " ".join(report["assumptions"])


def test_a_typo_in_a_sam_app_is_still_refused(run):
    result = run("rehearse", "v.yaml", files={"v.yaml": SAM_APP.replace("StarterRole", "StartRole")})
    assert result.exit_code == 2
    assert "refers to StartRole" in result.output


def test_an_undescribed_group_points_to_the_option(run):
    assert "--existing" in run("rehearse", "v.json", files={"v.json": update()}).output


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + JOB.encode(),
        JOB.replace("\n", "\r\n"),
        JOB.encode("utf-16"),
        "\ufeff" + json.dumps(job("report:0.0.0"), indent="\t"),
    ],
    ids=["BOM", "CRLF", "UTF-16", "JSON with BOM and tabs"],
)
def test_files_as_people_save_them(run, saved):
    report = json.loads(run("rehearse", "v", "--json", files={"v": saved}).stdout)
    assert [each["image"] for each in report["job_definitions"]] == ["report:0.0.0"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
UNREADABLE = {
    "not valid YAML or JSON": "Resources: [",
    "is empty": "",
    "has no Resources": "a: b",
    "limit of 1 MB": "#" * 1_100_000,
    "nested more than 100": "Resources: " + "[" * 150 + "]" * 150,
    "nest": "Resources: " + "[" * 100_000,
    "aliases expand": BOMB,
    "not UTF-8": b"Resources: \xff",
    "no default for P, Q. Give each with -p": {"Parameters": {name: {"Type": "String"} for name in "PQ"}, **job()},
    "Circular": stack(A={"Type": "T", "DependsOn": "A"}),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_unreadable_input_is_refused(run, cause):
    result = run("rehearse", "v.yaml", files={"v.yaml": UNREADABLE[cause]})
    assert result.exit_code == 2
    assert "v.yaml" in result.output
    assert cause in result.output


@pytest.mark.parametrize(
    "options", [["-p", "Nope=1"], ["-p", "ImageTag"], ["--rollback", 2], ["missing.yaml"], ["."]], ids=str
)
def test_wrong_usage(run, options):
    assert run("rehearse", "v.yaml", *options, files={"v.yaml": JOB}).exit_code == 2


def test_users_text_cannot_steer_the_terminal(run):
    output = run("rehearse", "v.json", files={"v.json": job("[/red]\x1b[2J")}, color=True).output
    assert "[/red]\\x1b[2J" in output


@pytest.mark.parametrize("command", ["rehearse", "check"])
def test_text_that_the_output_cannot_encode_is_escaped(tmp_path, command):
    (tmp_path / "v.json").write_text(json.dumps(job(**{"Тип": "x"})))
    result = CliRunner(charset="cp1252").invoke(main, [command, str(tmp_path / "v.json")], catch_exceptions=False)
    assert result.exit_code == 1
    assert r"\u0422\u0438\u043f: unknown property" in result.output


@pytest.mark.slow
def test_one_blocked_drain_among_two_guarded_groups_rolls_back(run):
    path = CASES / "two-groups-by-hand.yaml"
    result = run("rehearse", path, path, "-p", "2:Key=green", "--fail-roll", "1:25", "--json")
    assert json.loads(result.stdout)["deploys"][1]["status"] == "UPDATE_ROLLBACK_COMPLETE"


@pytest.mark.slow
def test_sleeping_through_rolls_changes_no_outcome(run, monkeypatch):
    def report():
        deploy = json.loads(two_deploys(run, "--nodes", 20, "--rollback", 2, "--json").stdout)["deploys"][1]
        return deploy["seconds"], [(event["logical_id"], event["status"]) for event in deploy["events"]]

    seconds, events = report()
    monkeypatch.setattr("cfn_rollout.sandbox.long_pauses.allow", lambda _: None)
    polled_seconds, polled_events = report()
    assert events == polled_events
    assert seconds == pytest.approx(polled_seconds, abs=10)
