"""Chapter 14: when do explanations change?"""

from typing import NamedTuple

import pandas as pd

from xdrift.errors import checked_count
from xdrift.explain.methods import AUTO, ISOLATION_FOREST
from xdrift.finding import Finding
from xdrift.studies import shuffles
from xdrift.studies.setup import Setup, Several, by_name
from xdrift.studies.tables import counted, pick
from xdrift.studies.when import answers, origins, planned, predictors


class OriginStudy(NamedTuple):
    """The tables of `roll_origins`.

    In `changes`, `cuts` and `runs`, a row is one shuffled history. Its ``estimate`` is the excess with a 95%
    interval, ``clear`` says whether that is above zero and the margin, and ``features`` has the columns behind
    it. ``outcome`` is the ``verdict``, or "wandering" where only that withheld one.

    Attributes
    ----------
    findings : list of Finding
        Whether more cuts have a clear excess, and whether more say yes, than false alarms would give; and
        whether each predictor foretells the excess.
    changes : DataFrame
        Each whole ``dataset``, under the cumulative and the window-only ``model``.
    cuts : DataFrame
        The cumulative model, for each ``dataset``, ``share`` of its rows and length of ``blocks``, with the
        three predictors. A cut that could not be tested has a ``reason``.
    shares : DataFrame
        For each dataset and length of blocks: the ``cuts`` tested, and how many are ``clear`` and say ``yes``.
    predictors : DataFrame
        The share of the squared error that each ``predictor`` removes on a dataset that was left out.
    runs : DataFrame
        The planned setup: a row for each simulated table, with its ``condition``.
    predictions : DataFrame
        For each condition: its ``prediction``, whether that was ``met``, and the mean excess.
    headline : DataFrame
        The ``value`` of each ``figure`` that a summary quotes.
    """

    findings: list[Finding]
    changes: pd.DataFrame
    cuts: pd.DataFrame
    shares: pd.DataFrame
    predictors: pd.DataFrame
    runs: pd.DataFrame
    predictions: pd.DataFrame
    headline: pd.DataFrame


def roll_origins(
    tables: Several,
    *,
    n_origins: int = 6,
    planned_runs: int = 10,
    detector: str = ISOLATION_FOREST,
    explainer: str = AUTO,
    n_trees: int = 300,
    n_shuffles: int = 39,
    seed: int = 42,
) -> OriginStudy:
    """Repeat the shuffled history at several end dates of each table, and ask what foretells its excess.

    Parameters
    ----------
    tables : Periods, list of Periods, or dict from a name to each
        From `xdrift.split`. Every cut keeps their share of training rows and their number of windows.
        Judging a predictor takes at least four tables.
    n_origins : int
        The number of end dates, evenly spaced from half of a table to all of it.
    planned_runs : int
        The simulated tables for each condition of the planned experiment. 0 leaves it out.
    detector, explainer : str
        A name, or ``FILE.py:FUNCTION``.
    n_trees : int
    n_shuffles : int
        For each whole table. Every other test has 19.
    seed : int

    Returns
    -------
    OriginStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", size=4, n_rows=2000, n_features=4, rng=0))
    >>> study = studies.roll_origins(periods, n_origins=2, planned_runs=0, n_trees=50, n_shuffles=19)
    >>> study.cuts.query("blocks == 'a fifth of a window'")["clear"].tolist()  # the shift comes at 80%
    [False, True]
    """
    settings = dict(locals())
    n_origins = checked_count("n_origins", n_origins, 2)
    planned_runs = checked_count("planned_runs", planned_runs, 0)
    setups = [Setup.of(settings, periods=periods) for periods in by_name(tables, numbered=True).values()]
    changes = shuffles.changes(setups, n_shuffles)
    cuts = pd.concat([origins.origins(setup, n_origins, n_shuffles) for setup in setups], ignore_index=True)
    skill = predictors.skill(pick(counted(cuts), blocks=origins.SHORT))
    runs = pd.DataFrame()
    predictions = pd.DataFrame()
    if planned_runs:
        runs = planned.runs(setups[0].learner, setups[0].explainer, n_trees, planned_runs, seed)
        predictions = planned.predictions(runs)
    return OriginStudy(
        findings=[*answers.cut_findings(cuts), *predictors.findings(skill)],
        changes=changes,
        cuts=cuts,
        shares=answers.shares(cuts),
        predictors=skill,
        runs=runs,
        predictions=predictions,
        headline=answers.headline(changes, cuts),
    )
