"""Is a new model worse than the old one, on the same rows? This settles whether to ship it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.quality import ERROR, TooFew
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.questions.segments import levels_in
from xdrift.checks.audit.windows import Span
from xdrift.checks.audit.wording import number
from xdrift.data.times import as_days
from xdrift.intervals import Estimate, Interval

WORSE = "Do not ship the new model. Check its labels, its features and the rows that it learnt from."
MEASURES = ["performance", "calibration", "decision_rate"]


class AboutNewModel(Question):
    """A question that is asked once, and only if there is a new model."""

    asked = "once"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        assert case.new and case.new_current
        self.new = case.new
        self.scored = case.new_current

    @classmethod
    def applies(cls, case: Case) -> bool:
        return case.new is not None


class NewPerformance(AboutNewModel):
    """Its action is ``act`` for a model that must not be shipped, and ``watch`` while that is unclear."""

    name = "new_model_worse"
    title = "The new model's performance"
    claim = "the new model is worse"
    denial = "the new model is not worse by the threshold"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.measure = case.current.predictions[0].loss_name
        # A log may lack some scores, and both models are judged on the same rows.
        self.pairs = [
            (old, replace(new, y=np.where(np.isnan(old.scores), np.nan, old.y), _known={}))
            for old, new in zip(case.current.predictions[:2], self.scored.predictions)
        ]
        faulty = case.touched_by(
            [each for each in case.breaks if each.matters and each.change.remedy == "mend"]
        )
        sound = case.windows.whole.without(faulty)
        self.span, self.doubt = self._rows_to_judge(
            sound if case.current.can_judge(sound) else case.windows.whole
        )
        if not case.current.can_judge(sound):
            self.doubt = "Too few rows have a label and lie in no break. Judge it once more do."

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        whole = replace(self.span, level=rules.NEW_MODEL_LEVEL)
        answer = list(self._tests(whole, 1))
        if answer and answer[0].size.high < 0:
            self.denial = "the new model is better"
        if not answer:
            detail = f"{whole} has too few labels to compare the two"
            answer = [Measurement(whole, Interval(np.nan), self.claim, detail, verdict="unclear")]
        # The latest rows and each segment are judged too, since all the rows together would dilute them.
        numbers = case.windows.number_of_row
        last = numbers[whole.where(case.current.has_label).rows].max(initial=whole.last)
        latest = replace(whole.where(numbers == last), name=case.windows.all[last].name)
        levels = list(levels_in(case, whole, rules.FEWEST_LABELS))
        parts = [level.about(each, case) for level, rows in levels for each in self._tests(rows, len(levels))]
        parts += self._tests(latest, 2) if len(latest) < len(whole) else []
        answer += [
            each
            for each in parts
            if each.action == "act" or (each.size.low > 0 and each.size.value > each.margin)
        ]
        if any(each.action == "act" for each in answer):
            return [each._replace(advice=WORSE) for each in answer]
        more_rows = "These rows do not rule out a loss beyond the threshold. Judge it on more labelled rows."
        answer = [
            each if each.verdict == "no" and not self.doubt else each.doubted(self.doubt or more_rows)
            for each in answer
        ]
        unjudged: dict[str, Any] = {"cause": "the new model is not yet cleared", "change": "new model"}
        answer = [each._replace(**unjudged) if each.doubt else each for each in answer] + self._rescaled(
            whole
        )
        return [each._replace(advice=f"Do not ship the new model yet. {each.doubt}") for each in answer]

    def _rows_to_judge(self, span: Span) -> tuple[Span, str]:
        """Rows that the new model did not learn from, and the later ones if it can; or else a doubt."""
        case = self.case
        training = self.new.new_train
        if training is None:
            return (
                span,
                "It may have learnt from these rows. To rule that out, give its training rows (--new-train).",
            )
        earlier, learnt, current = (
            each.keys(with_time=False) for each in (case.sources[0], training, case.sources[1])
        )
        # Where the columns have few values, rows can be alike without being the same.
        is_learnt = np.isin(current, learnt) & ~np.isin(current, earlier)
        choices = [span.without(is_learnt, "unseen")]
        if case.days.are_dates and training.data.time is not None and training.data.time.dtype.kind == "M":
            is_earlier = case.days.after <= as_days(training.data.time).max()
            choices = [
                span.without(is_earlier, "later"),
                span.without(np.isin(current, learnt) & is_earlier, "unseen"),
            ]
        if unseen := next(filter(case.current.can_judge, choices), None):
            return unseen, ""
        return span, "It learnt from these rows, which flatters it. Judge it on later ones."

    def _tests(self, span: Span, n_tests: int) -> Iterator[Measurement]:
        """Any significant loss of performance is a no. A bias must also be larger than one that counts as none."""
        threshold = self.case.threshold
        for old, new in self.pairs:
            with suppress(TooFew):
                before, after = (each.quality(span).estimate for each in (old, new))
                loss = old.worsening(before, after)
                was, now = old.shown(before.value), old.shown(after.value)
                detail = f"in {span}, its {old.metric} is {now}, against the old model's {was}"
                found = Measurement(span, loss.interval(), self.claim, detail, change="worse model")
                yield found.judged(loss.p_above_zero() * n_tests * len(self.pairs), threshold, is_large=True)
        old, new = self.pairs[0]
        with suppress(TooFew):
            then, later = old.means(span), new.means(span)
            growth = abs(later.bias.estimate) - abs(then.bias.estimate)
            margin = (
                rules.NO_BIAS * old.quality(span).estimate.value if old.metric == ERROR else rules.NO_RISK
            )
            p_value = max(growth.p_above_zero(), abs(later.bias.estimate).p_above_zero())
            detail = (
                f"in {span}, it predicts {old.shown_mean(later.predicted)} on average and the old model "
                f"{old.shown_mean(then.predicted)}, where {old.shown_mean(later.observed)} is observed"
            )
            found = Measurement(
                span, growth.interval(), "the new model is worse calibrated", detail, change="worse model"
            )
            found = found.judged(p_value * n_tests, margin)
            if found.action == "act":
                yield found

    def _rescaled(self, span: Span) -> list[Measurement]:
        """A mean score or a share of decisions that halves or doubles would upset whatever uses it."""
        case = self.case
        old, new = (
            each.score_figures(span.rows, case.settings.cutoff) for each in (case.current, self.scored)
        )
        has_ratio = np.nanmin(case.current.scores) >= 0
        for figure, name in (("mean_score", "mean score"), ("decision_rate", "share of decisions"))[
            not has_ratio :
        ]:
            low, high = sorted([old[figure], new[figure]])
            if high >= rules.FAR_OFF * low and high > 0:
                was, now = number(old[figure]), number(new[figure])
                detail = f"in {span}, its {name} is {now}, against the old model's {was}"
                doubt = "Check that this is meant, and set the cutoff afresh."
                cause = "the new model's scores are on another scale"
                return [
                    Measurement(
                        span, Interval(np.nan), cause, detail, "watch", change="new scale", doubt=doubt
                    )
                ]
        return []

    def comparison(self) -> pd.DataFrame:
        """Both models on the rows that judge them. Their differences have paired intervals."""
        span = self.span
        cutoff = self.case.settings.cutoff
        measures: dict[str, list[Estimate]] = {}
        for name, pair in zip(["performance", "accuracy"], self.pairs):
            with suppress(TooFew):
                measures[name] = [each.quality(span).estimate for each in pair]
        with suppress(TooFew):
            measures["calibration"] = [each.means(span).bias.estimate for each in self.pairs[0]]
        if cutoff is not None:
            decisions = (each.scores[span.rows] >= cutoff for each in (self.case.current, self.scored))
            measures["decision_rate"] = [Estimate.mean(each, span.name) for each in decisions]
        rows = [
            (old.value, new.value, *vars((new - old).interval()).values()) for old, new in measures.values()
        ]
        table = pd.DataFrame(rows, list(measures), ["old", "new", "difference", "low", "high"], float)
        return table.reindex(list(dict.fromkeys([*MEASURES, *measures]))).rename_axis("measure")

    def row_figures(self) -> dict[str, Any]:
        cutoff = self.case.settings.cutoff
        columns: dict[str, Any] = {"new_score": self.scored.scores}
        if cutoff is not None:
            columns["decision_changed"] = (self.case.current.scores >= cutoff) != (
                self.scored.scores >= cutoff
            )
        return columns
