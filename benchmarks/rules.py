"""Chapter 14's rules: how their thresholds were fitted on the first panel, and attempts to break them."""

import numpy as np
import pandas as pd

import xdrift as xd
from xdrift.datasets.catalog import PANEL
from xdrift.studies.setup import Setup
from xdrift.studies.when import origins, predictors


def setups(names: tuple[str, ...], **settings: int) -> list[Setup]:
    return [Setup.of(settings, periods=xd.split(xd.load(name))) for name in names]


def best_threshold(sign: pd.Series, clear: pd.Series) -> float:
    """Of the midpoints between neighbouring values that are right most often, the middle one."""
    values = np.unique(sign)
    midpoints = (values[1:] + values[:-1]) / 2
    right = np.array([((sign > midpoint) == clear).sum() for midpoint in midpoints])
    best = midpoints[right == right.max()]
    return float(f"{best[len(best) // 2]:.3g}")


def print_thresholds() -> None:
    cuts = origins.of_each_kind(setups(PANEL), n_origins=6, n_shuffles=39)
    for kind, own in origins.tested(cuts).groupby("kind", sort=False):
        signs = own[predictors.SIGNS].dropna(axis="columns", how="all").dropna()
        print(kind, {name: best_threshold(sign, own["clear"][sign.index]) for name, sign in signs.items()})


if __name__ == "__main__":
    print_thresholds()
