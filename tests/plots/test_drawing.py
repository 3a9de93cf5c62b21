import base64
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from xdrift import plots
from xdrift.finding import Finding
from xdrift.intervals import Interval
from xdrift.plots import drawing, style
from xdrift.studies.summary import QUESTIONS


def test_names_are_never_read_as_maths_and_the_users_style_is_left_alone():
    before, name = dict(mpl.rcParams), r"_cost $ in $_k $\nonsense$"
    figure = plots.dots(
        pd.DataFrame({"name": [name], "kind": [name], "estimate": [1.0]}), "name", "x", hue="kind"
    )
    assert figure._repr_png_().startswith(b"\x89PNG")
    for label in (figure.axes[0].get_yticklabels()[0], figure.legends[0].get_texts()[0]):
        assert label.get_text() == name and not label.get_parse_math()
    assert dict(mpl.rcParams) == before


def pictures(figure):
    """The text of each SVG in a figure's HTML, the phone's first, and each one's width in points."""
    html = drawing.bundle(figure, "A caption", "A description")["text/html"]
    found = re.findall(r"svg\+xml;base64,([^\"]+)", html)
    roots = [ElementTree.fromstring(base64.b64decode(each)) for each in found]
    return [([t.text for t in r.findall(".//{*}text")], float(r.get("width")[:-2])) for r in roots]


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:matplotlib._fontconfig_pattern")
def test_names_in_any_script_are_left_as_text_for_the_browser():
    figure = plots.dots(
        pd.DataFrame({"name": ["金额", "<b>テスト\x07"], "estimate": [2.0, 1.0]}), "name", "x"
    )
    assert all({"金额", "<b>テスト"} <= set(texts) for texts, _ in pictures(figure))
    assert "image/png" not in drawing.bundle(figure, "", "") and "金额" in figure._repr_svg_()


def test_a_phone_gets_stacked_panels_with_their_labels_unless_they_would_collide():
    table = pd.DataFrame({"data": ["p", "q"] * 2, "claim": list("AABB"), "estimate": [1.0, 2, 3, 4]})
    (narrow, width), (wide, full_width) = pictures(plots.dots(table, "data", "x", panel="claim"))
    assert (narrow.count("p"), wide.count("p"), full_width) == (2, 1, pytest.approx(72 * style.WIDTH))
    assert 10 * 358 / width > 12  # pixels of a 10-point label, in the text column of a phone
    figure, (ax,) = style.panels(1, 3)
    ax.set_xticks(range(8), ["a long name"] * 8)
    assert len(pictures(figure)) == 1


def test_the_oblique_cut_fits_a_phone():
    points = pd.DataFrame({"flow": [-2, -1, 1, 2, 1], "pressure": [-2, -1, 1, 2, -1]}, index=list("ABCDE"))
    assert len(pictures(plots.oblique_cut(points, np.array([0.8, -0.6]), 1.0))) == 2


def test_the_answers_fit_a_phone():
    found = Interval(-0.11, -0.452, 0.355)
    findings = [
        Finding(name, "unclear", "", "", "", "change in the probability of a positive", found)
        for name in QUESTIONS
    ]
    shown = [" ".join(texts) for texts, _ in pictures(plots.answers(findings, QUESTIONS))]
    assert len(shown) == 2 and all(question in text for question in QUESTIONS.values() for text in shown)
