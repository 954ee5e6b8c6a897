"""`svmcurves sweeps`."""

from pathlib import Path

from svmcurves._cli.output import Output


def sweeps(
    store: Path, key: str | None = None, /, *, each_trial: bool = False, output: Output = Output()
) -> None:
    """List the sweeps in a trial store, or show one without running anything.

    Args:
        store: The store's file.
        key: The sweep to show, or the start of its key.
        each_trial: Give one row for each trial, not the means.
    """
    from svmcurves._simulate.results import list_sweeps, load_sweep

    output.check(store)
    if key is None and not each_trial:
        output.emit(list_sweeps(store))
    else:
        sweep = load_sweep(store, key)
        output.emit(sweep.to_frame() if each_trial else sweep.summary())
