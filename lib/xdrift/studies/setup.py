"""The settings that every study shares: a table's periods, a learner, an explainer, and which rows they get."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.data.periods import Period, Periods
from xdrift.errors import InputError, checked_count
from xdrift.explain import methods
from xdrift.explain.fitted import fit_once
from xdrift.explain.methods import ISOLATION_FOREST
from xdrift.models import Model, adapt
from xdrift.stats.samples import evenly
from xdrift.studies.cache import remember

Span = tuple[int, int]
"""The first row of a stretch of a table, and the row after its last."""
Several = Periods | Iterable[Periods] | Mapping[str, Periods]

SEEDS = "seeds"
PAPER = "paper"
PAPERS_K = 5
FEWEST_ROWS = 250
"""The seeds share a window's rows out, but each takes at least this many."""
FEWEST_OF_A_CLASS = 10
ROWS_FOR_A_UNIT = 2000


@dataclass(frozen=True)
class Setup:
    """What a study runs on. It is a pure function of these, so they are also its key in the cache.

    Attributes
    ----------
    periods : Periods
    learner, explainer
        Each a name in `methods`, or ``FILE.py:FUNCTION``. They are made a `Learner` and an `Explainer`.
    k : int
        How many features an explanation names. By default 5, or half of the features if that is fewer.
    n_seeds : int
        Every model is fitted this many times, unless that would give one model each time.
    most_fitted, most_explained : int
        The most rows that a model learns from, which each seed draws afresh, and the most of a window that the
        seeds share out. 0 is all of them.
    n_trees, n_rounds : int
        The size of a detector, and of a model of the label.
    sample_rows, random_draws, forests
        Paper A explains 100 rows a window, half of each class, and tries 50 random choices of features on each.
        With `forests` of "paper" there is one set of detectors, seeded as its are.
    """

    periods: Periods
    learner: Any = ISOLATION_FOREST
    explainer: Any = methods.AUTO
    k: Any = None
    n_seeds: int = 20
    most_fitted: int = 0
    most_explained: int = 0
    seed: int = 42
    n_trees: int = 300
    n_rounds: int = 100
    sample_rows: int = 0
    random_draws: int = 1
    forests: str = SEEDS

    def __post_init__(self) -> None:
        require_periods(self.periods)
        if self.forests not in (SEEDS, PAPER):
            raise InputError(f"forests is {self.forests!r}. Give {SEEDS!r} or {PAPER!r}.")
        settled = vars(self)  # the one time that a frozen object is written to
        for name in ("n_seeds", "n_trees", "n_rounds", "random_draws"):
            settled[name] = checked_count(name, settled[name])
        for name in ("most_fitted", "most_explained", "seed", "sample_rows"):
            settled[name] = checked_count(name, settled[name], least=0, most=2**31)
        settled["learner"] = methods.learner(self.learner)
        settled["explainer"] = methods.explainer(self.explainer)
        settled["k"] = suitable_k(self.k, len(self.features))

    @classmethod
    def of(cls, settings: Mapping[str, Any], **more: Any) -> "Setup":
        """From a study's arguments or a chapter's parameters, of which it takes those that it has a use for."""
        given = {each.name: settings[each.name] for each in fields(cls) if each.name in settings}
        if "detector" in settings:
            given["learner"] = methods.detector(settings["detector"])
        return cls(**given | more)

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        settings = [getattr(self, each.name) for each in fields(self)]
        return tuple(getattr(setting, "fingerprint", setting) for setting in settings)

    def rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        """A generator that depends on the seed and its purpose, and on nothing that ran before."""
        return np.random.default_rng([self.seed, number, *purpose.encode()])

    # The rows and columns.

    @property
    def features(self) -> list[str]:
        """The columns that the learner sees. A model of the label sees none that gives the label away."""
        leaks = () if self.learner.is_detector else self.periods.data.leaks
        return [name for name in self.periods.features if name not in leaks]

    def table(self, rows: Period) -> pd.DataFrame:
        """Some rows as the learner takes them."""
        table = rows.table if self.learner.takes_levels else rows.X
        return table if self.learner.is_detector else table[self.features]

    @cached_property
    def fill(self) -> pd.DataFrame:
        """What a replaced feature is set to, as a table of one row: its training median, or its commonest level."""
        typical = self.periods.typical if self.learner.takes_levels else self.periods.medians
        return typical[self.features].to_frame().T.infer_objects()

    @property
    def training(self) -> Span:
        """The rows of the static model."""
        return 0, int(self.periods.edges[1])

    def can_learn(self, span: Span) -> bool:
        """Whether a draw of these rows can be expected to hold enough labels, of each class."""
        if self.learner.is_detector:
            return True
        y = self.periods.rows.take(slice(*span)).labelled().y
        fewest = len(y) if self.periods.numeric_label else min((y == 0).sum(), (y == 1).sum())
        share_drawn = min(self.most_fitted / max(len(y), 1), 1) or 1
        return fewest * share_drawn >= FEWEST_OF_A_CLASS

    def fitted_rows(self, span: Span, replicate: int = 0) -> Period:
        """The rows that one seed's model learns from."""
        rows = self.periods.rows.take(slice(*span))
        rows = rows if self.learner.is_detector else rows.labelled()
        return rows.sample(self.most_fitted or len(rows), self.rng(f"draw {span[0]} {span[1]}", replicate))

    def explained_rows(self, window: int, replicate: int) -> Period:
        """One seed's share of the rows that are explained in the window of this number."""
        rows = self.periods.all[window]
        if self.sample_rows:
            rows = balanced_sample(rows, self.sample_rows, self.rng("sample", window - 1))
        rows = rows.sample(self.most_explained or len(rows), self.rng("placebo rows", window))
        return rows.take(
            deal(len(rows), self.replicates, FEWEST_ROWS, self.rng(f"share {rows.name}"))[replicate]
        )

    # The models.

    @property
    def replicates(self) -> int:
        """How many sets of models a result is the mean of."""
        varies = self.learner.uses_seed or 0 < self.most_fitted < len(self.periods.rows)
        return self.n_seeds if varies and self.forests == SEEDS else 1

    @cached_property
    def paper(self) -> "Setup":
        """The same, with one set of detectors that is seeded as paper A's."""
        return replace(self, forests=PAPER) if self.learner.uses_seed else self

    def fit(self, span: Span, replicate: int = 0) -> Model:
        """One seed's model of these rows, ready to be explained. Other rows get other random numbers."""
        rows = self.fitted_rows(span, replicate)
        X = self.table(rows)
        if self.forests == PAPER:
            return self.explainer.prepare(self._papers(X, span), X)
        size = self.n_trees if self.learner.is_detector else self.n_rounds
        rng = self.rng(f"forest {span[0]} {span[1]}", replicate)
        label = methods.Label(rows.y, self.periods.numeric_label)
        return self.explainer.prepare(self.learner.fit(X, size, rng, label), X)

    @cached_property
    def score_unit(self) -> float | None:
        """What fidelity divides a change in score by. None stands for the row's own score, as in paper A.

        That will do for a detector whose scores are all below zero, since they move away from it as rows grow odd.
        Any other's can be next to zero, and one such row would outweigh all the rest. The unit is then the spread
        of the static model's training scores. A model of the label has units of its own.
        """
        if not self.learner.is_detector:
            return 1.0
        if self.learner.plugin is None:
            return None
        train = self.periods.train
        rows = train.take(evenly(np.arange(len(train)), ROWS_FOR_A_UNIT))
        scores = replace(self, forests=SEEDS).fit(self.training).score(rows.X)
        return None if scores.max() < 0 else float(scores.std()) or 1.0

    def _papers(self, X: pd.DataFrame, span: Span) -> Model:
        """Paper A adds the number of the last window that a model has seen to the seed."""
        seed = self.seed + self.periods.edges.tolist().index(span[1]) - 1
        if self.learner.name != ISOLATION_FOREST:
            return fit_once(self.learner, X, self.n_trees, seed)
        key = ("forest", self.periods.fingerprint, self.most_fitted, self.n_trees, seed, span)
        return adapt(
            remember(key, lambda: fit_once(self.learner, X, self.n_trees, seed).estimator)
        )  # it is slow

    # In words.

    @property
    def name(self) -> str:
        """The dataset's name, which says if it is simulated."""
        return self.periods.data.title

    @property
    def is_papers_method(self) -> bool:
        """Whether the learner and the explainer are paper A's: an Isolation Forest, and its form of ExIFFI."""
        return self.learner.name == ISOLATION_FOREST and self.explainer.name in (methods.AUTO, "exiffi")

    @cached_property
    def explainer_title(self) -> str:
        """What a table calls the explainer, such as "ExIFFI". For "auto" it is the learner's own."""
        if self.explainer.name != methods.AUTO:
            return self.explainer.title
        return self.explainer.resolved(replace(self, forests=SEEDS).fit(self.training)).title

    @property
    def explainer_words(self) -> str:
        """`explainer_title` in Markdown, where a user's file name must stay text."""
        return text.name(self.explainer_title) if self.explainer.plugin else self.explainer_title

    @property
    def static_words(self) -> str:
        """The static model in Markdown, with the learner's name unless it is paper A's."""
        if self.learner.name == ISOLATION_FOREST:
            return "the static model"
        return f"the static model ({text.name(self.learner.name)})"

    @property
    def coverage(self) -> str:
        """What a result is the mean of."""
        if self.replicates > 1:
            return f"over {self.n_seeds} seeds"
        return "with one seed" if self.learner.uses_seed else "with a detector that needs no seed"


def suitable_k(k: int | None, n_features: int) -> int:
    """How many features an explanation names. Replacing most of them would make all explanations alike.

    >>> suitable_k(None, 16), suitable_k(None, 6), suitable_k(5, 6), suitable_k(6, 6)
    (5, 3, 5, 3)
    """
    half = max(n_features // 2, 1)
    if k is None:
        return min(PAPERS_K, half)
    k = checked_count("k", k, 1, 2**31)
    return k if k < n_features else half


def require_periods(periods: Any) -> None:
    """Refuse anything but the periods that a study needs."""
    if not isinstance(periods, Periods):
        raise InputError(f"periods is a {type(periods).__name__}. Pass the result of xdrift.split.")


def by_name(datasets: Several) -> dict[str, Periods]:
    """Each of a study's datasets under its title, which says if it is simulated. A mapping's keys rename them."""
    if isinstance(datasets, Mapping):
        given: list[Any] = list(datasets.items())
    else:
        is_list = isinstance(datasets, Iterable) and not isinstance(datasets, str)
        given = [(None, each) for each in (datasets if is_list else [datasets])]  # type: ignore[union-attr]
    named: dict[str, Periods] = {}
    for name, periods in given:
        require_periods(periods)
        if name not in (None, periods.data.name):
            periods = replace(periods, data=replace(periods.data, name=str(name)))
        if periods.data.title in named:
            raise InputError(
                f"Two datasets are called {periods.data.title!r}. Pass a dict from a name to each one's periods."
            )
        named[periods.data.title] = periods
    if not named:
        raise InputError("datasets is empty. Pass a list of results of xdrift.split.")
    return named


def deal(n_rows: int, n_hands: int, fewest: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Positions dealt at random, each hand in order. Where that gives a hand too few, the hands overlap."""
    order = rng.permutation(n_rows)
    equal_share = -(-n_rows // n_hands)
    size = max(equal_share, min(fewest, n_rows))
    starts = np.arange(n_hands) * n_rows // n_hands
    return [np.sort(order.take(start + np.arange(size), mode="wrap")) for start in starts]


def balanced_sample(period: Period, size: int, rng: np.random.Generator) -> Period:
    """Half of `size` rows from each class, or all that it has; any rows where a class is absent."""
    negatives = np.flatnonzero(period.y == 0)
    positives = np.flatnonzero(period.y == 1)
    is_numeric = len(negatives) + len(positives) < len(period.labelled())
    if is_numeric or not len(negatives) or not len(positives):
        return period.sample(size, rng)
    chosen = [rng.choice(rows, min(size // 2, len(rows)), replace=False) for rows in (negatives, positives)]
    return period.take(np.sort(np.concatenate(chosen)))
