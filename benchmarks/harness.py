"""What the benchmarks share: timing, peak memory and one row of results."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""
    chart: tuple = ()  # for the chart of speed-ups: a label, and the speed-up on each of its workloads

    @property
    def target(self):
        low, high = self.at_least, self.at_most
        if low is not None and high is not None:
            return f"{low:g} to {high:g}"
        return f"≥ {low:g}" if low is not None else f"≤ {high:g}" if high is not None else ""

    @property
    def met(self):
        low = self.at_least is None or self.value >= self.at_least
        return low and (self.at_most is None or self.value <= self.at_most)

    def __str__(self):
        verdict = "" if not self.target else "met" if self.met else "MISSED"
        return f"| {self.name} | {self.value:.4g} | {self.target} | {verdict} | {self.note} |"


def best_time(function, budget=1.0, repeats=25):
    """The shortest of as many runs as start within the budget, and the last result."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def best_warm_time(function, budget=1.0, repeats=25):
    """`best_time` after one untimed run. A first run imports modules, which can spend the budget."""
    function()
    return best_time(function, budget, repeats)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def in_new_process(code):
    """Run code that may set `result`. Returns that, and the process's peak resident memory in MB."""
    # VmHWM starts afresh with the new program; getrusage would report the parent's peak.
    report = (
        "\nimport json\n"
        "peak = next(line for line in open('/proc/self/status') if line.startswith('VmHWM')).split()[1]\n"
        "print(json.dumps([globals().get('result'), int(peak) / 1024]))"
    )
    output = subprocess.run(
        [sys.executable, "-c", code + report], stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(output.stdout.splitlines()[-1])
