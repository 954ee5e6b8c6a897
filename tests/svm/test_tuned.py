"""`SVCCV` and `SVRCV` as users meet them."""

import itertools
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context, svm
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine, make_classification, make_friedman1, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from svmcurves import SVC, SVCCV, SVR, SVRCV, DataError, kernels, load_model, save_model
from svmcurves._svm.tuner import Tuner

pytestmark = pytest.mark.filterwarnings("ignore:The best", "ignore:There are only")
FRIEDMAN = make_friedman1(300, noise=1, random_state=0)


def test_the_whole_grid_is_scored_as_a_grid_search_scores_it(noisy):
    X, y = noisy(400)
    grid, folds = {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1]}, StratifiedKFold(5)
    peer = GridSearchCV(svm.SVC(), grid, cv=folds).fit(X, y)
    whole, walk = (SVCCV(*grid.values(), cv=folds, search=search).fit(X, y) for search in ("all", "walk"))
    ours, theirs = pd.DataFrame(whole.cv_results_), pd.DataFrame(peer.cv_results_)
    assert set(ours) <= set(theirs)
    assert ours["params"].tolist() == theirs["params"].tolist()
    assert ours["mean_test_score"].tolist() == pytest.approx(theirs["mean_test_score"].tolist(), abs=0.011)
    best = ours.iloc[whole.best_index_]
    assert (best.rank_test_score, best.param_C, best.param_gamma) == (1, whole.C_, whole.gamma_)
    assert best.mean_test_score == whole.best_score_ == pytest.approx(walk.best_score_, abs=0.006)
    assert len(walk.cv_results_["params"]) < len(ours)


@pytest.mark.parametrize("seed", range(4))
def test_the_walk_ends_about_as_high_as_the_whole_grid(noisy, seed):
    digits = load_digits(return_X_y=True)
    X, y = [
        noisy(500, 8),
        make_moons(400, noise=0.3, random_state=0),
        (digits[0][:500], digits[1][:500]),
        FRIEDMAN,
    ][seed]
    tuned = SVRCV if seed == 3 else SVCCV
    assert tuned().fit(X, y).best_score_ > tuned(search="all").fit(X, y).best_score_ - 0.01


@pytest.mark.slow
def test_random_labels_beat_chance_by_no_more_than_in_a_grid_search():
    grid, folds, gains = {"C": [0.1, 10, 1000], "gamma": [0.002, 0.2, 2]}, StratifiedKFold(5), []
    for seed in range(8):
        X, y = np.random.default_rng(seed).standard_normal((150, 5)), np.arange(150) % 2
        peer = GridSearchCV(svm.SVC(), grid, cv=folds).fit(X, y)
        gains.append(SVCCV(*grid.values(), cv=folds).fit(X, y).best_score_ - peer.best_score_)
    assert np.mean(gains) <= 0.002


def test_the_final_model_is_the_certified_one_at_the_chosen_settings(noisy):
    X, y = noisy(300)
    model = SVCCV(class_weight="balanced").fit(X, y)
    plain = SVC(C=model.C_, gamma=model.gamma_, class_weight="balanced").fit(X, y)
    assert model.duality_gap_ <= 1e-8
    for same in (model, model.best_estimator_, clone(model.best_estimator_).fit(X, y)):
        assert same.decision_function(X) == pytest.approx(plain.decision_function(X), abs=1e-3)
    model = SVRCV().fit(*FRIEDMAN)
    plain = SVR(C=model.C_, gamma=model.gamma_, epsilon=model.epsilon_).fit(*FRIEDMAN)
    assert model.objective_ == pytest.approx(plain.objective_, rel=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", kernels.NeuralTangent()], ids=str)
def test_the_default_grids_follow_the_units_of_the_data(kernel):
    X, y = FRIEDMAN[0][:150] - 0.5, FRIEDMAN[1][:150]
    model = SVRCV(kernel=kernel, cv=KFold(5))  # the folds that it draws itself depend on the rows' values
    plain, scaled = clone(model).fit(X, y), model.fit(X * 2**20, y / 2**30)
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=0.002)
    assert np.median(np.abs(scaled.predict(X * 2**20) * 2**30 - plain.predict(X))) < 0.01
    assert plain.best_score_ > 0.3


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_wild_cell_or_a_large_constant_column_does_not_mislead_the_grid_of_gamma(noisy, form):
    X, y = noisy(200)
    wild = X.copy()
    wild[0, 0] = 999_999
    least = SVCCV().fit(X, y).best_score_ - 0.05
    for rows in (wild, np.column_stack([X, np.full(len(X), 1e6)])):
        assert SVCCV().fit(form(rows), y).best_score_ > least


def test_a_few_stray_targets_do_not_set_the_units_of_the_grids():
    X, y = FRIEDMAN
    model = SVRCV(scoring="neg_mean_absolute_error").fit(X, np.where(np.arange(len(y)) % 25, y, 9_999_999))
    assert model.score(X, y) > -1.5


def test_the_edge_of_a_users_grid_is_named_and_a_default_one_is_passed():
    X = np.random.default_rng(0).random((900, 1))
    y = np.sin(70 * X[:, 0]) > 0
    with pytest.warns(UserWarning, match="best gamma, 100, is the largest") as caught:
        SVCCV([100], [1, 10, 100], search="all").fit(X, y)
    assert caught[0].filename == __file__
    model = SVCCV().fit(X, y)
    assert model.gamma_ > 11 / X.var()
    assert model.best_score_ > 0.9


def test_a_table_of_a_few_repeated_rows_is_told_of_the_folds_that_suit_it():
    X = np.random.default_rng(0).integers(2, size=(400, 3))
    parity = X.sum(axis=1) % 2  # no row can be told from the others
    with pytest.warns(UserWarning, match="8 distinct rows among 400.*StratifiedKFold"):
        SVCCV().fit(X, parity)
    assert SVCCV(cv=StratifiedKFold(5, shuffle=True, random_state=0)).fit(X, parity).score(X, parity) == 1


def test_a_raw_table_is_pointed_to_the_preparer():
    table = load_wine(as_frame=True).frame.assign(cellar="north")
    with pytest.raises(DataError, match=r"'cellar' does not hold numbers.*TablePreparer"):
        SVCCV().fit(table, table["target"])


@pytest.mark.parametrize("dtype", [object, "category", str])
def test_numbers_of_another_dtype_are_not_blamed_for_another_fault(dtype):
    table = load_wine(as_frame=True).frame.astype({"alcohol": dtype})
    with pytest.raises(DataError, match="inconsistent numbers of samples") as caught:
        SVCCV().fit(table, table["target"][1:])
    assert "TablePreparer" not in str(caught.value)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "average_precision"])
def test_a_regression_refuses_a_score_of_probabilities(scoring):
    with pytest.raises(DataError, match="It is for classes"):
        SVRCV(scoring=scoring).fit(*FRIEDMAN)


@pytest.mark.parametrize("search", ["walk", "all"])
def test_threads_give_the_same_bits(search):
    X, y = load_wine(return_X_y=True)
    one, two = (SVCCV(search=search, n_jobs=jobs, probability=True).fit(scale(X), y) for jobs in (1, 2))
    assert np.array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
    assert np.array_equal(one.predict_proba(scale(X)), two.predict_proba(scale(X)))


@pytest.mark.parametrize("points", [0, 3])
def test_the_time_limit_leaves_the_best_model_so_far(noisy, monkeypatch, points):
    evaluate, calls = Tuner.evaluate, itertools.count()

    def late(self, point, seed, budget):
        if next(calls) == points:
            budget.deadline = time.monotonic()
        return evaluate(self, point, seed, budget)

    monkeypatch.setattr(Tuner, "evaluate", late)
    X, y = noisy(1500)
    with pytest.warns(ConvergenceWarning, match=f"scored only {points} settings.*max_time"):
        model = SVCCV(max_time=1000).fit(X, y)
    assert len(pd.DataFrame(model.cv_results_)) == points
    assert np.isnan(model.best_score_) == (points == 0)
    assert model.score(X, y) > 0.85


@pytest.mark.parametrize("search", ["walk", "all"])
@pytest.mark.parametrize("worst", [np.nan, -np.inf])
def test_a_point_without_a_finite_score_ranks_last(noisy, worst, search):
    def scoring(model, X, y):
        return model.score(X, y) if np.ptp(model.predict(X)) else worst

    model = SVCCV([1e-3, 1e6], [0.1], scoring=scoring, search=search).fit(*noisy(100))
    assert model.C_ == 1e6
    assert model.cv_results_["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize("scoring", ["neg_max_error", lambda model, X, y: model.score(X, y)])
def test_a_scorer_that_takes_no_weights_gets_none(scoring):
    with pytest.warns(UserWarning, match="ignore the weights"):
        model = SVRCV(scoring=scoring).fit(*FRIEDMAN, sample_weight=1 + np.arange(300) % 2)
    assert model.best_estimator_.score(*FRIEDMAN) > 0.8


def test_score_matches_labels_by_value_and_drops_rows_without_weight(noisy):
    X, y = noisy(100)
    model = SVCCV(scoring="balanced_accuracy").fit(X, y > 0)
    assert model.score(X, (y > 0).astype(int)) == model.score(X, y > 0) > 0.8
    assert model.score(X, y > 0, sample_weight=y > 0) == pytest.approx(model.predict(X[y > 0]).mean())
    with pytest.raises(DataError, match="cannot be compared"):
        model.score(X, y.astype(str))


def test_too_few_distinct_rows_are_reported_at_the_callers_line():
    with pytest.warns(UserWarning, match="only 4 distinct rows") as caught:
        SVCCV().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert caught[0].filename == __file__


def test_verbose_prints_each_point(noisy, capsys):
    model = SVCCV(verbose=True).fit(*noisy(100))
    printed = "".join(capsys.readouterr())
    assert all(
        f"C={one['C']:.3g}, gamma={one['gamma']:.3g}: 0." in printed for one in model.cv_results_["params"]
    )


@pytest.mark.slow
def test_cache_size_bounds_the_searchs_memory(noisy, monkeypatch):
    run, peaks = Tuner.run, []

    def measured(*arguments, **options):
        tracemalloc.start()
        run(*arguments, **options)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()

    X, y = noisy(3000, 60)
    roomy = SVCCV([1], 2).fit(X, y)
    monkeypatch.setattr(Tuner, "run", measured)
    small = SVCCV([1], 2, cache_size=8, n_jobs=2).fit(X, y)
    assert peaks[0] < 8 + 9  # the whole matrix has 34 MB; the rest is copies of the rows, and vectors
    assert small.best_score_ == pytest.approx(roomy.best_score_, abs=0.01)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_tuned_model_is_saved_with_its_search(tmp_path, form):
    X, y = form(FRIEDMAN[0]), FRIEDMAN[1]
    classifier = SVCCV(np.logspace(0, 2, 3), cv=StratifiedKFold(3), scoring="f1_macro", probability=True)
    for model in (classifier.fit(X, y // 10), SVRCV(kernel="linear").fit(X, y)):
        save_model(model, tmp_path / "model")
        loaded = load_model(tmp_path / "model")
        predict = "predict_proba" if model is classifier else "predict"
        assert np.array_equal(getattr(loaded, predict)(X), getattr(model, predict)(X))
        pd.testing.assert_frame_equal(pd.DataFrame(loaded.cv_results_), pd.DataFrame(model.cv_results_))
        assert (loaded.best_params_, loaded.best_score_, loaded.cv) == (
            model.best_params_,
            model.best_score_,
            model.n_splits_,
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"Cs": [1, -1]}, "Cs"),
        ({"Cs": []}, "Cs"),
        ({"Cs": 1}, "as a count"),
        ({"search": "random"}, "search"),
        ({"cv": 1}, "cv"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": [([0, 1], [999])]}, "cv gives no"),
        ({"cv": iter([])}, "used it up"),
        ({"scoring": "auc"}, "scoring must be"),
        ({"scoring": lambda *_: np.nan}, "undefined"),
        ({"scoring": f1_score}, "make_scorer"),
        ({"scoring": "f1"}, "f1_macro"),
        ({"scoring": "neg_log_loss"}, "needs probabilities"),
        ({"kernel": "linear", "gammas": [1]}, "gammas are for"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(DataError, match=cause):
        SVCCV(**options).fit(*load_wine(return_X_y=True))


@pytest.fixture(scope="module")
def chequerboard():
    X = np.random.default_rng(0).uniform(0, 6, (1200, 2))
    y = np.floor(X).sum(axis=1) % 2
    return X[:600], y[:600], X[600:], y[600:]


def test_a_kernel_object_is_tuned_like_its_name(chequerboard):
    X, y, new, _ = chequerboard
    named, given = SVCCV().fit(X, y), SVCCV(kernel=kernels.RBF()).fit(X, y)
    assert given.best_params_ == named.best_params_
    assert np.array_equal(given.decision_function(new), named.decision_function(new))


@pytest.mark.parametrize("estimator", [SVCCV, SVRCV])
def test_the_laplace_kernel_has_its_gamma_searched(chequerboard, estimator, tmp_path):
    X, y, new, truth = chequerboard
    model = estimator(kernel=kernels.Laplace()).fit(X, y)
    assert len(set(model.cv_results_["param_gamma"])) > 1
    assert np.mean(model.predict(new).round() != truth) < 0.2
    assert model.best_estimator_.kernel == kernels.Laplace(model.gamma_)
    np.testing.assert_allclose(
        clone(model.best_estimator_).fit(X, y).predict(new), model.predict(new), atol=1e-3
    )
    save_model(model, tmp_path / "model")
    assert np.array_equal(load_model(tmp_path / "model").predict(new), model.predict(new))


def test_a_gamma_given_to_the_kernel_stays_unless_gammas_are_given(chequerboard):
    X, y = chequerboard[0][:200], chequerboard[1][:200]
    assert SVCCV(kernel=kernels.RBF(0.01)).fit(X, y).gamma_ == 0.01
    assert SVCCV([10], [0.01, 3, 1e4], kernel=kernels.RBF(0.01)).fit(X, y).gamma_ == 3


def test_a_subclass_of_a_kernel_keeps_its_own_values(noisy):
    class Doubled(kernels.RBF):
        def values(self, pairs):
            return 2 * super().values(pairs)

    X, y = noisy(80)
    expected = SVC(C=2).fit(X, y).decision_function(X)
    np.testing.assert_allclose(SVC(kernel=Doubled()).fit(X, y).decision_function(X), expected, atol=1e-3)


NOISE_SCORERS = {
    "accuracy": 0.62,
    "balanced_accuracy": 0.62,
    "roc_auc": 0.66,
    "average_precision": 0.7,
    "f1": 0.7,
    "f1_macro": 0.62,
    "matthews_corrcoef": 0.25,
    "r2": 0.08,
    "neg_mean_absolute_error": -0.7,
    "neg_root_mean_squared_error": -0.9,
}


@pytest.mark.parametrize("gamma", [0.05, 1, 100])
@pytest.mark.parametrize(("scoring", "most"), NOISE_SCORERS.items())
def test_no_scorer_sees_a_held_out_label(scoring, most, gamma):
    """On noise, up to a gamma at which a row has no neighbours, beside folds that are fitted afresh."""
    rng = np.random.default_rng(1)
    X, is_regression = rng.normal(size=(200, 20)), scoring == "r2" or scoring.startswith("neg")
    y = rng.normal(size=200) if is_regression else np.arange(200) % 2
    folds = list(KFold(5).split(X))
    tuned = SVRCV(epsilons=[0.1]) if is_regression else SVCCV()
    tuned.set_params(Cs=[10], gammas=[gamma], cv=folds, scoring=scoring).fit(X, y)
    assert tuned.best_score_ < most
    if gamma < 1 or scoring in ("roc_auc", "average_precision", "r2"):  # all-or-nothing votes follow a tie
        afresh = cross_val_score(clone(tuned.best_estimator_), X, y, cv=folds, scoring=scoring).mean()
        assert tuned.best_score_ == pytest.approx(afresh, abs=0.06)


def test_the_walk_leaves_moderate_c_only_for_a_clear_gain():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    noisy_Cs = [SVCCV().fit(X, X[:, 0] + 2 * rng.normal(size=300) > 0).C_ for _ in range(8)]
    assert max(noisy_Cs) <= 1000
    assert SVRCV().fit(X, X @ [1, 2, 3, 4, 5] + 0.01 * rng.normal(size=300)).C_ > 5000


def test_f1_asks_which_of_two_words_is_positive(noisy):
    X, y = noisy(60)
    with pytest.raises(DataError, match="pos_label"):
        SVCCV(scoring="f1").fit(X, np.where(y > 0, "fraud", "ok"))


def test_a_splitter_gets_the_frame_and_a_kernel_function_needs_two_arguments(noisy):
    class ByYear:
        def split(self, X, y, groups):
            return [(np.flatnonzero(X["year"] < year), np.flatnonzero(X["year"] == year)) for year in (1, 2)]

    X, y = noisy(60)
    assert SVCCV(cv=ByYear()).fit(pd.DataFrame({"a": X[:, 0], "year": np.arange(60) % 3}), y).n_splits_ == 2
    with pytest.raises(DataError, match="two sets of rows"):
        SVCCV(kernel=lambda X: X @ X.T).fit(X, y)


def test_routed_groups_go_where_scikit_learn_sends_them():
    X, y = make_moons(120, noise=0.3, random_state=0)
    groups = np.arange(120) % 12
    expected = cross_val_score(svm.SVC(), X, y, groups=groups, cv=GroupKFold(3))
    plain = SVCCV(cv=GroupKFold(3)).fit(X, y, groups=groups).best_score_
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(SVC(), X, y, cv=GroupKFold(3), params={"groups": groups}) == pytest.approx(
            expected
        )
        assert make_pipeline(SVCCV(cv=GroupKFold(3))).fit(X, y, groups=groups)[-1].best_score_ == plain


def test_a_very_weak_model_is_still_ranked_rightly():
    X, y = make_classification(800, 10, weights=[0.93], flip_y=0.03, class_sep=0.7, random_state=0)
    folds = {"cv": StratifiedKFold(5), "scoring": "roc_auc"}
    expected = cross_val_score(svm.SVC(C=0.1, gamma=1e-4, tol=1e-7), X, y, **folds).mean()
    assert SVCCV([0.1], [1e-4], **folds).fit(X, y).best_score_ == pytest.approx(expected, abs=0.04)


def test_the_habits_of_a_grid_search_get_no_riddles(recwarn):
    X, y = load_wine(return_X_y=True)
    with pytest.raises(DataError, match="without an estimator"):
        SVCCV(SVC(), {"C": [1, 10]}).fit(X, y)
    SVCCV(gammas=["scale", "auto"]).fit(scale(X) * (1 + 1e-9), y)
    assert not recwarn
