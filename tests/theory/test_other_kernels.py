"""Tasks with any kernel and any inputs, against closed forms and real SVMs."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

from svmcurves import DataError, Task, capacity, compare, kernels, load_sweep, simulate
from svmcurves._curves.curve import theory_curve
from tests.theory.tiers import slow_after

KERNELS = {
    "rbf(gamma=1/N)": kernels.RBF(),
    "ntk": kernels.NeuralTangent(),
    "arccos1": kernels.ArcCosine(),
    "(x.y/N+1)^3": kernels.PowerSeries([math.comb(3, k) / 20**k for k in range(4)]),
}


@pytest.mark.parametrize(("n", "gamma"), [(20, 0.05), (5, 0.1), (200, 0.002)])
def test_the_rbf_kernel_has_hermites_variances(n, gamma):
    modes = Task.polynomial(n).with_kernel(kernels.RBF(gamma)).spectrum()
    A = 1 / 4 + gamma + math.sqrt(1 / 16 + gamma / 2)
    assert modes["variance"][:4].tolist() == pytest.approx(
        (2 * A) ** (-n / 2) * (gamma / A) ** np.arange(4), 1e-7
    )
    assert modes["multiplicity"][:4].tolist() == [math.comb(n + k - 1, k) for k in range(4)]
    assert modes["variance"] @ modes["multiplicity"] == pytest.approx(1)
    assert modes["teacher_power"].sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "kernel", [*KERNELS.values(), kernels.Polynomial(2), kernels.NeuralTangent(3)], ids=str
)
def test_a_hypercubes_spectrum_is_that_of_its_whole_kernel_matrix(kernel):
    corners = np.array(list(itertools.product([-1.0, 1.0], repeat=7)))
    modes = Task.polynomial(7, inputs="binary").with_kernel(kernel).spectrum()
    listed = np.repeat(modes["variance"], modes["multiplicity"].astype(int)).to_numpy()
    expected = np.linalg.eigvalsh(kernel(corners) / 128)[::-1]
    assert np.r_[listed, np.zeros(128 - len(listed))] == pytest.approx(expected, abs=1e-8)


def test_the_arc_cosine_kernel_on_the_sphere():
    modes = Task.polynomial(30, (0, 0, 1), inputs="sphere").with_kernel(kernels.ArcCosine()).spectrum()
    assert modes["variance"][modes["multiplicity"] == 30].item() == pytest.approx(
        1 / 60
    )  # its odd part is x·y/2N
    assert modes["teacher_power"].sum() == pytest.approx(
        3 * 30 / (32 * 30), rel=1e-9
    )  # only that part is learned


@pytest.mark.parametrize("inputs", slow_after(1, ["binary", "gaussian", "sphere"]))
@pytest.mark.parametrize("name", KERNELS)
def test_simulated_svms(data, name, inputs):
    table = pd.read_csv(data / "simulated.csv").query(
        "kernel == @name and inputs == @inputs and n_inputs == 20"
    )
    for (C, flip), rows in table.groupby(["C", "label_flip"]):
        task = Task.polynomial(20, (0.1, 0.9), inputs=inputs, label_flip=flip).with_kernel(KERNELS[name])
        curve = theory_curve(task, n_samples=rows["n_samples"], learner="hinge", C=C, fit_intercept=True)
        for column, most in (("error", 0.01), ("margin", 0.03 * rows["margin"]), ("sv_fraction", 0.015)):
            assert np.all((curve[column] - rows[column]).abs() - 2 * rows[f"{column}_se"] < most), column


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inputs", "kernel", "options"),
    [
        ("gaussian", kernels.RBF(), {"learner": "logistic", "C": 5, "fit_intercept": True}),
        ("sphere", kernels.NeuralTangent(2), {}),
        ("binary", kernels.ArcCosine(), {"learner": "square", "C": math.inf}),
        ("binary", kernels.PowerSeries([1, 0.5]), {"learner": "squared_hinge", "C": 0.1}),
        ("sphere", kernels.Polynomial(2, 0.1), {"learner": "hinge", "C": 0.3}),
    ],
)
def test_our_own_simulations(inputs, kernel, options):
    task = Task.polynomial(20, (0.05, 0.95), inputs=inputs, threshold=0.3).with_kernel(kernel)
    row = compare(task, n_samples=200, trials=20, n_jobs=1, **options).iloc[0]
    for column in ("error", "overlap", "margin", "sv_fraction", "train_error"):
        allowed = {"margin": 0.04 * row[column], "overlap": 0.025}.get(column, 0.012)
        assert abs(row[column] - row[f"{column}_theory"]) <= allowed + 3 * row[f"{column}_se"], column


@pytest.mark.parametrize(
    "learner", slow_after(2, [{}, {"learner": "logistic", "C": 1}, {"learner": "gibbs"}])
)
def test_the_teachers_own_kernel_changes_nothing(learner, tmp_path):
    task = Task.polynomial(12, (0.1, 0.9), inputs="sphere")
    same = task.with_kernel(kernels.Polynomial(2))
    assert theory_curve(same, 4, **learner)["error"] == pytest.approx(
        theory_curve(task, 4, **learner)["error"]
    )
    first, second = (simulate(one, 4, trials=2, store=tmp_path / "db", **learner) for one in (task, same))
    assert second.to_frame()["error"].tolist() == pytest.approx(first.to_frame()["error"], abs=1e-3)
    assert first.key != second.key
    assert load_sweep(tmp_path / "db", second.key).task == same


def test_on_the_sphere_the_two_theories_are_one():
    task = Task.polynomial(20, (0.02, 0.48, 0.5), inputs="sphere").with_kernel(kernels.ArcCosine())
    radial, gaussian = (theory_curve(task, [1, 30], theory=theory) for theory in ("radial", "gaussian"))
    for column in ("error", "margin", "sv_fraction"):
        assert radial[column] == pytest.approx(gaussian[column], rel=1e-9)


@pytest.mark.filterwarnings("ignore:Points of the hypercube")
def test_capacities_and_limits():
    noisy = Task.polynomial(12, label_flip=0.5, inputs="binary")
    assert capacity(noisy) == pytest.approx(2 * (1 + 12 + 66), rel=1e-6)
    assert capacity(noisy.with_kernel(kernels.Polynomial(1))) == pytest.approx(24, rel=1e-6)
    assert capacity(Task.polynomial(12, label_flip=0.1).with_kernel(kernels.RBF())) == math.inf
    with pytest.raises(DataError, match="endlessly many"):
        theory_curve(noisy.with_kernel(kernels.RBF()), 1, learner="gibbs")
    with pytest.raises(DataError, match="real inputs"):
        Task.two_block().with_kernel(kernels.RBF())


def test_least_squares_against_its_closed_form():
    # With labels as 2/π signal and the rest noise, the excess risk of least squares is known.
    alphas = np.array([0.25, 0.9, 1.1, 5])
    signal, noise = 2 / math.pi, 1 - 2 / math.pi
    learned = signal * np.minimum(alphas, 1)
    squares = learned + noise * np.minimum(alphas, 1) / np.abs(1 - alphas)
    expected = np.arccos(learned / np.sqrt(signal * squares)) / math.pi
    task, options = Task.from_spectrum([1], [1], [80]), {"learner": "square", "C": math.inf}
    assert theory_curve(task, alphas, **options)["error"] == pytest.approx(expected, abs=1e-8)
    table = compare(task, [0.25, 5], trials=30, n_jobs=1, **options)
    assert table["error"].tolist() == pytest.approx(expected[[0, 3]], abs=0.012)
    assert table["train_loss"].tolist() == pytest.approx(table["train_loss_theory"], abs=0.01)


def test_a_nearest_neighbour_rule_is_no_gaussian_field():
    with pytest.warns(UserWarning, match="few neighbours"):
        theory_curve(Task.polynomial(20, (0, 1)).with_kernel(kernels.RBF(1.0)), n_samples=150)


def test_the_bayes_bound_does_not_depend_on_the_students_kernel():
    task = Task.polynomial(20)
    bounds = [
        theory_curve(one, 75, learner="bayes")["error"][0] for one in (task, task.with_kernel(kernels.RBF()))
    ]
    assert bounds[0] == bounds[1] < theory_curve(task.with_kernel(kernels.RBF()), 75)["error"][0]
