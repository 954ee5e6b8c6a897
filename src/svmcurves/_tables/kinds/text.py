"""A column of free text. Its features are the tf-idf weights of its commonest words."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from svmcurves._core.types import Floats
from svmcurves._tables.cells import MISSING_WORDS, label_key
from svmcurves._tables.kinds.kind import ColumnKind
from svmcurves._tables.kinds.level import most_levels
from svmcurves._tables.messages import excerpt
from svmcurves._tables.table import Table

_MOST_WORDS = 300  # more gained nothing on twelve raw tables
_FEWEST_WORDS = 1.5  # in the mean; codes and single names have one
_SENTENCE_WORDS = 6  # in the mean. Shorter texts that nearly all repeat, such as "ward 1", are levels
_LEAST_NEW = 0.1  # the share of rows whose text occurs once, which is the chance that a new row's is unseen
_JUDGED_TEXTS = 1000
# Python's \w leaves out the vowel signs of Hebrew, Arabic and India's scripts.
_SIGNS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")
_WORD = re.compile(rf"[\w{_SIGNS}]+")
_WORD_OF_LETTERS = re.compile(rf"(?:[^\W\d_]|[{_SIGNS}]){{2,}}")
_CHARACTERS_A_WORD = 3  # where there are no spaces; a name then counts as one word


@dataclass(frozen=True, eq=False)
class Text(ColumnKind):
    """The weights have a total variance of 1, so the column counts as much as one number."""

    words: tuple[str, ...] = ()
    rarities: tuple[float, ...] = ()
    spread: float = 1.0
    reads_all: bool = True  # or only runs of two or more letters and digits, as scikit-learn does

    treatment = "Free text was read by its commonest words"
    rank = 3

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self | None:
        codes, texts = table.columns[place].words
        if len(texts) <= most_levels(len(codes)):
            return None
        length = np.mean([_word_count(text) for text in texts[:: len(texts) // _JUDGED_TEXTS + 1]])
        is_open = np.count_nonzero(np.bincount(codes) == 1) >= _LEAST_NEW * len(codes)
        return cls(table.names[place]) if length >= (_FEWEST_WORDS if is_open else _SENTENCE_WORDS) else None

    def read(self, table: Table, place: int) -> Any:
        return table.columns[place].typed.array

    def fitted(self, values: Any, targets: Floats | None, *, rescales: bool) -> Self:
        vectorizer = self._vectorizer(min_df=2, max_features=_MOST_WORDS)
        try:
            weights = vectorizer.fit_transform(map(_keyed, values))
        except ValueError:  # no word is in two rows
            return self
        count = len(values)
        variance = (weights.power(2).sum() - np.square(weights.sum(axis=0)).sum() / count) / count
        if variance <= 1e-12:
            return self
        words = tuple(vectorizer.get_feature_names_out().tolist())
        return replace(
            self, words=words, rarities=tuple(vectorizer.idf_.tolist()), spread=math.sqrt(variance)
        )

    def feature_names(self) -> list[list[str]]:
        return [[f"{self.name} has {word}" for word in self.words]] if self.words else []

    def features(self, values: Any) -> list[Floats]:
        if not self.words:
            return []
        codes, texts = values.factorize()
        vectorizer = self._vectorizer(vocabulary=self.words)
        vectorizer.idf_ = np.array(self.rarities)
        return [(vectorizer.transform(map(_keyed, texts.tolist())) / self.spread)[codes].toarray()]

    def standardized_blocks(self) -> list[bool]:
        return [False] * len(self.feature_names())

    def _vectorizer(self, **options: Any) -> TfidfVectorizer:
        return TfidfVectorizer(analyzer=_tokens if self.reads_all else "word", sublinear_tf=True, **options)

    def describe(self) -> str:
        return "free text" if self.words else "an identifier"

    def surprises(self, table: Table, place: int, values: Any) -> Iterator[str]:
        if not self.words:
            yield f"Column {excerpt(self.name)} looks like a row identifier: no word repeats. It is ignored."


def _keyed(text: str) -> str:
    text = label_key(text)
    return "" if text in MISSING_WORDS else text


def _tokens(text: str) -> list[str]:
    """The words, and where there are no spaces each character and each pair of them."""
    if text.isascii():
        return _WORD.findall(text)
    tokens = _WORD.findall(_UNSPACED.sub(" ", text))
    for run in _UNSPACED.findall(text):
        tokens += [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
    return tokens


def _word_count(text: str) -> float:
    spaced = _UNSPACED.sub(" ", text)
    return len(_WORD_OF_LETTERS.findall(spaced)) + len("".join(_UNSPACED.findall(text))) / _CHARACTERS_A_WORD
