"""Chapter 14: when do explanations change?"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from xdrift.data.periods import Periods
from xdrift.errors import InputError, checked_count
from xdrift.explain import methods
from xdrift.explain.methods import AUTO, ISOLATION_FOREST
from xdrift.finding import Finding
from xdrift.studies import shuffles
from xdrift.studies.setup import Setup, by_name
from xdrift.studies.tables import pick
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
        The planned experiment: a row for each simulated table, with its ``condition``.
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
    tables: Sequence[Periods] | Mapping[str, Periods] | Periods,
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
    n_origins = checked_count("n_origins", n_origins, 2, 100)
    planned_runs = checked_count("planned_runs", planned_runs, 0, 1000)
    if isinstance(tables, Mapping):
        tables = list(by_name(tables).values())
    experiments = [
        Setup(periods, n_trees=n_trees, seed=seed, learner=methods.detector(detector), explainer=explainer)
        for periods in (tables if isinstance(tables, Sequence) else [tables])
    ]
    if not experiments:
        raise InputError("tables is empty. Pass at least one result of xdrift.split.")
    names = _distinct([each.name for each in experiments])

    changes = _joined([shuffles.changes([each], n_shuffles) for each in experiments], names)
    cuts = _joined([origins.origins(each, n_origins, n_shuffles) for each in experiments], names)
    skill = predictors.skill(pick(cuts, blocks=origins.SHORT))
    runs = pd.DataFrame()
    predictions = pd.DataFrame()
    if planned_runs:
        runs = planned.runs(experiments[0].learner, experiments[0].explainer, n_trees, planned_runs, seed)
        predictions = planned.predictions(runs)
    return OriginStudy(
        findings=[*answers.cut_findings(cuts), *answers.predictor_findings(skill)],
        changes=changes,
        cuts=cuts,
        shares=answers.shares(cuts),
        predictors=skill,
        runs=runs,
        predictions=predictions,
        headline=answers.headline(changes, cuts),
    )


def _distinct(names: list[str]) -> list[str]:
    """The names, with a number after each that is not alone. Tables in memory all have the same one."""
    return [name if names.count(name) == 1 else f"{name} {i + 1}" for i, name in enumerate(names)]


def _joined(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    return pd.concat([table.assign(dataset=name) for table, name in zip(tables, names)], ignore_index=True)
