"""What the text of a cell means: a number as people write them, a missing value, or a word."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

_ERROR_CELLS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "null", "?", "<na>", *_ERROR_CELLS})
MISSING_LABELS = MISSING_WORDS | {".", "\\n"}  # "-" and "none" are classes in real tables
MISSING_NUMBERS = MISSING_LABELS | {"none", "-", "--", "–", "—", "n.a.", "missing"}

_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"}
    | {chr(0xFEE0 + ord(plain)): plain for plain in "0123456789.,+-%"}  # full width, as typed in Japan
)
_PLAIN = re.compile(r"-?\d+(\.\d*(e0)?)?|(?i:[-+]?inf(inity)?)", re.ASCII)
# Unicode's category of currency signs, which Python's patterns cannot name.
_CURRENCY_SIGNS = "$¢£¤¥֏؋৲৳૱௹฿៛\u20a0-\u20c0﷼＄￠￡￥￦"
# Codes that are also English words, such as ALL and TOP, are left out. `numerals` knows them by their cents.
_CURRENCY_WORDS = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|"
    "LKR|MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TWD|UAH|USD|VND|ZAR|"
    "Rs|Rp|Fr|kr|Kr|zł|Kč|lei|руб|грн|元|円|원"
)
_CURRENCY = re.compile(rf"[A-Z]{{0,3}}[{_CURRENCY_SIGNS}]|(?:{_CURRENCY_WORDS})\.?")
_DECORATED = re.compile(r"'?(\()? ?([-+]?) ?([\d.,' ]*\d[.,]?)([eE][-+]?\d+)? ?(%?)(-?)(?(1)\))", re.ASCII)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "m": 1e6, "mn": 1e6, "B": 1e9, "b": 1e9, "bn": 1e9, "T": 1e12}
_WITH_MULTIPLE = re.compile(rf"(.*\d)({'|'.join(_MULTIPLES)})(\)?|\s.*)")
_BODIES = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}((?:[{other}' ]\d{{2}})*[{other}' ]\d{{3}})+)(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_WITH_UNIT = re.compile(r"(?P<number>.{0,40}?\d)\s?(?P<unit>(°|[^\W\d_])[^\s\d]{0,9}[23]?)")
_AFTER_WORD = re.compile(r"(?P<unit>[^\W\d_]{1,6}\.?) ?(?P<number>-?[\d.,' ]*\d[.,]\d\d)")  # with cents
TRUTHS = ({"false", "no", "f", "n", "0"}, {"true", "yes", "t", "y", "1"})
_CLEAR_LEAD = 30  # cells, after which the rest of a column is not asked for its decimal mark


def tidy(text: str) -> str:
    """Without stray spaces, and with one form of each character."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").split())


def key(text: str) -> str:
    """The form in which names, levels and labels are compared: tidy, and in one letter case."""
    return tidy(text).casefold()


def name_words(name: str) -> list[str]:
    """["customer", "id"] for CustomerID."""
    return re.findall(r"[^\W\d_]+", key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def label_key(text: str) -> str:
    """Like `key`, and 1, +1, 1.0 and 1,0 are one label."""
    plain = key(text).replace("−", "-")
    if plain[:1].isalpha():
        return plain
    if re.fullmatch(r"[-+]?\d{1,15}([.,]0{1,2}|\.0+)?", plain, re.ASCII):
        return str(int(re.split("[.,]", plain)[0]))
    if re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", plain, re.ASCII) and not plain.isdigit():
        return f"{float(plain.replace(',', '.')):.15g}"
    return plain


def as_known(level: str, known: Collection[str]) -> str:
    """Exports write a truth value as True, yes or 1. This gives the spelling that a `known` pair has."""
    levels = set(known) - {""}
    if len(levels) != 2 or any(len(truth & levels) != 1 for truth in TRUTHS):
        return level
    return next((min(truth & levels) for truth in TRUTHS if level in truth), level)


@lru_cache(maxsize=1 << 16)
def parse_number(text: str, decimal: str) -> float | None:
    """Takes grouped thousands, currencies, percentages and accountants' negatives. None if no number."""
    if (decimal == "." or text.endswith("e0")) and _PLAIN.fullmatch(text):
        return float(text)
    bare, currencies = _CURRENCY.subn("", text.translate(_SIGNS), count=1)
    bare = " ".join(bare.split())
    if currencies and bare == "-":  # an accountant's zero
        return 0.0
    match = _DECORATED.fullmatch(re.sub(r"(?<=\d[.,])--?$", "", bare))  # 12.- has no cents
    if match is None:
        return None
    bracket, sign, body, exponent, percent, late_sign = match.groups("")
    if not _BODIES[decimal].fullmatch(body) or (sign and late_sign):
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", body).replace(",", ".")
    value = float(sign + digits + exponent)
    if bracket or late_sign:
        value = -value
    return value / 100 if percent else value


def is_number(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def is_missing_number(text: str) -> bool:
    return text.casefold() in MISSING_NUMBERS


def split_unit(text: str) -> tuple[str, str]:
    """("12.5", "kg") for "12.5 kg", ("9.50", "ALL") for "ALL 9.50", and (text, "") for anything else."""
    match = _WITH_UNIT.fullmatch(text) or _AFTER_WORD.fullmatch(text)
    return (match["number"], match["unit"]) if match and is_number(match["number"]) else (text, "")


def split_multiple(text: str) -> tuple[str, float]:
    """("$10.2", 1000) for "$10.2K", and (text, 1) for anything else."""
    match = _WITH_MULTIPLE.fullmatch(text)
    if match and is_number(match[1] + match[3]):
        return match[1] + match[3], _MULTIPLES[match[2]]
    return text, 1.0


def currency_of(text: str) -> str:
    match = _CURRENCY.search(text)
    return match[0] if match else ""


def mixed_signs(texts: Iterable[str]) -> list[str]:
    """An example of each, if numbers have several currencies, or only some are percentages."""
    examples = {"%" if "%" in text else currency_of(text): text for text in texts if text}
    if "%" not in examples:
        examples.pop("", None)  # a currency is often written only once
    return list(examples.values()) if len(examples) > 1 else []


def evident_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that more cells can be read with alone."""
    lead = 0
    for text in texts:
        if "." in text or "," in text:
            lead += (parse_number(text, ".") is not None) - (parse_number(text, ",") is not None)
            if abs(lead) >= _CLEAR_LEAD:
                break
    return None if lead == 0 else "." if lead > 0 else ","
