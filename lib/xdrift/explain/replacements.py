"""What replaces a feature: a user's values, in any form, as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, beside, is_frame


def replacement_table(
    replacement: Any, table: pd.DataFrame, given: Table = None, what: str = "replacement"
) -> pd.DataFrame:
    """One value for each feature, or a table of them, as a table of one row or of a row for each of `table`.

    `table` holds the model's columns of the table that the user has `given`.
    """
    if isinstance(replacement, pd.Series) and replacement.dtype.kind == "f":
        replacement = replacement.to_frame().T
    elif isinstance(replacement, Mapping | pd.Series):
        replacement = pd.DataFrame([dict(replacement)])
    elif not is_frame(replacement) and np.ndim(replacement) == 0:
        replacement = pd.DataFrame([[replacement] * table.shape[1]], columns=table.columns)
    elif not is_frame(replacement) and np.ndim(replacement) == 1:
        row = np.array([list(replacement)], object)  # a level may stand beside numbers
        return beside(row, table, what, given).infer_objects()
    return beside(replacement, table, what, given)
