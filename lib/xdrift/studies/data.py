"""Chapter 1: the periods of a dataset, and an account of what was read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.data.cells import read_numbers
from xdrift.data.periods import Period, Periods, split
from xdrift.data.sources import Files
from xdrift.datasets import catalog
from xdrift.finding import Finding, Rule
from xdrift.intervals import LEVEL, Estimate, Interval
from xdrift.studies.cache import remember
from xdrift.studies.drift.alarm import in_any
from xdrift.studies.drift.link import FEWEST_TO_SHOW
from xdrift.studies.setup import require_periods
from xdrift.studies.tables import PartOneStudy

GAPS = Rule(
    "gaps_change",
    side=1,
    margin=0.05,
    claim="a feature's share of gaps changes",
    denial="no feature's share of gaps changes much",
    measure="change in the share of gaps",
)


@dataclass(frozen=True, repr=False)
class DataStudy(PartOneStudy):
    """What `describe_data` returns. It holds counts and summaries, and names no level of a category.

    Attributes
    ----------
    findings : DataFrame
        The verdict on ``gaps_change``: whether some feature's share of gaps differs from the training period's.
    periods : DataFrame
        Each ``period``'s first and last time, and its numbers of rows, labels and positives (or its mean label).
    left_out : DataFrame
        Each ``column`` that is not a feature, with the ``reason``.
    features : DataFrame
        Each ``feature``'s training median and share of gaps, those with most gaps first.
    """

    periods: pd.DataFrame
    left_out: pd.DataFrame
    features: pd.DataFrame


def describe_data(periods: Periods) -> DataStudy:
    """Chapter 1: how a table was cut, and what its models will and will not see.

    Parameters
    ----------
    periods : Periods
        From `split`.

    Returns
    -------
    DataStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("none", n_rows=1000, rng=0), windows=2)
    >>> studies.describe_data(periods).periods["rows"].tolist()
    [600, 200, 200]
    """
    require_periods(periods)
    return DataStudy(
        [gaps_finding(periods)],
        periods=summary(periods),
        left_out=pd.DataFrame(periods.dropped.items(), columns=["column", "reason"]),
        features=features(periods),
    )


def cut(source: str | Files, *, train: float = 0.6, windows: int | str = 4, **options: Any) -> Periods:
    """`load` a file or a built-in table, then `split`."""
    return split(catalog.load(source, **options), train=train, windows=windows, overwrite=True)


def prepare(source: str, *, train: float = 0.6, windows: int | str = 4, **options: Any) -> Periods:
    """`cut` through the cache. Values are mapped from disk, so processes share one copy."""
    unused = () if source in catalog.SIMULATED else ("n_rows", "seed")
    options = {
        name: value
        for name, value in sorted(options.items())
        if value not in (None, [], ()) and name not in unused
    }

    # A user's file is read once, so that the key is of the very bytes that are parsed.
    catalog.check_name(source)
    file = None if catalog.is_built_in(source) else Files.of(source)
    checksums = file.checksums if file else catalog.checksums(source)

    def compute() -> Periods:
        periods = cut(file or source, train=train, windows=windows, **options)
        _ = periods.fingerprint  # stored with the values, so that no chapter hashes them again
        return periods

    return remember(("periods", source, checksums, train, windows, options), compute, mapped=True)


def summary(periods: Periods) -> pd.DataFrame:
    """Each period's first and last time, and its numbers of rows, labels and positives (or its mean label)."""
    time = periods.data.time
    clock = pd.Series(np.arange(1, len(periods.rows) + 1)) if time is None else time
    table = pd.DataFrame(
        {
            "period": [period.name for period in periods.all],
            "from": clock.iloc[periods.edges[:-1]].array,
            "to": clock.iloc[periods.edges[1:] - 1].array,
            "rows": np.diff(periods.edges),
        }
    )
    if periods.data.y is None:
        return table
    labels = [pd.Series(period.y) for period in periods.all]
    table["labelled"] = [y.count() for y in labels]
    if periods.numeric_label:
        table["mean label"] = [y.mean() if y.count() >= FEWEST_TO_SHOW else np.nan for y in labels]
    else:
        table["positives"] = [int(y.sum()) for y in labels]
    return table


def features(periods: Periods) -> pd.DataFrame:
    """Each feature's training median (none for a category) and missing share, those with most gaps first."""
    missing = periods.missing[periods.features]
    n_values = (~periods.train.gaps).sum(axis=0)
    hidden = periods.medians.index.isin(periods.categories) | (n_values < FEWEST_TO_SHOW)
    table = pd.DataFrame(
        {
            "training median": periods.medians.astype(float).mask(hidden),
            "missing in training": missing.iloc[0],
            "most missing in a window": missing.iloc[1:].max(),
        }
    )
    table = table.sort_values("most missing in a window", ascending=False, kind="stable")
    return table.reset_index(names="feature")


def described(periods: Periods) -> pd.DataFrame:
    """`features` for reading: with what fills each one's gaps, and its unit where that is known."""

    def filling(name: str, median: float) -> str:
        if name in periods.categories:
            return "its commonest level"
        if np.isnan(median):
            return "the median of very few values"
        return f"{median:,.6g} {periods.data.units.get(name, '')}".strip()

    table = features(periods)
    medians = table.pop("training median")
    table.insert(1, "what fills a gap", list(map(filling, table["feature"], medians)))
    return table


def gaps_finding(periods: Periods) -> Finding:
    """Whether some feature's share of gaps changes, allowing for the features and windows tried (Bonferroni)."""
    has_gaps = periods.rows.gaps.any(axis=0)
    if not has_gaps.any():
        return GAPS.finding(Interval(0, 0, 0), "no feature has a gap.")
    names = pd.Index(periods.features)[has_gaps]
    train, *windows = (Estimate.column_means(each.gaps[:, has_gaps], each.name) for each in periods.all)
    level = LEVEL / (len(names) * len(windows))
    changes = {}
    for window, shares in zip(periods.windows, windows):
        difference = shares - train
        for column, name in enumerate(names):
            changes[name, window.name] = difference.part(column).within(-1, 1).interval(level)
    verdicts = {place: change.judge_either_way(GAPS.margin) for place, change in changes.items()}
    name, when = max(changes, key=lambda place: (verdicts[place] == "yes", abs(changes[place].value)))
    change = changes[name, when]
    evidence = (
        f"{text.name(name)} is missing in {periods.missing[name].iloc[0]:.1%} of the training period and "
        f"{periods.missing[name][when]:.1%} of {when}, a change of {change:+.1%} of the rows."
    )
    return GAPS.finding(change, evidence, in_any(list(verdicts.values())))


def levels(periods: Periods) -> dict[str, pd.Index]:
    """The levels that each category has anywhere in the table."""
    rows = periods.rows
    if rows.codes is None:
        return {}
    return {
        name: dtype.categories[np.unique(codes[codes >= 0])]
        for (name, dtype), codes in zip(rows.types.items(), rows.codes.T)
    }


def inspection(periods: Periods) -> dict[str, Any]:
    """What was read, in plain types."""
    return {
        "rows": len(periods.rows),
        "features": periods.features,
        "categories": {name: list(map(str, known)) for name, known in levels(periods).items()},
        "calendar": periods.calendar,
        "numeric_label": periods.numeric_label,
        "dropped": periods.dropped,
        "notes": periods.notes,
        "periods": [_inspected(period, periods) for period in periods.all],
    }


def _inspected(period: Period, periods: Periods) -> dict[str, Any]:
    labels = period.y[~np.isnan(period.y)]
    means = dict(zip(period.features, period.values.mean(axis=0, dtype=float).tolist()))
    for name in periods.categories:
        if name in periods.data.X:  # a category that is also a number, such as yes or no
            filled = period.table[name].fillna(periods.typical[name])
            means[name] = float(read_numbers(filled, ".")[0].mean())
    return {
        "name": period.name,
        "rows": len(period),
        "positives": int(labels.sum()) if len(labels) and not periods.numeric_label else None,
        "label_mean": float(labels.mean()) if len(labels) else None,
        "means": {name: mean for name, mean in means.items() if name in periods.data.X},
    }
