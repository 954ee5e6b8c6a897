"""Files that once lost rows or changed values in silence."""

import datetime
import io
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from svmcurves import DataError, TablePreparer, TableWarning, read_table
from tests.tables.test_kinds import read

pytestmark = [pytest.mark.usefixtures("run"), pytest.mark.filterwarnings("error::svmcurves.TableWarning")]
SIZES = [5.25, 4.5, 6.75, 3.5, 7.25, 2.5] * 5
LABELS = ["yes" if size > 5 else "no" for size in SIZES]


def lines(header, row):
    return (
        "\n".join([header, *(row(k, *cells) for k, cells in enumerate(zip(SIZES, LABELS, strict=True)))])
        + "\n"
    )


def book(*rows):
    sheets, content = openpyxl.Workbook(), io.BytesIO()
    sheets.active.title = "Notes"
    sheets.create_sheet("Q&A")
    for row in rows:
        sheets["Q&A"].append(row)
    sheets.save(content)
    return content.getvalue()


def test_arff_has_comments_escapes_and_both_quotation_marks():
    head = "@relation r\n@attribute 'driver\\'s age' real\n@attribute seen date\n"
    head += "@attribute class {'a b',\"50%\"}\n@data\n"
    found = read(
        head + "1,\"2021-03-01 08:00\",'a b' % checked\n% a remark\n2, 'it\\'s, so', \"50%\"\n3,O'Hara,50%\n",
        skip_lines=[7],
    )
    assert found.to_dict("list") == {
        "driver's age": [1, 2, 3],
        "seen": ["2021-03-01 08:00", "it's, so", "O'Hara"],
        "class": ["a b", "50%", "50%"],
    }


def test_a_declared_value_that_looks_missing_is_named():
    text = "@relation r\n@attribute region {NA,EU}\n@attribute class {a,b}\n@data\nNA,a\nEU,b\n?,a\n"
    with pytest.warns(TableWarning, match="'NA' is taken for a missing"):
        read(text)
    assert read(text, exact_text=True)["region"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            lines("a,site,label", lambda k, a, y: f"{a},{chr(34) if k in (3, 9) else 'north'},{y}"),
            "from line 5",
        ),
        (
            lines("a,b,ticks", lambda k, a, y: f'{a},{a},"{["1", "1,2"][k % 2]}"'),
            "'ticks' is read with the decimal",
        ),
        (lines("zip,label", lambda k, a, y: f"{['02134', '90210'][k % 2]},{y}"), "'zip' has leading zeros"),
        (
            lines("land,label", lambda k, a, y: f"{['US', 'U.S.', 'UK'][k % 3]},{y}"),
            "'US' and 'U.S.' may be one",
        ),
        (book(["a", "b"], [1, "=A2*2"], [2, "=A3*2"]), "B2, B3 hold formulas"),
    ],
    ids=lambda value: value[:12],
)
def test_a_doubt_is_named(text, note):
    with pytest.warns(TableWarning, match=note):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b\n1,"a \\"q\\" b"\n2,c\n', "line 2: a quotation mark"),
        ("T,t\n1,2\n3,4\n", "letter case aside"),
        (lines("HUE,EDGE", lambda k, a, y: f"{y},{a},{k}"), "line 1: every row has more cells"),
        (
            lines('"a"\t"part"\t"b"', lambda k, a, y: f'"{a}"\t"pipe{chr(34) * (k == 12)}"\t"{y}"'),
            "line 14: .*quotation",
        ),
        (
            lines("a,site,b", lambda k, a, y: f"{a},{chr(34) * (k in (3, 9))}north,{y}"),
            "line 5: a quotation mark",
        ),
        (lines("a,site", lambda k, a, y: f"{a},{chr(34) * (k == 20)}north"), "line 22: a quotation mark"),
    ],
    ids=lambda value: value[:12],
)
def test_an_ambiguous_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(DataError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        lines("a   b   label", lambda k, a, y: f"{a}{'  ' if k % 7 == 5 else chr(9)}{k}\t{y}"),
        lines(' "a" "b c"  label', lambda k, a, y: f' {a}  "x {k}" {y} '),
        lines('a, "b, c", label', lambda k, a, y: f'{a}, "x, {k}" , {y}'),
        lines("a,b,label", lambda k, a, y: f'{a},"two\nlines, {k}",{y}'),
        lines("a,b,label", lambda k, a, y: f"{a},red;green,{y}"),
        lines("a\tb\tlabel", lambda k, a, y: f"{a}\t{chr(34) * (k == 4)}big one\t{y}"),
        lines("a,b,label", lambda k, a, y: f"{a},{'Total' if k in (4, 29) else 'Part'},{y}"),
        lines("b,a,label", lambda k, a, y: f"{'Total' if k in (4, 29) else 'Part'},{a},{y}"),
    ],
    ids=range(8),
)
def test_no_row_is_lost(text):
    found = read(text)
    assert (found.shape, found["a"].tolist(), found["label"].tolist()) == ((30, 3), SIZES, LABELS)


def test_numbers_keep_all_their_digits_and_names_their_case():
    found = read("T,t\n0.00000000000000000525,0x1F\n0.1234567890123456789,0x20\n", exact_text=True)
    assert found.to_dict("list") == {"T": [5.25e-18, 0.1234567890123456789], "t": ["0x1F", "0x20"]}


def test_a_workbooks_row_of_errors_keeps_its_place():
    found = read(book(["a", "b"], [1, 2], ["#N/A", "#DIV/0!"], [3, 4], ["#REF!", "#N/A"]))
    assert found["a"].isna().tolist() == [False, True, False, True]


def test_absent_values_of_a_sparse_file_are_zeros():
    found = read("".join(f"{k % 2} {1 + k % 7}:1.5 {9000 + k}:2\n" for k in range(1200)))
    assert found.iloc[0, 1:4].tolist() == [1.5, 0, 0]


def test_parquet_with_bytes_lists_and_long_identifiers(run):
    ids = [None, *range(1234567890123456789, 1234567890123456818)]
    tags = [["red"] * (k % 3) for k in range(30)]
    parquet.write_table(
        pa.table({"id": ids, "a": SIZES, "tags": tags, "label": [y.encode() for y in LABELS]}), "t"
    )
    assert read_table("t")["label"].tolist() == LABELS
    assert run("fit t --drop id,tags --model m --C 100").status == 0
    assert run("predict m t --keep id").out.split()[1:] == [
        f"{k or ''},{y}" for k, y in zip(ids, LABELS, strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--no-tune"])
@pytest.mark.parametrize(
    ("known", "new"), [("False True", "0 1"), ("0 1", "FALSE TRUE"), ("no yes", "false true")]
)
def test_truth_values_match_however_they_are_written(run, known, new, flags):
    for name, words in (("known", known.split()), ("new", new.split())):
        pd.DataFrame(
            {"member": [words[a > 5] for a in SIZES], "b": np.arange(30) % 7, "label": LABELS}
        ).to_csv(name, index=False)
    run(f"fit known --model m --use member {flags}")
    assert run("predict m new").table["prediction"].tolist() == LABELS


def test_a_workbooks_durations_are_read_as_numbers():
    stays = [datetime.timedelta(hours=5 * a, seconds=k) for k, a in enumerate(SIZES)]
    table = read(book(["stay", "b"], *zip(stays, SIZES, strict=True)))
    found = TablePreparer(standardize=False).fit_transform(table)["stay"]
    assert (86_400 * found).tolist() == pytest.approx([stay.total_seconds() for stay in stays])


def test_columns_that_are_probably_no_quantities_are_named():
    rng = np.random.default_rng(0)
    odd = {
        "CustomerID": 15_000_000 + rng.choice(10**6, 300, replace=False),
        "id_str": 6 * 10**17 + rng.choice(10**16, 300, replace=False),
        "zip": rng.choice(["02134", "90210"], 300),
        "land": rng.choice(["US", "US."], 300),
    }
    plain = {"paid": rng.choice(10**6, 300, replace=False), "salary": 500 * rng.integers(82, 94, 300)}
    with warnings.catch_warnings(record=True, action="always") as caught:
        TablePreparer().fit(pd.DataFrame(odd | plain))
    said = " ".join(str(one.message) for one in caught)
    assert [name for name in odd | plain if f"'{name}'" in said] == list(odd)


@pytest.mark.parametrize("mark", '§"')
def test_an_impossible_separator_in_the_first_line_is_named(tmp_path, mark):
    (tmp_path / "t.csv").write_text(f"sep={mark}\na{mark}b\n1{mark}2\n", encoding="utf-8")
    with pytest.raises(DataError, match="cannot be a separator"):
        read_table(tmp_path / "t.csv")


def test_a_tab_before_a_quoted_arff_value_is_padding(tmp_path):
    head = "@relation r\n@attribute x string\n@attribute y string\n@data\n"
    (tmp_path / "t.arff").write_text(head + "a,\t'b c'\n\t'b c',a\n")
    assert read_table(tmp_path / "t.arff").to_numpy().tolist() == [["a", "b c"], ["b c", "a"]]
