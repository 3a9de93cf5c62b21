"""PyOD's outlier detectors."""

from typing import Any

import numpy as np

from xdrift.columns import numbers
from xdrift.errors import InputError
from xdrift.models.adapter import AS_IN_TRAINING, not_fitted
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator

WITHOUT_MEMORY = ("COF", "LMDD", "LOCI", "SOD", "SOS")
"""Detectors whose ``decision_function`` compares the rows that it is given with one another, and with no others."""


class PyOD(Estimator):
    """The score is minus ``decision_function``, so that higher is more normal, as for every detector."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        self.method = "decision_function"
        self.kind = "detector"
        self.outputs = [0]
        self.is_probability = False

    def _applied(self, values: Any, n_rows: int, raw: bool = False) -> np.ndarray:
        return -super()._applied(values, n_rows)

    def _input(self, table: Any) -> Any:
        return numbers(table)


class Tails(PyOD):
    """ECOD and COPOD, with each row scored as PyOD scores it alone.

    PyOD ranks a row among the training rows and all the others that are scored with it. Rows that have
    drifted together would then make one another look normal.
    """

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        rows = np.asarray(estimator.X_train, float)
        self.n_features = rows.shape[1]
        self._sorted = np.sort(rows.T, axis=1)
        self._mean = rows.mean(axis=0)
        self._squares = ((rows - self._mean) ** 2).sum(axis=0)
        self._cubes = ((rows - self._mean) ** 3).sum(axis=0)

    def _training_rows(self) -> np.ndarray:
        return self.estimator.X_train

    def _applied(self, values: Any, n_rows: int, raw: bool = False) -> np.ndarray:
        rows = np.asarray(values, float)
        if not np.isfinite(rows).all():
            raise InputError(f"The {self.name} cannot take gaps or infinite values. {AS_IN_TRAINING}")
        return -sum((self._surprise(rows[:, j], j) for j in range(rows.shape[1])), np.zeros(n_rows))[:, None]

    def _surprise(self, values: np.ndarray, j: int) -> np.ndarray:
        """One column's part of the score: how far into a tail each value lies, as minus a log-probability."""
        train = self._sorted[j]
        n = len(train) + 1
        left = -np.log((np.searchsorted(train, values, "right") + 1) / n)
        right = -np.log((n - np.searchsorted(train, values, "left")) / n)
        either = np.maximum(left, right) if _is_a(self.estimator, "ECOD") else (left + right) / 2
        # The third moment of the training values with this one added says which way they are skewed.
        distance = values - self._mean[j]
        skew = self._cubes[j] + distance**3 * (n - 1) * (n - 2) / n**2 - 3 * distance * self._squares[j] / n
        skewed = np.where(skew <= 0, left, 0) + np.where(skew >= 0, right, 0)
        return np.maximum(skewed, either)


def wrap(estimator: Any) -> Model:
    if not hasattr(estimator, "decision_scores_"):
        raise not_fitted(estimator)
    if _is_a(estimator, *WITHOUT_MEMORY):
        raise InputError(
            f"PyOD's {type(estimator).__name__} compares new rows with one another, and not with its training "
            "rows, so a row has no score of its own. Use a detector that does, such as KNN or LOF."
        )
    return Tails(estimator) if _is_a(estimator, "ECOD", "COPOD") else PyOD(estimator)


def _is_a(estimator: Any, *names: str) -> bool:
    return any(ancestor.__name__ in names for ancestor in type(estimator).__mro__)
