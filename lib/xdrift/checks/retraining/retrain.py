"""Trying the candidates, choosing one, and fitting it on all the new rows."""

import math
from collections.abc import Iterator
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.retraining.judge import Judge
from xdrift.checks.retraining.result import SteadyRetrain
from xdrift.checks.retraining.rows import (
    Labelled,
    TooFewRows,
    absent_classes,
    held_out_last,
    joined,
    labelled,
)
from xdrift.columns import Table
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.errors import InputError, some
from xdrift.models import Model, adapt, wrap
from xdrift.models.training import Growth, with_part_replaced

DEPTHS = (1, 2, 4)
"""Shallow trees mend a change in one feature and leave the others alone. Deeper ones can mend an interaction."""
FURTHER_TREES = (5, 10, 20, 40, 80, 160, 320, 640)
PATIENCE = 2
"""The search for a number of trees stops after this many steps that do not lower the loss."""
QUIET_SECONDS = 2
"""Work that ends sooner shows no progress bar."""


class Trial(NamedTuple):
    """One candidate on the held-out rows."""

    candidate: str
    loss: float
    moved: float
    further_trees: int = 0
    depth: int = 0


def retrain(
    model: Any,
    X: Table,
    y: Any,
    train: Table | None = None,
    train_y: Any = None,
    tolerance: float = 0.01,
    rng: Any = None,
    *,
    progress: bool = True,
    **options: Any,
) -> SteadyRetrain:
    """Learn from new rows, and change the explanations no more than accuracy requires.

    The candidates are the model as it is (``keep``), the model with further trees that are fitted to its
    errors (``extend``), a ``fresh`` fit on the new rows, and a ``cumulative`` fit on the old and new rows.
    Each learns from the first three quarters of the new rows, and is scored on the latest quarter. Of those
    whose loss is within `tolerance` of the best, the one that moves the explanations least is chosen. That
    kind is then fitted again on all the new rows. Your own model is never changed.

    The loss is the log loss of a probability, with the model's own class weights. For a number it is the
    root mean squared error, or the pinball loss if the model predicts a quantile. For any other score it is
    1 − ROC-AUC.

    Parameters
    ----------
    model : fitted model, or the result of `adapt`
        XGBoost, LightGBM, CatBoost and scikit-learn's gradient boosting can be extended, alone or at the end
        of a pipeline, by up to 640 trees of depth 1, 2 or 4. Any other learner is kept or fitted afresh.
        A search, or a wrapper that sets a threshold, comes back around the new model, and is not tuned again.
        XGBoost's model files keep no settings, such as monotone constraints, and further trees then ignore
        them. If you rely on any, pass the model as it was fitted.
    X, y : table and labels
        New rows that the model has not seen, at least 200. They are put in time order as `xdrift.load` does
        it. Without dates, the last row is the latest. A row without a label is left out. `y` may name a column.
    train, train_y : table and labels, optional
        What `model` was fitted on. They add the cumulative candidate.
    tolerance : float
        How much larger than the best a loss may be, as a share of it.
    rng : int, numpy.random.Generator or None
    progress : bool
        Show a progress bar if the work takes more than two seconds.
    **options
        Those of `xdrift.load` that describe a table, such as ``time`` or ``date_format``.

    Returns
    -------
    SteadyRetrain

    Examples
    --------
    >>> import xdrift as xd
    >>> from xgboost import XGBClassifier
    >>> periods = xd.split(xd.simulate("none", n_rows=8000, rng=0), windows=1)
    >>> old, new = periods.train, periods.windows[0]
    >>> model = XGBClassifier(n_estimators=30, max_depth=3).fit(old.X, old.y)
    >>> steady = xd.retrain(model, new.X, new.y, rng=0, progress=False)
    >>> steady.choice, type(steady.model).__name__
    ('keep', 'XGBClassifier')
    """
    from tqdm import tqdm

    _check_arguments(train, train_y, tolerance)
    old = _adapted(model)
    reader = Reader(
        Options.of(**options), old, reserved=[name for name in (y, train_y) if isinstance(name, str)]
    )
    new_rows, notes = labelled(reader, X, y, "X")
    old_rows = None if train is None else labelled(reader, train, train_y, "train")[0]
    reader.check_names()
    earlier, latest = held_out_last(old, new_rows)
    old = old.anchored(earlier.table)
    seed = int(np.random.default_rng(rng).integers(2**31))

    obstacles = _obstacles(old, new_rows, earlier, old_rows)
    judge = Judge(old, latest)
    trials = _trials(judge, earlier, old_rows, obstacles, seed)
    shown = tqdm(trials, "Trying candidates", disable=not progress, delay=QUIET_SECONDS, leave=False)
    tried = pd.DataFrame(list(shown)).rename(columns={"further_trees": "further trees"})

    best_loss = tried["loss"].min()
    tried["accurate"] = tried["loss"] <= (1 + tolerance) * best_loss
    table = _one_row_each(tried)
    choice = table[table["accurate"]]["moved"].idxmin()
    growth = Growth(int(table.loc[choice, "further trees"]), int(table.loc[choice, "depth"]), seed)
    fitted = _fitted(choice, growth, old, new_rows, old_rows)
    given = model.estimator if isinstance(model, Model) else model
    return SteadyRetrain(
        model=with_part_replaced(given, old.estimator, fitted),
        choice=choice,
        table=table,
        extensions=tried.query("candidate == 'extend'").drop(columns="candidate").reset_index(drop=True),
        measure=judge.measure,
        best_loss=best_loss,
        tolerance=tolerance,
        n_held_out=len(latest.table),
        notes=[*notes, *dict.fromkeys(obstacles.values())],
    )


def _check_arguments(train: Any, train_y: Any, tolerance: Any) -> None:
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise InputError(f"tolerance is {tolerance!r}. Give a share of the best loss, such as 0.01.")
    if (train is None) != (train_y is None):
        raise InputError("Only one of train and train_y was given. Pass both, or neither.")


def _adapted(model: Any) -> Model:
    """The model with an output chosen. Every class is judged, so which one does not matter."""
    adapter = wrap(model)
    if adapter.kind == "regressor" and len(adapter.outputs) > 1:
        raise InputError(
            f"The {adapter.name} predicts several numbers for a row. Retrain one model for each."
        )
    return adapt(adapter, adapter.outputs[adapter.position])


def _obstacles(
    old: Model, new_rows: Labelled, earlier: Labelled, old_rows: Labelled | None
) -> dict[str, str]:
    """A sentence for each candidate that cannot be tried."""
    obstacles = {}
    if columns := old.levels_refused(new_rows.table):
        obstacles["keep"] = (
            f"The model cannot be kept, since it refuses the new levels of {some(map(repr, columns))}."
        )
    if reason := old.why_no_extension():
        obstacles["extend"] = f"The model cannot be extended, since {reason}."
    if not old.can_refit:
        obstacles["fresh"] = f"The model cannot be fitted afresh: {old.why_no_refit}"
    if {"extend", "fresh"} <= obstacles.keys():
        raise InputError(f"{obstacles['extend']} {obstacles['fresh']}")
    if absent := absent_classes(old, earlier):
        cause = f"The first three quarters of X have no row of the class {some(map(repr, absent))}"
        if absent_classes(old, earlier, old_rows) or not old.can_refit:
            raise TooFewRows(
                f"{cause}, so a new model would forget it. Pass a longer stretch of rows, or train too."
            )
        obstacles["fresh"] = obstacles["extend"] = (
            f"{cause}, so the model is neither extended nor fitted on them alone."
        )
    return obstacles


def _trials(
    judge: Judge, rows: Labelled, old_rows: Labelled | None, obstacles: dict[str, str], seed: int
) -> Iterator[Trial]:
    old = judge.old
    all_rows = None if old_rows is None else joined(old_rows, rows, held_out=judge.rows)
    if "keep" not in obstacles:
        yield Trial("keep", judge.loss(old), 0.0)
    if "extend" not in obstacles:
        for depth in DEPTHS:
            yield from _extensions(judge, rows, depth, seed)
    for candidate, training in (("fresh", (rows.table, rows.labels)), ("cumulative", all_rows)):
        if training is not None and old.can_refit and candidate not in obstacles:
            fitted = old.refit(*training, seed)
            yield Trial(candidate, judge.loss(fitted), judge.moved(fitted))


def _extensions(judge: Judge, rows: Labelled, depth: int, seed: int) -> Iterator[Trial]:
    """Ever more further trees, until the held-out loss stops falling."""
    model = judge.old
    losses: list[float] = []
    for n_trees, n_added in zip(FURTHER_TREES, np.diff(FURTHER_TREES, prepend=0).tolist()):
        model = model.extended(rows.table, rows.labels, Growth(n_added, depth, seed))
        losses.append(judge.loss(model))
        yield Trial("extend", losses[-1], judge.moved(model), n_trees, depth)
        if np.argmin(losses) < len(losses) - PATIENCE:
            return


def _one_row_each(tried: pd.DataFrame) -> pd.DataFrame:
    """For each candidate, its accurate trial that moves least, or its lowest loss if none is accurate."""
    rows = []
    for _, trials in tried.groupby("candidate", sort=False):
        accurate = trials[trials["accurate"]]
        rows.append(accurate["moved"].idxmin() if len(accurate) else trials["loss"].idxmin())
    return tried.loc[rows].set_index("candidate")


def _fitted(choice: str, growth: Growth, old: Model, new_rows: Labelled, old_rows: Labelled | None) -> Any:
    """The chosen kind of model, fitted with all the new rows."""
    if choice == "keep":
        return deepcopy(old.estimator)
    training = new_rows.table, new_rows.labels
    if choice == "extend":
        return old.extended(*training, growth).estimator
    if choice == "cumulative" and old_rows:
        training = joined(old_rows, new_rows)
    return old.refit(*training, growth.seed).estimator
