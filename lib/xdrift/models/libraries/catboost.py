"""CatBoost's classifier, its regressor and its bare CatBoost, their further trees and their files."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import floats, is_plain_number
from xdrift.data.cells import as_text
from xdrift.data.kinds import Kind
from xdrift.models import levels
from xdrift.models.adapter import AS_IN_TRAINING, NEEDS_MORE_THAN_LABELS, failing, not_fitted
from xdrift.models.boosted import Boosted
from xdrift.models.libraries import (
    CUT_SHORT,
    Release,
    imported,
    refuse_newer,
    release_in,
    require,
    tried_apart,
)
from xdrift.models.training import Growth, Weights

OF_ONE_FIT = {
    *("iterations", "n_estimators", "num_boost_round", "num_trees", "learning_rate", "eta"),
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model", "best_model_min_trees"),
    *("verbose", "silent", "logging_level", "metric_period", "save_snapshot", "random_state"),
    *("cat_features", "text_features", "embedding_features"),
}
"""Parameters that a refit sets for itself, with their aliases."""

OF_THE_LENGTH = ("leaf_estimation_iterations", "max_ctr_complexity")
"""Parameters whose defaults change below 200 iterations. A refit of a model that stopped early must copy them."""

OF_CLASSES = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll")
OF_SEVERAL_FLAGS = ("MultiLogloss", "MultiCrossEntropy")
OF_A_WHOLE_FIT = {
    *("max_depth", "reg_lambda", "rsm", "colsample_bylevel", "boost_from_average"),
    *("posterior_sampling", "langevin", "diffusion_temperature", "model_shrink_mode"),
}
"""Parameters that further trees do without: aliases of theirs, and those that would alter or skip a column's trees."""

MOST_LEVELS = 255
"""CatBoost splits on no more single levels. Further trees leave a category with more alone."""
THRESHOLD = "binclass_probability_threshold"
NO_LEVEL = "\x01no such level"
PROBE_ROWS = 32

TRIAL = """
import contextlib
model = catboost.CatBoost().load_model("model", %r)
special = {"cat_features": model.get_cat_feature_indices(), "text_features": model.get_text_feature_indices()}
words = sum(special.values(), [])
rows = [["" if j in words else value for j in range(len(model.feature_names_))] for value in (-1e30, 0, 1e30)]
with contextlib.suppress(Exception):
    model.predict(rows)
    model.get_feature_importance(catboost.Pool(rows, **special), "ShapValues", shap_mode="NoPreCalc")
"""
"""Once the file is open, only a crash counts: a sound model may refuse these rows, as one with embeddings does."""


class CatBoost(Boosted):
    """CatBoost keeps only hashes of its levels, and refuses a gap in a category: that becomes a level."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        if not estimator.is_fitted():
            raise not_fitted(estimator)
        self.features = list(estimator.feature_names_)
        self.n_features = len(self.features)
        self._special = {
            "cat_features": estimator.get_cat_feature_indices(),
            "text_features": estimator.get_text_feature_indices(),
            "embedding_features": estimator.get_embedding_feature_indices(),
        }
        self._levels = {j: [] for j in self._special["cat_features"]}
        self._loss = str(self.settings.get("loss_function", "")).partition(":")[0]
        self.n_margins = np.size(estimator.get_scale_and_bias()[1])
        classifies = self._loss in OF_CLASSES or type(estimator).__name__ == "CatBoostClassifier"
        self.is_probability = classifies or self._loss in OF_SEVERAL_FLAGS
        self._number_outputs(classifies and self._loss not in OF_SEVERAL_FLAGS)
        if self.kind == "classifier":
            self.outputs = np.asarray(estimator.classes_).tolist() or [0, 1]
        if self._loss == "RMSEWithUncertainty":  # its second output is the variance of the first
            self.outputs = [0]
        if not self._loss or type(estimator).__name__ == "CatBoostRanker":
            self.why_no_refit = NEEDS_MORE_THAN_LABELS

    # Tables and levels.

    def _column_types(self, width: int) -> dict[int, Kind]:
        types = super()._column_types(width)
        for j in self._special["text_features"]:
            types[j] = "text"
        return {j: kind for j, kind in types.items() if j not in self._special["embedding_features"]}

    def _levels_among(self, cells: pd.DataFrame, j: int, known: list[Any]) -> list[Any]:
        """A file's words as they stand, unless the model knows them only as flags or as other numerals."""
        present = cells.iloc[:, j].dropna().unique().tolist()
        words = [word for word in present if isinstance(word, str) and word]
        if j not in self._special["cat_features"] or not words:
            return known
        for respell in (_as_flag, _as_integer, _as_decimal):
            others = {word: respell(word) for word in words}
            changed = {word: _as_learnt(other) for word, other in others.items() if _as_learnt(other) != word}
            if changed and self._knows(j, changed.values(), cells) and not self._knows(j, changed, cells):
                words = list(others.values())
                break
        if "" in present and self._gap_levels[j] == "":
            words.append("")
        spelt = {_as_learnt(level) for level in known}
        return list(dict.fromkeys([*known, *(word for word in words if _as_learnt(word) not in spelt)]))

    def _knows(self, j: int, words: Iterable[str], beside: pd.DataFrame | None = None) -> bool:
        """Whether some row is scored otherwise with one of `words` in column `j` than with a level that is new.

        The rows are made up. Their other categories come from `beside`, as a level may count only in combinations.
        """
        if self._special["embedding_features"]:
            return False
        tried = [NO_LEVEL, *islice(words, PROBE_ROWS)]
        rng = np.random.default_rng(0)
        borders = self.estimator.get_borders()
        rows = {}
        for place, name in enumerate(self.estimator.feature_names_):
            if place not in self._special["cat_features"] + self._special["text_features"]:
                values = rng.choice([*borders.get(place, ()), 1e30], PROBE_ROWS)
            elif beside is None:
                values = np.full(PROBE_ROWS, NO_LEVEL)
            else:
                values = np.resize([_as_learnt(cell) for cell in beside.iloc[:PROBE_ROWS, place]], PROBE_ROWS)
            rows[name] = np.repeat(tried, PROBE_ROWS) if place == j else np.tile(values, len(tried))
        scores = self._predict(pd.DataFrame(rows), raw=True).reshape(len(tried), -1)
        return bool((scores[1:] != scores[0]).any())

    @cached_property
    def _gap_levels(self) -> dict[int, str]:
        """What each category's gaps become: empty text if the model learnt that, since a file writes both alike."""
        return {j: "" if self._knows(j, [""]) else "nan" for j in self._special["cat_features"]}

    def _as_text(self, column: pd.Series, j: int) -> pd.Series:
        codes, distinct = levels.codes_of(column)
        gap = self._gap_levels[j] if len(codes) and codes.min() < 0 else "nan"
        merged, text = pd.Index([*map(_as_learnt, distinct.tolist()), gap], dtype=object).factorize()
        return pd.Series(pd.Categorical.from_codes(merged[codes], text), column.index, name=column.name)

    def _native(self, column: pd.Series, j: int) -> pd.Series:
        is_refused = column.hasnans or column.dtype.kind == "f"
        return self._as_text(column, j) if j in self._special["cat_features"] and is_refused else column

    def _input(self, table: pd.DataFrame) -> pd.DataFrame:
        rows = table.set_axis(self.estimator.feature_names_, axis="columns")
        special = {j for places in self._special.values() for j in places}
        for j, kind in enumerate(table.dtypes.tolist()):
            if j not in special and not is_plain_number(kind):
                rows.isetitem(j, floats(table.iloc[:, j]))
        for j in self._special["cat_features"]:
            rows.isetitem(j, self._as_text(table.iloc[:, j], j).array)
        for j in self._special["text_features"]:
            text = table.iloc[:, j].astype(object)
            rows.isetitem(j, text.where(text.notna(), ""))
        return rows

    # Scores.

    def _predict(self, values: pd.DataFrame, raw: bool = False) -> np.ndarray:
        kind = "RawFormulaVal"
        if self.is_probability and not raw:
            kind = "Probability"
        elif self._loss in ("Poisson", "Tweedie") and not raw:
            kind = "Exponent"
        with failing(f"The {self.name} could not score the table", AS_IN_TRAINING):
            return self.estimator.predict(values, prediction_type=kind)

    def _contributions(self, values: pd.DataFrame) -> np.ndarray:
        from catboost import Pool

        return self.estimator.get_feature_importance(Pool(values, **self._special), "ShapValues")

    def _content(self) -> bytes:
        fitted = self.estimator
        leaves = fitted.get_leaf_values().tobytes() + fitted.get_tree_leaf_counts().tobytes()
        return leaves + repr((fitted.feature_names_, fitted.get_borders())).encode()

    # Refits and further trees.

    @property
    def settings(self) -> dict[str, Any]:
        return self.estimator.get_all_params()

    def unfitted(self, seed: int) -> Any:
        """An unfitted copy that writes nothing, with as many trees as this one kept and their learning rate."""
        import catboost

        fitted = self.estimator
        given = fitted.get_params() or json.loads(fitted.get_metadata()["params"])["flat_params"]  # of a file
        settings = {name: value for name, value in given.items() if name not in OF_ONE_FIT}
        in_effect = self.settings
        if "objective" not in settings:
            settings.setdefault("loss_function", in_effect["loss_function"])
        settings |= {name: in_effect[name] for name in OF_THE_LENGTH if name in in_effect}
        settings |= {name: places for name, places in self._special.items() if places}
        settings |= {
            "iterations": fitted.tree_count_,
            "learning_rate": fitted.learning_rate_,
            "random_seed": seed,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        return catboost.CatBoost(settings) if type(fitted) is catboost.CatBoost else type(fitted)(**settings)

    def _fit(self, table: pd.DataFrame, labels: Any, seed: int, weights: Weights) -> Any:
        return self.unfitted(seed).fit(self._input(table), labels, sample_weight=weights)

    def handed_down(self, fitted: Any) -> Any:
        own = dict(self.estimator.get_metadata())
        if THRESHOLD in own and type(fitted) is type(self.estimator):
            fitted.get_metadata()[THRESHOLD] = own[THRESHOLD]
        return super().handed_down(fitted)

    def why_no_extension(self) -> str:
        if self._special["text_features"] or self._special["embedding_features"]:
            return "CatBoost cannot add to a model with text or embedding features"
        return super().why_no_extension()

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        """The further trees split on single levels. With statistics of their own, they would alter the old trees'."""
        import catboost

        depth, _, penalty = growth.restrained(self.settings["depth"], penalty=self.settings["l2_leaf_reg"])
        own = self.unfitted(growth.seed).get_params()
        settings = {name: own[name] for name in own.keys() - OF_A_WHOLE_FIT} | {
            "iterations": growth.n_trees,
            "depth": depth,
            "learning_rate": growth.rate,
            "l2_leaf_reg": penalty,
            "model_shrink_rate": 0,
            "one_hot_max_size": MOST_LEVELS,
        }
        rows = self._input(table)
        too_many = [j for j in self._special["cat_features"] if rows.iloc[:, j].nunique() > MOST_LEVELS]
        if ignored := [*own.get("ignored_features", ()), *growth.barred(rows.shape[1]), *too_many]:
            settings["ignored_features"] = [
                each if isinstance(each, str) else rows.columns[each] for each in ignored
            ]
        data = catboost.Pool(
            rows, labels, weight=weights, baseline=self._predict(rows, raw=True), **self._special
        )
        further = catboost.CatBoost(settings).fit(data)
        return self._holding(catboost.sum_models([self.estimator, further]))

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        import catboost

        scaled = catboost.sum_models([self.estimator], [scale])
        unit, bias = scaled.get_scale_and_bias()
        scaled.set_scale_and_bias(unit, (bias + shifts).tolist())
        return self._holding(scaled)

    def _holding(self, summed: Any) -> Any:
        """An estimator with the trees of a sum of models, and with this one's settings, classes and threshold."""
        metadata = summed.get_metadata()
        for name in list(metadata):
            del metadata[name]
        for name, value in self.estimator.get_metadata().items():
            metadata[name] = value
        estimator = self.estimator.copy()
        estimator._deserialize_model(summed._serialize_model())
        estimator._set_trained_model_attributes()
        return estimator


wrap = CatBoost


def _as_learnt(level: Any) -> str:
    """The text whose hash CatBoost keeps. It takes a flag for 1 or 0."""
    return as_text(int(level) if isinstance(level, bool | np.bool_) else level)


def _as_flag(word: str) -> Any:
    return {"true": True, "false": False}.get(word.casefold(), word)


def _as_integer(word: str) -> Any:
    """A column of whole numbers is written as 7.0 once it has a gap."""
    return int(word.partition(".")[0]) if re.fullmatch(r"-?\d+\.0+", word) else word


def _as_decimal(word: str) -> str:
    """A spreadsheet writes 7.0 as 7."""
    return f"{word}.0" if re.fullmatch(r"-?\d+", word) else word


# Files.


def writes(content: bytes) -> bool:
    return bool(re.match(rb'CBM1|\W*"(ctr_data|features_info|model_info)"\s*:', content))


def release(content: bytes) -> Release:
    return release_in(content, rb"Branch: tags\\?/v([\d.]+)")


def load(content: bytes) -> Any:
    is_binary = content.startswith(b"CBM1")
    kind = "cbm" if is_binary else "json"
    if not is_binary:  # this refuses broken JSON, and drops an editor's byte order mark
        content = json.dumps(json.loads(content)).encode()
    with tried_apart("catboost", TRIAL % kind, content) as path:
        model = imported("catboost").CatBoost().load_model(path, kind)
    # CatBoost fills in what a file lacks at its end, and skips what it does not know. Both change the length.
    length = len(type(model)().load_model(blob=content)._serialize_model()) if is_binary else 0
    if length != len(content):
        refuse_newer("catboost", release(content))
    require(length <= len(content), CUT_SHORT)
    return model
