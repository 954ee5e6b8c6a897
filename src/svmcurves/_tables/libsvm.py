"""The LIBSVM text format: `label index:value ...`, with absent values zero."""

import io
import math
import re
from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svmcurves._core.types import Floats, Indices
from svmcurves._tables.source import MAX_COLUMNS, check_size, excerpt, fault

SUFFIXES = (".svm", ".libsvm", ".svmlight")
_LOOKS_LIKE = re.compile(
    r"^[ \t]*[-+]?[\d.]+[ \t]+(qid:\d+[ \t]+)?\d+:[^\s:;]+([ \t]+\d+:[^\s:;]+)*[ \t]*(#.*)?$", re.MULTILINE
)
_FIRST_LINE = re.compile(r"^[ \t]*[^#\s].*$", re.MULTILINE)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SparseRows:
    values: Floats  # column j holds index `first_index` + j
    first_index: int
    labels: Floats
    lines: Indices


def is_libsvm(path: Path, text: str) -> bool:
    if any(suffix.lower() in SUFFIXES for suffix in path.suffixes[-2:]):
        return True
    first = _FIRST_LINE.search(text)
    starts_with_label = first is not None and _NUMBER.fullmatch(first.group().split()[0]) is not None
    return starts_with_label and _LOOKS_LIKE.search(text, 0, 1 << 20) is not None


def parse_libsvm(path: Path, text: str) -> SparseRows:
    """Indices count from 1, or from 0 if index 0 occurs. They may come in any order."""
    labels, lines, counts, indices, values = array("d"), array("q"), array("q"), array("q"), array("d")
    widest = 0
    for line, content in enumerate(io.StringIO(text), 1):
        fields = content.partition("#")[0].split()
        if not fields:
            continue
        if ":" in fields[0]:
            raise fault(path, line, f"missing label: the line starts with the feature {excerpt(fields[0])}.")
        if len(fields) == 1 and re.search("[,;]", fields[0]):
            raise fault(
                path, line, "not LIBSVM format, which is `label index:value ...`. If it is CSV, name it .csv."
            )
        labels.append(_number(path, line, fields[0]))
        row = dict(_pair(path, line, field) for field in fields[1:] if not field.startswith("qid:"))
        if len(row) < sum(not field.startswith("qid:") for field in fields[1:]):
            raise fault(path, line, "repeated index: a line may give each index only once.")
        widest = max(widest, max(row, default=0))
        check_size(path, len(labels), widest)
        lines.append(line)
        counts.append(len(row))
        indices.extend(row)
        values.extend(row.values())
    if not labels:
        raise fault(path, None, "no data: the file has no rows.")
    columns = np.array(indices, np.int64)
    first_index = int(columns.min(initial=1))
    matrix = np.zeros((len(labels), max(widest + 1 - first_index, 1)))
    matrix[np.repeat(np.arange(len(labels)), counts), columns - first_index] = values
    return SparseRows(matrix, first_index, np.array(labels), np.array(lines))


def _pair(path: Path, line: int, field: str) -> tuple[int, float]:
    index, colon, value = field.partition(":")
    if not (colon and index.isascii() and index.isdigit()):
        raise fault(
            path,
            line,
            f"not LIBSVM format: {excerpt(field)} should be index:value, with a whole index from 0 up.",
        )
    if len(index) > 18 or int(index) > MAX_COLUMNS:
        raise fault(
            path,
            line,
            f"index too large: {excerpt(index)} passes the limit of {MAX_COLUMNS:,}. Renumber the features.",
        )
    return int(index), _number(path, line, value)


def _number(path: Path, line: int, text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise fault(
            path, line, f"bad number {excerpt(text)}. The format takes plain numbers with a decimal point."
        )
    if not math.isfinite(value := float(text)):
        raise fault(path, line, f"non-finite value {excerpt(text)}. Replace it, or drop the line.")
    return value
