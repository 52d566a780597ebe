"""What is refused before a change. Links, guards, `check` and the constructs share it. Pure."""
