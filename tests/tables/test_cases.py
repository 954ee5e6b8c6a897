"""Small files that are easy to misread, each with its right result."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import svmcurves

FOLDER = Path(__file__).parents[1] / "data" / "table_cases"
CASES = json.loads((FOLDER / "expected.json").read_text())


def run_past_a_leak(run, line):
    """In many of these tables one column decides the label, so that a misreading of it shows."""
    outcome = run(line)
    leak = re.search("pass --use '(.*)'", outcome.err) if outcome.status else None
    return run(line, "--use", leak[1]) if leak else outcome


def tier(case):
    """A forecast takes a hundred fits, so its cases are left to CI."""
    return [pytest.mark.slow] if any(" forecast " in line for line in case["commands"]) else []


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=tier(case)) for name, case in CASES.items() if "commands" in case]
)
def test_commands(run, name):
    right = CASES[name]["right"]
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)
    outcomes = [run_past_a_leak(run, line.removeprefix("svmcurves ")) for line in CASES[name]["commands"]]
    first, last = outcomes[0], outcomes[-1]
    if "mentions" in right:
        assert right["mentions"] in last.err
        return
    assert last.status == 0, first.err + last.err
    if "rows" in right:
        assert first.table[["rows", "classes"]].iloc[0].tolist() == [right["rows"], right["classes"]]
    if "predictions" in right:
        assert last.out.splitlines()[1:] == right["predictions"]
    if "count" in right:
        assert len(last.table) == right["count"]
    if "pilot_error" in right:
        assert json.loads(last.out)["pilot_error"] == pytest.approx(right["pilot_error"], abs=right["within"])
    if "error_at_most" in right:
        assert last.table["error"].max() <= right["error_at_most"]
    if "rises" in right:
        result = json.loads(last.out)
        errors = [result["pilot_error"], *(row["error"] for row in result["rows"])]
        assert errors == sorted(errors, reverse=True)


@pytest.mark.slow
def test_a_forecast_in_python_reads_numbers_that_are_held_as_text():
    table, right = pd.read_csv(FOLDER / "text_numbers.csv"), CASES["text_numbers"]["right"]
    result = svmcurves.forecast(table.drop(columns="outcome"), table["outcome"], sizes=[480])
    assert result.pilot_error == pytest.approx(right["pilot_error"], abs=right["within"])
