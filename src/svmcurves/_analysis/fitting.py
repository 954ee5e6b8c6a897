"""Fitting a model to one table, and saying how good it is."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from svmcurves._analysis.cross_validation import FOLDS, Study, choose
from svmcurves._analysis.leaks import column_values, group_warnings, leak_warnings
from svmcurves._analysis.recipe import Dataset, Recipe, fit_preparer, outcome_unit
from svmcurves._analysis.scoring import all_scores
from svmcurves._core.options import option
from svmcurves._core.types import Indices
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.predictions import Predictions
from svmcurves._svm.splits import check_folds, equal_rows, fifths
from svmcurves._svm.tuned import Tuned
from svmcurves._tables.column import lookalikes
from svmcurves._tables.kinds.level import MAX_LEVELS
from svmcurves._tables.labelled import Labelled, quantity_warnings
from svmcurves._tables.messages import amount, excerpt, some
from svmcurves._tables.preparer import TablePreparer

_WIDEST_CONFUSION = 30  # classes
_WORDY_CONFUSION = 4  # classes; with more, long headings would not fit a terminal
_RARE = 0.25  # a baseline error below which the other classes count as rare


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted model with what is known about it, as numbers and as sentences."""

    model: Pipeline
    features: Any
    outcomes: Any
    label: str
    study: Study | None
    tried: int  # recipes
    balanced: bool

    @property
    def has_classes(self) -> bool:
        return bool(is_classifier(self.model[-1]))

    @cached_property
    def numbers(self) -> dict[str, Any]:
        """The row that programs read."""
        svm = self.model[-1]
        sizes = {"rows": len(self.outcomes), "features": svm.n_features_in_}
        fitted = Predictions.of_one_model(self.outcomes, self.model.predict(self.features))
        scores = self._class_scores(fitted) if self.has_classes else self._regression_scores(fitted)
        return sizes | scores | self._settings()

    def verdict(self) -> str:
        """Say in one sentence how good the model is."""
        if self.study is None:
            return self.description()
        found = self.numbers
        if self.has_classes:
            return (
                f"The cross-validated error is {found['cv_error']:.1%}, against "
                f"{found['baseline_error']:.1%} for always naming the largest class."
            )
        return (
            f"The cross-validated predictions of {excerpt(self.label)} are off by {amount(found['cv_mae'])} "
            f"on average (MAE), against {amount(found['baseline_mae'])} for always naming the median."
        )

    def more_scores(self) -> Iterator[str]:
        if self.study is None:
            return
        found = self.numbers
        judged = len(self.study.groups)
        luck = self.study.predictions.standard_error(self.study.groups, has_classes=self.has_classes)
        if luck:  # without a single miss, the scatter says nothing
            size = f"{100 * luck:.2g} percentage points" if self.has_classes else amount(float(f"{luck:.2g}"))
            yield f"The {'error' if self.has_classes else 'MAE'} is uncertain by {size} (one standard error)."
        if self.has_classes:
            balanced = found["cv_balanced_error"]
            auc = found["cv_auc"]
            yield f"The balanced error is {balanced:.1%}, and the AUC {auc:.3f}."
        else:
            yield f"The RMSE is {amount(found['cv_rmse'])}, and R² is {found['cv_r2']:.3f}."
        if self.tried > 1 or isinstance(self.model[-1], Tuned):
            yield "The settings were chosen anew inside each fold, so the choice does not flatter these."
        if judged < found["rows"]:
            yield f"They come from {judged:,} held-out rows."

    def weaknesses(self) -> Iterator[str]:
        if self.study is None:
            return
        found = self.study.predictions
        groups = self.study.groups
        balanced = self.balanced
        if not self.has_classes:
            if not found.is_closer_than(self.study.baseline(), groups):
                yield "The model does no better than the baseline of always naming the median, beyond luck."
        elif not found.beats_baseline(groups, balanced=balanced):
            doubt = (
                "The model does no better than the baseline of always naming the largest class, beyond luck: "
                f"its {'balanced error' if balanced else 'error'} is {found.error(balanced=balanced):.1%}, "
                f"against {found.baseline(balanced=balanced):.1%}."
            )
            if not balanced and found.baseline() < _RARE:
                doubt += f" With a rare class, try {option('class_weight', 'balanced')}."
            yield doubt

    def description(self) -> str:
        svm = self.model[-1]
        settings = self._settings()
        if isinstance(svm, PolynomialSVC):
            kernel = f"of degree {svm.degree}"
            gamma = svm.gamma
        else:
            kernel = f"with the kernel {svm.kernel!r}"
            gamma = settings.get("gamma")
        if gamma is not None:
            kernel += f", gamma = {gamma:.3g}" if isinstance(gamma, float) else f", gamma = {gamma}"
        tried = self.tried * len(svm.cv_results_["params"]) if isinstance(svm, Tuned) else self.tried
        chosen = f", chosen from {tried} settings," if tried > 1 else ""
        subject = (
            self._listed_classes()
            if self.has_classes
            else f"{len(self.outcomes):,} values of {excerpt(self.label)}."
        )
        return f"An SVM {kernel} and C = {settings['C']:.4g}{chosen} was fitted to {subject}"

    def anatomy(self) -> str:
        found = self.numbers
        own = f"{found['training_error']:.1%}" if self.has_classes else amount(found["training_mae"])
        return (
            f"It has {found['support_vectors']:,} support vectors on {found['features']:,} features, a "
            f"training error of {own}, and a duality gap of {found['duality_gap']:.0e}."
        )

    def by_class(self) -> pd.DataFrame:
        """Return each class's recall, and its row of the confusion matrix."""
        assert self.study is not None
        names = self.model[-1].classes_.tolist()
        confusion = self.study.predictions.confusion(len(names)).astype(int)
        rows = confusion.sum(axis=1)
        recalls = [
            f"{right / all:.1%}" if all else "" for right, all in zip(confusion.diagonal(), rows, strict=True)
        ]
        table = {"class": names, "rows": rows, "recall": recalls}
        if len(names) <= _WIDEST_CONFUSION:
            word = "predicted" if len(names) <= _WORDY_CONFUSION else "as"
            table |= {f"{word} {name}": column for name, column in zip(names, confusion.T, strict=True)}
        return pd.DataFrame(table)

    def _class_scores(self, fitted: Predictions) -> dict[str, Any]:
        svm = self.model[-1]
        scores = {
            "classes": len(svm.classes_),
            "support_vectors": len(svm.support_),
            "margin": float(np.min(svm.margin_)),
            "duality_gap": float(np.max(svm.duality_gap_)),
            "training_error": fitted.error(),
        }
        if self.study is None:
            return scores
        found = self.study.predictions
        judged = _cross_validated(found, has_classes=True)
        error = {"cv_error": judged.pop("cv_error"), "baseline_error": found.baseline()}
        return scores | error | judged

    def _regression_scores(self, fitted: Predictions) -> dict[str, Any]:
        assert self.study is not None
        svm = self.model[-1]
        found = self.study.predictions
        return {
            "support_vectors": len(svm.support_),
            "duality_gap": float(np.max(svm.duality_gap_)),
            "training_mae": fitted.mae(),
            **_cross_validated(found, has_classes=False),
            "baseline_mae": self.study.baseline().mae(),
            "baseline_rmse": self.study.baseline(squared=True).rmse(),
        }

    def _settings(self) -> dict[str, Any]:
        """Return the settings as the flags take them."""
        svm = self.model[-1]
        C = getattr(svm, "C_", getattr(svm, "C", math.nan))
        if not self.has_classes:
            C = float(f"{C / outcome_unit(self.outcomes):.12g}")
        if isinstance(svm, PolynomialSVC) or svm.kernel == "poly":
            degree = svm.degree
        else:
            degree = getattr(svm.kernel, "degree", None)
        settings = {"C": C, "degree": degree}
        if isinstance(svm, Tuned):
            settings["gamma"] = svm.gamma_
        return settings

    def _listed_classes(self) -> str:
        """List the classes with the rarest first, where a mistyped label would be."""
        counts = Counter(self.outcomes.tolist()).most_common()[::-1]
        listed = some((f"{excerpt(name)} ({count:,})" for name, count in counts), 10)
        rarest, rows = counts[0]
        question = f" Is {excerpt(rarest)} a typing error?" if rows <= 2 and len(counts) > 2 else ""
        return f"the classes {listed}.{question}"


def _cross_validated(found: Predictions, *, has_classes: bool) -> dict[str, float]:
    return {f"cv_{name}": value for name, value in all_scores(found, has_classes=has_classes).items()}


class TableFitter:
    """Judges some candidate SVMs on one table, and fits the best to all of its rows."""

    def __init__(
        self, data: Labelled, preparer: TablePreparer, svms: Sequence[Any], *, balanced: bool
    ) -> None:
        self.data = data
        self.balanced = balanced
        self.features = data.features[data.has_label]
        self.preparer = clone(preparer)
        fit_preparer(self.preparer, self.features, data.labels, has_classes=is_classifier(svms[0]))
        self.columns = column_values(self.preparer, self.features)
        has_groups = data.groups is not None or self._must_repeat
        self.recipes = [Recipe(preparer, svm, has_groups) for svm in svms]
        self.has_classes = is_classifier(svms[0])

    def study(self, folds: int | None, *, in_full: bool) -> Study:
        check_folds(folds or 2, self._groups, "distinct rows" if self.data.groups is None else "groups")
        return Study.of(self.recipes, self._examples, folds, balanced=self.balanced, in_full=in_full)

    def run(self, study: Study | None, folds: int | None) -> FitResult:
        """Fit all rows, with the candidate that cross-validation chooses."""
        recipe = self.recipes[0]
        labels = self.data.labels
        if study is None:  # finding the equal rows would be wasted
            groups = np.arange(len(labels)) if self.data.groups is None else self.data.groups
            whole = Dataset(self.features, labels, 0, groups)
        else:
            recipe = choose(self.recipes, self._examples, folds or FOLDS, balanced=self.balanced)
            whole = replace(self._examples, outcomes=labels)
        model = recipe(whole)
        return FitResult(
            model, self.features, labels, self.data.label, study, len(self.recipes), self.balanced
        )

    def doubts(self, *, is_judged: bool) -> Iterator[str]:
        """Yield warnings about the table, whatever the model."""
        if not self.has_classes:
            yield from leak_warnings(self.columns, fifths(self.data.labels))
            return
        classes, codes = np.unique(self.data.labels, return_inverse=True)
        yield from quantity_warnings(f"Column {excerpt(self.data.label)}", classes, np.bincount(codes))
        yield from leak_warnings(self.columns, codes)
        yield from lookalikes(classes)
        if is_judged and self.data.groups is None and not sparse.issparse(self.features):
            yield from group_warnings(self.columns, codes)

    @cached_property
    def _must_repeat(self) -> bool:
        """Whether the columns allow so few different rows that new ones will equal known ones too."""
        if sparse.issparse(self.features):
            return False
        combinations = 1.0
        for name in self.preparer._preparation.needed:
            count = len(np.unique(self.columns[name])) if name in self.columns else math.inf
            combinations *= count
            if count > MAX_LEVELS or combinations > len(self.features):
                return False
        return True

    @cached_property
    def _groups(self) -> Indices:
        if self.data.groups is not None:
            return self.data.groups
        if self._must_repeat:
            return np.arange(len(self.data.labels))
        if sparse.issparse(self.features):
            return equal_rows(self.features)
        return equal_rows(self.preparer.transform(self.features).to_numpy())

    @cached_property
    def _examples(self) -> Dataset:
        if not self.has_classes:
            return Dataset(self.features, self.data.labels, 0, self._groups)
        classes, codes = np.unique(self.data.labels, return_inverse=True)
        return Dataset(self.features, codes, len(classes), self._groups)
