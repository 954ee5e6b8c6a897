"""A map of the features into a few dimensions, in which near rows have like outcomes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from svmcurves._core.types import Floats, Indices
from svmcurves._svm.cells.matern import distances, matern
from svmcurves._svm.splits import Split

_DIMENSIONS = 32
_MOST_KNOTS = 32  # a feature with no more values has a knot at each, so that the map can read it as a code
_QUANTILE_KNOTS = 16
_KNOT_WEIGHT = 0.3  # of the feature's deviation; a bend has to earn its place
_MOST_BENT = 40  # features, the weightiest
_FIRST_ROWS = 10_000  # that place the knots and give the first map
_MOST_PRINCIPAL = 500  # features, the weightiest, whose principal axes are the first map
_BATCH = 3072  # rows a step, of which two thirds are fitted and the others judge the fit
_LANDMARKS = 192
_STEPS_PER_ROOT = 0.4  # of the number of rows
_MOST_STEPS = 300
_RATE = 0.15
_MOMENTUM, _MEMORY = 0.8, 0.95  # Adam's, both short since there are few steps
_MOST_LOG = 7.0  # of a feature's weight and of the ridge
# A feature that few rows have gets a small and noisy slope, which Adam alone would blow up to a full step.
_DAMPING = 2.0  # times the features' typical slope
_SHRINKAGE = 0.15  # of the directions, for each unit of the rate; it undoes what noise has taught


@dataclass(frozen=True, eq=False)
class Embedding:
    """Each bent feature is also shared between its two nearest knots. All that is then mapped linearly."""

    bent: Indices
    knots: Sequence[Floats]  # of each bent feature
    matrix: Floats  # [feature or knot, dimension]
    offset: Floats

    @classmethod
    def learn(
        cls,
        X: Floats,
        Y: Floats,
        bendable: Indices,
        splits: Sequence[Split],
        advance: Callable[[float], None],
    ) -> "Embedding":
        """Learn from rows in a random order.

        `Y` is [row, target], and each split's rows judge a step's fit.
        """
        first = X[:_FIRST_ROWS]
        spreads = first.std(axis=0)
        knots = {
            j: _knots(first[:, j]) for j in bendable[np.argsort(-spreads[bendable], kind="stable")].tolist()
        }
        knots = dict([(j, own) for j, own in knots.items() if len(own) > 2][:_MOST_BENT])
        bent = np.array(list(knots), np.intp)
        sizes = np.concatenate(
            [np.ones(X.shape[1]), *(np.full(len(knots[j]), _KNOT_WEIGHT * spreads[j]) for j in bent)]
        )
        sizes /= np.sqrt(np.sum(spreads**2)) or 1.0
        features = _with_knots(X, bent, list(knots.values()), np.float32)
        means = features[:_FIRST_ROWS].mean(axis=0, dtype=float)
        features -= means.astype(np.float32)
        features *= sizes.astype(np.float32)
        matrix = sizes[:, None] * _descend(features, Y.astype(np.float32), splits, advance)
        return cls(bent, tuple(knots.values()), matrix, -means @ matrix)

    def __call__(self, X: Floats) -> Floats:
        return np.asarray(_with_knots(X, self.bent, self.knots, float) @ self.matrix + self.offset)


def _knots(values: Floats) -> Floats:
    distinct = np.unique(values)
    if len(distinct) <= _MOST_KNOTS:
        return distinct
    return np.unique(np.quantile(values, np.linspace(0, 1, _QUANTILE_KNOTS)))


def _with_knots(X: Floats, bent: Indices, knots: Sequence[Floats], dtype: type) -> Floats:
    start = X.shape[1]
    features = np.zeros((len(X), start + sum(map(len, knots))), dtype)
    features[:, :start] = X
    rows = np.arange(len(X))
    for feature, own in zip(bent, knots, strict=True):
        places = np.interp(X[:, feature], own, np.arange(len(own)))
        lower = np.minimum(places.astype(np.intp), len(own) - 2)
        features[rows, start + lower] = lower + 1 - places
        features[rows, start + lower + 1] = places - lower
        start += len(own)
    return features


def _descend(X: Floats, Y: Floats, splits: Sequence[Split], advance: Callable[[float], None]) -> Floats:
    """Return the map diag(exp(log_weights)) @ directions, by Adam's descent from the principal axes."""
    random = np.random.default_rng(0)
    steps = min(int(_STEPS_PER_ROOT * np.sqrt(len(X))), _MOST_STEPS)
    log_weights = np.zeros(X.shape[1])
    log_ridge = np.zeros(1)
    directions = _principal_axes(X[:_FIRST_ROWS])
    parameters = log_weights, log_ridge, directions
    means = [np.zeros_like(one) for one in parameters]
    squares = [np.zeros(len(one)) for one in parameters]
    for step in range(1, steps + 1):
        split = splits[step % len(splits)]
        fitted = random.choice(split.trained, min(2 * _BATCH // 3, len(split.trained)), replace=False)
        rows = np.r_[fitted, random.choice(split.asked, min(_BATCH // 3, len(split.asked)), replace=False)]
        batch = X[rows]
        weights = np.exp(log_weights)[:, None]
        by_rows, by_ridge = _gradients(
            batch @ (weights * directions).astype(np.float32), Y[rows], len(fitted), np.exp(log_ridge[0])
        )
        by_directions = weights * (batch.T @ by_rows)
        gradients = np.sum(by_directions * directions, axis=1), np.array([by_ridge]), by_directions
        rate = _RATE * min(1, 2 - 2 * step / (steps + 1))
        for values, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            # A feature's direction moves as one.
            square += (1 - _MEMORY) * (np.sum(gradient.reshape(len(square), -1) ** 2, axis=1) - square)
            sizes = np.sqrt(square / (1 - _MEMORY**step)) + 1e-12
            if values is directions:
                sizes += _DAMPING * np.sqrt(np.mean(sizes**2))
                values *= 1 - rate * _SHRINKAGE
            values -= rate * (mean.T / sizes).T / (1 - _MOMENTUM**step)
            values.clip(-_MOST_LOG, _MOST_LOG, out=values)
        advance(1 / steps)
    return np.asarray(np.exp(log_weights)[:, None] * directions)


def _principal_axes(X: Floats) -> Floats:
    weightiest = np.argsort(-np.einsum("ij,ij->j", X, X), kind="stable")[:_MOST_PRINCIPAL]
    own = X[:, weightiest]
    axes = np.zeros((X.shape[1], min(_DIMENSIONS, len(weightiest))))
    axes[weightiest] = eigh((own.T @ own).astype(float))[1][:, -_DIMENSIONS:]
    return axes


def _gradients(U: Floats, Y: Floats, fitted: int, ridge: float) -> tuple[Floats, float]:
    """Fit the first rows on some of them as landmarks, and return the slopes of the other rows' squared loss.

    Those are by each mapped row and by the ridge's logarithm, up to one common factor.
    """
    count = min(_LANDMARKS, fitted)
    Y = Y - Y[:fitted].mean(axis=0)
    K, decay = matern(distances(U, U[:count]))
    penalty = K[:count] + 1e-3 * np.eye(count)
    K -= K[:fitted].mean(axis=0)
    products = K[:fitted].T @ K[:fitted]
    rounding = 1e-5 * np.trace(products) / count  # of single precision, which must not make it indefinite
    factor = cho_factor(products + ridge * penalty + rounding * np.eye(count), check_finite=False)
    weights = cho_solve(factor, K[:fitted].T @ Y[:fitted], check_finite=False).astype(np.float32)
    misses = K @ weights - Y
    # The adjoint carries the slope back through the solve.
    adjoint = cho_solve(factor, K[fitted:].T @ misses[fitted:], check_finite=False).astype(np.float32)
    by_values = np.vstack([-K[:fitted] @ adjoint - misses[fitted:].sum(axis=0) / fitted, misses[fitted:]])
    by_values[:count] -= np.float32(ridge) * adjoint
    misses[fitted:] = 0
    by_squares = np.hstack([by_values, -misses]) @ np.hstack([-weights, -adjoint]).T
    by_squares *= decay
    by_rows = by_squares.sum(axis=1)[:, None] * U - by_squares @ U[:count]
    by_rows[:count] += by_squares.sum(axis=0)[:, None] * U[:count] - by_squares.T @ U
    return by_rows, float(-ridge * np.sum(adjoint * (penalty @ weights)))
