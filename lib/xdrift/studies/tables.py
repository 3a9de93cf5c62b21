"""The tidy tables of the studies: picking from them, averaging them, and reading trends off them."""

from collections.abc import Callable, Iterable
from dataclasses import InitVar, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.data.dataset import SIMULATED
from xdrift.finding import Finding, findings_table
from xdrift.intervals import Estimate, Interval, average, combine, limits, with_limits
from xdrift.studies.engine import as_table
from xdrift.studies.setup import PAPER, Setup

FEWEST_DATASETS = 3


class Study:
    """What a study returns: a frozen dataclass of named tables."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(name for name in vars(self) if name[0] != '_')}>"


@dataclass(frozen=True, repr=False)
class PartOneStudy(Study):
    """What chapters 1 to 6 return: tables of plain numbers, of which `findings` has the verdicts."""

    found: InitVar[list[Finding]]
    findings: pd.DataFrame = field(init=False)

    def __post_init__(self, found: list[Finding]) -> None:
        tables = {"findings": findings_table(found)} | vars(self)
        vars(self).update({name: with_limits(table) for name, table in tables.items()}, _answers=found)

    @property
    def answers(self) -> list[Finding]:
        """The `findings`, each with its sentence."""
        return vars(self)["_answers"]


def with_paper_seed(study: Callable[[Setup], pd.DataFrame], setup: Setup) -> pd.DataFrame:
    """A study's table, with what paper A's one seed gives in a column of its own."""
    table = study(setup)
    if setup.forests == PAPER:
        return table
    return table.assign(paper_seed=values_of(study(setup.paper)).to_numpy())


def pick(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows of a tidy table with these values in these columns."""
    matches = [table[column] == value for column, value in values.items()]
    return table[np.logical_and.reduce(matches)]


def values_of(table: pd.DataFrame) -> pd.Series:
    """The estimates as plain numbers."""
    return table["estimate"].map(lambda estimate: limits(estimate).value).astype(float)


def defined(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose estimate exists."""
    return table[np.isfinite(values_of(table))]


def mean_over(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """`table` with the mean of its estimates over these columns, such as "window", in place of each."""
    keys = [name for name in table if name not in (*columns, "estimate")]
    groups = table.groupby(keys, sort=False)["estimate"]
    return as_table({key: average(estimates) for key, estimates in groups}, *keys)


def counted(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that count as evidence: those of a real ``dataset``, unless there is none."""
    is_real = ~table["dataset"].astype(str).str.endswith(SIMULATED)
    return table[is_real] if is_real.any() else table


def how_many(titles: Iterable[str]) -> str:
    """The number of some `counted` datasets, in words that say whether they are real."""
    distinct = set(titles)
    is_simulated = any(str(title).endswith(SIMULATED) for title in distinct)
    return text.counted(len(distinct), "simulated dataset" if is_simulated else "real dataset")


def across_datasets(values: Any, bounds: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """The mean of one number a dataset. Only the datasets are independent, so they are the evidence.

    It has a t interval within `bounds` if there are three or more, and if they differ: equal ones show no spread.

    >>> across_datasets([0.4, 0.5, 0.6]), across_datasets([0.5, 0.5, 0.5])
    (0.5 (0.252 to 0.748), 0.5)
    """
    known = pd.Series([limits(value).value for value in values], dtype=float).dropna()
    if len(known) < FEWEST_DATASETS or np.allclose(known, known.mean(), rtol=1e-12, atol=0):
        return Interval(float(known.mean()))
    return Estimate.from_totals(known.to_numpy(), np.ones(len(known)), "datasets").within(*bounds).interval()


def pooled(table: pd.DataFrame, mean: Callable[[Any], Interval] = across_datasets) -> pd.DataFrame:
    """`table` with the `mean` over its `counted` datasets in place of each."""
    keys = [name for name in table if name not in ("dataset", "estimate")]
    groups = counted(table).groupby(keys, sort=False)["estimate"]
    return as_table({key: mean(estimates) for key, estimates in groups}, *keys)


def by_dataset(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The plain numbers of the `counted` datasets, with a column for each value of `column`."""
    rows = counted(table)
    return rows.assign(value=values_of(rows)).pivot(index="dataset", columns=column, values="value")


def first_to_last(table: pd.DataFrame, *, relative: bool = True) -> Estimate:
    """The change from the first to the last window in which the estimate exists."""
    estimates = defined(table)["estimate"]
    if len(estimates) < 2:
        return Estimate(np.nan)
    first = estimates.iloc[0]
    last = estimates.iloc[-1]
    if not relative:
        return last - first
    return (last / first - 1).within(-1, np.inf)  # no measure here can fall by more than all of it


def ends(table: pd.DataFrame) -> str:
    """The windows that `first_to_last` compares, as words."""
    compared = defined(table)
    windows = compared["window"] if len(compared) > 1 else table["window"]
    return f"from {windows.iloc[0]} to {windows.iloc[-1]}"


def slope_weights(table: pd.DataFrame) -> np.ndarray:
    """What least squares multiplies each window's estimate by, for those in which it exists."""
    places = np.flatnonzero(np.isfinite(values_of(table)))
    if len(places) < 2:
        return np.empty(0)
    steps = places - places.mean()
    return steps / (steps @ steps)


def slope(table: pd.DataFrame) -> Estimate:
    """The least-squares change for each window that passes, over those in which the estimate exists."""
    weights = slope_weights(table)
    if not len(weights):
        return Estimate(np.nan)
    return combine(lambda *values: weights @ values, *defined(table)["estimate"])


def change_by_model(table: pd.DataFrame) -> pd.DataFrame:
    """Each model's relative change from the first window to the last."""
    models = table.groupby(["model"], sort=False)
    return as_table({model: first_to_last(windows) for model, windows in models}, "model")


def as_in_prose(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its models called as the prose calls them. Stored tables say "retrained" for window-only."""
    return table.assign(model=table["model"].str.replace(r"^retrained (W\d+)$", r"\1 only", regex=True))
