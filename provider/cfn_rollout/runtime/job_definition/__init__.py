"""Custom::JobDefinitionRevision."""
