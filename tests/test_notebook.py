"""What results show, and how they are taken apart."""

import numpy as np
import pytest

from svmcurves import Task, forecast, learning_curve, simulate


def test_results_show_their_numbers(noisy):
    task = Task.polynomial(10)
    curve, sweep, result = (
        learning_curve(task, [2, 5]),
        simulate(task, 2, trials=3),
        forecast(*noisy(60), [500]),
    )
    for shown, table in ((curve, curve.to_frame()), (sweep, sweep.summary()), (result, result.to_frame())):
        assert f"{table['error'][0]:.4g}" in repr(shown)
        assert f"<td>{table['error'][0]:.4g}</td>" in shown._repr_html_()


def test_a_curve_is_like_a_dictionary_and_remembers_its_options():
    curve = learning_curve(Task.two_block(), 1, learner="gibbs", margin=0.1, fit_intercept=True)
    assert "error" in curve
    assert "speed" not in curve
    assert list(curve) == list(dict(curve)) == list(curve.to_frame())
    assert (curve.margin, curve.fit_intercept, curve.theory) == (0.1, True, "gaussian")
    with pytest.raises(KeyError, match="Its columns are alpha, error"):
        curve["speed"]


@pytest.mark.parametrize("learner", ["hard_margin", "bayes"])
def test_modes_past_32_are_those_of_their_blocks(learner):
    variances, teacher = np.array([1, 0.3, 0, 0.01]), np.array([1, 2, 1, 0.5])
    blocks = learning_curve(Task.from_spectrum(variances, teacher, [10] * 4), [0.5, 3], learner=learner)
    task = Task.from_spectrum(variances.repeat(10), teacher.repeat(10))
    modes = learning_curve(task, [0.5, 3], learner=learner)
    assert modes["overlap_40"] == pytest.approx(blocks["overlap_4"])
    first = modes.modes().query("mode % 10 == 1")
    np.testing.assert_allclose(
        first[["norm", "overlap"]] * [10, 1], blocks.modes()[["norm", "overlap"]], atol=1e-12
    )
    assert task.spectrum()["teacher_power"][0] == pytest.approx(0.1 / (variances @ teacher**2))
    assert "modes()" in repr(modes)
