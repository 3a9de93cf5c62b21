"""The tables that a drift test compares, as the reader gives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import numbers
from xdrift.data.dataset import Dataset
from xdrift.data.kinds import in_one_precision
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.errors import InputError


def read_pair(reference: Any, current: Any, options: dict[str, Any]) -> list[pd.DataFrame]:
    """Two tables in time order, with the same columns, types and levels."""
    reader = Reader(Options.of(**options))
    return comparable(reader, [reader.dealt(reference, "reference"), reader.dealt(current, "current")])


def comparable(reader: Reader, datasets: Sequence[Dataset]) -> list[pd.DataFrame]:
    """All the tables that `reader` has read, in one precision."""
    reader.check_names()
    if not all(data.table.size for data in datasets):
        raise InputError("A table has no rows or no columns, so there is nothing to compare.")
    return in_one_precision([data.table for data in datasets])


def are_categories(tables: Sequence[pd.DataFrame]) -> np.ndarray:
    """A flag for each column that has levels. In a table where it is empty, it may be numbers."""
    return np.any(
        [[isinstance(kind, pd.CategoricalDtype) for kind in table.dtypes] for table in tables], axis=0
    )


def numeric(tables: Sequence[pd.DataFrame], columns: np.ndarray) -> list[np.ndarray]:
    """The values of the `columns` that are flagged or numbered, in single precision only if they all are."""
    parts = [table if columns.dtype == bool and columns.all() else table.iloc[:, columns] for table in tables]
    is_single = all((part.dtypes == np.float32).all() for part in parts)
    return [numbers(part, np.float32 if is_single else np.float64) for part in parts]
