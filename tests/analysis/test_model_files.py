import json
import math
import pickle
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from svmcurves import SVC, SVR, DataError, PolynomialSVC, kernels, load_model, save_model
from svmcurves._analysis import archive
from svmcurves.kernels._kernel import Kernel


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture
def saved(tmp_path, noisy):
    save_model(PolynomialSVC().fit(*noisy(30)), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("kind", ["plain", "classes", "offset", "wide", "sparse", "pipeline"])
def test_a_loaded_model_predicts_exactly_as_before(tmp_path, noisy, kind):
    X, y = noisy(60, 300 if kind in ("wide", "sparse") else 3)
    model = PolynomialSVC(gamma=1, coef0=1, class_weight={1: 2.0}, C=math.inf if kind == "wide" else 1)
    if kind == "classes":
        X, y = pd.DataFrame(X, columns=["a", "$b", "c"]), pd.Series(["é", "=x", "z"] * 20)
        model = PolynomialSVC()
    elif kind in ("offset", "wide"):
        X += 1e4
    elif kind == "sparse":
        X = sparse.csr_array(X * (X > 2.3))
    elif kind == "pipeline":
        model = make_pipeline(StandardScaler(), model)
    save_model(model.fit(X, y), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert np.array_equal(loaded.decision_function(X * 1.01), model.decision_function(X * 1.01))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert repr(loaded) == repr(model)
    with np.load(tmp_path / "model", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype != object for name in arrays)


@pytest.mark.parametrize(
    "kernel",
    ["rbf", "linear", "precomputed", kernels.NeuralTangent(2), kernels.PowerSeries([1, 1, 2])],
    ids=str,
)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_every_kernel_keeps_its_probabilities(tmp_path, noisy, kernel, form):
    X, y = noisy(60)[0], np.arange(60) % 3
    X = X @ X.T if kernel == "precomputed" else form(X)
    model = SVC(kernel=kernel, probability=True).fit(X, y)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(X * 1.01), model.predict_proba(X * 1.01))
    assert loaded.get_params() == model.get_params()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_digits_are_stored_once(tmp_path, form):
    X, y = load_digits(return_X_y=True)
    model = SVC().fit(form(X[::2]), y[::2])
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").score(X[1::2], y[1::2]) > 0.97
    assert (tmp_path / "model").stat().st_size < 1.45 * 8 * 64 * len(model.support_)


@pytest.mark.filterwarnings("ignore::svmcurves.TableWarning")
def test_files_of_every_format_version_still_open(data, tmp_path):
    for version in [*range(1, archive.FORMAT_VERSION + 1), "3_readings", "4_tables"]:
        folder = data / "formats" / f"model_v{version}"
        expected = json.loads((folder / "expected.json").read_text())
        assert set(expected) == {path.name for path in folder.glob("*.model")}
        for name, case in expected.items():
            X = pd.DataFrame(case["X"]) if isinstance(case["X"], dict) else case["X"]
            model = load_model(folder / name)
            np.testing.assert_allclose(values(model, X), case["decision"], rtol=1e-10)
            assert "prediction" not in case or model.predict(X).tolist() == case["prediction"]
            if "probability" in case:
                np.testing.assert_allclose(model.predict_proba(X), case["probability"], rtol=1e-8)
            save_model(model, tmp_path / name)
            assert np.array_equal(values(load_model(tmp_path / name), X), values(model, X))


@pytest.mark.filterwarnings("ignore::svmcurves.TableWarning")
@pytest.mark.parametrize("name", ["interval.model", "threshold.model", "subjects.model", "cells.model"])
def test_a_stored_model_keeps_its_intervals_reasons_and_report(data, tmp_path, name):
    folder = data / "formats" / "model_v4_in_use"
    case = json.loads((folder / "expected.json").read_text())[name]
    model = load_model(folder / name)
    applied = model.apply(pd.DataFrame(case["X"]), explain=2)
    pd.testing.assert_frame_equal(applied, pd.DataFrame(case["applied"]), check_dtype=False, rtol=1e-5)
    assert (str(model), len(model.held_out_)) == (case["text"], case["held_out"])
    model.report(tmp_path / "report.html")
    assert "image/svg" in (tmp_path / "report.html").read_text()


def test_damage_is_noticed(saved, noisy):
    whole, X = saved.read_bytes(), noisy(30)[0]
    expected, refused = load_model(saved).decision_function(X), 0
    for place in range(0, len(whole), 41):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            assert np.array_equal(load_model(saved).decision_function(X), expected)  # a byte without meaning
        except DataError:
            refused += 1
    assert refused > len(whole) / 41 / 2
    for content in (b"", whole[:-40], pickle.dumps(PolynomialSVC())):
        saved.write_bytes(content)
        with pytest.raises(DataError, match="damaged or is not an svmcurves model"):
            load_model(saved)


def test_a_newer_file_asks_for_an_upgrade(saved, monkeypatch):
    model = load_model(saved)
    with monkeypatch.context() as future:
        future.setattr(archive, "FORMAT_VERSION", 99)
        save_model(model, saved)
    with pytest.raises(DataError, match=r"version 99.*Upgrade"):
        load_model(saved)


def test_what_cannot_be_saved_leaves_the_old_file(saved, noisy):
    before = saved.read_bytes()
    for model in (PolynomialSVC(), make_pipeline(MinMaxScaler(), PolynomialSVC()).fit(*noisy(20))):
        with pytest.raises(DataError, match="model"):
            save_model(model, saved)
    with pytest.raises(DataError, match="callable kernel cannot be saved"):
        save_model(SVC(kernel=lambda a, b: a @ b.T).fit(*noisy(20)), saved)
    assert saved.read_bytes() == before


def test_a_model_of_version_1_keeps_its_rule_for_zeros(tmp_path):
    """Release 1.2 marked such a model when it saved it again."""

    def with_old_ties(model):
        save_model(model, tmp_path / "model")
        arrays = dict(np.load(tmp_path / "model"))
        header = json.loads(arrays["header"].tobytes())
        header["version"], header["steps"][0]["old_ties"] = 3, True
        np.savez(tmp_path / "old.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "B")})
        save_model(load_model(tmp_path / "old.npz"), tmp_path / "again")
        return load_model(tmp_path / "old.npz"), load_model(tmp_path / "again")

    two = PolynomialSVC(degree=1).fit([[-1], [1]], ["a", "b"])
    assert two.predict([[0]]).tolist() == ["b"]
    for old in with_old_ties(two):
        assert old.predict([[-1e-9], [0], [1e-9]]).tolist() == ["a", "a", "b"]
    three = PolynomialSVC(degree=1, fit_intercept=False).fit(np.eye(3), ["a", "b", "c"])
    assert three.decision_function([[0, 0, 0]]).round().tolist() == [[2, 1, 0]]
    for old in with_old_ties(three):
        assert old.decision_function([[0, 0, 0]]).round().tolist() == [[0, 1, 2]]
        assert old.predict([[0, 0, 0]]).tolist() == ["c"]


@pytest.mark.validation(every=3)
@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["model_v1/table.model", "model_v1/pipeline.model", "model_v2/polynomial.model"]
)
def test_an_edited_header_gives_a_message_or_a_working_model(data, tmp_path, name):
    def places(node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield node, key, value
            yield from places(value) if isinstance(value, dict | list) else ()

    path = data / "formats" / name
    arrays, X = dict(np.load(path)), json.loads((path.parent / "expected.json").read_text())[path.name]["X"]
    header, refused = json.loads(arrays["header"].tobytes()), 0
    for node, key, value in list(places(header)):
        for node[key] in ("?", [[1, 1]] * 4, [0, 1, 99], None):
            np.savez(
                tmp_path / "m.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "B")}
            )
            try:
                with warnings.catch_warnings(action="ignore"):
                    load_model(tmp_path / "m.npz").predict(pd.DataFrame(X) if isinstance(X, dict) else X)
            except DataError:
                refused += 1
            except ValueError as error:  # scikit-learn's own message for a renamed column
                assert "feature names" in str(error)  # noqa: PT017
        node[key] = value
    assert refused > 50


@pytest.mark.filterwarnings("ignore:No duality gap")
@pytest.mark.parametrize("seed", range(24))
def test_every_loaded_model_has_the_same_bits_and_attributes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(120) % rng.integers(2, 6)
    X = (rng.standard_normal((120, 5)) + y[:, None]) * (rng.random((120, 5)) < 0.8)
    kernel = ["rbf", "linear", "poly", "sigmoid", "precomputed", kernels.ArcCosine()][seed % 6]
    X = (
        X @ X.T
        if kernel == "precomputed"
        else [np.array, np.asfortranarray, sparse.csr_array][rng.integers(3)](X)
    )
    model = (
        SVC(decision_function_shape="ovo") if seed < 12 else SVR(epsilon=float(rng.choice([0.1, 0.1, 99])))
    )
    model.set_params(kernel=kernel).fit(X, y, rng.integers(0, 3, 120))
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    for rows in (X, X[:1]):
        assert np.array_equal(values(loaded, rows), values(model, rows))
    assert np.array_equal(values(pickle.loads(pickle.dumps(model)), X), values(model, X))
    for name in (name for name in vars(model) if name.endswith("_")):
        ours, theirs = (getattr(one, name) for one in (loaded, model))
        assert type(ours) is type(theirs), name
        np.testing.assert_array_equal(
            *(one.toarray() if sparse.issparse(one) else one for one in (ours, theirs))
        )


def test_a_kernel_is_never_mistaken_for_another_of_its_name(tmp_path, noisy):
    def define():
        @dataclass(frozen=True)
        class RBF(Kernel):
            gamma: float = 1.0

            def values(self, pairs):
                return np.exp(-pairs.squared_distances() / (2 * self.gamma**2))

        return RBF

    X, y = noisy(60)
    model = SVC(kernel=define()(3.0)).fit(X, y)
    save_model(model, tmp_path / "own")
    save_model(SVC(kernel=kernels.RBF(3.0)).fit(X, y), tmp_path / "ours")
    assert np.array_equal(load_model(tmp_path / "own").decision_function(X), model.decision_function(X))
    assert type(load_model(tmp_path / "ours").kernel) is kernels.RBF
    changed = define()
    changed.values = lambda self, pairs: np.exp(-pairs.squared_distances())
    assert type(load_model(tmp_path / "own").kernel) is type(model.kernel)
    type(model.kernel).values = changed.values
    with pytest.raises(DataError, match=r"needs the kernel RBF\(gamma=3.0\)"):
        load_model(tmp_path / "own")
