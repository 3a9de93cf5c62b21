"""Do the explanations still beat the fair baselines, which name features without asking the model?"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.quality import TooFew
from xdrift.checks.audit.question import Measurement, Question
from xdrift.checks.audit.windows import Span
from xdrift.columns import typical_values
from xdrift.explain.controls import FARTHEST, OFF_MEDIAN, controls
from xdrift.intervals import Estimate
from xdrift.stats.samples import evenly

MOST_CELLS = 25_000
"""The search scores a row once for each feature and each step, so a wide table gets fewer rows."""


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
        n_features = len(self.case.features)
        return self.case.settings.k if self.case.settings.k < n_features else n_features // 2

    def ask(self, span: Span) -> list[Measurement]:
        case = self.case
        if case.model is None or case.explanations is None or len(case.features) < 2:
            raise TooFew("there is no model" if case.model is None else "the model has one feature")
        rows = self._sample(span.rows)
        current = self._fidelity(
            case.current.source.table.iloc[rows], case.explanations.current.importance[rows]
        )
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

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        return evenly(
            rows, int(np.clip(MOST_CELLS // len(self.case.features), rules.FEWEST_ROWS, rules.FIDELITY_ROWS))
        )

    @cached_property
    def _of_reference(self) -> pd.Series:
        case = self.case
        assert case.explanations
        rows = self._sample(case.typical_rows)
        return self._fidelity(case.reference.source.table.iloc[rows], case.explanations.of_reference(rows))

    @cached_property
    def _typical(self) -> tuple[dict[Any, Any], dict[Any, float]]:
        """Each feature's typical value in the reference, and its standard deviation."""
        reference = self.case.reference.source
        rows = self.case.typical_rows
        deviations = (
            reference.view.take(rows).std(numeric_only=True).reindex(reference.view.columns, fill_value=1.0)
        )
        return typical_values(reference.table.take(rows)), deviations.to_dict()

    def _fidelity(self, rows: pd.DataFrame, importance: np.ndarray) -> pd.Series:
        fill, scale = self._typical
        reasons = pd.DataFrame(importance, rows.index, rows.columns)
        table = controls(
            self.case.model, rows, reasons, fill, self._k, scale=scale, rng=self.case.settings.seed
        )
        return table["fidelity"]
