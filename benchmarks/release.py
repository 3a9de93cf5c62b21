"""Time and peak memory wherever users wait, as ratios to the last release's in the same run. It fails on a miss.

``python -m benchmarks.release [WORK ...]`` needs Linux, the project's git history, and for the log NannyML in
``.uv/nannyml``, which ``make bench`` installs. Each run is a process of its own, in an empty folder and with an empty
cache of results. Memory is the proportional set size of all its processes, so what they share counts once.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import programs
from benchmarks.programs import COMMAND, OF_LOG, WITH_MODEL, Tables

RELEASE = "163013b"
ROOT = Path(__file__).parents[1]
NANNYML = ROOT / ".uv/nannyml/bin/python"
PYTEST = "import os, pytest; os.chdir(os.environ['PROJECT']); raise SystemExit(pytest.main('{}'.split()))"
SHORT = 30
"""A program that takes fewer seconds than this is run `REPEATS` times, and its best time counts."""
REPEATS = 3


class Work(NamedTuple):
    """A program, and the most that it may take of its rival's time and of the release's memory."""

    program: str
    time: float
    tables: Tables | None = None
    memory: float = 1.0


WORKS = {
    "help": Work(COMMAND.format("--help"), 0.2),
    "columns": Work(WITH_MODEL, 0.5, Tables(2000, 2000, 400, 30)),
    "classes": Work(WITH_MODEL, 0.5, Tables(12_000, 12_000, 20, 20, n_classes=40)),
    "rows": Work(WITH_MODEL, 0.7, Tables(40_000, 200_000, 50, 300)),
    "log": Work(OF_LOG, 0.5, Tables(200_000, 1_000_000, 20)),
    "retrain": Work(programs.RETRAIN, 0.5, Tables(20_000, 20_000, 20, 100)),
    "explain": Work(programs.EXPLAIN, 1, Tables(20_000, 100, 50, 300)),
    "tests": Work(PYTEST.format("-q -n auto --maxprocesses 4 --dist worksteal"), 0.6),
    "quick": Work(COMMAND.format("build --profile quick"), 0.6),
    "chapter-5": Work(COMMAND.format("build --only 5 --data transactions -p n_rows 590540"), 1, memory=0.4),
    "book": Work(COMMAND.format("build"), 0.5),
}


class Run(NamedTuple):
    seconds: float
    peak_gib: float


def unpacked_release() -> Path:
    folder = ROOT / ".uv" / RELEASE
    if not folder.exists():
        archive = folder.with_suffix(".tar")
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, folder)
    return folder


def memory(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return sum(each.memory_full_info().pss for each in [process, *process.children(True)]) / 2**30
    return 0.0


def once(program: str, inputs: Path, project: Path, python: str | Path) -> Run:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        shutil.copytree(inputs, folder, dirs_exist_ok=True)
        settings = {
            "PROJECT": str(project),
            "PYTHONPATH": str(project / "lib"),
            "XDRIFT_CACHE": f"{folder}/cache",
            "NML_DISABLE_USAGE_LOGGING": "1",
        }
        start = time.perf_counter()
        process = subprocess.Popen(
            [python, "-c", program], cwd=folder, env=os.environ | settings, stdout=output, stderr=output
        )
        peak = 0.0
        while process.returncode is None:
            peak = max(peak, memory(psutil.Process(process.pid)))
            with suppress(subprocess.TimeoutExpired):  # a look at the memory takes time from the program
                process.wait(min(0.02 + (time.perf_counter() - start) / 50, 1))
        seconds = time.perf_counter() - start
        output.seek(0)
        said = output.read()
    if process.returncode not in (0, 3):  # an audit's 3 says to act
        raise SystemExit(f"{said[-3000:]}\nThis program failed for {project}:\n{program}")
    of_the_call = re.search("The call took (.*)", said)
    return Run(float(of_the_call[1]) if of_the_call else seconds, peak)


def best(program: str, inputs: Path, project: Path, python: str | Path = sys.executable) -> Run:
    runs = [once(program, inputs, project, python)]
    while len(runs) < REPEATS and runs[-1].seconds < SHORT:
        runs.append(once(program, inputs, project, python))
    return min(runs)


def against(ratio: float, target: float) -> str:
    return f"{ratio:.2f} | {target}" + (" (**missed**)" if ratio > target else "")


def row(name: str, release: Path) -> str:
    work = WORKS[name]
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder)
        if work.tables:
            programs.write(work.tables, inputs)
        ours = best(work.program, inputs, ROOT)
        rival = released = best(work.program, inputs, release)
        if work.program == OF_LOG:
            rival = best(programs.NANNYML, inputs, inputs, NANNYML)
    cells = [
        name,
        f"{ours.seconds:.3g} | {rival.seconds:.3g}",
        against(ours.seconds / rival.seconds, work.time),
        f"{ours.peak_gib:.2f} | {released.peak_gib:.2f}",
        against(ours.peak_gib / released.peak_gib, work.memory),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=list(WORKS), help=f"some of {', '.join(WORKS)}")
    names = parser.parse_args().works
    release = unpacked_release()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as nothing:
        for project in (ROOT, release):  # the docstrings' examples compile the kernels
            once(PYTEST.format("-q lib"), Path(nothing), project, sys.executable)
    print("| work | seconds | rival's | ratio | target | peak GiB | release's | ratio | target |")
    print("|---" * 9 + "|")
    has_missed = False
    for name in names:
        line = row(name, release)
        print(line, flush=True)
        has_missed |= "missed" in line
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
