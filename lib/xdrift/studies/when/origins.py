"""Rolling origins: the shuffled history again, as if each table had ended earlier."""

from collections.abc import Iterable
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.data.periods import Periods, split
from xdrift.datasets import catalog
from xdrift.errors import InputError
from xdrift.explain.excess import History
from xdrift.explain.history import CUMULATIVE, FEWEST_SHUFFLES, MOST_FITTED
from xdrift.stats.blocks import BLOCKS_IN_WINDOW
from xdrift.stats.samples import evenly
from xdrift.studies import shuffles
from xdrift.studies.cache import cached
from xdrift.studies.setup import FEWEST_OF_A_CLASS, Setup
from xdrift.studies.tables import pick
from xdrift.studies.when import predictors, rules

SHORT = "a fifth of a window"
LONG = "half a window"
BLOCKS = {SHORT: BLOCKS_IN_WINDOW, LONG: 2}
"""The blocks that a window makes, by their length."""
FIRST_SHARE = 0.5
FEWEST_IN_WINDOW = 25
LABELLED_ROWS = 4000
RARER_CLASS_ROWS = 100
EXPLAINED_ROWS = 500
"""More rows hardly narrow the interval, whose width comes from the shuffles."""


def by_kind(setups: Iterable[Setup], n_origins: int, n_shuffles: int) -> pd.DataFrame:
    """The `origins` of each table, for each ``kind`` of model that it has a label for."""
    tables = [
        origins(of_kind, n_origins, n_shuffles).assign(kind=kind)
        for setup in setups
        for kind, of_kind in rules.of_each_kind(setup).items()
        if kind == rules.DETECTOR or setup.periods.data.y is not None
    ]
    return pd.concat(tables, ignore_index=True)


def tested(cuts: pd.DataFrame, blocks: str = SHORT) -> pd.DataFrame:
    """The cuts with one length of blocks whose test could be made."""
    return pick(cuts, blocks=blocks, reason="")


@cached
def origins(setup: Setup, n_origins: int, n_shuffles: int) -> pd.DataFrame:
    """A row for each cut and block length, with the cumulative model's history and the cut's predictors.

    A detector on the whole table with short blocks is the test of the other chapters, with `n_shuffles`. Every
    other one has 19.
    """
    shares = np.linspace(FIRST_SHARE, 1, n_origins).round(4).tolist()
    whole = None
    if setup.learner.is_detector:
        whole = shuffles.history(setup, n_shuffles, models=[CUMULATIVE])[CUMULATIVE]
    tasks = [(replace(setup), share, whole if share == 1 else None) for share in shares]
    return pd.DataFrame(row for rows in parallel.run(_origin, tasks) for row in rows)


def rows_needed(periods: Periods, share: float = FIRST_SHARE) -> int:
    """How many rows a table needs for the windows of its first `share` to be long enough."""
    return ceil(round(FEWEST_IN_WINDOW * len(periods.windows) / (1 - _train_share(periods)) / share, 6))


def ending_at(periods: Periods, n_rows: int, most_rows: int = MOST_FITTED) -> Periods:
    """The first `n_rows`, thinned evenly to `most_rows`, and cut in the same proportions.

    They are preprocessed afresh, so that no later row has a say in a median or in a level's frequency.
    """
    rows = periods.rows.take(evenly(np.arange(n_rows), most_rows))
    data = catalog.load(rows.table, keep=periods.features, categories=periods.categories)
    data = replace(data, y=pd.Series(rows.y), numeric_label=periods.numeric_label, leaks=periods.data.leaks)
    return split(data, train=_train_share(periods), windows=len(periods.windows), categories=True)


def _train_share(periods: Periods) -> float:
    return round(len(periods.train) / len(periods.rows), 2)


def _origin(setup: Setup, share: float, whole: History | None) -> list[dict[str, Any]]:
    periods = setup.periods
    n_rows = round(share * len(periods.rows))
    try:
        cut = cut_at(setup, share)
    except InputError as error:
        histories = dict.fromkeys(BLOCKS, History.not_made(str(error).rstrip(".")))
        measures = dict.fromkeys(predictors.SIGNALS, np.nan)
    else:
        histories = {
            length: whole if whole and length == SHORT else history_of(cut, n_blocks)
            for length, n_blocks in BLOCKS.items()
        }
        measures = predictors.measure(cut)
    time = periods.data.time
    about = {
        "dataset": setup.name,
        "simulated": periods.data.simulated,
        "share": share,
        "end": f"{time.iloc[n_rows - 1]:%Y-%m-%d}" if time is not None and time.dtype.kind == "M" else "",
    }
    return [
        about | {"blocks": length} | shuffles.history_row(history) | measures
        for length, history in histories.items()
    ]


def cut_at(setup: Setup, share: float) -> Setup:
    """The setup on the first `share` of its rows, with a seed of its own."""
    periods = setup.periods
    n_rows = round(share * len(periods.rows))
    if len(periods.rows) < rows_needed(periods, share):
        raise InputError(
            f"an end date at {share:.0%} needs a table of {rows_needed(periods, share):,} rows, and this one has "
            f"{len(periods.rows):,}"
        )
    seed = int(setup.rng("origin", n_rows).integers(2**31))
    cut = replace(setup, periods=ending_at(periods, n_rows, _most_rows(setup)), seed=seed, k=None)
    if not cut.can_learn(cut.training):
        raise InputError(cut.label(cut.periods.train.y).too_few(FEWEST_OF_A_CLASS))
    return cut


def _most_rows(setup: Setup) -> int:
    """A model of the label is dear to fit, so it gets few rows, unless that would leave it few of a rare class."""
    if setup.learner.is_detector:
        return MOST_FITTED
    y = setup.periods.rows.y
    rarer_share = max(setup.label(y).fewest, 1) / len(y)
    return int(np.clip(RARER_CLASS_ROWS / rarer_share, LABELLED_ROWS, MOST_FITTED))


def history_of(cut: Setup, n_blocks: int = BLOCKS_IN_WINDOW) -> History:
    """The cumulative model's shuffled history."""
    return shuffles.last_window_history(
        cut, CUMULATIVE, n_shuffles=FEWEST_SHUFFLES, n_blocks=n_blocks, most_explained=EXPLAINED_ROWS
    )
