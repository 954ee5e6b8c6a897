"""A trained student's scores: on test examples, or exactly where its field is Gaussian."""

import math

import numpy as np
from scipy.special import ndtr

from svmcurves._core.quadrature import STEP_EDGES, Panels
from svmcurves._core.types import Floats
from svmcurves._tasks.columns import confusion_columns
from svmcurves._tasks.covariates import GaussianTest
from svmcurves.labels import Real
from svmcurves.labels._labels import TwoClasses
from svmcurves.losses._loss import Loss, knots_of

TEST_VARIANCE = "_test_variance"  # that a finite test set adds to a trial's error
LEAST_SPREAD = 1e-150  # stands for that of a field that is zero; its square is still a float
LEAST_DIVISOR = 1e-100  # stands for a sine or an overlap that is zero

_FIELD_EDGES = np.linspace(-5, 5, 21)  # with 16 points between each two, ranks give the AUC to about 1e-5
_STEP_EDGES = np.r_[STEP_EDGES, -1.5, 1.5]

Scores = dict[str, float]


def gaussian_real_scores(
    labels: Real, test: GaussianTest, weights: Floats, intercept: float, loss: Loss
) -> Scores:
    misfit = weights - math.sqrt(1 - labels.noise) * test.teacher
    variance = max(test.product(misfit, misfit), 0)
    losses = (
        share * _mean_loss(loss, intercept, math.sqrt(variance + own)) for share, own in labels.branches
    )
    return real_scores(variance + intercept**2, labels.noise_variance) | {"test_loss": sum(losses)}


def gaussian_class_scores(
    labels: TwoClasses, test: GaussianTest, weights: Floats, intercept: float, loss: Loss
) -> Scores:
    """Integrate over the student's field, given which the teacher's is Gaussian."""
    spread = math.sqrt(max(test.product(weights, weights), 0)) or LEAST_SPREAD
    lean = test.product(weights, test.teacher) / spread
    rest = test.teacher - lean * weights / spread
    along = lean * math.sqrt(1 - labels.noise)
    across = math.sqrt((1 - labels.noise) * max(test.product(rest, rest), 0) + labels.noise) or LEAST_DIVISOR
    steps = labels.threshold + np.array([*{labels.width, -labels.width}])[:, None]
    edges = (steps + math.hypot(across, labels.blur) * _STEP_EDGES) / (along or LEAST_DIVISOR)
    rule = Panels.around(np.r_[_FIELD_EDGES, edges.ravel(), -intercept / spread][None])
    values = rule.nodes.ravel()
    chances = labels.shares(along * values, across) * rule.weights.ravel()
    scores = class_scores(spread * values + intercept, chances, loss)
    return scores | {"overlap": along / math.hypot(along, across), "spread": spread}


def cloud_scores(margins: Floats, spreads: Floats, shares: Floats, loss: Loss) -> Scores:
    """Score two classes, in each of which the margin is Gaussian."""
    errors = ndtr(-margins / spreads)
    losses = [_mean_loss(loss, margin, spread) for margin, spread in zip(margins, spreads, strict=True)]
    scores = _class_columns(errors, shares, auc=ndtr(margins.sum() / np.hypot(*spreads)))
    return scores | {"error": float(shares @ errors), "test_loss": float(shares @ losses)}


@np.errstate(invalid="ignore", over="ignore")
def class_scores(decisions: Floats, chances: Floats, loss: Loss) -> Scores:
    """Score test points from their decision values, and their weights as members of either class.

    The scores that need a class are NaN if the test points lack it.
    """
    positive, negative = chances
    says_positive = decisions > 0
    wrong = np.array([positive[~says_positive].sum(), negative[says_positive].sum()])
    losses = positive @ loss.value(decisions) + negative @ loss.value(-decisions)
    ranks = np.unique(decisions, return_inverse=True)[1]
    positive = np.bincount(ranks, positive)
    negative = np.bincount(ranks, negative)
    totals = np.array([positive.sum(), negative.sum()])
    auc = positive @ (negative.cumsum() - negative / 2) / totals.prod()  # a tie counts half
    scores = _class_columns(wrong / totals, totals / totals.sum(), auc)
    return scores | {"error": float(wrong.sum() / totals.sum()), "test_loss": float(losses / totals.sum())}


def real_scores(excess: float, noise_variance: float) -> Scores:
    return {"error": excess + noise_variance, "mse": excess + noise_variance, "excess_mse": excess}


def _class_columns(errors: Floats, shares: Floats, auc: float) -> Scores:
    wrong = shares * np.nan_to_num(errors)
    confusion = np.array([[shares[0] - wrong[0], wrong[0]], [wrong[1], shares[1] - wrong[1]]])
    return confusion_columns(confusion.tolist()) | {
        "error_positive": float(errors[0]),
        "error_negative": float(errors[1]),
        "balanced_error": float(errors.mean()),
        "auc": float(auc),
    }


@np.errstate(over="ignore")
def _mean_loss(loss: Loss, mean: float, spread: float) -> float:
    """Average the loss over a Gaussian."""
    rule = Panels.around((np.r_[knots_of(loss), 0] - mean)[None] / (spread or LEAST_SPREAD))
    return float(rule.total(rule.weights, loss.value(mean + spread * rule.nodes))[0])


def part_columns(norms: Floats, products: Floats, teacher_norms: Floats) -> Scores:
    """Return each block's or degree's share of the weights, and its overlap (equations 7-9)."""
    scales = np.sqrt(norms * teacher_norms)
    overlaps = np.divide(products, scales, out=np.zeros(len(norms)), where=scales > 0)
    shares = norms / (norms.sum() or math.nan)
    columns = {f"norm_{k}": share for k, share in enumerate(shares.tolist(), 1)}
    return columns | {f"overlap_{k}": overlap for k, overlap in enumerate(overlaps.tolist(), 1)}


def root_mean_square(field: Floats) -> float:
    return math.sqrt(np.mean(field**2)) or LEAST_SPREAD
