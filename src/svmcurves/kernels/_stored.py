"""Kernels in model files and trial stores, where one class must never pass for another of its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from svmcurves._core.errors import DataError
from svmcurves._core.records import Family, as_json, describe
from svmcurves._core.types import Floats
from svmcurves.kernels._kernel import Kernel
from svmcurves.kernels._pairs import Pairs, PolarPairs
from svmcurves.kernels._scales import Scales

# The pairs of inputs that give a kernel's fingerprint. Files hold those, so the pairs must never change.
_WIDTH = 10
_LENGTHS = np.geomspace(0.03, 100, 8)
_ANGLES = np.array([0, 0.1, 0.7, 1.4, 2.0, 3.0])


def _probe(kernel: Kernel) -> Floats:
    pairs = PolarPairs(_LENGTHS[:, None, None], _LENGTHS[:, None], _ANGLES, _WIDTH)
    return kernel.fitted(Scales(_WIDTH)).values(pairs)


KERNELS = Family(Kernel, _probe)


def model_record(kernel: Kernel) -> dict[str, Any]:
    """Return the kernel's record for a model file, which can also hold arrays."""
    return KERNELS.record(kernel)


def kernel_from_record(record: Mapping[str, Any]) -> Kernel:
    """Return a model file's kernel. A model is of no use without it."""
    kernel = KERNELS.find(record)
    if kernel is None:
        raise DataError(
            f"It needs the kernel {describe(record)}, and no class is defined that is known to give its "
            "values. Import your own kernel's class first, as it was when the model was saved, or upgrade "
            "svmcurves."
        )
    return kernel


def store_record(kernel: Kernel) -> dict[str, Any]:
    """Return the kernel's record for a trial store, which holds only JSON."""
    if isinstance(kernel, AbsentKernel):
        return dict(kernel.stored)
    return as_json(KERNELS.record(kernel))


def kernel_from_store(record: Mapping[str, Any]) -> Kernel:
    """Return a stored sweep's kernel, or a stand-in for it."""
    return KERNELS.find(record) or AbsentKernel(record)


@dataclass(frozen=True, repr=False)
class AbsentKernel(Kernel):
    """Stands for a stored sweep's kernel whose class is not defined here, so that its trials can be read."""

    stored: Mapping[str, Any]

    def values(self, pairs: Pairs | Scales) -> NoReturn:
        raise DataError(f"The kernel {self!r} is not defined here. Give it to the task with with_kernel.")

    def series(self, scales: Scales) -> NoReturn:
        self.values(scales)

    def __repr__(self) -> str:
        return describe(self.stored)
