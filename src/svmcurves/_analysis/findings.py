"""What is known of a table's model: its scores, columns and held-out rows, and the same in sentences."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from svmcurves._analysis.drift import profile
from svmcurves._analysis.effects import effect_curves
from svmcurves._analysis.scoring import Metric, all_scores
from svmcurves._analysis.study import Study
from svmcurves._analysis.training.judging import Judgement, log_loss
from svmcurves._analysis.training.learner import Learner
from svmcurves._analysis.training.recipe import RARE_SHARE, Recipe, outcome_unit, tested
from svmcurves._analysis.training.rival import linear_score
from svmcurves._core.options import option
from svmcurves._svm.cells.machine import CellSVM
from svmcurves._svm.polynomial_svc import PolynomialSVC
from svmcurves._svm.tuned import Tuned
from svmcurves._tables.column import lookalikes
from svmcurves._tables.messages import amount, excerpt, some
from svmcurves._tables.preparation import Cells

_TRAINING_ROWS = 3000  # on which the training error is measured
_TOP = 0.1  # the share of the rows that someone who works down a ranked list looks at
_LUCK = 1.645  # standard errors: a useless model gets this far ahead of chance once in twenty times
_SELDOM = 0.1  # predictions of a rare class, for each row that has it
_LEADING = 3  # columns
_WIDEST_CONFUSION = 30  # classes
_WORDY_CONFUSION = 4  # classes; with more, long headings would not fit a terminal


@dataclass(frozen=True, eq=False)
class Findings:
    """It holds only numbers and text, so a model file keeps it whole."""

    source: str
    label: str
    metric: str  # that leads
    classes: Any
    scores: dict[str, Any]
    columns: dict[str, Any]  # by heading
    held_out: dict[str, Any]  # each such row's index, truth, prediction, chances and fold
    verdict: str
    reading: tuple[str, ...]  # how rows were held out, the leading columns, and the roles that were found
    warnings: tuple[str, ...]
    details: tuple[str, ...]
    notes: tuple[str, ...]
    effects: tuple[Any, ...] = ()  # from `effect_curves`
    profile: dict[str, Any] = field(default_factory=dict)  # of the training columns
    rarer: int = 1  # of two classes, the one with fewer training rows

    def by_class(self) -> pd.DataFrame:
        """Return each class's recall and precision, and its row of the confusion matrix."""
        names = self.classes.tolist()
        confusion = self.confusion()
        rows = confusion.sum(axis=1)
        table = {"class": names, "rows": rows}
        for name, totals in (("recall", rows), ("precision", confusion.sum(axis=0))):
            pairs = zip(confusion.diagonal(), totals, strict=True)
            table[name] = [f"{right / total:.1%}" if total else "" for right, total in pairs]
        if len(names) <= _WIDEST_CONFUSION:
            word = "predicted" if len(names) <= _WORDY_CONFUSION else "as"
            table |= {f"{word} {name}": column for name, column in zip(names, confusion.T, strict=True)}
        return pd.DataFrame(table)

    def confusion(self) -> Any:
        """Return the held-out rows' counts, as [true class, predicted class]."""
        count = len(self.classes)
        cells = count * self.held_out["truth"] + self.held_out["predicted"]
        return np.bincount(cells, minlength=count**2).reshape(count, count)


class Reviewer:
    """Draws up the findings.

    The judgements are for new subjects and, if there are subjects, for known ones.
    """

    def __init__(
        self, study: Study, recipe: Recipe, learners: Sequence[Learner], judgements: Sequence[Judgement]
    ) -> None:
        self.study = study
        self.recipe = recipe
        self.metric = recipe.metric
        self.learners = learners
        self.machine = learners[0].machine
        self.judgements = judgements
        self.has_classes = study.data.has_classes
        # For known subjects, only later rows can be the harder case.
        cases = [one for one in judgements if one is judgements[0] or one.is_forward]
        self.cautious = max(
            cases, key=lambda one: float(self.metric.to_error(self.metric.measure(one.predictions)))
        )
        self.scores = self._scores()

    def findings(self, notes: Sequence[str], index: Any) -> Findings:
        """`index` has a name for each row of the table."""
        data = self.study.data
        found = self.cautious.predictions
        rows = self.study.rows[self.cautious.rows]
        held_out = {"index": index[rows], "truth": found.truth, "predicted": found.predicted}
        held_out |= {"chances": self.cautious.chances, "fold": found.folds}
        return Findings(
            source=getattr(data.table.source, "name", "your table"),
            label=data.label,
            metric=self.metric.value,
            classes=self.study.classes,
            scores=self.scores,
            columns=self._columns(),
            held_out={name: values[np.argsort(rows)] for name, values in held_out.items()},
            verdict=self._verdict(),
            reading=(
                self._holding_out(),
                *self._usage(),
                *self._leading_columns(),
                *self.found_roles(),
                *self._method(),
            ),
            warnings=(*self._weaknesses(), *lookalikes(self.study.classes)),
            details=(*self._more_scores(), self._description(), self._anatomy()),
            notes=tuple(dict.fromkeys(notes)),
            effects=effect_curves(self.learners[0], self.study.new, self.cautious.importances),
            profile=profile(self.learners[0].preparation, self.study.new, self.study.column_with("time")),
            rarer=self.machine._rarer_class if self.has_classes else 0,
        )

    # The numbers

    def _scores(self) -> dict[str, Any]:
        whole = self.study.new
        own = whole[whole.sample(_TRAINING_ROWS)]
        fitted = tested(self.learners[0], own)
        found = self.cautious.predictions
        judged = {
            f"cv_{name}": value for name, value in all_scores(found, has_classes=self.has_classes).items()
        }
        scores: dict[str, Any] = {"rows": len(whole), "features": self.machine.n_features_in_}
        if self.has_classes:
            scores |= {"classes": whole.class_count, **self._certificate(), "training_error": fitted.error()}
            scores |= {"cv_error": judged.pop("cv_error"), "baseline_error": found.baseline(), **judged}
        else:
            scores |= {**self._certificate(), "training_mae": fitted.mae(), **judged}
            scores["baseline_mae"] = self.cautious.baseline().mae()
            scores["baseline_rmse"] = self.cautious.baseline(squared=True).rmse()
        scores |= self._settings()
        if self.cautious.chances.size:
            scores["cv_log_loss"] = log_loss(self.cautious.chances, found.truth)
        if self.metric is Metric.AUC:
            scores["cv_caught_in_top_tenth"] = self._caught()
        if self.cautious.threshold is not None:
            is_flagged = found.predicted == self.machine._rarer_class
            is_rare = found.truth == self.machine._rarer_class
            scores["threshold"] = self.cautious.threshold
            scores["cv_caught"] = float(is_flagged[is_rare].mean())
            scores["cv_false_alarms"] = float(is_flagged[~is_rare].sum() / max((~is_rare).sum(), 1))
        judged_rows = whole if self.cautious is self.judgements[0] else self.study.known
        assert judged_rows is not None
        scores[f"linear_{self.metric}"] = linear_score(judged_rows, self.cautious.splits, self.metric)
        scores |= {"held_out": self._scheme(self.cautious), "held_out_rows": len(found.truth)}
        for one in self.judgements if len(self.judgements) > 1 else ():
            scores[f"{self._scheme(one).replace(' ', '_')}_{self.metric}"] = self.metric.measure(
                one.predictions
            )
        return scores

    def _certificate(self) -> dict[str, Any]:
        if isinstance(self.machine, CellSVM):
            return dict.fromkeys(["support_vectors", *["margin"] * self.has_classes, "duality_gap"])
        found: dict[str, Any] = {"support_vectors": len(self.machine.support_)}
        if self.has_classes:
            found["margin"] = float(np.min(self.machine.margin_))
        return found | {"duality_gap": float(np.max(self.machine.duality_gap_))}

    def _settings(self) -> dict[str, Any]:
        """Return the settings as the options take them."""
        svm = self.machine
        if isinstance(svm, CellSVM):
            return {"C": 1 / svm._fits.ridge, "degree": None, "gamma": None, "method": "cells"}
        C = getattr(svm, "C_", getattr(svm, "C", math.nan))
        if not self.has_classes:
            C = float(f"{C / outcome_unit(self.study.new.outcomes):.12g}")
        has_own_degree = isinstance(svm, PolynomialSVC) or svm.kernel == "poly"
        settings = {"C": C, "degree": svm.degree if has_own_degree else getattr(svm.kernel, "degree", None)}
        if isinstance(self.recipe.candidates[0], Tuned) or svm.gamma_ is not None:
            settings["gamma"] = svm.gamma_
        return settings | {"method": "exact"}

    def _caught(self) -> float:
        rare = self.machine._rarer_class
        found = self.cautious.predictions
        ranked = (found.truth == rare)[np.argsort(-found.scores[:, rare], kind="stable")]
        return float(ranked[: math.ceil(_TOP * len(ranked))].sum() / max(ranked.sum(), 1))

    def _scheme(self, judgement: Judgement) -> str:
        if judgement.is_forward:
            return "later rows"
        if self.study.known is not None:
            return "new subjects" if judgement is self.judgements[0] else "known subjects"
        return "related rows together" if self.study.has_relatives else "random rows"

    def _columns(self) -> dict[str, Any]:
        data = self.study.data
        kinds = {kind.name: kind for learner in self.learners for kind in learner.preparation.kinds}
        rows = []
        for name in data.layout:
            role, reason, _ = self.study.roles.get(
                name, ("feature" if name in kinds else "dropped", "", False)
            )
            kind = kinds.get(name)
            if role == "feature" and kind is not None and not kind.feature_names():
                role, reason = "identifier", "its text never repeats"
            read_as = kind.describe() if kind is not None and kind.is_used else "left out"
            if name == data.label:
                role, read_as = "label", "what is predicted"
            rows.append((name, role, reason, read_as, self.cautious.importances.get(name, math.nan)))
        return dict(
            zip(("column", "role", "reason", "read_as", "importance"), zip(*rows, strict=True), strict=True)
        )

    # The sentences

    def _verdict(self) -> str:
        scores = self.scores
        if self.metric is Metric.AUC:
            rare = excerpt(self.study.classes[self.machine._rarer_class])
            return (
                f"The cross-validated AUC is {scores['cv_auc']:.3f}, and the tenth of the rows that rank "
                f"highest catches {scores['cv_caught_in_top_tenth']:.0%} of the rare class {rare}."
            )
        if self.has_classes:
            return (
                f"The cross-validated error is {scores['cv_error']:.1%}, against "
                f"{scores['baseline_error']:.1%} for always naming the largest class."
            )
        return (
            f"The cross-validated predictions of {excerpt(self.study.data.label)} are off by "
            f"{amount(scores[f'cv_{self.metric}'])} on average ({self.metric.noun}), against "
            f"{amount(scores[f'baseline_{self.metric}'])} for always naming {self.metric.baseline_rule}."
        )

    def _holding_out(self) -> str:
        subject = excerpt(self.study.column_with("subject"))
        time = excerpt(self.study.column_with("time"))
        sentence = {
            "random rows": "Rows were held out at random.",
            "related rows together": "Many rows nearly repeat others, so those were held out together.",
            "new subjects": f"Whole subjects ({subject}) were held out, so that score is for new ones.",
            "later rows": f"Later rows (by {time}) were held out. The further future can be worse still.",
        }[self._scheme(self.cautious)]
        for other in (one for one in self.judgements if one is not self.cautious):
            rows = {
                "new subjects": f"new subjects ({subject})",
                "known subjects": "further rows of known subjects",
                "later rows": f"later rows (by {time}) of known subjects",
            }[self._scheme(other)]
            sentence += (
                f" On {rows} the {self.metric.noun} is "
                f"{self.metric.show(self.metric.measure(other.predictions))}."
            )
        return sentence

    def _usage(self) -> Iterator[str]:
        scores = self.scores
        if "threshold" in scores:
            rare = self.machine._rarer_class
            found = self.cautious.predictions
            yield (
                f"A row is called {excerpt(self.study.classes[rare])} from a probability of "
                f"{scores['threshold']:.3g} on. That catches {scores['cv_caught']:.0%} of that class, and "
                f"raises false alarms on {scores['cv_false_alarms']:.1%} of the other rows. Of the alarms, "
                f"{np.mean(found.truth[found.predicted == rare] == rare):.0%} are right."
            )
            for other in (one for one in self.judgements if one is not self.cautious):
                subjects = "New" if other is self.judgements[0] else "Known"
                yield f"{subjects} subjects have a threshold of their own, {other.threshold:.3g}."
        elif self.metric is Metric.AUC:
            rare = self.machine._rarer_class
            found = self.cautious.predictions
            if np.sum(found.predicted == rare) < _SELDOM * np.sum(found.truth == rare):
                yield (
                    f"The likeliest class is predicted, which is seldom {excerpt(self.study.classes[rare])}. "
                    f"To catch 80% of those rows, pass {option('catch', 0.8)}."
                )

    def _leading_columns(self) -> Iterator[str]:
        leading = [excerpt(name) for name, rise in self.cautious.importances.items() if rise > 0][:_LEADING]
        if leading:
            subject = "The leading columns are" if len(leading) > 1 else "The leading column is"
            yield f"{subject} {some(leading)}. Drop any that is not known before the label is."

    def found_roles(self) -> Iterator[str]:
        effects = {"identifier": "is left out", "subject": "names subjects", "time": "gives the time"}
        for name, role in self.study.roles.items():
            if role.is_found:
                yield (
                    f"Column {excerpt(name)} {effects[role.name]}: {role.reason}. To undo that, pass "
                    f"{option('use', name)}."
                )

    def _method(self) -> Iterator[str]:
        if isinstance(self.machine, CellSVM):
            is_long = self.metric is not Metric.RMSE
            choice = (
                "The table is long, so it was fitted in cells"
                if is_long
                else "Most outcomes are the same, so the model aims at the mean"
            )
            yield f"{choice}, by least squares. For the exact SVM, pass {option('exact', True)}."

    def _weaknesses(self) -> Iterator[str]:
        found = self.cautious.predictions
        groups = self.cautious.groups
        is_balanced = self.metric is Metric.BALANCED_ERROR
        rule = self.metric.baseline_rule
        if self.metric is Metric.AUC:
            if not self.scores["cv_auc"] - 0.5 > _LUCK * self._standard_error():
                yield "The model ranks the rows no better than the baseline of guessing, beyond luck."
        elif not self.has_classes:
            if not found.is_closer_than(self.cautious.baseline(squared=self.metric is Metric.RMSE), groups):
                yield f"The model does no better than the baseline of always naming {rule}, beyond luck."
        elif not found.beats_baseline(groups, balanced=is_balanced):
            doubt = (
                f"The model does no better than the baseline of always naming {rule}, beyond luck: its "
                f"{self.metric.noun} is {found.error(balanced=is_balanced):.1%}, against "
                f"{found.baseline(balanced=is_balanced):.1%}."
            )
            if not is_balanced and found.baseline() < RARE_SHARE:
                doubt += f" With a rare class, try {option('class_weight', 'balanced')}."
            yield doubt

    def _standard_error(self) -> float:
        found = self.cautious.predictions
        return self.metric.standard_error(found, self.cautious.groups) if np.ptp(found.truth) else 0.0

    def _more_scores(self) -> Iterator[str]:
        scores = self.scores
        if luck := self._standard_error():  # without a single miss, the scatter says nothing
            size = (
                f"{100 * luck:.2g} percentage points"
                if self.metric.is_share
                else amount(float(f"{luck:.2g}"))
            )
            yield f"The {self.metric.noun} is uncertain by {size} (one standard error)."
        if self.metric is Metric.AUC:
            yield (
                f"The error is {scores['cv_error']:.1%}, against {scores['baseline_error']:.1%} for always "
                "naming the largest class."
            )
        elif self.has_classes:
            yield (
                f"The balanced error is {scores['cv_balanced_error']:.1%}, and the AUC "
                f"{scores['cv_auc']:.3f}."
            )
        else:
            other = Metric.RMSE if self.metric is Metric.MAE else Metric.MAE
            yield f"The {other.noun} is {amount(scores[f'cv_{other}'])}, and R² is {scores['cv_r2']:.3f}."
        if scores["held_out_rows"] < scores["rows"]:
            yield f"They come from {scores['held_out_rows']:,} held-out rows."
        yield (
            f"On the same folds, the {self.metric.noun} of {'logistic' if self.has_classes else 'linear'} "
            f"regression is {self.metric.show(scores[f'linear_{self.metric}'])}."
        )

    def _description(self) -> str:
        svm = self.machine
        if isinstance(svm, CellSVM):
            count = len(svm._fits.starts) - 1
            machines = (
                f"Least-squares SVMs in {count:,} cells of the rows were"
                if count > 1
                else "A least-squares SVM was"
            )
            return f"{machines} fitted to {self._fitted_rows()}"
        if isinstance(svm, PolynomialSVC):
            kernel = f"of degree {svm.degree}"
            gamma = svm.gamma
        else:
            kernel = f"with the kernel {svm.kernel!r}"
            gamma = self.scores.get("gamma")
        if gamma is not None:
            kernel += f", gamma = {gamma:.3g}" if isinstance(gamma, float) else f", gamma = {gamma}"
        tried = len(self.recipe.candidates) * (
            len(svm.cv_results_["params"]) if isinstance(svm, Tuned) else 1
        )
        chosen = f", chosen from {tried} settings," if tried > 1 else ""
        return (
            f"An exact SVM {kernel} and C = {self.scores['C']:.4g}{chosen} was fitted to "
            f"{self._fitted_rows()}"
        )

    def _fitted_rows(self) -> str:
        """List the classes with the rarest first, where a mistyped label would be."""
        if not self.has_classes:
            return f"{self.scores['rows']:,} values of {excerpt(self.study.data.label)}."
        counts = np.bincount(self.study.new.outcomes)
        order = np.argsort(counts, kind="stable")
        names = list(map(excerpt, self.study.classes[order].tolist()))
        listed = some((f"{name} ({count:,})" for name, count in zip(names, counts[order], strict=True)), 10)
        question = f" Is {names[0]} a typing error?" if counts.min() <= 2 and len(counts) > 2 else ""
        return f"the classes {listed}.{question}"

    def _anatomy(self) -> str:
        scores = self.scores
        own = f"{scores['training_error']:.1%}" if self.has_classes else amount(scores["training_mae"])
        if isinstance(self.machine, CellSVM):
            return (
                f"The model has {scores['features']:,} features, a training error of {own}, and no "
                "certificate."
            )
        return (
            f"It has {scores['support_vectors']:,} support vectors on {scores['features']:,} features, a "
            f"training error of {own}, and a duality gap of {scores['duality_gap']:.0e}."
        )


def preparation_notes(study: Study, learner: Learner) -> Iterator[str]:
    if isinstance(study.cells, Cells):
        yield from learner.preparation.surprises(study.data.table, study.cells)
    yield from learner.preparation.routine(study.new.rows)
