"""What a rollback does. One enum serves the job definition and the node group constructs."""

from enum import Enum


class OnRollback(Enum):
    #: Leave the failed deploy's revision, or its nodes, as they are.
    KEEP = "KEEP"
    #: For a job definition: deregister the failed deploy's revision.
    DEREGISTER = "DEREGISTER"
    #: For a node group: roll the nodes back.
    RESTORE = "RESTORE"
    #: For a node group: keep the nodes if its own roll and bake passed, and roll them back if not.
    KEEP_IF_HEALTHY = "KEEP_IF_HEALTHY"
