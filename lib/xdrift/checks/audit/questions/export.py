"""Is the export sound? Every current row is looked at, whatever the windows are."""

from typing import Any

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.quality import TooFew
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.windows import Span
from xdrift.intervals import Interval, share

MOST_DIGITS = 9
PRECISION = 1e-5
"""Two machines can disagree by this share of the scores' size, as libraries add in single precision."""


class Breaks(Question):
    name = "breaks"
    title = "Breaks in the export"
    claim = "the export broke"
    denial = "the export did not break"
    measure = "share of rows touched"
    asked = "once"

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        touched = Interval(*[float(case.touched_by(case.breaks).mean())] * 3)
        quiet = f"no {rules.SHORTEST} rows in order are empty, stuck, filled in, rounded or in other units or levels"
        breaks = sorted(case.breaks, key=lambda each: (each.is_over, each.change.remedy != "mend"))
        return [
            Measurement(
                span,
                Interval(len(each.rows) / (each.stop - each.start)),
                f"{case.features.quoted(each.column)} broke",
                f"{case.windows.during(each.rows, not each.is_over)}, it {each.change.detail}",
                "act" if each.matters else "watch",
                "yes",
                column=each.column,
                change=each.change.kind,
                remedy=each.change.remedy,
                doubt="" if each.matters else "The model leans little on it.",
                rows=each.rows,
                is_over=each.is_over,
                estimate=touched,
                evidence=each.change,
            )
            for each in breaks
        ] or [Measurement(span, touched, "", quiet)]


class Logged(Question):
    """If they differ, serving and the export disagree, or the audit has misread a column."""

    name = "scores_differ"
    title = "Logged scores"
    claim = "the logged scores are not the model's"
    denial = "the logged scores are the model's"
    measure = "share of rows"
    asked = "once"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        assert case.current.source.scores is not None
        self.logged = case.current.source.scores
        own = case.current.scores
        allowed = _rounding(self.logged) + PRECISION * np.maximum(np.abs(own), own.std())
        self.differs = np.abs(self.logged - own) > allowed

    @classmethod
    def applies(cls, case: Case) -> bool:
        return case.model is not None and case.current.source.scores is not None

    def ask(self, span: Span) -> list[Measurement]:
        """The whole table is judged, and so are the latest rows, which a long table would dilute."""
        spans = [each.where(~np.isnan(self.logged)) for each in (self.case.windows.whole, span)]
        answer = [self._measured(each) for each in spans if len(each) >= rules.LEAST_ROWS]
        if not answer:
            raise TooFew(f"fewer than {rules.LEAST_ROWS} current rows have a logged score")
        return [max(answer, key=lambda each: each.urgency)]

    def _measured(self, span: Span) -> Measurement:
        rows = span.where(self.differs).rows
        size = share(len(rows), len(span))
        allowed = f"{rules.MOST_DIFFERENT:.0%} may"
        detail = f"{size.value:.1%} of those of {span} differ by more than their rounding, where {allowed}"
        quiet = Measurement(span, size, self.claim, detail)
        if size.value <= rules.MOST_DIFFERENT:
            return quiet
        advice = (
            "Find out why the logged scores are not the model's, before you trust anything else here. Check that "
            "this is the model that was served, and that it was served these same values. rows.csv marks the rows "
            "that differ."
        )
        return quiet._replace(
            action="act", verdict="yes", change="scores differ", remedy="mend", advice=advice, rows=rows
        )

    def row_figures(self) -> dict[str, Any]:
        return {"logged_score": self.logged, "score_differs": self.differs}


def _rounding(logged: np.ndarray) -> np.ndarray | float:
    """Half the last place that the log keeps, whether it keeps so many decimals or so many digits."""
    known = np.nan_to_num(logged)
    with np.errstate(divide="ignore"):
        leading_place = 10.0 ** np.floor(np.log10(np.abs(known)))
    for first_place in (1.0, np.where(known == 0, 1.0, leading_place)):
        for digits in range(MOST_DIGITS if np.ndim(first_place) else 6):
            place = first_place * 10.0**-digits
            if np.allclose(known, np.round(known / place) * place, rtol=1.2e-7, atol=0):
                return place / 2
    return 0.0
