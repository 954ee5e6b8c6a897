"""How a regression goes on past the training range, at whose edge the learned preparation holds a value."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import ridge_regression

from svmcurves._core.types import Floats
from svmcurves._tables.kinds.quantity import Quantity
from svmcurves._tables.preparation import Cells, Preparation

_OUTER_PART = 0.25  # of a column's range, over which the model's own slope is measured
_PROBES = 24  # rows over which that slope is averaged
_RIDGE_ROWS = 2000
_MOST_COLUMNS = 20  # those with the most weight; the others hardly move a prediction
_RIDGE_PENALTY = 1.0  # on standardized columns: enough only to settle those that say the same


class Continuation(NamedTuple):
    """A straight line from each end of one column's range, for at most one more width of that range."""

    column: str
    low: float
    high: float
    slope_below: float
    slope_above: float

    def __call__(self, values: Floats) -> Floats:
        width = self.high - self.low
        below = np.clip(values - self.low, -width, 0)
        above = np.clip(values - self.high, 0, width)
        return np.nan_to_num(self.slope_below * below + self.slope_above * above)


def continuations(
    preparation: Preparation, cells: Cells, X: Floats, outcomes: Floats, predict: Callable[[Floats], Floats]
) -> tuple[Continuation, ...]:
    """Take the smaller of the model's slope and a linear model's, and none where their signs differ.

    `X` holds the features of the training `cells`, which `predict` takes.
    """
    kinds = _bounded_columns(preparation, cells)
    if not kinds:
        return ()
    linear_slopes = _linear_slopes(kinds, cells[:_RIDGE_ROWS], X[:_RIDGE_ROWS], outcomes[:_RIDGE_ROWS])
    probes = np.tile(X[:_PROBES], (len(kinds), 4, 1, 1))  # [column, point, row, feature]
    spans = np.array([kind.span for kind in kinds.values()])
    reaches = _OUTER_PART * np.diff(spans)
    for own, (feature, kind), (low, high), (reach,) in zip(
        probes, kinds.items(), spans, reaches, strict=True
    ):
        points = kind.features(np.array([low, low + reach, high - reach, high]))[0]
        own[:, :, feature] = points * preparation.scaling.inverse_spreads[feature]
    means = predict(probes.reshape(-1, X.shape[1])).reshape(len(kinds), 4, -1).mean(axis=2)
    own_slopes = (means[:, 1::2] - means[:, ::2]) / reaches
    slopes = np.clip(own_slopes, np.minimum(linear_slopes, 0), np.maximum(linear_slopes, 0))
    return tuple(
        Continuation(kind.name, *span.tolist(), *pair.tolist())
        for kind, span, pair in zip(kinds.values(), spans, slopes, strict=True)
        if pair.any()
    )


def _bounded_columns(preparation: Preparation, cells: Cells) -> dict[int, Quantity]:
    """Return the weightiest columns of three or more values that are held at their range, by feature."""
    found = {}
    feature = 0
    for kind in preparation.kinds:
        if isinstance(kind, Quantity) and kind.scale is not None:
            values = cells.columns[kind.name]
            if np.any((values > kind.scale.low) & (values < kind.scale.high)):
                found[feature] = kind
        feature += sum(map(len, kind.feature_names()))
    weights = preparation.scaling.inverse_spreads
    return dict(sorted(found.items(), key=lambda item: -weights[item[0]])[:_MOST_COLUMNS])


def _linear_slopes(kinds: dict[int, Quantity], cells: Cells, X: Floats, outcomes: Floats) -> Floats:
    """Return [column, 1], from a ridge regression on the features with these columns unbent."""
    X = np.array(X, float)
    widths = np.diff([kind.span for kind in kinds.values()])[:, 0]
    for (feature, kind), width in zip(kinds.items(), widths, strict=True):
        assert kind.span is not None
        places = (cells.columns[kind.name] - kind.span[0]) / width
        is_known = ~np.isnan(places)
        X[:, feature] = np.where(is_known, places, places[is_known].mean() if is_known.any() else 0)
    X -= X.mean(axis=0)
    spreads = np.ones(X.shape[1])
    spreads[list(kinds)] = np.maximum(X[:, list(kinds)].std(axis=0), 1e-9)
    weights = ridge_regression(X / spreads, outcomes - outcomes.mean(), _RIDGE_PENALTY) / spreads
    return np.asarray(weights[list(kinds)] / widths)[:, None]
