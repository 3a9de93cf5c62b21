"""What it takes to train a model again: its seeds, what it aims at, and how further trees are held back."""

import re
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from xdrift.models.base import Model

MEDIAN_OBJECTIVES = ("reg:absoluteerror", "regression_l1", "mae", "absolute_error")

LEAF_WEIGHT = 5
"""The least sum of second derivatives in a leaf, which XGBoost calls ``min_child_weight``."""
LEAF_ROWS = 20
"""The same where a library counts rows: 20 rows at even odds weigh 5."""
PENALTY = 10
"""On the squares of the leaves' values."""


Weights = np.ndarray | None


class Growth(NamedTuple):
    """Further trees to grow. They are held back, so that they follow a real change and not the noise.

    `columns` has the positions of the only columns that they may split on, or is None for all.
    """

    n_trees: int
    depth: int
    seed: int = 0
    rate: float = 0.1
    columns: tuple[int, ...] | None = None

    def restrained(self, depth: Any, leaf_weight: Any = 0, penalty: Any = 0) -> tuple[int, float, float]:
        """A model's own settings, each made at least as strict as ours. A depth of None, 0 or -1 is no limit."""
        own = int(depth or 0)
        shallower = own if 0 < own < self.depth else self.depth
        return shallower, max(float(leaf_weight), LEAF_WEIGHT), max(float(penalty), PENALTY)

    def barred(self, width: int) -> list[int]:
        """The positions of the columns that the trees must leave alone."""
        return [] if self.columns is None else [j for j in range(width) if j not in self.columns]

    def blanked(self, rows: Any) -> Any:
        """A table or an array with one value throughout each barred column, so that no tree can split on it."""
        blank = rows.copy()
        for j in self.barred(rows.shape[1]):
            if isinstance(rows, np.ndarray):
                blank[:, j] = rows[0, j]
            else:
                blank.isetitem(j, rows.iloc[:, j].array.take(np.zeros(len(rows), int)))
        return blank


def with_part_replaced(whole: Any, part: Any, replacement: Any) -> Any:
    """A copy of a pipeline or another wrapper, with `replacement` wherever it held the estimator `part`."""
    return copy_of(whole, {id(part): replacement})


def copy_of(estimator: Any, memo: dict[int, Any] | None = None) -> Any:
    """``deepcopy``, which would let a frozen CatBoost model copy itself in the place of its wrapper."""
    memo = memo or {}
    for frozen in _frozen_in(estimator):
        memo.setdefault(id(frozen), type(frozen)(deepcopy(frozen.estimator, memo)))
    return deepcopy(estimator, memo)


def _frozen_in(value: Any) -> list[Any]:
    """Each ``FrozenEstimator``, after any that it holds."""
    inside = value if isinstance(value, list | tuple) else []
    if hasattr(type(value), "get_params"):
        inside = list(vars(value).values())
    found = [frozen for each in inside for frozen in _frozen_in(each)]
    return [*found, value] if type(value).__name__ == "FrozenEstimator" else found


def row_weights(model: "Model", labels: np.ndarray) -> np.ndarray:
    """The weight that a classifier's own settings give each row's class. Most give 1."""
    from sklearn.utils.class_weight import compute_sample_weight

    settings = model.settings
    by_class = settings.get("class_weight") or settings.get("class_weights")
    if settings.get("is_unbalance") or isinstance(by_class, str):
        return compute_sample_weight("balanced", labels)
    if isinstance(by_class, list):
        by_class = dict(zip(model.outputs, by_class))
    if not by_class:
        by_class = {model.outputs[-1]: float(settings.get("scale_pos_weight") or 1)}
    return np.array([by_class.get(label, 1.0) for label in labels.tolist()])


def objective_of(model: "Model") -> str:
    """What the model was trained to minimise, as its library names it, in lower case."""
    settings = model.settings
    return str(settings.get("objective") or settings.get("loss_function") or settings.get("loss")).lower()


def quantile_of(model: "Model") -> float | None:
    """The quantile of the label that a regressor predicts, or None if it predicts the mean."""
    settings = model.settings
    objective = objective_of(model)
    if objective in MEDIAN_OBJECTIVES:
        return 0.5
    if "quantile" not in objective and "quantile" not in model.name.lower():
        return None
    stated = settings.get("quantile_alpha") or settings.get("quantile") or settings.get("alpha") or objective
    # XGBoost writes it as [9E-1], and CatBoost into the objective's name.
    number = re.search(r"(?:^|\[|alpha=)(\d[\d.e-]*)", str(stated).lower())
    return float(number[1]) if number else 0.5


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` in every part that takes one."""
    from sklearn.base import clone

    fresh = clone(estimator)
    for part in parts_of(fresh).values():
        name = _seed_name(part)
        if name and hasattr(part, "set_params"):
            part.set_params(**{name: seed})
        elif name:
            setattr(part, name, seed)
    return fresh


def parts_of(estimator: Any) -> dict[str, Any]:
    """The estimator, under the name "", and its settings, among which are the estimators and splitters inside it.

    What is frozen is left out: it is shared with every clone, and never fitted again.
    """
    parts = {"": estimator} | estimator.get_params()
    frozen = tuple(name for name, part in parts.items() if type(part).__name__ == "FrozenEstimator")
    inside_frozen = tuple(f"{name}__" for name in frozen)
    return {
        name: part
        for name, part in parts.items()
        if name not in frozen and not name.startswith(inside_frozen) and not isinstance(part, type)
    }


def _seed_name(part: Any) -> str | None:
    """What `part` calls its seed, if it takes one."""
    if not hasattr(part, "get_params"):
        is_random_splitter = hasattr(part, "get_n_splits") and getattr(part, "shuffle", True)
        return "random_state" if is_random_splitter and hasattr(part, "random_state") else None
    if "random_state" in part.get_params(deep=False):
        return "random_state"
    # CatBoost lists only the settings that it was given.
    return "random_seed" if type(part).__module__.startswith("catboost") else None
