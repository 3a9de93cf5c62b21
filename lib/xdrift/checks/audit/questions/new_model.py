"""A new model beside the old one, on the same rows: is it worse, and do its reasons differ beyond chance?"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.question import Answer, Measurement, Question, strongest
from xdrift.checks.audit.reasons import explained, is_signed
from xdrift.checks.audit.scored import UNKNOWN, TooFew
from xdrift.checks.audit.windows import Span
from xdrift.checks.audit.wording import capitalised, number
from xdrift.checks.retraining.check import RetrainingCheck, check_retraining
from xdrift.data.times import as_days
from xdrift.explain.history import MOST_EXPLAINED
from xdrift.intervals import Estimate
from xdrift.stats.samples import evenly

WORSE = "Do not ship the new model. Check its labels, its features and the rows that it learnt from."
SHIP = {"none": "yes", "watch": "unclear", "act": "no"}
"""From the action of ``new_model_worse``, whatever has been accepted."""
MEASURES = ["performance", "calibration", "decision_rate"]
TAKEN_FOR_TRAINING = ". The reference was taken for the old model's training rows; --old-train gives others"
ADVICE = (
    "If you ship the new model, issue its own reasons and withdraw the old ones. In Python, xd.retrain looks for a "
    "model that is as accurate and keeps more of them."
)


class AboutNewModel(Question):
    """A question that is asked once, and only if there is a new model."""

    asked = "once"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        assert case.new
        self.new = case.new

    @staticmethod
    def applies(case: Case) -> bool:
        return case.new is not None


class NewPerformance(AboutNewModel):
    """Its action is ``act`` for a model that must not be shipped, and ``watch`` while that is unclear."""

    name = "new_model_worse"
    title = "The new model's performance"
    claim = "the new model is worse"
    denial = "the new model is not worse by the threshold"
    measure = "{}"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        # A log may lack some scores, and both models are judged on the same rows.
        self.pairs = [
            (old, replace(new, y=np.where(np.isnan(old.scores), np.nan, old.y)))
            for old, new in zip(case.current.predictions[:2], self.new.predictions)
        ]
        self.span, self.doubt = self._rows_to_judge()

    def ask(self, span: Span) -> Answer:
        case = self.case
        whole = replace(self.span, level=rules.NEW_MODEL_LEVEL)
        answer = list(self._tests(whole, 1))
        if answer and answer[0].size.high < 0:
            self.denial = "the new model is better"
        if not answer:
            detail = f"{whole} has too few labels to compare the two"
            answer = [Measurement(whole, UNKNOWN, self.claim, detail, verdict="unclear")]
        # The latest rows and each segment are judged too, since all the rows together would dilute them.
        numbers = case.windows.number_of_row
        last = numbers[whole.where(case.current.has_label).rows].max(initial=whole.first)
        latest = replace(whole.where(numbers == last), name=case.windows.names[last])
        levels = case.levels_in(whole)
        parts = [each.about(level) for level, rows in levels for each in self._tests(rows, len(levels))]
        parts += self._tests(latest, 2) if len(latest) < len(whole) else []
        answer += [each for each in parts if each.action == "act" or each.is_plain]
        if any(each.action == "act" for each in answer):
            return [each._replace(advice=WORSE) for each in answer]
        more_rows = "These rows do not rule out a loss beyond the threshold. Judge it on more labelled rows."
        for place, each in enumerate(answer):
            if self.doubt or each.verdict != "no":
                unjudged = each._replace(cause="the new model is not yet cleared", change="new model")
                answer[place] = unjudged.doubted(self.doubt or more_rows)
        answer += self._rescaled(whole)
        return [each._replace(advice=f"Do not ship the new model yet. {each.doubt}") for each in answer]

    def _rows_to_judge(self) -> tuple[Span, str]:
        """Sound rows that the new model did not learn from, and the later ones if it can; or else with a doubt."""
        case = self.case
        faulty = case.touched_by(
            [each for each in case.breaks if each.matters and each.change.remedy == "mend"]
        )
        sound = case.windows.whole.without(faulty)
        if case.current.can_judge(sound):
            return self._not_learnt(sound)
        span, _ = self._not_learnt(case.windows.whole)
        return span, "Too few rows have a label and lie in no break. Judge it once more do."

    def _not_learnt(self, span: Span) -> tuple[Span, str]:
        case = self.case
        if not case.trainings:
            return (
                span,
                "It may have learnt from these rows. To rule that out, give its training rows (--new-train).",
            )
        training = case.trainings[1]
        earlier, current, learnt = (each.keys(with_time=False) for each in (*case.tables, training))
        is_learnt = np.isin(current, learnt)
        if case.days.are_dates and training.time is not None and training.time.dtype.kind == "M":
            is_earlier = case.days.after <= as_days(training.time).max()
            choices = [span.without(is_earlier, "later"), span.without(is_learnt & is_earlier, "unseen")]
        else:  # where the columns have few values, rows can be alike without being the same
            choices = [span.without(is_learnt & ~np.isin(current, earlier), "unseen")]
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
                detail = (
                    f"in {span}, its {old.metric} is {old.shown(after.value)}, against the old model's "
                    f"{old.shown(before.value)}"
                )
                found = Measurement(span, loss.interval(), self.claim, detail, change="worse model")
                yield found.judged(loss.p_above_zero() * n_tests * len(self.pairs), threshold, is_large=True)
        old, new = self.pairs[0]
        with suppress(TooFew):
            then, later = old.means(span), new.means(span)
            growth = abs(later.bias.estimate) - abs(then.bias.estimate)
            p_value = max(growth.p_above_zero(), abs(later.bias.estimate).p_above_zero())
            detail = (
                f"in {span}, it predicts {old.shown_mean(later.predicted)} on average and the old model "
                f"{old.shown_mean(then.predicted)}, where {old.shown_mean(later.observed)} is observed"
            )
            found = Measurement(
                span, growth.interval(), "the new model is worse calibrated", detail, change="worse model"
            )
            found = found.judged(p_value * n_tests, old.no_bias(span))
            if found.action == "act":
                yield found

    def _rescaled(self, span: Span) -> Answer:
        """A mean score or a share of decisions that halves or doubles would upset whatever uses it."""
        old, new = (each.score_figures(span) for each in (self.case.current, self.new))
        names = {"mean_score": "mean score"} if np.nanmin(self.case.current.scores) >= 0 else {}
        for figure, name in (names | {"decision_rate": "share of decisions"}).items():
            low, high = sorted([old[figure], new[figure]])
            if high >= rules.FAR_OFF * low and high > 0:
                cause = "the new model's scores are on another scale"
                detail = (
                    f"in {span}, its {name} is {number(new[figure])}, against the old model's "
                    f"{number(old[figure])}"
                )
                doubt = "Check that this is meant, and set the cutoff afresh."
                return [Measurement(span, UNKNOWN, cause, detail, "watch", change="new scale", doubt=doubt)]
        return []

    def results(self, answer: Answer) -> dict[str, Any]:
        """``comparison`` has both models on the rows that judge them. Their differences have paired intervals."""
        span = self.span
        measures: dict[str, list[Estimate]] = {}
        for name, pair in zip(["performance", "accuracy"], self.pairs):
            with suppress(TooFew):
                measures[name] = [each.quality(span).estimate for each in pair]
        with suppress(TooFew):
            measures["calibration"] = [each.means(span).bias.estimate for each in self.pairs[0]]
        if self.new.cutoff is not None:
            decisions = (each.decisions[span.rows] == 1 for each in (self.case.current, self.new))
            measures["decision_rate"] = [Estimate.mean(each, span.name) for each in decisions]
        rows = [
            (old.value, new.value, *vars((new - old).interval()).values()) for old, new in measures.values()
        ]
        table = pd.DataFrame(rows, list(measures), ["old", "new", "difference", "low", "high"], float)
        table = table.reindex(list(dict.fromkeys([*MEASURES, *measures]))).rename_axis("measure")
        return {"ship": SHIP[strongest(each.action for each in answer)], "comparison": table}

    def row_figures(self) -> dict[str, Any]:
        columns = {"new_score": self.new.scores}
        if self.new.cutoff is not None:
            columns["decision_changed"] = (self.case.current.decisions == 1) != self.new.decisions
        return columns


class NewReasons(AboutNewModel):
    name = "explanations_change"
    title = "The new model's reasons"
    claim = "the new model's reasons differ beyond chance"
    denial = "the new model's reasons differ no more than any refit's"
    measure = "moved share beyond the shuffled history"
    check: RetrainingCheck | None = None
    swaps: pd.DataFrame | None = None
    """The share of the deciding window's rows that go from each leading reason to another."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.reasons = explained(self.new, case.settings).grouped(case.features)
        told = self.reasons.as_columns(is_signed(self.new.model, case.settings))
        self.rows = {"new_reasons": told["reasons"], "new_reason_1": told["reason_1"]}

    def ask(self, span: Span) -> Answer:
        case = self.case
        if case.explanations is None:
            raise TooFew("the old model's reasons are not known")
        old, new = case.explanations.by_reason[1], self.reasons
        leaders = pd.DataFrame({"old": old.leaders(), "new": new.leaders()})
        is_changed = (leaders["old"] != leaders["new"]).to_numpy()
        is_reversed = ~is_changed & (np.sign(old.leading[:, 0]) * new.leading[:, 0] < 0)
        self.rows |= {"reason_changed": is_changed, "reason_reversed": is_reversed}
        n_swaps = leaders.iloc[span.where(is_changed).rows].value_counts()
        self.swaps = (n_swaps / len(span)).reset_index(name="share")
        detail = (
            f"{is_changed[span.rows].mean():.0%} of the rows of {span} get another leading reason, and "
            f"{is_reversed[span.rows].mean():.0%} the same one with its sign reversed"
        )
        try:
            history = self._history(span)
        except TooFew as error:
            raise TooFew(f"{str(error).rstrip('.')}. Chance apart, {detail}") from None
        evidence = history.evidence(name=case.features.quoted)
        cause = "the new model's reasons differ from the old one's"
        found = Measurement(
            span,
            history.excess,
            cause,
            detail,
            "none",
            history.verdict,
            history.p_value,
            change="new reasons",
            doubt=capitalised(evidence),
            advice=ADVICE,
        )
        if history.p_value <= max(rules.NEW_MODEL_LEVEL, 1 / len(history.measures)):
            return [found._replace(action="act" if history.verdict == "yes" else "watch")]
        if history.verdict == "yes":
            found = found._replace(
                verdict="unclear", doubt=f"An audit needs p of at most {rules.NEW_MODEL_LEVEL}: {evidence}"
            )
        return [found]

    def _history(self, span: Span) -> Any:
        """The shuffled history of `check_retraining`, whose whole result is kept."""
        case = self.case
        if case.model is None:
            raise TooFew("the old model was not given")
        if not set(self.new.view) <= set(case.current.view):
            raise TooFew("the new model takes features that the old one does not")
        obstacle = self._obstacle()
        trainings: dict[str, Any] = {}
        for name, source in () if obstacle else zip(("train", "new_train"), case.trainings):
            trainings[name] = self._named_rows(source)
            trainings[f"{name}_y"] = None if case.model.kind == "detector" else source.taught
        settings = case.settings
        self.check = check_retraining(
            case.model,
            self.new.model,
            self._named_rows(case.current).iloc[evenly(span.rows, MOST_EXPLAINED)],
            **trainings,
            explainer=settings.explainer,
            k=settings.k,
            n_seeds=2,
            n_shuffles=settings.n_shuffles,
            rng=settings.seed,
        )
        if self.check.history is None:
            raise TooFew(obstacle)
        if reason := self.check.history.reason:
            is_assumed = case.trainings[0] is case.inputs.reference
            raise TooFew(reason.rstrip(".") + TAKEN_FOR_TRAINING * is_assumed)
        return self.check.history

    def _obstacle(self) -> str:
        """Why the models cannot be fitted again, as a clause."""
        case = self.case
        if not case.trainings:
            return "the new model's training rows were not given (--new-train, or new_train in Python)"
        for model in (case.model, self.new.model):
            if not model.can_refit:
                return f"the {model.name} cannot be fitted again: {model.why_no_refit}"
        if case.model.kind != "detector" and any(pd.isna(each.taught).all() for each in case.trainings):
            return "fitting the models again takes the labels of both training tables (--label, or label in Python)"
        return ""

    def _named_rows(self, source: Source) -> pd.DataFrame:
        """A table on an index by which a row that two of the tables share can be recognised."""
        sources = [self.case.current, *self.case.trainings]
        if all(each.time is not None for each in sources):
            return source.table.set_axis(pd.Index(source.time))
        if all(not each.given.checksums for each in sources):
            return source.table.set_axis(source.index[source.positions])
        return source.table

    def row_figures(self) -> dict[str, Any]:
        return self.rows

    def results(self, answer: Answer) -> dict[str, Any]:
        return {"swaps": self.swaps, "retraining": self.check}
