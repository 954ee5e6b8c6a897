"""Tasks from a real table: one column as the outcome, and some of the others as the features."""

import numpy as np
import pandas as pd

from benchmarks.corpus import synthetic
from benchmarks.corpus.sources import LABEL, SOURCES, table_of

FEWEST_ROWS = 4000  # 3,200 to train on, and the rest to test
MOST_LEVELS, MOST_GROUP_ROWS = 60, 8
ATTEMPTS = 30
# The share of the outcome's variance that one column explains. Above the first it gives the outcome away.
GIVEN_AWAY, LEAST_EXPLAINED = 0.9, 0.03


def derive(source, random, *, has_classes, keeps_text, is_rare=False, is_long=False):
    """Features, outcomes and groups (or None). It is None if the table has too few distinct rows."""
    for _ in range(ATTEMPTS):
        if (task := _attempt(source, random, has_classes, keeps_text, is_rare, is_long)) is not None:
            return task
    return None


def _attempt(source, random, has_classes, keeps_text, is_rare, is_long):
    table, group = table_of(source, is_long), SOURCES.loc[source, "group"]
    counts = table.nunique().drop(group, errors="ignore")
    is_number = table.dtypes[counts.index].map(lambda dtype: dtype.kind != "O").astype(bool)
    candidates = counts.index[
        (counts > 1) & (is_number | (counts <= 30)) if has_classes else is_number & (counts > 15)
    ]
    if not len(candidates):
        return None
    is_own = has_classes and LABEL in table and random.random() < 0.75
    name = LABEL if is_own else random.choice(candidates)
    y = table[name].dropna()
    y = (_rare_class if is_rare else _classes)(y, random) if has_classes else y
    if y.nunique() < 2:
        return None
    usable = (counts > 1) & (
        is_number | keeps_text | (counts <= (MOST_LEVELS if random.random() < 0.4 else 15))
    )
    X = table.loc[y.index, counts.index[usable].drop(name, errors="ignore")]
    if random.random() < 0.6:
        X = X.loc[:, random.random(X.shape[1]) < random.uniform(0.4, 1)]
    explained = pd.Series({column: _explained(X[column], y, has_classes) for column in X}, dtype=float)
    X = X.loc[:, explained < GIVEN_AWAY]
    if X.shape[1] < 2 or not explained[X.columns].max() > LEAST_EXPLAINED:
        return None
    is_kept, groups = ~X.duplicated(), None
    if group and random.random() < 0.5:
        groups = table.loc[y.index, group]
        is_kept = groups.groupby(groups).cumcount() < MOST_GROUP_ROWS
    if is_kept.sum() < FEWEST_ROWS or (has_classes and y[is_kept].value_counts(normalize=True).max() > 0.96):
        return None
    levels = [name for name in X if not is_number[name] and counts[name] <= MOST_LEVELS]
    X = X[is_kept].astype(dict.fromkeys(levels, "category"))
    X = X if is_long else _widened(source, X, random)
    return (
        X.reset_index(drop=True),
        y[is_kept].to_numpy(),
        None if groups is None else groups[is_kept].to_numpy(),
    )


def _rare_class(y, random):
    """One class of 4 to 19% against the rest, or the top of a quantity. Failing that, all rows are 0."""
    if y.dtype.kind != "O" and y.nunique() > 12:
        return (y > y.quantile(random.uniform(0.82, 0.95))).astype(int)
    shares = y.value_counts(normalize=True)
    return y.isin(random.permutation(shares.index[shares.between(0.04, 0.19)])[:1]).astype(int)


def _classes(y, random):
    """A quantity is cut into bins. Classes stay as they are, or are merged or thinned out."""
    count = 2 if random.random() < 0.5 else int(np.exp(random.uniform(np.log(3), np.log(13))))
    if y.dtype.kind != "O" and y.nunique() > 12:
        shares = random.dirichlet(np.full(count, random.choice([2, 30])))
        return pd.Series(np.searchsorted(y.quantile(shares.cumsum()[:-1]), y), y.index)
    shares = y.value_counts(normalize=True)
    names = random.permutation(shares.index[shares > 0.004])
    way = random.choice(["as it is", "merged", "thinned"], p=[0.4, 0.4, 0.2])
    if way == "thinned":
        names = names[: max(int(len(names) * random.uniform(0.4, 0.9)), 2)]
    codes = np.arange(len(names)) % (count if way == "merged" else len(names))
    return y.map(dict(zip(names, codes, strict=True))).dropna().astype(int)


def _explained(column, y, has_classes):
    """The share of the outcome's variance, or of the Gini impurity, that the column's bins explain."""
    if column.dtype.kind != "O" and column.nunique() > MOST_LEVELS:
        column = column.rank(pct=True).mul(MOST_LEVELS).round()
    bins = pd.factorize(column, use_na_sentinel=False)[0]
    if bins.max() > 2 * MOST_LEVELS:  # names or free text
        return 0.0
    values = np.eye(y.max() + 1)[y] if has_classes else y.rank().to_numpy()[:, None]
    values = values - values.mean(axis=0)
    between = sum(np.sum(np.bincount(bins, one) ** 2 / np.bincount(bins)) for one in values.T)
    return between / max(np.sum(values**2), 1e-12)


def _widened(source, X, random):
    """Few public tables are wide, so some become pictures, or gain functions of their columns, or noise."""
    if source == "penbased" and X.shape[1] == 16 and random.random() < 0.7:  # eight points of a pen's path
        return pd.DataFrame(
            synthetic.drawn(X.to_numpy(float).reshape(-1, 8, 2) / 100, random.integers(8, 17))
        )
    numbers = X.select_dtypes("number")
    if numbers.shape[1] < 6 or random.random() > 0.15:
        return X
    if random.random() < 0.3:
        added = random.standard_normal((len(X), random.integers(10, 80)))
    else:
        ranks = numbers.rank(pct=True).fillna(0.5).to_numpy() - 0.5
        added = synthetic.embedded(3 * ranks, random.integers(60, 250), random)
    return pd.concat([X, pd.DataFrame(added, X.index).add_prefix("added ")], axis=1)
