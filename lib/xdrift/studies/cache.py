"""One disk cache for every study, so that chapters share work and none is served a stale result.

A key covers the function, its arguments (data by fingerprint), the library's source and the versions of the
packages that compute. So no other version's result is ever served, and any number of versions can share the
folder. A file that cannot be read is computed again, and one that cannot be written is done without.

The cache holds copies of users' tables. It lives in a folder of its own that only its owner can open,
inside ``XDRIFT_CACHE`` or else the user's cache, and it deletes only files that it wrote.
"""

import hashlib
import inspect
import os
import pickle
import platform
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial, wraps
from importlib import metadata
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import filelock
import joblib
import pooch

from xdrift import parallel

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MOST_BYTES = 4 * 2**30
"""Beyond this, the results that were used longest ago go. The newest one always stays."""
FOLDER = "xdrift-studies"
OWN_FILE = re.compile(r"[0-9a-f]{32}\.(result|lock|[0-9a-f]{32})")
"""A key, and then what the file is: the result, its lock, or a result that is being written."""
PACKAGES = (
    *("xdrift", "numpy", "pandas", "scipy", "scikit-learn", "numba", "shap"),
    *("xgboost", "xgboost-cpu", "lightgbm", "catboost", "pyod"),
)
SHOWING = ("matplotlib", "seaborn", "papermill", "jupyter-book")
ONLY_SHOW = {"plots", "publish"}
"""The subpackages that no study's result depends on."""


@cache
def versions() -> dict[str, str]:
    """Python's version, and those of the packages behind the results and the pages."""
    installed = {
        name: each.version for name in (*PACKAGES, *SHOWING) for each in metadata.distributions(name=name)
    }
    return {"python": platform.python_version(), **installed}


@cache
def library_digest(*, whole: bool = False) -> str:
    """A digest that changes with any edit or upgrade of what computes, or else of the `whole` library."""
    packages = {name: version for name, version in versions().items() if whole or name not in SHOWING}
    digest = hashlib.sha256(repr(packages).encode())
    root = Path(__file__).parents[1]
    unread = {"_sources", "__pycache__", *(() if whole else ONLY_SHOW)}
    for path in sorted(root.rglob("*.*")):
        if unread.isdisjoint(path.relative_to(root).parts) and path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()


def remember(key: Any, compute: Callable[[], Result], *, mapped: bool = False) -> Result:
    """What `compute` gave for `key` before, or gives now. Large arrays can be `mapped` from the file."""
    if parallel.in_task.get():
        return compute()  # the study that started the task keeps the result
    try:
        folder = private_folder()
    except OSError:  # it is read-only, or someone else's
        return compute()
    path = folder / f"{joblib.hash((library_digest(), key))}.result"
    with _turn_at(path):
        with suppress(Exception):  # the file is absent, or damaged, and unpickling can then raise anything
            return _read(path, mapped)
        result = compute()
        with suppress(OSError):
            _write(result, path, mapped)
            _trim(folder, path)
            return _read(path, mapped)
        return result


def private_folder() -> Path:
    """The cache's folder, closed to other accounts."""
    parent = Path(os.environ.get("XDRIFT_CACHE") or pooch.os_cache("xdrift")).expanduser()
    folder = parent / FOLDER
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def cached(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep the results of a study. An argument with a ``fingerprint`` is known by that, and a function by its name.

    So a study that is given a function from outside the library, which may have been edited, is not kept.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if any(map(_has_foreign_code, bound.arguments.values())):
            return function(*args, **kwargs)
        key = (function.__module__, function.__qualname__, _known_by(bound.arguments))
        return remember(key, lambda: function(*args, **kwargs))

    return wrapper


def _known_by(argument: Any) -> Any:
    if isinstance(argument, partial):
        return argument.func, _known_by([*argument.args, argument.keywords])
    if isinstance(argument, dict):
        return [(name, _known_by(value)) for name, value in argument.items()]
    if isinstance(argument, list):
        return [_known_by(value) for value in argument]
    return getattr(argument, "fingerprint", argument)


def _has_foreign_code(argument: Any) -> bool:
    if isinstance(argument, dict):
        return any(map(_has_foreign_code, argument.values()))
    function = argument.func if isinstance(argument, partial) else argument
    return inspect.isfunction(function) and not re.fullmatch(
        r"xdrift(\.\w+)+", f"{function.__module__}.{function.__qualname__}"
    )


@contextmanager
def _turn_at(path: Path) -> Iterator[None]:
    """Wait for any other page that is computing the same result, and then use its work."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a file system without locks
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        yield


def _read(path: Path, mapped: bool) -> Any:
    result = joblib.load(path, mmap_mode="r") if mapped else pickle.loads(path.read_bytes())
    with suppress(OSError):
        os.utime(path)
    return result


def _write(result: Any, path: Path, mapped: bool) -> None:
    unfinished = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        if mapped:
            joblib.dump(result, unfinished)
        else:
            unfinished.write_bytes(pickle.dumps(result))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _trim(folder: Path, newest: Path) -> None:
    """Looking at every file is slow in a full cache. So the key draws a lot, about once for each 1% that is added."""
    if int(newest.stem, 16) % MOST_BYTES > 100 * newest.stat().st_size:
        return
    files = []
    for path in folder.iterdir():
        if OWN_FILE.fullmatch(path.name):
            with suppress(OSError):  # another process may be trimming too
                files.append((path.stat(), path))
    total = sum(about.st_size for about, _ in files)
    for about, path in sorted(files, key=lambda file: file[0].st_mtime_ns):
        if total > MOST_BYTES and path.stem != newest.stem:
            with suppress(OSError):  # Windows keeps a file that is mapped
                path.unlink()
                total -= about.st_size
