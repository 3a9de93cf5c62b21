"""Running pages' notebooks with papermill, or reusing the last run if nothing that it depends on has changed."""

import json
import logging
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import joblib
import papermill
import psutil
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec

from xdrift import text
from xdrift.errors import InputError
from xdrift.publish import pairs, parameters, results, sources
from xdrift.studies.cache import library_digest, remember

LANES = 2
"""Pages that run at once, each on its share of the cores. Much of a page, such as drawing, can use only one."""

logging.getLogger("papermill").addHandler(logging.NullHandler())  # a kernel's end is reported once, by us


class Job(NamedTuple):
    """A page's notebook with its parameters. One that is not `wanted` is only looked for in the cache."""

    page: str
    notebook: Any
    values: Mapping[str, Any]
    wanted: bool = True


class Run(NamedTuple):
    """An executed page. `seconds` is None if the last run was reused."""

    page: str
    notebook: Any
    seconds: float | None


class _NotInCache(Exception):
    """A page that is not wanted has no run to reuse."""


@contextmanager
def environment(cache: Path, scheduler: str | None) -> Iterator[None]:
    """What the notebooks inherit: the cache and the cluster. All is undone after."""
    before = dict(os.environ)
    os.environ[sources.IN_THE_BOOK] = "1"
    os.environ["XDRIFT_CACHE"] = os.environ.get("XDRIFT_CACHE") or str(cache)
    if scheduler:
        os.environ["XDRIFT_SCHEDULER"] = scheduler
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def with_values(notebook: Any, values: Mapping[str, Any]) -> Any:
    """`notebook` with `values` as the defaults in its parameters cell, and papermill's extra cell gone."""
    for cell in notebook.cells:
        if sources.PARAMETERS in sources.tags(cell):
            declared = sources.declared(notebook)
            cell.source = parameters.as_cell({name: values.get(name, declared[name]) for name in declared})
    return sources.without(notebook, [sources.INJECTED])


class Runner:
    """Runs notebooks in kernels, none of which outlives it.

    `data` identifies the files that the notebooks may read. A kernel also ends by itself if this process is killed.
    """

    def __init__(self, logs: Path, cores: int, data: Any) -> None:
        self._logs = logs
        self._data = data
        lanes = min(LANES, cores)
        jobs = math.ceil(cores / lanes)
        threads = str(min(jobs, joblib.cpu_count()))
        self._settings = {
            "XDRIFT_JOBS": str(jobs),
            "OMP_NUM_THREADS": threads,
            "OPENBLAS_NUM_THREADS": threads,
        }
        # A page may be waiting for a study that another is computing. A spare one then uses its core, which is
        # safe where the build has the whole machine, and so cannot take more than it was given.
        has_spare = cores == joblib.cpu_count() == LANES
        self._pool = ThreadPoolExecutor(lanes + 1 if has_spare else lanes)
        self._sockets = tempfile.TemporaryDirectory(prefix="xdrift-")  # private, and its path is short
        self._kernels: list[psutil.Process] = []
        self._stopped = False

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._kill()
        self._pool.shutdown(cancel_futures=True)
        self._sockets.cleanup()

    def run(self, jobs: Sequence[Job]) -> Iterator[Run]:
        """Start the jobs in order, and give their runs back as they finish."""
        plugins = [parameters.plugin_checksums(job.values) for job in jobs]
        started = [self._pool.submit(self._run, *each) for each in zip(jobs, plugins)]
        for each in as_completed(started):
            with suppress(_NotInCache):
                yield each.result()

    def _run(self, job: Job, plugins: Mapping[str, list[str]]) -> Run:
        name = Path(job.page).name
        seconds = None

        def compute() -> Any:
            nonlocal seconds
            if not job.wanted:
                raise _NotInCache
            start = time.perf_counter()
            executed = self._execute(name, job.notebook, job.values)
            seconds = time.perf_counter() - start
            if any(piece.get("plugins", plugins) != plugins for piece in results.pieces(executed)):
                raise InputError(f"{text.listed(plugins)} was edited during the build. Build again.")
            return executed

        # Only a run writes the exports. Its studies stay cached.
        if job.wanted and job.values.get("export_dir"):
            return Run(job.page, compute(), seconds)
        values = {name: value for name, value in job.values.items() if name != "export_dir"}
        inputs = [
            job.page,
            pairs.digest(job.notebook),
            values,
            plugins,
            self._data,
            library_digest(whole=True),
        ]
        executed = remember(json.dumps(inputs, sort_keys=True), compute)
        return Run(job.page, executed, seconds)

    def _execute(self, name: str, notebook: Any, values: Mapping[str, Any]) -> Any:
        log = self._logs / f"{name}.log"
        try:
            with log.open("wb") as stream:
                # papermill takes a path for a template, so it gets the notebook itself.
                done = papermill.execute_notebook(
                    notebook,
                    None,
                    dict(values),
                    progress_bar=False,
                    kernel_manager_class=self._manager(stream),
                )
        except papermill.PapermillExecutionError as error:
            log.write_text(re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback)), encoding="utf-8")
            if error.ename == InputError.__name__:
                raise InputError(f"{name}: {error.evalue}") from None
            raise InputError(
                f"{name} failed with {error.ename}: {error.evalue}\nThe traceback is in {log}."
            ) from None
        except RuntimeError:  # the kernel died, while it started or later
            raise InputError(
                f"{name} was killed, most likely for want of memory. Try --jobs 1, or fewer rows. See {log}."
            ) from None
        log.unlink()
        done.metadata = {
            "kernelspec": notebook.metadata["kernelspec"],
            "language_info": done.metadata["language_info"],
        }
        return with_values(done, values)

    def _manager(self, log: IO[bytes]) -> type[AsyncKernelManager]:
        """A kernel of this very Python, which is on the runner's list and writes its own chatter to `log`."""
        runner = self

        class Manager(AsyncKernelManager):
            kernel_spec = KernelSpec(
                argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
            )

            async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
                # Over TCP, any account on this machine could listen to a page's outputs.
                if os.name == "posix":
                    self.transport = "ipc"
                    self.ip = tempfile.mkdtemp(dir=runner._sockets.name) + "/kernel"
                await super().start_kernel(
                    **settings, env=os.environ | runner._settings, stdout=log, stderr=log
                )
                runner._kernels.append(psutil.Process(getattr(self.provisioner, "pid")))  # noqa: B009
                if runner._stopped:
                    runner._kill()

        return Manager

    def _kill(self) -> None:
        """A kernel's workers notice that it has gone, and clear up after themselves."""
        for kernel in self._kernels:
            with suppress(psutil.Error):
                kernel.kill()
