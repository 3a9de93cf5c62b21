"""The learner of the walk forward: paper B's XGBoost, another built-in one, or a researcher's own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift import plugins
from xdrift.errors import InputError, some
from xdrift.explain import methods
from xdrift.explain.methods import LINEAR
from xdrift.models import Model, adapt
from xdrift.studies.record import Record

XGBOOST = "xgboost"
RANDOM_FOREST = "random-forest"
TITLES = {XGBOOST: "XGBoost", RANDOM_FOREST: "a random forest", LINEAR: "a linear model"}
EXPECTED = "take a seed and return an unfitted classifier or regressor, with scikit-learn's fit and predict"


@dataclass(frozen=True)
class WalkLearner:
    """How each window's model is made. `name` is one of `TITLES`, or else that of the `plugin`."""

    name: str = XGBOOST
    seed: int = 0
    plugin: plugins.Plugin | None = None

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        return self.name, self.seed, self.plugin and self.plugin.fingerprint

    def table(self, record: Record, rows: slice | np.ndarray) -> Any:
        """Some rows as this learner takes them. Only XGBoost takes a category as the codes of its levels."""
        return record.values[rows] if self.name == XGBOOST else record.X(rows)

    def fit(self, record: Record, rows: np.ndarray, n_rounds: int) -> Model | None:
        """The model of some labelled rows, ready to be explained. None if it cannot learn from one class."""
        if not len(rows):
            raise InputError("The stability study needs labels in the training period, and there are none.")
        if self.name == XGBOOST:
            return adapt(_xgboost(record, rows, n_rounds))
        X = record.X(rows)
        y = record.y[rows]
        if not record.numeric_label:
            if np.ptp(y) == 0:
                return None
            y = y.astype(int)
        if self.plugin:
            return _fit_plugin(self.plugin, self.seed, X, y, record.numeric_label)
        if self.name == LINEAR:
            return methods.learner(LINEAR).fit(X, label=methods.Label(y, record.numeric_label)).anchored(X)
        return adapt(_random_forest(record.numeric_label, n_rounds, self.seed).fit(X, y))


def learner(model: str, seed: int) -> WalkLearner:
    """The learner that a name or ``FILE.py:FUNCTION`` stands for."""
    if isinstance(model, str) and plugins.is_plugin(model):
        plugin = plugins.load(model, EXPECTED)
        return WalkLearner(plugin.name, seed, plugin)
    if not isinstance(model, str) or model not in TITLES:
        given = repr(model) if isinstance(model, str) else f"a {type(model).__name__}"
        raise InputError(
            f"model is {given}. Choose from {some(map(repr, TITLES))}, or write FILE.py:FUNCTION. "
            f"The function must {EXPECTED}."
        )
    # A learner that ignores its seed walks the same way under all, so they share one result in the cache.
    return WalkLearner(model, seed if model == RANDOM_FOREST else 0)


def _xgboost(record: Record, rows: np.ndarray, n_rounds: int) -> Any:
    """A booster with XGBoost's default settings."""
    import xgboost

    y = record.y[rows]
    objective = "reg:squarederror" if record.numeric_label else "binary:logistic"
    settings: dict[str, Any] = {"objective": objective, "nthread": 1}
    if not record.numeric_label and np.ptp(y) == 0:
        settings["base_score"] = 0.5  # one class alone has no finite log-odds to start from
    types = np.where(record.is_category, "c", "q").tolist() if record.categories else None
    matrix = xgboost.DMatrix(record.values[rows], y, feature_types=types, enable_categorical=True, nthread=1)
    booster = xgboost.Booster(settings, [matrix])
    # On so few rows, the callbacks of `xgboost.train` would take a sixth of the time.
    for number in range(n_rounds):
        booster.update(matrix, number)
    return booster


def _random_forest(numeric_label: bool, n_trees: int, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestRegressor if numeric_label else RandomForestClassifier
    return kind(n_trees, max_depth=6, random_state=seed)


def _fit_plugin(
    plugin: plugins.Plugin, seed: int, X: pd.DataFrame, y: np.ndarray, numeric_label: bool
) -> Model:
    label = "a numeric label" if numeric_label else "two classes"
    model = methods.fit_plugin(plugin, seed, f"could not learn {label}", X, y).anchored(X)
    kind = type(model.estimator).__name__
    if model.kind == "detector":
        raise plugin.error(f"returned a {kind}, which is a detector and learns from no label")
    if model.kind == "classifier" and numeric_label:
        raise plugin.error(f"returned a {kind}, which is a classifier, and the label is a number")
    return model
