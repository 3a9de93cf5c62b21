"""From each method's results on each dataset to verdicts. Only the datasets are independent evidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain.difference import GAP
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.explain.transfer import GAP_MARGIN
from xdrift.finding import Finding
from xdrift.intervals import Estimate, Interval, limits
from xdrift.studies.boosted import across_datasets
from xdrift.studies.fidelity import BEATS_RANDOM
from xdrift.studies.other_models.trial import CONSTANT, MOVED, OLD_OVER_RANDOM, RANDOM, RANDOM_AT_ONE
from xdrift.studies.plans import STATIC
from xdrift.studies.tables import pick, values_of

PAPERS = "Isolation Forest, ExIFFI"
FOREST_SHAP = "Isolation Forest, SHAP"
BOOSTED_SHAP = "XGBoost, SHAP"
NAMES = ["method", "learner", "explainer"]
RATIOS = (RANDOM, RANDOM_AT_ONE, CONSTANT, OLD_OVER_RANDOM)

MOVED_MARGIN = 0.02
AGREEMENT_MARGIN = 0.2
FEWEST_TO_RANK = 4


class Claim(NamedTuple):
    """One of the book's findings: that a `measure` of a `model` is above `null`, by more than `margin`."""

    sentence: str
    model: str
    measure: str
    null: float = 1
    margin: float = BEATS_RANDOM.margin

    def verdicts(self, table: pd.DataFrame) -> pd.Series:
        """The verdict of each of its estimates in `table`, by method."""
        rows = pick(table, model=self.model, measure=self.measure).set_index("method")
        return rows["estimate"].map(lambda each: limits(each).judge(1, self.margin, self.null))


CLAIMS = {
    "first feature beats random": Claim(
        "The first feature matters more than a random one.", STATIC, RANDOM_AT_ONE
    ),
    "top k beat random": Claim("The top k features matter more than random ones.", STATIC, RANDOM),
    "top k beat constant": Claim("They matter more than a constant explanation's.", STATIC, CONSTANT),
    "old top k beat random": Claim(
        "They still beat random ones after a retrain.", CUMULATIVE, OLD_OVER_RANDOM
    ),
    "transfer gap": Claim("They are then less faithful than the new top k.", CUMULATIVE, GAP, 0, GAP_MARGIN),
}


def means(estimates: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean over the datasets. That of a ratio is geometric, so that no one dataset rules it."""
    rows = []
    for (*names, model, measure), group in estimates.groupby([*NAMES, "model", "measure"], sort=False):
        values = values_of(group)
        mean = _geometric_mean(values) if measure in RATIOS else across_datasets(values)
        rows.append((*names, model, measure, mean))
    return pd.DataFrame(rows, columns=[*NAMES, "model", "measure", "estimate"])


def counts(estimates: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """For each method, the number of datasets on which each of the book's findings clearly holds."""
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
    moved = _by_dataset(pick(estimates, model=WINDOW_ONLY, measure=MOVED))
    moved = moved.reindex(columns=[PAPERS, FOREST_SHAP, BOOSTED_SHAP])
    return [
        _beats_random(pick(means(estimates), measure=RANDOM)),
        _agreement(_by_dataset(changes)),
        _moves_more(
            "explainer_matters",
            "a retrain moves {} of a forest's SHAP values than of its ExIFFI",
            moved[[FOREST_SHAP, PAPERS]],
        ),
        _moves_more(
            "learner_matters",
            "a retrain moves {} of XGBoost's SHAP values than of a forest's",
            moved[[BOOSTED_SHAP, FOREST_SHAP]],
        ),
    ]


def correlations(excess: pd.DataFrame) -> pd.Series:
    """From datasets by methods: each other method's rank correlation with paper A's."""
    return excess.corr("spearman")[PAPERS].drop(PAPERS)


def _beats_random(ratios: pd.DataFrame) -> Finding:
    """The claim is of every method, so the one with the least evidence decides."""
    lows = [np.nan_to_num(ratio.low, nan=-np.inf) for ratio in ratios["estimate"]]
    weakest = ratios.iloc[np.lexsort((values_of(ratios), lows))[0]]
    return Finding(
        "every_method_beats_random",
        weakest["estimate"].judge(1, BEATS_RANDOM.margin, null=1),
        "every method names features that matter more than random ones",
        "not every method names features that matter more than random ones",
        f"the weakest pair is {text.plain(weakest['learner'])} and {text.plain(weakest['explainer'])}. "
        f"Replacing its features moves the score {weakest['estimate']:.2f} times as far.",
        "the weakest method's fidelity over random features'",
        weakest["estimate"],
    )


def _agreement(excess: pd.DataFrame) -> Finding:
    mean = Interval(np.nan)
    evidence = f"that takes {FEWEST_TO_RANK} datasets with a shuffled history."
    excess = excess.dropna(subset=PAPERS)
    if len(excess) >= FEWEST_TO_RANK:
        without_each = np.array([correlations(excess.drop(name)).mean() for name in excess.index])
        mean = Estimate(correlations(excess).mean(), {"datasets": without_each}).within(-1, 1).interval()
        evidence = (
            "rank the datasets by how far a retrain moves the explanations beyond chance. The other methods' "
            f"rankings have a mean correlation of {mean:.2f} with that of paper A's method."
        )
    return Finding(
        "methods_agree",
        mean.judge(1, AGREEMENT_MARGIN),
        "the methods agree on where explanations change most",
        "the methods do not agree on where explanations change most",
        evidence,
        "mean rank correlation of the excess with paper A's method's",
        mean,
    )


def _moves_more(name: str, claim: str, moved: pd.DataFrame) -> Finding:
    """Whether the first of two methods has the larger moved share. `claim` has a place for "more"."""
    moved = moved.dropna()
    first, second = (moved[method] for method in moved)
    more = across_datasets(first - second)
    evidence = f"a window-only model moves {first.mean():.0%} against {second.mean():.0%}, a difference of {more:+.0%}."
    return Finding(
        name,
        more.judge(1, MOVED_MARGIN),
        claim.format("more"),
        claim.format("no more"),
        evidence if len(moved) else "no dataset has enough labels to fit a new model on.",
        f"moved share without signs: {first.name} less {second.name}",
        more,
    )


def _listed(methods: pd.Index) -> str:
    return text.listed((text.plain(name.replace(", ", " with ", 1)) for name in methods), len(methods))


def _by_dataset(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(value=values_of(table)).pivot(index="dataset", columns="method", values="value")


def _geometric_mean(ratios: pd.Series) -> Interval:
    mean = across_datasets(np.log(ratios[np.isfinite(ratios) & (ratios > 0)]))
    return Interval(*np.exp([mean.value, mean.low, mean.high]).tolist())
