"""The node group resources."""
