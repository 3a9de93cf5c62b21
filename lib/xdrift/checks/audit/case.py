"""All that the questions are asked of: both tables scored and explained, the baseline, and the breaks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.baseline import Baseline
from xdrift.checks.audit.breaks import Break, Days, Scan
from xdrift.checks.audit.changes import NEW_GAP, Change, change, novelties
from xdrift.checks.audit.declared import Acceptances, Features, identity
from xdrift.checks.audit.inputs import Inputs, Source
from xdrift.checks.audit.onset import Onset, onset
from xdrift.checks.audit.reasons import Explanations, explained, least_share
from xdrift.checks.audit.rules import Settings
from xdrift.checks.audit.scored import ERROR, Scored, scored
from xdrift.checks.audit.seasons import SEARCHED_ROWS, Pattern, Seasons
from xdrift.checks.audit.windows import Span, Windows, sampled
from xdrift.checks.audit.wording import quoted
from xdrift.columns import is_category
from xdrift.explain.shift import distances_between
from xdrift.parallel import spread
from xdrift.stats.estimation import coded
from xdrift.stats.samples import evenly

ROWS_BY_CLASS = 2000
LONG = 50_000
"""Columns of more rows are scanned on several threads. Shorter ones would only contend for the interpreter."""
TRACED_ROWS = 200_000


class Level(NamedTuple):
    """One level of a segment: how incidents and sentences name it, and flags for its rows in each table."""

    segment: Any
    name: str
    key: str
    phrase: str
    tables: list[Scored]

    @property
    def flags(self) -> list[np.ndarray]:
        """A segment's name may be spelt in another way in the reference, which then has none of its rows."""
        return [np.full(len(each), each.segments.get(self.segment) == self.name) for each in self.tables]


class Case:
    """The stages before the questions, in their order. All rows are in time order.

    Attributes
    ----------
    reference, current : Scored
        `tables` has both.
    new : Scored or None
        The current table as a new model scores it.
    trainings : list of Source
        The rows that the old model and the new one were fitted on, or neither.
    explanations : Explanations or None
    threshold : float
        The loss of performance that calls for action.
    weights, matters, calendar : Series
        For each feature: its share of the reference's importance, whether that is enough to matter, and whether it
        only restates the clock.
    levels : dict
        Each `Level` with enough current rows, by its key, such as "broker = web".
    novelty : two arrays
        A kind from `novelties` for each cell of the reference's typical rows, and of the current table.
    broken, mended : arrays
        Flags for the current rows in a break that matters, and in one of those that is over.
    """

    def __init__(
        self,
        inputs: Inputs,
        current: Source,
        features: Features,
        windows: Windows,
        settings: Settings,
        accepted: Acceptances,
        new_inputs: Inputs | None,
        trainings: list[Source],
    ) -> None:
        self.inputs = inputs
        self.model = inputs.model
        self.features = features
        self.windows = windows
        self.settings = settings
        self.accepted = accepted
        self.trainings = trainings

        window_size = max(map(len, windows.tested))
        self.tables = scored(inputs, current, window_size, settings.cutoff)
        self.reference, self.current = reference, current = self.tables
        self.new = None
        if new_inputs:
            rows = new_inputs.read(current, "current")
            _, self.new = scored(new_inputs, rows, window_size, settings.cutoff, self.current)
        thresholds = settings.thresholds
        self.threshold = thresholds.error_rise if self.current.metric == ERROR else thresholds.auc_loss
        self.seasons = Seasons(reference, self.current, settings.season)
        self.days = Days(reference.time, current.time, (len(reference), len(current)))
        self.levels = {level.key: level for level in self._levels()}

        is_explained = self.model or all(each.shap is not None for each in self.tables)
        self.explanations = (
            Explanations(reference, self.current, features, settings) if is_explained else None
        )
        self.weights = pd.Series(self._weights(), features.columns, float)
        self.matters = ~(self.weights < least_share(max(len(features), 1)))
        is_calendar = features.columns.isin(inputs.calendar(current)) | features.calendar
        self.calendar = pd.Series(is_calendar, features.columns)
        ranks = self.weights.fillna(0).rank(method="first", ascending=False)
        self.strongest = features.columns[ranks <= rules.STRONGEST_COLUMNS]
        searched = evenly(reference.typical, SEARCHED_ROWS)
        self.column_pattern = Pattern(self.seasons, coded([reference.view.take(searched)])[0], searched)
        self.novelty = self._novelty()

        self.baseline = Baseline(reference, self.current, windows, self.seasons, self.strongest, settings)
        self.breaks = self._breaks()
        doubted = [each for each in self.breaks if each.matters and not self._is_known_to_be_real(each)]
        self.open_breaks = [each for each in doubted if not each.is_over]
        self.broken = self.touched_by(doubted)
        self.mended = self.touched_by([each for each in doubted if each.is_over])

    def levels_in(self, span: Span, fewest: int = rules.FEWEST_LABELS) -> list[tuple[Level, Span]]:
        """The levels that have enough rows in a span, each with those rows."""
        segments = self.current.segments.take(span.rows)
        places = {name: segments.groupby(name, observed=True).indices for name in segments}
        pairs = (
            (level, replace(span, rows=span.rows[places[level.segment].get(level.name, [])]))
            for level in self.levels.values()
        )
        return [(level, rows) for level, rows in pairs if len(rows) >= fewest]

    def touched_by(self, breaks: list[Break]) -> np.ndarray:
        """A flag for each current row."""
        flags = np.zeros(len(self.current), bool)
        for each in breaks:
            flags[each.rows] = True
        return flags

    def may_quote(self, column: Any) -> bool:
        """Only a column that the model is seen to use has its values quoted. Another may hold anything."""
        return bool(self.weights.get(column, 1) > 0)

    def began(self, column: Any, showing: Span) -> Onset:
        """The onset of the change that the rows of `showing` have. It depends on no later row."""
        if np.count_nonzero(~self.mended[showing.rows]) >= rules.FEWEST_ROWS:
            showing = showing.without(self.mended)
        earlier = evenly(np.flatnonzero(~self.mended[: showing.start]), TRACED_ROWS)
        rate = len(earlier) / max(showing.start, 1) or TRACED_ROWS / len(showing)
        rows = np.r_[earlier, evenly(showing.rows, max(round(rate * len(showing)), 1000))]
        start, low, high, shape = onset(*self._levelled(column, rows), len(earlier))
        return Onset(rows[start], rows[low], rows[high], shape)

    def ended(self, column: Any, showing: Span) -> int:
        """The row after the last one of the change that `showing` has. It is an onset, with time running backwards."""
        later = evenly(np.arange(showing.stop, self.windows.whole.stop), TRACED_ROWS)
        rows = np.r_[evenly(showing.rows, TRACED_ROWS), later][::-1]
        return rows[onset(*self._levelled(column, rows), len(later)).start] + 1

    def change_in(self, column: Any, rows: np.ndarray) -> Change:
        """How these rows differ from the reference, or from the same part of its cycle."""
        place = self.features.columns.get_loc(column)
        baseline = [part for part, serves in self.column_pattern.baselines(rows) if serves[place]][-1]
        before, after = (
            table.view[column].iloc[sampled(each)] for table, each in zip(self.tables, (baseline.rows, rows))
        )
        told = change(before, after, self.may_quote(column))
        if column in self.inputs.of_kind("text"):
            return told._replace(detail=f"has texts of another length, which {told.detail}")
        if len(baseline) < len(self.reference):
            return told._replace(detail=f"{told.detail}, against {baseline}")
        return told

    def _levelled(self, column: Any, rows: np.ndarray) -> tuple[pd.Series, pd.Series]:
        """The reference's typical rows and some current ones, with the column's cycles taken out."""
        before = self.reference.view[column].iloc[self.reference.typical]
        after = self.current.view[column].iloc[rows]
        if is_category(before):
            return before, after
        return self.column_pattern.levelled(self.features.columns.get_loc(column), before, after)

    def _levels(self) -> Iterator[Level]:
        for segment, column in self.current.segments.items():
            for name in column.cat.categories[column.value_counts(sort=False) >= rules.LEAST_ROWS]:
                phrase = f"where {self.features.quoted(segment)} is {quoted(name)}"
                yield Level(segment, name, f"{segment} = {name}", phrase, self.tables)

    def _weights(self) -> Any:
        """With many classes, a feature weighs as much as it does for the class that each row is given, if more."""
        if self.explanations is None:
            return np.nan
        shares = self.explanations.typical.shares()
        if not self.reference.classes:
            return shares
        rows = evenly(self.reference.typical, ROWS_BY_CLASS)
        return np.maximum(shares, explained(self.reference, self.settings, rows, by_class=True).shares())

    def _novelty(self) -> tuple[np.ndarray, np.ndarray]:
        reference, current = self.tables
        before = np.zeros((len(reference.typical), len(self.features)), np.int8, order="F")
        after = np.zeros(current.view.shape, np.int8, order="F")
        for place, name in enumerate(self.features.columns):
            old, after[:, place] = novelties(reference.view[name], current.view[name])
            before[:, place] = old[reference.typical]
        # A new month or a new sentence is no news.
        always_new = self.calendar.to_numpy() | self.features.columns.isin(self.inputs.of_kind("text"))
        for kinds in (before, after):
            kinds[:, always_new] *= kinds[:, always_new] == NEW_GAP
        return before, after

    def _breaks(self) -> list[Break]:
        """Of the features, a logged score and a numeric label. Where a column matters little, only plain faults."""
        names = self.features.columns.drop(self.inputs.of_kind("text"))
        pairs = [[table.view[name] for table in self.tables] for name in names]
        if self.model is None:
            pairs.append([pd.Series(table.scores, name=self.inputs.score) for table in self.tables])
        found = {}

        def scan(start: int, stop: int) -> None:
            for before, after in pairs[start:stop]:
                name = after.name
                found[name] = Scan(before, after, self.days, self.may_quote(name)).breaks(
                    self.calendar.get(name)
                )
                bar.update()

        with self.settings.bar("Looking for breaks", len(pairs)) as bar:
            spread(scan, len(pairs), 1 if len(self.current) > LONG else len(pairs) + 1)
        breaks = [each for _, after in pairs for each in found[after.name]]
        if self.current.metric == ERROR:
            before, after = (pd.Series(table.labels, name=self.inputs.options.label) for table in self.tables)
            # Labels come late, and can really move.
            breaks += [
                each
                for each in Scan(before, after, self.days).breaks()
                if each.change.remedy == "mend" and each.change.kind not in ("empty", "missing")
            ]
        for each in breaks:
            each.matters = self._matters(each)
        return [each for each in breaks if each.matters or each.change.remedy == "mend"]

    def _matters(self, a_break: Break) -> bool:
        """A column of little weight matters too, if the break has shifted its importance far."""
        if self.explanations is None or self.matters.get(a_break.column, True):
            return True
        place = self.features.columns.get_loc(a_break.column)
        typical = self.explanations.typical
        after = self.explanations.current.importance[sampled(a_break.rows)]
        (shift,) = distances_between(typical.importance[:, [place]], after[:, [place]])
        return bool(shift > self.settings.thresholds.shift * typical.total.mean())

    def _is_known_to_be_real(self, a_break: Break) -> bool:
        """The rows cannot tell whether such a break is a fault, but whoever accepted it can."""
        acceptance = self.accepted.of(identity("breaks", a_break.column, ""))
        return a_break.change.remedy == "look" and acceptance is not None and not acceptance.has_expired
