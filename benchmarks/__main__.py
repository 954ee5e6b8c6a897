"""Run the benchmarks, and print each result beside its target as a Markdown table."""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.chart import draw_chart
from benchmarks.public_tables import build

PARTS = (
    "headline",
    "tuning",
    "raw_tables",
    "honesty",
    "using",
    "long_tables",
    "random_fits",
    "first_fit",
    "hard_cases",
    "hard_margin",
    "classifier",
    "everyday",
    "reading",
    "sweeps",
    "theory_speed",
    "theory_robustness",
    "agreement",
    "wrong_answers",
    "kernel_curves",
    "forecast_accuracy",
)


def parsed_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"all, or any of {', '.join(PARTS)}; the default is the first"
    )
    parser.add_argument(
        "--tables", type=Path, action="append", help="a folder of tables to use instead of the public ones"
    )
    parser.add_argument("--raw-tables", type=Path, help="likewise for the raw tables")
    parser.add_argument(
        "--figures", type=Path, default="build/figures", help="a folder for the manual's plots"
    )
    parser.add_argument("--quick", action="store_true", help="only the small problems")
    options = parser.parse_args()
    options.parts = PARTS if options.parts == ["all"] else options.parts or PARTS[:1]
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    for folder in options.tables or ():
        if not any(folder.glob("*.csv.gz")):
            parser.error(f"--tables: {folder} holds no .csv.gz files")
    options.tables = options.tables or [build("build/tables")]
    return options


def rows_of(part, options):
    """None if it fails. It gets a process of its own, so no part meets another's workers or memory."""
    print(f"\n## {part}\n\n| Measure | Result | Target | | Note |\n|---|---|---|---|---|", flush=True)
    start = time.perf_counter()
    with tempfile.NamedTemporaryFile() as results:
        command = [sys.executable, "-m", "benchmarks.part", part, results.name]
        status = subprocess.run(command, input=pickle.dumps(options)).returncode
        print(f"\nThat took {(time.perf_counter() - start) / 60:.1f} minutes.", flush=True)
        return None if status else pickle.load(results)


def main():
    options = parsed_options()
    options.figures.mkdir(parents=True, exist_ok=True)
    found = {part: rows_of(part, options) for part in options.parts}
    rows = [row for own in found.values() for row in own or ()]
    print(f"\nTargets missed: {sum(not row.met for row in rows)}")
    if headline := found.get("headline"):
        draw_chart(headline, options.figures / "speed.png")
    if failed := [part for part, own in found.items() if own is None]:
        sys.exit(f"These parts failed: {', '.join(failed)}")
    if fallen := [row.name for row in headline or () if not row.met]:
        sys.exit(f"These headline figures have fallen: {'; '.join(fallen)}")


if __name__ == "__main__":
    main()
