"""What further trees cost: an extended model's size and time to score, over the old model's in the same run.

python -m benchmarks.retrain
"""

import timeit
from functools import partial

import numpy as np
from xgboost import XGBClassifier

import xdrift as xd
from benchmarks.calibration.steady import SETTINGS, table
from xdrift.models.training import Growth

SCORED_ROWS = 200_000


def costs(model: XGBClassifier, rows: np.ndarray) -> np.ndarray:
    """Seconds to score `rows`, and bytes."""
    seconds = min(timeit.repeat(partial(model.predict_proba, rows), number=1, repeat=5))
    return np.array([seconds, len(model.get_booster().save_raw())])


def main() -> None:
    rng = np.random.default_rng(0)
    old = XGBClassifier(**SETTINGS).fit(*table(1.0, rng))
    X, y = table(-1.0, rng)
    rows = X.sample(SCORED_ROWS, replace=True, random_state=0).to_numpy(np.float32)
    old_costs = costs(old, rows)
    print("| further trees | depth | time to score | size |\n|---|---|---|---|")
    for n_trees, depth in ((10, 3), (30, 2), (40, 3)):
        extended = xd.adapt(old).extended(X, y, Growth(n_trees, depth, seed=0))
        time, size = costs(extended.estimator, rows) / old_costs
        print(f"| {n_trees} | {depth} | {time:.1f} | {size:.1f} |")


if __name__ == "__main__":
    main()
