"""The container of model files: an uncompressed npz with a JSON header, and no pickle."""

import json
import math
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath, atomic_file

FORMAT = "svmcurves model"
FORMAT_VERSION = 4


def write_archive(path: StrPath, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": FORMAT_VERSION, **header}, allow_nan=False)
    members: dict[str, Any] = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    with atomic_file(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **members)


def read_archive(path: StrPath) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise DataError(f"{path}: cannot read the model file ({error.strerror}).") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > os.path.getsize(path):
                raise ValueError("it unpacks to more than its size")
            if archive.testzip() is not None:
                raise ValueError("a checksum is wrong")
            header = json.loads(_read_array(archive, "header.npy").tobytes())
            if header["format"] != FORMAT:
                raise ValueError("it has another program's header")
            version = int(header["version"])
            if version <= FORMAT_VERSION:
                return header, {
                    name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()
                }
    except Exception as error:  # zipfile and NumPy raise a dozen types on damaged bytes
        raise damaged(path, error) from None
    raise DataError(
        f"{path} has model format version {version}, and this svmcurves reads up to "
        f"{FORMAT_VERSION}. Upgrade svmcurves."
    )


def damaged(path: StrPath, error: Exception) -> DataError:
    return DataError(
        f"{path} is damaged or is not an svmcurves model file ({error}). Restore a copy, or fit again."
    )


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def pack(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for `value`, whose arrays are added to `arrays`. An array that occurs twice is stored once."""
    if type(value) is str:  # most of a wide table's values
        return value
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
    if isinstance(value, list | tuple | set | range | pd.Index):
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
