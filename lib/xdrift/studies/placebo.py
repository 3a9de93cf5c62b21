"""How much of what a retrain changes would a new seed, or a new sample, change too?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain.difference import GAP, LEADING, MOVED, beyond_the_seed
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.explain.transfer import GAP_MARGIN
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, Interval, average, over_seeds
from xdrift.studies import plans, probes
from xdrift.studies.engine import measure
from xdrift.studies.plans import PLACEBO
from xdrift.studies.setup import SEEDS, Setup
from xdrift.studies.shuffles import MEASURES, history
from xdrift.studies.tables import pick

WHOLE = "whole gap"
SEED = "from a new seed"
REST = "beyond the seed"
BY_SEED = "gap beyond the seed"
BY_SHUFFLES = "moved share beyond the shuffles"
BEYOND_SEED = Rule(
    "transfer_gap_beyond_seed",
    side=1,
    margin=GAP_MARGIN,
    claim="the cumulative models' transfer gap is more than a new seed would produce",
    denial="a new seed alone produces about as large a transfer gap as the cumulative models do",
    measure="transfer gap less the placebo's",
)
ROWS = 5000
"""The rows of a window that the seeds share out."""
REPEATABLE = 0.05
"""Explanations count as repeatable if a new seed moves no more than this share of them."""


def grows_trees(setup: Setup) -> bool:
    """Whether the detector is a forest whose size is the setup's `n_trees`."""
    return setup.learner.plugin is None and setup.learner.uses_seed


def gaps(setup: Setup, trees: Sequence[int] = (), most_windows: int = 4) -> pd.DataFrame:
    """From the static model to a placebo and to each new model, for each seed.

    Each number of `trees` is tried with the cumulative model alone. Windows are evenly spaced, back from the last.
    """
    models = [PLACEBO, CUMULATIVE] if trees else [PLACEBO, CUMULATIVE, WINDOW_ONLY]
    plan = partial(plans.steps, models=models, most_windows=most_windows)
    tables = []
    for n_trees in sorted(set(trees)) or [setup.n_trees]:
        sized = replace(
            setup, n_trees=n_trees, most_explained=ROWS, forests=SEEDS, sample_rows=0, random_draws=1
        )
        tables.append(
            measure(sized, plan, {"difference": probes.difference}, by_seed=True).assign(trees=n_trees)
        )
    return pd.concat(tables)


def _by_seed(part: pd.DataFrame, measure: str = GAP) -> list[Estimate]:
    return [average(each) for _, each in pick(part, measure=measure).groupby("seed")["estimate"]]


def split_gap(measured: pd.DataFrame) -> pd.DataFrame:
    """From `gaps`: each new model's gap, the placebo's, and their difference. Intervals cover rows and seeds."""
    rows = []
    for (trees, model), part in measured[measured["model"] != PLACEBO].groupby(["trees", "model"]):
        placebos = _by_seed(pick(measured, trees=trees, model=PLACEBO))
        parts = beyond_the_seed(_by_seed(part), placebos)
        rows += [(trees, model, name, estimate) for name, estimate in zip((WHOLE, SEED, REST), parts)]
    return pd.DataFrame(rows, columns=["trees", "model", "part", "estimate"])


def gap_parts(setup: Setup, most_windows: int = 4, model: str = CUMULATIVE) -> pd.Series:
    """One kind of new model's gap and its two parts, by name."""
    parts = split_gap(gaps(setup, most_windows=most_windows))
    return pick(parts, model=model).set_index("part")["estimate"]


def finding(setup: Setup) -> Finding:
    """Whether the cumulative models' gap is larger than the placebo's, with the window-only ones beside it."""
    if not setup.learner.uses_seed:
        return BEYOND_SEED.undecided("the detector ignores its seed, so a new seed is no placebo for it.")
    cumulative = gap_parts(setup, model=CUMULATIVE)
    rest = cumulative[REST].interval()
    return BEYOND_SEED.finding(
        rest,
        f"over {text.counted(setup.n_seeds, 'seed')} the gap averages {cumulative[WHOLE].value:.1%}, a refit on the "
        f"same rows gives {cumulative[SEED].value:.1%}, and the difference is {rest:+.1%}. Under the window-only "
        f"models the difference is {gap_parts(setup, model=WINDOW_ONLY)[REST]:+.1%}.",
    )


def each_seed(measured: pd.DataFrame) -> pd.DataFrame:
    """From `gaps`: the gap that each seed would have reported alone, with an interval for the rows only."""
    rows = [
        (model, f"seed {seed + 1}", estimate, False)
        for model, part in measured.groupby("model", sort=False)
        for seed, estimate in enumerate(_by_seed(part))
    ]
    return pd.DataFrame(rows, columns=["group", "draw", "estimate", "real"])


def repeatability(measured: pd.DataFrame) -> pd.DataFrame:
    """From `gaps`: how far two forests on the same rows disagree, for each number of trees."""
    rows = [
        (trees, MEASURES[measure], over_seeds(_by_seed(part, measure)).within(0, 1))
        for trees, part in pick(measured, model=PLACEBO).groupby("trees")
        for measure in (MOVED, LEADING)
    ]
    return pd.DataFrame(rows, columns=["trees", "measure", "estimate"])


def trees_needed(repeats: pd.DataFrame, moved: float = REPEATABLE) -> Interval:
    """From `repeatability`: the number of trees at which a new seed gives a moved share of `moved`.

    Importance is a mean over independent trees, so its noise falls with the square root of their number.
    The largest forest is extrapolated.
    """
    largest = pick(repeats, measure=MEASURES[MOVED]).iloc[-1]
    noise = largest["estimate"].interval()
    return Interval(*(largest["trees"] * (np.array([noise.value, noise.low, noise.high]) / moved) ** 2))


def both_controls(setups: dict[str, Setup], n_shuffles: int) -> pd.DataFrame:
    """On the last window of each table, the gap beyond the seed and the moved share beyond the shuffles."""
    rows = []
    for name, setup in setups.items():
        for model, shuffled in history(setup, n_shuffles).items():
            if setup.learner.uses_seed:
                rows.append((name, model, BY_SEED, gap_parts(setup, 1, model)[REST].interval()))
            rows.append((name, model, BY_SHUFFLES, shuffled.excess))
    return pd.DataFrame(rows, columns=["scenario", "model", "control", "estimate"])
