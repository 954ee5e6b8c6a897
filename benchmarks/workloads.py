"""The problems that the solver is timed on, and the peers' fits."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse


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


def table_paths(folders, *, has_classes=True):
    """The .csv.gz files that have a column `label` or, for regression, those that do not."""
    paths = sorted(path for folder in folders for path in Path(folder).glob("*.csv.gz"))
    return [path for path in paths if ("label" in pd.read_csv(path, nrows=0)) == has_classes]


def tables(folders, *, many_classes=False):
    """Name, features and labels of each two-class table, or of each other one, in folders of .csv.gz."""
    for path in (path for folder in folders for path in table_paths([folder])):
        frame = pd.read_csv(path)
        if (frame["label"].nunique() > 2) == many_classes:
            yield (
                path.name.split(".")[0],
                frame.drop(columns="label").to_numpy(float),
                frame["label"].to_numpy(),
            )


def standardized(X):
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)


def one_hot_problem(size, seed=0):
    """20 fields of 500 levels with Zipf's frequencies, at unit length.

    Levels and some of their pairs decide.
    """
    rng = np.random.default_rng([seed, size])
    shares = 1 / np.arange(1, 501)
    levels = rng.choice(500, (size, 20), p=shares / shares.sum())
    columns = levels + 500 * np.arange(20)
    field = rng.standard_normal(10_000)[columns].sum(axis=1)
    field += 2 * sum(rng.standard_normal((500, 500))[levels[:, k], levels[:, k + 1]] for k in range(0, 10, 2))
    labels = np.sign((field - np.median(field)) / field.std() + 0.3 * rng.standard_normal(size))
    starts = 20 * np.arange(size + 1, dtype=np.int32)
    return sparse.csr_matrix(
        (np.full(20 * size, 20**-0.5), columns.ravel().astype(np.int32), starts), (size, 10_000)
    ), labels


def fashion_mnist(folder="/usr/share/datasets/fashion-mnist"):
    """The training and test images, with pixels over 255, from Debian's dataset-fashion-mnist.

    None without it.
    """
    if not Path(folder).is_dir():
        return None

    def read(name, offset):
        return np.frombuffer(
            gzip.decompress((Path(folder) / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset
        )

    return [
        (read(f"{part}-images-idx3", 16).reshape(-1, 784) / 255, read(f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    ]
