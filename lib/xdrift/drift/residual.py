"""A test that the label is independent of the period, given the features."""

from typing import Any, NamedTuple

import numpy as np

from xdrift.columns import Table, as_frame, numbers
from xdrift.errors import InputError
from xdrift.intervals import Estimate, batch_of

BLOCKS = 20
MIN_ROWS = 2 * BLOCKS


class ResidualTest(NamedTuple):
    """The result of `residual_test`.

    Attributes
    ----------
    change : Estimate
        The change in P(Y = 1 | x), averaged over the places and directions that the test singled out.
    p_value : float
        One-sided.
    """

    change: Estimate
    p_value: float


def residual_test(
    reference: Table,
    reference_y: Any,
    current: Table,
    current_y: Any,
    *,
    max_rows: int = 4000,
    rng: Any = None,
) -> ResidualTest:
    """Has the link between the features and the label changed, whatever the features themselves did?

    On one half of the rows, boosted trees learn m(x) = E[Y | x], e(x) = P(later period | x), and h(x),
    which says where the product (Y - m)(period - e) leans away from zero. On the other half, that
    product weighted by h is tested against zero. Halves, folds and the standard error all go by
    consecutive blocks, so neighbouring rows do not vouch for one another.

    Parameters
    ----------
    reference, current : DataFrame or array of shape (rows, features)
        Each in time order; matched by column name.
    reference_y, current_y : array of shape (rows,)
        1 or 0. Rows with NaN are left out, and each side needs 40 others.
    max_rows : int
        A longer table is sampled down to this.
    rng : int, numpy.random.Generator or None

    Returns
    -------
    ResidualTest

    Examples
    --------
    >>> import xdrift as xd
    >>> periods = xd.split(xd.simulate("concept", n_rows=20_000, rng=0))
    >>> train, last = periods.train, periods.windows[-1]
    >>> xd.residual_test(train.X, train.y, last.X, last.y, rng=0).p_value < 0.05
    True
    """
    rng = np.random.default_rng(rng)
    first = as_frame(reference, what="reference")
    sides = [
        _labelled_sample(numbers(table, np.float32), labels, max_rows, rng)
        for table, labels in (
            (first, reference_y),
            (as_frame(current, first.columns, what="current"), current_y),
        )
    ]
    X, y = (np.concatenate(parts) for parts in zip(*sides))
    later = np.repeat([0.0, 1.0], [len(labels) for _, labels in sides])
    block = np.concatenate([batch_of(len(labels), BLOCKS) for _, labels in sides])

    # Four interleaved folds: each is predicted from the other fold of its half, plus, for the tested
    # half, all of the learning half. The tested rows never reach h.
    product, overlap = np.empty(len(y)), np.empty(len(y))
    fold = block % 4
    learning = fold % 2 == 0
    for held in range(4):
        rows, known = fold == held, (fold != held) & (learning | (held % 2 == 1))
        m, e = _boosted(X[known], [y[known], later[known]], X[rows], "binary:logistic")
        product[rows], overlap[rows] = (y[rows] - m) * (later[rows] - e), (later[rows] - e) ** 2
    (h,) = _boosted(X[learning], [product[learning]], X[~learning], "reg:squarederror")

    # Under the null the product has mean zero in each period, so all tested blocks estimate one number.
    unit = (block // 2 + later * BLOCKS // 2).astype(int)[~learning]
    scale = np.mean(np.abs(h) * overlap[~learning]) or 1.0
    totals = np.bincount(unit, h * product[~learning] / scale)
    change = Estimate.from_totals(totals, np.bincount(unit), "blocks").within(-1, 1)
    return ResidualTest(change, change.p_above_zero())


def _labelled_sample(
    X: np.ndarray, labels: Any, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    y = np.asarray(labels, dtype=float)
    rows = np.flatnonzero(~np.isnan(y))
    if len(y) != len(X) or not np.isin(y[rows], (0, 1)).all():
        raise InputError(f"The labels must be one 0, 1 or NaN for each of the table's {len(X):,} rows.")
    if min(len(rows), size) < MIN_ROWS:
        raise InputError(f"Only {min(len(rows), size)} labelled rows on one side. Give at least {MIN_ROWS}.")
    rows = np.sort(rng.choice(rows, min(size, len(rows)), replace=False))
    return X[rows], y[rows]


def _boosted(X: np.ndarray, targets: list[np.ndarray], new: np.ndarray, objective: str) -> list[np.ndarray]:
    import xgboost

    data, predictions = xgboost.DMatrix(X, nthread=1), []
    settings = {"objective": objective, "max_depth": 3, "eta": 0.15, "max_bin": 64, "nthread": 1}
    for target in targets:
        if np.ptp(target) == 0:
            predictions.append(np.full(len(new), target[0]))
            continue
        data.set_label(target)
        leaf = {"min_child_weight": 20 if objective == "reg:squarederror" else 1}
        predictions.append(xgboost.train(settings | leaf, data, 50).inplace_predict(new))
    return predictions
