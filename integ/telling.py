"""Runs stories, and says how each ended."""

import traceback
from concurrent.futures import ThreadPoolExecutor

import click


def tell_all(chosen):
    """How many passed. A single story stays in this thread, so that Ctrl-C reaches its cleanup."""
    if len(chosen) <= 1:
        return sum(map(tell, chosen, chosen.values()))
    with ThreadPoolExecutor(len(chosen)) as pool:
        return sum(pool.map(tell, chosen, chosen.values()))


def tell(name, story):
    try:
        story()
    except Exception:
        click.echo(f"FAILED  {name}\n{traceback.format_exc()}")
        return False
    click.echo(f"passed  {name}")
    return True
