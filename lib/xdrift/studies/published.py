"""The figures that the two papers print, for setting beside ours. Each row of the file names its source."""

from pathlib import Path

import pandas as pd

_TABLE = pd.read_csv(Path(__file__).with_suffix(".csv"), keep_default_na=False)
GAINS = {"F1": "+6.4% to +9.5%", "PR-AUC": "+1.2% to +8.8%"}
"""What retraining gains, from section 5.2 of paper A, which gives only these ranges."""


def by_window(quantity: str, model: str = "") -> pd.Series:
    """Paper A's figures for one quantity."""
    return _TABLE.query("quantity == @quantity and model == @model").set_index("window")["value"]


def value(quantity: str) -> float:
    """A figure that is printed once."""
    return _TABLE.query("quantity == @quantity")["value"].item()


def change(quantity: str, model: str = "static") -> float:
    """Paper A's relative change from its first window to its last."""
    figures = by_window(quantity, model)
    return figures.iloc[-1] / figures.iloc[0] - 1


def span(quantity: str, model: str = "", spec: str = ".3g") -> str:
    """The range of paper A's figures over its windows."""
    return range_of(by_window(quantity, model), spec)


def range_of(values: pd.Series, spec: str = ".3g") -> str:
    """The lowest and highest of some numbers, as words."""
    if values.isna().all():
        return "undefined"
    return " to ".join(dict.fromkeys(format(each, spec) for each in (values.min(), values.max())))


def beside(rows: list[tuple[str, str, str]], paper: str = "paper A, on IEEE-CIS") -> pd.DataFrame:
    """A table of quantities, each with the published figure and this run's."""
    return pd.DataFrame(rows, columns=["quantity", paper, "this run"])
