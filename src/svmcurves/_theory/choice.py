"""Which theory answers a question."""

import math

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._tasks.learner import Learner, Rule
from svmcurves._tasks.mixture import Mixture
from svmcurves._tasks.task import Task, class_count, kind_of, random_feature_count, with_kind
from svmcurves._theory.gaussian import GaussianPredictor
from svmcurves._theory.many_classes import ManyClassPredictor
from svmcurves._theory.mixture import MixturePredictor
from svmcurves._theory.predictor import NoTheoryError, Predictor, Unpenalized
from svmcurves._theory.radial import radial_predictor
from svmcurves._theory.table import TablePredictor

THEORIES = ("auto", "gaussian", "radial", "table")


def make_predictor(task: Task, learner: Learner, theory: str) -> Predictor:
    """Prepare the named theory or, with "auto", the most accurate one that covers the task and learner."""
    checks.choice("theory", theory, THEORIES)
    predictor = _predictor(task, learner, theory)
    if not learner.grows_without_end:
        return predictor
    if class_count(task):
        raise NoTheoryError(f"No theory covers many classes with C=inf and learner={learner.given!r}.")
    return Unpenalized(_predictor(task, learner.as_hard_margin(), theory), predictor)


def _predictor(task: Task, learner: Learner, theory: str) -> Predictor:
    kind = kind_of(task)
    is_trained = learner.rule is Rule.MINIMUM
    if not (is_trained or kind.has_teacher):
        raise DataError(
            f"learner={learner.given!r} needs a teacher, so it has no theory for a mixture or a table. "
            "Use another learner."
        )
    has_random_features = math.isfinite(random_feature_count(task))
    if learner.rule is Rule.BAYES and (has_random_features or kind.is_shifted):
        raise DataError(
            "learner='bayes' takes neither random features nor other test inputs. Use another learner."
        )
    if has_random_features and not (is_trained and kind.has_teacher):
        raise NoTheoryError("No theory covers random features for a table, or with learner='gibbs'.")
    if (rows := kind.labelled_rows()) is not None:
        if theory not in ("auto", "table"):
            raise DataError(
                f"theory={theory!r} needs a teacher, and a task from data has none. Leave it out."
            )
        if class_count(task):
            raise NoTheoryError(
                "No theory covers a table with more than two classes, so it can only be simulated."
            )
        return TablePredictor(task, learner, rows)
    if theory == "table":
        raise DataError("theory='table' is for a task from Task.from_data. Leave it out.")
    if class_count(task):
        if theory == "radial":
            raise DataError("theory='radial' does not cover many classes. Use theory='auto'.")
        return ManyClassPredictor(task, learner)
    if math.inf == learner.C:  # only at the peak of the curve does the stand-in leave 0.001
        learner = learner.with_least_ridge(kind.power_range(centred=learner.fit_intercept)[1])
    elif learner.C is not None:
        kind.input_count("A finite C")
    model = kind.radial_model() if is_trained and theory != "gaussian" else None
    if model is not None:
        return radial_predictor(task, learner, model)
    if learner.rule is Rule.BAYES:  # the bound is the teacher's, whatever the student's kernel
        task = with_kind(task, kind.with_teachers_kernel())
    if learner.rule is Rule.GIBBS:
        kind.require_finite_features()
    if theory == "radial":
        subject = "a task whose features are Gaussian already" if is_trained else f"learner={learner.given!r}"
        raise DataError(f"theory='radial' does not cover {subject}. Use theory='auto'.")
    if isinstance(kind, Mixture):
        return MixturePredictor(task, learner, kind)
    return GaussianPredictor(task, learner)
