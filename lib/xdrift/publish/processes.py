"""The processes of a build: a kernel for each notebook, and one for Sphinx. None outlives the build.

On Linux each is forked from a server that has imported `xdrift.publish.warm`, and so starts at once. Elsewhere a
fork is not safe, and each starts a Python of its own.
"""

import atexit
import gc
import io
import math
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib
import psutil
from tqdm import tqdm

from xdrift import parallel
from xdrift.errors import InputError

LANES = 2
"""Pages that run at once, each on its share of the cores. Much of a page, such as drawing, can use only one."""
_FORKS = sys.platform == "linux"
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")

# A kernel and nbformat spend a second on importing these if they can, and a build has no use for either.
for _name in ("debugpy", "rfc3987_syntax"):
    sys.modules.setdefault(_name, None)  # type: ignore[arg-type]


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set some environment variables. Afterwards all are as they were."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


class Processes:
    """Shares out the `cores`. Make it before any slow import, which the server's own then overlaps.

    Attributes
    ----------
    cores : int
    lanes : int
        How many pages to run at once.
    threads : dict
        Variables to set while processes are started. A spawned one loads NumPy before it can set its own.
    """

    def __init__(self, cores: int | None) -> None:
        if cores is not None and cores < 1:
            raise InputError(f"--jobs is {cores}; it must be at least 1.")
        self.cores = cores or parallel.threads()
        self.lanes = min(LANES, self.cores)
        jobs = math.ceil(self.cores / self.lanes)
        threads = str(min(jobs, joblib.cpu_count()))
        self.threads = {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        self._share = {"XDRIFT_JOBS": str(jobs), **self.threads}
        # A page may be waiting for a study that another is computing. A spare one then uses its core, which is
        # safe where the build has the whole machine, and so cannot take more than it was given.
        self.lanes += self.cores == joblib.cpu_count() == LANES
        self._lifeline, self._our_end = _CONTEXT.Pipe(duplex=False)
        if _FORKS:
            from multiprocessing import forkserver

            forkserver.set_forkserver_preload(["xdrift.publish.warm"])
            with environment(PYTHONSAFEPATH="1", **self._share):  # a user's random.py must hide no library
                forkserver.ensure_running()

    def start(self, work: Callable[[], object], log: Path) -> Any:
        """A process that does `work` on one lane's share of the cores, and writes its chatter to `log`."""
        process = _CONTEXT.Process(target=_serve, args=(work, log, os.environ | self._share, self._lifeline))
        process.start()
        return process

    def close(self) -> None:
        """End every process, and any that is started later. They also end if this one is killed."""
        self._our_end.close()


def kernel(arguments: list[str]) -> None:
    """Serve a notebook, and end as a Python of its own would, so that a page's open files are written."""
    from ipykernel.kernelapp import IPKernelApp

    sys.path.append("")  # the working folder, where it can hide no library
    IPKernelApp.launch_instance(arguments)
    atexit._run_exitfuncs()
    for file in gc.get_objects():
        if isinstance(file, io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with suppress(OSError, ValueError):
                file.flush()
    os._exit(0)


def _serve(work: Callable[[], object], log: Path, variables: Mapping[str, str], lifeline: Any) -> None:
    def end_with_the_build() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        process = psutil.Process()
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                each.terminate()

    gc.enable()  # the server has it off
    threading.Thread(target=end_with_the_build, daemon=True).start()
    with log.open("wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(variables)
    multiprocessing.set_start_method(None, force=True)  # the platform's own again, for a user's code
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leave behind
    parallel._IMPORTED_BY = os.getpid()  # the server started no workers, so this fork may have its own
    work()
