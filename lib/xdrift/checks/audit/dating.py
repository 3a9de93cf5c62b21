"""When a column changed, and in what way. Positions are in the current table."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.describe import Change, change
from xdrift.checks.audit.onset import Onset, onset
from xdrift.checks.audit.windows import Span
from xdrift.columns import is_category
from xdrift.stats.samples import evenly

TRACED_ROWS = 200_000


def began(case: Case, column: Any, showing: Span) -> Onset:
    """The onset of the change that the rows of `showing` have. It depends on no later row."""
    if np.count_nonzero(~case.mended[showing.rows]) >= rules.FEWEST_ROWS:
        showing = showing.without(case.mended)
    earlier = evenly(np.flatnonzero(~case.mended[: showing.start]), TRACED_ROWS)
    rate = len(earlier) / max(showing.start, 1) or TRACED_ROWS / len(showing)
    rows = np.r_[earlier, evenly(showing.rows, max(round(rate * len(showing)), 1000))]
    start, low, high, shape = onset(*_levelled(case, column, rows), len(earlier))
    return Onset(int(rows[start]), int(rows[low]), int(rows[high]), shape)


def ended(case: Case, column: Any, showing: Span) -> int:
    """The row after the last one of the change that `showing` has. It is an onset, with time running backwards."""
    later = evenly(np.arange(showing.stop, case.windows.whole.stop), TRACED_ROWS)
    rows = np.r_[evenly(showing.rows, TRACED_ROWS), later][::-1]
    return int(rows[onset(*_levelled(case, column, rows), len(later)).start]) + 1


def change_in(case: Case, column: Any, rows: np.ndarray) -> Change:
    """How these rows differ from the reference, or from the same part of its cycle."""
    place = case.features.columns.get_loc(column)
    baseline = [part for part, serves in case.column_pattern.baselines(rows) if serves[place]][-1]
    before, after = (
        source.view[column].iloc[evenly(each, rules.TYPICAL_ROWS)]
        for source, each in zip(case.sources, (baseline.rows, rows))
    )
    told = change(before, after, name_levels=case.may_quote(column))
    if column in case.inputs.of_kind("text"):
        return told._replace(detail=f"has texts of another length, which {told.detail}")
    if len(baseline) < len(case.reference.scores):
        return told._replace(detail=f"{told.detail}, against {baseline}")
    return told


def _levelled(case: Case, column: Any, rows: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """The reference's typical rows and some current ones, with the column's cycles taken out."""
    seasons = case.seasons
    before = case.reference.source.view[column].iloc[case.typical_rows]
    after = case.current.source.view[column].iloc[rows]
    if is_category(before) or not seasons.cycles:
        return before, after
    times = seasons.before[case.typical_rows], seasons.after[rows]
    place = case.features.columns.get_loc(column)
    old, new = case.column_pattern.levelled(place, (before.to_numpy(), after.to_numpy()), times)
    return pd.Series(old), pd.Series(new)
