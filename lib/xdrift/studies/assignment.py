"""A table with hidden drift for each student, and its answer key."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.data.periods import split
from xdrift.datasets.catalog import load
from xdrift.datasets.scenarios import DISTRIBUTIONS, ONSET, RAMP_START, SCENARIOS, simulate
from xdrift.explain.excess import OUTCOME_WORDS
from xdrift.studies import scenarios, shuffles
from xdrift.studies.setup import Setup

ROWS = 12_000
MOVED = {
    "sudden": ["x1", "x3"],
    "gradual": ["x1", "x3"],
    "label": ["x1", "x2"],
    "concept": ["x2", "x4"],
    "missingness": ["x3", "x4"],
}
GRADUAL = ("gradual", "missingness")
OUR_TESTS = dict(zip(DISTRIBUTIONS, ("calibrated alarm", "label rate", "residual test")))


def assignment(seed: int, secret: str = "") -> tuple[pd.DataFrame, dict[str, Any]]:
    """The student's table and the key. Columns are renamed, reordered and rescaled, so that names tell nothing."""
    rng = np.random.default_rng([seed, *secret.encode()])
    scenario = str(rng.choice(list(SCENARIOS)))
    size = round(rng.uniform(0.7, 1), 2)
    data = simulate(scenario, size=size, n_rows=ROWS, rng=rng)

    names = dict(zip(rng.permutation(data.X.columns), (f"sensor_{letter}" for letter in "abcdefgh")))
    scales = rng.uniform(1, 9, len(names))
    offsets = rng.uniform(20, 80, len(names))
    readings = data.X[list(names)].rename(columns=names) * scales + offsets
    time = pd.date_range("2024-01-01", periods=ROWS, freq="h")
    table = readings.round(3).assign(time=time, fault=np.asarray(data.y, int))

    changes = [name for name, changed in data.changes.items() if changed]
    rows_before = round(ROWS * (RAMP_START if scenario in GRADUAL else ONSET))
    key = {
        "seed": seed,
        "scenario": scenario,
        "size": size if changes else 0,
        "changes": changes,
        "columns": sorted(names[column] for column in MOVED.get(scenario, [])),
        "onset": str(time[rows_before]) if changes else None,
        "onset_row": rows_before + 1 if changes else None,
    }
    return table, key


def measured(table: pd.DataFrame, key: dict[str, Any]) -> dict[str, Any]:
    """The rest of the key. Its ``changes`` are those of the planted ones that the book's tests find in the table."""
    periods = split(load(table, time="time", label="fault"))
    changed = {name: name in key["changes"] for name in DISTRIBUTIONS}
    fired = {name: reading.fired for name, reading in scenarios.monitors(periods, 0, None).items()}
    misleading = {}
    for monitor, has_fired in fired.items():
        if scenarios.role(monitor, key["scenario"], changed) == (
            scenarios.SILENT if has_fired else scenarios.DUE
        ):
            misleading[monitor] = "false alarm" if has_fired else "miss"
    histories = shuffles.history(Setup(periods))
    return {
        "changes": [name for name in key["changes"] if fired[OUR_TESTS[name]]],
        "too_faint": [name for name in key["changes"] if not fired[OUR_TESTS[name]]],
        "misleading": misleading,
        "regenerate": {model: OUTCOME_WORDS[history.outcome] for model, history in histories.items()},
    }
