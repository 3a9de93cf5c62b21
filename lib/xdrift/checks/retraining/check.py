"""One call for "I retrained: are the old explanations still good?", and a result that shows itself."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from itertools import chain, combinations, islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.retraining.rows import Rows, pooled, read_rows
from xdrift.columns import Table, typical_values
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.errors import InputError, checked_count
from xdrift.explain.difference import GAP, LEADING, MOVED, beyond_the_seed, difference
from xdrift.explain.excess import MARGIN
from xdrift.explain.explainers import checked_explainer, default_explainer
from xdrift.explain.fidelity import checked_k, importance_table
from xdrift.explain.history import FEWEST_SHUFFLES, MOST_FITTED, Explainer, History, shuffled_history
from xdrift.explain.moved import moved_by_feature
from xdrift.explain.replacements import replacement_table
from xdrift.explain.transfer import GAP_MARGIN
from xdrift.intervals import BATCHES, Estimate, Verdict, over_seeds, with_limits
from xdrift.models import Model, adapt

NO_PLACEBO = "No placebo was run: pass the old model's training rows as `train`, or a `refit` function."
NO_SEED = "The learner ignores its seed, so a new seed is no placebo for it."
NO_HISTORY = "To tell drift from chance, pass both models' training rows, as `train` and `new_train`."
NO_HISTORY_BY_SEED = (
    "A `refit` that takes a seed alone cannot shuffle history. Give one that takes rows to `xdrift.adapt`."
)
MOST_REFITS = 6
SLACK = 1.25
"""A model is one of its refits if it lies within this many times their own spread, plus `MARGIN`."""
COMPARED_ROWS = 500


@dataclass(frozen=True, repr=False)
class RetrainingCheck:
    """The result of `check_retraining`. It shows as a few sentences and a table.

    Attributes
    ----------
    table : DataFrame
        ``estimate``, ``low`` and ``high`` of the fidelity of the new model's own explanations
        (``baseline``), of the old ones (``transferred``) and of ``random`` features; their ``ratio``; the
        ``gap``, 1 - ratio; the share of importance that ``moved``; and the share of rows whose ``leading
        feature changes``. A placebo adds the ``gap from a new seed``, the ``gap beyond the seed`` and what
        ``moved with a new seed``. A shuffled history adds what ``moved beyond chance``.
    transfer_gap : "yes", "no" or "unclear"
        Whether the old explanations are less faithful than fresh ones. A retrain on the same kind of rows
        often gives a yes, so this is no sign of drift.
    beyond_seed : "yes", "no", "unclear" or None
        Whether that is more than a new seed would do; None without a placebo, if the learner ignores
        its seed, or if a refit does not give the old model.
    beyond_chance : "yes", "no", "unclear" or None
        Whether the explanations moved further than a new seed and a new sample would move them; None
        without both training sets. It is "unclear" unless a refit on each gives the model that was passed.
    wandering : bool or None
        Whether the features behind the change already swung slowly during the old model's training. A clear
        excess then gets no yes, unless a feature jumped by over 5 standard deviations, or moved by over 10.
        None where there was no shuffled history.
    history : History or None
        The test behind that, with its ``p_value``, its ``null``, the ``features`` behind a yes, and the
        ``reason`` if it could not be made.
    summary : str
    """

    estimates: pd.Series
    explainer: str
    k: int
    history: History | None
    why_no_placebo: str
    why_no_history: str

    @property
    def table(self) -> pd.DataFrame:
        return with_limits(self.estimates.to_frame("estimate"))

    @property
    def transfer_gap(self) -> Verdict:
        return self.estimates[GAP].interval().judge(1, GAP_MARGIN)

    @property
    def beyond_seed(self) -> Verdict | None:
        rest = None if self.why_no_placebo else self.estimates.get("gap beyond the seed")
        return None if rest is None else rest.interval().judge(1, GAP_MARGIN)

    @property
    def beyond_chance(self) -> Verdict | None:
        return self.history.verdict if self.history else None

    @property
    def wandering(self) -> bool | None:
        return self.history.wandering if self.history else None

    @property
    def summary(self) -> str:
        moved = (
            f"The retrain moved {self.estimates[MOVED]:.1%} of the importance ({self.explainer}), and the "
            f"leading feature of {self.estimates['leading feature changes'].value:.0%} of the rows."
        )
        gap = {
            "yes": "Fresh explanations fit the new model better.",
            "no": "The old explanations name features that matter about as much to the new model as its own.",
            "unclear": "There is not enough evidence to say whether fresh explanations fit the new model better.",
        }[self.transfer_gap]
        seed = {
            "yes": "The gap is larger than a new seed alone would produce.",
            "no": "A new seed alone produces about as large a gap.",
            "unclear": "There is not enough evidence that the gap is more than a new seed would produce.",
            None: self.why_no_placebo,
        }[self.beyond_seed]
        kept = f"At k = {self.k}, the old ones keep {self.estimates['ratio']:.1%} of the fidelity."
        chance = self.history.sentence() if self.history else self.why_no_history
        return f"{moved} {chance} {gap} {kept} {seed}"

    def plot(self) -> Any:
        """The gap, the moved share and their parts, with 95% intervals, as a matplotlib figure."""
        from xdrift import plots

        parts = pd.concat(self.table.filter(regex=f"^{start}", axis="index") for start in (GAP, MOVED))
        parts = parts.rename({GAP: "whole gap", MOVED: "moved share"}).reset_index(names="part")
        return plots.dots(parts, "part", "fidelity lost (gap), or importance moved", percent=True)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table.round(4)}"

    def _repr_html_(self) -> str:
        from xdrift.plots.tables import as_html

        table = self.estimates.to_frame("estimate").reset_index(names="measure")
        return f"<p>{escape(self.summary)}</p>{as_html(table, formats='.3f')}"


def check_retraining(
    old: Any,
    new: Any,
    X: Table,
    *,
    train: Table | None = None,
    train_y: Any = None,
    new_train: Table | None = None,
    new_train_y: Any = None,
    refit: Callable[[int], Any] | None = None,
    explainer: Callable[[Any, pd.DataFrame], Any] | None = None,
    replacement: Any = None,
    k: int = 5,
    n_seeds: int = 5,
    n_shuffles: int = 19,
    rng: Any = None,
    **options: Any,
) -> RetrainingCheck:
    """I retrained: did the explanations change, and is that more than chance?

    A retrain changes the seed, the sample, and perhaps the world. A placebo refits the old model on the same
    rows with other seeds. A shuffled history refits both models on the same rows with their blocks of time
    in a random order. What neither produces is drift. Transfer is that of Ozechi (arXiv:2610.05379).

    For outlier detectors fidelity is the relative change in score. For other models, and for a detector
    whose scores reach zero, it is the absolute change, because a score near zero would otherwise swamp the
    mean. Neither model is altered.

    Parameters
    ----------
    old, new : fitted estimators, functions or results of `adapt`
        Anything that `fidelity` takes. `new` may use fewer features than `old`.
    X : DataFrame or array of shape (rows, features)
        Recent rows, at least 20. Each table is put in time order as `xdrift.load` does it.
    train, train_y : table and labels, optional
        What `old` was fitted on. They give the placebo.
    new_train, new_train_y : table and labels, optional
        The same for `new`. With `train`, they give the shuffled history. The three tables may overlap: rows
        are the same where their values agree, and their index labels or times. Tables without an index of
        their own are matched as runs of equal rows.
    refit : function, optional
        Takes a seed and returns the old model fitted again, where a plain ``fit`` will not do. It serves only
        the placebo; a ``refit`` given to `adapt` serves both.
    explainer : function, optional
        Takes a model and a table, and returns importance. By default ExIFFI for Isolation Forests, TreeSHAP
        for other tree models, and otherwise the effect of replacing each feature alone.
    replacement : Series, dict or array, optional
        One value for each feature. By default what is ordinary now: the medians of `X`, or a category's mode.
        Paper A uses the training medians, which a new model may find anomalous in themselves.
    k : int
        How many features an explanation names. If that is all of them, half are used.
    n_seeds : int
        The number of placebos, from 2 to 1,000.
    n_shuffles : int
        From 19 to 10,000. Each takes up to two fits, on at most about 20,000 rows. With
        ``XDRIFT_SCHEDULER`` set, that happens on the Dask cluster.
    rng : int, numpy.random.Generator or None
    **options
        Those of `xdrift.load` that describe a table, such as ``time`` or ``date_format``.

    Returns
    -------
    RetrainingCheck

    Examples
    --------
    >>> import xdrift as xd
    >>> periods = xd.split(xd.simulate("sudden", size=3, rng=0))
    >>> before, after = periods.train.X, periods.windows[-1].X
    >>> old, new = xd.grow_forest(before, rng=1), xd.grow_forest(after, rng=2)
    >>> check = xd.check_retraining(old, new, after, train=before, new_train=after, k=2, rng=0)
    >>> check.beyond_chance, sorted(check.history.features)
    ('yes', ['x1', 'x3'])
    """
    n_seeds = checked_count("n_seeds", n_seeds, 2)
    n_shuffles = checked_count("n_shuffles", n_shuffles, FEWEST_SHUFFLES)
    rng = np.random.default_rng(rng)
    labels = [name for name in (train_y, new_train_y) if isinstance(name, str)]
    reader = Reader(Options.of(**options), adapt(old), reserved=labels)
    pair = _Pair(old, new, reader, X, explainer, replacement, k)
    training = _training(reader, train, train_y, "train")
    new_training = _training(reader, new_train, new_train_y, "new_train")
    reader.check_names()
    placebos = pair.placebos(training, refit, rng.integers(2**31, size=n_seeds))

    estimates: dict[str, Any] = pair.difference(pair.new, rng)
    estimates["leading feature changes"] = estimates.pop(LEADING)
    if placebos:
        by_seed = [pair.difference(model) for model in placebos]
        if len(by_seed) == 1:  # every seed gives this one model
            by_seed *= n_seeds
        _, from_seed, beyond_seed = beyond_the_seed([estimates[GAP]], [each[GAP] for each in by_seed])
        estimates["gap from a new seed"] = from_seed
        estimates["gap beyond the seed"] = beyond_seed
        estimates["moved with a new seed"] = over_seeds([each[MOVED] for each in by_seed])

    history = None
    if training and new_training and not refit:
        history = pair.history(training, new_training, n_shuffles, rng)
        if not history.reason:
            estimates["moved beyond chance"] = history.excess
    why_no_history = NO_HISTORY_BY_SEED if refit and new_training else NO_HISTORY
    return RetrainingCheck(
        pd.Series(estimates), pair.explainer, pair.k, history, pair.why_no_placebo, why_no_history
    )


class _Pair:
    """The two models, the recent rows, and how both are explained and scored on them.

    A placebo or a shuffled history of another learner proves nothing, so each refit must stand for the user's model.
    `why_no_placebo` is set by `placebos`.
    """

    why_no_placebo = _unlike = ""

    def __init__(
        self, old: Any, new: Any, reader: Reader, X: Table, explainer: Any, replacement: Any, k: int
    ) -> None:
        self._own_explainer = users_explainer(explainer, old)
        new = adapt(new)
        cells = reader.open(X, "X")
        self.recent, data = read_rows(reader, cells, "X")
        self.table = table = self.recent.table
        new_features = new.table(table if new.features is None else cells.table.iloc[:0]).columns
        if len(table) < 2 * BATCHES:
            raise InputError(f"X has {len(table)} rows. Give at least {2 * BATCHES}.")
        if extra := [name for name in new_features if name not in table]:
            raise InputError(
                f"The new model uses {extra[0]!r}, which the old one never explained. Regenerate the explanations."
            )
        self.models = [adapt(reader.model).anchored(table), new.anchored(table)]
        self.old, self.new = self.models
        if isinstance(k, Integral) and k >= len(new_features):
            k = max(len(new_features) // 2, 1)
        self.k = checked_k(k, table)
        self._is_fill_given = replacement is not None
        if self._is_fill_given:
            as_given = pd.DataFrame(index=range(len(cells.table)), columns=table.columns, dtype=np.float32)
            fill = replacement_table(replacement, as_given, X)
            self._fill = fill if len(fill) == 1 else fill.iloc[data.positions]
        else:
            self._fill = _typical(table)
        self.explainer = "your explainer" if explainer else default_explainer(self.models, self._fill)[0]
        self._before = self.explain(self.old, table)

    def explain(self, model: Model, rows: pd.DataFrame) -> pd.DataFrame:
        if self._own_explainer:
            return self._own_explainer(model, rows)
        # A shuffled history explains other rows, and what is ordinary must follow them.
        fits = self._is_fill_given and len(self._fill) in (1, len(rows))
        return default_explainer(self.models, self._fill if fits else _typical(rows))[1](model, rows)

    def difference(self, model: Model, rng: Any = None) -> dict[str, Estimate]:
        """From the old model's importance to that of `model`."""
        rows = model.table(self.table)
        after = self._before if model is self.old else self.explain(model, rows)
        return difference(model, rows, self._before, after, self._fill[rows.columns], self.k, rng=rng)

    def placebos(self, training: Rows | None, refit: Any, seeds: np.ndarray) -> list[Model]:
        """The old model under other seeds: itself if it ignores them, and none if they would prove nothing."""
        old = learner = self.old
        if refit:
            learner = adapt(old, refit=lambda rows, labels, seed: refit(seed))
            training = self.recent
        if not (training and learner.can_refit):
            cannot = f"No placebo was run, since the old model cannot be refitted: {old.why_no_refit}"
            self.why_no_placebo = cannot if training else NO_PLACEBO
            return []
        models = [training.refit(learner, seed) for seed in seeds[:2]]
        # A plain function is no learner, so its refit is trusted to use the seed.
        if old.can_refit and models[0].scores_like(models[1], self.table):
            self.why_no_placebo = NO_SEED
            return [old]
        self._unlike = self._why_unlike(
            old, chain(models, _refits(learner, training, np.random.default_rng(seeds)))
        )
        if self._unlike:
            self.why_no_placebo = f"A new seed gives no verdict, since {self._unlike}."
            return []
        return models + [training.refit(learner, seed) for seed in seeds[2:]]

    def history(
        self, training: Rows, new_training: Rows, n_shuffles: int, rng: np.random.Generator
    ) -> History:
        if self.old.kind == self.new.kind == "detector":
            training, new_training = (each._replace(labels=None) for each in (training, new_training))
        elif (training.labels is None) != (new_training.labels is None):
            missing = "train_y" if training.labels is None else "new_train_y"
            raise InputError(f"Refitting both models needs the labels of both. Pass {missing}.")
        if self._unlike:
            return History.not_made(self._unlike)
        rows, (old, new, explained) = pooled(training, new_training, self.recent)
        history = shuffled_history(
            self.old,
            rows.table,
            rows.labels,
            old,
            {"new": new},
            explained,
            n_shuffles=n_shuffles,
            rng=rng,
            new_model=self.new,
            explain=self.explain,
            # On one machine a model's library already uses every core, and a user's model need not pickle.
            in_parallel=bool(os.environ.get("XDRIFT_SCHEDULER")),
        )["new"]
        if history.reason:
            return history
        # A model with placebos has been shown by them to be refitted faithfully.
        is_unchecked = self.why_no_placebo == NO_SEED
        doubt = (
            (is_unchecked and self._why_unlike(self.old, _refits(self.old, training, rng)))
            or self._why_unlike(self.new, _refits(self.new, new_training, rng))
            or self._why_frozen(new_training, len(training.table))
        )
        return History.not_made(doubt) if doubt else history

    def _why_unlike(self, model: Model, copies: Iterable[Model]) -> str:
        """Why `copies`, which were fitted on the model's own rows, do not stand for it. Empty if they do.

        No more copies are drawn than it takes.
        """
        rows = model.table(self.recent.thinned(COMPARED_ROWS).table)
        own = self.explain(model, rows)
        explained = []
        for copy in islice(copies, MOST_REFITS):
            explained.append(self.explain(copy, copy.table(rows)))
            nearest = min(moved_by_feature(own, each).sum() for each in explained)
            spread = max((moved_by_feature(*pair).sum() for pair in combinations(explained, 2)), default=0.0)
            if nearest <= SLACK * spread + MARGIN:
                return ""
        return (
            f"a refit on the {'old' if model is self.old else 'new'} model's training rows does not give that model: "
            f"{nearest:.0%} of the importance differs, where two refits differ in {spread:.0%}. Give the very rows "
            "that it was fitted on, and if it used weights or other settings of fit, give xdrift.adapt a refit "
            "function that uses them too"
        )

    def _why_frozen(self, new_training: Rows, n_rows: int) -> str:
        """Why a refit of the old model ignores its rows, if the new model's rows leave it just as it was. Else empty.

        It gets as many rows as it was fitted on, `n_rows`, since a user's refit may hold a weight for each.
        """

        def is_the_same(model: Model) -> bool:
            return np.array_equal(self.old.score(self.table), model.score(self.table))

        positions = np.linspace(0, len(new_training.table) - 1, min(n_rows, MOST_FITTED)).astype(int)
        with suppress(InputError):  # it missed a class, so it does read its rows
            if not is_the_same(self.new) and is_the_same(new_training.take(positions).refit(self.old, 0)):
                return (
                    "a refit on other rows leaves the old model as it is, as if it were frozen. Give xdrift.adapt a "
                    "refit function that learns from the rows"
                )
        return ""


def _typical(rows: pd.DataFrame) -> pd.DataFrame:
    return replacement_table(typical_values(rows), rows)


def _training(reader: Reader, table: Table | None, labels: Any, name: str) -> Rows | None:
    """The labels stay as they were given, for a user's own refit. A model's refit reads them itself."""
    if table is None:
        return None
    cells = reader.open(table, name)
    rows, data = read_rows(reader, cells, name)
    return rows if labels is None else rows._replace(labels=cells.beside(labels, f"{name}_y")[data.positions])


def _refits(model: Model, training: Rows, rng: np.random.Generator) -> Iterator[Model]:
    """The model fitted again and again: on its rows as they are, and then in other orders.

    Some learners depend on the order of their rows, and the user's may have been another.
    """
    rows = training
    while True:
        yield rows.refit(model, rng.integers(2**31))
        rows = training.take(rng.permutation(len(rows.table)))


def users_explainer(explainer: Any, given: Any) -> Explainer | None:
    """A user's function, if there is one. It gets each model in the form in which they have `given` theirs."""
    if checked_explainer(explainer) is None:
        return None

    def explain(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
        return importance_table(explainer(model if isinstance(given, Model) else model.estimator, rows), rows)

    return explain
