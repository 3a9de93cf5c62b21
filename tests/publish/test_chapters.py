"""The chapters' own code, on every kind of table. One shell runs them all, which is quicker than a kernel each."""

import copy
import functools
import json
import re
import sys

import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import xdrift as xd
from tests.data import ieee_cis
from xdrift.errors import MissingData
from xdrift.publish import exercises, sources

pytestmark = pytest.mark.usefixtures("one_core")
PART_ONE = ["01_data", "02_drift", "03_detection", "04_structure", "05_fidelity", "06_transfer"]
SMALL = sources.profile("quick") | {
    "n_trees": 10,
    "n_rows": 2000,
    "n_seeds": 2,
    "tree_counts": "5,10",
    "control_rows": 20,
}
read = functools.cache(sources.read_notebook)


@pytest.fixture(autouse=True, scope="module")
def main_module_put_back():
    """The shell installs its own __main__, from which later tests could not spawn a process."""
    main = sys.modules["__main__"]
    yield
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


def run(chapter, skip=(), **parameters):
    """The chapter's prose and tables as text, and the pieces that it stored."""
    notebook = copy.deepcopy(read(f"notebooks/{chapter}" if chapter[0].isdigit() else f"book/{chapter}"))
    shell = InteractiveShell.instance()
    shell.reset()
    with capture_output() as captured:
        for cell in sources.written_in(
            sources.without(notebook, skip), SMALL | {"n_rounds": 2} | parameters
        ).cells:
            if cell.cell_type == "code":
                shell.run_cell(cell.source).raise_error()
    assert not captured.stderr
    shown = [output.data for output in captured.outputs if "image/png" not in output.data]
    text = "\n".join(data.get("text/markdown") or data.get("text/html", "") for data in shown)
    assert "nan" not in text.replace("<", " ").replace(">", " ").replace("%", " ").replace("(", " ").split()
    return text, json.dumps([output.metadata for output in captured.outputs])


def run_report(**parameters):
    chapters = [*PART_ONE, "07_stability", "09_controls", "index"]
    return {name: run(name, {sources.FULL_BOOK, *exercises.TAGS}, **parameters)[0] for name in chapters}


@pytest.mark.parametrize("dataset", ["transactions", "servers", "ieee-cis"])
def test_part_one_runs_on_each_dataset(dataset, downloaded, tmp_path, monkeypatch):
    if dataset == "ieee-cis":
        ieee_cis.write(tmp_path, 600)
        monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    downloaded(dataset)
    for chapter in PART_ONE:
        text, stored = run(chapter, exercises.TAGS, dataset=dataset)
        assert f"computed on `{dataset}`" in text and '"table"' in stored
        assert ("Simulated data" in text) == (dataset == "transactions")
    if dataset == "ieee-cis":
        assert ">ieee-cis</td>" in run("11_replication", exercises.TAGS, datasets="ieee-cis")[0]


def test_a_table_with_several_faults_at_once(inputs, tmp_path):
    table = pd.read_csv(inputs / "column-goes-empty.csv")
    table["fee"] = pd.read_csv(inputs / "constant-then-moves.csv")["fee"]
    table["fraud"] = pd.read_csv(inputs / "no-positives-late.csv")["fraud"].where(table.index < 360)
    table.to_csv(tmp_path / "faults.csv", index=False)
    pages = run_report(
        dataset=str(tmp_path / "faults.csv"), time_column="date", label_column="fraud", ks="1,3,50"
    )
    assert "undefined for W3 and W4" in pages["03_detection"]
    assert "started to move in W3" in pages["01_data"] and "100% missing in W3" in pages["index"]
    assert "left out k = 50" in pages["05_fidelity"]


def test_a_table_with_one_feature_and_no_labels_or_time(inputs, tmp_path):
    pd.read_csv(inputs / "clean.csv")[["amount"]].to_csv(tmp_path / "bare.csv", index=False)
    pages = run_report(dataset=str(tmp_path / "bare.csv"), n_windows=2)
    assert [name for name, text in pages.items() if "The chapter ends here" in text] == [
        "03_detection",
        "07_stability",
    ]
    assert "own order" in pages["index"] and "k is 1" in pages["05_fidelity"]


def test_twenty_windows():
    for chapter in ("03_detection", "05_fidelity"):
        assert "to W20" in run(chapter, exercises.TAGS, dataset="bipolar", n_windows="20", k=2)[0]


def test_a_missing_dataset_ends_the_page_with_a_notice_unless_strict(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    text, stored = run("08_rocket_league", strict="false")
    assert "Not computed" in text and "skillshots.data is missing" in text and '"table"' not in stored
    with pytest.raises(MissingData):
        run("08_rocket_league", strict="true")


def test_the_replication_ends_with_a_notice_when_no_chosen_dataset_is_at_hand(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    text, stored = run("11_replication", datasets="ieee-cis")
    assert "none of the chosen `datasets` is at hand" in text and '"table"' not in stored


@pytest.mark.parametrize(
    "chapter",
    [
        "11_replication",
        "12_boosted_trees",
        "14_when",
        "15_other_models",
        "16_steady_retraining",
        "conclusions",
    ],
)
def test_a_users_table_goes_through_each_chapter_of_many_tables(chapter, tmp_path):
    data = xd.simulate("sudden", n_rows=2000, n_features=4, rng=0)
    table = data.X.rename(columns={"x1": "flow [m3/h]", "x2": "age<30"})
    table.assign(Time=range(2000), Class=data.y)[::-1].to_csv(tmp_path / "cards.csv", index=False)
    entry = {"source": str(tmp_path / "cards.csv"), "time": "Time", "label": "Class"}
    small = {"n_windows": 2, "n_origins": 2, "planned_runs": 0, "boosted_samples": 1, "ks": [1]}
    text, stored = run(chapter, {sources.FULL_BOOK, *exercises.TAGS}, datasets=[entry], **small)
    assert "2,000 rows and 4 features, in order of `Time`. The label is `Class`" in text
    assert "The chapter ends here" not in text and ("findings" in stored or chapter == "conclusions")


@pytest.mark.parametrize(
    ("chapter", "options", "cause"),
    [
        ("16_steady_retraining", {}, "It needs a label, and none was named"),
        ("16_steady_retraining", {"label": "fraud"}, "too few labelled rows"),
        ("14_when", {}, "No end date of it could be tested"),
    ],
)
def test_a_chapter_that_can_use_no_table_ends_without_an_answer(chapter, options, cause, inputs, tmp_path):
    pd.read_csv(inputs / "clean.csv").head(200).to_csv(tmp_path / "short.csv", index=False)
    entry = {"source": str(tmp_path / "short.csv"), **options}
    text, stored = run(chapter, {sources.FULL_BOOK, *exercises.TAGS}, datasets=[entry], planned_runs=0)
    assert "The chapter ends here" in text and cause in text and '"table"' not in stored


def test_a_page_names_the_number_that_it_takes_as_a_built_in_tables_label(downloaded):
    downloaded("bikes")
    text, _ = run("16_steady_retraining", {sources.FULL_BOOK, *exercises.TAGS}, datasets="bikes", n_windows=2)
    assert "the built-in `bikes` (with the number `cnt` as its label)." in text


def test_chapter_14_and_the_front_page_give_one_answer_for_another_detector(downloaded):
    downloaded("bank")
    settings = {"dataset": "bipolar", "datasets": ["bank"], "detector": "mahalanobis", "planned_runs": 2}
    chapter, _ = run("14_when", {sources.FULL_BOOK, *exercises.TAGS}, n_origins=2, **settings)
    front, _ = run("index", **settings)
    ((claim, excess),) = re.findall(
        r"(\*\*.*a detector's explanations change more.*?\*\*).*?is (\S+)", chapter, re.I
    )
    assert f"{claim} leaving the range gives an excess of {excess}," in front
    assert all("uses the detector `mahalanobis`" in text for text in (chapter, front))
