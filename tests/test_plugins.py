import os
import pickle
import subprocess
import sys

import pytest

import xdrift as xd
from xdrift import parallel, plugins

EXPECTED = "take a number and return one"


def test_an_edit_to_the_file_or_to_one_that_it_imports_changes_the_fingerprint(tmp_path):
    def fingerprint(body, factor):
        (tmp_path / "my_factor.py").write_text(f"FACTOR = {factor}\n")
        (tmp_path / "mine.py").write_text(f"from my_factor import FACTOR\ndef scale(x): return {body}\n")
        return plugins.load(f"{tmp_path}/mine.py:scale", EXPECTED).fingerprint

    first = fingerprint("FACTOR * x", 2)
    assert first == fingerprint("FACTOR * x", 2)
    assert len({first, fingerprint("FACTOR + x", 2), fingerprint("FACTOR * x", 3)}) == 3


def test_a_worker_runs_the_code_that_was_read_though_the_file_has_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "2")
    (tmp_path / "mine.py").write_text("def double(x): return 2 * x\n")
    plugin = pickle.loads(pickle.dumps(plugins.load(f"{tmp_path}/mine.py:double", EXPECTED)))
    (tmp_path / "mine.py").unlink()
    assert plugin.name == "mine.py:double" and parallel.run(plugin, [(1,), (4,)]) == [2, 8]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (None, "cannot be read"),
        ("def make(:", "cannot be imported .SyntaxError"),
        ("import no_such_package", "cannot be imported .ModuleNotFoundError"),
        ("other = 1", "does not exist"),
        ("def make(): pass", "raised TypeError"),
        ("import sys; sys.exit()", "cannot be imported .SystemExit"),
        ("def make(x): raise SystemExit(0)", "raised SystemExit"),
    ],
)
def test_a_faulty_plugin_is_named_with_what_was_expected(tmp_path, source, problem):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(xd.InputError, match=f"make in .*mine.py {problem}.*It must {EXPECTED}"):
        plugins.load(f"{tmp_path}/mine.py:make", EXPECTED)(1)


NOISY = """
import warnings
from sklearn.ensemble import IsolationForest

class Noisy(IsolationForest):
    def fit(self, X, y=None):
        warnings.warn("from a fit")
        return super().fit(X)

def make(seed):
    warnings.warn("from the function")
    return Noisy(n_estimators=5, random_state=seed)
"""


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_plugins_warning_is_given_once_in_a_whole_study(tmp_path, jobs):
    (tmp_path / "mine.py").write_text(NOISY)
    code = (
        "import xdrift as xd; from xdrift import studies; "
        "periods = xd.split(xd.simulate('none', n_rows=1000, rng=0), windows=2); "
        "studies.measure_detection(periods, detector='mine.py:make', n_seeds=3, window_counts=[])"
    )
    settings = os.environ | {"XDRIFT_JOBS": jobs, "XDRIFT_CACHE": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0
    assert [done.stderr.count(f"UserWarning: from {where}") for where in ("a fit", "the function")] == [1, 1]
