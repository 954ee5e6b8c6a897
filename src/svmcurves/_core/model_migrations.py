"""Model files."""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.migrations import upgrade_model_kernels
from svmcurves._core.records import Family
from svmcurves._core.rows import Matrix, canonical, scale_rows, take_columns

Step = dict[str, Any]  # one step of a model file, unpacked


def upgrade_model_step(step: Step, version: int, kernels: Family[Any]) -> Step:
    """The step as today's format has it. A damaged one raises LookupError, TypeError or ValueError."""
    if step["kind"] == "TablePreparer":
        return _preparer_defaults(step["parameters"]) | step
    if step["kind"] == "StandardScaler":
        return step
    upgrade_model_kernels(step, version, kernels)
    if version < 2:
        step = _with_merged_support(step)
    step = {"rarer": None} | step  # it is not known of older models
    if "gamma_" not in step["fitted"]:
        step["fitted"]["gamma_"] = _used_gamma(step)
    if step.get("old_ties") is True:
        step = _with_shifted_ties(step)
    return step


def _preparer_defaults(parameters: dict[str, Any]) -> Step:
    """Version 1 has only the columns' names and levels, and version 2 has no dates or free text."""
    return {
        "formats": {},
        "ranges": None,
        "exact_text": False,
        "is_sparse": False,
        "dates": {},
        "free_text": (),
        "label": parameters["label"],
        "layout": parameters["columns"],
    }


def _with_merged_support(step: Step) -> Step:
    """Version 1 has a function for each pair of classes, each with its own scaled copy of its rows."""
    pairs, functions = step["pairs"], step["functions"]
    present = sorted({number for pair in pairs for number in pair})
    if pairs != tuple(combinations(present, 2)):
        raise ValueError("its classes disagree")
    support = canonical(step["fitted"]["support_vectors_"])
    counts = step["fitted"]["n_support_"][present].astype(np.int64)
    scaled = support if step["columns"] is None else take_columns(support, step["columns"])
    scaled = scale_rows(scaled, step["kernel"]["input_exponent"])
    owners = np.arange(len(present)).repeat(counts).tolist()
    places = {identity: place for place, identity in enumerate(zip(owners, _as_bytes(scaled), strict=True))}
    weights = np.zeros((len(present) - 1, support.shape[0]))
    for (first, second), function in zip(combinations(range(len(present)), 2), functions, strict=True):
        if function["precise"]:
            continue
        for weight, row in zip(function["weights"], _as_bytes(function["rows"]), strict=True):
            owner, rival = (second, first) if weight > 0 else (first, second - 1)
            weights[rival, places[owner, row]] += weight
    machines = {
        "kernel": step["kernel"],
        "support": support,
        "counts": counts,
        "weights": weights,
        "intercepts": np.array([np.sum(one["intercept"]) for one in functions], float),
        "precise": [one | {"pair": pair} for pair, one in enumerate(functions) if one["precise"]],
        "columns": step["columns"],
        "stays_sparse": any(sparse.issparse(one["rows"]) for one in functions),
    }
    return step | {"machines": machines, "present": np.array(present), "sigmoids": None, "old_ties": True}


def _as_bytes(rows: Matrix) -> Iterator[bytes]:
    """Equal rows give equal bytes, whether they are dense or sparse."""
    rows = canonical(sparse.csr_array(rows))
    columns = rows.indices.astype(np.int64)
    for start, end in pairwise(rows.indptr):
        yield columns[start:end].tobytes() + rows.data[start:end].tobytes()


def _used_gamma(step: Step) -> float | None:
    """Before version 3, `gamma_` is only implied by the scaled kernel."""
    parameters = step["parameters"] | step["fitted"].get("best_params_", {})
    kernel = step["machines"]["kernel"]
    if "kernel" in kernel:
        gamma: float | None = kernel["kernel"].get("gamma")
        return gamma
    if parameters.get("kernel", "poly") != "poly" or parameters.get("gamma") is None:
        return None
    if not isinstance(parameters["gamma"], str):
        return float(parameters["gamma"])
    degree = len(kernel["amplitudes"]) - 1  # the top term is (gamma x·y)^degree
    whole, rest = divmod(kernel["exponent"], degree)
    root = kernel["amplitudes"][-1] ** (2 / degree) * 2 ** (rest / degree)
    with np.errstate(over="ignore"):
        return float(np.ldexp(root, whole - 2 * kernel["input_exponent"]))


def _with_shifted_ties(step: Step) -> Step:
    """A model of version 1 settles a decision value of exactly 0 the other way, even if it was saved again.

    With two classes it predicts the earlier one, and with more its scores count a vote for the later one.
    Moving each intercept to the next float does the same under today's rule.
    """
    machines = step["machines"]
    side = -math.inf if len(step["present"]) == 2 else math.inf
    precise = []
    for function in machines["precise"]:
        high, low = function["intercept"]
        precise.append(function | {"intercept": np.array([high, np.nextafter(low, side)])})
    shifted = {"intercepts": np.nextafter(machines["intercepts"], side), "precise": precise}
    return step | {"machines": machines | shifted}
