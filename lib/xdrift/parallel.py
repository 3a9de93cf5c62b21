"""Using the cores: compiled kernels on plain threads, and tasks through joblib on processes or Dask.

``XDRIFT_JOBS`` is the number of threads or processes (default: every core) and ``XDRIFT_SCHEDULER`` a Dask
scheduler's address. Every task gets one thread and carries its own seed, so the cores are never
oversubscribed and no result depends on where it was computed.
"""

import math
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from xdrift.errors import InputError
from xdrift.task_pickling import PickledTask, TaskPickler

Result = TypeVar("Result")

in_task = ContextVar("in_task", default=False)

_IMPORTED_BY = os.getpid()
_clients: dict[str, Any] = {}

if hasattr(os, "register_at_fork"):  # a child would wait for ever on a lock that another thread held
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def threads() -> int:
    """How many cores to use: one inside a task, and inside a joblib worker the share that joblib gave it."""
    if in_task.get():
        return 1
    asked = os.environ.get("XDRIFT_JOBS") or os.environ.get("NUMBA_NUM_THREADS")
    if asked and not (asked.strip().isdecimal() and int(asked)):
        raise InputError(f"XDRIFT_JOBS is {asked!r}. Give a whole number of at least 1, or leave it unset.")
    return int(asked or _cores())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, to run without the interpreter's lock.

    The machine code is kept on disk where there is a place for it, and compiled afresh where there is none.
    numba's own parallel loops are not used: they abort after a fork, or when two threads call them.
    """
    compiled: Any = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # numba found no folder that it may write to
        compiled._cache = _OptionalCache(function)
    return compiled


def spread(work: Callable[[int, int], object], n: int, step: int) -> None:
    """Call ``work(start, stop)`` on pieces of ``range(n)``, each `step` long, on this thread and some more.

    `work` should be a kernel that writes to its own part of an array, and `step` a millisecond's worth or
    more. The threads end with the call, so there is no state for a fork or another thread to trip over.
    """
    starts = iter(range(0, n, step))

    def take_pieces() -> None:
        try:
            for start in starts:
                work(start, min(start + step, n))
        finally:  # after a failure or Ctrl-C, no piece is left for the others to begin
            deque(starts, maxlen=0)

    n_threads = min(math.ceil(n / step), threads()) if n > step else 1
    helpers = []
    with ThreadPoolExecutor(n_threads) as pool:
        with suppress(RuntimeError):  # the system allows no more threads, or the main thread has ended
            for _ in range(n_threads - 1):
                helpers.append(pool.submit(take_pieces))
        take_pieces()
    for helper in helpers:
        helper.result()


def run(function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> list[Result]:
    """``function(*task)`` for each task, in order."""
    tasks = list(tasks)
    address = os.environ.get("XDRIFT_SCHEDULER")
    # A fork holds copies of its parent's pool and client, which do not work; a daemon may have no children.
    is_guest = os.getpid() != _IMPORTED_BY or multiprocessing.current_process().daemon
    if in_task.get() or is_guest or len(tasks) < 2 or (threads() == 1 and not address):
        return [_as_task(function, *task) for task in tasks]
    if address:
        with joblib.parallel_config("dask", client=connect(address), n_jobs=-1):
            return joblib.Parallel(batch_size=1)(joblib.delayed(_as_task)(function, *task) for task in tasks)
    pickler = TaskPickler()
    pickled = (pickler.pickled((function, *task)) for task in tasks)
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, n_jobs=threads(), initializer=_serve, initargs=(os.getpid(),)
    ):
        outcomes = joblib.Parallel(batch_size=1)(map(joblib.delayed(_run_pickled), pickled))
    for warning in dict.fromkeys(each for _, warned in outcomes for each in warned):
        warnings.warn_explicit(*warning)
    return [result for result, _ in outcomes]


def connect(address: str) -> Any:
    """A running client of the Dask scheduler at `address`. It is kept for the next call."""
    if address not in _clients or _clients[address].status != "running":
        _clients[address] = _new_client(address)
    return _clients[address]


def _new_client(address: str) -> Any:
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


def _run_pickled(task: PickledTask) -> tuple[Any, list[tuple[Any, ...]]]:
    """A task's result, and its warnings for the parent to give. Each worker would otherwise print them again."""
    with warnings.catch_warnings(record=True) as caught:
        result = _as_task(*task.opened())
    return result, [
        (str(each.message), _built_in(each.category), each.filename, each.lineno) for each in caught
    ]


def _built_in(category: type) -> type:
    """The nearest of Python's own kinds of warning. A library's may not be made from a text alone."""
    return next(kind for kind in category.__mro__ if kind.__module__ == "builtins")


def _as_task(function: Callable[..., Result], *arguments: Any) -> Result:
    token = in_task.set(True)
    try:
        return function(*arguments)
    finally:
        in_task.reset(token)


@cache
def _cores() -> int:
    return joblib.cpu_count()


def _serve(parent: int) -> None:
    """Make this worker leave Ctrl-C to its parent, and end within a second of it, however that ends."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class _OptionalCache(FunctionCache):
    """numba's cache, except that a damaged file or a full disk costs only the time to compile."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)
