"""The numbers behind an incident's two pictures. None is of fewer than 10 rows, but a count."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.incidents import Incident
from xdrift.checks.audit.scored import known_mean
from xdrift.checks.audit.windows import Part, sampled
from xdrift.checks.audit.wording import number, quoted
from xdrift.columns import is_category

MOST_PICTURES = 6
POINTS = (8, 16)
"""On the line, for the reference and for the current table, where each has `ROWS_A_POINT` for them."""
ROWS_A_POINT = 100
BARS = 12


class Picture(NamedTuple):
    """A line over the reference's rows and then the current ones, and the bars of two distributions.

    Attributes
    ----------
    line : list of (x, y)
        The current rows lie from 0 to 1, and the reference's from -0.5 to 0. `y` runs from 0 to 1, or is NaN.
    scale : two texts
        What 0 and 1 stand for, where the values may be shown.
    marked : two numbers
        Where the incident's rows start and end.
    bars : DataFrame
        The share of the rows in each bin, ``before`` and ``after``, indexed by any text to put under it.
    """

    line_title: str
    line: list[tuple[float, float]]
    scale: list[str]
    marked: tuple[float, float]
    bars_title: str
    bars: pd.DataFrame


def picture(case: Case, incident: Incident) -> Picture:
    """Of the incident's column, or else of the scores. A segment's shows that segment's rows."""
    found = incident.found
    is_feature = found.column in case.features.columns
    name = case.features.quoted(found.column) if is_feature else "the score"
    values = [table.view[found.column] if is_feature else pd.Series(table.scores) for table in case.tables]
    is_kept = (
        case.levels[found.segment].flags if found.segment else [np.ones(len(each), bool) for each in values]
    )
    may_quote = not is_feature or case.may_quote(found.column)
    samples = [
        each.iloc[sampled(rows)] for each, rows in zip(values, (np.flatnonzero(is_kept[0]), incident.rows))
    ]
    bars = _bars(samples, may_quote)

    title = f"mean of {name}"
    if incident.kind in ("empty", "missing"):
        title = f"share of gaps in {name}"
        values = [each.isna() for each in values]
    elif is_category(values[0]):
        level = samples[0].astype(object).value_counts().idxmax() if samples[0].count() else None
        title = f"share of the usual level of {name}"
        values = [each.astype(object) == level for each in values]
    figure = None
    if incident.kind in ("loss", "chance"):
        title, figure = case.current.metric, "performance"
    elif incident.kind == "calibration":
        title, figure = "mean label", "observed"

    places, heights = [], []
    for table, column, flags, most, (left, width) in zip(
        case.tables, values, is_kept, POINTS, ((-0.5, 0.5), (0, 1))
    ):
        kept = np.flatnonzero(flags)
        numbers = column.to_numpy(float)
        for rows in np.array_split(kept, np.clip(len(kept) // ROWS_A_POINT, 1, most)) if len(kept) else ():
            places.append(left + width * rows.mean() / len(flags))
            heights.append(
                table.label_figures(Part("a point", rows))[figure] if figure else known_mean(numbers[rows])
            )
    low, high = np.fmin.reduce(heights), np.fmax.reduce(heights)
    scale = [number(each, high - low) for each in (low, high)] if may_quote and low <= high else ["", ""]
    line = list(zip(places, (np.array(heights) - low) / ((high - low) or 1)))
    marked = incident.start / len(values[1]), incident.stop / len(values[1])
    return Picture(title, line, scale, marked, name, bars)


def _bars(samples: list[pd.Series], may_quote: bool) -> pd.DataFrame:
    """The commonest levels, or equal bins between the tails; and the gaps, if there are any."""
    if is_category(samples[0]):
        counts = pd.concat([each.dropna().astype(str).value_counts() for each in samples], axis=1).fillna(0)
        counts = counts.loc[(counts / counts.sum()).max(axis=1).nlargest(BARS // 3).index]
        is_named = may_quote & (counts.sum(axis=1) >= rules.LEAST_ROWS)
        counts.index = [quoted(level) if named else "" for level, named in is_named.items()]
    else:
        known = [each.dropna().to_numpy(float) for each in samples]
        tails = [np.quantile(each, [0.03, 0.97]) for each in known if len(each) >= rules.SHORTEST] or [
            np.arange(2)
        ]
        low, high = np.min(tails), np.max(tails)
        places = (
            np.clip((each - low) / ((high - low) or 1) * BARS, 0, BARS - 1).astype(int) for each in known
        )
        counts = pd.DataFrame([np.bincount(each, minlength=BARS) for each in places]).T
        ends = [number(float(f"{each:.3g}")) if may_quote else "" for each in (low, high)]
        counts.index = [ends[0], *[""] * (BARS - 2), ends[1]]
    if any(each.hasnans for each in samples):
        counts.loc["gap"] = [each.isna().sum() for each in samples]
    return (counts / [max(len(each), 1) for each in samples]).set_axis(["before", "after"], axis="columns")
