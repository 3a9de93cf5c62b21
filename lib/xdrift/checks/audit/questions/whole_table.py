"""Is the table whole? Rows or labels that are missing or repeated leave every other answer in doubt."""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd
from scipy import stats

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.quality import ERROR
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.windows import Span
from xdrift.intervals import Interval

Flaw = tuple[float, str] | None
"""The size of what is wrong with one window, and a clause with its figures."""
UNIQUE = 0.05
"""An identifier that repeats less often than this in the reference names rows, and not customers."""
MOSTLY_LABELLED = 0.8


class WholeTable(Question):
    name = "table_incomplete"
    title = "The table's rows and labels"
    claim = "rows or labels are missing or repeated"
    denial = "the table is whole"
    measure = "share of rows touched"
    asked = "once"

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        flaws = [
            *self._pauses(),
            *self._by_window("rows a day", "the number of rows changed", self._volume()),
            *self._by_window("repeats", "rows repeat", self._repeats()),
            *self._by_window("labels stopped", "the labels stopped", self._stopped_labels),
            *self._by_window(
                "one-sided labels",
                "the labels are known mostly for one class",
                lambda each: one_sided(case, each),
            ),
        ]
        n_touched = len({row for each in flaws if each.rows is not None for row in each.rows.tolist()})
        touched = Interval(*[n_touched / len(case.windows.whole)] * 3)
        quiet = Measurement(
            span, touched, "", "nothing shows that rows or labels are missing, or that rows repeat"
        )
        return [each._replace(estimate=touched) for each in flaws] or [quiet]

    def _flaw(
        self, change: str, cause: str, size: float, detail: str, rows: np.ndarray, is_over: bool
    ) -> Measurement:
        advice = f"Ask whoever makes the export why {cause}, and audit again with the whole table."
        span = self.case.windows.whole
        return Measurement(
            span,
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

    def _by_window(self, change: str, cause: str, test: Callable[[Span], Flaw]) -> Iterator[Measurement]:
        """One measurement for each run of windows that `test` finds fault with."""
        spans = self.case.windows.tested
        for is_flawed, run in groupby(zip(spans, map(test, spans)), lambda pair: pair[1] is not None):
            flawed = list(run)
            last, flaw = flawed[-1]
            if is_flawed and flaw:
                rows = np.arange(flawed[0][0].start, last.stop)
                has_ended = last is not spans[-1] and (
                    change != "labels stopped" or self._has_labels_after(last)
                )
                yield self._flaw(change, cause, *flaw, rows, has_ended)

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

    def _volume(self) -> Callable[[Span], Flaw]:
        """A window meets the sound ones before it. The reference may be a sample, so it only shows too few."""
        days = self.case.days
        earlier: list[float] = []

        def test(span: Span) -> Flaw:
            length = np.floor(days.after[span.stop - 1]) - np.floor(days.after[span.start]) + 1
            starts = np.arange(np.floor(days.before[0]), np.floor(days.before[-1]) + 2, length)
            is_partial = span is self.case.windows.latest and length < rules.LEAST_PAUSE
            if not days.are_dates or is_partial or len(starts) < 2:
                return None
            usual_rates = np.diff(np.searchsorted(days.before, starts)) / length
            allowed = max(rules.FAR_OFF, 1.5 * usual_rates.max() / max(usual_rates.min(), 1e-9))
            usual = np.median(earlier or usual_rates)
            rate = len(span) / length
            if rate * allowed > usual and (rate < allowed * usual or not earlier):
                earlier.append(rate)
                return None
            detail = f"{span} has {rate:,.0f} rows a day, where there were {usual:,.0f}"
            return max(rate / usual, usual / rate), detail

        return test

    def _repeats(self) -> Callable[[Span], Flaw]:
        """Identifiers, or else whole rows, against the worst run of the reference that is as long as the window."""
        identifier = self.case.settings.identifier
        reference, current = self.case.sources
        old_names, names = (_identifiers(source, identifier) for source in (reference, current))
        before, after = (pd.Series(source.keys()).duplicated().to_numpy() for source in (reference, current))
        if old_names is not None and names is not None and _is_repeat(old_names).mean() < UNIQUE:
            before, after = before | _is_repeat(old_names), after | _is_repeat(names)

        def test(span: Span) -> Flaw:
            usual = max(part.mean() for part in np.array_split(before, max(len(before) // len(span), 1)))
            now = after[span.rows].mean()
            if now <= usual + max(rules.MORE_REPEATS, 0.75 * usual):
                return None
            return (
                now,
                f"{now:.0%} of the rows of {span} repeat an earlier one, against at most {usual:.0%} in the reference",
            )

        return test

    def _has_labels_after(self, span: Span) -> bool:
        return bool(self.case.current.has_label[span.stop :].any())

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
    known = case.current.targets[span.rows, 0]
    known = known[~np.isnan(known)]
    usual = case.baseline.table.targets[:, 0]
    share = len(known) / len(span)
    if (
        case.current.metric == ERROR
        or not len(known)
        or not share < MOSTLY_LABELLED * np.mean(~np.isnan(usual))
    ):
        return None
    rate = np.nanmean(usual)
    odds = (known.sum() + 0.5) / (len(known) - known.sum() + 0.5) * (1 - rate + 1e-9) / (rate + 1e-9)
    is_clear = stats.binomtest(int(known.sum()), len(known), rate).pvalue <= rules.CLEAR
    if not is_clear or 1 / rules.FAR_OFF < odds < rules.FAR_OFF:
        return None
    positives = f"{known.mean():.0%} of those are positive, against {rate:.0%}"
    detail = f"{share:.0%} of the rows of {span} have one, and {positives}"
    return 1 - share, detail


def _identifiers(source: Source, identifier: object) -> pd.Series | None:
    names = source.given.among([identifier])
    return source.given.table[names[0]].iloc[source.positions] if names else None


def _is_repeat(names: pd.Series) -> np.ndarray:
    return (names.duplicated() & names.notna() & (names.astype(str) != "")).to_numpy()
