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
# # Can a retrain keep its reasons?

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
n_rounds = 100  # XGBoost's boosting rounds
boosted_rows = 10000  # the most rows that a boosted model is fitted on
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.publish.page import Page
from xdrift.studies.tables import by_dataset

page = Page("16_steady_retraining", globals())

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables(needs_labels="any", targets=True)


# %% [markdown]
# A lender who retrains a model must give customers new reasons, even where nothing about them has changed.
# [Chapter 12](12_boosted_trees.ipynb) measured how far those reasons move. This chapter is the remedy. After
# it you can
#
# - add trees to a model, in place of fitting it again;
# - choose between models by their reasons as well as by their accuracy;
# - say what that choice costs, and when it fails.

# %% [markdown] tags=["lab"]
# ## Mend what changed, and leave the rest
#
# A boosted model is a sum of trees, and its {term}`SHAP values <SHAP value>` are the sum of its trees' SHAP
# values. Suppose that debt adds 3 to one customer's log-odds, and age adds 1. Then debt begins to matter less.
#
# | | debt | age |
# |---|---|---|
# | the old model | 3 | 1 |
# | further trees, fitted to its errors | −1 | 0 |
# | the old model with the further trees | 2 | 1 |
#
# The old model was right about age, so its errors say nothing about age, and the further trees leave it alone.
# A fresh fit would learn both features again from new noise, and its value for age might be 0.6 or 1.4.

# %% [markdown] tags=["lab", "full-book"]
# ## The method in the open
#
# We try this on a **simulated** table of six related features. The first has a strong effect on the old rows,
# and half that effect on the new ones. Nothing else changes.


# %% tags=["lab", "full-book"]
def simulated(effect_of_x0, n_rows, rng):
    shared = rng.normal(size=(n_rows, 1))
    X = pd.DataFrame(0.6 * shared + 0.8 * rng.normal(size=(n_rows, 6))).add_prefix(
        "x"
    )
    log_odds = X @ [effect_of_x0, 1.0, -1.0, 0.5, 0.5, 0.0]
    return X, (rng.logistic(size=n_rows) < log_odds).astype(int)


rng = np.random.default_rng(seed)
old_X, old_y = simulated(2.0, 6000, rng)
new_X, new_y = simulated(1.0, 6000, rng)

settings = {"n_estimators": 60, "max_depth": 4, "learning_rate": 0.1}
old = XGBClassifier(**settings).fit(old_X, old_y)

# %% [markdown] tags=["lab", "full-book"]
# We hold out the latest quarter of the new rows, to judge by. The rest give two new models. One is a fresh fit.
# The other starts from the old model, and adds 40 trees of one cut each.

# %% tags=["lab", "full-book"]
learnt_X, held_X = new_X[:4500], new_X[4500:]
learnt_y, held_y = new_y[:4500], new_y[4500:]

fresh = XGBClassifier(**settings).fit(learnt_X, learnt_y)

further = {
    "n_estimators": 40,
    "max_depth": 1,
    "min_child_weight": 5,
    "reg_lambda": 10,
}
extended = XGBClassifier(**settings | further)
extended = extended.fit(learnt_X, learnt_y, xgb_model=old.get_booster())

# %% [markdown] tags=["lab", "full-book"]
# Each model explains the held-out rows. We split the {term}`moved share` by feature, to see where each new
# model departs from the old one.

# %% tags=["lab", "full-book"]
models = {"keep": old, "extend": extended, "fresh": fresh}
before = xd.shap_values(old, held_X)

moved = pd.DataFrame(index=held_X.columns)
for name, model in models.items():
    moved[name] = xd.moved_by_feature(before, xd.shap_values(model, held_X))
moved.round(3)

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Comments on the result
others = moved.drop("x0").sum()
page.comment(
    f"Both new models change `x0` most, as they should. In the five features whose effect did not change, the "
    f"fresh fit moves {others['fresh']:.0%} of the importance, and the extended model {others['extend']:.0%}. "
    "Those five gain some share under any good model, because `x0` now takes less of the total.",
    only_if=(moved[["extend", "fresh"]].idxmax() == "x0").all()
    and 0 < others["extend"] < others["fresh"],
)

# %% [markdown] tags=["lab", "full-book"]
# Steady reasons are worthless if the model is wrong. So we put each model's loss beside its moved share.

# %% tags=["lab", "full-book"]
by_hand = pd.DataFrame({"moved": moved.sum()})
for name, model in models.items():
    by_hand.loc[name, "loss"] = log_loss(held_y, model.predict_proba(held_X))
by_hand.round(3)

# %% [markdown] tags=["lab", "full-book"]
# The rule has two steps. First, call a model *accurate* if its loss is within 1% of the best. Then, of the
# accurate models, choose the one that moves the explanations least.

# %% tags=["lab", "full-book"]
accurate = by_hand[by_hand["loss"] <= 1.01 * by_hand["loss"].min()]
accurate["moved"].idxmin()

# %% [markdown] tags=["lab", "full-book"]
# `xd.retrain` applies that rule. It also tries several numbers and depths of further trees, and it fits its
# choice again on all the new rows. The result is an ordinary XGBoost model, in `steady.model`.

# %% tags=["lab", "full-book"]
steady = xd.retrain(old, new_X, new_y, rng=seed, progress=False)
steady

# %% [markdown] tags=["full-book"]
# Its losses for the kept and the fresh model are the ones that we found by hand.

# %% tags=["full-book"]
both = ["keep", "fresh"]
np.allclose(steady.table.loc[both, "loss"], by_hand.loc[both, "loss"], rtol=1e-4)

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure
page.figure(
    "candidates",
    steady.plot(),
    "Simulated data. Each purple line adds more and more trees of one depth. The choice is the leftmost point in "
    "the grey band, where the loss is within 1% of the best.",
    alt="Held-out loss against moved share for the kept, extended and fresh models, with the chosen one ringed.",
    simulated=True,
)

# %% [markdown]
# ## Several retrains in a row, on real data
#
# Real data changes in many features at once, and goes on changing. So we take a boosted model, XGBoost,
# through each dataset in its real order. After each {term}`window` we retrain, and score the result on the
# *next* window, which no model has seen. There are four policies:
#
# - **steady** calls `xd.retrain`, which keeps, extends or refits the model, and offers it the earlier rows too;
# - **fresh** fits a new model on the new rows;
# - **cumulative** fits a new model on all rows so far;
# - **never** keeps the first model.

# %%
study = studies.retrain_in_turn(
    tables, n_rounds=n_rounds, n_rows=boosted_rows, seed=seed
)

# %% jupyter={"source_hidden": true}
# Leaves out a table that could not be retrained on, and says why
page.leave_out_unless(
    study.turns,
    "It has too few labelled rows. Retraining needs some of each class in training and in two windows.",
)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.findings)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows a figure
moves = study.means.query("measure == 'moved' and policy != 'never'")
page.figure(
    "moved",
    plots.dots(
        moves,
        "dataset",
        "share of the importance that moves",
        hue="policy",
        percent=True,
    ),
    "How far one retrain moves the explanations, as a mean over each dataset's retrains. The 95% intervals cover "
    "the rows that were explained.",
    alt="The moved share of the steady, fresh and cumulative policies on each dataset, with intervals.",
)
shares = by_dataset(moves, "policy")
less_than = shares[["fresh", "cumulative"]].gt(shares["steady"] + 0.01, axis="index")
page.say(
    f"The steady policy moves at least one point less than a fresh fit on {less_than['fresh'].sum()} of "
    f"{text.counted(len(shares), 'dataset')}. A cumulative fit is the harder rival, since it sees the old rows "
    f"again. The steady policy moves at least one point less than that on {less_than['cumulative'].sum()}."
)

# %% [markdown]
# Now the price in accuracy. The loss is the log loss, or the root mean squared error where the label is a number.

# %% jupyter={"source_hidden": true}
# Shows a figure
losses = study.against_fresh.query("measure == 'loss'")
page.figure(
    "loss",
    plots.dots(
        losses,
        "dataset",
        "loss on the next window, against a fresh fit",
        hue="policy",
        percent=True,
        margin=0.02,
        reach=1,
    ),
    "To the left of the line, a policy is more accurate than fitting afresh on the new rows. The 95% intervals "
    "cover the rows that were scored.",
    alt="The relative loss of the steady, cumulative and never policies against a fresh fit on each dataset.",
)
lost = by_dataset(losses, "policy")
never_wins = lost.index[lost["never"] < lost["steady"] - 0.02]
if len(never_wins):
    page.say(
        f"On {text.names(never_wins, most=8)}, never retraining would have given a lower loss than the steady "
        "policy. The rule can only judge by the rows that it holds out, and the next window may be unlike them."
    )

# %% [markdown]
# ## What it costs
#
# An extended model only grows. Scoring a row visits every tree once, so the time to score grows with the number
# of trees; the [performance page](../book/reference/performance.md) measures it. When the rule chooses a fresh
# or a cumulative fit, the model returns to its first size.

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "growth",
    study.costs,
    "What the steady policy chose at each retrain, and its last model's trees and file size as multiples of a "
    "fresh fit's. Where a window had too few rows of a class, the retrain waited for the next one.",
    ".1f",
)

# %% [markdown]
# ## Take-aways
#
# - Further trees leave alone what the old model still gets right, so its reasons for those features stay.
# - Extending is not always best. Try keeping, extending and refitting, and let held-out rows choose.
# - Steady reasons are not truer reasons. The old model's luck is kept, and is only not drawn again.
#
# ## Limits
#
# Bertsimas and colleagues {cite:p}`bertsimas2024` proposed trading a little accuracy for a sequence of models
# that changes slowly. Caraker, Arnold and Rhoads {cite:p}`caraker2026` showed how luck decides which of two
# related features a boosted model credits. We add the further trees as a candidate, and the moved share as the
# distance.
#
# The study uses one learner and one draw of each dataset's rows, and its intervals leave that draw out. A few
# retrains cannot show what years of them would do to a model's size. The
# [calibration page](../book/reference/calibration.md) tests the rule on planted changes of several sizes.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** Keeping a model gives a loss of 0.420 and moves none of the importance. Extending it gives 0.403
# and moves 8%. A fresh fit gives 0.400 and moves 30%. Of the models whose loss is within 1% of the best, which
# moves least? Set `answer_1` to `"keep"`, `"extend"` or `"fresh"`.

# %% [markdown] tags=["hint"]
# First find the largest loss that is within 1% of the best.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The limit is 1.01 x 0.400 = 0.404. That rules out keeping, and extending moves less than a fresh fit.
answer_1 = "extend"

# %% jupyter={"source_hidden": true} tags=["check"]
# Run this to check your answer
page.check(answer_1, lambda answer: answer == "extend")

# %% [markdown] tags=["exercise"]
# **2. Change the world.** Simulate 6,000 new rows in which `x0` has the effect −2, and retrain `old` on them. Set
# `answer_2` to the correlation between `x0` and its SHAP values under the new model. Did the reason follow the
# change?

# %% [markdown] tags=["hint"]
# Use `simulated(-2.0, 6000, rng)`. The retrained model is the `model` of what `xd.retrain` returns.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
reversed_X, reversed_y = simulated(-2.0, 6000, rng)
turned = xd.retrain(old, reversed_X, reversed_y, rng=seed, progress=False)
answer_2 = xd.shap_values(turned.model, reversed_X)["x0"].corr(reversed_X["x0"])
answer_2

# %% jupyter={"source_hidden": true} tags=["check"]
# Run this to check your answer
page.check(answer_2, lambda answer: -1 <= answer < -0.8)

# %% [markdown] tags=["exercise"]
# **3. Write code.** How much does luck alone move? Fit a model with `settings` on 6,000 further rows of the *old*
# world. Set `answer_3` to the moved share between it and `old`, on `held_X`.

# %% [markdown] tags=["hint"]
# In the old world `x0` has the effect 2. The moved share is the sum of `xd.moved_by_feature`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
twin = XGBClassifier(**settings).fit(*simulated(2.0, 6000, rng))
answer_3 = xd.moved_by_feature(before, xd.shap_values(twin, held_X)).sum()
answer_3

# %% jupyter={"source_hidden": true} tags=["check"]
# Run this to check your answer
page.check(answer_3, lambda answer: 0.2 < answer / moved["fresh"].sum() < 0.8)
