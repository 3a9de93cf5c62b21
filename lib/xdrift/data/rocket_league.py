"""Rocket League Skillshots: short sequences of game frames, each with its class of shot."""

from pathlib import Path

import pandas as pd

from xdrift.data.dataset import Dataset
from xdrift.data.download import Source, fetch

SOURCE = Source(
    "rocket_league_skillshots.data",
    "https://raw.githubusercontent.com/Romathonat/RocketLeagueSkillsDetection/"
    "63414be5628734369199f61e9b1ec75be917f3b5/data/rocket_league_skillshots.data",
    "890fe7fce09e4723c50cae329b7b3f0d86b01c90f11920932bdb3676434aadb7",
)
KINDS = {
    -1: "noise",
    1: "ceiling shot",
    2: "power shot",
    3: "waving dash",
    5: "air dribble",
    6: "front flick",
    7: "musty flick",
}

ABOUT = """Recordings from the video game Rocket League. Each shot is a short run of frames with the ball's
and the car's motion and the buttons pressed, and is labelled as one of six skill shots or as noise. The
file has no clock across shots and is clumped by class, so its order is not real time."""


def files() -> list[Path]:
    """The one file."""
    return [fetch(SOURCE)]


def rocket_league(path: Path) -> Dataset:
    """Read the file: a header, then for each shot a line with its class and a line for each frame."""
    lines = pd.read_csv(path, sep=r"\s+")
    starts = lines.iloc[:, 1].isna()
    groups = pd.DataFrame(
        {"sequence": starts.cumsum(), "kind": lines.iloc[:, 0].where(starts).ffill().map(KINDS)}
    )
    X, groups = (table[~starts].reset_index(drop=True) for table in (lines.drop(columns="Time"), groups))
    return Dataset(
        "rocket-league",
        X,
        y=(groups["kind"] != "noise").astype(float).rename("skill shot"),
        dropped={"Time": "restarts with each shot"},
        keep=tuple(X),
        about=ABOUT,
        groups=groups,
    )
