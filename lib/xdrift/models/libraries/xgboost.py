"""XGBoost's scikit-learn classes and its bare Booster, their further trees and their files."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from xdrift.columns import Table, is_category
from xdrift.data.cells import LARGEST
from xdrift.errors import InputError, some
from xdrift.models import levels
from xdrift.models.adapter import NEEDS_MORE_THAN_LABELS, OCCLUSION, not_fitted
from xdrift.models.boosted import Coded
from xdrift.models.exactness import Shap
from xdrift.models.libraries import Release, is_newer, refuse_newer, release_in, tried_apart
from xdrift.models.training import Growth, Weights, with_part_replaced
from xdrift.models.trees import xgboost_shap
from xdrift.stats.samples import evenly

RESTRAINED = ("max_depth", "min_child_weight", "reg_lambda")
EVERY_COLUMN = {"colsample_bytree": 1, "colsample_bylevel": 1, "colsample_bynode": 1}
WITHOUT_CONSTRAINTS = (
    "XGBoost's model files keep no constraints. So each further tree has one cut, and a feature that moves the "
    "score in only one direction keeps that direction. To lift this, pass the model as it was fitted."
)
PROBE_ROWS, PROBE_VALUES = 50, 20
ROUNDING = 1e-6
COUNTS_BYTES = (3, 4)
"""The first release that stores letters outside ASCII whole."""
LOST = "\x01lost "
"""Starts the stand-in for a level that has not been recognised."""
BY_NODE = r'("(?:base_weights|default_left|\w+_children|loss_changes|parents|split_\w+|sum_hessian)": ?)'
"""The keys of a saved tree's long lists. Most are only passed on, so they are kept as text."""

TRIAL = """
import contextlib, re
booster = xgboost.Booster(model_file=bytearray(open("model", "rb").read()))
saved = booster.save_raw("json").decode()
width = booster.num_features()
names = booster.feature_names
booster.feature_names = None
assert len(names or range(width)) == width
used = set(re.findall(r":\\[f(\\d+)", "".join(booster.get_dump())))
assert all(int(feature) < width for feature in used)
if "c" in (booster.feature_types or ()):
    booster.get_categories()
row = xgboost.DMatrix(numpy.zeros((1, width)))
n_margins = booster.predict(row, output_margin=True).size
for margins in re.findall(r'"tree_info":.([^]]+)', saved):
    assert all(0 <= int(margin) < n_margins for margin in margins.split(","))
with contextlib.suppress(ValueError):
    booster.predict(row, pred_contribs=True)
"""
"""It does all that the adapter will, and a dump visits every node. XGBoost uses a feature or a margin that does
not exist without always crashing, so those two are looked up. Not every sound model has SHAP values."""


class XGBoost(Coded):
    """A scikit-learn class predicts with the trees up to its best iteration, and a bare Booster with all."""

    def __init__(self, estimator: Any) -> None:
        import xgboost

        super().__init__(estimator)
        self._bare = isinstance(estimator, xgboost.Booster)
        try:
            booster = estimator if self._bare else estimator.get_booster()
            self._config = json.loads(booster.save_config())["learner"]
            self.n_features = booster.num_features()
        except ValueError:
            raise not_fitted(estimator) from None
        self._objective = self._config["objective"]["name"]
        self._linear = self._config["gradient_booster"]["name"] == "gblinear"
        best = None if self._bare or self._linear else booster.attr("best_iteration")
        self._booster = booster if best is None else booster[: int(best) + 1]
        self._missing = np.nan if self._bare or estimator.missing is None else estimator.missing
        self.features = self._names = booster.feature_names
        self._types = booster.feature_types
        if self._linear:
            self.explainer = OCCLUSION
        self._read_outputs(isinstance(estimator, xgboost.XGBClassifier))
        self._read_levels(booster)

        # Training always leaves a metric in the configuration, and loading a model file leaves none.
        no_metric_wanted = self._config["learner_train_param"]["disable_default_eval_metric"] != "0"
        self._from_file = not self._config["metrics"] and not no_metric_wanted
        self._numbers_its_classes = self.forgets_marker = self._bare or self._from_file
        if self._from_file:
            self.extension_caveat = WITHOUT_CONSTRAINTS
            self.why_no_refit = (
                "XGBoost's model files do not keep the settings that it was trained with. Pass a refit "
                "function to xdrift.adapt, or save the model with joblib."
            )
        elif self._objective.startswith(("rank:", "survival:aft")):
            self.why_no_refit = NEEDS_MORE_THAN_LABELS

    def _read_outputs(self, is_classifier: bool) -> None:
        sizes = self._config["learner_model_param"]
        n_targets = int(sizes["num_target"])
        self.n_margins = max(int(sizes["num_class"]), n_targets)
        classifies = is_classifier or self._objective.startswith(("binary:", "multi:"))
        self._number_outputs(classifies and n_targets == 1)
        self.is_probability = classifies and self._objective not in ("binary:logitraw", "binary:hinge")

    def _read_levels(self, booster: Any) -> None:
        self._coded = [j for j, kind in enumerate(self._types or ()) if kind == "c"]
        self._stored: dict[int, list[Any]] = {}
        self._outside_ascii: dict[int, StoredText] = {}
        stored = booster.get_categories(export_to_arrow=True) if self._coded else None
        for j, (_, known) in enumerate([] if stored is None or stored.empty() else stored.to_arrow()):
            text = StoredText.from_arrow(known) if known is not None and known.type == "string" else None
            if text and not text.content.isascii():
                self._outside_ascii[j] = text
            elif known is not None:
                self._stored[j] = known.to_pylist()
        self._levels = {j: self._stored.get(j, []) for j in self._coded}

    # Tables and levels.

    def table(self, X: Table, what: str = "X") -> pd.DataFrame:
        if sparse.issparse(X):  # to XGBoost an absent entry is a gap, not a zero
            stored = X.tocoo(copy=True)
            stored.sum_duplicates()
            X = np.full(stored.shape, np.nan, np.float32)
            X[stored.row, stored.col] = stored.data
        return super().table(X, what)

    def anchored(self, reference: Table) -> "XGBoost":
        model = super().anchored(reference)
        coding = self._coding(self.table(reference, "reference"))
        model._stored = {j: known for j, known in coding.items() if j not in self._outside_ascii}
        for j in self._outside_ascii:
            model._levels[j] = [level for level in coding[j] if not level.startswith(LOST)]
        return model

    def _coding(self, table: pd.DataFrame) -> dict[int, list[Any]]:
        coding = dict(self._stored)
        for j in set(self._coded) - set(coding):
            if (known := self._levels_in_order(table.iloc[:, j], j)) is not None:
                coding[j] = known
        return coding

    def _levels_in_order(self, column: pd.Series, j: int) -> list[Any] | None:
        """The levels of a category by their codes, or None if `column` holds the codes themselves."""
        if j in self._stored:
            return self._stored[j]
        declared = self._category_places().get(j, [])
        if j in self._outside_ascii:
            _, present = levels.codes_of(column)
            return self._outside_ascii[j].levels(column.name, declared, present.tolist())
        if levels.has_codes(column.dtype) or not is_category(column):
            return None
        if not declared and column.dtype != "category":
            raise InputError(
                f"The model does not keep the levels of {column.name!r}. Give them in their training "
                "order: xdrift.adapt(model, categories={name: levels})."
            )
        return declared or levels.codes_of(column)[1].tolist()

    def _levels_among(self, cells: pd.DataFrame, j: int, known: list[Any]) -> list[Any]:
        if j not in self._outside_ascii:
            return known
        words = [word for word in cells.iloc[:, j].dropna().unique() if isinstance(word, str)]
        return list(dict.fromkeys([*known, *self._outside_ascii[j].recognised(words)]))

    def _native(self, column: pd.Series, j: int) -> pd.Series:
        known = self._levels_in_order(column, j) if j in self._coded else None
        if known is None:
            return column
        if any(str(level).startswith(LOST) for level in known):
            raise InputError(
                f"XGBoost kept only part of the levels of {column.name!r}, as it does with letters outside "
                "ASCII. Pass the column as a pandas category with all the levels that it had in training."
            )
        return levels.recoded(column, known)

    # Scores.

    def _dmatrix(self, values: np.ndarray) -> Any:
        import xgboost

        # It refuses infinity, which `predict` takes for the largest number.
        finite = np.clip(values, -LARGEST, LARGEST)
        return xgboost.DMatrix(
            finite, missing=self._missing, feature_types=self._types, enable_categorical=True
        )

    def _predict(self, values: np.ndarray, raw: bool = False) -> np.ndarray:
        margin = raw or self._objective == "multi:softmax"
        if self._linear:
            output = self._booster.predict(
                self._dmatrix(values), output_margin=margin, validate_features=False
            )
        else:
            output = self._booster.inplace_predict(
                values,
                predict_type="margin" if margin else "value",
                missing=self._missing,
                validate_features=False,
            )
        return special.softmax(output, axis=1) if margin and not raw else output

    def _contributions(self, values: np.ndarray) -> np.ndarray:
        return self._booster.predict(self._dmatrix(values), pred_contribs=True, validate_features=False)

    def _own_shap(self, table: pd.DataFrame, margins: Sequence[int]) -> list[Shap]:
        try:
            return super()._own_shap(table, margins)
        except ValueError:  # it has none for a tree with a vector in each leaf
            return []

    def _tree_shap(self, values: np.ndarray, margins: Sequence[int]) -> Iterable[Shap]:
        if not np.isnan(self._missing):
            values = np.where(values == np.float32(self._missing), np.nan, values)
        return xgboost_shap(self._booster, values, margins)

    def _content(self) -> bytes:
        return bytes(self._booster.save_raw()) + str(self._missing).encode()

    # Refits and further trees.

    @property
    def settings(self) -> dict[str, Any]:
        """The training parameters, gathered from the groups of the booster's configuration."""

        def gathered(group: dict[str, Any]) -> dict[str, Any]:
            parameters: dict[str, Any] = {}
            for name, inner in group.items():
                if isinstance(inner, dict) and not name.endswith("model_param"):
                    parameters |= inner if name.endswith("_param") else gathered(inner)
            return parameters

        sizes = self._config["learner_model_param"]
        settings = gathered(self._config) | {"num_class": sizes["num_class"]}
        if sizes["boost_from_average"] == "0":  # the user gave it, and it was not estimated
            settings["base_score"] = sizes["base_score"]
        if not self._linear:
            trees = self._config["gradient_booster"]
            layout = trees.get("gbtree", trees)["gbtree_model_param"]
            settings["num_parallel_tree"] = layout["num_parallel_tree"]
            del settings["updater"], settings["updater_seq"]
        if callable(getattr(self.estimator, "objective", None)):
            settings["objective"] = "custom"
        return {name: value for name, value in settings.items() if value not in ("", "()", "[]")}

    @property
    def tree_size(self) -> tuple[int, int] | None:
        depth = max(map(len, re.findall("\t+", "".join(self._booster.get_dump()))), default=0)
        return (self._booster.num_boosted_rounds(), depth) if depth else None

    def unfitted(self, seed: int) -> Any:
        """An unfitted copy of a scikit-learn class, for as many rounds as this one predicts with."""
        fresh = super().unfitted(seed)
        if "seed" in fresh.get_params():
            fresh.set_params(seed=seed)
        return self._without_stopping(fresh)

    def _without_stopping(self, estimator: Any) -> Any:
        """If this model stopped early, `estimator` is set to the length that it reached."""
        if self._booster is not self.estimator.get_booster():
            estimator.n_estimators = self._booster.num_boosted_rounds()
            estimator.early_stopping_rounds = None
            estimator.callbacks = None
        return estimator

    def _fit(self, table: pd.DataFrame, labels: Any, seed: int, weights: Weights) -> Any:
        rows, labels = self._training_data(table, labels)
        heir = XGBoost(self._train(rows, labels, weights, seed))
        for j in heir._outside_ascii:
            heir._levels[j] = rows.iloc[:, j].cat.categories.tolist()
        return heir

    def _train(
        self, rows: Any, labels: Any, weights: Weights, seed: int, margins: Any = None, **changed: Any
    ) -> Any:
        """An estimator with this one's settings, but for those `changed`. Its trees start from `margins`."""
        import xgboost

        if not self._bare:
            learner = self.unfitted(seed).set_params(**changed)
            return learner.fit(rows, labels, sample_weight=weights, base_margin=margins)
        n_rounds = changed.pop("n_estimators", self._booster.num_boosted_rounds())
        data = xgboost.DMatrix(
            rows,
            labels,
            weight=weights,
            base_margin=margins,
            feature_types=self._types,
            enable_categorical=True,
        )
        of_this_fit = {"seed": seed, "random_state": seed, "validate_parameters": False}
        return xgboost.train(self.settings | changed | of_this_fit, data, n_rounds)

    def why_no_extension(self) -> str:
        if self._linear:
            return "it is of XGBoost's gblinear kind"
        if b"weight_drop" in self._content():  # later releases call a dart a gbtree
            return "it is of XGBoost's dart kind"
        if self.name.startswith("XGBRF"):
            return "it is a random forest"
        if self._objective.startswith(("rank:", "survival:")):
            return "its objective needs more than labels"
        return ""

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        """The trees are grown apart. XGBoost's own way to go on would walk the old trees with binned values."""
        values = self._input(table)
        changed: dict[str, Any] = {
            "n_estimators": growth.n_trees,
            "eta": growth.rate,
            "learning_rate": growth.rate,
        }
        if self._from_file:
            growth, directions = self._within_any_constraints(values, growth)
            changed["monotone_constraints"] = directions
        changed |= zip(RESTRAINED, growth.restrained(*map(self.settings.get, RESTRAINED)))
        changed |= EVERY_COLUMN | {"lambda": changed["reg_lambda"]}
        rows, labels = self._training_data(table, labels)
        margins = self._predict(values, raw=True)
        further = XGBoost(self._train(growth.blanked(rows), labels, weights, growth.seed, margins, **changed))
        return self._holding(_joined(_saved(self._booster), _saved(further._booster)))

    def _within_any_constraints(self, values: np.ndarray, growth: Growth) -> tuple[Growth, tuple[int, ...]]:
        """Trees and directions that break no constraint which the old trees may have had, as their scores show.

        A tree of one cut joins no features. A feature that moves no score shows no direction, and stays out.
        """
        rows = values[evenly(np.arange(len(values)), PROBE_ROWS)]
        directions = [0] * values.shape[1]
        allowed = set(range(values.shape[1])) - set(growth.barred(values.shape[1]))
        for j in allowed - set(self._coded):
            seen = np.unique(values[:, j])
            seen = seen[np.isfinite(seen) & (seen != self._missing)]
            grid = seen[np.linspace(0, len(seen) - 1, min(len(seen), PROBE_VALUES), dtype=int)]
            probes = np.tile(rows, (len(grid), 1))
            probes[:, j] = np.repeat(grid, len(rows))
            margins = self._predict(probes, raw=True).reshape(len(grid), len(rows) * self.n_margins)
            steps = np.diff(margins, axis=0)
            rises, falls = (steps > ROUNDING).any(), (steps < -ROUNDING).any()
            directions[j] = int(rises) - int(falls)
            if not (rises or falls):
                allowed.remove(j)
        return growth._replace(depth=1, columns=tuple(allowed)), tuple(directions)

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        saved = _saved(self._booster)
        model = _trees(saved)
        unshifted = dict(enumerate(shifts))
        for tree, margin in zip(model["trees"], model["tree_info"]):
            values = np.array(json.loads(tree["split_conditions"]))
            is_leaf = np.array(json.loads(tree["left_children"])) < 0
            values[is_leaf] = scale * values[is_leaf] + unshifted.pop(margin, 0)
            tree["split_conditions"] = values.tolist()
        return self._holding(saved)

    def _holding(self, saved: dict[str, Any]) -> Any:
        """A copy of the estimator with the `saved` trees, all of which it predicts with, and with its own settings."""
        saved["learner"]["attributes"] = {}
        text = json.dumps(saved, ensure_ascii=False)  # XGBoost would keep an escape in a name as it stands
        text = re.sub(BY_NODE + '"([^"]*)"', r"\1\2", text)
        booster = type(self._booster)(model_file=bytearray(text.encode()))
        if not self._from_file:  # settings that a file had lost must not pass for known
            booster.load_config(self._booster.save_config())
        if self._bare:
            return booster
        estimator = with_part_replaced(self.estimator, self.estimator.get_booster(), booster)
        return self._without_stopping(estimator)

    def levels_refused(self, table: pd.DataFrame) -> list[Any]:
        return [
            table.columns[j]
            for j, known in self._coding(table).items()
            if not set(known).issuperset(levels.observed(table.iloc[:, j]))
        ]


@dataclass(frozen=True)
class StoredText:
    """Levels as XGBoost stores them: their bytes end to end, and where each starts.

    XGBoost before 3.4 joins a category's levels into one text, counts their lengths in characters, and keeps that many
    bytes. A letter outside ASCII takes several bytes, so the cuts fall in the wrong places and the last levels
    are lost. It still predicts rightly, because it spoils a new table's levels in the same way. Later releases
    count bytes, and a model does not say which way it was written.
    """

    content: bytes
    offsets: tuple[int, ...]

    @classmethod
    def from_arrow(cls, levels: Any) -> Self:
        _, offsets, content = levels.buffers()
        starts = tuple(np.frombuffer(offsets, np.int32, len(levels) + 1).tolist())
        return cls(content.to_pybytes()[: starts[-1]], starts)

    @property
    def text(self) -> str:
        return self.content.decode(errors="ignore")

    def levels(self, name: Any, *candidates: list[Any]) -> list[str]:
        """The levels in the order of their codes. Each list of `candidates` has some that a table holds."""
        present = {level for each in candidates for level in each if isinstance(level, str)}
        in_characters = self._by_characters()
        whole = {level for level in in_characters if not level.startswith(LOST)}
        in_bytes = self._by_bytes()
        n_found = len(present.intersection(in_bytes or ()))
        # If both ways find as many, the installed release is taken for the writer.
        counts_bytes = not is_newer("xgboost", COUNTS_BYTES)
        if in_bytes and n_found and n_found + counts_bytes > len(present & whole):
            return in_bytes
        for candidate in (*candidates, sorted(present | whole)):
            if self._was_made_from(candidate):
                return list(candidate)
        return self._completed(name, in_characters, present - whole)

    def recognised(self, words: list[str]) -> list[str]:
        """Those of `words` that are levels, or are as long as a level that was lost."""
        whole = {*self._by_characters(), *(self._by_bytes() or ())}
        lengths = {end - start for start, end in pairwise(self.offsets) if end > len(self.text)}
        return [word for word in words if word in whole or len(word) in lengths]

    def _by_bytes(self) -> list[str] | None:
        try:
            return [self.content[start:end].decode() for start, end in pairwise(self.offsets)]
        except UnicodeDecodeError:
            return None

    def _by_characters(self) -> list[str]:
        text = self.text
        spans = enumerate(pairwise(self.offsets))
        return [text[start:end] if end <= len(text) else f"{LOST}{code}" for code, (start, end) in spans]

    def _was_made_from(self, levels: list[Any]) -> bool:
        if not all(isinstance(level, str) for level in levels):
            return False
        offsets = tuple(accumulate(map(len, levels), initial=0))
        return offsets == self.offsets and "".join(levels).encode().startswith(self.content)

    def _completed(self, name: Any, levels: list[str], others: set[str]) -> list[str]:
        """`levels` with the one that was cut in two, if just one of `others` has its start and its length."""
        text = self.text
        for code, (start, end) in enumerate(pairwise(self.offsets)):
            if not levels[code].startswith(LOST):
                continue
            fitting = [each for each in others if len(each) == end - start and each.startswith(text[start:])]
            if len(fitting) == 1 and text[start:]:
                levels[code] = fitting[0]
                others = others - set(fitting)
            elif fitting:
                raise InputError(
                    f"XGBoost kept only part of the levels of {name!r}, as it does with letters outside ASCII, "
                    f"so it is not clear which is {some(map(repr, sorted(fitting)))}. Give them all in their "
                    "training order: xdrift.adapt(model, categories={name: levels})."
                )
        return levels


def _saved(booster: Any) -> dict[str, Any]:
    text = booster.save_raw("json").decode()
    return json.loads(re.sub(BY_NODE + r"(\[[^]]*\])", r'\1"\2"', text))


def _trees(saved: dict[str, Any]) -> dict[str, Any]:
    return saved["learner"]["gradient_booster"]["model"]


def _joined(old: dict[str, Any], further: dict[str, Any]) -> dict[str, Any]:
    """The `old` model, followed by the `further` trees and with their levels, which start with the old ones."""
    model, added = _trees(old), _trees(further)
    n_old = len(model["trees"])
    model["trees"] += [tree | {"id": n_old + tree["id"]} for tree in added["trees"]]
    model["tree_info"] += added["tree_info"]
    model["iteration_indptr"] += [n_old + end for end in added["iteration_indptr"][1:]]
    model["gbtree_model_param"]["num_trees"] = str(len(model["trees"]))
    model["cats"] = added["cats"]
    return old


wrap = XGBoost


# Files.


def writes(content: bytes) -> bool:
    head = content[:200].removeprefix(BOM_UTF8).lstrip()
    return head.startswith(b"{") and b"learner" in head


def release(content: bytes) -> Release:
    """Binary JSON has a byte for each of its numbers. A pickle holds the model in that form."""
    binary = re.search(rb"version\[#L\0{7}\x03i(.)i(.)", content, re.DOTALL)
    if binary:
        return tuple(map(ord, binary.groups()))
    return release_in(content, rb'"version"\s*:\s*\[(\s*\d+,\s*\d+)')


def load(content: bytes) -> Any:
    import xgboost

    content = content.removeprefix(BOM_UTF8).lstrip()
    with tried_apart("xgboost", TRIAL, content):
        booster = xgboost.Booster(model_file=bytearray(content))
    written = release(content)
    if is_newer("xgboost", written) and _loses_fields(booster, content):
        refuse_newer("xgboost", written)
    writer = booster.attr("scikit_learn")
    if not writer:
        return booster
    # A scikit-learn class wrote it, and would predict with the trees up to its best iteration.
    classes = {"classifier": xgboost.XGBClassifier, "ranker": xgboost.XGBRanker}
    estimator = classes.get(json.loads(writer).get("_estimator_type"), xgboost.XGBRegressor)()
    estimator.load_model(bytearray(content))
    return estimator


def _loses_fields(booster: Any, content: bytes) -> bool:
    """XGBoost skips a field that it does not know, such as a later release's weights of trees, without a word."""
    again = bytes(booster.save_raw("ubj" if content.startswith(b"{L") else "json"))
    given, kept = (set(re.findall(rb"[a-z_]{4,}", each)) for each in (content, again))
    return not given <= kept
