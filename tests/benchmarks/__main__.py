import os
import platform

import click

from benchmarks import capacity, evictions, holders, looks, plans, rehearsals, simulated, timed

BENCHMARKS = {
    each.__name__: each
    for each in (
        simulated.waits,
        simulated.long_roll,
        simulated.counts,
        simulated.longest_chain,
        simulated.long_histories,
        capacity.drain,
        looks.looks,
        evictions.evictions,
        holders.holders,
        rehearsals.rehearsals,
        plans.plans,
        timed.cold_start,
        timed.commands,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names):
    """Run the named benchmarks, or all."""
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores; seed {simulated.SEED}.\n")
    results = []
    for name in names or BENCHMARKS:
        for each in BENCHMARKS[name]():
            results.append(each.is_met)
            print(f"{'met   ' if each.is_met else 'MISSED'}  {each.name}: {each.ours}")
            print(f"        baseline: {each.baseline}\n        target:   {each.target}", flush=True)
    print(f"\n{sum(results)} of {len(results)} targets met.")


main()
