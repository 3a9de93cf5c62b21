"""A dataset cut into a training period and windows, preprocessed from the training period alone."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import median
from xdrift.data import screening
from xdrift.data.dataset import Dataset
from xdrift.data.kinds import NOT_NUMERIC
from xdrift.data.windows import deal_ties, edges_after
from xdrift.errors import InputError, some

TRAINING = "training"
MISSING_CHANGE = 0.2
"""A change in a column's missing share that earns a note."""
CHUNK_CELLS = 200_000
FEWEST_TIES = 6
"""Fewer rows that share a time are too few to pass for drift, and keep their order as in paper A."""


@dataclass(frozen=True, repr=False)
class Period:
    """Rows in time order.

    ``X`` holds the features as a forest sees them: filled, and with a category as its level's share of the
    training period. ``table`` holds them with their types and gaps. ``y`` is NaN where there is no label.
    """

    name: str
    features: list[str]
    values: np.ndarray
    gaps: np.ndarray
    y: np.ndarray
    codes: np.ndarray | None = None  # a column for each of `types`
    types: dict[str, pd.CategoricalDtype] = field(default_factory=dict)

    @property
    def X(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, columns=self.features, copy=False)

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(np.where(self.gaps, np.nan, self.values), columns=self.features, copy=False)
        for codes, (name, dtype) in zip(() if self.codes is None else self.codes.T, self.types.items()):
            table[name] = pd.Categorical.from_codes(codes, dtype=dtype)
        return table

    def take(self, rows: Any, name: str | None = None) -> "Period":
        """Some of the rows."""
        return replace(
            self,
            name=name or self.name,
            values=self.values[rows],
            gaps=self.gaps[rows],
            y=self.y[rows],
            codes=None if self.codes is None else self.codes[rows],
        )

    def sample(self, size: int, rng: Any) -> "Period":
        """At most `size` random rows, still in time order."""
        if size >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(rng).choice(len(self), size, replace=False)))

    def labelled(self) -> "Period":
        """The rows that have a label."""
        unlabelled = np.isnan(self.y)
        return self.take(~unlabelled) if unlabelled.any() else self

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"<period {self.name}: {len(self):,} rows, {len(self.features)} features>"


@dataclass(frozen=True, repr=False)
class Periods:
    """A training period and its windows, as `split` returns them.

    Attributes
    ----------
    train : Period
        With the features in ``X`` and the labels in ``y``.
    windows : list of Period
    features : list of str
    categories, calendar : list of str
        The features that are categories, and those that are a function of the clock.
    medians : Series
        The training medians, which fill gaps and stand in for replaced features. A category has the share
        of its commonest level.
    typical : Series
        The same for ``table``: a category has its commonest level itself.
    has_labels, numeric_label : bool
        Whether the label has two classes that both occur, and whether it is a number to predict.
    dropped : dict
        Every column that is not a feature, with the reason.
    notes : list of str
    missing : DataFrame
        The share of gaps before filling, periods by columns.
    moved : DataFrame
        For columns left out as constant, the share of rows that differ from the constant, by period.
    """

    data: Dataset  # without its values, which are in `rows`
    rows: Period
    edges: np.ndarray
    medians: pd.Series
    dropped: dict[str, str]
    notes: list[str]
    missing: pd.DataFrame
    moved: pd.DataFrame

    @property
    def features(self) -> list[str]:
        return self.rows.features

    @property
    def all(self) -> list[Period]:
        return [
            self.rows.take(slice(*self.edges[i : i + 2]), name) for i, name in enumerate(self.missing.index)
        ]

    @property
    def train(self) -> Period:
        return self.all[0]

    @property
    def windows(self) -> list[Period]:
        return self.all[1:]

    @property
    def categories(self) -> list[str]:
        return list(self.rows.types)

    @property
    def calendar(self) -> list[str]:
        return [name for name in self.data.calendar if name in self.features]

    @property
    def typical(self) -> pd.Series:
        if not self.categories:
            return self.medians
        typical = self.medians.astype(object)
        table = self.train.table
        for name in self.categories:
            typical[name] = table[name].mode().iloc[0]
        return typical

    @property
    def numeric_label(self) -> bool:
        return self.data.numeric_label

    @property
    def has_labels(self) -> bool:
        return not self.numeric_label and bool((self.rows.y == 0).any() and (self.rows.y == 1).any())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything that a study can depend on."""
        incidents = None if self.data.incidents is None else self.data.incidents.to_csv()
        levels = {name: list(dtype.categories) for name, dtype in self.rows.types.items()}
        data, rows = self.data, self.rows
        about = data.title, self.features, incidents, levels, self.calendar, self.numeric_label, data.leaks
        digest = hashlib.sha256(repr(about).encode())
        times = None if data.time is None else pd.util.hash_pandas_object(data.time, index=False)
        for array in (rows.values, rows.gaps, rows.y, rows.codes, self.edges, times):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def recut(self, windows: int) -> "Periods":
        """The same training period and preprocessing, with the later rows in other equal windows.

        ``missing`` then covers the features alone, and ``moved`` is empty.
        """
        edges = edges_after(self.data, self.edges[1], len(self.rows), windows, [])
        shares = [self.rows.gaps[start:stop].mean(axis=0) for start, stop in pairwise(edges)]
        missing = pd.DataFrame(shares, _names(edges), self.features)
        return replace(self, edges=edges, missing=missing, moved=missing.iloc[:, :0])

    def __repr__(self) -> str:
        sizes = some((f"{period.name} {len(period):,}" for period in self.all), 6)
        return f"<periods of {self.data.name}: {len(self.features)} features; rows: {sizes}>"


def split(
    data: Dataset,
    *,
    train: float = 0.6,
    windows: int | str = 4,
    categories: bool = True,
    overwrite: bool = False,
) -> Periods:
    """Cut a dataset into a training period and windows, and preprocess it.

    A column is left out if it is over 95% missing, constant, an identifier, a clock or a copy of the label.
    Gaps take the median. All of that is decided on the training period alone.

    Parameters
    ----------
    data : Dataset
        From `load` or `simulate`.
    train : float
        The share of the rows, from the start, that make the training period.
    windows : int or str
        A number of equal windows, or one of "hour", "day", "week", "month", "quarter" and "year".
    categories : bool
        Whether categories are features too. In ``X`` each is then one column, which holds the share of
        the training period that has the row's level: 0 for a level that is new. False keeps to the numeric
        columns, as paper A does.
    overwrite : bool
        Whether gaps may be filled in the dataset's own memory, which saves a copy of a large simulated table.
        `data` must then not be used again.

    Returns
    -------
    Periods

    Examples
    --------
    >>> import xdrift as xd
    >>> xd.split(xd.simulate("none", n_rows=1000, rng=0), windows=2)
    <periods of none: 8 features; rows: training 600, W1 200, W2 200>
    """
    if not isinstance(data, Dataset):
        raise InputError(f"data is a {type(data).__name__}. Pass it through xdrift.load first.")
    if not isinstance(categories, bool | np.bool_):
        raise InputError(
            f"categories is {categories!r}; here it is True or False. Name columns in xdrift.load."
        )
    if not (isinstance(train, Real) and 0 < float(train) < 1):
        raise InputError(f"The training share is {train!r}; it must be between 0 and 1, such as 0.6.")
    notes = list(data.notes)
    edges = edges_after(data, int(round(len(data.X) * train, 6)), len(data.X), windows, notes)
    data, order = _with_ties_dealt(data, notes)

    dropped = dict(data.dropped)
    levels = data.categories if categories else []
    if unused := [name for name in data.categories if not categories and name not in data.X]:
        dropped |= dict.fromkeys(unused, NOT_NUMERIC)
        notes.append(f"Left out as categories: {some(map(repr, unused))}. split(categories=True) uses them.")
    numbers = data.X
    if levels:
        shares = {name: _frequencies(data.table[name], edges[1]) for name in levels}
        numbers = numbers.drop(columns=levels, errors="ignore").join(pd.DataFrame(shares, numbers.index))
    raw = numbers.to_numpy()
    training = slice(edges[1]) if order is None else np.argsort(order[: edges[1]])  # as an identifier rises
    missing = {}
    moved = {}
    fill = {}
    for name, column in zip(numbers, _columns(raw)):
        gaps = np.isnan(column)
        missing[name] = _shares(gaps, edges)
        seen = column[: edges[1]]
        if reason := screening.reason_to_drop(data, name, column, training, name in levels):
            dropped[name] = reason
            if reason == screening.CONSTANT:
                moved[name] = _shares(
                    ~gaps & (column.astype(np.float32) != np.float32(np.nanmax(seen))), edges
                )
        else:
            fill[name] = np.nanmax(seen) if name in levels else median(seen)
    if not fill:
        reasons = some(f"{name!r} is {reason}" for name, reason in dropped.items())
        raise InputError(
            f"{data.name} has no usable feature: {reasons or 'it has no other column'}. Add columns that vary."
        )

    features = [name for name in data.columns if name in fill]
    medians = pd.Series(fill, features, np.float32)
    values, gaps = _filled(raw, numbers.columns.get_indexer(features), medians.to_numpy(), overwrite)
    labels = np.full(len(raw), np.nan) if data.y is None else data.y.to_numpy(float, copy=True)
    types = {name: data.table[name].dtype for name in features if name in levels}
    codes = np.array([data.table[name].cat.codes for name in types], np.int32).T.copy()
    for array in (values, gaps, labels, codes):
        array.flags.writeable = False  # the fingerprint must stay true
    rows = Period("all", features, values, gaps, labels, codes if types else None, types)
    missing_shares, moved_shares = (pd.DataFrame(shares, _names(edges)) for shares in (missing, moved))
    notes += hidden_changes(missing_shares, moved_shares)
    no_levels = None if data.levels is None else data.levels.iloc[:0].copy()
    bare = replace(data, X=data.X.iloc[:0].copy(), levels=no_levels)
    return Periods(bare, rows, edges, medians, dropped, notes, missing_shares, moved_shares)


def _with_ties_dealt(data: Dataset, notes: list[str]) -> tuple[Dataset, np.ndarray | None]:
    """The dataset with the rows that share a time shuffled, and each row's former position if any moved."""
    if data.time is None or data.ties_in_order:
        return data, None
    if data.time.iloc[0] == data.time.iloc[-1]:
        raise InputError(
            f"Every row of {data.name} has the same time, so it has no periods. Name another time column, or "
            "none if the order of the rows stands for time."
        )
    order = deal_ties(data, FEWEST_TIES)
    if order is None:
        return data, None
    notes.append(
        "Rows that share a time were dealt in random order, so that their order in the table makes no drift."
    )
    return data.take(order), order


def _names(edges: np.ndarray) -> list[str]:
    return [TRAINING, *(f"W{i}" for i in range(1, len(edges) - 1))]


def _columns(raw: np.ndarray) -> Iterator[np.ndarray]:
    """Each column, gathered a few at a time since that suits either layout in memory."""
    for first in range(0, raw.shape[1], 16):
        yield from np.ascontiguousarray(raw[:, first : first + 16].T)


def _frequencies(column: pd.Series, n_training: int) -> np.ndarray:
    """Each row's level's share of the training rows. Equally common levels are set apart by under a row."""
    counts = column.iloc[:n_training].value_counts(sort=False)
    equal = counts.groupby(counts)
    shares = (counts - equal.cumcount() / equal.transform("size") / 2).clip(lower=0) / counts.sum()
    return np.append(shares.fillna(0), np.nan)[column.cat.codes]


def _shares(marks: np.ndarray, edges: np.ndarray) -> list[float]:
    return [np.count_nonzero(marks[a:b]) / (b - a) for a, b in pairwise(edges)]


def _filled(
    raw: np.ndarray, columns: np.ndarray, fill: np.ndarray, overwrite: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Some `columns` in single precision with `fill` in their gaps, and flags on those gaps."""
    gaps = np.empty((len(raw), len(columns)), bool)
    if overwrite and raw.dtype == np.float32 and raw.flags.c_contiguous:
        values = raw.ravel()[: gaps.size].reshape(gaps.shape)  # each row is read before it is lost
        values.flags.writeable = True
    else:
        values = np.empty(gaps.shape, np.float32)
    step = CHUNK_CELLS // len(columns)
    for start in range(0, len(raw), step):
        rows = slice(start, start + step)
        chunk = raw[rows].take(columns, axis=1)
        gaps[rows] = np.isnan(chunk)
        values[rows] = np.where(gaps[rows], fill, chunk)
    return values, gaps


def hidden_changes(missing: pd.DataFrame, moved: pd.DataFrame) -> list[str]:
    """Sentences on the changes that preprocessing hides from a model."""
    notes = [
        f"Column {name!r} is constant in the training period, so no model sees it, but it started to move in "
        f"{shares.gt(0).idxmax()}."
        for name, shares in moved.items()
        if shares.any()
    ]
    for name, shares in missing.items():
        changed = shares[(shares - shares[TRAINING]).abs() >= MISSING_CHANGE]
        if len(changed):
            where = some(f"{share:.0%} missing in {window}" for window, share in changed.items())
            notes.append(
                f"Column {name!r} is {where}, against {shares[TRAINING]:.0%} in the training period."
            )
    return notes
