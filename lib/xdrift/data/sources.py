"""A user's file, folder, list of files or table in memory, as one frame of cells."""

import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xdrift import columns
from xdrift.data import limits
from xdrift.data.cells import BLANKS, Caution, digits_of, read_levels, read_numbers
from xdrift.data.files import EXCEL, PACKED, PARQUET, PARQUET_START, File, Parsed, parquet_cells, unreadable
from xdrift.data.kinds import in_one_precision
from xdrift.data.options import Options
from xdrift.errors import InputError, some

_TABLE_ENDINGS = {".csv", ".tsv", *PARQUET, *EXCEL, *PACKED}
_KEEPS_OLD_FILES = {"Delta": "_delta_log", "Iceberg": ".metadata.json", "Hudi": ".hoodie"}


@dataclass(frozen=True)
class Cells:
    """A table as it was given, indexed by the row numbers that messages give.

    A text file or a workbook has no types of its own. `index` has what the owner calls the rows, and
    `from_index` names the columns that were the table's index, as a file's unnamed first column was.
    """

    name: str
    table: pd.DataFrame
    index: pd.Index
    decimal: str | None = "."
    has_types: bool = True
    is_array: bool = False
    from_index: Collection[Any] = ()
    notes: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)

    @property
    def blanks(self) -> list[str]:
        """The words that are gaps, unless they are known levels. A table with types has gaps of its own."""
        return [""] if self.has_types else BLANKS

    def filled(self) -> "Cells":
        """The cells, if there are any rows."""
        if not len(self.table):
            raise InputError(f"{self.name} has a header and no rows. Export the table again.")
        return self

    def among(self, names: Collection[Any]) -> list[Any]:
        """What the table calls those of `names` that it has."""
        distinct = {name: None for name in names if name is not None}
        found = columns.places(distinct, self.table.columns, self.name)
        return [self.table.columns[place] for place in found if place is not None]

    @property
    def has_labels(self) -> bool:
        """Whether the owner gave the rows their `index`. A file's rows and an array's are only numbered."""
        return not (self.checksums or self.is_array)

    def beside(self, values: Any, what: str) -> np.ndarray:
        """Labels or weights in the order of the rows: the column that `values` names, or else those themselves."""
        if isinstance(values, str):
            return self.column(values).to_numpy()
        rows = pd.DataFrame(index=self.index) if self.has_labels else np.empty((len(self.table), 0))
        return columns.row_values(values, rows, what)

    def labels(self, y: Any, what: str) -> pd.Series:
        """`beside`, for one label a row."""
        values = self.beside(y, what)
        if values.size != len(self.table):
            raise InputError(f"{what} has shape {values.shape}. Give one label for each of the table's rows.")
        return pd.Series(values.ravel(), self.table.index, name=y if isinstance(y, str) else what)

    def column(self, name: Any, role: str = "column") -> pd.Series:
        """The column that a user calls `name`."""
        return self.table[columns.find(name, self.table.columns, role)]


@dataclass(frozen=True)
class Files:
    """The files behind a path or a list of paths, each read once, in the order of their rows; and those left out."""

    name: str
    parts: list[File]
    left_out: list[str]

    @classmethod
    def of(cls, source: Any) -> "Files":
        sources = source if isinstance(source, list | tuple) else [source]
        left_out: list[str] = []
        paths = [locate(each) for each in sources]
        found = []
        for path in paths:
            found += _parts(path, left_out) if path.is_dir() else [(path, path.name)]
        name = os.path.basename(os.path.abspath(paths[0]))
        name += f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        seen: dict[str, str] = {}
        for path, part_name in found:
            if (real := os.path.realpath(path)) in seen:
                raise InputError(f"{name} has one file twice: {seen[real]} and {part_name}. Give it once.")
            seen[real] = part_name
        limits.check_bytes(name, sum(map(os.path.getsize, filter(os.path.exists, seen))), 1)
        return cls(name, [File.of(*each) for each in found], left_out)

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file. Several are numbered, since two folders may use the same names."""
        if len(self.parts) == 1:
            return {self.parts[0].name: self.parts[0].checksum}
        return {f"{number}/{part.name}": part.checksum for number, part in enumerate(self.parts, 1)}

    def cells(self, options: Options, as_text: Collection[Any]) -> Cells:
        """One table from files with the same columns. The rows of several are numbered from 1."""
        first = self.parts[0]
        for part in self.parts:
            if part.is_parquet != first.is_parquet:
                raise InputError(
                    f"Only one of {first.name} and {part.name} is Parquet. Give files of one kind."
                )
            if odd := part.partition.keys() ^ first.partition.keys():
                raise InputError(
                    f"Only one of {first.name} and {part.name} lies in a folder {min(odd)}=…, so they have "
                    "different columns. Give every file the same ones."
                )
        notes: list[str] = []
        if self.left_out:
            notes.append(Caution(f"Left out {some(self.left_out)}, as hidden or of another kind."))
        read = (
            parquet_cells(self.name, self.parts) if first.is_parquet else self._texts(options, as_text, notes)
        )
        tables: list[pd.DataFrame] = []
        marks = []
        for name, table, decimal in read:
            saved_index = [each for each in table.columns[:1] if str(each).startswith(columns.UNNAMED)]
            table, from_index = _numbered(table) if first.is_parquet else (table, saved_index)
            tables.append(_like(table, name, tables[0], first.name) if tables else table)
            marks.append(options.decimal or decimal)
        settled = set(marks) - {None}
        if len(settled) > 1:
            tables = list(map(_without_marks, tables, marks))
        table = _joined(tables) if len(tables) > 1 else tables[0]
        heights = (
            [part.parquet.num_rows for part in self.parts] if first.is_parquet else list(map(len, tables))
        )
        for key in first.partition:
            values = pd.Series([part.partition[key] for part in self.parts], dtype=object).repeat(heights)
            table[key] = read_levels(table.get(key, values).astype(object)).tolist()
        decimal = settled.pop() if len(settled) == 1 else None
        return Cells(
            self.name, table, table.index, decimal, first.is_parquet, False, from_index, notes, self.checksums
        )

    def _texts(self, options: Options, as_text: Collection[Any], notes: list[str]) -> Iterator[Parsed]:
        n_rows = 0
        for part in self.parts:
            own_notes: list[str] = []
            table, decimal = part.cells(options, as_text, own_notes)
            notes += [
                type(note)(f"{part.name}: {note}") if len(self.parts) > 1 else note for note in own_notes
            ]
            n_rows += len(table)
            limits.check_size(self.name, n_rows, table.shape[1])
            yield part.name, table, decimal


def cells_of(source: Any, options: Options, name: str, as_text: Collection[Any] = ()) -> Cells:
    """The cells of any table. `name` is what messages call one in memory."""
    if isinstance(source, list | tuple) and not source:
        raise InputError(f"The list of files for {name} is empty. Name at least one.")
    if isinstance(source, Cells):
        return source
    if columns.is_path(source):
        source = Files.of(source)
    if isinstance(source, Files):
        return source.cells(options, as_text)
    frame = columns.as_pandas(source, name)
    limits.check_size(name, *frame.shape)
    table, from_index = _numbered(frame)
    return Cells(
        name, table, frame.index, options.decimal or ".", True, not columns.is_frame(source), from_index
    )


def locate(source: str | os.PathLike[str]) -> Path:
    """The file or folder to read for a path: itself, or its copy while it is `pinned`."""
    path = Path(os.environ.get(_pin(source)) or os.path.expanduser(source))
    if not os.path.exists(path):
        raise InputError(
            f"There is no file {str(source)!r}. Give the path of a CSV, TSV, Parquet or Excel file, or of a folder."
        )
    return path


@contextmanager
def pinned(source: str | os.PathLike[str], folder: Path | None = None) -> Iterator[None]:
    """Copy a file or a folder once. Meanwhile this process, and those that it starts, read the copy for that path.

    The copy lies in a temporary folder, inside `folder` if one is given.
    """
    with tempfile.TemporaryDirectory(prefix="xdrift-", dir=folder) as temporary:
        pin = _pin(source)
        os.environ[pin] = _copy(source, Path(temporary).absolute())
        try:
            yield
        finally:
            os.environ.pop(pin, None)


def _pin(source: str | os.PathLike[str]) -> str:
    """The environment variable that holds the path of a source's copy."""
    path = os.path.abspath(os.path.expanduser(source))
    return f"XDRIFT_PINNED_{hashlib.sha256(os.fsencode(path)).hexdigest()}"


def _copy(source: Any, folder: Path) -> str:
    """The path of a copy in `folder`. A file that is left out is there too, but empty, so that it is still named."""
    files = Files.of(source)
    root = folder / files.name if locate(source).is_dir() else folder
    for part in [*files.parts, *(File(name, b"") for name in files.left_out)]:
        (root / part.name).parent.mkdir(parents=True, exist_ok=True)
        (root / part.name).write_bytes(part.raw)
    return str(folder / files.name)


def _parts(folder: Path, left_out: list[str]) -> list[tuple[Path, str]]:
    """The tables in a folder and below it, each with its name from there. Others are added to `left_out`."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    walk = list(os.walk(folder, onerror=refuse, followlinks=True))
    for kind, ending in _KEEPS_OLD_FILES.items():
        if any(name.endswith(ending) for _, folders, files in walk for name in folders + files):
            raise InputError(
                f"{folder.name} is a {kind} table, which keeps old files too. Export it as Parquet."
            )
    names = [Path(root, name).relative_to(folder).as_posix() for root, _, files in walk for name in files]
    # Writers keep their own records, and unfinished work, under names that start with _, ~ or a dot.
    visible = [name for name in names if not re.search(r"(^|/)[_.~]", name)]
    tables = [name for name in visible if _is_table(folder / name)] or visible
    if not tables:
        raise InputError(f"The folder {folder.name} holds no table. Put CSV or Parquet files in it.")
    hidden_tables = [name for name in names if Path(name).suffix.lower() in _TABLE_ENDINGS]
    left_out += sorted({*visible, *hidden_tables}.difference(tables))
    return [(folder / name, name) for name in sorted(tables, key=_by_number)]


def _is_table(path: Path) -> bool:
    """A file that cannot be opened counts, so that it is refused and not passed over."""
    try:
        if path.suffix.lower() in _TABLE_ENDINGS:
            return True
        with path.open("rb") as file:
            return file.read(4) == PARQUET_START
    except OSError:
        return True


def _by_number(name: str) -> list[Any]:
    """A key that sorts month=2 before month=10."""
    return [int(piece) if position % 2 else piece for position, piece in enumerate(re.split(r"(\d+)", name))]


def _numbered(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Any]]:
    """A frame with rows counted from 1, and the columns that its index has become, if that is named or dated."""
    index = frame.index
    is_meaningful = any(index.names) or isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    levels = [i for i, name in enumerate(index.names) if is_meaningful and name not in list(frame.columns)]
    table = frame.reset_index(levels, allow_duplicates=True) if levels else frame.copy(deep=False)
    sparse = columns.of_type(table, lambda dtype: isinstance(dtype, pd.SparseDtype))
    table = columns.with_columns(table, {j: column.sparse.to_dense() for j, column in sparse.items()})
    table.index = pd.RangeIndex(1, len(table) + 1)
    return table, table.columns[: len(levels)].tolist()


def _like(table: pd.DataFrame, name: str, first: pd.DataFrame, first_name: str) -> pd.DataFrame:
    """`table` with the names and the order of the columns of `first`. Neither may lack a column of the other."""
    if not table.columns.equals(first.columns):
        columns.locate(table.columns, first.columns, first_name)
    return columns.as_frame(table, first.columns, what=name)


def _without_marks(table: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """A file's table with numbers for text such as 1.250, which beside another file's mark would be misread."""
    table = table.copy(deep=False)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O" and re.search("[.,]", "".join(digits_of(map(str, column.unique())))):
            values = read_numbers(column, decimal).values
            table.isetitem(place, column.astype(object).mask(values.notna(), values))
    return table


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)] or tables[:1]
    if len({np.float32 in table.dtypes.tolist() for table in filled}) > 1:
        filled = in_one_precision(filled)
    joined = pd.concat(filled, ignore_index=True)
    joined.index += 1
    categories = filled[0].select_dtypes("category").columns  # each file has its own list of levels
    return joined.astype(dict.fromkeys(categories, "category"))
