"""Bringing a group to its goal, one EKS update at a time."""
