"""A simulated table with the shape of IEEE-CIS, whose drift and causes of fraud are known."""

import numpy as np
import pandas as pd

from xdrift.data.dataset import Dataset
from xdrift.data.limits import check_size
from xdrift.errors import InputError

FRAUD_RATE = 0.035
GROUP = 8
"""Features that share a hidden factor, and go missing together."""
MISSING = (0.0, 0.13, 0.5, 0.62, 0.77, 0.85)
PATTERNS = ((0, 1, 2), (3, 4, 8, 9), (5, 10, 11))
"""The features that each kind of fraud raises. Their two groups are never missing and never drift."""
ONSET = 0.6
CHUNK = 20_000

ABOUT = """Card payments from this book's own generator, in the shape of the IEEE-CIS table: mostly small,
zero-heavy, correlated counts, with blocks of columns that are missing together. About 3.5% of rows are
fraud, and each fraud raises three or four known features. Over the last 40% of the rows, every fourth
group of features rises steadily; none of those bears on fraud, so only the inputs drift."""


def transactions(n_rows: int, seed: int, n_features: int = 376) -> Dataset:
    """Simulate `n_rows` payments."""
    if n_features < 3 * GROUP:
        raise InputError(f"n_features is {n_features}; the transactions table needs at least {3 * GROUP}.")
    check_size("transactions", n_rows, n_features)
    rng = np.random.default_rng(seed)
    group = np.arange(n_features) // GROUP
    n_groups = group[-1] + 1
    level = rng.normal(-0.3, 0.9, n_features).astype(np.float32)
    block = np.where(group < 2, 0, group % len(MISSING))
    drifts = (group % 4 == 2).astype(np.float32)
    pattern = np.where(rng.random(n_rows) < FRAUD_RATE, rng.integers(len(PATTERNS), size=n_rows), -1)
    ramp = (np.maximum(np.arange(n_rows) / n_rows - ONSET, 0) / (1 - ONSET)).astype(np.float32)

    values = np.empty((n_rows, n_features), np.float32)
    for start in range(0, n_rows, CHUNK):
        rows = slice(start, start + CHUNK)
        size = len(values[rows])
        log = rng.standard_normal(dtype=np.float32, out=values[rows])
        log *= 0.7
        log += level
        log += (0.7 * rng.standard_normal((size, n_groups), np.float32)).take(group, axis=1)
        log += 0.5 * ramp[rows, None] * drifts
        for kind, raised in enumerate(PATTERNS):
            log[np.ix_(pattern[rows] == kind, raised)] += 3
        counts = np.exp(log, out=log)
        amounts = np.round(50 * counts[:, 0], 2)
        np.floor(counts, out=counts)
        counts[:, 0] = amounts
        np.putmask(counts, (rng.random((size, len(MISSING))) < MISSING).take(block, axis=1), np.nan)

    names = ["amount", *(f"v{i}" for i in range(1, n_features))]
    fraud = np.flatnonzero(pattern >= 0)
    causes = [tuple(names[i] for i in PATTERNS[kind]) for kind in pattern[fraud]]
    return Dataset(
        "transactions",
        pd.DataFrame(values, columns=names, copy=False),
        y=pd.Series(pattern >= 0, dtype=float, name="fraud"),
        time=pd.Series(pd.date_range("2024-01-01", "2024-07-01", periods=n_rows), name="time"),
        keep=tuple(names),
        about=ABOUT,
        simulated=True,
        changes={"P(X)": True, "P(Y)": False, "P(Y|X)": False},
        incidents=pd.DataFrame({"start": fraud, "stop": fraud + 1, "causes": causes}),
    )
