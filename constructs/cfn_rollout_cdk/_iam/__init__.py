"""The policies of the provider's role, and of those who submit jobs."""
