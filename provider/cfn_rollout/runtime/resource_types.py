"""The names of our resource types."""

JOB_DEFINITION_REVISION = "Custom::JobDefinitionRevision"
NODEGROUP_UPDATE = "Custom::NodegroupUpdate"
NODEGROUP_BASELINE = "Custom::NodegroupBaseline"
NODEGROUP_GUARD = "Custom::NodegroupGuard"
