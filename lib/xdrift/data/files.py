"""A file's bytes as a frame of cells, indexed by the row numbers that its owner sees.

In a text file, a column that starts with plain numbers is parsed as numbers. Any other stays as it is written,
so that 007 keeps its zeros and NA is a word until the reader knows what the column holds.
"""

import bz2
import csv
import gzip
import hashlib
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress, groupby, islice, zip_longest
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet
from python_calamine import CalamineError

from xdrift.columns import has
from xdrift.data import layout, limits
from xdrift.data.cells import BLANKS, Caution, decimal_mark, digits_of, doubtful
from xdrift.data.options import Options
from xdrift.errors import InputError, some, unknown

HEAD_LINES = 2000
PARQUET = {".parquet", ".pq"}
EXCEL = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PACKED = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zip": zipfile}
PARQUET_START = b"PAR1"
THREADS_FROM = 2**20
"""Bytes. A smaller Parquet file is read sooner than threads are woken."""

Parsed = tuple[str, pd.DataFrame, str | None]
"""The name of a file, the cells of it and of any like it, and their decimal mark unless that is in doubt."""

_DAMAGE = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    csv.Error,
    CalamineError,
    pa.ArrowInvalid,
    pa.ArrowNotImplementedError,
)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TEXTS = {pa.string(), pa.large_string(), pa.binary(), pa.large_binary()}
_PLAIN_NUMBER = re.compile(r"\s*(?!0\d)[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class File:
    """A file's bytes. It is read once, so that what is parsed and what is checksummed cannot differ."""

    name: str
    raw: bytes = field(repr=False)

    @classmethod
    def of(cls, path: Path, name: str) -> "File":
        if path.suffix.lower() in {".pkl", ".pickle"}:
            raise InputError(f"{name} is a pickle, which can run code when read. Save it as Parquet or CSV.")
        is_packed = path.suffix.lower() in {*PARQUET, *EXCEL, *PACKED}
        with _reading(name):
            limits.check_bytes(name, path.stat().st_size, 1 if is_packed else limits.COPIES_OF_TEXT)
            raw = path.read_bytes()
        if not raw:
            raise InputError(f"{name} is empty. Export the table again.")
        return cls(name, raw)

    @cached_property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def is_parquet(self) -> bool:
        return self.suffix in PARQUET or self.raw[:4] == self.raw[-4:] == PARQUET_START

    @cached_property
    def partition(self) -> dict[str, str | None]:
        """The columns that folders such as ``month=3`` give to its rows."""
        steps = (unquote(step).partition("=") for step in self.name.split("/")[:-1] if "=" in step)
        return {key: None if value == _NO_PARTITION else value for key, _, value in steps}

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.raw).hexdigest()

    @cached_property
    def parquet(self) -> Any:
        """What a Parquet file says of itself, as ``pyarrow.parquet.FileMetaData``."""
        with _reading(self.name):
            return parquet.read_metadata(pa.BufferReader(self.raw))

    def cells(
        self, options: Options, as_text: Collection[Any], notes: list[str]
    ) -> tuple[pd.DataFrame, str | None]:
        """A text file or a sheet, and its decimal mark unless that is in doubt. Columns `as_text` stay as written."""
        with _reading(self.name):
            if self.suffix in EXCEL:
                return self._sheet_cells(options, notes), options.decimal
            return self._text_cells(options, as_text, notes)

    def arrow_table(self) -> tuple[pa.Table, pa.Schema]:
        """A Parquet file with each repeated text held once, as it is stored; and the types that it should have."""
        groups = map(self.parquet.row_group, range(self.parquet.num_row_groups))
        chunks = [group.column(j) for group in groups for j in range(group.num_columns)]
        limits.check_bytes(self.name, sum(chunk.total_uncompressed_size for chunk in chunks), 2)
        limits.check_bytes(self.name, sum(chunk.num_values for chunk in chunks), 8)  # a list has many a cell
        # In nanoseconds, which is the default, the year 9999 of an old writer would wrap round to 1816.
        opened = partial(
            parquet.ParquetFile,
            pa.BufferReader(self.raw),
            metadata=self.parquet,
            coerce_int96_timestamp_unit="us",
        )
        with _reading(self.name):
            schema = opened().schema_arrow
            texts = {name for name, kind in zip(schema.names, schema.types) if kind in _TEXTS}
            unpacked = {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
            is_large = len(self.raw) > THREADS_FROM
            return opened(read_dictionary=texts - unpacked).read(use_threads=is_large), schema

    def _sheet_cells(self, options: Options, notes: list[str]) -> pd.DataFrame:
        limits.check_workbook(self.name, self.raw)
        how = {"header": None, "dtype": object, "na_values": [""], "keep_default_na": False}
        sheets = pd.read_excel(io.BytesIO(self.raw), None, engine="calamine", **how)
        sheet = options.sheet or max(sheets, key=lambda each: sheets[each].size)
        if sheet not in sheets:
            raise unknown("sheet", sheet, sheets)
        if others := [each for each in sheets if each != sheet]:
            notes.append(
                f"Read the sheet {sheet!r}, and not {some(map(repr, others))}; --sheet picks another."
            )
        head = sheets[sheet].head(layout.HEAD_ROWS).fillna("").map(str).to_numpy().tolist()
        names, skipped = layout.find_header(head, f"{self.name}, sheet {sheet!r},", options, notes)
        cells = sheets[sheet].iloc[skipped:]
        return layout.without_footer(cells.set_axis(cells.index + 1), names, notes).infer_objects()

    def _text_cells(
        self, options: Options, as_text: Collection[Any], notes: list[str]
    ) -> tuple[pd.DataFrame, str | None]:
        text = self._text(options.encoding, notes).rstrip(b"\r\n")
        lines = list(islice(_lines(text), HEAD_LINES))
        limits.check_size(self.name, 1, layout.fewest_columns(lines, options.separator))
        csv.field_size_limit(2**31 - 1)  # by default, a long remark would be an error
        separator = options.separator or layout.find_separator(lines, options)
        head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        names, skipped = layout.find_header(head, self.name, options, notes)
        body = head[skipped:]
        n_lines = max(text.count(b"\n"), text.count(b"\r")) + 1
        limits.check_size(self.name, n_lines - skipped, len(names))

        # Where the decimal mark is in doubt, every cell stays text until its whole column has been seen.
        decimal = _decimal_mark(body[:200], separator, options, notes)
        places = range(len(names))
        columns = zip(places, zip_longest(*body, fillvalue=""))
        numeric = {
            j for j, cells in columns if decimal and _are_numbers(cells) and not has(as_text, names[j])
        }
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                parsed = pd.read_csv(
                    io.BytesIO(text),
                    sep=separator,
                    header=None,
                    names=places,
                    skiprows=skipped,
                    skip_blank_lines=False,
                    skipinitialspace=layout.is_padded(lines[skipped - 1 :], separator),
                    decimal=decimal or ".",
                    dtype={j: str for j in places if j not in numeric},
                    na_values={j: BLANKS if j in numeric else [""] for j in places},
                    keep_default_na=False,
                )
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("error: ")[2].strip()
            raise InputError(
                f"{self.name} has a broken row: {cause}. Check its quotes, or give --separator."
            ) from None
        parsed.index += skipped + 1
        # A blank line and a row of gaps are parsed alike, so those rows are looked at again.
        is_empty = parsed.isna().to_numpy().all(axis=1)
        records = islice(csv.reader(_lines(text), delimiter=separator), skipped, None)
        empty = dict(zip(parsed.index[is_empty], compress(records, is_empty)))
        blank_lines = [number for number, row in empty.items() if not row and len(names) > 1]
        written = [number for number, row in empty.items() if "".join(row).strip()]
        cells = layout.without_footer(
            parsed.drop(blank_lines) if blank_lines else parsed, names, notes, written
        )
        if len(cells) and cells.index[-1] == parsed.index[-1]:
            layout.check_last_row(self.name, text, separator, body[:-1], cells.index[-1])
        return cells, decimal

    def _text(self, encoding: str | None, notes: list[str]) -> bytes:
        """The file's text, unpacked and in UTF-8."""
        from bs4 import UnicodeDammit

        raw = self._unpacked() if self.suffix in PACKED else self.raw
        if encoding:
            try:
                return raw.decode(encoding).removeprefix("\ufeff").encode()
            except (LookupError, UnicodeError) as error:
                raise InputError(
                    f"{self.name} cannot be read as {encoding}: {error}. Correct --encoding."
                ) from None
        decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
        if decoded.unicode_markup is None or "\0" in decoded.unicode_markup:
            raise InputError(
                f"{self.name} holds zero bytes, or is not text in UTF-8, UTF-16 or Windows-1252. Name its "
                "encoding with --encoding, or export it again as CSV."
            )
        if raw and not str(decoded.original_encoding).startswith("utf"):
            notes.append(
                Caution(
                    f"The text was read as {decoded.original_encoding}. If names look wrong, give --encoding."
                )
            )
        return decoded.unicode_markup.encode()

    def _unpacked(self) -> bytes:
        """Unpack piece by piece, so that memory follows the text and too much of it is refused early."""
        text = io.BytesIO()
        packed = io.BytesIO(self.raw)
        opened = self._only_member if self.suffix == ".zip" else PACKED[self.suffix].open
        with opened(packed) as stream:
            while piece := stream.read(2**22):
                limits.check_bytes(self.name, text.tell() + len(piece))
                text.write(piece)
        return text.getvalue()

    def _only_member(self, packed: IO[bytes]) -> IO[bytes]:
        archive = zipfile.ZipFile(packed)
        members = [name for name in archive.namelist() if not re.match("__MACOSX|.*/$", name)]
        if len(members) != 1:
            raise InputError(
                f"{self.name} holds {len(members)} files. Unpack it, and name the table to read."
            )
        limits.check_bytes(self.name, archive.getinfo(members[0]).file_size)
        try:
            return archive.open(members[0])
        except RuntimeError:  # a password, or a method of compression that Python lacks
            raise InputError(f"{self.name} is locked or packed in an unusual way. Unpack it first.") from None


def parquet_cells(name: str, files: list[File]) -> Iterator[Parsed]:
    """Each run of Parquet files with the same columns, as one frame. A conversion costs as much as many rows."""
    about = [file.parquet for file in files]
    limits.check_size(name, sum(each.num_rows for each in about), max(each.num_columns for each in about))
    for _, alike in groupby(((file, *file.arrow_table()) for file in files), lambda part: _layout(*part)):
        run, tables, schemas = zip(*alike)
        table = pa.concat_tables(tables)
        text_bytes = sum(
            compute.sum(compute.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
            for column, kind in zip(table.columns, schemas[0].types)
            if column.type != kind
            for chunk in column.chunks
        )
        limits.check_bytes(run[0].name, text_bytes, 2)  # as it will be when it is spelt out in each row
        with _reading(run[0].name):
            frame = table.cast(schemas[0]).to_pandas()
        yield run[0].name, frame, "."


def _layout(file: File, table: pa.Table, schema: pa.Schema) -> tuple[Any, ...]:
    """What two Parquet files must share to be converted together. An index that is stored as a range would be lost."""
    about = schema.pandas_metadata or {}
    has_named_range = any(isinstance(each, dict) and each["name"] for each in about.get("index_columns", ()))
    stands_alone = id(file) if has_named_range else None
    return table.schema, schema, about.get("columns"), stands_alone


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise unreadable(name, error) from None


def unreadable(name: object, error: Exception) -> InputError:
    """The one message for a file or folder that cannot be opened or parsed."""
    cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
    return InputError(
        f"{name} cannot be read: {cause}. Check that it is a whole CSV, TSV, Parquet or Excel file with the "
        "matching ending, or a folder of those, or export it again."
    )


def _lines(text: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")


def _are_numbers(cells: Collection[str]) -> bool:
    return all(map(_PLAIN_NUMBER.fullmatch, set(cells).difference(BLANKS)))


def _decimal_mark(rows: list[list[str]], separator: str, options: Options, notes: list[str]) -> str | None:
    digits = digits_of({cell: None for row in rows for cell in row})
    decimal = options.decimal or decimal_mark(digits)
    if decimal or separator == ";":
        return decimal
    if doubtful(digits):
        notes.append(
            Caution(
                "In numbers such as 1.234 or 1,234, the decimal mark was taken to be a point. If not, give --decimal ,"
            )
        )
    return "."
