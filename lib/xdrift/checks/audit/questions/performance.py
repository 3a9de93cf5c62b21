"""Is the model worse than at its baseline, in its ranking or error, or in its calibration?"""

from contextlib import suppress

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.quality import (
    ERROR,
    ROC_AUC,
    Measured,
    Predictions,
    TooFew,
    p_of_rise,
    where_enough,
)
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.questions.whole_table import one_sided
from xdrift.checks.audit.scored import Scored
from xdrift.checks.audit.windows import Part, Span
from xdrift.intervals import Interval

NO_BASELINE = "its baseline has too few labels"
MAY_HAVE_LEARNT = (
    "The model has either learnt from the reference, which then flatters it, or lost that much. To settle it, give "
    "a reference that it did not learn from, or the approved figure (--baseline), or add --reference-is-training."
)


class LabelledQuestion(Question):
    """A question that needs labels, which often come late."""

    needs_labels = True

    def ask(self, span: Span) -> list[Measurement]:
        if not self.case.current.has_label.any():
            raise TooFew("the current rows have no labels")
        answer = self.measured(span)
        if self.case.baseline.offset[0] <= rules.OFFSET:
            return answer
        doubt = "The model misses the reference's own labels by far, so its scores may lack an offset."
        return [each.doubted(doubt) if each.action != "none" else each for each in answer]

    def measured(self, span: Span) -> list[Measurement]:
        raise NotImplementedError


class Performance(LabelledQuestion):
    name = "performance_declines"
    title = "Performance"
    claim = "performance fell"
    denial = "performance did not fall by the threshold"
    is_main = True

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.measure = case.current.predictions[0].loss_name

    def measured(self, span: Span) -> list[Measurement]:
        case = self.case
        count = len(case.current.predictions)

        def test(number: int) -> list[Measurement]:
            case.current.predictions[number].quality(
                span
            )  # if these rows lack labels, that is the cause to give
            if number or case.baseline.approved is None:
                return losses(case, number, span, case.baseline.parts(span), count)
            figures = case.baseline.approved_figures(span)
            return [_least([loss(case, number, span, each, "the approval", count) for each in figures])]

        chance = _no_better_than_chance(case.current.predictions[0], span) if span.is_recent else []
        try:
            by_metric = where_enough(test, range(count))
        except TooFew:
            if not chance:
                raise
            return chance
        answer = [each for metric in by_metric for each in metric]
        if span.is_recent:
            answer = [
                _never_silent(each, case.windows.level) if place < 2 else each
                for place, each in enumerate(answer)
            ]
        if len(by_metric) < count and answer[0].verdict == "no":
            answer[0] = answer[0]._replace(verdict="unclear")
        return answer + chance


def losses(case: Case, number: int, span: Span, baselines: list[Part], n_tests: float) -> list[Measurement]:
    """The loss of one metric against the model's own figure; and against the out-of-fold one, if that is flattered."""

    def against(table: Scored, how: str = "") -> Measurement:
        figures = where_enough(
            lambda part: (table.predictions[number].quality(part), part), baselines, NO_BASELINE
        )
        return _least([loss(case, number, span, figure, f"{part}{how}", n_tests) for figure, part in figures])

    own = against(case.baseline.table)
    is_found = own.action != "none" or (span.is_recent and _is_plain(own))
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
    found = found.judged(min(now.p_of_loss(before, after) * n_tests, 1.0), case.threshold)
    return found._replace(remedy="retrain" if found.action == "act" else "look")


def _least(measurements: list[Measurement]) -> Measurement:
    """A span must differ from each of its baselines."""
    return min(measurements, key=lambda each: each.size.value)


def _is_plain(found: Measurement) -> bool:
    return found.size.value > found.margin and found.size.low > 0


def _never_silent(found: Measurement, level: float) -> Measurement:
    """A loss beyond the threshold is watched. At a single window's `level` it is sure enough to retrain for."""
    if found.action != "none" or not _is_plain(found):
        return found
    if found.p_value <= level:
        doubt = (
            "That is significant, though not at the stricter level at which pooled windows call for action."
        )
        return found._replace(action="watch", verdict="yes", remedy="retrain", doubt=doubt)
    return found.doubted(
        "That is beyond the threshold, and its 95% interval excludes 0, but it may be chance."
    )


def _no_better_than_chance(now: Predictions, span: Span) -> list[Measurement]:
    """A regressor is asked to tell the larger labels from the smaller."""
    if now.metric == ERROR:
        is_large = np.where(np.isnan(now.y), np.nan, now.y > np.nanmedian(now.y))
        now = Predictions(ROC_AUC, is_large, now.scores, now.window_size)
    with suppress(TooFew):
        auc = now.quality(span).estimate.interval()
        if auc.low <= 0.5 and auc.high < rules.NO_SKILL:
            detail = f"in {span} its ROC-AUC is {auc:.2f}, and that of chance is 0.5"
            cause = "the model cannot be told from chance"
            return [
                Measurement(
                    span,
                    Interval(np.nan),
                    cause,
                    detail,
                    "watch",
                    "unclear",
                    subject="chance",
                    change="chance",
                )
            ]
    return []


class Calibration(LabelledQuestion):
    name = "calibration_shifts"
    title = "Calibration"
    claim = "calibration changed"
    denial = "calibration held"
    measure = "change in predicted less observed"

    def measured(self, span: Span) -> list[Measurement]:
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
            error = (
                (case.baseline.unflattered() or case.baseline.table)
                .predictions[0]
                .quality(baseline)
                .estimate.value
            )
            margin = rules.NO_BIAS * error
            is_large = abs(change.value) >= rules.FAR_BIAS * error
        else:
            expected = min(
                now.predicted * (then.observed / then.predicted if then.observed and then.predicted else 1), 1
            )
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
        return found.judged(min(2 * n_tests * p_value, 1.0), margin, is_large)

    found = _least(where_enough(against, baselines, NO_BASELINE))
    if found.action != "none" and lacks_a_class(case, span):
        return found.doubted("The labels there are known mostly for one class, which looks just the same.")
    # Events that are no longer recorded look just like events that have stopped.
    return found._replace(remedy="retrain" if found.action == "act" and now.observed else "look")


def lacks_a_class(case: Case, span: Span) -> bool:
    """Whether the labels of any of a span's windows are known mostly for one class."""
    return any(one_sided(case, each) for each in case.windows.tested if each.overlaps(span))
