"""What XGBoost, LightGBM and CatBoost share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import numbers
from xdrift.data.labels import as_taught
from xdrift.models import levels
from xdrift.models.adapter import TREESHAP
from xdrift.models.agnostic import chunks, first
from xdrift.models.base import Model
from xdrift.models.exactness import Route, Shap


class Boosted(Model):
    """Its SHAP values explain a margin, such as log-odds."""

    explainer = TREESHAP
    n_margins = 1

    def _input(self, table: pd.DataFrame) -> Any:
        """`table` as the next two methods take it."""
        raise NotImplementedError

    def _predict(self, values: Any, raw: bool = False) -> np.ndarray:
        raise NotImplementedError

    def _contributions(self, values: Any) -> np.ndarray:
        """The library's own SHAP values for each margin in turn, each followed by its base value."""
        raise NotImplementedError

    def _number_outputs(self, classifies: bool) -> None:
        self.kind = "classifier" if classifies else "regressor"
        self.outputs = list(range(max(self.n_margins, 2 if classifies else 1)))

    def _picked(self, values: Any, raw: bool = False) -> np.ndarray:
        output = self._predict(values, raw).reshape(len(values), -1)
        return self._chosen(output, self.is_probability and not raw)

    def _score(self, table: pd.DataFrame) -> np.ndarray:
        return self._picked(self._input(table))

    def _raw(self, table: pd.DataFrame) -> np.ndarray:
        return self._picked(self._input(table), raw=True)

    def _routes(self) -> Sequence[Route]:
        return (self._own_shap,)

    def _own_shap(self, table: pd.DataFrame) -> Shap | None:
        by_margin = self._contributions(self._input(table)).reshape(len(table), -1, table.shape[1] + 1)
        values = self._chosen(by_margin)
        return values[:, :-1], values[0, -1]

    def why_no_extension(self) -> str:
        return "" if self.can_refit else "its objective needs more than labels"


class Coded(Boosted):
    """XGBoost and LightGBM read a matrix of floats. A category is its level's code, and a new level is a gap."""

    dtype: Any = np.float32
    _booster: Any
    _names: list[str] | None  # as the booster has them
    _missing = np.nan

    def _coding(self, table: pd.DataFrame) -> dict[int, list[Any]]:
        """The levels in the order of their codes, by the position of their column."""
        raise NotImplementedError

    def _input(
        self, table: pd.DataFrame, coding: dict[int, list[Any]] | None = None, what: str = "X"
    ) -> np.ndarray:
        coding = self._coding(table) if coding is None else coding
        if not coding:
            return numbers(table, self.dtype, what=what)
        values = np.empty(table.shape, self.dtype, order="F")
        plain = [j for j in range(table.shape[1]) if j not in coding]
        values[:, plain] = numbers(table.take(plain, axis="columns"), self.dtype, what=what)
        for j, (_, column) in enumerate(table.items()):
            if j in coding:
                values[:, j] = levels.coded(column, coding[j])
        return values

    def _training_data(self, table: pd.DataFrame, labels: Any) -> tuple[Any, Any]:
        """Rows and labels to fit on. A category has the model's levels first, and a class goes by its position."""
        coding = {
            j: list(dict.fromkeys([*known, *levels.observed(table.iloc[:, j])]))
            for j, known in self._coding(table).items()
        }
        rows: Any = self._input(table, coding)
        if self._names or coding:
            rows = pd.DataFrame(rows, columns=self._names)
        for j, known in coding.items():
            own = levels.codes_of(table.iloc[:, j])[1].dtype  # XGBoost tells int32 levels from int64 ones
            named = pd.Index(known, own if isinstance(own, np.dtype) and own.kind in "iu" else None)
            rows.isetitem(j, pd.Categorical.from_codes(rows.iloc[:, j].fillna(-1).astype(int), named))
        if self.kind == "classifier":
            labels = as_taught(labels, self.outputs, self._numbers_its_classes).astype(int)
        return rows, labels

    def _scores_after(
        self, table: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int]
    ) -> np.ndarray:
        coding = self._coding(table)
        scores = np.empty((len(table), len(ks)))
        others = self._input(fill, coding, "replacement")
        for rows in chunks(*table.shape):
            values = self._input(table.iloc[rows], coding)
            other = others if len(fill) == 1 else others[rows]
            for column, k in enumerate(ks):
                changed = np.where(first(order[rows], k, values.shape), other, values) if k else values
                scores[rows, column] = self._picked(changed)
        return scores

    def _routes(self) -> Sequence[Route]:
        return (self._kernel_shap, self._own_shap) if self.explainer == TREESHAP else ()

    def _kernel_shap(self, table: pd.DataFrame) -> Shap | None:
        return self._tree_shap(self._booster, self._input(table), self.n_margins, self._missing)
