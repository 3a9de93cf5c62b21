"""The link from the features to the label: whether it has changed, and what performance would be if it held."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.quality import ERROR, Measured, TooFew
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.questions.performance import LabelledQuestion, lacks_a_class
from xdrift.checks.audit.scored import Scored
from xdrift.checks.audit.windows import Part, Span
from xdrift.checks.audit.wording import number
from xdrift.drift.residual import NO_OVERLAP, residual_of
from xdrift.intervals import Estimate
from xdrift.stats.estimation import calibrator, coded, error_model, expected_roc_auc
from xdrift.stats.samples import evenly


class Concept(LabelledQuestion):
    """The residual test."""

    name = "concept_drift"
    title = "The link to the label"
    claim = "the link to the label changed"
    denial = "the label follows from the features as it did"
    measure = "change in the expected label"
    asked = "latest"
    n_pooled = 1

    def measured(self, span: Span) -> list[Measurement]:
        case = self.case
        # A broken column has lost its link, which is no news.
        broken = [each.column for each in case.breaks if each.overlaps(span) and not each.matters]
        columns = [name for name in case.strongest if not case.calendar[name] and name not in broken]
        if not columns:
            raise TooFew("there is no feature, calendar columns apart")
        parts = case.baseline.seasonal(span)[-1], span
        tables = case.reference, case.current
        error = [table.predictions[0].quality(part) for table, part in zip(tables, parts)][-1].estimate.value
        rows = [
            evenly(part.where(table.has_label).rows, rules.RESIDUAL_ROWS)
            for table, part in zip(tables, parts)
        ]
        test = residual_of(
            [table.source.view.take(each)[columns] for table, each in zip(tables, rows)],
            [table.targets[each, 0] for table, each in zip(tables, rows)],
            rules.RESIDUAL_ROWS,
            case.settings.seed,
        )
        if not test.estimable:
            raise TooFew(NO_OVERLAP)
        size = test.change.interval()
        is_number = case.current.metric == ERROR
        amount = number(max(size.value, 0)) if is_number else f"{100 * max(size.value, 0):.0f} points"
        detail = f"where the residual test looked, the expected label differs by {amount} between {span} and {parts[0]}"
        found = Measurement(span, size, self.claim, detail, change="link")
        found = found.judged(
            test.p_value, rules.NO_BIAS * error if is_number else rules.NO_RISK, is_large=False
        )
        if found.action == "none":
            return [found if size.high > 0 else found._replace(verdict="unclear")]
        if lacks_a_class(case, span):
            return [
                found.doubted("The labels there are known mostly for one class, which looks just the same.")
            ]
        return [found._replace(verdict="yes", remedy="retrain" if found.verdict == "yes" else "look")]


class Estimated(Question):
    """Performance as the scores alone lead one to expect it."""

    name = "estimated_decline"
    title = "Estimated performance"
    claim = "the rows became harder to predict"
    denial = ""
    n_pooled = 0

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.measure = f"estimated {case.current.predictions[0].loss_name}"
        self._of_reference: dict[object, Measured] = {}

    @classmethod
    def applies(cls, case: Case) -> bool:
        return bool(case.reference.has_label.any() or (case.model is not None and case.model.is_probability))

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        main = case.current.predictions[0]
        baseline = case.baseline.seasonal(span)[-1]
        if baseline.key not in self._of_reference:
            self._of_reference[baseline.key] = self._measured(self._reference, baseline)
        before = self._of_reference[baseline.key]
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
        known = self._reference.predictions[0]
        has_labels = case.reference.can_judge(case.reference.everything())
        if not has_labels and (known.metric == ERROR or not known.on_scale):
            raise TooFew("the reference has too few labels")
        if known.metric == ERROR:
            before, after = coded([source.view[case.strongest] for source in case.sources])
            expected_error = error_model(before, known.y, known.scores)
            return lambda table, rows, name: Estimate.mean(
                expected_error((after if table is case.current else before)[rows], table.scores[rows]), name
            )
        chance = calibrator(known.y, known.scores) if has_labels else np.asarray

        def estimate(table: Scored, rows: np.ndarray, name: str) -> Estimate:
            scores = table.predictions[0].scores[rows]
            return expected_roc_auc(scores, chance(scores), name)

        return estimate

    def _measured(self, table: Scored, part: Part) -> Measured:
        rows = evenly(part.where(~np.isnan(table.scores)).rows, rules.ESTIMATED_ROWS)
        estimate = (
            self._estimator(table, rows, part.name) if len(rows) >= rules.FEWEST_LABELS else Estimate(np.nan)
        )
        if not np.isfinite(estimate.standard_error):
            raise TooFew(f"too few rows of {part} have a score that leaves any doubt")
        return Measured(estimate, len(rows))
