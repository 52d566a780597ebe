"""`rehearse` on one roll of many groups, in fresh processes. Time is CPU time, which other work disturbs less."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import Measure
from benchmarks.timed import ENVIRONMENT
from support.released import V0_1
from support.templates import ROOT, guarded, own_group, stack

GROUPS, FEWER, NODES, LINKS = 40, 10, 20, 4
# How much more a group may cost among many than among few. Quadratic growth would make it about 4.
MOST_GROWTH = 1.5
CLI = """
import atexit, sys, time
from cfn_rollout.cli import main

@atexit.register
def cost():
    peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(time.process_time(), int(peak) / 1024, file=sys.stderr)

main()
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def fleet(key, groups, has_guards, links=LINKS, **native):
    resources = {}
    for number in range(groups):
        one = own_group(key, count=links, NodegroupName=f"g{number}", **native)
        own = (guarded(one, links) if has_guards else one)["Resources"]
        resources |= json.loads(re.sub(f'"({"|".join(own)})"', rf'"G{number}\1"', json.dumps(own)))
    return stack(**resources)


def _rehearse(code, groups, *, has_guards=False):
    with tempfile.TemporaryDirectory() as folder:
        for key in "ab":
            Path(folder, f"{key}.json").write_text(json.dumps(fleet(key, groups, has_guards)))
        command = [sys.executable, "-c", CLI, "rehearse", "a.json", "b.json", "--nodes", str(NODES), "--json"]
        environment = {**ENVIRONMENT, "PYTHONPATH": str(code / "provider")}
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr or run.stdout[-2000:]
    assert len(json.loads(run.stdout)["rolls"]) == groups
    return Cost(*map(float, run.stderr.split()[-2:]))


def _growth(one, few, many):
    """What each further group adds among many, over what it adds among few."""
    return ((many - one) / (GROUPS - 1)) / ((few - one) / (FEWER - 1))


def rehearsals():
    before = _rehearse(V0_1.checkout(), GROUPS)
    for has_guards, kind in ((False, ""), (True, ", with guards")):
        one, few, many = costs = [_rehearse(ROOT, groups, has_guards=has_guards) for groups in (1, FEWER, GROUPS)]
        yield Measure(
            f"Rehearsing one roll of {GROUPS} groups of {NODES} nodes{kind}",
            f"{many} ({before.seconds / many.seconds:.1f} times faster)",
            f"the released commit, which has no guards, {before}",
            "five times faster",
            before.seconds >= 5 * many.seconds,
        )
        time, memory = _growth(*(each.seconds for each in costs)), _growth(*(each.megabytes for each in costs))
        yield Measure(
            f"Cost of a group among {GROUPS}, over that among {FEWER}{kind}",
            f"time {time:.2f}, memory {memory:.2f}",
            f"1 group {one}; {FEWER} groups {few}",
            f"linear: at most {MOST_GROWTH}",
            max(time, memory) <= MOST_GROWTH,
        )
