"""From each method's results on each dataset to verdicts. Only the datasets are independent evidence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain.difference import GAP, MOVED
from xdrift.explain.excess import MARGIN
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.finding import Finding, Rule
from xdrift.intervals import Estimate, Interval, limits
from xdrift.studies import transfer
from xdrift.studies.boosted.windows import moves_more
from xdrift.studies.fidelity import BEATS_RANDOM
from xdrift.studies.plans import STATIC
from xdrift.studies.tables import across_datasets, by_dataset, counted, pick, pooled, values_of

PAPERS = "Isolation Forest, ExIFFI"
FOREST_SHAP = "Isolation Forest, SHAP"
BOOSTED_SHAP = "XGBoost, SHAP"
RANDOM = "random"
RANDOM_AT_ONE = "random at k = 1"
CONSTANT = "constant"
OLD_OVER_RANDOM = "old over random"
RATIOS = (RANDOM, RANDOM_AT_ONE, CONSTANT, OLD_OVER_RANDOM)
FEWEST_TO_RANK = 4

ALL_BEAT_RANDOM = Rule(
    "every_method_beats_random",
    side=1,
    margin=BEATS_RANDOM.margin,
    claim="every method names features that matter more than random ones",
    denial="not every method names features that matter more than random ones",
    measure="the weakest method's fidelity over random features'",
    null=1,
)
AGREE = Rule(
    "methods_agree",
    side=1,
    margin=0.2,
    claim="the methods agree on where explanations change most",
    denial="the methods do not agree on where explanations change most",
    measure="mean rank correlation of the excess with paper A's method's",
)
EXPLAINER_MATTERS = Rule(
    "explainer_matters",
    side=1,
    margin=MARGIN,
    claim="a retrain moves more of a forest's SHAP values than of its ExIFFI",
    denial="a retrain moves no more of a forest's SHAP values than of its ExIFFI",
    measure=f"moved share without signs: {FOREST_SHAP} less {PAPERS}",
)
LEARNER_MATTERS = Rule(
    "learner_matters",
    side=1,
    margin=MARGIN,
    claim="a retrain moves more of XGBoost's SHAP values than of a forest's",
    denial="a retrain moves no more of XGBoost's SHAP values than of a forest's",
    measure=f"moved share without signs: {BOOSTED_SHAP} less {FOREST_SHAP}",
)


class Claim(NamedTuple):
    """One of the book's findings: a `measure` of a `model`, and the `rule` of its own chapter."""

    sentence: str
    model: str
    measure: str
    rule: Rule = BEATS_RANDOM

    def verdicts(self, table: pd.DataFrame) -> pd.Series:
        """The verdict of each of its estimates in `table`, by method."""
        rows = pick(table, model=self.model, measure=self.measure).set_index("method")
        return rows["estimate"].map(limits).map(self.rule.verdict)


CLAIMS = {
    "first feature beats random": Claim(
        "The first feature matters more than a random one.", STATIC, RANDOM_AT_ONE
    ),
    "top k beat random": Claim("The top k features matter more than random ones.", STATIC, RANDOM),
    "top k beat constant": Claim("They matter more than a constant explanation's.", STATIC, CONSTANT),
    "old top k beat random": Claim(
        "They still beat random ones after a retrain.", CUMULATIVE, OLD_OVER_RANDOM
    ),
    "transfer gap": Claim("They are then less faithful than the new top k.", CUMULATIVE, GAP, transfer.GAP),
}


def means(estimates: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean over the datasets. That of a ratio is geometric, so that no one dataset rules it."""
    is_ratio = estimates["measure"].isin(RATIOS)
    tables = [pooled(estimates[is_ratio], _geometric_mean), pooled(estimates[~is_ratio])]
    return pd.concat(tables, ignore_index=True)


def counts(estimates: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """For each method, the number of `counted` datasets on which each of the book's findings clearly holds."""
    estimates = counted(estimates)
    changes = counted(changes)
    by_method = changes.groupby("method", sort=False)
    table = pd.DataFrame({"datasets": by_method.size()})
    for name, claim in CLAIMS.items():
        table[name] = claim.verdicts(estimates).eq("yes").groupby("method").sum()
    table["clear excess"] = by_method["clear"].sum()
    table["change beyond chance"] = pick(changes, verdict="yes")["method"].value_counts()
    return table.fillna(0).astype(int).reset_index()


def summary(means: pd.DataFrame) -> str:
    """From `means`, as a Markdown list: for which methods each finding holds, on average over the datasets."""
    lines = []
    for claim in CLAIMS.values():
        by_method = claim.verdicts(means)
        n_holds = (by_method == "yes").sum()
        if n_holds == len(by_method):
            extent = "This holds for **every method**."
        else:
            extent = f"This holds for **{n_holds} of the {len(by_method)}** methods."
        for verdict, words in (("no", "It fails for"), ("unclear", "There is not enough evidence for")):
            others = by_method.index[by_method == verdict]
            if len(others):
                extent += f" {words} {'any' if len(others) == len(by_method) else _listed(others)}."
        lines.append(f"- {claim.sentence} {extent}")
    return "\n".join(lines)


def findings(estimates: pd.DataFrame, changes: pd.DataFrame) -> list[Finding]:
    """Two that ask what holds for every method, and two that tell the learner from the explainer."""
    moved = by_dataset(pick(estimates, model=WINDOW_ONLY, measure=MOVED), "method")
    return [
        _beats_random(pick(means(estimates), measure=RANDOM)),
        _agreement(by_dataset(changes, "method")),
        moves_more(EXPLAINER_MATTERS, moved, FOREST_SHAP, PAPERS),
        moves_more(LEARNER_MATTERS, moved, BOOSTED_SHAP, FOREST_SHAP),
    ]


def correlations(excess: pd.DataFrame) -> pd.Series:
    """From datasets by methods: each other method's rank correlation with paper A's."""
    return excess.corr("spearman")[PAPERS].drop(PAPERS)


def _beats_random(ratios: pd.DataFrame) -> Finding:
    """The claim is of every method, so the one with the least evidence decides."""
    lows = [np.nan_to_num(ratio.low, nan=-np.inf) for ratio in ratios["estimate"]]
    weakest = ratios.iloc[np.lexsort((values_of(ratios), lows))[0]]
    return ALL_BEAT_RANDOM.finding(
        weakest["estimate"],
        f"the weakest pair is {text.plain(weakest['learner'])} and {text.plain(weakest['explainer'])}. "
        f"Replacing its features moves the score {weakest['estimate']:.2f} times as far.",
    )


def _agreement(excess: pd.DataFrame) -> Finding:
    excess = excess.dropna(subset=PAPERS)
    if len(excess) < FEWEST_TO_RANK:
        return AGREE.undecided(f"that takes {FEWEST_TO_RANK} datasets with a shuffled history.")
    without_each = np.array([correlations(excess.drop(name)).mean() for name in excess.index])
    mean = Estimate(correlations(excess).mean(), {"datasets": without_each}).within(-1, 1).interval()
    return AGREE.finding(
        mean,
        "rank the datasets by how far a retrain moves the explanations beyond chance. The other methods' "
        f"rankings have a mean correlation of {mean:.2f} with that of paper A's method.",
    )


def _listed(methods: pd.Index) -> str:
    return text.listed((text.plain(name.replace(", ", " with ", 1)) for name in methods), len(methods))


def _geometric_mean(estimates: Any) -> Interval:
    ratios = np.array([limits(each).value for each in estimates])
    mean = across_datasets(np.log(ratios[ratios > 0]))
    return Interval(*np.exp([mean.value, mean.low, mean.high]).tolist())
