"""What the random histories of each resource share."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test

from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from support.account import Account

# The baseline rests on how the native group behaves, so only the probes flip these.
_TAKEN_AS_GIVEN = ("native_compares_templates", "native_resends_all_versions", "native_resends_sizes_with_labels")
BEHAVIOURS = st.fixed_dictionaries(
    {
        name: st.sampled_from([value, not value] if isinstance(value, bool) else [0, 5])
        for name, value in vars(AwsBehaviour()).items()
        if name not in _TAKEN_AS_GIVEN
    }
)
DELIVERIES = st.sampled_from([[0.05], [0.05], [0.05, 0.05], [0.05, 4], [3, 45]])


def may_refuse_retries(aws):
    """Under these readings a retried request cannot be told from a late one."""
    return aws.world.behaviour.retry_reuses_request_id and not aws.world.behaviour.retry_signs_url_anew


def effort(request, examples):
    """The same few histories each time, or with --long many new ones."""
    is_long = request.config.getoption("long")
    number = (
        {"max_examples": request.config.getoption("histories")}
        if is_long
        else {"max_examples": examples, "derandomize": True}
    )
    # A long run first replays what failed in the last. Shrinking takes minutes, so it is done only when asked.
    phases = (
        list(Phase) if is_long and request.config.getoption("shrink") else [*[Phase.reuse] * is_long, Phase.generate]
    )
    return settings(**number, phases=phases, deadline=None, suppress_health_check=list(HealthCheck))


class History(RuleBasedStateMachine):
    aws = None

    def open(self, behaviour):
        self.aws = Account(**behaviour).__enter__()

    def teardown(self):
        if self.aws:
            self.aws.__exit__(None)

    @classmethod
    def run(cls, request, examples, steps):
        run_state_machine_as_test(cls, settings=settings(effort(request, examples), stateful_step_count=steps))
