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
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import pandas as pd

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

_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, csv.Error)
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
        try:
            is_packed = path.suffix.lower() in {*PARQUET, *EXCEL, *PACKED}
            limits.check_bytes(name, path.stat().st_size, 1 if is_packed else limits.COPIES_OF_TEXT)
            return cls(name, path.read_bytes())
        except OSError as error:
            raise unreadable(name, error) from None

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def is_parquet(self) -> bool:
        return self.suffix in PARQUET or self.raw[:4] == self.raw[-4:] == PARQUET_START

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.raw).hexdigest()

    def parquet_shape(self) -> tuple[int, int]:
        """The rows and columns that a Parquet file says it has."""
        about = self._parquet().metadata
        return about.num_rows, about.num_columns

    def cells(
        self, options: Options, as_text: Collection[Any], notes: list[str]
    ) -> tuple[pd.DataFrame, str | None]:
        """The table, and its decimal mark unless that is in doubt. The columns `as_text` stay as they are written."""
        if not self.raw:
            raise InputError(f"{self.name} is empty. Export the table again.")
        try:
            if self.is_parquet:
                return self._parquet_cells(), options.decimal or "."
            if self.suffix in EXCEL:
                return self._sheet_cells(options, notes), options.decimal
            return self._text_cells(options, as_text, notes)
        except _DAMAGE as error:
            raise unreadable(self.name, error) from None

    def _parquet(self, **how: Any) -> Any:
        from pyarrow import ArrowInvalid, parquet

        try:
            # In nanoseconds, which is the default, the year 9999 of an old writer would wrap round to 1816.
            return parquet.ParquetFile(io.BytesIO(self.raw), coerce_int96_timestamp_unit="us", **how)
        except (ArrowInvalid, OSError) as error:
            raise unreadable(self.name, error) from None

    def _parquet_cells(self) -> pd.DataFrame:
        """Its size is checked as it will be in memory, before that memory is taken."""
        import pyarrow as pa
        from pyarrow import compute

        file = self._parquet()
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = [group.column(j) for group in groups for j in range(group.num_columns)]
        limits.check_bytes(self.name, sum(chunk.total_uncompressed_size for chunk in chunks), 2)
        limits.check_bytes(
            self.name, sum(chunk.num_values for chunk in chunks), 8
        )  # a list has many values a cell

        # A file stores a repeated text once. It is read so, to see how long it would be when spelt out in each row.
        unpacked = {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
        texts = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
        packed = [each.name for each in file.schema_arrow if each.type in texts and each.name not in unpacked]
        try:
            table = self._parquet(read_dictionary=packed).read()
            text_bytes = sum(
                compute.sum(compute.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
                for name in packed
                for chunk in table[name].chunks
            )
            limits.check_bytes(self.name, text_bytes, 2)
            return table.cast(file.schema_arrow).to_pandas()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise unreadable(self.name, error) from None

    def _sheet_cells(self, options: Options, notes: list[str]) -> pd.DataFrame:
        from python_calamine import CalamineError

        limits.check_workbook(self.name, self.raw)
        try:
            how = {"header": None, "dtype": object, "na_values": [""], "keep_default_na": False}
            sheets = pd.read_excel(io.BytesIO(self.raw), None, engine="calamine", **how)
        except CalamineError as error:
            raise unreadable(self.name, error) from None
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
        columns = zip(names, zip_longest(*body, fillvalue=""))
        has_numbers = [
            bool(decimal) and _are_numbers(cells) and not has(as_text, name) for name, cells in columns
        ]
        is_number = dict(enumerate(has_numbers + [False] * (len(names) - len(has_numbers))))
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                parsed = pd.read_csv(
                    io.BytesIO(text),
                    sep=separator,
                    header=None,
                    names=range(len(names)),
                    skiprows=skipped,
                    skip_blank_lines=False,
                    skipinitialspace=layout.is_padded(lines[skipped - 1 :], separator),
                    decimal=decimal or ".",
                    dtype={place: str for place in is_number if not is_number[place]},
                    na_values={place: BLANKS if is_number[place] else [""] for place in is_number},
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
        with (
            self._only_member(packed) if self.suffix == ".zip" else PACKED[self.suffix].open(packed) as stream
        ):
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
