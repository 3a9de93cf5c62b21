"""A teaching simulation of voice features in bipolar disorder, on the schedule of paper B."""

import numpy as np
import pandas as pd

from xdrift.data.dataset import Dataset

STATES = ("euthymia", "depression", "mania")
PRIOR_PER_STATE = 60
CYCLES = 25
DAYS_BETWEEN = 64
DAYS_AROUND = 9
PRIOR_ROWS = len(STATES) * PRIOR_PER_STATE
CYCLE = DAYS_BETWEEN + DAYS_AROUND
MEANS = pd.DataFrame(
    {"jitter": [1.0, 1.35, 1.2], "shimmer": [3.5, 4.1, 3.7], "energy": [60, 57, 64], "F0": [190, 184, 200]},
    index=STATES,
)
SDS = pd.Series({"jitter": 0.25, "shimmer": 0.7, "energy": 3.0, "F0": 18.0})
MEAN_EPISODE_DAYS = 14
CALM_CYCLES = 5
PLANTED = {
    "jitter": "a swing, one standard deviation up and down, cycle by cycle",
    "shimmer": "a new link, in which the label is whether shimmer is high",
    "energy": "a step up of two standard deviations",
    "F0": "nothing",
}

ABOUT = f"""Daily voice features of one simulated patient with bipolar disorder. The schedule is paper B's:
{PRIOR_ROWS} prior rows, {PRIOR_PER_STATE} for each state, then {CYCLES} cycles of {DAYS_BETWEEN} days between
appointments and {DAYS_AROUND} days around one. A cycle is a window, the label is "not euthymia", and only the
days around an appointment are learnt from. The paper calls its simulated file public, but our copy shows
neither its address nor its distributions, so these are ours: episodes last {MEAN_EPISODE_DAYS} days on average,
depression is likelier in one half of the year and mania in the other, and each feature is normal within a
state. It is a teaching simulation, not clinical evidence. Euthymia is a normal mood. F0 is the pitch of the voice,
and jitter and shimmer are small tremors in its pitch and in its loudness.

| feature | {" | ".join(f"mean in {state}" for state in STATES)} | standard deviation |
|---|---|---|---|---|
""" + "\n".join(f"| {name} | {' | '.join(f'{x:g}' for x in (*MEANS[name], SDS[name]))} |" for name in MEANS)


def bipolar(seed: int, *, planted: bool = False) -> Dataset:
    """Simulate the prior rows and five years of days.

    `planted` makes the positive control: the same draws, with the changes of `PLANTED` after `CALM_CYCLES`.
    """
    rng = np.random.default_rng(seed)
    days = CYCLES * CYCLE
    season = 0.15 * np.cos(2 * np.pi * np.arange(days) / 365)
    drawn = (rng.random(days)[:, None] > np.column_stack([np.full(days, 0.5), 0.75 + season])).sum(axis=1)
    episode_starts = np.maximum.accumulate(np.arange(days) * (rng.random(days) < 1 / MEAN_EPISODE_DAYS))
    state = np.r_[np.tile(np.arange(3), PRIOR_PER_STATE), drawn[episode_starts]]
    X = pd.DataFrame(rng.normal(MEANS.to_numpy()[state], SDS.to_numpy()), columns=MEANS.columns)
    y = pd.Series(state > 0, dtype=float, name="not euthymia")
    if planted:
        cycle = (X.index.to_numpy() - PRIOR_ROWS) // CYCLE
        late = cycle >= CALM_CYCLES
        X["energy"] += late * 2 * SDS["energy"]
        X["jitter"] += late * (-1.0) ** cycle * SDS["jitter"]
        y = y.mask(late, (X["shimmer"] > MEANS["shimmer"].mean()).astype(float))
    return Dataset(
        "bipolar",
        X,
        y=y,
        time=pd.Series(X.index - PRIOR_ROWS, name="day"),
        keep=tuple(X),
        about=ABOUT,
        simulated=True,
    )
