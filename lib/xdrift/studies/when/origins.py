"""Rolling origins: the shuffled history again, as if each table had ended earlier."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.data.periods import Periods, split
from xdrift.datasets import catalog
from xdrift.errors import InputError
from xdrift.explain.history import CUMULATIVE, FEWEST_SHUFFLES, MOST_FITTED, History
from xdrift.stats.blocks import BLOCKS_IN_WINDOW
from xdrift.stats.samples import evenly
from xdrift.studies import shuffles
from xdrift.studies.cache import cached
from xdrift.studies.setup import Setup
from xdrift.studies.when import predictors

SHORT = "a fifth of a window"
LONG = "half a window"
BLOCKS = {SHORT: BLOCKS_IN_WINDOW, LONG: 2}
"""The blocks that a window makes, by their length."""
FIRST_SHARE = 0.5
FEWEST_IN_WINDOW = 25
EXPLAINED_ROWS = 500
"""More rows hardly narrow the interval, whose width comes from the shuffles."""


@cached
def origins(setup: Setup, n_origins: int, n_shuffles: int) -> pd.DataFrame:
    """A row for each cut and block length, with the cumulative model's history and the cut's predictors.

    The whole table with short blocks is the test of the other chapters, with `n_shuffles`. Every other one
    has 19.
    """
    shares = np.linspace(FIRST_SHARE, 1, n_origins).round(4).tolist()
    whole = shuffles.history(setup, n_shuffles, models=[CUMULATIVE])[CUMULATIVE]
    tasks = [(replace(setup), share, whole if share == 1 else None) for share in shares]
    return pd.DataFrame(row for rows in parallel.run(_origin, tasks) for row in rows)


def rows_needed(periods: Periods, share: float = FIRST_SHARE) -> int:
    """How many rows a table needs for the windows of its first `share` to be long enough."""
    return ceil(round(FEWEST_IN_WINDOW * len(periods.windows) / (1 - _train_share(periods)) / share, 6))


def ending_at(periods: Periods, n_rows: int) -> Periods:
    """The first `n_rows`, thinned evenly, and cut in the same proportions.

    They are preprocessed afresh, so that no later row has a say in a median or in a level's frequency.
    """
    table = periods.rows.take(evenly(np.arange(n_rows), MOST_FITTED)).table
    data = catalog.load(table, keep=periods.features, categories=periods.categories)
    return split(data, train=_train_share(periods), windows=len(periods.windows), categories=True)


def _train_share(periods: Periods) -> float:
    return round(len(periods.train) / len(periods.rows), 2)


def _origin(setup: Setup, share: float, whole: History | None) -> list[dict[str, Any]]:
    periods = setup.periods
    n_rows = round(share * len(periods.rows))
    try:
        cut = _cut(setup, share, n_rows)
    except InputError as error:
        histories = dict.fromkeys(BLOCKS, History.not_made(str(error).rstrip(".")))
        measures = dict.fromkeys(predictors.NAMES, np.nan)
    else:
        histories = {
            length: whole if whole and length == SHORT else _history(cut, n_blocks)
            for length, n_blocks in BLOCKS.items()
        }
        measures = predictors.measure(cut.periods)
    time = periods.data.time
    about = {
        "dataset": setup.name,
        "simulated": periods.data.simulated,
        "share": share,
        "end": f"{time.iloc[n_rows - 1]:%Y-%m-%d}" if time is not None and time.dtype.kind == "M" else "",
    }
    return [
        about | {"blocks": length} | shuffles.history_row(history) | {"reason": history.reason} | measures
        for length, history in histories.items()
    ]


def _cut(setup: Setup, share: float, n_rows: int) -> Setup:
    """The setup on the first `n_rows`, with a seed of its own."""
    periods = setup.periods
    if len(periods.rows) < rows_needed(periods, share):
        raise InputError(
            f"a cut at {share:.0%} needs a table of {rows_needed(periods, share):,} rows, and this one has "
            f"{len(periods.rows):,}"
        )
    seed = int(setup.rng("origin", n_rows).integers(2**31))
    return replace(setup, periods=ending_at(periods, n_rows), seed=seed, k=None)


def _history(cut: Setup, n_blocks: int) -> History:
    return shuffles.last_window_history(
        cut, CUMULATIVE, n_shuffles=FEWEST_SHUFFLES, n_blocks=n_blocks, most_explained=EXPLAINED_ROWS
    )
