"""Chapter 9: is it drift, or chance? The controls that both papers lack."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from xdrift.data.periods import Periods
from xdrift.errors import checked_count
from xdrift.explain.excess import History
from xdrift.explain.methods import AUTO, ISOLATION_FOREST
from xdrift.finding import Finding
from xdrift.studies import placebo, shuffles
from xdrift.studies.controls import baselines
from xdrift.studies.setup import Setup


class ControlStudy(NamedTuple):
    """The tables of `run_controls`. Each ``estimate`` has a 95% interval.

    Attributes
    ----------
    findings : list of Finding
        Whether the explanations change beyond chance, whether the transfer gap is more than a new seed's,
        and whether the explainer beats a rule that never sees the model.
    histories : dict of History
        The shuffled history of the last window, for the "cumulative" and the "window only" model.
    history : DataFrame
        For each ``model`` and ``measure``: its ``real`` value, its mean when ``shuffled``, and the excess.
    gap : DataFrame
        Each ``model``'s transfer gap by ``part``: the "whole gap", "from a new seed" and "beyond the seed".
    gap_by_seed : DataFrame
        The gap that each seed would have reported alone, for each ``group``: a new model, or the placebo.
    gap_by_trees : DataFrame or None
        ``gap`` for each number of ``trees``. None unless the detector is one of the built-in forests.
    repeatability : DataFrame or None
        How far two such forests on the same rows disagree, by ``trees`` and ``measure``.
    comparison : DataFrame
        Explainers and baselines, by ``window``, ``replacement``, ``method`` and ``measure``.
    baselines : DataFrame
        ``comparison`` averaged over the windows.
    exhaustive : DataFrame
        The greedy search and the explainer beside the best of all sets of ``k`` features.
    """

    findings: list[Finding]
    histories: dict[str, History]
    history: pd.DataFrame
    gap: pd.DataFrame
    gap_by_seed: pd.DataFrame
    gap_by_trees: pd.DataFrame | None
    repeatability: pd.DataFrame | None
    comparison: pd.DataFrame
    baselines: pd.DataFrame
    exhaustive: pd.DataFrame


def run_controls(
    periods: Periods,
    *,
    detector: str = ISOLATION_FOREST,
    explainer: str = AUTO,
    n_trees: int = 300,
    k: int | None = None,
    n_seeds: int = 20,
    n_shuffles: int = 39,
    tree_counts: Sequence[int] = (100, 300, 1200),
    control_rows: int = 500,
    seed: int = 42,
) -> ControlStudy:
    """Take a retrain apart into its seed, its sample and the world, and hold an explainer to fair baselines.

    Parameters
    ----------
    periods : Periods
        From `xdrift.split`.
    detector, explainer : str
        A name, or ``FILE.py:FUNCTION``.
    n_trees : int
    k : int, optional
        How many features an explanation names. By default 5, or half of them if that is fewer.
    n_seeds : int
        Every detector is fitted this many times.
    n_shuffles : int
        Shuffled histories for each kind of new model. A verdict takes at least 19.
    tree_counts : list of int
        The sizes of forest whose repeatability is measured.
    control_rows : int
        The rows of each window on which explainers and baselines are compared.
    seed : int

    Returns
    -------
    ControlStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", size=3, n_rows=1000, n_features=4, rng=0))
    >>> study = studies.run_controls(periods, n_trees=50, n_seeds=2, n_shuffles=19, tree_counts=[50])
    >>> study.histories["window only"].verdict
    'yes'
    """
    tree_counts = [checked_count("tree_counts", count) for count in tree_counts]
    control_rows = checked_count("control_rows", control_rows)
    setup = Setup.of(locals())
    histories = shuffles.history(setup, n_shuffles, with_gap=True)
    gaps = placebo.gaps(setup)
    comparison = baselines.comparison(setup, control_rows)
    gap_by_trees = None
    repeatability = None
    if tree_counts and placebo.grows_trees(setup):
        sweep = placebo.gaps(setup, tree_counts, most_windows=1)
        gap_by_trees = placebo.split_gap(sweep)
        repeatability = placebo.repeatability(sweep)
    return ControlStudy(
        findings=[
            *(shuffles.change_finding(history, model) for model, history in histories.items()),
            placebo.finding(setup),
            baselines.baseline_finding(setup, comparison),
        ],
        histories=histories,
        history=shuffles.history_table(histories),
        gap=placebo.split_gap(gaps),
        gap_by_seed=placebo.each_seed(gaps),
        gap_by_trees=gap_by_trees,
        repeatability=repeatability,
        comparison=comparison,
        baselines=baselines.over_windows(comparison),
        exhaustive=baselines.against_exhaustive(setup),
    )
