"""A chain in a template: its group, its ids, its timeouts, and how long a roll takes. Pure."""
