"""Chapter 16: four ways to look after a boosted model, through several retrains in a row."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift import parallel, text
from xdrift.checks.retraining.retrain import retrain
from xdrift.checks.retraining.rows import TooFewRows
from xdrift.data.periods import Period
from xdrift.errors import checked_count
from xdrift.explain.excess import MARGIN
from xdrift.explain.methods import BOOSTED
from xdrift.explain.moved import moved_share
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, average, combine
from xdrift.models import Model, adapt
from xdrift.stats.metrics import log_losses
from xdrift.studies.cache import cached
from xdrift.studies.setup import COMPARED_ROWS, Setup, Several, by_name
from xdrift.studies.tables import across_datasets, by_dataset, counted, how_many, pick

STEADY = "steady"
FRESH = "fresh"
CUMULATIVE = "cumulative"
NEVER = "never"
MOVES_LESS = Rule(
    "steady_moves_less",
    side=-1,
    margin=MARGIN,
    claim="a steady retrain changes the explanations less than a refit on all rows does",
    denial="a steady retrain changes the explanations as much as a refit on all rows does",
    measure="moved share, less that of a refit on all rows",
)
LOSES = Rule(
    "steady_loses_accuracy",
    side=1,
    margin=0.02,
    claim="a steady retrain is less accurate than a refit on all rows",
    denial="a steady retrain is no less accurate than a refit on all rows",
    measure="relative change in loss, against a refit on all rows",
)
FROM_FIRST = "from first"
TURN_COLUMNS = ["dataset", "window", "policy", "choice", "trees", "kilobytes", "loss", "moved", FROM_FIRST]


class Retrains(NamedTuple):
    """The result of `retrain_in_turn`. Intervals cover the rows that are scored.

    Attributes
    ----------
    turns : DataFrame
        A row for each ``dataset``, ``window`` that was learnt from, and ``policy``. It has the ``choice`` that
        `xdrift.retrain` made, the model's ``trees`` and ``kilobytes``, its ``loss`` on the next window, and the
        share of importance that ``moved`` there: from the model before, and ``from first``.
    means : DataFrame
        The ``estimate`` of each ``measure``, "loss" or "moved" as a mean over the retrains, and "from first" after
        the last.
    against_cumulative, against_fresh : DataFrame
        For each other policy, its loss over that rival's less 1, and its moved shares less the rival's. The
        ``verdict`` says whether that is above zero for the loss, or below zero for a moved share.
    costs : DataFrame
        For each dataset, the steady policy's ``choices``, and the ``trees`` and ``size`` of its last model as
        multiples of the last fresh fit's.
    findings : list
        The two answers, over all datasets. The rival is the refit on all rows, which is what most teams do.
    """

    turns: pd.DataFrame
    means: pd.DataFrame
    against_fresh: pd.DataFrame
    costs: pd.DataFrame
    findings: list[Finding]
    against_cumulative: pd.DataFrame


def retrain_in_turn(
    tables: Several, *, n_rounds: int = 100, n_rows: int = 10_000, seed: int = 42
) -> Retrains:
    """Retrain XGBoost on each window in turn, and score it on the next, under four policies.

    The ``steady`` policy calls `xdrift.retrain`. The ``fresh`` one fits on the latest window, the
    ``cumulative`` one on all rows so far, and ``never`` keeps the first model. Where a window has too few rows
    of a class, every policy waits, and adds those rows to the next window.
    The loss is the log loss, or for a number the root mean squared error.

    Parameters
    ----------
    tables : list of Periods, or a dict of them by name
        Labelled tables from `xdrift.split`, each with at least two windows.
    n_rounds : int
        The trees of a fresh fit.
    n_rows : int
        The most rows that are drawn from the training period. A window gives at most half as many.
    seed : int

    Returns
    -------
    Retrains

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("concept", n_rows=4000, rng=0), windows=2)
    >>> studies.retrain_in_turn([periods], n_rounds=10).turns["policy"].tolist()
    ['steady', 'fresh', 'cumulative', 'never']
    """
    n_rows = checked_count("n_rows", n_rows, least=100, most=10**8)
    setups = [
        Setup(periods, BOOSTED, most_fitted=n_rows, n_rounds=n_rounds, seed=seed)
        for periods in by_name(tables).values()
    ]
    turns = pd.DataFrame(_all_turns(setups), columns=TURN_COLUMNS)
    means = _means(turns)
    against_cumulative = _against(CUMULATIVE, means)
    answers = findings(means, against_cumulative)
    return Retrains(turns, means, _against(FRESH, means), _costs(turns), answers, against_cumulative)


@cached
def _all_turns(setups: list[Setup]) -> list[tuple[Any, ...]]:
    return [row for rows in parallel.run(_turns, [(setup,) for setup in setups]) for row in rows]


def _turns(setup: Setup) -> list[tuple[Any, ...]]:
    """Each retrain changes the next, so this is a chain, and no plan of the engine."""
    if not setup.can_learn(setup.training):
        return []
    models = dict.fromkeys([STEADY, FRESH, CUMULATIVE, NEVER], setup.fit(setup.training, prepared=False))
    drawn = [setup.fitted_rows(setup.training)]
    drawn += [
        each.labelled().sample(setup.most_fitted // 2, setup.rng(each.name)) for each in setup.periods.windows
    ]
    X = pd.concat(map(setup.table, drawn), ignore_index=True)
    y = pd.Series(np.concatenate([each.y for each in drawn]))
    n_learnt, *ends = np.cumsum([len(each) for each in drawn])

    rows = []
    for window, end, following in zip(drawn[1:], ends, drawn[2:]):
        retrained = _retrained(models, X[:end], y[:end], n_learnt, setup.seed)
        if retrained is None or not len(following):
            continue
        choice, successors = retrained
        explained = setup.table(following.sample(COMPARED_ROWS, setup.rng(f"explained {following.name}")))
        explain = cache(partial(Model.explain, X=explained))
        for policy, model in successors.items():
            measures = _measures(setup, model, [models[policy], models[NEVER]], following, explain)
            rows.append((setup.name, window.name, policy, choice if policy == STEADY else None, *measures))
        models = successors
        n_learnt = end
    return rows


def _retrained(
    models: dict[str, Model], X: pd.DataFrame, y: pd.Series, n_learnt: int, seed: int
) -> tuple[str, dict[str, Model]] | None:
    """The steady choice and each policy's next model. The rows after the first `n_learnt` are new.

    None if the new rows have too few of a class to choose by.
    """
    old_rows = X[:n_learnt], y[:n_learnt]
    new_rows = X[n_learnt:], y[n_learnt:]
    try:
        steady = retrain(models[STEADY], *new_rows, *old_rows, rng=seed, sample_weight=1, progress=False)
    except TooFewRows:
        return None
    learner = models[NEVER]
    return steady.choice, {
        STEADY: adapt(steady.model),
        FRESH: learner.refit(*new_rows, seed),
        CUMULATIVE: learner.refit(X, y, seed),
        NEVER: learner,
    }


def _measures(
    setup: Setup, model: Model, earlier: list[Model], rows: Period, explain: Callable[[Model], pd.DataFrame]
) -> tuple[Any, ...]:
    """A model's trees and kilobytes; and on `rows`, its loss and how far it has moved from each `earlier` one."""
    booster = model.estimator.get_booster()
    scores = model.score(setup.table(rows))
    if setup.periods.numeric_label:
        loss = combine(np.sqrt, Estimate.mean((scores - rows.y) ** 2, rows.name))
    else:
        loss = Estimate.mean(log_losses(np.where(rows.y == 1, scores, 1 - scores)), rows.name)
    moved = [
        Estimate(0.0) if each is model else moved_share(explain(each), explain(model), rows.name)
        for each in earlier
    ]
    return booster.num_boosted_rounds(), len(booster.save_raw()) / 1000, loss, *moved


def _means(turns: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (dataset, policy), group in turns.groupby(["dataset", "policy"], sort=False):
        rows += [
            (dataset, policy, name, average(group[name]).within(0, np.inf)) for name in ("loss", "moved")
        ]
        rows.append((dataset, policy, FROM_FIRST, group[FROM_FIRST].iloc[-1]))
    return pd.DataFrame(rows, columns=["dataset", "policy", "measure", "estimate"])


def _against(rival: str, means: pd.DataFrame) -> pd.DataFrame:
    theirs = means[means["policy"] == rival].set_index(["dataset", "measure"])["estimate"]
    rows = []
    for dataset, policy, measure, estimate in means[means["policy"] != rival].itertuples(index=False):
        if measure == "loss":
            difference = (estimate / theirs[dataset, measure] - 1).interval()
            verdict = LOSES.verdict(difference)
        else:
            difference = (estimate - theirs[dataset, measure]).interval()
            verdict = MOVES_LESS.verdict(difference)
        rows.append((dataset, policy, measure, difference, verdict))
    return pd.DataFrame(rows, columns=["dataset", "policy", "measure", "estimate", "verdict"])


def _costs(turns: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for dataset, group in turns.groupby("dataset", sort=False):
        last = group.groupby("policy")[["trees", "kilobytes"]].last()
        growth = last.loc[STEADY] / last.loc[FRESH]
        rows.append((dataset, ", ".join(group["choice"].dropna()), growth["trees"], growth["kilobytes"]))
    return pd.DataFrame(rows, columns=["dataset", "choices", "trees", "size"])


def findings(means: pd.DataFrame, against_cumulative: pd.DataFrame) -> list[Finding]:
    """Whether the steady policy moves less than a refit on all rows, and whether it is less accurate."""
    if means.empty:
        why = "no dataset has enough labelled rows, of each class if any, in its training period and in two windows."
        return [MOVES_LESS.undecided(why), LOSES.undecided(why)]
    shares = by_dataset(pick(means, measure="moved"), "policy")
    less = across_datasets(shares[STEADY] - shares[CUMULATIVE])
    losses = counted(pick(against_cumulative, policy=STEADY, measure="loss"))
    loss = across_datasets(losses["estimate"])
    refit_wins = pick(losses, verdict="yes")["dataset"]
    where = text.names(refit_wins, most=8) if len(refit_wins) else "no dataset"
    return [
        MOVES_LESS.finding(
            less,
            f"as a mean over {how_many(shares.index)}, it moves {shares[STEADY].mean():.0%} of the "
            f"importance, and a refit on all rows {shares[CUMULATIVE].mean():.0%}. The difference is {less:+.0%}.",
        ),
        LOSES.finding(
            loss,
            f"its loss on the next window differs by {loss:+.0%}. The refit is clearly better on {where}.",
        ),
    ]
