"""Custom::NodegroupBaseline."""
