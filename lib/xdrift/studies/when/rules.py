"""A rule for each kind of model. Each was read off the crossed experiment on the first panel, and then frozen.

A rule can be wrong in two ways. In the experiment, it says which of two changes moves the explanations. On a table's
own history, it says that a cumulative retrain has a clear excess if one of its `signals` passes its threshold.
"""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from xdrift.datasets.catalog import PANEL
from xdrift.explain.methods import AUTO, BOOSTED, LINEAR
from xdrift.studies.setup import Setup
from xdrift.studies.when import design
from xdrift.studies.when.predictors import ALARM, ERROR_RISE, NEW_GROUND, TRAININGS

DETECTOR = "detector"
BOOSTER = "booster"
LINEAR_MODEL = "linear model"
LEAVES = design.LEAVES.name
REVERSED = design.REVERSED.name
LINK_ALONE = design.LINK_ALONE.name


class KindRule(NamedTuple):
    """`causes` are the conditions that change the explanations. Each does so by more than `not_cause` does."""

    claim: str
    causes: tuple[str, ...]
    not_cause: str | None
    signals: tuple[str, ...]


RULES = {
    DETECTOR: KindRule(
        "a detector's explanations change more when a column leaves its range than when a link changes",
        causes=(LEAVES,),
        not_cause=REVERSED,
        signals=(NEW_GROUND,),
    ),
    BOOSTER: KindRule(
        "a booster's explanations change more when a link changes than when a cause leaves its range",
        causes=(REVERSED, LINK_ALONE),
        not_cause=LEAVES,
        signals=(ERROR_RISE,),
    ),
    LINEAR_MODEL: KindRule(
        "a linear model's explanations change both when a cause leaves its range and when a link changes",
        causes=(LEAVES, REVERSED, LINK_ALONE),
        not_cause=None,
        signals=(NEW_GROUND, ERROR_RISE),
    ),
}
THRESHOLDS = {
    DETECTOR: {NEW_GROUND: 0.0174, ALARM: 0.874, TRAININGS: 0.128},
    BOOSTER: {NEW_GROUND: 0.0384, ALARM: 0.613, TRAININGS: 0.121, ERROR_RISE: 0.448},
    LINEAR_MODEL: {NEW_GROUND: 0.317, ALARM: 0.998, TRAININGS: 0.261, ERROR_RISE: 3.18},
}
"""For each signal, the rules' and their rivals' alike, the threshold that is right at most of the first panel's cuts
with short blocks. ``python -m benchmarks.rules thresholds`` works them out."""


def of_each_kind(setup: Setup) -> dict[str, Setup]:
    """A detector's setup, and the same for each model of the label, with its own explainer."""
    return {
        DETECTOR: setup,
        BOOSTER: replace(setup, learner=BOOSTED, explainer=AUTO, k=None),
        LINEAR_MODEL: replace(setup, learner=LINEAR, explainer=AUTO, k=None),
    }


def is_new(dataset: str) -> bool:
    """Whether the rules were made without this table."""
    return dataset not in PANEL


def expects_change(kind: str, signals: tuple[str, ...], cuts: pd.DataFrame) -> pd.Series:
    """At which cuts one of the `signals` passes its threshold."""
    return (cuts[list(signals)] > [THRESHOLDS[kind][signal] for signal in signals]).any(axis="columns")
