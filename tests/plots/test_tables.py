import re

import pandas as pd

from xdrift.intervals import Interval
from xdrift.plots.tables import as_html, as_latex


def cells(html):
    return re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", html)


def test_a_table_shows_intervals_and_verdicts_in_words_and_a_users_text_as_it_is():
    table = pd.DataFrame(
        {
            "<b>{0}": ["unclear", "a\n<i>{{ 1 }}"],
            "says": ["yes", "unclear"],
            "estimate": [Interval(0.5, 0.25, 0.75), 1.0],
        }
    )
    html = as_html(table, "<script>", formats=".0%")
    assert cells(html) == [
        *["&lt;b&gt;{0}", "says", "estimate (95% interval)"],
        *["unclear", "yes", '50% <small class="xd-limits">(25% to 75%)</small>'],
        *["a<br>&lt;i&gt;{{ 1 }}", "not enough evidence", "100%"],
    ]
    assert "<script>" not in html and html == as_html(table, "<script>", formats=".0%")


def test_columns_whose_headers_read_alike_are_both_shown():
    table = pd.DataFrame({"a_b": [-1.5], "a b": ["x-y"]})
    assert cells(as_html(table)) == ["a b", "a b", "-1.5", "x-y"]
    assert "a b & a b \\\\" in as_latex(table) and "$-$1.5 & x-y \\\\" in as_latex(table)
