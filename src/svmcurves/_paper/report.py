"""Writing the figures, their tables and the page that shows them."""

from itertools import chain
from pathlib import Path

import matplotlib

from svmcurves._paper.claims import agreement, claims
from svmcurves._paper.experiment import Experiment
from svmcurves._paper.figures import STYLE, draw_figures
from svmcurves._paper.finite_size_figures import draw_finite_size_figures
from svmcurves._reports.page import Page
from svmcurves._storage.atomic import atomic_file, write_text
from svmcurves._tables.writer import to_csv


def write_report(experiment: Experiment, folder: Path, quick_remedy: str = "") -> Path:
    page = Page("Generalization properties of finite size polynomial Support Vector Machines")
    page.paragraph(
        "Figures 1 to 7 are those of the paper by S. Risau-Gusman and M. B. Gordon, computed anew by "
        "svmcurves from "
        f"{experiment.simulation['trials'].sum():,} trained SVMs with N = {experiment.n_inputs} inputs. "
        "Each fit has a certified duality gap of at most 1e-8. Trials that failed: "
        f"{experiment.simulation['failed'].sum()}."
    )
    if experiment.is_quick:
        page.paragraph(f"This is a quick run, with few trials, so the symbols scatter. {quick_remedy}")
    with matplotlib.rc_context(STYLE):
        for drawn in chain(draw_figures(experiment), draw_finite_size_figures(experiment)):
            name = f"figure{drawn.number}"
            for suffix in ("png", "pdf"):
                with atomic_file(folder / f"{name}.{suffix}") as file:
                    drawn.figure.savefig(file, format=suffix, dpi=200)
            write_text(folder / f"{name}.csv", to_csv(drawn.table))
            page.figure(
                f"{name}.png", f"Figure {drawn.number}. {drawn.caption}", [f"{name}.pdf", f"{name}.csv"]
            )

    stated = claims()
    write_text(folder / "claims.csv", to_csv(stated))
    page.heading("The paper's claims, for N = 50")
    page.table(
        ["Section", "Quantity", "Paper", "Here", "Agrees", "Note"],
        (
            (*row[:3], f"{row.computed:.7g}", "yes" if row.agrees else "no", row.note)
            for row in stated.itertuples(index=False)
        ),
    )
    gaps = agreement(experiment)
    page.heading("Simulation minus the paper's theory")
    page.paragraph(
        "The theory takes the features to be Gaussian. Real monomials give a few "
        "percent fewer support vectors, as figure 8 shows."
    )
    page.table(
        map(str.capitalize, gaps.columns),
        ([name, *(f"{value:.4f}" for value in values)] for name, *values in gaps.itertuples(index=False)),
    )
    write_text(folder / "index.html", page.html())
    return folder / "index.html"
