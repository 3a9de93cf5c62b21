"""The walk forward: at each window, fit XGBoost on the rows before it, then score and explain the window."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from xdrift.errors import InputError
from xdrift.explain.explainers import shap_values
from xdrift.studies.record import Record


@dataclass(frozen=True)
class Walk:
    """SHAP values in log-odds for each window's rows, and a row of `performance` a window."""

    features: list[str]
    shap: list[np.ndarray]
    performance: pd.DataFrame

    @property
    def mean(self) -> pd.DataFrame:
        """Mean signed SHAP, windows by features."""
        return pd.DataFrame(
            [each.mean(axis=0, dtype=float) for each in self.shap], self.performance.index, self.features
        )

    @property
    def magnitude(self) -> pd.DataFrame:
        """Mean absolute SHAP, windows by features."""
        return pd.DataFrame(
            [abs(each).mean(axis=0, dtype=float) for each in self.shap], self.performance.index, self.features
        )

    @property
    def weights(self) -> pd.Series:
        """The performance; a window without labels takes the mean of the others."""
        values = self.performance["performance"]
        return values.fillna(values.mean()).fillna(1)


def walk_forward(record: Record, n_rounds: int = 100, sliding: int = 0, *, through_shap: bool = True) -> Walk:
    """Walk through `record`, learning from all earlier labelled rows, or only the last `sliding` of them.

    shap hands XGBoost's trees back to XGBoost to explain. Reruns skip that detour, for the same values.
    """
    import xgboost

    learnable = ~np.isnan(record.y) & (True if record.visible is None else record.visible)
    values, rows = [], []
    for span in record.spans:
        known = np.flatnonzero(learnable[: span.start])[-sliding:]
        if not len(known):
            raise InputError("The stability study needs labels in the training period, and there are none.")
        settings: dict[str, Any] = {"objective": "binary:logistic", "nthread": 1}
        if np.ptp(record.y[known]) == 0:
            settings["base_score"] = 0.5  # one class alone has no finite log-odds to start from
        model = xgboost.train(
            settings, xgboost.DMatrix(record.values[known], record.y[known], nthread=1), n_rounds
        )
        X = record.values[span]
        values.append(
            shap_values(model, X)
            if through_shap
            else model.predict(xgboost.DMatrix(X, nthread=1), pred_contribs=True)[:, :-1]
        )
        rows.append(_performance(record.y[span], model.inplace_predict(X)))
    index = pd.RangeIndex(1, len(rows) + 1, name="window")
    return Walk(record.features, values, pd.DataFrame(rows, index, ["performance", "measure"]))


def _performance(y: np.ndarray, probability: np.ndarray) -> tuple[float, str]:
    y, probability = y[~np.isnan(y)], probability[~np.isnan(y)]
    if not len(y):
        return np.nan, "no labels"
    if np.ptp(y) == 0:
        recall = np.mean((probability > 0.5) == y)  # precision is 1, as there is no other class
        return 2 * recall / (1 + recall), "F1 (one class)"
    positives = y.sum()
    above = stats.rankdata(probability)[y == 1].sum() - positives * (positives + 1) / 2
    return above / (positives * (len(y) - positives)), "ROC-AUC"
