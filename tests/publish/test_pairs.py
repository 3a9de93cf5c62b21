import nbformat
import pytest
from nbformat.v4 import new_code_cell

from xdrift.errors import InputError
from xdrift.publish import pairs, sources


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The script of a pair that is up to date."""
    monkeypatch.setattr(sources, "root", lambda: tmp_path)
    header = "# ---\n# jupyter:\n#   jupytext:\n#     formats: ipynb,py:percent\n# ---\n\n"
    (tmp_path / "one.py").write_text(f"{header}# %%\nfirst = 1\n")
    pairs.pair([tmp_path / "one.py"])
    return tmp_path / "one.py"


def edit(path, code):
    if path.suffix == ".py":
        path.write_text(f"{path.read_text()}\n# %%\n{code}\n")
    else:
        notebook = nbformat.read(path, 4)
        notebook.cells.append(new_code_cell(code))
        nbformat.write(notebook, path)


def code_in(notebook):
    return [cell.source for cell in notebook.cells]


@pytest.mark.parametrize("suffix", [".py", ".ipynb"])
def test_an_edit_to_either_half_reaches_the_build_and_the_other_half(script, suffix):
    edit(script.with_suffix(suffix), "second = 2")
    assert code_in(sources.read_notebook("one")) == ["first = 1", "second = 2"]
    assert pairs.pair([script]) == []
    for half in (script, script.with_suffix(".ipynb")):
        assert code_in(pairs.read(half)) == ["first = 1", "second = 2"]


def test_folding_a_cell_is_an_edit_too(script):
    notebook = nbformat.read(script.with_suffix(".ipynb"), 4)
    notebook.cells[0].metadata["jupyter"] = {"source_hidden": True}
    nbformat.write(notebook, script.with_suffix(".ipynb"))
    assert pairs.pair([script]) == [] and '# %% jupyter={"source_hidden": true}' in script.read_text()


def test_where_both_halves_changed_nothing_is_overwritten(script):
    notebook = script.with_suffix(".ipynb")
    edit(script, "in_script = 1")
    edit(notebook, "in_notebook = 1")
    before = [script.read_bytes(), notebook.read_bytes()]
    with pytest.raises(InputError, match="have both changed"):
        sources.read_notebook("one")
    (message,) = pairs.pair([script])
    assert "have both changed" in message and [script.read_bytes(), notebook.read_bytes()] == before
    script.unlink()
    assert pairs.pair([script]) == [] and "in_notebook" in script.read_text()
