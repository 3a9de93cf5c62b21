"""The rule, on losses that are written down."""

import numpy as np
import pytest

from xdrift.checks.retraining.choice import CUMULATIVE, FRESH, KEEP, USUAL, Trials, chosen
from xdrift.intervals import Estimate

LADDER = [USUAL, CUMULATIVE, FRESH]


def trials(losses, noise=0.0):
    """Each recipe's two losses. The five batches of a stretch differ by `noise`, for the fresh fit alone."""
    made = Trials.__new__(Trials)
    made.tolerance = 0.01
    made.can_compare = True
    made.losses = {}
    for recipe, pair in zip([KEEP, *LADDER], losses):
        spread = (noise if recipe == FRESH else 0) * np.arange(-2, 3)
        made.losses[recipe] = [Estimate.mean(loss + spread, str(i)) for i, loss in enumerate(pair)]
    return made


@pytest.mark.parametrize(
    ("losses", "noise", "expected"),
    [
        ([(1, 1), (0.995, 1), (1, 1), (1, 1)], 0, KEEP),
        ([(1, 1), (0.98, 1), (1, 1), (1, 1)], 0, USUAL),
        ([(2, 2), (1, 1), (0.96, 0.96), (0.96, 0.96)], 0, USUAL),
        ([(2, 2), (1, 1), (0.9, 0.9), (0.88, 0.88)], 0, CUMULATIVE),
        ([(2, 2), (1, 1), (1, 1), (0.8, 0.8)], 0, FRESH),
        ([(2, 2), (1, 1), (1, 1), (0.8, 0.8)], 0.2, USUAL),
        ([(2, 2), (1, 1), (1, 1), (1, 0.3)], 0, USUAL),
        ([(1, 1), (1, 1), (1, 1), (0.8, 0.8)], 0, FRESH),
    ],
)
def test_only_a_large_and_certain_lead_on_both_stretches_moves_the_choice(losses, noise, expected):
    assert chosen(trials(losses, noise), LADDER, may_keep=True) == expected


def test_without_enough_rare_rows_nothing_leads():
    made = trials([(1, 1), (1, 1), (0.1, 0.1), (0.1, 0.1)])
    made.can_compare = False
    assert chosen(made, LADDER, may_keep=True) == USUAL


@pytest.mark.parametrize(
    ("refit", "expected"), [((0.9, 1.3), KEEP), ((1.3, 0.9), KEEP), ((0.98, 0.98), CUMULATIVE)]
)
def test_a_model_that_cannot_be_extended_is_refitted_only_for_a_gain_on_both_stretches(refit, expected):
    assert chosen(trials([(1, 1), (1, 1), refit, (1, 1)]), LADDER[1:], may_keep=True) == expected
