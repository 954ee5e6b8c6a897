"""One sampler for each kind of task."""

import numpy as np

from svmcurves._simulate.samplers.blocks import BlockSampler
from svmcurves._simulate.samplers.data import DataSampler
from svmcurves._simulate.samplers.mixture import MixtureSampler
from svmcurves._simulate.samplers.polynomial import PaperSampler, PolynomialSampler
from svmcurves._simulate.samplers.sampler import Sampler, Shape
from svmcurves._tasks.blocks import GaussianBlocks
from svmcurves._tasks.data import DataSet
from svmcurves._tasks.kind import Kind
from svmcurves._tasks.mixture import Mixture
from svmcurves._tasks.polynomial import OtherKernel, PolynomialTeacher
from svmcurves._tasks.task import Task, kind_of

_SAMPLERS: dict[type[Kind], type[Sampler]] = {
    GaussianBlocks: BlockSampler,
    PolynomialTeacher: PaperSampler,
    OtherKernel: PolynomialSampler,
    DataSet: DataSampler,
    Mixture: MixtureSampler,
}


def draw_sampler(task: Task, random: np.random.Generator) -> Sampler:
    kind = kind_of(task)
    return _SAMPLERS[type(kind)](kind, task, random)


def shape_of(task: Task) -> Shape:
    """Raises DataError if the task cannot be simulated."""
    kind = kind_of(task)
    kind.input_count("A simulation")
    return _SAMPLERS[type(kind)].shape(kind)
