"""What a deploy's request to a first link is to do, decided once when it arrives. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.nodegroup import config, estimates
from cfn_rollout.runtime.nodegroup.checks.request import examine
from cfn_rollout.runtime.nodegroup.replacement import planning as replacement
from cfn_rollout.runtime.nodegroup.update import goal as goals
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink
from cfn_rollout.runtime.nodegroup.update.gate import planning as gate
from cfn_rollout.runtime.nodegroup.update.goal import Edit, Goal
from cfn_rollout.runtime.nodegroup.update.handover.state import HandoverState
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import held_sizes
from cfn_rollout.runtime.nodegroup.update.rollback.evidence import failed_deploy
from cfn_rollout.runtime.problems import Invalid


def plan(link: FirstLink, *, judges_control_plane: bool = True) -> Progress:
    """Raises Invalid, with all that is sure to fail."""
    given, before, live, deploys = link.given, link.before, link.live, link.deploys
    completed, tried = before, []
    if deploys.is_new_try:
        completed, tried = deploys.last_completed(), [*deploys.requests(deploys.attempts[1:]), *filter(None, [before])]
    edit = Edit.of(given, completed, tried, is_new_group=deploys.has_made(live))
    edit = replace(edit, sizes=held_sizes.changes(given, [completed, *tried], live, deploys))
    goal, problems = examine(given, before, live, link.lookups, edit, judges_control_plane=judges_control_plane)
    goal = replace(goal, merged=goal.merged or _has_time_for_one_roll_only(link, goal))
    changes_nothing = not (edit.changes_versions or tried or (edit.sizes and edit.sizes.want))
    only_reports = changes_nothing and given == before and given.snapshot != before.snapshot
    if problems and not only_reports:
        raise Invalid(problems)
    handover = HandoverState(only_reports, declared=goals.declared(given, live, goal.template_version))
    progress = Progress(given.group, link.began, goal, live=live.attributes, handover=handover)
    progress = replacement.for_deploy(progress, link, completed, tried)
    # A new group has no pods to lose, and a new cluster's agent may not have its role yet.
    has_pods_to_move = progress.goal.drains or not deploys.has_made(live)
    progress = progress.with_goal(watches_pods=given.settings.watch_pods and has_pods_to_move)
    if tried:
        began, spans = deploys.attempts[-1].began, deploys.spans(deploys.attempts[1:])
        progress = progress.with_goal(retried=replace(failed_deploy(completed, tried, live), began=began, spans=spans))
    return gate.for_deploy(progress, link, edit, tried).warn(*map(str, problems))


def _has_time_for_one_roll_only(link: FirstLink, goal: Goal) -> bool:
    """The native type would make one roll, so the default of two must not be what fails a deploy."""
    live, allowed = config.flatten(link.live.described), link.given.facts.seconds_allowed
    if link.given.settings.roll_strategy or not allowed:
        return False
    after = {**live, **config.fitted(goal.config, live)}
    pace = after.get(config.MAX_UNAVAILABLE), after.get(f"{config.MAX_UNAVAILABLE}Percentage")
    return 2 * (estimates.roll_seconds(estimates.batches(after[config.DESIRED], *pace)) + goal.bake_seconds) > allowed
