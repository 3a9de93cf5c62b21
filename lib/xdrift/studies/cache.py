"""One disk cache for every study, so that chapters share work and none is served a stale result.

A key covers the function, its arguments (data by fingerprint), every source file of the library and
the versions of the packages that compute. The folder is ``XDRIFT_CACHE``, or else the user's cache.
"""

import hashlib
import inspect
import os
import pickle
import platform
import shutil
import uuid
from collections.abc import Callable
from functools import cache, wraps
from importlib import metadata
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import joblib
import pooch

from xdrift import parallel

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PACKAGES = (
    "xdrift",
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "numba",
    "shap",
    "xgboost",
    "xgboost-cpu",
    "matplotlib",
    "seaborn",
    "papermill",
    "jupyter-book",
)


@cache
def versions() -> dict[str, str]:
    """Python's version, and those of the packages behind the results."""
    found = {name: each.version for name in PACKAGES for each in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}


@cache
def library_digest() -> str:
    """A digest that changes with any edit to the library, and with any upgrade of its packages."""
    root, digest = Path(__file__).parents[1], hashlib.sha256(repr(versions()).encode())
    for path in sorted([*root.glob("*.py"), *root.glob("*/*.py"), *root.glob("*/*.csv")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def current_folder(parent: Path, kind: str) -> Path:
    """This library's folder of some kind of results. Those of other versions are of no use, and go."""
    folder = parent / f"{kind}-{library_digest()}"
    if not folder.exists():
        for old in parent.glob(f"{kind}-{'[0-9a-f]' * 16}"):
            shutil.rmtree(old, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def remember(key: Any, compute: Callable[[], Result], *, mapped: bool = False) -> Result:
    """What `compute` gave for `key` before, or gives now. Large arrays can be `mapped` from the file."""
    if parallel.in_task.get():
        return compute()  # the study that started the task keeps the result
    parent = Path(os.environ.get("XDRIFT_CACHE") or pooch.os_cache("xdrift"))
    path = current_folder(parent, "studies") / joblib.hash(key)
    if not path.exists():
        result, partial = compute(), path.with_suffix(f".{uuid.uuid4().hex}")
        if mapped:
            joblib.dump(result, partial)
        else:
            partial.write_bytes(pickle.dumps(result))
        partial.replace(path)
    return joblib.load(path, mmap_mode="r") if mapped else pickle.loads(path.read_bytes())


def cached(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep the results of a study. An argument with a ``fingerprint`` is known by that."""
    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values = [getattr(value, "fingerprint", value) for value in bound.arguments.values()]
        return remember(
            (function.__module__, function.__qualname__, values), lambda: function(*args, **kwargs)
        )

    return wrapper
