"""Keys and draws that version 1.0 gave. Stores resume by them, so they must never change."""

import json
from pathlib import Path

import numpy as np
import pytest

from svmcurves import Task, simulate

RELEASED = Path(__file__).parents[1] / "data" / "formats" / "trials_v1.json"
NOISE = {"label_flip": 0.05, "label_noise": 0.1, "threshold": -0.3}
TASKS = {
    "two_block": Task.two_block(2.5, 0.3, 0.4, 6),
    "two_block, noisy": Task.two_block(n_inputs=4, **NOISE),
    "polynomial": Task.polynomial(6),
    "polynomial, unnormalized": Task.polynomial(5, (0.2, 0.3, 0.5), "unnormalized", **NOISE),
    "polynomial, a factor": Task.polynomial(7, (0.25, 0.75), 2),
    "with_mapping": Task.polynomial(6, (1, 0), 0.5).with_mapping("unnormalized"),
    "as_blocks": Task.polynomial(4, (0.5, 0.25, 0.25), 0.5).as_blocks(),
    "spectrum": Task.from_spectrum([1, 0.25, 0], [1, -2, 1], [3, 20, 2]),
    "spectrum, single modes": Task.from_spectrum(0.5 ** np.arange(40), np.ones(40), **NOISE),
    "covariance": Task.from_covariance(np.diag([4.0, 1, 1, 0.25]), [1, 3, 4, 2]),
}
LEARNERS = {
    "hard_margin": {},
    "hinge": {"learner": "hinge", "C": 2, "fit_intercept": True},
    "logistic": {"learner": "logistic", "C": 0.5},
    "gibbs": {"learner": "gibbs", "margin": 0.001},
}
CASES = [(task, learner) for task in TASKS for learner in LEARNERS]


def trials(task, learner):
    sweep = simulate(TASKS[task], n_samples=[8, 14], trials=2, seed=5, n_jobs=1, **LEARNERS[learner])
    # A billiard amplifies the last bit, so only its key can be the same on every processor.
    return sweep.key, [] if learner == "gibbs" else sweep.to_frame()[["error", "margin"]].to_numpy().tolist()


@pytest.mark.filterwarnings("ignore:.*trials failed")
@pytest.mark.parametrize(("task", "learner"), CASES)
def test_every_kind_of_task_keeps_its_key_and_its_draws(task, learner):
    key, measured = json.loads(RELEASED.read_text())[f"{task}; {learner}"]
    found = trials(task, learner)
    assert found[0] == key
    np.testing.assert_allclose(found[1], np.array(measured, float), rtol=1e-6)
