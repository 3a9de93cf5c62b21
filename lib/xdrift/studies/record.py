"""A record for the walk-forward study: prior rows, then windows, and how to shuffle it without harm."""

from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd

from xdrift.data.periods import Periods
from xdrift.data.windows import MIN_WINDOW_ROWS
from xdrift.datasets.bipolar import CYCLE, DAYS_BETWEEN, PRIOR_ROWS
from xdrift.drift.wasserstein import drift_of
from xdrift.explain import band
from xdrift.stats.blocks import shuffled

MOST_CELLS = 100_000
"""The band refits every window many times, so by default a larger table is thinned to this many cells."""
FEWEST_ROWS = 1500
"""However wide a table is, thinning aims at no fewer rows than this."""


@dataclass(frozen=True)
class Record:
    """`edges` holds the first row of each window, then the number of rows."""

    features: list[str]
    values: np.ndarray
    y: np.ndarray
    edges: np.ndarray
    visible: np.ndarray | None = None  # the positions whose labels may be learnt from; by default, all
    sequence: np.ndarray | None = None  # each row's sequence, where rows come in sequences
    every: int = 1  # one row in this many was kept
    categories: tuple[str, ...] = ()  # the features whose values are the codes of levels, with NaN for a gap
    numeric_label: bool = False
    plain: np.ndarray | None = None  # where there are categories: the values as a period's X has them

    @property
    def fingerprint(self) -> str:
        return joblib.hash(vars(self))

    @property
    def n_prior(self) -> int:
        return int(self.edges[0])

    @property
    def spans(self) -> list[slice]:
        return [slice(start, stop) for start, stop in zip(self.edges, self.edges[1:])]

    @property
    def windows(self) -> list[np.ndarray]:
        return [self.values[span] for span in self.spans]

    @property
    def is_category(self) -> np.ndarray:
        return np.array([name in self.categories for name in self.features])

    @property
    def drift_unit(self) -> np.ndarray:
        """The unit of scaled drift: the prior set's standard deviation, or the record's where that is 0.

        A category's drift is a share of the rows, and needs no unit.
        """
        in_prior = self.values[: self.n_prior].std(axis=0, dtype=float)
        overall = self.values.std(axis=0, dtype=float)
        return np.select([self.is_category, in_prior > 0, overall > 0], [1, in_prior, overall], default=1)

    def X(self, rows: slice | np.ndarray) -> pd.DataFrame:
        """Some rows as any learner can take them: named columns of numbers, with no gap."""
        values = self.values if self.plain is None else self.plain
        return pd.DataFrame(values[rows], columns=self.features, dtype=float)

    def drift(self, history: int) -> pd.Series:
        """Paper B's drift score of each feature."""
        table = pd.DataFrame(self.values, columns=self.features)
        if self.categories:
            table = table.astype(dict.fromkeys(self.categories, "category"))
        return drift_of([table.iloc[span] for span in self.spans], history)

    def learnt(self, span: slice, sliding: int = 0) -> np.ndarray:
        """The rows that a window's model learns from: all earlier labelled ones, or the last `sliding`."""
        learnable = ~np.isnan(self.y)
        if self.visible is not None:
            learnable &= self.visible
        return np.flatnonzero(learnable[: span.start])[-sliding:]

    def block_length(self) -> int:
        """The length of the blocks that keep this record's dependence."""
        return band.block_length([np.column_stack([self.values[span], self.y[span]]) for span in self.spans])

    def blocks(self, length: int) -> np.ndarray:
        """For each row after the prior set, its sequence, or else its block of `length` rows."""
        if self.sequence is not None:
            return self.sequence[self.n_prior :]
        return np.arange(len(self.y) - self.n_prior) // length

    def shuffled(self, length: int, rng: np.random.Generator) -> "Record":
        """The same prior rows, then whole sequences or blocks of `length` rows in a random order."""
        order = np.r_[: self.n_prior, self.n_prior + shuffled(self.blocks(length), rng)]
        plain = None if self.plain is None else self.plain[order]
        moved = replace(self, values=self.values[order], y=self.y[order], plain=plain)
        if self.sequence is None:
            return moved
        sequence = self.sequence[order]
        return replace(moved, sequence=sequence, edges=whole_edges(sequence, self.n_prior, len(self.spans)))


def on_schedule(
    features: list[str], values: np.ndarray, y: np.ndarray, n_cycles: int | None = None
) -> Record:
    """Paper B's schedule: prior rows, then whole cycles, of which only the last few rows are learnt from."""
    edges = np.arange(PRIOR_ROWS, len(y) + 1, CYCLE)
    if n_cycles:
        edges = edges[: n_cycles + 1]
    n_rows = edges[-1]
    day = np.arange(n_rows) - PRIOR_ROWS
    visible = (day < 0) | (day % CYCLE >= DAYS_BETWEEN)
    return Record(features, values[:n_rows], y[:n_rows], edges, visible)


def of_periods(periods: Periods, n_windows: int, most_cells: int | None = MOST_CELLS) -> Record:
    """The bipolar simulation on its own schedule, or any table with its training period as the prior.

    Calendar columns are left out: they drift by definition, and every shuffle would scramble them. With
    `most_cells` of None, every row is kept.
    """
    rows = periods.rows
    if periods.data.name == "bipolar" and periods.data.simulated:
        return on_schedule(rows.features, np.array(rows.values), np.array(rows.y))

    features = [name for name in rows.features if name not in periods.calendar] or rows.features
    most_rows = len(rows) if most_cells is None else max(most_cells // len(features), FEWEST_ROWS)
    every = -(-len(rows) // most_rows)
    rows = rows.take(slice(None, None, every))

    plain = rows.X[features]
    coded = plain.copy()
    categories = tuple(name for name in features if name in rows.types)
    for name, column in rows.table[list(categories)].items():
        coded[name] = column.cat.codes.where(column.notna())

    n_prior = -(-periods.edges[1] // every)
    n_later = len(rows) - n_prior
    n_windows = max(min(n_windows, n_later // MIN_WINDOW_ROWS), 2)
    return Record(
        features,
        np.ascontiguousarray(coded, rows.values.dtype),
        np.array(rows.y),
        n_prior + np.arange(n_windows + 1) * n_later // n_windows,
        every=every,
        categories=categories,
        numeric_label=periods.numeric_label,
        plain=np.ascontiguousarray(plain) if categories else None,
    )


def whole_edges(sequence: np.ndarray, n_prior: int, n_windows: int) -> np.ndarray:
    """Edges that give each window the same number of whole sequences, give or take one."""
    changes = n_prior + 1 + np.flatnonzero(np.diff(sequence[n_prior:]))
    starts = np.r_[n_prior, changes, len(sequence)]
    return starts[np.arange(n_windows + 1) * (len(starts) - 1) // n_windows]
