"""The settings that every study shares: a table's periods, a learner, an explainer, and which rows they get."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import joblib
import numpy as np
import pandas as pd

from xdrift import text
from xdrift.columns import typical_values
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
FEWEST_OF_A_CLASS = 10
ROWS_FOR_A_UNIT = 2000
REFERENCE_ROWS = 20_000
COMPARED_ROWS = 1000
SCORED_ROWS = 4000
RECENT_FITS = 40
FOR_XGBOOST = str.maketrans("[]<", "［］＜")
"""XGBoost refuses these signs in a column's name, so it gets their full-width twins."""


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
    fewest_explained : int
        The least of those that each seed takes.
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
    fewest_explained: int = FEWEST_ROWS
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
            settled[name] = checked_count(name, settled[name], least=0)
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

    @classmethod
    def compared(cls, settings: Mapping[str, Any], periods: Periods, learner: Any, **more: Any) -> "Setup":
        """One of the methods that chapters 12 and 15 compare. Both make it here, and so they agree.

        A model of the label learns from a draw of the rows. A detector learns from all, as in Part I.
        """
        most_fitted = checked_count("boosted_rows", settings["boosted_rows"], 100)
        return cls(
            periods,
            learner,
            n_seeds=checked_count("boosted_samples", settings["boosted_samples"]),
            most_fitted=0 if methods.learner(learner).is_detector else most_fitted,
            most_explained=COMPARED_ROWS,
            **{name: settings[name] for name in ("n_trees", "n_rounds", "seed")},
            **more,
        )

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
        if self.learner.is_detector:
            return rows.X
        if not self.learner.takes_levels:
            return rows.X[self.features]
        table = rows.table[self.features]
        for name in table.select_dtypes("category"):
            table[name] = table[name].cat.rename_categories(str)  # XGBoost refuses True and False as levels
        return table.rename(columns=lambda name: name.translate(FOR_XGBOOST))

    @cached_property
    def fill(self) -> pd.DataFrame:
        """What a replaced feature is set to, as a table of one row: its training median, or its commonest level."""
        if self.learner.takes_levels:
            return pd.DataFrame([typical_values(self.table(self.reference))])
        return self.periods.medians[self.features].to_frame().T

    @cached_property
    def reference(self) -> Period:
        """A large sample of the training rows, for their means and their spread."""
        return self.periods.train.sample(REFERENCE_ROWS, self.rng("training rows"))

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each feature's standard deviation in that sample."""
        return self.reference.X[self.features].std().to_numpy(float)

    @property
    def training(self) -> Span:
        """The rows of the static model."""
        return 0, int(self.periods.edges[1])

    def can_learn(self, span: Span) -> bool:
        """Whether a draw of these rows can be expected to hold enough labels, of each class."""
        if self.learner.is_detector:
            return True
        y = self.periods.rows.y[slice(*span)]
        y = y[~np.isnan(y)]
        share_drawn = min(self.most_fitted / max(len(y), 1), 1) or 1
        return self.label(y).fewest * share_drawn >= FEWEST_OF_A_CLASS

    def label(self, y: np.ndarray) -> methods.Label:
        """Some of the table's labels, as a learner takes them."""
        return methods.Label(y, self.periods.numeric_label)

    def is_fitted(self, span: Span, replicate: int = 0) -> np.ndarray:
        """Marks on the rows of a span that one seed's model learns from."""
        usable = self.learner.is_detector | ~np.isnan(self.periods.rows.y[slice(*span)])
        if not 0 < self.most_fitted < usable.sum():
            return usable
        rng = self.rng(f"draw {span[0]} {span[1]}", replicate)
        drawn = rng.choice(np.flatnonzero(usable), self.most_fitted, replace=False)
        return np.isin(np.arange(len(usable)), drawn)

    def fitted_rows(self, span: Span, replicate: int = 0) -> Period:
        """Those rows."""
        rows = self.periods.rows.take(slice(*span))
        marks = self.is_fitted(span, replicate)
        return rows if marks.all() else rows.take(marks)

    def explained_rows(self, window: int, replicate: int) -> Period:
        """One seed's share of the rows that are explained in the window of this number."""
        rows = self.periods.all[window]
        if self.sample_rows:
            rows = balanced_sample(rows, self.sample_rows, self.rng("sample", window - 1))
        rows = rows.sample(self.most_explained or len(rows), self.rng("placebo rows", window))
        order = self.rng(f"share {rows.name}").permutation(len(rows))
        hand = dealt(order, replicate, self.replicates, self.fewest_explained)
        return rows if len(hand) == len(rows) else rows.take(hand)

    def scored_rows(self, window: int) -> Period:
        """The labelled rows of a window on which an error is measured: a sample that keeps the rarer class."""
        return balanced_sample(self.periods.all[window].labelled(), SCORED_ROWS, self.rng("scored", window))

    # The models.

    @property
    def size(self) -> int:
        """The learner's number of trees."""
        return self.n_trees if self.learner.is_detector else self.n_rounds

    @property
    def replicates(self) -> int:
        """How many sets of models a result is the mean of."""
        varies = self.learner.uses_seed or 0 < self.most_fitted < len(self.periods.rows)
        return self.n_seeds if varies and self.forests == SEEDS else 1

    @cached_property
    def paper(self) -> "Setup":
        """The same, with one set of detectors that is seeded as paper A's."""
        return replace(self, forests=PAPER) if self.learner.uses_seed else self

    def fit(self, span: Span, replicate: int = 0, *, prepared: bool = True) -> Model:
        """One seed's model of these rows, `prepared` for the explainer. Other rows get other random numbers."""
        rows = self.fitted_rows(span, replicate)
        X = self.table(rows)
        if self.forests == PAPER:
            model = self._papers(X, span)
        elif self.learner.name == methods.BOOSTED:
            # Its rows alone decide it, and several studies draw the same.
            key = joblib.hash((vars(rows), self.features, self.size, self.periods.numeric_label))
            shelf = _recent_fit(key)
            if not shelf:
                shelf.append(self.learner.fit(X, self.size, label=self.label(rows.y)))
            model = shelf[0]
        else:
            rng = self.rng(f"forest {span[0]} {span[1]}", replicate)
            model = self.learner.fit(X, self.size, rng, self.label(rows.y))
        return self.explainer.prepare(model, X) if prepared else model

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
        slow_to_fit = remember(key, lambda: fit_once(self.learner, X, self.n_trees, seed).estimator)
        return adapt(slow_to_fit)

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
        """What a table calls the explainer, such as "ExIFFI". One that does not apply is refused."""
        small = replace(self, forests=SEEDS, n_trees=1, n_rounds=1)
        return self.explainer.resolved(small.fit(self.training)).title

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


@lru_cache(RECENT_FITS)
def _recent_fit(key: str) -> list[Model]:
    """A place for one model, which is kept for as long as few others have been asked for since."""
    return []


def suitable_k(k: int | None, n_features: int) -> int:
    """How many features an explanation names. Replacing most of them would make all explanations alike.

    >>> suitable_k(None, 16), suitable_k(None, 6), suitable_k(5, 6), suitable_k(6, 6)
    (5, 3, 5, 3)
    """
    half = max(n_features // 2, 1)
    if k is None:
        return min(PAPERS_K, half)
    k = checked_count("k", k)
    return k if k < n_features else half


def require_periods(periods: Any) -> None:
    """Refuse anything but the periods that a study needs."""
    if not isinstance(periods, Periods):
        raise InputError(f"periods is a {type(periods).__name__}. Pass the result of xdrift.split.")


def require_label(periods: Periods) -> None:
    """Refuse periods that have no label to learn."""
    if not ((periods.has_labels or periods.numeric_label) and len(periods.train.labelled())):
        raise InputError(
            f"{periods.data.title} has no label to learn in its training period. The study needs a label with two "
            "classes, or a number. Name it in xdrift.load(label=...)."
        )


def by_name(datasets: Several, *, numbered: bool = False) -> dict[str, Periods]:
    """Each of a study's datasets under its title, which says if it is simulated. A mapping's keys rename them.

    Namesakes are refused, or else `numbered`. Tables in memory all have the same name.
    """
    if isinstance(datasets, Periods | str) or not isinstance(datasets, Iterable):
        datasets = [datasets]  # type: ignore[list-item]
    given = list(datasets.values() if isinstance(datasets, Mapping) else datasets)
    if not given:
        raise InputError("The list of datasets is empty. Pass at least one result of xdrift.split.")
    for periods in given:
        require_periods(periods)
    names = [*map(str, datasets)] if isinstance(datasets, Mapping) else [each.data.name for each in given]
    named = {}
    for number, (name, periods) in enumerate(zip(names, given), 1):
        if names.count(name) > 1:
            if not numbered:
                raise InputError(
                    f"Two datasets are called {name!r}. Pass a dict from a name to each one's periods."
                )
            name = f"{name} {number}"
        if name != periods.data.name:
            periods = replace(periods, data=replace(periods.data, name=name))
        named[periods.data.title] = periods
    return named


def dealt(order: np.ndarray, hand: int, n_hands: int, fewest: int) -> np.ndarray:
    """One hand's part of some shuffled positions, in order. Where that gives it too few, the hands overlap."""
    equal_share = -(-len(order) // n_hands)
    size = max(equal_share, min(fewest, len(order)))
    start = hand * len(order) // n_hands
    return np.sort(order.take(start + np.arange(size), mode="wrap"))


def balanced_sample(period: Period, size: int, rng: np.random.Generator) -> Period:
    """Half of `size` rows from each class, or all that it has; any rows where a class is absent."""
    negatives = np.flatnonzero(period.y == 0)
    positives = np.flatnonzero(period.y == 1)
    is_numeric = len(negatives) + len(positives) < len(period.labelled())
    if is_numeric or not len(negatives) or not len(positives):
        return period.sample(size, rng)
    chosen = [rng.choice(rows, min(size // 2, len(rows)), replace=False) for rows in (negatives, positives)]
    return period.take(np.sort(np.concatenate(chosen)))
