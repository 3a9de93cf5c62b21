"""The learners and explainers that a study can use: ours by name, and a researcher's as ``FILE.py:FUNCTION``.

To add one, write its function and give it a line in `DETECTORS`, `LEARNERS` or `EXPLAINERS`.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

from xdrift import plugins
from xdrift.columns import Table, as_frame, numbers
from xdrift.errors import InputError, some
from xdrift.forest.exiffi import diffi, exiffi
from xdrift.forest.growing import SPLITS, forest_of
from xdrift.forest.packed import is_axis_forest, is_forest
from xdrift.models import Model, adapt
from xdrift.models.base import EXIFFI
from xdrift.models.detectors import SHARES, Mahalanobis
from xdrift.plugins import Plugin

AUTO = "auto"
ISOLATION_FOREST = "isolation-forest"
BOOSTED = "boosted-trees"
LINEAR = "linear"

A_DETECTOR = (
    "take a seed and return an unfitted detector: one of PyOD's, or any with fit and score_samples, "
    "such as scikit-learn's"
)
AN_EXPLAINER = "take the fitted model and a table, and return a finite number for each row and feature"


class Label(NamedTuple):
    """What a learner is to predict, and whether that is a number. A detector makes no use of it."""

    y: np.ndarray
    is_number: bool

    @property
    def fewest(self) -> int:
        """How many labels are of the rarer class; or how many there are, where the label is a number."""
        return int(
            np.isfinite(self.y).sum() if self.is_number else min((self.y == 0).sum(), (self.y == 1).sum())
        )

    def too_few(self, needed: int) -> str:
        """Why a model cannot learn from them, as a clause."""
        what = "labelled rows" if self.is_number else "rows of each class"
        return f"a model of the label needs {needed} {what} to learn from, and has {self.fewest}"


@dataclass(frozen=True)
class Learner:
    """A way to fit a model. `name` is what a parameter calls it, and `title` what a sentence does.

    `learn` takes the rows, a number of trees and a generator; and a `Label` too, unless it `is_detector`. One that
    `takes_levels` is given categories and gaps as they are, and any other is given numbers.
    """

    name: str
    title: str
    learn: Callable[..., Any]
    uses_seed: bool = True
    plugin: Plugin | None = None
    is_detector: bool = True
    takes_levels: bool = False

    @property
    def fingerprint(self) -> tuple[str, ...]:
        """What the cache knows it by."""
        return self.plugin.fingerprint if self.plugin else (self.name, _checksum(self.learn))

    def fit(self, X: pd.DataFrame, n_trees: int = 300, rng: Any = 0, label: Label | None = None) -> Model:
        """A model of these rows. A detector's score is higher for more normal ones."""
        return adapt(self.learn(X, n_trees, rng) if self.is_detector else self.learn(X, n_trees, rng, label))


def _any_model(model: Model) -> bool:
    return True


@dataclass(frozen=True)
class Explainer:
    """A way to explain a model. `name` is what a parameter calls it, and `title` what a sentence does.

    One that `needs_anchor` compares a row with typical training rows, which `prepare` gives to the model.
    """

    name: str
    title: str
    compute: Callable[[Model, pd.DataFrame], Any]
    applies_to: Callable[[Model], bool] = _any_model
    needs_anchor: bool = False
    plugin: Plugin | None = None

    @property
    def fingerprint(self) -> tuple[str, ...]:
        """What the cache knows it by."""
        return self.plugin.fingerprint if self.plugin else (self.name, _checksum(self.compute))

    def resolved(self, model: Model) -> "Explainer":
        """This explainer, if it applies to `model`. For "auto", the one that is the model's own."""
        if self.name == AUTO:
            return _own_explainer(model)
        if not self.applies_to(model):
            raise InputError(
                f"The explainer {self.name!r} does not apply to this model ({model.name}). Choose from "
                f"{some((each.name for each in applicable(model)), 20)}, or give FILE.py:FUNCTION."
            )
        return self

    def prepare(self, model: Model, train: Table) -> Model:
        """`model`, anchored to its training rows if this explainer needs them. Its refits keep the anchor."""
        return model.anchored(train) if self.resolved(model).needs_anchor else model

    def explain(self, model: Model, X: Table) -> pd.DataFrame:
        """Importance, rows by features. Larger is more to blame, and a value below 0 speaks for the row."""
        table = model.table(X)
        values = self.resolved(model).compute(model, table)
        return pd.DataFrame(np.asarray(values, float), table.index, table.columns, copy=False)


def _mahalanobis(X: Table, n_trees: int, rng: Any) -> Model:
    return Mahalanobis.fit(X)


def _boosted(X: Table, n_trees: int, rng: Any, label: Label) -> Any:
    """Nothing is subsampled, so it ignores its seed: only the rows that it is given can vary."""
    from xgboost import XGBClassifier, XGBRegressor

    kind = XGBRegressor if label.is_number else XGBClassifier
    settings = {"max_depth": 4, "learning_rate": 0.1, "max_bin": 32, "enable_categorical": True, "n_jobs": 1}
    return kind(n_estimators=n_trees, **settings).fit(X, label.y)


def _linear(X: Table, n_trees: int, rng: Any, label: Label) -> Any:
    """Ridge or logistic regression on standardised columns."""
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    regression = Ridge() if label.is_number else LogisticRegression(max_iter=1000)
    return make_pipeline(StandardScaler(), regression).fit(X, label.y)


def _is_axis_forest(model: Model) -> bool:
    return is_axis_forest(model.estimator)


def _has_shares(model: Model) -> bool:
    return model.explainer == SHARES


def _is_forest(model: Model) -> bool:
    return is_forest(model.estimator)


def _has_exiffi(model: Model) -> bool:
    return model.explainer == EXIFFI


def _models_own(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return model.explain(table)


def _authors_exiffi(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return exiffi(model.estimator, table, per_split=True)


def _diffi(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return diffi(model.estimator, table)


def _shap(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return _as_blame(model, model.shap(table))


def _occlusion(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return _as_blame(model, model.occlusion(table))


def _as_blame(model: Model, effect: pd.DataFrame) -> pd.DataFrame:
    """A detector's score falls for an anomaly, so the feature that lowers it most is most to blame."""
    return -effect if model.kind == "detector" else effect


DETECTORS = {
    each.name: each
    for each in (
        Learner(ISOLATION_FOREST, SPLITS["axis"], partial(forest_of, splits="axis")),
        Learner("eif", SPLITS["oblique"], partial(forest_of, splits="oblique")),
        Learner("eif+", SPLITS["oblique+"], partial(forest_of, splits="oblique+")),
        Learner("mahalanobis", "Mahalanobis distance", _mahalanobis, uses_seed=False),
    )
}

LEARNERS = DETECTORS | {
    BOOSTED: Learner(BOOSTED, "XGBoost", _boosted, uses_seed=False, is_detector=False, takes_levels=True),
    LINEAR: Learner(LINEAR, "linear model", _linear, uses_seed=False, is_detector=False),
}
EXPLAINERS = {
    each.name: each
    for each in (
        Explainer(AUTO, "the model's own explainer", _models_own),
        Explainer("exiffi", "ExIFFI", _models_own, _has_exiffi),
        Explainer("exiffi-authors", "count-normalised ExIFFI", _authors_exiffi, _is_forest),
        Explainer("diffi", "DIFFI", _diffi, _is_axis_forest),
        Explainer("shap", "SHAP", _shap, needs_anchor=True),
        Explainer("occlusion", "occlusion", _occlusion, needs_anchor=True),
        Explainer("shares", SHARES, _models_own, _has_shares),
    )
}


def learner(value: str | Learner) -> Learner:
    """The learner that a name in `LEARNERS` stands for, or else a `detector`."""
    return LEARNERS[value] if isinstance(value, str) and value in LEARNERS else detector(value)


def detector(value: str | Learner) -> Learner:
    """The detector that a name in `DETECTORS`, or ``FILE.py:FUNCTION``, stands for."""
    if isinstance(value, Learner):
        return value
    if not plugins.is_plugin(str(value)):
        return _named("detector", value, DETECTORS)
    plugin = plugins.load(str(value), A_DETECTOR)
    uses_seed = _checksum(_unfitted(plugin, 0)) != _checksum(_unfitted(plugin, 1))
    return Learner(plugin.name, plugin.name, partial(_learn_with, plugin), uses_seed, plugin)


def explainer(value: str | Explainer) -> Explainer:
    """The explainer that a name in `EXPLAINERS`, or ``FILE.py:FUNCTION``, stands for."""
    if isinstance(value, Explainer):
        return value
    if not plugins.is_plugin(str(value)):
        return _named("explainer", value, EXPLAINERS)
    plugin = plugins.load(str(value), AN_EXPLAINER)
    return Explainer(plugin.name, plugin.name, partial(_explain_with, plugin), plugin=plugin)


def applicable(model: Model) -> list[Explainer]:
    """The explainers in `EXPLAINERS` that apply to `model`, without "auto"."""
    return [each for each in EXPLAINERS.values() if each.name != AUTO and each.applies_to(model)]


def threshold(model: Model) -> float:
    """The score below which a detector itself flags a row. NaN for one that only scores, such as a density."""
    fitted = model.estimator
    while hasattr(fitted, "steps"):  # a pipeline flags as its last step does
        fitted = fitted[-1]
    if hasattr(fitted, "decision_scores_"):  # PyOD's scores run the other way
        return -float(fitted.threshold_)
    return float(np.ravel(getattr(fitted, "offset_", np.nan))[0])


def _named(kind: str, name: str, table: dict[str, Any]) -> Any:
    if str(name) not in table:
        raise InputError(
            f"There is no {kind} {name!r}. Choose from {some(table, 20)}, or give FILE.py:FUNCTION."
        )
    return table[name]


def _own_explainer(model: Model) -> Explainer:
    if _has_exiffi(model):
        return EXPLAINERS["exiffi"]
    if _has_shares(model):
        return EXPLAINERS["shares"]
    return EXPLAINERS["shap" if model.kind != "detector" else "occlusion"]


def _checksum(value: Any) -> str:
    """It covers the code of a function that was written in a notebook's cell."""
    return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()


# A researcher's own functions.


def _unfitted(plugin: Plugin, seed: int) -> Any:
    estimator = plugin(seed)
    if isinstance(estimator, type):
        raise plugin.error(f"returned the class {estimator.__name__}, and not an object of it")
    if not hasattr(estimator, "fit"):
        raise plugin.error(f"returned {_typed(estimator)}, which has no fit method")
    return estimator


def _learn_with(plugin: Plugin, X: Table, n_trees: int, rng: Any) -> Model:
    seed = int(np.random.default_rng(rng).integers(2**31))
    refit = partial(_fit_with, plugin)
    return adapt(refit(as_frame(X), None, seed), refit=refit).anchored(X)


def _fit_with(plugin: Plugin, rows: pd.DataFrame, labels: Any, seed: int) -> Model:
    model = fit_plugin(plugin, seed, "failed on the training rows", rows)
    if model.kind != "detector":
        raise plugin.error(f"returned {_typed(model.estimator)}, which has no score_samples method")
    return model


def fit_plugin(plugin: Plugin, seed: int, failure: str, rows: pd.DataFrame, *labels: np.ndarray) -> Model:
    """A researcher's estimator, fitted and tried. `failure` is the clause for a fit that goes wrong."""
    estimator = _unfitted(plugin, seed)
    try:
        estimator.fit(rows, *labels)
        model = adapt(estimator)
        model.score(rows.iloc[:2])
    except plugins.FAILURES as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise plugin.error(f"returned {_typed(estimator)}, which {failure} ({cause})") from error
    return model


def _typed(value: Any) -> str:
    return f"an object of type {type(value).__name__}"


def _explain_with(plugin: Plugin, model: Model, table: pd.DataFrame) -> np.ndarray:
    result = plugin(model.estimator, table.copy())
    if hasattr(result, "base_values"):  # a shap.Explanation
        result = result.values
    try:
        importance = as_frame(result, table.columns, what="the result")
        values = numbers(importance, what="the result")
    except ValueError as error:
        cause = str(error).partition(". ")[0]
        raise plugin.error(f"returned {_typed(result)} ({cause})") from None
    if values.shape != table.shape:
        raise plugin.error(f"returned the shape {values.shape} for a table of shape {table.shape}")
    if not np.isfinite(values).all():
        raise plugin.error("returned values that are missing or infinite")
    if not (importance.index.equals(table.index) or importance.index.equals(pd.RangeIndex(len(table)))):
        raise plugin.error("returned other rows than it was given, or another order of them")
    return values
