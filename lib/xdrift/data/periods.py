"""A dataset cut into a training period and windows, preprocessed from the training period alone."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift.data import screening
from xdrift.data.dataset import Dataset
from xdrift.data.windows import boundaries
from xdrift.errors import InputError, some

TRAINING = "training"
MISSING_CHANGE = 0.2
"""A change in a column's missing share that earns a note."""


@dataclass(frozen=True, repr=False)
class Period:
    """Rows in time order. ``X`` holds the filled features, and ``y`` the labels, NaN where there are none."""

    name: str
    features: list[str]
    values: np.ndarray
    gaps: np.ndarray
    y: np.ndarray

    @property
    def X(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, columns=self.features, copy=False)

    def take(self, rows: Any, name: str | None = None) -> "Period":
        """Some of the rows."""
        return Period(name or self.name, self.features, self.values[rows], self.gaps[rows], self.y[rows])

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
    medians : Series
        The training medians, which fill gaps and stand in for replaced features.
    dropped : dict
        Every column that is not a feature, with the reason.
    notes : list of str
    missing : DataFrame
        The share of gaps before filling, periods by numeric columns.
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
    def has_labels(self) -> bool:
        return bool((self.rows.y == 0).any() and (self.rows.y == 1).any())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything that a study can depend on."""
        incidents = None if self.data.incidents is None else self.data.incidents.to_csv()
        digest = hashlib.sha256(repr((self.data.name, self.features, incidents)).encode())
        for array in (self.rows.values, self.rows.gaps, self.rows.y, self.edges):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        sizes = some((f"{period.name} {len(period):,}" for period in self.all), 6)
        return f"<periods of {self.data.name}: {len(self.features)} features; rows: {sizes}>"


def split(data: Dataset, *, train: float = 0.6, windows: int | str = 4) -> Periods:
    """Cut a dataset into a training period and windows, and preprocess it.

    Columns that are over 95% missing, constant, or look like an identifier or a clock are left out,
    and gaps take the median. All of that is decided on the training period alone.

    Parameters
    ----------
    data : Dataset
        From `load` or `simulate`.
    train : float
        The share of the rows, from the start, that make the training period.
    windows : int or str
        A number of equal windows, or one of "hour", "day", "week", "month", "quarter" and "year".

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
    notes = list(data.notes)
    edges = boundaries(data, train, windows, notes)
    names = [TRAINING, *(f"W{i}" for i in range(1, len(edges) - 1))]
    raw, n, cut = data.X.to_numpy(), len(data.X), edges[1]

    dropped, medians, missing, moved = dict(data.dropped), {}, {}, {}
    for first in range(0, raw.shape[1], 16):
        for name, column in zip(data.X.columns[first:], np.ascontiguousarray(raw[:, first : first + 16].T)):
            gaps, training = np.isnan(column), column[:cut]
            missing[name] = _shares(gaps, edges)
            reason = screening.reason_to_drop(name, training, n, name in data.keep)
            if reason:
                dropped[name] = reason
            else:
                medians[name] = np.float32(np.median(training[~gaps[:cut]]))
            if reason == screening.CONSTANT:
                moved[name] = _shares(
                    ~gaps & (column.astype(np.float32) != np.float32(np.nanmax(training))), edges
                )
    if not medians:
        reasons = (
            some(f"{name!r} is {reason}" for name, reason in dropped.items()) or "it has no other column"
        )
        raise InputError(f"{data.name} has no usable feature: {reasons}. Add numeric columns that vary.")

    fill = pd.Series(medians, dtype=np.float32)
    rows = _filled(raw, data.X.columns.get_indexer(fill.index), fill, data.y)
    missing_shares, moved_shares = pd.DataFrame(missing, names), pd.DataFrame(moved, names)
    notes += hidden_changes(missing_shares, moved_shares)
    bare = replace(data, X=data.X.iloc[:0].copy())
    return Periods(bare, rows, edges, fill, dropped, notes, missing_shares, moved_shares)


def _shares(marks: np.ndarray, edges: np.ndarray) -> list[float]:
    return [np.count_nonzero(marks[a:b]) / (b - a) for a, b in zip(edges, edges[1:])]


def _filled(raw: np.ndarray, columns: np.ndarray, fill: pd.Series, y: pd.Series | None) -> Period:
    shape = (len(raw), len(columns))
    values, gaps = np.empty(shape, np.float32), np.empty(shape, bool)
    for start in range(0, len(raw), 4096):
        rows = slice(start, start + 4096)
        chunk = raw[rows][:, columns]
        gaps[rows] = np.isnan(chunk)
        values[rows] = np.where(gaps[rows], fill.to_numpy(), chunk)
    labels = np.full(len(raw), np.nan) if y is None else y.to_numpy(float, copy=True)
    for array in (values, gaps, labels):
        array.flags.writeable = False  # the fingerprint must stay true
    return Period("all", list(fill.index), values, gaps, labels)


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
