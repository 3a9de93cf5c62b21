"""The design of the crossed experiment, and its predictions. They were fixed before its first run.

A run takes `ROWS` evenly spaced rows of a real table and puts their blocks in a random order, so that nothing
drifts. The label is simulated from three of the columns, its causes. One of `CONDITIONS` is then planted in the
last fifth of the rows. The old model learns from the first 60%. A cumulative model learns from all rows, and a
window-only model from the last tenth, which all of them explain.

The excess is the moved share, less that of the same retrain on the same blocks with nothing planted.

The predictions follow from one guess for each kind of model, and are the same for both retrains:

- A detector's explanations change when any column moves, and not when only the link to the label does.
- Those of a model of the label change when the link does, or when a cause moves, in or out of its old range. They
  do not change when another column moves.

One condition, `LINK_ALONE`, was added after the runs, and so has no prediction. Reversing a real column also breaks
its ties to the others, by which a model can know the late rows. That condition changes the labels and no column.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from xdrift.data.periods import Periods
from xdrift.datasets.planting import plant
from xdrift.errors import InputError
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.stats import blocks
from xdrift.stats.samples import evenly

ROWS = 4000
FEWEST_ROWS = 1000
"""A window-only model then has 100 rows to learn from."""
MOST_COLUMNS = 8
FEWEST_VALUES = 10
N_CAUSES = 3
EFFECT = 1.5
"""The most that one cause adds to the label's log-odds, or takes from them."""
START = 0.8
TRAINING = (0, 0.6)
WINDOW = (0.9, 1)
RETRAINS = {CUMULATIVE: (0, 1), WINDOW_ONLY: WINDOW}
"""Each new model's rows, as shares of the table."""


class Condition(NamedTuple):
    """What is planted, and whether it is predicted to change the explanations of each kind of model.

    `kind` and `size` are those of `xdrift.plant`. `column` counts from the first cause.
    """

    name: str
    kind: str
    size: float
    column: int
    changes_detector: bool | None = None
    changes_label_model: bool | None = None


NOTHING = Condition("nothing", "shift", 0, 0, False, False)
LEAVES = Condition("a cause leaves its range", "shift", 3, 0, True, True)
REVERSED = Condition("a cause's link is reversed", "link", 1, 0, False, True)
LINK_ALONE = Condition("the link alone is reversed", "link", 1, 0)
CONDITIONS = (
    NOTHING,
    Condition("a cause moves within its range", "mix", 0.75, 0, True, True),
    LEAVES,
    Condition("another column leaves its range", "shift", 3, N_CAUSES, True, False),
    REVERSED,
    LINK_ALONE,
)


def inputs(periods: Periods) -> pd.DataFrame:
    """The rows and columns of a table that the experiment uses: its least skewed numbers, in that order."""
    if len(periods.rows) < FEWEST_ROWS:
        raise InputError(
            f"the experiment needs {FEWEST_ROWS:,} rows, and the table has {len(periods.rows):,}"
        )
    table = periods.rows.take(evenly(np.arange(len(periods.rows)), ROWS)).X.drop(columns=periods.categories)
    table = table.loc[:, table.nunique() >= FEWEST_VALUES].astype(float).reset_index(drop=True)
    if table.shape[1] <= N_CAUSES:
        raise InputError(
            f"the experiment needs {N_CAUSES + 1} columns of numbers with {FEWEST_VALUES} values or more, and "
            f"the table has {table.shape[1]}"
        )
    return table[table.skew().abs().nsmallest(MOST_COLUMNS).index]


def shuffled(table: pd.DataFrame, n_blocks: int, rng: np.random.Generator) -> pd.DataFrame:
    """`inputs` with its blocks, and its first four columns, in a random order. The first three are the causes."""
    rows = blocks.shuffled(blocks.cut([len(table)], len(rows_of(table, WINDOW)), n_blocks), rng)
    columns = np.r_[rng.permutation(N_CAUSES + 1), N_CAUSES + 1 : table.shape[1]]
    return table.iloc[rows, columns].reset_index(drop=True)


def labels(table: pd.DataFrame, calm: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Two classes, from causes that are standardised as in the `calm` table. Each one's effect levels off."""
    values, usual = (each.to_numpy()[:, :N_CAUSES] for each in (table, calm))
    log_odds = EFFECT * np.tanh((values - usual.mean(axis=0)) / usual.std(axis=0, ddof=1)).sum(axis=1)
    return (rng.random(len(table)) < special.expit(log_odds)).astype(float)


def planted(
    condition: Condition, calm: pd.DataFrame, y: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """The `calm` table and its labels under a condition. The later labels are always drawn afresh.

    They follow a column that moves, so the link holds. They do not follow one that is reversed, so it breaks.
    """
    column = calm.columns[condition.column]
    table = plant(calm, condition.kind, column, start=START, size=condition.size, rng=rng)
    followed = calm if condition.kind == "link" else table
    if condition == LINK_ALONE:
        table, followed = followed, table
    return table, np.where(calm.index < round(START * len(calm)), y, labels(followed, calm, rng))


def rows_of(table: pd.DataFrame, shares: tuple[float, float]) -> np.ndarray:
    """The positions between two shares of a table's rows."""
    return np.arange(*(round(share * len(table)) for share in shares))
