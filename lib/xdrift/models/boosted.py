"""What XGBoost, LightGBM and CatBoost share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import numbers, with_columns
from xdrift.data.labels import as_taught
from xdrift.models import levels
from xdrift.models.adapter import TREESHAP
from xdrift.models.base import Model
from xdrift.models.exactness import Route, Shap

FEW_ROWS = 32
"""XGBoost and LightGBM explain fewer rows than this sooner than their trees can be read."""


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

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        return self._predict(self._input(table), raw).reshape(len(table), -1)

    def _routes(self) -> Sequence[Route]:
        return (self._own_shap,)

    def _own_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> list[Shap]:
        values = self._contributions(self._input(table)).reshape(len(table), -1, table.shape[1] + 1)
        return [(values[:, margin, :-1].astype(float), float(values[0, margin, -1])) for margin in margins]

    def why_no_extension(self) -> str:
        return "" if self.can_refit else "its objective needs more than labels"


class Coded(Boosted):
    """XGBoost and LightGBM read a matrix of floats. A category is its level's code, and a new level is a gap."""

    dtype: Any = np.float32
    _booster: Any
    _names: list[str] | None  # as the booster has them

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
        for j, known in coding.items():
            values[:, j] = levels.coded(table.iloc[:, j], known)
        return values

    def _training_data(self, table: pd.DataFrame, labels: Any) -> tuple[Any, Any]:
        """Rows and labels to fit on. A category has the model's levels first, and a class goes by its position."""
        coding = {
            j: list(dict.fromkeys([*known, *levels.observed(table.iloc[:, j])]))
            for j, known in self._coding(table).items()
        }
        values = self._input(table, coding)
        categories = {}
        for j, known in coding.items():
            own = levels.codes_of(table.iloc[:, j])[1].dtype  # XGBoost tells int32 levels from int64 ones
            named = pd.Index(known, own if isinstance(own, np.dtype) and own.kind in "iu" else None)
            categories[j] = pd.Categorical.from_codes(np.fmax(values[:, j], -1).astype(int), named)
        rows = (
            with_columns(pd.DataFrame(values, columns=self._names), categories)
            if self._names or coding
            else values
        )
        if self.kind == "classifier":
            labels = as_taught(labels, self.outputs, self._numbers_its_classes).astype(int)
        return rows, labels

    def _replacer(
        self, table: pd.DataFrame, fill: pd.DataFrame, raw: bool
    ) -> Callable[[np.ndarray], np.ndarray]:
        coding = self._coding(table)
        values = self._input(table, coding)
        others = self._input(fill, coding, "replacement")
        return lambda chosen: self._predict(np.where(chosen, others, values), raw).reshape(len(table), -1)

    def _routes(self) -> Sequence[Route]:
        return (self._kernel_shap, self._own_shap) if self.explainer == TREESHAP else ()

    def _kernel_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> Iterable[Shap]:
        # The library's own routine explains every margin, whichever are wanted.
        is_few = len(table) * self.n_margins < FEW_ROWS * len(margins)
        return () if is_few else self._tree_shap(self._input(table), margins)

    def _tree_shap(self, values: np.ndarray, margins: Sequence[int]) -> Iterable[Shap]:
        raise NotImplementedError
