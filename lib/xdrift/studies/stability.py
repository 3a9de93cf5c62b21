"""Chapter 7: paper B's two scores for a record, and the band that no drift would keep them in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xdrift import parallel, text
from xdrift.data.periods import Periods
from xdrift.data.windows import MIN_WINDOW_ROWS
from xdrift.errors import checked_count
from xdrift.explain import band
from xdrift.explain.stability_score import (
    checked_decay,
    diagnose,
    persistence,
    running_stability,
    stability_score,
    total_size,
)
from xdrift.finding import Finding
from xdrift.intervals import LEVEL, batch_of
from xdrift.stats.blocks import shuffled
from xdrift.studies import learners, score_bands
from xdrift.studies.cache import cached
from xdrift.studies.record import MOST_CELLS, Record, of_periods
from xdrift.studies.score_bands import DRIFT, SLOW, Banded, S, band_sentence
from xdrift.studies.setup import Setup, require_label, require_periods
from xdrift.studies.tables import Study
from xdrift.studies.walk import PAPERS_LEARNER, Walk, walk_forward

USE = "mean |SHAP|"
AGAINST = "diagnosed against"
EXIFFI_ROWS = 10_000
FEWEST_BLOCKS = 5
"""Fewer blocks have too few orders for a p-value of 0.05."""


@dataclass(frozen=True)
class Settings:
    """The decay and history of the two scores, and the learner's rounds and sliding length (0: cumulative)."""

    decay: float = 0.7
    history: int = 3
    n_rounds: int = 100
    sliding: int = 0
    learner: learners.WalkLearner = PAPERS_LEARNER

    def __post_init__(self) -> None:
        object.__setattr__(self, "decay", checked_decay(self.decay))
        object.__setattr__(self, "history", checked_count("history", self.history))
        object.__setattr__(self, "n_rounds", checked_count("n_rounds", self.n_rounds))
        object.__setattr__(self, "sliding", checked_count("sliding", self.sliding, 0))

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        return self.decay, self.history, self.n_rounds, self.sliding, self.learner.fingerprint


@dataclass(frozen=True, repr=False)
class Stability(Study):
    """Paper B's study of one table, as `measure_stability` returns it.

    Attributes
    ----------
    findings : list of Finding
        ``attributions_unstable``, ``drift_above_band`` and ``slow_drift``. Each is "yes" or "unclear", since
        a score inside its band does not show that nothing changed.
    mean_shap : DataFrame
        The mean signed SHAP value, windows by features. The stability score reads this.
    mean_absolute_shap : DataFrame
        How much each window's model uses each feature.
    weights : Series
        The model's performance in each window. A window without labels has the mean of the others.
    performance : DataFrame
        By window: the ``performance``, the ``measure`` that gave it, and the ``mean label``.
    scores : DataFrame
        A row a feature, the most used first: paper B's ``stability`` and ``drift``, and both scaled. Its
        ``diagnosis`` is the paper's, which sets each feature against the median feature.
    band : DataFrame
        The scaled scores with the limits of their no-drift bands. Its ``diagnosis`` sets each feature
        against its own band, so it need not agree with that of `scores`.
    tests : DataFrame
        For each ``test`` of all features together, its ``p_value``.
    over_time : DataFrame
        The two means and the running scores, as one tidy table.
    long_run : DataFrame
        Each feature's long-run mean SHAP value, its autocorrelation, and the variance of its rank.
    design : str
        Which rows and columns were used, in Markdown.
    reading : str
        What the band says, in Markdown.
    """

    findings: list[Finding]
    mean_shap: pd.DataFrame
    mean_absolute_shap: pd.DataFrame
    weights: pd.Series
    performance: pd.DataFrame
    scores: pd.DataFrame
    band: pd.DataFrame
    tests: pd.DataFrame
    over_time: pd.DataFrame
    long_run: pd.DataFrame
    design: str
    reading: str


def measure_stability(
    periods: Periods,
    *,
    model: str = "xgboost",
    stability_windows: int = 10,
    decay: float = 0.7,
    history: int = 3,
    n_rounds: int = 100,
    sliding: int = 0,
    n_reruns: int = 39,
    thin_rows: bool = True,
    seed: int = 42,
) -> Stability:
    """Paper B's study: how stable is each feature's mean SHAP value while a model is fitted again and again?

    At each window a model is fitted on the labelled rows before it, and explains the window. The whole walk is
    then rerun on shuffled blocks of the same rows, to see what the scores come to without drift. The walks
    are cached apart from `decay`, so a sweep over it fits no model twice.

    Parameters
    ----------
    periods : Periods
        From `xdrift.split`, with two classes or a numeric label. The training period is the prior set.
    model : str
        "xgboost", "random-forest", "linear", or ``FILE.py:FUNCTION``. The function takes a seed and returns
        an unfitted classifier or regressor, which is fitted on the columns of ``periods.train.X``.
    stability_windows : int
        How many windows the later rows are cut into. ``xdrift.load("bipolar")`` keeps paper B's 25 cycles.
    decay : float
        The share of the old trend that each step of the stability score keeps.
    history : int
        How many earlier windows the drift score pools.
    n_rounds : int
        The number of trees, for "xgboost" and "random-forest".
    sliding : int
        Learn from only this many recent labelled rows. With 0, from all of them.
    n_reruns : int
        Shuffled reruns for the no-drift band, at least 19.
    thin_rows : bool
        Keep only evenly spaced rows of a table that has over 100,000 cells and over 1,500 rows.
    seed : int

    Returns
    -------
    Stability

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", size=2, n_rows=1000, n_features=4, rng=0))
    >>> study = studies.measure_stability(periods, stability_windows=4, n_rounds=5, n_reruns=19)
    >>> study.scores.set_index("feature")["scaled stability"].idxmin()
    'x1'
    """
    require_periods(periods)
    require_label(periods)
    seed = checked_count("seed", seed, 0)
    n_windows = checked_count("stability_windows", stability_windows, 2)
    settings = Settings(decay, history, n_rounds, sliding, learners.learner(model, seed))
    record = of_periods(periods, n_windows, MOST_CELLS if thin_rows else None)
    study = of_record(record, settings, n_reruns, seed)
    if calendar := [name for name in periods.features if name not in record.features]:
        left_out = f"Columns that only tell the date are left out: {text.names(calendar)}."
        return replace(study, design=f"{study.design} {left_out}")
    return study


def of_record(
    record: Record, settings: Settings, n_reruns: int, seed: int, *, scaled: bool = True
) -> Stability:
    """The whole study. Unless it is `scaled`, paper B's diagnosis reads the scores in their own units."""
    banded = against_band(record, settings, n_reruns, seed)
    real = walk(record, settings)
    blocks = "whole sequences" if record.sequence is not None else f"blocks of {record.block_length():,} rows"
    tests = pd.DataFrame(banded.p_values.items(), columns=["test", "p_value"])
    if banded.reason:
        tests["p_value"] = np.nan
    return Stability(
        findings=score_bands.findings(banded),
        mean_shap=real.mean,
        mean_absolute_shap=real.magnitude,
        weights=real.weights,
        performance=real.performance,
        scores=diagnosis(scores(record, real, settings), scaled=scaled),
        band=banded.table.assign(**{AGAINST: "its own no-drift band"}),
        tests=tests,
        over_time=over_time(real, settings),
        long_run=long_run(real),
        design=_design(record),
        reading=f"The band comes from {n_reruns} reruns, shuffled in {blocks}. {band_sentence(banded)}",
    )


def _design(record: Record) -> str:
    cut = f"the first {record.n_prior:,} rows are the prior set, and {len(record.spans)} windows follow."
    if record.every == 1:
        return f"Here {cut}"
    thinning = f"To save time, one row in {record.every} is used; set `thin_rows` to false to use them all."
    return f"{thinning} Of those, {cut}"


def walk(record: Record, settings: Settings) -> Walk:
    """The walk forward, in the record's own order."""
    return _walk(record, settings.n_rounds, settings.sliding, settings.learner)


_walk = cached(walk_forward)


def scaled_stability(walk: Walk, decay: float, unit: float | None = None) -> pd.Series:
    """The scaled score of each feature. `unit` replaces this walk's own total size of SHAP."""
    unit = unit or total_size(walk.mean) or 1
    weights = walk.weights
    return stability_score(walk.mean / unit, weights / (weights.mean() or 1), decay)


def scores(record: Record, walk: Walk, settings: Settings, unit: float | None = None) -> pd.DataFrame:
    """Paper B's scores and our scaled ones, indexed by feature. `unit` is as for `scaled_stability`."""
    drift = record.drift(settings.history)
    return pd.DataFrame(
        {
            "stability": stability_score(walk.mean, walk.weights, settings.decay),
            "unweighted": stability_score(walk.mean, None, settings.decay),
            "drift": drift,
            USE: walk.magnitude.mean(),
            S: scaled_stability(walk, settings.decay, unit),
            DRIFT: drift / record.drift_unit,
        }
    ).rename_axis("feature")


def diagnosis(table: pd.DataFrame, *, scaled: bool = False) -> pd.DataFrame:
    """A table of `scores` with paper B's diagnosis, which sets each feature against the median feature.

    Unless the scores are `scaled`, a feature's units decide whether it counts as drifting.
    """
    stability = table[S if scaled else "stability"]
    drift = table[DRIFT if scaled else "drift"]
    table = table.assign(diagnosis=diagnose(stability >= stability.median(), drift > drift.median()))
    table[AGAINST] = "the median feature" if scaled else "the median feature, unscaled"
    return table.sort_values(USE, ascending=False, kind="stable").reset_index()


def over_time(walk: Walk, settings: Settings) -> pd.DataFrame:
    """For each window and feature: mean SHAP, mean absolute SHAP, and the running scores."""
    wide = {
        "mean SHAP": walk.mean,
        USE: walk.magnitude,
        "weighted": running_stability(walk.mean, walk.weights, settings.decay),
        "unweighted": running_stability(walk.mean, None, settings.decay),
    }
    long = {name: table.rename_axis(columns="feature").unstack() for name, table in wide.items()}
    return pd.concat(long, names=["measure"]).rename("estimate").reset_index()


def long_run(walk: Walk) -> pd.DataFrame:
    """What paper B leaves for future work, the most used features first."""
    by_use = walk.magnitude.mean().sort_values(ascending=False, kind="stable").index
    return persistence(walk.mean, walk.magnitude).loc[by_use].reset_index(names="feature")


def against_band(record: Record, settings: Settings, n_reruns: int, seed: int) -> Banded:
    """The scaled scores beside those of the whole study rerun on shuffled blocks or sequences.

    Every rerun is put in the real record's units. Scaled by its own total, a rerun's pure noise would
    look as restless as a real swing, and the band could never be left.
    """
    n_reruns = checked_count("n_reruns", n_reruns, band.MIN_RERUNS)
    real = walk(record, settings)
    unit = total_size(real.mean) or 1
    observed = scores(record, real, settings, unit)
    without_decay = replace(settings, decay=0)  # no fit depends on it, so a sweep shares the reruns
    reruns = [
        pd.DataFrame({S: scaled_stability(rerun, settings.decay, unit), DRIFT: drift})
        for rerun, drift in _reruns(record, without_decay, n_reruns, seed)
    ]
    banded = score_bands.with_bands(observed[[S, DRIFT]], reruns)
    table = banded.table.assign(**{USE: observed[USE].to_numpy()})
    table = table.sort_values(USE, ascending=False, kind="stable")

    n_blocks = len(np.unique(record.blocks(record.block_length())))
    if n_blocks < FEWEST_BLOCKS:
        reason = f"the windows hold {n_blocks} blocks of dependent rows, and a band needs {FEWEST_BLOCKS}"
        table["diagnosis"] = "not enough evidence"
        return Banded(table, dict.fromkeys(banded.p_values, 1.0), unit, reason)
    table["diagnosis"] = score_bands.diagnosed(table, slow=banded.p_values[SLOW] <= LEVEL)
    return Banded(table, banded.p_values, unit)


@cached
def _reruns(record: Record, settings: Settings, n_reruns: int, seed: int) -> list[tuple[Walk, pd.Series]]:
    length = record.block_length()
    return parallel.run(_rerun, [(record, settings, length, [seed, number]) for number in range(n_reruns)])


def _rerun(record: Record, settings: Settings, length: int, seed: list[int]) -> tuple[Walk, pd.Series]:
    """The walk and the scaled drift of one shuffle."""
    record = record.shuffled(length, np.random.default_rng(seed))
    rerun = walk_forward(record, settings.n_rounds, settings.sliding, settings.learner)
    return rerun, record.drift(settings.history) / record.drift_unit


@cached
def of_exiffi(setup: Setup, n_windows: int = 20, n_reruns: int = 99, decay: float = 0.7) -> Banded:
    """The scaled stability of the static model's mean importance over many short windows, with its band."""
    periods = setup.periods
    rng = setup.rng("ExIFFI band")
    rows = periods.rows.take(slice(periods.edges[1], None)).sample(EXIFFI_ROWS, rng)
    static = setup.paper.fit(setup.training)
    importance = setup.explainer.explain(static, rows.X).to_numpy()

    n_windows = max(min(n_windows, len(rows) // MIN_WINDOW_ROWS), 2)
    _, starts, sizes = np.unique(batch_of(len(rows), n_windows), return_index=True, return_counts=True)
    length = band.block_length(np.split(np.hstack([importance, rows.values]), starts[1:]))
    blocks = np.arange(len(rows)) // length

    def score(order: slice | np.ndarray) -> pd.DataFrame:
        means = np.add.reduceat(importance[order], starts) / sizes[:, None]
        return stability_score(pd.DataFrame(means, columns=rows.features), None, decay, scaled=True).to_frame(
            S
        )

    reruns = [score(shuffled(blocks, rng)) for _ in range(n_reruns)]
    banded = score_bands.with_bands(score(slice(None)), reruns)
    return Banded(banded.table.sort_values(S, kind="stable"), banded.p_values)
