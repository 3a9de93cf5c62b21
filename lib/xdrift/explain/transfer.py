"""Transfer: how much of a fresh explanation's fidelity an old explanation keeps under a new model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table
from xdrift.explain.estimates import EstimateSeries
from xdrift.explain.fidelity import changes, checked_k, is_relative, random_order, ranked
from xdrift.explain.replacements import replacement_table
from xdrift.intervals import Estimate
from xdrift.models import adapt

GAP_MARGIN = 0.02
"""A transfer gap smaller than this counts as none."""
GAP_WORDS = {"yes": "a gap", "no": "no gap that matters", "unclear": "not enough evidence"}


def transfer(
    model: Any,
    X: Table,
    old_importance: Any,
    new_importance: Any,
    replacement: Any,
    k: int = 5,
    *,
    relative: bool | None = None,
    rng: Any = None,
) -> pd.Series:
    """Fidelity to `model` of its own explanations, of older ones, and of random features.

    This is the transfer test of Ozechi (arXiv:2610.05379).

    Parameters
    ----------
    model, X, replacement, k, relative
        As for `fidelity`. `model` is the new model, and `X` is in time order.
    old_importance, new_importance : DataFrame or array of shape (rows, features)
        The old and the new model's explanations of `X`.
    rng : int, numpy.random.Generator or None

    Returns
    -------
    Series of Estimate
        ``baseline`` (the new explanations), ``transferred`` (the old ones), ``random``, and ``ratio``,
        which is transferred / baseline. ``as_numbers()`` and ``to_csv()`` give each as three plain numbers.

    Examples
    --------
    >>> import numpy as np, xdrift as xd
    >>> X = np.ones((20, 2))
    >>> result = xd.transfer(lambda X: X @ [1, 4], X, [1, 0], [0, 1], [0, 0], k=1)
    >>> result["ratio"]
    0.25 (0.25 to 0.25)
    """
    model = adapt(model)
    table = model.table(X)
    k = checked_k(k, table)
    fill = replacement_table(replacement, table, X)
    orders = {
        "baseline": ranked(new_importance, table, k, X),
        "transferred": ranked(old_importance, table, k, X),
        "random": random_order(table, k, np.random.default_rng(rng)),
    }
    estimates = transfer_of(model, table, orders, fill, relative=is_relative(model, table, relative))
    return EstimateSeries(estimates).drop("gap")


def transfer_of(
    model: Any,
    table: pd.DataFrame,
    orders: Mapping[str, np.ndarray],
    fill: pd.DataFrame,
    relative: bool = True,
    source: str = "rows",
) -> dict[str, Estimate]:
    """The mean fidelity to `model` of each choice of features, then their ``ratio`` and the ``gap``.

    `orders` has each row's k features under the names ``baseline`` and ``transferred``, and under any
    others.
    """
    model = adapt(model)
    before = model.scores_after(table, orders["baseline"], fill, [0])[:, 0]
    means = {}
    for name, order in orders.items():
        fidelity = np.abs(changes(model, table, order, fill, [order.shape[1]], relative, before)[:, 0])
        means[name] = Estimate.mean(fidelity, source)
    ratio = means["transferred"] / means["baseline"]
    return means | {"ratio": ratio, "gap": 1 - ratio}
