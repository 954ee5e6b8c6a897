"""A column of categories. Its values are the levels' keys, with "" for a missing cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from svmcurves._core.graph import Graph, Tensor
from svmcurves._core.types import Floats, Indices, Mask
from svmcurves._tables.cells import MISSING_WORDS, TRUTHS, as_known
from svmcurves._tables.column import commonest_spellings, describe_merges, kept_apart, level_key, lookalikes
from svmcurves._tables.kinds.kind import ColumnKind
from svmcurves._tables.messages import excerpt
from svmcurves._tables.table import Table

MAX_LEVELS = 50  # that get a feature each
_SHOWN_LEVELS = 8
_FOLDS = 10  # a training row's effect then comes from nearly as many rows as a new row's


def most_levels(rows: int) -> int:
    return min(MAX_LEVELS, max(rows // 2, 10))


@dataclass(frozen=True, eq=False)
class Level(ColumnKind):
    """The commonest levels get a 0/1 feature each. If there are more, all get their effect on the targets."""

    is_exact: bool = False
    apart: tuple[str, ...] = ()  # spellings that keep their letter case
    spellings: tuple[str, ...] = ()  # of the training table, where letter case alone does not give the key
    levels: tuple[str, ...] = ()
    unseen: float = 0.5  # the single feature of two levels, for any other
    scored: tuple[str, ...] = ()  # the levels that have `effects`
    effects: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # [level, target]

    treatment = "Text columns were encoded with one column a level"
    rank = 2

    @classmethod
    def of(cls, table: Table, place: int, typed: Any) -> Self:
        is_exact = table.reading.exact_text
        apart = () if is_exact else tuple(sorted(kept_apart(table.columns[place])))
        texts = () if is_exact else table.columns[place].words[1]
        spellings = tuple(sorted(text for text in texts if level_key(text, apart) != text.lower()))
        return cls(table.names[place], is_exact, apart, spellings)

    def read(self, table: Table, place: int) -> pd.Categorical:
        codes, texts = table.columns[place].words
        places, keys = pd.factorize(np.array([self._key(text) for text in texts], object), sort=True)
        return pd.Categorical.from_codes(places[codes], pd.Index(keys, object), validate=False)

    def _key(self, text: str) -> str:
        if self.is_exact:
            return text
        name = level_key(text, self.apart)
        if name in self.known:
            return name
        return "" if name in MISSING_WORDS else as_known(name, self.levels)

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset((*self.levels, *self.scored))

    def fitted(self, values: pd.Categorical, targets: Floats | None, *, rescales: bool) -> Self:
        fitted = self._with_levels(values, targets)
        own = (text for text in self.spellings if level_key(text, self.apart) in fitted.known)
        return replace(fitted, spellings=tuple(own))

    def _with_levels(self, values: pd.Categorical, targets: Floats | None) -> Self:
        keys = values.categories.to_numpy()
        counts = np.bincount(values.codes, minlength=len(keys))
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        if len(ranked) <= most_levels(len(values)):
            return replace(self, levels=tuple(sorted(keys[ranked])))
        repeated = ranked[counts[ranked] > 1]
        # Two levels would share one feature, and so merge the first with all the rare ones.
        kept = ranked[:3] if len(repeated) == 2 else repeated[:MAX_LEVELS]
        fitted = replace(self, levels=tuple(sorted(keys[kept])))
        if targets is None or len(repeated) <= MAX_LEVELS:
            return fitted
        effects = _effects(values.codes, targets, len(keys), _prior_rows(values.codes, targets))
        return replace(fitted, scored=tuple(keys[ranked]), effects=effects[ranked])

    def feature_names(self) -> list[list[str]]:
        shown = self.levels[1:] if len(self.levels) == 2 else self.levels
        blocks = [
            [f"{self.name}={level}" for level in shown],
            [f"{self.name}: effect {k + 1}" for k in range(self.effects.shape[1])],
        ]
        return [block for block in blocks if block]

    def features(self, values: pd.Categorical) -> list[Floats]:
        return [table[self.places(levels, values)] for levels, table in self._tables()]

    def exported(self, graph: Graph) -> list[Tensor]:
        return [self.exported_places(graph, levels).look_up(table) for levels, table in self._tables()]

    def _tables(self) -> Iterator[tuple[tuple[str, ...], Floats]]:
        """Yield each block's levels, and a row of features for each. The last row is for any other level."""
        count = len(self.levels)
        if count == 2:  # one feature says it all
            yield self.levels, np.array([[0.0], [1.0], [self.unseen]])
        elif count:
            yield self.levels, np.eye(count + 1, count)
        if self.scored:
            yield self.scored, np.vstack([self.effects, np.zeros(self.effects.shape[1])])

    def exported_places(self, graph: Graph, levels: Sequence[str]) -> Tensor:
        """Return `places` in a graph. It cannot tidy text, so it lists the usual spellings of each level."""
        places = {level: place for place, level in enumerate(levels)}
        plain = {*levels, *self.spellings, *MISSING_WORDS, *TRUTHS[0], *TRUTHS[1]}
        plain |= {f"{level}.0" for level in levels if level.lstrip("-").isdecimal()}
        spellings = {way(text) for text in plain for way in (str, str.upper, str.title, str.capitalize)}
        spellings |= {text.encode().lower().decode() for text in spellings}
        found = {text: places.get(self._key(text), -1) for text in sorted(spellings)}

        def placed(texts: Tensor, default: int) -> Tensor:
            table = {"keys_strings": list(found), "values_int64s": list(found.values())}
            return graph.node("LabelEncoder", texts, domain="ai.onnx.ml", default_int64=default, **table)

        texts = graph.input(self.name, str)
        if self.is_exact:
            return placed(texts, -1).astype(float)
        # The locale C lowers only A to Z, but every machine has it.
        lowered = graph.node("StringNormalizer", texts.reshape(-1), case_change_action="LOWER", locale="C")
        as_typed = placed(texts, -2).astype(float)
        return np.where(as_typed == -2, placed(lowered.reshape(-1, 1), -1).astype(float), as_typed)

    def training_features(self, values: pd.Categorical, targets: Floats | None) -> list[Floats]:
        """Each row's effects come from the other folds, or a level's one row would read its own label."""
        blocks = self.features(values)
        if self.scored and targets is not None:
            codes = values.codes
            prior_rows = _prior_rows(codes, targets)
            folds = np.random.default_rng(0).permutation(len(codes)) % _FOLDS
            for fold in range(_FOLDS):
                is_own = folds == fold
                known = _effects(codes[~is_own], targets[~is_own], len(values.categories), prior_rows)
                blocks[-1][is_own] = known[codes[is_own]]
        return blocks

    @staticmethod
    def places(levels: tuple[str, ...], values: pd.Categorical) -> Indices:
        """Of each row's level, or −1."""
        used, codes = np.unique(values.codes, return_inverse=True)
        return np.asarray(pd.Index(levels, object).get_indexer(values.categories[used])[codes])

    @property
    def is_used(self) -> bool:
        return len(self.levels) > 1

    def describe(self) -> str:
        return f"{len(self.known):,} categories" if self.levels else "an identifier"

    def listed(self) -> str:
        limit = f", only for the commonest {len(self.levels)}" if self.scored else ""
        return f"{excerpt(self.name)} ({len(self.known):,} levels{limit})"

    def surprises(self, table: Table, place: int, values: pd.Categorical) -> Iterator[str]:
        name = excerpt(self.name)
        if not self.levels:
            yield f"Column {name} looks like a row identifier: its text never repeats. It is ignored."
            return
        if len(self.known) < len(values.categories):
            yield (
                f"Column {name} has {len(values.categories):,} levels, and only the {len(self.levels)} "
                "commonest are used. Drop it if it holds names."
            )
        shown, merged = commonest_spellings(table.columns[place], MISSING_WORDS, exact=self.is_exact)
        yield from lookalikes(filter(None, dict.fromkeys(shown)), self.name)
        if merged:
            yield describe_merges(self.name, merged)

    def oddities(self, values: pd.Categorical) -> Iterator[tuple[str, Mask]]:
        yield "has a level that was not learned", ~values.categories.isin(self.known)[values.codes]

    def ordered(self, values: pd.Categorical) -> Floats:
        return self.places(self.levels, values).astype(float)

    def grid(self, values: pd.Categorical) -> tuple[Any, Any] | None:
        counts = pd.Series(values).value_counts()
        commonest = counts.index[counts.index.isin(self.known)][:_SHOWN_LEVELS].tolist()
        return pd.Categorical(commonest), np.array(commonest, object)

    def strangers(self, values: pd.Categorical) -> Iterator[str]:
        ((_, is_new),) = self.oddities(values)
        if is_new.any():
            yield (
                f"Column {excerpt(self.name)} has levels that the model has not learned, such as "
                f"{excerpt(values[is_new.argmax()])}, in {is_new.sum():,} of the rows."
            )


def _effects(codes: Indices, targets: Floats, count: int, prior_rows: float) -> Floats:
    """[level, target]: the mean of the centred targets, as if each level had `prior_rows` more rows of 0."""
    sums = np.column_stack([np.bincount(codes, target, count) for target in targets.T])
    spread = np.sqrt(np.mean(np.sum(targets**2, axis=1))) or 1.0
    return np.asarray(sums / (np.bincount(codes, minlength=count)[:, None] + prior_rows) / spread)


def _prior_rows(codes: Indices, targets: Floats) -> float:
    """The variance within levels over that between them, which is the best shrinkage for normal effects."""
    counts = np.bincount(codes)
    means = (
        np.column_stack([np.bincount(codes, target) for target in targets.T]) / np.maximum(counts, 1)[:, None]
    )
    within = np.sum((targets - means[codes]) ** 2) / (len(codes) - np.count_nonzero(counts))
    between = np.sum(targets**2) / len(codes) - within
    return float(np.clip(within / between, 0.1, 100)) if between > 0 else 100.0
