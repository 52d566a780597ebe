"""The choices that the constructs take."""

from enum import Enum


class RollStrategy(Enum):
    #: The launch template first, then the Kubernetes version: a broken template fails while all can be undone.
    SEQUENCED = "SEQUENCED"
    #: Both in one roll, for half the time.
    SINGLE_ROLL = "SINGLE_ROLL"


class OnReplacement(Enum):
    #: CloudFormation deletes it, which drains all its nodes at once.
    DELETE = "DELETE"
    #: It is emptied first, a batch at a time. The default, where it cannot do worse than DELETE.
    DRAIN = "DRAIN"


class OnRollback(Enum):
    #: Leave the failed deploy's revision, or its nodes, as they are.
    KEEP = "KEEP"
    #: For a job definition: deregister the failed deploy's revision.
    DEREGISTER = "DEREGISTER"
    #: For a node group: roll the nodes back.
    RESTORE = "RESTORE"
    #: For a node group: keep the nodes if its own roll and bake passed, and roll them back if not.
    KEEP_IF_HEALTHY = "KEEP_IF_HEALTHY"
