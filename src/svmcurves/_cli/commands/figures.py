"""`svmcurves figures`."""

from dataclasses import asdict, replace
from pathlib import Path

from svmcurves._cli.options import RunFlags
from svmcurves._core.errors import DataError
from svmcurves._core.files import check_writable


def figures(
    *, out: Path = Path("figures"), quick: bool = False, n_inputs: int = 50, running: RunFlags = RunFlags()
) -> None:
    """Reproduce the paper's seven figures and two more, with a page that shows them.

    Trials are kept in trials.db in the folder, unless `--store` names another file, so a run resumes.

    Args:
        out: The folder to write to.
        quick: Fewer trials and sizes: about half a minute, not a few.
        n_inputs: The input dimension N.
    """
    from svmcurves._core import checks
    from svmcurves._curves.paper.experiment import run_experiment

    checks.integer("--n-inputs", n_inputs, 2)
    checks.integer("--seed", running.seed, 0)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(
            f"--out: cannot create the folder {out} ({error.strerror}). Choose a writable place."
        ) from None
    check_writable("--out", out / "index.html")
    running = replace(running, store=running.store or out / "trials.db")
    experiment = run_experiment(n_inputs, quick=quick, **asdict(running))

    from svmcurves._curves.paper.report import write_report

    print(write_report(experiment, out, "Leave out --quick for about ten times as many."))
