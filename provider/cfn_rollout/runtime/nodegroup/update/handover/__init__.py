"""Handing unfinished work from one link of a chain to the next."""
