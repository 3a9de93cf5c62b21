"""Chapter 15: fidelity, transfer and the shuffled history, under other learners and other explainers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xdrift.errors import checked_count
from xdrift.explain import methods
from xdrift.explain.difference import MOVED
from xdrift.explain.history import CUMULATIVE
from xdrift.explain.methods import AUTO, ISOLATION_FOREST
from xdrift.explain.moved import moved_share
from xdrift.finding import Finding
from xdrift.intervals import Estimate
from xdrift.studies import plans, probes, shuffles
from xdrift.studies.engine import Case, measure, stacked
from xdrift.studies.other_models import verdicts
from xdrift.studies.other_models.verdicts import CONSTANT, OLD_OVER_RANDOM, RANDOM, RANDOM_AT_ONE
from xdrift.studies.setup import Setup, Several, by_name
from xdrift.studies.tables import Study

PAIRS = (
    (ISOLATION_FOREST, AUTO),
    (ISOLATION_FOREST, "exiffi-authors"),
    (ISOLATION_FOREST, "diffi"),
    (ISOLATION_FOREST, "shap"),
    ("eif", "exiffi-authors"),
    ("eif+", "exiffi-authors"),
    ("mahalanobis", "shap"),
    (methods.LINEAR, AUTO),
    (methods.BOOSTED, AUTO),
)
"""Four explainers on one learner, and every other learner under an explainer that it shares with that one."""


@dataclass(frozen=True, repr=False)
class Comparison(Study):
    """Pairs of a learner and an explainer on several datasets, as `compare_methods` returns them.

    Each table names the pair as ``method``, and its parts as ``learner`` and ``explainer``. All describe the
    last window.

    Attributes
    ----------
    findings : list of Finding
        ``every_method_beats_random``, ``methods_agree``, ``explainer_matters`` and ``learner_matters``.
    estimates : DataFrame
        For each ``dataset``, by ``model`` and ``measure``. The static model has four. ``random`` and
        ``constant`` are its fidelity, as a multiple of that of random features and of a constant explanation,
        which gives every row the mean importance. ``floor`` is the moved share from its own to that one.
        ``random at k = 1`` replaces one feature, where the others replace 5, or half if that is fewer.
        The cumulative and the window-only model have four: the transfer ``gap``, the old explanations' fidelity
        over that of random features (``old over random``), the share that ``moved`` with signs dropped, and the
        share of rows whose ``leading`` feature changes. Intervals cover the rows and the draws.
    means : DataFrame
        The same as means over the datasets, with intervals that cover the choice of datasets.
    changes : DataFrame
        For each ``dataset``: the cumulative model against shuffled history, with the excess as ``estimate``.
        ``clear`` says whether it is above zero and the margin, and ``verdict`` allows for ``wandering`` too.
    counts : DataFrame
        For each of the book's findings, the number of datasets on which it holds under each method.
    """

    findings: list[Finding]
    estimates: pd.DataFrame
    means: pd.DataFrame
    changes: pd.DataFrame
    counts: pd.DataFrame


def compare_methods(
    datasets: Several,
    *,
    detector: str = ISOLATION_FOREST,
    explainer: str = AUTO,
    n_trees: int = 300,
    n_shuffles: int = 39,
    n_rounds: int = 100,
    boosted_rows: int = 10_000,
    boosted_samples: int = 4,
    boosted_shuffles: int = 19,
    seed: int = 42,
) -> Comparison:
    """Compare learners under one explainer, and explainers on one learner.

    The Isolation Forest is explained by ExIFFI in both forms, DIFFI and SHAP values. The two oblique
    forests are explained by count-normalised ExIFFI. A Mahalanobis distance, a linear model and XGBoost are
    explained by SHAP values. The last two are left out of a dataset without labels.

    Parameters
    ----------
    datasets : list of Periods, or dict from a name to each
        From `xdrift.split`. A finding needs three datasets.
    detector, explainer : str
        A further pair to compare, each a name or ``FILE.py:FUNCTION``.
    n_trees : int
        In each forest.
    n_shuffles, boosted_shuffles : int
        Shuffled histories of the Isolation Forest with ExIFFI, and of every other pair. A verdict takes 19.
    n_rounds : int
        XGBoost's boosting rounds.
    boosted_rows : int
        The most rows that a model of the label is fitted on. A detector has all of them, as in Part I.
    boosted_samples : int
        Draws of those rows, or seeds of a detector, that a result is the mean of.
    seed : int

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", size=3, n_rows=1000, n_features=4, rng=0), windows=2)
    >>> study = studies.compare_methods([periods], n_trees=20, n_shuffles=19, n_rounds=5, boosted_samples=1)
    >>> study.changes.query("learner == 'Mahalanobis distance'")["verdict"].item()
    'yes'
    """
    settings = dict(locals())
    n_shuffles = checked_count("n_shuffles", n_shuffles)
    boosted_shuffles = checked_count("boosted_shuffles", boosted_shuffles)
    tables = by_name(datasets)
    setups: dict[tuple[str, ...], Setup] = {}
    for learner, name in (*PAIRS, (methods.detector(detector), explainer)):
        for dataset, periods in tables.items():
            setup = Setup.compared(settings, periods, learner, explainer=name)
            if setup.can_learn(setup.training):
                titles = (setup.learner.title, setup.explainer_title)
                setups.setdefault((dataset, ", ".join(titles), *titles), setup)

    def changed(setup: Setup) -> pd.DataFrame:
        count = n_shuffles if setup.is_papers_method else boosted_shuffles
        return shuffles.changes(setup, count, [CUMULATIVE]).drop(columns=["model", "features"])

    by = ("dataset", "method", "learner", "explainer")
    estimates = stacked(last_window, setups, *by)
    changes = stacked(changed, setups, *by)
    return Comparison(
        findings=verdicts.findings(estimates, changes),
        estimates=estimates,
        means=verdicts.means(estimates),
        changes=changes,
        counts=verdicts.counts(estimates, changes),
    )


def last_window(setup: Setup) -> pd.DataFrame:
    """One method's ``estimates`` on one dataset. Methods with one learner explain the same models and rows."""
    return measure(setup, plans.last, {"method": _probe}).drop(columns="window")


def _probe(case: Case) -> dict[str, Estimate]:
    return _against_baselines(case) if case.is_static else _after_retrain(case)


def _against_baselines(case: Case) -> dict[str, Estimate]:
    """Fidelity over that of random features and of a constant explanation, and how far that one lies."""
    ks = [case.setup.k, 1]
    own = case.mean(case.fidelity(ks=ks))
    over_random = own / case.mean(case.random_fidelity(ks))
    sizes = np.abs(case.importance)
    constant = np.tile(sizes.mean(axis=0), (len(sizes), 1))
    return {
        RANDOM: over_random.part(0),
        RANDOM_AT_ONE: over_random.part(1),
        CONSTANT: own.part(0) / case.mean(case.fidelity(case.top(importance=constant))),
        "floor": moved_share(sizes, constant, case.rows.name),
    }


def _after_retrain(case: Case) -> dict[str, Estimate]:
    """Signs are dropped from the moved share, since only some explainers have them."""
    over_random = case.mean(case.fidelity(case.old.top())) / case.mean(case.random_fidelity())
    return probes.difference(case) | {MOVED: probes.unsigned(case), OLD_OVER_RANDOM: over_random}
