"""The shuffled history of a setup's last window, for any learner: do its explanations change beyond chance?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.errors import checked_count
from xdrift.explain.difference import GAP, LEADING, MOVED
from xdrift.explain.excess import MARGIN, History
from xdrift.explain.history import MOST_FITTED, WINDOW_ONLY, shuffled_history
from xdrift.finding import Finding, Rule
from xdrift.intervals import Interval
from xdrift.studies import plans
from xdrift.studies.cache import cached
from xdrift.studies.plans import RETRAINS
from xdrift.studies.setup import SEEDS, Setup

MEASURES = {MOVED: "moved share", LEADING: "leading feature changes", GAP: "transfer gap"}
CHANGE = Rule(
    "explanations_change",
    side=1,
    margin=MARGIN,
    claim="the {kind} model's explanations change beyond chance",
    denial="the {kind} model's explanations change no more than they would by chance",
    measure="moved share less the shuffles'",
)


def history(
    setup: Setup,
    n_shuffles: int = 39,
    *,
    models: Sequence[str] = RETRAINS,
    with_gap: bool = False,
    settle: bool = False,
) -> dict[str, History]:
    """The shuffled history of the last window, for each kind of new model.

    Measuring the transfer gap in every history costs about as much again, and changes nothing else. With
    `settle`, shuffling stops once a yes is out of reach.
    """
    n_shuffles = checked_count("n_shuffles", n_shuffles)
    # Without the settings that it does not use, so that all chapters share one result.
    unused: dict[str, Any] = {"n_seeds": 1, "sample_rows": 0, "random_draws": 1, "forests": SEEDS}
    unused |= {"most_explained": 0}
    unused |= {"n_rounds": 1} if setup.learner.is_detector else {"n_trees": 1}
    setup = replace(setup, k=setup.k if with_gap else 1, **unused)
    return {name: _history(setup, n_shuffles, name, with_gap, settle) for name in models}


@cached
def _history(setup: Setup, n_shuffles: int, name: str, with_gap: bool, settle: bool) -> History:
    k = setup.k if with_gap else None
    return last_window_history(
        setup, name, n_shuffles=n_shuffles, k=k, fill=setup.fill, in_parallel=True, settle=settle
    )


def last_window_history(setup: Setup, model: str, **options: Any) -> History:
    """One shuffled history, without the cache. `options` are those of `shuffled_history`."""
    periods = setup.periods
    last = len(periods.windows)
    return shuffled_history(
        # Each refit of a model of the label is explained against its own rows, as its trees would be.
        replace(setup, forests=SEEDS).fit(setup.training, prepared=setup.learner.is_detector),
        setup.table(periods.rows),
        None if setup.learner.is_detector else periods.rows.y,
        slice(*setup.training),
        {model: slice(*plans.span_of(model, periods, last))},
        slice(*periods.edges[-2:]),
        rng=setup.rng("shuffled history"),
        explain=setup.explainer.explain,
        most_fitted=setup.most_fitted or MOST_FITTED,
        rows_decide=not (setup.learner.uses_seed or setup.learner.plugin),
        **options,
    )[model]


def history_table(histories: dict[str, History]) -> pd.DataFrame:
    """Each measure in the real history, its mean over the shuffles, and the excess as ``estimate``."""
    rows = [
        (name, words, each.real(measure), each.shuffled(measure).mean(), each.excess_of(measure))
        for name, each in histories.items()
        for measure, words in MEASURES.items()
        if np.isfinite(each.real(measure))
    ]
    return pd.DataFrame(rows, columns=["model", "measure", "real", "shuffled", "estimate"])


def each_history(histories: dict[str, History]) -> pd.DataFrame:
    """The excess and the verdict that each history would have had, if it had been the real one."""
    rows = []
    for name, real in histories.items():
        rows.append((name, "the real history", real.excess, True, real.outcome))
        for number in real.measures.index[1:]:
            posing = History(real.measures.iloc[np.roll(real.measures.index, -number)], real.parts)
            rows.append((name, f"shuffle {number}", posing.excess, False, posing.verdict))
    return pd.DataFrame(rows, columns=["group", "draw", "estimate", "real", "verdict"])


def change_findings(setup: Setup, n_shuffles: int = 39) -> list[Finding]:
    """Whether the explanations change beyond chance, under the cumulative and the window-only model."""
    return [change_finding(shuffled, name) for name, shuffled in history(setup, n_shuffles).items()]


def change_finding(shuffled: History, model: str) -> Finding:
    """The verdict of any shuffled history, whose new model is `CUMULATIVE` or `WINDOW_ONLY`."""
    rule = replace(CHANGE, name="explanations_change_window_only") if model == WINDOW_ONLY else CHANGE
    excess = Interval(np.nan) if shuffled.reason else shuffled.excess
    finding = rule.finding(
        excess, shuffled.evidence(text.name), shuffled.verdict, kind=model.replace(" ", "-")
    )
    if shuffled.outcome == "wandering":
        return replace(finding, doubt=f"{finding.claim}, but may swing back")
    return finding


def history_row(history: History) -> dict[str, Any]:
    """A shuffled history as a row of a table.

    ``clear`` says whether the excess is clear of zero and of the margin, and ``features`` has the columns
    behind such an excess. ``outcome`` is the verdict, or "wandering" where only that withheld one.
    """
    was_made = not history.reason
    return {
        "moved": history.moved,
        "shuffled": history.null.mean() if was_made else np.nan,
        "estimate": history.excess if was_made else Interval(np.nan),
        "p_value": history.p_value if was_made else np.nan,
        "verdict": history.verdict,
        "clear": history.verdict_of_interval == "yes",
        "wandering": bool(history.wandering),
        "outcome": history.outcome,
        "features": history.behind,
        "reason": history.reason,
    }


def changes(setup: Setup, n_shuffles: int, models: Sequence[str] = RETRAINS) -> pd.DataFrame:
    """A `history_row` for each kind of new ``model``."""
    histories = history(setup, n_shuffles, models=models)
    return pd.DataFrame({"model": model} | history_row(each) for model, each in histories.items())
