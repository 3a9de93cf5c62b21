"""A table that has been read: numbers in time order, with an account of what was left out."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, repr=False)
class Dataset:
    """A table in time order, as `load` and `simulate` return it.

    Attributes
    ----------
    name : str
    X : DataFrame
        The numeric columns, with NaN for gaps.
    y : Series or None
        1 for a positive, 0 for a negative and NaN where there is no label.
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

    def __repr__(self) -> str:
        labels = "no labels" if self.y is None else f"{int(self.y.sum()):,} positives"
        kind = "simulated dataset" if self.simulated else "dataset"
        return f"<{kind} {self.name}: {len(self.X):,} rows, {self.X.shape[1]} numeric columns, {labels}>"
