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
# # What is in the table, and how is it split?

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
dataset = "flights"  # a built-in name, or the path of a table
time_column = None  # dates or numbers; found if not given
label_column = None  # two classes, or a number to predict
positive = None  # the positive class, unless it is 1, true or yes
keep = []  # columns to use though they look like identifiers
drop = []  # columns to leave out
categories = []  # columns whose numbers are codes, not amounts
date_format = None  # such as %d/%m/%Y
decimal = None  # the decimal mark, . or ,
separator = None  # what stands between cells, such as ; or tab
encoding = None  # unless it is UTF-8, UTF-16 or Windows-1252
sheet = None  # a workbook's sheet; the largest if not given
n_rows = 50000  # the size of a simulated table
train_share = 0.6  # the share of rows in the training period
n_windows = 4  # a number, or a calendar period such as month
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd

from xdrift import plots, studies, text
from xdrift.publish.page import Page
from xdrift.studies import data

page = Page("01_data", globals())
periods = page.periods()

# %% [markdown]
# Figures in brackets are 95% intervals, here and in every chapter. After this chapter you can
#
# - cut a table into a {term}`training period` and later {term}`windows <window>`, without letting the future
#   leak into the past;
# - turn gaps and categories into numbers;
# - account for every row and column that a model will not see.
#
# ## The table

# %% jupyter={"source_hidden": true}
# Comments on the result
about = [periods.data.about + "\n\n"]
if getattr(periods.data.time, "name", None):
    about.append(f"Time is {text.name(periods.data.time.name)}.")
if periods.data.y is None:
    about.append("There is no label, so only the results that need none appear.")
else:
    kind = ", a number to predict" if periods.numeric_label else ""
    about.append(f"The label is {text.name(periods.data.y.name)}{kind}.")
if periods.categories:
    about.append(f"Read as categories: {text.names(periods.categories, 10)}.")
if periods.calendar:
    about.append(
        f"Some columns only restate the clock: {text.names(periods.calendar, 10)}. They must differ between "
        "periods, so they do not count as drift."
    )
page.say(" ".join(about))
if periods.notes:
    notes = [f"- {text.plain(note)}" for note in periods.notes]
    page.say("Reading it raised these notes:\n\n" + "\n".join(notes))

# %% [markdown] tags=["lab"]
# ## Eight rows, by hand
#
# A deployed model learns from the past and meets the future. So we sort by time, and learn *everything* from
# the earliest rows, even the value that fills a gap. Here is an invented shop whose prices jump after the
# fifth day.

# %% tags=["lab"]
shop = pd.DataFrame(
    {
        "price": [1, 2, np.nan, 3, 2, 10, np.nan, 12],
        "channel": ["web", "web", "phone", "web", "web", "app", "phone", "web"],
    },
    index=pd.RangeIndex(1, 9, name="day"),
).astype({"channel": "category"})
shop


# %% [markdown] tags=["lab"]
# Train on days 1 to 5. The median of all the prices is 2.5, but nobody could have known that on day 5.
# The training median is 2. It fills *both* gaps, even the one between 10 and 12.
#
# A detector needs numbers. So each level of a category becomes its share of the training period: 0.8 for the
# web, 0.2 for the phone, and 0 for the app, which did not exist yet. Rare and new levels then lie at one end,
# where a detector looks for anomalies. A gap in a category counts as the commonest level.


# %% tags=["lab"]
def as_numbers(column, train):
    past = train[column.name]
    if column.dtype != "category":
        return column.fillna(past.astype(float).median())
    shares = past.value_counts(normalize=True).to_dict()
    return column.astype(object).map(shares).fillna(max(shares.values()))


shop.apply(as_numbers, train=shop.loc[:5])


# %% [markdown] tags=["lab"]
# ## The split in the open
#
# Take $n$ rows in time order, and give a share $s$ of them to the training period. It ends after row
# $c = \lfloor sn \rfloor$. The rest make $w$ equal windows, and window $i$ ends after row
#
# $$e_i = c + \left\lfloor \frac{i\,(n - c)}{w} \right\rfloor .$$
#
# `periods` holds this chapter's table as `xd.split` cuts it. Its `rows.table` is the whole table in time
# order, with the gaps still in it.


# %% tags=["lab"]
def last_rows(n, share, windows):
    cut = int(round(n * share, 6))  # 0.29 * 100 is a hair under 29 in floating point
    return cut + np.arange(windows + 1) * (n - cut) // windows


rows = periods.rows.table
ends = last_rows(len(rows), train_share, len(periods.windows))
names = [period.name for period in periods.all]
pd.DataFrame({"last row, by hand": ends, "by xdrift": periods.edges[1:]}, names)

# %% jupyter={"source_hidden": true}
# Comments on the result
if not np.array_equal(ends, periods.edges[1:]):
    page.say(
        "The two differ because this run's windows follow the calendar. We go on with those."
    )

# %% [markdown] tags=["lab"]
# Now prepare the last window as we did the shop, and compare it with what the later chapters' models get.
# Shares may differ by a fraction of a row, since xdrift nudges equally common levels apart to keep them distinct.

# %% tags=["lab"]
train = rows.iloc[: periods.edges[1]]
last = rows.iloc[periods.edges[-2] :]
by_hand = last.apply(as_numbers, train=train)

np.allclose(by_hand, periods.windows[-1].X, atol=1 / train.count().min())

# %% [markdown]
# ## The periods
#
# One call describes every period and every column.

# %%
study = studies.describe_data(periods)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
sizes = [len(window) for window in periods.windows]
size = (
    f"{min(sizes):,}" if np.ptp(sizes) == 0 else f"{min(sizes):,} to {max(sizes):,}"
)
page.answer(
    f"**The first {len(periods.train):,} rows are the training period, and the rest make "
    f"{len(periods.windows)} windows of {size} rows.**",
    *study.answers,
)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows a figure and a table
summary = study.periods
clock = "row number" if periods.data.time is None else periods.data.time.name
page.figure(
    "timeline",
    plots.timeline(summary, clock or "time"),
    "Each period starts where the last one ends, so the models meet the rows in order.",
    alt="A timeline with a bar for the training period, then a bar for each window.",
)
page.table("periods", summary, "The periods.", {"mean label": ".4g"}, len(summary))

# %% [markdown]
# ## What the models will not see
#
# The time and the label are never features. Nor are free text, identifiers and copies of the label, or columns
# that are constant or over 95% missing in the training period.

# %% jupyter={"source_hidden": true}
# Shows tables
if len(study.left_out):
    by_reason = study.left_out.groupby("reason", sort=False)["column"].agg(", ".join)
    shown = by_reason.reset_index(name="columns")[["columns", "reason"]]
    caption = "The columns that are not features."
    page.table("left_out_by_reason", shown, caption, most=len(shown))
else:
    page.say("Here every other column of the table is a feature.")
page.table(
    "fills",
    data.described(periods),
    "The features, those with most gaps first.",
    dict.fromkeys(["missing in training", "most missing in a window"], ".1%"),
    most=16,
)

# %% [markdown]
# Filling has a cost: a row with a gap now looks perfectly typical in that column. So count the gaps
# before they are filled. These are the shares of gaps in the features that have most.

# %%
period = np.repeat(names, np.diff(periods.edges))
gaps = rows.isna().groupby(period, sort=False).mean()
gaps[gaps.max().nlargest(3).index]

# %% jupyter={"source_hidden": true}
# Comments on the result
if not gaps.any(axis=None):
    page.say("No feature has a gap, so nothing was filled.")

# %% [markdown]
# A gap can itself be a warning, as when a sensor fails in bad weather, and the median wipes that out.
# [Chapter 2](02_drift.ipynb) therefore counts a change in gaps as drift.
#
# ## Beside the paper
#
# {term}`Paper A <paper A>` {cite:p}`ozechi2026` cuts IEEE-CIS, a table of card payments, into 354,324 training
# rows and four windows of 59,054. It has 376 numeric features. The 95% rule and the median fill come from its
# author's code. Categories, calendar windows, the search for identifiers and the account of gaps are ours.
#
# ## Take-aways
#
# - Learn everything from the training period alone, even a median or a level's share.
# - Count gaps before you fill them. Afterwards they pass for typical values.
# - Read the list of what was left out. Drift in those columns reaches no model and no explanation.
#
# ## Limits
#
# A level's share says only how usual it is, so two unrelated levels that are about as common look alike.
# The split is one choice among many, and it may fall in the middle of an event. And a time column cannot order rows
# that share a time, so in your own table such rows are shuffled.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1.1. By hand.** Train the shop on days 1 to 7. Set `answer_1_1` to the number that the level "phone" becomes.

# %% [markdown] tags=["hint"]
# Count only the training days, both above and below the line of the fraction.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_1_1 = 2 / 7  # with day 8 it would be 2 / 8, and the future would have leaked

# %% [markdown] tags=["exercise"]
# **1.2. Change the split.** A table has 1,000 rows, a training share of 0.7 and three windows. Set `answer_1_2` to
# the first row of W2, counting from 1.

# %% [markdown] tags=["hint"]
# `last_rows` gives the end of the training period, and then the end of each window.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_1_2 = last_rows(1000, 0.7, 3)[1] + 1

# %% [markdown] tags=["exercise"]
# **1.3. Write code.** How far does each feature's median move from the training period to the last window, in
# training standard deviations? Set `answer_1_3` to the largest move, with its sign. Where the move is large,
# the training median is a poor fill.

# %% [markdown] tags=["hint"]
# `periods.train.X` and `by_hand` hold the two periods as numbers.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
past = periods.train.X
moves = (by_hand.median() - past.median()) / past.std()
furthest = moves.abs().idxmax()
answer_1_3 = moves[furthest]
furthest, answer_1_3
