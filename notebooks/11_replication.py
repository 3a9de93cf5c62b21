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
# # Which published claims hold, on which data?

# %% tags=["imports", "hide-cell"]
from dataclasses import replace

import pandas as pd

from xdrift import text
from xdrift.intervals import Interval
from xdrift.publish.page import Page
from xdrift.studies import fidelity, replication, stability
from xdrift.studies.record import of_shots

# %% tags=["parameters", "hide-cell"]
datasets = [
    "flights",
    "servers",
    "transactions",
    "ieee-cis",
]  # the last only if it is at hand
n_rows = 50000  # the size of a simulated table
train_share = 0.6
n_windows = 4
n_trees = 300
k = 5  # how many features an explanation names
ks = [1, 3, 5, 10, 20]
sample_rows = 0  # rows to explain in each window; 0 is all of them
random_draws = 1  # for each row, in the random control
test_effort = "default"  # of paper A's two tests: "quick", "default" or "paper"
n_seeds = 6  # repeats of the placebo
positive_shots = []  # kinds of shot; none means all but the negatives
negative_shots = ["noise"]
prior_shots = 4  # of each kind
shot_windows = 10
shot_order = "file"  # or "shuffled"
decay = 0.7
history = 3  # windows pooled as the recent past
n_rounds = 100  # XGBoost's boosting rounds
sliding = 0  # learn from only this many recent rows; 0 is all of them
seed = 42
strict = False  # fail if a dataset is missing

# %% tags=["hide-input"]
page = Page("11_replication", globals())
experiments = page.experiments(datasets, train_share=train_share, n_windows=n_windows)

# %% tags=["hide-input"]
tables = [replication.paper_a(each, ks, test_effort, n_seeds) for each in experiments]
if shots := page.dataset("rocket-league", needed=False):
    record = of_shots(
        shots,
        positive_shots,
        negative_shots,
        prior_shots,
        shot_windows,
        shot_order,
        seed,
    )
    tables.append(
        replication.paper_b(
            record, stability.Settings(decay, history, n_rounds, sliding)
        )
    )
parts = pd.concat(tables, ignore_index=True)

# %% tags=["remove-input"]
page.store("parts", parts)
page.store("verdicts", replication.verdicts(parts))
page.say(replication.answer(parts))

# %% [markdown]
# After this chapter you can
#
# - turn a sentence in a paper into a quantity, an interval and a verdict;
# - tell "false" from "not shown", and a failure to generalise from a refutation.
#
# ## The rule
#
# Each claim is broken into quantities with 95% intervals. A quantity
#
# - **holds** if its interval lies on the claimed side;
# - **does not hold** if it lies on the other side, or wholly within a margin of no effect;
# - has **not enough evidence** otherwise.
#
# So for a claimed decline with a margin of 3%, an interval from −9% to −2% holds, one from −1% to +2%
# does not, and one from −9% to +2% is not enough. A claim that nothing changes (A2, A10) is the mirror
# image: it needs an interval inside the margin, or on the harmless side. Paper A's two concept tests have
# no interval, and count against A2 if they reject.
# The performance drop also rejects when the rows merely move to harder ground.
#
# A claim holds if all its quantities hold, and does not hold if any fails. The margins are ours.

# %% tags=["remove-input"]
page.table(
    pd.DataFrame(replication.MARGINS.items(), columns=["quantity", "margin"]),
    "What counts as no effect.",
)

# %% [markdown]
# ## Paper A
#
# A result on other data tests whether a claim *generalises*. It cannot refute the paper's figure for
# IEEE-CIS.

# %%
paper_a = replication.overview(parts, "A")

# %% tags=["remove-input"]
page.table(
    paper_a,
    "Each claim with its first quantity. A dagger means that another of its quantities, listed below, decides it. "
    "A figure has no interval when a window's positives all lie in one batch, and a change from zero is undefined.",
)
names = [each.periods.data.name for each in experiments]
page.say(
    f"This run used {n_trees} trees and {f'{sample_rows} rows a window' if sample_rows else 'every row'}, on "
    f"{text.names(names)}. "
    + (
        "Of these, `transactions` is **simulated**, with drift planted in its inputs. "
        if "transactions" in names
        else ""
    )
    + (
        ""
        if "ieee-cis" in names
        else "IEEE-CIS was not used. Put it in the data folder and the table gains its column; `--profile paper` "
        "then uses paper A's own settings."
    )
)

# %% [markdown]
# ## Paper B
#
# The paper judges its features only against one another. We call a feature stable above the midpoint
# between the score that it calls low and the lowest that it calls high, and we compare drift with the
# median feature's. B3 cannot be tested: it is about the paper's own simulation, and ours has other
# distributions.

# %% tags=["remove-input"]
if shots:
    page.table(
        replication.overview(parts, "B"),
        "Under this book's choice of classes and windows.",
    )
else:
    page.say("B1 and B2 need the Rocket League file.")

# %% [markdown]
# [Chapter 8](08_rocket_league.ipynb) shows how far those scores move with the choices that the paper
# leaves open.
#
# ## Every quantity

# %% tags=["remove-input"]
for paper in "AB" if shots else "A":
    detail = replication.detail(parts[parts["claim"].str.startswith(paper)])
    page.table(
        detail, f"The quantities behind paper {paper}'s claims.", most=len(detail)
    )

# %% [markdown]
# ## Take-aways
#
# - A claim that holds on one table and fails on another is a fact about those tables, and not about the
#   method.
# - A claim can hold and still mislead. A9 holds wherever there is a gap, even one that the placebo shows
#   to be seed noise.
# - "Not enough evidence" is an answer. It says what a larger study would have to settle.
#
# ## Limits
#
# Apart from the placebo's, the intervals do not cover the forests' seeds. They are not corrected for the
# number of claims, so in a table this large a few verdicts may be luck. The datasets are few, and were
# not drawn at random from anything.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A paper claims a gain, and the margin is 0.01. Judge the intervals (0.002, 0.008),
# (−0.004, 0.008) and (−0.004, 0.08). Is the first gain worth having?

# %% tags=["solution", "hide-cell"]
for low, high in ((0.002, 0.008), (-0.004, 0.008), (-0.004, 0.08)):
    verdict = Interval((low + high) / 2, low, high).judge(side=1, margin=0.01)
    page.say(f"From {low} to {high}: {replication.WORDS[verdict]}.")
page.say(
    "The first gain is real, but smaller than the margin. Holding says nothing about size."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Take the first dataset and use paper A's `sample_rows=100`. What happens to
# the interval for the static model's change in fidelity?

# %% tags=["solution", "hide-cell"]
for rows in (0, 100):
    change = fidelity.finding(
        replace(experiments[0], sample_rows=rows, retrain=False)
    ).estimate
    page.say(f"With {rows or 'all'} rows the change is {change:+.1%}.")

# %% [markdown] tags=["exercise"]
# **3. Write code.** From `parts`, list the claims of paper A whose verdict differs between datasets.

# %% tags=["solution", "hide-cell"]
counts = replication.verdicts(parts).groupby("claim", sort=False)["verdict"].nunique()
page.say(
    f"The verdict depends on the dataset for: {text.listed(counts[counts > 1].index, most=10)}."
)
