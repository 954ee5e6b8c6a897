"""How a message names an option, so that it reads right in Python and on the command line."""

import re

_NAMES = (
    "class_weight", "date_order", "decimal", "drop", "encoding", "exact_text", "groups", "header", "keep",
    "kernel", "label", "metric", "missing", "positive", "regression", "separator", "sheet",
    "skip_lines", "standardize", "text", "tune",
)  # fmt: skip
_MENTION = re.compile(rf"`({'|'.join(_NAMES)})=([^`]*)`")


class UntypedWord(str):
    """A default, which can be told from the same value typed."""


class UntypedNumber(int):
    """Likewise."""


def option(name: str, value: object = ...) -> str:
    """The keyword argument as Python takes it."""
    assert name in _NAMES
    return f"`{name}={'' if value is ... else repr(value)}`"


def mentions(message: str) -> list[str]:
    """The message cut into text, name, value, text, name, value, ..., text."""
    return _MENTION.split(message)
