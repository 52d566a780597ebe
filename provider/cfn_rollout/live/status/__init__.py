"""`status`: where each node group of a stack stands in its latest deploy."""
