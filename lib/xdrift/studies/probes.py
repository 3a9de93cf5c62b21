"""The probes that more than one study uses. Each takes a `Case`, and returns a value for each of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xdrift.explain.difference import GAP, LEADING, MOVED
from xdrift.explain.moved import leading_changes, moved_share
from xdrift.explain.structure import as_shares, structure
from xdrift.intervals import Estimate
from xdrift.studies import engine, plans, swings
from xdrift.studies.engine import Case
from xdrift.studies.setup import Setup

PROFILE = "mean importance"
FIDELITY = "fidelity"
UNSIGNED = "moved without signs"
BY_CLASS = "by class"
BY_SCORE = "by score"
SCORE_LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""Quantiles of the first window's scores. They are closer among the anomalies, whose fidelity differs most."""


def transfer(case: Case) -> dict[str, np.ndarray]:
    """Fidelity to a new model, of its own leading features and of the static model's."""
    return {"baseline": case.fidelity(), "transferred": case.fidelity(case.old.top())}


def difference(case: Case) -> dict[str, Estimate]:
    """From the static model to a new one: the transfer gap, the moved share, and the change of leading feature."""
    baseline, transferred = map(case.mean, transfer(case).values())
    return {
        GAP: 1 - transferred / baseline,
        MOVED: moved_share(case.old.importance, case.importance, case.rows.name),
        LEADING: case.mean(leading_changes(case.old.importance, case.importance)).within(0, 1),
    }


def unsigned(case: Case) -> Estimate:
    """The moved share with signs dropped, by which explainers can be compared that have none."""
    return moved_share(np.abs(case.old.importance), np.abs(case.importance), case.rows.name)


def explanation(case: Case) -> dict[str, Any]:
    """The measures of each explanation's structure, and its fidelity."""
    shape = structure(case.importance, case.setup.k)
    return dict(shape.items()) | {FIDELITY: case.fidelity()}


def explanation_by_group(case: Case) -> dict[str, Any]:
    """`explanation`, with fidelity `BY_CLASS`; and for the static model `BY_SCORE`, and its `PROFILE` by feature.

    A group has its share of the rows and then its part of the mean, so a seed whose rows miss it does no harm.
    """
    measures = explanation(case)
    groups = {BY_CLASS: case.rows.y[:, None] == [0, 1]}
    if case.is_static:
        edges = np.quantile(case.replicate.case(case.setup.training, 1).scores, SCORE_LEVELS)
        groups[BY_SCORE] = np.searchsorted(edges, case.scores)[:, None] == np.arange(len(edges) + 1)
        measures[PROFILE] = as_shares(case.importance)
    fidelity = measures[FIDELITY][:, None]
    return measures | {
        name: np.stack([members, members * fidelity], axis=1) for name, members in groups.items()
    }


def explanations(setup: Setup, plan: engine.Plan = plans.grid) -> pd.DataFrame:
    """`explanation_by_group` over a plan. Structure and fidelity share it, so that each row is explained once."""
    return engine.measure(replace(setup, random_draws=1), plan, {"explanation": explanation_by_group})


def training_stretches(setup: Setup, cut: Setup, measure: str) -> pd.DataFrame:
    """The static model's mean of one measure of `explanation`, on stretches that are as long as a window of `cut`."""
    by_row = swings.on_training_rows(
        replace(setup, random_draws=1), setup.training, {"explanation": explanation}
    )
    return swings.stretches(cut, by_row, lambda rows: Estimate.mean(rows[measure]))
