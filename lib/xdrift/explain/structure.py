"""The shape of an explanation: how its importance is spread over the features."""

import numpy as np
import pandas as pd

from xdrift.explain.ranking import top_features
from xdrift.forest import base

MEASURES = ("top-k mass", "entropy", "effective features", "non-zero features")
CELLS_AT_ONCE = 100_000
TINY = np.finfo(float).tiny


def as_shares(importance: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Each row's importance without its signs, scaled to sum to 1. A row of zeros stays one.

    >>> as_shares(np.array([[3.0, -1.0], [0.0, 0.0]])).tolist()
    [[0.75, 0.25], [0.0, 0.0]]
    """
    return base.as_shares(np.abs(np.asarray(importance, float)))


def structure(importance: np.ndarray, k: int) -> pd.DataFrame:
    """Four measures of each row's shares of importance.

    >>> structure(np.array([[0.5, 0.5, 0.0]]), k=1).round(2).iloc[0].to_dict()
    {'top-k mass': 0.5, 'entropy': 0.69, 'effective features': 2.0, 'non-zero features': 2.0}
    """
    parts = np.array_split(importance, 1 + importance.size // CELLS_AT_ONCE)
    return pd.DataFrame(np.vstack([_measures(as_shares(part), k) for part in parts]), columns=MEASURES)


def _measures(shares: np.ndarray, k: int) -> np.ndarray:
    mass = np.take_along_axis(shares, top_features(shares, k), axis=1).sum(axis=1)
    entropy = -np.einsum("ij,ij->i", shares, np.log(np.maximum(shares, TINY)))
    return np.column_stack([mass, entropy, np.exp(entropy), np.count_nonzero(shares, axis=1)])


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's correlation, which is NaN if either side has no order."""
    from scipy.stats import spearmanr

    if np.ptp(first) > 0 and np.ptp(second) > 0:
        return spearmanr(first, second).statistic
    return np.nan
