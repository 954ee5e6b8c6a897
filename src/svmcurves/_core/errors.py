"""The package's exceptions. Each message gives the cause and a remedy."""


class SVMCurvesError(Exception):
    """Base of every error that svmcurves raises on purpose."""


class DataError(SVMCurvesError, ValueError):
    """An argument or a file cannot be used as given."""


class NotSeparableError(SVMCurvesError, ValueError):
    """No classifier meets the required margin on every example."""


class ConvergenceError(SVMCurvesError):
    """A computation did not reach its accuracy, so there is no answer to report."""
