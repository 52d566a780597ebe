"""Looking at the pods while nodes change. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.agent.questions import STUCK_AFTER, CheckHealth, Survey
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.update.actions import Fail, Observation, Wait
from cfn_rollout.runtime.nodegroup.update.pods import messages
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import polling

# By then each pod that we moved is Ready or stuck. Others may be starting at any time.
LONGEST_WAIT_FOR_PODS = STUCK_AFTER + 120
# A look reads all pods of the cluster. Pods show for how long they have been unready, so nothing is missed between two.
_BETWEEN_LOOKS = 110
_MOST_BLOCKERS = 3


def look(progress: Progress, seen: Observation, now: float) -> Progress | Fail:
    """A look that gets no answer is skipped: it could not stop the roll, and nothing passes without a last one."""
    state = progress.pods
    if state is None or now < state.looked_at + _BETWEEN_LOOKS:
        return progress
    health = seen.ask(CheckHealth(progress.group.name, state.ready))
    if isinstance(health, Unavailable):
        return replace(progress, pods=replace(state, looked_at=now))
    if health.stuck and progress.gate.is_in_force:
        return Fail(f"{messages.stuck(health.stuck)} {progress.summary}")
    # Any budget is used up for a moment while one of its pods moves.
    blockers = [each for each in health.blockers if each.is_permanent or each.budgets[0] in state.holding]
    holding = tuple(each.budgets[0] for each in health.blockers)
    looked = replace(state, looked_at=now, holding=holding, blockers=tuple(blockers[:_MOST_BLOCKERS]))
    return replace(progress, pods=looked)


def what_blocked(progress: Progress, seen: Observation) -> str:
    """For a roll that EKS has given up on. It names only a node."""
    if progress.pods is None:
        return ""
    findings = seen.ask(Survey(progress.group.name))
    present = () if isinstance(findings, Unavailable) else findings.blockers
    return messages.blockers(present or progress.pods.blockers)


def await_agent(progress: Progress, unavailable: Unavailable, seen: Observation, now: float) -> Wait | Fail:
    waiting = polling.wait_for(progress, f"the agent of {progress.group.cluster} to answer", now)
    is_last_look = not seen.hands_over and now >= seen.time_limit
    if is_last_look or now >= (waiting.since or now) + unavailable.patience:
        return Fail(unavailable.message)
    return replace(waiting, longest_pause=polling.seldom(progress))
