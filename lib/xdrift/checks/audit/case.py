"""All that the questions are asked of: both tables scored and explained, the baseline, and the breaks."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit import novelty, reasons, rules
from xdrift.checks.audit.accepted import Acceptances, identity
from xdrift.checks.audit.baseline import Baseline
from xdrift.checks.audit.breaks import Break, Days, Scan
from xdrift.checks.audit.feature_names import Features
from xdrift.checks.audit.inputs import Inputs, Source, calendar_of
from xdrift.checks.audit.quality import ERROR
from xdrift.checks.audit.reasons import Explanations
from xdrift.checks.audit.scored import check_markers, scored
from xdrift.checks.audit.seasons import SEARCHED_ROWS, Pattern, Seasons
from xdrift.checks.audit.settings import Settings
from xdrift.checks.audit.windows import Span, Windows, typical_rows
from xdrift.explain.shift import explanation_shift
from xdrift.parallel import spread
from xdrift.stats.estimation import coded
from xdrift.stats.samples import evenly

ROWS_BY_CLASS = 2000
LONG = 50_000
"""Columns of more rows are scanned on several threads. Shorter ones would only contend for the interpreter."""


class NewModel(NamedTuple):
    """A second model's reader, and the rows that each model was fitted on."""

    inputs: Inputs
    train: Source | None
    new_train: Source | None


class Case:
    """The stages before the questions, in their order. All rows are in time order.

    Attributes
    ----------
    reference, current, new_current : Scored
        The last is the current table as a new model scores it, if there is one.
    explanations : Explanations or None
    weights, matters, calendar : Series
        For each feature: its share of the reference's importance, whether that is enough to matter, and whether it
        only restates the clock.
    levels : dict
        For each level of a segment, such as "broker = web", flags for its rows in each table.
    novelty : two arrays
        A kind from `novelty` for each cell of the reference's typical rows, and of the current table.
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
        new: NewModel | None,
    ) -> None:
        self.inputs = inputs
        self.model = inputs.model
        self.features = features
        self.windows = windows
        self.settings = settings
        self.accepted = accepted
        self.new = new
        self.sources = inputs.reference, current
        times = inputs.reference.data.time, current.data.time
        self.seasons = Seasons(*times, len(inputs.reference.view), settings.season)
        self.days = Days(*times, (len(inputs.reference.view), len(current.view)))
        self.typical_rows = typical_rows(len(inputs.reference.view))

        self.levels = {
            f"{segment} = {level}": [_has_level(each, segment, level) for each in self.sources]
            for segment, column in current.segments.items()
            for level in column.cat.categories[column.value_counts(sort=False) >= rules.LEAST_ROWS]
        }

        window_size = max(map(len, windows.tested))
        self.reference, self.current = scored(inputs, current, window_size)
        check_markers(self.reference)
        self.new_current = None
        if new:
            new_reference, self.new_current = scored(
                new.inputs, new.inputs.read(current, "current"), window_size, self.current
            )
            check_markers(new_reference)

        is_explained = self.model is not None or all(each.shap is not None for each in self.sources)
        self.explanations = (
            Explanations(self.model, self.sources, features, settings) if is_explained else None
        )
        self.weights = pd.Series(self._weights(), features.columns, float)
        self.matters = ~(self.weights < reasons.least_share(max(len(features), 1)))
        is_calendar = features.columns.isin(calendar_of(inputs, current)) | features.calendar
        self.calendar = pd.Series(is_calendar, features.columns)
        strongest = np.argsort(-self.weights.fillna(0).to_numpy(), kind="stable")[: rules.STRONGEST_COLUMNS]
        self.strongest = features.columns[np.sort(strongest)]
        searched = evenly(self.typical_rows, SEARCHED_ROWS)
        self.column_pattern = Pattern(
            self.seasons, coded([inputs.reference.view.take(searched)])[0], searched
        )
        self.novelty = self._novelty()

        self.baseline = Baseline(
            self.reference, self.current, windows, self.seasons, self.strongest, settings
        )
        self.breaks = self._breaks()
        doubted = [each for each in self.breaks if each.matters and not self._is_known_to_be_real(each)]
        self.open_breaks = [each for each in doubted if not each.is_over]
        self.broken = self.touched_by(doubted)
        self.mended = self.touched_by([each for each in doubted if each.is_over])

    @property
    def threshold(self) -> float:
        """The loss of performance that calls for action."""
        thresholds = self.settings.thresholds
        return thresholds.error_rise if self.current.metric == ERROR else thresholds.auc_loss

    def rng(self, span: Span) -> list[int]:
        """A seed that depends on the span, and on no row after it."""
        return [self.settings.seed, span.first, span.last]

    def touched_by(self, breaks: list[Break]) -> np.ndarray:
        """A flag for each current row."""
        flags = np.zeros(len(self.current.scores), bool)
        for each in breaks:
            flags[each.rows] = True
        return flags

    def may_quote(self, column: Any) -> bool:
        """Only a column that the model is seen to use has its values quoted. Another may hold anything."""
        return bool(self.weights.get(column, 1) > 0)

    def _weights(self) -> Any:
        """With many classes, a feature weighs as much as it does for the class that each row is given, if more."""
        if self.explanations is None:
            return np.nan
        shares = reasons.shares(self.explanations.typical.importance)
        if not self.reference.classes:
            return shares
        rows = evenly(self.typical_rows, ROWS_BY_CLASS)
        table = self.reference.source.table.iloc[rows]
        by_class = reasons.importance_by_class(
            self.model, table, self.reference.predicted_classes[rows], self.settings
        )
        return np.maximum(shares, reasons.shares(by_class))

    def _novelty(self) -> tuple[np.ndarray, np.ndarray]:
        reference, current = self.sources
        before = np.zeros((len(self.typical_rows), len(self.features)), np.int8, order="F")
        after = np.zeros(current.view.shape, np.int8, order="F")
        for place, name in enumerate(self.features.columns):
            old, after[:, place] = novelty.kinds(reference.view[name], current.view[name])
            before[:, place] = old[self.typical_rows]
        # A new month or a new sentence is no news.
        always_new = self.calendar.to_numpy() | self.features.columns.isin(self.inputs.of_kind("text"))
        for kinds in (before, after):
            kinds[:, always_new] *= kinds[:, always_new] == novelty.NEW_GAP
        return before, after

    def _breaks(self) -> list[Break]:
        """Of the features, a logged score and a numeric label. Where a column matters little, only plain faults."""
        names = self.features.columns.drop(self.inputs.of_kind("text"))
        columns = [[source.view[name] for source in self.sources] for name in names]
        tables = self.reference, self.current
        if self.model is None:
            columns.append([pd.Series(table.scores, name=self.inputs.score) for table in tables])
        found: list[list[Break]] = [[] for _ in columns]

        def scan(start: int, stop: int) -> None:
            for breaks, (before, after) in zip(found[start:stop], columns[start:stop]):
                scan = Scan(before, after, self.days, self.may_quote(after.name))
                breaks += scan.breaks(self.calendar.get(after.name, False))
                bar.update()

        with self.settings.bar("Looking for breaks", len(columns)) as bar:
            spread(scan, len(columns), 1 if len(self.current.scores) > LONG else len(columns) + 1)
        breaks = [each for of_column in found for each in of_column]
        if self.current.metric == ERROR:
            before, after = (
                pd.Series(table.targets[:, 0], name=self.inputs.options.label) for table in tables
            )
            # Labels come late, and can really move.
            breaks += [
                each
                for each in Scan(before, after, self.days).breaks()
                if each.change.remedy == "mend" and each.change.kind not in ("empty", "missing")
            ]
        breaks = [replace(each, matters=self._matters(each)) for each in breaks]
        return [each for each in breaks if each.matters or each.change.remedy == "mend"]

    def _matters(self, a_break: Break) -> bool:
        """A column of little weight matters too, if the break has shifted its importance far."""
        if self.explanations is None or self.matters.get(a_break.column, True):
            return True
        place = self.features.columns.get_loc(a_break.column)
        typical = self.explanations.typical
        before = pd.DataFrame(typical.importance[:, place])
        after = pd.DataFrame(
            self.explanations.current.importance[evenly(a_break.rows, rules.TYPICAL_ROWS), place]
        )
        shift = explanation_shift(before, after).iloc[0] * (before.abs().mean().iloc[0] or 1.0)
        return bool(shift > self.settings.thresholds.shift * typical.total.mean())

    def _is_known_to_be_real(self, a_break: Break) -> bool:
        """The rows cannot tell whether such a break is a fault, but whoever accepted it can."""
        acceptance = self.accepted.of(identity("breaks", a_break.column, ""))
        return a_break.change.remedy == "look" and acceptance is not None and not acceptance.has_expired


def _has_level(source: Source, segment: Any, level: str) -> np.ndarray:
    column = source.segments.get(segment)
    return np.zeros(len(source.view), bool) if column is None else (column == level).to_numpy()
