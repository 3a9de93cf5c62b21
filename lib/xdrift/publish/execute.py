"""Running one page's notebook with papermill, or reusing the last run if nothing it depends on has changed."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from xdrift.errors import InputError
from xdrift.publish import sources
from xdrift.studies.cache import current_folder

KERNEL = "xdrift"


@contextmanager
def environment(work: Path, jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """The settings that the notebooks inherit: this Python as their kernel, the cache and the cores."""
    spec = work / "jupyter" / "kernels" / KERNEL / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=ERROR"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Python 3", "language": "python"}))
    settings = {
        "JUPYTER_PATH": str(work / "jupyter"),
        "XDRIFT_CACHE": os.environ.get("XDRIFT_CACHE") or str(work),
    }
    if jobs:
        threads = str(min(jobs, joblib.cpu_count()))
        settings |= dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        settings["XDRIFT_JOBS"] = str(jobs)
    if scheduler:
        settings["XDRIFT_SCHEDULER"] = scheduler
    before = dict(os.environ)
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def execute(page: str, notebook: Any, values: Mapping[str, Any], data: Any, work: Path) -> tuple[Any, bool]:
    """The executed notebook, and whether it had to be run. `data` identifies the files that it may read."""
    cells = [(cell.cell_type, cell.source, sorted(sources.tags(cell))) for cell in notebook.cells]
    folder, name = current_folder(work, "pages"), Path(page).name
    kept = folder / f"{name}-{joblib.hash(json.dumps([cells, values, data], sort_keys=True))}.ipynb"
    if kept.exists():
        return nbformat.read(kept, 4), False
    running = work / "last-run.ipynb"
    nbformat.write(notebook, running)
    try:
        done = papermill.execute_notebook(
            running,
            running,
            dict(values),
            kernel_name=KERNEL,
            progress_bar=False,
            request_save_on_cell_execute=False,
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(
            f"{name} failed with {error.ename}: {error.evalue}\nThe traceback is in {running}."
        ) from None
    except DeadKernelError:
        raise InputError(
            f"{name} was killed, most likely for want of memory. Try --jobs 1, or fewer rows."
        ) from None
    done.metadata = {
        "kernelspec": notebook.metadata["kernelspec"],
        "language_info": done.metadata["language_info"],
    }
    nbformat.write(sources.with_values(done, values), running)
    for older in folder.glob(f"{name}-*.ipynb"):
        older.unlink()
    return nbformat.read(running.replace(kept), 4), True
