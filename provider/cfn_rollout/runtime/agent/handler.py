"""The agent's Lambda entry point."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

from cfn_rollout.runtime import codec
from cfn_rollout.runtime.agent import evicting, names, questions, reading
from cfn_rollout.runtime.agent.kubernetes import Kubernetes, ListExpired, NoAnswer
from cfn_rollout.runtime.agent.questions import Fault, Question

_ANSWERS: dict[type[Question[Any]], Callable[[Kubernetes, Any], object]] = {
    questions.CheckRights: reading.check_rights,
    questions.Survey: reading.survey,
    questions.CheckHealth: reading.check_health,
    questions.Evict: evicting.evict,
}
_TRIES = 3


class LambdaContext(Protocol):
    @property
    def invoked_function_arn(self) -> str: ...


def handler(event: Mapping[str, Any], context: LambdaContext) -> Mapping[str, Any]:
    if questions.FORMAT_KEY not in event:
        # The schedule's call, which only keeps the function awake.
        return {}
    try:
        return {"Answer": codec.dump(_answer(event, alias=context.invoked_function_arn.split(":")[7:]))}
    except NoAnswer as error:
        return {"Fault": error.fault.value, "Detail": error.detail}


def _answer(event: Mapping[str, Any], alias: list[str]) -> object:
    kind = next((each for each in _ANSWERS if each.__name__ == event.get("Question")), None)
    if kind is None or event[questions.FORMAT_KEY] != questions.FORMAT:
        raise NoAnswer(Fault.OTHER_FORMAT)
    if kind.alias != names.READ and alias != [kind.alias]:
        raise NoAnswer(Fault.WRONG_ALIAS, kind.alias)
    cluster, question = Kubernetes(event["CertificateAuthority"]), codec.load(kind, event["Arguments"])
    for _ in range(_TRIES):
        # Pages of two snapshots could count a pod twice, so the whole answer is made anew.
        with suppress(ListExpired):
            return _ANSWERS[kind](cluster, question)
    raise NoAnswer(Fault.OVERLOADED, "its lists expire between their pages")
