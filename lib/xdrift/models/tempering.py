"""Making a boosted model less sure of itself, and moving its level, without changing any feature's share."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special

from xdrift.models.base import Model
from xdrift.models.training import objective_of, quantile_of

LEAST_SCALE = 0.5
LARGEST_SHIFT = 2
"""In log-odds or logarithms, or for a plain number in standard deviations of the predictions."""

Link = Callable[[np.ndarray], np.ndarray]
LINKS: dict[str, Link] = {
    "reg:squarederror|squared_error|regression|rmse": np.positive,
    "(count:|reg:)?(poisson|gamma|tweedie.*)": np.exp,
    "(binary|reg):logistic|binary|log_?loss|cross_?entropy": special.expit,
    "multi:soft.*|multiclass": partial(special.softmax, axis=1),
}
"""From margins to scores, by the names of the objectives that aim at the label's mean."""


def link_of(model: Model) -> Link | None:
    """None for an objective that aims at neither a mean nor a quantile, such as Huber's or one of the user's own."""
    if model.kind == "regressor" and quantile_of(model) is not None:
        return np.positive
    objective = objective_of(model)
    if objective == "log_loss" and len(model.outputs) > 2:
        objective = "multiclass"
    return next((link for names, link in LINKS.items() if re.fullmatch(names, objective)), None)


def tempered(model: Model, table: pd.DataFrame, loss: Callable[[np.ndarray], float]) -> Model:
    """A copy whose margins are drawn towards their mean and then shifted, as far as lowers the `loss` of its scores.

    Every SHAP value is multiplied by one factor, of at most 1. The model comes back as it is where its scores do
    not follow from its leaves in the usual way.
    """
    link = link_of(model)
    if link is None:
        return model
    margins = model.all_scores(table, raw=True)
    centre = margins.mean(axis=0)
    unit = margins.std() if link is np.positive else 1.0
    own_loss = loss(link(margins)) or 1.0

    def moved(values: np.ndarray) -> np.ndarray:
        return centre + values[0] * (margins - centre) + unit * values[1:]

    start = np.r_[1.0, np.zeros(len(centre))]
    bounds = [(LEAST_SCALE, 1), *[(-LARGEST_SHIFT, LARGEST_SHIFT)] * len(centre)]
    best = optimize.minimize(lambda values: loss(link(moved(values))) / own_loss, start, bounds=bounds).x
    # Each library keeps a part of the margin outside its leaves, so the shift that is left to make is measured.
    scaled = model.rescaled(best[0], start[1:])
    shifts = centre + unit * best[1:] - scaled.all_scores(table, raw=True).mean(axis=0)
    result = model.rescaled(best[0], shifts)
    expected = link(moved(best))
    is_as_meant = np.allclose(result.all_scores(table), expected, rtol=1e-3, atol=1e-3 * expected.std())
    return result if is_as_meant else model
