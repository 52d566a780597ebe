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
from support.released import V0_3
from support.templates import ROOT, guarded, own_group, stack

GROUPS, FEWER, NODES, LINKS = 40, 10, 20, 4
MOST_TIMES_RELEASED = 1.5
CLI = """
import atexit, sys, time
from cfn_rollout.cli import main

@atexit.register
def cost():
    peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(time.process_time(), int(peak) / 1024, file=sys.stderr)

main()
"""
EVERY_POLL = "from cfn_rollout.sandbox import long_pauses; long_pauses.allow = lambda box: None"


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


def _rehearse(code, groups, *options, has_guards=False, every_poll=False, rolls_each=1, status=0):
    with tempfile.TemporaryDirectory() as folder:
        for key in "ab":
            Path(folder, f"{key}.json").write_text(json.dumps(fleet(key, groups, has_guards)))
        command = [
            sys.executable,
            "-c",
            EVERY_POLL * every_poll + CLI,
            "rehearse",
            "a.json",
            "b.json",
            "--nodes",
            str(NODES),
            "--json",
            *options,
        ]
        environment = {**ENVIRONMENT, "PYTHONPATH": str(code / "provider")}
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == status, run.stderr or run.stdout[-2000:]
    assert len(json.loads(run.stdout)["rolls"]) == groups * rolls_each
    return Cost(*map(float, run.stderr.split()[-2:]))


def rehearsals():
    kinds = {
        "": ((), {}),
        ", with guards": ((), {"has_guards": True}),
        ", with guards and every poll played": ((), {"has_guards": True, "every_poll": True}),
        ", with guards and a rollback": (("--rollback", "2"), {"has_guards": True, "rolls_each": 2, "status": 1}),
    }
    for kind, (options, how) in kinds.items():
        few, many = (_rehearse(ROOT, groups, *options, **how) for groups in (FEWER, GROUPS))
        if how.keys() <= {"has_guards"}:
            released = _rehearse(V0_3.checkout(), GROUPS, **how)
            yield Measure(
                f"Rehearsing one roll of {GROUPS} groups of {NODES} nodes{kind}",
                f"{many} ({many.seconds / released.seconds:.2f} times)",
                f"release {V0_3}: {released}",
                f"at most {MOST_TIMES_RELEASED} times",
                many.seconds <= MOST_TIMES_RELEASED * released.seconds,
            )
        time, memory = many.seconds / few.seconds, many.megabytes / few.megabytes
        yield Measure(
            f"{GROUPS} groups over {FEWER}{kind}",
            f"time {time:.1f}, memory {memory:.1f} ({many})",
            f"{FEWER} groups {few}",
            f"at most {GROUPS // FEWER} times each",
            max(time, memory) <= GROUPS // FEWER,
        )
