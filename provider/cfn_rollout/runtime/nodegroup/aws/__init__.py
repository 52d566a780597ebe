"""The calls that the node group resources make, a file for each service."""
