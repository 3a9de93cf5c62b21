"""What performance is held against. It comes from the reference alone, or from the user."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.rules import Settings
from xdrift.checks.audit.scored import ERROR, Measured, Scored, TooFew, scores_of
from xdrift.checks.audit.seasons import Pattern, Seasons
from xdrift.checks.audit.windows import Part, Span, Windows, sampled
from xdrift.checks.audit.wording import number
from xdrift.errors import InputError
from xdrift.intervals import BATCHES, Estimate, batch_of
from xdrift.models.training import quantile_of
from xdrift.parallel import spread
from xdrift.stats.estimation import coded, small_model


class Baseline:
    """The model's own figure on the reference, or without labels there on the first window that has enough.

    An approved figure replaces that. `columns` are those that a stand-in for an unknown learner may use.

    Attributes
    ----------
    table : Scored
        The table that has the baseline's rows.
    first_window : Span or None
        The window that serves, if the reference cannot.
    is_suspected : bool
        Whether there has been cause to ask if the model learnt from the reference.
    """

    def __init__(
        self,
        reference: Scored,
        current: Scored,
        windows: Windows,
        seasons: Seasons,
        columns: pd.Index,
        settings: Settings,
    ) -> None:
        self.reference = reference
        self.approved = settings.baseline
        has_classes = current.metric != ERROR and (reference.has_label.any() or current.has_label.any())
        if self.approved and has_classes and not 0.5 < self.approved <= 1:
            raise InputError(
                f"baseline is {self.approved:g}. Give the approved ROC-AUC, above 0.5 and at most 1."
            )
        self.is_training = self.is_suspected = settings.reference_is_training
        self.has_own_learner = bool(reference.model and reference.model.can_refit)
        self._columns = columns
        self._serves = reference.can_judge(reference.whole) and (len(columns) > 0 or not self.is_training)
        self.first_window = None if self._serves else next(filter(current.can_judge, windows.tested), None)
        # A detector learns no labels, and without features there is nothing to fit.
        is_detector = reference.model and reference.model.kind == "detector"
        self._can_be_flattered = self._serves and len(columns) > 0 and not is_detector
        self.table = current if self.first_window else reference
        rows = reference.typical
        scores = reference.scores[rows]
        y = reference.labels[rows]
        self._pattern = Pattern(seasons, np.column_stack([scores, y, np.abs(scores - y)]), rows)

    @property
    def name(self) -> str | None:
        """What ``about`` calls it."""
        if self.approved:
            return "approved"
        if self.first_window:
            return self.first_window.name
        return "reference" if self._serves else None

    def seasonal(self, span: Span) -> list[Part]:
        """The reference, the same part of its cycles, or both. A span must differ from each."""
        parts = self._pattern.baselines(span.rows)
        return [part for part, columns in parts if columns.all() or part is parts[-1][0]]

    def parts(self, span: Span) -> list[Part]:
        """The rows of `table` to hold a span against."""
        if self._serves:
            return self.seasonal(span)
        if self.first_window is None:
            raise TooFew("neither the reference nor any window has enough labels to be the baseline")
        if span.start < self.first_window.stop:
            raise TooFew(f"{self.first_window} is the baseline, since the reference cannot be")
        return [self.first_window]

    def approved_figures(self, span: Span) -> list[Measured]:
        """The approved figure, which has no noise of its own, scaled as the reference's is by the season."""
        exact = Estimate(1.0, {"approval": np.ones(3 * BATCHES)}) * self.approved
        reference = self.reference

        def quality(part: Part) -> Estimate:
            return reference.main.quality(part).estimate + 1e-12

        parts = filter(reference.can_judge, self.seasonal(span) if self._serves else ())
        figures = [Measured(exact * quality(part) / quality(reference.whole), len(part)) for part in parts]
        return figures or [Measured(exact, 1.0)]

    def unflattered(self, is_suspected: bool = False) -> Scored | None:
        """The reference scored out of fold, if the model seems to have learnt from it.

        Nothing is fitted until there is cause: until someone says that it `is_suspected`.
        """
        self.is_suspected |= is_suspected
        return self._out_of_fold if self.is_suspected and self._can_be_flattered else None

    @cached_property
    def _out_of_fold(self) -> Scored | None:
        """None if the model's own figure is nearer the out-of-fold one than the in-sample one, or worse."""
        part = Part("the reference", sampled(np.flatnonzero(self.reference.has_label)))
        fold = batch_of(len(part), rules.FOLDS)
        folds = [(part.rows[fold != each], part.rows[fold == each]) for each in range(rules.FOLDS)]
        try:
            out_of_fold = self._refitted(folds)
        except InputError:  # a fold lacks a class, or the learner needs more than rows and labels
            self.has_own_learner = False
            out_of_fold = self._refitted(folds)
        if not self.is_training:
            tables = self.reference, self._refitted([(part.rows, part.rows)]), out_of_fold
            own, flattered, honest = (each.main.figure(part).value for each in tables)
            if (own - (flattered + honest) / 2) * (1 if self.reference.metric == ERROR else -1) >= 0:
                return None
        lacks_classes = self.reference.classes and not self.has_own_learner
        return self._refitted(folds, n_outputs=None) if lacks_classes else out_of_fold

    def _refitted(self, folds: list[tuple[np.ndarray, np.ndarray]], n_outputs: int | None = 1) -> Scored:
        """The reference, with the second rows of each fold scored by a fit on the first.

        A stand-in takes a fit for each output, so it gives only the first `n_outputs`.
        """
        reference = self.reference
        model = reference.model
        outputs = np.full(reference.outputs.shape, np.nan)
        if self.has_own_learner:
            for learnt, judged in folds:
                fitted = model.refit(reference.table.iloc[learnt], reference.taught[learnt], 0)
                outputs[judged] = scores_of(fitted, reference.table.iloc[judged], reference.classes)
            return replace(reference, outputs=outputs)
        size = (model and model.tree_size) or rules.STAND_IN

        def fit_fold(number: int, _: int) -> None:
            learnt, judged = folds[number]
            X, later = coded([reference.view[self._columns].iloc[rows] for rows in folds[number]])
            for place, y in enumerate(reference.targets[:n_outputs]):
                outputs[judged, place] = small_model(X, y[learnt], size)(later)

        spread(fit_fold, len(folds), 1)
        return replace(reference, outputs=outputs, sign=1)

    @cached_property
    def offset(self) -> tuple[float, str]:
        """How far a regressor misses the reference's own labels, in their standard deviations, and a warning.

        A model that has lost an offset does that. It is 0, with no warning, unless the miss is clear.
        """
        reference = self.reference
        if (
            reference.metric != ERROR
            or not self._serves
            or (reference.model and quantile_of(reference.model))
        ):
            return 0.0, ""
        means = reference.main.means(reference.whole)
        bias = abs(means.bias.estimate)
        y = reference.labels
        deviation = np.nanstd(y) or np.inf
        if (
            bias.value < rules.SMALL_MISS * min(deviation, np.nanmean(np.abs(y)))
            or bias.p_above_zero() > rules.CLEAR
        ):
            return 0.0, ""
        return bias.value / deviation, (
            f"The model misses the reference's own labels: it predicts {number(means.predicted)} on average, where "
            f"{number(means.observed)} is observed. If it was fitted with an offset, such as an exposure, which no "
            "model keeps, log its full scores and audit those (--score)."
        )

    def note(self) -> str:
        """What the baseline was, as a sentence."""
        if self.approved:
            return (
                f"The baseline for performance is the approved {self.reference.metric} of {self.approved:g}."
            )
        if self.first_window:
            return (
                f"The baseline for performance is {self.first_window}, the first window with enough labels."
            )
        learner = "its learner" if self.has_own_learner else "a booster in place of its unknown learner"
        if self.unflattered():
            holds = "holds" if self.is_training else "seems to hold"
            return (
                f"The reference {holds} the model's training rows, which it flatters. So a loss stands only against "
                f"the figure that {learner} reaches there out of fold."
            )
        if self.is_suspected and self._can_be_flattered:
            return (
                f"The baseline for performance is the reference. Fits of {learner} show that it was held out."
            )
        return "The baseline for performance is the model's own figure on the reference."
