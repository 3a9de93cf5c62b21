"""One call for "I retrained: are the old explanations still good?", and a result that shows itself."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.retraining.overlap import pooled, read_rows
from xdrift.checks.retraining.refits import Training, refits, why_frozen, why_unlike
from xdrift.columns import Table, typical_values
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.errors import InputError, checked_count
from xdrift.explain.difference import GAP, LEADING, MOVED, beyond_the_seed, difference
from xdrift.explain.explainers import checked_explainer, default_explainer
from xdrift.explain.fidelity import checked_k, importance_table
from xdrift.explain.history import FEWEST_SHUFFLES, Explainer, History, shuffled_history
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
    history: History | None = None
    why_no_placebo: str = ""
    why_no_history: str = NO_HISTORY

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
        return None if self.history is None else self.history.verdict

    @property
    def wandering(self) -> bool | None:
        return None if self.history is None else self.history.wandering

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
        chance = self.why_no_history if self.history is None else self.history.sentence()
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
        From 19 to 10,000. Each fits both models once, on at most about 20,000 rows. With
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
    pair = _pair(old, new, reader, X, explainer, replacement, k)
    training = None if train is None else _training(reader, train, train_y, "train")
    new_training = None if new_train is None else _training(reader, new_train, new_train_y, "new_train")
    reader.check_names()
    placebo = _placebo(pair, training, refit, rng.integers(2**31, size=n_seeds))

    before = pair.explain(pair.old, pair.table)
    estimates: dict[str, Any] = pair.difference(before, pair.new, rng)
    estimates["leading feature changes"] = estimates.pop(LEADING)
    if placebo.models:
        by_seed = [pair.difference(before, model) for model in placebo.models]
        if len(by_seed) == 1:  # every seed gives this one model
            by_seed *= n_seeds
        _, from_seed, beyond_seed = beyond_the_seed([estimates[GAP]], [each[GAP] for each in by_seed])
        estimates["gap from a new seed"] = from_seed
        estimates["gap beyond the seed"] = beyond_seed
        estimates["moved with a new seed"] = over_seeds([each[MOVED] for each in by_seed])

    history = None
    if training is not None and new_training is not None and not refit:
        history = _history(pair, training, new_training, placebo, n_shuffles, rng)
        if not history.reason:
            estimates["moved beyond chance"] = history.excess
    return RetrainingCheck(
        pd.Series(estimates),
        explainer=pair.explainer,
        k=pair.k,
        history=history,
        why_no_placebo=placebo.why_no_verdict,
        why_no_history=NO_HISTORY_BY_SEED if refit and new_train is not None else NO_HISTORY,
    )


class _Pair(NamedTuple):
    """The two models, the recent rows, and how both are explained and scored on them."""

    old: Model
    new: Model
    table: pd.DataFrame
    marks: pd.DataFrame
    explainer: str
    explain: Explainer
    fill: pd.DataFrame
    k: int

    def difference(
        self, before: pd.DataFrame, model: Model, rng: np.random.Generator | None = None
    ) -> dict[str, Estimate]:
        """From the old model's importance, `before`, to that of `model`."""
        rows = model.table(self.table)
        after = self.explain(model, rows)
        return difference(model, rows, before, after, self.fill[rows.columns], self.k, rng=rng)


class _Placebo(NamedTuple):
    """The old model under other seeds. `unlike` says why its refits do not stand for it, if they do not."""

    models: list[Model]
    why_no_verdict: str = ""
    unlike: str = ""


def _pair(old: Any, new: Any, reader: Reader, X: Table, explainer: Any, replacement: Any, k: int) -> _Pair:
    explainer = checked_explainer(explainer)
    wants_adapter = isinstance(old, Model)
    new = adapt(new)
    cells = reader.open(X, "X")
    data, marks = read_rows(reader, cells, "X")
    table = data.inputs
    assert table is not None
    new_features = new.table(table if new.features is None else cells.table.iloc[:0]).columns
    if len(table) < 2 * BATCHES:
        raise InputError(f"X has {len(table)} rows. Give at least {2 * BATCHES}.")
    if extra := [name for name in new_features if name not in table.columns]:
        raise InputError(
            f"The new model uses {extra[0]!r}, which the old one never explained. Regenerate the explanations."
        )
    old = adapt(reader.model).anchored(table)
    new = new.anchored(table)
    if isinstance(k, Integral) and k >= len(new_features):
        k = max(len(new_features) // 2, 1)
    k = checked_k(k, table)
    if replacement is None:
        fill = replacement_table(typical_values(table), table)
    else:
        as_given = pd.DataFrame(index=range(len(cells.table)), columns=table.columns, dtype=np.float32)
        fill = replacement_table(replacement, as_given, X)
        fill = fill if len(fill) == 1 else fill.iloc[data.positions]

    def explain(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
        if explainer:
            return importance_table(explainer(model if wants_adapter else model.estimator, rows), rows)
        # A shuffled history explains other rows, and what is ordinary must follow them.
        follows = replacement is None or len(fill) not in (1, len(rows))
        ordinary = replacement_table(typical_values(rows), rows) if follows else fill
        return default_explainer([old, new], ordinary)[1](model, rows)

    name = "your explainer" if explainer else default_explainer([old, new], fill)[0]
    return _Pair(old, new, table, marks, name, explain, fill, k)


def _training(reader: Reader, rows: Table, labels: Any, name: str) -> Training:
    """The labels stay as they were given, for a user's own refit. A model's refit reads them itself."""
    cells = reader.open(rows, name)
    data, marks = read_rows(reader, cells, name)
    return Training(
        data.inputs, None if labels is None else cells.beside(labels, f"{name}_y")[data.positions], marks
    )


def _placebo(pair: _Pair, training: Training | None, refit: Any, seeds: np.ndarray) -> _Placebo:
    old = pair.old
    rng = np.random.default_rng(seeds)
    learner = old
    if refit:
        learner = adapt(old, refit=lambda rows, labels, seed: refit(seed))
        training = Training(pair.table, None)
    elif training is None:
        return _Placebo([], NO_PLACEBO)
    elif not old.can_refit:
        return _Placebo([], f"No placebo was run, since the old model cannot be refitted: {old.why_no_refit}")

    models = [training.refit(learner, seed) for seed in seeds[:2]]
    # A plain function is no learner, so its refit is trusted to use the seed.
    if old.can_refit and models[0].scores_like(models[1], pair.table):
        return _Placebo([old], NO_SEED)
    copies = chain(models, refits(learner, training, rng))
    if unlike := why_unlike(old, copies, pair.table, pair.explain, "old"):
        return _Placebo([], f"A new seed gives no verdict, since {unlike}.", unlike)
    models += [training.refit(learner, seed) for seed in seeds[2:]]
    return _Placebo(models)


def _history(
    pair: _Pair,
    training: Training,
    new_training: Training,
    placebo: _Placebo,
    n_shuffles: int,
    rng: np.random.Generator,
) -> History:
    if {pair.old.kind, pair.new.kind} == {"detector"}:
        training = training._replace(labels=None)
        new_training = new_training._replace(labels=None)
    elif (training.labels is None) != (new_training.labels is None):
        missing = "train_y" if training.labels is None else "new_train_y"
        raise InputError(f"Refitting both models needs the labels of both. Pass {missing}.")
    if placebo.unlike:
        return History.not_made(placebo.unlike)

    marks = [training.marks, new_training.marks, pair.marks]
    merged = pooled(training.rows, new_training.rows, pair.table, training.labels, new_training.labels, marks)
    history = shuffled_history(
        pair.old,
        merged.rows,
        merged.labels,
        merged.old,
        {"new": merged.new},
        merged.explained,
        n_shuffles=n_shuffles,
        rng=rng,
        new_model=pair.new,
        explain=pair.explain,
        # On one machine a model's library already uses every core, and a user's model need not pickle.
        in_parallel=bool(os.environ.get("XDRIFT_SCHEDULER")),
    )["new"]
    if not history.reason and (doubt := _doubt_about_refits(pair, training, new_training, placebo, rng)):
        return History.not_made(doubt)
    return history


def _doubt_about_refits(
    pair: _Pair, training: Training, new_training: Training, placebo: _Placebo, rng: np.random.Generator
) -> str:
    """Why the shuffled history's models do not stand for the user's, if they do not."""
    unchecked = [("new", pair.new, new_training)]
    if placebo.why_no_verdict == NO_SEED:  # or else its placebo has shown that already
        unchecked.insert(0, ("old", pair.old, training))
    for which, model, rows in unchecked:
        if unlike := why_unlike(model, refits(model, rows, rng), pair.table, pair.explain, which):
            return unlike
    return why_frozen(pair.old, pair.new, new_training, len(training.rows), pair.table)


def users_explainer(explainer: Any, given: Any) -> Explainer | None:
    """A user's function, if there is one. It gets each model in the form in which they have `given` theirs."""
    if checked_explainer(explainer) is None:
        return None

    def explain(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
        return importance_table(explainer(model if isinstance(given, Model) else model.estimator, rows), rows)

    return explain
