"""Where the training period ends and each window starts."""

import numpy as np
import pandas as pd

from xdrift.data.dataset import Dataset
from xdrift.errors import InputError, unknown

MIN_TRAINING_ROWS, MIN_WINDOW_ROWS, MAX_WINDOWS = 50, 10, 120
CALENDAR = {"hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


def boundaries(data: Dataset, train: float, windows: int | str, notes: list[str]) -> np.ndarray:
    """The first row of the training period and of each window, then the number of rows."""
    if not 0 < train < 1:
        raise InputError(f"The training share is {train}; it must be between 0 and 1, such as 0.6.")
    n = len(data.X)
    cut = int(round(n * train, 6))
    if isinstance(windows, str):
        edges = _by_calendar(data, cut, windows, notes)
    elif 1 <= windows <= MAX_WINDOWS and windows == int(windows):
        edges = cut + np.arange(int(windows) + 1) * (n - cut) // int(windows)
    else:
        raise InputError(f"There cannot be {windows} windows. Ask for 1 to {MAX_WINDOWS}.")
    if edges[0] < MIN_TRAINING_ROWS or np.diff(edges).min() < MIN_WINDOW_ROWS:
        raise InputError(
            f"{data.name} has too few rows: {n:,} give {edges[0]:,} for training and {np.diff(edges).min():,} for "
            f"a window, where at least {MIN_TRAINING_ROWS} and {MIN_WINDOW_ROWS} are needed. Use more rows or "
            "fewer windows."
        )
    return np.r_[0, edges]


def _by_calendar(data: Dataset, cut: int, period: str, notes: list[str]) -> np.ndarray:
    word = {"daily": "day"}.get(period.lower(), period.lower().removesuffix("s").removesuffix("ly"))
    word = {code: name for name, code in CALENDAR.items()}.get(period, word)
    if word not in CALENDAR:
        raise unknown("calendar period", period, CALENDAR)
    if data.time is None or data.time.dtype.kind != "M":
        raise InputError(
            f"Windows of one {word} need dates. Name a date column with --time (and --date-format, if it holds "
            "numbers such as 20240131), or give a number of windows."
        )
    stamps = pd.DatetimeIndex(data.time).tz_localize(None).to_period(CALENDAR[word]).asi8
    starts = np.flatnonzero(np.diff(np.maximum.accumulate(stamps))) + 1
    starts, n = starts[starts >= cut], len(stamps)
    edges: list[int] = []
    for start in starts:
        if n - start >= MIN_WINDOW_ROWS and (not edges or start - edges[-1] >= MIN_WINDOW_ROWS):
            edges.append(int(start))
    if not 1 <= len(edges) <= MAX_WINDOWS:
        raise InputError(
            f"After the training period, {data.name} has {len(edges)} windows of one {word} with at least "
            f"{MIN_WINDOW_ROWS} rows; there must be 1 to {MAX_WINDOWS}. Choose another period or a number."
        )
    notes.append(f"Windows follow the calendar, one a {word}, and the training period ends with a {word}.")
    if joined := len(starts) - len(edges):
        notes.append(
            f"{joined} {word}(s) were joined to a neighbour to give each window {MIN_WINDOW_ROWS} rows."
        )
    return np.array([*edges, n])
