"""What a shuffled history shows: the excess over chance, one rule for its verdict, and its wording."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from xdrift import text
from xdrift.explain.difference import GAP, LEADING, MOVED
from xdrift.intervals import LEVEL, Interval, Verdict
from xdrift.stats import permutations

MARGIN = 0.01
"""An excess of moved share smaller than this counts as none."""
WANDERING_PART = 1 / 3
"""A table wanders if its wandering features hold this much of the excess of those behind the change."""
MEASURES = [MOVED, LEADING, GAP]
OUTCOME_WORDS = {
    "yes": "changed",
    "wandering": "changed, but may swing back",
    "unclear": "not enough evidence",
    "no": "no change",
}
"""What people read for each `History.outcome`."""


@dataclass(frozen=True, repr=False, eq=False)
class History:
    """One new model against the old one, in the real history and in the shuffled ones.

    Attributes
    ----------
    verdict : "yes", "no" or "unclear"
        Whether the explanations changed beyond chance. It is read off the interval of `excess`, unless the
        table was `wandering`.
    moved : float
        The moved share in the real history, as a mean over seeds.
    null : array
        The moved share in each shuffled history.
    excess : Interval
        `moved` less the mean of `null`. It is clear of zero only if `p_value` is at most 0.05.
    p_value : float
    wandering : bool or None
        Whether the features behind the excess already swung slowly during training. The verdict is then
        "unclear", unless one of them jumped by over 5 standard deviations, or moved by over 10. None if
        nothing was fitted.
    features : list
        The features behind a yes, the largest excess first.
    measures : DataFrame
        A row a history, the real one first: the ``moved`` share, the share of rows whose ``leading``
        feature changes, and the transfer ``gap`` (NaN if it was not asked for). Empty if nothing was fitted.
    parts : DataFrame
        Each feature's part of the moved share, in the same rows.
    reason : str
        Why the test could not be made; empty if it could.
    reseeded : DataFrame
        The measures of the real history under further seeds.
    swings : DataFrame
        For those features: whether each ``wanders``, the ``autocorrelation`` of its training
        blocks, the ``distance`` that it moved in training standard deviations, and whether that ``dwarfs``
        its swings.
    by_seed : float
        The share that a new seed alone moves. It is NaN for learners that ignore their seeds.
    """

    measures: pd.DataFrame
    parts: pd.DataFrame
    reason: str = ""
    reseeded: pd.DataFrame = field(default_factory=pd.DataFrame)
    swings: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_seed: float = np.nan

    @classmethod
    def not_made(cls, reason: str) -> "History":
        """The result of a test that could not be made. `reason` is a clause."""
        return cls(pd.DataFrame(columns=MEASURES, dtype=float), pd.DataFrame(dtype=float), reason)

    @property
    def moved(self) -> float:
        return self.real(MOVED)

    @property
    def null(self) -> np.ndarray:
        return self.shuffled(MOVED)

    @property
    def p_value(self) -> float:
        """The share of all histories, the real one included, that moved at least as far as it did.

        Each history counts with one seed, so that they stay exchangeable.
        """
        moved = self.measures[MOVED].to_numpy()
        return float(np.mean(moved >= moved[0])) if len(moved) else np.nan

    @cached_property
    def excess(self) -> Interval:
        return self.excess_of(MOVED)

    @property
    def verdict(self) -> Verdict:
        return "unclear" if self.may_swing_back else self.verdict_of_interval

    @property
    def verdict_of_interval(self) -> Verdict:
        """What the excess says by itself, whether or not the table was wandering."""
        return "unclear" if self.reason else self.excess.judge(1, MARGIN)

    @property
    def outcome(self) -> str:
        """The verdict, or "wandering" where only that withheld a yes."""
        return "wandering" if self.may_swing_back and self.verdict_of_interval == "yes" else self.verdict

    @property
    def wandering(self) -> bool | None:
        if self.reason:
            return None
        if self.swings.empty:
            return False
        excess = self.by_feature["excess"][self.suspects].abs()
        wanders = self.swings["wanders"][self.suspects]
        return bool(wanders.any() and excess[wanders].sum() >= WANDERING_PART * excess.sum())

    @property
    def may_swing_back(self) -> bool:
        """Whether the table was wandering, and the change does not dwarf its swings."""
        return bool(self.wandering and not self.swings["dwarfs"].any())

    @cached_property
    def by_feature(self) -> pd.DataFrame:
        """Each feature's ``moved`` part, its mean when ``shuffled``, the ``excess``, ``z`` and ``p_adjusted``.

        A feature is held against each history's largest z, which keeps the error rate over all features
        (Westfall and Young, 1993). Every history has one seed and is standardised alike.
        """
        if len(self.parts) < 2:
            return pd.DataFrame(columns=[MOVED, "shuffled", "excess", "z", "p_adjusted"], dtype=float)
        # Without a floor, a feature that one history alone used would have the largest z there can be.
        z = permutations.standardised(self.parts.to_numpy(), floor=MARGIN / self.parts.shape[1])
        real = self.parts.iloc[0]
        shuffled = self.parts.iloc[1:].mean()
        table = {
            MOVED: real,
            "shuffled": shuffled,
            "excess": real - shuffled,
            "z": z[0],
            "p_adjusted": permutations.p_values(z[0], z[1:].max(axis=1)),
        }
        return pd.DataFrame(table).sort_values("z", ascending=False, kind="stable")

    @property
    def behind(self) -> list[Any]:
        """The features behind an excess that is clear of zero. A change spread thinly may name none.

        What one feature gains all others lose a little of, so a feature needs half the largest excess too.
        """
        if self.verdict_of_interval != "yes":
            return []
        significant = self.by_feature[self.by_feature["p_adjusted"] <= LEVEL]
        excess = significant["excess"].sort_values(ascending=False)
        return list(excess.index[excess >= excess.max() / 2])

    @property
    def features(self) -> list[Any]:
        return self.behind if self.verdict == "yes" else []

    @property
    def suspects(self) -> list[Any]:
        """The features whose wandering matters: those `behind` the excess, or else the one with most of it."""
        return self.behind or list(self.by_feature["excess"].nlargest(1).index)

    def real(self, measure: str) -> float:
        """A measure in the real history, as a mean over its seeds."""
        return float(self._seeds(measure).mean()) if len(self.measures) else np.nan

    def shuffled(self, measure: str) -> np.ndarray:
        """A measure in each shuffled history."""
        return self.measures[measure].to_numpy()[1:]

    def excess_of(self, measure: str) -> Interval:
        """The real value less the shuffles' mean, give or take one more shuffle and the real history's seed.

        The lower limit is at most the lead of the real history over the shuffle that it must pass for a
        p-value of 0.05. So an interval above zero always comes with such a p-value.
        """
        null = self.shuffled(measure)
        if len(null) < 2:
            return Interval(np.nan)
        seeds = self._seeds(measure)
        excess = seeds.mean() - null.mean()
        by_chance = _t_reach(null) * np.sqrt(1 + 1 / len(null))
        by_seed = _t_reach(seeds) / np.sqrt(len(seeds))
        reach = np.hypot(by_chance, by_seed)
        rank = max(int(LEVEL * (1 + len(null))), 1)
        lead = seeds[0] - np.sort(null)[-rank]
        return Interval(float(excess), float(min(excess - reach, lead)), float(excess + reach))

    def sentence(self, name: Callable[[Any], str] = repr) -> str:
        """The verdict with its `evidence`, to follow a sentence that says what moved."""
        lead = {
            "yes": "That is beyond chance",
            "wandering": "That is beyond chance, but may swing back",
            "no": "That is no more than chance gives",
            "unclear": "There is not enough evidence to say whether that is beyond chance",
        }[self.outcome]
        return f"{lead}: {self.evidence(name)}"

    def evidence(self, name: Callable[[Any], str] = repr) -> str:
        """The figures and reasons behind the verdict, to follow a colon. `name` writes a feature's name."""
        if self.reason:
            return f"{self.reason}."
        sentences = [
            f"fitted afresh, the two models differ in {self.moved:.1%} of their importance, against "
            f"{self.null.mean():.1%} with history shuffled.",
            f"The excess is {self.excess:+.1%}, with p = {self.p_value:.3f}.",
        ]
        if self.behind:
            sentences.append(f"Most of it lies in {text.listed(map(name, self.behind))}.")
        if self.excess.low > 0 and self.excess.value <= MARGIN:
            sentences.append(f"An excess of up to {MARGIN:.0%} is too small to matter.")
        if self.verdict_of_interval == "unclear" and self.by_seed > self.moved / 2:
            sentences.append(
                f"A new seed alone moves {self.by_seed:.1%}, which is most of it. In a forest, more trees would help."
            )
        if self.wandering and self.verdict_of_interval != "unclear":
            sentences.append(self._on_wandering(name))
        return " ".join(sentences)

    def _on_wandering(self, name: Callable[[Any], str]) -> str:
        if not self.may_swing_back:
            distance = self.swings.query("dwarfs")["distance"]
            size = f"{distance.max():,.0f}" if distance.max() < 1000 else "over 1,000"
            return (
                f"The table was already wandering during training, but {name(distance.idxmax())} has moved by "
                f"{size} standard deviations, which dwarfs those swings."
            )
        slow = text.listed(map(name, self.swings.loc[self.suspects].query("wanders").index))
        wandered = f"the table was already wandering: {slow} swung slowly during training"
        if self.verdict_of_interval == "yes":
            return f"There is not enough evidence that the change will last, since {wandered}."
        return f"But {wandered}, so shuffled blocks are no fair yardstick."

    def _seeds(self, measure: str) -> np.ndarray:
        """A measure under each of the real history's seeds. The first is the one that the p-value uses."""
        return np.r_[self.measures[measure].iloc[0], self.reseeded.get(measure, [])]

    def __repr__(self) -> str:
        if self.reason:
            return f"<not enough evidence: {self.reason}>"
        return f"<{OUTCOME_WORDS[self.outcome]}; excess {self.excess:+.3f}, p = {self.p_value:.3f}>"


def _t_reach(values: np.ndarray) -> float:
    """The standard deviation of `values` times Student's 97.5% point; 0 for a single value."""
    if len(values) < 2:
        return 0.0
    return float(special.stdtrit(len(values) - 1, 1 - LEVEL / 2) * values.std(ddof=1))
