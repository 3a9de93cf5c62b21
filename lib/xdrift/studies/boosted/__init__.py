"""Chapter 12: the book's questions, asked of a boosted model and its SHAP values, beside a forest."""

from dataclasses import dataclass, replace

import pandas as pd

from xdrift.errors import InputError, checked_count
from xdrift.explain import methods
from xdrift.finding import Finding
from xdrift.studies import shuffles
from xdrift.studies.boosted import early_warning, windows
from xdrift.studies.boosted.windows import BOOSTED, FOREST
from xdrift.studies.engine import as_one
from xdrift.studies.setup import PAPERS_K, Setup, Several, by_name, require_label
from xdrift.studies.tables import Study


@dataclass(frozen=True, repr=False)
class BoostedTrees(Study):
    """XGBoost with SHAP and a forest with ExIFFI on several datasets, as `follow_boosted_trees` returns them.

    Each table is tidy, and says which ``learner`` a row is of. Intervals cover the rows and the draws.

    Attributes
    ----------
    findings : list of Finding
        ``shap_beats_rules``, ``forests_last_longer``, ``shift_warns_of_error`` and ``estimate_warns_of_error``.
    datasets : DataFrame
        Each dataset's ``features``, ``categories`` and ``k``, and the static boosted model's ``performance``.
    fidelity : DataFrame
        By ``window`` and ``method``: the static boosted model's fidelity, as a share of a greedy search's.
    transfer : DataFrame
        By ``window``: each ``measure`` of the change from the static to each new ``model``.
    changes : DataFrame
        The last window against shuffled history: the share that ``moved``, its mean when ``shuffled``, the
        excess as ``estimate``, the ``p_value``, whether the table was ``wandering``, and the ``verdict``.
    stability : DataFrame
        Each ``feature``'s stability ``S``, its ``scaled S`` and its ``share`` of the importance.
    stretches : DataFrame
        By ``stretch`` of time: the static model's ``error``, and five signals that need no label.
    correlations : DataFrame
        Each ``signal``'s rank correlation with the error over a dataset's stretches, as ``estimate``.
    warnings : DataFrame
        Their means over the datasets, for the same stretch and the next. ``power`` is the chance that this
        many datasets would show a true mean of 0.3.
    """

    findings: list[Finding]
    datasets: pd.DataFrame
    fidelity: pd.DataFrame
    transfer: pd.DataFrame
    changes: pd.DataFrame
    stability: pd.DataFrame
    stretches: pd.DataFrame
    correlations: pd.DataFrame
    warnings: pd.DataFrame


def follow_boosted_trees(
    datasets: Several,
    *,
    n_rounds: int = 100,
    boosted_rows: int = 10_000,
    boosted_samples: int = 4,
    boosted_shuffles: int = 19,
    n_trees: int = 300,
    n_shuffles: int = 39,
    seed: int = 42,
) -> BoostedTrees:
    """Follow XGBoost and its SHAP values through each dataset's windows, beside an Isolation Forest.

    An explanation names k features, where k is a third of them, and at most five.

    Parameters
    ----------
    datasets : list of Periods, or dict from a name to each
        From `xdrift.split`, each with two classes or a numeric label. A finding needs three datasets.
        One with too few labels to learn from in its training period is left out.
    n_rounds : int
        XGBoost's boosting rounds.
    boosted_rows : int
        The most rows that a boosted model is fitted on. A forest has all rows and columns, as in Part I.
    boosted_samples : int
        Draws of those rows, or seeds of the forest, that a result is the mean of.
    boosted_shuffles, n_shuffles : int
        Shuffled histories of the boosted model, and of the forest. A verdict takes 19.
    n_trees : int
        In each forest.
    seed : int

    Returns
    -------
    BoostedTrees

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", size=2, n_rows=2000, n_features=4, rng=0), windows=2)
    >>> study = studies.follow_boosted_trees([periods], n_rounds=5, boosted_samples=1, n_trees=10, n_shuffles=19)
    >>> shift = study.stretches.query("learner == 'boosted trees'")["explanation shift"]
    >>> bool(shift.iloc[-1] > 3 * shift.iloc[0])
    True
    """
    settings = dict(locals())
    boosted_shuffles = checked_count("boosted_shuffles", boosted_shuffles)
    n_shuffles = checked_count("n_shuffles", n_shuffles)
    setups = {}
    for name, periods in by_name(datasets).items():
        require_label(periods)
        boosted = Setup.compared(settings, periods, methods.BOOSTED)
        if boosted.can_learn(boosted.training):
            k = min(max(len(boosted.features) // 3, 1), PAPERS_K)
            setups[name, BOOSTED] = replace(boosted, k=k)
            setups[name, FOREST] = Setup.compared(settings, periods, methods.ISOLATION_FOREST, k=k)
    if not setups:
        raise InputError(
            "No dataset has enough labels to learn from in its training period. Give it more rows."
        )

    by = ("dataset", "learner")
    only_boosted = {place: setup for place, setup in setups.items() if not setup.learner.is_detector}
    tables = {
        place: _tables(setup, boosted_shuffles if place in only_boosted else n_shuffles)
        for place, setup in setups.items()
    }
    fidelity, transfer, stretches, changes, stability = (
        as_one({place: each[name] for place, each in tables.items() if name in each}, *by)
        for name in ("fidelity", "transfer", "stretches", "changes", "stability")
    )
    errors = stretches.groupby(list(by))["error"].mean()
    return BoostedTrees(
        findings=[
            windows.fidelity_finding(fidelity),
            windows.lasting_finding(transfer),
            *early_warning.findings(stretches),
        ],
        datasets=pd.DataFrame(_described(setup, errors[place]) for place, setup in only_boosted.items()),
        fidelity=fidelity,
        transfer=transfer,
        changes=changes,
        stability=stability,
        stretches=stretches,
        correlations=early_warning.correlations(stretches),
        warnings=early_warning.warnings(stretches),
    )


def _tables(setup: Setup, n_shuffles: int) -> dict[str, pd.DataFrame]:
    """All of one setup's tables in a row, so that they share its recent fits."""
    tables = {
        "transfer": windows.transfer(setup),
        "stretches": early_warning.watch(setup),
        "stability": windows.stability(setup),
        "changes": shuffles.changes(setup, n_shuffles).drop(columns="features"),
    }
    return tables if setup.learner.is_detector else tables | {"fidelity": windows.fidelity(setup)}


def _described(setup: Setup, error: float) -> dict[str, object]:
    is_number = setup.periods.numeric_label
    return {
        "dataset": setup.name,
        "features": len(setup.features),
        "categories": len(setup.periods.categories),
        "k": setup.k,
        "measure": "mean absolute error" if is_number else "ROC-AUC",
        "performance": error if is_number else 1 - error,
    }
