"""Estimators that hand their table on to others: calibrated, voting and stacked models, and the like."""

from typing import Any

import pandas as pd
from sklearn import calibration, compose, ensemble, multiclass, multioutput, semi_supervised
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from xdrift.columns import are_positions
from xdrift.data.kinds import Kind
from xdrift.models import wrap
from xdrift.models.adapter import OWN_REFIT
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator
from xdrift.models.levels import as_given, codes_of

Member = tuple[Model, dict[int, int]]
"""A model inside another, and the outer position of each of its columns that reaches it unchanged."""


class Wrapper(Estimator):
    """It knows of a column what the models inside it know, and hands it over as they need it."""

    _members: list[Member]

    def _adopt(self, members: list[Member]) -> None:
        self._members = members
        self._takes_numbers = False
        for member, outer in members:
            for j, known in member._levels.items():
                if j in outer:
                    self._add_levels(outer[j], known)

    def _add_levels(self, j: int, known: list[Any]) -> None:
        self._levels[j] = list(dict.fromkeys([*self._levels.get(j, []), *known]))

    def _column_types(self, width: int) -> dict[int, Kind]:
        """A column has a type if all that read it agree, or if one reads it as free text."""
        wanted: dict[int, set[Kind | None]] = {}
        for member, outer in self._members:
            types = member._column_types(member.n_features or width)
            for j, place in outer.items():
                wanted.setdefault(place, set()).add("category" if j in member._levels else types.get(j))
        numbers: dict[int, Kind] = {j: "number" for j, kinds in wanted.items() if kinds == {"number"}}
        return numbers | {j: "text" for j, kinds in wanted.items() if "text" in kinds}

    def _readers(self, j: int) -> list[tuple[Model, int, dict[int, int]]]:
        """Each member that takes column `j` for a category, with its own position for it and all its places."""
        return [
            (member, inner, outer)
            for member, outer in self._members
            for inner in member._levels
            if outer.get(inner) == j
        ]

    def _levels_among(self, cells: pd.DataFrame, j: int, known: list[Any]) -> list[Any]:
        for member, inner, outer in self._readers(j):
            width = member.n_features or len(outer)
            own_cells = pd.DataFrame({at: cells.iloc[:, place].array for at, place in outer.items()})
            known = member._levels_among(own_cells.reindex(columns=range(width)), inner, known)
        return known

    def _native(self, column: pd.Series, j: int) -> pd.Series:
        """A booster has the last word: an encoder beside it was fitted on the very type that it needs.

        Likewise, if one encoder learnt a column as numbers, it came as numbers, whatever an imputer made of it.
        """
        readers = [reader[:2] for reader in self._readers(j)]
        encoders = [reader for reader in readers if _only_encodes(*reader)]
        learners = [reader for reader in readers if not _only_encodes(*reader)]
        may_differ = len(encoders) > 1 and codes_of(column)[1].dtype.kind in "biuf"
        if may_differ and any(member._native(column, inner).dtype != object for member, inner in encoders):
            encoders = []
        for member, inner in encoders + learners:
            column = member._native(column, inner)
        return column

    def _input(self, table: pd.DataFrame) -> Any:
        if self.categories:
            table = as_given(table).copy(deep=False)
        for j in self._category_places(table):
            column = table.iloc[:, j]
            native = self._native(column, j)
            if native is not column:
                table.isetitem(j, native)
        return self._as_fitted(table)


class Combined(Wrapper):
    """It is scored as a whole, and explained by occlusion."""

    _has_members_names = False

    def __init__(self, estimator: Any, inside: list[Any]) -> None:
        super().__init__(estimator)
        models = [wrap(each) for each in inside]
        self.n_features = self.n_features or models[0].n_features
        subsets = getattr(estimator, "estimators_features_", None)  # bagging draws columns for each member
        if subsets is None:
            subsets = [range(self.n_features or 0)] * len(models)
            self._take_names(models)
        self._adopt([(model, dict(enumerate(map(int, subset)))) for model, subset in zip(models, subsets)])
        if self.kind == "regressor":
            one_for_each_target = isinstance(estimator, multioutput.MultiOutputRegressor)
            self.outputs = list(range(len(models))) if one_for_each_target else models[0].outputs
        is_prefit = str(getattr(estimator, "cv", None)) == "prefit"
        if is_prefit or any(isinstance(each, FrozenEstimator) for each in inside):
            self.why_no_refit = (
                f"the model inside it is frozen, so a new fit would not change it. {OWN_REFIT}"
            )
        for model in models:
            self.why_no_refit = self.why_no_refit or model.why_no_refit

    def _take_names(self, models: list[Model]) -> None:
        """A wrapper copies its names from a member, and LightGBM's and CatBoost's are not those of the table."""
        named = [model for model in models if model.features and not are_positions(model.features)]
        exact = [model for model in named if isinstance(model, Estimator)]
        if named:
            self.features = (exact or named)[0].features
            self._has_members_names = True
        elif self._names == [f"Column_{j}" for j in range(self.n_features or 0)]:
            self.features = None
            self._names = None

    def _as_fitted(self, table: pd.DataFrame) -> Any:
        if self._has_members_names:
            return table
        has_categories = any(isinstance(kind, pd.CategoricalDtype) for kind in table.dtypes.tolist())
        if self._names is None and has_categories:  # an array would lose them
            return table.set_axis(range(table.shape[1]), axis="columns")
        return super()._as_fitted(table)


def members_of(estimator: Any) -> list[Any]:
    """The fitted estimators to which a scikit-learn wrapper hands its table. Empty for any other estimator."""
    side_by_side = (
        ensemble.VotingClassifier,
        ensemble.VotingRegressor,
        ensemble.StackingClassifier,
        ensemble.StackingRegressor,
        multiclass.OneVsRestClassifier,
        multioutput.MultiOutputRegressor,
    )
    if isinstance(estimator, side_by_side):
        return list(estimator.estimators_)
    if isinstance(estimator, calibration.CalibratedClassifierCV):
        return [fold.estimator for fold in estimator.calibrated_classifiers_]
    if isinstance(estimator, compose.TransformedTargetRegressor):
        return [estimator.regressor_]
    if isinstance(estimator, semi_supervised.SelfTrainingClassifier):
        return [estimator.estimator_]
    if isinstance(estimator, ensemble.BaggingClassifier | ensemble.BaggingRegressor):
        return list(estimator.estimators_) if isinstance(estimator.estimator, Pipeline) else []
    return []


def stand_in(estimator: Any) -> Any:
    """The estimator inside a wrapper that has the very same scores, or None.

    A search scores with its winner. Freezing a model, or giving it a threshold, changes none of its scores.
    """
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return getattr(estimator, "estimator_", estimator.estimator)
    return getattr(estimator, "best_estimator_", None)


def _only_encodes(model: Model, j: int) -> bool:
    """Whether column `j` goes only to encoders inside `model`, and to no learner that takes categories."""
    if not isinstance(model, Wrapper):
        return False
    return all(_only_encodes(member, inner) for member, inner, _ in model._readers(j))
