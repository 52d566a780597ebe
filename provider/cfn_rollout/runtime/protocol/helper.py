"""The only file that knows crhelper. It overrides private methods, so crhelper's version is pinned.

crhelper dispatches. Three parts of it are replaced:
- its polling schedule, which has no deadline, carries no state and leaks rules on a cancel;
- its timer, which answers FAILED while the work goes on;
- its sender, which ignores the HTTP status and the size limit, and retries without end.
"""

from collections.abc import Callable, Mapping
from typing import Any

from crhelper import CfnResource

from cfn_rollout.runtime.protocol.answer import Verdict
from cfn_rollout.runtime.protocol.driver import Pause
from cfn_rollout.runtime.protocol.invocation import Invocation, LambdaContext, Registry, RunAgain


def serve(raw: Mapping[str, Any], function: LambdaContext, registry: Registry) -> Mapping[str, Any]:
    invocation = Invocation(raw, function, registry)
    request = {**invocation.payload.request, **({"CrHelperPoll": True} if invocation.is_poll else {})}
    # A new one each time: a shared instance keeps the last request's URL.
    _Helper(invocation)(request, function)
    if invocation.must_run_again:
        raise RunAgain
    return invocation.result


class _Helper(CfnResource):
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._outcome: Verdict | Pause | None = None
        self._constructed = False
        # At lower levels crhelper and urllib3 log the response URL.
        super().__init__(log_level="WARNING", boto_level="CRITICAL", sleep_on_delete=0)
        self._constructed = True
        for register in (self.create, self.update, self.poll_create, self.poll_update):
            register(self._handler(invocation.reconcile))
        for register in (self.delete, self.poll_delete):
            register(self._handler(invocation.delete))

    @property
    def _sam_local(self) -> bool:
        """While this is true, the constructor skips the three clients of crhelper's own polling."""
        return not self._constructed

    @_sam_local.setter
    def _sam_local(self, _: object) -> None:
        """The environment has no say in it."""

    def _handler(self, decide: Callable[[], Verdict | Pause]) -> Callable[[Any, Any], None]:
        def handle(_event: Any, _context: Any) -> None:
            try:
                self._outcome = decide()
            except Exception as error:
                self._outcome = self._invocation.bug(error)

        return handle

    def _log_setup(self, event: Any, context: Any) -> None:
        """The constructor has just set the same levels."""

    def _set_timeout(self) -> None:
        """The driver's watchdog stands in: it stops the work before anything is answered."""

    def _polling_init(self, event: Any) -> None:
        if isinstance(self._outcome, Pause):
            self._outcome = self._invocation.pause(self._outcome)
        self._send_response = self._outcome is not None

    def _cfn_response(self, event: Any) -> None:
        self._send()

    def _send(self, status: str | None = None, reason: str = "") -> None:
        """crhelper passes a status only for an error of its own, such as an unknown request type."""
        verdict = self._outcome if isinstance(self._outcome, Verdict) else self._invocation.bug(RuntimeError(reason))
        self._invocation.send(verdict)
