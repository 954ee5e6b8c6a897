"""Which theory answers a question."""

from svmcurves._core import checks
from svmcurves._core.errors import DataError
from svmcurves._core.learner import Learner
from svmcurves._tasks.task import Task, kind_of
from svmcurves._theory.gaussian.predictor import GaussianPredictor
from svmcurves._theory.predictor import Predictor
from svmcurves._theory.radial.predictor import radial_predictor

THEORIES = ("auto", "gaussian", "radial")


def make_predictor(task: Task, learner: Learner, theory: str) -> Predictor:
    """With "auto", the most accurate theory that covers the task and the learner."""
    checks.choice("theory", theory, THEORIES)
    if learner.C is not None:
        kind_of(task).input_count("A finite C")
    is_trained = learner.name not in ("gibbs", "bayes")
    model = kind_of(task).radial_model() if is_trained and theory != "gaussian" else None
    if model is not None:
        return radial_predictor(task, learner, model)
    if theory == "radial":
        subject = "a task whose features are Gaussian already" if is_trained else f"learner={learner.name!r}"
        raise DataError(f"theory='radial' does not cover {subject}. Use theory='auto'.")
    return GaussianPredictor(task, learner)
