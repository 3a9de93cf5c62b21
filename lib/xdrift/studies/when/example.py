"""One retrain of a booster and one of its rows, for a reader who knows nothing else of the book."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.explain.excess import History
from xdrift.explain.moved import scaled
from xdrift.studies.cache import cached
from xdrift.studies.setup import Setup
from xdrift.studies.when import origins, rules

MODELS = ["old model", "retrained model"]


class Example(NamedTuple):
    """A row of the last window under the old and the cumulative model, and the test of that retrain.

    `reasons` has each feature's ``value``, and its importance under each of `MODELS`, as a share of a typical row's
    total. The largest come first. `scores` has each model's probability or prediction.
    """

    reasons: pd.DataFrame
    scores: pd.Series
    n_rows: int
    history: History


@cached
def typical_row(setup: Setup) -> Example:
    """The row whose reasons move by the median amount, in chapter 14's cut of the whole table."""
    cut = origins.cut_at(rules.of_each_kind(setup)[rules.BOOSTER], 1.0)
    n_rows = len(cut.periods.rows)
    window = cut.table(cut.periods.windows[-1])
    models = [cut.fit(span) for span in (cut.training, (0, n_rows))]
    old, new = (scaled(model.explain(window)) for model in models)
    row = np.abs(old - new).sum(axis=1).argsort()[len(window) // 2]
    reasons = pd.DataFrame(dict(zip(MODELS, (old[row], new[row]))), window.columns)
    largest_first = reasons.abs().max(axis="columns").sort_values(ascending=False).index
    return Example(
        reasons=reasons.assign(value=window.iloc[row]).loc[largest_first],
        scores=pd.Series([model.score(window)[row] for model in models], MODELS),
        n_rows=n_rows,
        history=origins.history_of(cut),
    )
