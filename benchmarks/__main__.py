"""Run the benchmarks, and print each result beside its target as a Markdown table."""

import argparse
import importlib
from pathlib import Path

PARTS = (
    "hard_margin",
    "classifier",
    "theory_speed",
    "theory_robustness",
    "agreement",
    "silent_failures",
    "kernel_curves",
    "sweeps",
    "forecast_accuracy",
    "forecast_cost",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all")
    parser.add_argument(
        "--tables", type=Path, action="append", help="a folder of real tables; see docs/benchmarks.md"
    )
    parser.add_argument("--figures", type=Path, help="a folder for the manual's plots of agreement")
    parser.add_argument("--quick", action="store_true", help="only the small problems")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    for folder in options.tables or ():
        if not any(folder.glob("*.csv.gz")):
            parser.error(f"--tables: {folder} holds no .csv.gz files")
    if not options.tables:
        print("Without --tables, the benchmarks on real tables are left out.")
    missed = 0
    for part in options.parts or PARTS:
        print(f"\n## {part}\n\n| Measure | Result | Target | | Note |\n|---|---|---|---|---|", flush=True)
        for row in importlib.import_module(f"benchmarks.{part}").run(options):
            print(row, flush=True)
            missed += not row.met
    print(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main()
