"""An evicting drain beside `kubectl drain`, on a real control plane and the real clock."""

import json
import subprocess
import sys

from benchmarks import Measure


def evictions():
    # A process of its own, since the emulators take over its environment.
    output = subprocess.run([sys.executable, "-m", "integ.kubernetes", "--race"], stdout=subprocess.PIPE, check=True)
    seconds = json.loads(output.stdout)
    share = seconds["ours"] / seconds["kubectl"]
    yield Measure(
        "Emptying 30 nodes with 300 pods, five at once",
        f"{seconds['ours']:.0f} s ({share:.2f} times)",
        f"kubectl drain {seconds['kubectl']:.0f} s",
        "at most 0.8 times",
        share <= 0.8,
    )
