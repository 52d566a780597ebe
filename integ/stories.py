"""Create, update, a failed update with its rollback, and delete; with what must hold after each.

Steps 1 to 3 are the three deploys. A step's number is its image tag, label and launch template content.
"""

import json
import operator
import re
import time

from cfn_rollout.runtime.job_definition.images import first_image
from cfn_rollout.runtime.job_definition.ownership import STATE_TAG

_STATUSES = {"1": "CREATE_COMPLETE", "2": "UPDATE_COMPLETE", "3": "UPDATE_ROLLBACK_COMPLETE"}


def _deploy(stack, step, values):
    stack.deploy(**values, Step=step)
    _check_ending(stack, step)


def _check_ending(stack, step):
    stack.expect(_STATUSES[step])
    assert step != "3" or "FailsOnPurpose: unknown property" in stack.reasons(), stack.reasons()


def same(found, wanted):
    assert found == wanted, f"found {found}, wanted {wanted}"


def job(stack, clients, values, *, keeps, plans=False):
    """With `keeps`, the default retention; without, KeepLast 1 and DEREGISTER. With `plans`, step 2 is planned."""

    def active():
        return _active(clients["batch"], name)

    def check(images, current):
        same([first_image(each) for each in active()], [f"report:{tag}" for tag in images])
        same(stack.outputs["Arn"], active()[current]["jobDefinitionArn"])
        same(active()[-1]["tags"].get("step"), None if keeps else images[-1])

    _deploy(stack, "1", values)
    name = stack.outputs["Name"]
    check("1", current=0)
    plan = stack.plan(**values, Step="2") if plans else None
    _deploy(stack, "2", values)
    check(*(("12", 1) if keeps else ("2", 0)))
    if plan:
        same(plan["failures"], [])
        same(plan["job_definitions"][name]["new_revision"], True)
        same(plan["job_definitions"][name]["retires"], [] if keeps else [1])
    _deploy(stack, "3", values)
    # The failed revision goes on working, under a copy of the restored one.
    check(*(("1232", 1) if keeps else ("2", 0)))
    stack.delete()
    same(active(), [])


def two_stacks(stack, clients, values, *, deploys, has_queue):
    """An execution starts on revision 1, and more deploys follow under KeepLast 1."""
    batch, workflows = clients["batch"], clients["stepfunctions"]

    def deploy(step):
        """Returns the state machine, and the revision that it names."""
        _age_released_revisions(batch, stack.name)
        stack.deploy(**values, Step=str(step))
        stack.expect("CREATE_COMPLETE" if step == 1 else "UPDATE_COMPLETE")
        machine = stack.reader.outputs["Machine"]
        definition = json.loads(workflows.describe_state_machine(stateMachineArn=machine)["definition"])
        named = definition["States"]["Submit"]["Result"]
        same(named["JobDefinition"].rpartition("/")[2], f"{stack.name}:{step}")
        return machine, named

    def active():
        return [each["revision"] for each in _active(batch, stack.name)]

    machine, held = deploy(1)
    # In the input too: ministack answers for an execution with its machine's newest definition.
    execution = workflows.start_execution(stateMachineArn=machine, input=json.dumps(held))["executionArn"]
    try:
        for step in range(2, deploys + 2):
            deploy(step)
        same(active(), sorted({1, deploys, deploys + 1}))
        if has_queue:
            job = batch.submit_job(jobName="late", jobQueue="main", jobDefinition=held["JobDefinition"])
            batch.terminate_job(jobId=job["jobId"], reason="The story goes on")
    finally:
        workflows.stop_execution(executionArn=execution)
    deploy(deploys + 2)
    same(active(), [deploys + 1, deploys + 2])
    stack.delete()
    same(active(), [])


def moved_job(stack, clients, values, *, may_copy):
    """A move in one step and then in two, a reverted commit, and a role swap that fails. All under KeepLast 2."""
    batch = clients["batch"]

    def deploy(status, form="ours", step="1", role="First", fails=""):
        stack.deploy(**values, Form=form, Step=step, Role=role, Fails=fails)
        stack.expect(status)
        return _active(batch, stack.name)

    def named_by_workflow():
        machine = clients["stepfunctions"].describe_state_machine(stateMachineArn=stack.reader.outputs["Machine"])
        return json.loads(machine["definition"])["States"]["Submit"]["Result"]["JobDefinition"]

    try:
        native = deploy("CREATE_COMPLETE", "native")
        same(deploy("UPDATE_ROLLBACK_COMPLETE"), native)
        assert "retainNative: true" in stack.reasons(), stack.reasons()
        deploy("UPDATE_COMPLETE", "retained")
        first, *_, moved = deploy("UPDATE_COMPLETE")
        same(first["jobDefinitionArn"], native[0]["jobDefinitionArn"])

        deploy("UPDATE_COMPLETE", step="2", fails="reader")
        stack.reader.expect("UPDATE_ROLLBACK_COMPLETE")
        reverted = deploy("UPDATE_COMPLETE")
        # The CLI finds no change in the workflow's stack, which so keeps a revision that is two deploys old.
        same(named_by_workflow(), moved["jobDefinitionArn"])
        same([each["revision"] - moved["revision"] for each in reverted[-3:]], [0, 1, 2])

        newest = deploy("UPDATE_ROLLBACK_COMPLETE", step="3", role="Second", fails="definition")[-1]
        assert "FailsOnPurpose: unknown property" in stack.reasons(), stack.reasons()
        same(first_image(newest), "report:1")
        same(newest["containerProperties"]["jobRoleArn"], moved["containerProperties"]["jobRoleArn"])
        same(newest["revision"], reverted[-1]["revision"] + (2 if may_copy else 0))
    finally:
        stack.delete()
        for retained in _active(batch, stack.name):
            batch.deregister_job_definition(jobDefinition=retained["jobDefinitionArn"])


def _active(batch, name):
    listed = batch.describe_job_definitions(jobDefinitionName=name, status="ACTIVE")["jobDefinitions"]
    return sorted(listed, key=lambda each: each["revision"])


def _age_released_revisions(batch, name):
    """In place of waiting five minutes between deploys."""
    for each in _active(batch, name):
        aged = re.sub(r"since=\d+", "since=1", each["tags"][STATE_TAG])
        batch.tag_resource(resourceArn=each["jobDefinitionArn"], tags={STATE_TAG: aged})


def _check_group(stack, clients, names, step, rolls):
    group = _check_nodes(clients, names, step, rolls)
    same(stack.outputs["LaunchTemplateVersion"], group["launchTemplate"]["version"])
    return group


def _check_nodes(clients, names, step, rolls):
    eks = clients["eks"]
    group = eks.describe_nodegroup(**names)["nodegroup"]
    template = group["launchTemplate"]
    versions = clients["ec2"].describe_launch_template_versions(
        LaunchTemplateId=template["id"], Versions=[template["version"]]
    )
    data = versions["LaunchTemplateVersions"][0]["LaunchTemplateData"]
    same((group["status"], str(data["MetadataOptions"]["HttpPutResponseHopLimit"])), ("ACTIVE", step))
    same([each["status"] for each in _rolls(eks, names)], ["Successful"] * rolls)
    return group


def _rolls(eks, names):
    about = {"name": names["clusterName"], "nodegroupName": names["nodegroupName"]}
    updates = [eks.describe_update(**about, updateId=each)["update"] for each in eks.list_updates(**about)["updateIds"]]
    return [each for each in updates if each["type"] == "VersionUpdate"]


def _plan_deploy_and_watch(stack, eks, names, step, values):
    group, earlier = "{clusterName}/{nodegroupName}".format(**names), len(_rolls(eks, names))
    plan = stack.plan(**values, Step=step)
    stack.deploy(**values, Step=step)
    exit_code, seen = stack.watch()
    _check_ending(stack, step)
    rolls = len(_rolls(eks, names)) - earlier
    assert plan["status"] == _STATUSES[step], plan
    assert plan["nodegroups"][group]["rolls"] == rolls, f"{rolls} rolls were made: {plan}"
    same(plan["nodegroups"][group]["verdict"], "will roll" if rolls else "will not roll")
    same(exit_code, 1 if step == "3" else 0)
    same(seen[-1]["status"], _STATUSES[step])
    if rolls:
        during = [each["nodegroups"].get(group, {}) for each in seen if each["status"].endswith("_IN_PROGRESS")]
        assert any(each.get("seconds_left") is not None for each in during), f"The watch saw no roll: {seen}"
    assert step != "3" or "FailsOnPurpose" in " ".join(seen[-1]["causes"]), seen[-1]


def own_group(stack, clients, values):
    names = {"clusterName": values["Cluster"], "nodegroupName": stack.name}
    for step, nodes_on, rolls in (("1", "1", 0), ("2", "2", 1), ("3", "2", 3)):
        _deploy(stack, step, values)
        _check_group(stack, clients, names, nodes_on, rolls)
    stack.delete()


def existing_group(stack, clients, values, *, old, new, rolls_to_upgrade):
    """`old` and `new` give Version and Release."""
    names = {"clusterName": values["Cluster"], "nodegroupName": values["Group"]}
    # In step 2 the first link runs out of time in mid-roll, and hands over.
    short = {"FirstLinkSeconds": values["ShortLinkSeconds"]}
    steps = (
        ("1", old, "1", 0),
        ("2", {**new, **short}, "2", rolls_to_upgrade),
        ("3", {**new, **short}, "2", rolls_to_upgrade + 2),
    )
    for step, given, nodes_on, rolls in steps:
        _deploy(stack, step, {**values, "FirstLinkSeconds": "3600", **given})
        group = _check_group(stack, clients, names, nodes_on, rolls)
        same((group["version"], group["releaseVersion"]), (given["Version"], given["Release"]))
        same((group["labels"], [each["value"] for each in group["taints"]]), ({"step": nodes_on}, [nodes_on]))
        same((group["scalingConfig"]["maxSize"], group["updateConfig"]["maxUnavailable"]), (3, 2))
    stack.delete()
    same(clients["eks"].describe_nodegroup(**names)["nodegroup"]["labels"], {"step": "2"})


def guarded_group(stack, clients, values):
    """No template names version 4, so only the guards' snapshot can lead the rollback there."""
    names = {"clusterName": values["Cluster"], "nodegroupName": values["Group"]}
    # The third deploy reaches the guards and the link, and leaves them nothing to do.
    for step, note, rolls in (("1", "old", 0), ("2", "old", 1), ("2", "new", 1)):
        _plan_deploy_and_watch(stack, clients["eks"], names, step, {**values, "Note": note})
        _check_group(stack, clients, names, step, rolls)
    _roll_by_hand(clients["eks"], names, {"id": values["LaunchTemplateId"], "version": "4"})
    _plan_deploy_and_watch(stack, clients["eks"], names, "3", {**values, "Note": "new"})
    # Not the outputs: ministack's rollback puts the earlier ones back, whatever the resources answer.
    _check_nodes(clients, names, "4", rolls=4)
    stack.delete()


def canary(stack, clients, values):
    """The alarm fires during the canary's roll, and goes on firing through the next deploy."""
    eks, cloudwatch, alarm = clients["eks"], clients["cloudwatch"], stack.name
    first, second = (
        {"clusterName": values["Cluster"], "nodegroupName": f"for-{each}"} for each in ("canary", "follower")
    )

    def deploy(step, tier):
        stack.deploy(**values, Step=step, Tier=tier, Alarm=alarm)

    def set_alarm(is_firing):
        """Without data, it takes the state that it is told to."""
        metric = {"Namespace": "CfnRolloutInteg", "MetricName": "None", "Statistic": "Sum", "Period": 60}
        rule = {"EvaluationPeriods": 1, "Threshold": 1, "ComparisonOperator": "GreaterThanThreshold"}
        cloudwatch.put_metric_alarm(AlarmName=alarm, TreatMissingData="ignore", **metric, **rule)
        cloudwatch.set_alarm_state(
            AlarmName=alarm, StateValue="ALARM" if is_firing else "OK", StateReason="The story says so"
        )

    try:
        set_alarm(False)
        deploy("1", "blue")
        stack.expect("CREATE_COMPLETE")
        deploy("2", "blue")
        while not _rolls(eks, first) and stack.described()["StackStatus"] == "UPDATE_IN_PROGRESS":
            time.sleep(0.5)
        set_alarm(True)
        stack.expect("UPDATE_ROLLBACK_COMPLETE")
        assert f"Alarm {alarm} is firing" in stack.reasons(), stack.reasons()
        deploy("1", "green")
        stack.expect("UPDATE_COMPLETE")
        same(_check_nodes(clients, first, "2", rolls=1)["labels"], {"tier": "green"})
        _check_nodes(clients, second, "1", rolls=0)
        set_alarm(False)
        deploy("2", "green")
        stack.expect("UPDATE_COMPLETE")
        _check_nodes(clients, first, "2", rolls=1)
        _check_nodes(clients, second, "2", rolls=1)
        stack.delete()
    finally:
        cloudwatch.delete_alarms(AlarmNames=[alarm])


def undone_drain(stack, clients, values):
    """One group takes over from another in a deploy that then fails."""
    values = {**values, "Group": "for-new", "Source": "for-old"}

    def old_and_new():
        return _sizes_and_taints(clients, values, "for-old", "for-new")

    def await_old(is_reached):
        while not is_reached(*old_and_new()[0]):
            assert stack.described()["StackStatus"].endswith("_IN_PROGRESS"), (old_and_new(), stack.reasons())
            time.sleep(1)

    _deploy(stack, "1", values)
    same(old_and_new(), [((1, 1, 2), 0), ((1, 1, 3), 0)])
    stack.deploy(**values, Step="3")
    await_old(lambda sizes, taints: taints and not sizes[1])
    await_old(lambda sizes, taints: not taints)
    same(stack.newest_event(), ("RollRolloutGuard1", "UPDATE_IN_PROGRESS"))
    _check_ending(stack, "3")
    # The new group's size is never lowered.
    same(old_and_new(), [((1, 1, 2), 0), ((1, 2, 3), 0)])
    stack.delete()


def swap(stack, clients, values):
    """From blue to green, and in a later deploy back."""
    whole, doubled, drained = ((1, 1, 2), 0), ((1, 2, 2), 0), ((0, 0, 1), 1)
    for step, group, source, blue_and_green in (
        ("1", "for-green", "for-blue", [whole, whole]),
        ("2", "for-green", "for-blue", [drained, doubled]),
        ("2", "for-blue", "for-green", [doubled, drained]),
    ):
        _deploy(stack, step, {**values, "Group": group, "Source": source})
        same(_sizes_and_taints(clients, values, "for-blue", "for-green"), blue_and_green)
    stack.delete()
    same(_sizes_and_taints(clients, values, "for-blue", "for-green"), [doubled, drained])


def _sizes_and_taints(clients, values, *names):
    """Of each group: its least, desired and most nodes, and its number of taints."""
    describe = clients["eks"].describe_nodegroup
    groups = (describe(clusterName=values["Cluster"], nodegroupName=name)["nodegroup"] for name in names)
    sizes = operator.itemgetter("minSize", "desiredSize", "maxSize")
    return [(sizes(each["scalingConfig"]), len(each.get("taints", []))) for each in groups]


def _roll_by_hand(eks, names, template):
    update = eks.update_nodegroup_version(**names, launchTemplate=template)["update"]
    about = {"name": names["clusterName"], "nodegroupName": names["nodegroupName"], "updateId": update["id"]}
    while (status := eks.describe_update(**about)["update"]["status"]) == "InProgress":
        time.sleep(2)
    same(status, "Successful")
