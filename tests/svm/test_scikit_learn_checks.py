"""scikit-learn's own checks of an estimator. One setting of each runs in the first tier."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmcurves import SVC, SVCCV, SVR, SVRCV, PolynomialSVC, kernels

pytestmark = pytest.mark.filterwarnings("ignore:The best", "ignore:There are only")
ONE_SEARCHED_POINT = {"Cs": [10], "gammas": ["scale"], "cv": 2}


@parametrize_with_checks(
    [SVC(), SVR(), PolynomialSVC(), SVCCV(**ONE_SEARCHED_POINT), SVRCV(**ONE_SEARCHED_POINT, epsilons=[0.1])]
)
def test_one_setting_of_each_estimator(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(
    [
        SVC(kernel="linear"),
        SVC(kernel=kernels.NeuralTangent()),
        SVC(probability=True),
        SVR(kernel="linear"),
        SVR(kernel=kernels.NeuralTangent()),
        PolynomialSVC(degree=2, gamma="scale", coef0=1),
        SVCCV(),
        SVRCV(),
    ]
)
def test_further_settings(estimator, check):
    check(estimator)
