"""Converting the files of earlier releases. Every other module knows only the current formats."""

import json
import math
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.records import FINGERPRINT, Family, checksum, class_path, digest, is_ours, rebuilt
from svmcurves._core.rows import Matrix, canonical, scale_rows, take_columns

# Kernels, in model files and trial stores
#
# Release 1.1 recorded every kernel by its name alone. Release 1.2 did so for these, which 1.1 already had.
# To any other it added a fingerprint in a store, and the path of its class in a model file.

_KERNELS_OF_1_1 = ("RBF", "Polynomial", "PowerSeries", "NeuralTangent", "ArcCosine", "LibsvmSigmoid")


def _upgrade_model_kernels(step: Mapping[str, Any], version: int, kernels: Family[Any]) -> None:
    """Convert, in place, the given and the fitted kernel of a step from a model file of this version."""
    for holder in (step["parameters"], step.get("machines", {}).get("kernel", {})):
        if isinstance(holder.get("kernel"), Mapping):
            holder["kernel"] = _upgrade_model_kernel(dict(holder["kernel"]), version, kernels)


def _upgrade_model_kernel(record: dict[str, Any], version: int, kernels: Family[Any]) -> dict[str, Any]:
    if version < 3:
        return _from_name_alone(record, kernels)
    path = record.pop("class", None)
    if path is None or path.startswith("svmcurves.kernels."):
        return record
    namesakes = {class_path(one): one for one in rebuilt(kernels.base, record) if not is_ours(one)}
    if path in namesakes:
        return kernels.record(namesakes[path])
    # A class may have moved between a script and a module.
    moved = [other for other in namesakes if path.startswith("__main__.") or other.startswith("__main__.")]
    if len(moved) != 1:
        cause = "several classes have that name" if moved else "no such class is defined"
        raise DataError(f"It needs the kernel {path}, and {cause}. Import your own kernel's class first.")
    return kernels.record(namesakes[moved[0]])


def _upgrade_store_kernel(record: dict[str, Any], kernels: Family[Any]) -> dict[str, Any]:
    if FINGERPRINT not in record:
        return _from_name_alone(record, kernels)
    by_name = {name: value for name, value in record.items() if name != FINGERPRINT}
    ours = kernels.find(by_name)
    if ours is not None and kernels.fingerprint(ours) == record[FINGERPRINT]:
        return by_name
    return record


def _from_name_alone(record: dict[str, Any], kernels: Family[Any]) -> dict[str, Any]:
    """A kernel that release 1.1 lacked was a user's, even if one of ours now has its name."""
    if record["name"] in _KERNELS_OF_1_1 and kernels.find(record) is not None:
        return record
    return record | {FINGERPRINT: None}


# Trial stores
#
# Version 1 had no checksums. Version 2 added them, but left them NULL in the rows that version 1 had written.
# In version 3 every sound row has one, and kernels are recorded as `records` describes. No step deletes a row
# or changes a key. A damaged row is left as it is, so that it fails its checksum when it is read.

STORE_VERSION = 3

_DAMAGE = ValueError, LookupError, TypeError  # what reading a damaged row can raise
_SHARES_OF_VERSION_1 = ("error", "sv_fraction", "train_error")
_COLUMNS_OF_VERSION_1 = re.compile(
    r"error|sv_fraction|train_error|train_loss|overlap|margin|kappa_tilde|duality_gap|(norm|overlap)_\d+"
)


def is_old_store(connection: sqlite3.Connection, path: Path) -> bool:
    """Say whether the store needs `upgrade_store`. One from a later release is refused."""
    version = _store_version(connection)
    if version < 1:
        raise sqlite3.DatabaseError("it has no format version")
    if version > STORE_VERSION:
        raise DataError(
            f"store: {path} has format version {version}, and this svmcurves reads up to {STORE_VERSION}. "
            "Upgrade svmcurves."
        )
    return version < STORE_VERSION


def upgrade_store(connection: sqlite3.Connection, kernels: Family[Any]) -> None:
    """Convert an old store, within the caller's transaction."""
    if _store_version(connection) == 1:
        connection.execute("ALTER TABLE sweeps ADD COLUMN checksum INTEGER")
        connection.execute("ALTER TABLE sweeps ADD COLUMN trials INTEGER")
        connection.execute("ALTER TABLE trials ADD COLUMN checksum INTEGER")
        connection.execute("UPDATE sweeps SET trials = (SELECT count(*) FROM trials WHERE sweep = key)")
    sweeps = connection.execute("SELECT rowid, key, setting, checksum FROM sweeps").fetchall()
    for rowid, key, text, stored_sum in sweeps:
        with suppress(*_DAMAGE):
            setting = json.loads(text)
            if stored_sum is None and _matches_key(setting, key):
                _add_trial_checksums(connection, key)
            elif stored_sum != checksum(key, text):
                continue
            if "kernel" in setting["task"]:
                setting["task"]["kernel"] = _upgrade_store_kernel(setting["task"]["kernel"], kernels)
            text = json.dumps(setting)
            connection.execute(
                "UPDATE sweeps SET setting = ?, checksum = ? WHERE rowid = ?",
                (text, checksum(key, text), rowid),
            )
    connection.execute(f"PRAGMA user_version = {STORE_VERSION}")


def _store_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _matches_key(setting: Mapping[str, Any], key: str) -> bool:
    """Check a setting of version 1 against its key, which is its hash."""
    hashed = {name: setting[name] for name in ("task", "learner", "seed", "sampling")}
    if "covariance" in hashed["task"]:  # whose eigenvalues are no part of the key
        kept = "n_inputs", "label_flip", "label_noise", "threshold", "covariance"
        hashed["task"] = {name: hashed["task"][name] for name in kept}
    return digest(hashed)[:16] == key and ("streams" in setting) == ("numpy" in setting)


def _add_trial_checksums(connection: sqlite3.Connection, key: str) -> None:
    """Give a checksum to each trial of the sweep that version 1 could have written."""
    trials = connection.execute(
        "SELECT n_samples, trial, failure, measurements FROM trials WHERE sweep = ? AND checksum IS NULL",
        (key,),
    ).fetchall()
    for n_samples, trial, failure, text in trials:
        with suppress(*_DAMAGE):
            if n_samples > 0 and trial >= 0 and _could_be_measured(failure, text):
                connection.execute(
                    "UPDATE trials SET checksum = ? WHERE (sweep, n_samples, trial) = (?, ?, ?)",
                    (checksum(key, n_samples, trial, failure, text), key, n_samples, trial),
                )


def _could_be_measured(failure: str, text: str) -> bool:
    cells = json.loads(text)
    if json.dumps(cells) != text:
        return False
    if failure:
        return bool(cells == {})
    values = {name: float("nan" if cells[name] is None else cells[name]) for name in cells}
    shares = [values[name] for name in _SHARES_OF_VERSION_1 if name in values]
    if any(share < 0 or share > 1 for share in shares):
        return False
    return "error" in values and all(map(_COLUMNS_OF_VERSION_1.fullmatch, values))


# Model files

Step = dict[str, Any]  # one step of a model file, unpacked

# The blocks of version 3's learned preparation.
_PARTS = {"Number": "value", "Gap": "gap"}
_OF_WORDS = "words", "rarities", "spread"
_OF_A_SCALE = "low", "high", "origin", "unit", "exponent", "mean", "spread"


def upgrade_model_step(step: Step, version: int, kernels: Family[Any]) -> Step:
    """The step as today's format has it. A damaged one raises LookupError, TypeError or ValueError."""
    if version >= 4 or step["kind"] == "StandardScaler":
        return step
    if step["kind"] == "TablePreparer":
        return _with_column_kinds(_preparer_defaults(step["parameters"]) | step)
    _upgrade_model_kernels(step, version, kernels)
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


def _with_column_kinds(step: Step) -> Step:
    """Up to version 3 a preparation has a schema, and either a standardizer or weighted blocks."""
    ranges = step["ranges"]
    spans = [None] * len(step["numeric"]) if ranges is None else np.nan_to_num(ranges).T.tolist()
    columns: dict[str, dict[str, Any]] = {}
    for name, span in zip(step["numeric"], spans, strict=True):
        decimal, unit = step["formats"].get(name, (None, ""))
        columns[name] = {"kind": "Number", "span": span and tuple(span), "decimal": decimal, "unit": unit}
    for name, order in step["dates"].items():
        columns[name] = {"kind": "GuessedDate", "is_day_first": order and order == "day first"}
    for name, levels in step["levels"].items():
        unseen = 0.5 if "blocks" in step else 0.0
        columns[name] = {
            "kind": "Level",
            "is_exact": step["exact_text"] is True,
            "levels": levels,
            "unseen": unseen,
        }
    scaling: dict[str, Any] = {"only_fills": not step["parameters"]["standardize"]}
    if "blocks" in step:
        columns, widths = _with_blocks(columns, step["blocks"])
        scaling |= {"means": np.zeros(sum(widths)), "inverse_spreads": np.repeat(step["weights"], widths)}
    fitted = {"n_features_in_": len(step["layout"]) or len(columns)} | step["fitted"]
    listed = [{"name": name} | column for name, column in columns.items()]
    return step | scaling | {"columns": listed, "fitted": fitted}


def _with_blocks(formats: dict[str, Any], blocks: Any) -> tuple[dict[str, Any], list[int]]:
    """The columns that have blocks, in their order, and each block's number of features."""
    columns: dict[str, Any] = {}
    widths = []
    for kind, block in blocks:
        name = block["column"]
        if kind == "Words":
            columns[name] = {"kind": "Text", "reads_all": False} | {key: block[key] for key in _OF_WORDS}
            widths.append(len(block["words"]))
        elif kind == "Levels":
            columns[name] = formats[name]
            widths.append(1 if len(block["levels"]) == 2 else len(block["levels"]))
        else:
            column = columns.setdefault(name, formats[name] | {"parts": ()})
            column["parts"] += (block["period"] if kind == "Cycle" else _PARTS[kind],)
            if kind == "Number":
                column["scale"] = tuple(block[key] for key in _OF_A_SCALE)
            widths.append(2 if kind == "Cycle" else 1)
    return columns, widths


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
