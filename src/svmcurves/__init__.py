"""How well will a support vector machine generalize from this many examples?"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "1.2.0"

# Names load on first use, so that the theory never pays for numba or scikit-learn.
_HOMES = {
    "ConvergenceError": "_core.errors",
    "DataError": "_core.errors",
    "NotSeparableError": "_core.errors",
    "SVMCurvesError": "_core.errors",
    "Task": "_tasks.task",
    "LearningCurve": "_theory.curve",
    "learning_curve": "_theory.curve",
    "best_C": "_theory.questions",
    "best_mapping": "_theory.questions",
    "capacity": "_theory.questions",
    "samples_needed": "_theory.questions",
    "Sweep": "_simulate.results",
    "list_sweeps": "_simulate.results",
    "load_sweep": "_simulate.results",
    "simulate": "_simulate.sweep",
    "Scaling": "_curves.compare",
    "compare": "_curves.compare",
    "finite_size_scaling": "_curves.compare",
    "PolynomialSVC": "_svm.polynomial_svc",
    "SVC": "_svm.svc",
    "SVR": "_svm.svr",
    "SVCCV": "_svm.svccv",
    "SVRCV": "_svm.svrcv",
    "TableWarning": "_tables.messages",
    "TablePreparer": "_tables.prepare.preparer",
    "read_table": "_tables.frames",
    "load_model": "_analysis.model_files",
    "save_model": "_analysis.model_files",
    "Forecast": "_analysis.forecast.result",
    "forecast": "_analysis.forecast.forecast",
    "compare_kernels": "_analysis.forecast.kernels",
}
_MODULES = ("asymptotics", "kernels", "labels", "losses", "plot")

__all__ = [*_HOMES]

if _TYPE_CHECKING:
    from svmcurves._analysis.forecast.forecast import forecast as forecast
    from svmcurves._analysis.forecast.kernels import compare_kernels as compare_kernels
    from svmcurves._analysis.forecast.result import Forecast as Forecast
    from svmcurves._analysis.model_files import load_model as load_model
    from svmcurves._analysis.model_files import save_model as save_model
    from svmcurves._core.errors import ConvergenceError as ConvergenceError
    from svmcurves._core.errors import DataError as DataError
    from svmcurves._core.errors import NotSeparableError as NotSeparableError
    from svmcurves._core.errors import SVMCurvesError as SVMCurvesError
    from svmcurves._curves.compare import Scaling as Scaling
    from svmcurves._curves.compare import compare as compare
    from svmcurves._curves.compare import finite_size_scaling as finite_size_scaling
    from svmcurves._simulate.results import Sweep as Sweep
    from svmcurves._simulate.results import list_sweeps as list_sweeps
    from svmcurves._simulate.results import load_sweep as load_sweep
    from svmcurves._simulate.sweep import simulate as simulate
    from svmcurves._svm.polynomial_svc import PolynomialSVC as PolynomialSVC
    from svmcurves._svm.svc import SVC as SVC
    from svmcurves._svm.svccv import SVCCV as SVCCV
    from svmcurves._svm.svr import SVR as SVR
    from svmcurves._svm.svrcv import SVRCV as SVRCV
    from svmcurves._tables.frames import read_table as read_table
    from svmcurves._tables.messages import TableWarning as TableWarning
    from svmcurves._tables.prepare.preparer import TablePreparer as TablePreparer
    from svmcurves._tasks.task import Task as Task
    from svmcurves._theory.curve import LearningCurve as LearningCurve
    from svmcurves._theory.curve import learning_curve as learning_curve
    from svmcurves._theory.questions import best_C as best_C
    from svmcurves._theory.questions import best_mapping as best_mapping
    from svmcurves._theory.questions import capacity as capacity
    from svmcurves._theory.questions import samples_needed as samples_needed


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return _import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "__version__"])
