"""Chapter 14 for a reader who knows nothing else of the book: one retrain, one of its rows, and the rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.explain.excess import History
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.explain.moved import scaled
from xdrift.studies.cache import cached
from xdrift.studies.setup import Setup
from xdrift.studies.tables import pick
from xdrift.studies.when import answers, crossed, design, origins, rules

MODELS = ["old model", "retrained model"]
DRIFTS = {design.NOTHING.name: "no drift", rules.LEAVES: rules.LEAVES, rules.LINK_ALONE: "a link is reversed"}
RETRAINS = {CUMULATIVE: "retrained on all rows", WINDOW_ONLY: "retrained on the latest rows alone"}


class Example(NamedTuple):
    """A row of the last window under the old and the cumulative model, and the test of that retrain.

    `reasons` has each feature's ``value``, and its importance under each of `MODELS`, as a share of a typical row's
    total. The largest come first. `scores` has each model's probability or prediction.
    """

    reasons: pd.DataFrame
    scores: pd.Series
    n_rows: int
    history: History


@cached
def typical_row(setup: Setup) -> Example:
    """The row whose reasons move by the median amount, in chapter 14's cut of the whole table."""
    cut = origins.cut_at(rules.of_each_kind(setup)[rules.BOOSTER], 1.0)
    n_rows = len(cut.periods.rows)
    window = cut.table(cut.periods.windows[-1])
    models = [cut.fit(span) for span in (cut.training, (0, n_rows))]
    old, new = (scaled(model.explain(window)) for model in models)
    row = np.abs(old - new).sum(axis=1).argsort()[len(window) // 2]
    reasons = pd.DataFrame(dict(zip(MODELS, (old[row], new[row]))), window.columns)
    largest_first = reasons.abs().max(axis="columns").sort_values(ascending=False).index
    return Example(
        reasons=reasons.assign(value=window.iloc[row]).loc[largest_first],
        scores=pd.Series([model.score(window)[row] for model in models], MODELS),
        n_rows=n_rows,
        history=origins.history_of(cut),
    )


def two_drifts(predictions: pd.DataFrame) -> pd.DataFrame:
    """The cells of `DRIFTS`, in plain words."""
    cells = predictions[predictions["condition"].isin(DRIFTS)]
    return cells.assign(condition=cells["condition"].map(DRIFTS), model=cells["model"].map(RETRAINS))


def rules_in_short(runs: pd.DataFrame) -> list[str]:
    """Each rule's verdict, with the excess under those two drifts."""
    cumulative = pick(crossed.predictions(runs), model=CUMULATIVE)
    sentences = []
    for kind, finding in zip(rules.RULES, answers.rule_findings(runs)):
        excess = pick(cumulative, kind=kind).set_index("condition")["estimate"]
        evidence = (
            f"leaving the range gives an excess of {excess[rules.LEAVES].value:z.0%}, and a reversed link "
            f"{excess[rules.LINK_ALONE].value:z.0%}."
        )
        sentences.append(
            (finding if np.isnan(finding.estimate.value) else replace(finding, evidence=evidence)).sentence
        )
    return sentences
