# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#       jupytext_version: 1.19.8
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When do explanations change?

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
datasets = [
    "flights",
    "servers",
    "water",
    "rain",
    "turbine",
    "pump",
    "bank",
    "bikes",
    "electricity",
    "insects",
    "cards",
    "hotel",
    "houses",
    "transactions",
    "ieee-cis",
]  # names, paths, or mappings of a source and its options
train_share = 0.6  # the share of rows in the training period
n_windows = 4  # a number, or a calendar period such as month
detector = "isolation-forest"  # a built-in name, or FILE.py:FUNCTION
explainer = "auto"  # the detector's own, a name, or FILE.py:FUNCTION
n_trees = 300  # in each forest
n_rounds = 100  # XGBoost's boosting rounds
n_shuffles = 39  # shuffled histories of a forest
n_origins = 6  # end dates at which each table is tested
planned_runs = 10  # runs of the crossed experiment on each table
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.publish.page import Page
from xdrift.studies.when import answers, origins, rules

page = Page("14_when", globals())
settings = page.settings(studies.roll_origins)

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables()


# %% [markdown]
# [Chapter 9](09_controls.ipynb) built the {term}`excess`: the share of the importance that a retrain moves
# beyond chance. After this chapter you can
#
# - plant a change, and find which models' explanations follow it;
# - tell a change that the new rows made from one that is likely to last;
# - freeze a rule, and score it on tables that it has not seen.

# %% [markdown] tags=["lab", "full-book"]
# ## Planting a change
#
# Real tables change in many ways at once, so they cannot say *why* explanations move. In this **simulated** table,
# `a`, `b` and `c` are the **causes** of the label. We retrain XGBoost on all rows, and see what chance moves.

# %% tags=["lab", "full-book"]
draws = np.random.default_rng(seed)
calm = pd.DataFrame(draws.normal(size=(4000, 4)), columns=[*"abcd"])
luck = draws.logistic(size=4000)


def labels(rows):
    return 1.5 * np.tanh(rows[["a", "b", "c"]]).sum(axis="columns") > luck


def booster_moves(rows, y):
    old = XGBClassifier(max_depth=4, learning_rate=0.1).fit(rows[:2400], y[:2400])
    new = XGBClassifier(max_depth=4, learning_rate=0.1).fit(rows, y)
    reasons = [xd.shap_values(model, rows[3600:]) for model in (old, new)]
    return xd.moved_by_feature(*reasons).sum()


by_chance = booster_moves(calm, labels(calm))
by_chance

# %% [markdown] tags=["lab", "full-book"]
# Now we change `a` in the last fifth of the rows. Either it leaves its old range while the labels follow, or its
# **link** to the label is reversed. The excess is what moves beyond `by_chance`.

# %% tags=["lab", "full-book"]
shifted = xd.plant(calm, "shift", "a", start=0.8, size=3)
turned = xd.plant(calm, "link", "a", start=0.8, rng=seed)
moves = {
    "a leaves its range": booster_moves(shifted, labels(shifted)),
    "its link is reversed": booster_moves(turned, labels(calm)),
}
pd.Series(moves, name="excess") - by_chance

# %% [markdown] tags=["full-book"]
# ## The crossed experiment
#
# The study does the same with up to eight real columns of each table, whose blocks of rows are first shuffled. It
# crosses such changes with three kinds of model and two retrains. The detector has its own explainer, and the others
# have {term}`SHAP values <SHAP value>`.
# A column moves within its range by 0.75 standard deviations, and leaves it by 3.
# `xd.plant` reverses a link by turning the column round, which breaks its ties to the others too. To
# reverse the link *alone*, we change only the labels.

# %%
study = studies.roll_origins(tables, **settings)

# %% jupyter={"source_hidden": true}
# Leaves out a table that could not be tested, and says why
short = origins.tested(study.cuts)
why = study.cuts.groupby("dataset")["reason"].first()
page.leave_out(
    {
        name: f"No end date of it could be tested: {text.plain(why[name])}."
        for name in tables
        if name not in set(short["dataset"])
    }
)


# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
def with_names(table):
    return table.assign(
        features=table["features"].map(lambda names: ", ".join(map(str, names)))
    )


page.store("changes", with_names(study.changes))
page.store("cuts", with_names(study.cuts))
page.store_study(study, "shares", "headline", "predictors")
found = {each.name: each for each in study.findings}
of_rules = [each for name, each in found.items() if name.startswith("rule_of")]
page.answer(*of_rules or [answers.answer(study.cuts)])

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure
if planned_runs:
    page.store("planned_runs", study.runs, simulated=True)
    page.store("predictions", study.predictions, simulated=True)
    page.figure(
        "planned",
        plots.crossed(study.predictions),
        "Real columns, with simulated labels and changes. Each point is the mean over the tables, with its 95% "
        "interval. At zero, a retrain moves the explanations as far as it does with nothing planted.",
        alt="The excess after each planted change, for each kind of model and retrain.",
        simulated=True,
    )
    page.say(answers.of_predictions(study.predictions), *answers.untested(study.runs))
    excess = study.predictions.set_index(["kind", "model", "condition"])["estimate"]
    latest = excess["booster", "window only", rules.LEAVES]
    other = excess["linear model", "cumulative", "another column leaves its range"]
    page.comment(
        "A detector has no label, so any column will do. A booster's trees stay flat beyond the rows that they have "
        "seen, and a line runs on, even in a column that is no cause. **The booster's rule needs a retrain on all "
        f"rows.** One on the last window alone moves an extra {latest:.0%} when a cause leaves its range, since SHAP "
        "values are measured from the training rows' mean.",
        only_if=latest.low > 0.05 and other.low > 0,
    )
else:
    page.say("The experiment was left out, as `planned_runs` is 0.")

# %% [markdown] tags=["lab"]
# ## A table that wanders
#
# A real change may be one swing of many. To check, take a feature's mean $m_t$ in each training block, and
# correlate each mean with the next one:
#
# $$r = \frac{\sum_t (m_t - \bar m)(m_{t+1} - \bar m)}{\sum_t (m_t - \bar m)^2}.$$
#
# For the means 1, 2, 3, 4, 5 the deviations are −2, −1, 0, 1, 2, so $r = 4/10$. Above 0.3 we
# say that the feature is **wandering**. The same means in a mixed order are not.


# %% tags=["lab"]
def autocorrelation(means):
    deviations = np.asarray(means) - np.mean(means)
    return deviations[:-1] @ deviations[1:] / (deviations @ deviations)


autocorrelation([1, 2, 3, 4, 5]), autocorrelation([3, 1, 5, 2, 4])

# %% [markdown] tags=["lab", "full-book"]
# In this **simulated** table nothing lasting happens: each row keeps 99.9% of the one before, and adds some noise.
# We retrain a forest on it, and test that against {term}`shuffled history`.

# %% tags=["lab", "full-book"]
noise = pd.DataFrame(
    np.random.default_rng(seed).normal(size=(12_000, 4)), columns=[*"abcd"]
)
slow = noise.ewm(alpha=0.001).mean().tail(6000).reset_index(drop=True)


def history_of(rows):
    old = xd.grow_forest(rows[:3600], rng=seed)
    new = xd.grow_forest(rows, rng=seed + 1)
    return xd.check_retraining(
        old, new, rows[5400:], train=rows[:3600], new_train=rows, rng=seed
    ).history


history = history_of(slow)
print(history.sentence())

# %% [markdown] tags=["lab", "full-book"]
# The library takes the means of ranks, so that outliers do not count. Here is its $r$ by hand, for blocks of a fifth
# of the window.

# %% tags=["lab", "full-book"]
ranks = slow[:3600][history.swings.index].rank()
block_means = ranks.groupby(ranks.index // 120).mean()
np.allclose(block_means.apply(autocorrelation), history.swings["autocorrelation"])

# %% [markdown]
# So there are two questions: did the explanations change, and will that last? Where the features behind an excess
# were wandering, we say "changed, but may swing back". Only a far larger move of one of those features lifts that: a
# jump of over 5 training standard deviations, or any move of over 10.
#
# ## Real drift, at several end dates
#
# The study tests each table as if it had ended earlier, at several **end dates**, with short blocks of a fifth of a
# window, and long ones of half a window.

# %% jupyter={"source_hidden": true}
# Shows a figure and a table
page.figure(
    "curves",
    plots.excess_curves(short),
    "A detector is retrained on all rows up to each end date. At zero, its explanations change as much as with history "
    "shuffled in short blocks. Bars are 95% intervals.",
    alt="For each dataset, the excess against its end date.",
)
if of_rules:
    page.say(answers.answer(study.cuts))
page.table(
    "block_lengths",
    answers.for_each_table(study.cuts),
    "At how many end dates a detector's explanations clearly changed, and at how many that stands out from the swings. "
    "Each pair is for short and for long blocks.",
    most=len(tables),
)
page.say(*answers.of_label_models(study.new_cuts))
page.say(*answers.untested(pd.concat([study.cuts, study.new_cuts])))
if len(study.new_cuts):
    page.store("new_cuts", with_names(study.new_cuts))

# %% [markdown] tags=["full-book"]
# ## Do the rules hold on new tables?
#
# We read the rules off the first panel of eight tables, and froze them before we ran any other. Each foresees a change
# where a signal passes a threshold that was fitted there.
#
# - A detector's signal is **new ground**: the share of the last window's values outside the central 99% of the
#   training period's.
# - A booster's is the **error's rise**: how much larger an old model's squared error is on later rows than on held-out
#   training rows.
# - A linear model has both.
#
# Their rivals are the largest {term}`KS statistic` (the alarm's distance), the mean Wasserstein distance between the
# two models' training rows, and whichever fixed answer turns out to be right more often.

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a table
if len(study.scores):
    page.store("scores", study.scores)
    page.table(
        "rules",
        answers.by_guess(study.scores),
        f"At how many end dates of {text.listed(study.new_cuts['dataset'].unique())} each guess is right about a clear "
        "change, under the tables' own labels. Each pair is for short and for long blocks.",
    )
    page.say(*(each for name, each in found.items() if name.endswith("foresees")))
else:
    page.say(
        "No table of this run is new to the rules and long enough to score them."
    )

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Comments on the result
if page.default_data and planned_runs:
    again = answers.rule_findings(study.runs[study.runs["dataset"].map(rules.is_new)])
    insects = study.new_cuts.query("dataset == 'insects'")
    is_after = insects["share"] > 14_028 / len(tables["insects"].rows)
    seen = insects[is_after].groupby("kind")["clear"].mean()
    page.comment(
        "Five tables cannot settle that. But in the crossed experiment, all three rules hold on the new tables "
        "alone. And `insects` has a documented change at row 14,028 {cite:p}`souza2020`, with next to no new ground. "
        "The booster's explanations change at every end date after it, and the detector's clearly at none. The "
        "[calibration page](../book/reference/calibration.md#wide-tables) tries more trees, and more features.",
        only_if=all(each.verdict == "yes" for each in again)
        and (seen["booster"], seen["detector"]) == (1, 0)
        and not insects[~is_after]["clear"].any()
        and insects["new ground"].max() < 0.03,
    )

# %% [markdown]
# ## Take-aways
#
# - Ask what a kind of model depends on, before you ask whether its explanations survive.
# - Ask two questions: did the explanations change, and does that stand out from the table's own swings?
# - One end date is one draw. Try others, and other block lengths, before you explain a result.
#
# ## Limits
#
# The end dates of a table share most of their rows, so our intervals
# count tables. The rule for wandering also doubts a lasting change in a seasonal feature.
# [Chapter 15](15_other_models.ipynb) tries other detectors and explainers.

# %% [markdown] tags=["full-book"]
# The experiment has one size of each change, and one simple label. Trials on three tables of the second panel
# prompted its design, so those are not wholly new.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **14.1. Reverse the link alone.** Leave the columns of `calm` as they are, and give it the labels of `turned`. Set
# `answer_14_1` to the booster's excess. Why does it differ so little from the reversed link's above?

# %% [markdown] tags=["hint"]
# Call `booster_moves`, and take away `by_chance`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# These columns are independent, so reversing one of them broke no ties.
answer_14_1 = booster_moves(calm, labels(turned)) - by_chance

# %% [markdown] tags=["exercise"]
# **14.2. By hand.** A feature's four block means are 2, 2, 4 and 4. Set `answer_14_2` to their $r$.
# Is the feature wandering?

# %% [markdown] tags=["hint"]
# There are three products of neighbouring deviations, and four squares.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# (1 - 1 + 1) / 4 is below 0.3, so it is not.
answer_14_2 = autocorrelation([2, 2, 4, 4])

# %% [markdown] tags=["exercise"]
# **14.3. Dwarf the swings.** In the last fifth of `slow`, plant a shift of 15 in `a`. Then plant it in `d` instead. Set
# `answer_14_3` to the two histories' `verdict`s. Why do they differ?

# %% [markdown] tags=["hint"]
# Pass each planted table to `history_of`. Which feature is behind the excess?

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The excess lies in d, and a jump in a cannot tell whether d will swing back.
jumps = [xd.plant(slow, "shift", name, start=0.8, size=15) for name in "ad"]
answer_14_3 = [history_of(table).verdict for table in jumps]
