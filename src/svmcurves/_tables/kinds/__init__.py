"""The kinds of column. A new kind is one file, and one entry in `KINDS`."""

from svmcurves._tables.kinds.date import Date
from svmcurves._tables.kinds.duration import Duration
from svmcurves._tables.kinds.guessed_date import GuessedDate
from svmcurves._tables.kinds.kind import ColumnKind
from svmcurves._tables.kinds.level import Level
from svmcurves._tables.kinds.number import Number
from svmcurves._tables.kinds.text import Text
from svmcurves._tables.kinds.vector import Vector

__all__ = ["KINDS", "ColumnKind", "Date", "Duration", "Level", "Number", "Text", "Vector"]

# A column is of the first kind that accepts it. The last accepts any.
KINDS: tuple[type[ColumnKind], ...] = Date, Number, Duration, Vector, Text, GuessedDate, Level
