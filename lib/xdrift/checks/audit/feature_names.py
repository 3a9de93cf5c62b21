"""What the user says about the features: readable names, groups that count as one reason, and calendar columns."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.checks.audit.wording import capitalised, quoted, visible
from xdrift.columns import as_frame, is_frame
from xdrift.data.options import Options
from xdrift.data.sources import cells_of
from xdrift.errors import InputError, unknown

HEADINGS = ("feature", "name", "group", "calendar")
FLAGS = dict.fromkeys(["true", "yes", "1", "1.0", "x"], True) | dict.fromkeys(
    ["false", "no", "0", "0.0", ""], False
)


class Features:
    """The model's features in order. `known` are the tables' columns, which a description may also list."""

    def __init__(self, columns: Iterable[Any], description: Any = None, known: Iterable[Any] = ()) -> None:
        self.columns = pd.Index(list(columns))
        spelt = [str(column) for column in self.columns]
        table = small_table(description, "the table of features", HEADINGS).set_index("feature")
        for feature in table.index[table.index.duplicated()]:
            raise InputError(f"The table of features lists {feature!r} twice. Keep one of its rows.")
        allowed = {*spelt, *map(str, known)}
        for feature in table.index:
            if feature not in allowed:
                raise InputError(f"In the table of features: {unknown('column', feature, spelt)}")
        self._names = table["name"][table["name"] != ""].to_dict()
        self._description = table
        described = table.reindex(spelt, fill_value="")
        self.calendar = np.array([_flag(word) for word in described["calendar"]], bool)
        self.reason_of, self.reasons = self.grouped(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def grouped(self, columns: Iterable[Any]) -> tuple[np.ndarray, pd.Index]:
        """For each of `columns` the number of its reason, and the reasons: its group, or else itself."""
        groups = self._description["group"].to_dict()
        reason_of, reasons = pd.factorize(pd.Index([groups.get(str(each)) or each for each in columns]))
        return reason_of, reasons

    def name(self, column: Any) -> str:
        """What the page calls a column."""
        return visible(self._names.get(str(column), column))

    def quoted(self, column: Any) -> str:
        """A column inside a sentence."""
        return quoted(self.name(column))

    def listed(self, columns: Iterable[Any], most: int = 3) -> str:
        """Several columns inside a sentence."""
        return text.listed(map(self.quoted, columns), most)


def small_table(given: Any, what: str, headings: Sequence[str], allowed: Sequence[str] = ()) -> pd.DataFrame:
    """A table of settings, or its file, as text under all its `headings`. Rows without the first one are left out.

    It may have the columns in `allowed` too.
    """
    if given is None:
        table = pd.DataFrame(columns=headings)
    elif isinstance(given, str | PathLike):
        table = cells_of(given, Options(), what, headings).table
    elif is_frame(given):
        table = as_frame(given, what=what)
    else:
        raise InputError(f"Give {what} as a DataFrame or a CSV file, with a column called {headings[0]}.")
    table = table.rename(columns=lambda heading: str(heading).strip().casefold())
    for heading in table.columns.difference([*headings, *allowed]):
        raise InputError(f"In {what}: {unknown('heading', heading, headings)}")
    if headings[0] not in table or not table.columns.is_unique:
        raise InputError(
            f"{capitalised(what)} needs a column called {headings[0]}, and each heading only once."
        )
    table = table.reindex(columns=headings).astype(object)
    table = table.map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
    return table[table[headings[0]] != ""]


def _flag(word: str) -> bool:
    if word.casefold() not in FLAGS:
        raise InputError(
            f"In the table of features, calendar is {word!r}. Write yes or no, or leave it empty."
        )
    return FLAGS[word.casefold()]
