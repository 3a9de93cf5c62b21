import numpy as np
import pandas as pd
import pytest

from tests.plots import drawn
from xdrift import plots
from xdrift.intervals import Interval
from xdrift.plots import style

TWO_METHODS = pd.DataFrame(
    {
        "window": ["W1", "W2"] * 2,
        "method": ["ExIFFI"] * 2 + ["uniform random"] * 2,
        "estimate": [Interval(2, 1, 4), Interval(5, 3, 6), Interval(0.5, 0.2, 0.7), Interval(1, 0.8, 1.1)],
        "paper_seed": [2.5, 4, 0.4, 0.9],
    }
)
LIMITS = [(0.2, 0.7), (0.8, 1.1), (1, 4), (3, 6)]


def test_each_line_has_its_own_label_limits_and_reference_and_a_control_is_grey():
    figure = plots.lines(TWO_METHODS, "window", "fidelity", hue="method", reference=1.5, paper_seed=True)
    (ax,) = figure.axes
    assert [y for _, y in drawn.shown_as(ax, "ExIFFI")] == [2, 5]
    assert [y for _, y in drawn.shown_as(ax, "uniform random")] == [0.5, 1]
    assert drawn.strokes(ax, "y") == LIMITS and drawn.dashed(ax, "y") == [1.5]
    assert drawn.names(ax.xaxis) == ["W1", "W2"]
    assert [y for line in ax.lines if line.get_marker() == "x" for y in line.get_ydata()] == [
        2.5,
        4,
        0.4,
        0.9,
    ]
    greys = {label: drawn.is_grey(line.get_color()) for label, line in drawn.legend(figure).items()}
    assert greys == {"ExIFFI": False, "uniform random": True, "the paper's seed": True}


def test_each_series_of_dots_has_its_own_label_and_limits():
    (ax,) = plots.dots(TWO_METHODS, "window", "fidelity", hue="method").axes
    assert drawn.by_row(ax, "ExIFFI") == {"W1": 2, "W2": 5}
    assert drawn.by_row(ax, "uniform random") == {"W1": 0.5, "W2": 1}
    assert drawn.strokes(ax, "x") == LIMITS


def test_rows_that_share_a_name_stand_side_by_side_and_a_control_is_grey():
    (ax,) = plots.dots(TWO_METHODS, "method", "fidelity").axes
    method, control = ax.lines[:2]
    assert drawn.is_grey(control.get_color()) and not drawn.is_grey(method.get_color())
    assert 0.5 < control.get_ydata()[0] < control.get_ydata()[1] < 1.5


def test_three_verdicts_have_three_marks_that_need_no_colour():
    table = pd.DataFrame({"y": list("pqr"), "estimate": [3, 0, 1], "says": ["unclear", "no", "yes"]})
    figure = plots.dots(table, "y", "x", verdict="says")
    found = {label: drawn.by_row(figure.axes[0], label) for label in drawn.legend(figure)}
    assert found == {"changed": {"r": 1}, "no change": {"q": 0}, "not enough evidence": {"p": 3}}
    assert [drawn.look(line)[:2] for line in drawn.legend(figure).values()] == [
        (style.BLUE, "o"),
        (style.RED, "s"),
        ("#666666", "D"),
    ]


def test_what_runs_off_the_plot_gets_an_arrow_and_no_point_at_the_edge():
    found = [Interval(0.5, 0.1, 7), Interval(-9, -12, -8), Interval(0, -1, 1)]
    (ax,) = plots.dots(pd.DataFrame({"y": list("pqr"), "estimate": found}), "y", "x", reach=1).axes
    marks = {
        (line.get_marker(), x, y) for line in ax.lines[:-1] for x, y in line.get_xydata() if np.isfinite(x)
    }
    assert marks == {("o", 0.5, 0), (">", 1, 0), ("<", -1, 1), ("o", 0, 2)}
    assert np.abs(ax.get_xlim()).max() < 1.2


@pytest.mark.parametrize("steps", [[1, 3, 20], ["W1", "W2", "W3"]])
def test_no_series_intervals_hide_anothers(steps):
    rows = [{"k": step, "method": name, "estimate": Interval(2, 1, 3)} for name in "ab" for step in steps]
    (ax,) = plots.lines(pd.DataFrame(rows), "k", "fidelity", hue="method").axes
    first, second = (np.array(each.get_segments())[:, 0, 0] for each in ax.collections)
    apart_in_points = (second - first) / np.ptp(ax.get_xlim()) * 72 * style.WIDTH
    assert (apart_in_points > 3).all() and (second[:-1] < first[1:]).all()


def test_of_fifty_models_the_static_one_has_a_band_and_the_others_darken_with_time():
    windows = [f"W{i}" for i in range(1, 51)]
    models = ["static", *(f"{window} only" for window in windows)]
    table = pd.MultiIndex.from_product([models, windows], names=["model", "window"]).to_frame(index=False)
    figure = plots.lines(table.assign(estimate=2, low=1, high=4), "window", "fidelity", hue="model")
    (ax,) = figure.axes
    (band,) = ax.collections
    assert set(band.get_paths()[0].vertices[:, 1]) == {1, 4}
    assert list(drawn.legend(figure)) == ["static", "W1 only", "W50 only"] and len(ax.get_xticks()) <= 8
    assert (np.diff([sum(line.get_color()) for line in ax.lines[1:]]) < 0).all()


def test_colours_do_not_depend_on_order():
    assert style.series(["b", "static", "a"]) == style.series(["a", "b", "static"])
    assert len({look["color"] for look in style.series(["a", "b", "static"]).values()}) == 3
