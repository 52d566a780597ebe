"""The resource types that the stack lifecycle can deploy."""
