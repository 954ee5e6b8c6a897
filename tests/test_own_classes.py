"""A user's own loss or kernel: in the theory, in simulations, and in stores."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics.pairwise import euclidean_distances

from oracles.random_options import Exponential, LogCosh, Pinball
from svmcurves import (
    DataError,
    Task,
    compare,
    kernels,
    labels,
    learning_curve,
    list_sweeps,
    load_sweep,
    losses,
    simulate,
)
from svmcurves._core.migrations import upgrade_model_step
from svmcurves._core.records import checksum
from svmcurves._simulate.smooth_losses import Objective, minimize
from svmcurves._theory import forces
from svmcurves.kernels._stored import KERNELS, kernel_from_record
from svmcurves.losses._classic import Hinge, Logistic, SquaredHinge

pytestmark = pytest.mark.filterwarnings("ignore:With .* examples")
CLASSES = Task.from_spectrum([1, 0.1], [1, 1.5], [40, 120], threshold=0.5, label_flip=0.05)
REAL = Task.from_spectrum([1, 0.1], [1, 1.5], [40, 120]).with_labels(labels.Real(0.1, 0.05, 3))


class OwnLogistic(Logistic):
    pass


class OwnHinge(Hinge):
    pass


class OwnTube(losses.EpsilonInsensitive):
    pass


@pytest.mark.parametrize(
    ("task", "loss", "name"),
    [
        (CLASSES, OwnLogistic(), "logistic"),
        pytest.param(CLASSES, OwnHinge(), "hinge", marks=pytest.mark.slow),
        (CLASSES, SquaredHinge(), "squared_hinge"),
        pytest.param(REAL, OwnTube(), "epsilon_insensitive", marks=pytest.mark.slow),
        (REAL, losses.Huber(), "huber"),
    ],
    ids=str,
)
def test_the_general_methods_reproduce_the_special_ones(monkeypatch, task, loss, name):
    options = {"n_samples": [30, 400], "C": 3, "fit_intercept": True}
    special = compare(task, learner=name, trials=2, n_jobs=1, **options)
    monkeypatch.setattr(forces, "PiecewiseForce", forces.CurvedForce)
    general = compare(task, learner=loss, trials=2, n_jobs=1, **options)
    for column in ("error", "sv_fraction", "train_loss"):
        assert general[f"{column}_theory"].tolist() == pytest.approx(
            special[f"{column}_theory"].tolist(), 1e-6
        )
        assert general[column].tolist() == pytest.approx(special[column].tolist(), rel=1e-4, abs=1e-4)


@pytest.mark.validation(every=2)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "loss"),
    [
        (REAL, LogCosh()),
        (REAL, Pinball(0.8)),
        (Task.polynomial(12).with_labels(labels.Real(0.2)), Pinball(0.2)),
        (CLASSES, Exponential()),
    ],
    ids=str,
)
def test_a_users_loss_in_the_theory_and_in_simulations(task, loss):
    row = compare(task, n_samples=200, learner=loss, C=0.1, fit_intercept=True, trials=12, n_jobs=1).iloc[0]
    for name in ("error", "train_loss"):
        assert row[f"{name}_theory"] == pytest.approx(row[name], abs=3 * row[f"{name}_se"] + 0.01 * row[name])


def test_a_loss_with_a_kink_is_trained_to_its_minimum(noisy):
    X = noisy(80)[0]
    y, ones = 1000 + X[:, 0] + X[:, 1] ** 2, np.ones(80)
    found = minimize(X, Objective(Pinball(0.7), 1e5 * ones, ones, y, True))
    peer = QuantileRegressor(quantile=0.7, alpha=0).fit(X, y)
    assert [*found.weights, found.intercept] == pytest.approx([*peer.coef_, peer.intercept_], abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"knots": ()}, "list z in `knots`"),
        ({"curvature": lambda self, z: 0 * z}, "curvature that is not"),
        ({"value": lambda self, z: z**2}, "not the derivative of its value"),
        ({"slope": lambda self, z: np.sin(z)}, "not convex"),
        ({"slope": lambda self, z: 1.0}, "for each z"),
    ],
)
def test_a_faulty_loss_is_rejected(changes, cause):
    huber = losses.Huber(0.7)
    methods = {name: staticmethod(getattr(huber, name)) for name in ("value", "slope", "curvature")}
    faulty = type(
        "Faulty", (losses.Loss,), {"__module__": __name__, "knots": huber.knots} | methods | changes
    )
    for function in (learning_curve, simulate):
        with pytest.raises(DataError, match=cause):
            function(REAL, 1, learner=faulty(), C=1)


def own_loss(factor):
    class Huber(losses.Loss):
        def value(self, z):
            return factor * z**2 / 2

        def slope(self, z):
            return factor * z

        def curvature(self, z):
            return factor + 0 * z

    return Huber()


def own_kernel(power, name="RBF"):
    def values(self, pairs):
        return (1 + self.gamma * pairs.squared_distances()) ** -power

    cls = type(
        name,
        (kernels.Kernel,),
        {"__annotations__": {"gamma": float}, "values": values, "__module__": __name__},
    )
    return dataclass(frozen=True)(cls)(0.1)


def test_a_store_tells_classes_of_one_name_apart(tmp_path):
    task, store = Task.polynomial(6).with_labels(labels.Real(0.1)), tmp_path / "store"
    options = {"n_samples": 20, "C": 1, "trials": 2, "n_jobs": 1, "store": store}
    cases = [(task, own_loss(3)), (task, own_loss(9)), (task, losses.Huber())]
    cases += [(task.with_kernel(one), "square") for one in (own_kernel(1), own_kernel(2), kernels.RBF(0.1))]
    sweeps = [simulate(one, learner=learner, **options) for one, learner in cases]
    assert len({sweep.summary()["mse"][0] for sweep in sweeps}) == len(list_sweeps(store)) == 6
    assert simulate(task, learner=own_loss(9), **options).key == sweeps[1].key
    for sweep in sweeps:
        loaded = load_sweep(store, sweep.key)
        again = simulate(loaded.task, learner=loaded.learner, **options | {"store": None})
        assert again.to_frame().equals(sweep.to_frame())


@contextmanager
def rewritten(store):
    """A connection whose changes get the right checksums, so that they do not count as damage."""
    with closing(sqlite3.connect(store)) as connection, connection:
        yield connection
        connection.create_function("sum_of", -1, checksum)
        connection.execute("UPDATE sweeps SET checksum = sum_of(key, setting)")
        connection.execute(
            "UPDATE trials SET checksum = sum_of(sweep, n_samples, trial, failure, measurements)"
        )


def test_a_sweep_is_readable_without_its_classes_but_cannot_go_on(tmp_path):
    task, store = Task.polynomial(6).with_labels(labels.Real(0.1)), tmp_path / "store"
    sweep = simulate(
        task.with_kernel(own_kernel(1)), 3, learner=own_loss(1), C=1, trials=2, n_jobs=1, store=store
    )
    with rewritten(store) as connection:
        connection.execute(
            "UPDATE sweeps SET setting = replace(replace(setting, 'Huber', 'Gone'), 'RBF', 'Lost')"
        )
    loaded = load_sweep(store)
    assert loaded.summary().equals(sweep.summary())
    assert "Lost(gamma=0.1)" in list_sweeps(store)["task"][0]
    with pytest.raises(DataError, match=r"Gone\(\) is not defined"):
        simulate(task, 3, learner=loaded.learner, C=1)
    with pytest.raises(DataError, match=r"Lost.* is not defined"):
        simulate(loaded.task, 3, learner="square", C=1)


@pytest.mark.parametrize("regression", [False, True])
def test_a_kernel_as_an_object_a_function_and_a_matrix(noisy, regression):
    def function(X, Y):
        return np.exp(-0.3 * euclidean_distances(X, Y.copy()) * ~np.eye(len(X), dtype=bool))

    X, y = noisy(150)
    y = X[:, 0] ** 2 + y if regression else y
    options = {"n_samples": 60, "learner": "epsilon_insensitive" if regression else "hinge", "C": 3}
    own, called, given = (
        compare(
            Task.from_data(rows, y, kernel=kernel, regression=regression), trials=5, n_jobs=1, **options
        ).iloc[0]
        for rows, kernel in ((X, kernels.Laplace(0.3)), (X, function), (function(X, X), "precomputed"))
    )
    assert [called["error_theory"], given["error_theory"]] == pytest.approx([own["error_theory"]] * 2, 1e-6)
    assert called["error"] == pytest.approx(own["error"], 1e-4)  # on the same training sets
    for matrix, cause in (
        (X, "a row and a column"),
        (-function(X, X), "semidefinite"),
        (np.tri(150), "symmetric"),
    ):
        with pytest.raises(DataError, match=cause):
            Task.from_data(matrix, y, kernel="precomputed", regression=regression)


def test_a_tables_classes_keep_their_names_in_one_store(tmp_path, noisy):
    X = noisy(200)[0]
    options = {
        "n_samples": 60,
        "learner": "hinge",
        "C": 0.1,
        "trials": 6,
        "n_jobs": 1,
        "store": tmp_path / "s",
    }
    rare, common = (Task.from_data(X, np.where(X[:, 0] > 1, *names)) for names in ("ba", "ab"))
    first, second = compare(rare, **options).iloc[0], compare(common, **options).iloc[0]
    assert len(list_sweeps(tmp_path / "s")) == 1
    for end in ("", "_theory"):
        assert first[f"error_positive{end}"] == pytest.approx(second[f"error_negative{end}"])
        assert first[f"error_positive{end}"] != pytest.approx(first[f"error_negative{end}"], abs=0.005)
    helped, hindered = (compare(task, class_weight={"b": 9}, **options).iloc[0] for task in (rare, common))
    assert helped["error_positive"] < hindered["error_negative"]


class Formula(kernels.Kernel):
    """Not a dataclass."""

    def __init__(self, power):
        self.power = power

    def values(self, pairs):
        return (1 + pairs.squared_distances()) ** self.power


def test_an_old_model_file_finds_a_users_kernel_by_its_path_or_its_name():
    def opened(record, version):
        step = {"kind": "SVC", "parameters": {"kernel": record}, "fitted": {"gamma_": None}}
        step = upgrade_model_step(step, version, KERNELS)
        return kernel_from_record(step["parameters"]["kernel"])

    formula = {"name": "Formula", "power": -1}
    for path in (f"{__name__}.Formula", "__main__.Formula"):
        assert type(opened(formula | {"class": path}, 3)) is Formula
    assert type(opened(formula, 2)) is Formula
    with pytest.raises(DataError, match=r"elsewhere\.Formula, and no such class"):
        opened(formula | {"class": "elsewhere.Formula"}, 3)
    ours = {"name": "Laplace", "gamma": 0.1, "class": "svmcurves.kernels.Laplace"}
    assert opened(ours, 3) == kernels.Laplace(0.1)


def test_a_plain_kernel_class_shows_its_settings():
    assert repr(Formula(-1)) == "Formula(power=-1)"


def test_plain_kernels_with_other_settings_are_not_equal():
    assert Task.polynomial(10).with_kernel(Formula(-1)) != Task.polynomial(10).with_kernel(Formula(-2))


@pytest.mark.parametrize(("power", "fault"), [(1, "not positive semidefinite"), (np.nan, "finite number")])
def test_a_task_refuses_a_kernel_that_is_none(power, fault):
    X = np.random.default_rng(0).standard_normal((40, 3))
    for task in (Task.polynomial(10), Task.polynomial(5000, inputs="sphere"), Task.from_data(X, X[:, 0] > 0)):
        with pytest.raises(DataError, match=fault):
            task.with_kernel(Formula(power))
    with pytest.raises(DataError, match=fault):
        Task.from_data(X, X[:, 0] > 0, kernel=Formula(power))
