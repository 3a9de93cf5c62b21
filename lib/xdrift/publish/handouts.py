"""``xdrift assignment``: the students' tables, and a key that is checked against them."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from xdrift import replacing
from xdrift.errors import InputError, some
from xdrift.studies.assignment import assignment, measured

_ROWS_COMPARED = 20


def write(seeds: Sequence[int], secret: str, folder: Path) -> None:
    """Write each seed's table. One that is there stays, and it is an error if that is another table."""
    others = []
    for seed in seeds:
        table, _ = assignment(seed, secret)
        path = _path(folder, seed)
        if replacing.add(path, table.to_csv(index=False)):
            print(path)
        elif _holds(path, table):
            print(f"{path} was there already")
        else:
            others.append(path)
    if others:
        raise InputError(
            f"Not written, since another table has that name: {some(others)}. Check the secret, or choose "
            "another --out."
        )


def print_keys(seeds: Sequence[int], secret: str, folder: Path) -> None:
    """Print each seed's key as a line of JSON. Any secret gives some key, so the tables must bear it out."""
    unchecked = []
    others = []
    for seed in seeds:
        table, key = assignment(seed, secret)
        path = _path(folder, seed)
        if not path.exists():
            unchecked.append(seed)
        elif not _holds(path, table):
            others.append(path)
            continue
        first_row = table.filter(like="sensor_").iloc[0].tolist()
        print(
            json.dumps(key | measured(table, key) | {"checked": path.exists(), "first_row": first_row}),
            flush=True,
        )
    if unchecked:
        print(
            f"{folder.absolute()} has no table for {some(unchecked)}, so the secret could not be checked. Give "
            "--out the folder of the tables, or compare first_row with the student's file.",
            file=sys.stderr,
        )
    if others:
        raise InputError(f"No key for what was not written with this secret: {some(others)}. Check --secret.")


def _path(folder: Path, seed: int) -> Path:
    return folder / f"simulated-{seed}.csv"


def _holds(path: Path, table: pd.DataFrame) -> bool:
    """Whether a file starts with the readings of `table`. A spreadsheet may have saved it again."""
    expected = table.filter(like="sensor_").head(_ROWS_COMPARED)
    try:
        return np.allclose(pd.read_csv(path, nrows=_ROWS_COMPARED)[expected.columns].astype(float), expected)
    except (ValueError, KeyError):
        return False
