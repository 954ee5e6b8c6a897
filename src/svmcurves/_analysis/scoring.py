"""How good a model's predictions are for a table that has labels, as numbers and as sentences."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._svm.predictions import Predictions
from svmcurves._tables.cells import as_known, label_key
from svmcurves._tables.messages import amount, excerpt, some
from svmcurves._tables.spellings import lookalikes
from svmcurves._tables.table import Table

Scored = tuple[dict[str, Any], list[str]]
_MOST_RECALLS = 30


def class_finder(names: Sequence[str], *, exact: bool) -> Callable[[str], str | None]:
    """From a label as typed to the model's class."""
    by_key = {} if exact else {label_key(name): name for name in names}
    return cache(lambda text: text if text in names else by_key.get(as_known(label_key(text), by_key)))


def score_classes(labels: Iterable[Any], predictions: Iterable[Any], classes: Any, *, exact: bool) -> Scored:
    names = [str(name) for name in classes]
    find = class_finder(names, exact=exact)
    pairs = [
        (truth, str(guess)) for truth, guess in zip(labels, predictions, strict=True) if truth is not None
    ]
    if not pairs:
        return {}, []
    rows = Counter(find(truth) or truth for truth, _ in pairs)
    hits = Counter(guess for truth, guess in pairs if find(truth) == guess)
    right, (largest, most) = hits.total(), rows.most_common(1)[0]
    weakest_first = sorted(rows, key=lambda name: hits[name] / rows[name])
    recalls = (f"{excerpt(name)} {hits[name] / rows[name]:.1%} of {rows[name]:,}" for name in weakest_first)
    sentences = [
        f"Accuracy: {right / len(pairs):.4f} ({right:,} of {len(pairs):,} labelled rows).",
        f"The baseline of always naming the largest class, {excerpt(largest)}, has {most / len(pairs):.4f}.",
        f"Each class's recall: {some(recalls, _MOST_RECALLS)}.",
    ]
    if strangers := sorted(rows.keys() - names):
        unseen = f"The model has never seen the labels {some(map(excerpt, strangers), 5)}"
        sentences.append(
            " ".join([f"{unseen}; their rows count as errors.", *lookalikes([*names, *strangers])])
        )
    return {"accuracy": right / len(pairs)}, sentences


def score_quantities(table: Table, place: int, predictions: Sequence[float]) -> Scored:
    """Outcomes that cannot be read must not cost the predictions."""
    try:
        truth = table.numbers(place).astype(float)
    except DataError as error:
        return {}, [f"The predictions are not scored. {error}"]
    is_known = ~np.isnan(truth)
    if not is_known.any():
        return {}, []
    found = Predictions.of_one_model(truth[is_known], np.array(predictions)[is_known])
    baseline = Predictions.of_one_model(found.truth, np.median(found.truth)).mae()
    scores = {"mae": found.mae(), "rmse": found.rmse(), "r2": found.r2()}
    r2 = f"is {scores['r2']:.3f}" if np.ptp(found.truth) else "needs outcomes that differ"
    return scores, [
        f"On {is_known.sum():,} labelled rows the MAE is {amount(scores['mae'])}, against {amount(baseline)} "
        "for the baseline of always naming their median.",
        f"The RMSE is {amount(scores['rmse'])}, and R² {r2}.",
    ]
