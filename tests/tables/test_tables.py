"""A file as people really save it reads like a clean one."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from svmcurves import DataError, read_table
from svmcurves._core.files import atomic_file, to_csv
from svmcurves._tables import reading

pytestmark = pytest.mark.filterwarnings("ignore::svmcurves.TableWarning")

HEADER = ["größe", "price", "colour", "outcome"]
ROWS = [
    [f"{i / 4 + 0.05:.2f}", f"{1200.5 - 90 * i:.1f}", ["red", "grün"][i % 2], ["yes", "no"][i % 3 > 0]]
    for i in range(24)
]


def text(separator=",", cell=str, rows=(HEADER, *ROWS), end="\n"):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([float(cell) if cell[0].isdigit() or cell[0] == "-" else cell for cell in row])
    book.save(buffer)
    return buffer.getvalue()


def comma(cell):
    return cell.replace(".", ",")


SPELLINGS = {
    "clean": text().encode(),
    "tabs": text("\t").encode(),
    "bars": text("|").encode(),
    "aligned": text(" ", lambda cell: cell.rjust(10)).encode(),
    "decimal commas": text(";", comma).encode(),
    "quoted decimal commas": text(",", lambda cell: f'"{comma(cell)}"').encode(),
    "separator hint": ("sep=;\n" + text(";")).encode(),
    "byte-order mark": text(end="\r\n").encode("utf-8-sig"),
    "utf-16": text("\t", end="\r\n").encode("utf-16"),
    "unmarked utf-16": text().encode("utf-16-be"),
    "windows": text().encode("cp1252"),
    "old mac": text(end="\r").encode(),
    "gzip": gzip.compress(text().encode()),
    "title": ("Sales, first quarter\n\n" + text()).encode(),
    "padded title": ("Sales,,,\n,,,\n" + text()).encode(),
    "blank rows": text(end="\n,,,\n\n").encode(),
    "stray spaces": text(cell=lambda cell: f" {cell}  ").encode(),
    "trailing separator": text(end=",\n").encode(),
    "letter case": text().replace("yes", "YES ", 2).replace("red", "Red", 1).encode(),
    "two files joined": text(rows=[HEADER, *ROWS[:9], HEADER, *ROWS[9:]]).encode(),
    "workbook": workbook([["Sales"], HEADER, *ROWS]),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("name", [*SPELLINGS, "no header"])
def test_spellings(read, name):
    table = read(SPELLINGS.get(name) or text(rows=ROWS))
    assert list(table) == (HEADER if name in SPELLINGS else [f"column {j}" for j in (1, 2, 3, 4)])
    assert table.iloc[:, :3].to_numpy().tolist() == [[float(a), float(b), c] for a, b, c, _ in ROWS]
    assert table.iloc[:, 3].tolist() == [row[3] for row in ROWS]


def test_numbers_as_people_write_them(read):
    cells = ["1,234.50", "$12", "(3.5)", "45%", "−2", "1e3", "N/A", ""]
    table = read("amount;label\n" + "".join(f"{cell};a\n" for cell in cells))
    np.testing.assert_array_equal(table["amount"], [1234.5, 12, -3.5, 0.45, -2, 1000, np.nan, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,x\n3,4\n5,6,y\n7,8,x\n", "line 3: this row has 2 cells"),
        ("a,b,c\n1,2,x\n3,4o,y\n5,6,y\n", "line 3: '4o' in column 'b' is not a number"),
        ("a,b,c\n1,2,x\n3,inf,y\n", "line 3: column 'b' holds a non-finite"),
        ('a,b,c\n1,2,x\n3,4,"y\n5,6,x\n', "line 3: a quotation mark"),
        ("a;b;c\n1,234;2;x\n5,678;4;y\n", "line 2: the comma in '1,234'.*decimal="),
        ("a,A,c\n1,2,x\n3,4,y\n", "2 columns are named 'a'"),
        ("a,b,c\n", "no data"),
        ("", "no data"),
        (b"\x00\x01\x02\x03abc\x00\xff", "binary data"),
        (gzip.compress(b"a,b\n1,2\n" * 50)[:-9], "compressed data.*is damaged"),
        (workbook([HEADER, *ROWS])[:900], "workbook is damaged"),
        (workbook([HEADER, *ROWS], [HEADER, *ROWS]), "sheet="),
    ],
    ids=range(12),
)
def test_faults_name_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(DataError, match=rf"table\.csv.*{message}"):
        read(content)


def test_options_settle_ambiguities(read):
    unclear = "a;c\n1,234;x\n5,678;y\n"
    assert read(unclear, decimal=",")["a"].tolist() == [1.234, 5.678]
    assert read(unclear, decimal=".")["a"].tolist() == [1234, 5678]
    assert len(read(workbook([HEADER, *ROWS], [HEADER, *ROWS[:5]]), sheet="Sheet2")) == 5


def test_limits(read, monkeypatch):
    with pytest.raises(DataError, match="more than 100,000 columns"):
        read("1," * 100_001 + "1\n")
    with pytest.raises(DataError, match="more than 5,000,000 rows"):
        read(gzip.compress(b"1,2\n" * 5_100_000))
    monkeypatch.setattr(reading, "MAX_BYTES", 10_000)
    with pytest.raises(DataError, match="GB, which is the limit"):
        read(gzip.compress(b"1,2\n" * 10_000))


def test_written_text_is_never_a_formula():
    written = to_csv({"=name": ["=1+1", "@SUM(A1)", " -2+3", "+cmd", "-1", "plain"], "x": [-1.5] * 6})
    table = pd.read_csv(io.StringIO(written))
    assert table["'=name"].tolist() == ["'=1+1", "'@SUM(A1)", "' -2+3", "'+cmd", "-1", "plain"]
    assert table["x"].tolist() == [-1.5] * 6


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    def write_half():
        with atomic_file(path) as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    path = tmp_path / "result"
    path.write_text("old")
    with pytest.raises(DataError, match="No space left"):
        write_half()
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("result", "old")]
