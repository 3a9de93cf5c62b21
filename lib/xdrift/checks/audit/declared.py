"""What the user declares in small tables: names and groups of features, and changes that are accepted."""

from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.checks.audit.wording import capitalised, quoted, visible
from xdrift.columns import as_frame, is_frame, plain_name
from xdrift.data.options import Options
from xdrift.data.sources import cells_of
from xdrift.data.times import local_clock, moment
from xdrift.errors import InputError, unknown

OF_FEATURES = ("feature", "name", "group", "calendar")
YES = ("true", "yes", "1", "1.0", "x")
NO = ("false", "no", "0", "0.0", "")
OF_ACCEPTANCES = ("finding", "column", "segment", "size", "until", "why")


class Features:
    """The model's features in order. `known` are the tables' columns, which a description may also list."""

    def __init__(self, columns: list[Any], description: Any, known: Iterable[Any]) -> None:
        self.columns = pd.Index(columns)
        spelt = list(map(str, columns))
        table = _small_table(description, "the table of features", OF_FEATURES).set_index("feature")
        for feature in table.index[table.index.duplicated()]:
            raise InputError(f"The table of features lists {feature!r} twice. Keep one of its rows.")
        for feature in table.index.difference([*spelt, *map(str, known)], sort=False):
            raise InputError(f"In the table of features: {unknown('column', feature, spelt)}")
        self._names = table["name"].to_dict()
        self._groups = table["group"].to_dict()
        self.calendar = np.array(list(map(_flag, table["calendar"].reindex(spelt, fill_value=""))), bool)
        self.reason_of, self.reasons = self.grouped(columns)

    def __len__(self) -> int:
        return len(self.columns)

    def grouped(self, columns: Iterable[Any]) -> tuple[np.ndarray, pd.Index]:
        """For each of `columns` the number of its reason, and the reasons: its group, or else itself."""
        return pd.factorize(pd.Index([self._groups.get(str(each)) or each for each in columns]))

    def name(self, column: Any) -> str:
        """What the page calls a column."""
        return visible(self._names.get(str(column)) or column)

    def quoted(self, column: Any) -> str:
        """A column inside a sentence."""
        return quoted(self.name(column))

    def listed(self, columns: Iterable[Any], most: int = 3) -> str:
        """Several columns inside a sentence."""
        return text.listed(map(self.quoted, columns), most)


def _small_table(given: Any, what: str, headings: Sequence[str], allowed: Sequence[str] = ()) -> pd.DataFrame:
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
    if word.casefold() not in YES + NO:
        raise InputError(
            f"In the table of features, calendar is {word!r}. Write yes or no, or leave it empty."
        )
    return word.casefold() in YES


def identity(finding: str, column: Any, segment: str) -> str:
    """An incident's ``id``.

    >>> identity("breaks", "income", ""), identity("segments_decline", None, "broker = web")
    ('breaks/income', 'segments_decline//broker = web')
    """
    return f"{finding}/{'' if column is None else column}/{segment}".rstrip("/")


class Acceptance(NamedTuple):
    """`size` is infinite if none was given. It `has_expired` once the current rows run past the day `until`."""

    id: str
    size: float
    until: pd.Timestamp
    why: str
    has_expired: bool

    def objection(self, size: float) -> str:
        """A sentence on why it does not hold for an incident of this size. It is empty if it does."""
        if self.has_expired:
            return f"It was accepted only until {moment(self.until)}."
        return f"It has outgrown the accepted size of {self.size:g}." if size > self.size else ""


class Acceptances:
    """A user's table of them. It may have the `other_headings` too, so that rows of ``incidents`` can be copied."""

    def __init__(
        self, given: Any, time: pd.Series | None, findings: Collection[str], other_headings: list[str]
    ) -> None:
        has_dates = time is not None and time.dtype.kind == "M"
        today = (local_clock(time).iloc[-1] if has_dates else pd.Timestamp.now()).normalize()
        self.all: list[Acceptance] = []
        for row in _small_table(
            given, "the table of acceptances", OF_ACCEPTANCES, other_headings
        ).itertuples():
            if row.finding not in findings:
                raise InputError(f"In the table of acceptances: {unknown('finding', row.finding, findings)}")
            name = identity(row.finding, row.column, row.segment)
            until = pd.to_datetime(row.until[:10], format="%Y-%m-%d", errors="coerce")
            size = pd.to_numeric(row.size or np.inf, errors="coerce")
            if pd.isna(until):
                raise InputError(f"{name} is accepted until {row.until!r}. Give a date, such as 2025-06-30.")
            if not size >= 0:
                raise InputError(
                    f"{name} is accepted up to the size {row.size!r}. Give a number of 0 or more."
                )
            self.all.append(Acceptance(name, float(size), until, row.why, until < today))

    def of(self, incident_id: str) -> Acceptance | None:
        """An incident's own. One that was renewed is listed twice, and the later date counts."""
        own = [each for each in self.all if plain_name(each.id) == plain_name(incident_id)]
        return max(own, key=lambda each: each.until, default=None)

    def unmatched(self, incident_ids: Collection[str]) -> list[str]:
        """A warning for each that is about none of these incidents."""
        known = set(map(plain_name, incident_ids))
        return [
            f"The acceptance of {each.id} matches no incident. Correct it, or take it out."
            for each in self.all
            if plain_name(each.id) not in known
        ]
