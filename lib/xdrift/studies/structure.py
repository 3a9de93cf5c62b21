"""Chapter 4: what the explainer says in each window, and the shape of what it says."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from xdrift.data.periods import Periods
from xdrift.explain.structure import MEASURES, rank_correlation
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, combine
from xdrift.studies import plans, probes, swings
from xdrift.studies.engine import Plan, as_table
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import Setup
from xdrift.studies.tables import PartOneStudy, ends, first_to_last, mean_over, pick, with_paper_seed

DIFFUSION = Rule(
    "structure_diffusion",
    side=1,
    margin=0.01,
    claim="explanations spread over more features with time",
    denial="explanations do not spread over more features with time",
    measure="change in entropy, nats",
)
LEAD_MARGIN = 0.005


@dataclass(frozen=True, repr=False)
class StructureStudy(PartOneStudy):
    """What `measure_structure` returns. A table's 95% interval is in ``estimate``, ``low`` and ``high``.

    Attributes
    ----------
    findings : DataFrame
        The verdict on ``structure_diffusion``.
    mean_importance : DataFrame
        Each ``feature``'s mean share of the static model's ``importance`` in each ``window``.
    rank_correlations : DataFrame
        Spearman's correlation of those means between adjacent ``windows``.
    structure : DataFrame
        Each ``measure`` of an explanation's shape, for each ``model`` on each ``window``.
    stretches : DataFrame
        The static model's mean entropy on stretches of the training period, each as long as a window.
    by_window_count : DataFrame
        The verdict, with the same rows cut into each number of ``windows``.
    """

    mean_importance: pd.DataFrame
    rank_correlations: pd.DataFrame
    structure: pd.DataFrame
    stretches: pd.DataFrame
    by_window_count: pd.DataFrame


def measure_structure(
    periods: Periods,
    *,
    detector: str = "isolation-forest",
    explainer: str = "auto",
    k: int | None = None,
    sample_rows: int = 0,
    n_trees: int = 300,
    n_seeds: int = 20,
    forests: str = "seeds",
    window_counts: Sequence[int] = swings.WINDOW_COUNTS,
    seed: int = 42,
) -> StructureStudy:
    """Chapter 4: which features lead each window's explanations, and how widely their importance is spread.

    A row's importance is taken without its signs, and scaled to sum to 1.

    Parameters
    ----------
    periods : Periods
        From `split`. No label is needed.
    detector, explainer : str
        A name, or ``FILE.py:FUNCTION``.
    k : int, optional
        How many features an explanation names. By default 5, or half of the features if that is fewer.
    sample_rows : int
        How many rows of each window are explained. 0 is all of them.
    n_trees, n_seeds, forests, window_counts, seed
        As for `measure_detection`.

    Returns
    -------
    StructureStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", size=3, n_rows=2000, rng=0), windows=2)
    >>> study = studies.measure_structure(periods, n_trees=20, n_seeds=2, window_counts=[])
    >>> study.mean_importance.groupby("window")["importance"].sum().round(6).tolist()
    [1.0, 1.0]
    """
    setup = Setup.of(locals())
    return StructureStudy(
        [finding(setup)],
        mean_importance=mean_importance(setup),
        rank_correlations=rank_correlations(setup),
        structure=with_paper_seed(grid, setup),
        stretches=probes.training_stretches(setup, setup, "entropy"),
        by_window_count=swings.by_window_count(finding, setup, window_counts),
    )


def grid(setup: Setup, plan: Plan = plans.grid) -> pd.DataFrame:
    """The mean of each structure measure, for each model on each window."""
    table = probes.explanations(setup, plan)
    return table[table["measure"].isin(MEASURES)].reset_index(drop=True)


def _profiles(setup: Setup) -> pd.Series:
    return pick(probes.explanations(setup), measure=probes.PROFILE).set_index("window")["estimate"]


def mean_importance(setup: Setup) -> pd.DataFrame:
    """The static model's mean importance of each feature in each window, the most important first."""
    profiles = _profiles(setup)
    wide = pd.DataFrame(
        [each.value for each in profiles], profiles.index, pd.Index(setup.features, name="feature")
    )
    order = wide.mean().sort_values(ascending=False, kind="stable").index
    return wide[order].unstack().rename("importance").reset_index()


def rank_correlations(setup: Setup) -> pd.DataFrame:
    """Spearman's correlation of the static model's mean importance between adjacent windows."""
    correlations = {
        (f"{earlier} and {later}",): combine(rank_correlation, first, second).within(-1, 1)
        for (earlier, first), (later, second) in pairwise(_profiles(setup).items())
    }
    return as_table(correlations, "windows")


def static_lead(setup: Setup) -> Estimate:
    """The static model's top-k mass less that of the most concentrated window-only model, over all windows."""
    static, *others = mean_over(pick(grid(setup), measure="top-k mass"), "window")["estimate"]
    return static - max(others, key=lambda other: other.value)


def static_entropy(setup: Setup, plan: Plan = plans.grid) -> pd.DataFrame:
    """The mean entropy of the static model's explanations in each window."""
    return pick(grid(setup, plan), model=STATIC, measure="entropy")


def finding(setup: Setup, cut: Setup | None = None) -> Finding:
    """Whether the static model's explanations spread over more features, by more than they swung in training."""
    entropy = static_entropy(cut, plans.ends) if cut else static_entropy(setup)
    plain = first_to_last(entropy, relative=False).interval()
    change = swings.Change(
        plain, probes.training_stretches(setup, cut or setup, "entropy"), DIFFUSION, relative=False
    )
    return DIFFUSION.finding(
        change.widened,
        f"{setup.coverage}, the explanations of {setup.static_words} by {setup.explainer_words} have an entropy "
        f"that changes by {change.plain:+.3f} {ends(entropy)}.{change.allowance('+.3f')}",
    )
