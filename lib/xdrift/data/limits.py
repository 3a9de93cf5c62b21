"""How large a table may be. Checked before the table is parsed, so a refusal is quick."""

import psutil

from xdrift.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 1_000_000_000
MAX_BYTES = 4 * 2**30
BYTES_PER_CELL = 24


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
    needed, memory = rows * columns * BYTES_PER_CELL, psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"{name} needs about {needed / 2**30:.1f} GiB of memory and this machine has "
            f"{memory / 2**30:.1f}. Export a sample of the rows, or fewer columns."
        )
