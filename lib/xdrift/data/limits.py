"""How large a table may be. Checked before the table is parsed, so a refusal is quick."""

import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from xdrift.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 1_000_000_000
MAX_BYTES = 4 * 2**30
MAX_EMPTY_CELLS = 2_000_000
"""In a sheet of a workbook, beyond nine for each filled cell."""
BYTES_PER_CELL = 24
COPIES_OF_TEXT = 4
NO_WORRY = 2**25
"""For so few bytes, asking how much memory there is would take longer than reading them."""

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is beyond the limits, or beyond this machine's memory."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"{name} has {count:,} {unit}; the limit is {limit:,}. Export a sample of the rows, "
                "or fewer columns."
            )
    check_memory(name, rows * columns * BYTES_PER_CELL, "about")


def check_bytes(name: str, size: int, copies: int = COPIES_OF_TEXT) -> None:
    """Refuse a file of which `size` bytes are already too many."""
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_BYTES / 2**30:.0f} GiB, which is the limit. Export a sample of the "
            "rows, or fewer columns."
        )
    check_memory(name, size * copies, "at least")


def check_workbook(name: str, raw: bytes) -> None:
    """Refuse a sheet whose farthest cell would make it too large. Every empty cell up to that one takes memory."""
    if not zipfile.is_zipfile(io.BytesIO(raw)):
        return
    archive = zipfile.ZipFile(io.BytesIO(raw))
    check_bytes(name, sum(member.file_size for member in archive.infolist()), 1)
    for member in archive.infolist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
            continue
        with archive.open(member) as sheet:
            declared = _DIMENSION.search(sheet.read(4096))
        # A filled cell takes many bytes, so a sheet with fewer bytes than cells is nearly empty.
        if declared and 1 < int(declared[2]) * _column_number(declared[1]) <= member.file_size:
            continue
        n_filled = n_rows = 0
        letters = set()
        for cell in _FILLED_CELL.finditer(archive.read(member)):
            n_filled += 1
            n_rows = max(n_rows, int(cell[2]))
            letters.add(cell[1])
        last = max(letters, key=_column_number, default=b"A")
        if n_rows * _column_number(last) > MAX_EMPTY_CELLS + 10 * n_filled:
            raise InputError(
                f"A sheet of {name} reaches to {last.decode()}{n_rows}, though only {n_filled:,} cells are filled; "
                f"the limit is {MAX_EMPTY_CELLS:,} empty ones. Delete the stray cells below or beside "
                "the table, or save it as CSV."
            )


@contextmanager
def within_memory() -> Iterator[None]:
    """Give one message if memory runs out all the same, as it can with long cells."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "The table does not fit in memory. Export a sample of the rows, or fewer columns."
        ) from None


def check_memory(
    name: str, needed: int, how: str, remedy: str = "Export a sample of the rows, or fewer columns."
) -> None:
    """Refuse work that needs more bytes than this machine has. `how` says how sure that is, as in "about"."""
    if needed > NO_WORRY and needed > (room := _memory()):
        raise InputError(
            f"{name} needs {how} {needed / 2**30:.1f} GiB of memory, and the limit here is {room / 2**30:.1f}. {remedy}"
        )


def _memory() -> int:
    """The machine's memory, or what ``ulimit -v`` leaves to this process if that is less."""
    total = psutil.virtual_memory().total
    if sys.platform == "linux":
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            return min(total, max(0, cap - process.memory_info().vms))
    return total


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
