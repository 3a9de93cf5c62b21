"""How well scores rank or predict labels. A higher score stands for a positive."""

import numpy as np

from xdrift.intervals import Estimate, batch_of
from xdrift.parallel import kernel

SMALLEST_PROBABILITY = 1e-7
"""float32 cannot tell a smaller one from certainty of the other class."""


def log_losses(probability_of_label: np.ndarray) -> np.ndarray:
    """Each row's log loss, from the probability that the model gave to the row's own class."""
    return -np.log(np.maximum(probability_of_label, SMALLEST_PROBABILITY))


def ranks_among(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of the `known` values lie below each of `values`. A tie counts half.

    >>> ranks_among(np.array([3, 1, 2, 2]), np.array([9, 2])).tolist()
    [4.0, 2.0]
    """
    known = np.sort(known)
    order = values.argsort()  # a search for sorted values is much faster
    ranks = np.empty(len(values))
    ranks[order] = sum(known.searchsorted(values[order], side) for side in ("left", "right")) / 2
    return ranks


def roc_auc(y: np.ndarray, scores: np.ndarray) -> float:
    """The share of pairs of a positive and a negative that the scores put in order. A tie counts half.

    It is NaN without both classes. scikit-learn's own checks its input for longer than a small forest
    takes to grow.

    >>> roc_auc(np.array([0, 1, 0, 1]), np.array([0.1, 0.4, 0.4, 0.9]))
    0.875
    """
    wins, pairs = _wins_and_pairs(y, scores, np.ones(len(y)), np.zeros(len(y), int))
    return float(wins.sum() / pairs.sum()) if pairs.any() else np.nan


def roc_auc_estimate(
    y: np.ndarray,
    scores: np.ndarray,
    source: str,
    *,
    weights: np.ndarray | None = None,
    batch: np.ndarray | None = None,
) -> Estimate:
    """ROC-AUC with an interval. The rows are in time order, unless `batch` numbers each row's batch."""
    weights = np.ones(len(y)) if weights is None else weights
    batch = batch_of(len(y)) if batch is None else batch
    wins, pairs = _wins_and_pairs(y, scores, weights, batch)
    with np.errstate(invalid="ignore", divide="ignore"):
        value = wins.sum() / pairs.sum()
        replicates = _without_each_batch(wins) / _without_each_batch(pairs)
    return Estimate(value, {source: replicates}).within(0, 1)


def _wins_and_pairs(
    y: np.ndarray, scores: np.ndarray, weights: np.ndarray, batch: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the pairs in order, and of all pairs, by the positive's batch and the negative's."""
    n_batches = batch.max(initial=0) + 1
    positives = np.where(y == 1, weights, 0.0).astype(float)
    negatives = weights - positives
    scores = np.array(scores, float)
    wins = _wins(scores.argsort(), scores, positives, negatives, batch.astype(np.int64), n_batches)
    return wins, np.outer(np.bincount(batch, positives, n_batches), np.bincount(batch, negatives, n_batches))


@kernel
def _wins(
    order: np.ndarray,
    scores: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
    batch: np.ndarray,
    size: int,
) -> np.ndarray:
    """One pass up the scores. Half of a negative's weight lies below the positives that tie with it."""
    wins = np.zeros((size, size))
    below = np.zeros(size)
    start = 0
    for stop, row in enumerate(order, 1):
        below[batch[row]] += negatives[row] / 2
        if stop == len(order) or scores[order[stop]] != scores[row]:
            for tied in order[start:stop]:
                for other in range(size if positives[tied] else 0):
                    wins[batch[tied], other] += positives[tied] * below[other]
            for tied in order[start:stop]:
                below[batch[tied]] += negatives[tied] / 2
            start = stop
    return wins


def _without_each_batch(table: np.ndarray) -> np.ndarray:
    """The total of a table of batches by batches, without each batch's row and column in turn."""
    others = 1 - np.eye(len(table))
    return (others @ table * others).sum(axis=1)
