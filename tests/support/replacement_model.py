"""Groups that take each other's place, judged by the nodes in service and by their taints and bounds.

What ought to be drained is worked out from the templates alone. The provider's tags are never read.
"""

from dataclasses import dataclass, replace

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.autoscaler import Autoscaler
from support.capacity import group, in_service, sizes_of
from support.templates import resource

ALARM, MOST = "errors", 60
OUTSIDE_SIZES = (0, 4, MOST)


@dataclass(frozen=True)
class Spec:
    name: str
    sizes: tuple[int, int, int] = (1, 3, MOST)
    replaces: str | None = None
    on_replacement: str | None = None
    is_gated: bool = False
    # The date of a release.
    patch: int | None = None
    is_adopted: bool = True
    # Another tool owns the group, and the stack has only its chain.
    is_outside: bool = False
    watches_pods: bool = False

    def resource(self):
        optional = {
            "Replaces": self.replaces,
            "OnReplacement": self.on_replacement,
            "WatchPods": self.watches_pods,
            "ReleaseVersion": self.patch and f"1.33.9-{self.patch}",
            **({"Alarms": [ALARM], "BakeMinutes": 2} if self.is_gated else {}),
        }
        settings = {name: value for name, value in optional.items() if value}
        if self.is_outside:
            link = resource("Custom::NodegroupUpdate", NodegroupName=f"prod/{self.name}")
            return {**link, "Metadata": {"CfnRollout": {"Hours": 3, **settings}}}
        made = group(self.name, sizes=self.sizes, at_once=5, settings=settings if self.is_adopted else None)
        return made["Resources"]["Nodes"]


@dataclass(frozen=True)
class Trouble:
    fail_at_end: bool = False
    cancel_after: float | None = None
    alarm_after: float | None = None
    # From 400 s on, EC2 has no more nodes for the groups that are "new" in this deploy, or for the "old" ones.
    shortage: str | None = None
    # What is done about a rollback that has stopped for lack of nodes. Otherwise it is continued once there are some.
    skips: bool = False


NO_TROUBLE = Trouble()


class Operator:
    def __init__(self, aws, expand=dict):
        self.aws, self._expand, self._autoscaler = aws, expand, Autoscaler(aws)
        # By stack: the specs that it last completed with, by logical id.
        self.good = {"app": {}, "other": {}}
        # The groups that a template has drained, each with the one that has its nodes and how many it gave up.
        self.drained = {}
        self.moves = []
        aws.cloudwatch.alarms[ALARM] = Alarm()
        for name in ("legacy", "spare"):
            sizes = dict(zip(("minSize", "desiredSize", "maxSize"), OUTSIDE_SIZES, strict=True))
            aws.add_group(
                None,
                nodegroupName=name,
                version="1.33",
                releaseVersion="1.33.9-20261201",
                scalingConfig=sizes,
                updateConfig={"maxUnavailable": 5},
            )

    @property
    def names(self):
        return [each.partition("/")[2] for each in self.aws.eks.group_names]

    def is_tainted(self, name):
        return bool(self.aws.eks.group(f"prod/{name}").values.get("taints"))

    def start_pods(self):
        """This one has none."""

    def scale(self, name, size):
        if not self.is_tainted(name):
            self.aws.eks.autoscale(f"prod/{name}", size, at_once=True)

    def deploy(self, specs, trouble=NO_TROUBLE, stack="app", *, then=None, retry=None):
        """With `then`, rollback is disabled, and a failure is followed by a "retry", "roll back" or "delete"."""
        aws, old = self.aws, self.good[stack]
        since, before = aws.clock.now(), {name: len(aws.eks.nodes(f"prod/{name}")) for name in self.names}
        self._autoscaler.schedule(self.moves, lambda: self.names)
        tried = [specs]
        status = self._attempt(stack, specs, trouble, disable_rollback=bool(then and old))
        if status == "UPDATE_FAILED" and then == "delete":
            return self.delete(stack)
        if status == "UPDATE_FAILED" and then == "retry":
            aws.wait(3 * 3600)
            tried.append(specs := retry or specs)
            status = self._attempt(stack, specs, NO_TROUBLE, disable_rollback=True)
        if status == "UPDATE_FAILED":
            status = aws.roll_back(stack).status
        has_skipped = status == "UPDATE_ROLLBACK_FAILED" and trouble.skips
        status = self._free(stack, status, trouble)
        succeeded = status in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
        assert succeeded or trouble != NO_TROUBLE or self._may_be_refused(old, tried), (
            f"it failed: {aws.failures(stack)}"
        )
        given_up = self._given_up(old, specs, before)
        kept = self._note_success(old, specs, before) if succeeded else 0
        self.good[stack] = specs if succeeded else old
        counts, floor = in_service(aws, since), min(sum(before.values()), MOST) - self._autoscaler.removed
        # The manual's exception: a source that cannot come back in a cleanup, where a failure stops nothing.
        is_excepted = trouble.shortage == "old" and (
            succeeded
            or any(
                each.replaces for one in tried for id_, each in one.items() if id_ not in old or not old[id_].is_adopted
            )
        )
        if not (has_skipped or is_excepted):
            lowest = floor - max(self._given_up(old, each, before) for each in tried) + min(kept, given_up)
            assert min(counts) >= min(lowest, floor), f"guarantee 12: {counts}, from {before}"
            assert succeeded or counts[-1] >= floor, f"guarantee 12: a rollback ends with {counts}"
        self._check_groups()
        return status

    def delete(self, stack="app"):
        assert self.aws.delete(stack).status == "DELETE_COMPLETE"
        self._rest()
        self.good[stack] = {}
        self._check_groups()
        return "DELETE_COMPLETE"

    def _attempt(self, stack, specs, trouble, *, disable_rollback):
        aws, began, existing = self.aws, self.aws.clock.now(), self.names
        short = {"new": [each.name for each in specs.values() if each.name not in existing], "old": existing}
        limits = {f"prod/{name}": 0 for name in short.get(trouble.shortage, ())}
        aws.later(400, lambda limits_then=aws.eks.launch_limits: limits_then.update(limits))
        aws.cloudwatch.all_fire = lambda: (
            trouble.alarm_after is not None and aws.clock.now() > began + trouble.alarm_after
        )
        resources = {name: spec.resource() for name, spec in specs.items()}
        template = {"Transform": "CfnRollout", "Resources": {**resources, "Topic": {"Type": "AWS::SNS::Topic"}}}
        options = {
            "fail_at_end": trouble.fail_at_end,
            "cancel_after": None if disable_rollback else trouble.cancel_after,
        }
        status = aws.deploy(self._expand(template), stack, disable_rollback=disable_rollback, **options).status
        aws.cloudwatch.all_fire = lambda: False
        if status != "UPDATE_ROLLBACK_FAILED":
            self._end_shortage()
        return status

    def _free(self, stack, status, trouble):
        aws = self.aws
        if status == "UPDATE_ROLLBACK_FAILED":
            assert trouble.shortage == "old", f"guarantee 6: {aws.failures(stack)}"
            stuck = [
                name
                for name, each in aws.stack(stack).resource_statuses.items()
                if each == "UPDATE_FAILED" and name in self._named_to_skip(stack)
            ]
            if not trouble.skips:
                self._end_shortage()
            status = aws.continue_rollback(stack, stuck if trouble.skips else ()).status
        if status == "ROLLBACK_FAILED" and trouble.shortage == "old":
            # A new stack's rollback has no cleanup, so there a failed Delete does stop it.
            self._end_shortage()
            status = aws.delete(stack).status
        assert status.endswith("_COMPLETE"), f"guarantee 6: {status}, {aws.failures(stack)}"
        self._end_shortage()
        self._rest()
        return status

    def _named_to_skip(self, stack):
        return [each.logical_id for each in self.aws.last_events(stack) if f"skip {each.logical_id}." in each.reason]

    def _end_shortage(self):
        for reference in self.aws.eks.group_names:
            self.aws.eks.fleet(reference)
        self.aws.eks.launch_limits = {}

    def _rest(self):
        self.aws.settle()
        for reference in self.aws.eks.group_names:
            self.aws.eks.fleet(reference)
        self.aws.wait(600)

    def _may_be_refused(self, old, tried):
        """A second target, a target that is a source too, or a name that is taken."""
        drains = [pair for specs in tried for pair in _new_drains(old, specs).items()]
        moved = {source for _, source in drains} | {old[name].name for specs in tried for name in _replaced(old, specs)}
        targets = {source: {target for target, each in drains if each == source} for source in moved}
        for source, (target, _) in self.drained.items():
            targets.get(source, set()).add(target)
        for specs in tried:
            for name in _replaced(old, specs):
                targets[old[name].name].add(specs[name].name)
        is_taken = any(
            each.name == other.name
            for specs in tried
            for name, each in specs.items()
            for id_, other in old.items()
            if id_ != name
        )
        return (
            is_taken or any(len(each) > 1 for each in targets.values()) or any(target in moved for target, _ in drains)
        )

    def _given_up(self, old, new, before):
        """The nodes of the groups that the template removes, shrinks, or replaces without us."""
        drains = _new_drains(old, new).values()
        lost = [
            spec.name
            for name, spec in old.items()
            if not spec.is_outside
            if (name not in new and spec.name not in drains)
            or (name in new and new[name].sizes[1] < spec.sizes[1])
            or (
                name in new
                and new[name] != spec
                and not (new[name].is_adopted and spec.is_adopted)
                and (new[name].sizes, new[name].name) != (spec.sizes, spec.name)
            )
            or (name in new and spec.is_adopted and not new[name].is_adopted)
        ]
        return sum(before.get(name, 0) for name in lost)

    def _note_success(self, old, new, before):
        """Returns how many nodes have to come back, since their target was removed."""
        successors = {old[name].name: new[name].name for name in _replaced(old, new) if new[name].is_adopted}
        drains = {source: target for target, source in _new_drains(old, new).items() if source in before}
        for name, spec in new.items():
            is_resized = name in old and old[name].sizes != spec.sizes and spec.is_adopted and old[name].is_adopted
            if is_resized or spec.name in drains.values():
                self.drained.pop(spec.name, None)
        for source, target in drains.items():
            self.drained[source] = target, self.drained.get(source, (None, before[source]))[1]
        removed = {
            spec.name for name, spec in old.items() if name not in new and spec.is_adopted and not spec.is_outside
        }
        back = 0
        for source, (target, count) in list(self.drained.items()):
            seen = set()
            while (
                target not in self.names
                and target not in seen
                and (later := successors.get(target) or self.drained.get(target, [None])[0])
            ):
                seen.add(target)
                target = later
            self.drained[source] = target, count
        for source, (target, count) in list(self.drained.items()):
            if source in self.names and target in removed:
                back += max(count - before.get(source, 0), 0)
                del self.drained[source]
        return back

    def _check_groups(self):
        specs = {each.name: each for stack in self.good.values() for each in stack.values() if not each.is_outside}
        self.drained = {
            name: each for name, each in self.drained.items() if name in self.names and self.is_tainted(name)
        }
        for name in self.names:
            if self.is_tainted(name):
                assert name in self.drained, f"guarantee 13: {name} is left drained"
            elif name not in specs or specs[name].is_adopted:
                bounds = (specs[name].sizes if name in specs else OUTSIDE_SIZES)[::2]
                assert sizes_of(self.aws, name)[::2] == bounds, f"guarantee 13: {name} has {sizes_of(self.aws, name)}"


def _new_drains(old, new):
    """The source of each target, for which the deploy sets or changes Replaces."""
    return {
        spec.name: spec.replaces
        for name, spec in new.items()
        if spec.is_adopted and spec.replaces
        if not (name in old and old[name].is_adopted and old[name].replaces == spec.replaces)
    }


def _replaced(old, new):
    return [name for name, spec in new.items() if name in old and old[name].name != spec.name]


def edited(specs, logical_id, **changes):
    return {**specs, logical_id: replace(specs[logical_id], **changes)}
