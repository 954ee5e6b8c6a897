# The public names. Type checkers read this file, and so does __init__.py, which loads each on first use.

from . import asymptotics as asymptotics
from . import kernels as kernels
from . import labels as labels
from . import losses as losses
from . import plot as plot
from ._analysis.forecast.kernels import compare_kernels as compare_kernels
from ._analysis.forecast.result import Forecast as Forecast
from ._analysis.forecasting import forecast as forecast
from ._analysis.model import TableModel as TableModel
from ._analysis.model import fit as fit
from ._analysis.model_files import load_model as load_model
from ._analysis.model_files import save_model as save_model
from ._core.errors import ConvergenceError as ConvergenceError
from ._core.errors import DataError as DataError
from ._core.errors import NotSeparableError as NotSeparableError
from ._core.errors import SVMCurvesError as SVMCurvesError
from ._curves.compare import Scaling as Scaling
from ._curves.compare import compare as compare
from ._curves.compare import finite_size_scaling as finite_size_scaling
from ._curves.curve import LearningCurve as LearningCurve
from ._curves.curve import learning_curve as learning_curve
from ._curves.questions import best_C as best_C
from ._curves.questions import best_mapping as best_mapping
from ._curves.questions import capacity as capacity
from ._curves.questions import samples_needed as samples_needed
from ._simulate.results import Sweep as Sweep
from ._simulate.results import list_sweeps as list_sweeps
from ._simulate.results import load_sweep as load_sweep
from ._simulate.sweep import simulate as simulate
from ._svm.polynomial_svc import PolynomialSVC as PolynomialSVC
from ._svm.svc import SVC as SVC
from ._svm.svr import SVR as SVR
from ._svm.tuned import SVCCV as SVCCV
from ._svm.tuned import SVRCV as SVRCV
from ._tables.messages import TableWarning as TableWarning
from ._tables.preparer import TablePreparer as TablePreparer
from ._tables.reader import read_table as read_table
from ._tasks.task import Task as Task

__version__: str
