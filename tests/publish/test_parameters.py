"""The table of parameters, and the pages that must agree with it."""

import ast
import inspect
import re
from dataclasses import fields
from pathlib import Path

import papermill
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from xdrift import studies
from xdrift.errors import InputError
from xdrift.publish import parameters, sources
from xdrift.publish.parameters import PARAMETERS
from xdrift.studies.setup import Setup

SUMMARIES = [sources.FRONT, "book/conclusions"]
PAGES = [*sources.chapters(), *SUMMARIES]
MANUAL = re.findall(
    r"(?m)^\| `(\w+)` \| `(.+?)` \| (.*) \|$", sources.read_text("book/reference/parameters.md")
)
MEANINGS = {name: meaning.replace("`", "") for name, _, meaning in MANUAL}
CARDS = {"source": "cards.csv", "time": "Time", "label": "Class"}
OTHERWISE_NAMED = {("retrain_in_turn", "n_rows"): "boosted_rows"}
"""A study's keyword that stands for another parameter than its namesake."""


def checked(name, value):
    return parameters.checked({name: value})[name]


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("n_trees", "1e3", 1000),
        ("k", "None", None),
        ("ks", "[1, 3]", [1, 3]),
        ("ks", 5, [5]),
        ("strict", "No", False),
        ("n_windows", "month", "month"),
        ("decay", "1", 1.0),
        ("drop", "a, b", ["a", "b"]),
        ("datasets", "flights,my {1}.csv", ["flights", "my {1}.csv"]),
        ("datasets", ["flights", Path("cards.csv"), CARDS], ["flights", "cards.csv", CARDS]),
        ("datasets", CARDS, [CARDS]),
        ("datasets", str(["flights", CARDS]), ["flights", CARDS]),
        ("datasets", "flights, {source: cards.csv, time: Time, label: Class}", ["flights", CARDS]),
        ("datasets", "{source: a.csv, drop: [007, no]}", [{"source": "a.csv", "drop": ["007", "no"]}]),
    ],
)
def test_a_value_may_arrive_as_text(name, given, meant):
    assert checked(name, given) == meant == checked(name, meant)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("n_trees", 10_001, "at most 10,000"),
        ("n_trees", True, "a whole number"),
        ("ks", "1,x", "ks is 'x'"),
        ("decay", "nan", "from 0 to 1"),
        ("forests", "papers", "one of seeds, paper"),
        ("dataset", CARDS, "Give one value"),
        ("datasets", [], "at least one table"),
        ("datasets", "bank,bank", "'bank' twice"),
        ("datasets", [["a.csv", "b.csv"]], "An entry of datasets is"),
        ("datasets", [{"time": "Time"}], "Give it a source"),
        ("datasets", [CARDS | {"lable": "a"}], "no option 'lable'. Did you mean 'label'"),
        ("datasets", "[{source: a.csv", "Write a list such as"),
    ],
)
def test_a_wrong_value_gets_its_remedy(name, given, message):
    with pytest.raises(InputError, match=message):
        checked(name, given)


def test_the_defaults_pass_their_checks_and_save_no_effort():
    defaults = parameters.defaults("05_fidelity")
    assert parameters.checked(defaults) == defaults and not parameters.saving_effort(defaults)


def test_all_that_the_quick_profile_cuts_is_named_as_less_effort():
    """But for the size of a simulated table, which a page gives with the table."""
    quick = parameters.checked(sources.profile("quick"))
    assert set(parameters.saving_effort(quick)) == quick.keys() - {"n_rows"}
    assert not parameters.saving_effort({"datasets": ["flights", CARDS], "planned_runs": 0})


def test_the_manual_has_each_default():
    assert sorted(name for name, _, _ in MANUAL) == sorted(PARAMETERS)
    for name, default, _ in MANUAL:
        assert ast.literal_eval(default) == PARAMETERS[name].default
    for name, option in parameters.READER_OPTIONS.items():
        assert MEANINGS[name].startswith(option.metadata["meaning"])


def test_a_runs_values_take_the_place_of_the_defaults_and_keep_their_meanings():
    code = "# Parameters\nk = 1  # one\nks = [\n    1,\n]  # several\nseed = 42"
    notebook = new_notebook(cells=[new_code_cell(code, metadata={"tags": [sources.PARAMETERS]})])
    (cell,) = sources.written_in(notebook, {"k": "a\nb", "ks": [2, 3], "decay": 1}).cells
    assert cell.source == "# Parameters\nk = 'a\\nb'  # one\nks = [2, 3]  # several\nseed = 42"


@pytest.mark.parametrize("page", PAGES)
def test_a_page_declares_each_parameter_as_the_table_has_it(page):
    notebook = sources.read_notebook(page)
    declared = sources.declared(notebook)
    assert declared == sources.declared_by(Path(page).name)
    assert declared.items() <= parameters.defaults(Path(page).name).items()
    (cell,) = (cell.source for cell in notebook.cells if sources.PARAMETERS in sources.tags(cell))
    for name, meaning in zip(declared, re.findall("  # (.*)", cell), strict=True):
        assert MEANINGS[name].startswith(meaning), name
    assert "dataset" not in declared or declared.keys() >= parameters.ONE_TABLE
    if page not in SUMMARIES:
        assert papermill.inspect_notebook(sources.root() / f"{page}.ipynb").keys() == declared.keys()


def nodes_of(page):
    cells = sources.without(sources.read_notebook(page), [sources.PARAMETERS]).cells
    return [node for cell in cells if cell.cell_type == "code" for node in ast.walk(ast.parse(cell.source))]


def attributes(nodes, owner):
    return {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == owner
    }


def parameters_of(study):
    """Each keyword of a study that stands for a parameter, with that parameter."""
    keywords = inspect.getfullargspec(getattr(studies, study)).kwonlyargs
    return {name: OTHERWISE_NAMED.get((study, name), name) for name in keywords if name in PARAMETERS}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_uses_each_parameter_that_it_declares(page):
    nodes = nodes_of(page)
    read_by_the_page = {
        "periods": {*parameters.ONE_TABLE, "n_rows", "train_share", "n_windows", "seed", "strict"},
        "tables": {"datasets", "n_rows", "train_share", "n_windows", "seed", "strict"},
        "dataset": {"strict"},
        "setup": {"detector", *(field.name for field in fields(Setup))},
        "close": {"export_dir"},
    }
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    used.update(*(read_by_the_page.get(name, ()) for name in attributes(nodes, "page")))
    used.update(*(parameters_of(study).values() for study in attributes(nodes, "studies")))
    assert sources.declared(sources.read_notebook(page)).keys() <= used


def calls_of_studies(nodes):
    return [
        node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("studies.")
    ]


@pytest.mark.parametrize("page", sources.chapters())
def test_a_chapter_runs_its_study_once_and_with_every_parameter(page):
    nodes = nodes_of(page)
    calls = calls_of_studies(nodes)
    assert len(calls) == len(attributes(nodes, "studies")) <= 1
    for call in calls:
        study = call.func.attr
        passed = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
        assert sources.declared(sources.read_notebook(page)).keys() >= {*parameters_of(study).values()}
        if passed == {None: "settings"}:
            assert f"settings = page.settings(studies.{study})" in map(ast.unparse, nodes)
        else:
            assert passed == parameters_of(study)


@pytest.mark.parametrize("page", SUMMARIES)
def test_a_page_that_sums_up_runs_no_study_with_settings_of_its_own(page):
    """The planned experiment is left out, since it changes no other result."""
    nodes = nodes_of(page)
    fixed = {ast.unparse(node) for node in nodes if isinstance(node, ast.keyword) and node.arg in PARAMETERS}
    assert not calls_of_studies(nodes) and fixed <= {"planned_runs=0", "n_rows=boosted_rows"}


def test_the_front_page_has_each_setting_of_the_chapters_whose_findings_it_gives():
    settings = {"detector", "n_shuffles", "window_counts", *(field.name for field in fields(Setup))}
    for chapter in ("02_drift", "03_detection", "05_fidelity", "06_transfer", "09_controls"):
        assert sources.declared_by(chapter).keys() & settings <= sources.declared_by("index").keys()
