import json
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from svmcurves import Task, best_C, compare, kernels, labels, learning_curve, losses, samples_needed


@pytest.mark.parametrize(
    ("flags", "task", "options"),
    [
        ("--n-inputs 50 --teacher 0.5,0.5", Task.polynomial(), {}),
        ("--delta 3 --sigma2 0.1 --teacher 0.2,0.8", Task.two_block(3, 0.1, 0.8, 50), {}),
        ("--teacher 0,0,1 --mapping 0.3 --blocks", Task.polynomial(50, (0, 0, 1), 0.3).as_blocks(), {}),
        (
            "--learner gibbs --margin 0.01 --theory-kind gaussian",
            Task.polynomial(),
            {"learner": "gibbs", "margin": 0.01, "theory": "gaussian"},
        ),
        (
            "--learner logistic --C 2 --label-flip 0.1 --label-noise 0.2 --threshold -0.5 --fit-intercept",
            Task.polynomial(label_flip=0.1, label_noise=0.2, threshold=-0.5),
            {"learner": "logistic", "C": 2, "fit_intercept": True},
        ),
        ("--spectrum spectrum.csv", Task.from_spectrum([1, 0.25], [1, 2], [3, 4.5]), {}),
        ("--covariance matrix.csv", Task.from_covariance([[2, 1], [1, 3]], [1, -1]), {}),
    ],
)
def test_theory_matches_the_library(run, tmp_path, flags, task, options):
    (tmp_path / "spectrum.csv").write_text("Teacher;Variance;Multiplicity\n1;1;3\n2;0,25;4,5\n")
    (tmp_path / "matrix.csv").write_text("2,1,1\n1,3,-1\n")
    expected = learning_curve(task, [5, 1], **options).to_frame()
    assert_frame_equal(run(f"theory --alpha 5,1 {flags}").table, expected)


def test_output_forms(run, tmp_path, monkeypatch):
    line = "theory --alpha 1:100:3"
    piped = run(line).table
    assert piped["alpha"].tolist() == pytest.approx([1, 10, 100])
    assert [row["error"] for row in json.loads(run(f"{line} --json").out)] == piped["error"].tolist()
    assert run(f"{line} --out curve.csv --plot curve.png").out == ""
    assert_frame_equal(pd.read_csv("curve.csv"), piped)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(line).out.split()[:3] == ["alpha", "n_samples", "error"]


@pytest.mark.slow
def test_questions(run):
    task = Task.polynomial(10, label_flip=0.1)
    needed = run("samples-needed --n-inputs 10 --label-flip 0.1 --error 0.2 --learner hinge --C 0.1").table
    assert needed["n_samples"][0] == samples_needed(task, 0.2, learner="hinge", C=0.1)
    best = run("best C --n-inputs 10 --label-flip 0.1 --alpha 20 --theory-kind gaussian").table
    assert best["C"][0] == best_C(task, 20, theory="gaussian")[0]
    dip, plateau = (
        run(f"best mapping --n-inputs 10 --alpha {alpha} --theory-kind gaussian") for alpha in (2, 20)
    )
    assert 0.03 < dip.table["mapping"][0] < 0.3
    assert dip.err == ""
    assert "any smaller value" in plateau.err


def test_simulate_stores_plots_and_lists(run, tmp_path):
    table = run(
        "simulate --n-inputs 8 --alpha 2,6 --trials 5 --seed 3 --theory --store s.db --plot p.pdf"
    ).table
    assert_frame_equal(table, compare(Task.polynomial(8), [2, 6], trials=5, seed=3))
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")
    listed = json.loads(run("sweeps s.db --json").out)
    assert [(row["seed"], row["trials"]) for row in listed] == [(3, 10)]
    assert run("sweeps s.db", listed[0]["key"]).table["error"].tolist() == table["error"].tolist()


def test_scaling(run, tmp_path):
    assert (
        "sv_fraction"
        in run("scaling 6,9,12 --per-feature 1 --trials 9 --plot s.svg").table["quantity"].tolist()
    )
    assert "Simulation" in (tmp_path / "s.svg").read_text()


@pytest.mark.slow
def test_figures(run, tmp_path):
    assert run("figures --quick --n-inputs 8 --out paper --n-jobs 1").status == 0
    page = (tmp_path / "paper" / "index.html").read_text()
    for name in (f"figure{number}.{suffix}" for number in range(1, 10) for suffix in ("png", "pdf", "csv")):
        assert (tmp_path / "paper" / name).stat().st_size > 1000
        assert f'"{name}"' in page
    assert "http" not in page
    assert "quick run" in page
    claims = pd.read_csv("paper/claims.csv")
    assert claims["note"][~claims["agrees"]].notna().all()  # each disagreement is explained
    assert claims["agrees"].sum() >= len(claims) - 2
    lines = pd.read_csv("paper/figure5.csv").query(
        "source == 'theory' and q_star == 0.5 and mapping == 'normalized'"
    )
    assert np.allclose(lines["error"], learning_curve(Task.two_block(4.5, 1 / 4.5), lines["alpha"])["error"])
    assert len(run("sweeps paper/trials.db").table) == 10


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("theory --alpha -1", "alpha"),
        ("theory --alpha nan", "alpha"),
        ("theory --alpha one", "--alpha"),
        ("theory", "--alpha"),
        ("theory --alpha 1 --teacher 0.5,0.6", "teacher"),
        ("theory --alpha 1 --n-inputs many", "--n-inputs"),
        ("theory --alpha 1 --spectrum absent.csv", "absent.csv"),
        ("theory --alpha 900 --label-flip 0.2", "capacity"),
        ("theory --alpha 1 --plot curve.doc", "--plot"),
        ("theory --alpha 1 --unknown", "--unknown"),
        ("simulate --alpha 100 --trials 100000 --out absent/result.csv", "--out"),
        ("simulate --alpha 100 --trials 100000 --store absent/trials.db", "store"),
        ("scaling 50,60 --alpha 100 --trials 100000 --plot p.png --quantity speed", "quantity"),
        ("figures --out file/inside", "--out"),
        ("samples-needed --error 0.01 --label-flip 0.1 --learner bayes", "floor"),
        ("sweeps file", "not an svmcurves trial store"),
    ],
)
def test_bad_input_gets_one_message_before_any_long_work(run, tmp_path, line, named):
    (tmp_path / "file").write_text("text")
    outcome = run(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("Error: ")
    assert named in outcome.err


@pytest.mark.slow
def test_kernels_inputs_and_tables(run, noisy):
    task = Task.polynomial(20, inputs="binary").with_kernel(kernels.RBF(0.03))
    table = run(
        "simulate --n-inputs 20 --inputs binary --kernel rbf --gamma 0.03 --alpha 3 --trials 2 --theory"
    ).table
    assert table["error_theory"][0] == learning_curve(task, 3)["error"][0]
    gaussian = learning_curve(Task.polynomial(), 3, theory="gaussian")["error"][0]
    assert run("theory --alpha 3 --theory-kind gaussian").table["error"][0] == gaussian
    assert run("theory --alpha 1,900 --label-flip 0.2 --past-capacity nan").table[
        "error"
    ].isna().tolist() == [False, True]
    X, y = noisy(300)
    pd.DataFrame(X * 50, columns=list("abcd")).assign(ill=y).to_csv("table.csv", index=False)
    task = Task.from_data((X - X.mean(axis=0)) / X.std(axis=0), y, kernel=kernels.NeuralTangent(2))
    found = run("theory --data table.csv --label ill --kernel neural-tangent --depth 2 --n-samples 100").table
    assert found["error"][0] == pytest.approx(learning_curve(task, n_samples=100)["error"][0])
    for line, named in (("--gamma 1", "--kernel rbf"), ("--data table.csv --n-inputs 3", "--n-inputs")):
        assert named in run(f"theory --alpha 1 {line}").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "own", "options"),
    [
        (
            "--labels real --label-noise 0.2 --huber-delta 0.5",
            labels.Real(0.2),
            {"learner": losses.Huber(0.5)},
        ),
        (
            "--regression --outlier-share 0.1 --outlier-scale 3 --learner epsilon_insensitive",
            labels.Real(0, 0.1, 3),
            {"learner": losses.EpsilonInsensitive(0.1)},
        ),
        (
            "--slope 3 --threshold 0.5 --learner hinge --class-weight 4,1",
            labels.Logit(3, 0.5),
            {"learner": "hinge", "class_weight": {1: 4}},
        ),
        (
            "--labels gap --gap 0.2 --label-flip 0.1 --learner square",
            labels.Gap(0.2, 0, 0.1),
            {"learner": "square"},
        ),
    ],
)
def test_the_flags_for_labels_and_losses(run, flags, own, options):
    expected = learning_curve(Task.polynomial(50).with_labels(own), 3, C=0.1, **options)["error"][0]
    assert run(f"theory --alpha 3 --C 0.1 {flags}").table["error"][0] == pytest.approx(expected)


def test_a_mixture_and_a_tables_numbers_from_files(run, tmp_path):
    (tmp_path / "m.csv").write_text("Variance;Mean;multiplicity\n1;0,2;50\n")
    expected = learning_curve(Task.mixture([0.2], [1], [50], positive_share=0.3), 1)["error_positive"][0]
    table = run("simulate --mixture m.csv --positive-share 0.3 --alpha 1 --trials 2 --theory").table
    assert table["error_positive_theory"][0] == pytest.approx(expected)
    (tmp_path / "t.csv").write_text("x,cost\n" + "".join(f"{k},${3 * k + k % 2}\n" for k in range(60)))
    line = (
        "theory --data t.csv --regression --degree 1 --learner square --C 1e6 --fit-intercept --n-samples 40"
    )
    assert run(line).table["mse"][0] == pytest.approx(0.26, abs=0.02)  # the alternating dollar's variance
    for flags, cause in (
        ("--mixture m.csv --threshold 1", "--threshold"),
        ("--regression --label-flip 0.1", "goes with"),
    ):
        assert cause in run(f"theory --alpha 1 {flags}").err


@pytest.mark.slow
def test_the_scaling_of_ridge_regression_draws_its_error(run, tmp_path):
    line = "scaling 8,12 --alpha 2 --regression --learner square --C 1 --trials 3 --n-jobs 1 --plot s.svg"
    assert "0.5 examples" not in run(line).err
    assert "Test mean squared error" in (tmp_path / "s.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--regression --huber-delta 0", "--huber-delta must be positive"),
        ("--regression --label-noise 2", "--label-noise must be between"),
        ("--gap 5", "--gap must be between"),
        ("--regression --outlier-scale 5", "needs --outlier-share"),
    ],
)
def test_a_bad_setting_of_labels_or_a_loss_is_named_by_its_flag(run, flags, cause):
    assert cause in run(f"theory --alpha 1 --C 1 {flags}").err
