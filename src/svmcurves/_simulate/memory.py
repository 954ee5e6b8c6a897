"""What a trial will cost in memory and time, estimated before it runs."""

from pathlib import Path

import psutil

from svmcurves._core.errors import DataError
from svmcurves._simulate.samplers import shape_of
from svmcurves._simulate.setting import Setting

PROCESS_BYTES = 250e6  # a worker with its libraries loaded


def factor_bytes(setting: Setting, n_samples: int) -> float:
    """The solver's budget: room for a factor on the largest support that its starter can hand over.

    It depends on the trial alone, never on the machine, so that results do not either.
    """
    support = min(n_samples, 1.15 * shape_of(setting.task).features + 1500)
    return max(8 * support**2 / 0.7, 2.0**27)


def trial_bytes(setting: Setting, n_samples: int) -> float:
    """An upper estimate of one trial's peak memory."""
    shape = shape_of(setting.task)
    width, features, table = shape.width, shape.features, shape.weights
    is_gibbs = setting.learner.name == "gibbs"
    if not (shape.lists_features or is_gibbs):
        features = min(features, n_samples)
    total = 8 * (4 * n_samples * width + 8 * table + 8 * features + 20 * n_samples)
    if setting.learner.name not in ("hard_margin", "hinge"):  # these list the features
        total += 8 * 6 * n_samples * features + 8 * n_samples**2 * is_gibbs
    return total + factor_bytes(setting, n_samples)


def trial_seconds(setting: Setting, n_samples: int) -> float:
    """A rough time, for batching trials, ordering them and drawing the progress bar."""
    shape = shape_of(setting.task)
    features, table = shape.features, shape.weights
    support = min(0.7 * n_samples, features)
    seconds = 4e-3 + 1.5e-11 * support**3 + 2e-8 * support**2 + 2e-9 * (n_samples + 1000) * table
    seconds += 1e-8 * support * (n_samples + 3000) * (not shape.lists_features)  # kernel sums
    return seconds * (1 if setting.learner.name in ("hard_margin", "hinge") else 5)


def available_bytes() -> float:
    """Free memory, within a container's limit if there is one."""
    free = float(psutil.virtual_memory().available)
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        try:
            free = min(free, float(Path(path).read_text()) - psutil.Process().memory_info().rss)
        except (OSError, ValueError):  # no such limit
            continue
    return free


def trials_at_once(needed: float, available: float, n_samples: int) -> int:
    if needed > available:
        raise DataError(
            f"One trial with {n_samples:,} examples needs about {needed / 1e9:.3g} GB of memory, and "
            f"{available / 1e9:.3g} GB is available. Lower alpha, n_inputs or the degree, "
            "or use larger workers."
        )
    return int(min(available / needed, 1e6))
