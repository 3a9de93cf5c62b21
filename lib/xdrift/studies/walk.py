"""The walk forward: at each window, fit a model on the rows before it, then score and explain the window."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from xdrift.stats.metrics import roc_auc
from xdrift.studies.learners import WalkLearner
from xdrift.studies.record import Record

PAPERS_LEARNER = WalkLearner()


@dataclass(frozen=True)
class Walk:
    """The `mean` of the SHAP values and the mean of their `magnitude`, windows by features.

    `performance` has each window's ``performance``, the ``measure`` that gave it, and its ``mean label``.
    """

    mean: pd.DataFrame
    magnitude: pd.DataFrame
    performance: pd.DataFrame

    @property
    def weights(self) -> pd.Series:
        """The performance; a window without labels takes the mean of the others."""
        values = self.performance["performance"]
        return values.fillna(values.mean()).fillna(1)


def walk_forward(
    record: Record, n_rounds: int = 100, sliding: int = 0, learner: WalkLearner = PAPERS_LEARNER
) -> Walk:
    """Walk through `record`, learning from all earlier labelled rows, or only the last `sliding` of them."""
    means = []
    magnitudes = []
    skills = []
    for span in record.spans:
        learnt = record.learnt(span, sliding)
        model = learner.fit(record, learnt, n_rounds)
        y = record.y[span]
        cutoff = 0.5
        if model is None:  # it knows one class, and says so of every row for no reason
            shap = np.zeros((len(y), len(record.features)))
            scores = np.full(len(y), record.y[learnt[0]])
        else:
            table = model.table(learner.table(record, span))
            shap = model.shap(table).to_numpy()
            scores = model.score(table)
            if model.kind == "classifier" and not model.is_probability:
                cutoff = 0.0
        means.append(shap.mean(axis=0, dtype=float))
        magnitudes.append(np.abs(shap).mean(axis=0, dtype=float))
        skills.append(performance(y, scores, cutoff, record.numeric_label))

    windows = pd.RangeIndex(1, len(means) + 1, name="window")
    return Walk(
        pd.DataFrame(np.array(means), windows, record.features),
        pd.DataFrame(np.array(magnitudes), windows, record.features),
        pd.DataFrame(skills, windows, ["performance", "measure", "mean label"]),
    )


def performance(
    y: np.ndarray, scores: np.ndarray, cutoff: float, numeric_label: bool
) -> tuple[float, str, float]:
    """A window's weight in paper B's score, the measure that gave it, and the mean label."""
    labelled = ~np.isnan(y)
    if not labelled.any():
        return np.nan, "no labels", np.nan
    y = y[labelled]
    scores = scores[labelled]
    if numeric_label:
        return _concordance(y, scores), "concordance", y.mean()
    if np.ptp(y) == 0:
        recall = np.mean((scores > cutoff) == y)  # precision is 1, as there is no other class
        return 2 * recall / (1 + recall), "F1 (one class)", y.mean()
    return roc_auc(y, scores), "ROC-AUC", y.mean()


def _concordance(y: np.ndarray, scores: np.ndarray) -> float:
    """Like ROC-AUC, it is 1 if the scores put the rows in order, and 0.5 by chance."""
    if np.ptp(y) == 0 or np.ptp(scores) == 0:
        return 0.5
    return (1 + stats.kendalltau(y, scores).statistic) / 2
