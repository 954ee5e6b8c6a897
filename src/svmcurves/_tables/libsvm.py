"""The LIBSVM text format: `label index:value ...`, with absent values zero."""

import io
import math
import re
from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from svmcurves._core.rows import Matrix
from svmcurves._core.types import Floats, Indices
from svmcurves._tables.messages import excerpt, fault
from svmcurves._tables.reading import MAX_CELLS, MAX_COLUMNS, check_size

SUFFIXES = (".svm", ".libsvm", ".svmlight")
# A larger and emptier table stays sparse: each copy that preparing makes would pass 80 MB.
_DENSE_CELLS = 10_000_000
_DENSE_SHARE = 0.1
_LOOKS_LIKE = re.compile(
    r"^[ \t]*[-+]?[\d.]+[ \t]+(qid:\d+[ \t]+)?\d+:[^\s:;]+([ \t]+\d+:[^\s:;]+)*[ \t]*(#.*)?$", re.MULTILINE
)
_FIRST_LINE = re.compile(r"^[ \t]*[^#\s].*$", re.MULTILINE)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SparseRows:
    path: Path
    values: Matrix  # column j holds index `first_index` + j
    first_index: int
    labels: Floats
    lines: Indices

    @property
    def names(self) -> list[str]:
        return [f"x{self.first_index + j}" for j in range(self.values.shape[1])]

    @property
    def stays_sparse(self) -> bool:
        """A small or mostly filled table is read like any other, so that its columns can be centred."""
        cells = self.values.shape[0] * self.values.shape[1]
        return bool((cells > _DENSE_CELLS and self.values.nnz < _DENSE_SHARE * cells) or cells > MAX_CELLS)


def is_libsvm(path: Path, text: str) -> bool:
    if any(suffix.lower() in SUFFIXES for suffix in path.suffixes[-2:]):
        return True
    first = _FIRST_LINE.search(text)
    starts_with_label = first is not None and _NUMBER.fullmatch(first.group().split()[0]) is not None
    return starts_with_label and _LOOKS_LIKE.search(text, 0, 1 << 20) is not None


def parse_libsvm(path: Path, text: str) -> SparseRows:
    """Indices count from 1, or from 0 if index 0 occurs. They may come in any order."""
    labels = array("d")
    lines = array("q")
    counts = array("q")
    indices = array("q")
    values = array("d")
    check_size(path, cells=text.count(":"))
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
        check_size(path, len(labels))
        lines.append(line)
        counts.append(len(row))
        indices.extend(row)
        values.extend(row.values())
    if not labels:
        raise fault(path, None, "no data: the file has no rows.")
    columns = np.array(indices, np.int64)
    first_index = int(columns.min(initial=1))
    shape = len(labels), max(int(columns.max(initial=0)) + 1 - first_index, 1)
    matrix = sparse.csr_array((values, columns - first_index, np.r_[0, np.cumsum(counts)]), shape)
    matrix.sort_indices()
    if first_index == 0 and _is_kernel_matrix(matrix):
        raise fault(
            path,
            None,
            "this is a precomputed kernel: index 0 numbers the rows, and the others are kernel values. "
            "Give the rows themselves, or use SVC(kernel='precomputed') in Python.",
        )
    return SparseRows(path, matrix, first_index, np.array(labels), np.array(lines))


def _is_kernel_matrix(matrix: Matrix) -> bool:
    size, width = matrix.shape
    serials = matrix[:, [0]].toarray().ravel()
    return bool(2 < size < width and np.array_equal(np.sort(serials), np.arange(1, size + 1)))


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
