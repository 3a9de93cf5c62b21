"""Chapter 5: fidelity against k and over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.data.periods import Periods
from xdrift.errors import checked_count
from xdrift.explain.controls import RANDOM
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, combine
from xdrift.studies import plans, probes, swings
from xdrift.studies.engine import Case, Cells, Plan, as_table, measure
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import Setup
from xdrift.studies.tables import (
    PartOneStudy,
    change_by_model,
    ends,
    first_to_last,
    mean_over,
    pick,
    with_paper_seed,
)

ALL_ROWS = "all rows"
SAMPLED = "sampled rows"
BALANCED = "balanced"
EQUAL = "at equal extremeness"
DECLINE = Rule(
    "fidelity_decline",
    side=-1,
    margin=0.03,
    claim="fidelity declines",
    denial="fidelity does not decline",
    measure="relative change in fidelity",
)
BEATS_RANDOM = Rule(
    "beats_random",
    side=1,
    margin=0.05,
    claim="the features that {explainer} names matter more than random ones",
    denial="the features that {explainer} names matter no more than random ones",
    measure="{title} / random",
    null=1,
)
LEAST_OVERLAP = 0.8
"""A window can be reweighted only if it has rows like this share of the first window's."""


@dataclass(frozen=True, repr=False)
class FidelityStudy(PartOneStudy):
    """What `measure_fidelity` returns. A table's 95% interval is in ``estimate``, ``low`` and ``high``.

    Attributes
    ----------
    findings : DataFrame
        The verdicts on ``beats_random`` and ``fidelity_decline``.
    response_curves : DataFrame
        The static model's fidelity in each ``window`` at each ``k``. The ``method`` is the explainer, or random.
    advantage : DataFrame
        The explainer's mean fidelity over that of random features, at each ``k``.
    trajectories : DataFrame
        Each ``model``'s fidelity on each ``window``. ``rows`` says what it is the mean of: all rows, each class,
        both classes balanced, or rows at equal extremeness.
    change : DataFrame
        Each ``model``'s relative change from the first window to the last.
    stretches : DataFrame
        The static model's mean fidelity on stretches of the training period, each as long as a window.
    by_window_count : DataFrame
        The verdict on a decline, with the same rows cut into each number of ``windows``.
    """

    response_curves: pd.DataFrame
    advantage: pd.DataFrame
    trajectories: pd.DataFrame
    change: pd.DataFrame
    stretches: pd.DataFrame
    by_window_count: pd.DataFrame


def measure_fidelity(
    periods: Periods,
    *,
    detector: str = "isolation-forest",
    explainer: str = "auto",
    k: int | None = None,
    ks: Sequence[int] = (1, 3, 5, 10, 20),
    sample_rows: int = 0,
    random_draws: int = 1,
    n_trees: int = 300,
    n_seeds: int = 20,
    forests: str = "seeds",
    window_counts: Sequence[int] = swings.WINDOW_COUNTS,
    seed: int = 42,
) -> FidelityStudy:
    """Chapter 5: how far the score moves when the features that the explainer blames most are replaced.

    The move is a share of the row's own score. If your own detector's training scores are not all below zero,
    that score can be next to nothing, so the move is in standard deviations of those scores instead.

    Parameters
    ----------
    periods, detector, explainer, k, sample_rows
        As for `measure_structure`.
    ks : list of int
        The numbers of features on the response curve. One above the number of features is left out.
    random_draws : int
        How many random choices of features are tried on each row.
    n_trees, n_seeds, forests, window_counts, seed
        As for `measure_detection`.

    Returns
    -------
    FidelityStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("none", n_rows=2000, rng=0), windows=2)
    >>> study = studies.measure_fidelity(periods, k=1, n_trees=30, n_seeds=2, window_counts=[])
    >>> bool(study.advantage.query("k == 1")["estimate"].item() > 1)
    True
    """
    setup = Setup.of(locals())
    curves = response_curves(setup, ks)
    trajectories = with_paper_seed(over_time, setup)
    return FidelityStudy(
        [advantage_finding(setup, advantage(curves)), finding(setup)],
        response_curves=curves,
        advantage=advantage(curves),
        trajectories=trajectories,
        change=change_by_model(pick(trajectories, rows=plain_rows(setup))),
        stretches=probes.training_stretches(setup, setup, probes.FIDELITY),
        by_window_count=swings.by_window_count(finding, setup, window_counts),
    )


def response_curves(setup: Setup, ks: Sequence[int]) -> pd.DataFrame:
    """The static model's fidelity in each window, for the explainer and for random features, at each k that fits."""
    counts = {setup.k, *(checked_count("ks", k) for k in ks)}
    fitting = sorted(k for k in counts if k <= len(setup.features))
    table = measure(setup, plans.static, {"curves": partial(_curves, fitting)})
    cells = {
        (model, window, method, k): by_k.part(place)
        for model, window, method, by_k in table.to_numpy()
        for place, k in enumerate(fitting)
    }
    return as_table(cells, "model", "window", "method", "k")


def _curves(ks: list[int], case: Case) -> dict[str, np.ndarray]:
    title = case.setup.explainer.resolved(case.model).title
    return {title: case.fidelity(ks=ks), RANDOM: case.random_fidelity(ks)}


def advantage(curves: pd.DataFrame) -> pd.DataFrame:
    """The explainer's fidelity over the random control's, at each k."""
    means = mean_over(curves, "model", "window").set_index("k")
    is_random = means["method"] == RANDOM
    return (means["estimate"][~is_random] / means["estimate"][is_random]).reset_index()


def unit_note(setup: Setup) -> str:
    """For a detector whose score cannot be divided by: what the studies do instead."""
    return (
        f"**The scores of {text.name(setup.learner.name)} can come close to zero, so dividing by them would "
        "let a few rows outweigh all the others.** The cells above follow paper A's formula all the same. The "
        "study and the answers at the top divide by the standard deviation of the training scores instead, "
        f"which is {setup.score_unit:.3g}."
    )


def plain_rows(setup: Setup) -> str:
    """What the unweighted mean is called."""
    return SAMPLED if setup.sample_rows else ALL_ROWS


def over_time(setup: Setup, plan: Plan = plans.grid) -> pd.DataFrame:
    """Each model's fidelity on each window, by the `rows` that it is the mean of.

    With labels it is also given for each class and balanced, and for the static model at equal extremeness.
    """
    table = probes.explanations(setup, plan)
    first_scores = pick(table, measure=probes.BY_SCORE)["estimate"].iloc[0]
    trajectories = Cells()
    for (model, window), rows in table.groupby(["model", "window"], sort=False):
        measured = dict(zip(rows["measure"], rows["estimate"]))
        means = {plain_rows(setup): measured[probes.FIDELITY]}
        if setup.periods.has_labels:
            means |= _class_means(measured[probes.BY_CLASS])
        if model == STATIC:
            means[EQUAL] = combine(reweighted, measured[probes.BY_SCORE], first_scores)
        trajectories |= {(model, window, name): mean.within(0, np.inf) for name, mean in means.items()}
    return as_table(trajectories, "model", "window", "rows")


def _class_means(by_class: Estimate) -> dict[str, Estimate]:
    means = combine(lambda shares_and_parts: shares_and_parts[1] / shares_and_parts[0], by_class)
    negatives = means.part(0)
    positives = means.part(1)
    return {"negatives": negatives, "positives": positives, BALANCED: (negatives + positives) / 2}


def reweighted(window: np.ndarray, first: np.ndarray) -> float:
    """A window's mean, were its groups as common as in `first`. Each holds shares, then parts of the mean."""
    shares, parts = window
    present = shares > 0
    weights = first[0][present]
    if weights.sum() < LEAST_OVERLAP:
        return np.nan
    return weights @ (parts[present] / shares[present]) / weights.sum()


def change_at_equal_extremeness(table: pd.DataFrame) -> Estimate:
    """The static model's change from the first window to the last, with the last reweighted to the first's scores."""
    equal = pick(table, rows=EQUAL)["estimate"]
    return (equal.iloc[-1] / equal.iloc[0] - 1).within(-1, np.inf)


def advantage_finding(setup: Setup, ratios: pd.DataFrame) -> Finding:
    """Whether the explainer's features move the score more than random ones."""
    words = {"explainer": setup.explainer_words, "title": setup.explainer_title}
    if len(setup.features) == 1:
        return BEATS_RANDOM.undecided("with one feature there is no choice to make.", **words)
    ratio = pick(ratios, k=setup.k)["estimate"].item().interval()
    evidence = f"at k = {setup.k}, replacing them moves the score {ratio:.1f} times as far."
    return BEATS_RANDOM.finding(ratio, evidence, None, **words)


def finding(setup: Setup, cut: Setup | None = None) -> Finding:
    """Whether the static model's fidelity falls between the end windows, by more than it swung in training."""
    table = over_time(cut, plans.ends) if cut else over_time(setup)
    static = pick(table, model=STATIC, rows=plain_rows(setup))
    stretches = probes.training_stretches(setup, cut or setup, probes.FIDELITY)
    change = swings.Change(first_to_last(static).interval(), stretches, DECLINE)
    like_for_like = change_at_equal_extremeness(table).interval()
    evidence = (
        f"{setup.coverage}, the fidelity of {setup.static_words} at k = {setup.k} changes by "
        f"{change.plain:+.1%} {ends(static)}.{change.allowance('+.1%')}"
    )
    if np.isnan(like_for_like.value):
        evidence += " The two windows have too few rows with like scores to be compared on those."
    else:
        evidence += f" Between rows with like scores, it changes by {like_for_like:+.1%}."
    return DECLINE.finding(change.widened, evidence)
