"""Paper B's stability score: how closely a feature's importance follows its own recent trend."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, as_frame, is_frame, numbers, row_values
from xdrift.errors import InputError

EPS = 1e-8
DIAGNOSES = {
    (True, False): "dependable",
    (True, True): "robust to drift",
    (False, False): "unstable model",
    (False, True): "adapting to drift",
}
"""By (stable, drifting)."""


def stability_score(
    importance: Table, weights: Any = None, decay: float = 0.7, *, scaled: bool = False
) -> pd.Series:
    """The EWMA stability score of Ostrowski and Hryniewicz (CEUR 4059, paper 14).

    It is 1 for importance that never leaves its trend, and has no lower limit.

    Parameters
    ----------
    importance : DataFrame or array of shape (windows, features)
        Any measure of importance over time, such as mean SHAP or mean ExIFFI.
    weights : Series or array of shape (windows,), optional
        The model's performance in each window. A Series is matched to the windows by its labels.
    decay : float
        The share of the old trend that each step keeps.
    scaled : bool
        First divide importance by its mean total absolute value, and the weights by their mean, so that
        neither the units nor a weak model move the score.

    Returns
    -------
    Series
        One value for each feature.

    Examples
    --------
    >>> import pandas as pd, xdrift as xd
    >>> xd.stability_score(pd.DataFrame({"a": [0.5, 1, -0.5, 0.25]})).round(6).to_dict()
    {'a': 0.706002}
    """
    return running_stability(importance, weights, decay, scaled=scaled).iloc[-1].rename("stability")


def running_stability(
    importance: Table, weights: Any = None, decay: float = 0.7, *, scaled: bool = False
) -> pd.DataFrame:
    """The score as it stands after each window but the first."""
    return 1 - charges(importance, weights, decay, scaled=scaled).expanding().mean()


def charges(
    importance: Table, weights: Any = None, decay: float = 0.7, *, scaled: bool = False
) -> pd.DataFrame:
    """What each window but the first costs for leaving the trend. The score is 1 less their mean."""
    table = _windows_by_features(importance)
    phi = numbers(table, what="importance")
    if len(phi) < 2 or not np.isfinite(phi).all():
        raise InputError("importance needs a row for each of at least 2 windows, with no missing value.")
    w = np.ones(len(phi)) if weights is None else _checked_weights(weights, importance, table)
    if scaled:
        phi = phi / (total_size(phi) or 1)
        w = w / (w.mean() or 1)
    smooth = trend(phi, decay)
    charge = w[:, None] * (phi - smooth) ** 2 / (np.abs(phi) + np.abs(smooth) + EPS)
    return pd.DataFrame(charge[1:], table.index[1:], table.columns)


def _windows_by_features(importance: Table) -> pd.DataFrame:
    """The table, of which one feature's series is a single column."""
    if isinstance(importance, pd.Series):
        return importance.to_frame()
    if not is_frame(importance) and np.ndim(importance) == 1:
        importance = np.reshape(importance, (-1, 1))
    return as_frame(importance, what="importance")


def _checked_weights(weights: Any, importance: Table, table: pd.DataFrame) -> np.ndarray:
    """A weight for each row of `table`, paired by label where the user's `importance` has labels too."""
    problem = f"weights must be {len(table)} numbers, one a window, none missing or negative."
    if isinstance(weights, Mapping):
        weights = pd.Series(weights)
    if np.shape(weights) != (len(table),):
        raise InputError(problem)
    has_labels = isinstance(importance, pd.Series | pd.DataFrame)
    paired = row_values(weights, table if has_labels else table.to_numpy(), "weights")
    w = numbers(pd.DataFrame({"weights": paired}), what="weights")[:, 0]
    if not (np.isfinite(w) & (w >= 0)).all():
        raise InputError(problem)
    return w


def checked_decay(decay: Any) -> float:
    """`decay` as a float, if it is a number from 0 to 1."""
    if not isinstance(decay, Real) or not 0 <= float(decay) <= 1:
        raise InputError(f"decay is {decay!r}. Give a number from 0 to 1.")
    return float(decay)


def total_size(importance: Table) -> float:
    """The mean over time of the total absolute importance, which is the unit of the scaled score."""
    return float(np.abs(np.asarray(importance)).sum(axis=1).mean())


def trend(importance: Any, decay: float) -> np.ndarray:
    """The exponentially weighted moving average, started at the first value."""
    decay = checked_decay(decay)
    smooth = np.array(importance, dtype=float)
    for t in range(1, len(smooth)):
        smooth[t] = decay * smooth[t - 1] + (1 - decay) * smooth[t]
    return smooth


def diagnose(stable: pd.Series, drifting: pd.Series) -> list[str]:
    """Paper B's name for each combination."""
    return [DIAGNOSES[pair] for pair in zip(stable, drifting)]


def persistence(importance: pd.DataFrame, magnitude: pd.DataFrame) -> pd.DataFrame:
    """Each feature's long-run mean, lag-1 autocorrelation, and the variance of its rank by `magnitude`."""
    centred = importance - importance.mean()
    return pd.DataFrame(
        {
            "long-run mean": importance.mean(),
            "autocorrelation": (centred * centred.shift()).sum() / (centred**2).sum().replace(0, np.nan),
            "rank variance": magnitude.rank(axis="columns", ascending=False).var(),
        }
    )
