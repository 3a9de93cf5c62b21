"""Small simulated tables with one planted kind of drift, and a record of what it changes."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xdrift.data import limits
from xdrift.data.dataset import Dataset
from xdrift.errors import InputError, checked_count, unknown

DISTRIBUTIONS = ("P(X)", "P(Y)", "P(Y|X)")
SCENARIOS = {
    "none": (),
    "autocorrelated": (),
    "sudden": ("P(X)", "P(Y)"),
    "gradual": ("P(X)", "P(Y)"),
    "label": ("P(X)", "P(Y)", "P(Y|X)"),
    "concept": ("P(Y|X)",),
    "missingness": ("P(X)",),
}
"""What each scenario changes. Shifting a feature that drives the label moves the label rate too, and
changing the rate while each class keeps its look moves everything."""
WITH_A_CATEGORY = {"category mix": ("P(X)", "P(Y)"), "category link": ("P(Y|X)",)}
"""Two more, in which only a category changes. Assignments draw from `SCENARIOS` alone."""
CHANNELS = pd.DataFrame(
    {"share": [0.4, 0.25, 0.25, 0.1], "later share": [0.1, 0.5, 0.15, 0.25], "log-odds": [0, 1.5, -1.5, 0]},
    index=["web", "shop", "phone", "post"],
)
AUTOCORRELATION = 0.9
RAMP_START = 0.6
ONSET = 0.8


def simulate(
    scenario: str, *, size: float = 1.0, n_rows: int = 4000, n_features: int = 8, rng: Any = None
) -> Dataset:
    """A table with planted drift, whose ``changes`` says which of P(X), P(Y) and P(Y|X) move.

    Features x1, x2, ... are independent standard normals, and the log-odds of the label are
    ``2.5 * (|x1| + |x2|) - 7.5``, so positives are outliers. Sudden changes start after 80% of the
    rows, and gradual ones grow from 60% to the end.

    Parameters
    ----------
    scenario : str
        ``"none"``; ``"autocorrelated"`` (no drift, but every feature is AR(0.9)); ``"sudden"`` or
        ``"gradual"`` (x1 and x3 rise by `size` standard deviations); ``"label"`` (the odds of a positive
        are multiplied by 1 + 2 `size`); ``"concept"`` (in a share `size` of rows, x4 takes over from x2
        as a cause); ``"missingness"`` (x3 and x4 gradually lose a share `size` / 2 of their values).

        Two more add a category, ``channel``, of whose four levels one adds 1.5 to the log-odds and one takes
        1.5 away. In a share `size` of the later rows, the level is drawn from other shares, 0.4 away in total
        variation (``"category mix"``), or those two levels swap their effects (``"category link"``).
    size : float
        0 plants nothing. At most 1 for ``"concept"`` and the categories, and 2 for ``"missingness"``.
    n_rows, n_features : int
    rng : int, numpy.random.Generator or None

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import xdrift as xd
    >>> xd.simulate("concept", rng=0).changes
    {'P(X)': False, 'P(Y)': False, 'P(Y|X)': True}
    """
    changed = SCENARIOS | WITH_A_CATEGORY
    if scenario not in changed:
        raise unknown("scenario", scenario, changed)
    largest = 1 if scenario in WITH_A_CATEGORY else {"concept": 1, "missingness": 2}.get(scenario, np.inf)
    if not (isinstance(size, Real) and 0 <= float(size) <= largest and np.isfinite(float(size))):
        raise InputError(f"size is {size}; for {scenario!r} it must be between 0 and {largest}.")
    n_rows = checked_count("n_rows", n_rows, most=limits.MAX_ROWS)
    n_features = checked_count("n_features", n_features, least=4, most=limits.MAX_COLUMNS)
    limits.check_size("The simulated table", n_rows, n_features)
    rng = np.random.default_rng(rng)
    position = np.arange(n_rows) / n_rows
    late = position >= ONSET
    ramp = np.maximum(position - RAMP_START, 0) / (1 - RAMP_START)

    X = rng.standard_normal((n_rows, n_features))
    if scenario == "autocorrelated":
        from scipy.signal import lfilter  # slow to import

        X[1:] *= np.sqrt(1 - AUTOCORRELATION**2)
        X = lfilter([1], [1, -AUTOCORRELATION], X, axis=0)
    elif scenario in ("sudden", "gradual"):
        X[:, [0, 2]] += size * (late if scenario == "sudden" else ramp)[:, None]
    switched = (scenario == "concept") & late & (rng.random(n_rows) < size)
    y = _labels(X[:, 0], np.where(switched, X[:, 3], X[:, 1]), rng)
    if scenario == "label":
        pool = rng.standard_normal((20 * n_rows, n_features))
        pool_y = _labels(pool[:, 0], pool[:, 1], rng)
        weight = 1 + 2 * size * pool_y
        chosen = rng.choice(len(pool), late.sum(), replace=False, p=weight / weight.sum())
        X[late] = pool[chosen]
        y[late] = pool_y[chosen]
    elif scenario == "missingness":
        X[:, 2:4][rng.random((n_rows, 2)) < size / 2 * ramp[:, None]] = np.nan

    names = [f"x{i + 1}" for i in range(n_features)]
    data = Dataset(
        scenario,
        pd.DataFrame(X, columns=names),
        y=pd.Series(y, name="y"),
        keep=tuple(names),
        simulated=True,
        changes={name: size > 0 and name in changed[scenario] for name in DISTRIBUTIONS},
    )
    if scenario not in WITH_A_CATEGORY:
        return data
    switched = late & (rng.random(n_rows) < size)
    level, other = (rng.choice(len(CHANNELS), n_rows, p=CHANNELS[name]) for name in ("share", "later share"))
    if scenario == "category mix":
        level = np.where(switched, other, level)
    effect = CHANNELS["log-odds"].to_numpy()[level]
    if scenario == "category link":
        effect[switched] *= -1
    channel = pd.Categorical.from_codes(level, CHANNELS.index)
    y = _labels(X[:, 0], X[:, 1], rng, effect)
    return replace(data, levels=pd.DataFrame({"channel": channel}), y=pd.Series(y, name="y"))


def _labels(first: np.ndarray, second: np.ndarray, rng: np.random.Generator, effect: Any = 0) -> np.ndarray:
    log_odds = 2.5 * (abs(first) + abs(second)) - 7.5 + effect
    return (rng.random(len(first)) < 1 / (1 + np.exp(-log_odds))).astype(float)
