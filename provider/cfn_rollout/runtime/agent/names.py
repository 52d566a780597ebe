"""The names that the agent, its stack and its callers agree on."""

from cfn_rollout.runtime.codec import digest

FUNCTION_PREFIX = "cfn-rollout-"
LONGEST_FUNCTION_NAME = 64
# The function's aliases, so that IAM can grant reading without evicting.
READ, EVICT = "read", "evict"
# The function's environment.
CLUSTER_VARIABLE, ENDPOINT_VARIABLE, STS_HOST_VARIABLE = "CLUSTER_NAME", "CLUSTER_ENDPOINT", "STS_HOST"
# The agent's access entry puts it into this Kubernetes group.
KUBERNETES_GROUP = "cfn-rollout-agent"
# All that the agent may do in the cluster: each verb, API group and resource.
RIGHT_TO_EVICT = ("create", "", "pods/eviction")
RIGHTS = (
    ("list", "", "nodes"),
    ("list", "", "pods"),
    ("list", "policy", "poddisruptionbudgets"),
    RIGHT_TO_EVICT,
)
# Of the taint on a group that is being drained. The agent evicts from no other node.
TAINT_KEY = "cfn-rollout-draining"
# Seconds. A look at the largest cluster has to fit.
TIMEOUT = 120
_DIGEST_LENGTH = 8


def function_name(cluster: str) -> str:
    """A cluster's name may be longer than a function's."""
    name = FUNCTION_PREFIX + cluster
    if len(name) <= LONGEST_FUNCTION_NAME:
        return name
    return f"{name[: LONGEST_FUNCTION_NAME - _DIGEST_LENGTH - 1]}-{digest(cluster, _DIGEST_LENGTH)}"
