"""Chapter 6: the static model's explanations, tried on the models that replace it."""

from dataclasses import dataclass, replace

import pandas as pd

from xdrift.data.periods import Periods
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.explain.transfer import GAP_MARGIN
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, average
from xdrift.studies import plans, probes, swings
from xdrift.studies.engine import Case, Cells, as_table, measure
from xdrift.studies.setup import Setup
from xdrift.studies.tables import PartOneStudy, pick, slope, slope_weights, with_paper_seed

GAP = Rule(
    "transfer_gap",
    side=1,
    margin=GAP_MARGIN,
    claim="old explanations fit a {kind} model less well than its own",
    denial="old explanations fit a {kind} model about as well as its own, or better",
    measure="transfer gap, 1 - ratio",
)
WIDENS = Rule(
    "transfer_gap_widens",
    side=1,
    margin=0.01,
    claim="the gap under the cumulative models widens with time",
    denial="the gap under the cumulative models does not widen with time",
    measure="growth of the gap a window",
)


@dataclass(frozen=True, repr=False)
class TransferStudy(PartOneStudy):
    """What `measure_transfer` returns. A table's 95% interval is in ``estimate``, ``low`` and ``high``.

    Attributes
    ----------
    findings : DataFrame
        The verdicts on ``transfer_gap``, ``transfer_gap_window_only`` and ``transfer_gap_widens``.
    transfer : DataFrame
        For each new ``model``, cumulative or window only, and each ``window``: the ``measure`` is the baseline,
        transferred or random fidelity, or the ratio of transferred to baseline.
    stretches : DataFrame
        The ratio under the last cumulative model on stretches of the training period, each as long as a window.
    """

    transfer: pd.DataFrame
    stretches: pd.DataFrame


def measure_transfer(
    periods: Periods,
    *,
    detector: str = "isolation-forest",
    explainer: str = "auto",
    k: int | None = None,
    sample_rows: int = 0,
    random_draws: int = 1,
    n_trees: int = 300,
    n_seeds: int = 20,
    forests: str = "seeds",
    seed: int = 42,
) -> TransferStudy:
    """Chapter 6: how much fidelity the static model's explanations keep under each window's new models.

    Parameters
    ----------
    periods, detector, explainer, k, sample_rows, random_draws, n_trees, n_seeds, forests, seed
        As for `measure_fidelity`.

    Returns
    -------
    TransferStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("none", n_rows=2000, rng=0), windows=2)
    >>> study = studies.measure_transfer(periods, n_trees=20, n_seeds=2)
    >>> ratios = study.transfer.query("model == 'cumulative' and measure == 'ratio'")
    >>> bool((ratios["estimate"] < 1).all())  # nothing drifts, but another forest has other reasons
    True
    """
    setup = Setup.of(locals())
    return TransferStudy(
        [finding(setup, CUMULATIVE), finding(setup, WINDOW_ONLY), widening_finding(setup)],
        transfer=with_paper_seed(table, setup),
        stretches=stretches(setup),
    )


def table(setup: Setup) -> pd.DataFrame:
    """Baseline, transferred and random fidelity and the ratio, under each window's two new models."""
    measured = measure(setup, plans.retrains, {"transfer": probes.transfer, "random": Case.random_fidelity})
    cells = Cells()
    for place, rows in measured.groupby(["model", "window"], sort=False):
        means = dict(zip(rows["measure"], rows["estimate"]))
        means["ratio"] = means["transferred"] / means["baseline"]
        cells |= {(*place, name): mean for name, mean in means.items()}
    return as_table(cells, "model", "window", "measure")


def stretches(setup: Setup) -> pd.DataFrame:
    """The ratio under the last cumulative model, on each stretch of the training period."""

    def ratio(rows: pd.DataFrame) -> Estimate:
        return Estimate.mean(rows["transferred"]) / Estimate.mean(rows["baseline"])

    by_row = swings.on_training_rows(setup, (0, len(setup.periods.rows)), {"transfer": probes.transfer})
    return swings.stretches(setup, by_row, ratio)


def mean_of(results: pd.DataFrame, measure: str, model: str = CUMULATIVE) -> Estimate:
    """One measure of `table` under one kind of new model, averaged over the windows."""
    return average(pick(results, model=model, measure=measure)["estimate"])


def growth(results: pd.DataFrame, model: str = CUMULATIVE) -> Estimate:
    """How much the gap, 1 - ratio, grows with each window."""
    return -slope(pick(results, model=model, measure="ratio"))


def widening_finding(setup: Setup) -> Finding:
    """Whether the cumulative models' gap grows from window to window, by more than a swing could make it."""
    results = table(setup)
    # The steepest slope that a swing can make has the early windows at one extreme, and the late at the other.
    weights = slope_weights(pick(results, model=CUMULATIVE, measure="ratio"))
    leverage = weights[weights > 0].sum()
    plain = growth(results).interval()
    change = swings.Change(plain, stretches(setup), WIDENS, relative=False, leverage=leverage)
    evidence = f"{setup.coverage}, it changes by {change.plain:+.1%} of the baseline with each window."
    return WIDENS.finding(change.widened, evidence + change.allowance("+.1%"))


def finding(setup: Setup, model: str = CUMULATIVE) -> Finding:
    """Whether old explanations are less faithful to one kind of new model than its own. Drift need not be why."""
    gap = (1 - mean_of(table(setup), "ratio", model)).interval()
    rule = replace(GAP, name="transfer_gap_window_only") if model == WINDOW_ONLY else GAP
    evidence = (
        f"{setup.coverage}, the explanations of {setup.static_words} lose {gap:.1%} of the fidelity of "
        "fresh ones."
    )
    return rule.finding(gap, evidence, kind=model.replace(" ", "-"))
