"""Is the model worse for one level of a named column than it was for that level in the reference?"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.quality import TooFew
from xdrift.checks.audit.question import Measurement
from xdrift.checks.audit.questions.performance import LabelledQuestion, losses, miscalibration
from xdrift.checks.audit.windows import Span
from xdrift.checks.audit.wording import quoted


class Level(NamedTuple):
    """One level of a segment."""

    segment: Any
    level: str

    @property
    def key(self) -> str:
        return f"{self.segment} = {self.level}"

    def about(self, found: Measurement, case: Case) -> Measurement:
        """A measurement of its rows, with its name."""
        where = f"where {case.features.quoted(self.segment)} is {quoted(self.level)}"
        return found._replace(
            cause=f"{found.cause} {where}", subject=f"{found.subject} {self.key}", segment=self.key
        )


def levels_in(case: Case, span: Span, fewest: int) -> Iterator[tuple[Level, Span]]:
    """The levels that have enough rows in a span, each with those rows."""
    for segment, column in case.current.source.segments.iloc[span.rows].items():
        for level, places in column.groupby(column, observed=True).indices.items():
            if len(places) >= fewest:
                yield Level(segment, str(level)), replace(span, rows=span.rows[places])


class Segments(LabelledQuestion):
    name = "segments_decline"
    title = "Segments"
    claim = "performance fell in one segment"
    denial = "performance did not fall by the threshold in any segment"
    measure = "largest loss in a segment"

    @classmethod
    def applies(cls, case: Case) -> bool:
        return not case.current.source.segments.columns.empty

    def measured(self, span: Span) -> list[Measurement]:
        case = self.case
        levels = list(levels_in(case, span, rules.FEWEST_LABELS))
        answer = []
        for level, rows in levels:
            is_level = case.levels[level.key][case.baseline.table is case.current]
            for found in self._tests(rows, is_level, len(levels) / rules.SEGMENTS_SHARE):
                if found.action != "none" and self._is_like_the_rest(found, span, level):
                    doubt = "But it fell in the other levels too, so none stands out."
                    found = found._replace(action="none", verdict="unclear", doubt=doubt)
                answer.append(level.about(found, case)._replace(span=span))
        if not answer:
            raise TooFew(f"no level has enough labels both in {span} and in the baseline")
        return answer

    def _tests(self, span: Span, is_baseline: np.ndarray, n_tests: float) -> list[Measurement]:
        """Performance, which is accuracy with many classes, and calibration if that is far off."""
        case = self.case
        if not len(span):
            return []
        baselines = [part.where(is_baseline) for part in case.baseline.parts(span)]
        answer = []
        with suppress(TooFew):
            answer += losses(case, int(bool(case.current.classes)), span, baselines, n_tests)
        with suppress(TooFew):
            found = miscalibration(case, 0, span, baselines, n_tests)
            answer.append(
                found
                if found.action == "act"
                else found._replace(action="none", verdict="no", p_value=np.nan)
            )
        return answer

    def _is_like_the_rest(self, found: Measurement, span: Span, level: Level) -> bool:
        """Whether all the rows show the change, and those of the other levels at least half as much as this one."""
        case = self.case
        is_other = ~case.levels[level.key][case.baseline.table is case.current]
        whole = self._tests(span, np.ones_like(is_other), 1)
        rest = self._tests(span.where(~case.levels[level.key][1]), is_other, 1)
        shows_in_all = any(each.subject == found.subject and each.action != "none" for each in whole)
        sizes = [each.size.value for each in rest if each.subject == found.subject]
        return shows_in_all and max(sizes, default=np.inf) > found.size.value / 2
