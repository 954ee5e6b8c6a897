"""Ways in which a teacher labels its examples, for `Task.with_labels`.

In each, t is the teacher's field, scaled to a mean square of 1.
"""

from svmcurves.labels._argmax import Argmax
from svmcurves.labels._gap import Gap
from svmcurves.labels._labels import Labels
from svmcurves.labels._logit import Logit
from svmcurves.labels._real import Real
from svmcurves.labels._sign import Sign

__all__ = ["Argmax", "Gap", "Labels", "Logit", "Real", "Sign"]
