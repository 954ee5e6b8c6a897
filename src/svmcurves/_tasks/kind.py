"""What every kind of task can be asked. The other layers see a task through this alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from svmcurves._core.errors import DataError
from svmcurves._tasks.spectrum import Spectrum

if TYPE_CHECKING:
    from svmcurves._tasks.blocks import GaussianBlocks


@dataclass(frozen=True, kw_only=True)
class Kind(ABC):
    """A task's features and teacher, without its label noise."""

    n_inputs: float | None

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """JSON values.

        Seeds and store keys are their hash, so a new option adds a key only when it is used.
        """

    @abstractmethod
    def describe(self) -> str:
        """The start of the task's `repr`."""

    @abstractmethod
    def spectrum(self, *, centred: bool = False) -> Spectrum:
        """With an intercept the features' means do not matter, so `centred` leaves them out."""

    @abstractmethod
    def as_blocks(self) -> "GaussianBlocks":
        """The paper's approximation."""

    @property
    def is_resizable(self) -> bool:
        """Whether the task is defined at every input dimension."""
        return False

    @property
    def has_mapping(self) -> bool:
        """Whether the student has a normalizing factor that changes what it learns."""
        return False

    def with_mapping(self, mapping: str | float) -> "Kind":
        raise DataError("Only a task from Task.polynomial has a mapping.")

    def input_count(self, needed_by: str) -> float:
        """N, or an error that says what needed it."""
        if self.n_inputs is None:
            raise DataError(f"{needed_by} depends on the input dimension. Give n_inputs to Task.two_block.")
        return self.n_inputs
