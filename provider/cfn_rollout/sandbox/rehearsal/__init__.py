"""Deploying users' templates in the sandbox, and reporting what happened."""
