"""The ways to make a retrain's new model, how each is judged on two held-out stretches, and the rule that chooses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.retraining.rows import Rows, TooFewRows, pooled
from xdrift.columns import is_category
from xdrift.errors import InputError, some
from xdrift.explain.moved import moved_parts
from xdrift.intervals import Estimate, Interval, average, batch_of, combine
from xdrift.models import Model
from xdrift.models.tempering import tempered
from xdrift.models.training import LEAF_ROWS, Growth, quantile_of, row_weights
from xdrift.stats.metrics import log_losses, roc_auc_estimate

SQUARED = "root mean squared error"
RANKING = "1 − ROC-AUC"
MOST_EXPLAINED = 1000
BATCHES = 5
"""A stretch is cut into so few for its interval, since errors come in runs."""
MOST_TEMPERED = 100_000
"""Rows times outputs. A factor and a shift need no more."""
BINS = 10
LARGE_LEAD = 0.05
"""A bolder candidate must lead by more than this beyond doubt. Held-out rows flatter it, since they resemble the
new rows more than the future will."""
MOST_FOUND = 3
FEWEST_HELD_OUT, FEWEST_OF_A_CLASS = 50, 5


class Judge:
    """The loss that suits the old model, on some rows. Scores are rows by outputs, as `Model.all_scores` has them."""

    def __init__(self, old: Model, rows: Rows, name: str = "rows") -> None:
        self.old = old
        self.rows = rows
        self.name = name
        self.quantile = quantile_of(old) if old.kind == "regressor" else None
        self.weights = rows.weights
        self.targets = rows.labels[:, None]
        if old.kind == "classifier":
            self.weights = rows.weights * row_weights(old, rows.labels)
            self.targets = (self.targets == np.array(old.scored_outputs)).astype(float)
        self.measure = "log loss" if old.is_probability else RANKING
        if old.kind == "regressor":
            self.measure = SQUARED if self.quantile is None else "pinball loss"

    def loss(self, model: Model) -> Estimate:
        scores = model.all_scores(self.rows.table)
        batch = batch_of(len(scores), BATCHES)
        if self.measure == RANKING:
            ranked = -scores if self.old.kind == "detector" else scores
            areas = [
                roc_auc_estimate(target, score, self.name, weights=self.weights, batch=batch)
                for target, score in zip(self.targets.T, ranked.T)
            ]
            return 1 - average(areas)
        totals = np.bincount(batch, self.weights * self._row_losses(scores))
        mean = Estimate.from_totals(totals, np.bincount(batch, self.weights), self.name)
        return combine(np.sqrt, mean) if self.measure == SQUARED else mean

    def mean_loss(self, scores: np.ndarray) -> float:
        """Of probabilities or predicted numbers."""
        return float(np.average(self._row_losses(scores), weights=self.weights))

    def _row_losses(self, scores: np.ndarray) -> np.ndarray:
        if self.old.kind == "classifier":
            of_first_class = (1 - self.targets.sum(axis=1)) * (1 - scores.sum(axis=1))
            return log_losses(of_first_class + (self.targets * scores).sum(axis=1))
        errors = (self.targets - scores)[:, 0]
        return errors**2 if self.quantile is None else errors * (self.quantile - (errors < 0))

    def moved(self, model: Model) -> float:
        """The moved share. With more than two classes, it is the mean over the classes."""
        if model is self.old:
            return 0.0
        pairs = zip(self.old_importance, self.importance(model))
        return float(np.mean([moved_parts(before, after).sum() for before, after in pairs]))

    @cached_property
    def old_importance(self) -> list[pd.DataFrame]:
        return self.importance(self.old)

    def importance(self, model: Model) -> list[pd.DataFrame]:
        """For each output."""
        return model.all_explanations(self.rows.thinned(MOST_EXPLAINED).table)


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


@dataclass
class Learner:
    """Follows recipes on one set of new rows, and on the old rows if there are any."""

    old: Model
    new_rows: Rows
    old_rows: Rows | None
    seed: int

    def follow(self, recipe: Recipe) -> Model:
        """The recipe's model. An `InputError` says why there is none."""
        if recipe == KEEP:
            return self.old
        rows = self._all_rows if recipe.on_all_rows else self.new_rows
        if absent := rows.absent_classes(self.old):
            raise InputError(
                f"It would learn from no row of the class {some(map(repr, absent))}, and forget it."
            )
        if recipe.kind != "extend":
            return rows.refit(self.old, self.seed)
        start = self._tempered if recipe.growth.columns is None else self.old
        return start.extended(
            rows.table, rows.labels, recipe.growth._replace(seed=self.seed), rows.weights_to_fit
        )

    @cached_property
    def _all_rows(self) -> Rows:
        return self.new_rows if self.old_rows is None else pooled(self.old_rows, self.new_rows)[0]

    @cached_property
    def _tempered(self) -> Model:
        rows = self.new_rows.thinned(MOST_TEMPERED // len(self.old.outputs))
        return tempered(self.old, rows.table, Judge(self.old, rows).mean_loss)

    def most_changed(self, model: Model, but: tuple[int, ...]) -> int:
        """The position of the column whose bins best explain the errors of `model` on the new rows."""
        judge = Judge(self.old, self.new_rows)
        weights = judge.weights / judge.weights.mean()
        residuals = judge.targets - model.all_scores(self.new_rows.table)
        if judge.quantile is not None:
            residuals = judge.quantile - (residuals < 0)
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


class Trials:
    """Each tried recipe's model and loss on two stretches, and why any other could not be tried.

    The stretches are the third and the fourth quarter of the new rows. A model learns from the rows before its own.
    """

    def __init__(
        self, old: Model, new_rows: Rows, old_rows: Rows | None, seed: int, tolerance: float
    ) -> None:
        n_rows = len(new_rows.table)
        quarter = n_rows // 4
        if quarter < FEWEST_HELD_OUT:
            raise TooFewRows(
                f"X has {n_rows:,} labelled rows, which is too few to hold a quarter out. Pass at least "
                f"{4 * FEWEST_HELD_OUT}."
            )
        starts = {"earlier": n_rows - 2 * quarter, "latest": n_rows - quarter}
        learnt = [new_rows.take(slice(start)) for start in starts.values()]
        held_out = [new_rows.take(slice(start, start + quarter)) for start in starts.values()]
        _check_rows(old, learnt[0], held_out[1], old_rows)
        self.old = old = old.anchored(learnt[1].table)
        self.learners = [Learner(old, rows, old_rows, seed) for rows in learnt]
        self.judges = [Judge(old, rows, name) for rows, name in zip(held_out, starts)]
        self.can_compare = _n_rarer(old, held_out[0]) >= FEWEST_OF_A_CLASS
        self.tolerance = tolerance
        self.tick: Callable[[], Any] = lambda: None  # called after each recipe
        self.models: dict[Recipe, list[Model]] = {}
        self.losses: dict[Recipe, list[Estimate]] = {}
        self.failures: dict[Recipe, str] = {}

    def run(self, recipe: Recipe) -> bool:
        """Try a recipe, and say whether it could be followed."""
        try:
            self.models[recipe] = [learner.follow(recipe) for learner in self.learners]
            self.losses[recipe] = list(map(Judge.loss, self.judges, self.models[recipe]))
        except InputError as error:
            self.failures[recipe] = str(error)
        self.tick()
        return recipe in self.losses

    def excess(self, recipe: Recipe, rival: Recipe) -> Interval:
        """How much larger the recipe's loss is than the rival's, as a share of that, over both stretches."""
        own, other = (sum(self.losses[each], Estimate(0.0)) for each in (recipe, rival))
        return (own / other - 1).interval()

    def is_ahead(self, recipe: Recipe, rival: Recipe) -> list[bool]:
        """For each stretch, whether the recipe's loss is lower than the rival's by more than the tolerance."""
        pairs = zip(self.losses[recipe], self.losses[rival])
        return [own.value < (1 - self.tolerance) * other.value for own, other in pairs]

    def leads(self, recipe: Recipe, rival: Recipe, by: float = 0.0) -> bool:
        """Whether it is ahead on both stretches, and over both together by more than `by` beyond doubt."""
        return (
            self.can_compare and all(self.is_ahead(recipe, rival)) and self.excess(recipe, rival).high < -by
        )


def _n_rarer(model: Model, rows: Rows) -> float:
    """How many rows are outside the commonest class, if there are classes."""
    return (
        len(rows.labels) - pd.Series(rows.labels).value_counts().max()
        if model.kind == "classifier"
        else np.inf
    )


def _check_rows(old: Model, first_half: Rows, latest: Rows, old_rows: Rows | None) -> None:
    if (n_rarer := _n_rarer(old, latest)) < FEWEST_OF_A_CLASS:
        raise TooFewRows(
            f"The latest quarter of X, which judges the candidates, has {n_rarer} rows outside its commonest "
            f"class, and needs {FEWEST_OF_A_CLASS}. Pass a longer stretch of rows."
        )
    absent = first_half.absent_classes(old)
    if old_rows:
        absent = [each for each in absent if each not in old_rows.labels]
        _, (learnt, judged) = pooled(old_rows, latest._replace(labels=None))
        if np.isin(judged, learnt).any():
            raise InputError(
                "The latest rows of X are in train too, so the old model has seen the rows that judge it. Pass as X "
                "only rows that came after its training."
            )
    if absent:
        raise TooFewRows(
            f"The first half of X has no row of the class {some(map(repr, absent))}, so a new model would forget "
            "it. Pass a longer stretch of rows, or train too."
        )


def few_features(trials: Trials) -> Recipe | None:
    """Further trees on the features whose link to the label has changed, found one at a time; None if none has.

    Each is picked on rows before both stretches, and stays only if both confirm it.
    """
    learner = trials.learners[0]
    best = KEEP
    for _ in range(min(MOST_FOUND, learner.new_rows.table.shape[1])):
        found = best.growth.columns or ()
        wider = on_columns((*found, learner.most_changed(trials.models[best][0], but=found)))
        if not (trials.run(wider) and trials.leads(wider, best)):
            break
        best = wider
    return None if best == KEEP else best


def chosen(trials: Trials, ladder: list[Recipe], may_keep: bool) -> Recipe:
    """The rule. `ladder` has the recipes that change the model, with the steadiest first.

    The choice starts at that one if it has earned its place, and otherwise at the old model. It then gives way to
    each bolder recipe that has a large lead over it.
    """
    choice = KEEP if may_keep and not _earns_its_place(trials, ladder[0]) else ladder[0]
    for bolder in ladder[1:]:
        if trials.leads(bolder, choice, by=LARGE_LEAD):
            choice = bolder
    return choice


def _earns_its_place(trials: Trials, recipe: Recipe) -> bool:
    """Further trees risk little, and need be ahead of the old model on one stretch. A refit must be on each."""
    on_earlier, on_latest = trials.is_ahead(recipe, KEEP)
    if recipe.kind == "extend":
        return on_earlier or on_latest or not trials.can_compare
    return on_latest and (on_earlier or not trials.can_compare)
