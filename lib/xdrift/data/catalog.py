"""The built-in datasets, and the one function that loads them or a user's own table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
import pooch

from xdrift.data import bipolar, flights, ieee_cis, layout, rocket_league, servers, transactions
from xdrift.data.dataset import Dataset
from xdrift.data.files import read_cells
from xdrift.data.options import Options
from xdrift.data.table import from_cells
from xdrift.errors import InputError, unknown


@dataclass(frozen=True)
class Real:
    """A dataset that `read` makes from the paths that `files` finds or fetches."""

    files: Callable[[], list[Path]]
    read: Callable[..., Dataset]


REAL = {
    "flights": Real(flights.files, flights.flights),
    "servers": Real(servers.files, servers.servers),
    "ieee-cis": Real(ieee_cis.files, ieee_cis.ieee_cis),
    "rocket-league": Real(rocket_league.files, rocket_league.rocket_league),
}
OPTIONAL = {"ieee-cis"}
"""Datasets that the book uses if they are at hand, and does not miss otherwise."""
SIMULATED: dict[str, Callable[[int, int], Dataset]] = {
    "transactions": transactions.transactions,
    "bipolar": lambda n_rows, seed: bipolar.bipolar(seed),
}


def is_built_in(source: object) -> bool:
    """Whether `source` names a built-in dataset."""
    return isinstance(source, str) and (source in REAL or source in SIMULATED)


def files_of(source: str | PathLike[str]) -> list[Path]:
    """The files behind a dataset's name or path, downloaded if need be."""
    if is_built_in(source):
        return REAL[str(source)].files() if source in REAL else []
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if not path.suffix and len(path.parts) == 1 and not path.exists():
        raise unknown("dataset or file", str(source), [*REAL, *SIMULATED])
    raise InputError(f"There is no file {str(source)!r}. Give the path of a CSV, TSV, Parquet or Excel file.")


def checksums(source: str | PathLike[str]) -> dict[str, str]:
    """The SHA-256 of each file behind a dataset."""
    return {path.name: pooch.file_hash(path) for path in files_of(source)}


def load(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    time: str | None = None,
    label: str | None = None,
    positive: object = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    n_rows: int = 50_000,
    seed: int = 42,
) -> Dataset:
    """Read a built-in dataset, a file or a DataFrame, and put its rows in time order.

    Nothing is left out silently: see ``dropped`` and ``notes`` on the result.

    Parameters
    ----------
    source : str, path or DataFrame
        A built-in name, or a CSV or TSV (also .gz, .bz2, .xz or .zip), Parquet or Excel file.
    time : str, optional
        A column of dates or numbers. Without it, row order stands for time.
    label : str, optional
        A column with two classes. Blanks are unlabelled rows.
    positive : optional
        The positive class, unless the values are 1 and 0, true and false, or yes and no.
    keep, drop : list of str
        Columns to use even though they look like identifiers, and columns to leave out.
    date_format : str, optional
        A ``strftime`` format, needed when day and month cannot be told apart.
    decimal : "." or ",", optional
        Needed when no number in the file shows which is the decimal mark.
    encoding : str, optional
        Needed for text other than UTF-8, UTF-16 and Windows-1252.
    sheet : str, optional
        The sheet of a workbook; the largest by default.
    n_rows, seed : int
        The size and seed of a simulated dataset.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import pandas as pd, xdrift as xd
    >>> table = pd.DataFrame({"day": ["2024-03-02", "2024-03-01"], "cost": [5, 7], "shop": ["a", "b"]})
    >>> data = xd.load(table, time="day")
    >>> data.X["cost"].tolist(), data.dropped
    ([7.0, 5.0], {'shop': 'not numeric'})
    """
    keep, drop = ((names,) if isinstance(names, str) else tuple(names) for names in (keep, drop))
    options = Options(time, label, positive, keep, drop, date_format, decimal, encoding, sheet)
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is {decimal!r}; it must be '.' or ','.")
    if positive is not None and label is None:
        raise InputError("A positive class was given without a label column. Name one with --label.")
    if isinstance(source, pd.DataFrame):
        return from_cells("your table", layout.numbered(source), options, decimal or ".", [])
    if is_built_in(source):
        if given := [name for name, value in vars(options).items() if value not in (None, ())]:
            raise InputError(f"{source} is built in and takes no {given[0]!r} option. Leave it out.")
        if source in REAL:
            return REAL[str(source)].read(*files_of(source))
        return SIMULATED[str(source)](n_rows, seed)
    (path,), notes = files_of(source), list[str]()
    cells, decimal = read_cells(path, options, notes)
    return from_cells(path.name, cells, options, decimal, notes)
