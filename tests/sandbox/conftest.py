import pytest

from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour
from support.scripted import scripted


@pytest.fixture
def box(behaviour):
    with Sandbox(AwsBehaviour(**behaviour)) as sandbox:
        sandbox.functions.handler = scripted
        yield sandbox
