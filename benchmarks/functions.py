"""The public functions on a small and a large simulated table, beside the last release. It has no targets.

``python -m benchmarks.functions [NAME ...]``. The tables have gaps, long tails, a category and a date. A time is the
best of a few calls.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

import xdrift as xd
from benchmarks.release import ROOT, unpacked_release

SHAPES = {"small": (600, 7), "large": (150_000, 45)}
ENOUGH = 10
"""After this many seconds a call is not repeated."""


def table(n_rows: int, n_columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(n_rows)
    rows = pd.DataFrame(rng.standard_t(4, (n_rows, n_columns)).round(3)).add_prefix("x")
    y = (rows["x0"] - rows["x1"] * rows["x2"] + rng.logistic(size=n_rows) > 1).astype(int)
    rows["x3"] = rows["x3"].mask(rng.random(n_rows) < 0.1)
    shop = pd.Categorical(rng.choice(list("abcdefg"), n_rows))
    return rows.assign(shop=shop, date=pd.date_range("2023-01-01", "2024-12-31", n_rows).floor("s"), y=y)


def calls(rows: pd.DataFrame, folder: Path) -> dict[str, Callable[[], Any]]:
    rows.to_csv(folder / "rows.csv", index=False)
    rows.to_parquet(folder / "rows.parquet")
    X, y = rows.drop(columns=["date", "y"]), rows["y"]
    half = len(rows) // 2
    old, new = X[:half], X[half:]
    plain = X.drop(columns="shop").fillna(0)
    medians = plain.median()
    data = xd.load(rows, label="y")
    forest, twin = (xd.grow_forest(plain[:half], rng=seed) for seed in (0, 1))
    blame, other = (xd.exiffi(each, plain) for each in (forest, twin))
    few = slice(len(rows) // 30)

    @cache
    def booster(stop: int) -> Any:
        return XGBClassifier(max_depth=4, enable_categorical=True).fit(X[:stop], y[:stop])

    @cache
    def network(stop: int) -> Any:
        return MLPClassifier(max_iter=20, random_state=0).fit(plain[:stop], y[:stop])

    def check(learner: Callable[[int], Any], inputs: pd.DataFrame, n_rows: int, n_explained: int) -> Any:
        first = n_rows // 2
        trainings = {"train": inputs[:first], "train_y": y[:first], "new_train": inputs[:n_rows]}
        models = learner(first), learner(n_rows)
        return xd.check_retraining(*models, inputs[-n_explained:], **trainings, new_train_y=y[:n_rows], rng=0)

    return {
        "load, CSV": lambda: xd.load(folder / "rows.csv", label="y"),
        "load, Parquet": lambda: xd.load(folder / "rows.parquet", label="y"),
        "split": lambda: xd.split(data),
        "simulate": lambda: xd.simulate("gradual", n_rows=len(rows), n_features=plain.shape[1], rng=0),
        "covariate_shift": lambda: xd.covariate_shift(old, new),
        "calibrated_alarm": lambda: xd.calibrated_alarm(old, new, rng=0),
        "residual_test": lambda: xd.residual_test(old, y[:half], new, y[half:], rng=0),
        "drift_score": lambda: xd.drift_score([X.iloc[part] for part in np.array_split(X.index, 8)]),
        "grow_forest": lambda: xd.grow_forest(X),
        "fit_detector": lambda: xd.fit_detector(plain),
        "anomaly_score": lambda: xd.anomaly_score(forest, plain),
        "exiffi": lambda: xd.exiffi(forest, plain),
        "diffi": lambda: xd.diffi(forest, plain),
        "shap_values": lambda: xd.shap_values(booster(half), new),
        "fidelity": lambda: xd.fidelity(forest, plain, blame, medians, 3),
        "transfer": lambda: xd.transfer(twin, plain, blame, other, medians, 3, rng=0),
        "controls": lambda: xd.controls(forest, plain[few], blame[few], medians, 3, rng=0),
        "stability_score": lambda: xd.stability_score(blame[few]),
        "moved_by_feature": lambda: xd.moved_by_feature(blame, other),
        "check_retraining, XGBoost": lambda: check(booster, X, min(len(X), 10_000), 200),
        "check_retraining, a network": lambda: check(network, plain, min(len(X), 2000), 60),
        "retrain": lambda: xd.retrain(booster(half), new, y[half:], old, y[:half], rng=0),
        "audit": lambda: xd.audit(booster(half), rows[:half], rows[half:], time="date", label="y"),
    }


def seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 4 and sum(times) < ENOUGH:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure() -> None:
    """Print the seconds of the named functions, or of all, for whichever library is on the path."""
    warnings.simplefilter("ignore")
    by_size = {}
    for size, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            named = calls(table(*shape), Path(folder))
            by_size[size] = {name: seconds(named[name]) for name in sys.argv[1:] or named}
    print(json.dumps(by_size))


def measured(project: Path) -> pd.DataFrame:
    command = [sys.executable, "-c", "from benchmarks.functions import measure; measure()", *sys.argv[1:]]
    environment = os.environ | {"PYTHONPATH": str(project / "lib")}
    return pd.DataFrame(json.loads(subprocess.check_output(command, cwd=ROOT, env=environment)))


def main() -> None:
    ours = measured(ROOT)
    ratios = ours / measured(unpacked_release())
    print("| function | small, s | over the release's | large, s | over the release's |\n" + "|---" * 5 + "|")
    for name in ours.index:
        cells = (f"{ours[size][name]:.2g} | {ratios[size][name]:.2f}" for size in SHAPES)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
