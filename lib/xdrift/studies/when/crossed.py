"""Running the crossed experiment of `design`, and holding its predictions against the runs."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.errors import InputError
from xdrift.explain.excess import MARGIN
from xdrift.explain.methods import Label
from xdrift.explain.moved import moved_parts
from xdrift.intervals import Estimate, Interval
from xdrift.models import Model
from xdrift.stats.blocks import BLOCKS_IN_WINDOW
from xdrift.studies.cache import cached
from xdrift.studies.setup import FEWEST_OF_A_CLASS, FOR_XGBOOST, Setup
from xdrift.studies.tables import across_datasets, counted, defined
from xdrift.studies.when import design, rules

CELLS = list(product(design.CONDITIONS, design.RETRAINS))
Outcome = tuple[float, float] | str
"""One run's moved share in a cell, and that with nothing planted. Or else why the run could not be made."""


def runs(setups: Iterable[Setup], n_runs: int, n_blocks: int = BLOCKS_IN_WINDOW) -> pd.DataFrame:
    """A row for each ``dataset``, ``kind`` of model, ``condition`` and new ``model``, as a mean over the runs."""
    return pd.DataFrame(
        {"dataset": setup.name, "kind": kind} | row
        for setup in setups
        for kind, of_kind in rules.of_each_kind(setup).items()
        for row in _cells(of_kind, n_runs, n_blocks)
    )


def predictions(by_dataset: pd.DataFrame) -> pd.DataFrame:
    """For each cell: the mean excess over the datasets, its verdict, the prediction, and whether that was ``met``."""
    conditions = {condition.name: condition for condition in design.CONDITIONS}
    rows = []
    for (kind, name, model), cell in counted(by_dataset).groupby(["kind", "condition", "model"], sort=False):
        condition = conditions[str(name)]
        changes = condition.changes_detector if kind == rules.DETECTOR else condition.changes_label_model
        prediction = {True: "yes", False: "no", None: ""}[changes]
        excess = mean_excess(cell)
        verdict = excess.judge(1, MARGIN)
        rows.append((kind, name, model, cell["shuffled"].mean(), excess, verdict, prediction))
    columns = ["kind", "condition", "model", "shuffled", "estimate", "verdict", "prediction"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(met=table["verdict"] == table["prediction"])


def mean_excess(cell: pd.DataFrame) -> Interval:
    """The mean over the datasets. One dataset alone speaks only for itself, with the interval of its runs."""
    estimates = defined(cell)["estimate"]
    return estimates.iloc[0].interval() if len(estimates) == 1 else across_datasets(estimates)


@cached
def _cells(setup: Setup, n_runs: int, n_blocks: int) -> list[dict[str, Any]]:
    by_run: list[list[Outcome]]
    try:
        table = design.inputs(setup.periods).rename(columns=lambda name: name.translate(FOR_XGBOOST))
    except InputError as error:
        by_run = [[str(error)] * len(CELLS)]
    else:
        by_run = parallel.run(_run, [(replace(setup), table, n_blocks, number) for number in range(n_runs)])
    return [
        {"condition": condition.name, "model": model} | _mean(outcomes)
        for (condition, model), outcomes in zip(CELLS, zip(*by_run))
    ]


def _mean(outcomes: tuple[Outcome, ...]) -> dict[str, Any]:
    """A cell needs most of its runs, since those that could be made may not be typical."""
    reasons = [outcome for outcome in outcomes if isinstance(outcome, str)]
    made = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    is_tested = len(made) > len(reasons)
    moved, by_chance = np.transpose(made if is_tested else [(np.nan, np.nan)])
    excess = Estimate.mean(moved - by_chance, "runs", batches=len(moved))
    verdict = excess.interval().judge(1, MARGIN)
    return {
        "runs": len(made),
        "moved": moved.mean(),
        "shuffled": by_chance.mean(),
        "estimate": excess,
        "verdict": verdict,
        "clear": verdict == "yes",
        "reason": "" if is_tested else reasons[0],
    }


def _run(setup: Setup, table: pd.DataFrame, n_blocks: int, number: int) -> list[Outcome]:
    """One outcome for each of `CELLS`. Every learner meets the same rows and labels."""
    rng = setup.rng(f"crossed {setup.name}", number)
    calm = design.shuffled(table, n_blocks, rng)
    y = design.labels(calm, calm, rng)
    try:
        old = _fit(setup, calm, y, design.TRAINING, rng)
        by_chance = _moved(setup, old, calm, y, rng)
    except InputError as error:
        return [str(error)] * len(CELLS)
    outcomes: list[Outcome] = []
    for condition in design.CONDITIONS:
        try:
            changed = design.planted(condition, calm, y, setup.rng(f"{condition.name} {setup.name}", number))
            outcomes += zip(_moved(setup, old, *changed, rng), by_chance)
        except InputError as error:
            outcomes += [str(error).partition(". ")[0]] * len(design.RETRAINS)
    return outcomes


def _fit(setup: Setup, X: pd.DataFrame, y: np.ndarray, shares: tuple[float, float], rng: Any) -> Model:
    rows = design.rows_of(X, shares)
    label = Label(y[rows], is_number=False)
    if not setup.learner.is_detector and label.fewest < FEWEST_OF_A_CLASS:
        raise InputError(label.too_few(FEWEST_OF_A_CLASS))
    training = X.take(rows)
    model = setup.learner.fit(training, setup.size, rng, label)
    return setup.explainer.prepare(model, training)


def _moved(setup: Setup, old: Model, X: pd.DataFrame, y: np.ndarray, rng: Any) -> list[float]:
    """The moved share under each of the design's retrains."""
    window = X.take(design.rows_of(X, design.WINDOW))
    before = setup.explainer.explain(old, window)
    new_models = (_fit(setup, X, y, shares, rng) for shares in design.RETRAINS.values())
    return [moved_parts(before, setup.explainer.explain(new, window)).sum() for new in new_models]
