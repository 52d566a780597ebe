import pytest

from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.readings import Readings
from support.scripted import scripted


@pytest.fixture
def box(readings):
    with Sandbox(Readings(**readings)) as sandbox:
        sandbox.functions.handler = scripted
        yield sandbox
