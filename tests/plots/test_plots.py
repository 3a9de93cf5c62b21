import matplotlib as mpl
import numpy as np
import pandas as pd

from xdrift import plots
from xdrift.intervals import Interval
from xdrift.plots import style


def test_a_line_shows_its_estimates_and_limits():
    table = pd.DataFrame({"window": ["W1", "W2"], "estimate": [Interval(2, 1, 4), Interval(5, 3, 6)]})
    (ax,) = plots.lines(table, "window", "fidelity").axes
    assert list(ax.lines[0].get_ydata()) == [2, 5]
    np.testing.assert_array_equal(np.array(ax.collections[0].get_segments())[:, :, 1], [[1, 4], [3, 6]])


def test_names_are_never_read_as_maths_and_the_users_style_is_left_alone():
    before, name = dict(mpl.rcParams), r"_cost $ in $_k $\nonsense$"
    figure = plots.dots(
        pd.DataFrame({"name": [name], "kind": [name], "estimate": [1.0]}), "name", "x", hue="kind"
    )
    assert figure._repr_png_().startswith(b"\x89PNG")
    for label in (figure.axes[0].get_yticklabels()[0], figure.legends[0].get_texts()[0]):
        assert label.get_text() == name and not label.get_parse_math()
    assert dict(mpl.rcParams) == before


def test_colours_do_not_depend_on_order_and_controls_are_grey():
    assert style.colours(["b", "static", "a"]) == style.colours(["a", "b", "static"])
    assert len(set(style.colours(["a", "b", "static"]).values())) == 3
    assert style.colours(["uniform random"])["uniform random"] == style.GREY
