"""One table and the models to try on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from svmcurves._analysis.choice import choose
from svmcurves._analysis.leaks import group_warnings, leak_warnings
from svmcurves._analysis.recipe import Recipe
from svmcurves._analysis.refitted import Examples
from svmcurves._analysis.result import Result
from svmcurves._analysis.study import FOLDS, Study
from svmcurves._core.types import Indices
from svmcurves._svm.folds import check_folds, equal_rows, fifths
from svmcurves._tables.labelled import Labelled, quantity_warnings
from svmcurves._tables.messages import excerpt
from svmcurves._tables.prepare.preparer import TablePreparer, encoded
from svmcurves._tables.prepare.schema import MAX_LEVELS
from svmcurves._tables.spellings import lookalikes


class Job:
    def __init__(
        self, data: Labelled, preparer: TablePreparer, svms: Sequence[Any], *, balanced: bool
    ) -> None:
        self.data, self.balanced = data, balanced
        self.features = data.features[data.has_label]
        self.preparer = Recipe(preparer, svms[0]).prepare(self.features, data.labels)
        has_groups = data.groups is not None or self._must_repeat
        self.recipes = [Recipe(preparer, svm, has_groups) for svm in svms]
        self.has_classes = is_classifier(svms[0])

    def study(self, folds: int | None, *, in_full: bool) -> Study:
        check_folds(folds or 2, self._groups, "distinct rows" if self.data.groups is None else "groups")
        return Study.of(self.recipes, self._examples, folds, balanced=self.balanced, in_full=in_full)

    def run(self, study: Study | None, folds: int | None) -> Result:
        """Fit all rows."""
        recipe, labels = self.recipes[0], self.data.labels
        if study is None:  # finding the equal rows would be wasted
            groups = np.arange(len(labels)) if self.data.groups is None else self.data.groups
            whole = Examples(self.features, labels, 0, groups)
        else:
            recipe = choose(self.recipes, self._examples, folds or FOLDS, balanced=self.balanced)
            whole = replace(self._examples, outcomes=labels)
        model = recipe.finish(self.preparer, whole)
        return Result(model, self.features, labels, self.data.label, study, len(self.recipes), self.balanced)

    def doubts(self, *, is_judged: bool) -> Iterator[str]:
        """About the table, whatever the model."""
        schema, values = self.preparer.schema_, encoded(self.preparer, self.features)
        if not self.has_classes:
            yield from leak_warnings(schema, values, fifths(self.data.labels))
            return
        classes, codes = np.unique(self.data.labels, return_inverse=True)
        yield from quantity_warnings(f"Column {excerpt(self.data.label)}", classes, np.bincount(codes))
        yield from leak_warnings(schema, values, codes)
        yield from lookalikes(classes)
        if is_judged and self.data.groups is None:
            yield from group_warnings(schema, values, codes)

    @cached_property
    def _must_repeat(self) -> bool:
        """Whether the columns allow so few different rows that new ones will equal known ones too."""
        combinations = 1
        for name in () if sparse.issparse(self.features) else self.preparer.schema_.needed:
            combinations *= (count := self.features[name].nunique(dropna=False))
            if count > MAX_LEVELS or combinations > len(self.features):
                return False
        return not sparse.issparse(self.features)

    @cached_property
    def _groups(self) -> Indices:
        if self.data.groups is not None:
            return self.data.groups
        if self._must_repeat:
            return np.arange(len(self.data.labels))
        if self.preparer.method == "standard" or sparse.issparse(self.features):
            return equal_rows(encoded(self.preparer, self.features))
        return equal_rows(self.preparer.transform(self.features).to_numpy())

    @cached_property
    def _examples(self) -> Examples:
        if not self.has_classes:
            return Examples(self.features, self.data.labels, 0, self._groups)
        classes, codes = np.unique(self.data.labels, return_inverse=True)
        return Examples(self.features, codes, len(classes), self._groups)
