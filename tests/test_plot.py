import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from svmcurves import SVCCV, SVRCV, DataError, Task, compare, forecast, labels, learning_curve, plot, simulate


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_a_curve_is_drawn_in_order_on_the_given_axes(ax):
    task = Task.polynomial(6)
    theory, sweep = learning_curve(task, [5, 1]), simulate(task, [1, 5], trials=3)
    assert plot.curve(theory, sweep, quantity="norm_2", ax=ax, label="$^$ a month") is ax
    assert ax.lines[0].get_ydata().tolist() == theory["norm_2"][::-1].tolist()
    assert ax.containers[0].lines[0].get_ydata().tolist() == sweep.summary()["norm_2"].tolist()
    ax.legend()
    ax.figure.draw_without_rendering()  # the label would not parse as mathematics
    with pytest.raises(DataError, match="no column 'speed'"):
        plot.curve(theory, quantity="speed", ax=ax)


def test_a_quantity_that_the_task_lacks_is_named(ax):
    curve = learning_curve(Task.mixture([0.1], [1], [10]), [1, 2], learner="hinge", C=1)
    with pytest.warns(UserWarning, match="no 'overlap'"):
        plot.curve(curve, quantity="overlap", ax=ax)


def test_a_forecast_shows_its_points_and_its_target(ax, noisy):
    result = forecast(*noisy(60), [500], target_error=0.1)
    drawn = {line.get_label(): list(line.get_ydata()) for line in plot.forecast(result, ax=ax).lines}
    assert drawn["Target"] == [10, 10]
    assert drawn["Measured on the pilot"][-1] == pytest.approx(100 * result.pilot_error)
    assert drawn["Forecast"][-1] > 0


def test_a_comparison_is_a_line_and_symbols_in_the_callers_style(ax):
    table = compare(Task.polynomial(10), [1, 5], trials=3)
    plot.curve(table, ax=ax, label=r"$\gamma = 1$", lw=3, ls=":", markersize=9, xscale="log", yscale="log")
    line, symbols = ax.lines[0], ax.containers[0].lines[0]
    assert line.get_ydata().tolist() == table["error_theory"].tolist()
    assert symbols.get_ydata().tolist() == table["error"].tolist()
    assert (line.get_linewidth(), line.get_linestyle(), symbols.get_markersize()) == (3, ":", 9)
    assert (symbols.get_linestyle(), ax.get_xscale(), ax.get_yscale()) == ("None", "log", "log")
    assert ax.get_legend_handles_labels()[1] == [r"$\gamma = 1$"]
    plot.curve(table.rename(columns={"margin": "$^$"})[["alpha", "$^$"]], quantity="$^$", ax=ax)
    ax.figure.draw_without_rendering()  # a column's name stays text


@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_shows_each_score_in_its_cell_and_frames_the_best(ax, noisy):
    model = SVCCV([0.1, 1, 10], [0.01, 0.3], search="all").fit(*noisy(200))
    cells = plot.search(model, ax=ax).images[0].get_array()
    assert cells.T.ravel().tolist() == model.cv_results_["mean_test_score"].tolist()
    column, row = ax.patches[0].get_center()
    assert cells[round(row), round(column)] == model.best_score_
    linear = plot.search(make_pipeline(SVRCV(kernel="linear")).fit(*noisy(50)), ax=Figure().add_subplot())
    assert len(linear.images[0].get_array()) == 1
    with pytest.raises(DataError, match="fitted SVCCV"):
        plot.search(SVCCV())


@pytest.mark.filterwarnings("ignore:.*trials failed")
def test_a_mean_over_a_few_survivors_is_drawn_apart(ax):
    sweep = simulate(Task.from_spectrum([1], [1], [10], label_flip=0.5), alpha=[1, 2], trials=10, n_jobs=1)
    survivors = sweep.summary()["trials"][1]
    plot.curve(simulation=sweep, ax=ax)
    assert [(line.get_xdata().tolist(), line.get_marker()) for line in ax.lines] == [([1], "o"), ([2], "x")]
    assert [text.get_text() for text in ax.texts] == [f"{survivors} of 10"]


def test_the_legend_keeps_the_calls_order_and_the_axis_fits_all_that_it_holds(ax):
    options = {"alpha": [3, 10], "learner": "square", "C": 0.1}
    task = Task.polynomial(12).with_labels(labels.Real(0.2))
    curve = learning_curve(task, **options)
    plot.curve(curve, simulate(task, trials=3, n_jobs=1, **options), ax=ax, label="test")
    assert ax.get_ylabel() == "Test mean squared error"
    plot.curve(curve, quantity="train_mse", ax=ax, label="train")
    assert [text.get_text() for text in ax.legend().get_texts()] == ["test", "train"]
    assert ax.get_ylabel() == "Mean squared error"
