"""Paper B's scaled scores against their no-drift bands: as a table, as findings and in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain import band
from xdrift.explain.stability_score import diagnose
from xdrift.finding import Finding
from xdrift.intervals import LEVEL, Interval

S = "scaled stability"
DRIFT = "scaled drift"
SLOW = "slow drift"
"""Drift below its band: neighbouring windows are more alike than shuffled ones, as after a step or on a trend."""


@dataclass(frozen=True)
class Banded:
    """Scores with their bands, a row a feature, and for each score one p-value over all features.

    `unit` is the size of SHAP by which stability was scaled. A `reason` says why the band decides nothing.
    """

    table: pd.DataFrame
    p_values: dict[str, float]
    unit: float = 1.0
    reason: str = ""


def with_bands(observed: pd.DataFrame, reruns: list[pd.DataFrame]) -> Banded:
    """The scores in the columns of `observed`, a row a feature, beside the same in each rerun."""
    columns: dict[str, Any] = {}
    p_values = {}
    for name, scores in observed.items():
        null = np.array([rerun[name] for rerun in reruns])
        low, high = band.band(null)
        columns |= {name: scores, f"{name} low": low, f"{name} high": high}
        p_below = band.p_any_above(-scores.to_numpy(), -null)
        if name == S:
            p_values[S] = p_below
        else:
            p_values[DRIFT] = band.p_any_above(scores.to_numpy(), null)
            p_values[SLOW] = p_below
    return Banded(pd.DataFrame(columns).reset_index(names="feature"), p_values)


def below(table: pd.DataFrame, score: str) -> pd.Series:
    """Flags for the features whose `score` lies below its band."""
    return table[score] < table[f"{score} low"]


def above(table: pd.DataFrame, score: str) -> pd.Series:
    """Flags for the features whose `score` lies above its band."""
    return table[score] > table[f"{score} high"]


def diagnosed(table: pd.DataFrame, *, slow: bool = False) -> list[str]:
    """Each feature against its own bands. Once `slow` drift is established, drift below the band counts too."""
    drifting = above(table, DRIFT)
    if slow:
        drifting |= below(table, DRIFT)
    return diagnose(~below(table, S), drifting)


def findings(banded: Banded) -> list[Finding]:
    """One finding for each test of all features together."""
    scores = banded.table.set_index("feature")
    least_stable = scores[S].idxmin()
    most_drifting = scores[DRIFT].idxmax()
    least_drifting = scores[DRIFT].idxmin()
    return [
        _finding(banded, S, "attributions_unstable", "SHAP values are less stable", "lowest", least_stable),
        _finding(banded, DRIFT, "drift_above_band", "drift score is higher", "highest", most_drifting),
        _finding(banded, SLOW, "slow_drift", "drift score is lower", "lowest", least_drifting),
    ]


def _finding(banded: Banded, test: str, name: str, clause: str, extreme: str, feature: str) -> Finding:
    """It is never "no", since a score inside its band does not show that nothing changed."""
    score = S if test == S else DRIFT
    value = banded.table.set_index("feature").loc[feature, score]
    p_value = banded.p_values[test]
    tested = banded.reason or f"one test of all features gives p = {p_value:.3f}"
    return Finding(
        name,
        "yes" if p_value <= LEVEL else "unclear",
        f"some feature's {clause} than with the rows shuffled",
        f"no feature's {clause} than with the rows shuffled",
        f"{tested}. The {extreme} {score} is {value:.2f}, for {text.name(feature)}.",
        f"{extreme} {score}",
        Interval(value),
    )


def band_sentence(banded: Banded) -> str:
    """What the band says, feature by feature and for the table as a whole."""
    if banded.reason:
        return f"There is not enough evidence to judge any feature: {banded.reason}."
    table = banded.table
    sentences = [_side(table["feature"][below(table, S)], "stability", "below", banded.p_values[S])]
    if DRIFT in table:
        drifting = table["feature"][above(table, DRIFT)]
        sentences.append(_side(drifting, "drift", "above", banded.p_values[DRIFT]))
    if banded.p_values.get(SLOW, 1) <= LEVEL:
        slow = table["feature"][below(table, DRIFT)]
        sentences.append(_side(slow, "drift", "below", banded.p_values[SLOW]))
        sentences.append(
            "That marks slow drift, in which neighbouring windows are more alike than shuffled ones."
        )
    return " ".join(sentences)


def _side(features: pd.Series, score: str, side: str, p_value: float) -> str:
    """Which features lie on one side of their bands, and whether that is more than chance."""
    outside = f"No feature's {score} is {side} its band"
    if len(features):
        outside = f"{score.capitalize()} is {side} its band for {text.names(features, 3)}"
    if p_value <= LEVEL:
        return f"{outside}. One test of all features finds more than chance (p = {p_value:.3f})."
    if len(features):
        return (
            f"{outside}. With all features tested together, that is not enough evidence (p = {p_value:.3f})."
        )
    return f"{outside} (p = {p_value:.3f})."
