"""The agent's verdict on a pod, and the model's answer. `make integ` holds both to a real API server."""

import pytest

from support import eviction_cases
from support.eviction_cases import ALLOWED, AMBIGUOUS, CASES, REFUSED


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_case(case):
    assert eviction_cases.check(*eviction_cases.in_model(case.manifests), case)["a"] == {case.answer}


def test_random_budgets_selectors_and_states():
    found = [
        eviction_cases.check(*eviction_cases.in_model(eviction_cases.random_manifests(seed))) for seed in range(300)
    ]
    assert {answer for each in found for answers in each.values() for answer in answers} == {
        ALLOWED,
        REFUSED,
        AMBIGUOUS,
    }
