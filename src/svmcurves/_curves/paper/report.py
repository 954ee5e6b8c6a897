"""The page that shows the figures, and each claim of the paper beside the value computed here."""

import math
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from svmcurves import asymptotics
from svmcurves._core.display import render
from svmcurves._core.files import atomic_file, to_csv, write_text
from svmcurves._core.types import Floats
from svmcurves._curves.curve import theory_curve
from svmcurves._curves.paper.experiment import MAPPINGS, Experiment, paper_task, teachers
from svmcurves._curves.paper.figures import STYLE, draw_figures
from svmcurves._solver.monomials import count_up_to
from svmcurves._tasks.blocks import blocks_of
from svmcurves._tasks.task import Task, kind_of

_N = 50  # the paper states its numbers for this input dimension
_MEASURED = {
    "error": "Error",
    "norm_2": "Q",
    "overlap_1": "R_u",
    "overlap_2": "R_σ",
    "sv_fraction": "Support vector fraction",
}


def write_report(experiment: Experiment, folder: Path, quick_remedy: str = "") -> Path:
    """Write the figures, their tables and the page, and return the page's path."""
    captions = {}
    with matplotlib.rc_context(STYLE):
        for drawn in draw_figures(experiment):
            name = f"figure{drawn.number}"
            captions[drawn.number] = drawn.caption
            for suffix in ("png", "pdf"):
                with atomic_file(folder / f"{name}.{suffix}") as file:
                    drawn.figure.savefig(file, format=suffix, dpi=200)
            write_text(folder / f"{name}.csv", to_csv(drawn.table))

    stated = _claims()
    gaps = _agreement(experiment)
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


def _claims() -> pd.DataFrame:
    """`stated` is the paper's figure as printed, so that its digits set the tolerance."""
    normalized, unnormalized = (paper_task(_N, 0.5, mapping).as_blocks() for mapping in MAPPINGS)
    delta = (count_up_to(_N, 2) - count_up_to(_N, 1)) / _N
    narrow, wide = (blocks_of(kind_of(task)).variances[1] for task in (normalized, unnormalized))
    isotropic = teachers(_N)["isotropic"]
    spread = asymptotics.q_star_distribution(_N)
    early, early_wide = (theory_curve(task, 1e-7) for task in (normalized, unnormalized))
    laws = asymptotics.small_alpha_laws(normalized, 1e-7)
    late = theory_curve(normalized, 1e8)["error"][0] * 1e8 / (1 + delta)
    spheres = [theory_curve(Task.two_block(delta, 1.0, q_star), 10)["error"][0] for q_star in (0.0, 1.0)]
    mode = minimize_scalar(lambda q: -spread.logpdf(q), bounds=(0.5, 0.999)).x

    def law(column: str) -> float:
        return float(early[column][0] / laws[column][0])

    rows = [
        ("III", "Dimension of the feature space, N(N + 1)", "2550", _N + _N**2, "1325 of them are distinct."),
        ("III", "Inflation factor Δ", "25.5", delta, ""),
        ("III", "σ², unnormalized mapping", "1.960784", wide, ""),
        ("III", "σ², normalized mapping", "0.039216", narrow, ""),
        ("III", "Q* of the isotropic teacher", "0.962", isotropic, ""),
        ("IV", "Q* at which R_u = R_σ, normalized", "0.998", asymptotics.crossover_q_star(delta, narrow), ""),
        ("IV", "Q* at which R_u = R_σ, unnormalized", "0.929", asymptotics.crossover_q_star(delta, wide), ""),
        ("IV", "Q as α → 0, normalized: 1/2", "0.500", early["norm_2"][0], ""),
        ("IV", "Q as α → 0, unnormalized: (2Δ − 1)/2Δ", "0.980", early_wide["norm_2"][0], ""),
        ("IV", "x/σ² as α → 0", "1.000", law("x"), ""),
        (
            "IV",
            "κ_max over equation 21, as α → 0",
            "1.000",
            early["margin"][0] / laws["kappa_tilde"][0],
            "A slip: the equation gives κ̃.",
        ),
        ("IV", "κ̃ over equation 21, as α → 0", "1.000", law("kappa_tilde"), ""),
        ("IV", "R_u over equation 22, as α → 0", "1.000", law("overlap_1"), ""),
        ("IV", "R_σ over equation 23, as α → 0", "1.000", law("overlap_2"), ""),
        ("IV", "R over equation 24, as α → 0", "1.000", law("overlap"), ""),
        (
            "IV",
            "Percent of teachers with Q* below the isotropic one",
            "47.5",
            100 * spread.cdf(isotropic),
            "",
        ),
        (
            "IV",
            "The same as N → ∞",
            "50",
            100 * asymptotics.q_star_distribution(10**5).cdf(teachers(10**5)["isotropic"]),
            "",
        ),
        ("IV", "The most probable Q*", "0.962", mode, "That is the mean; the two meet as N → ∞."),
        (
            "IV",
            "α ε/(1 + Δ) as α → ∞",
            "0.500489",
            asymptotics.large_alpha_constant(),
            f"The curve gives {late:.6f} at α = 1e8.",
        ),
        ("IV", "Error for Q* = 1 over that for Q* = 0, at σ = 1", "1.000", spheres[1] / spheres[0], ""),
    ]
    table = pd.DataFrame(rows, columns=["section", "quantity", "stated", "computed", "note"])
    tolerances = [0.5 * 10.0 ** -len(stated.partition(".")[2]) for stated in table["stated"]]
    table.insert(4, "agrees", np.abs(table["computed"] - table["stated"].astype(float)) <= tolerances)
    return pd.concat([table, _orderings()], ignore_index=True)


def _orderings() -> pd.DataFrame:
    """Give each qualitative claim as the share of a grid of α and Q* on which the theory bears it out."""
    alphas = np.geomspace(0.1, 100, 16)
    q_stars = sorted({*np.linspace(0, 1, 6), teachers(_N)["isotropic"]})
    curves = [
        [theory_curve(paper_task(_N, q, mapping).as_blocks(), alphas) for q in q_stars]
        for mapping in MAPPINGS
    ]

    def grid(name: str) -> Floats:
        """Return the quantity by [mapping, Q*, α]."""
        return np.array([[curve[name] for curve in row] for row in curves])

    error = grid("error")
    gain = error[1] - error[0]
    rows = [
        ("IV", "At fixed α, R_u falls as Q* rises", np.diff(grid("overlap_1"), axis=1) < 0, ""),
        ("IV", "At fixed α, R_σ rises with Q*", np.diff(grid("overlap_2"), axis=1) > 0, ""),
        ("IV", "Normalized mapping: the error rises with Q*", np.diff(error[0], axis=0) > 0, ""),
        ("IV", "Unnormalized mapping: the error falls as Q* rises", np.diff(error[1], axis=0) < 0, ""),
        ("IV", "The fraction of support vectors bounds the error", grid("sv_fraction") > error, ""),
        (
            "V",
            "The normalized mapping is to be preferred: it gains more at best than it loses at worst",
            gain.max(axis=0) > -gain.min(axis=0),
            f"It gains up to {gain.max():.3f} in the error, and loses at most {-gain.min():.3f}.",
        ),
    ]
    table = pd.DataFrame(rows, columns=["section", "quantity", "computed", "note"])
    table["quantity"] += " (% of cases)"
    table["computed"] = [100 * holds.mean() for holds in table["computed"]]
    return table.assign(stated="100", agrees=table["computed"] == 100)


def _agreement(experiment: Experiment) -> pd.DataFrame:
    """Say how far the trained SVMs lie from the paper's theory, over all settings and sizes."""
    rows = []
    for column, name in _MEASURED.items():
        gaps = experiment.simulation[column] - experiment.simulation[f"{column}_theory"]
        worst = gaps.abs().idxmax()
        rows.append(
            {
                "quantity": name,
                "mean": gaps.mean(),
                "root mean square": math.sqrt((gaps**2).mean()),
                "largest": gaps[worst],
                "its standard error": experiment.simulation[f"{column}_se"][worst],
            }
        )
    return pd.DataFrame(rows)
