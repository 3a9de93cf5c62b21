"""A file as a frame of cells, indexed by the row numbers that its owner sees."""

import bz2
import csv
import gzip
import io
import lzma
import warnings
import zipfile
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from xdrift.data import layout, limits
from xdrift.data.numbers import decimal_mark
from xdrift.data.options import Options
from xdrift.errors import InputError, some, unknown

BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
SAMPLE_ROWS = 2000
EXCEL = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_cells(path: Path, options: Options, notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    """The table in a file, and its decimal mark if that is known. Decisions are added to `notes`."""
    suffix = path.suffix.lower()
    if suffix in {".pkl", ".pickle"}:
        raise InputError(f"{path.name} is a pickle, which can run code when read. Save it as Parquet or CSV.")
    try:
        if not path.stat().st_size:
            raise InputError(f"{path.name} is empty. Export the table again.")
        if suffix in {".parquet", ".pq"}:
            return _parquet(path), options.decimal or "."
        if suffix in EXCEL:
            return _excel(path, options, notes), options.decimal
        return _delimited(path, options, notes)
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, csv.Error) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path.name} cannot be read: {str(error).strip().rstrip('.')}. Check that it is a whole CSV, TSV, "
        "Parquet or Excel file with the matching ending, or export it again."
    )


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        about = parquet.read_metadata(path)
        limits.check_size(path.name, about.num_rows, about.num_columns)
        return layout.numbered(pd.read_parquet(path))
    except ArrowException as error:
        raise _unreadable(path, error) from None


def _excel(path: Path, options: Options, notes: list[str]) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, None, engine="calamine", header=None, dtype=object, na_values=BLANKS, keep_default_na=False
        )
    except CalamineError as error:
        raise _unreadable(path, error) from None
    sheet = options.sheet or max(sheets, key=lambda name: sheets[name].size)
    if sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    cells = sheets[sheet]
    if others := [name for name in sheets if name != sheet]:
        notes.append(f"Read the sheet {sheet!r}, and not {some(map(repr, others))}; --sheet picks another.")
    head = cells.head(layout.HEAD_ROWS).fillna("").map(str).to_numpy().tolist()
    names, skipped = layout.find_header(head, f"{path.name}, sheet {sheet!r},", options, notes)
    body = cells.iloc[skipped:].set_axis(names, axis="columns").infer_objects()
    return layout.without_footer(body.set_axis(body.index + 1), notes)


def _delimited(path: Path, options: Options, notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    import clevercsv

    text = _text(path, options.encoding, notes)
    with io.TextIOWrapper(io.BytesIO(text), encoding="utf-8") as stream:
        lines = list(islice(stream, SAMPLE_ROWS))
    # The end of the sample is past any title, and a few lines of a very wide table are enough.
    filled = [line for line in lines if line.strip()]
    sample = "".join(filled[-max(3, min(50, 20_000 * len(filled) // (len("".join(filled)) + 1))) :])
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
    separator = (dialect and dialect.delimiter) or ","
    head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    names, skipped = layout.find_header(head, path.name, options, notes)
    limits.check_size(path.name, max(text.count(b"\n"), text.count(b"\r")), len(names))

    seen = (cell.strip() for row in head[skipped : skipped + 200] for cell in row)
    decimal = options.decimal or decimal_mark(seen) or (None if separator == ";" else ".")
    # Where the decimal mark is in doubt, every cell stays text until its whole column has been seen.
    as_text = {i: str for i, name in enumerate(names) if not decimal or layout.is_role(name, options)}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                io.BytesIO(text),
                sep=separator,
                header=None,
                names=range(len(names)),
                skiprows=skipped,
                skip_blank_lines=False,
                skipinitialspace=True,
                na_values=BLANKS,
                keep_default_na=False,
                decimal=decimal or ".",
                dtype=as_text,
            )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path.name} has a broken row: {cause}. Check its quotes and separators.") from None
    cells.columns, cells.index = pd.Index(names), cells.index + skipped + 1
    return layout.without_footer(cells, notes), decimal


def _text(path: Path, encoding: str | None, notes: list[str]) -> bytes:
    """The file's text, unpacked and in UTF-8."""
    from bs4 import UnicodeDammit

    openers: dict[str, Callable[..., Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": _zip,
    }
    raw = b""
    if path.stat().st_size <= limits.MAX_BYTES:
        with openers.get(path.suffix.lower(), open)(path, "rb") as stream:
            raw = stream.read(limits.MAX_BYTES + 1)
    if max(len(raw), path.stat().st_size) > limits.MAX_BYTES:
        raise InputError(
            f"{path.name} holds more than {limits.MAX_BYTES / 2**30:.0f} GiB of text, which is the limit. "
            "Export a sample of the rows, or save it as Parquet."
        )
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{path.name} cannot be read as {encoding}: {error}. Correct --encoding."
            ) from None
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    if decoded.unicode_markup is None or "\0" in decoded.unicode_markup:
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding, "
            "or export it as CSV."
        )
    if raw and not str(decoded.original_encoding).startswith("utf"):
        notes.append(
            f"The text was read as {decoded.original_encoding}. If names look wrong, give --encoding."
        )
    return decoded.unicode_markup.encode()


def _zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX")]
        if len(members) != 1:
            raise InputError(
                f"{path.name} holds {len(members)} files. Unpack it, and name the table to read."
            )
        return archive.open(members[0])
