"""Explainers beside fair baselines, under other replacements, and against the best that a search achieves."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from xdrift.data.periods import Period
from xdrift.explain import controls, methods
from xdrift.explain.fidelity import changes
from xdrift.explain.ranking import top_features
from xdrift.finding import Finding
from xdrift.forest.packed import is_forest
from xdrift.intervals import BATCHES, Estimate
from xdrift.models import Model
from xdrift.stats.samples import spaced
from xdrift.studies.cache import cached, remember
from xdrift.studies.engine import Cells, Replicate, as_table, for_each_seed, over_each_seed
from xdrift.studies.fidelity import BEATS_RANDOM
from xdrift.studies.setup import Setup, deal
from xdrift.studies.tables import mean_over, pick

MEDIAN = "median"
FIDELITY = "fidelity"
SIGNED = "signed change"
SHARE = "share of achievable"
EXHAUSTIVE = "exhaustive"
OF_THE_BEST = "share of the best gain"
FINDS_THE_BEST = "rows where it finds the best"
SCALE_ROWS = 20_000
MOST_SUBSETS = 5000
"""The exhaustive search tries at most this many sets of features a row."""

Explainers = dict[str, methods.Explainer]
"""Explainers by the name that a table gives them. The experiment's own comes first."""


def explainers_of(experiment: Setup) -> Explainers:
    """The experiment's explainer, and every other that applies. SHAP is slow without trees, so it must be chosen."""
    model = experiment.fit(experiment.training)
    has_trees = is_forest(model.estimator)
    others = [each for each in methods.applicable(model) if has_trees or each.name != "shap"]
    explainers: Explainers = {}
    for each in (experiment.explainer.resolved(model), *others):
        explainers.setdefault("TreeSHAP" if has_trees and each.name == "shap" else each.title, each)
    return explainers


def _key_of(explainers: Explainers) -> list[tuple[str, tuple[str, ...]]]:
    """What the cache knows the explainers by, so that one that was added or edited is computed afresh."""
    return [(name, each.fingerprint) for name, each in explainers.items()]


def comparison(experiment: Setup, n_rows: int) -> pd.DataFrame:
    """Every explainer, baseline and replacement on the same rows, under the static model.

    The seeds share out `n_rows` of each window, and each takes at least one row a batch.
    """
    explainers = explainers_of(experiment)
    key = (__name__, "comparison", experiment.fingerprint, n_rows, _key_of(explainers))
    means = remember(key, lambda: over_each_seed(for_each_seed(_compare, experiment, explainers, n_rows)))
    shares = {
        (window, MEDIAN, method, SHARE): _share_of_achievable(means, window, method)
        for window, replacement, method, measure in means
        if (replacement, measure) == (MEDIAN, SIGNED)
    }
    return as_table(means | shares, "window", "replacement", "method", "measure")


def _share_of_achievable(means: Cells, window: str, method: str) -> Estimate:
    """A share of next to nothing is not defined."""
    achievable = means[window, MEDIAN, controls.SEARCH, SIGNED]
    if (
        not achievable.value
        > controls.LEAST_ACHIEVABLE * means[window, MEDIAN, controls.RANDOM, FIDELITY].value
    ):
        return Estimate(np.nan)
    return means[window, MEDIAN, method, SIGNED] / achievable


def _toward_normal(
    experiment: Setup, model: Model, X: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame
) -> np.ndarray:
    """Each row's change in score, relative to the score itself or in the experiment's unit."""
    unit = experiment.score_unit
    return changes(model, X, order, fill, [experiment.k], relative=unit is None)[:, 0] / (unit or 1)


def training_sample(experiment: Setup) -> Period:
    """The training rows that give the standard deviations, the means and the sampled replacements."""
    return experiment.periods.train.sample(SCALE_ROWS, experiment.rng("training rows"))


def orders_of(
    experiment: Setup, model: Model, explainers: Explainers, X: pd.DataFrame, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The k features that each explainer and each baseline names, for each row of `X`."""
    training = training_sample(experiment)
    if any(each.needs_anchor for each in explainers.values()):
        model = model.anchored(training.X)
    importance = {name: each.explain(model, X).to_numpy() for name, each in explainers.items()}
    orders = {name: top_features(values, experiment.k) for name, values in importance.items()}
    deviations = training.values.std(axis=0, dtype=float)
    orders |= controls.baseline_orders(X, experiment.fill, deviations, experiment.k, rng)
    own_importance = next(iter(importance.values()))
    return orders | {controls.BOTTOM: top_features(-own_importance, experiment.k)}


def _share(experiment: Setup, window: Period, n_rows: int, replicate: int) -> Period:
    """One seed's part of a sample of `n_rows`."""
    rng = experiment.rng(f"controls {window.name}")
    sample = np.sort(rng.choice(len(window), min(n_rows, len(window)), replace=False))
    hands = deal(len(sample), experiment.replicates, BATCHES, rng)
    return window.take(sample[hands[replicate]])


def _compare(seed: Replicate, explainers: Explainers, n_rows: int) -> Cells:
    """One seed's means, by window, replacement, method and measure."""
    experiment = seed.setup
    replicate = seed.number
    model = experiment.fit(experiment.training, replicate)
    rng = experiment.rng("controls", replicate)
    training = training_sample(experiment)
    windows = [_share(experiment, each, n_rows, replicate) for each in spaced(experiment.periods.windows)]
    X = pd.DataFrame(np.vstack([window.values for window in windows]), columns=training.features)
    orders = orders_of(experiment, model, explainers, X, rng)
    searched = controls.greedy_order(model, X, experiment.fill, experiment.k)
    means = pd.DataFrame([training.values.mean(axis=0, dtype=float)], columns=X.columns)
    trials = {
        MEDIAN: (experiment.fill, orders | {controls.SEARCH: searched}),
        "mean": (means, orders),
        "sampled": (training.take(rng.integers(len(training), size=len(X))).X, orders),
    }
    ends = np.cumsum([len(window) for window in windows])
    cells = {}
    for replacement, (values, orders_tried) in trials.items():
        for method, order in orders_tried.items():
            by_row = _toward_normal(experiment, model, X, order, values)
            for window, change in zip(windows, np.split(by_row, ends)):
                cells[window.name, replacement, method, FIDELITY] = Estimate.mean(abs(change), window.name)
                cells[window.name, replacement, method, SIGNED] = Estimate.mean(change, window.name)
    return cells


def over_windows(compared: pd.DataFrame) -> pd.DataFrame:
    """The comparison averaged over its windows."""
    return mean_over(compared, "window")


def baseline_finding(compared: pd.DataFrame) -> Finding:
    """Whether the first explainer's fidelity is above that of the features farthest from their medians."""
    name = compared["method"].iloc[0]
    means = pick(over_windows(compared), replacement=MEDIAN).set_index(["method", "measure"])["estimate"]
    ratio = (means[name, FIDELITY] / means[controls.FARTHEST, FIDELITY]).interval()
    share = means[name, SHARE]
    reached = f", and it reaches {share:.0%} of what a search achieves" if np.isfinite(share.value) else ""
    return Finding(
        "beats_model_free_rule",
        ratio.judge(1, BEATS_RANDOM.margin, null=1),
        f"the explainer, {name}, beats a rule that never sees the model",
        f"a rule that never sees the model does as well as {name}",
        f"its fidelity is {ratio:.2f} times that of the features farthest from their medians{reached}.",
        f"{name} / farthest from median",
        ratio,
    )


@cached
def against_exhaustive(experiment: Setup, n_rows: int = 100) -> pd.DataFrame:
    """The greedy search and the explainer beside the best of all sets of k features, on rows of the last window.

    k is the experiment's, or the largest below it whose sets can all be tried. The seeds share the rows out.
    """
    n_features = len(experiment.periods.features)
    k = max((k for k in range(1, experiment.k + 1) if comb(n_features, k) <= MOST_SUBSETS), default=1)
    n_seeds = max(min(experiment.n_seeds, n_rows // BATCHES), 2)
    means = over_each_seed(for_each_seed(_search, replace(experiment, k=k, n_seeds=n_seeds), n_rows))
    cells = {}
    for method, name in ((controls.SEARCH, controls.SEARCH), ("explainer", experiment.explainer_title)):
        cells[name, k, OF_THE_BEST] = (means[method, SIGNED] / means[EXHAUSTIVE, SIGNED]).within(-np.inf, 1)
        cells[name, k, FINDS_THE_BEST] = means[method, FINDS_THE_BEST].within(0, 1)
    return as_table(cells, "method", "k", "measure")


def _search(seed: Replicate, n_rows: int) -> Cells:
    """One seed's mean change toward normal under the greedy search, under the explainer, and at best."""
    experiment = seed.setup
    replicate = seed.number
    model = experiment.fit(experiment.training, replicate)
    fill = experiment.fill
    k = experiment.k
    X = _share(experiment, experiment.periods.windows[-1], n_rows, replicate).X
    subsets = np.array(list(combinations(range(X.shape[1]), k)), np.int32)
    best = []
    for row in range(len(X)):
        copies = X.iloc[[row] * len(subsets)]
        best.append(_toward_normal(experiment, model, copies, subsets, fill).max())
    orders = {
        controls.SEARCH: controls.greedy_order(model, X, fill, k),
        "explainer": top_features(experiment.explainer.explain(model, X).to_numpy(), k),
    }
    cells: Cells = {(EXHAUSTIVE, SIGNED): Estimate.mean(best)}
    for method, order in orders.items():
        gain = _toward_normal(experiment, model, X, order, fill)
        cells[method, SIGNED] = Estimate.mean(gain)
        cells[method, FINDS_THE_BEST] = Estimate.mean(gain >= np.subtract(best, 1e-12))
    return cells
