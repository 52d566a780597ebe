"""Custom::NodegroupPreflight."""
