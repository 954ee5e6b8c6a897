"""Nested Python values as JSON and named arrays.

What JSON lacks is an object with one key that starts with "$".
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svmcurves._core.errors import DataError


def pack(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for `value`, whose arrays are added to `arrays`. An array that occurs twice is stored once."""
    if sparse.issparse(value):
        return {"$csr": pack((value.data, value.indices, value.indptr, value.shape), arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {"$objects": pack(value.tolist(), arrays)}
        name = next((name for name, known in arrays.items() if _is_same(known, value)), f"array{len(arrays)}")
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, np.generic):
        return pack(value.item(), arrays)
    if isinstance(value, Mapping):
        if all(isinstance(name, str) and not name.startswith("$") for name in value):
            return {name: pack(entry, arrays) for name, entry in value.items()}
        return {"$pairs": pack(list(value.items()), arrays)}
    if isinstance(value, list | tuple):
        return [pack(entry, arrays) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is not None and not isinstance(value, str | int | float):
        raise DataError(
            f"A model file holds only numbers and text, and the model has a {type(value).__name__}."
        )
    return value


def unpack(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(unpack(entry, arrays) for entry in value)
    if not isinstance(value, dict):
        return value
    match {name: unpack(entry, arrays) for name, entry in value.items()}:
        case {"$array": name}:
            return arrays[name]
        case {"$objects": entries}:
            return np.array(entries, dtype=object)
        case {"$pairs": pairs}:
            return dict(pairs)
        case {"$float": text}:
            return float(text)
        case {"$csr": (*parts, shape)}:
            matrix = sparse.csr_array(tuple(parts), shape=shape)
            matrix.check_format(full_check=True)
            return matrix
        case plain:
            return plain


def _is_same(first: Any, second: Any) -> bool:
    return bool(first.__array_interface__ == second.__array_interface__)
