"""How a message names an option, so that it reads right in Python and on the command line."""

import re

_NAMES = (
    "C", "catch", "class_weight", "coef0", "cv", "date_order", "decimal", "degree", "drop", "encoding",
    "exact", "exact_text", "explain", "gamma", "group", "groups", "header", "keep", "kernel", "kind", "label",
    "mapping", "metric", "missing", "positive", "probability", "separator", "sheet", "skip_lines",
    "standardize", "text", "threshold", "time", "tune", "use",
)  # fmt: skip
_MENTION = re.compile(rf"`({'|'.join(_NAMES)})=([^`]*)`")


def option(name: str, value: object = ...) -> str:
    """The keyword argument as Python takes it."""
    assert name in _NAMES
    return f"`{name}={'' if value is ... else repr(value)}`"


def mentions(message: str) -> list[str]:
    """The message cut into text, name, value, text, name, value, ..., text."""
    return _MENTION.split(message)
