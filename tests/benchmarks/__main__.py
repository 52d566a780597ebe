import os
import platform

from benchmarks import simulated, timed

print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores; seed {simulated.SEED}.\n")
results = []
for measures in (simulated.waits, simulated.counts, simulated.long_histories, timed.cold_start, timed.commands):
    for each in measures():
        results.append(each.is_met)
        print(f"{'met   ' if each.is_met else 'MISSED'}  {each.name}: {each.ours}")
        print(f"        baseline: {each.baseline}\n        target:   {each.target}", flush=True)
print(f"\n{sum(results)} of {len(results)} targets met.")
