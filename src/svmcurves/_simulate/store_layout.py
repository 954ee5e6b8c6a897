"""The trial store's tables and their checks. docs/formats.md describes them.

Version 2 adds a checksum to each row, and to each sweep the count of its trials. Rows that version 1 wrote
keep a checksum of NULL, and are checked against what that version could have written.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 2
APPLICATION_ID = 0x53564D43  # "SVMC"
# What raises a store from the version of its place in this list to the next.
MIGRATIONS = (
    (
        "CREATE TABLE sweeps (key TEXT PRIMARY KEY, setting TEXT NOT NULL)",
        """CREATE TABLE trials (
            sweep TEXT NOT NULL REFERENCES sweeps, n_samples INTEGER NOT NULL, trial INTEGER NOT NULL,
            failure TEXT NOT NULL, measurements TEXT NOT NULL, PRIMARY KEY (sweep, n_samples, trial)
        ) WITHOUT ROWID""",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    (
        "ALTER TABLE sweeps ADD COLUMN checksum INTEGER",
        "ALTER TABLE sweeps ADD COLUMN trials INTEGER",
        "ALTER TABLE trials ADD COLUMN checksum INTEGER",
        "UPDATE sweeps SET trials = (SELECT count(*) FROM trials WHERE sweep = key)",
    ),
)
_OLD_SHARES = ("error", "sv_fraction", "train_error")
_OLD_NAMES = re.compile(
    "|".join([*_OLD_SHARES, r"overlap|margin|kappa_tilde|train_loss|duality_gap|(norm|overlap)_\d+"])
)


def checksum(*cells: object) -> int:
    """Of a row's other cells. Seven bytes fit SQLite's signed integers."""
    return int.from_bytes(hashlib.sha256(json.dumps(cells).encode()).digest()[:7])


def digest(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def checked_setting(key: str, text: str, stored_sum: int | None) -> dict[str, Any]:
    """Raises ValueError, LookupError or TypeError if the row is damaged."""
    if stored_sum not in (None, checksum(key, text)):
        raise ValueError("its setting fails its checksum")
    setting: dict[str, Any] = json.loads(text)
    if stored_sum is None:  # the key is a hash of the setting
        named = {name: setting[name] for name in ("task", "learner", "seed", "sampling")}
        if "covariance" in named["task"]:  # whose eigenvalues are no part of it
            kept = "n_inputs", "label_flip", "label_noise", "threshold", "covariance"
            named["task"] = {name: named["task"][name] for name in kept}
        if digest(named)[:16] != key or ("streams" in setting) != ("numpy" in setting):
            raise ValueError("its setting does not match its key")
    return setting


def checked_trial(
    key: str, size: int, trial: int, failure: str, text: str, stored_sum: int | None
) -> dict[str, Any]:
    """Raises as `checked_setting` does."""
    if stored_sum not in (None, checksum(key, size, trial, failure, text)):
        raise ValueError(f"trial {trial} at size {size} fails its checksum")
    plain = json.loads(text)
    values = {name: float("nan" if plain[name] is None else plain[name]) for name in plain}
    if stored_sum is None and not (
        json.dumps(plain) == text and size > 0 <= trial and _is_old_trial(failure, values)
    ):
        raise ValueError(f"trial {trial} at size {size} holds what no sweep writes")
    return {"n_samples": size, "trial": trial, "failure": failure} | values


def _is_old_trial(failure: str, values: Mapping[str, float]) -> bool:
    if failure:
        return not values
    is_share = (not (values[name] < 0 or values[name] > 1) for name in _OLD_SHARES if name in values)
    return "error" in values and all(is_share) and all(map(_OLD_NAMES.fullmatch, values))
