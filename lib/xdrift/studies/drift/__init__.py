"""Chapter 2: did the inputs move, and did their link to the label?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xdrift.data.periods import Periods
from xdrift.errors import checked_count
from xdrift.studies import published
from xdrift.studies.drift import alarm, distances, link
from xdrift.studies.setup import require_periods
from xdrift.studies.tables import PartOneStudy


@dataclass(frozen=True, repr=False)
class DriftStudy(PartOneStudy):
    """What `measure_drift` returns. A table's 95% interval is in ``estimate``, ``low`` and ``high``.

    Attributes
    ----------
    findings : DataFrame
        The verdicts on ``covariate_drift`` and ``concept_drift``.
    shift : DataFrame
        `covariate_shift` for each ``window`` and ``feature``. ``distance`` is KS, or total variation for a
        category, and ``calendar`` marks a function of the clock.
    shift_summary : DataFrame
        Paper A's summary of each ``window``'s numeric inputs.
    alarms : DataFrame
        The `calibrated_alarm` of each ``window``.
    hidden_by_filling : DataFrame
        The ``share`` of each ``period`` in which a ``column`` is missing, or off its constant.
    label_rates : DataFrame
        The mean label of each ``period``.
    conditional_test : DataFrame
        Paper A's first test of the label's link to the inputs, on at most four windows.
    performance_drop_test : DataFrame
        Its second. Both are empty without a label of two classes.
    residual_test : DataFrame
        The `residual_test` of each ``window`` that has enough labels.
    """

    shift: pd.DataFrame
    shift_summary: pd.DataFrame
    alarms: pd.DataFrame
    hidden_by_filling: pd.DataFrame
    label_rates: pd.DataFrame
    conditional_test: pd.DataFrame
    performance_drop_test: pd.DataFrame
    residual_test: pd.DataFrame


def measure_drift(periods: Periods, *, test_effort: str = "default", seed: int = 42) -> DriftStudy:
    """Chapter 2: compare each window with the training period, in its inputs and in their link to the label.

    Parameters
    ----------
    periods : Periods
        From `split`.
    test_effort : "quick", "default" or "paper"
        The size of paper A's two tests. Its own settings take hours.
    seed : int

    Returns
    -------
    DriftStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> table = xd.simulate("sudden", size=3, n_rows=4000, rng=0).X
    >>> study = studies.measure_drift(xd.split(xd.load(table)))
    >>> study.findings.query("finding == 'covariate_drift'")["verdict"].item()
    'yes'
    """
    require_periods(periods)
    seed = checked_count("seed", seed, 0)
    paper_tests = link.paper_tests(periods, link.effort(test_effort), seed)
    shift = distances.shifts(periods)
    return DriftStudy(
        [alarm.covariate_finding(periods, seed), link.concept_finding(periods, seed)],
        shift=shift,
        shift_summary=distances.shift_summary(shift),
        alarms=alarm.alarm_table(alarm.alarms(periods, seed)),
        hidden_by_filling=distances.hidden_by_filling(periods),
        label_rates=link.label_rates(periods),
        conditional_test=paper_tests["conditional"],
        performance_drop_test=paper_tests["performance drop"],
        residual_test=link.residual_tests(periods, seed),
    )


def beside_paper(study: DriftStudy, numeric_label: bool) -> pd.DataFrame:
    """Paper A's figures over its windows, beside this run's. What this table cannot give is left out."""
    summary = study.shift_summary
    rates = pd.Series([np.nan]) if numeric_label else study.label_rates["estimate"][1:]
    quantities = [
        ("features with a significant KS", "ks_significant_share", summary["KS significant"], ".0%"),
        ("largest KS statistic", "ks_max", summary["largest KS"], ".2f"),
        ("mean JS divergence", "js_mean", summary["mean JS"], ".4f"),
        ("label rate", "label_rate", rates, ".1%"),
        ("conditional test, adjusted p", "conditional_p", study.conditional_test["p_adjusted"], ".2f"),
        (
            "performance drop, adjusted p",
            "performance_drop_p",
            study.performance_drop_test["p_adjusted"],
            ".2f",
        ),
    ]
    return published.beside(
        [
            (quantity, published.span(key, spec=spec), published.range_of(ours, spec))
            for quantity, key, ours, spec in quantities
            if ours.notna().any()
        ]
    )
