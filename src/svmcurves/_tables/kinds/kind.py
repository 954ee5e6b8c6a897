"""What every kind of column can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from svmcurves._core.errors import DataError
from svmcurves._core.graph import Graph, Tensor
from svmcurves._core.options import option
from svmcurves._core.types import Floats, Mask
from svmcurves._tables.messages import excerpt
from svmcurves._tables.table import Table


@dataclass(frozen=True, eq=False)
class ColumnKind(ABC):
    """One column of a table: first how it is written, and once `fitted` also its features.

    Its fields are its record in a model file. Its `values` are an array with an entry for each row.
    Features come in blocks, each of which gets one relevance weight.
    """

    name: str

    treatment: ClassVar[str] = ""  # the start of a note that lists the columns of this kind
    rank: ClassVar[int] = 0  # the features of a lower rank come first

    @classmethod
    @abstractmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self | None:
        """The format of the whole column, if it is of this kind. `typed` holds its numbers or its text."""

    @abstractmethod
    def read(self, table: Table, place: int) -> Any:
        """The values of any table's cells."""

    @abstractmethod
    def fitted(self, values: Any, targets: Floats | None, *, rescales: bool) -> Self:
        """With what its features learn from these rows. If it `rescales`, they come to a size of about 1."""

    @abstractmethod
    def feature_names(self) -> list[list[str]]:
        """For each block."""

    @abstractmethod
    def features(self, values: Any) -> list[Floats]:
        """Each block as [row, feature], with NaN where the mean should stand."""

    @abstractmethod
    def describe(self) -> str:
        """How it is read, in a few words."""

    def training_features(self, values: Any, targets: Floats | None) -> list[Floats]:
        """With `targets`, for the rows that it was fitted to. None of them may then see its own target."""
        return self.features(values)

    def exported(self, graph: Graph) -> list[Tensor]:
        """Return its `features` in an ONNX graph, from an input under its name."""
        raise DataError(
            f"Column {excerpt(self.name)} is read as {self.describe()}, which ONNX cannot express exactly. "
            f"Fit with {option('drop', self.name)}, or serve the model file."
        )

    def standardized_blocks(self) -> list[bool]:
        """For each block, whether the standard method gives its features a variance of 1, or only centres
        them.
        """
        return [True] * len(self.feature_names())

    def listed(self) -> str:
        """Its entry in the note that starts with `treatment`."""
        return excerpt(self.name)

    def surprises(self, table: Table, place: int, values: Any) -> Iterator[str]:
        """What is merged or left out in the training table, and what perhaps should be."""
        yield from ()

    def strangers(self, values: Any) -> Iterator[str]:
        """Warnings of new values that the training rows had nothing like."""
        yield from ()

    def oddities(self, values: Any) -> Iterator[tuple[str, Mask]]:
        """The rows that the model has no experience of, each time with a phrase that follows the name."""
        yield from ()

    def ordered(self, values: Any) -> Floats | None:
        """A number for each row, by which two tables' columns are compared. None if they are not."""
        return None

    def grid(self, values: Any) -> tuple[Any, Any] | None:
        """Some values that span these, to show the column's effect at, and the same for an axis."""
        return None

    @property
    def is_used(self) -> bool:
        """Whether its cells can change a prediction."""
        return bool(self.feature_names())
