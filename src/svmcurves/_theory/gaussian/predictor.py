"""Curves from the Gaussian theory."""

import math
from dataclasses import replace

import numpy as np

from svmcurves._core.learner import Learner
from svmcurves._core.types import Floats
from svmcurves._tasks.task import Task, kind_of
from svmcurves._theory.gaussian.bayes import BayesStudent
from svmcurves._theory.gaussian.limits import capacity, collapse
from svmcurves._theory.gaussian.saddle import TrainedStudent
from svmcurves._theory.newton import solve
from svmcurves._theory.predictor import Columns, Predictor


class GaussianPredictor(Predictor):
    name = "gaussian"

    def __init__(self, task: Task, learner: Learner) -> None:
        super().__init__(task, learner)
        spectrum = kind_of(task).spectrum(centred=learner.fit_intercept)
        if spectrum.unlearnable:  # to the student, that part of the teacher's field is noise
            task = replace(task, label_noise=1 - (1 - task.label_noise) * (1 - spectrum.unlearnable))
        if not spectrum.teacher_power:
            spectrum = replace(spectrum, teacher_weights=np.ones(len(spectrum.variances)))
        self.features = float(spectrum.multiplicities.sum())
        self._end = min(capacity(task, spectrum, learner), collapse(task, spectrum, learner))
        self.student = (
            BayesStudent(task, spectrum)
            if learner.name == "bayes"
            else TrainedStudent(task, spectrum, learner)
        )

    def end(self, largest: float = math.inf) -> float:
        return self._end

    def solve(self, sizes: Floats, end: float) -> Columns:
        solution = solve(self.student, sizes, end)
        self.require_converged(sizes, solution)
        return self.student.observe(sizes, solution.states, every_mode=self.every_mode) | {
            "residual": solution.residuals
        }
