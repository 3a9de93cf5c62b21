"""Chapter 14: when do explanations change?"""

from typing import NamedTuple

import pandas as pd

from xdrift.errors import checked_count
from xdrift.explain.methods import AUTO, ISOLATION_FOREST
from xdrift.finding import Finding
from xdrift.studies import shuffles
from xdrift.studies.engine import stacked
from xdrift.studies.setup import Setup, Several, by_name
from xdrift.studies.tables import counted
from xdrift.studies.when import answers, crossed, origins, predictors, rules


class OriginStudy(NamedTuple):
    """The tables of `roll_origins`.

    An ``estimate`` is an excess with its 95% interval, and ``clear`` says whether that is above zero and the margin.
    In `changes`, `cuts` and `new_cuts`, a row is one shuffled history, and ``features`` has the columns behind a clear
    excess. ``outcome`` is the ``verdict``, or "wandering" where only that withheld one. A row that could not be
    tested has a ``reason``.

    Attributes
    ----------
    findings : list of Finding
        Whether more cuts have a clear excess, and whether more say yes, than false alarms would give; whether each
        predictor foretells the excess; and whether each kind of model's rule holds in the crossed experiment, and
        foresees a change in the new tables.
    changes : DataFrame
        The detector on each whole ``dataset``, under the cumulative and the window-only ``model``.
    cuts : DataFrame
        The cumulative detector, for each ``dataset``, ``share`` of its rows and length of ``blocks``, with the
        predictors.
    shares : DataFrame
        For each dataset and length of blocks: the ``cuts`` tested, and how many are ``clear`` and say ``yes``.
    predictors : DataFrame
        The share of the squared error that each ``predictor`` removes on a dataset that was left out.
    runs : DataFrame
        The crossed experiment: a row for each ``dataset``, ``kind`` of model, ``condition`` and new ``model``.
    predictions : DataFrame
        For each of those cells: the mean over the datasets, its ``prediction``, and whether that was ``met``.
    headline : DataFrame
        The ``value`` of each ``figure`` that a summary quotes.
    new_cuts : DataFrame
        As `cuts`, for each ``kind`` of model, on the tables that the rules were not made on.
    scores : DataFrame
        At how many of those ``cuts`` each ``guess`` is ``right``: the rule, and its rivals.
    """

    findings: list[Finding]
    changes: pd.DataFrame
    cuts: pd.DataFrame
    shares: pd.DataFrame
    predictors: pd.DataFrame
    runs: pd.DataFrame
    predictions: pd.DataFrame
    headline: pd.DataFrame
    new_cuts: pd.DataFrame
    scores: pd.DataFrame


def roll_origins(
    tables: Several,
    *,
    n_origins: int = 6,
    planned_runs: int = 10,
    detector: str = ISOLATION_FOREST,
    explainer: str = AUTO,
    n_trees: int = 300,
    n_rounds: int = 100,
    n_shuffles: int = 39,
    seed: int = 42,
) -> OriginStudy:
    """Plant changes in each table, and repeat the shuffled history at several end dates of it.

    Parameters
    ----------
    tables : Periods, list of Periods, or dict from a name to each
        From `xdrift.split`. Every cut keeps their share of training rows and their number of windows.
        Judging a predictor takes at least four tables.
    n_origins : int
        The number of end dates, evenly spaced from half of a table to all of it.
    planned_runs : int
        The runs of the crossed experiment on each table. 0 leaves it out.
    detector, explainer : str
        A name, or ``FILE.py:FUNCTION``.
    n_trees, n_rounds : int
        The size of the detector, and of the booster.
    n_shuffles : int
        For the detector on each whole table. Every other test has 19.
    seed : int

    Returns
    -------
    OriginStudy

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.load(xd.simulate("sudden", size=4, n_rows=2000, n_features=4, rng=0).X))
    >>> study = studies.roll_origins(periods, n_origins=2, planned_runs=0, n_trees=50, n_shuffles=19)
    >>> study.cuts.query("blocks == 'a fifth of a window'")["clear"].tolist()  # the shift comes at 80%
    [False, True]
    """
    settings = dict(locals())
    n_origins = checked_count("n_origins", n_origins, 2)
    planned_runs = checked_count("planned_runs", planned_runs, 0)
    setups = [Setup.of(settings, periods=periods) for periods in by_name(tables, numbered=True).values()]
    named = {(setup.name, setup.periods.data.simulated): setup for setup in setups}
    changes = stacked(lambda setup: shuffles.changes(setup, n_shuffles), named, "dataset", "simulated")
    cuts = pd.concat([origins.origins(setup, n_origins, n_shuffles) for setup in setups], ignore_index=True)
    skill = predictors.skill(origins.tested(counted(cuts)))
    findings = [*answers.cut_findings(cuts), *predictors.findings(skill)]

    runs = predictions = new_cuts = scores = pd.DataFrame()
    if planned_runs:
        runs = crossed.runs(setups, planned_runs)
        predictions = crossed.predictions(runs)
        findings += answers.rule_findings(runs)
    if new := [setup for setup in setups if rules.is_new(setup.name)]:
        new_cuts = origins.by_kind(new, n_origins, n_shuffles)
        scores = answers.scores(counted(new_cuts))
        findings += answers.score_findings(counted(new_cuts))
    return OriginStudy(
        findings=findings,
        changes=changes,
        cuts=cuts,
        shares=answers.shares(cuts),
        predictors=skill,
        runs=runs,
        predictions=predictions,
        headline=answers.headline(changes, cuts),
        new_cuts=new_cuts,
        scores=scores,
    )
