import numpy as np
import pytest

from svmcurves._analysis.scoring import Metric
from svmcurves._svm.predictions import Predictions


@pytest.mark.parametrize("copies", [1, 4])
def test_the_standard_error_is_the_binomial_one_of_the_groups(copies):
    missed = np.repeat(np.arange(100) < 20, copies)
    found = Predictions.of_one_model(np.zeros(len(missed), int), missed.astype(int))
    groups = np.repeat(np.arange(100), copies)
    assert Metric.ERROR.standard_error(found, groups) == pytest.approx(np.sqrt(0.2 * 0.8 / 100))


def test_the_standard_error_of_the_mae():
    found = Predictions.of_one_model(np.zeros(4), np.array([1.0, -1, 3, -3]))
    assert Metric.MAE.standard_error(found, np.arange(4)) == pytest.approx(0.5)
