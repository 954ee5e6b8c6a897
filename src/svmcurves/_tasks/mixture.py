"""Two Gaussian clouds, one for each class."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.spectrum import Spectrum

RAREST = 1e-4  # the least share of either class
_LARGEST = 1e50  # of a standard deviation or its inverse, so that fourth powers stay finite


def check_moderate(name: str, values: Floats, means: Floats) -> None:
    if not (values.min() > _LARGEST**-2 and max(values.max(), np.abs(means).max()) < _LARGEST):
        raise DataError(f"The means or the {name} are too extreme. Rescale the features.")


@dataclass(frozen=True, kw_only=True)
class Mixture(Kind):
    """Each feature of a block has the mean label × `means`, and its class's variance."""

    means: tuple[float, ...]
    variances: tuple[float, ...]
    negative_variances: tuple[float, ...]
    multiplicities: tuple[float, ...]
    positive_share: float
    test_positive_share: float | None = None

    has_teacher = False

    @classmethod
    def of(
        cls,
        means: ArrayLike,
        variances: ArrayLike,
        multiplicities: ArrayLike | None,
        positive_share: float,
        negative_variances: ArrayLike | None,
        test_positive_share: float | None = None,
    ) -> "Mixture":
        means = checks.array("means", means)
        given = {
            "variances": variances,
            "negative_variances": variances if negative_variances is None else negative_variances,
            "multiplicities": np.ones(len(means)) if multiplicities is None else multiplicities,
        }
        lists: dict[str, Any] = {"means": tuple((means + 0.0).tolist())}
        for name, values in given.items():
            checked = checks.positive_array(name, values)
            if len(checked) != len(means):
                raise DataError(f"{name} has {len(checked)} entries, but means has {len(means)}.")
            check_moderate(name, checked, means)
            lists[name] = tuple(checked.tolist())
        total = float(np.sum(lists["multiplicities"]))
        if test_positive_share is not None:
            test_positive_share = checks.number("test_positive_share", test_positive_share, 0, 1)
        return cls(
            n_inputs=int(total) if total.is_integer() else total,
            positive_share=checks.number("positive_share", positive_share, RAREST, 1 - RAREST),
            test_positive_share=None if test_positive_share == positive_share else test_positive_share,
            **lists,
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Mixture":
        return cls.of(**record["mixture"])

    @property
    def shares(self) -> Floats:
        """The shares of the positive class and the negative one."""
        return np.array([self.positive_share, 1 - self.positive_share])

    @property
    def is_shifted(self) -> bool:
        return self.test_positive_share is not None

    @property
    def test_shares(self) -> Floats:
        share = self.positive_share if self.test_positive_share is None else self.test_positive_share
        return np.array([share, 1 - share])

    @property
    def class_variances(self) -> Floats:
        """The variances as [class, block]."""
        return np.array([self.variances, self.negative_variances])

    def record(self) -> dict[str, Any]:
        own = {
            name: value for name, value in asdict(self).items() if name != "n_inputs" and value is not None
        }
        return {"mixture": own}

    def seed_record(self) -> dict[str, Any]:
        return replace(self, test_positive_share=None).record()

    def describe(self) -> str:
        text = f"mixture of {len(self.means)} Gaussian blocks, positive_share={self.positive_share:g}"
        return f"{text}, test_positive_share={self.test_positive_share:g}" if self.is_shifted else text

    def spectrum(self, *, centred: bool = False) -> Spectrum:
        """Return the spectrum within the classes. Fisher's discriminant stands in for the teacher."""
        variances = self.shares @ self.class_variances
        counts = np.array(self.multiplicities)
        return Spectrum(variances, counts, counts * (self.means / variances) ** 2)

    def listed_modes(self) -> Spectrum:
        return self.spectrum()
