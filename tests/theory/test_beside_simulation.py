"""Each theory beside trained students, quickly. The slow tests and the benchmarks cover more settings."""

import numpy as np
import pytest

from svmcurves import Task, kernels, labels, learning_curve, losses, simulate

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.standard_normal((300, 12))
FIELD = ROWS[:, 0] + 0.5 * ROWS[:, 1] * ROWS[:, 2] + 0.3 * RANDOM.standard_normal(300)
BLOCKS = Task.from_spectrum([1, 0.1], [1, 1.5], [30, 60])
QUADRATIC = Task.polynomial(14, (0.2, 0.8))
HINGE = {"learner": "hinge", "C": 0.1, "fit_intercept": True}
RIDGE = {"learner": "square", "C": 1}

CASES = {
    "Gaussian, classes": ("gaussian", BLOCKS.with_labels(labels.Sign(threshold=0.3, flip=0.05)), HINGE),
    "Gaussian, real labels": (
        "gaussian",
        BLOCKS.with_labels(labels.Real(0.1)),
        {"learner": losses.Huber(0.3), "C": 0.1},
    ),
    "radial, classes": ("radial", QUADRATIC, {}),
    "radial, real labels": ("radial", QUADRATIC.with_labels(labels.Real(0.1)), RIDGE | {"C": 0.1}),
    "mixture": ("gaussian", Task.mixture([0.2], [1], [40], positive_share=0.3), HINGE),
    "table, classes": ("table", Task.from_data(ROWS, FIELD > 0), HINGE),
    "table, real labels": (
        "table",
        Task.from_data(ROWS, FIELD, kernel=kernels.RBF(), regression=True),
        RIDGE,
    ),
}
# Beyond three standard errors, for the finite number of features.
ABSOLUTE = {"error": 0.004, "sv_fraction": 0.01, "auc": 0.004}
RELATIVE = {"margin": 0.03, "mse": 0.02, "train_mse": 0.02}


@pytest.mark.filterwarnings("error::UserWarning")  # none of these predictions is in doubt
@pytest.mark.parametrize(("theory", "task", "options"), CASES.values(), ids=CASES)
def test_the_prediction_is_what_trained_students_do(theory, task, options):
    curve = learning_curve(task, n_samples=120, **options)
    measured = simulate(task, n_samples=120, trials=30, n_jobs=1, **options).summary().iloc[0]
    assert curve.theory == theory
    assert measured["failed"] == 0
    for name in ("mse", "train_mse") if "mse" in curve else ("error", "auc", "margin", "sv_fraction"):
        allowed = ABSOLUTE[name] if name in ABSOLUTE else RELATIVE[name] * measured[name]
        assert curve[name][0] == pytest.approx(measured[name], abs=allowed + 3 * measured[f"{name}_se"]), name
