"""What an operator can do to the stack and its groups. Each step ends at rest, and is held to the guarantees."""

import math
from dataclasses import replace

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.autoscaler import Autoscaler
from support.nodegroup_model import fleet, guarantees
from support.nodegroup_model.gates import Gates
from support.nodegroup_model.record import Change, Deploy, Operation, observe
from support.nodegroup_model.spec import ALARM, KEYS, QUICK, Trouble
from support.templates import NODE_ROLE, RECOMMENDED, RELEASE, stack

NO_TROUBLE = Trouble()


class Operator:
    def __init__(self, aws, roll_seconds=None, **specs):
        """`specs` are by role. No role may begin with another."""
        self.aws = aws
        # What the next deploy sends, and what the stack last completed with.
        self.specs, self.good = specs, {}
        self.roll_seconds = dict.fromkeys(specs, QUICK) | (roll_seconds or {})
        self._deploy, self._changes, self.trouble = None, [], NO_TROUBLE
        self._gates, self._born_on, self._accepted = Gates(), {}, {}
        aws.cloudwatch.alarms[ALARM] = Alarm()
        self.publish(20300100)
        # What an autoscaler does in each operation from now on.
        self.moves, self._autoscaler = [], Autoscaler(aws)
        self._watch_eks()
        for role, spec in specs.items():
            if not spec.is_native:
                self._make_outside(role, spec)

    @property
    def is_left_failed(self):
        """After a failure with rollback disabled."""
        return self._deploy is not None

    def live(self, role):
        return observe(self.aws, self.good[role].reference(role))

    def edit(self, role, **changes):
        self.specs = {**self.specs, role: replace(self.specs[role], **changes)}

    def publish(self, date):
        """AWS recommends a new release for each minor."""
        self._published = {minor: f"{minor}.9-{date}" for minor in ("1.32", "1.33")}
        self.aws.parameters.values |= {RECOMMENDED.format(minor): each for minor, each in self._published.items()}

    def deploy(self, trouble=NO_TROUBLE, *, disable_rollback=False):
        """Continues a rollback that fails. Returns the last status."""
        self._deploy = self._deploy or Deploy(self.good, {role: self.live(role) for role in self.good})
        resources, reads_ref = {}, not self.aws.world.behaviour.attributes_go_back
        for role, spec in self.specs.items():
            resources |= spec.resources(role, self.specs, has_typo=trouble.typo_in == role, reads_ref=reads_ref)
        options = {"fail_at_end": trouble.fail_at_end, "cancel_after": trouble.cancel_after}
        operation = self._run(
            trouble, lambda: self.aws.deploy(stack(**resources), disable_rollback=disable_rollback, **options)
        )
        guarantees.bad_input_changes_nothing(self._deploy)
        guarantees.fails_only_for_a_cause(operation)
        fleet.latest_patches_only_when_asked(self._deploy)
        fleet.alarms_stop_rolls(operation)
        fleet.each_roll_is_baked(operation)
        self._gates.check(self._deploy, self._release_at)
        return self._conclude(operation)

    def roll_back(self, trouble=NO_TROUBLE):
        """rollback-stack."""
        return self._conclude(self._run(trouble, self.aws.roll_back))

    def delete(self):
        assert self.aws.delete().status == "DELETE_COMPLETE"
        outside = [spec.reference(role) for role, spec in self.specs.items() if not spec.is_native]
        assert self.aws.eks.group_names == outside
        self.good, self._deploy = {}, None

    def roll_by_hand(self, role, **changes):
        """To a new key, minor or release."""
        reference, target = self.good[role].reference(role), self.live(role) | changes
        template = self.aws.eks.group(reference).values["launchTemplate"]
        version = template["version"]
        if "key" in changes and self.good[role].is_native:
            version = self.aws.launch_templates.add_version(template["id"], {"KeyName": target["key"]}, "")
        elif "key" in changes:
            version = KEYS.index(target["key"]) + 1
        request = {"launchTemplate": {"id": template["id"], "version": str(version)}, "version": target["minor"]}
        request |= {} if "minor" in changes else {"releaseVersion": target["release"]}
        self.aws.eks.update_nodegroup_version({**self._names(role), **request})
        self._rest()

    def label_by_hand(self, role, **labels):
        self.aws.eks.update_nodegroup_config({**self._names(role), "labels": {"addOrUpdateLabels": labels}})
        self._rest()

    def _run(self, trouble, call):
        aws, eks = self.aws, self.aws.eks
        began, self._changes, self.trouble = aws.clock.now(), [], trouble
        if trouble.failing_roll:
            numbers = [aws.rolls + trouble.failing_roll + each for each in range(trouble.failures_in_a_row)]
            eks.failing_rolls = dict.fromkeys(numbers, "PodEvictionFailure")
            eks.fail_roll_after = dict.fromkeys(numbers, 5 if trouble.roll_fails_early else math.inf)
        if trouble.alarm_after is not None:
            aws.cloudwatch.all_fire = lambda: aws.clock.now() >= began + trouble.alarm_after
        self._autoscaler.schedule(self.moves, lambda: [spec.name(role) for role, spec in self.specs.items()])
        status = call().status
        self._rest()
        eks.failing_rolls, aws.cloudwatch.all_fire = {}, lambda: False
        events = [each for each in aws.stack().events if each.at >= began]
        behaviour = aws.world.behaviour
        blind_for = min(behaviour.stack_reads_lag_for, behaviour.stack_events_lag_for) * 1.02
        references = {role: spec.reference(role) for role, spec in self.specs.items()}
        minors = {
            role: eks.group(each).values["version"] for role, each in references.items() if each in eks.group_names
        }
        operation = Operation(
            self.specs,
            trouble,
            self.roll_seconds,
            status,
            events,
            self._changes,
            began,
            self._published,
            blind_for,
            minors,
        )
        self._changes = []
        self._deploy.operations.append(operation)
        guarantees.no_roll_is_needless(operation)
        guarantees.failed_rolls_are_reported_once(operation)
        fleet.keep_starts_no_roll(self._deploy)
        assert [each.reason for each in operation.failures if each.status == "DELETE_FAILED"] == []
        return operation

    def _conclude(self, operation):
        deploy = self._deploy
        if operation.status == "UPDATE_ROLLBACK_FAILED":
            guarantees.rollback_fails_only_for_a_cause(deploy)
            operation = self._run(NO_TROUBLE, self.aws.continue_rollback)
            assert operation.status == "UPDATE_ROLLBACK_COMPLETE", f"guarantee 6: continued, {operation.reasons}"
        if operation.status == "UPDATE_FAILED":
            return operation.status
        assert operation.status.endswith("_COMPLETE"), operation.reasons
        self._deploy, self.good = None, self.specs if operation.succeeded else self.good
        check = guarantees.success_means_it_is_so if operation.succeeded else guarantees.rollback_undoes_only_its_deploy
        for role, spec in self.good.items():
            check(deploy, role, self.live(role), self._warnings(role, spec, operation))
            if operation.succeeded:
                self._accepted[spec.reference(role)] |= self.live(role).items()
                fleet.latest_is_reached(deploy, role, self.live(role))
        self.specs = self.good or self.specs
        return operation.status

    def _warnings(self, role, spec, operation):
        """The last link's. A rollback may never call that one, so there they are any link's."""
        numbers = range(spec.links if operation.succeeded else 1, spec.links + 1)
        return "".join(self.aws.attributes(replace(spec, links=each).last_link(role))["Warnings"] for each in numbers)

    def _release_at(self, reference, moment):
        born, release = [each for each in self._born_on[reference] if each[0] <= moment][-1]
        rolls = [
            each
            for each in self.aws.eks.rolls
            if each.group == reference and born <= each.ends <= moment and not each.error
        ]
        return rolls[-1].values["releaseVersion"] if rolls else release

    def _watch_eks(self):
        """Notes each update with the values that it started from, and gives each group its own pace."""
        eks = self.aws.eks

        def watched(start):
            def call(request):
                role, count = request["nodegroupName"].partition("-")[0], len(eks.updates)
                eks.roll_seconds = lambda _: self.roll_seconds[role]
                reference = f"prod/{request['nodegroupName']}"
                instances = eks.fleet(reference).instances(self.aws.clock.now())
                is_mixed = _has_stray_nodes(instances, eks.group(reference).values)
                reply = start(request)
                for update in eks.updates[count:]:
                    values = eks.group(update.group).values
                    before, after = (observe(self.aws, update.group, each) for each in (values, values | update.values))
                    goes_back = set(after.items()) - set(before.items()) <= self._accepted[update.group]
                    self._changes.append(Change(update, before, after, is_mixed, goes_back))
                return reply

            return call

        def create(request, start=eks.create_nodegroup):
            group = start(request)["nodegroup"]
            reference = f"prod/{group['nodegroupName']}"
            self._born_on.setdefault(reference, []).append((group["createdAt"], group["releaseVersion"]))
            self._accepted[reference] = set(observe(self.aws, reference).items())
            return {"nodegroup": group}

        eks.create_nodegroup = create
        eks.update_nodegroup_version = watched(eks.update_nodegroup_version)
        eks.update_nodegroup_config = watched(eks.update_nodegroup_config)

    def _make_outside(self, role, spec):
        launch_templates = self.aws.launch_templates
        template_id = launch_templates.create(role, {"KeyName": KEYS[0]}, "")
        for key in KEYS[1:]:
            launch_templates.add_version(template_id, {"KeyName": key}, "")
        request = {"clusterName": "prod", "nodegroupName": spec.name(role), "nodeRole": NODE_ROLE}
        versions = {"launchTemplate": {"id": template_id, "version": "1"}, "version": "1.32", "releaseVersion": RELEASE}
        self.aws.eks.create_nodegroup({**request, **versions})

    def _names(self, role):
        return {"clusterName": "prod", "nodegroupName": self.good[role].name(role)}

    def _rest(self):
        """And a minute more, as between a person's commands."""
        self.aws.settle()
        self.aws.wait(60)


def _has_stray_nodes(instances, values):
    """An autoscaler may have left only those of a failed roll, or be starting more of them."""
    nodes = [each for each in instances if each.state != "Terminating"]
    own = values.get("launchTemplate", {}).get("version"), values["releaseVersion"]
    return len({node.own_version for node in nodes}) > 1 or any((n.template_version, n.release) != own for n in nodes)
