"""Independent tasks through joblib, on local processes or a Dask cluster.

``XDRIFT_JOBS`` is the number of processes (default: every core) and ``XDRIFT_SCHEDULER`` a Dask
scheduler's address. Every task gets one thread and carries its own seed, so the cores are never
oversubscribed and no result depends on where it was computed.
"""

import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
import numba

from xdrift.errors import InputError

Result = TypeVar("Result")

in_task = ContextVar("in_task", default=False)


def threads() -> int:
    """How many cores to use: one inside a task."""
    return 1 if in_task.get() else int(os.environ.get("XDRIFT_JOBS") or joblib.cpu_count())


def run(function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> list[Result]:
    """``function(*task)`` for each task, in order."""
    tasks = list(tasks)
    address = os.environ.get("XDRIFT_SCHEDULER")
    if in_task.get() or len(tasks) < 2 or (threads() == 1 and not address):
        return [_as_task(function, *task) for task in tasks]
    if address:
        backend = joblib.parallel_config("dask", client=connect(address), n_jobs=-1)
    else:
        backend = joblib.parallel_config("loky", inner_max_num_threads=1, n_jobs=threads())
    with backend:
        return joblib.Parallel(batch_size=1)(joblib.delayed(_as_task)(function, *task) for task in tasks)


@cache
def connect(address: str) -> Any:
    """A client of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install xdrift with its 'dask' extra.") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or correct the address."
        ) from None


def _as_task(function: Callable[..., Result], *arguments: Any) -> Result:
    before, token = numba.get_num_threads(), in_task.set(True)
    numba.set_num_threads(1)
    try:
        return function(*arguments)
    finally:
        in_task.reset(token)
        numba.set_num_threads(before)
