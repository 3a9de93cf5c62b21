"""A table that has been read: typed columns in time order, with an account of what was left out."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

SIMULATED = " (simulated)"
"""How the title of a simulated table ends."""


@dataclass(frozen=True, repr=False)
class Dataset:
    """A table in time order, as `load` and `simulate` return it.

    Attributes
    ----------
    name : str
    X : DataFrame
        The numeric columns, with NaN for gaps. A flag is here as 0 and 1.
    table : DataFrame
        Every usable column with its type: floats, and pandas categories.
    y : Series or None
        1 for a positive, 0 for a negative and NaN where there is no label; or the number to predict.
    numeric_label : bool
        Whether ``y`` is a number to predict.
    calendar : tuple of str
        The columns that are a function of the clock, such as a year or a season.
    index : Index or None
        Each row's label in the table that was given, or its row number in the file.
    checksums : dict
        The SHA-256 of a user's file, taken of the very bytes that were read.
    time : Series or None
        Dates or numbers; None when row order stands for time.
    dropped : dict
        The columns that were left out while reading, each with its reason.
    notes : list of str
        Everything else that the reader did or decided.
    keep : tuple of str
        Columns that are never taken for identifiers or clocks.
    about : str
        A description in Markdown, for the built-in datasets.
    simulated : bool
    changes : dict
        For a simulated table, whether each of ``"P(X)"``, ``"P(Y)"`` and ``"P(Y|X)"`` changes.
    incidents : DataFrame or None
        Where causes are known: the ``start`` and ``stop`` row of each anomaly, and its ``causes``.
    groups : DataFrame or None
        Where rows come in sequences that must stay whole: each row's ``sequence`` and its ``kind``.
    levels : DataFrame or None
        The categories alone.
    order : tuple of str
        The order of the source's columns.
    ties_in_order : bool
        Whether rows that share a time keep their order in `split`. Otherwise they are shuffled.
    units : dict
        The unit of each column for which one is known.
    leaks : tuple of str
        Features that give the label away. A detector may see them, and a model of the label may not.
    positions : array or None
        Where each row stood in the table that was given.
    inputs, classes : DataFrame and Series, or None
        For a table that was read for a model: the features as it takes them, and the label as its own classes.
    """

    name: str
    X: pd.DataFrame
    y: pd.Series | None = None
    time: pd.Series | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    keep: tuple[str, ...] = ()
    about: str = ""
    simulated: bool = False
    changes: dict[str, bool] = field(default_factory=dict)
    incidents: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    levels: pd.DataFrame | None = None
    order: tuple[str, ...] = ()
    calendar: tuple[str, ...] = ()
    numeric_label: bool = False
    index: pd.Index | None = None
    checksums: dict[str, str] = field(default_factory=dict)
    ties_in_order: bool = False
    units: dict[str, str] = field(default_factory=dict)
    leaks: tuple[str, ...] = ()
    positions: np.ndarray | None = None
    inputs: pd.DataFrame | None = None
    classes: pd.Series | None = None

    @property
    def title(self) -> str:
        """The name, which says if the table is simulated."""
        return self.name + SIMULATED if self.simulated else self.name

    @property
    def categories(self) -> list[str]:
        return [] if self.levels is None else list(self.levels)

    @property
    def columns(self) -> list[str]:
        """The names in ``table``."""
        present = dict.fromkeys([*self.X, *self.categories])
        return [*dict.fromkeys([*(name for name in self.order if name in present), *present])]

    @cached_property
    def table(self) -> pd.DataFrame:
        if self.levels is None:
            return self.X
        numbers = self.X.drop(columns=self.categories, errors="ignore")
        return pd.concat([numbers, self.levels.set_axis(self.X.index)], axis="columns")[self.columns]

    def take(self, rows: np.ndarray | slice | None) -> "Dataset":
        """The rows at these positions, or all for None. What is tied to positions, such as ``incidents``, stays."""
        if rows is None:
            return self
        taken = {}
        for name in ("X", "y", "time", "levels", "groups", "inputs", "classes", "index", "positions"):
            part = getattr(self, name)
            if isinstance(part, pd.DataFrame | pd.Series):
                taken[name] = part.iloc[rows].reset_index(drop=True)
            elif part is not None:
                taken[name] = part[rows]
        return replace(self, **taken)

    def __repr__(self) -> str:
        labels = "no labels" if self.y is None else f"{self.y.sum():,.0f} positives"
        labels = "a numeric label" if self.numeric_label else labels
        labels = f"{len(self.categories)} categories, {labels}" if self.categories else labels
        kind = "simulated dataset" if self.simulated else "dataset"
        return f"<{kind} {self.name}: {len(self.X):,} rows, {self.X.shape[1]} numeric columns, {labels}>"
