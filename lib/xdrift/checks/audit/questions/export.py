"""Is the export sound and whole? Every current row is looked at, whatever the windows are."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.question import Answer, Measurement, Question
from xdrift.checks.audit.scored import ERROR, TooFew
from xdrift.checks.audit.windows import Span
from xdrift.intervals import Interval, share

MOST_DIGITS = 9
PRECISION = 1e-5
"""Two machines can disagree by this share of the scores' size, as libraries add in single precision."""
Flaw = tuple[float, str] | None
"""The size of what is wrong with one window, and a clause with its figures."""
UNIQUE = 0.05
"""An identifier that repeats less often than this in the reference names rows, and not customers."""
MOSTLY_LABELLED = 0.8


class Breaks(Question):
    name = "breaks"
    title = "Breaks in the export"
    claim = "the export broke"
    denial = "the export did not break"
    measure = "share of rows touched"
    asked = "once"

    def ask(self, span: Span) -> Answer:
        case = self.case
        touched = _touched(case, case.breaks)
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
        own = case.current.scores
        self.logged = np.asarray(case.current.logged)
        allowed = _rounding(self.logged) + PRECISION * np.maximum(np.abs(own), own.std())
        self.differs = np.abs(self.logged - own) > allowed

    @staticmethod
    def applies(case: Case) -> bool:
        return case.model is not None and case.current.logged is not None

    def ask(self, span: Span) -> Answer:
        """The whole table is judged, and so are the latest rows, which a long table would dilute."""
        spans = [each.where(~np.isnan(self.logged)) for each in (self.case.windows.whole, span)]
        answer = [self._measured(each) for each in spans if len(each) >= rules.LEAST_ROWS]
        if not answer:
            raise TooFew(f"fewer than {rules.LEAST_ROWS} current rows have a logged score")
        return [max(answer, key=lambda each: each.urgency)]

    def _measured(self, span: Span) -> Measurement:
        rows = span.where(self.differs).rows
        size = share(len(rows), len(span))
        detail = (
            f"{size.value:.1%} of those of {span} differ by more than their rounding, where "
            f"{rules.MOST_DIFFERENT:.0%} may"
        )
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


def _touched(case: Case, flaws: list[Any]) -> Interval:
    """The share of the current rows that some breaks or flaws touch. It is exact."""
    exact = case.touched_by(flaws).mean()
    return Interval(exact, exact, exact)


def _rounding(logged: np.ndarray) -> np.ndarray | float:
    """Half the last place that the log keeps, whether it keeps so many decimals or so many digits."""
    known = np.nan_to_num(logged)
    leading_place = 10.0 ** np.floor(np.log10(np.abs(known) + (known == 0)))
    for first_place, most_digits in ((1.0, 6), (leading_place, MOST_DIGITS)):
        for digits in range(most_digits):
            place = first_place * 10.0**-digits
            if np.allclose(known, np.round(known / place) * place, rtol=1.2e-7, atol=0):
                return place / 2
    return 0.0


class WholeTable(Question):
    name = "table_incomplete"
    title = "The table's rows and labels"
    claim = "rows or labels are missing or repeated"
    denial = "the table is whole"
    measure = "share of rows touched"
    asked = "once"

    def ask(self, span: Span) -> Answer:
        case = self.case
        spans = case.windows.tested
        flaws = [
            *self._pauses(),
            *self._runs("rows a day", "the number of rows changed", self._volumes()),
            *self._runs("repeats", "rows repeat", self._repeats()),
            *self._runs("labels stopped", "the labels stopped", map(self._stopped_labels, spans)),
            *self._runs(
                "one-sided labels",
                "the labels are known mostly for one class",
                (one_sided(case, each) for each in spans),
            ),
        ]
        touched = _touched(case, flaws)
        quiet = "nothing shows that rows or labels are missing, or that rows repeat"
        return [each._replace(estimate=touched) for each in flaws] or [Measurement(span, touched, "", quiet)]

    def _flaw(
        self, change: str, cause: str, size: float, detail: str, rows: np.ndarray, is_over: bool
    ) -> Measurement:
        advice = f"Ask whoever makes the export why {cause}, and audit again with the whole table."
        return Measurement(
            self.case.windows.whole,
            Interval(size),
            cause,
            detail,
            "watch",
            "yes",
            change=change,
            advice=advice,
            rows=rows,
            is_over=is_over,
        )

    def _runs(self, change: str, cause: str, flaws: Iterable[Flaw]) -> Iterator[Measurement]:
        """One measurement for each run of windows with a flaw. `flaws` has each tested window's."""
        spans = self.case.windows.tested
        for _, run in groupby(zip(spans, flaws), lambda pair: pair[1] is None):
            pairs = list(run)
            last, flaw = pairs[-1]
            if flaw:
                has_labels_after = self.case.current.has_label[last.stop :].any()
                has_ended = last is not spans[-1] and (change != "labels stopped" or has_labels_after)
                yield self._flaw(change, cause, *flaw, np.arange(pairs[0][0].start, last.stop), has_ended)

    def _pauses(self) -> Iterator[Measurement]:
        days = self.case.days
        windows = self.case.windows
        pauses = np.diff(days.after)
        longest = np.diff(days.before).max()
        row = int(pauses.argmax())
        if days.are_dates and pauses[row] > max(rules.LEAST_PAUSE, rules.FAR_OFF * longest):
            detail = (
                f"there is none in the {pauses[row]:.0f} days from {windows.at(row)} to {windows.at(row + 1)}, where "
                f"the reference's longest pause is {np.ceil(longest):.0f}"
            )
            yield self._flaw(
                "no rows", "rows are missing", pauses[row], detail, np.array([row, row + 1]), True
            )

    def _volumes(self) -> Iterator[Flaw]:
        """A window meets the sound ones before it. The reference may be a sample, so it only shows too few."""
        days = self.case.days
        earlier: list[float] = []
        for span in self.case.windows.tested if days.are_dates else ():
            length = np.floor(days.after[span.stop - 1]) - np.floor(days.after[span.start]) + 1
            starts = np.arange(np.floor(days.before[0]), np.floor(days.before[-1]) + 2, length)
            if len(starts) < 2 or (span is self.case.windows.latest and length < rules.LEAST_PAUSE):
                yield None
                continue
            usual_rates = np.diff(days.before.searchsorted(starts)) / length
            allowed = max(rules.FAR_OFF, 1.5 * usual_rates.max() / max(usual_rates.min(), 1e-9))
            usual = np.median(earlier or usual_rates)
            rate = len(span) / length
            if rate * allowed > usual and (rate < allowed * usual or not earlier):
                earlier.append(rate)
                yield None
            else:
                detail = f"{span} has {rate:,.0f} rows a day, where there were {usual:,.0f}"
                yield max(rate / usual, usual / rate), detail

    def _repeats(self) -> Iterator[Flaw]:
        """Identifiers, or else whole rows, against the worst run of the reference that is as long as the window."""
        case = self.case
        before, after = (pd.Index(table.keys()).duplicated() for table in case.tables)
        names = [
            table.given.table[name].iloc[table.positions]
            for table in case.tables
            for name in table.given.among([case.settings.identifier])[:1]
        ]
        again = [(each.duplicated() & each.notna() & (each.astype(str) != "")).to_numpy() for each in names]
        if len(again) == 2 and again[0].mean() < UNIQUE:
            before, after = before | again[0], after | again[1]
        for span in case.windows.tested:
            usual = max(part.mean() for part in np.array_split(before, max(len(before) // len(span), 1)))
            now = after[span.rows].mean()
            detail = (
                f"{now:.0%} of the rows of {span} repeat an earlier one, against at most {usual:.0%} in the "
                "reference"
            )
            yield (now, detail) if now > usual + max(rules.MORE_REPEATS, 0.75 * usual) else None

    def _stopped_labels(self, span: Span) -> Flaw:
        """The last window's labels may be late, and so may those of the last month."""
        has_label = self.case.current.has_label
        days = self.case.days
        last_labelled = np.flatnonzero(has_label[: span.start])[-1:]
        if has_label[span.rows].any() or not len(last_labelled) or span is self.case.windows.latest:
            return None
        if days.are_dates and days.after[-1] - days.after[last_labelled[0]] <= rules.LABEL_DELAY:
            return None
        return 1.0, f"no row from {self.case.windows.at(last_labelled[0] + 1)} to {span} has one"


def one_sided(case: Case, span: Span) -> Flaw:
    """Whether many labels are missing, and the rest are mostly of one class, as when events are known sooner."""
    known = case.current.labels[span.where(case.current.has_label).rows]
    usual = case.baseline.table
    labelled = len(known) / len(span)
    if usual.metric == ERROR or not 0 < labelled < MOSTLY_LABELLED * usual.has_label.mean():
        return None
    rate = np.nanmean(usual.labels)
    odds = (known.sum() + 0.5) / (len(known) - known.sum() + 0.5) * (1 - rate + 1e-9) / (rate + 1e-9)
    is_clear = stats.binomtest(int(known.sum()), len(known), rate).pvalue <= rules.CLEAR
    if not is_clear or 1 / rules.FAR_OFF < odds < rules.FAR_OFF:
        return None
    return 1 - labelled, (
        f"{labelled:.0%} of the rows of {span} have one, and {known.mean():.0%} of those are positive, "
        f"against {rate:.0%}"
    )
