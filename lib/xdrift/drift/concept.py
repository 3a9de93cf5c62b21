"""Paper A's two permutation tests for concept drift. Rows must have labels of both classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from xdrift import parallel

Labelled: TypeAlias = tuple[np.ndarray, np.ndarray]

DEPTH = 10
ENOUGH_EXCEEDANCES = 10
MIN_IN_CLASS = 5


@dataclass(frozen=True)
class Effort:
    """How much work the two tests do. A sample of 0 training rows means all of them."""

    rows: int = 1000
    trees: int = 20
    drop_rows: int = 10_000
    drop_trees: int = 10
    permutations: int = 99
    stop_early: bool = True


def can_test(y: np.ndarray) -> bool:
    """Whether both classes have enough rows to be cross-validated."""
    return bool(min((y == 0).sum(), (y == 1).sum()) >= MIN_IN_CLASS)


def conditional_test(reference: Labelled, current: Labelled, effort: Effort, rng: Any) -> dict[str, float]:
    """Does knowing the label help a forest to tell the two periods apart?"""
    rng = np.random.default_rng(rng)
    size = min(effort.rows, len(reference[1]), len(current[1]))
    chosen = [(X, y, rng.choice(len(y), size, replace=False)) for X, y in (reference, current)]
    X, y = np.vstack([X[rows] for X, _, rows in chosen]), np.concatenate([y[rows] for _, y, rows in chosen])
    period, seed = np.repeat([0, 1], size), int(rng.integers(2**31))

    def accuracy(*columns: np.ndarray) -> float:
        return _cross_validated(np.column_stack(columns), period, effort.trees, 5, "accuracy", seed)

    without, with_label = accuracy(X), accuracy(X, y)
    p, done = _p_values(
        np.array([with_label]),
        lambda count: [[accuracy(X, rng.permutation(y))] for _ in range(count)],
        effort,
        1,
    )
    return {"accuracy_x": without, "accuracy_xy": with_label, "p_value": p[0], "permutations": done[0]}


def performance_drop_test(
    reference: Labelled, windows: Sequence[Labelled], effort: Effort, rng: Any
) -> list[dict[str, float]]:
    """Does a classifier do worse on each window than in cross-validation on the reference?

    The null permutes the labels, so it stands for "no signal", not for "no drift". One fit serves all
    windows. Samples keep the share of each class, with enough of the rarer one to cross-validate.
    """
    rng = np.random.default_rng(rng)
    reference, *windows = (_stratified(*each, effort.drop_rows, rng) for each in (reference, *windows))
    seed = int(rng.integers(2**31))
    observed = _drops(reference, windows, effort.drop_trees, seed, None)

    def draw(count: int) -> list[np.ndarray]:
        return parallel.run(
            _drops, [(reference, windows, effort.drop_trees, seed, r) for r in rng.spawn(count)]
        )

    p, done = _p_values(observed, draw, effort, 10)
    return [{"drop": d, "p_value": v, "permutations": n} for d, v, n in zip(observed, p, done)]


def _p_values(
    observed: np.ndarray, draw: Callable[[int], Any], effort: Effort, at_once: int
) -> tuple[np.ndarray, np.ndarray]:
    """One-sided permutation p-values and the draws used, stopping by Besag and Clifford's rule."""
    limit = ENOUGH_EXCEEDANCES if effort.stop_early else np.inf
    exceeds = np.empty((0, len(observed)), bool)
    while len(exceeds) < effort.permutations and (exceeds.sum(axis=0) < limit).any():
        exceeds = np.vstack(
            [exceeds, np.array(draw(min(at_once, effort.permutations - len(exceeds)))) >= observed]
        )
    running = exceeds.cumsum(axis=0)
    stopped = running[-1] >= limit
    done = np.where(stopped, (running >= limit).argmax(axis=0) + 1, len(exceeds))
    return np.where(stopped, ENOUGH_EXCEEDANCES / done, (1 + running[-1]) / (1 + done)), done


def _drops(
    reference: Labelled, windows: Sequence[Labelled], trees: int, seed: int, shuffle: Any
) -> np.ndarray:
    from sklearn.metrics import roc_auc_score

    (X, y), *later = ((X, shuffle.permutation(y) if shuffle else y) for X, y in (reference, *windows))
    before, model = _cross_validated(X, y, trees, 3, "roc_auc", seed), _forest(trees, seed).fit(X, y)
    return np.array([before - roc_auc_score(y, model.predict_proba(X)[:, 1]) for X, y in later])


def _stratified(X: np.ndarray, y: np.ndarray, size: int, rng: np.random.Generator) -> Labelled:
    if not 0 < size < len(y):
        return X, y
    classes = [np.flatnonzero(y == value) for value in (0, 1)]
    counts = [min(len(rows), max(MIN_IN_CLASS, round(size * len(rows) / len(y)))) for rows in classes]
    rows = np.concatenate([rng.choice(rows, count, replace=False) for rows, count in zip(classes, counts)])
    return X[rows], y[rows]


def _forest(trees: int, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(trees, max_depth=DEPTH, random_state=seed)


def _cross_validated(X: np.ndarray, y: np.ndarray, trees: int, folds: int, scoring: str, seed: int) -> float:
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    return cross_val_score(
        _forest(trees, seed), X, y, cv=splitter, scoring=scoring, error_score="raise"
    ).mean()
