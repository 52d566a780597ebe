import os

import pytest

from cfn_rollout.sandbox.network import DUMMY_ENVIRONMENT

pytest.register_assert_rewrite("support")

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    DUMMY_ENVIRONMENT, JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION="20", CDK_DISABLE_CLI_TELEMETRY="true"
)


@pytest.fixture
def readings():
    """Parametrise this to run a test under another reading of what AWS leaves undocumented."""
    return {}


@pytest.fixture
def aws(readings):
    from support.account import Account

    with Account(**readings) as account:
        yield account
