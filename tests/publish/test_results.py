import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from papermill.cli import papermill

import xdrift as xd
from xdrift import text
from xdrift.publish import results
from xdrift.publish.cli import main

STORED = Path(__file__).parent / "format_1"
AWKWARD = ["=1+1", " @x", "'quoted", "-a", "007", "NA", "<b>a</b>", "{ref}`age` | *x* $y$", 'a,"b" &amp;']


def test_text_comes_back_as_it_went_in():
    piece = results.encode("t", pd.DataFrame({"name": AWKWARD, "value": -0.1 / 3}))
    back = results.decode(piece["csv"], piece)
    assert (
        back["name"].tolist() == AWKWARD and (back["value"] == -0.1 / 3).all() and "\n'=1+1," in piece["csv"]
    )


@pytest.mark.parametrize("protect", [text.name, text.plain])
def test_names_stay_text_in_markdown(protect):
    for name in AWKWARD:
        (token,) = MarkdownIt().parseInline(protect(name))[0].children
        assert token.content == name.strip()


def test_the_students_notebooks_run_in_a_papermill_sweep_that_loads_as_one_table(tmp_path, inputs, one_core):
    assert main(["notebooks", str(tmp_path / "chapters")]) == 0
    chapter = tmp_path / "chapters/05_fidelity.ipynb"
    assert "# Your answer" in chapter.read_text() and not any(
        x in chapter.read_text() for x in ("olution", "{term}")
    )
    for seed in "12":
        options = f"-r time_column date -p seed {seed} -p k {int(seed) + 1} -p ks 1,3 -p strict false"
        options += " -p n_trees 5 -p n_seeds 2 -p window_counts 3"
        files = [chapter, tmp_path / f"run-{seed}.ipynb", "-r", "dataset", inputs / "clean.csv"]
        papermill([*map(str, files), *options.split()], standalone_mode=False)
    table = xd.load_results(tmp_path / "run-*.ipynb", "advantage")
    assert table[["seed", "run_k", "k"]].to_numpy().tolist() == [
        [1, 2, 1],
        [1, 2, 2],
        [1, 2, 3],
        [2, 3, 1],
        [2, 3, 3],
    ]
    assert xd.load_results(tmp_path / "run-*.ipynb")["estimate"].nunique() == 4
    set_up = next(cell for cell in nbformat.read(tmp_path / "run-1.ipynb", 4).cells if "Page(" in cell.source)
    assert "matter more than random ones" in set_up.outputs[-1].data["text/markdown"]

    chapter.write_text("my work")
    assert main(["notebooks", str(tmp_path / "chapters")]) == 0 and chapter.read_text() == "my work"


@pytest.mark.parametrize("source", ["results", "run.ipynb"])
def test_format_1_opens_whole(source):
    table = xd.load_results(STORED / source, "01_data/features")
    assert "=1+1" in set(table["feature"]) and table.set_index("feature")["training median"]["abroad"] == 0
    assert xd.load_results(STORED / source, "periods")["rows"].tolist() == [240, 40, 40, 40, 40]
    assert table.attrs["manifests"][str(STORED / source)]["parameters"]["label_column"] == "fraud"


def test_what_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(xd.InputError, match="holds no readable results"):
        xd.load_results(tmp_path / "run-*.ipynb")
    with pytest.raises(xd.InputError, match="Did you mean '01_data/periods'"):
        xd.load_results(STORED, "01_data/period")
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(xd.InputError, match="format 99.*Upgrade"):
        xd.load_results(tmp_path)


@pytest.mark.parametrize("damage", ["at a line's end", "in mid-line", "a digit", "semicolons", "gone"])
def test_a_damaged_table_is_one_message(tmp_path, damage):
    piece = results.encode("findings", pd.DataFrame({"finding": list("abc"), "estimate": [0.25, 0.5, 0.75]}))
    about = {"chapter": "index", "format_version": 1, "parameters": {"seed": 1}}
    results.write(
        tmp_path, [{"cells": [{"outputs": [{"metadata": {"xdrift": each}} for each in (about, piece)]}]}]
    )
    path = tmp_path / "findings.csv"
    whole = path.read_text()
    path.write_bytes(whole.replace("\n", "\r\n").encode())  # as Git may leave it
    assert xd.load_results(tmp_path)["estimate"].tolist() == [0.25, 0.5, 0.75]
    damaged = {
        "at a line's end": whole[: whole.index("c,")],
        "in mid-line": whole[:-4],
        "a digit": whole.replace("0.5", "0.6"),
        "semicolons": whole.replace(",", ";"),
    }
    path.write_text(damaged[damage]) if damage in damaged else path.unlink()
    with pytest.raises(xd.InputError, match="findings.csv is cut short, changed or missing"):
        xd.load_results(tmp_path)


def test_a_table_without_a_checksum_is_refused_if_it_ends_in_mid_line(tmp_path):
    shutil.copytree(STORED / "results", tmp_path / "results")
    path = tmp_path / "results/01_data/periods.csv"
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(xd.InputError, match="ends in mid-line"):
        xd.load_results(tmp_path, "periods")
