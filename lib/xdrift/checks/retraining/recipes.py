"""The ways to make a retrain's new model. A recipe is measured on some rows, and then followed on all."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.retraining.judge import Judge
from xdrift.checks.retraining.rows import Labelled, absent_classes, joined
from xdrift.columns import is_category
from xdrift.errors import InputError, some
from xdrift.models import Model
from xdrift.models.tempering import tempered
from xdrift.models.training import LEAF_ROWS, Growth
from xdrift.stats.samples import evenly

MOST_TEMPERED = 100_000
"""Rows times outputs. A factor and a shift need no more."""
BINS = 10


class Recipe(NamedTuple):
    """A kind of candidate, its further trees if any, and whether it learns from the old rows too."""

    kind: str
    growth: Growth = Growth(0, 0)
    on_all_rows: bool = False


KEEP = Recipe("keep")
USUAL = Recipe("extend", Growth(10, 3, rate=0.1), on_all_rows=True)
BOLD = Recipe("extend", Growth(40, 3, rate=0.15))
CUMULATIVE = Recipe("cumulative", on_all_rows=True)
FRESH = Recipe("fresh")


def on_columns(columns: tuple[int, ...]) -> Recipe:
    """Further trees that split on these columns alone. The old trees stay exactly as they are."""
    return Recipe("extend", Growth(30, 2, rate=0.3, columns=columns))


class Learner:
    """Follows recipes on one set of new rows, and on the old rows if there are any."""

    def __init__(self, old: Model, new_rows: Labelled, old_rows: Labelled | None, seed: int) -> None:
        self.old = old
        self.new_rows = new_rows
        self.old_rows = old_rows
        self.seed = seed

    def follow(self, recipe: Recipe) -> Model:
        """The recipe's model. An `InputError` says why there is none."""
        if recipe == KEEP:
            return self.old
        rows = self._all_rows if recipe.on_all_rows else self.new_rows
        if absent := absent_classes(self.old, rows):
            raise InputError(
                f"It would learn from no row of the class {some(map(repr, absent))}, and forget it."
            )
        if recipe.kind != "extend":
            return self.old.refit(rows.table, rows.labels, self.seed, rows.weights_to_fit)
        start = self._tempered if recipe.growth.columns is None else self.old
        return start.extended(
            rows.table, rows.labels, recipe.growth._replace(seed=self.seed), rows.weights_to_fit
        )

    @cached_property
    def _all_rows(self) -> Labelled:
        return self.new_rows if self.old_rows is None else joined(self.old_rows, self.new_rows)

    @cached_property
    def _tempered(self) -> Model:
        most = MOST_TEMPERED // len(self.old.outputs)
        rows = self.new_rows.take(evenly(np.arange(len(self.new_rows.table)), most))
        return tempered(self.old, rows.table, Judge(self.old, rows).mean_loss)

    def most_changed(self, model: Model, but: tuple[int, ...]) -> int:
        """The position of the column whose bins best explain the errors of `model` on the new rows."""
        judge = Judge(self.old, self.new_rows)
        weights = judge.weights / judge.weights.mean()
        residuals = judge.residuals(model)
        pulls = weights[:, None] * (residuals - np.average(residuals, axis=0, weights=weights))
        gains = np.array([sum(_gain(bins, pull, weights) for pull in pulls.T) for bins in self._bins])
        gains[list(but)] = -np.inf
        return int(gains.argmax())

    @cached_property
    def _bins(self) -> list[np.ndarray]:
        """For each column, every row's level or tenth. Gaps are a bin of their own."""
        columns = (column for _, column in self.new_rows.table.items())
        tenths = (each if is_category(each) else np.ceil(BINS * each.rank(pct=True)) for each in columns)
        return [pd.factorize(each)[0] + 1 for each in tenths]


def _gain(bins: np.ndarray, pulls: np.ndarray, weights: np.ndarray) -> float:
    """How far the rows of each bin pull the same way. No row counts with itself, so noise gains nothing."""
    together = np.bincount(bins, pulls) ** 2 - np.bincount(bins, pulls**2)
    return float(np.sum(together / (np.bincount(bins, weights) + LEAF_ROWS)))
