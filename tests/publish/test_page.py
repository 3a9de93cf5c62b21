"""What a chapter's `Page` does to the notebook that it runs in."""

import json
import shutil
import sys

import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import xdrift as xd
from tests.publish.outputs import markdown_of
from xdrift.errors import InputError
from xdrift.publish import render, results, sources
from xdrift.replacing import checksum

PARAMETERS = """# Parameters
dataset = "flights"
n_rows = 50000
n_trees = 300
test_effort = "default"
strict = False
"""
SEVERAL = '# Parameters\ndatasets = []\nn_windows = 2\ndetector = "isolation-forest"\n'
START = 'from xdrift.publish.page import Page\npage = Page("01_one", globals())'
QUICK = (sources.root() / "notebooks/profiles/quick.yml").read_text()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run cells after the parameters cell of a small chapter. Gives what they show, and their variables."""
    shutil.copytree(sources.root() / "notebooks/profiles", tmp_path / "notebooks/profiles")
    monkeypatch.setattr(sources, "root", lambda: tmp_path)
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    main, shell = sys.modules["__main__"], InteractiveShell.instance()

    def cells(*code, parameters=PARAMETERS, declared=PARAMETERS):
        (tmp_path / "notebooks/01_one.py").write_text(
            f'# %% tags=["parameters"]\n{declared}\n# %%\nother = 1\n'
        )
        with capture_output() as shown:
            for cell in (parameters, START, *code):
                shell.run_cell(cell, store_history=True).raise_error()
        shown.prose = [prose for prose in markdown_of(shown) if prose]
        return shown, shell.user_ns

    yield cells
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


COMMENTS = [f"page.comment({words!r}, only_if={words == 'true'})" for words in ("stale", "true", "stale too")]


@pytest.mark.parametrize(
    ("change", "prose", "stale"),
    [
        ("", ["true"], ["stale", "stale too"]),
        ("strict = 'true'; n_trees = '300'", ["true"], ["stale", "stale too"]),
        ("n_trees = 400", ["true"], []),
        ("dataset = 'mine.csv'", [], []),
    ],
)
def test_commentary_is_for_the_default_data_and_goes_stale_only_at_the_defaults(run, change, prose, stale):
    shown, _ = run(*COMMENTS, parameters=PARAMETERS + change)
    pieces = [each.metadata.get("xdrift", {}) for each in shown.outputs]
    assert shown.prose == prose and [piece["stale"] for piece in pieces if "stale" in piece] == stale


def test_a_build_lists_every_stale_paragraph(run, monkeypatch, capsys):
    outputs = [{"metadata": each.metadata} for each in run(*COMMENTS)[0].outputs]
    pages = {"notebooks/01_one": {"cells": [{"outputs": outputs}]}}
    with pytest.raises(InputError, match="01_one: stale\n  01_one: stale too\n"):
        render.render(pages, sources.root(), processes=None)
    monkeypatch.setenv("XDRIFT_GUARDS", "print")
    render._refuse_stale_commentary(
        [("01_one", piece) for piece in results.pieces(pages["notebooks/01_one"])]
    )
    assert "stale too" in capsys.readouterr().out


def test_only_the_chapters_own_parameters_are_checked(run):
    _, variables = run(parameters=PARAMETERS + "history = []; n_trees = '7'")
    assert (variables["history"], variables["n_trees"]) == ([], 7)
    assert "history" not in variables["page"].parameters
    with pytest.raises(InputError, match="n_trees is 'many'"):
        run(parameters=PARAMETERS + "n_trees = 'many'")


def test_a_run_with_less_effort_names_the_settings_that_it_has(run):
    shown, variables = run(parameters=PARAMETERS + QUICK.replace(": ", " = "))
    (note,) = shown.prose
    assert (
        "partial" in note
        and "`n_trees = 50` and `test_effort = quick`." in note
        and variables["page"].partial
    )
    assert not run(parameters=PARAMETERS + "n_trees = 301; test_effort = 'paper'")[0].prose


def test_a_page_with_nothing_to_say_at_its_top_shows_nothing_there(run):
    shown, _ = run()
    assert shown.outputs and not any(any(output.data.values()) for output in shown.outputs)


def test_the_answer_takes_its_place_at_the_top_and_a_later_one_replaces_it(run):
    shown, _ = run(
        "periods = page.periods()",
        "page.say('The lesson.')",
        "page.answer('First.')",
        "page.answer('Second.', 'More.')",
        parameters=PARAMETERS + "dataset = 'bipolar'",
    )
    opening, lesson = shown.prose
    assert opening.startswith("**Simulated data:**") and opening.endswith("features.\n\nSecond.\n\nMore.")
    assert lesson == "The lesson."


@pytest.mark.parametrize(
    ("declared", "given", "remedy"),
    [
        (SEVERAL, "dataset = 'mine.csv'", "an entry of datasets"),
        (SEVERAL, "dataset = 'flights'", "an entry of datasets"),
        (SEVERAL, "time_column = 'date'", "an entry of datasets"),
        (SEVERAL, "label_column = 'fraud'", "an entry of datasets"),
        (PARAMETERS, "datasets = 'a.csv,b.csv'", "Give that as dataset"),
        (PARAMETERS, "detector = 'eif'", "methods are fixed"),
        ("# Parameters\nseed = 42", "dataset = 'mine.csv'", "data of its own"),
    ],
)
def test_a_table_or_a_method_that_would_not_be_used_is_refused(run, declared, given, remedy):
    with pytest.raises(InputError, match=f"01_one would not use {given.split()[0]}.*{remedy}"):
        run(parameters=f"# Parameters\n{given}", declared=declared)


def test_a_students_own_variable_is_not_taken_for_a_parameter(run):
    assert run("detector = 'mine'", START, "page.say('on')")[0].prose == ["on"]


def test_a_study_gets_every_parameter_that_it_takes_or_is_not_run(run):
    studies = ["def one(table, *, n_trees=1, other=2): return n_trees, other", "def two(*, decay=0.7): pass"]
    shown, variables = run(*studies, "found = page.run(one, None)", parameters=PARAMETERS + "n_trees = '400'")
    assert variables["found"] == (400, 2)
    with pytest.raises(InputError, match="two takes decay. Declare"):
        run(*studies, "page.run(two)")
    shown, _ = run(
        *studies, "page.run(two, decay=1)", parameters="# Parameters\ndetector = 'eif'", declared=SEVERAL
    )
    assert "uses the detector `eif`" in shown.prose[0] and "not the detector `eif`" in shown.prose[1]


@pytest.fixture
def read(run, inputs, tmp_path, monkeypatch):
    """Read some `datasets` in a folder with two files of one name."""
    monkeypatch.chdir(tmp_path)
    for folder, name in {"2023": "day-first", "2024": "stray-text"}.items():
        (tmp_path / folder).mkdir()
        shutil.copy(inputs / f"{name}.csv", tmp_path / folder / "rows.csv")

    def tables(datasets, *code, options=""):
        given = f"{SEVERAL}datasets = {datasets!r}"
        shown, variables = run(f"tables = page.tables({options})", *code, parameters=given, declared=SEVERAL)
        return shown, variables["tables"]

    return tables


def test_each_table_is_read_with_its_own_options_and_accounted_for(read, tmp_path):
    first = {"source": "2023/rows.csv", "time": "date", "label": "fraud", "drop": ["age"]}
    shown, tables = read(
        [first, "2024/rows.csv", "2023", "bipolar"],
        "import pandas as pd; page.store('n', pd.DataFrame({'n': [1]}))",
    )
    assert (
        list(tables)
        == [each.data.name for each in tables.values()]
        == ["2023/rows.csv", "2024/rows.csv", "2023"]
    )
    assert [("age" in each.features, each.has_labels) for each in tables.values()] == [
        (False, True),
        (True, False),
        (True, False),
    ]
    one, two, _ = shown.prose[0].split("\n\n")
    assert all(
        part in one for part in ("5 features", "order of `date`", "label is `fraud`", "Not used: `age`")
    )
    assert "No label was named" in two and "counted as missing" in two
    assert "cannot use `bipolar`. It is simulated" in shown.prose[1]

    path = saved(shown, tmp_path / "a.ipynb")
    other = saved(read("2023", "page.store('n', pd.DataFrame({'n': [2]}))")[0], tmp_path / "b.ipynb")
    stacked = xd.load_results([path, other], "n")
    manifest = stacked.attrs["manifests"][str(path)]
    assert stacked["n"].tolist() == [1, 2] and stacked["datasets"][1] == "2023"
    assert manifest["parameters"]["datasets"][0] == first
    assert manifest["data"]["2024/rows.csv"] == {"rows.csv": checksum(tmp_path / "2024/rows.csv")}


def test_a_chosen_table_whose_files_are_missing_is_named_and_the_others_go_on(read):
    shown, tables = read(["ieee-cis", "2024/rows.csv"])
    assert list(tables) == ["rows.csv"] and "`ieee-cis` is not at hand" in shown.prose[0]


def test_one_file_with_two_labels_is_two_tables(read):
    _, tables = read([{"source": "2023/rows.csv", "label": label} for label in ("fraud", "amount")])
    assert {name: each.numeric_label for name, each in tables.items()} == {
        "rows.csv (1)": False,
        "rows.csv (2)": True,
    }


def test_a_chapter_with_no_table_left_ends_with_each_ones_reason(read):
    entries = ["2024/rows.csv", {"source": "2023", "label": "fraud"}]
    later = ["page.say('on')", "page.leave_out({'2023': 'It is too short.'})", "page.say('not reached')"]
    shown, tables = read(entries, *later, options="needs_labels=True")
    assert list(tables) == ["2023"] and "cannot use `rows.csv`. It needs a label" in shown.prose[1]
    assert shown.prose[2] == "on" and len(shown.prose) == 4
    assert shown.prose[3].startswith(
        "**The chapter ends here.** The chapter cannot use `2023`. It is too short."
    )


def test_after_an_early_end_only_the_cells_that_need_the_data_are_passed_over(run):
    shown, variables = run(
        "shots = page.dataset('rocket-league')",
        "size = len(shots.X)",
        "def half(): return size / 2",
        "page.say(str(half()))",
        "mine = [size for size in range(3)]",
        "shots = 2",
        "twice = 2 * shots",
    )
    assert "Not computed" in shown.prose[0] and len(shown.prose) == 1 and not shown.stdout
    assert (variables["mine"], variables["twice"]) == ([0, 1, 2], 4)
    assert run("page.say('again')")[0].prose == ["again"]


def test_plain_results_are_short_and_their_names_stay_text(run):
    shown, _ = run(
        "import numpy as np, pandas as pd",
        "display([np.float64(2 / 3), np.True_, np.int64(3), 1.23456e-9, 123456.5])",
        "display(pd.Series({'<b>$a$': 1 / 3}))",
    )
    numbers, series = (each.data for each in shown.outputs[-2:])
    assert numbers["text/plain"] == "[0.6667, True, 3, 1.235e-09, 123456.5]"
    assert all(part in series["text/html"] for part in ("mathjax_ignore", "&lt;b&gt;$a$", ">0.3333<"))


def recorded(shown):
    """What a run's outputs hold, as an executed notebook."""
    return {"metadata": {}, "cells": [{"outputs": [{"metadata": each.metadata} for each in shown.outputs]}]}


def saved(shown, path):
    path.write_text(json.dumps(recorded(shown)))
    return path


def test_a_chapter_that_does_not_apply_says_so_once_and_fails_no_other_run(run, tmp_path):
    cells = [
        "import pandas as pd, xdrift as xd",
        "size = 3",
        "if n_trees == 1:\n    page.end('It needs two trees.')",
    ]
    cells += ["print(size)", "xd.load('nowhere')", "page.store('sizes', pd.DataFrame({'size': [size]}))"]
    ended, _ = run(*cells, parameters=PARAMETERS + "n_trees = 1")
    assert ended.prose[1:] == ["**The chapter ends here.** It needs two trees."] and not ended.stdout
    del cells[-2]
    runs = [saved(ended, tmp_path / "a.ipynb"), saved(run(*cells)[0], tmp_path / "b.ipynb")]
    table = xd.load_results(runs, "sizes")
    assert table["n_trees"].tolist() == [1, 300] and table["size"].tolist()[1] == 3
    assert table["not_run"][0] == "It needs two trees." and pd.isna(table["not_run"][1])
    assert xd.load_results(runs[0])["not_run"].tolist() == ["It needs two trees."]


def test_a_step_that_does_not_apply_is_left_out_and_the_chapter_goes_on(run):
    shown, variables = run(
        "page.skip('No trees.', 'forest')", "depth = forest.depth", "print(depth)", "page.say('on')"
    )
    assert shown.prose == ["No trees.", "on"] and not shown.stdout and "depth" not in variables


def test_a_simulated_control_is_not_stored_under_the_users_name(run, tmp_path):
    shown, _ = run(
        "import pandas as pd; from xdrift.finding import Finding",
        "page.store('control', pd.DataFrame({'a': [1]}), simulated=True)",
        "page.answer(Finding('real', 'unclear', 'a', 'b', 'c', 'd'))",
        "page.say(Finding('planted', 'yes', 'a', 'b', 'c', 'd'), simulated=True)",
        parameters=PARAMETERS + "dataset = 'mine.csv'",
    )
    path = saved(shown, tmp_path / "run.ipynb")
    assert xd.load_results(path, "control")["dataset"].tolist() == ["simulated"]
    findings = xd.load_results(path)[["dataset", "finding", "verdict"]]
    assert findings.to_numpy().tolist() == [["mine.csv", "real", "unclear"], ["simulated", "planted", "yes"]]


def test_visible_results_give_the_third_verdict_in_words(run):
    shown, _ = run(
        "import pandas as pd, typing; from xdrift.finding import Finding",
        "display(pd.DataFrame({'verdict': ['unclear']}, ['unclear']), [Finding('a', 'unclear', '', '', '', '')])",
        "Study = typing.NamedTuple('Study', [('curves', object)]); Study.__module__ = 'xdrift.studies.one'",
        "display(Study(pd.DataFrame({'a': [1, 2]})))",
    )
    table, findings, study = (each.data["text/html"] for each in shown.outputs[-3:])
    assert all("not enough evidence" in html and "unclear" not in html for html in (table, findings))
    assert "<code>curves</code>: a table of 2 rows" in study
