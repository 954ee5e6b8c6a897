"""Fit the forecast's weights, and write them into the package.

It prints the misses with whole sources held out. Choose among variants by those, and leave the sources that
were set aside to `make bench`.
"""

import argparse
import json
import re

import pandas as pd

from benchmarks.corpus import tuned
from benchmarks.corpus.cases import cases, verdicts
from benchmarks.corpus.fit import fit, fold_of
from benchmarks.corpus.tasks import SYNTHETIC, plans
from svmcurves._analysis.forecast.extrapolation import FILE, family_of
from svmcurves._core.files import write_text


def as_text(fitted):
    """JSON with one term a line, to five digits."""
    rounded = json.loads(json.dumps(fitted), parse_float=lambda text: float(f"{float(text):.5g}"))
    return (
        re.sub(r"\[[^]]*]", lambda one: json.dumps(json.loads(one[0])), json.dumps(rounded, indent=2)) + "\n"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    parser.add_argument("--measure", action="store_true", help="measure the tuned tasks anew")
    parser.add_argument("--untuned", action="store_true", help="measure and fit the untuned tasks instead")
    options = parser.parse_args()
    if options.measure:
        tuned.measure(tuned.plans())
    found = cases(plans(set_aside=False)) if options.untuned else list(tuned.stored_cases(set_aside=False))
    fitted, scores = json.loads(FILE.read_text()), []
    for family in sorted({family_of(case.evidence) for case in found}):
        own = [case for case in found if family_of(case.evidence) == family]
        weights, parts = fit(own)
        fitted[family] = vars(weights)
        real = (case for case in own if case.plan.source != SYNTHETIC and case.is_validated)
        scores += (verdicts(case, parts[fold_of(case)]) for case in real)
    write_text(str(FILE), as_text(fitted))
    tasks = {case.plan for case in found}
    print(
        f"{len(tasks):,} tasks, from {len({plan.source for plan in tasks} - {SYNTHETIC})} tables or made up"
    )
    usual = pd.concat(scores).query("pilot_rows == 200 and rows >= 800")
    print(usual.groupby(["metric", "is_leading"])[["miss", "flat_miss", "covers", "width"]].mean().round(2))


if __name__ == "__main__":
    main()
