"""What an explanation has to beat: choices of features that need no explainer, and a greedy search."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, numbers, plain_types
from xdrift.errors import InputError
from xdrift.explain.estimates import EstimateTable
from xdrift.explain.fidelity import changes, checked_k, is_relative, random_order, ranked
from xdrift.explain.ranking import top_features
from xdrift.explain.replacements import replacement_table
from xdrift.intervals import Estimate
from xdrift.models import Model, adapt
from xdrift.models.agnostic import CHUNK_CELLS
from xdrift.models.levels import coded, codes_of

RANDOM = "uniform random"
OFF_MEDIAN = "random off-median"
FARTHEST = "farthest from median"
BOTTOM = "bottom-k"
SEARCH = "greedy search"
CONTROLS = (RANDOM, OFF_MEDIAN, FARTHEST, BOTTOM, SEARCH)
FIDELITY = "fidelity"
SIGNED = "signed change"
SHARE = "share of achievable"
LEAST_ACHIEVABLE = 0.25
"""A search that gains less than this part of the largest fidelity has achieved too little to take a share of."""


def controls(
    model: Any,
    X: Table,
    importance: Any,
    replacement: Any,
    k: int = 5,
    *,
    scale: Any = None,
    relative: bool | None = None,
    rng: Any = None,
) -> pd.DataFrame:
    """The fidelity of an explanation beside fair baselines and the best that a search achieves.

    The search scores every row about ``k * features`` times, so pass a sample of a large table.

    Parameters
    ----------
    model, X, importance, replacement, k, relative
        As for `fidelity`. `X` is in time order, which the intervals respect.
    scale : Series or array, optional
        A standard deviation a feature, for "farthest from median"; those of `X` by default.
    rng : int, numpy.random.Generator or None

    Returns
    -------
    DataFrame
        A row for each way to choose features, with its ``fidelity``, its ``signed change`` and its
        ``share of achievable``, each an `Estimate`. For an outlier detector the search makes rows as
        normal as it can and the share is signed; for other models it moves the score as far as it can.
        Where it gains next to nothing, the shares are undefined. ``as_numbers()`` and ``to_csv()`` give each
        estimate as three plain numbers.

    Examples
    --------
    >>> import xdrift as xd
    >>> from sklearn.ensemble import IsolationForest
    >>> X = xd.simulate("none", n_rows=300, rng=0).X
    >>> forest = IsolationForest(random_state=0).fit(X)
    >>> table = xd.controls(forest, X, xd.exiffi(forest, X), X.median(), k=2, rng=0)
    >>> gain = table.loc["explanation", "fidelity"] - table.loc["uniform random", "fidelity"]
    >>> gain.interval().low > 0
    True
    """
    model = adapt(model)
    table = model.table(X)
    if not len(table):
        raise InputError("X has no rows. Pass the rows that were explained.")
    k = checked_k(k, table)
    fill = model.replacement(replacement_table(replacement, table, X), table)
    everything = ranked(importance, table, table.shape[1], X)
    if isinstance(scale, pd.Series | dict):  # a category needs no standard deviation
        scale = dict.fromkeys(table.columns[~_is_number(table)], 1.0) | dict(scale)
    spread = None if scale is None else numbers(replacement_table(scale, table, X, "scale"), what="scale")
    orders = {"explanation": everything[:, :k], BOTTOM: everything[:, ::-1][:, :k]}
    orders |= baseline_orders(table, fill, spread, k, np.random.default_rng(rng))
    return EstimateTable(compare(model, table, orders, fill, is_relative(model, table, relative), "rows"))


def baseline_orders(
    table: pd.DataFrame, fill: pd.DataFrame, scale: np.ndarray | None, k: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The features that each model-free rule would name. A category that differs is one deviation off."""
    distance = _differs(table, fill).astype(float)
    numeric = np.flatnonzero(_is_number(table))
    values = numbers(table.iloc[:, numeric])
    finite = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
    spread = finite.std().to_numpy() if scale is None else np.ravel(scale)[numeric]
    offset = np.abs(values - numbers(fill.iloc[:, numeric], what="replacement"))
    distance[:, numeric] = np.nan_to_num(offset / np.where(spread > 0, spread, 1))
    return {
        FARTHEST: top_features(distance, k),
        OFF_MEDIAN: top_features((distance > 0) + rng.random(table.shape), k),
        RANDOM: random_order(table, k, rng),
    }


def compare(
    model: Any,
    table: pd.DataFrame,
    orders: dict[str, np.ndarray],
    fill: pd.DataFrame,
    relative: bool,
    source: str,
) -> pd.DataFrame:
    """Fidelity, signed change and share of the achievable for each choice of features, and the search."""
    model = adapt(model)
    k = next(iter(orders.values())).shape[1]
    orders = orders | {SEARCH: greedy_order(model, table, fill, k)}
    before = model.scores_after(table, orders[SEARCH], fill, [0])[:, 0]
    rows = {}
    for name, order in orders.items():
        change = changes(model, table, order, fill, [k], relative, before)[:, 0]
        rows[name] = {FIDELITY: Estimate.mean(abs(change), source), SIGNED: Estimate.mean(change, source)}
    result = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
    gain = result[SIGNED if model.kind == "detector" else FIDELITY]
    return result.assign(**{SHARE: shares_of_achievable(gain, result[FIDELITY])})


def shares_of_achievable(gain: pd.Series, fidelity: pd.Series) -> list[Estimate]:
    """Each method's gain over the search's. A share of next to nothing is undefined."""
    is_defined = gain[SEARCH].value > LEAST_ACHIEVABLE * max(each.value for each in fidelity)
    return [each / (gain[SEARCH] if is_defined else np.nan) for each in gain]


def greedy_order(model: Any, table: pd.DataFrame, fill: pd.DataFrame, k: int) -> np.ndarray:
    """For each row, the `k` replacements found by taking the best one at a time.

    Best is most normal for a detector, and farthest from the original score for any other model.
    """
    model = adapt(model)
    step = max(8 * CHUNK_CELLS // table.shape[1] ** 2, 1)
    parts = [slice(start, start + step) for start in range(0, len(table), step)]
    return np.vstack(
        [_greedy(model, table.iloc[p], fill if len(fill) == 1 else fill.iloc[p], k) for p in parts]
    )


def _greedy(model: Model, table: pd.DataFrame, fill: pd.DataFrame, k: int) -> np.ndarray:
    order = np.zeros((len(table), k), np.int32)
    original = current = model.scores_after(table, order, fill, [0])
    # Replacing a value by itself leaves the score as it is, so only the others are tried.
    rows, columns = np.nonzero(_differs(table, fill))
    trials = table.iloc[rows]
    values = fill if len(fill) == 1 else fill.iloc[rows]
    for step in range(k):
        scores = np.repeat(current, table.shape[1], axis=1)
        if len(rows):
            tried = np.column_stack([order[rows, :step], columns])
            scores[rows, columns] = model.scores_after(trials, tried, values, [step + 1])[:, 0]
        gain = scores - original if model.kind == "detector" else np.abs(scores - original)
        np.put_along_axis(gain, order[:, :step], -np.inf, axis=1)
        order[:, step] = gain.argmax(axis=1)
        current = np.take_along_axis(scores, order[:, step : step + 1], axis=1)
    return order


def _is_number(table: pd.DataFrame) -> np.ndarray:
    return np.array([kind.kind in "iuf" for kind in plain_types(table).dtypes], bool)


def _differs(table: pd.DataFrame, fill: pd.DataFrame) -> np.ndarray:
    """Flags for the cells that replacing would change. A gap differs from everything."""
    differs = np.empty(table.shape, bool)
    numeric = _is_number(table)
    differs[:, numeric] = numbers(table.loc[:, numeric]) != numbers(fill.loc[:, numeric], what="replacement")
    for j in np.flatnonzero(~numeric):
        codes, levels = codes_of(table.iloc[:, j])
        differs[:, j] = codes != coded(fill.iloc[:, j], levels.tolist())
    return differs
