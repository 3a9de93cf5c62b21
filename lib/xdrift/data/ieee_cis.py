"""The IEEE-CIS fraud table, which the user fetches from Kaggle."""

from dataclasses import replace
from pathlib import Path

from xdrift.data.dataset import Dataset
from xdrift.data.download import Source, fetch
from xdrift.data.files import read_cells
from xdrift.data.options import Options
from xdrift.data.table import from_cells

SOURCE = Source("train_transaction.csv", "https://www.kaggle.com/c/ieee-fraud-detection/data")

ABOUT = """Card payments from the IEEE-CIS Fraud Detection competition, the data of paper A. It may not be
redistributed. This book's loader has been tested on a simulated file with the same header, and has not
been run by its authors on the real one."""


def files() -> list[Path]:
    """The one file."""
    return [fetch(SOURCE)]


def ieee_cis(path: Path) -> Dataset:
    """Read it as any other table."""
    options, notes = Options(time="TransactionDT", label="isFraud", drop=["TransactionID"]), list[str]()
    cells, decimal = read_cells(path, options, notes)
    data = from_cells("ieee-cis", cells, options, decimal, notes)
    return replace(
        data, about=ABOUT, keep=tuple(data.X), dropped=data.dropped | {"TransactionID": "an identifier"}
    )
