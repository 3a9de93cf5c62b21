"""Whose leading reason does a new model change, and is that more than a new seed and sample would do?"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit import reasons
from xdrift.checks.audit.exhibits import MOST_FEATURES, Exhibit, cells
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.question import Answer, Findings, Signal
from xdrift.checks.audit.questions.new_model import LEVEL, AboutNewModel
from xdrift.checks.audit.reasons import Explained
from xdrift.checks.audit.windows import Span
from xdrift.checks.retraining.check import RetrainingCheck, check_retraining
from xdrift.explain.history import MOST_EXPLAINED, MOST_FITTED
from xdrift.stats.samples import evenly

TAKEN_FOR_TRAINING = "The reference was taken for the old model's training rows; --old-train gives others."
NO_REASON = "(none)"
ADVICE = (
    "If you ship the new model, issue its own reasons and withdraw the old ones. In Python, xd.retrain looks for a "
    "model that is as accurate and keeps more of them."
)


class Leading(NamedTuple):
    """Each row's leading reason, and its sign."""

    names: np.ndarray
    signs: np.ndarray

    @classmethod
    def of(cls, rows: Explained, reason_names: Any) -> "Leading":
        names = np.array([*map(str, reason_names), NO_REASON], object)
        return cls(
            names[np.where(rows.leading[:, 0] == 0, -1, rows.order[:, 0])], np.sign(rows.leading[:, 0])
        )


class NewReasons(AboutNewModel):
    name = "explanations_change"
    title = "The new model's reasons"
    asks = "Did the retrain change the reasons beyond chance?"
    measure = "moved share beyond the shuffled history"

    @cached_property
    def _rows(self) -> pd.DataFrame:
        context = self.context
        model = self._new.reader.model
        table = self._new.current.table
        with context.bar("Explaining rows with the new model", len(table)) as bar:
            importance, _ = reasons.importance_of(model, context.explainer, table, bar.update)
        reason_of, names = context.features.grouped(table.columns)
        explained = Explained.of(importance, context.k).grouped(reason_of)
        told = reasons.as_columns(explained, names, context.is_signed(model))
        rows = pd.DataFrame({"new_reasons": told["reasons"], "new_reason_1": told["reason_1"]})
        if not context.has_explanations:
            return rows
        old = Leading.of(context.by_reason[1], context.features.reasons)
        new = Leading.of(explained, names)
        is_reversed = (old.names == new.names) & (old.signs * new.signs < 0)
        return rows.assign(
            old=old.names, new=new.names, reason_changed=old.names != new.names, reason_reversed=is_reversed
        )

    def answer(self, span: Span) -> Answer:
        if not self.context.has_explanations:
            return self.unchecked(span, "the old model's reasons are not known")
        rows = self._rows.iloc[span.rows]
        changed = rows["reason_changed"].mean()
        reversed_share = rows["reason_reversed"].mean()
        counted = (
            f"The new model keeps the leading reason but reverses its sign for {reversed_share:.0%} of the rows of "
            f"{span}. It gives {changed:.0%} of them another leading reason."
        )
        check, obstacle = self._check(span)
        if obstacle or check is None or check.history is None:
            sentence = (
                f"{counted} Whether that is beyond chance could not be checked: {obstacle.rstrip('.')}."
            )
            return Answer(span, sentence, evidence=check, is_checked=False)
        history = check.history
        is_significant = history.p_value <= max(LEVEL, 1 / len(history.measures))
        is_found = is_significant and history.verdict == "yes"
        sentence = f"{counted} {history.sentence(name=self.context.features.quoted)}"
        verdict = history.verdict
        if verdict == "yes" and not is_found:
            verdict = "unclear"
            sentence = (
                f"{counted} There is not enough evidence that this is beyond chance, since an audit needs p of at most "
                f"{LEVEL}: {history.evidence(name=self.context.features.quoted)}"
            )
        action: Any = "act" if is_found else "watch" if is_significant else "none"
        cause = "the new model's reasons differ from the old one's"
        signal = Signal(
            history.excess, history.p_value, action, cause, change="new reasons", remedy="look", advice=ADVICE
        )
        return Answer(span, sentence, verdict, history.excess, [signal], check)

    def _check(self, span: Span) -> tuple[RetrainingCheck | None, str]:
        """`check_retraining` on the span, and why it could not test against chance, if it could not."""
        context = self.context
        new = self._new
        if context.model is None:
            return None, "the old model was not given"
        if not set(new.reader.features) <= set(context.reader.features):
            return None, "the new model takes features that the old one does not"
        trainings, obstacle = self._trainings()
        recent = self._named_rows(context.current).iloc[evenly(span.rows, MOST_EXPLAINED)]
        check = check_retraining(
            context.model,
            new.reader.model,
            recent,
            **trainings,
            explainer=context.explainer,
            k=context.k,
            n_seeds=2,
            n_shuffles=new.n_shuffles,
            rng=context.seed,
        )
        if not obstacle and check.history and check.history.reason:
            obstacle = check.history.reason
            if new.train is None:
                obstacle = f"{obstacle.rstrip('.')}. {TAKEN_FOR_TRAINING}"
        return check, obstacle

    def _trainings(self) -> tuple[dict[str, Any], str]:
        """The arguments that give `check_retraining` its shuffled history, or why there are none."""
        context = self.context
        new = self._new
        if new.new_train is None:
            return {}, "the new model's training rows were not given (--new-train, or new_train in Python)"
        for model in (context.reader.model, new.reader.model):
            if not model.can_refit:
                return {}, f"the {model.name} cannot be fitted again: {model.why_no_refit}"
        sources = {"train": new.train or context.reference, "new_train": new.new_train}
        arguments: dict[str, Any] = {}
        for name, source in sources.items():
            y = context.reader.for_refit(source)
            if context.reader.model.kind != "detector" and (y is None or pd.isna(y).all()):
                return (
                    {},
                    "fitting the models again takes the labels of both training tables (--label, or label in Python)",
                )
            arguments |= {name: self._named_rows(source), f"{name}_y": y}
        return arguments, ""

    def _named_rows(self, source: Source) -> pd.DataFrame:
        """A table on an index by which a row that two of the tables share can be recognised."""
        new = self._new
        sources = [
            self.context.current,
            *([new.train or self.context.reference, new.new_train] if new.new_train else []),
        ]
        if all(each.data.time is not None for each in sources):
            return source.table.set_axis(pd.Index(source.data.time))
        if all(not each.given.checksums for each in sources):
            return source.table.set_axis(source.index[source.positions])
        return source.table

    def row_figures(self) -> dict[str, Any]:
        return dict(self._rows.drop(columns=["old", "new"], errors="ignore").items())  # type: ignore[arg-type]

    def _swaps(self, span: Span) -> pd.DataFrame | None:
        if not self.context.has_explanations:
            return None
        rows = self._rows.iloc[span.rows]
        return (rows.loc[rows["reason_changed"], ["old", "new"]].value_counts() / len(rows)).reset_index(
            name="share"
        )

    def tables(self, findings: Findings) -> dict[str, Any]:
        return {"swaps": self._swaps(findings.final.span), "retraining": findings.final.evidence}

    def exhibits(self, findings: Findings, windows: pd.DataFrame) -> list[Exhibit]:
        swaps = self._swaps(findings.final.span)
        if swaps is None or swaps.empty:
            return []
        swaps = swaps.head(MOST_FEATURES)
        name = self.context.features.name
        columns = {
            "Old leading reason": list(map(name, swaps["old"])),
            "New leading reason": list(map(name, swaps["new"])),
            "Rows": cells(swaps["share"], ".1%"),
        }
        note = "rows.csv marks each such row. Any retrain changes some reasons, through its seed and its sample alone."
        check = findings.final.evidence
        if check is not None and np.isfinite(kept := check.table["estimate"]["ratio"]):
            note += f" Under the new model, the old reasons keep {kept:.0%} of the fidelity of its own."
        return [
            Exhibit(
                f"The commonest swaps in {findings.final.span}", columns, note, words=["New leading reason"]
            )
        ]

    def samples(self) -> list[str]:
        if self._new.new_train is None:
            return []
        return [
            f"The shuffled history explains up to {MOST_EXPLAINED:,} rows, and fits up to {MOST_FITTED:,}."
        ]
