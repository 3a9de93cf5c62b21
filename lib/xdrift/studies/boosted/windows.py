"""A learner through the windows: is its old model's explanation faithful, and what does a retrain change?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from xdrift.explain import controls
from xdrift.explain.difference import LEADING
from xdrift.explain.excess import MARGIN
from xdrift.explain.history import WINDOW_ONLY
from xdrift.explain.stability_score import stability_score
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate
from xdrift.studies import plans, probes
from xdrift.studies.cache import cached
from xdrift.studies.engine import Case, Replicate, for_each_seed, measure
from xdrift.studies.setup import Setup
from xdrift.studies.stability import Settings, scaled_stability
from xdrift.studies.tables import across_datasets, by_dataset, counted, how_many, mean_over, pick
from xdrift.studies.walk import Walk, performance

BOOSTED = "boosted trees"
FOREST = "forest"
SHAP = "TreeSHAP"
RULES = (controls.FARTHEST, controls.OFF_MEDIAN, controls.RANDOM)
SEARCHED = 150
"""Rows of a window that the greedy search is run on."""
FAITHFUL = Rule(
    "shap_beats_rules",
    side=1,
    margin=0.02,
    claim="an old model's SHAP values stay faithful to it",
    denial="an old model's SHAP values are no more faithful than a rule that needs no model",
    measure="SHAP's share of the achievable less the best rule's",
)
LASTING = Rule(
    "forests_last_longer",
    side=1,
    margin=MARGIN,
    claim="a retrain moves more under boosted trees with SHAP than under a forest with ExIFFI",
    denial="a retrain moves no more under boosted trees with SHAP than under a forest with ExIFFI",
    measure="moved share without signs, boosted less forest",
)


def fidelity(setup: Setup) -> pd.DataFrame:
    """The static model's fidelity and that of each model-free rule, as shares of the greedy search's."""
    table = measure(replace(setup, most_explained=SEARCHED), plans.static, {"shares": _shares})
    return table.drop(columns="model").rename(columns={"measure": "method"})


def _shares(case: Case) -> dict[str, Estimate]:
    orders = {SHAP: case.top()} | case.rules()
    compared = controls.compare(case.model, case.X, orders, case.setup.fill, False, case.rows.name)
    return {method: compared[controls.SHARE][method] for method in orders}


def leads(fidelity: pd.DataFrame) -> pd.DataFrame:
    """For each dataset, SHAP's share of the achievable less that of the best model-free rule there."""
    rows = []
    for dataset, means in mean_over(fidelity, "window").groupby("dataset", sort=False):
        shares = means.set_index("method")["estimate"]
        best_rule = max(shares[list(RULES)], key=lambda share: share.value)
        rows.append((dataset, shares[SHAP] - best_rule))
    return pd.DataFrame(rows, columns=["dataset", "estimate"])


def fidelity_finding(fidelity: pd.DataFrame) -> Finding:
    """Whether SHAP values name better features than any rule that needs no model."""
    each_lead = counted(leads(fidelity)).set_index("dataset")["estimate"]
    mean = across_datasets(each_lead)
    n_clear = sum(FAITHFUL.verdict(lead.interval()) == "yes" for lead in each_lead)
    return FAITHFUL.finding(
        mean,
        f"on later rows they clearly beat the best rule that needs no model on {n_clear} of "
        f"{how_many(each_lead.index)}. Their mean lead is {mean:.0%} of what a greedy search achieves.",
    )


def transfer(setup: Setup) -> pd.DataFrame:
    """The transfer gap and the moved share, with signs and without, from the static to each new model."""
    table = measure(
        setup, plans.retrains, {"difference": probes.difference, probes.UNSIGNED: probes.unsigned}
    )
    return table.loc[table["measure"] != LEADING, ["window", "model", "measure", "estimate"]]


def at_the_end(transfer: pd.DataFrame) -> pd.DataFrame:
    """The rows of each dataset's last window, which is the one that chapter 15 describes."""
    return transfer[transfer["window"] == transfer.groupby("dataset")["window"].transform("last")]


def lasting_finding(transfer: pd.DataFrame) -> Finding:
    """Whether a retrain moves more of a boosted model's SHAP values than of a forest's ExIFFI, signs aside.

    The two differ in the learner and in the explainer, so the finding is of the pairs, and of neither part.
    """
    rows = pick(at_the_end(transfer), measure=probes.UNSIGNED, model=WINDOW_ONLY)
    caveat = " That does not say whether the learner or the explainer is the cause."
    return moves_more(LASTING, by_dataset(rows, "learner"), BOOSTED, FOREST, caveat)


def moves_more(rule: Rule, moved: pd.DataFrame, first: str, second: str, caveat: str = "") -> Finding:
    """Whether a window-only model has the larger moved share under the `first` of two columns."""
    moved = moved.reindex(columns=[first, second]).dropna()
    if moved.empty:
        return rule.undecided("no last window has enough labels to fit a new model on.")
    more = across_datasets(moved[first] - moved[second])
    return rule.finding(
        more,
        f"over {how_many(moved.index)}, a model of the last window moves {moved[first].mean():.0%} "
        f"against {moved[second].mean():.0%}, a difference of {more:+.0%}.{caveat}",
    )


@cached
def stability(setup: Setup) -> pd.DataFrame:
    """Paper B's score of each feature, and its share of the importance, as means over the seeds."""
    if len(setup.periods.windows) < 2:  # the score is of the steps between windows
        return pd.DataFrame(columns=["feature", "S", "scaled S", "share"])
    by_seed = pd.concat(for_each_seed(_stability, setup))
    return by_seed.groupby(level=0, sort=False).mean().reset_index(names="feature")


def _stability(replicate: Replicate) -> pd.DataFrame:
    """Paper B explains each window by the model of everything before it. The weights are those of chapter 7."""
    setup = replicate.setup
    cases = [replicate.case(step.span, step.window) for step in plans.walk(setup.periods)]
    walk = Walk(
        pd.DataFrame([case.importance.mean(axis=0) for case in cases], columns=setup.features),
        pd.DataFrame([np.abs(case.importance).mean(axis=0) for case in cases], columns=setup.features),
        pd.DataFrame({"performance": [_performance(case, window) for window, case in enumerate(cases, 1)]}),
    )
    return pd.DataFrame(
        {
            "S": stability_score(walk.mean, walk.weights),
            "scaled S": scaled_stability(walk, Settings.decay),
            "share": walk.magnitude.mean() / walk.magnitude.mean().sum(),
        }
    )


def _performance(case: Case, window: int) -> float:
    scored = case.on(case.setup.scored_rows(window))
    scores = -scored.scores if case.setup.learner.is_detector else scored.scores
    return performance(scored.rows.y, scores, 0.5, case.setup.periods.numeric_label)[0]
