"""The list of untuned tasks, and for each its model, its true errors and its pilots."""

import warnings
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchmarks.corpus import synthetic
from benchmarks.corpus.derived import derive
from benchmarks.corpus.sources import SOURCES
from svmcurves._analysis.forecast.measuring import mean_error
from svmcurves._analysis.forecast.pilot import Pilot
from svmcurves._analysis.forecast.typed_model import costs, options_of
from svmcurves._analysis.scoring import Metric
from svmcurves._analysis.training.recipe import tested

SYNTHETIC = "synthetic"
TEST_ROWS = 3000
# Tasks with classes, and without: from each table without a label of its own, from each with one, and made
# up.
COUNTS = {True: (7, 22, 300), False: (2, 3, 70)}


@dataclass(frozen=True)
class Plan:
    """It fixes a task."""

    source: str
    number: int
    has_classes: bool
    is_tuned: bool

    def random(self, *purpose):
        name = zlib.crc32(self.source.encode())
        return np.random.default_rng([name, self.number, self.has_classes, self.is_tuned, *purpose])


def plans(*, set_aside, counts=COUNTS):
    sources = SOURCES[SOURCES["set_aside"] == str(int(set_aside))]
    for kind, (plain, labelled, made_up) in counts.items():
        numbers = {source: labelled if name else plain for source, name in sources["labelled"].items()}
        for source, count in (numbers | {SYNTHETIC: 0 if set_aside else made_up}).items():
            yield from (Plan(source, number, kind, False) for number in range(count))


@dataclass(frozen=True, eq=False)
class Task:
    X: object
    y: np.ndarray
    groups: np.ndarray | None
    options: dict  # of `forecast`, but with `cost` for C over its default

    @classmethod
    def of(cls, plan, options=None):
        """With random `options` unless they are given. It is None if the source has too few distinct rows."""
        random = plan.random()
        if plan.source == SYNTHETIC:
            found = synthetic.make(random, has_classes=plan.has_classes)
        else:
            found = derive(plan.source, random, has_classes=plan.has_classes, keeps_text=False)
        if found is None:
            return None
        return cls(*found, _random_options(plan, random) if options is None else options)

    @property
    def has_classes(self):
        return Metric(self.options.get("metric", "error")).has_classes

    @property
    def metrics(self):
        return [metric for metric in Metric if metric.has_classes == self.has_classes]

    @cached_property
    def setting(self):
        given = [self.options.get(name) for name in ("kernel", "class_weight")]
        setting = options_of(self.options.get("degree"), "auto", *given, False, has_classes=self.has_classes)
        if "cost" not in self.options:
            return setting
        X = Pilot.of(self.X[:500], self.y[:500], setting, has_classes=self.has_classes).X
        return replace(setting, C=self.options["cost"] * costs(setting, X, has_classes=self.has_classes)[1])

    @cached_property
    def whole(self):
        return Pilot.of(self.X, self.y, self.setting, groups=self.groups, has_classes=self.has_classes)

    def true_errors(self, rows, draws, random):
        """Each metric's mean over some training sets of about this many rows, on other rows."""
        whole, found = self.whole, []
        for _ in range(draws):
            is_known = sample(whole.groups, rows, random)
            is_asked = ~is_known & (random.random(len(is_known)) * np.sum(~is_known) < TEST_ROWS)
            with warnings.catch_warnings(action="ignore"):
                found.append(tested(whole.recipe(whole.examples[is_known]), whole.examples[is_asked]))
        return {metric: mean_error(found, metric) for metric in self.metrics}


def sample(groups, rows, random):
    """A mask of whole groups with about this many rows in all. The groups are numbered from 0."""
    sizes = np.bincount(groups)
    return (random.permutation(len(sizes)) < round(rows / sizes.mean()))[groups]


def _random_options(plan, random):
    options = {} if plan.has_classes else {"metric": "mae"}
    if plan.has_classes and random.random() < 0.25:
        options["class_weight"] = "balanced"
    kernels = [{}, {"kernel": "rbf"}, {"kernel": "linear"}, {"degree": 3}, {"degree": 2}]
    options |= random.choice(kernels, p=[0.58, 0.24, 0.07, 0.07, 0.04])
    is_slow = not plan.has_classes and ("degree" in options or options.get("kernel") == "linear")
    most = 0 if is_slow else 2  # a polynomial SVR's default C is large already
    return options | ({"cost": 10 ** random.uniform(-1.3, most)} if random.random() < 0.2 else {})
