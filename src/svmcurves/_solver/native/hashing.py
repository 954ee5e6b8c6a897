"""A hash of each row, on which sparse and dense rows agree."""

from typing import Any

import numpy as np

from svmcurves._solver.native.prelude import Hash, Memory, entry, nogil


def _mix(bits: Hash, column: int) -> Hash:
    """SplitMix64's finalizer, with ±0 mapped to zero."""
    value: Hash = bits + Hash(column) * Hash(0x9E3779B97F4A7C15)
    value = (value ^ (value >> Hash(30))) * Hash(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> Hash(27))) * Hash(0x94D049BB133111EB)
    return value ^ (value >> Hash(31)) if bits << Hash(1) else Hash(0)


@entry
def hash_rows(values: Any, column_numbers: Any, row_starts: Any, is_dense: bool) -> Any:
    """Hash rows as CSR lists them. Dense rows list their columns' numbers only once."""
    memory = Memory()
    size: int = len(row_starts) - 1
    found = np.zeros(size, np.uint64)
    keys = memory.hashes(found)
    bits = memory.hashes(np.ascontiguousarray(values, np.float64).view(np.uint64))
    columns = memory.indices(column_numbers.astype(np.int64, copy=False))
    starts = memory.indices(row_starts.astype(np.int64, copy=False))
    with nogil:
        for row in range(size):
            own = bits[starts[row] :]
            numbers = columns if is_dense else columns[starts[row] :]
            key = Hash(0)
            for k in range(starts[row + 1] - starts[row]):
                key += _mix(own[k], numbers[k])
            keys[row] = key
    return found
