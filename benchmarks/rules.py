"""Chapter 14's rules: how their thresholds were fitted on the first panel, and attempts to break them."""

import argparse

import numpy as np
import pandas as pd

import xdrift as xd
from xdrift.datasets.catalog import PANEL, SECOND_PANEL
from xdrift.stats.blocks import BLOCKS_IN_WINDOW
from xdrift.studies.setup import Setup, by_name
from xdrift.studies.when import answers, crossed, origins, predictors

ATTEMPTS: dict[str, tuple[dict[str, int], int]] = {
    "as in the book": ({}, BLOCKS_IN_WINDOW),
    "another seed": ({"seed": 1}, BLOCKS_IN_WINDOW),
    "blocks of half a window": ({}, 2),
    "blocks of a twentieth of a window": ({}, 20),
    "fewer trees": ({"n_trees": 50, "n_rounds": 25}, BLOCKS_IN_WINDOW),
    "more trees": ({"n_trees": 1200, "n_rounds": 400}, BLOCKS_IN_WINDOW),
}
"""Settings of the study, and the blocks that a window makes."""


def setups(names: tuple[str, ...], **settings: int) -> list[Setup]:
    return [Setup.of(settings, periods=xd.split(xd.load(name))) for name in names]


def best_threshold(signal: pd.Series, clear: pd.Series) -> float:
    """Of the midpoints between neighbouring values that are right most often, the middle one."""
    values = np.unique(signal)
    midpoints = (values[1:] + values[:-1]) / 2
    right = np.array([((signal > midpoint) == clear).sum() for midpoint in midpoints])
    best = midpoints[right == right.max()]
    return float(f"{best[len(best) // 2]:.3g}")


def print_thresholds() -> None:
    cuts = origins.by_kind(setups(PANEL), n_origins=6, n_shuffles=39)
    for kind, own in origins.tested(cuts).groupby("kind", sort=False):
        signals = own[predictors.SIGNALS].dropna(axis="columns", how="all").dropna()
        print(
            kind,
            {name: best_threshold(signal, own["clear"][signal.index]) for name, signal in signals.items()},
        )


def print_attempts() -> None:
    """The rules in the crossed experiment on all thirteen tables, with one setting changed at a time."""
    for attempt, (settings, n_blocks) in ATTEMPTS.items():
        print(f"\n{attempt}")
        runs = crossed.runs(setups(PANEL + SECOND_PANEL, **settings), 10, n_blocks)
        for finding in answers.rule_findings(runs):
            print(finding.sentence, flush=True)
    print("\nfour independent columns")
    tables = [
        pd.DataFrame(np.random.default_rng(seed).normal(size=(4000, 4))).add_prefix("x") for seed in range(13)
    ]
    independent = by_name([xd.split(xd.load(table)) for table in tables], numbered=True)
    for finding in answers.rule_findings(crossed.runs(map(Setup, independent.values()), 10)):
        print(finding.sentence, flush=True)


def print_scores() -> None:
    """The frozen rules on the second panel's own histories, with other seeds and numbers of trees."""
    for attempt in ("another seed", "fewer trees"):
        settings, _ = ATTEMPTS[attempt]
        scores = answers.scores(origins.by_kind(setups(SECOND_PANEL, **settings), 6, 39))
        by_guess = scores.pivot(index=["kind", "blocks", "cuts"], columns="guess", values="right")
        print(f"\n{attempt}\n{by_guess.to_string()}", flush=True)


if __name__ == "__main__":
    parts = {"thresholds": print_thresholds, "attempts": print_attempts, "scores": print_scores}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
