"""Integration stacks, and what runs them."""
