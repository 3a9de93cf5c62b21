"""What a user can say about their own table."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `xdrift.load` that describe a table, which documents them."""

    time: str | None = None
    label: str | None = None
    positive: object = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
