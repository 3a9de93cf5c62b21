import numpy as np
import pandas as pd
import pytest

from tests.plots import drawn
from xdrift import plots
from xdrift.finding import Finding
from xdrift.intervals import Interval
from xdrift.plots import style
from xdrift.studies import score_bands

CUTS = pd.DataFrame(
    {
        "dataset": ["a", "a", "b", "b"],
        "share": [0.5, 1, 0.5, 1],
        "estimate": [Interval(0.3, 0.2, 0.4), Interval(0.2, 0.1, 0.25), Interval(0, -0.01, 0.01), 0.05],
        "outcome": ["yes", "wandering", "no", "unclear"],
    }
)


def test_each_answer_has_its_verdict_and_is_on_its_own_side_of_no_effect():
    findings = [
        Finding("covariate_drift", "yes", "", "", "", "KS", Interval(0.3, 0.2, 0.4)),
        Finding("down", "no", "", "", "", "gap", Interval(-0.01, -0.02, -0.005)),
        Finding("untested", "unclear", "", "", "", "gap"),
    ]
    (ax,) = plots.answers(findings, {"covariate_drift": "Up?", "down": "Down?", "untested": "Else?"}).axes
    rows = [[text.get_text() for text in ax.texts if int(text.get_position()[1]) == row] for row in range(3)]
    assert rows == [
        ["Up?", "KS", "0.30 (0.20 to 0.40)", "yes"],
        ["Down?", "gap", "−1.0% (−2.0% to −0.5%)", "no"],
        ["Else?", "gap", "undefined", "not enough\nevidence"],
    ]
    place = {line.get_marker(): line.get_xdata()[0] for line in ax.lines}
    assert place["s"] < ax.get_xticks()[0] < place["o"] and np.isnan(place["D"])


def test_the_excess_is_marked_by_its_outcome_in_each_of_its_plots():
    wandering = "changed, but may swing back"
    first, second = plots.excess_curves(CUTS).axes
    assert (drawn.shown_as(first, "changed"), drawn.shown_as(first, wandering)) == ([[0.5, 0.3]], [[1, 0.2]])
    assert drawn.shown_as(second, "no change") == [[0.5, 0]] and drawn.shown_as(second, "changed") == []
    assert drawn.strokes(first, "y") == [(0.1, 0.25), (0.2, 0.4)] and drawn.dashed(first, "y") == [0]
    cells = CUTS.assign(
        condition=CUTS["dataset"], kind=list("xyxy"), model="m", verdict=["yes", "yes", "no", "unclear"]
    )
    first, second = plots.crossed(cells).axes
    assert (drawn.by_row(first, "changed"), drawn.by_row(second, "not enough evidence")) == (
        {"a": 0.3},
        {"b": 0.05},
    )
    (ax,) = plots.excess_dots(CUTS, "dataset", "excess").axes
    assert (drawn.by_row(ax, wandering), drawn.by_row(ax, "no change")) == ({"a": 0.2}, {"b": 0})
    assert (ax.patches[0].get_x(), ax.patches[0].get_width()) == (-0.01, 0.02)


def test_a_footnote_leaves_the_name_of_the_axis():
    figure = plots.excess_curves(CUTS)
    style.footnote(figure, "Run with another detector.")
    assert figure.get_supxlabel().splitlines() == [
        "the end date, as a share of the table's rows",
        "Run with another detector.",
    ]


def test_a_claim_is_held_against_its_own_null():
    parts = pd.DataFrame({"dataset": ["a", "b"], "estimate": [3, 0.5], "verdict": ["yes", "no"]})
    parts = parts.assign(title="ratio", spec=".1f", published="12", null=1, margin=0.1)
    (ax,) = plots.claim(parts, {"yes": "holds", "no": "fails"}).axes
    assert (drawn.by_row(ax, "holds"), drawn.by_row(ax, "fails")) == ({"a": 3}, {"b": 0.5})
    assert drawn.dashed(ax, "x") == [1] and ax.get_xlabel() == "published: 12"


def test_each_quantity_of_a_claim_has_its_own_null_margin_and_units():
    parts = pd.DataFrame(
        {"title": ["ratio", "gap"], "spec": [".1f", ".0%"], "published": ["12", ""], "null": [1, 0.05]}
    )
    parts = parts.assign(margin=[0.5, 0], dataset="a", estimate=2.0, verdict="yes")
    first, second = plots.claim(parts, {}).axes
    assert (first.get_title(), first.get_xlabel(), second.get_xlabel()) == ("ratio", "published: 12", "")
    assert (drawn.dashed(first, "x"), drawn.dashed(second, "x")) == ([1], [0.05])
    assert (first.patches[0].get_x(), first.patches[0].get_width()) == (0.5, 1) and not second.patches
    assert second.xaxis.get_major_formatter()(-0.25) == "−25%" and "%" not in drawn.names(first.xaxis)[0]


def test_scores_are_placed_against_their_own_bands():
    table = pd.DataFrame({"feature": ["in", "edge", "low", "far", "unused"], "S": [15, 0.3, 0.5, 9, 1]})
    table[["S low", "S high"]] = [[10, 30], [0.1, 0.3], [1, 2], [0, 1], [1, 1]]
    (ax,) = plots.bands(table).axes
    assert drawn.by_row(ax, "inside") == pytest.approx({"in": -0.5, "edge": 1, "unused": 0})
    assert (drawn.by_row(ax, "outside"), drawn.by_row(ax, "far outside")) == ({"low": -2}, {"far": 4})
    assert [text.get_text() for text in ax.texts] == ["15", "0.300", "0.500", "9.000", "1.000"]


@pytest.mark.parametrize("seed", range(3))
def test_of_hundreds_of_features_the_bands_show_a_few_and_all_that_the_text_names(seed):
    rng = np.random.default_rng(seed)
    features = [f"f{i}" for i in range(300)]
    usual = rng.normal(scale=9, size=(300, 2))
    observed, *reruns = (
        pd.DataFrame(usual + rng.normal(size=(300, 2)), features, [score_bands.S, score_bands.DRIFT])
        for _ in range(20)
    )
    banded = score_bands.with_bands(observed, reruns)
    banded.p_values[score_bands.SLOW] = 0.01
    said = score_bands.band_sentence(banded) + "".join(each.sentence for each in score_bands.findings(banded))
    named = {name for name in features if f"`{name}`" in said}
    shown = drawn.names(plots.bands(banded.table).axes[0].yaxis)
    assert len(named) > 9 and named <= set(shown)
    assert shown[:10] == features[:10] and len(shown) <= 34
