"""scikit-learn's estimators, further trees for its boosting, and its files, which skops writes.

Its linear models, pipelines and wrappers have modules of their own.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from copy import deepcopy
from importlib import import_module
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from xdrift.columns import numbers
from xdrift.data.kinds import Kind
from xdrift.errors import InputError, some
from xdrift.models import trees
from xdrift.models.adapter import TREESHAP, not_fitted
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator
from xdrift.models.exactness import Route, Shap
from xdrift.models.levels import as_given
from xdrift.models.libraries import TRUST, Release, imported, refuse_newer, release_in, require
from xdrift.models.linear import Linear, is_linear
from xdrift.models.pipeline import piped
from xdrift.models.training import LEAF_ROWS, Growth, Weights
from xdrift.models.wrappers import Combined, members_of, stand_in

PLAIN_TYPES = {
    "functools.partial",
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
}
"""Parts of ordinary scikit-learn models that skops asks about. They hold data, or do arithmetic."""

PLAIN_MODULES = {
    "sklearn._loss.loss",
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neural_network._stochastic_optimizers",
}
"""The same goes for all that these modules define, though not for what they import."""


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


def wrap(estimator: Any) -> Model:
    from sklearn.exceptions import NotFittedError
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted

    from xdrift import models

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
    return _adapter_of(estimator)(estimator)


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


def _adapter_of(estimator: Any) -> type[Sklearn]:
    from sklearn import ensemble, tree

    if isinstance(
        estimator, ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor
    ):
        return Histograms
    if isinstance(estimator, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        return Boosting
    of_trees = (
        tree.BaseDecisionTree,
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    )
    return Trees if isinstance(estimator, of_trees) else Sklearn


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


# Files of skops.


def release(content: bytes) -> Release:
    """An estimator's state has it, in skops' schema as in a pickle."""
    return release_in(content, rb"_sklearn_version\D{1,400}(\d+\.\d+)")


def is_of_skops(content: bytes) -> bool:
    return content.startswith(b"PK") and "schema.json" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def load_skops(content: bytes, trusted: bool) -> Any:
    """Only a `trusted` file may hold types that are not known to be safe."""
    skops = imported("skops.io")
    schema = zipfile.ZipFile(io.BytesIO(content)).read("schema.json")
    written = release_in(schema, rb'"_skops_version": "(\d+\.\d+)')
    refuse_newer("sklearn", release(schema))
    if json.loads(schema)["protocol"] > skops._protocol.PROTOCOL:  # it would read any protocol as its own
        refuse_newer("skops", written)
    try:
        asked = skops.get_untrusted_types(data=content)
        unknown = [name for name in asked if not is_plain(name)]
        estimator = skops.loads(content, trusted=asked) if trusted or not unknown else None
    except Exception:
        refuse_newer("skops", written)
        raise
    if unknown and not trusted:
        raise InputError(f"It holds types that could run code when it is used: {some(unknown)}. {TRUST}")
    _check_indices(estimator)
    return estimator


def is_plain(name: str) -> bool:
    """Whether the type or function with this full name is safe to load."""
    module, _, attribute = name.rpartition(".")
    if module in PLAIN_MODULES:
        return getattr(getattr(import_module(module), attribute, None), "__module__", None) == module
    return name in PLAIN_TYPES


def _check_indices(estimator: Any) -> None:
    """Check every tree inside `estimator`. skops does not trust them, since scikit-learn does not check them."""
    for part, width in _parts(estimator, None, set()):
        kind = type(part).__name__
        if kind == "Tree":
            require(0 < part.node_count <= part.capacity, "a tree has the wrong number of nodes")
            _check_tree(part.children_left, part.children_right, part.feature, width or 0)
        elif kind == "TreePredictor":
            _check_histogram_tree(part, width or 0)
        elif kind in ("KDTree", "BallTree"):
            _check_neighbour_tree(part)
        elif kind in ("csr_array", "csr_matrix"):
            part.check_format(full_check=True)


def _parts(value: Any, width: int | None, seen: set[int]) -> Iterator[tuple[Any, int | None]]:
    """Every object inside `value`, each with the number of columns that it is given."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, dict):
        inside = list(value.values())
    elif isinstance(value, list | tuple):
        inside = list(value)
    elif isinstance(value, np.ndarray):
        inside = list(value.flat) if value.dtype == object else []
    else:
        own = getattr(value, "n_features_in_", None) if hasattr(value, "get_params") else None
        # A forest hands its own rows to its trees unchecked, whatever they say of themselves.
        is_tree = hasattr(value, "tree_") and own and width
        width = min(own, width) if is_tree else own or width  # type: ignore[type-var]
        yield value, width
        inside = [] if isinstance(value, type) else list(getattr(value, "__dict__", {}).values())
        if (
            not hasattr(value, "estimators_")
            and not hasattr(value, "tree_")
            and not hasattr(value, "_predictors")
        ):
            width = None
    for each in inside:
        yield from _parts(each, width, seen)


def _check_histogram_tree(tree: Any, width: int) -> None:
    nodes = tree.nodes
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
    _check_tree(left, nodes["right"], nodes["feature_idx"], width)
    sets = nodes["bitset_idx"][(nodes["is_categorical"] != 0) & (left >= 0)]
    require(sets < len(tree.raw_left_cat_bitsets), "a tree points to levels that do not exist")


def _check_neighbour_tree(tree: Any) -> None:
    rows, order, nodes, bounds, _, _, n_nodes, *_ = tree.__getstate__()
    splits = np.flatnonzero(nodes["is_leaf"] == 0)
    fault = "its index of neighbours points to rows that do not exist"
    require(len(order) == len(rows) and len(nodes) == n_nodes == bounds.shape[1], fault)
    require((order >= 0) & (order < len(rows)), fault)
    require((nodes["idx_start"] >= 0) & (nodes["idx_end"] <= len(rows)), fault)
    require(2 * splits + 2 < n_nodes, fault)


def _check_tree(left: Any, right: Any, feature: Any, n_features: int) -> None:
    """Every walk from node 0 must end at a leaf, whose left child is negative, and read only features that exist."""
    left, right, feature = (np.asarray(each, np.int64) for each in (left, right, feature))
    n_nodes = len(left)
    require(0 < n_nodes == len(right) == len(feature), "a tree's lists differ in length")
    is_split = left != -1
    children = np.concatenate([left[is_split], right[is_split]])
    require((children > 0) & (children < n_nodes), "a tree points to a node that does not exist")
    require(len(np.unique(children)) == len(children), "a tree runs in a circle")
    used = feature[is_split]
    require((used >= 0) & (used < n_features), "a tree reads a feature that does not exist")
