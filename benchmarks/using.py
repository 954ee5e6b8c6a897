"""A model in use, on real tables: its intervals, its alarms on new files, and its reasons."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import svmcurves
from benchmarks.harness import Row, best_time
from benchmarks.honesty import table_named

TRAINING_ROWS = 1000
FILES = 20  # drawn like the training table
QUANTITIES = {  # the label, and the columns that give it away
    "ggplot2/diamonds": ["price"],
    "AER/CPS1988": ["wage"],
    "ISLR/Wage": ["wage", "logwage"],
    "modeldata/concrete": ["compressive_strength"],
    "mosaicData/SaratogaHouses": ["price"],
    "MASS/Boston": ["medv"],
    "ISLR/College": ["Apps"],
    "AER/HousePrices": ["price"],
    "Ecdat/Computers": ["price"],
    "modeldata/Sacramento": ["price"],
    "AER/NMES1988": ["visits"],
    "datasets/quakes": ["mag"],
    "openintro/ncbirths": ["weight", "lowbirthweight"],
    "Ecdat/BudgetFood": ["wfood"],
    "AER/CollegeDistance": ["score"],
    "wooldridge/k401ksubs": ["nettfa"],
    "carData/SLID": ["wages"],
    "mosaicData/Galton": ["height", "family"],
}


def has_moved(model, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
    return any("have moved" in str(one.message) for one in caught)


def judged(name):
    warnings.simplefilter("ignore")
    label, *dropped = QUANTITIES[name]
    table = table_named(name).drop(columns=dropped).dropna(subset=label).sample(frac=1, random_state=0)
    size = min(TRAINING_ROWS, len(table) // 2)
    model = svmcurves.fit(table[:size], label, kind="regression")
    new = table[size:][:5000]
    found = model.apply(new)
    is_held = new[label].between(found["low"], found["high"])
    thirds = is_held.groupby(pd.qcut(found["prediction"].rank(method="first"), 3), observed=True).mean()
    sizes = np.geomspace(20, len(new), FILES).astype(int)
    alarms = [has_moved(model, new.sample(count, random_state=count)) for count in sizes]
    columns = model.columns_
    numbers = columns[(columns["read_as"] == "a number") & (columns["role"] == "feature")].index
    seen = [has_moved(model, new[:300].assign(**{one: 1.6 * new[one]})) for one in numbers]
    return {"held": is_held.mean(), "third": thirds.min(), "alarms": np.mean(alarms), "seen": np.mean(seen)}


def reason_row(size, classes):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(size + 5000, 20))).add_prefix("x")
    field = np.sin(frame).to_numpy() @ np.geomspace(1, 0.2, 20) + random.normal(size=len(frame)) / 3
    model = svmcurves.fit(frame[:size].assign(y=field[:size] > 0 if classes else field[:size]), "y")
    new = frame[size:]
    plain = best_time(lambda: model.predict(new))[0]
    explained, found = best_time(lambda: model.apply(new, explain=3))
    names = ["reason_1", "reason_2", "reason_3"]
    same = np.mean(found[names] == model.apply(new, explain=20)[names])
    note = f"{same:.1%} of the reasons are those from trying every column"
    title = f"Three reasons over a prediction, {size:,} rows of {'classes' if classes else 'numbers'}"
    return Row(title, explained / plain, None, 10, note)


def run(options):
    warnings.simplefilter("ignore")
    found = pd.DataFrame(Parallel(n_jobs=-1)(map(delayed(judged), QUANTITIES)), QUANTITIES)
    held, third = 100 * found["held"], 100 * found["third"]
    yield Row(f"Intervals on {len(found)} tables: % held", held.mean(), 88, 93, f"{held.min():.1f} at worst")
    yield Row("In a third of the predictions: % held, worst", third.min(), 80, None, third.idxmin())
    yield Row("Like files that raise no alarm, %", 100 - 100 * found["alarms"].mean(), 95)
    yield Row("Columns of 300 rows whose factor of 1.6 is seen, %", 100 * found["seen"].mean())
    for size, classes in ((2000, True), (2000, False), (10_000, False)):
        yield reason_row(size, classes)
