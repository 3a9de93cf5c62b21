"""Running pages' notebooks with papermill, or reusing the last run if nothing that it depends on has changed."""

import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import papermill
from jupyter_client import AsyncKernelManager

from xdrift import text
from xdrift.errors import InputError
from xdrift.publish import pairs, parameters, results, sources
from xdrift.publish.processes import Processes, kernel
from xdrift.studies.cache import library_digest, remember

PATIENCE = 3
"""The seconds that a kernel has to end by itself."""

logging.getLogger("papermill").addHandler(logging.NullHandler())  # a kernel's end is reported once, by us


class _NotInCache(Exception):
    """A page that is not wanted has no run to reuse."""


def run_all(
    jobs: Mapping[str, tuple[Any, dict[str, Any]]],
    wanted: Collection[str],
    data: Any,
    processes: Processes,
    logs: Path,
) -> dict[str, Any]:
    """Start each page's notebook with its values, in order, and return those that have run.

    A page that is not `wanted` is only looked for in the cache. `data` identifies the files that a page may read.
    """
    seconds = {}

    def run(page: str, notebook: Any, values: dict[str, Any], plugins: dict[str, list[str]]) -> Any:
        def compute() -> Any:
            if page not in wanted:
                raise _NotInCache
            start = time.perf_counter()
            executed = _execute(notebook, values, processes, logs / f"{Path(page).name}.log")
            seconds[page] = f"{time.perf_counter() - start:.0f} s"
            if any(piece.get("plugins", plugins) != plugins for piece in results.pieces(executed)):
                raise InputError(f"{text.listed(plugins)} was edited during the build. Build again.")
            return executed

        if page in wanted and values.get("export_dir"):  # only a run writes the exports
            return compute()
        inputs = [page, pairs.digest(notebook), values | {"export_dir": None}, plugins, data]
        return remember(json.dumps([*inputs, library_digest(whole=True)], sort_keys=True), compute)

    print(f"Running {text.counted(len(wanted), 'notebook')}", flush=True)
    runs = {}
    with ThreadPoolExecutor(processes.lanes) as pool:
        try:
            started = {
                pool.submit(run, page, notebook, values, parameters.plugin_checksums(values)): page
                for page, (notebook, values) in jobs.items()
            }
            for future in as_completed(started):
                page = started[future]
                with suppress(_NotInCache):
                    runs[page] = future.result()
                if page in wanted:
                    outcome = seconds.get(page, "unchanged")
                    if ending := results.ending(runs[page]):
                        outcome += f"; it ended early. {ending['cause']}"
                    print(
                        f"[{len(runs.keys() & wanted)}/{len(wanted)}] {Path(page).name} {outcome}", flush=True
                    )
        except BaseException:
            processes.close()
            pool.shutdown(cancel_futures=True)
            raise
    return runs


def _execute(notebook: Any, values: dict[str, Any], processes: Processes, log: Path) -> Any:
    """The notebook as a kernel of this very Python has run it. The `log` stays if that fails."""

    class Manager(AsyncKernelManager):
        async def start_kernel(self, extra_arguments: list[str], **_: Any) -> None:  # type: ignore[override]
            self.connection_file = f"{folder}/kernel.json"
            if os.name == "posix":  # over TCP, any account on this machine could listen to a page's outputs
                self.transport = "ipc"
                self.ip = f"{folder}/kernel"
            self.write_connection_file()
            arguments = ["-f", self.connection_file, *extra_arguments]
            self.process = processes.start(partial(kernel, arguments), log)

        async def _async_is_alive(self) -> bool:
            return self.process.is_alive()

        async def cleanup_resources(self, **_: Any) -> None:  # type: ignore[override]
            client = self.blocking_client()
            client.shutdown()
            self.process.join(PATIENCE)
            self.process.kill()  # its workers notice, and clear up after themselves
            self.process.join()
            client.context.destroy(linger=0)

    name = log.stem
    try:
        with tempfile.TemporaryDirectory(prefix="xdrift-") as folder:  # private, and its path is short
            # papermill takes a path for a template, so it gets the notebook itself.
            done = papermill.execute_notebook(
                notebook, None, values, progress_bar=False, kernel_manager_class=Manager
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
    del done.metadata["papermill"]
    return sources.written_in(done, values)
