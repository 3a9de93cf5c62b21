"""The shuffled history: did a retrain move the explanations further than a new seed and sample would?

Two models' training rows are pooled and cut into blocks of time. With the blocks in a random order, the
whole comparison is made again on the same positions. Sizes and overlaps stay as they were and only time is
lost, so this is a permutation test for any learner.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.errors import InputError
from xdrift.explain.difference import GAP
from xdrift.explain.excess import MEASURES, History
from xdrift.explain.fidelity import is_relative
from xdrift.explain.moved import leading_changes, moved_parts
from xdrift.explain.ranking import top_features
from xdrift.explain.transfer import transfer_of
from xdrift.explain.wandering import Stretch, swings
from xdrift.intervals import LEVEL
from xdrift.models import Model
from xdrift.stats import blocks
from xdrift.stats.samples import evenly

CUMULATIVE = "cumulative"
WINDOW_ONLY = "window only"
MOST_FITTED = 20_000
MOST_EXPLAINED = 2000
FEWEST_ROWS = 20
FEWEST_SHUFFLES = 19
SHUFFLES_FOR_AN_EXCESS = 3
REAL_SEEDS = 5
ROUNDING = 1e-12
ATTEMPTS = 100
"""How many shuffles are tried in search of one that gives both classifiers every class."""
HISTORIES_A_TASK = 3
"""Fixed, so that the tasks are the same on a laptop and on a cluster."""

Explainer = Callable[[Model, pd.DataFrame], pd.DataFrame]


class _Rows(NamedTuple):
    """The positions of the rows that each model learns from, and of those that both explain."""

    old: np.ndarray
    new: np.ndarray
    explained: np.ndarray


class _Outcome(NamedTuple):
    """One history's `MEASURES`, each feature's part of its moved share, and the old model's importance."""

    measures: tuple[float, float, float]
    parts: pd.Series
    before: np.ndarray | None


class _Layout:
    """From marks on the rows: the `pool` that is shuffled, the `block` of each of its rows, and the `real` ones."""

    def __init__(
        self,
        old: np.ndarray,
        new: np.ndarray,
        explained: np.ndarray,
        n_blocks: int,
        most_fitted: int,
        most_explained: int,
    ) -> None:
        self.most_fitted = most_fitted
        self.most_explained = most_explained
        self.places = _Rows(*map(np.flatnonzero, (old, new, explained)))
        self.pool = pool = np.flatnonzero(old | new)
        changed = min(old.sum(), new.sum(), max((new & ~old).sum(), (old & ~new).sum()))
        # A block is a part of a window, as in the alarm. A cumulative model adds several windows, of which the
        # last is explained; its blocks stop shrinking at four, or slow swings would pass for drift.
        window = max(int(np.clip(explained[pool].sum() or changed, changed / 4, changed)), 1)
        first_new = int(old[pool].argmin()) if len(pool) else 0
        self.block = blocks.cut([first_new, len(pool) - first_new], window, n_blocks) if len(pool) else pool
        self.latest = evenly(self.places.new[-window:], self.most_fitted)
        self.is_kept = _marks(evenly(pool, self.most_fitted), len(old))
        self.real = self._thinned(*self.places)

    def shuffled(self, rng: np.random.Generator) -> _Rows:
        """The rows that stand at the same places once the blocks are in a random order."""
        row_at = np.arange(len(self.is_kept))
        row_at[self.pool] = self.pool[blocks.shuffled(self.block, rng)]
        return self._thinned(*(row_at[places] for places in self.places))

    def _thinned(self, old: np.ndarray, new: np.ndarray, explained: np.ndarray) -> _Rows:
        """Every history keeps the same rows of the pool, wherever they then stand."""
        return _Rows(self._fitted(old), self._fitted(new), evenly(explained, self.most_explained))

    def _fitted(self, rows: np.ndarray) -> np.ndarray:
        """A short stretch beside a long one keeps enough rows to learn from."""
        kept = rows[self.is_kept[rows]]
        fewest = self.most_fitted // 10
        return kept if len(kept) >= fewest else evenly(rows, fewest)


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
    rows_decide: bool | None = None,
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
    rows_decide : bool, optional
        Whether the new model depends only on which rows it gets, and not on their order or on a seed. One that
        learns from all the shuffled rows is then the same in every history, and is fitted once.
        Unless this is given, two fits show it.

    Returns
    -------
    dict of History
    """
    new_model = new_model or model
    is_supervised = {model.kind, new_model.kind} != {"detector"}
    labels = np.asarray(labels) if labels is not None and is_supervised else None
    can_fit = _has_label(labels, len(rows))
    entropy = int(np.random.default_rng(rng).integers(2**63))

    histories = {}
    for name, positions in new.items():
        is_old, is_new, is_explained = (_marks(each, len(rows)) for each in (old, positions, explained))
        layout = _Layout(
            is_old & can_fit, is_new & can_fit, is_explained, n_blocks, most_fitted, most_explained
        )
        test = _Test(model, new_model, rows, labels, layout, explain, k, fill)
        if obstacle := test.obstacle():
            histories[name] = History.not_made(obstacle)
            continue
        if rows_decide is not False and len(layout.places.new) == len(layout.pool):
            once = test.refit(new_model, layout.real.new, seed=0)
            if rows_decide or test.is_any_fit_like(once):
                test = replace(test, fitted_once=once)
        # More shuffles, or more seeds, begin with the same ones.
        real, *shuffles = np.random.SeedSequence([entropy, *name.encode()]).spawn(1 + n_shuffles)
        seeds = [real, *real.spawn(n_seeds - 1)]
        histories[name] = test.history(seeds, shuffles, in_parallel=in_parallel, settle=settle)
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


@dataclass(frozen=True)
class _Test:
    """What all the histories of one new model have in common."""

    old: Model
    new: Model
    rows: pd.DataFrame
    labels: np.ndarray | None
    layout: _Layout
    explain: Explainer | None
    k: int | None
    fill: pd.DataFrame | None
    fitted_once: Model | None = None

    def obstacle(self) -> str:
        """Why the test cannot be made, if it cannot."""
        for model in (self.old, self.new):
            if not model.can_refit:
                return f"the model cannot be refitted, as {model.why_no_refit}".rstrip(".")
        real = self.layout.real
        changed = len(np.setxor1d(real.old, real.new, assume_unique=True))
        if min(len(real.old), len(real.new)) and not changed:
            return "both models were fitted on the same rows, so there is no history to shuffle"
        for count, what in (
            (len(real.old), "to fit the old model on"),
            (len(real.new), "to fit the new model on"),
            (changed, "that only one of the models learns from"),
            (len(real.explained), "to explain"),
        ):
            if count < FEWEST_ROWS:
                return f"the test needs {FEWEST_ROWS} rows {what}, and has {count}"
        if not self._has_every_class(real):
            return "one of the models has no training row of one of the classes"
        return ""

    def history(self, seeds: list[Any], shuffles: list[Any], *, in_parallel: bool, settle: bool) -> History:
        """The real history under each of the `seeds`, against one shuffled by each of the `shuffles`."""
        real = [self._compare(self.layout.real, seed) for seed in seeds[:2]]
        ignores_seeds = np.allclose(real[0].parts, real[-1].parts, rtol=0, atol=ROUNDING)
        if ignores_seeds:
            del real[1:], seeds[1:]
        try:
            null = (
                self._until_settled(real[0], shuffles)
                if settle
                else self._all_shuffles(shuffles, in_parallel)
            )
        except _Clumped:
            return History.not_made(
                "the classes are so clumped in time that shuffled blocks leave a model without one"
            )
        if len(null) == len(shuffles):
            real += [self._compare(self.layout.real, seed) for seed in seeds[2:]]
        history = History(
            measures=_measures([real[0], *null]),
            parts=pd.DataFrame([each.parts for each in (real[0], *null)], dtype=float),
            reseeded=_measures(real[1:]),
            by_seed=moved_parts(real[0].before, real[1].before).sum() if real[1:] else np.nan,
        )
        if len(shuffles) < FEWEST_SHUFFLES:
            reason = f"a p-value of {LEVEL} takes {FEWEST_SHUFFLES} shuffles, and there were {len(shuffles)}"
            return replace(history, reason=reason)
        if len(null) < len(shuffles):
            return replace(history, reason=f"the first {len(null)} shuffles put a yes out of reach")
        return replace(history, swings=self._swings(history.suspects))

    def refit(self, learner: Model, positions: np.ndarray, seed: int) -> Model:
        labels = None if self.labels is None else self.labels[positions]
        return learner.refit(self.rows.take(positions), labels, seed)

    def is_any_fit_like(self, new: Model) -> bool:
        """Whether the `new` model comes again from its rows in another order, and with another seed.

        Equal scores are not enough: trees that fit every row give those, whatever their splits.
        """
        real = self.layout.real
        again = self.refit(self.new, np.random.default_rng(0).permutation(real.new), seed=1)
        rows = self.rows.take(real.explained)
        if not new.scores_like(again, rows):
            return False
        return moved_parts(self._importance(new, rows), self._importance(again, rows)).sum() < ROUNDING

    def _all_shuffles(self, shuffles: list[Any], in_parallel: bool) -> list[_Outcome]:
        if not in_parallel:
            return _shuffled_outcomes(self, shuffles)
        starts = range(0, len(shuffles), HISTORIES_A_TASK)
        tasks = [(self, shuffles[start : start + HISTORIES_A_TASK]) for start in starts]
        return [outcome for part in parallel.run(_shuffled_outcomes, tasks) for outcome in part]

    def _until_settled(self, real: _Outcome, shuffles: list[Any]) -> list[_Outcome]:
        """The outcomes, until too many shuffles have reached the real history for a p-value of 0.05."""
        null = []
        for seed in shuffles:
            null.append(self.shuffled(seed))
            n_reached = sum(each.parts.sum() >= real.parts.sum() for each in null)
            if len(null) >= SHUFFLES_FOR_AN_EXCESS and (1 + n_reached) / (1 + len(shuffles)) > LEVEL:
                break
        return null

    def shuffled(self, seed: Any) -> _Outcome:
        rng = np.random.default_rng(seed)
        for _ in range(ATTEMPTS):
            drawn = self.layout.shuffled(rng)
            if self._has_every_class(drawn):
                return self._compare(drawn, rng)._replace(before=None)
        raise _Clumped

    def _has_every_class(self, drawn: _Rows) -> bool:
        if self.labels is None or "classifier" not in (self.old.kind, self.new.kind):
            return True
        real = self.layout.real
        n_classes = max(len(pd.unique(self.labels[np.r_[real.old, real.new]].ravel())), 2)
        return all(len(pd.unique(self.labels[rows].ravel())) >= n_classes for rows in (drawn.old, drawn.new))

    def _compare(self, drawn: _Rows, rng: Any) -> _Outcome:
        """Fit both models afresh, and compare their explanations."""
        rng = np.random.default_rng(rng)
        explained = self.rows.take(drawn.explained)
        old = self.refit(self.old, drawn.old, int(rng.integers(2**31)))
        before = self._importance(old, explained)
        new = self.fitted_once or self.refit(self.new, drawn.new, int(rng.integers(2**31)))
        after = self._importance(new, explained)
        gap = np.nan
        if self.k and self.fill is not None:
            table = new.table(explained)
            orders = {
                name: top_features(importance[table.columns].to_numpy(), self.k)
                for name, importance in (("baseline", after), ("transferred", before))
            }
            fill = self.fill[table.columns]
            gap = transfer_of(new, table, orders, fill, is_relative(new, table))[GAP].value
        after = after.reindex(columns=before.columns, fill_value=0.0)
        values = (before.to_numpy(float), after.to_numpy(float))
        parts = moved_parts(*values)
        measures = (parts.sum(), leading_changes(*values).mean(), gap)
        return _Outcome(measures, pd.Series(parts, before.columns), values[0])

    def _importance(self, model: Model, rows: pd.DataFrame) -> pd.DataFrame:
        return self.explain(model, model.table(rows)) if self.explain else model.explain(rows)

    def _swings(self, suspects: list[Any]) -> pd.DataFrame:
        """Of the suspects alone. A jump in another feature says nothing of whether their swing will turn."""

        def rows_at(positions: np.ndarray) -> pd.DataFrame:
            return self.old.table(self.rows.take(positions))

        layout = self.layout
        old = layout.real.old
        training = Stretch(rows_at(old), layout.block[np.searchsorted(layout.pool, old)])
        start = old[-1] + 1
        later = evenly(np.arange(start, layout.latest[-1] + 1), MOST_FITTED)
        later_block = (later - start) // np.bincount(layout.block).max()
        return swings(training, Stretch(rows_at(later), later_block), rows_at(layout.latest)[suspects])


class _Clumped(Exception):
    """No shuffle gives both classifiers every class."""


def _shuffled_outcomes(test: _Test, seeds: list[Any]) -> list[_Outcome]:
    return [test.shuffled(seed) for seed in seeds]


def _measures(outcomes: list[_Outcome]) -> pd.DataFrame:
    return pd.DataFrame([each.measures for each in outcomes], columns=MEASURES, dtype=float)
