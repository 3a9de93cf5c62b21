"""The programs that `release` times, and their simulated tables and models.

The current rows make 12 months, and five columns move late in the year.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from xgboost import XGBClassifier

COMMAND = "import sys; from xdrift.publish.cli import main; sys.exit(main('{}'.split()))"
AUDIT = "audit --reference reference.parquet --current current.parquet --time date --label y --windows month --quiet"
WITH_MODEL = COMMAND.format(f"{AUDIT} --model model.json")
OF_LOG = COMMAND.format(f"{AUDIT} --score p --cutoff 0.5")
EXPLAIN = """
import pandas as pd, xdrift as xd
xd.shap_values(pd.read_pickle("model.pickle"), pd.read_parquet("current.parquet").filter(like="x"))
"""
RETRAIN = """
import time, pandas as pd, xdrift as xd
old, new = (pd.read_parquet(f"{name}.parquet") for name in ("train", "current"))
tables = new.filter(like="x"), new["y"], old.filter(like="x"), old["y"]
model, retrain = pd.read_pickle("model.pickle"), xd.retrain
start = time.perf_counter()
retrain(model, *tables, rng=0, progress=False)
print("The call took", time.perf_counter() - start)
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


class Tables(NamedTuple):
    """The sizes of a program's tables, and of its model. A log has no trees."""

    n_reference: int
    n_current: int
    n_columns: int
    n_trees: int = 0
    n_classes: int = 2


def table(sizes: Tables, n_rows: int, year: int, shift: float = 0) -> pd.DataFrame:
    rng = np.random.default_rng([n_rows, year])
    X = rng.standard_normal((n_rows, sizes.n_columns), np.float32)
    X[3 * n_rows // 4 :, :5] += shift
    odds = X[:, :20] @ np.geomspace(1.5, 0.05, 20) + X[:, 0] * X[:, 1] - 2
    y = (rng.random(n_rows) < expit(odds)).astype(int)
    if sizes.n_classes > 2:
        directions = np.random.default_rng(0).normal(size=(20, sizes.n_classes))
        y = (X[:, :20] @ directions + rng.gumbel(size=(n_rows, sizes.n_classes))).argmax(axis=1)
    rows = pd.DataFrame(X, columns=[f"x{number}" for number in range(1, sizes.n_columns + 1)])
    dates = pd.date_range(f"{year}-01-01", f"{year}-12-31", periods=n_rows)
    return pd.concat([rows, pd.DataFrame({"date": dates, "y": y, "p": expit(odds)})], axis="columns")


def write(sizes: Tables, folder: Path) -> None:
    table(sizes, sizes.n_reference, 2023).to_parquet(folder / "reference.parquet")
    table(sizes, sizes.n_current, 2024, shift=1).to_parquet(folder / "current.parquet")
    if sizes.n_trees:
        train = table(sizes, min(sizes.n_reference, 20_000), 2022)
        model = XGBClassifier(n_estimators=sizes.n_trees, max_depth=6, learning_rate=0.05)
        model.fit(train.filter(like="x"), train["y"]).save_model(folder / "model.json")
        train.to_parquet(folder / "train.parquet")
        pd.to_pickle(model, folder / "model.pickle")
