"""ReleaseVersion: LATEST."""

import pytest

from cfn_rollout.runtime import aws as clients
from cfn_rollout.runtime.nodegroup.aws import ssm
from cfn_rollout.sandbox.services.public_parameters import published
from support.templates import RELEASE, guarded, links, on_template, resource, stack, update

PARAMETER = "/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard/recommended/release_version"
MARCH, APRIL = "1.32.4-20260301", "1.32.5-20260401"
AMI_TYPES = [each for each in clients.service_model("eks")["shapes"]["AMITypes"]["enum"] if each != "CUSTOM"]


def latest(**more):
    return update(ReleaseVersion="LATEST", **more)


def rolled_to(aws):
    return [roll.params["ReleaseVersion"] for roll in aws.eks.rolls]


@pytest.fixture
def recommend(aws):
    aws.add_group()
    aws.parameters.values[PARAMETER] = RELEASE
    return lambda release: aws.parameters.values.update({PARAMETER: release})


def test_every_ami_type_has_a_published_parameter_of_its_own():
    names = [ssm.parameter_name(ami_type, "1.32") for ami_type in AMI_TYPES]
    assert len(set(names)) == len(AMI_TYPES)
    assert [name for name in names if not published(name)] == []


@pytest.mark.parametrize(
    ("ami_type", "old", "parameter", "new"),
    [
        ("AL2023_ARM_64_NVIDIA", RELEASE, "1.32/amazon-linux-2023/arm64/nvidia/", "1.32.9-20261201"),
        ("AL2_x86_64_GPU", RELEASE, "1.32/amazon-linux-2-gpu/", "1.32.9-20261201"),
        ("BOTTLEROCKET_ARM_64_NVIDIA_FIPS", "1.9.0-ca9b9399", "k8s-1.32-nvidia-fips/arm64/", "1.52.0-5c1e7a90"),
        ("WINDOWS_FULL_2022_x86_64", "1.32-2025.09.13", "2022-English-Full-EKS_Optimized-1.32", "1.32-2026.12.01"),
    ],
)
def test_each_family_is_patched(aws, ami_type, old, parameter, new):
    aws.add_group(None, amiType=ami_type, releaseVersion=old)
    aws.ok(update(ReleaseVersion=" latest"))
    assert parameter in aws.calls("GetParameter")[0]["Name"]
    assert rolled_to(aws) == [new]


def test_only_new_triggers_patch(aws, recommend):
    aws.add_template_version()
    aws.ok(guarded(latest(Triggers="march")))
    recommend(MARCH)
    aws.ok(guarded(latest(Triggers="march", Labels={"a": "b"}, LaunchTemplate=on_template(2))))
    assert rolled_to(aws) == [RELEASE]
    aws.ok(guarded(latest(Triggers="april")))
    aws.ok(guarded(latest(Triggers="may")))
    assert rolled_to(aws) == [RELEASE, MARCH]


def test_a_new_minor_gets_its_own_recommended_release(aws, recommend):
    aws.parameters.values[PARAMETER.replace("1.32", "1.33")] = "1.33.1-20260301"
    aws.ok(latest(Version="1.32"))
    aws.ok(latest(Version="1.33"))
    assert rolled_to(aws) == ["1.33.1-20260301"]


@pytest.mark.parametrize("behind", ["1.32.2-20251201", "1.32.3-20251231", "1.32.2-20260102"])
def test_it_never_goes_below_the_live_release(aws, recommend, behind):
    recommend(behind)
    aws.ok(latest())
    assert aws.rolls == 0


def test_nor_below_one_that_a_running_roll_reaches(aws, recommend):
    recommend(MARCH)
    aws.roll_by_hand(version="1.32", releaseVersion=APRIL)
    aws.ok(latest())
    assert rolled_to(aws) == [APRIL]


def test_a_rollback_with_guards_returns_to_the_release_that_the_group_had(aws, recommend):
    aws.ok(guarded(latest(Triggers=1)))
    recommend(MARCH)
    aws.rolled_back(guarded(latest(Triggers=2)), fail_at_end=True)
    assert rolled_to(aws) == [MARCH, RELEASE]


def test_a_label_edits_rollback_leaves_a_patch_made_by_hand_meanwhile(aws, recommend):
    aws.ok(guarded(latest()))
    aws.later(5, lambda: aws.roll_by_hand(version="1.32", releaseVersion=APRIL))
    aws.functions.deliveries = lambda event: [10 if event["LogicalResourceId"] == "Roll" else 0.05]
    aws.rolled_back(guarded(latest(Labels={"a": "b"})), fail_at_end=True)
    assert rolled_to(aws) == [APRIL]


@pytest.mark.parametrize("roll_seconds", [30, 150], ids=["in link 1", "in link 2"])
def test_a_new_try_looks_it_up_again(aws, recommend, roll_seconds):
    aws.ok(latest(count=3, ServiceTimeout=120, Triggers=1))
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda _: roll_seconds), {1: "NodeCreationFailure"}
    for release in (MARCH, APRIL):
        recommend(release)
        aws.deploy(latest(count=3, ServiceTimeout=120, Triggers=2), disable_rollback=True)
    assert rolled_to(aws) == [MARCH, APRIL]


def test_a_canarys_release_is_promoted_even_if_a_newer_one_appears(aws, recommend):
    aws.add_group(None, nodegroupName="other")
    release = {"Fn::GetAtt": ["Roll", "ReleaseVersion"]}
    recommend(MARCH)
    aws.later(30, lambda: recommend(APRIL))
    aws.ok(
        stack(
            **links(1, ReleaseVersion="LATEST"), **links(1, "Rest", NodegroupName="prod/other", ReleaseVersion=release)
        )
    )
    assert rolled_to(aws) == [MARCH, MARCH]


def test_a_custom_ami_ignores_it_with_a_warning(aws):
    aws.add_group({"ImageId": "ami-1"})
    aws.ok(latest())
    assert "ignored" in aws.attributes("Roll")["Warnings"]
    assert aws.calls("GetParameter") == []


def test_an_unknown_ami_type_is_refused_by_name(aws):
    aws.add_group(None, amiType="AL2027_x86_64_STANDARD")
    assert "AMI type AL2027_x86_64_STANDARD" in aws.rolled_back(latest(Labels={"a": "b"}))
    assert aws.eks.updates == []


def test_a_baseline_does_not_hold_it(aws):
    baseline = resource("Custom::NodegroupBaseline", ReleaseVersion="latest")
    assert "holds no LATEST" in aws.rolled_back(stack(Baseline=baseline))
