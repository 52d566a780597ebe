"""Read-only views of an account."""
