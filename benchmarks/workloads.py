"""The problems that the solver is timed on, and the peers' fits."""

from pathlib import Path

import numpy as np
import pandas as pd


def quadratic_field(X, rng, q_star, factor):
    inputs = X.shape[1]
    linear, square = rng.standard_normal(inputs), rng.standard_normal((inputs, inputs))
    square += square.T
    linear *= np.sqrt(1 - q_star) / np.linalg.norm(linear)
    square *= factor * np.sqrt(q_star) / np.linalg.norm(square)
    return X @ linear + np.sum(X @ square * X, axis=1)


def paper_problem(size, q_star, factor, seed=0):
    """The paper's experiment at N = 50."""
    rng = np.random.default_rng([seed, size])
    X = rng.standard_normal((size, 50))
    return X, np.sign(quadratic_field(X, rng, q_star, factor))


def noisy_problem(size, inputs=20, seed=0):
    """A linear plus quadratic field of unit variance, noise of 0.3, and 3% of labels flipped."""
    rng = np.random.default_rng([seed, size])
    X = rng.standard_normal((size, inputs))
    field = quadratic_field(X, rng, 0.5, np.sqrt(0.5))
    labels = np.sign((field - np.median(field)) / field.std() + 0.3 * rng.standard_normal(size))
    return X, np.where(rng.random(size) < 0.03, -labels, labels)


def tables(folder):
    """Name, features and 0/1 labels of each table in a folder of .csv.gz files with a `label` column."""
    for path in sorted(Path(folder).glob("*.csv.gz")):
        frame = pd.read_csv(path)
        yield path.name.split(".")[0], frame.drop(columns="label").to_numpy(float), frame["label"].to_numpy()


def standardized(X):
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)
