"""Paper A's two permutation tests for concept drift. Rows must have labels of both classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from xdrift import parallel
from xdrift.drift import classifier
from xdrift.stats.metrics import roc_auc

Labelled: TypeAlias = tuple[np.ndarray, np.ndarray]

DEPTH = 10
MIN_IN_CLASS = 5


@dataclass(frozen=True)
class Effort:
    """How much work the two tests do. A sample of 0 training rows means all of them.

    To `stop_early` is to stop once this many `exceedances` have matched the real statistic.
    The forests are scikit-learn's if `scikit_learn` is set, and otherwise the much faster ones of `classifier`.
    """

    rows: int = 1000
    trees: int = 20
    drop_rows: int = 10_000
    drop_trees: int = 10
    permutations: int = 99
    stop_early: bool = True
    exceedances: int = 10
    scikit_learn: bool = False


def can_test(y: np.ndarray) -> bool:
    """Whether both classes have enough rows to be cross-validated."""
    return bool(min((y == 0).sum(), (y == 1).sum()) >= MIN_IN_CLASS)


def conditional_test(reference: Labelled, current: Labelled, effort: Effort, rng: Any) -> dict[str, float]:
    """Does knowing the label help a forest to tell the two periods apart?"""
    rng = np.random.default_rng(rng)
    size = min(effort.rows, len(reference[1]), len(current[1]))
    chosen = [(X, y, rng.choice(len(y), size, replace=False)) for X, y in (reference, current)]
    X = np.vstack([X[rows] for X, _, rows in chosen])
    y = np.concatenate([y[rows] for _, y, rows in chosen])
    period = np.repeat([0, 1], size)
    seed = int(rng.integers(2**31))

    columns = _columns(np.column_stack([X, y]), effort)
    folds = _folds(period, 5, seed)

    def accuracy(columns: np.ndarray) -> float:
        said = [_predicted(columns, period, *fold, effort.trees, seed) > 0.5 for fold in folds]
        return float(np.mean([np.mean(each == period[held]) for each, (_, held) in zip(said, folds)]))

    def with_shuffled_label() -> float:
        return accuracy(np.vstack([columns[:-1], rng.permutation(columns[-1])]))

    without = accuracy(columns[:-1])
    with_label = accuracy(columns)
    p, done = _p_values(
        np.array([with_label]),
        lambda count: [[with_shuffled_label()] for _ in range(count)],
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
    columns = _columns(np.vstack([X for X, _ in (reference, *windows)]), effort)
    problem = (columns, [y for _, y in (reference, *windows)], effort.drop_trees, seed)
    observed = _drops(*problem, None)

    def draw(count: int) -> list[np.ndarray]:
        return parallel.run(_drops, [(*problem, each) for each in rng.spawn(count)])

    at_once = 1 if parallel.in_task.get() else 10  # a batch fills the workers, but may go on past the verdict
    p, done = _p_values(observed, draw, effort, at_once)
    return [{"drop": d, "p_value": v, "permutations": n} for d, v, n in zip(observed, p, done)]


def _p_values(
    observed: np.ndarray, draw: Callable[[int], Any], effort: Effort, at_once: int
) -> tuple[np.ndarray, np.ndarray]:
    """One-sided permutation p-values and the draws used, stopping by Besag and Clifford's rule."""
    limit = effort.exceedances if effort.stop_early else np.inf
    exceeds = np.empty((0, len(observed)), bool)
    while len(exceeds) < effort.permutations and (exceeds.sum(axis=0) < limit).any():
        exceeds = np.vstack(
            [exceeds, np.array(draw(min(at_once, effort.permutations - len(exceeds)))) >= observed]
        )
    running = exceeds.cumsum(axis=0)
    stopped = running[-1] >= limit
    done = np.where(stopped, (running >= limit).argmax(axis=0) + 1, len(exceeds))
    return np.where(stopped, effort.exceedances / done, (1 + running[-1]) / (1 + done)), done


def _drops(columns: np.ndarray, labels: list[np.ndarray], trees: int, seed: int, shuffle: Any) -> np.ndarray:
    """Cross-validated ROC-AUC on the first period, less that on each of the others."""
    first, *later = (shuffle.permutation(y) if shuffle else y for y in labels)
    before = np.mean(
        [
            roc_auc(first[held], _predicted(columns, first, rest, held, trees, seed))
            for rest, held in _folds(first, 3, seed)
        ]
    )
    scores = _predicted(
        columns, first, np.arange(len(first)), np.arange(len(first), columns.shape[1]), trees, seed
    )
    parts = np.split(scores, np.cumsum([len(y) for y in later]))
    return np.array([before - roc_auc(y, part) for y, part in zip(later, parts)])


def _stratified(X: np.ndarray, y: np.ndarray, size: int, rng: np.random.Generator) -> Labelled:
    if not 0 < size < len(y):
        return X, y
    classes = [np.flatnonzero(y == value) for value in (0, 1)]
    counts = [min(len(rows), max(MIN_IN_CLASS, round(size * len(rows) / len(y)))) for rows in classes]
    rows = np.concatenate([rng.choice(rows, count, replace=False) for rows, count in zip(classes, counts)])
    return X[rows], y[rows]


def _folds(y: np.ndarray, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    from sklearn.model_selection import StratifiedKFold

    return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(y, y))


def _columns(X: np.ndarray, effort: Effort) -> np.ndarray:
    """Features by rows: the values for scikit-learn's forest, and their bins for ours."""
    return X.T.astype(np.float32) if effort.scikit_learn else classifier.binned(X)


def _predicted(
    columns: np.ndarray, y: np.ndarray, fitted: np.ndarray, asked: np.ndarray, trees: int, seed: int
) -> np.ndarray:
    if columns.dtype == np.uint8:
        rng = np.random.default_rng(seed)
        return classifier.probabilities(columns, y.astype(np.uint8), fitted, asked, trees, DEPTH, rng)
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(trees, max_depth=DEPTH, random_state=seed).fit(
        columns.T[fitted], y[fitted]
    )
    return forest.predict_proba(columns.T[asked])[:, 1]
