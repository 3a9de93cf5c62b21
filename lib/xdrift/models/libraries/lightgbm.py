"""LightGBM's scikit-learn classes and its bare Booster, their further trees and their files."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table
from xdrift.errors import InputError
from xdrift.models import levels
from xdrift.models.adapter import NEEDS_MORE_THAN_LABELS, OCCLUSION, not_fitted
from xdrift.models.boosted import Coded
from xdrift.models.exactness import Shap
from xdrift.models.libraries import (
    CUT_SHORT,
    Release,
    check_tree,
    imported,
    refuse_newer,
    release_in,
    require,
    tried_apart,
)
from xdrift.models.training import Growth, Weights, with_part_replaced
from xdrift.models.trees import entries, lightgbm_shap

ROUNDS = "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds num_boost_round max_iter"
STOPPING = "early_stopping_round early_stopping_rounds early_stopping n_iter_no_change"
OF_ONE_FIT = {*ROUNDS.split(), *STOPPING.split(), "categorical_feature"}
"""Parameters that a refit sets for itself, with their aliases. So it does with every seed."""

DEFAULTS = {
    "boosting": "gbdt",
    "learning_rate": 0.1,
    "boost_from_average": True,
    "is_unbalance": False,
    "scale_pos_weight": 1,
}
"""Of the parameters that are read here. A file from an older LightGBM lacks some."""

RESTRAINED = ("max_depth", "min_sum_hessian_in_leaf", "lambda_l2")
PARAMETERS = re.compile(r"^parameters:$.*^end of parameters$", re.DOTALL | re.MULTILINE)

CLASSIFYING = ("binary", "multiclass", "multiclassova")

LEVELS = "pandas_categorical:"
TRIAL = """
booster = lightgbm.Booster(model_file="model")
booster.predict(numpy.repeat([[-1e30], [0], [1], [1e30]], booster.num_feature(), 1))
"""


class LightGBM(Coded):
    """It predicts with the trees up to its best iteration, as LightGBM does."""

    dtype = np.float64

    def __init__(self, estimator: Any) -> None:
        import lightgbm

        super().__init__(estimator)
        self._bare = isinstance(estimator, lightgbm.Booster)
        if not self._bare and not estimator.__sklearn_is_fitted__():
            raise not_fitted(estimator)
        booster = estimator if self._bare else estimator.booster_
        self._booster = booster
        names = booster.feature_name()
        self.n_features = booster.num_feature()
        self.features = None if names == [f"Column_{j}" for j in range(len(names))] else names
        self._names = self.features
        self.n_margins = booster.num_model_per_iteration()
        settings = self._settings
        objective = settings.get("objective", "custom")

        self.is_probability = objective in (*CLASSIFYING, "cross_entropy")
        has_classes = isinstance(estimator, lightgbm.LGBMClassifier)
        self._number_outputs(objective in CLASSIFYING or has_classes)
        if has_classes:
            self.outputs = estimator.classes_.tolist()
        self._numbers_its_classes = not has_classes
        if settings.get("linear_tree"):
            self.explainer = OCCLUSION
        if objective in ("lambdarank", "rank_xendcg") or (self._bare and objective == "custom"):
            self.why_no_refit = NEEDS_MORE_THAN_LABELS

        # LightGBM keeps the levels of each pandas category in turn, but not which column had them.
        self._split_by_level = sorted(settings.get("categorical_feature", []))
        self._lists = [list(each) for each in booster.pandas_categorical or ()]
        self._stored = dict(zip(self._split_by_level, self._lists)) if self._in_step(names) else None
        self._pinned: dict[int, list[Any]] | None = None if self._lists else {}
        self._levels = {j: (self._stored or {}).get(j, []) for j in self._split_by_level}

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The training parameters under their main names, as a model file has them."""
        loaded = type(self._booster)(model_str=self._booster.model_to_string(num_iteration=1))
        stored = loaded.params or loaded._get_loaded_param()  # before 4.7, only a file filled `params`
        return DEFAULTS | stored

    def _in_step(self, names: list[str]) -> bool:
        """Whether the pandas categories can be the very columns that are split by level."""
        if not self._lists:
            return True
        # LightGBM takes a category's integer name for its position.
        if len(self._lists) != len(self._split_by_level) or any(
            n.isdigit() and int(n) != j for j, n in enumerate(names)
        ):
            return False
        seen = self._booster.dump_model(num_iteration=1)["feature_infos"]
        return all(
            seen[names[j]]["max_value"] < len(known)
            for j, known in zip(self._split_by_level, self._lists)
            if names[j] in seen
        )

    # Levels.

    def anchored(self, reference: Table) -> "LightGBM":
        model = super().anchored(reference)
        model._pinned = self._coding(self.table(reference, "reference"))
        return model

    def _coding(self, table: pd.DataFrame) -> dict[int, list[Any]]:
        if self._pinned is not None:
            return self._pinned
        kinds = table.dtypes.tolist()
        places = [j for j, kind in enumerate(kinds) if kind.kind in "OU" and not levels.has_codes(kind)]
        if len(places) == len(self._lists):  # LightGBM's own rule
            return dict(zip(places, self._lists))
        if self._stored is None:
            raise InputError(
                f"The model was fitted on {len(self._lists)} pandas categories, and the table has {len(places)}. "
                "Give the same columns the dtype 'category'."
            )
        return self._stored

    def _native(self, column: pd.Series, j: int) -> pd.Series:
        if self._stored is not None and j not in self._stored:  # it was fitted on codes
            return column
        return column if isinstance(column.dtype, pd.CategoricalDtype) else column.astype("category")

    # Scores.

    def _predict(self, values: np.ndarray, raw: bool = False) -> np.ndarray:
        output = self._booster.predict(values, raw_score=raw)
        return output / self._averaged if raw else output

    def _contributions(self, values: np.ndarray) -> np.ndarray:
        return self._booster.predict(values, pred_contrib=True) / self._averaged

    @property
    def _averaged(self) -> int:
        """A random forest's raw score is the sum of this many trees, and it predicts their mean."""
        return self._rounds if self._settings["boosting"] == "rf" else 1

    def _tree_shap(self, values: np.ndarray, margins: Sequence[int]) -> Iterable[Shap]:
        return lightgbm_shap(self._booster, values, margins)

    @property
    def _rounds(self) -> int:
        best = self._booster.best_iteration
        return best if best > 0 else self._booster.current_iteration()

    def _content(self) -> bytes:
        trees = self._booster.model_to_string().partition("end of trees")[0]
        return f"{trees}{self._lists}".encode()

    # Refits and further trees.

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | self._settings

    @property
    def _length(self) -> int:
        return self._rounds if self._booster.best_iteration > 0 else self._settings["num_iterations"]

    def unfitted(self, seed: int) -> Any:
        """An unfitted copy of a scikit-learn class, for as many rounds as this one predicts with."""
        changed = {"random_state": seed, "n_estimators": self._length}
        return type(self.estimator)(**_reusable(self.estimator.get_params()) | changed)

    def _fit_arguments(self, weights: Weights) -> dict[str, Any]:
        """If its categories are the pandas categories, it finds them by itself."""
        finds_them = self._stored is not None and list(self._stored) == self._split_by_level
        return super()._fit_arguments(weights) | (
            {} if finds_them else {"categorical_feature": self._split_by_level}
        )

    def _fit(self, table: pd.DataFrame, labels: Any, seed: int, weights: Weights) -> Any:
        return self._train(table, labels, weights, seed, self._rounds if self._bare else self._length)

    def _train(
        self,
        table: pd.DataFrame,
        labels: Any,
        weights: Weights,
        seed: int,
        n_rounds: int,
        start: Any = None,
        **changed: Any,
    ) -> Any:
        """An estimator with this one's settings. Those `changed` go by their main names, which overrule any alias."""
        import lightgbm

        rows, numbered = self._training_data(table, labels)
        if self._bare:
            data = lightgbm.Dataset(rows, numbered, weight=weights, categorical_feature=self._split_by_level)
            settings = _reusable(self._settings) | changed | {"seed": seed, "verbosity": -1}
            return lightgbm.train(settings, data, n_rounds, init_model=start)
        learner = self.unfitted(seed).set_params(**changed, n_estimators=n_rounds)
        return learner.fit(rows, labels, weights, categorical_feature=self._split_by_level, init_model=start)

    def why_no_extension(self) -> str:
        if self._settings["boosting"] == "rf":
            return "it averages its trees, as a random forest does"
        return super().why_no_extension()

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        gains = np.array(self._settings.get("feature_contri") or np.ones(table.shape[1]), float)
        gains[growth.barred(len(gains))] = 0
        changed = dict(
            zip(RESTRAINED, growth.restrained(*map(self._settings.get, RESTRAINED))),
            learning_rate=growth.rate,
            feature_contri=gains.tolist(),
            feature_fraction=1,
            feature_fraction_bynode=1,
            boosting="gbdt",  # a dart would rescale the old trees
            verbosity=-1,
        )
        longer = self._train(table, labels, weights, growth.seed, growth.n_trees, self._trees(), **changed)
        return self._holding(longer if self._bare else longer.booster_)

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        booster = self._trees()
        sizes = re.findall(r"\nnum_leaves=(\d+)", booster.model_to_string())
        for tree, n_leaves in enumerate(sizes):
            shift = shifts[tree] if tree < len(shifts) else 0
            for leaf in range(int(n_leaves)):
                booster.set_leaf_output(tree, leaf, scale * booster.get_leaf_output(tree, leaf) + shift)
        return self._holding(booster)

    def _trees(self) -> Any:
        """A copy of the booster, with the trees that it predicts with."""
        return type(self._booster)(model_str=self._booster.model_to_string(num_iteration=self._rounds))

    def _holding(self, booster: Any) -> Any:
        """A copy of the estimator with the trees of `booster`, and with its own record of its settings."""
        (own,) = PARAMETERS.findall(self._booster.model_to_string(num_iteration=1))
        own = re.sub(r"\[num_iterations: \d+\]", f"[num_iterations: {self._length}]", own)
        booster = type(booster)(model_str=PARAMETERS.sub(lambda _: own, booster.model_to_string()))
        if self._bare:
            return booster
        estimator = with_part_replaced(self.estimator, self._booster, booster)
        estimator._best_iteration = 0
        return estimator


wrap = LightGBM


def _reusable(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in settings.items()
        if name not in OF_ONE_FIT and not name.endswith("seed")
    }


# Files.


def writes(content: bytes) -> bool:
    head = content[:200].removeprefix(BOM_UTF8)
    return head.split()[:1] == [b"tree"] and b"version=" in head


def release(content: bytes) -> Release:
    """Only the major version, which is that of the format."""
    return release_in(content, rb"version=v(\d+)")


def load(content: bytes) -> Any:
    refuse_newer("lightgbm", release(content))  # it would read any format as its own
    text = content.decode("utf-8-sig").replace("\r\n", "\n")  # it finds its trees by counting bytes
    _check_ending(text)
    _check_trees(text)
    with tried_apart("lightgbm", TRIAL, text.encode()):
        return imported("lightgbm").Booster(model_str=text)


def _check_ending(text: str) -> None:
    """LightGBM opens a file without its end. Python's package writes the categories' levels in the last line."""
    if LEVELS in text:
        require(text.rstrip().endswith(("]]", ":[]", ":null")), CUT_SHORT)
    else:  # other programs write no such line
        require(text.endswith("end of parameters\n"), CUT_SHORT)
        require(
            not re.search(r"\[categorical_feature: [^]]", text),
            "it has categories, and lacks the last line, which lists their levels; if it was fitted on codes, "
            f"add the line {LEVELS}null",
        )


def _check_trees(text: str) -> None:
    """A wrong index need not crash a trial, whose rows miss most nodes. LightGBM follows it unchecked."""
    header, *trees = map(entries, text.partition("end of trees")[0].split("\nTree="))
    n_classes = {header["num_class"], *re.findall(r"num_class:(\d+)", header.get("objective", ""))}
    require(n_classes == {header["num_tree_per_iteration"]}, "its classes do not fit its trees")
    for tree in trees:
        on_levels = _integers(tree, "decision_type") % 2 == 1
        n_splits = len(on_levels)
        nodes = range(-n_splits - 1, n_splits) if n_splits else [0]  # the leaves are numbered from -1 down
        features = _integers(tree, "split_feature", "leaf_features")
        check_tree(
            nodes, _integers(tree, "left_child", "right_child"), features, int(header["max_feature_idx"]) + 1
        )

        sets = np.array(tree["threshold"].split())[on_levels].astype(np.uint32)
        ends = _integers(tree, "cat_boundaries")
        no_such_levels = "a tree points to levels that do not exist"
        require(sets < int(tree["num_cat"]), no_such_levels)
        require(np.diff(ends, prepend=0, append=len(_integers(tree, "cat_threshold"))) >= 0, no_such_levels)


def _integers(tree: dict[str, str], *names: str) -> np.ndarray:
    return np.array([number for name in names for number in tree.get(name, "").split()], np.int64)
