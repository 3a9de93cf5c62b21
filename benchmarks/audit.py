"""The time of audits and of a retrain, as ratios to another release's and to NannyML's. It fails on a miss.

Run with ``python -m benchmarks.audit [WORK ...]``. ``--against LIB`` also times the release in that ``lib`` folder.
``--nannyml PYTHON`` names the interpreter of an environment that has NannyML. Each run is a process of its own, from
the files to the result. The current rows make 12 months, and five columns move late in the year.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from xgboost import XGBClassifier

AUDIT = """
import sys, tempfile
from xdrift.publish.cli import main
tables = "--reference reference.parquet --current current.parquet --time date --label y --windows month --quiet"
sys.exit(main(["audit", *tables.split(), *"{}".split(), "--out", tempfile.mkdtemp(dir=".")]))
"""
WITH_MODEL = AUDIT.format("--model model.json")
OF_LOG = AUDIT.format("--score p --cutoff 0.5")
RETRAIN = """
import pandas as pd, xdrift as xd
old, new = (pd.read_parquet(f"{name}.parquet") for name in ("train", "current"))
tables = new.filter(like="x"), new["y"], old.filter(like="x"), old["y"]
xd.retrain(pd.read_pickle("model.pickle"), *tables, rng=0, progress=False)
"""
NANNYML = """
import nannyml, pandas as pd
reference, current = pd.read_parquet("reference.parquet"), pd.read_parquet("current.parquet")
for rows in (reference, current):
    rows["decision"] = (rows["p"] >= 0.5).astype(int)
features = [name for name in reference if name.startswith("x")]
chunks = {"timestamp_column_name": "date", "chunk_period": "M"}
outcome = {"y_pred_proba": "p", "y_pred": "decision", "y_true": "y", "problem_type": "classification_binary"}
nannyml.UnivariateDriftCalculator([*features, "p"], continuous_methods=["kolmogorov_smirnov"], **chunks).fit(
    reference
).calculate(current)
nannyml.MissingValuesCalculator(features, **chunks).fit(reference).calculate(current)
nannyml.CBPE(metrics=["roc_auc"], **outcome, **chunks).fit(reference).estimate(current)
nannyml.PerformanceCalculator(metrics=["roc_auc", "precision", "recall"], **outcome, **chunks).fit(
    reference
).calculate(current)
"""
"""The checks that both make: each column, its gaps, the scores, and performance with and without labels."""


class Work(NamedTuple):
    """A program, its tables and model, and the most that it may take of its rival's time. A log has no trees."""

    program: str
    target: float
    n_reference: int
    n_current: int
    n_columns: int
    n_trees: int = 0
    n_classes: int = 2


WORKS = {
    "columns": Work(WITH_MODEL, 0.5, 2000, 2000, 400, 30),
    "classes": Work(WITH_MODEL, 0.5, 12_000, 12_000, 20, 20, n_classes=40),
    "rows": Work(WITH_MODEL, 0.7, 40_000, 200_000, 50, 300),
    "log": Work(OF_LOG, 0.5, 200_000, 1_000_000, 20),
    "retrain": Work(RETRAIN, 0.5, 20_000, 20_000, 20, 100),
}


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gib: float


def table(work: Work, n_rows: int, year: int, shift: float = 0) -> pd.DataFrame:
    rng = np.random.default_rng([n_rows, year])
    X = rng.standard_normal((n_rows, work.n_columns), np.float32)
    X[3 * n_rows // 4 :, :5] += shift
    odds = X[:, :20] @ np.geomspace(1.5, 0.05, 20) + X[:, 0] * X[:, 1] - 2
    y = (rng.random(n_rows) < expit(odds)).astype(int)
    if work.n_classes > 2:
        directions = np.random.default_rng(0).normal(size=(20, work.n_classes))
        y = (X[:, :20] @ directions + rng.gumbel(size=(n_rows, work.n_classes))).argmax(axis=1)
    rows = pd.DataFrame(X, columns=[f"x{number}" for number in range(1, work.n_columns + 1)])
    dates = pd.date_range(f"{year}-01-01", f"{year}-12-31", periods=n_rows)
    return pd.concat([rows, pd.DataFrame({"date": dates, "y": y, "p": expit(odds)})], axis="columns")


def prepare(work: Work, folder: Path) -> None:
    table(work, work.n_reference, 2023).to_parquet(folder / "reference.parquet")
    table(work, work.n_current, 2024, shift=1).to_parquet(folder / "current.parquet")
    if work.n_trees:
        train = table(work, min(work.n_reference, 20_000), 2022)
        model = XGBClassifier(n_estimators=work.n_trees, max_depth=6, learning_rate=0.05)
        model.fit(train.filter(like="x"), train["y"]).save_model(folder / "model.json")
        train.to_parquet(folder / "train.parquet")
        pd.to_pickle(model, folder / "model.pickle")


def measured(program: str, folder: Path, python: str = sys.executable, **environment: str) -> Run:
    start = time.perf_counter()
    command = [python, "-W", "ignore", "-c", program]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"This program failed:\n{program}")
    peak = usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def runs(work: Work, folder: Path, options: argparse.Namespace) -> dict[str, Run]:
    """Our own, and each rival's that was named."""
    prepare(work, folder)
    found = {"xdrift": measured(work.program, folder)}
    if options.against:
        found["other release"] = measured(work.program, folder, PYTHONPATH=str(options.against.resolve()))
    if options.nannyml and work.program == OF_LOG:
        quietly = {"NML_DISABLE_USAGE_LOGGING": "1", "PYTHONPATH": ""}
        found["NannyML"] = measured(NANNYML, folder, options.nannyml, **quietly)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=list(WORKS), help=f"some of {', '.join(WORKS)}")
    parser.add_argument("--against", type=Path, metavar="LIB")
    parser.add_argument("--nannyml", metavar="PYTHON")
    options = parser.parse_args()
    has_missed = False
    print(
        "| work | run | seconds | CPU-seconds | peak GiB | our time over its | target | our peak over its |"
    )
    print("|---" * 8 + "|")
    for name in options.works:
        work = WORKS[name]
        with tempfile.TemporaryDirectory() as folder:
            small = work._replace(
                n_reference=1500, n_current=1500, n_columns=20, n_trees=min(work.n_trees, 3)
            )
            runs(small, Path(folder), options)  # this compiles the kernels
            found = runs(work, Path(folder), options)
        ours = found["xdrift"]
        for rival, run in found.items():
            ratio, memory = ours.seconds / run.seconds, ours.peak_gib / run.peak_gib
            target = (
                f"{work.target}"
                if rival == ("NannyML" if work.program == OF_LOG else "other release")
                else ""
            )
            if (target and ratio > work.target) or (rival == "other release" and memory > 1):
                has_missed = True
                target += " (**missed**)"
            ratios = "| |" if run is ours else f"{ratio:.2f} | {target} | {memory:.2f}"
            figures = f"{run.seconds:.1f} | {run.cpu_seconds:.1f} | {run.peak_gib:.2f}"
            print(f"| {name} | {rival} | {figures} | {ratios} |", flush=True)
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
