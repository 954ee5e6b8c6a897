"""The picture of a search: its scores over C and gamma."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from svmcurves._core.errors import DataError

_MOST_WRITTEN = 8  # values of C; with more, the scores' digits no longer fit their cells
_MOST_TICKS = 12
_DARKEST = 0.25  # quantile of the scores, so that a few hopeless points do not flatten the rest


def draw_search(model: Any, ax: Axes, cmap: Any) -> Axes:
    results = pd.DataFrame(model.cv_results_)
    if results.empty:
        raise DataError("The search ran out of time before it scored a point.")
    has_gamma = "param_gamma" in results
    gammas = results["param_gamma"] if has_gamma else np.zeros(len(results))
    scores = results.groupby([gammas, "param_C"])["mean_test_score"].max().unstack()

    darkest = np.nanquantile(scores, _DARKEST)
    image = ax.imshow(scores, origin="lower", aspect="auto", cmap=cmap, vmin=darkest)
    name = model.scoring if isinstance(model.scoring, str) else "score"
    ax.figure.colorbar(image, ax=ax, label=f"Mean held-out {name}", extend="min")
    if max(scores.shape) <= _MOST_WRITTEN:
        for row, column in np.argwhere(scores.notna()):
            score = scores.iloc[row, column]
            is_light = np.mean(image.cmap(image.norm(score))[:3]) > 0.45
            ax.text(column, row, f"{score:.3g}", ha="center", va="center", color="k" if is_light else "w")

    column = scores.columns.get_loc(model.best_params_["C"])
    row = scores.index.get_loc(model.best_params_.get("gamma", 0.0))
    ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color="red", lw=2.5, clip_on=False))
    ax.set_xticks(*_ticks(scores.columns))
    ax.set_yticks(*_ticks(scores.index if has_gamma else []))
    ax.set(xlabel="C", ylabel="gamma" if has_gamma else "")
    return ax


def _ticks(values: Any) -> tuple[range, list[str]]:
    places = range(0, len(values), len(values) // _MOST_TICKS + 1)
    return places, [f"{values[place]:.3g}" for place in places]
