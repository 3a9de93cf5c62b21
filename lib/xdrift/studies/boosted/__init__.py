"""Chapter 12: the book's questions, asked of a boosted model and its SHAP values, beside a forest."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from xdrift import parallel, text
from xdrift.errors import InputError, checked_count
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY, History, shuffled_history
from xdrift.finding import Finding
from xdrift.studies import shuffles
from xdrift.studies.boosted import early_warning, findings, windows
from xdrift.studies.boosted.pooling import across_datasets
from xdrift.studies.boosted.task import BOOSTED, EXPLAINED, FOREST, Task, real, with_numeric_target
from xdrift.studies.cache import cached, remember
from xdrift.studies.setup import Setup, Several, by_name

__all__ = [
    "BOOSTED",
    "EXPLAINED",
    "FOREST",
    "BoostedTrees",
    "Task",
    "across_datasets",
    "follow_boosted_trees",
    "real",
    "with_numeric_target",
]

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, repr=False)
class BoostedTrees:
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

    def __repr__(self) -> str:
        return f"<boosted trees and forests on {text.counted(len(self.datasets), 'dataset')}>"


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
    n_rounds : int
        XGBoost's boosting rounds.
    boosted_rows : int
        The most rows that a model is fitted on.
    boosted_samples : int
        Draws of those rows that a result is the mean of.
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
    boosted_shuffles = checked_count("boosted_shuffles", boosted_shuffles, 1, 10_000)
    n_shuffles = checked_count("n_shuffles", n_shuffles)
    tasks = {}
    for name, periods in by_name(datasets).items():
        if not ((periods.has_labels or periods.numeric_label) and len(periods.train.labelled())):
            raise InputError(
                f"{name} has no label to learn in its training period. Name one in xdrift.load(label=...)."
            )
        tasks[name] = Task(
            periods,
            n_rounds=checked_count("n_rounds", n_rounds, 1, 10_000),
            n_rows=checked_count("boosted_rows", boosted_rows, 100, 2**31),
            n_samples=checked_count("boosted_samples", boosted_samples, 1, 1000),
            n_trees=checked_count("n_trees", n_trees),
            seed=checked_count("seed", seed, 0, 2**31),
        )
    tables = follow(tasks)
    return BoostedTrees(
        findings=[
            findings.fidelity_finding(tables["fidelity"]),
            findings.lasting_finding(tables["transfer"]),
            *early_warning.findings(tables["stretches"]),
        ],
        datasets=_described(tasks, tables["stretches"]),
        changes=_changes(tasks, boosted_shuffles, n_shuffles),
        correlations=early_warning.correlations(tables["stretches"]),
        warnings=early_warning.warnings(tables["stretches"]),
        **tables,
    )


def follow(tasks: Mapping[str, Task]) -> Tables:
    """The tables ``fidelity``, ``transfer``, ``stability`` and ``stretches`` of every task."""
    key = ("boosted.follow", [task.fingerprint for task in tasks.values()])
    by_task = remember(key, lambda: parallel.run(_follow, [(task,) for task in tasks.values()]))
    return _stacked(dict(zip(tasks, by_task)), "dataset")


def _follow(task: Task) -> Tables:
    """Both learners on one task. They are explained and scored on the same rows, which are chosen once."""
    task_windows = windows.windows_of(task)
    stretches = early_warning.stretches_of(task)
    inputs = early_warning.shift_in_inputs(task, stretches)
    by_learner = {}
    for learner in (BOOSTED, FOREST):
        statics = [task.static(learner, sample) for sample in range(task.n_samples)]
        courses = windows.courses_of(task, task_windows, statics)
        by_learner[learner] = {
            "transfer": windows.transfer(task, task_windows, courses),
            "stability": windows.stability(task, task_windows, courses),
            "stretches": early_warning.watch(task, stretches, statics).merge(inputs),
        }
        if learner == BOOSTED:
            by_learner[learner]["fidelity"] = windows.fidelity(task, task_windows, courses)
    return _stacked(by_learner, "learner")


def _stacked(groups: Mapping[str, Tables], column: str) -> Tables:
    """The tables of the same name as one, with each group's name in a first `column`."""
    stacked = {}
    for name in next(iter(groups.values())):
        parts = {group: tables[name] for group, tables in groups.items() if name in tables}
        stacked[name] = pd.concat(parts, names=[column, None]).reset_index(column).reset_index(drop=True)
    return stacked


def _described(tasks: Mapping[str, Task], stretches: pd.DataFrame) -> pd.DataFrame:
    errors = stretches[stretches["learner"] == BOOSTED].groupby("dataset")["error"].mean()
    return pd.DataFrame(
        {
            "dataset": name,
            "features": len(task.features),
            "categories": len(task.periods.categories),
            "k": task.k,
            "measure": "mean absolute error" if task.periods.numeric_label else "ROC-AUC",
            "performance": errors[name] if task.periods.numeric_label else 1 - errors[name],
        }
        for name, task in tasks.items()
    )


@cached
def history(task: Task, n_shuffles: int = 19) -> dict[str, History]:
    """The boosted model's shuffled history of the last window, for each kind of new model."""
    periods = task.periods
    last = slice(*periods.edges[-2:])
    return shuffled_history(
        task.static(),
        task.table(periods.rows),
        periods.rows.y,
        slice(periods.edges[1]),
        {CUMULATIVE: slice(last.stop), WINDOW_ONLY: last},
        last,
        n_shuffles=n_shuffles,
        rng=task.rng("shuffled history"),
        most_fitted=task.n_rows,
        most_explained=EXPLAINED,
        in_parallel=True,
    )


def _changes(tasks: Mapping[str, Task], boosted_shuffles: int, forest_shuffles: int) -> pd.DataFrame:
    """The forests are those of Part I, with every feature, so that other chapters share their histories."""
    histories = {(name, BOOSTED): history(task, boosted_shuffles) for name, task in tasks.items()}
    for name, task in tasks.items():
        experiment = Setup(task.periods, n_trees=task.n_trees, seed=task.seed)
        histories[name, FOREST] = shuffles.history(experiment, forest_shuffles)
    rows = []
    for (name, learner), by_model in histories.items():
        for model, tested in by_model.items():
            place = {"dataset": name, "learner": learner, "model": model}
            rows.append(place | shuffles.history_row(tested) | {"reason": tested.reason})
    return pd.DataFrame(rows).drop(columns="features")
