"""scikit-learn's estimators, and further trees for its boosting.

Its linear models, pipelines, wrappers and files have modules of their own.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from xdrift import models
from xdrift.columns import numbers
from xdrift.data.kinds import Kind
from xdrift.errors import InputError
from xdrift.models import trees
from xdrift.models.adapter import TREESHAP, not_fitted
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator
from xdrift.models.exactness import Route, Shap
from xdrift.models.levels import as_given
from xdrift.models.linear import Linear, is_linear
from xdrift.models.pipeline import piped
from xdrift.models.training import LEAF_ROWS, Growth, Weights
from xdrift.models.wrappers import Combined, members_of, stand_in


class Sklearn(Estimator):
    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        if self.kind == "regressor" and self.method == "predict":
            self.outputs = list(range(_n_targets(estimator)))

    def _training_rows(self) -> np.ndarray | None:
        rows = getattr(self.estimator, "_fit_X", None)  # a model of neighbours keeps them
        return rows if isinstance(rows, np.ndarray) else None


class Trees(Sklearn):
    """A tree or a forest. SHAP values add up to its probability, or to its prediction."""

    explainer = TREESHAP

    def _routes(self) -> Sequence[Route]:
        return (self._kernel_shap,)

    def _kernel_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> Iterator[Shap]:
        members = getattr(self.estimator, "estimators_", [self.estimator])
        values = numbers(table, np.float32)
        for margin in margins:  # a node has a value for each class or for each target, and never for both
            leaves = [each.tree_.value.reshape(each.tree_.node_count, -1)[:, margin] for each in members]
            yield from trees.shap(trees.of_scikit_learn(members, leaves, 1 / len(members)), values)


class Boosting(Trees):
    """Gradient boosting. SHAP values add up to its log-odds, or to a regressor's output before its link."""

    _ORDER: Literal["C", "F"] = "C"  # of the margins in memory, as its fit needs them

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        self.raw_method = "decision_function" if self.kind == "classifier" else "predict"

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        scores = super()._scores(table, raw)
        return np.log(scores) if raw and self.estimator.loss in ("poisson", "gamma") else scores

    def _kernel_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> Iterator[Shap]:
        own = self.estimator
        if not (own.init == "zero" or type(own.init_).__module__ == "sklearn.dummy"):
            return  # it starts from another model's prediction
        values = numbers(table, np.float32)
        start = own._raw_predict_init(np.zeros((1, own.n_features_in_), np.float32))[0]
        for margin in margins:
            members = own.estimators_[:, margin]
            leaves = [each.tree_.value.ravel() for each in members]
            yield from trees.shap(
                trees.of_scikit_learn(members, leaves, own.learning_rate), values, start[margin]
            )

    def why_no_extension(self) -> str:
        return ""

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        own = self.estimator
        changed: dict[str, Any] = {"max_features": None, "n_iter_no_change": None}
        if isinstance(own.min_samples_leaf, int):  # a float is a share of the rows
            changed["min_samples_leaf"] = max(own.min_samples_leaf, LEAF_ROWS)
        estimator = deepcopy(own)
        # It reads its length from this setting, which must therefore follow its trees.
        estimator.n_estimators = own.n_estimators_ + growth.n_trees
        self._warm_start(estimator, table, labels, growth, weights, changed)
        for tree in estimator.estimators_[own.n_estimators_ :].flat:  # it has one rate for all its trees
            tree.tree_.value[:] *= growth.rate / own.learning_rate
        return estimator

    def _warm_start(
        self,
        estimator: Any,
        table: pd.DataFrame,
        labels: np.ndarray,
        growth: Growth,
        weights: Weights,
        changed: dict[str, Any],
    ) -> None:
        """Fit a copy's further trees, with the `changed` settings for this one fit.

        The rows may be blanked, or binned afresh, so the old model's margins stand in for a walk of its trees.
        """
        margins = self.all_scores(table, raw=True)
        depth, *_ = growth.restrained(estimator.max_depth)
        changed |= {
            "warm_start": True,
            "max_depth": depth,
            "random_state": growth.seed,
            "learning_rate": growth.rate,
        }
        own = {name: getattr(estimator, name) for name in changed}
        estimator._raw_predict = lambda *_, **__: np.array(margins, order=self._ORDER)
        estimator.set_params(**changed).fit(growth.blanked(self._input(table)), labels, sample_weight=weights)
        estimator.set_params(**own)
        del estimator._raw_predict

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        estimator = deepcopy(self.estimator)
        for tree in estimator.estimators_.flat:
            tree.tree_.value[:] *= scale
        for tree, shift in zip(estimator.estimators_[0], shifts):
            tree.tree_.value[:] += shift / estimator.learning_rate
        return estimator


class Histograms(Boosting):
    """Histogram boosting, which may take categories."""

    _ORDER = "F"

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        self._flags = estimator.is_categorical_
        if self._flags is not None:
            self._takes_numbers = False  # its encoder must see each category as it came
            encoder = estimator._preprocessor.named_transformers_["encoder"]
            for j, known in zip(np.flatnonzero(self._flags).tolist(), encoder.categories_):
                self._levels[j] = pd.Series(known).dropna().tolist()

    def _column_types(self, width: int) -> dict[int, Kind]:
        return {j: "number" for j in range(width) if self._flags is None or not self._flags[j]}

    def _input(self, table: pd.DataFrame) -> Any:
        if self._names is None and self._flags is not None:  # an array would lose the columns' types
            return as_given(table).set_axis(range(table.shape[1]), axis="columns")
        return super()._input(table)

    def _kernel_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> Iterator[Shap]:
        """Its trees see the categories first, as codes, and a level that it never saw as a gap."""
        own = self.estimator
        columns = (
            np.arange(table.shape[1]) if self._flags is None else np.argsort(~self._flags, kind="stable")
        )
        values = own._preprocess_X(self._input(table), reset=False)[:, np.argsort(columns)]
        for margin in margins:
            ensemble = trees.of_histograms([stage[margin] for stage in own._predictors], columns)
            yield from trees.shap(ensemble, values, own._baseline_prediction.flat[margin])

    def unfitted(self, seed: int) -> Any:
        fresh = super().unfitted(seed)
        return fresh if self._flags is None else fresh.set_params(categorical_features=self._flags)

    def _content(self) -> bytes:
        members = chain(*self.estimator._predictors)
        learnt = [(tree.nodes.tolist(), tree.raw_left_cat_bitsets.tolist()) for tree in members]
        return repr((self._names, self.estimator._baseline_prediction.tolist(), learnt)).encode()

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        """scikit-learn's own warm start would code the new rows' levels afresh, so the old codes stand in."""
        estimator = deepcopy(self.estimator)
        coded = estimator._preprocess_X(growth.blanked(self._input(table)), reset=False)
        known_levels = None if self._flags is None else estimator._check_categories()
        estimator._preprocess_X = lambda *_, **__: (coded, known_levels)
        *_, penalty = growth.restrained(None, penalty=estimator.l2_regularization)
        changed = {
            "max_iter": estimator.n_iter_ + growth.n_trees,
            "max_features": 1.0,
            "early_stopping": False,
            "min_samples_leaf": max(estimator.min_samples_leaf, LEAF_ROWS),
            "l2_regularization": penalty,
        }
        self._warm_start(estimator, table, labels, growth, weights, changed)
        del estimator._preprocess_X
        return estimator

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        estimator = deepcopy(self.estimator)
        for tree in chain(*estimator._predictors):
            tree.nodes["value"] *= scale
        estimator._baseline_prediction += shifts
        return estimator


OF_TREES = {
    Histograms: (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
    Boosting: (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor),
    Trees: (
        BaseDecisionTree,
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    ),
}


def wrap(estimator: Any) -> Model:
    # Its last step says whether a pipeline is fitted. Some, such as CatBoost 1.2.8, cannot tell scikit-learn.
    if isinstance(estimator, Pipeline):
        return piped(estimator) if len(estimator) > 1 else models.wrap(estimator[-1])
    if (inner := stand_in(estimator)) is not None:
        return models.wrap(inner)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise not_fitted(estimator) from None
    except TypeError:  # it has no fit method
        return Estimator(estimator)
    _check_settings(estimator)
    if members := members_of(estimator):
        return Combined(estimator, members)
    if is_linear(estimator):
        return Linear(estimator)
    adapter = next((adapter for adapter, kinds in OF_TREES.items() if isinstance(estimator, kinds)), Sklearn)
    return adapter(estimator)


def _check_settings(estimator: Any) -> None:
    """Refuse the settings under which an estimator has no score for a new row, or for one class."""
    if getattr(estimator, "novelty", None) is False:
        raise InputError(
            f"This {type(estimator).__name__} scores only the rows that it was fitted on. Fit it again with "
            "novelty=True."
        )
    by_pairs = getattr(estimator, "decision_function_shape", None) == "ovo"
    if by_pairs and len(getattr(estimator, "classes_", ())) > 2 and not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"This {type(estimator).__name__} scores pairs of classes, and no single class. Set "
            "decision_function_shape='ovr'."
        )


def _n_targets(regressor: Any) -> int:
    """How many numbers a regressor predicts for a row. Few of them say, so it is asked for a row of zeros."""
    if hasattr(regressor, "n_outputs_"):
        return int(regressor.n_outputs_)
    try:
        names = getattr(regressor, "feature_names_in_", None)
        zeros = np.zeros((1, regressor.n_features_in_))
        return int(np.size(regressor.predict(zeros if names is None else pd.DataFrame(zeros, columns=names))))
    except (AttributeError, TypeError, ValueError):
        return 1
