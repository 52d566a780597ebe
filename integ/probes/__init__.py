"""Probes: each asks an account whether one row of docs/development/assumptions.md holds."""
