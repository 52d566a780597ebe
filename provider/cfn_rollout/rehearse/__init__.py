"""`rehearse` and `demo`: deploying users' templates in the sandbox, and reporting what happened."""
