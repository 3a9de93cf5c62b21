"""The questions that need no labels: have the explanations, scores or columns moved, and are the reasons faithful?"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.changes import FAMILIAR, NOVELTIES, UNSEEN_LEVEL
from xdrift.checks.audit.question import Answer, Measurement, Question
from xdrift.checks.audit.reasons import Explained, least_share
from xdrift.checks.audit.scored import Scored, TooFew, scores_of
from xdrift.checks.audit.seasons import Pattern, Tests
from xdrift.checks.audit.windows import Part, Span, blocks_needed, compared, sampled
from xdrift.checks.audit.wording import described, number, quoted
from xdrift.columns import typical_values
from xdrift.drift.alarm import alarm_of
from xdrift.explain.controls import FARTHEST, OFF_MEDIAN, controls
from xdrift.explain.shift import shift_test
from xdrift.intervals import BATCHES, Estimate, with_limits
from xdrift.stats import blocks, permutations
from xdrift.stats.samples import evenly

PERMUTED_COLUMNS = 30_000
"""A wide table gets fewer permutations of its columns, 149 at least, and leans more on their tail."""
SEARCHED_CELLS = 25_000
"""The search scores a row once for each feature and each step, so a wide table gets fewer rows."""


def _seed(case: Case, span: Span) -> list[int]:
    """It depends on the span, and on no row after it."""
    return [case.settings.seed, span.first, span.last]


def _shifts(
    case: Case,
    span: Span,
    pattern: Pattern,
    before: Callable[..., Any],
    after: np.ndarray,
    scale: float = 1.0,
    tested: Any = True,
) -> Tests:
    """`shift_test` of some columns of numbers, each against its own ``baseline``. Rows with a gap are left out.

    `before` gives them at positions in the reference, and `after` has those of every current row.
    """

    def test(baseline: Part, serves: np.ndarray) -> np.ndarray:
        old_rows, new_rows = compared(baseline.rows, span.rows)
        old, new = (each[~np.isnan(each).any(axis=1)] for each in (before(old_rows), after[new_rows]))
        if min(len(old), len(new)) < 2 * rules.LEAST_ROWS:
            raise TooFew(f"too few rows of {span} or of {baseline} have a score")
        n_blocks = blocks_needed(len(old), len(new), span.level)
        sides = old[:, serves], new[:, serves]
        table = shift_test(
            *sides, scale, (tested & serves)[serves], n_blocks, rules.PERMUTATIONS, _seed(case, span)
        )
        return table.to_numpy()

    return pattern.nearest(span.rows, test)


class ExplanationShift(Question):
    name = "explanations_shift"
    title = "Explanations"
    claim = "any feature's importance shifted"
    denial = "no feature's importance shifted by the threshold"
    measure = "largest explanation shift"

    @cached_property
    def _pattern(self) -> Pattern:
        case = self.case
        assert case.explanations
        return Pattern(case.seasons, case.explanations.typical.importance, case.reference.typical)

    def ask(self, span: Span) -> Answer:
        case = self.case
        explanations = case.explanations
        if explanations is None:
            raise TooFew("there is no model, and no SHAP values were logged (--shap-prefix)")
        if case.calendar.all():
            raise TooFew("every feature only restates the calendar")
        values = explanations.of_reference, explanations.current.importance
        scale = explanations.typical.total.mean()
        tests = _shifts(case, span, self._pattern, *values, scale, ~case.calendar.to_numpy())
        threshold = case.settings.thresholds.shift
        answer = []
        for name, (size, p_value, baseline) in zip(case.features.columns, tests):
            importance = f"the importance of {case.features.quoted(name)}"
            detail = (
                f"in {span}, {importance} lies {size.value:.2f} of a typical row's total from {baseline}, which is "
                f"{'beyond' if size.value > threshold else 'within'} the threshold of {threshold:g}"
            )
            found = Measurement(
                span, size, f"{importance} shifted", detail, subject=str(name), p_value=np.nan, column=name
            )
            answer.append(found if np.isnan(p_value) else found.judged(p_value, threshold))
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
        self.standardised = [table.outputs / self.unit for table in case.tables]
        self.pattern = Pattern(case.seasons, self.standardised[0], case.reference.whole.rows)

    def ask(self, span: Span) -> Answer:
        """Calendar columns must move. So with a model, a shift must also show with those held still."""
        case = self.case
        answer = self._measured(span, self.standardised)
        if case.model is None or not case.calendar.any() or not any(each.shows for each in answer):
            return answer
        pairs = zip(
            answer, self._measured(span, self._without_calendar, ", with the calendar columns held still")
        )
        return [min(pair, key=lambda each: each.urgency) for pair in pairs]

    @cached_property
    def _without_calendar(self) -> list[np.ndarray]:
        case = self.case
        held = case.reference.table.loc[:, case.calendar.to_numpy()]
        outputs = []
        for source in case.tables:
            table = source.table.copy(deep=False)
            for name, column in held.items():
                table[name] = column.array[np.full(len(table), len(column) // 2)]
            outputs.append(scores_of(case.model, table, source.classes) / self.unit)
        return outputs

    def _measured(self, span: Span, outputs: list[np.ndarray], how: str = "") -> Answer:
        case = self.case
        before, after = outputs
        threshold = case.settings.thresholds.score_shift
        stricter = replace(span, level=span.level * rules.MINOR_SHARE)
        tests = _shifts(case, stricter, self.pattern, before.__getitem__, after)
        names = ["the scores", *(f"the scores of the class {quoted(each)}" for each in case.current.classes)]
        answer = []
        means = (np.nanmean(each, axis=0) * self.unit for each in (after[span.rows], before))
        for name, (size, p_value, baseline), now, then in zip(names, tests, *means):
            detail = (
                f"in {span} they lie {size.value:.2f} standard deviations from {baseline}{how}, where the threshold is "
                f"{threshold:g}; their mean is {number(now, now - then)}, against {number(then, now - then)}"
            )
            found = Measurement(span, size, f"{name} shifted", detail, subject=name, change="score shift")
            answer.append(found.judged(p_value / rules.MINOR_SHARE, threshold))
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

    def ask(self, span: Span) -> Answer:
        case = self.case
        if case.calendar.all():
            raise TooFew("there is no feature, calendar columns apart")
        tests = case.column_pattern.nearest(span.rows, partial(self._alarm, span))
        novel = (case.novelty[1][sampled(span.rows)] > 0).mean(axis=0) - self.usual_novelty
        answer = []
        for name, (size, p_value, baseline), more_novel in zip(case.features.columns, tests, novel):
            if np.isnan(p_value):
                continue
            column = case.features.quoted(name)
            detail = (
                f"in {span}, {column} lies at a distance of {size.value:.2f} from {baseline}, where 1 is no "
                "overlap"
            )
            found = Measurement(span, size, f"{column} moved", detail, subject=str(name), column=name)
            found = found.judged(p_value / rules.MINOR_SHARE, rules.NO_DISTANCE)
            has_moved = found.shows or more_novel > rules.NOVEL
            answer.append(found._replace(action="watch", verdict="yes") if has_moved else found)
        return answer

    def _alarm(self, span: Span, baseline: Part, serves: np.ndarray) -> np.ndarray:
        case = self.case
        table = np.full((len(serves), 4), np.nan)
        tested = serves & ~case.calendar.to_numpy()
        if not tested.any():
            return table[serves]
        rows = compared(baseline.rows, span.rows)
        old, new = (source.view.take(each).loc[:, tested] for source, each in zip(case.tables, rows))
        n_blocks = blocks_needed(len(old), len(new), span.level * rules.MINOR_SHARE)
        count = int(np.clip(PERMUTED_COLUMNS // old.shape[1], 149, 999))
        alarm = alarm_of([old, new], count, n_blocks, _seed(case, span), others_only=True)
        p_values = permutations.extrapolated_p_values((alarm.ks / alarm.spread).to_numpy(), alarm.null_scores)
        all_blocks = blocks.cut([len(old), len(new)], n_blocks=n_blocks)[-1] + 1
        ks, noise = alarm.ks.to_numpy(), alarm.thresholds().to_numpy()
        limits = np.clip([ks - noise, ks + noise], 0, 1)
        least = blocks.real_share(all_blocks, n_blocks)
        table[tested] = np.column_stack([ks, *limits, np.maximum(p_values, least)])
        return table[serves]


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

    def ask(self, span: Span) -> Answer:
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
        columns = described(self.kinds, self.case.features.columns, NOVELTIES)
        return {"unfamiliar": self.is_unfamiliar, "unfamiliar_columns": columns}


def that_matter(kinds: np.ndarray, rows: Explained, matters: np.ndarray) -> np.ndarray:
    """`kinds`, kept where the column matters to the row.

    It matters if it is one of the row's reasons, with a fair part of the row's importance. A gap or an unseen
    level can leave a strong feature with no importance at all, so those also count in any column that
    `matters` to the model in the reference.
    """
    kept = np.where(matters & (kinds >= UNSEEN_LEVEL), kinds, np.int8(FAMILIAR))
    row, place = np.nonzero(np.abs(rows.leading) > least_share(kinds.shape[1]) * rows.total[:, None])
    column = rows.order[row, place]
    kept[row, column] = kinds[row, column]
    return kept


def lead(fidelity: pd.Series) -> Estimate:
    """The explanation's fidelity over that of the better fair baseline, less 1."""
    rival = max(fidelity[OFF_MEDIAN], fidelity[FARTHEST], key=lambda each: each.value)
    return fidelity["explanation"] / rival - 1


class Faithfulness(Question):
    """Here alone, yes is the good answer."""

    name = "explanations_faithful"
    title = "Fidelity"
    claim = "the explanations beat the fair baselines"
    denial = "the explanations do not beat the fair baselines"
    measure = "fidelity over the better fair baseline's, less 1"
    asked = "latest"
    n_pooled = 0

    @property
    def _k(self) -> int:
        k, n_features = self.case.settings.k, len(self.case.features)
        return k if k < n_features else n_features // 2

    def ask(self, span: Span) -> Answer:
        case = self.case
        if case.model is None or len(case.features) < 2:
            raise TooFew("there is no model" if case.model is None else "the model has one feature")
        current = self._fidelity(case.current, span.rows)
        then = lead(self._of_reference).interval()
        now = lead(current)
        size = now.interval()
        if np.isnan(size.low):
            raise TooFew("the baselines move the score of too few rows")
        reasons = "leading reason" if self._k == 1 else f"{self._k} reasons"
        detail = (
            f"in {span}, replacing a row's {reasons} with typical values moves its score {1 + size.value:.2f} times as "
            "far as the better rule that never sees the model"
        )
        if np.isfinite(then.value):
            detail += f", and in the reference {1 + then.value:.2f} times"
        p_value = (-now).p_above_zero()
        is_lost = then.low > 0 and p_value <= span.level
        return [
            Measurement(
                span,
                (-now).interval(),
                "the explanations stopped beating the fair baselines" if is_lost else self.claim,
                detail,
                "watch" if is_lost else "none",
                "yes" if size.low > 0 else "no" if size.high <= 0 else "unclear",
                p_value,
                change="fidelity",
                estimate=size,
                evidence=pd.DataFrame({"reference": self._of_reference, "current": current}),
            )
        ]

    def results(self, answer: Answer) -> dict[str, Any]:
        rows = [(*key, value) for each in answer for key, value in each.evidence.stack().items()]
        return {"fidelity": with_limits(pd.DataFrame(rows, columns=["method", "period", "estimate"]))}

    @cached_property
    def _of_reference(self) -> pd.Series:
        return self._fidelity(self.case.reference, self.case.reference.typical)

    @cached_property
    def _typical(self) -> tuple[dict[Any, Any], pd.Series]:
        """Each feature's typical value in the reference, and its standard deviation."""
        reference = self.case.reference
        view = reference.view.take(reference.typical)
        deviations = (
            view.select_dtypes(["number", "bool"]).astype(float).std().reindex(view.columns, fill_value=1.0)
        )
        return typical_values(reference.table.take(reference.typical)), deviations

    def _fidelity(self, table: Scored, rows: np.ndarray) -> pd.Series:
        case = self.case
        most = np.clip(SEARCHED_CELLS // len(case.features), rules.FEWEST_ROWS, rules.FIDELITY_ROWS)
        rows = evenly(rows, most)
        explanations = case.explanations
        assert explanations
        importance = (
            explanations.current.importance[rows]
            if table is case.current
            else explanations.of_reference(rows)
        )
        cells = table.table.iloc[rows]
        reasons = pd.DataFrame(importance, cells.index, cells.columns)
        fill, scale = self._typical
        methods = controls(case.model, cells, reasons, fill, self._k, scale=scale, rng=case.settings.seed)
        return methods["fidelity"]
