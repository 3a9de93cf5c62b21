"""A test that the label is independent of the period, given the features."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.columns import Table
from xdrift.data.cells import is_mostly_words, read_numbers
from xdrift.data.labels import classes_in
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.drift.tables import are_categories, comparable, numeric
from xdrift.errors import InputError, checked_count, some
from xdrift.intervals import Estimate, batch_of
from xdrift.parallel import spread
from xdrift.stats import level_counts
from xdrift.stats.estimation import boosted

BLOCKS = 20
MIN_ROWS = 2 * BLOCKS
MOST_ROWS = 20_000_000
MIN_OVERLAP = 0.1
"""The least share of the period's variance that the features must leave unexplained."""
SHALLOW = {"rounds": 50, "max_depth": 3, "eta": 0.15, "max_bin": 64, "min_child_weight": 20}
DEEPER = {"rounds": 100, "max_depth": 4, "eta": 0.2, "max_bin": 256, "min_child_weight": 5}
"""A numeric label can have so little noise that a coarse model's own errors would pass for a change."""
NO_OVERLAP = "the periods hardly overlap, so a change in the link cannot be estimated"


class ResidualTest(NamedTuple):
    """The result of `residual_test`.

    Attributes
    ----------
    change : Estimate
        The change in E[Y | x], averaged over the places and directions that the test singled out: in
        probability for two classes, and in the label's units for a number.
    p_value : float
        One-sided.
    estimable : bool
        False where the features all but give the period away, so that few rows can be compared like with
        like. ``change`` is then NaN and ``p_value`` is 1, which is no evidence either way.
    """

    change: Estimate
    p_value: float

    @property
    def estimable(self) -> bool:
        return not np.isnan(self.change.value)

    def __repr__(self) -> str:
        result = f"change {self.change}, p = {self.p_value:.3g}" if self.estimable else NO_OVERLAP
        return f"<residual test: {result}>"


def residual_test(
    reference: Table,
    reference_y: Any,
    current: Table,
    current_y: Any,
    *,
    max_rows: int = 4000,
    rng: Any = None,
    **options: Any,
) -> ResidualTest:
    """Has the link between the features and the label changed, whatever the features themselves did?

    This is a weighted generalised covariance measure, with the period as one of its two variables. On one
    half of the rows, boosted trees learn m(x) = E[Y | x], e(x) = P(later period | x), and h(x), which says
    where the product (Y - m)(period - e) leans away from zero. On the other half, that product weighted
    by h is tested against zero. Halves, folds and the standard error all go by consecutive blocks, so
    neighbouring rows do not vouch for one another.

    The test is only as good as m and e. Where the features have moved far and the label has almost no noise,
    their errors can pass for a small change, so read its size as well as its p-value.

    Parameters
    ----------
    reference, current : DataFrame, array or path
        Read as `xdrift.load` reads a table, and matched by column name. Dates put the rows in order, and are not
        compared. Without any, the rows must be in time order. Leave out other functions of the clock, which give
        the period away.
    reference_y, current_y : array of shape (rows,), or a column's name
        Two classes, as numbers, flags or words, or a number to predict. Rows with no label are left out,
        and each side needs 40 others. A Series is matched to its table by its row labels.
    max_rows : int
        A longer table is sampled down to this.
    rng : int, numpy.random.Generator or None
    **options
        Those of `xdrift.load` that describe a table, such as ``time`` or ``categories``.

    Returns
    -------
    ResidualTest

    References
    ----------
    Shah and Peters (2020), *The hardness of conditional independence testing and the generalised covariance
    measure*; Scheidegger, Hörrmann and Bühlmann (2022), *The weighted generalised covariance measure*.

    Examples
    --------
    >>> import xdrift as xd
    >>> periods = xd.split(xd.simulate("concept", n_rows=20_000, rng=0))
    >>> train, last = periods.train, periods.windows[-1]
    >>> xd.residual_test(train.X, train.y, last.X, last.y, rng=0).p_value < 0.05
    True
    """
    max_rows = checked_count("max_rows", max_rows, least=MIN_ROWS, most=MOST_ROWS)
    given = {"reference": (reference, reference_y), "current": (current, current_y)}
    reader = Reader(Options.of(**options), reserved=[y for _, y in given.values() if isinstance(y, str)])
    sides = [(reader.open(table, what), what, y) for what, (table, y) in given.items()]
    _settle_labels(reader, pd.concat([cells.labels(y, f"{what}_y") for cells, what, y in sides]))
    datasets = [reader.dealt(*side) for side in sides]
    return residual_of(comparable(reader, datasets), [np.asarray(data.y) for data in datasets], max_rows, rng)


def residual_of(
    tables: list[pd.DataFrame], labels: list[np.ndarray], max_rows: int, rng: Any
) -> ResidualTest:
    """`residual_test` of two tables and their labels, which have been read."""
    rng = np.random.default_rng(rng)
    chosen = [_labelled_sample(each, max_rows, rng) for each in labels]
    X, types, values = _features([table.iloc[rows] for table, rows in zip(tables, chosen)])
    y = np.concatenate([each[rows] for each, rows in zip(labels, chosen)])
    later = np.repeat([0.0, 1.0], [len(rows) for rows in chosen])
    block = np.concatenate([batch_of(len(rows), BLOCKS) for rows in chosen])
    are_classes = bool(np.isin(y, (0, 1)).all())
    unit = 1.0 if are_classes else y.std() or 1.0
    y = y if are_classes else (y - y.mean()) / unit
    scaled = None if are_classes else _scaled(values)

    # Four interleaved folds: each is predicted from the other fold of its half, plus, for the tested
    # half, all of the learning half. The tested rows never reach h.
    m, e = np.empty((2, len(y)))
    fold = block % 4
    learning = fold % 2 == 0

    def predict_fold(held: int, _: int) -> None:
        rows = fold == held
        known = (fold != held) & (learning | (held % 2 == 1))
        trend = np.zeros(len(y)) if scaled is None else _linear(scaled, y, known)
        targets = [(y - trend)[known], later[known]]
        m[rows], e[rows] = _boosted(X[known], types, targets, X[rows], SHALLOW if are_classes else DEEPER)
        m[rows] += trend[rows]

    spread(predict_fold, 4, 1)
    if np.mean(e * (1 - e)) < MIN_OVERLAP * later.var():
        return ResidualTest(Estimate(np.nan), 1.0)
    product = (y - m) * (later - e)
    overlap = (later - e) ** 2
    (h,) = _boosted(X[learning], types, [product[learning]], X[~learning], SHALLOW)

    # Under the null the product has mean zero in each period, so all tested blocks estimate one number.
    tested = (block // 2 + later * BLOCKS // 2).astype(int)[~learning]
    scale = np.mean(np.abs(h) * overlap[~learning]) or 1.0
    totals = np.bincount(tested, unit * h * product[~learning] / scale)
    change = Estimate.from_totals(totals, np.bincount(tested), "blocks")
    reach = unit * (np.ptp(y) or 1.0)
    if abs(change.value) > 1.5 * reach:  # no label can move so far: h looked where the periods do not overlap
        return ResidualTest(Estimate(np.nan), 1.0)
    inside = change + (np.clip(change.value, -reach, reach) - change.value)
    return ResidualTest(inside.within(-reach, reach), change.p_above_zero())


def _settle_labels(reader: Reader, cells: pd.Series) -> None:
    """The test is the same whichever of two classes is 1, and it takes any other numbers for amounts."""
    classes = classes_in(cells)
    if reader.labels.positive is not None or set(classes) <= {"0", "1"}:
        return
    if is_mostly_words(read_numbers(cells)):
        if len(classes) > 2:
            raise InputError(
                f"The labels hold {some(map(repr, classes))}. Give two classes, or numbers, with NaN where "
                "there is no label. For more classes, test one against the rest, with positive=."
            )
        reader.labels.positive = classes[-1]
    else:
        reader.labels.numeric = True


def _labelled_sample(y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(np.isfinite(y))
    if min(len(rows), size) < MIN_ROWS:
        raise InputError(f"Only {min(len(rows), size)} labelled rows on one side. Give at least {MIN_ROWS}.")
    return np.sort(rng.choice(rows, min(size, len(rows)), replace=False))


def _features(tables: list[pd.DataFrame]) -> tuple[np.ndarray, list[str], pd.DataFrame]:
    """The tables as one array for XGBoost, whether each column is a quantity or a category, and the quantities."""
    is_level = are_categories(tables)
    categories = tables[0].columns[is_level]
    values = np.vstack(numeric(tables, ~is_level))
    # Trees need only the order, and ranks keep it in single precision however large the values are.
    finite = pd.DataFrame(np.where(np.isfinite(values), values, np.nan), dtype=float)
    ranks = finite.rank(method="dense")
    codes = [
        np.concatenate(level_counts.pooled(level_counts.coded([t[name] for t in tables])))
        for name in categories
    ]
    return (
        np.column_stack([ranks, *codes]).astype(np.float32),
        ["q"] * ranks.shape[1] + ["c"] * len(codes),
        finite,
    )


def _scaled(values: pd.DataFrame) -> np.ndarray:
    """Standard scores without wild values or gaps, and a column of zeros so that there is always one."""
    low = values.quantile(0.005).to_numpy()
    high = values.quantile(0.995).to_numpy()
    tamed = pd.DataFrame(values.to_numpy(float).clip(low, high))
    return np.column_stack([np.zeros(len(values)), ((tamed - tamed.mean()) / tamed.std()).fillna(0)])


def _linear(scaled: np.ndarray, y: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A ridge regression on the `known` rows, which carries a trend beyond the values that trees have seen."""
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(0, 4, 5)).fit(scaled[known], y[known]).predict(scaled)


def _boosted(
    X: np.ndarray, types: list[str], targets: list[np.ndarray], new: np.ndarray, effort: dict[str, Any]
) -> list[np.ndarray]:
    import xgboost

    data = xgboost.DMatrix(X, nthread=1, feature_types=types, enable_categorical=True)
    settings = effort.copy()
    rounds = settings.pop("rounds")
    for_classes = settings | {"min_child_weight": 1}
    return [
        boosted(data, each, rounds, for_classes if np.isin(each, (0, 1)).all() else settings)(new)
        for each in targets
    ]
