"""`fit` and its `TableModel`: from a raw table to a judged model, in one call."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from svmcurves._analysis.applying import apply_model
from svmcurves._analysis.drift import drift_notes
from svmcurves._analysis.export import to_onnx
from svmcurves._analysis.findings import Findings, Reviewer, preparation_notes
from svmcurves._analysis.forecast.forecast import forecast_of
from svmcurves._analysis.forecast.pilot import Fitted, Pilot, pilot_labels
from svmcurves._analysis.forecast.result import Forecast
from svmcurves._analysis.predictor import Predictor
from svmcurves._analysis.reasons import with_reference
from svmcurves._analysis.report import report_page
from svmcurves._analysis.study import Study, study_of
from svmcurves._analysis.training.judging import train
from svmcurves._analysis.training.learner import Learner, Outputs
from svmcurves._analysis.training.options import SvmOptions
from svmcurves._analysis.training.recipe import Recipe
from svmcurves._core import checks
from svmcurves._core.blas_threads import one_blas_thread
from svmcurves._core.display import progress_bar
from svmcurves._core.errors import DataError
from svmcurves._core.files import StrPath, write_text
from svmcurves._core.options import option
from svmcurves._svm.splits import check_folds
from svmcurves._svm.svc import SVC
from svmcurves._svm.svr import SVR
from svmcurves._tables.labelled import KINDS_OF_OUTCOME, read_labelled
from svmcurves._tables.messages import warn_of
from svmcurves._tables.preparation import Cells
from svmcurves._tables.preparer import TablePreparer
from svmcurves._tables.reading import Reading
from svmcurves._tables.table import as_frame

_FILE_OPTIONS = "header", "sheet", "encoding", "separator", "skip_lines"  # a model has no use for them


def fit(
    table: Any,
    label: Any = None,
    *,
    drop: Sequence[str] = (),
    use: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    kind: str | None = None,
    **options: Any,
) -> "TableModel":
    """Fit a tuned SVM to a raw table, and judge it on rows that it has not seen. Print the result.

    It finds out which columns identify rows, name subjects or give the time, and holds rows out accordingly.

    Args:
        table: A file's path, or a pandas, polars or Arrow table.
        label: The column to predict, or a label for each row. The default is the column named label, class,
            target or outcome, or else the last.
        drop: Columns to leave out, such as those that are not known in advance.
        use: Columns to take as plain features, whatever they look like.
        group: The column that names subjects, such as patients. A subject's rows are held out together.
        time: The column that gives the time. The model is then tuned and judged on later rows.
        kind: "classes" or "regression". None finds it out.
        **options: Those of `read_table`, and the further ones of `TableModel`.

    Raises:
        DataError: One column alone gives the label away, or the labels may be either codes or a quantity.

    Example:
        >>> from sklearn.datasets import load_wine
        >>> wines = load_wine(as_frame=True).frame
        >>> model = fit(wines, "target")
        >>> model.scores_["cv_error"] < 0.05, model.predict(wines.iloc[[0, 100]]).tolist()
        (True, [0, 1])
    """
    file_options = {name: options.pop(name) for name in _FILE_OPTIONS if name in options}
    model = TableModel(drop=drop, use=use, group=group, time=time, kind=kind, **options)
    if np.ndim(label):
        return model.fit(table, label)
    model.label = label
    return model._fit_source(table, model._reading(**file_options), [])


def _has_classes(model: "TableModel") -> bool:
    return hasattr(model[-1], "decision_function")


def _has_probabilities(model: "TableModel") -> bool:
    return hasattr(model[-1], "predict_proba")


@dataclass(eq=False, repr=False, kw_only=True)
class TableModel(SvmOptions, Pipeline):
    """The model that `fit` returns. It is a scikit-learn pipeline of a preparation and an SVM.

    It prints as its verdict, and in a notebook as its report. `save_model` stores all of it.

    Args:
        label: As in `fit`, and so are `drop`, `use`, `group`, `time` and `kind`.
        text: Columns of categories that look like numbers.
        cv: The number of folds that judge the model. The default is five, or fewer for a long table.
        tune: Weight the columns, choose C and gamma, and fit probabilities. That is the default, unless the
            kernel or one of its settings is given.
        exact: Fit the exact SVM, however long the table is.
        kernel: "rbf", "linear", "polynomial", "laplace", or one of `svmcurves.kernels`.
        degree: The polynomial's degree. It, `gamma` and `C` may be lists to choose from.
        gamma: For "rbf", "laplace", or LIBSVM's polynomial, which also takes `coef0`.
        C: The weight of the loss. A regression's is for the standardized outcome.
        mapping: As in `PolynomialSVC`, and so are `fit_intercept`, `max_time` and `memory_mb`.
        class_weight: "balanced" aims at the least balanced error.
        probability: Fit probabilities for a model that is not tuned.
        catch: Of two classes, the share of the rarer one to catch, such as 0.8. The model then predicts by
            the threshold that does so on the held-out rows.
        standardize: Whether a model that is not tuned scales its columns.
        missing: "fill" or "refuse".
        decimal: As in `read_table`, and so are `date_order` and `exact_text`.
        progress: Show a progress bar. By default it appears on terminals and in notebooks.

    Attributes:
        scores_: A dictionary of what `svmcurves fit` prints, such as `cv_error`, `cv_auc` or `cv_mae`.
            `held_out` says how rows were held out.
        columns_: Each column's `role`, the `reason` for it, how it is read, and its `importance`.
        held_out_: The held-out rows' true values, predictions and probabilities, under the table's index.
    """

    label: str | None = None
    drop: Sequence[str] = ()
    use: Sequence[str] = ()
    text: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    kind: str | None = None
    cv: int | None = None
    missing: str = "fill"
    decimal: str | None = None
    date_order: str | None = None
    exact_text: bool = False
    progress: bool | None = None

    # `Pipeline`'s own arguments
    memory = None
    transform_input = None
    verbose = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit and judge anew. Without `y`, the table has the labels. A column to drop may be absent."""
        if isinstance(X, str | os.PathLike) and y is None:
            return self._fit_source(X, self._reading(), [])
        frame = as_frame("X", X)
        label = self.label
        if y is not None:
            label = str(self.label or getattr(y, "name", None) or "label")
            if np.shape(y) != (len(frame),):
                raise DataError(f"X has {len(frame):,} rows, but y has the shape {np.shape(y)}.")
            frame = frame.rename(columns=str).assign(**{label: np.asarray(y)})
        drop = [name for name in _names(self.drop) if name in map(str, frame.columns)]
        return self._fit_source(frame, self._reading(), [], label=label, drop=drop)

    def predict(self, X: Any) -> Any:
        """Each row's class or number. Columns are matched by name."""
        predicted = self._outputs(X).predicted
        return self.classes_[predicted] if _has_classes(self) else predicted

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """Each class's probability, calibrated on the held-out rows."""
        return self._outputs(X).chances

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @available_if(_has_classes)
    def decision_function(self, X: Any) -> Any:
        """A score for each class, or for two classes one that is positive for the later."""
        scores = self._outputs(X).scores
        return scores[:, 1] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or for a regression R²."""
        measure = accuracy_score if _has_classes(self) else r2_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def apply(
        self, table: Any, *, keep: Sequence[str] = (), explain: int = 0, **options: Any
    ) -> pd.DataFrame:
        """The table that `svmcurves predict --scores` writes, with a row for each of these.

        Args:
            table: A file's path, or a pandas, polars or Arrow table.
            keep: Columns to copy to the result, such as an identifier.
            explain: Name so many columns that moved each row's prediction most, and what is odd in the row.
            **options: `threshold` and `positive` as in the command, and those of `read_table`.
        """
        self._require_fit()
        reading = Reading(
            **{one.name: options.pop(one.name) for one in fields(Reading) if one.name in options}
        )
        notes: list[str] = []
        applied = apply_model(
            self, table, reading, notes.append, keep=_names(keep), explain=explain, **options
        )
        warn_of(notes)
        result = pd.DataFrame(applied.columns)
        if isinstance(table, pd.DataFrame):
            result = result.set_axis(table.index).assign(
                **{name: table[name] for name in _names(keep) if name in table}
            )
        result.attrs["scores"] = applied.scores
        return result

    def report(self, path: StrPath) -> None:
        """Write one self-contained page on the model, for someone who did not fit it."""
        self._require_fit()
        write_text(path, report_page(self._findings))

    def forecast(
        self,
        sizes: Any = None,
        table: Any = None,
        *,
        metric: str | None = None,
        target_error: float | None = None,
        seed: int = 0,
    ) -> Forecast:
        """Forecast this model's score with more rows. The other arguments are those of `svmcurves.forecast`.

        Args:
            table: The training table. A model that was loaded needs it, since its file does not hold the
                rows.
        """
        self._require_fit()
        model = self if table is None else clone(self).fit(table)
        if "_fitted" not in vars(model):
            raise DataError("A stored model does not hold its training rows. Pass them as `table=`.")
        return forecast_of(Pilot.of_fit(model._fitted), sizes, metric, target_error, seed, self.progress)

    def to_onnx(self) -> Any:
        """The whole model as an `onnx.ModelProto`, with an input for each column that it uses.

        Raises:
            DataError: ONNX cannot express it exactly, as with a column of free text.
        """
        self._require_fit()
        return to_onnx(self)

    @property
    def scores_(self) -> dict[str, Any]:
        self._require_fit()
        return dict(self._findings.scores)

    @property
    def columns_(self) -> pd.DataFrame:
        self._require_fit()
        return pd.DataFrame(self._findings.columns).set_index("column")

    @property
    def held_out_(self) -> pd.DataFrame:
        self._require_fit()
        held_out = self._findings.held_out
        table = {"actual": held_out["truth"], "prediction": held_out["predicted"]}
        if _has_classes(self):
            table = {name: self.classes_[numbers] for name, numbers in table.items()}
            chances = zip(self.classes_, held_out["chances"].T, strict=False)
            table |= {f"probability_{name}": column for name, column in chances}
        return pd.DataFrame(table | {"fold": held_out["fold"]}, held_out["index"])

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if not self.__sklearn_is_fitted__():
            given = (one.name for one in fields(self) if repr(getattr(self, one.name)) != repr(one.default))
            return f"TableModel({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"
        found = self._findings
        warnings = (f"Warning: {warning}" for warning in found.warnings)
        notes = (f"Note: {note}" for note in found.notes)
        return "\n".join([found.verdict, *warnings, *found.reading, *notes])

    def _repr_html_(self) -> str | None:
        return report_page(self._findings) if self.__sklearn_is_fitted__() else None

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        page = self._repr_html_()
        return {"text/plain": repr(self)} | ({} if page is None else {"text/html": page})

    # As a pipeline. Its steps come from the fit, so they are no parameters.

    get_params = BaseEstimator.get_params
    set_params = BaseEstimator.set_params

    @property
    def steps(self) -> list[tuple[str, Any]]:
        if self.__sklearn_is_fitted__():
            return [("prepare", self._preparer), ("svm", self._predictor.new.machine)]
        svm = SVR() if self.kind == "regression" else SVC(probability=self.has_chances)
        return [("prepare", TablePreparer()), ("svm", svm)]

    def __getitem__(self, place: Any) -> Any:
        return Pipeline(self.steps)[place]

    def __sklearn_clone__(self) -> "TableModel":
        """A clone is the same kind of estimator, even where that was found out."""
        found = "classes" if _has_classes(self) else "regression"
        return replace(self, kind=found if self.__sklearn_is_fitted__() else self.kind)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle must not carry the training rows."""
        return {name: value for name, value in super().__getstate__().items() if name != "_fitted"}

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableModel instance is not fitted yet. Call fit first.")

    # Fitting

    def _reading(self, **file_options: Any) -> Reading:
        return Reading(
            decimal=self.decimal, date_order=self.date_order, exact_text=self.exact_text, **file_options
        )

    def _fit_source(self, source: Any, reading: Reading, notes: list[str], **changes: Any) -> Self:
        """Fit to a file or a frame. The `notes` on it are there even if that fails."""
        self.__dict__.pop("_predictor", None)
        folds = None if self.cv is None else checks.integer(option("cv"), self.cv, 2)
        study = self._study(source, reading, notes.append, **changes)
        check_folds(folds or 2, study.new.groups, "distinct rows" if study.known is None else "groups")
        recipe = Recipe.of(self, study.new, folds)
        datasets = [study.new] if study.known is None else [study.new, study.known]
        with one_blas_thread(), progress_bar("Fitting", len(datasets), self.progress) as advance:
            learners, judgements = zip(*(train(recipe, one, folds, advance) for one in datasets), strict=True)
            learners = tuple(map(with_reference, learners, datasets, (one.importances for one in judgements)))
            notes += preparation_notes(study, learners[0])
            index = _row_names(source, len(study.data.has_label))
            reviewer = Reviewer(study, recipe, learners, judgements)
            self._findings: Findings = reviewer.findings(notes, index)
        case = judgements.index(reviewer.cautious)
        self._fitted = Fitted(
            examples=datasets[case],
            options=SvmOptions(**{one.name: getattr(self, one.name) for one in fields(SvmOptions)}),
            recipe=recipe,
            judgement=judgements[case],
            names=tuple(map(str, study.classes)),
            is_grouped=len(datasets) > 1 and case == 0,
            holding_out=self._findings.reading[0],
            notes=(*reviewer.found_roles(), *self._findings.notes),
        )
        self._preparer = self._as_step(study, learners[0])
        self._predictor = Predictor(*learners, subject=study.column_with("subject"))
        return self

    def _study(self, source: Any, reading: Reading, note: Callable[[str], None], **changes: Any) -> Study:
        kind = None if self.kind is None else checks.choice(option("kind"), self.kind, KINDS_OF_OUTCOME)
        label = changes.get("label", self.label)
        data = read_labelled(
            source,
            reading,
            note,
            label=None if label is None else str(label),
            drop=_names(changes.get("drop", self.drop)),
            text=_names(self.text),
            kind=kind or ("classes" if self.class_weight or self.probability else None),
            other_names=[*_names(self.use), *_names(self.group), *_names(self.time)],
            keep_sparse=self.group is None and self.time is None and not changes.get("is_pilot"),
        )
        if changes.get("is_pilot"):
            data = pilot_labels(data, changes.get("positive"))
        group, time = (None if name is None else str(name) for name in (self.group, self.time))
        study = study_of(data, use=_names(self.use), group=group, time=time, sorts=self.is_tuned)
        if checks.choice(option("missing"), self.missing, ("fill", "refuse")) == "refuse":
            labels = {data.label: np.where(data.has_label, 0, np.nan)}
            if isinstance(study.cells, Cells):
                Cells({**study.cells.columns, **labels}, len(study.cells)).refuse_missing(data.table)
        return study

    def _as_step(self, study: Study, learner: Learner) -> TablePreparer:
        """Return the preparation as a transformer, and tell the machine the table's names for things."""
        data = study.data
        preparation = learner.preparation
        if data.has_classes:
            learner.machine.classes_ = study.classes
        if not preparation.is_sparse:
            learner.machine.feature_names_in_ = np.array(preparation.names, object)
        preparer = TablePreparer(
            method="learned" if self.is_tuned else "standard",
            standardize=self.standardize,
            refuse_missing=self.missing == "refuse",
            text=tuple(data.table.names[place] for place in data.text if place in data.places),
            label=data.label,
            columns=data.layout,
        )
        names = [name for name in data.layout if name != data.label]
        return preparer._adopt(
            preparation, data.label, names, self._findings.notes, is_exact=data.table.reading.exact_text
        )

    def _outputs(self, X: Any) -> Outputs:
        self._require_fit()
        notes: list[str] = []
        cells = self._preparer._read(X, notes.append)
        if self._predictor.subject is not None:
            cells = self._predictor.with_subjects(cells, self._preparer._table(X, notes.append))
        warn_of([*notes, *drift_notes(self._findings.profile, self._preparer._preparation, cells)])
        return self._predictor(cells)


def _row_names(source: Any, count: int) -> Any:
    """Return a frame's index if a model file can hold it, or else the rows' places."""
    if isinstance(source, pd.DataFrame) and pd.api.types.infer_dtype(source.index) in ("integer", "string"):
        return source.index.to_numpy()
    return np.arange(count)


def _names(given: Any) -> list[str]:
    """Return the columns of an option that takes none, one or several."""
    if given is None:
        return []
    return [str(name) for name in ([given] if np.ndim(given) == 0 and not isinstance(given, set) else given)]
