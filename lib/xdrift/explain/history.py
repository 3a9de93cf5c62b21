"""The shuffled history: did a retrain move the explanations further than a new seed and sample would?

Two models' training rows are pooled and cut into blocks of time. With the blocks in a random order, the
whole comparison is made again on the same positions. Sizes and overlaps stay as they were and only time is
lost, so this is a permutation test for any learner.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.errors import InputError
from xdrift.explain.difference import GAP, difference, most_to_blame
from xdrift.explain.excess import MARGIN, MEASURES, History
from xdrift.explain.moved import leading_changes, moved_parts
from xdrift.explain.wandering import Stretch, swings
from xdrift.intervals import LEVEL
from xdrift.models import Model
from xdrift.stats import blocks
from xdrift.stats.samples import evenly

__all__ = ["MARGIN", "History", "shuffled_history"]

CUMULATIVE = "cumulative"
WINDOW_ONLY = "window only"
MOST_FITTED = 20_000
MOST_EXPLAINED = 2000
FEWEST_ROWS = 20
FEWEST_SHUFFLES = 19
SHUFFLES_FOR_AN_EXCESS = 3
REAL_SEEDS = 5
ATTEMPTS = 100
"""How many shuffles are tried in search of one that gives both classifiers every class."""
HISTORIES_A_TASK = 3
"""Fixed, so that the tasks are the same on a laptop and on a cluster."""

Explainer = Callable[[Model, pd.DataFrame], pd.DataFrame]


class _Layout(NamedTuple):
    """Positions in the table. `block` is that of each position in `pool`, and the rest are already thinned.

    `latest` is the last window of the new model's rows.
    """

    pool: np.ndarray
    block: np.ndarray
    old: np.ndarray
    new: np.ndarray
    explained: np.ndarray
    latest: np.ndarray


class _Study(NamedTuple):
    """What all histories have in common."""

    old: Model
    new: Model
    rows: pd.DataFrame
    labels: np.ndarray | None
    explain: Explainer | None
    k: int | None
    fill: pd.DataFrame | None


class _Draw(NamedTuple):
    """One history to make."""

    seed: np.random.SeedSequence
    is_real: bool


class _Outcome(NamedTuple):
    """One history's `MEASURES`, and each feature's part of its moved share."""

    measures: tuple[float, float, float]
    parts: pd.Series


def shuffled_history(
    model: Model,
    rows: pd.DataFrame,
    labels: Any,
    old: Any,
    new: Mapping[str, Any],
    explained: Any,
    *,
    n_shuffles: int = 39,
    n_seeds: int = REAL_SEEDS,
    n_blocks: int = blocks.BLOCKS_IN_WINDOW,
    rng: Any = None,
    new_model: Model | None = None,
    explain: Explainer | None = None,
    k: int | None = None,
    fill: pd.DataFrame | None = None,
    most_fitted: int = MOST_FITTED,
    most_explained: int = MOST_EXPLAINED,
    in_parallel: bool = False,
    settle: bool = False,
) -> dict[str, History]:
    """For each new model, how far its explanations lie from the old model's, and how far they would anyway.

    Every history, the real one included, fits both models afresh with seeds of its own. Each new model is
    tested apart: only its rows and the old model's are shuffled, and any others stay in place.

    Parameters
    ----------
    model : Model
        The learner. Only its ``refit`` is used, so it may have been fitted on any rows.
    rows : DataFrame
        Every row, in time order.
    labels : array or None
        One a row. A classifier or a regressor is never fitted on a row whose label is missing.
    old, explained : slice, mask or positions
        The old model's training rows, and the rows that are explained.
    new : dict
        The same for each new model, by name.
    n_shuffles : int
        With fewer than 19, no p-value can reach 0.05.
    n_seeds : int
        The real history is made this many times, so that the excess is a mean over seeds. If the first two
        come out alike, the seed does not matter, and one is kept.
    n_blocks : int
        A window is cut into this many blocks.
    rng : int, numpy.random.Generator or None
    new_model : Model, optional
        The new models' learner, where it is not the old one's.
    explain : function, optional
        Takes a Model and a table, and returns a DataFrame of importance. By default, the model's own explainer.
    k, fill : int and DataFrame of one row, optional
        With these, each history measures a detector's transfer gap as well.
    most_fitted, most_explained : int
        The rows are thinned evenly to about this many.
    in_parallel : bool
        Spread the histories over processes, or over a Dask cluster. The result is the same.
    settle : bool
        Stop as soon as a yes is out of reach, in one process. Whether the verdict is yes stays as it was.

    Returns
    -------
    dict of History
    """
    new_model = new_model or model
    is_supervised = {model.kind, new_model.kind} != {"detector"}
    labels = np.asarray(labels) if labels is not None and is_supervised else None
    study = _Study(model, new_model, rows, labels, explain, k, fill)
    can_fit = _has_label(labels, len(rows))
    entropy = int(np.random.default_rng(rng).integers(2**63))

    histories = {}
    for name, positions in new.items():
        layout = _layout(
            _marks(old, len(rows)) & can_fit,
            _marks(positions, len(rows)) & can_fit,
            _marks(explained, len(rows)),
            n_blocks=n_blocks,
            most_fitted=most_fitted,
            most_explained=most_explained,
        )
        seeds = np.random.SeedSequence([entropy, *name.encode()])
        draws = _draws(seeds, n_shuffles, n_seeds)
        if obstacle := _obstacle(study, layout):
            histories[name] = History.not_made(obstacle)
            continue
        make = _until_settled if settle else _in_tasks if in_parallel else _histories
        # Up to the real history's second seed. Workers get all at once, so that none waits for the others.
        n_first = len(draws) if make is _in_tasks else n_shuffles + 2
        outcomes = make(study, layout, draws[:n_first])
        if len(outcomes) > n_shuffles + 1 and _are_alike(outcomes[0], outcomes[n_shuffles + 1]):
            del outcomes[n_shuffles + 1 :]  # the learners ignore their seeds
        elif len(outcomes) == n_first:
            outcomes += _histories(study, layout, draws[n_first:])
        history = _judged(study, layout, outcomes, n_shuffles)
        if len(history.reseeded) and not history.reason and history.verdict_of_interval == "unclear":
            history = replace(history, by_seed=_moved_by_seed(study, layout, seeds))
        histories[name] = history
    return histories


def _has_label(labels: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Marks on the rows that a model may learn from."""
    if labels is None:
        return np.ones(n_rows, bool)
    if len(labels) != n_rows:
        raise InputError(f"There are {len(labels):,} labels for {n_rows:,} rows. Give one for each.")
    return ~pd.isna(labels).reshape(n_rows, -1).any(axis=1)


def _marks(positions: Any, n_rows: int) -> np.ndarray:
    marked = np.zeros(n_rows, bool)
    marked[positions] = True
    return marked


def _draws(seeds: np.random.SeedSequence, n_shuffles: int, n_seeds: int) -> list[_Draw]:
    """The real history, the shuffles, and the real one again. More of either begin with the same ones."""
    real, *shuffles = seeds.spawn(1 + n_shuffles)
    return [
        _Draw(real, is_real=True),
        *(_Draw(seed, is_real=False) for seed in shuffles),
        *(_Draw(seed, is_real=True) for seed in real.spawn(n_seeds - 1)),
    ]


def _are_alike(first: _Outcome | None, second: _Outcome | None) -> bool:
    return bool(first and second and np.allclose(first.parts, second.parts, rtol=0, atol=1e-12))


def _layout(
    old: np.ndarray,
    new: np.ndarray,
    explained: np.ndarray,
    *,
    n_blocks: int,
    most_fitted: int,
    most_explained: int,
) -> _Layout:
    """From marks on the rows to positions and blocks."""
    pool = np.flatnonzero(old | new)
    changed = min(old.sum(), new.sum(), max((new & ~old).sum(), (old & ~new).sum()))
    # A block is a part of a window, as in the alarm. A cumulative model adds several windows, of which the
    # last is explained; its blocks stop shrinking at four, or slow swings would pass for drift.
    window = max(int(np.clip(explained[pool].sum() or changed, changed / 4, changed)), 1)
    first_new = int(old[pool].argmin()) if len(pool) else 0
    block = blocks.cut([first_new, len(pool) - first_new], window, n_blocks) if len(pool) else pool
    kept = evenly(pool, most_fitted)

    def thinned(marked: np.ndarray) -> np.ndarray:
        # A short stretch beside a long one keeps enough rows to learn from.
        return max(kept[marked[kept]], evenly(np.flatnonzero(marked), most_fitted // 10), key=len)

    return _Layout(
        pool,
        block,
        old=thinned(old),
        new=thinned(new),
        explained=evenly(np.flatnonzero(explained), most_explained),
        latest=evenly(np.flatnonzero(new)[-window:], most_fitted),
    )


def _judged(study: _Study, layout: _Layout, outcomes: list[_Outcome | None], n_shuffles: int) -> History:
    """The history of some outcomes, which are in the order of `_draws`."""
    fitted = [each for each in outcomes if each is not None]
    if len(fitted) < len(outcomes):
        return History.not_made(
            "the classes are so clumped in time that shuffled blocks leave a model without one"
        )
    measures = pd.DataFrame([each.measures for each in fitted], columns=MEASURES, dtype=float)
    history = History(
        measures=measures[: 1 + n_shuffles],
        parts=pd.DataFrame([each.parts for each in fitted[: 1 + n_shuffles]], dtype=float),
        reseeded=measures[1 + n_shuffles :].reset_index(drop=True),
    )
    if n_shuffles < FEWEST_SHUFFLES:
        reason = f"a p-value of {LEVEL} takes {FEWEST_SHUFFLES} shuffles, and there were {n_shuffles}"
        return replace(history, reason=reason)
    if len(history.null) < n_shuffles:
        return replace(history, reason=f"the first {len(history.null)} shuffles put a yes out of reach")
    return replace(history, swings=_swings(study, layout, history))


def _moved_by_seed(study: _Study, layout: _Layout, seeds: np.random.SeedSequence) -> float:
    """The moved share between two fits of the old model to its own rows."""
    twice = study._replace(new=study.old, k=None)
    return float(_compare(twice, layout._replace(new=layout.old), np.random.default_rng(seeds)).parts.sum())


def _swings(study: _Study, layout: _Layout, history: History) -> pd.DataFrame:
    """Of the suspects alone. A jump in another feature says nothing of whether their swing will turn."""

    def rows_at(positions: np.ndarray) -> pd.DataFrame:
        return study.old.table(study.rows.take(positions))

    training = rows_at(layout.old)
    latest = rows_at(layout.latest)[history.suspects]
    training_block = layout.block[np.searchsorted(layout.pool, layout.old)]
    start = layout.old[-1] + 1
    later = evenly(np.arange(start, layout.latest[-1] + 1), MOST_FITTED)
    later_block = (later - start) // np.bincount(layout.block).max()
    return swings(Stretch(training, training_block), Stretch(rows_at(later), later_block), latest)


def _obstacle(study: _Study, layout: _Layout) -> str:
    """Why the test cannot be made, if it cannot."""
    for model in (study.old, study.new):
        if not model.can_refit:
            return f"the model cannot be refitted, as {model.why_no_refit}".rstrip(".")
    changed = len(np.setxor1d(layout.old, layout.new, assume_unique=True))
    if min(len(layout.old), len(layout.new)) and not changed:
        return "both models were fitted on the same rows, so there is no history to shuffle"
    for count, what in (
        (len(layout.old), "to fit the old model on"),
        (len(layout.new), "to fit the new model on"),
        (changed, "that only one of the models learns from"),
        (len(layout.explained), "to explain"),
    ):
        if count < FEWEST_ROWS:
            return f"the test needs {FEWEST_ROWS} rows {what}, and has {count}"
    if not _has_every_class(study, layout, layout.old, layout.new):
        return "one of the models has no training row of one of the classes"
    return ""


def _has_every_class(study: _Study, layout: _Layout, *trainings: np.ndarray) -> bool:
    if study.labels is None or "classifier" not in (study.old.kind, study.new.kind):
        return True
    n_classes = max(len(pd.unique(study.labels[np.r_[layout.old, layout.new]].ravel())), 2)
    return all(len(pd.unique(study.labels[rows].ravel())) >= n_classes for rows in trainings)


def _in_tasks(study: _Study, layout: _Layout, draws: list[_Draw]) -> list[_Outcome | None]:
    starts = range(0, len(draws), HISTORIES_A_TASK)
    tasks = [(study, layout, draws[start : start + HISTORIES_A_TASK]) for start in starts]
    return [outcome for part in parallel.run(_histories, tasks) for outcome in part]


def _until_settled(study: _Study, layout: _Layout, draws: list[_Draw]) -> list[_Outcome | None]:
    """The outcomes, until too many shuffles have reached the real history for a p-value of 0.05."""
    n_histories = 1 + sum(not draw.is_real for draw in draws)
    outcomes = []
    moved = []
    for draw in draws:
        outcome = _history(study, layout, draw)
        outcomes.append(outcome)
        if outcome is None:
            break
        moved.append(outcome.parts.sum())
        least_p_value = np.sum(np.array(moved) >= moved[0]) / n_histories
        if SHUFFLES_FOR_AN_EXCESS < len(moved) < n_histories and least_p_value > LEVEL:
            break
    return outcomes


def _histories(study: _Study, layout: _Layout, draws: list[_Draw]) -> list[_Outcome | None]:
    return [_history(study, layout, draw) for draw in draws]


def _history(study: _Study, layout: _Layout, draw: _Draw) -> _Outcome | None:
    """One history's outcome, or None if no shuffle lets both models be fitted."""
    rng = np.random.default_rng(draw.seed)
    for _ in range(ATTEMPTS):
        drawn = layout if draw.is_real else _shuffled(layout, len(study.rows), rng)
        if _has_every_class(study, layout, drawn.old, drawn.new):
            return _compare(study, drawn, rng)
    return None


def _shuffled(layout: _Layout, n_rows: int, rng: np.random.Generator) -> _Layout:
    """The rows that stand at the layout's positions once its blocks are in a random order."""
    row_at = np.arange(n_rows)
    row_at[layout.pool] = layout.pool[blocks.shuffled(layout.block, rng)]
    return layout._replace(old=row_at[layout.old], new=row_at[layout.new], explained=row_at[layout.explained])


def _compare(study: _Study, layout: _Layout, rng: np.random.Generator) -> _Outcome:
    """Fit both models afresh, and compare their explanations."""
    explained = study.rows.take(layout.explained)
    old = _refit(study, study.old, layout.old, rng)
    before = _explain(study, old, explained)
    new = _refit(study, study.new, layout.new, rng)
    after = _explain(study, new, explained)
    gap = np.nan
    if study.k and study.fill is not None:
        table = new.table(explained)
        fill = study.fill[table.columns]
        gap = difference(new, table, before, after, fill, study.k, rank=most_to_blame)[GAP].value
    after = after.reindex(columns=before.columns, fill_value=0.0)
    values = (before.to_numpy(float), after.to_numpy(float))
    parts = moved_parts(*values)
    measures = (parts.sum(), leading_changes(*values).mean(), gap)
    return _Outcome(measures, pd.Series(parts, before.columns))


def _refit(study: _Study, learner: Model, positions: np.ndarray, rng: np.random.Generator) -> Model:
    labels = None if study.labels is None else study.labels[positions]
    return learner.refit(study.rows.take(positions), labels, int(rng.integers(2**31)))


def _explain(study: _Study, model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    return study.explain(model, model.table(rows)) if study.explain else model.explain(rows)
