"""Have the explanations, the scores or the columns moved, and are more rows unfamiliar? None of it needs labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import novelty, rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.quality import TooFew
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.reasons import Explained, least_share
from xdrift.checks.audit.scored import outputs_of
from xdrift.checks.audit.seasons import Pattern
from xdrift.checks.audit.windows import Part, Span, blocks_needed, compared
from xdrift.checks.audit.wording import described, number, quoted
from xdrift.drift.alarm import alarm_of
from xdrift.explain.shift import shift_test
from xdrift.intervals import BATCHES, Estimate, Interval
from xdrift.stats import blocks, permutations
from xdrift.stats.samples import evenly

PERMUTED_COLUMNS = 30_000
"""A wide table gets fewer permutations of its columns, 149 at least, and leans more on their tail."""
FIGURES = ["size", "low", "high", "p_value"]


def shifts(
    case: Case,
    span: Span,
    pattern: Pattern,
    values: tuple[Callable[..., Any], np.ndarray],
    scale: float,
    tested: Any,
) -> pd.DataFrame:
    """`shift_test` of some columns of numbers, each against its own ``baseline``. Rows with a gap are left out.

    `values` has a function that gives them at positions in the reference, and those of every current row.
    """
    before, after = values

    def test(baseline: Part, serves: np.ndarray) -> pd.DataFrame:
        old_rows, new_rows = compared(baseline.rows, span.rows)
        old, new = (each[~np.isnan(each).any(axis=1)] for each in (before(old_rows), after[new_rows]))
        if min(len(old), len(new)) < 2 * rules.LEAST_ROWS:
            raise TooFew(f"too few rows of {span} or of {baseline} have a score")
        n_blocks = blocks_needed(len(old), len(new), span.level)
        table = shift_test(
            old,
            new,
            scale,
            tested & serves,
            n_blocks=n_blocks,
            n_permutations=rules.PERMUTATIONS,
            rng=case.rng(span),
        )
        return table.set_axis(FIGURES, axis="columns")

    return pattern.nearest(span.rows, test)


class ExplanationShift(Question):
    name = "explanations_shift"
    title = "Explanations"
    claim = "any feature's importance shifted"
    denial = "no feature's importance shifted by the threshold"
    measure = "largest explanation shift"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        if case.explanations:
            self.pattern = Pattern(case.seasons, case.explanations.typical.importance, case.typical_rows)

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        explanations = case.explanations
        if explanations is None:
            raise TooFew("there is no model, and no SHAP values were logged (--shap-prefix)")
        if case.calendar.all():
            raise TooFew("every feature only restates the calendar")
        values = explanations.of_reference, explanations.current.importance
        table = shifts(
            case, span, self.pattern, values, explanations.typical.total.mean(), ~case.calendar.to_numpy()
        )
        threshold = case.settings.thresholds.shift
        answer = []
        for name, (size, low, high, p_value, baseline) in zip(
            case.features.columns, table.to_numpy().tolist()
        ):
            importance = f"the importance of {case.features.quoted(name)}"
            detail = (
                f"in {span}, {importance} lies {size:.2f} of a typical row's total from {baseline}, which is "
                f"{'beyond' if size > threshold else 'within'} the threshold of {threshold:g}"
            )
            found = Measurement(
                span,
                Interval(size, low, high),
                f"{importance} shifted",
                detail,
                subject=str(name),
                column=name,
            )
            answer.append(
                found._replace(p_value=np.nan) if np.isnan(p_value) else found.judged(p_value, threshold)
            )
        return answer


class ScoreShift(Question):
    name = "scores_shift"
    title = "Scores"
    claim = "the scores shifted"
    denial = "the scores did not shift by the threshold"
    measure = "shift in standard deviations"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        outputs = case.reference.outputs
        deviation = np.nanstd(outputs, axis=0)
        self.unit = np.where(deviation > 1e-12 * np.nanmax(np.abs(outputs), axis=0), deviation, 1)
        self.standardised = outputs / self.unit, case.current.outputs / self.unit
        self.pattern = Pattern(case.seasons, self.standardised[0])

    def ask(self, span: Span) -> list[Measurement]:
        """Calendar columns must move. So with a model, a shift must also show with those held still."""
        case = self.case
        answer = self._measured(span, *self.standardised)
        if case.model is None or not case.calendar.any() or all(each.action == "none" for each in answer):
            return answer
        before, after = self._without_calendar
        pairs = zip(answer, self._measured(span, before, after, ", with the calendar columns held still"))
        return [min(pair, key=lambda each: each.urgency) for pair in pairs]

    @cached_property
    def _without_calendar(self) -> list[np.ndarray]:
        case = self.case
        held = case.sources[0].table.loc[:, case.calendar.to_numpy()]
        outputs = []
        for source in case.sources:
            table = source.table.copy(deep=False)
            for name, column in held.items():
                table[name] = column.array[np.full(len(table), len(column) // 2)]
            outputs.append(
                outputs_of(case.model, case.current.classes, replace(source, table=table)) / self.unit
            )
        return outputs

    def _measured(
        self, span: Span, before: np.ndarray, after: np.ndarray, how: str = ""
    ) -> list[Measurement]:
        case = self.case
        threshold = case.settings.thresholds.score_shift
        stricter = replace(span, level=span.level * rules.MINOR_SHARE)
        table = shifts(case, stricter, self.pattern, (before.__getitem__, after), 1.0, True)
        names = ["the scores", *(f"the scores of the class {quoted(each)}" for each in case.current.classes)]
        answer = []
        for place, (size, low, high, p_value, baseline) in enumerate(table.to_numpy().tolist()):
            now, then = (np.nanmean(each[:, place]) * self.unit[place] for each in (after[span.rows], before))
            detail = (
                f"in {span} they lie {size:.2f} standard deviations from {baseline}{how}, where the threshold is "
                f"{threshold:g}; their mean is {number(now, now - then)}, against {number(then, now - then)}"
            )
            name = names[place]
            found = Measurement(
                span, Interval(size, low, high), f"{name} shifted", detail, subject=name, change="score shift"
            )
            answer.append(found.judged(min(p_value / rules.MINOR_SHARE, 1.0), threshold))
        return answer


class Columns(Question):
    """The calibrated alarm. Blocks cannot show that a slow column has left its range, so that counts by itself."""

    name = "covariate_drift"
    title = "Columns"
    claim = "any column moved"
    denial = "no column moved much"
    measure = "KS or total variation distance"
    n_pooled = 1

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        tenths = np.array_split(case.novelty[0] > 0, BATCHES)
        self.usual_novelty = np.max([tenth.mean(axis=0) for tenth in tenths], axis=0)

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        if case.calendar.all():
            raise TooFew("there is no feature, calendar columns apart")
        table = case.column_pattern.nearest(
            span.rows, lambda baseline, serves: self._alarm(span, baseline, serves)
        )
        novel = (case.novelty[1][evenly(span.rows, rules.TYPICAL_ROWS)] > 0).mean(axis=0) - self.usual_novelty
        answer = []
        for place, size, low, high, p_value, baseline in table.dropna().itertuples():
            name = case.features.columns[place]
            column = case.features.quoted(name)
            detail = (
                f"in {span}, {column} lies at a distance of {size:.2f} from {baseline}, where 1 is no overlap"
            )
            found = Measurement(
                span, Interval(size, low, high), f"{column} moved", detail, subject=str(name), column=name
            )
            found = found.judged(min(p_value / rules.MINOR_SHARE, 1.0), rules.NO_DISTANCE)
            has_moved = found.action != "none" or novel[place] > rules.NOVEL
            answer.append(found._replace(action="watch", verdict="yes") if has_moved else found)
        return answer

    def _alarm(self, span: Span, baseline: Part, serves: np.ndarray) -> pd.DataFrame:
        case = self.case
        table = pd.DataFrame(np.nan, range(len(serves)), FIGURES)
        tested = serves & ~case.calendar.to_numpy()
        if not tested.any():
            return table
        rows = compared(baseline.rows, span.rows)
        old, new = (source.view.take(each).loc[:, tested] for source, each in zip(case.sources, rows))
        n_blocks = blocks_needed(len(old), len(new), span.level * rules.MINOR_SHARE)
        count = int(np.clip(PERMUTED_COLUMNS // old.shape[1], 149, 999))
        alarm = alarm_of([old, new], count, n_blocks, case.rng(span), others_only=True)
        p_values = permutations.extrapolated_p_values((alarm.ks / alarm.spread).to_numpy(), alarm.null_scores)
        all_blocks = blocks.cut([len(old), len(new)], n_blocks=n_blocks)[-1] + 1
        noise = alarm.thresholds()
        limits = (alarm.ks - noise).clip(0, 1), (alarm.ks + noise).clip(0, 1)
        least = blocks.real_share(all_blocks, n_blocks)
        table.loc[tested] = np.column_stack([alarm.ks, *limits, np.maximum(p_values, least)])
        return table


class Unfamiliar(Question):
    """A row is unfamiliar if it has a value that the reference never showed, in a column that matters to its score."""

    name = "unfamiliar_rows"
    title = "Unfamiliar rows"
    claim = "more rows are unfamiliar"
    denial = "the share of unfamiliar rows did not rise by the threshold"
    measure = "rise in the share of rows"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        before, self.kinds = case.novelty
        if case.explanations:
            before = that_matter(before, case.explanations.typical, case.matters.to_numpy())
            self.kinds = that_matter(self.kinds, case.explanations.current, case.matters.to_numpy())
        self.is_unfamiliar = np.asarray(self.kinds.any(axis=1))
        self.own_share = Estimate.mean(before.any(axis=1), "the reference")

    def by_column(self, rows: np.ndarray) -> pd.Series:
        """The share of these rows that each column makes unfamiliar."""
        counts = np.count_nonzero(self.kinds[rows[self.is_unfamiliar[rows]]], axis=0)
        return pd.Series(counts / len(rows), self.case.features.columns)

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        if not len(case.features):
            raise TooFew("the log has no features")
        threshold = case.settings.thresholds.unfamiliar
        share = Estimate.mean(self.is_unfamiliar[span.rows], span.name).within(0, 1)
        rise = (share - self.own_share).within(-1, 1)
        detail = (
            f"{share.value:.1%} of the rows of {span} hold a value that the reference never showed, against "
            f"{self.own_share.value:.1%} within the reference; the threshold is {100 * threshold:g} points more"
        )
        column = self.by_column(span.rows).idxmax()
        found = Measurement(
            span, rise.interval(), self.claim, detail, column=column, evidence=share.interval()
        )
        return [found.judged(rise.p_above_zero(), threshold)]

    def row_figures(self) -> dict[str, Any]:
        words = {kind: f" ({name})" for kind, name in novelty.KINDS.items()}
        columns = described(self.kinds, self.case.features.columns, words)
        return {"unfamiliar": self.is_unfamiliar, "unfamiliar_columns": columns}


def that_matter(kinds: np.ndarray, rows: Explained, matters: np.ndarray) -> np.ndarray:
    """`kinds`, kept where the column matters to the row.

    It matters if it is one of the row's reasons, with a fair part of the row's importance. A gap or an unseen
    level can leave a strong feature with no importance at all, so those also count in any column that
    `matters` to the model in the reference.
    """
    kept = np.where(matters & (kinds >= novelty.UNSEEN_LEVEL), kinds, np.int8(novelty.FAMILIAR))
    row, place = np.nonzero(np.abs(rows.leading) > least_share(kinds.shape[1]) * rows.total[:, None])
    column = rows.order[row, place]
    kept[row, column] = kinds[row, column]
    return kept
