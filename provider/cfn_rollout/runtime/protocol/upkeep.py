"""The schedule's call. Being called is what keeps the function from going Inactive; it also tidies up."""

from collections.abc import Mapping
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.protocol import url_secrets
from cfn_rollout.runtime.protocol.log import log

# Marks the schedule's payload.
SCHEDULE_KEY = "CfnRolloutSchedule"


def serve() -> Mapping[str, Any]:
    try:
        log("Called by the schedule", secrets_deleted=url_secrets.delete_leftovers())
    except (ClientError, BotoCoreError) as error:
        # Not raised: a provider without Secrets Manager works, and should not show errors every few days.
        log("Called by the schedule, but leftover secrets could not be deleted", error=aws.describe_error(error))
    return {}
