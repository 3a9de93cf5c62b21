"""Explainers beside fair baselines, under other replacements, and against the best that a search achieves."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from xdrift.explain import controls, methods
from xdrift.explain.controls import FIDELITY, SEARCH, SHARE, SIGNED
from xdrift.finding import Finding, Rule
from xdrift.forest.packed import is_forest
from xdrift.intervals import BATCHES
from xdrift.studies import plans
from xdrift.studies.engine import Case, as_table, measure
from xdrift.studies.fidelity import BEATS_RANDOM
from xdrift.studies.setup import Setup
from xdrift.studies.tables import mean_over, pick

MEDIAN = "median"
EXHAUSTIVE = "exhaustive"
OF_THE_BEST = "share of the best gain"
FINDS_THE_BEST = "rows where it finds the best"
MOST_WINDOWS = 4
MOST_SUBSETS = 5000
"""The exhaustive search tries at most this many sets of features a row."""
BEATS_RULE = Rule(
    "beats_model_free_rule",
    side=1,
    margin=BEATS_RANDOM.margin,
    claim="the explainer, {explainer}, beats a rule that never sees the model",
    denial="a rule that never sees the model does as well as {explainer}",
    measure="{explainer} / farthest from median",
    null=1,
)

Explainers = dict[str, methods.Explainer]
"""Explainers by the name that a table gives them. The setup's own comes first."""


def explainers_of(setup: Setup) -> Explainers:
    """The setup's explainer, and every other that applies. SHAP is slow without trees, so it must be chosen."""
    model = setup.fit(setup.training)
    has_trees = is_forest(model.estimator)
    others = [each for each in methods.applicable(model) if has_trees or each.name != "shap"]
    explainers: Explainers = {}
    for each in (setup.explainer.resolved(model), *others):
        explainers.setdefault("TreeSHAP" if has_trees and each.name == "shap" else each.title, each)
    return explainers


def comparison(setup: Setup, n_rows: int) -> pd.DataFrame:
    """Every explainer, baseline and replacement on the same rows, under the static model.

    The seeds share out `n_rows` of each window, and each takes at least one row a batch.
    """
    measured = measure(
        replace(setup, most_explained=n_rows, fewest_explained=BATCHES),
        partial(plans.steps, models=[plans.STATIC], most_windows=MOST_WINDOWS),
        {"comparison": partial(_changes, explainers_of(setup))},
    )
    cells = {(window, *place): estimate for _, window, place, estimate in measured.to_numpy()}
    table = as_table(cells, "window", "replacement", "method", "measure")
    shares = []
    for _, rows in pick(table, replacement=MEDIAN).groupby("window", sort=False):
        gain, fidelity = (pick(rows, measure=name).set_index("method") for name in (SIGNED, FIDELITY))
        of_search = controls.shares_of_achievable(gain["estimate"], fidelity["estimate"])
        shares.append(gain.assign(measure=SHARE, estimate=of_search).reset_index())
    return pd.concat([table, *shares], ignore_index=True)


def _changes(explainers: Explainers, case: Case) -> dict[Any, np.ndarray]:
    """The change in each row's score, by replacement, method and measure."""
    setup = case.setup
    training = setup.reference
    model = case.model.anchored(training.X)
    orders = {
        name: case.top(importance=each.explain(model, case.X).to_numpy()) for name, each in explainers.items()
    }
    orders |= case.rules() | {controls.BOTTOM: case.top(importance=-case.importance)}
    trials = {
        MEDIAN: (setup.fill, orders | {SEARCH: controls.greedy_order(model, case.X, setup.fill, setup.k)}),
        "mean": (training.X.mean().to_frame().T, orders),
        "sampled": (training.take(case.rng("fills").integers(len(training), size=len(case.X))).X, orders),
    }
    by_row: dict[Any, np.ndarray] = {}
    for replacement, (fill, tried) in trials.items():
        for method, order in tried.items():
            change = case.change(order, fill=fill)
            by_row |= {(replacement, method, FIDELITY): abs(change), (replacement, method, SIGNED): change}
    return by_row


def over_windows(compared: pd.DataFrame) -> pd.DataFrame:
    """The comparison averaged over its windows."""
    return mean_over(compared, "window")


def baseline_finding(setup: Setup, compared: pd.DataFrame) -> Finding:
    """Whether the first explainer's fidelity is above that of the features farthest from their medians."""
    name = compared["method"].iloc[0]
    if len(setup.features) == 1:
        return BEATS_RULE.undecided("with one feature there is no choice to make.", explainer=name)
    means = pick(over_windows(compared), replacement=MEDIAN).set_index(["method", "measure"])["estimate"]
    ratio = (means[name, FIDELITY] / means[controls.FARTHEST, FIDELITY]).interval()
    share = means[name, SHARE]
    reached = f", and it reaches {share:.0%} of what a search achieves" if np.isfinite(share.value) else ""
    evidence = (
        f"that rule names the features farthest from their medians. The explainer's fidelity is {ratio:.0%} of the "
        f"rule's{reached}."
    )
    return BEATS_RULE.finding(ratio, evidence, explainer=name)


def against_exhaustive(setup: Setup, n_rows: int = 100) -> pd.DataFrame:
    """The greedy search and the explainer beside the best of all sets of k features, on rows of the last window.

    k is the setup's, or the largest below it whose sets can all be tried. The seeds share the rows out.
    """
    k = max((k for k in range(1, setup.k + 1) if comb(len(setup.features), k) <= MOST_SUBSETS), default=1)
    n_seeds = max(min(setup.n_seeds, n_rows // BATCHES), 2)
    measured = measure(
        replace(setup, k=k, n_seeds=n_seeds, most_explained=n_rows, fewest_explained=BATCHES),
        partial(plans.steps, models=[plans.STATIC], most_windows=1),
        {"search": search},
    )
    means = dict(zip(measured["measure"], measured["estimate"]))
    cells = {}
    for method, name in ((SEARCH, SEARCH), ("explainer", setup.explainer_title)):
        cells[name, k, OF_THE_BEST] = (means[method, SIGNED] / means[EXHAUSTIVE, SIGNED]).within(-np.inf, 1)
        cells[name, k, FINDS_THE_BEST] = means[method, FINDS_THE_BEST].within(0, 1)
    return as_table(cells, "method", "k", "measure")


def search(case: Case) -> dict[Any, np.ndarray]:
    """Each row's change toward normal under the greedy search, under the explainer, and at best."""
    setup = case.setup
    subsets = np.array(list(combinations(range(case.X.shape[1]), setup.k)), np.int32)
    best = np.array(
        [case.on(case.rows.take([row] * len(subsets))).change(subsets).max() for row in range(len(case.X))]
    )
    orders = {SEARCH: controls.greedy_order(case.model, case.X, setup.fill, setup.k), "explainer": case.top()}
    by_row = {(EXHAUSTIVE, SIGNED): best}
    for method, order in orders.items():
        gain = case.change(order)
        by_row |= {(method, SIGNED): gain, (method, FINDS_THE_BEST): gain >= best - 1e-12}
    return by_row
