"""The container of model files: an uncompressed npz with a JSON header, and no pickle."""

import json
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._storage.atomic import StrPath, atomic_file

FORMAT = "svmcurves model"
FORMAT_VERSION = 3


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
