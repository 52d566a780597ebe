"""Probes: each asks an account whether one row of docs/assumptions.md holds."""
