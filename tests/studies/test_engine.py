"""The loop behind every study, against a table whose values say which rows each model saw."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.datasets.catalog import PANEL
from xdrift.explain.methods import Learner
from xdrift.intervals import with_limits
from xdrift.studies import engine, plans, probes, tables
from xdrift.studies.setup import Setup, by_name

EDGES = [0, 600, 800, 1000]


class Memory:
    """A detector whose every score is the first row that it was fitted on, plus a thousandth of the last."""

    def __init__(self, X):
        self.rows = X["row"].to_numpy()

    def score_samples(self, X):
        return np.full(len(X), self.rows.min() + self.rows.max() / 1000)


MEMORY = Learner("memory", "memory", lambda X, n_trees, rng: Memory(X))


@pytest.fixture(scope="module")
def periods():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"row": np.arange(1000.0), "x": rng.normal(size=1000), "z": rng.normal(size=1000)})
    return xd.split(xd.load(table.assign(y=table["x"] > 0), label="y", keep="row"), windows=2)


def seen(case):
    rows = case.model.estimator.rows
    return {
        "first": np.full(len(case.X), rows.min()),
        "after": np.full(len(case.X), rows.max() + 1),
        "row": case.X["row"],
    }


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        (plans.static, {("static", "W1"): (0, 600), ("static", "W2"): (0, 600)}),
        (
            plans.retrains,
            {("cumulative", "W1"): (0, 800), ("window only", "W1"): (600, 800)}
            | {("cumulative", "W2"): (0, 1000), ("window only", "W2"): (800, 1000)},
        ),
        (
            plans.grid,
            {
                (model, window): span
                for model, span in {
                    "static": (0, 600),
                    "retrained W1": (600, 800),
                    "retrained W2": (800, 1000),
                }.items()
                for window in ("W1", "W2")
            },
        ),
    ],
)
def test_each_model_learns_from_its_own_rows_and_meets_its_own_window(periods, plan, expected):
    table = engine.measure(Setup(periods, MEMORY, n_seeds=2), plan, {"seen": seen})
    values = tables.values_of(table.set_index(["model", "window", "measure"])).unstack()
    assert {place: (row["first"], row["after"]) for place, row in values.iterrows()} == expected
    assert all(row["row"] == {"W1": 699.5, "W2": 899.5}[window] for (_, window), row in values.iterrows())


def test_the_old_model_follows_a_case_to_other_rows(periods):
    case = engine.Replicate(Setup(periods, MEMORY, n_seeds=1), 0).case((0, 800), 1)
    old = case.on(periods.windows[1]).old
    assert old.is_static and old.X["row"].tolist() == list(range(800, 1000))


def test_fidelity_is_the_public_functions(periods):
    setup = Setup(periods, n_trees=20, n_seeds=1, k=1)
    (*_, measured) = engine.measure(setup, plans.static, {"fidelity": engine.Case.fidelity})["estimate"]
    forest = setup.fit(setup.training).estimator
    X = periods.windows[-1].X
    assert measured.value == pytest.approx(
        xd.fidelity(forest, X, xd.exiffi(forest, X), periods.medians, 1).mean()
    )


def test_a_placebo_differs_from_the_static_model_only_by_its_seed(periods):
    def moved(learner):
        setup = Setup(periods, learner, n_trees=20, n_seeds=2)
        table = engine.measure(
            setup, lambda each: plans.steps(each, ["static", "placebo"], 1), {"all": probes.difference}
        )
        return tables.values_of(tables.pick(table, measure="moved")).tolist()

    static, placebo = moved("isolation-forest")
    assert static == 0 < placebo and moved("mahalanobis") == [0, 0]


def test_a_model_of_the_label_sees_no_leak_and_needs_labels(periods):
    leaky = replace(periods, data=replace(periods.data, leaks=("x",)))
    unlabelled = xd.split(xd.load(periods.rows.X, keep="row"), windows=2)
    datasets = by_name({"whole": periods, "leaky": leaky, "unlabelled": unlabelled})
    setups = [
        Setup(each, learner, n_rounds=5)
        for each in datasets.values()
        for learner in ("boosted-trees", "linear")
    ]
    table = engine.sweep(setups, plans.ends, {"right": lambda case: (case.scores > 0.5) == case.rows.y})
    accuracy = tables.values_of(table).groupby(table["dataset"])
    assert set(table["learner"]) == {"XGBoost", "linear model"} and set(table["dataset"]) == {
        "whole",
        "leaky",
    }
    assert accuracy.min()["whole"] > 0.95 and accuracy.max()["leaky"] < 0.65


def test_each_seed_draws_its_own_rows(periods):
    setup = Setup(periods, "linear", most_fitted=100, n_seeds=3)
    first, second = (setup.fitted_rows(setup.training, number).X["row"] for number in (0, 1))
    assert (setup.replicates, len(first)) == (3, 100) and first.max() < 600 and not first.equals(second)
    assert replace(setup, most_fitted=0).replicates == 1


def test_a_probe_of_ones_own_is_never_served_from_the_cache(periods):
    setup = Setup(periods, n_trees=5, n_seeds=1)
    for factor in (1, 2):
        table = engine.measure(
            setup, plans.static, {"constant": lambda case, factor=factor: 0 * case.scores + factor}
        )
        assert tables.values_of(table).tolist() == [factor, factor]


def test_pooling_leaves_simulated_tables_out():
    table = pd.DataFrame({"dataset": [*"abc", "d (simulated)"], "measure": "m"})
    (pooled,) = tables.pooled(table.assign(estimate=[0.4, 0.5, 0.6, 9.0]))["estimate"]
    assert (pooled.value, pooled.high) == pytest.approx((0.5, 0.5 + 4.303 * 0.1 / 3**0.5), abs=1e-3)


@pytest.mark.book
def test_the_contributors_example_runs_on_the_real_datasets(downloaded):
    page = (Path(__file__).parents[2] / "book" / "contributing.md").read_text(encoding="utf-8")
    code = re.search(r"## Add a measure.*?```python\n(.*?)```", page, re.DOTALL)[1]
    for name in PANEL:
        downloaded(name)
    names = {"__name__": "example"}
    exec(code, names)
    means = with_limits(names["means"]).set_index(["learner", "model"])
    assert len(means) == 6 and set(names["table"]["dataset"]) == set(PANEL)
    assert ((means["low"] > 0) & (means["high"] < 1)).all()
    by_model = means["estimate"].unstack()
    assert (by_model["cumulative"] > by_model["window only"]).all()  # it shares most of its rows
