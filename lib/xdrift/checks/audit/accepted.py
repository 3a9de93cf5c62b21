"""Changes that someone has looked into, and accepted until a date."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit.feature_names import small_table
from xdrift.columns import plain_name
from xdrift.data.times import local_clock, moment
from xdrift.errors import InputError, unknown

HEADINGS = ("finding", "column", "segment", "size", "until", "why")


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

    def holds_for(self, size: float) -> bool:
        return not (self.has_expired or size > self.size)

    def sentence(self, size: float) -> str:
        """What it means for an incident of this size."""
        until = moment(self.until)
        if self.has_expired:
            return f"It was accepted only until {until}."
        if size > self.size:
            return f"It has outgrown the accepted size of {self.size:g}."
        return f"It is accepted until {until}: {self.why.rstrip('.') or 'no reason was given'}."


class Acceptances:
    """A user's table of them. It may have the `other_headings` too, so that rows of ``incidents`` can be copied."""

    def __init__(
        self, given: Any, time: pd.Series | None, findings: Collection[str], other_headings: list[str]
    ) -> None:
        has_dates = time is not None and time.dtype.kind == "M"
        today = (local_clock(time).iloc[-1] if has_dates else pd.Timestamp.now()).normalize()
        self.all: list[Acceptance] = []
        for row in small_table(given, "the table of acceptances", HEADINGS, other_headings).itertuples():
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
