"""Running the planned experiment of `design`, and holding its predictions against the runs."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.explain import methods
from xdrift.explain.history import CUMULATIVE, shuffled_history
from xdrift.intervals import Estimate
from xdrift.studies import shuffles
from xdrift.studies.cache import cached
from xdrift.studies.tables import values_of
from xdrift.studies.when import design

EXPLAINED_ROWS = 300


@cached
def runs(
    detector: methods.Learner, explainer: methods.Explainer, n_trees: int, n_tables: int, seed: int
) -> pd.DataFrame:
    """A row for each of `n_tables` simulated tables under each condition."""
    tasks = [
        (
            condition,
            detector,
            explainer,
            n_trees,
            np.random.SeedSequence([seed, number, *condition.name.encode()]),
        )
        for condition in design.CONDITIONS
        for number in range(n_tables)
    ]
    return pd.DataFrame(parallel.run(_run, tasks))


def _run(
    condition: design.Condition,
    detector: methods.Learner,
    explainer: methods.Explainer,
    n_trees: int,
    seed: np.random.SeedSequence,
) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    table = design.table(condition, rng)
    training = table.iloc[design.TRAINING]
    history = shuffled_history(
        explainer.prepare(detector.fit(training, n_trees, rng), training),
        table,
        None,
        design.TRAINING,
        {CUMULATIVE: slice(design.ROWS)},
        design.LAST_WINDOW,
        n_shuffles=design.SHUFFLES,
        rng=rng,
        explain=explainer.explain,
        most_explained=EXPLAINED_ROWS,
    )[CUMULATIVE]
    return {"condition": condition.name} | shuffles.history_row(history)


def predictions(each_run: pd.DataFrame) -> pd.DataFrame:
    """For each condition: its prediction, the runs that bore it out, whether it was met, and the mean excess."""
    rows = []
    for condition in design.CONDITIONS:
        own = each_run[each_run["condition"] == condition.name]
        says_yes = own["verdict"] == "yes"
        as_predicted = {
            design.CLEAR: own["clear"],
            design.NOT_CLEAR: ~own["clear"],
            design.YES: says_yes,
            design.NO_YES: ~says_yes,
        }[condition.prediction]
        rows.append(
            {
                "condition": condition.name,
                "prediction": condition.prediction,
                "runs": len(own),
                "clear": int(own["clear"].sum()),
                "yes": int(says_yes.sum()),
                "met": bool(as_predicted.mean() >= design.MOST_RUNS),
                "estimate": Estimate.mean(values_of(own), batches=len(own)).interval(),
            }
        )
    return pd.DataFrame(rows)
