"""How often a season is taken for a lasting change, and how often a planted decline is found."""

from typing import Any

import numpy as np
import pandas as pd

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite
from xdrift.data.periods import Periods
from xdrift.studies import detection, fidelity, structure, transfer
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import Setup
from xdrift.studies.tables import first_to_last, pick

ROWS = 10_000
CASES = {
    "steady": (0.0, False),
    "five alike years": (5.0, False),
    "3.7 alike years": (3.7, False),
    "decline": (0.0, True),
    "decline in five years": (5.0, True),
}
"""The number of years that the table covers, or 0 for no seasons; and whether a decline is planted."""


def years(n_years: float, declines: bool, rng: Any, phase: float = 0.0) -> Periods:
    """Six features and a rare label. In the high season, rows spread out and the positives stand out more.

    At a `phase` of 0, five years put W1 in the high season and W4 in the low. In a decline, the last fifth of
    the rows draws together, and its positives look like any other row.
    """
    generator = np.random.default_rng(rng)
    time = np.arange(ROWS) / ROWS
    season = np.sin(2 * np.pi * n_years * time + phase) if n_years else np.zeros(ROWS)
    is_positive = generator.random(ROWS) < 0.08
    has_declined = declines & (time >= 0.8)
    X = generator.normal(size=(ROWS, 6))
    X[:, 2:] *= 1 + 0.25 * season[:, None]
    X[:, :2] += np.where(is_positive & ~has_declined, 1.8 + 1.2 * season, 0)[:, None]
    X[has_declined] *= 0.6
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=is_positive)
    return xd.split(xd.load(table, label="label"))


def verdicts(case: str, seed: int) -> Outcomes:
    """Which findings about change say yes, and whether ROC-AUC would without its allowance for a swing."""
    n_years, declines = CASES[case]
    phase = 0.0 if n_years == 5 else np.random.default_rng(seed).uniform(0, 2 * np.pi)
    periods = years(n_years, declines, [seed, *case.encode()], phase)
    setup = Setup(periods, n_trees=40, seed=seed, n_seeds=4)
    plain = first_to_last(pick(detection.grid(setup), model=STATIC, measure="ROC-AUC")).interval()
    return {
        "ROC-AUC declines, with no allowance": plain.judge(-1, detection.DECLINE.margin) == "yes",
        "ROC-AUC declines": detection.finding(setup).verdict == "yes",
        "fidelity declines": fidelity.finding(setup).verdict == "yes",
        "explanations spread": structure.finding(setup).verdict == "yes",
        "the transfer gap widens": transfer.widening_finding(setup).verdict == "yes",
    }


SUITES = {"swings": Suite(verdicts, list(CASES), runs=40)}
