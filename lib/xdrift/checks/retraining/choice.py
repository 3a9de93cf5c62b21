"""Trying recipes on two held-out stretches, and the rule that chooses one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from xdrift.checks.retraining.judge import Judge
from xdrift.checks.retraining.recipes import KEEP, Learner, Recipe, on_columns
from xdrift.checks.retraining.rows import FEWEST_OF_A_CLASS, Labelled, Stretch
from xdrift.errors import InputError
from xdrift.intervals import Estimate, Interval
from xdrift.models import Model

LARGE_LEAD = 0.05
"""A bolder candidate must lead by more than this beyond doubt. Held-out rows flatter it, since they resemble the
new rows more than the future will."""
MOST_FOUND = 3


class Trial(NamedTuple):
    """A recipe's model and loss for each stretch."""

    models: list[Model]
    losses: list[Estimate]


class Trials:
    """The recipes that were tried, and why any other could not be."""

    def __init__(
        self,
        old: Model,
        stretches: list[Stretch],
        old_rows: Labelled | None,
        seed: int,
        tolerance: float,
        tick: Callable[[], Any],
    ) -> None:
        self.learners = [Learner(old, each.learnt, old_rows, seed) for each in stretches]
        self.judges = [Judge(old, each.held_out, each.name) for each in stretches]
        self.tolerance = tolerance
        self.tick = tick
        self.tried: dict[Recipe, Trial] = {}
        self.failures: dict[Recipe, str] = {}
        self.can_compare = old.kind != "classifier" or stretches[0].held_out.n_rarer >= FEWEST_OF_A_CLASS

    def run(self, recipe: Recipe) -> bool:
        """Try a recipe, and say whether it could be followed."""
        try:
            models = [learner.follow(recipe) for learner in self.learners]
            self.tried[recipe] = Trial(models, [judge.loss(each) for judge, each in zip(self.judges, models)])
        except InputError as error:
            self.failures[recipe] = str(error)
        self.tick()
        return recipe in self.tried

    def excess(self, recipe: Recipe, rival: Recipe) -> Interval:
        """How much larger the recipe's loss is than the rival's, as a share of that, over both stretches."""
        own, other = (sum(self.tried[each].losses, Estimate(0.0)) for each in (recipe, rival))
        return (own / other - 1).interval()

    def is_ahead(self, recipe: Recipe, rival: Recipe) -> list[bool]:
        """For each stretch, whether the recipe's loss is lower than the rival's by more than the tolerance."""
        pairs = zip(self.tried[recipe].losses, self.tried[rival].losses)
        return [own.value < (1 - self.tolerance) * other.value for own, other in pairs]

    def leads(self, recipe: Recipe, rival: Recipe, by: float = 0.0) -> bool:
        """Whether it is ahead on both stretches, and over both together by more than `by` beyond doubt."""
        return (
            self.can_compare and all(self.is_ahead(recipe, rival)) and self.excess(recipe, rival).high < -by
        )


def few_features(trials: Trials) -> Recipe | None:
    """Further trees on the features whose link to the label has changed, found one at a time; None if none has.

    Each is picked on rows before both stretches, and stays only if both confirm it.
    """
    learner = trials.learners[0]
    best = KEEP
    for _ in range(min(MOST_FOUND, learner.new_rows.table.shape[1])):
        found = best.growth.columns or ()
        wider = on_columns((*found, learner.most_changed(trials.tried[best].models[0], but=found)))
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
