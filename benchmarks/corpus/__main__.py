"""Build the corpus, fit the forecast's weights, and write them into the package.

It prints the misses with whole sources held out. Choose among variants by those, and leave the sources that
were set aside to `make bench`.
"""

import json
import re

import numpy as np
import pandas as pd

from benchmarks.corpus.cases import cases
from benchmarks.corpus.fit import fit, fold_of
from benchmarks.corpus.tasks import SYNTHETIC, plans
from benchmarks.public_tables import download
from svmcurves._analysis.forecast.extrapolation import FILE, extrapolate, outcome_of, scatter_group
from svmcurves._analysis.forecast.wording import has_validated_kernel
from svmcurves._core.files import atomic_file

USUAL_ROWS = range(150, 210)  # that cross-validation trains on in a pilot of about 200


def held_out_scores(found, parts):
    """For real pilots of the usual size, at 800 and 3,200 rows. A quantity's miss is in % of its baseline."""
    for case in found:
        evidence, is_far = case.evidence, case.multiples > 2
        is_usual = round(evidence.rows) in USUAL_ROWS and has_validated_kernel(evidence.setting)
        if case.plan.source == SYNTHETIC or not is_usual:
            continue
        metric, truth = evidence.metric, case.truth[is_far]
        sizes = case.multiples[is_far] * evidence.sizes[-1]
        middle, low, high = extrapolate(evidence, sizes, parts[fold_of(case)])
        misses = np.abs(
            metric.from_error([middle, evidence.errors[[-1] * len(sizes)]]) - metric.from_error(truth)
        )
        yield {
            "metric": metric.value,
            "group": scatter_group(evidence),
            **dict(
                zip(
                    ("miss", "without a gain"),
                    100 * misses.mean(axis=1) / (evidence.scale.unit or 1),
                    strict=True,
                )
            ),
            "% covered": 100 * np.mean((low <= truth) & (truth <= high)),
        }


def as_text(fitted):
    """JSON with one term a line, to five digits."""
    rounded = json.loads(json.dumps(fitted), parse_float=lambda text: float(f"{float(text):.5g}"))
    return (
        re.sub(r"\[[^]]*]", lambda one: json.dumps(json.loads(one[0])), json.dumps(rounded, indent=2)) + "\n"
    )


def main():
    download()
    found, fitted, scores = cases(plans(set_aside=False)), {}, []
    for outcome in ("classes", "quantities"):
        own = [case for case in found if outcome_of(case.evidence.metric) == outcome]
        weights, parts = fit(own)
        fitted[outcome] = vars(weights)
        scores += held_out_scores(own, parts)
    with atomic_file(str(FILE)) as file:
        file.write(as_text(fitted).encode())
    tasks = {case.plan for case in found}
    print(
        f"{len(tasks):,} tasks, from {len({plan.source for plan in tasks} - {SYNTHETIC})} tables or made up"
    )
    print(pd.DataFrame(scores).groupby(["metric", "group"]).mean().round(2))


if __name__ == "__main__":
    main()
