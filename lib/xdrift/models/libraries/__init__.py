"""One module for each library of models, named after that library's package, and what their files share.

Each has ``wrap(estimator) -> Model``. A library with a file format adds ``writes(content)``, which recognises
such a file, ``release(content)``, the version that wrote it, and ``load(content)``. None but scikit-learn's
imports its library until one of these is called.
"""

import os
import pkgutil
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from types import ModuleType
from typing import Any

import numpy as np
import psutil

from xdrift.errors import InputError

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))
TITLES = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost", "sklearn": "scikit-learn"}
CUT_SHORT = "it is cut short"
TRUST = "If you trust the file, pass --allow-pickle (allow_pickle=True in Python)."

ALONE = """
import importlib.machinery
finder = importlib.machinery.PathFinder
find = finder.find_spec
unused = "sklearn polars pyarrow dask matplotlib IPython ipywidgets".split()
if "{package}" != "catboost":
    unused.append("pandas")
finder.find_spec = lambda name, *rest: None if name in unused else find(name, *rest)
import numpy, {package}
print("imported", flush=True)
"""
"""Imports a booster's library without those that it only uses if they are there, and which take far longer."""

Release = tuple[int, ...]
"""As much of a version as a file records, and as bears on its format. It is empty if the file has none."""


def named(package: str) -> ModuleType:
    """The module for one of `NAMES`."""
    return import_module(f"{__name__}.{package}")


def imported(package: str) -> ModuleType:
    """Import an optional library, or name the extra that installs it."""
    try:
        return import_module(package)
    except ImportError:
        raise missing(package) from None


def missing(package: str) -> InputError:
    """The error for an optional library that is not installed."""
    extra = package.partition(".")[0]
    return InputError(
        f"This model needs {extra}, which is not installed. Install xdrift with its '{extra}' extra."
    )


def require(condition: Any, fault: str) -> None:
    """Call a file damaged unless the condition holds everywhere. `load_model` puts `fault` into its message."""
    if not np.all(condition):
        raise ValueError(fault)


def check_tree(nodes: Sequence[int], children: np.ndarray, features: np.ndarray, width: int) -> None:
    """Each of the `nodes` but the root, 0, must be the child of one split. Every walk then ends at a leaf."""
    reached = np.sort(np.r_[0, children])
    require(np.array_equal(reached, nodes), "a tree points to a node twice, or to one that does not exist")
    require((features >= 0) & (features < width), "a tree reads a feature that does not exist")


def release_in(content: bytes, pattern: bytes) -> Release:
    """The numbers in the first group of `pattern`."""
    found = re.search(pattern, content)
    return tuple(map(int, re.findall(rb"\d+", found[1]))) if found else ()


def is_newer(package: str, written: Release) -> bool:
    """Whether a file was `written` by a later release than the one installed."""
    return bool(written) and written > release_in(imported(package).__version__.encode(), rb"([\d.]+)")


def refuse_newer(package: str, written: Release) -> None:
    """Refuse a file if it was `written` by a later release than the one installed."""
    if is_newer(package, written):
        title = TITLES.get(package, package)
        version = ".".join(map(str, written))
        installed = imported(package).__version__
        raise InputError(
            f"It was written by {title} {version}, which is newer than the {installed} that is installed, and "
            f"cannot be read reliably here. Install {title} {version} or newer, or fit and save the model "
            f"with {installed}."
        )


@contextmanager
def tried_apart(package: str, trial: str, content: bytes) -> Iterator[str]:
    """The path of a copy of `content`, once a process of its own has opened and used it without harm.

    The boosters' libraries abort or crash on some damaged files. `trial` is that process's program, which finds
    the file as "model". The library is imported here in the meantime, so the two imports overlap.
    """
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "PYTHONOPTIMIZE": "",  # a trial may assert
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(content)
        command = [sys.executable, "-P", "-c", ALONE.format(package=package) + trial]
        with Popen(command, stdout=PIPE, stderr=DEVNULL, cwd=folder, env=environment) as child:
            imported(package)
            output = _output_of(child, len(content))
        if b"imported" not in output:
            raise InputError(
                f"It is tried in a second process first, and {sys.executable} could not import {package} there. "
                "Open it with its own library, and pass the model itself."
            )
        require(child.returncode == 0, f"{TITLES[package]} fails on it")
        yield str(path)


def _output_of(child: Popen, size: int) -> bytes:
    """Wait for a trial. Stop one that takes far more memory or work than a sound file of this `size` can."""
    most_bytes = 2**30 + 200 * size
    most_seconds = 60 + size / 10**5
    while True:
        with suppress(TimeoutExpired):
            return child.communicate(timeout=0.1)[0]
        with suppress(psutil.Error):  # it has just ended
            process = psutil.Process(child.pid)
            if process.memory_info().rss > most_bytes or process.cpu_times().user > most_seconds:
                child.kill()
