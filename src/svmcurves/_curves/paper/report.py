"""Writing the figures, their tables and the page that shows them."""

from itertools import chain
from pathlib import Path

import matplotlib

from svmcurves._core.display import render
from svmcurves._core.files import atomic_file, to_csv, write_text
from svmcurves._curves.paper.claims import agreement, claims
from svmcurves._curves.paper.experiment import Experiment
from svmcurves._curves.paper.figures import STYLE, draw_figures
from svmcurves._curves.paper.finite_size_figures import draw_finite_size_figures


def write_report(experiment: Experiment, folder: Path, quick_remedy: str = "") -> Path:
    captions = {}
    with matplotlib.rc_context(STYLE):
        for drawn in chain(draw_figures(experiment), draw_finite_size_figures(experiment)):
            name, captions[drawn.number] = f"figure{drawn.number}", drawn.caption
            for suffix in ("png", "pdf"):
                with atomic_file(folder / f"{name}.{suffix}") as file:
                    drawn.figure.savefig(file, format=suffix, dpi=200)
            write_text(folder / f"{name}.csv", to_csv(drawn.table))

    stated, gaps = claims(), agreement(experiment)
    write_text(folder / "claims.csv", to_csv(stated))
    shown = stated.assign(
        computed=stated["computed"].map("{:.7g}".format),
        agrees=stated["agrees"].map({True: "yes", False: "no"}),
    )
    page = render(
        Path(__file__).with_name("paper.html"),
        title="Generalization properties of finite size polynomial Support Vector Machines",
        trials=experiment.simulation["trials"].sum(),
        failed=experiment.simulation["failed"].sum(),
        n_inputs=experiment.n_inputs,
        is_quick=experiment.is_quick,
        quick_remedy=quick_remedy,
        captions=captions,
        claims=shown.rename(columns={"computed": "here"}),
        gaps=gaps.assign(**{name: gaps[name].map("{:.4f}".format) for name in gaps.columns[1:]}),
    )
    write_text(folder / "index.html", page)
    return folder / "index.html"
