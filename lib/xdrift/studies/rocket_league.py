"""Chapter 8: paper B's claims about the Rocket League file, on its own schedule and by rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.data.dataset import Dataset
from xdrift.drift.wasserstein import drift_of
from xdrift.errors import checked_count
from xdrift.explain.stability_score import charges
from xdrift.finding import Finding
from xdrift.intervals import LEVEL, Interval, Verdict
from xdrift.studies import published, stability
from xdrift.studies.cache import cached
from xdrift.studies.record import Record
from xdrift.studies.shots import groups_of, of_frames, of_shots
from xdrift.studies.stability import Settings, Stability
from xdrift.studies.tables import Study

HIGH = 1
LOW = -1
AGREES = 0
CLOSE = 0.05
"""A stability score this near to paper B's agrees with it."""
DRAWS = 1999
SIMULATED_CYCLES = 25
"""As many cycles as paper B's simulation has."""


class Statement(NamedTuple):
    """One part of a claim: paper B calls a feature's score `HIGH` or `LOW`, which `words` says in short."""

    claim: str
    feature: str
    score: str
    side: int
    words: str


STATEMENTS = [
    Statement("B1", "accelerate", "stability", LOW, "is unstable"),
    Statement("B1", "accelerate", "drift", LOW, "drifts little"),
    Statement("B2", "PlayerSpeed", "stability", HIGH, "is stable"),
    Statement("B2", "PlayerSpeed", "drift", HIGH, "drifts much"),
    Statement("B2", "BallAcceleration", "stability", HIGH, "is stable"),
]
PUBLISHED = {
    "BallAcceleration": published.value("stability_BallAcceleration"),
    "accelerate": published.value("stability_accelerate"),
    "PlayerSpeed": published.value("stability_lower_bound_PlayerSpeed"),
}
"""Paper B's stability score for each feature that it discusses. That of PlayerSpeed is a lower bound."""


@dataclass(frozen=True, repr=False)
class Replay(Study):
    """Paper B's study of the Rocket League file, as `replay_rocket_league` returns it.

    Attributes
    ----------
    findings : list of Finding
        One for each of the paper's five statements on how a feature ranks.
    mean_shap : DataFrame
        On the paper's schedule: the mean signed SHAP value, cycles by features.
    performance : DataFrame
        Each cycle's ``performance``, and the ``measure`` that gave it.
    over_time : DataFrame
        The mean SHAP values and the running scores by cycle, as one tidy table.
    standings : DataFrame
        By feature: its ``stability``, ``drift`` and ``scaled drift``, and its rank by each, with 1 the
        lowest. Each has a 95% interval.
    claims : DataFrame
        The parts of claims B1 and B2, each with its ``verdict``. A rank ``decides``, and a score does not.
    by_classes : DataFrame
        Each feature's scores over 25 cycles, with each ``kind`` of shot set against the rest.
    whole_shots : Stability
        The study in windows of whole shots, with its no-drift band.
    """

    findings: list[Finding]
    mean_shap: pd.DataFrame
    performance: pd.DataFrame
    over_time: pd.DataFrame
    standings: pd.DataFrame
    claims: pd.DataFrame
    by_classes: pd.DataFrame
    whole_shots: Stability


def replay_rocket_league(
    shots: Dataset,
    *,
    positive_shots: Sequence[str] = (),
    negative_shots: Sequence[str] = ("noise",),
    prior_shots: int = 4,
    shot_windows: int = 10,
    shot_order: str = "file",
    decay: float = 0.7,
    history: int = 3,
    n_rounds: int = 100,
    sliding: int = 0,
    n_reruns: int = 39,
    seed: int = 42,
) -> Replay:
    """Run paper B's own schedule on its own real data, and judge its claims by rank.

    Parameters
    ----------
    shots : Dataset
        From ``xdrift.load("rocket-league")``.
    positive_shots, negative_shots : list of str
        The kinds of shot in each class. A class that names none takes all that the other leaves.
    prior_shots : int
        In windows of whole shots, how many of each kind make the prior set.
    shot_windows : int
        How many such windows there are.
    shot_order : "file" or "shuffled"
    decay, history, n_rounds, sliding, n_reruns, seed
        As for `measure_stability`.

    Returns
    -------
    Replay

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> study = studies.replay_rocket_league(xd.load("rocket-league"))  # doctest: +SKIP
    >>> study.standings.loc["PlayerSpeed", "drift rank"]  # doctest: +SKIP
    16 (16 to 16)
    """
    seed = checked_count("seed", seed, 0)
    prior_shots = checked_count("prior_shots", prior_shots)
    shot_windows = checked_count("shot_windows", shot_windows, 2)
    settings = Settings(decay, history, n_rounds, sliding)
    cycles = of_frames(shots, positive_shots, negative_shots)
    whole = of_shots(shots, positive_shots, negative_shots, prior_shots, shot_windows, shot_order, seed)
    whole_shots = stability.of_record(whole, settings, n_reruns, seed, scaled=False)

    walk = stability.walk(cycles, settings)
    ranked = standings(cycles, settings, seed)
    return Replay(
        findings=[_finding(statement, ranked) for statement in STATEMENTS],
        mean_shap=walk.mean,
        performance=walk.performance,
        over_time=stability.over_time(walk, settings),
        standings=ranked,
        claims=judged(ranked),
        by_classes=by_classes(shots, settings),
        whole_shots=whole_shots,
    )


def standings(record: Record, settings: Settings, seed: int = 42) -> pd.DataFrame:
    """Each feature's scores and their ranks, with 1 the lowest, as Intervals.

    Both scores are means over windows, so the intervals resample runs of consecutive windows. The models stay
    as they were.
    """
    walk = stability.walk(record, settings)
    distances = _distances(record.windows, settings.history)
    terms_by_window = {
        "stability": 1 - charges(walk.mean, walk.weights, settings.decay).to_numpy(),
        "drift": distances,
        stability.DRIFT: distances / record.drift_unit,
    }
    draws = _resampled(len(distances), seed)
    columns = {}
    for score, terms in terms_by_window.items():
        means = pd.DataFrame(terms[draws].mean(axis=1))
        columns[score] = _intervals(means)
        columns[f"{score} rank"] = _intervals(means.rank(axis="columns"))
    return pd.DataFrame(columns, pd.Index(record.features, name="feature"))


def _distances(windows: list[np.ndarray], history: int) -> np.ndarray:
    """The steps of the drift score: each window but the first against its recent past, by features."""
    steps = []
    for number in range(1, len(windows)):
        past = np.vstack(windows[:number][-history:])
        steps.append(drift_of([pd.DataFrame(past), pd.DataFrame(windows[number])], 1))
    return np.array(steps)


def _resampled(n_windows: int, seed: int) -> np.ndarray:
    """A row of window numbers for each draw of a circular block bootstrap. The first row is the real order."""
    run_length = round(n_windows**0.5)
    n_runs = -(-n_windows // run_length)
    starts = np.random.default_rng(seed).integers(n_windows, size=(DRAWS, n_runs, 1))
    runs = (starts + np.arange(run_length)) % n_windows
    return np.vstack([np.arange(n_windows), runs.reshape(DRAWS, -1)[:, :n_windows]])


def _intervals(draws: pd.DataFrame) -> list[Interval]:
    """The first draw, with the middle 95% of the others."""
    low, high = np.quantile(draws[1:], [LEVEL / 2, 1 - LEVEL / 2], axis=0, method="inverted_cdf")
    return [Interval(*map(float, limits)) for limits in zip(draws.iloc[0], low, high)]


def judged(standings: pd.DataFrame) -> pd.DataFrame:
    """A row for each part of B1 and B2.

    Paper B reads its scores against one another, so a rank against the middle rank ``decides``. The other
    rows set our score against its figure, which is their ``null``; a ``side`` of 0 claims agreement.
    """
    rows = []
    for statement in STATEMENTS:
        about = {"claim": statement.claim, "feature": statement.feature, "score": statement.score}
        rows.append(about | _rank_part(statement, standings))
        if statement.score == "stability":
            rows.append(about | _score_part(statement.feature, standings))
    table = pd.DataFrame(rows)
    table["verdict"] = [
        verdict_of(row.estimate, row.side, row.margin, row.null) for row in table.itertuples()
    ]
    return table


def _rank_part(statement: Statement, standings: pd.DataFrame) -> dict[str, object]:
    return {
        "quantity": f"rank of {statement.feature} by {statement.score}",
        "published": np.nan,
        "estimate": standings.loc[statement.feature, f"{statement.score} rank"],
        "side": statement.side,
        "null": _middle_rank(standings),
        "margin": 0.0,
        "decides": True,
    }


def _score_part(feature: str, standings: pd.DataFrame) -> dict[str, object]:
    is_lower_bound = feature == "PlayerSpeed"
    return {
        "quantity": f"stability of {feature}",
        "published": PUBLISHED[feature],
        "estimate": standings.loc[feature, "stability"],
        "side": HIGH if is_lower_bound else AGREES,
        "null": PUBLISHED[feature],
        "margin": 0.0 if is_lower_bound else CLOSE,
        "decides": False,
    }


def _middle_rank(standings: pd.DataFrame) -> float:
    return (len(standings) + 1) / 2


def verdict_of(estimate: Interval, side: int, margin: float, null: float) -> Verdict:
    """Whether the estimate lies on one side of `null`, or for a side of `AGREES`, within `margin` of it."""
    if side != AGREES:
        return estimate.judge(side, margin, null)
    if estimate.is_negligible(margin, null):
        return "yes"
    is_apart = estimate.low > null + margin or estimate.high < null - margin
    return "no" if is_apart else "unclear"


def _finding(statement: Statement, standings: pd.DataFrame) -> Finding:
    feature = statement.feature
    score = statement.score
    rank = standings.loc[feature, f"{score} rank"]
    said, opposite = ("high", "low") if statement.side == HIGH else ("low", "high")
    return Finding(
        f"{feature}_{score}_{said}",
        rank.judge(statement.side, 0, _middle_rank(standings)),
        f"`{feature}` ranks {said} by {score}, as paper B says",
        f"`{feature}` ranks {opposite} by {score}, where paper B says {said}",
        f"its rank is {rank:g} of {len(standings)}, counted from the lowest.",
        f"rank of {feature} by {score}",
        rank,
    )


def by_classes(shots: Dataset, settings: Settings) -> pd.DataFrame:
    """Each feature's scores on the first cycles of paper B's schedule, for each kind of shot against the rest.

    A kind that no model would learn from is left out.
    """
    records = {}
    for kind in sorted(set(groups_of(shots)["kind"])):
        record = of_frames(shots, [kind], [], SIMULATED_CYCLES)
        ever_learnt = record.learnt(record.spans[-1])
        if record.y[ever_learnt].any():
            records[kind] = record
    tables = _scores_of_each(list(records.values()), settings)
    return pd.concat(dict(zip(records, tables)), names=["kind"]).reset_index()


@cached
def _scores_of_each(records: list[Record], settings: Settings) -> list[pd.DataFrame]:
    return parallel.run(_scores, [(record, settings) for record in records])


def _scores(record: Record, settings: Settings) -> pd.DataFrame:
    scores = stability.scores(record, stability.walk(record, settings), settings)
    return scores[["stability", "drift", stability.USE]]
