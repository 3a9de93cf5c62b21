"""Time and peak memory of each stage of a build, from an empty cache.

``python -m benchmarks.stages --data transactions -p n_rows 590540 --until 06_transfer`` stops after that
chapter; any other option goes to ``xdrift build``. Memory is the proportional set size of the whole
process tree, so a table that processes share counts once. Linux only.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

BUILD = "import sys; from xdrift.publish.cli import main; sys.exit(main())"


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def memory(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(each.memory_full_info().pss for each in family(process)) / 2**30
    return 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--until", help="the last chapter to measure")
    options, rest = parser.parse_known_args()
    stages: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        command = [sys.executable, "-c", BUILD, "build", "--out", folder, *rest]
        with log.open("w") as stream:
            process = psutil.Popen(command, stdout=stream, env=os.environ | {"XDRIFT_CACHE": folder})
        last = time.perf_counter()
        while process.poll() is None:
            stage = [
                "reading",
                *re.findall(r"^(?:\[\S+\] |Building the )(\S+)", log.read_text(), re.MULTILINE),
            ][-1]
            if stage not in stages and options.until in stages:
                for each in family(process):
                    each.kill()
                break
            time.sleep(0.5)
            seconds, peak = stages.get(stage, (0, 0))
            now = time.perf_counter()
            stages[stage], last = [seconds + now - last, max(peak, memory(process))], now
        if process.wait() > 0:
            raise subprocess.CalledProcessError(process.returncode, command)
    print("| stage | seconds | peak GiB |\n|---|---|---|")
    stages["all"] = [sum(s for s, _ in stages.values()), max(peak for _, peak in stages.values())]
    for stage, (seconds, peak) in stages.items():
        print(f"| {stage} | {seconds:.0f} | {peak:.1f} |")


if __name__ == "__main__":
    main()
