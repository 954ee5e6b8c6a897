"""What the text of a cell means: a number as people write them, a missing value, or a word."""

import re
import unicodedata
from functools import lru_cache

MISSING_LABELS = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
MISSING_NUMBERS = MISSING_LABELS | {"none", "-", "--", "–", "—", ".", "n.a.", "missing", "\\n"}

_SIGNS = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_DECORATED = re.compile(
    r"'?(\()?([-+]?) ?[$€£¥]? ?([-+]?)([\d.,' ]*\d[.,]?)([eE][-+]?\d+)? ?([%$€£¥]?)(?(1)\))", re.ASCII
)
_BODIES = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}((?:[{other}' ]\d{{2}})*[{other}' ]\d{{3}})+)(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}


def key(text: str) -> str:
    """The form in which names, levels and labels are compared: no stray spaces, and one letter case."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").split()).casefold()


@lru_cache(maxsize=1 << 16)
def parse_number(text: str, decimal: str) -> float | None:
    """Takes grouped thousands, currency signs, percentages and accountants' brackets. None if no number."""
    match = _DECORATED.fullmatch(text.translate(_SIGNS).strip())
    if match is None or not _BODIES[decimal].fullmatch(match[4]) or (match[2] and match[3]):
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", match[4]).replace(",", ".")
    value = float(match[2] + match[3] + digits + (match[5] or ""))
    return value * (-1 if match[1] else 1) / (100 if match[6] == "%" else 1)


def is_number(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def label_key(text: str) -> str:
    """Like `key`, and 1, +1, 1.0 and 1,0 are one label."""
    plain = key(text).replace("−", "-")
    if re.fullmatch(r"[-+]?\d{1,15}([.,]0{1,2}|\.0+)?", plain, re.ASCII):
        return str(int(re.split("[.,]", plain)[0]))
    if re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", plain, re.ASCII) and not plain.isdigit():
        return f"{float(plain.replace(',', '.')):.15g}"
    return plain
