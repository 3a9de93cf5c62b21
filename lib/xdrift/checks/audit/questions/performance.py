"""The questions about the label: is the model worse than at its baseline, overall or in a segment, and why?"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.question import Answer, Measurement, Question, same_subject
from xdrift.checks.audit.questions.export import one_sided
from xdrift.checks.audit.scored import (
    ERROR,
    ROC_AUC,
    UNKNOWN,
    Measured,
    Predictions,
    Scored,
    TooFew,
    p_of_rise,
    where_enough,
)
from xdrift.checks.audit.windows import Part, Span
from xdrift.checks.audit.wording import number
from xdrift.drift.residual import NO_OVERLAP, residual_of
from xdrift.intervals import Estimate, Interval
from xdrift.stats.estimation import calibrator, coded, error_model, expected_roc_auc
from xdrift.stats.samples import evenly

NO_BASELINE = "its baseline has too few labels"
ONE_SIDED = "The labels there are known mostly for one class, which looks just the same."
MAY_HAVE_LEARNT = (
    "The model has either learnt from the reference, which then flatters it, or lost that much. To settle it, give "
    "a reference that it did not learn from, or the approved figure (--baseline), or add --reference-is-training."
)


class LabelledQuestion(Question):
    """A question that needs labels, which often come late."""

    needs_labels = True

    def ask(self, span: Span) -> Answer:
        if not self.case.current.has_label.any():
            raise TooFew("the current rows have no labels")
        answer = self.measured(span)
        if self.case.baseline.offset[0] <= rules.OFFSET:
            return answer
        doubt = "The model misses the reference's own labels by far, so its scores may lack an offset."
        return [each.doubted(doubt) if each.shows else each for each in answer]

    def measured(self, span: Span) -> Answer:
        raise NotImplementedError


class Performance(LabelledQuestion):
    name = "performance_declines"
    title = "Performance"
    claim = "performance fell"
    denial = "performance did not fall by the threshold"
    measure = "{}"
    is_main = True

    def measured(self, span: Span) -> Answer:
        case = self.case
        count = len(case.current.predictions)

        def test(number: int) -> Answer:
            # If these rows lack labels, that is the cause to give.
            case.current.predictions[number].quality(span)
            if number or case.baseline.approved is None:
                return losses(case, number, span, case.baseline.parts(span), count)
            figures = case.baseline.approved_figures(span)
            return [_least([loss(case, number, span, each, "the approval", count) for each in figures])]

        chance = _no_better_than_chance(case.current.main, span) if span.is_recent else []
        try:
            by_metric = where_enough(test, range(count))
        except TooFew:
            if not chance:
                raise
            return chance
        answer = [each for metric in by_metric for each in metric]
        if span.is_recent:
            answer[:2] = [_never_silent(each, case.windows.level) for each in answer[:2]]
        if len(by_metric) < count and answer[0].verdict == "no":
            answer[0] = answer[0]._replace(verdict="unclear")
        return answer + chance


def losses(case: Case, number: int, span: Span, baselines: list[Part], n_tests: float) -> Answer:
    """The loss of one metric against the model's own figure; and against the out-of-fold one, if that is flattered."""

    def against(table: Scored, how: str = "") -> Measurement:
        figures = where_enough(
            lambda part: (table.predictions[number].quality(part), part), baselines, NO_BASELINE
        )
        return _least([loss(case, number, span, figure, f"{part}{how}", n_tests) for figure, part in figures])

    own = against(case.baseline.table)
    is_found = own.shows or (span.is_recent and own.is_plain)
    unflattered = case.baseline.unflattered(is_suspected=is_found)
    if unflattered is None:
        return [own]
    honest = against(unflattered, " out of fold")
    if case.baseline.is_training:
        return [honest]
    return [
        own.doubted(MAY_HAVE_LEARNT) if is_found else own,
        honest._replace(subject=f"{own.subject} out of fold"),
    ]


def loss(case: Case, number: int, span: Span, before: Measured, baseline: str, n_tests: float) -> Measurement:
    """Its p-value allows for `n_tests` like it."""
    now = case.current.predictions[number]
    after = now.quality(span)
    limit = f"a rise of {case.threshold:.0%}" if now.metric == ERROR else f"a loss of {case.threshold:g}"
    detail = (
        f"{now.name} is {now.shown(after.estimate.value)} in {span}, and was {now.shown(before.estimate.value)} in "
        f"{baseline}; the threshold is {limit}"
    )
    size = now.worsening(before.estimate, after.estimate).interval()
    found = Measurement(
        span, size, "performance fell", detail, subject=now.name, change="loss", evidence=now.loss_name
    )
    found = found.judged(now.p_of_loss(before, after) * n_tests, case.threshold)
    return found._replace(remedy="retrain" if found.action == "act" else "look")


def _least(answer: Answer) -> Measurement:
    """A span must differ from each of its baselines."""
    return min(answer, key=lambda each: each.size.value)


def _never_silent(found: Measurement, level: float) -> Measurement:
    """A loss beyond the threshold is watched. At a single window's `level` it is sure enough to retrain for."""
    if found.shows or not found.is_plain:
        return found
    if found.p_value <= level:
        doubt = (
            "That is significant, though not at the stricter level at which pooled windows call for action."
        )
        return found._replace(action="watch", verdict="yes", remedy="retrain", doubt=doubt)
    return found.doubted(
        "That is beyond the threshold, and its 95% interval excludes 0, but it may be chance."
    )


def _no_better_than_chance(now: Predictions, span: Span) -> Answer:
    """A regressor is asked to tell the larger labels from the smaller."""
    if now.metric == ERROR:
        is_large = np.where(np.isnan(now.y), np.nan, now.y > np.nanmedian(now.y))
        now = Predictions(ROC_AUC, is_large, now.scores, now.window_size)
    auc = now.figure(span)
    if not (auc.low <= 0.5 and auc.high < rules.NO_SKILL):
        return []
    detail = f"in {span} its ROC-AUC is {auc:.2f}, and that of chance is 0.5"
    cause = "the model cannot be told from chance"
    return [Measurement(span, UNKNOWN, cause, detail, "watch", "unclear", subject="chance", change="chance")]


class Calibration(LabelledQuestion):
    name = "calibration_shifts"
    title = "Calibration"
    claim = "calibration changed"
    denial = "calibration held"
    measure = "change in predicted less observed"

    def measured(self, span: Span) -> Answer:
        case = self.case
        numbers = [place for place, each in enumerate(case.current.predictions) if place != 1]
        baselines = case.baseline.parts(span)
        return where_enough(
            lambda number: miscalibration(case, number, span, baselines, len(numbers)), numbers
        )


def miscalibration(case: Case, number: int, span: Span, baselines: list[Part], n_tests: float) -> Measurement:
    """How far predicted less observed has moved. Events are held against what the baseline's ratio leads one to expect.

    So a model with class weights, which is far off in the reference too, is judged fairly.
    """
    current = case.current.predictions[number]
    usual = case.baseline.table.predictions[number]
    now = current.means(span)
    show = current.shown_mean

    def against(baseline: Part) -> Measurement:
        then = usual.means(baseline)
        change = (now.bias.estimate - then.bias.estimate).interval()
        rises = change.value > 0
        p_value = p_of_rise(then.bias, now.bias) if rises else p_of_rise(now.bias, then.bias)
        if current.metric == ERROR:
            honest = case.baseline.unflattered() or case.baseline.table
            error = honest.main.quality(baseline).estimate.value
            margin = rules.NO_BIAS * error
            is_large = abs(change.value) >= rules.FAR_BIAS * error
        else:
            ratio = then.observed / then.predicted if then.observed and then.predicted else 1
            expected = min(now.predicted * ratio, 1)
            if max(expected, now.observed) * now.bias.weight < rules.FEWEST_EVENTS:
                raise TooFew(f"{span} expects fewer than {rules.FEWEST_EVENTS} events")
            margin = min(rules.NO_RISK, then.observed / rules.FAR_OFF)
            is_large = not expected / rules.FAR_OFF < now.observed < expected * rules.FAR_OFF
        low, high = (change.low, change.high) if rises else (-change.high, -change.low)
        found = Measurement(
            span,
            Interval(abs(change.value), low, max(high, -low)),
            f"the labels moved {'below' if rises else 'above'} the predictions{current.for_class}",
            f"the model predicts {show(now.predicted)}{current.for_class} on average where {show(now.observed)} is "
            f"observed in {span}, and {show(then.predicted)} against {show(then.observed)} in {baseline}",
            subject=f"calibration{current.for_class}",
            change="calibration",
            estimate=change,
        )
        return found.judged(2 * n_tests * p_value, margin, is_large)

    found = _least(where_enough(against, baselines, NO_BASELINE))
    if found.shows and lacks_a_class(case, span):
        return found.doubted(ONE_SIDED)
    # Events that are no longer recorded look just like events that have stopped.
    return found._replace(remedy="retrain" if found.action == "act" and now.observed else "look")


def lacks_a_class(case: Case, span: Span) -> bool:
    """Whether the labels of any of a span's windows are known mostly for one class."""
    return any(one_sided(case, each) for each in case.windows.tested if each.overlaps(span))


class Segments(LabelledQuestion):
    name = "segments_decline"
    title = "Segments"
    claim = "performance fell in one segment"
    denial = "performance did not fall by the threshold in any segment"
    measure = "largest loss in a segment"

    @staticmethod
    def applies(case: Case) -> bool:
        return not case.current.segments.empty

    def measured(self, span: Span) -> Answer:
        case = self.case
        levels = case.levels_in(span)
        answer = []
        for level, rows in levels:
            is_level = level.flags[case.baseline.table is case.current]
            for found in self._tests(rows, is_level, len(levels) / rules.SEGMENTS_SHARE):
                if found.shows and self._is_like_the_rest(found, span, ~is_level, ~level.flags[1]):
                    doubt = "But it fell in the other levels too, so none stands out."
                    found = found._replace(action="none", verdict="unclear", doubt=doubt)
                answer.append(found.about(level)._replace(span=span))
        if not answer:
            raise TooFew(f"no level has enough labels both in {span} and in the baseline")
        return answer

    def _tests(self, span: Span, is_baseline: np.ndarray, n_tests: float) -> Answer:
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
            if found.action != "act":
                found = found._replace(action="none", verdict="no", p_value=np.nan)
            answer.append(found)
        return answer

    def _is_like_the_rest(
        self, found: Measurement, span: Span, were_others: np.ndarray, are_others: np.ndarray
    ) -> bool:
        """Whether all the rows show the change, and those of the other levels at least half as much as this one."""
        in_all = same_subject(found, self._tests(span, np.ones_like(were_others), 1))
        in_rest = same_subject(found, self._tests(span.where(are_others), were_others, 1))
        return bool(in_all and in_all.shows and (not in_rest or in_rest.size.value > found.size.value / 2))


class Concept(LabelledQuestion):
    """The residual test."""

    name = "concept_drift"
    title = "The link to the label"
    claim = "the link to the label changed"
    denial = "the label follows from the features as it did"
    measure = "change in the expected label"
    asked = "latest"
    n_pooled = 1

    def measured(self, span: Span) -> Answer:
        case = self.case
        # A broken column has lost its link, which is no news.
        broken = [each.column for each in case.breaks if each.overlaps(span) and not each.matters]
        columns = [name for name in case.strongest if not case.calendar[name] and name not in broken]
        if not columns:
            raise TooFew("there is no feature, calendar columns apart")
        baseline = case.baseline.seasonal(span)[-1]
        sides = list(zip(case.tables, (baseline, span)))
        for table, part in sides:
            table.main.quality(part)  # each side needs enough labels
        samples = [
            (table, evenly(part.where(table.has_label).rows, rules.RESIDUAL_ROWS)) for table, part in sides
        ]
        test = residual_of(
            [table.view.take(rows)[columns] for table, rows in samples],
            [table.labels[rows] for table, rows in samples],
            rules.RESIDUAL_ROWS,
            case.settings.seed,
        )
        if not test.estimable:
            raise TooFew(NO_OVERLAP)
        size = test.change.interval()
        rise = max(size.value, 0)
        amount = number(rise) if case.current.metric == ERROR else f"{100 * rise:.0f} points"
        detail = f"where the residual test looked, the expected label differs by {amount} between {span} and {baseline}"
        found = Measurement(span, size, self.claim, detail, change="link")
        found = found.judged(test.p_value, case.current.main.no_bias(span), is_large=False)
        if not found.shows:
            return [found if size.high > 0 else found._replace(verdict="unclear")]
        if lacks_a_class(case, span):
            return [found.doubted(ONE_SIDED)]
        return [found._replace(verdict="yes", remedy="retrain" if found.verdict == "yes" else "look")]


class Estimated(Question):
    """Performance as the scores alone lead one to expect it."""

    name = "estimated_decline"
    title = "Estimated performance"
    claim = "the rows became harder to predict"
    denial = ""
    measure = "estimated {}"
    n_pooled = 0

    @staticmethod
    def applies(case: Case) -> bool:
        return bool(case.reference.has_label.any() or (case.model and case.model.is_probability))

    def ask(self, span: Span) -> Answer:
        case = self.case
        main = case.current.main
        baseline = case.baseline.seasonal(span)[-1]
        before = self._measured(self._reference, baseline)
        after = self._measured(case.current, span)
        detail = (
            f"without the labels, {main.metric} is put at {main.shown(after.estimate.value)} in {span}, and at "
            f"{main.shown(before.estimate.value)} in {baseline}"
        )
        found = Measurement(
            span,
            main.worsening(before.estimate, after.estimate).interval(),
            self.claim,
            detail,
            change="estimated loss",
            doubt="The estimate assumes that the link to the label holds, so it can warn, and can never clear a model.",
            evidence=after.estimate.value,
        ).judged(main.p_of_loss(before, after) / rules.MINOR_SHARE, case.threshold, is_large=False)
        return [found if found.verdict == "yes" else found._replace(action="none", verdict="unclear")]

    @cached_property
    def _reference(self) -> Scored:
        """Scores that the model learnt from are worth less than they seem. With no current labels, nothing shows it."""
        case = self.case
        unflattered = case.baseline.unflattered(is_suspected=not case.current.can_judge(case.windows.whole))
        if unflattered and not case.baseline.has_own_learner:
            raise TooFew("the model seems to have learnt from the reference, and cannot be fitted again")
        if case.baseline.offset[0] > rules.OFFSET:
            raise TooFew("the model's scores may lack an offset")
        return unflattered or case.reference

    @cached_property
    def _estimator(self) -> Callable[[Scored, np.ndarray, str], Estimate]:
        """It takes a table, positions in it, and their name."""
        case = self.case
        known = self._reference.main
        has_labels = case.reference.can_judge(case.reference.whole)
        if not has_labels and (known.metric == ERROR or not known.on_scale):
            raise TooFew("the reference has too few labels")
        if known.metric == ERROR:
            X = coded([table.view[case.strongest] for table in case.tables])
            errors = error_model(X[0], known.y, known.scores)
            return lambda table, rows, name: Estimate.mean(
                errors(X[table is case.current][rows], table.scores[rows]), name
            )
        chances = calibrator(known.y, known.scores) if has_labels else np.asarray

        def estimate(table: Scored, rows: np.ndarray, name: str) -> Estimate:
            scores = table.main.scores[rows]
            return expected_roc_auc(scores, chances(scores), name)

        return estimate

    def _measured(self, table: Scored, part: Part) -> Measured:
        rows = evenly(part.where(~np.isnan(table.scores)).rows, rules.ESTIMATED_ROWS)
        if len(rows) >= rules.FEWEST_LABELS:
            estimate = self._estimator(table, rows, part.name)
            if np.isfinite(estimate.standard_error):
                return Measured(estimate, len(rows))
        raise TooFew(f"too few rows of {part} have a score that leaves any doubt")
