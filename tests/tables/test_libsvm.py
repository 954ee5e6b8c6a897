import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file

from svmcurves import DataError, PolynomialSVC
from svmcurves._tables.libsvm import parse_libsvm
from svmcurves._tables.reader import read_file
from svmcurves._tables.reading import Reading

FOLDER = Path(__file__).parents[1] / "data" / "libsvm_files"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if "read_after" not in case])
def test_odd_and_broken_files(name):
    case = EXPECTED[name]
    if "error" in case:
        place = f", line {case['line']}" if case["line"] else ""
        with pytest.raises(DataError, match=f"{name}{place}: {case['error']}"):
            read_file(FOLDER / name, Reading(), print)
    else:
        rows = read_file(FOLDER / name, Reading(), print)
        assert (rows.labels.tolist(), rows.values.toarray().tolist()) == (case["y"], case["X"])


def test_the_model_fixes_a_test_files_base_and_width(run):
    train, test = EXPECTED["pair_train.svm"], EXPECTED["pair_test.svm"]
    assert run("fit --model m --no-standardize", FOLDER / "pair_train.svm").status == 0
    expected = PolynomialSVC().fit(train["X"], train["y"]).predict(test["X"])
    assert run("predict m", FOLDER / "pair_test.svm").table["prediction"].tolist() == expected.tolist()


@pytest.mark.slow
@given(arrays(float, (4, 5), elements=st.floats(-1e300, 1e300) | st.just(0.0)), st.booleans())
def test_what_scikit_learn_writes_is_read_back(X, zero_based):
    X[0, [0, -1]], written = 1, io.BytesIO()
    dump_svmlight_file(X, [1, -1, 2, 0], written, zero_based=zero_based)
    rows = parse_libsvm(Path("f"), written.getvalue().decode())
    np.testing.assert_allclose(rows.values.toarray(), X, rtol=1e-15)
    assert rows.labels.tolist() == [1, -1, 2, 0]


PIECES = [
    "1",
    "-",
    "0",
    "2:",
    ":",
    " ",
    " 3:1",
    "\n",
    "\n1 ",
    "#",
    "qid:",
    "e",
    "9" * 30,
    ".",
    ",",
    "nan",
    "²",
    "_",
]


@pytest.mark.slow
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read_or_refused_by_name(text):
    try:
        rows, refusal = parse_libsvm(Path("fuzz"), text), None
    except DataError as error:
        refusal = str(error)
    if refusal is None:
        assert np.isfinite(rows.values.data).all()
        assert rows.values.shape[0] == len(rows.labels) == len(rows.lines) > 0
    else:
        assert refusal.startswith("fuzz")
