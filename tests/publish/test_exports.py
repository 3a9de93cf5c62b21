"""Figures and tables for a paper."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from tests.publish import latex
from xdrift import plots
from xdrift.errors import InputError
from xdrift.intervals import Interval
from xdrift.publish.exports import Exports
from xdrift.publish.page import Page

NAMES = ["50% a_b & c\\d", "[x] {y} $z$ #1", "<a>|~^ --", "=1+1"]
TABLE = pd.DataFrame(
    {
        "feature": NAMES,
        "estimate": [Interval(0.123456, 0.1, 0.2)] * 4,
        "50% & c\\d {e}": [Interval(1, 0, 2)] * 4,
        "verdict": ["yes", "no", "unclear", "yes"],
    }
)


def closed(folder):
    """Exports that write each file at once."""
    exports = Exports(folder, {})
    exports.close()
    return exports


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_csv_has_plain_numbers_and_latex_has_each_interval_beside_its_estimate(tmp_path):
    closed(tmp_path).table("gaps", TABLE, "A caption")
    table = pd.read_csv(tmp_path / "gaps.csv")
    assert table.loc[0, ["estimate", "low", "high"]].tolist() == [0.123456, 0.1, 0.2]
    assert table.iloc[0, 2:5].tolist() == [1, 0, 2] and table["feature"][3] == "'=1+1"
    closed(tmp_path).table("gaps", TABLE.iloc[:, 1:], "A caption")
    tabular = (tmp_path / "gaps.tex").read_text()
    assert "0.123 (0.1 to 0.2) & 1 (0 to 2) & not enough evidence" in tabular
    assert "estimate (95\\% interval)" in tabular


@latex.needed
def test_latex_compiles_them_and_names_stay_text(tmp_path):
    exports = closed(tmp_path / "paper/01_one")
    exports.table("gaps", TABLE, "50% of a caption\n\\nonsense")
    exports.figure("gaps", plots.dots(TABLE, "feature", "gap"), "A gap of 5% in a_b & {c}.")
    text = latex.compiled(tmp_path)
    assert all(text.count(part) >= 2 for part in ("50%", "& c\\d", "[x] {y} $z$ #1", "=1+1"))
    assert "Figure 1: A gap of 5% in a b & {c}." in text.replace("_", " ")


def awkward_table(seed):
    """Up to 40 columns and 200 rows of numbers, intervals and text, with the widest letters and the longest words."""
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([1, 12, 200])

    def words():
        letters = list(rng.choice(["WM@%", "mw", "abdeg0123", "rst-_", "Ordinary words, 5 of them "]))
        return "".join(rng.choice(letters, rng.choice([3, 20, 60, 400])))

    def column():
        numbers = rng.normal(size=n_rows) * 10.0 ** rng.integers(-6, 20)
        kinds = [numbers, [Interval(x, x - 1, x + 1) for x in numbers], [words() for _ in numbers]]
        return kinds[rng.integers(3)]

    return pd.DataFrame({f"{words()}{place}": column() for place in range(rng.choice([1, 2, 7, 40]))})


@latex.needed
@pytest.mark.parametrize("points", [10, 12])
def test_any_table_fits_a_page(tmp_path, points):
    exports = closed(tmp_path)
    for seed in range(30):
        exports.table(f"table{seed}", awkward_table(seed), note="Simulated data.")
    assert latex.compiled(tmp_path, points).count("Simulated data.") == 30


def test_a_large_table_is_cut_in_latex_and_whole_in_csv(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1108, 18))).add_prefix("measure ")
    closed(tmp_path).table("large", table)
    tabulars = (tmp_path / "large.tex").read_text()
    lines = [line for line in tabulars.splitlines() if line.endswith("\\\\")]
    assert len(lines) <= 40 and max(line.count("&") for line in lines) < 9
    n_columns = len(set(re.findall(r"measure \d+", tabulars)))
    assert n_columns > 9 and re.search(rf"The first \d+ of 1,108 rows, and {n_columns} of 18", tabulars)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "large.csv"), table, rtol=1e-12, atol=0)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
@pytest.mark.parametrize(
    ("read", "is_control", "mark"),
    [
        (Page.periods, False, "Simulated data: bipolar."),
        (lambda page: page.tables(simulated=True), False, "Simulated data: bipolar."),
        (Page.tables, True, "Simulated data."),
        (Page.tables, False, None),
    ],
)
def test_an_export_says_if_its_data_is_simulated(tmp_path, inputs, read, is_control, mark):
    tables = {"dataset": "bipolar", "datasets": [str(inputs / "clean.csv"), "bipolar"]}
    page = Page("mine", {"export_dir": str(tmp_path), **tables})
    read(page)
    page.figure("gaps", plots.dots(TABLE, "feature", "gap"), "Gaps.", alt="", simulated=is_control)
    page.store("gaps", TABLE, simulated=is_control)
    page.close()
    in_figure = subprocess.check_output(["pdftotext", tmp_path / "mine/gaps.pdf", "-"], text=True)
    for content in (in_figure, (tmp_path / "mine/gaps.tex").read_text()):
        assert mark in content if mark else "Simulated" not in content


def test_an_empty_table_keeps_its_header(tmp_path):
    closed(tmp_path).table("gaps", TABLE.head(0), "")
    assert "feature &" in (tmp_path / "gaps.tex").read_text()


def test_a_figure_has_its_caption_beside_it_and_its_fonts_embedded_as_truetype(tmp_path):
    closed(tmp_path).figure("gaps", plots.dots(TABLE, "feature", "gap"), "Under 5%.")
    assert "\\caption{Under 5\\%.}" in (tmp_path / "gaps-figure.tex").read_text()
    content = (tmp_path / "gaps.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content


def test_a_negative_number_beside_text_is_a_plain_number(tmp_path):
    closed(tmp_path).table(
        "fills", pd.DataFrame({"fill": [-1.5, "-2e-05", "-1,200", "-3%", "-2+3", "none"]}), ""
    )
    assert pd.read_csv(tmp_path / "fills.csv")["fill"].tolist() == [
        "-1.5",
        "-2e-05",
        "-1,200",
        "-3%",
        "'-2+3",
        "none",
    ]


def test_the_last_runs_files_stay_until_the_next_is_closed_and_then_none_lingers(tmp_path):
    first = closed(tmp_path)
    first.table("gaps", TABLE, "")
    first.table("paths", TABLE, "")
    (tmp_path / "notes.tex").write_text("mine")
    before = contents(tmp_path)
    second = Exports(tmp_path, {"decay": 0.7})
    second.table("gaps", TABLE.head(1), "")
    assert contents(tmp_path) == before
    second.close()
    assert set(contents(tmp_path)) == {"gaps.csv", "gaps.tex", "manifest.json", "notes.tex"}
    assert len(pd.read_csv(tmp_path / "gaps.csv")) == 1


@pytest.mark.parametrize("name", ["gaps.tex", "notes.tex", "manifest.json"])
def test_a_file_that_the_user_wrote_during_the_run_stops_all_of_it(tmp_path, name):
    closed(tmp_path).table("gaps", TABLE, "")
    second = Exports(tmp_path, {})
    second.table("notes", TABLE, "")
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} was edited, or"):
        second.close()
    assert contents(tmp_path) == before


def test_an_edited_file_is_named_before_the_run_starts(tmp_path):
    closed(tmp_path).table("gaps", TABLE, "")
    (tmp_path / "gaps.tex").write_text("edited")
    with pytest.raises(InputError, match="gaps.tex was edited"):
        Exports(tmp_path, {})


@pytest.mark.parametrize(
    ("last_call", "exported"),
    [
        (lambda page: page.end("It needs a label."), "new.csv"),
        (lambda page: page.close(), "new.csv"),
        (lambda page: page.say("A run that fails after this has not ended."), "old.csv"),
        (lambda page: page.dataset("rocket-league"), "old.csv"),
    ],
)
def test_a_page_exports_at_its_end_but_not_for_want_of_its_data(tmp_path, monkeypatch, last_call, exported):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path / "no data"))
    monkeypatch.setenv("XDRIFT_OFFLINE", "1")
    closed(tmp_path / "mine").table("old", TABLE, "")
    page = Page("mine", {"export_dir": str(tmp_path)})
    page.store("new", TABLE)
    last_call(page)
    assert [path.name for path in tmp_path.glob("mine/*.csv")] == [exported]
