"""Anything with the methods of a scikit-learn estimator, whichever library it comes from, or a plain function."""

from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from xdrift.columns import plain_types, unnamed
from xdrift.errors import InputError
from xdrift.models.adapter import AS_IN_TRAINING, OWN_REFIT, failing
from xdrift.models.base import Model
from xdrift.models.levels import as_given
from xdrift.models.training import Weights

METHODS = ("score_samples", "predict_proba", "decision_function", "predict")
OF_NUMBERS = ("sklearn", "pyod", "xdrift")
"""Packages whose estimators take numbers. Any other gets its columns with the types that they came with."""


class Estimator(Model):
    """Scored by the first of `METHODS` that it has, and refitted through ``sklearn.base.clone``."""

    raw_method = ""  # the one whose output SHAP values add up to, if that is not the score

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        method = self.method_of(estimator)
        if method is None:
            raise InputError(
                f"model is a {self.name}, which cannot score rows. Pass a fitted estimator or a function of a table."
            )
        self.method = method
        names = getattr(estimator, "feature_names_in_", None)
        self._names = None if names is None else list(names)
        self.features = self._names
        self.n_features = getattr(estimator, "n_features_in_", None)
        self._takes_numbers = type(estimator).__module__.partition(".")[0] in OF_NUMBERS
        classes = list(getattr(estimator, "classes_", ()))  # CatBoost's regressor has an empty list
        if method == "score_samples":
            self.kind = "detector"
        elif classes or method == "predict_proba":
            if classes and np.ndim(classes[0]):
                raise InputError(
                    f"The {self.name} classifies several targets at once. Pass a function that returns one "
                    "number a row, such as the probability of one class."
                )
            self.kind = "classifier"
            self.is_probability = method == "predict_proba"
            self.outputs = np.asarray(estimator.classes_).tolist() if classes else [0, 1]
        if not (hasattr(estimator, "get_params") and hasattr(estimator, "fit")):
            self.why_no_refit = f"it has no get_params and fit. {OWN_REFIT}"

    @staticmethod
    def method_of(estimator: Any) -> str | None:
        """The name of the method that scores rows."""
        return next((name for name in METHODS if hasattr(estimator, name)), None)

    def _input(self, table: pd.DataFrame) -> Any:
        """`table` as the estimator was given it in training: an array, if it was fitted on one."""
        return self._as_fitted(as_given(table) if self.categories else table)

    def _as_fitted(self, table: pd.DataFrame) -> Any:
        if self._names is not None:
            is_named = table.columns.tolist() == self._names
            return table if is_named else table.set_axis(self._names, axis="columns")
        if self.n_features or isinstance(table.columns, pd.RangeIndex):
            return (table if self._takes_numbers else plain_types(table)).to_numpy()
        return table

    def _applied(self, values: Any, n_rows: int, raw: bool = False) -> np.ndarray:
        """`_scores`, for `values` that are already as the estimator takes them."""
        method = self.raw_method if raw and self.raw_method else self.method
        with failing(f"The {self.name} could not score the table", AS_IN_TRAINING):
            output = np.asarray(getattr(self.estimator, method)(values))
        if self.kind == "classifier" and method == "predict":
            return output.reshape(n_rows, 1) == self.outputs
        return output if output.shape == (n_rows, len(self.outputs)) else _one_a_row(output, n_rows)

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        return self._applied(self._input(table), len(table), raw)

    def _fit(self, table: pd.DataFrame, labels: np.ndarray | None, seed: int, weights: Weights) -> Any:
        return self._fitted(self.unfitted(seed), table, labels, weights)

    def _fitted(self, fresh: Any, table: pd.DataFrame, labels: np.ndarray | None, weights: Weights) -> Any:
        taught = () if self.kind == "detector" else (labels,)
        fresh.fit(self._input(table), *taught, **self._fit_arguments(weights))
        return fresh


class Function(Model):
    """It is handed a DataFrame, or an array if that is what the caller passed."""

    why_no_refit = f"it is a function. {OWN_REFIT}"
    _takes_numbers = False

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.name = "function"

    def _content(self) -> bytes:
        return cloudpickle.dumps(self.estimator)

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        # A column that the function adds to its argument must not appear in the user's table.
        rows = as_given(table).copy(deep=False)
        return _one_a_row(self.estimator(rows.to_numpy() if unnamed(rows.columns) else rows), len(table))


def _one_a_row(output: Any, n_rows: int) -> np.ndarray:
    """A model's output as one column. Of two columns, as of two classes, the second counts."""
    try:
        scores = np.asarray(output, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "The model's output is not numeric. Pass a function that returns one number a row."
        ) from None
    if scores.shape not in ((n_rows,), (n_rows, 1), (n_rows, 2)):
        raise InputError(
            f"The model gave scores of shape {scores.shape} for {n_rows:,} rows. Pass a function that "
            "returns one number a row, such as the probability of one class."
        )
    return scores[:, None] if scores.ndim == 1 else scores[:, -1:]
