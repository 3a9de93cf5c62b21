"""Fit, explain, measure: the one loop behind the studies.

A **plan** lists which models meet which windows. A **probe** takes a `Case`, which is one seed's model on one
window, and returns a value for each row. `measure` runs the probes over the plan for every seed, and gives each
mean with an interval that covers the rows and the seeds.

>>> import xdrift as xd
>>> from xdrift.studies import plans
>>> setup = Setup(xd.split(xd.simulate("sudden", size=3, n_rows=2000, rng=0), windows=2), n_trees=20, n_seeds=3)
>>> first, last = measure(setup, plans.static, {"score": lambda case: case.scores})["estimate"]
>>> (last - first).interval().high < 0
True
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.data.periods import Period, Periods
from xdrift.errors import InputError, some
from xdrift.explain.controls import baseline_orders
from xdrift.explain.fidelity import changes, random_order
from xdrift.explain.ranking import top_features
from xdrift.intervals import Estimate, over_seeds
from xdrift.models import Model
from xdrift.studies.cache import cached
from xdrift.studies.setup import Setup, Span

Plan: TypeAlias = Callable[[Periods], Iterable["Step"]]
Probe: TypeAlias = Callable[["Case"], Any]
"""It returns a value or a row of values for each row, or an `Estimate`; or a dict of those, by their measure."""
Probes: TypeAlias = Mapping[str, Probe]
Cells: TypeAlias = dict[tuple[Any, ...], Estimate]
"""Estimates by their place in a table, such as (model, window, measure)."""


class Step(NamedTuple):
    """A model's name, the rows that it learns from, and the number of the window that it meets, from 1.

    A `twin` has other seeds than any other model of the same rows.
    """

    model: str
    span: Span
    window: int
    twin: bool = False


class Replicate:
    """One seed's models, and its share of each window's rows. Each is made once."""

    def __init__(self, setup: Setup, number: int) -> None:
        self.setup = setup
        self.number = number
        self.rows = cache(lambda window: setup.explained_rows(window, number))
        self.model = cache(lambda span, twin: setup.fit(span, number + twin * setup.n_seeds))

    def case(self, span: Span, window: int) -> "Case":
        return Case(self, self.rows(window), span)


class Case:
    """One seed's model on its share of one window. Everything is worked out when a probe first asks for it.

    Attributes
    ----------
    setup : Setup
    model : Model
    is_static : bool
    rows : Period
        With their labels in ``y``, and the window's ``name``.
    X : DataFrame
        Those rows as the model takes them.
    """

    def __init__(self, replicate: Replicate, rows: Period, span: Span, twin: bool = False) -> None:
        self.replicate = replicate
        self.setup = replicate.setup
        self.rows = rows
        self.span = span
        self.twin = twin
        self.is_static = span == self.setup.training and not twin
        self.X = self.setup.table(rows)

    @property
    def model(self) -> Model:
        return self.replicate.model(self.span, self.twin)

    @cached_property
    def old(self) -> "Case":
        """The static model on the same rows."""
        return Case(self.replicate, self.rows, self.setup.training)

    def on(self, rows: Period) -> "Case":
        """The same model on other rows."""
        return Case(self.replicate, rows, self.span, self.twin)

    @cached_property
    def scores(self) -> np.ndarray:
        return self.model.score(self.X)

    @cached_property
    def importance(self) -> np.ndarray:
        """Rows by features. For a detector, a larger value is more to blame."""
        return self.setup.explainer.explain(self.model, self.X).to_numpy()

    def top(self, k: int | None = None, importance: np.ndarray | None = None) -> np.ndarray:
        """Each row's `k` leading features: those that make it odd, or else that move its score most either way."""
        importance = self.importance if importance is None else importance
        return top_features(
            importance if self.setup.learner.is_detector else np.abs(importance), k or self.setup.k
        )

    def change(
        self, order: np.ndarray, ks: Sequence[int] = (), fill: pd.DataFrame | None = None
    ) -> np.ndarray:
        """The signed change in each row's score when its features in `order` are replaced, in the setup's unit.

        With `ks` there is a column for each, in which only the first k are replaced.
        """
        unit = self.setup.score_unit
        fill = self.setup.fill if fill is None else fill
        change = changes(self.model, self.X, order, fill, ks or [order.shape[1]], unit is None, self.scores)
        return (change if ks else change[:, 0]) / (unit or 1.0)

    def fidelity(self, order: np.ndarray | None = None, ks: Sequence[int] = ()) -> np.ndarray:
        """The size of that `change`, by default for the model's own leading features."""
        return np.abs(self.change(self.top(max(ks, default=None)) if order is None else order, ks))

    def random_fidelity(self, ks: Sequence[int] = ()) -> np.ndarray:
        """The same for features drawn uniformly, averaged over the setup's draws."""
        rng = self.rng("random")
        orders = (
            random_order(self.X, max(ks, default=self.setup.k), rng) for _ in range(self.setup.random_draws)
        )
        return np.mean([self.fidelity(order, ks) for order in orders], axis=0)

    def rules(self) -> dict[str, np.ndarray]:
        """The k features that each rule without a model names."""
        setup = self.setup
        return baseline_orders(self.X, setup.fill, setup.deviations, setup.k, self.rng("rules"))

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator of this seed and window, which is the same for every model."""
        return self.setup.rng(f"{purpose} {self.rows.name}", self.replicate.number)

    def mean(self, values: Any) -> Estimate:
        """The mean of a value, or of a row of values, for each row. An estimate stays as it is."""
        if isinstance(values, Estimate):
            return values
        average = Estimate.mean if np.ndim(values) == 1 else Estimate.column_means
        return average(np.asarray(values), self.rows.name)

    def probed(self, probes: Probes) -> dict[Any, Any]:
        """What each probe returns, by measure."""
        by_measure: dict[Any, Any] = {}
        for name, probe in probes.items():
            values = probe(self)
            by_measure |= values if isinstance(values, dict) else {name: values}
        return by_measure


def measure(setup: Setup, plan: Plan, probes: Probes, by_seed: bool = False) -> pd.DataFrame:
    """A row for each ``model``, ``window`` and ``measure``, with its ``estimate``; or one for each ``seed`` too.

    A model that has too few labels to learn from is left out, and so is all else if that is the static one.
    """
    planned = plan(setup.periods) if setup.can_learn(setup.training) else []
    steps = [step for step in planned if setup.can_learn(step.span)]
    return _measure(setup, steps, dict(probes), by_seed)


def sweep(setups: Iterable[Setup], plan: Plan, probes: Probes) -> pd.DataFrame:
    """`measure` for each setup, under its ``dataset``, ``learner`` and ``explainer``."""
    by = ("dataset", "learner", "explainer")
    named: dict[tuple[str, ...], Setup] = {}
    for setup in filter(lambda setup: setup.can_learn(setup.training), setups):
        key = (setup.name, setup.learner.title, setup.explainer_title)
        if named.setdefault(key, setup) is not setup:
            raise InputError(f"Two setups are of {some(key)}. Sweep them apart, or rename a dataset.")
    if not named:
        return as_table({}, *by, "model", "window", "measure")
    return stacked(lambda setup: measure(setup, plan, probes), named, *by)


def stacked(study: Callable[[Setup], pd.DataFrame], setups: Mapping[Any, Setup], *names: str) -> pd.DataFrame:
    """A study's table for each setup, `as_one`."""
    return as_one({key: study(setup) for key, setup in setups.items()}, *names)


def as_one(tables: Mapping[Any, pd.DataFrame], *names: str) -> pd.DataFrame:
    """The tables, one below the other. The parts of a table's key go into columns of these `names`."""
    return pd.concat(tables, names=[*names, None]).reset_index(list(names)).reset_index(drop=True)


def for_each_seed(work: Callable[..., Any], setup: Setup, *arguments: Any) -> list[Any]:
    """``work(replicate, *arguments)`` for each seed, side by side. It is for a measure that no plan can express."""
    bare = replace(setup)  # without what it has worked out, which is quicker to do again than to send
    return parallel.run(
        _as_replicate, [(work, bare, number, *arguments) for number in range(setup.replicates)]
    )


def over_each_seed(by_seed: Sequence[Cells]) -> Cells:
    """The mean of each cell over the seeds."""
    return {place: over_seeds([cells[place] for cells in by_seed]) for place in by_seed[0]}


def as_table(cells: Mapping[Any, Any], *columns: str) -> pd.DataFrame:
    """A row a cell."""
    return pd.DataFrame(
        [(*place, estimate) for place, estimate in cells.items()], columns=[*columns, "estimate"]
    )


@cached
def _measure(setup: Setup, steps: list[Step], probes: Probes, by_seed: bool) -> pd.DataFrame:
    seeds = for_each_seed(_cells, setup, steps, probes)
    if by_seed:
        cells = {(seed, *place): mean for seed, each in enumerate(seeds) for place, mean in each.items()}
        return as_table(cells, "seed", "model", "window", "measure")
    return as_table(over_each_seed(seeds), "model", "window", "measure")


def _as_replicate(work: Callable[..., Any], setup: Setup, number: int, *arguments: Any) -> Any:
    return work(Replicate(setup, number), *arguments)


def _cells(replicate: Replicate, steps: list[Step], probes: Probes) -> Cells:
    cells = Cells()
    for window, of_window in groupby(steps, attrgetter("window")):
        static = replicate.case(replicate.setup.training, window)
        for step in of_window:
            case = Case(replicate, static.rows, step.span, step.twin)
            case.old = static  # so that the models of a window share its explanations
            measured = (static if case.is_static else case).probed(probes)
            cells |= {(step.model, case.rows.name, name): case.mean(each) for name, each in measured.items()}
    return cells
