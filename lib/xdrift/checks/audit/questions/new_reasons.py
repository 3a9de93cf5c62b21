"""Whose leading reason does a new model change, and is that more than a new seed and sample would do?"""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import reasons, rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.quality import TooFew
from xdrift.checks.audit.question import Measurement
from xdrift.checks.audit.questions.new_model import AboutNewModel
from xdrift.checks.audit.reasons import Explained
from xdrift.checks.audit.windows import Span
from xdrift.checks.audit.wording import capitalised
from xdrift.checks.retraining.check import RetrainingCheck, check_retraining
from xdrift.explain.history import MOST_EXPLAINED
from xdrift.stats.samples import evenly

TAKEN_FOR_TRAINING = ". The reference was taken for the old model's training rows; --old-train gives others"
ADVICE = (
    "If you ship the new model, issue its own reasons and withdraw the old ones. In Python, xd.retrain looks for a "
    "model that is as accurate and keeps more of them."
)


class NewReasons(AboutNewModel):
    name = "explanations_change"
    title = "The new model's reasons"
    claim = "the new model's reasons differ beyond chance"
    denial = "the new model's reasons differ no more than any refit's"
    measure = "moved share beyond the shuffled history"
    check: RetrainingCheck | None = None

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        model = self.new.inputs.model
        table = self.scored.source.table
        importance, _ = reasons.importance_of(model, table, case.settings)
        reason_of, names = case.features.grouped(table.columns)
        explained = Explained.of(importance, case.settings.k).grouped(reason_of)
        told = reasons.as_columns(explained, names, reasons.is_signed(model, case.settings))
        self.rows = pd.DataFrame({"new_reasons": told["reasons"], "new_reason_1": told["reason_1"]})
        if case.explanations:
            old = case.explanations.by_reason[1]
            self.leaders = pd.DataFrame(
                {"old": old.leaders(case.features.reasons), "new": explained.leaders(names)}
            )
            is_kept = self.leaders["old"] == self.leaders["new"]
            self.rows["reason_changed"] = ~is_kept
            self.rows["reason_reversed"] = is_kept & (
                np.sign(old.leading[:, 0]) * explained.leading[:, 0] < 0
            )

    def ask(self, span: Span) -> list[Measurement]:
        if self.case.explanations is None:
            raise TooFew("the old model's reasons are not known")
        rows = self.rows.iloc[span.rows]
        detail = (
            f"{rows['reason_changed'].mean():.0%} of the rows of {span} get another leading reason, and "
            f"{rows['reason_reversed'].mean():.0%} the same one with its sign reversed"
        )
        try:
            history = self._history(span)
        except TooFew as error:
            raise TooFew(f"{str(error).rstrip('.')}. Chance apart, {detail}") from None
        evidence = history.evidence(name=self.case.features.quoted)
        cause = "the new model's reasons differ from the old one's"
        found = Measurement(
            span, history.excess, cause, detail, verdict=history.verdict, p_value=history.p_value
        )
        found = found._replace(change="new reasons", advice=ADVICE, doubt=capitalised(evidence))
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
        if not set(self.new.inputs.features) <= set(case.inputs.features):
            raise TooFew("the new model takes features that the old one does not")
        obstacle = self._obstacle()
        trainings: dict[str, Any] = {}
        for name, source in () if obstacle else zip(("train", "new_train"), self._trainings):
            trainings |= {
                name: self._named_rows(source),
                f"{name}_y": None if case.model.kind == "detector" else source.taught,
            }
        settings = case.settings
        self.check = check_retraining(
            case.model,
            self.new.inputs.model,
            self._named_rows(case.current.source).iloc[evenly(span.rows, MOST_EXPLAINED)],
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
            raise TooFew(reason.rstrip(".") + (TAKEN_FOR_TRAINING if self.new.train is None else ""))
        return self.check.history

    @property
    def _trainings(self) -> list[Source]:
        return (
            [self.new.train or self.case.inputs.reference, self.new.new_train] if self.new.new_train else []
        )

    def _obstacle(self) -> str:
        """Why the models cannot be fitted again, as a clause."""
        if not self._trainings:
            return "the new model's training rows were not given (--new-train, or new_train in Python)"
        for model in (self.case.model, self.new.inputs.model):
            if not model.can_refit:
                return f"the {model.name} cannot be fitted again: {model.why_no_refit}"
        if self.case.model.kind != "detector" and any(pd.isna(each.taught).all() for each in self._trainings):
            return "fitting the models again takes the labels of both training tables (--label, or label in Python)"
        return ""

    def _named_rows(self, source: Source) -> pd.DataFrame:
        """A table on an index by which a row that two of the tables share can be recognised."""
        sources = [self.case.current.source, *self._trainings]
        if all(each.data.time is not None for each in sources):
            return source.table.set_axis(pd.Index(source.data.time))
        if all(not each.given.checksums for each in sources):
            return source.table.set_axis(source.index[source.positions])
        return source.table

    def row_figures(self) -> dict[str, Any]:
        return self.rows.to_dict("series")  # type: ignore[return-value]

    def swaps(self) -> pd.DataFrame | None:
        """The share of the deciding window's rows that go from each leading reason to another."""
        if self.case.explanations is None:
            return None
        rows = self.leaders.iloc[self.case.windows.latest.rows]
        return (rows[rows["old"] != rows["new"]].value_counts() / len(rows)).reset_index(name="share")
