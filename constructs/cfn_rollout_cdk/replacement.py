"""What becomes of a node group that another replaces."""

from enum import Enum


class OnReplacement(Enum):
    #: CloudFormation deletes it, which drains all its nodes at once.
    DELETE = "DELETE"
    #: It is emptied first, a batch at a time.
    DRAIN = "DRAIN"
