"""Solve seeded random tasks, and check every answer with independent adaptive quadrature."""

from collections import Counter

from joblib import Parallel, delayed

from benchmarks.harness import Row
from oracles.random_tasks import judge


def run(options):
    count = 300 if options.quick else 2000
    verdicts = Parallel(n_jobs=-1)(delayed(judge)(seed) for seed in range(count))
    tally = Counter(verdicts)
    troubled = [
        seed for seed, verdict in enumerate(verdicts) if verdict in ("silently wrong", "did not converge")
    ]
    yield Row(f"{count:,} random tasks: silently wrong", tally["silently wrong"], at_most=0)
    yield Row(
        f"{count:,} random tasks: % converged or rightly refused",
        100 * (tally["converged"] + tally["rightly refused"]) / count,
        at_least=99.9,
        note=f"{tally['rightly refused']} refused; seeds that failed: {troubled or 'none'}",
    )
