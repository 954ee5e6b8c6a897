"""Runs one part for `python -m benchmarks`, which sends the options and names a file for the rows."""

import importlib
import pickle
import sys
from pathlib import Path

if __name__ == "__main__":
    part, results = sys.argv[1:]
    rows = []
    for row in importlib.import_module(f"benchmarks.{part}").run(pickle.load(sys.stdin.buffer)):
        print(row, flush=True)
        rows.append(row)
    Path(results).write_bytes(pickle.dumps(rows))
