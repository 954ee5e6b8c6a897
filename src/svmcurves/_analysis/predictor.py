"""One way to predict a table's cells with any model that can be saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from svmcurves._analysis.training.learner import Learner, Outputs
from svmcurves._svm.predictions import class_scores
from svmcurves._tables.kinds import ColumnKind, Level
from svmcurves._tables.matching import Expected
from svmcurves._tables.preparation import Cells
from svmcurves._tables.table import Table


@dataclass(frozen=True, eq=False)
class Predictor:
    """A table's model. A row of a subject that it has seen goes to a learner of its own, which knows that."""

    new: Learner
    known: Learner | None = None
    subject: str | None = field(default=None, kw_only=True)

    def __call__(self, cells: Any) -> Outputs:
        return Outputs(*self.routed(Learner.__call__, cells))

    def routed(self, ask: Callable[[Learner, Any], Sequence[Any]], cells: Any) -> Sequence[Any]:
        """Ask each row of its own learner. The answer is some arrays, each with an entry for every row."""
        if self.known is None or self.subject not in cells.columns:
            return ask(self.new, cells)
        is_known = cells.columns[self.subject].isin(self.subject_kind.known - {""})
        routes = [(self.known, np.flatnonzero(is_known)), (self.new, np.flatnonzero(~is_known))]
        parts = [ask(learner, cells[rows]) for learner, rows in routes if len(rows)]
        order = np.argsort(np.concatenate([rows for _, rows in routes]))
        return [np.concatenate(own)[order] for own in zip(*parts, strict=True)]

    def with_subjects(self, cells: Any, table: Table) -> Any:
        """Add the subjects to the cells, if the table has their column."""
        if self.subject is None or (place := table.find(self.subject)) is None:
            return cells
        return replace(cells, columns={**cells.columns, self.subject: self.subject_kind.read(table, place)})

    @property
    def subject_kind(self) -> Level:
        assert self.known is not None
        kinds: tuple[ColumnKind, ...] = self.known.preparation.kinds
        return next(kind for kind in kinds if kind.name == self.subject and isinstance(kind, Level))


def plain_outputs(expected: Expected, cells: Cells | Any, *, with_scores: bool) -> Outputs:
    """Return the outputs of an estimator, or of a pipeline that is no `TableModel`."""
    head = expected.head
    if not hasattr(head, "classes_"):
        return Outputs.of(np.concatenate([head.predict(X) for X in expected.inputs(cells)]))
    (head[-1] if isinstance(head, Pipeline) else head).set_params(decision_function_shape="ovr")
    parts = []
    for X in expected.inputs(cells):
        scores = class_scores(head.decision_function(X)) if with_scores else None
        chances = head.predict_proba(X) if with_scores and hasattr(head, "predict_proba") else None
        parts.append(Outputs.of(head.classes_.searchsorted(head.predict(X)), scores, chances))
    return Outputs.joined(parts)
