"""The guide's worked examples, run as they are printed."""

import contextlib
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
from papermill.cli import papermill

import xdrift as xd
from xdrift.publish import cli

GUIDE = (Path(__file__).parents[1] / "book/guide.md").read_text(encoding="utf-8")


def test_a_pyod_detector_goes_through_a_chapter_and_into_a_paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = xd.simulate("sudden", n_rows=1500, rng=0)
    data.X.assign(fraud=data.y).to_csv("orders.csv", index=False)
    (plugin,) = re.findall(r"```python\n(# mine\.py\n.*?)```", GUIDE, re.DOTALL)
    Path("mine.py").write_text(plugin)
    (commands,) = re.findall(r"```sh\n(xdrift notebooks chapters\npapermill.*?)```", GUIDE, re.DOTALL)
    copy, run = (shlex.split(line) for line in commands.replace("\\\n", "").splitlines())

    assert cli.main(copy[1:]) == 0
    papermill(run[1:], standalone_mode=False)

    findings = xd.load_results("mine.ipynb")
    assert set(findings["detector"]) == {"mine.py:make"} and set(findings["explainer"]) == {"mine.py:blame"}
    assert findings["estimate"].notna().all() and "yes" in set(findings["verdict"])
    assert Path("paper/05_fidelity/findings.tex").exists() and any(Path("paper/05_fidelity").glob("*.pdf"))


def test_the_audit_of_a_saved_xgboost_with_a_category_says_to_act(tmp_path):
    setup, *_ = re.findall(r"```{code-cell} ipython3\n(?::[^\n]*\n)+(.*?)```", GUIDE, re.DOTALL)
    names = {}
    exec(setup, names)
    (command,) = re.findall(r"^xdrift (audit --model model.json .*--id order_id)$", GUIDE, re.MULTILINE)
    with names["folder"] as folder, contextlib.chdir(folder):
        assert cli.main([*command.split(), "--out", str(tmp_path)]) == 3
    scores = pd.read_csv(tmp_path / "rows.csv")["score"]
    own = names["model"].predict_proba(names["this_year"][names["features"]])[:, 1]
    np.testing.assert_allclose(scores, own, atol=1e-6)
