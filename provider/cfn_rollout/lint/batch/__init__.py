"""The rules for Batch, and the reading of ARNs and policies that only they need."""
