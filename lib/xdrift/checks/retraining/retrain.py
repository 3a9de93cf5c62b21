"""A retrain from end to end: read the rows, try the candidates, choose one, and fit it on all the new rows."""

from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from xdrift import columns
from xdrift.checks.retraining import duties
from xdrift.checks.retraining.choice import (
    BOLD,
    CUMULATIVE,
    FRESH,
    KEEP,
    USUAL,
    Learner,
    Recipe,
    Trials,
    chosen,
    few_features,
    on_columns,
)
from xdrift.checks.retraining.result import SteadyRetrain
from xdrift.checks.retraining.rows import labelled
from xdrift.columns import Table
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.errors import InputError, some
from xdrift.models import Model, adapt, wrap
from xdrift.models.adapter import TREESHAP
from xdrift.models.training import copy_of

QUIET_SECONDS = 2
"""Work that ends sooner shows no progress bar."""


def retrain(
    model: Any,
    X: Table,
    y: Any,
    train: Table | None = None,
    train_y: Any = None,
    tolerance: float = 0.01,
    rng: Any = None,
    *,
    sample_weight: Any = None,
    train_weight: Any = None,
    features: Iterable[Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> SteadyRetrain:
    """Learn from new rows, and change only the reasons that have changed.

    The third and the fourth quarter of the new rows are held out in turn, and each candidate learns from the rows
    before them. A candidate is *ahead* of another on a quarter if its loss is lower by more than `tolerance`. From
    the steadiest to the boldest, the candidates are:

    1. ``keep``: the model as it is.
    2. ``extend``, on a few features: 30 further trees on up to three features, which are found one at a time. Each
       must put the model ahead on both quarters, beyond doubt. Every other feature's SHAP values stay as they were.
    3. ``extend``, as usual: all the old trees are scaled by one factor between a half and 1, and their level is
       shifted, to suit the new rows. Then 10 further trees learn from the old and the new rows.
    4. ``extend``, boldly: the same with 40 trees, which learn from the new rows alone.
    5. ``cumulative``: a refit on all rows.
    6. ``fresh``: a refit on the new rows.

    The choice starts at the steadiest that changes the model. It falls back to ``keep`` unless that one is ahead
    of it on a quarter, or on both if it is a refit. It gives way only to a bolder candidate that is ahead on both,
    and whose lead is over 5% beyond doubt.
    The chosen recipe is then followed on all the new rows. Your own model is never changed.

    The loss is the log loss of a probability, with the model's own class weights. For a number it is the
    root mean squared error, or the pinball loss if the model predicts a quantile. For any other score it is
    1 − ROC-AUC.

    The new model has the old one's settings, constraints, threshold and wrappers. A search is not run again. If the
    new model would refuse your table, or turn scores into classes by another rule, the retrain is refused.

    Parameters
    ----------
    model : fitted model, or the result of `adapt`
        XGBoost, LightGBM, CatBoost and scikit-learn's gradient boosting can be extended, alone or at the end
        of a pipeline. Any other learner is kept or refitted.
    X, y : table and labels
        New rows that the model has not seen, at least 200. They are put in time order as `xdrift.load` does
        it. Without dates, the last row is the latest. A row without a label is left out. `y` may name a column.
    train, train_y : table and labels, optional
        What `model` was fitted on. They add the cumulative candidate, and steady the usual further trees.
    tolerance : float
        The share of the loss that is too small a gain to count.
    rng : int, numpy.random.Generator or None
    sample_weight, train_weight : array, column name or number, optional
        The weights of the rows of `X` and of `train`. No model records that it had weights or an offset, so one
        whose mean score is far from its labels' is refused until you say. ``sample_weight=1`` says that it had
        neither. A model with an offset cannot be retrained. Without `train`, only a gross gap is noticed.
    features : list, optional
        The only features whose reasons may change. The choice is then between ``keep`` and further trees on
        these, and the result's ``cost`` says what that gives up. It needs a model that can be extended.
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
    >>> recoded = new.X.assign(x1=new.X["x1"] + 1)  # the same events now come with other values of x1
    >>> steady = xd.retrain(model, recoded, new.y, rng=0, progress=False)
    >>> steady.choice, steady.changed, type(steady.model).__name__
    ('extend', ['x1'], 'XGBClassifier')
    """
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= tolerance < np.inf:
        raise InputError(f"tolerance is {tolerance!r}. Give a share of the loss, such as 0.01.")
    if (train is None) != (train_y is None):
        raise InputError("Only one of train and train_y was given. Pass both, or neither.")
    if train_weight is not None and (train is None or sample_weight is None):
        raise InputError("train_weight goes with train and sample_weight. Pass those too.")
    if train is not None and train_weight is None and not isinstance(sample_weight, Real | str | None):
        raise InputError("The rows of X have weights, and those of train have none. Pass train_weight too.")
    old = _adapted(model)
    named = [each for each in (y, train_y, sample_weight, train_weight) if isinstance(each, str)]
    reader = Reader(Options.of(**options), old, reserved=named)
    new_rows, notes = labelled(reader, X, y, sample_weight, "X")
    old_rows = None
    if train is not None:
        old_rows, _ = labelled(
            reader, train, train_y, sample_weight if train_weight is None else train_weight, "train"
        )
        old_rows = old_rows if len(old_rows.table) else None  # none has both a label and a weight
    reader.check_names()
    seed = int(np.random.default_rng(rng).integers(2**31))
    trials = Trials(old, new_rows, old_rows, seed, tolerance)
    old = trials.old
    why_no_extension = old.why_no_extension()
    if old.has_own_refit and sample_weight is None:
        why_no_extension = "its refit function may weigh the rows, and no sample_weight says how"
    allowed = None if features is None else _allowed(old, features, why_no_extension)
    if old.kind != "detector" and not old.has_own_refit and not isinstance(sample_weight, Real):
        notes += duties.check_level(old, old_rows or new_rows, old_rows is not None, seed)

    with tqdm(desc="Trying candidates", disable=not progress, delay=QUIET_SECONDS, leave=False) as bar:
        trials.tick = bar.update
        ladder = _ladder(trials, allowed, can_extend=not why_no_extension)
    refused = old.levels_refused(new_rows.table)
    recipe = chosen(trials, ladder if allowed is None else ladder[:1], may_keep=not refused)

    judge = trials.judges[-1]
    fitted = Learner(old, new_rows, old_rows, seed).follow(recipe)
    heir = old.heir(copy_of(old.given) if recipe == KEEP else old.handed_down(fitted.estimator))
    changed = _features(old, recipe)
    duties.check_heir(old, heir, X, new_rows)
    if recipe.growth.columns is not None:
        duties.check_reasons(judge, heir, changed)

    candidates = ladder if refused else [KEEP, *ladder]
    rival = min(candidates, key=lambda each: sum(loss.value for loss in trials.losses[each]))
    table, extensions = _tables(trials, candidates, recipe)
    cost = None if rival == recipe else trials.excess(recipe, rival)
    notes += _notes(trials, ladder, refused, why_no_extension)
    return SteadyRetrain(
        model=heir.given,
        choice=recipe.kind,
        changed=changed,
        cost=cost,
        table=table,
        extensions=extensions,
        measure=judge.measure,
        best_loss=table["loss"].min(),
        tolerance=tolerance,
        n_held_out=len(judge.rows.table),
        rival=rival.kind,
        notes=notes,
    )


def _adapted(model: Any) -> Model:
    """The model with an output chosen. Every class is judged, so which one does not matter."""
    adapter = wrap(model)
    if adapter.kind == "regressor" and len(adapter.outputs) > 1:
        raise InputError(
            f"The {adapter.name} predicts several numbers for a row. Retrain one model for each."
        )
    if adapter.why_no_extension() and not adapter.can_refit:
        raise InputError(
            f"The model cannot be extended, since {adapter.why_no_extension()}. It cannot be fitted afresh: "
            f"{adapter.why_no_refit}"
        )
    old = adapt(adapter, adapter.outputs[adapter.position])
    old.keeps_class = True
    return old


def _allowed(old: Model, features: Iterable[Any], why_no_extension: str) -> tuple[int, ...]:
    if why_no_extension or old.explainer != TREESHAP:
        reason = why_no_extension or "it has no exact SHAP values"
        raise InputError(
            f"This model's changes cannot be held to some features, since {reason}. Leave features out."
        )
    known = old.features or []
    names = [features] if isinstance(features, str) else list(features)
    if not names:
        raise InputError("features is empty, so nothing could change. Name at least one, or leave it out.")
    return tuple(dict.fromkeys(known.index(columns.find(name, known, "feature")) for name in names))


def _ladder(trials: Trials, allowed: tuple[int, ...] | None, can_extend: bool) -> list[Recipe]:
    """The recipes that change the model and could be followed, with the steadiest first."""
    needed = [KEEP] if allowed is None else [KEEP, on_columns(allowed)]
    for recipe in needed:
        if not trials.run(recipe):
            raise InputError(trials.failures[recipe])
    ladder = needed[1:]
    if not ladder and can_extend and trials.old.explainer == TREESHAP and (few := few_features(trials)):
        ladder = [few]
    recipes = [USUAL, BOLD] if can_extend else []
    if trials.old.can_refit:
        recipes += [FRESH] if trials.learners[0].old_rows is None else [CUMULATIVE, FRESH]
    ladder += [recipe for recipe in recipes if trials.run(recipe)]
    if not ladder:
        raise InputError(trials.failures[recipes[-1]])
    return ladder


def _features(old: Model, recipe: Recipe) -> list[Any]:
    """Those whose SHAP values the recipe may change."""
    names = [] if recipe == KEEP else list(old.features or ())
    return names if recipe.growth.columns is None else [names[j] for j in recipe.growth.columns]


def _tables(trials: Trials, candidates: list[Recipe], choice: Recipe) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each kind of candidate, and one for each kind of further trees."""
    judge = trials.judges[-1]
    rows = []
    for recipe in candidates:
        earlier, latest = trials.losses[recipe]
        uses_all = recipe != KEEP and recipe.growth.columns is None
        row = {
            "candidate": recipe.kind,
            "loss": latest.value,
            "earlier loss": earlier.value,
            "moved": judge.moved(trials.models[recipe][-1]),
            "further trees": recipe.growth.n_trees,
            "depth": recipe.growth.depth,
            "features": "all" if uses_all else ", ".join(map(str, _features(judge.old, recipe))),
        }
        rows.append(row)
    tried = pd.DataFrame(rows)
    standing = tried["loss"].mask(tried.index == candidates.index(choice), -np.inf).fillna(np.inf)
    shown = standing.groupby(tried["candidate"], sort=False).idxmin()
    tried["accurate"] = tried["loss"] <= (1 + trials.tolerance) * tried["loss"][shown].min()
    extensions = tried[tried["candidate"] == "extend"].drop(columns="candidate").reset_index(drop=True)
    return tried.loc[shown].set_index("candidate"), extensions


def _notes(trials: Trials, ladder: list[Recipe], refused: list[Any], why_no_extension: str) -> Iterator[str]:
    """Why a candidate is missing, and what else bears on the choice."""
    old = trials.old
    if refused:
        yield f"The model cannot be kept, since it refuses the new levels of {some(map(repr, refused))}."
    if why_no_extension:
        yield (
            f"The model cannot be extended, since {why_no_extension}. So a change reaches every feature's reasons."
        )
    elif old.extension_caveat:
        yield old.extension_caveat
    if not old.can_refit:
        yield f"The model cannot be fitted afresh: {old.why_no_refit}"
    failures = {recipe.kind: failure for recipe, failure in trials.failures.items()}
    for kind in sorted(failures.keys() - {recipe.kind for recipe in ladder}):
        yield f"There is no candidate {kind!r}. {failures[kind]}"
    if not trials.can_compare:
        yield "The third quarter has too few rows outside its commonest class to show a lead."
