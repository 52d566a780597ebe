"""What the live agents say of the pods that a deploy would move. They are only asked to read."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cfn_rollout.deploy import agent
from cfn_rollout.plan import simulate
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import Plan
from cfn_rollout.runtime import codec, shapes
from cfn_rollout.runtime.agent import names, questions
from cfn_rollout.runtime.agent.questions import Fault, Findings, Survey
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.aws.agent import Agent, Unavailable
from cfn_rollout.runtime.values import TemplateError
from cfn_rollout.sandbox.account import Sandbox


class Surveys:
    """Stands for the agents in a rehearsal. Pods that can be evicted are taken to move at once, and to come back."""

    def __init__(self) -> None:
        # By function and question.
        self._answers: dict[tuple[str, Survey], Findings | Unavailable] = {}
        self._clusters: dict[str, str] = {}
        self._not_checked: dict[str, None] = {}

    def collect(self, read: Inputs, tags: Mapping[str, str], start: float) -> None:
        """No live call can be made from within a sandbox, so a first rehearsal finds out what the deploy asks."""
        watches = (
            shapes.lookup(plain_map(each.get("Properties")), "WatchPods") for each in read.new.resources.values()
        )
        if all(each is None for each in watches):
            return
        with Sandbox(start=start) as box, suppress(TemplateError):
            box.agents.stand_in = self.reply
            simulate.run(box, read, tags)
        self._clusters = {
            names.function_name(each): each for each, found in read.account.control_planes.items() if found
        }
        makes_agent = any(each.get("Handler") == agent.HANDLER for each in read.resolved.values())
        live = Agent(read.account.client("lambda"), read.account.client("eks"))
        for function, question in (each for each in self._answers if each[0] in self._clusters):
            answer = live.ask(self._clusters[function], question)
            if isinstance(answer, Findings):
                self._answers[function, question] = replace(answer, ready={}, left_out=0)
            elif answer.patience or not answer.fault or (makes_agent and answer.fault == Fault.MISSING):
                self._not_checked[f"The pods were not looked at. {answer.message}"] = None
            else:
                self._answers[function, question] = answer

    def reply(self, function: str, _alias: str, payload: Mapping[str, Any]) -> Mapping[str, Any]:
        kind = getattr(questions, payload["Question"])
        answer = kind.answer_type()
        if kind is Survey:
            answer = self._answers.setdefault((function, codec.load(Survey, payload["Arguments"])), answer)
        if isinstance(answer, Unavailable):
            return {"Fault": answer.fault, "Detail": answer.detail}
        return {"Answer": codec.dump(answer)}

    def add_to(self, result: Plan) -> None:
        result.not_checked += self._not_checked
        for name, findings in self._by_group():
            if group := result.nodegroups.get(name):
                group.blockers = list(dict.fromkeys([*group.blockers, *findings.blockers]))

    def _by_group(self) -> Iterator[tuple[str, Findings]]:
        for (function, question), answer in self._answers.items():
            if isinstance(answer, Findings) and function in self._clusters:
                yield f"{self._clusters[function]}/{(*question.drained, question.group)[0]}", answer
