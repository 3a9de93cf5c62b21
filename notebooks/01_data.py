# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What is in the table, and how is it cut?

# %% tags=["imports", "hide-cell"]
import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import data

# %% tags=["parameters", "hide-cell"]
dataset = "flights"  # a built-in name, or the path of a table
time_column = None  # this and the next eight describe a table of your own
label_column = None
positive = None
keep = []
drop = []
date_format = None
decimal = None
encoding = None
sheet = None
n_rows = 50000  # the size of a simulated table
train_share = 0.6
n_windows = 4  # a number, or a calendar period such as "month"
seed = 42
strict = False  # fail if a dataset is missing

# %% tags=["hide-input"]
page = Page("01_data", globals())
periods = page.periods()

# %% tags=["remove-input"]
sizes = sorted({len(window) for window in periods.windows})
page.say(
    f"**The first {len(periods.train):,} rows are the training period, and the rest make {len(periods.windows)} "
    f"windows of {' to '.join(dict.fromkeys(f'{size:,}' for size in (sizes[0], sizes[-1])))} rows.** "
    f"The models see {text.counted(len(periods.features), 'feature')}"
    + (
        f", after leaving out {text.counted(len(periods.dropped), 'column')}."
        if periods.dropped
        else "."
    )
)

# %% [markdown]
# After this chapter you can
#
# - cut a table into a {term}`training period` and {term}`windows <window>` without letting the future
#   leak into the past;
# - account for every row and column that a model will not see.
#
# ## The table

# %% tags=["remove-input"]
role = {"Time": periods.data.time, "The label": periods.data.y}
page.say(
    f"{periods.data.about}\n\n"
    + " ".join(
        f"{what} is {text.name(column.name)}."
        for what, column in role.items()
        if column is not None
    )
    + (
        " There is no label, so only the results that need none appear."
        if periods.data.y is None
        else ""
    )
)
if periods.notes:
    page.say(
        "Reading it raised these notes:\n\n"
        + "\n".join(f"- {text.plain(note)}" for note in periods.notes)
    )

# %% [markdown]
# ## Cutting by time
#
# A deployed model learns from the past and meets the future, so a study of drift must never shuffle.
# Following {term}`paper A`, we sort by time, train on the earliest rows, and cut the rest into
# consecutive windows. Rows with the same time keep the order of the file.

# %%
summary = data.summary(periods)

# %% tags=["remove-input"]
page.store("periods", summary)
page.figure(
    plots.timeline(
        summary, "row number" if periods.data.time is None else periods.data.time.name
    ),
    "Every window lies after the training period. Windows with equal rows need not last equally long.",
    alt="A timeline with a bar for the training period followed by a bar for each window.",
)
page.table(summary, "The periods.", most=len(summary))

# %% [markdown]
# ## Preprocessing from the training period alone
#
# Suppose a column reads 1, 2, gap, 3 in the training period and 10, gap, 12 later. The median of
# everything is 3, but nobody could have known that at training time. The training median is 2, and that
# is what fills *both* gaps.
#
# The same holds for every other choice. Looking at the training period only, we
#
# - keep the numeric columns, other than the time, the label and identifiers;
# - leave out those that are constant or over 95% missing;
# - fill each gap with the training median.

# %%
left_out = data.left_out(periods)
features = data.features(periods)

# %% tags=["remove-input"]
page.store("left_out", left_out)
page.store("features", features)
if len(left_out):
    page.table(left_out, "The columns that are not features.", most=len(left_out))
else:
    page.say("No column was left out.")
shares = dict.fromkeys(features.columns[2:], ".1%")
page.table(features, "The features, those with most gaps first.", shares, most=8)

# %% [markdown]
# Filling has a cost: a column that goes missing now looks as if it had become perfectly typical. So we
# also keep the gaps, and [chapter 2](02_drift.ipynb) reports them.
#
# ## Beside the paper
#
# Paper A {cite:p}`ozechi2026` cuts the IEEE-CIS table into 354,324 training rows and four windows of
# 59,054, with 376 features. The 95% rule and the median fill come from its author's code. Leaving out
# identifiers automatically, calendar windows and the account of gaps are ours.
#
# ## Take-aways
#
# - Anything that is learnt from data, even a median, must be learnt from the training period.
# - A column that was left out can still drift, and filling can hide that another has.
#
# ## Limits
#
# Text and categories are left out, not encoded, so drift in them goes unseen. The cut is one choice among
# many: an event that straddles it is part training and part test.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A table has 1,000 rows. With a training share of 0.7 and three windows, which rows make
# W2?

# %% tags=["solution", "hide-cell"]
edges = xd.split(xd.simulate("none", n_rows=1000, rng=0), train=0.7, windows=3).edges
page.say(
    f"Training ends at row {edges[1]}, so W2 runs from row {edges[2] + 1} to row {edges[3]}."
)

# %% [markdown] tags=["exercise"]
# **2. Write code.** Which feature's median moves most between the training period and the last window, in
# training standard deviations? Would a median of the whole table have been a fair fill for it?

# %% tags=["solution", "hide-cell"]
moved = (
    (periods.windows[-1].X.median() - periods.medians)
    / periods.train.X.astype(float).std()
).abs()
page.say(
    f"{text.name(moved.idxmax())} moves by {moved.max():.2f} standard deviations. The more it moves, the more a "
    "whole-table median would tell the model about rows that it has not met yet."
)
