"""Chapter 15: fidelity, transfer and the shuffled history, under other learners and other explainers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from xdrift import parallel, text
from xdrift.errors import checked_count
from xdrift.explain import methods
from xdrift.explain.history import CUMULATIVE, History
from xdrift.explain.methods import ISOLATION_FOREST
from xdrift.finding import Finding
from xdrift.studies import boosted, shuffles
from xdrift.studies.boosted import Task
from xdrift.studies.cache import remember
from xdrift.studies.engine import Cells
from xdrift.studies.other_models import verdicts
from xdrift.studies.other_models.trial import LINEAR, XGBOOST, Method, Trial
from xdrift.studies.setup import Setup, Several, by_name

DETECTOR_PAIRS = (
    (ISOLATION_FOREST, "exiffi"),
    (ISOLATION_FOREST, "exiffi-authors"),
    (ISOLATION_FOREST, "diffi"),
    (ISOLATION_FOREST, "shap"),
    ("eif", "exiffi-authors"),
    ("eif+", "exiffi-authors"),
    ("mahalanobis", "shap"),
)
"""Four explainers on one learner, and every other detector under an explainer that it shares with that learner."""


@dataclass(frozen=True, repr=False)
class Comparison:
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

    def __repr__(self) -> str:
        datasets = text.counted(self.changes["dataset"].nunique(), "dataset")
        return f"<{len(self.counts)} methods on {datasets}>"


class _Result(NamedTuple):
    """One method on one dataset."""

    names: dict[str, str]
    estimates: Cells
    history: History


def compare_methods(
    datasets: Several,
    *,
    detector: str = ISOLATION_FOREST,
    explainer: str = methods.AUTO,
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
        The most rows that a model is fitted on.
    boosted_samples : int
        Draws of those rows, each with a seed of its own, that a result is the mean of.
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
    n_shuffles = checked_count("n_shuffles", n_shuffles)
    boosted_shuffles = checked_count("boosted_shuffles", boosted_shuffles, 1, 10_000)
    settings = {
        "n_rounds": checked_count("n_rounds", n_rounds, 1, 10_000),
        "n_rows": checked_count("boosted_rows", boosted_rows, 100, 2**31),
        "n_samples": checked_count("boosted_samples", boosted_samples, 1, 1000),
        "n_trees": checked_count("n_trees", n_trees),
        "seed": checked_count("seed", seed, 0, 2**31),
    }
    tasks = {name: Task(periods, **settings) for name, periods in by_name(datasets).items()}
    results = []
    for method in _methods(detector, explainer, next(iter(tasks.values()))):
        results += _results_of(method, tasks, n_shuffles, boosted_shuffles)
    return _comparison(results)


def _methods(detector: str, explainer: str, task: Task) -> list[Method]:
    """The book's methods, and then the pair that was asked for unless it is among them."""
    chosen = [Method(methods.detector(learner), methods.explainer(name)) for learner, name in DETECTOR_PAIRS]
    chosen += [Method(learner, methods.explainer("shap")) for learner in (LINEAR, XGBOOST)]
    further = Trial(task, Method(methods.detector(detector), methods.explainer(explainer))).resolved()
    is_new = further.fingerprint not in [method.fingerprint for method in chosen]
    return [*chosen, further] if is_new else chosen


def _results_of(
    method: Method, tasks: Mapping[str, Task], n_shuffles: int, boosted_shuffles: int
) -> list[_Result]:
    """One method on each dataset that it can learn from."""
    trials = {name: Trial(task, method) for name, task in tasks.items()}
    trials = {name: trial for name, trial in trials.items() if trial.can_learn}
    estimates = _each(Trial.estimates, list(trials.values()))
    if method.learner == XGBOOST:  # these histories, and the next, are other chapters' too
        histories = [boosted.history(trial.task, boosted_shuffles)[CUMULATIVE] for trial in trials.values()]
    elif method.names["method"] == verdicts.PAPERS:
        histories = [_papers_history(trial.task, n_shuffles) for trial in trials.values()]
    else:
        histories = _each(Trial.history, list(trials.values()), boosted_shuffles)
    names = [{"dataset": name} | method.names for name in trials]
    return list(map(_Result, names, estimates, histories))


def _each(measure: Callable[..., Any], trials: list[Trial], *settings: int) -> list[Any]:
    """``measure(trial, *settings)`` for each trial, side by side and through the cache."""
    key = (measure.__qualname__, [trial.fingerprint for trial in trials], settings)
    return remember(key, lambda: parallel.run(measure, [(trial, *settings) for trial in trials]))


def _papers_history(task: Task, n_shuffles: int) -> History:
    experiment = Setup(task.periods, n_trees=task.n_trees, seed=task.seed)
    return shuffles.history(experiment, n_shuffles, models=[CUMULATIVE])[CUMULATIVE]


def _comparison(results: list[_Result]) -> Comparison:
    estimates = pd.DataFrame(
        result.names | {"model": model, "measure": measure, "estimate": estimate}
        for result in results
        for (model, measure), estimate in result.estimates.items()
    )
    changes = pd.DataFrame(result.names | shuffles.history_row(result.history) for result in results)
    return Comparison(
        findings=verdicts.findings(estimates, changes),
        estimates=estimates,
        means=verdicts.means(estimates),
        changes=changes.drop(columns="features"),
        counts=verdicts.counts(estimates, changes),
    )
