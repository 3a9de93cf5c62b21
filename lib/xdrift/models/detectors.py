"""The detectors that xdrift scores and explains itself: Isolation Forests, and a Mahalanobis distance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, as_frame, for_estimator, unnamed
from xdrift.errors import InputError
from xdrift.forest.base import average_path_length
from xdrift.forest.encoding import Frequencies, Scaling, exact_floats, frequencies_of, known_levels
from xdrift.forest.growing import SAMPLE, SPLITS, forest_of
from xdrift.forest.oblique import ObliqueForest
from xdrift.forest.packed import as_forest, is_axis_forest
from xdrift.models import trees
from xdrift.models.adapter import EXIFFI
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator
from xdrift.models.exactness import Route, Shap
from xdrift.models.training import Weights

ORDERS = 16
"""Orders of the features that an oblique forest's sampled SHAP values try, where it has no anchor."""
SHARES = "exact shares"
FLAGGED = 0.025
"""The share of normally distributed rows that lie beyond the detector's threshold."""


class IsolationTrees(Estimator):
    """Its SHAP values explain the mean path length, so a feature that makes a row anomalous is negative.

    They are exact for an ordinary forest, and sampled for an oblique one.

    A scikit-learn forest with default sampling is refitted by `grow_forest`, which is the same learner.
    """

    explainer = EXIFFI

    def __init__(self, estimator: Any) -> None:
        self._forest = as_forest(estimator)
        super().__init__(estimator)
        self.name = SPLITS[self._forest.splits]
        self.why_no_refit = None
        for j, shares in self._forest.frequencies.items():
            self._levels[j] = known_levels(shares)

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        return self._in_units(self._forest.scores(table), raw)

    def _scores_after(
        self, table: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int], raw: bool = False
    ) -> np.ndarray:
        forest = self._forest
        others = forest.numbers(fill, what="replacement")
        return self._in_units(forest.scores_after(forest.numbers(table), order, others, ks), raw)

    def _in_units(self, scores: np.ndarray, raw: bool) -> np.ndarray:
        """The scores, or else the mean path lengths, as the one margin."""
        if raw:
            scores = -average_path_length(self._forest.max_samples_) * np.log2(-scores)
        return scores[..., None]

    def _importance(self, table: pd.DataFrame) -> np.ndarray:
        return self._forest.exiffi(self._forest.numbers(table))

    def _routes(self) -> Sequence[Route]:
        return (self._kernel_shap,) if is_axis_forest(self._forest) else ()

    def _kernel_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> Iterable[Shap]:
        return trees.shap(trees.of_isolation_forest(self.estimator), self._forest.numbers(table))

    def _training_rows(self) -> Any:
        """An oblique forest keeps only their mean. Sampled SHAP tries one order of features for each copy."""
        if not isinstance(self._forest, ObliqueForest):
            return None
        typical = self._forest.scaling.mean.tolist()
        for j, shares in self._forest.frequencies.items():
            typical[j] = shares.idxmax()
        return pd.DataFrame([typical] * ORDERS, columns=self.features)

    def _fit(self, table: pd.DataFrame, labels: np.ndarray | None, seed: int, weights: Weights) -> Any:
        if self.estimator is not self._forest and (self.keeps_class or not self._samples_as_ours()):
            return super()._fit(table, labels, seed, weights)
        # Only what this forest sees by frequency stays a category, and `grow_forest` goes by dtype.
        rows = pd.DataFrame(self._forest.numbers(table), columns=table.columns) if self.categories else table
        for j in self._forest.frequencies:
            rows.isetitem(j, table.iloc[:, j].astype("category").array)
        return forest_of(rows, self._forest.n_estimators, seed, self._forest.splits)

    def _samples_as_ours(self) -> bool:
        forest = self.estimator
        every_feature = len(forest.estimators_features_[0]) == forest.n_features_in_
        return every_feature and forest.max_samples in ("auto", SAMPLE) and not forest.bootstrap

    def _content(self) -> bytes:
        shares = [(j, each.index.tolist(), each.tolist()) for j, each in self._forest.frequencies.items()]
        arrays = (*self._forest.trees, *getattr(self._forest, "scaling", ()))
        return b"".join(each.tobytes() for each in arrays) + repr((self._forest.names, shares)).encode()


@dataclass(frozen=True, eq=False, repr=False)
class Distance:
    """A fitted Mahalanobis distance. It has the names of a scikit-learn detector, for a researcher's explainer."""

    scaling: Scaling
    precision_: np.ndarray  # of the standardised columns
    offset_: float
    frequencies: Frequencies
    feature_names_in_: list | None

    @property
    def n_features_in_(self) -> int:
        return len(self.precision_)

    def shares(self, X: Table) -> np.ndarray:
        """Each feature's part of the squared distance: d(j) times (precision @ d)(j), for the deviations d."""
        deviations = self.scaling.applied(exact_floats(for_estimator(self, X), self.frequencies))
        return deviations * (deviations @ self.precision_)

    def score_samples(self, X: Table) -> np.ndarray:
        """Minus the squared distance, so that higher is more normal."""
        return -self.shares(X).sum(axis=1)


class Mahalanobis(Model):
    """How far a row lies from the training mean, given how the columns vary together.

    Its shares add up to the squared distance. Negated, they are its SHAP values against the training mean.
    """

    kind = "detector"
    explainer = SHARES

    def __init__(self, distance: Distance) -> None:
        super().__init__(distance)
        self.name = "Mahalanobis distance"
        self.features = distance.feature_names_in_
        self.n_features = distance.n_features_in_
        for j, shares in distance.frequencies.items():
            self._levels[j] = known_levels(shares)

    @classmethod
    def fit(cls, X: Table) -> "Mahalanobis":
        """Standardise the columns, and shrink their covariance by the rule of Ledoit and Wolf (2004).

        Gaps, categories and constant columns are treated as an oblique forest treats them.
        """
        from scipy import linalg, special
        from sklearn.covariance import ledoit_wolf

        table = as_frame(X)
        frequencies = frequencies_of(table)
        values = exact_floats(table, frequencies)
        scaling = Scaling.of(values)
        varies = scaling.factor > 0
        if not varies.any():
            raise InputError(
                "No column varies in the training rows, so there is no distance to learn. Pass more rows."
            )
        # An infinite cell is a gap here, or it alone would set its column's covariance.
        standard = np.where(np.isfinite(values), scaling.applied(values), 0)[:, varies]
        covariance, _ = ledoit_wolf(standard, assume_centered=True)
        precision = np.zeros((len(varies), len(varies)))
        precision[np.ix_(varies, varies)] = linalg.pinvh(covariance)
        threshold = -float(special.chdtri(varies.sum(), FLAGGED))
        names = None if unnamed(table.columns) else table.columns.tolist()
        return cls(Distance(scaling, precision, threshold, frequencies, names))

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        return self.estimator.score_samples(table)[:, None]

    def _importance(self, table: pd.DataFrame) -> np.ndarray:
        return self.estimator.shares(table)

    def _routes(self) -> Sequence[Route]:
        return (lambda table, margins: [(-self._importance(table), 0.0)],)

    def _fit(
        self, table: pd.DataFrame, labels: np.ndarray | None, seed: int, weights: Weights
    ) -> "Mahalanobis":
        return self.fit(table)
