"""The built-in datasets, and the one function that loads them or a user's own table."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from xdrift.data import limits, reader
from xdrift.data.dataset import Dataset
from xdrift.data.options import Options
from xdrift.data.sources import Files
from xdrift.datasets import bipolar, real, transactions
from xdrift.errors import InputError, checked_count, unknown
from xdrift.replacing import checksum

REAL = tuple(real.FACTS)
PANEL = ("flights", "servers", "water", "rain", "turbine", "pump", "bank", "bikes")
"""The real datasets on which every claim is judged."""
SECOND_PANEL = ("electricity", "insects", "cards", "hotel", "houses")
"""Real datasets on which no rule was made, so that they can test one."""
NUMERIC_TARGETS = {name: facts["other_label"] for name, facts in real.FACTS.items() if "other_label" in facts}
"""For a dataset whose label has two classes, the number that ``label=`` can pick instead."""
OPTIONAL = {"ieee-cis"}
"""Datasets that the book uses if they are at hand, and does not miss otherwise."""
SIMULATED: dict[str, Callable[[int, int], Dataset]] = {
    "transactions": transactions.transactions,
    "bipolar": lambda n_rows, seed: bipolar.bipolar(seed),
}


def is_built_in(source: object) -> bool:
    """Whether `source` names a built-in dataset."""
    return isinstance(source, str) and (source in REAL or source in SIMULATED)


def check_name(source: object) -> None:
    """Refuse a bare word that is neither a file nor a built-in dataset."""
    if isinstance(source, str) and not is_built_in(source):
        path = Path(source)
        if not path.suffix and len(path.parts) == 1 and not os.path.exists(path):
            raise unknown("dataset or file", source, [*REAL, *SIMULATED])


def checksums(source: Any) -> dict[str, str]:
    """The SHA-256 of each file behind a dataset's name or path. They are downloaded if need be."""
    check_name(source)
    if not is_built_in(source):
        return Files.of(source).checksums
    paths = real.files(source) if source in REAL else []
    folder = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return {path.relative_to(folder).as_posix(): checksum(path.resolve()) for path in paths}


def load(
    source: Any,
    *,
    time: str | None = None,
    label: str | None = None,
    positive: object = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    date_format: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    n_rows: int = 50_000,
    seed: int = 42,
) -> Dataset:
    """Read a built-in dataset, a file or a table in memory, and put its rows in time order.

    Nothing is left out silently: see ``dropped`` and ``notes`` on the result.

    Parameters
    ----------
    source : str, path, DataFrame or array
        A built-in name, or a CSV or TSV (also .gz, .bz2, .xz or .zip), Parquet or Excel file;
        a folder or a list of such files; or a pandas or Polars table.
    time : str, optional
        A column of dates or numbers. By default the table's one column of dates, or else the order of the rows.
    label : str, optional
        A column with two classes, or a number to predict. Blanks are unlabelled rows.
    positive : optional
        The positive class, unless the values are 1 and 0, true and false, or yes and no.
    keep, drop : list of str
        Columns to use even though they look like identifiers, and columns to leave out.
    categories : list of str
        Columns whose numbers are codes. Text, flags and pandas categories need no mention.
    date_format : str, optional
        A ``strftime`` format, needed when day and month cannot be told apart.
    decimal : "." or ",", optional
        Needed when no number in the file shows which is the decimal mark.
    separator : str, optional
        What stands between the cells of a text file, if it is not found or is none of , ; | and tab.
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
    >>> table = pd.DataFrame({"day": ["2024-03-02", "2024-03-01"], "cost": [5, 7], "shop": ["a", "a"]})
    >>> data = xd.load(table, time="day")
    >>> data.X["cost"].tolist(), data.categories
    ([7.0, 5.0], ['shop'])
    """
    given = locals()
    options = Options(**{option.name: given[option.name] for option in fields(Options)})
    if is_built_in(source):
        return _built_in(source, options.given(), n_rows, seed)
    check_name(source)
    return reader.read(source, options)


def _built_in(name: str, options: dict[str, Any], n_rows: int, seed: int) -> Dataset:
    target = NUMERIC_TARGETS.get(name)
    if target and options.get("label", target) != target:
        raise InputError(
            f"{name} takes only the label {target!r}. Name that one, or none for its two classes."
        )
    if refused := [option for option in options if not (target and option == "label")]:
        raise InputError(f"{name} is built in and takes no {refused[0]!r} option. Leave it out.")
    if name in REAL:
        return real.read(name, **options)
    n_rows = checked_count("n_rows", n_rows, most=limits.MAX_ROWS)
    return SIMULATED[name](n_rows, checked_count("seed", seed, least=0, most=2**64 - 1))
