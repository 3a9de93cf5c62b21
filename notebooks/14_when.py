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
    "transactions",
    "ieee-cis",
]  # names, paths, or mappings of a source and its options
train_share = 0.6  # the share of rows in the training period
n_windows = 4  # a number, or a calendar period such as month
detector = "isolation-forest"  # a built-in name, or FILE.py:FUNCTION
explainer = "auto"  # the detector's own, a name, or FILE.py:FUNCTION
n_trees = 300  # in each forest
n_shuffles = 39  # shuffled histories of a forest
n_origins = 6  # end dates at which each table is cut
planned_runs = 10  # simulated tables for each planned condition
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.explain.excess import OUTCOME_WORDS
from xdrift.publish.page import Page
from xdrift.studies.tables import values_of
from xdrift.studies.when import answers, design, predictors

page = Page("14_when", globals())
settings = page.settings(studies.roll_origins)

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables()


# %% [markdown]
# [Chapter 9](09_controls.ipynb) built the {term}`shuffled history`, and its {term}`excess`:
# the share of the importance that a retrain moves beyond what chance moves. After this
# chapter you can
#
# - tell a change that the new rows made from one that is likely to last;
# - repeat a test at several end dates, so that a finding does not rest on one cut;
# - judge a rule on a dataset that it has not seen.

# %% [markdown] tags=["lab"]
# ## A table that wanders
#
# Shuffling blocks of rows is a fair test only if one block says little about the next. To
# check that, take a feature's mean $m_t$ in each training block, and correlate each mean
# with the next one:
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
# Why does that matter? Here is a **simulated** table in which nothing lasting happens. Each
# row keeps 99.9% of the one before and adds some noise, so each feature swings slowly round
# zero for ever.

# %% tags=["lab", "full-book"]
noise = pd.DataFrame(
    np.random.default_rng(seed).normal(size=(12_000, 4)), columns=[*"abcd"]
)
slow = noise.ewm(alpha=0.001).mean().tail(6000).reset_index(drop=True)


# %% [markdown] tags=["lab", "full-book"]
# ## Rolling the origin, in the open
#
# A **rolling origin** repeats a test as if the table had ended earlier. At each end, the old
# forest learns from the first 60% of the rows so far, and the new one from all of them. Both
# explain the last 10%.


# %% tags=["lab", "full-book"]
def retrain_and_check(rows, seed):
    train = rows.head(len(rows) * 6 // 10)
    latest = rows.tail(len(rows) // 10)
    old = xd.grow_forest(train, rng=seed)
    new = xd.grow_forest(rows, rng=seed + 1)
    return xd.check_retraining(
        old, new, latest, train=train, new_train=rows, rng=seed
    )


checks = {end: retrain_and_check(slow.head(end), seed) for end in (4000, 5000, 6000)}
pd.DataFrame(
    {
        "rows": end,
        "excess": check.history.excess,
        "wandering": check.wandering,
        "verdict": check.beyond_chance,
    }
    for end, check in checks.items()
)

# %% [markdown] tags=["lab", "full-book"]
# An excess can be clear of zero here, and it is real: the new forest has learnt from a swing
# that the old one never saw. But the table may swing back. So where the features behind an
# excess were wandering, the verdict is "not enough evidence". It stays yes only if the change
# dwarfs the swings: a jump of over 5 training standard deviations, or any move of over 10.
#
# The library takes the means of ranks, so that outliers do not count. It also calls a feature
# wandering if the rows within a block correlate by over 0.5, which shows with few blocks. Here
# is its $r$ by hand, for blocks of 120 rows, a fifth of the window.

# %% tags=["lab", "full-book"]
swings = checks[6000].history.swings
ranks = slow.head(3600)[swings.index].rank()
by_hand = ranks.groupby(ranks.index // 120).mean().apply(autocorrelation)
np.allclose(by_hand, swings["autocorrelation"])

# %% [markdown]
# ## Real tables, at several end dates
#
# The study cuts each table at evenly spaced ends, from half of its rows to all of them, and
# preprocesses each cut afresh. Where the features behind a clear excess were wandering, the table
# may swing back, so the verdict is "not enough evidence" unless the change dwarfs the swings.
#
# The whole table is tested as in chapter 9. Every other test has
# 19 shuffles and explains 500 rows, so its least p-value is 0.05.

# %%
study = studies.roll_origins(tables, **settings)

# %% jupyter={"source_hidden": true}
# Leaves out a table that could not be tested, and says why
short = answers.tested(study.cuts)
why = study.cuts.groupby("dataset")["reason"].first()
page.leave_out(
    {
        name: f"No cut of it could be tested: {text.plain(why[name])}."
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
is_the_book = page.default_data and not page.partial
page.answer(answers.answer(study.changes, study.cuts, with_counts=is_the_book))

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "curves",
    plots.excess_curves(short),
    "The same test at several end dates of each table, with 95% intervals. Each point asks whether a detector "
    "that is retrained on all rows so far explains the latest ones differently, by more than chance.",
    alt="For each dataset, the excess moved share against the share of its rows at which it is cut.",
)
flights = short.query("dataset == 'flights'")
summer = flights[flights["clear"]]
rain = short.query("dataset == 'rain'")
if len(summer) and len(rain) and is_the_book:
    page.comment(
        "**Explanations change when the new rows hold what the old model saw little of.** That need not be damage. "
        "Cut `flights` in summer, when the old forest knows only winter and spring, and an extra "
        f"{values_of(summer).max():.0%} of the importance moves, with the temperature behind it. By the year's end "
        "the old forest has seen a summer and a winter, and the excess is gone. `rain` has years of training at "
        "every cut, and never shows a clear one.",
        only_if=summer["end"].between("2013-06-21", "2013-09-22").all()
        and "temp" in summer["features"].iloc[values_of(summer).argmax()]
        and abs(values_of(flights).iloc[-1]) < 0.01
        and not rain["clear"].any(),
    )

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "whole_tables",
    pd.DataFrame(
        {
            "dataset": study.changes["dataset"],
            "new model": study.changes["model"],
            "excess": study.changes["estimate"],
            "p_value": study.changes["p_value"],
            "beyond chance?": study.changes["outcome"].map(OUTCOME_WORDS),
            "columns behind it": study.changes["features"].map(
                lambda names: text.listed(names, 3) if names else ""
            ),
        }
    ).sort_values("new model", kind="stable"),
    "Each whole table: the excess with its 95% interval, and the columns behind one that is clear of zero.",
    {"excess": "+.1%", "p_value": ".3f"},
    most=len(study.changes),
)
for name, reasons in study.cuts.query("reason != ''").groupby("dataset", sort=False)[
    "reason"
]:
    page.say(
        f"There is not enough evidence at some cuts of {text.name(name)}: {text.plain(reasons.iloc[0])}."
    )

# %% [markdown]
# The length of the blocks is a choice too. Longer blocks allow for a longer memory, but there
# are fewer of them to shuffle. So we make every test again with blocks of half a window.
# The counts can depend on this choice, so do not quote one without it.

# %% jupyter={"source_hidden": true}
# Shows a table
counts = study.shares.set_index(["blocks", "dataset"])
by_length = {
    f"{heading}, {length} blocks": counts.loc[blocks, column]
    for length, blocks in (("short", answers.SHORT), ("long", answers.LONG))
    for heading, column in (("clear excess", "clear"), ("yes", "yes"))
}
page.table(
    "block_lengths",
    pd.DataFrame(
        {"cuts": counts.loc[answers.SHORT, "cuts"]} | by_length
    ).reset_index(),
    "How many of each table's cuts have a clear excess, and how many of those say yes.",
    most=len(tables),
)

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Comments on the result
page.say(*study.findings[:2])

# %% [markdown] tags=["full-book"]
# ## A planned experiment
#
# Real tables differ in many ways at once, so they cannot say *why*. In these **simulated**
# tables of 6,000 rows, two of six features change in one known way. The conditions and the
# predictions were fixed before the first run. A prediction is met if four runs in five bear
# it out.

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure and a table
if planned_runs:
    page.store("planned_runs", with_names(study.runs), simulated=True)
    page.store("predictions", study.predictions, simulated=True)
    described = study.predictions.assign(
        description=[each.description for each in design.CONDITIONS]
    )
    page.table(
        "design",
        described[
            ["condition", "description", "prediction", "clear", "yes", "met"]
        ].rename(
            columns={
                "description": "what happens",
                "clear": "runs with a clear excess",
                "yes": "runs with a yes",
            }
        ),
        f"Each condition has {text.counted(planned_runs, 'run')}.",
        simulated=True,
    )
    page.figure(
        "planned",
        plots.excess_dots(study.runs, "condition"),
        "Simulated data. The excess of each run under the cumulative model, with its 95% interval.",
        alt="The excess moved share of every simulated run, by condition.",
        simulated=True,
    )
    outcome = study.predictions.set_index("condition")
    mean = values_of(outcome)
    swing = outcome.loc["a slow swing"]
    page.comment(
        "The data need not leave its old range. A rare group that becomes common moves "
        f"{mean['within the old range']:.0%}, though a new group as far away moves more, "
        f"{mean['beyond the old range']:.0%}. A season changes the explanations if the old model has not seen it, "
        "and otherwise does not. A slow swing has a clear excess in "
        f"{swing['clear']} of {planned_runs} runs, and on average as large a one as the step. So the size of an "
        "excess cannot tell whether it will last. Only the table's past can.",
        only_if=outcome["met"].all()
        and mean["beyond the old range"] > mean["within the old range"]
        and abs(mean["a season trained on"]) < 0.01
        and swing["clear"] > 0
        and swing["estimate"].low < mean["a step"] < swing["estimate"].high,
    )
else:
    page.say("The experiment was left out, as `planned_runs` is 0.")

# %% [markdown] tags=["full-book"]
# ## What predicts the excess?
#
# It would be useful to foresee the excess without fitting a model. We try three measures of
# each cut.
#
# - **New ground** is the share of the last window's values that lie outside the central 99%
#   of the training period's. It is about 1% when nothing has moved.
# - **The alarm's distance** is the largest {term}`KS statistic` over the features, between the
#   training period and the last window.
# - **The distance between trainings** is how far the new model's rows lie from the old
#   model's: a Wasserstein distance in standard deviations, averaged over the features.
#
# A rule always fits the data that suggested it. So we leave one dataset out, fit a rising
# curve to the cuts of the others, and predict the cuts that were left out. The rival is the
# others' mean excess.

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure
page.figure(
    "predictors",
    plots.excess_against(short, predictors.NAMES),
    "Each point is one cut of one table, with short blocks.",
    alt="The excess moved share against each of three measures of a cut.",
)
page.say(*study.findings[2:])

# %% [markdown]
# ## Take-aways
#
# - Ask two questions. The excess says whether the new rows changed the explanations. The
#   verdict says whether that stands out from the table's own slow swings.
# - One cut of a table is one draw. Roll the origin before you explain a result.
# - If your data has seasons, train on a whole cycle of them.
#
# ## Limits
#
# The cuts of one table share most of their rows, so our intervals count datasets and not cuts.
# A cut with a small excess can change sides with the seed, so the counts are good to a few cuts.
# The datasets were not drawn at random, and three predictors were tried without a
# correction. The rule for wandering is cautious: it also withholds a yes from a lasting change
# in a seasonal feature, and a feature near its threshold can fall on either side. The
# [calibration page](../book/reference/calibration.md) gives its error rates. All of this is one
# detector with one explainer, and [chapter 15](15_other_models.ipynb) tries others.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A feature's four block means are 2, 2, 4 and 4. Set `answer_1` to their $r$.
# Is the feature wandering?

# %% [markdown] tags=["hint"]
# There are three products of neighbouring deviations, and four squares.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# (1 - 1 + 1) / 4 is below 0.3, so it is not.
answer_1 = autocorrelation([2, 2, 4, 4])

# %% jupyter={"source_hidden": true} tags=["check"]
# Run this to check your answer
page.check(answer_1, lambda answer: np.isclose(answer, 0.25))

# %% [markdown] tags=["exercise"]
# **2. Dwarf the swings.** In a copy of `slow`, raise the last 1,200 values of `a` by 15 of its
# standard deviations. Set `answer_2` to what `retrain_and_check` returns for that table. Is it
# still wandering, and what is the verdict?

# %% [markdown] tags=["hint"]
# `slow.index >= 4800` marks the rows, and `slow["a"].std()` is one standard deviation.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The training rows wander as before, but no swing of theirs goes so far. So it is a yes.
jump = 15 * slow["a"].std() * (slow.index >= 4800)
answer_2 = retrain_and_check(slow.assign(a=slow["a"] + jump), seed)

# %% jupyter={"source_hidden": true} tags=["check"]
# Run this to check your answer
page.check(
    answer_2,
    lambda answer: answer.wandering and answer.beyond_chance == "yes",
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** Take the first 3,600 rows of `slow` as the training period, and the last 600
# as the window. Set `answer_3` to the share of the window's values that lie outside the central
# 99% of their own column's training values. That is its new ground.

# %% [markdown] tags=["hint"]
# The central 99% runs from `quantile(0.005)` to `quantile(0.995)`. Count both sides.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
training = slow.head(3600)
window = slow.tail(600)
outside = (window < training.quantile(0.005)) | (window > training.quantile(0.995))
answer_3 = outside.to_numpy().mean()

# %% jupyter={"source_hidden": true} tags=["check"]
# Run this to check your answer
page.check(
    answer_3,
    lambda answer: np.isclose(
        answer,
        slow.tail(600)
        .clip(*slow.head(3600).quantile([0.005, 0.995]).values)
        .ne(slow.tail(600))
        .values.mean(),
    ),
)
