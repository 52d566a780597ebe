"""Undoing what a failed deploy did to a group, and nothing else."""
