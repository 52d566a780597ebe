"""Custom::NodegroupGuard."""
