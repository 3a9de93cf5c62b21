import pandas as pd
from matplotlib.colors import to_hex

from tests.plots import drawn
from xdrift import plots
from xdrift.intervals import Interval

METHODS = pd.DataFrame(
    {
        "learner": ["forest", "forest", "booster"],
        "explainer": ["ExIFFI", "DIFFI", "SHAP"],
        "method": list("abc"),
        "dataset": "rain",
        "estimate": [0.21, -0.04, 0.0],
    }
)


def tiles(ax):
    """What the legend says of the colour of each tile."""
    meaning = {
        (to_hex(each.get_edgecolor()), each.get_fill()): label
        for label, each in drawn.legend(ax.figure).items()
    }
    return [meaning[to_hex(tile.get_edgecolor()), tile.get_fill()] for tile in ax.patches[len(meaning) :]]


def test_a_grid_has_a_row_for_each_model_and_outlines_the_cells_that_look_ahead():
    table = pd.DataFrame(
        {
            "model": ["static", "static", "W1 only", "W1 only"],
            "window": ["W1", "W2"] * 2,
            "estimate": [0.1, 0.2, 0.3, None],
            "look_ahead": [False, False, True, False],
        }
    )
    (ax,) = plots.grids(table.assign(measure="F1")).axes
    assert drawn.cells(ax, ax.yaxis) == {
        ("static", "W1"): "0.10",
        ("static", "W2"): "0.20",
        ("W1 only", "W1"): "0.30",
        ("W1 only", "W2"): "n/a",
    }
    outline = ax.patches[0].get_path()
    middles = [(0.5, 0.5), (1.5, 0.5), (0.5, 1.5), (1.5, 1.5)]
    assert list(outline.contains_points(middles)) == list(table["look_ahead"])


def test_a_monitors_rate_stands_under_its_scenario_in_the_colour_of_its_role():
    roles = ["should stay silent", "should fire", "may stay silent"]
    rates = pd.DataFrame({"monitor": ["KS", "KS", "gap"], "scenario": ["none", "sudden", "sudden"]})
    (ax,) = plots.firing(rates.assign(estimate=[0.05, 1, 0.5], role=roles)).axes
    assert drawn.cells(ax, ax.yaxis) == {
        ("KS", "none"): "5",
        ("KS", "sudden"): "100",
        ("gap", "sudden"): "50",
    }
    assert tiles(ax) == roles


def test_a_methods_excess_has_the_colour_of_its_outcome_and_is_bold_if_clear():
    changes = METHODS.assign(outcome=["yes", "unclear", "no"], clear=[True, False, False])
    (ax,) = plots.excess_grid(changes).axes
    assert drawn.cells(ax, ax.yaxis) == {
        ("ExIFFI", "rain"): "21",
        ("DIFFI", "rain"): "−4",
        ("SHAP", "rain"): "0",
    }
    assert tiles(ax) == ["changed", "not enough evidence", "no change"]
    assert [text.get_weight() for text in ax.texts] == ["bold", "normal", "normal"]


def test_a_methods_mean_stands_over_its_datasets_under_its_learner():
    means = pd.DataFrame(
        {"method": list("cab"), "estimate": [Interval(3, 2, 4), 1.5, 2], "floor": [1, 0.5, 0.7]}
    )
    table = METHODS.assign(estimate=[1.1, 2.2, 3.3], panel="")
    (ax,) = plots.by_method(table, means.assign(panel=""), "ratio", ratios=True).axes
    assert drawn.names(ax.yaxis) == ["forest with", "ExIFFI", "DIFFI", "booster with", "SHAP"]
    assert drawn.by_row(ax, "mean, with 95% interval") == {"ExIFFI": 1.5, "DIFFI": 2, "SHAP": 3}
    assert drawn.by_row(ax, "one dataset") == {"ExIFFI": 1.1, "DIFFI": 2.2, "SHAP": 3.3}
    assert drawn.by_row(ax, "constant explanation") == {"ExIFFI": 0.5, "DIFFI": 0.7, "SHAP": 1}
    assert drawn.strokes(ax, "x") == [(2, 4)] and drawn.dashed(ax, "x") == [1]


def test_the_chosen_candidate_is_ringed():
    table = pd.DataFrame({"moved": [0, 0.1, 0.3], "loss": [5, 4, 3.9]}, ["keep", "extend", "fresh"])
    (ax,) = plots.candidates(table, table.assign(depth=2), "extend", "log loss", (3.9, 4.1)).axes
    assert drawn.shown_as(ax, "chosen") == drawn.shown_as(ax, "extend") == [[0.1, 4]]
    assert drawn.shown_as(ax, "fresh") == [[0.3, 3.9]] and ax.patches[0].get_y() == 3.9
