"""Linear models, whose SHAP values are exact points: a coefficient times a distance from the mean."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from xdrift.columns import as_frame, numbers
from xdrift.errors import InputError
from xdrift.models.adapter import AS_IN_TRAINING, POINTS
from xdrift.models.agnostic import Anchor, chunks
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator
from xdrift.models.exactness import Route, Shap


class Points(Model):
    """What a linear model shares with a pipeline that ends in one.

    The model weighs some terms. Each term comes from one column, as each one-hot part of a category does.
    A column's points are those of its terms, summed.
    """

    explainer = POINTS
    _sources: Sequence[int]  # each term's column
    _coefficients: np.ndarray  # margins by terms
    _intercepts: np.ndarray
    _means: Any = None
    _transformed: Callable[[pd.DataFrame], Any]  # what the linear model itself is given

    def _terms(self, table: pd.DataFrame) -> Iterator[Any]:
        """The numbers that the coefficients multiply, for each run of rows: floats, dense or sparse."""
        for rows in chunks(len(table), len(self._sources)):
            values = self._transformed(table.iloc[rows])
            if sparse.issparse(values):
                yield sparse.csr_array(values, dtype=float)
            elif np.isfinite(terms := numbers(as_frame(values))).all():
                yield terms
            else:
                raise InputError(
                    f"A linear model cannot take the table's gaps or infinite values. {AS_IN_TRAINING}"
                )

    def _set_anchor(self, anchor: Anchor) -> None:
        super()._set_anchor(anchor)
        self._means = sum(terms.sum(axis=0) for terms in self._terms(anchor.rows)) / len(anchor.rows)

    def _routes(self) -> Sequence[Route]:
        return (self._points,)

    def _points(self, table: pd.DataFrame, margins: Sequence[int]) -> Iterator[Shap]:
        if self._means is None:
            self._set_anchor(self._typical_rows())
        weights = [by_column(self._sources, table.shape[1], self._coefficients[margin]) for margin in margins]
        runs = [[terms @ each for each in weights] for terms in self._terms(table)]
        for margin, each, parts in zip(margins, weights, zip(*runs)):
            points = np.vstack([part.toarray() if sparse.issparse(part) else part for part in parts])
            mean_points = self._means @ each
            yield points - mean_points, float(self._intercepts[margin]) + mean_points.sum()


class Linear(Points, Estimator):
    """Its points add up to a classifier's log-odds or margin, or to a regressor's output before its link."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        coefficients = estimator.coef_
        self._coefficients = np.atleast_2d(
            coefficients.toarray() if sparse.issparse(coefficients) else coefficients
        )
        n_margins, n_terms = self._coefficients.shape
        self._sources = range(n_terms)
        self._intercepts = np.broadcast_to(np.ravel(estimator.intercept_), n_margins)
        if self.kind == "classifier":
            self.raw_method = "decision_function"
        else:
            self.outputs = list(range(n_margins))
            self.raw_method = "_linear_predictor" if hasattr(estimator, "_linear_predictor") else "predict"

    def _transformed(self, table: pd.DataFrame) -> Any:
        return self._input(table)


def by_column(sources: Any, width: int, weights: Any = 1.0) -> Any:
    """The matrix that weighs some terms, and sums each into the column among `sources` that it came from."""
    n_terms = len(sources)
    return sparse.csr_array((weights * np.ones(n_terms), sources, np.arange(n_terms + 1)), (n_terms, width))


def is_linear(estimator: Any) -> bool:
    """Whether a fitted scikit-learn estimator predicts from one line for each output."""
    family = type(estimator).__module__.split(".")[:2]
    if family[0] != "sklearn" or family[1] not in ("linear_model", "svm", "discriminant_analysis"):
        return False
    if hasattr(estimator, "support_") and len(getattr(estimator, "classes_", ())) > 2:
        return False  # a kernel machine has a line for each pair of classes
    has_line = hasattr(estimator, "coef_") and hasattr(estimator, "intercept_")
    return has_line and (is_classifier(estimator) or is_regressor(estimator))
