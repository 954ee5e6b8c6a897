"""Each kind of file and cell, read by `read_table` and `TablePreparer` as by the commands."""

import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from svmcurves import (
    DataError,
    PolynomialSVC,
    TablePreparer,
    TableWarning,
    load_model,
    read_table,
    save_model,
)

pytestmark = pytest.mark.filterwarnings("ignore::svmcurves.TableWarning")


@pytest.fixture
def clean(noisy, run):
    X, y = noisy(300, 2)
    frame = pd.DataFrame({"mass": (4000 + 900 * X[:, 0]).round().astype(int), "dose": X[:, 1].round(2)})
    frame = frame.assign(ward=["north", "süd", "east"] * 100, outcome=np.where(y > 0, "well", "ill"))
    frame.to_csv("clean.csv", index=False)
    return frame


def read(content, **options):
    with open("table", "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return read_table("table", **options)


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def arff(frame):
    head = (
        "% a remark\n@RELATION r\n@attribute mass integer\n@attribute 'dose' REAL\n@attribute ward string\n"
    )
    return head + "@attribute outcome string\n@data\n" + frame.to_csv(index=False, header=False)


def edited(frame, edit, **options):
    lines = frame.to_csv(index=False, **options).splitlines()
    return "\n".join(edit(lines)) + "\n"


FORMS = {
    "bz2": lambda frame: bz2.compress(frame.to_csv(index=False).encode()),
    "xz": lambda frame: lzma.compress(frame.to_csv(index=False).encode()),
    "members": lambda frame: b"".join(
        map(gzip.compress, frame.to_csv(index=False).encode().splitlines(True))
    ),
    "zip": lambda frame: zipped(**{"a/t.csv": frame.to_csv(index=False), "__MACOSX/a/._t.csv": "x"}),
    "parquet": lambda frame: frame.to_parquet(),
    "arff": arff,
    "index": lambda frame: frame.to_csv(),
    "row names": lambda frame: frame.to_csv(sep=" ", index_label=False),
    "units": lambda frame: edited(frame, lambda lines: [lines[0], "kg,mg,,", *lines[1:]]),
    "totals": lambda frame: edited(frame, lambda lines: [*lines, "Total,12.5,,", "", "Source: the lab"]),
    "late commas": lambda frame: edited(frame, lambda lines: [*lines[:-1], lines[-1] + ",,,,"]),
    "late header": lambda frame: edited(frame, lambda lines: [*lines[:280], lines[0], *lines[280:]]),
    "late tab run": lambda frame: edited(frame, lambda x: [*x[:-1], x[-1].replace("\t", "\t\t")], sep="\t"),
    "with a unit": lambda frame: frame.assign(mass=frame["mass"].astype(str) + " kg").to_csv(index=False),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_like_the_clean_file(clean, name):
    assert_frame_equal(read(FORMS[name](clean)), clean, check_index_type=False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_options_of_saving_combine(clean, seed):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    rng = np.random.default_rng(seed)
    frame = clean[: one_of(8, 300)].copy()
    frame.loc[frame.index[2::7], "dose"] = np.nan
    separator = one_of(",", ";", "\t", "|")
    text = one_of("", "Trial, spring\n\n", f"Trial{separator * 3}\n") + frame.to_csv(
        sep=separator,
        decimal=one_of(".", ","),
        index=one_of(False, True),
        na_rep=one_of("", "NA", "#DIV/0!", "."),
        quoting=one_of(0, 1, 2),
        lineterminator=one_of("\n", "\r\n", "\n\n"),
    )
    encoding = one_of("utf-8", "utf-16", "utf-16-le", "cp1252")
    packed = one_of(bytes, gzip.compress)(text.encode(encoding))
    named = encoding if encoding == "cp1252" else None  # one accented letter does not show the code page
    assert_frame_equal(read(packed, encoding=named), frame, check_index_type=False)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda x: [*x[:250], "1,2,north", *x[250:]], "line 251: this row has 3 cells.*skip_lines=.251"),
        (lambda x: [*x[:250], "1,2,north,ill,5,6,7", *x[250:]], "line 251: this row has 7 cells"),
        (lambda x: [*x[:250], '1,2,"north,ill', *x[250:]], "line 251: a quotation mark"),
        (lambda x: [*x[:9], '1,2,"a\nb",ill', *x[9:250], "1,2x,east,ill"], "line 253: '2x' in column 'dose'"),
    ],
)
def test_a_late_fault_names_its_line(clean, edit, message):
    with pytest.raises(DataError, match=message):
        read(edited(clean, edit))


def test_skipped_lines_and_named_separators(clean):
    text = edited(clean, lambda lines: [*lines[:5], "1:2", *lines[5:]], sep=":")
    assert_frame_equal(read(text, separator=":", skip_lines=[6]), clean)
    with pytest.raises(DataError, match="not a known encoding"):
        read(text, encoding="klingon")


def test_what_is_dropped_or_merged_is_named(clean):
    messy = edited(clean, lambda x: ["Title", *x[:4], ",,,", *x[4:], "1,2,NORTH,Well", "1,2,east,NA"])
    with pytest.warns(TableWarning) as caught:
        read(messy.encode("cp1252"))
    text = " ".join(str(warning.message) for warning in caught)
    for words in ("cp1252", "(line 1)", "(line 6)", "'north' = 'NORTH'", "'well' = 'Well'", "'NA' is"):
        assert words in text
    assert {"NA", "Well"} < set(read(messy, exact_text=True)["outcome"])


def test_python_and_the_command_prepare_alike(run, clean):
    messy = clean.astype({"dose": str}).assign(
        outcome=(clean["outcome"] == "ill").astype(int), zip=[10, 7] * 150
    )
    messy.loc[::9, "dose"], messy.loc[::8, "ward"], messy.loc[::11, "ward"] = "?", "North ", "NA"
    messy.to_csv("messy.csv")
    run("fit messy.csv --model m --text zip --no-tune")
    model = load_model("m")
    for table, text in ((pd.read_csv("messy.csv"), "zip"), (read_table("messy.csv", text=["zip"]), ())):
        X, y = table.drop(columns="outcome"), table["outcome"]
        ours = make_pipeline(TablePreparer(text=text), PolynomialSVC()).fit(X, y)
        assert list(ours[0].get_feature_names_out()[:3]) == ["mass", "dose", "dose is missing"]
        assert ours.decision_function(X) == pytest.approx(model.decision_function(X))
        assert model.score(X, y) == ours.score(X, y) > 0.8
        assert cross_val_score(ours, X, y, cv=2, error_score="raise").min() > 0.7


def test_the_decimal_mark_stays_with_the_model(run, clean):
    def german(frame, name):
        frame.assign(mass=frame["mass"].map("{:_}".format).str.replace("_", ".")).to_csv(
            name, sep=";", decimal=",", index=False
        )

    new = clean[:20].assign(dose=1)
    german(clean, "train.csv"), german(new, "new.csv"), new.assign(dose=1.0).to_csv("plain.csv", index=False)
    table = read_table("train.csv")
    save_model(make_pipeline(TablePreparer(), PolynomialSVC()).fit(table.iloc[:, :3], table["outcome"]), "p")
    run("fit train.csv --model m --no-tune")
    expected = load_model("m").decision_function(new)
    for line in ("m new.csv", "p new.csv", "m plain.csv"):
        assert run(f"predict {line} --scores").table["score"].tolist() == pytest.approx(expected)
    assert load_model("m").decision_function(pd.read_csv("new.csv", sep=";", dtype=str)) == pytest.approx(
        expected
    )
    with pytest.warns(TableWarning, match="outside its training range"):
        load_model("m").predict(read_table("new.csv", decimal="."))


def test_another_unit_is_refused(run, clean):
    for unit in ("kg", "lb"):
        clean.assign(mass=clean["mass"].astype(str) + unit).to_csv(f"{unit}.csv", index=False)
    run("fit kg.csv --model m")
    assert run("predict m kg.csv").out == run("predict m clean.csv").out
    assert re.search("line 2: .*lb' .* is not a number in 'kg'", run("predict m lb.csv").err)


@pytest.mark.slow
def test_a_wide_libsvm_file_stays_sparse(run):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X = sparse.hstack(
        [sparse.csr_array(y[:, None] * 5.0), sparse.random(1000, 11_999, 1e-3, random_state=rng)]
    )
    dump_svmlight_file(X, y, "wide.svm", zero_based=False)
    outcome = run("fit wide.svm --model m --degree 1 --cv 2 --use x1")
    assert outcome.table["cv_error"][0] < 0.01
    assert "'x1' alone gives the label away" in run("fit wide.svm").err
    assert sparse.issparse(load_model("m")[-1].support_vectors_)
    assert run("predict m wide.svm").table["prediction"].tolist() == y.tolist()
    assert run("terms m --top 1").table["term"].tolist() == ["x1"]
    table = read_table("wide.svm")
    assert load_model("m").score(table.drop(columns="label"), table["label"]) == 1


def workbook(sheet, strings=()):
    """A workbook with this XML for its cells."""
    base, space = io.BytesIO(), 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    openpyxl.Workbook().save(base)
    with zipfile.ZipFile(base) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/sharedStrings.xml"] = f"<sst {space}>{''.join(f'<si><t>{s}</t></si>' for s in strings)}</sst>"
    members["xl/worksheets/sheet1.xml"] = f"<worksheet {space}><sheetData>{sheet}</sheetData></worksheet>"
    return zipped(**members)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: workbook('<row><c t="s"><v>0</v></c></row>' * 100_000, ["word " * 6000]), "limit"),
        (lambda: workbook('<row><c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c></row>'), "limit"),
        (lambda: workbook('<row><c t="s"><v>7</v></c></row>'), "workbook|no data"),
        (lambda: workbook("<row><c><v>"), "workbook"),
        (lambda: "a,b\n" + "1,0\n" * 5_000_001, "5,000,000 rows"),
        (lambda: zipped(a="1", b="2"), "2 files"),
        (lambda: b"PAR1\0\0\0", "Parquet file is damaged"),
        (lambda: "@relation r\n@attribute a real\n@data\n{0 1}", "sparse ARFF"),
    ],
)
def test_hostile_and_damaged_files_get_a_message(run, content, message):
    with pytest.raises(DataError, match=message):
        read(content())


def test_merged_cells_and_a_merged_title(run):
    book = openpyxl.Workbook()
    for row in (
        ["Trial"],
        ["site", "dose", "label"],
        ["a", 1.234, "x"],
        [None, "2,5", "y"],
        ["b", "#N/A", "x"],
    ):
        book.active.append(row)
    book.active.merge_cells("A1:C1"), book.active.merge_cells("A3:A4"), book.save("t.xlsx")
    expected = pd.DataFrame({"site": list("aab"), "dose": [1.234, 2.5, np.nan], "label": list("xyx")})
    assert_frame_equal(read_table("t.xlsx"), expected)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("age,income\n31,52,000\n45,61,500\n28,39,000\n", "one cell more than the header"),
        ("a,b\n,\n1,2\n-1,2\n", r"empty rows \(line 2\)"),
        ("a,b\n1,2\n-1,2\n,\n\n", r"empty rows \(line 4\)"),
        ("a,b\n5%,1\n7,2\n9%,3\n", "mixes cells such as '9%', '7'"),
        ("a,b\n$5,1\n¥700,2\n€9,3\n", "mixes cells"),
    ],
)
def test_a_doubtful_reading_gets_a_note(content, note, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(TableWarning) as notes:
        read(content)
    assert any(re.search(note, str(one.message)) for one in notes)


def test_labels_that_change_as_numbers_get_a_note(run):
    with pytest.warns(TableWarning, match="'007' as 7, '3.10' as 3.1|'3.10' as 3.1, '007' as 7"):
        read("a,label\n1,3.10\n2,007\n3,+1\n4,2.0\n", label="label")


@pytest.mark.filterwarnings("error")
def test_plain_habits_get_no_note(run):
    assert read("a,b\n$5,0\n7,5%\n9,2%\n\n\n").to_numpy().tolist() == [[5, 0], [7, 0.05], [9, 0.02]]


def test_a_row_of_missing_marks_is_a_row(run):
    found = read("a,b\nNA,NA\n1,2\n?,?\n-1,2\n3,4\nNA,NA\n")
    assert found["a"].isna().tolist() == [True, False, True, False, False, True]


def test_a_first_row_with_a_bound_is_no_row_of_units(run):
    with pytest.raises(DataError, match="line 2: '<5'"):
        read("name,dose\n" + "r1,<5\n" + "".join(f"r{k},{k}.5\n" for k in range(2, 30)))


def test_one_column_with_decimal_commas(run):
    assert read("dose\n1,5\n2,25\n3\n", decimal=",")["dose"].tolist() == [1.5, 2.25, 3]


def test_two_common_levels_stay_apart_from_the_rare_ones():
    table = pd.DataFrame({"town": ["a"] * 20 + ["b"] * 20 + [f"r{k}" for k in range(60)]})
    rows = TablePreparer(standardize=False).fit_transform(table).to_numpy()
    assert len({tuple(rows[at]) for at in (0, 20, 99)}) == 3


def test_sparse_columns_that_omit_missing_cells_are_filled():
    table = pd.DataFrame({"a": [1, np.nan, 3]}).astype(pd.SparseDtype(float, np.nan))
    assert TablePreparer(standardize=False).fit_transform(table)["a"].tolist() == [1, 2, 3]


def test_a_row_of_dashes_under_the_header_is_no_data(run):
    assert read("a,b,c\n-,-,\n1,2,x\n3,4,y\n5,6,x\n")["a"].tolist() == [1, 3, 5]


@pytest.mark.parametrize(("odd", "is_noted"), [(-999, True), (9999, True), (99, False), (-998, False)])
def test_a_code_for_missing_cells_gets_a_note(odd, is_noted):
    notes = TablePreparer().fit(pd.DataFrame({"age": [20, 35, odd, 80, 35, odd]})).notes_
    assert any("taken for a missing cell" in note for note in notes) == is_noted
