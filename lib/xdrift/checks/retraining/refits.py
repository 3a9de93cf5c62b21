"""Does a refit stand for the user's model? A placebo or a shuffled history of another learner proves nothing."""

from collections.abc import Iterable, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.errors import InputError
from xdrift.explain.excess import MARGIN
from xdrift.explain.history import MOST_FITTED, Explainer
from xdrift.explain.moved import moved_by_feature
from xdrift.models import Model
from xdrift.stats.samples import evenly

MOST_REFITS = 6
SLACK = 1.25
"""A model is one of its refits if it lies within this many times their own spread, plus `MARGIN`."""
COMPARED_ROWS = 500


class Training(NamedTuple):
    """The rows that a model was fitted on, their labels, and their marks from `read_rows`."""

    rows: pd.DataFrame
    labels: np.ndarray | None
    marks: pd.DataFrame | None = None

    def take(self, positions: np.ndarray) -> "Training":
        return Training(self.rows.take(positions), None if self.labels is None else self.labels[positions])

    def refit(self, model: Model, seed: int) -> Model:
        return model.refit(self.rows, self.labels, seed)


def refits(model: Model, training: Training, rng: np.random.Generator) -> Iterator[Model]:
    """The model fitted again and again: on its rows as they are, and then in other orders.

    Some learners depend on the order of their rows, and the user's may have been another.
    """
    yield training.refit(model, int(rng.integers(2**31)))
    while True:
        reordered = training.take(rng.permutation(len(training.rows)))
        yield reordered.refit(model, int(rng.integers(2**31)))


def why_unlike(model: Model, copies: Iterable[Model], X: pd.DataFrame, explain: Explainer, which: str) -> str:
    """Why `copies`, which were fitted on the model's own rows, do not stand for it. Empty if they do.

    No more copies are drawn than it takes. `which` is "old" or "new".
    """
    rows = model.table(X.take(evenly(np.arange(len(X)), COMPARED_ROWS)))
    own = explain(model, rows)
    explained = []
    for copy in islice(copies, MOST_REFITS):
        explained.append(explain(copy, copy.table(rows)))
        nearest = min(_moved(own, each) for each in explained)
        spread = max((_moved(*pair) for pair in combinations(explained, 2)), default=0.0)
        if nearest <= SLACK * spread + MARGIN:
            return ""
    return (
        f"a refit on the {which} model's training rows does not give that model: {nearest:.0%} of the importance "
        f"differs, where two refits differ in {spread:.0%}. Give the very rows that it was fitted on, and if it "
        "used weights or other settings of fit, give xdrift.adapt a refit function that uses them too"
    )


def why_frozen(old: Model, new: Model, new_training: Training, n_rows: int, X: pd.DataFrame) -> str:
    """Why a refit of `old` ignores its rows, if the new model's rows leave it just as it was. Else empty.

    It gets as many rows as it was fitted on, `n_rows`, since a user's refit may hold a weight for each.
    """
    scores = old.score(X)
    if np.array_equal(scores, new.score(X)):
        return ""
    positions = np.linspace(0, len(new_training.rows) - 1, min(n_rows, MOST_FITTED)).astype(int)
    try:
        refitted = new_training.take(positions).refit(old, 0)
    except InputError:  # it missed a class, so it does read its rows
        return ""
    if not np.array_equal(scores, refitted.score(X)):
        return ""
    return (
        "a refit on other rows leaves the old model as it is, as if it were frozen. Give xdrift.adapt a refit "
        "function that learns from the rows"
    )


def _moved(first: pd.DataFrame, second: pd.DataFrame) -> float:
    return float(moved_by_feature(first, second).sum())
