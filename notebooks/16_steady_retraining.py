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
from xdrift.studies.tables import across_datasets, by_dataset, counted

page = Page("16_steady_retraining", globals())

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables(needs_labels="any", targets=True)


# %% [markdown]
# A lender who retrains a model must give customers new reasons, even where nothing about them has changed.
# [Chapter 12](12_boosted_trees.ipynb) measured how far those reasons move. This chapter is the remedy. After
# it you can
#
# - find the feature whose effect has changed, and add trees on that one alone;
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
# The further trees look at debt and at nothing else, so they add exactly 0 to the value for age.
# A fresh fit would learn both features again from new noise, and its value for age might be 0.6 or 1.4.

# %% [markdown] tags=["lab", "full-book"]
# ## The method in the open
#
# We try this on a **simulated** table of six related features. The first has a strong effect on the old rows,
# and half that effect on the new ones. Nothing else changes.


# %% tags=["lab", "full-book"]
def simulated(effect_of_x0, n_rows, rng):
    shared = rng.normal(size=(n_rows, 1))
    own = rng.normal(size=(n_rows, 6))
    X = pd.DataFrame(0.6 * shared + 0.8 * own).add_prefix("x")
    log_odds = X @ [effect_of_x0, 1.0, -1.0, 0.5, 0.5, 0.0]
    return X, (rng.logistic(size=n_rows) < log_odds).astype(int)


rng = np.random.default_rng(seed)
old_X, old_y = simulated(2.0, 6000, rng)
new_X, new_y = simulated(1.0, 6000, rng)

settings = {"n_estimators": 60, "max_depth": 4, "learning_rate": 0.1}
old = XGBClassifier(**settings).fit(old_X, old_y)

# %% [markdown] tags=["lab", "full-book"]
# We hold out the latest quarter of the new rows, to judge by, and learn from the rest. First we look for the
# feature that has changed. An *error* is a row's label less the old model's probability. We cut each feature into
# tenths. If its effect has changed, the mean error differs from tenth to tenth.

# %% tags=["lab", "full-book"]
learnt_X, held_X = new_X[:4500], new_X[4500:]
learnt_y, held_y = new_y[:4500], new_y[4500:]

errors = learnt_y - old.predict_proba(learnt_X)[:, 1]
spread = pd.Series(dtype=float, name="spread of the mean errors")
for name, column in learnt_X.items():
    spread[name] = errors.groupby(pd.qcut(column, 10, labels=False)).mean().std()
suspect = [spread.idxmax()]
spread.round(3)

# %% [markdown] tags=["lab", "full-book"]
# Now we fit further trees on that feature alone. They start from the old model's log-odds, which XGBoost calls
# the base margin. Their rival is a fresh fit.

# %% tags=["lab", "full-book"]
further = XGBClassifier(
    n_estimators=30, max_depth=2, learning_rate=0.3, min_child_weight=5, reg_lambda=10
)
further.fit(
    learnt_X[suspect], learnt_y, base_margin=old.predict(learnt_X, output_margin=True)
)
fresh = XGBClassifier(**settings).fit(learnt_X, learnt_y)

old_log_odds = old.predict(held_X, output_margin=True)
chances = {
    "keep": old.predict_proba(held_X),
    "extend": further.predict_proba(held_X[suspect], base_margin=old_log_odds),
    "fresh": fresh.predict_proba(held_X),
}
by_hand = pd.Series({name: log_loss(held_y, each) for name, each in chances.items()})
by_hand.round(3)

# %% [markdown] tags=["lab", "full-book"]
# Those are the log losses, where lower is better. `xd.retrain` takes the same steps, and returns
# one ordinary XGBoost model, in `steady.model`. It holds out the third quarter of the rows as well, and keeps a
# feature only if both quarters confirm it.

# %% tags=["lab", "full-book"]
steady = xd.retrain(old, new_X, new_y, rng=seed, progress=False)
steady

# %% [markdown] tags=["full-book"]
# You can also say which reasons may change. With the feature that we found, its losses are the ones by hand.

# %% tags=["full-book"]
held_to_one = xd.retrain(
    old, new_X, new_y, features=suspect, rng=seed, progress=False
)
np.allclose(held_to_one.table.loc[by_hand.index, "loss"], by_hand, rtol=1e-4)

# %% [markdown] tags=["lab", "full-book"]
# How far does each feature's SHAP value change, on average and in log-odds?

# %% tags=["lab", "full-book"]
before = xd.shap_values(old, held_X)
change = pd.DataFrame(index=held_X.columns)
for name, model in {"steady": steady.model, "fresh": fresh}.items():
    change[name] = (xd.shap_values(model, held_X) - before).abs().mean()
change.round(3)

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Comments on the result
others = change.drop("x0").sum()
page.comment(
    "Both new models change `x0`, as they should. The steady one leaves the other five features exactly as they "
    f"were. The fresh fit changes them by {others['fresh']:.2f} in all, though their effects are the same.",
    only_if=steady.changed == ["x0"] and others["steady"] < 1e-9,
)

# %% [markdown] tags=["lab"]
# ## When more than a few features change
#
# Real tables seldom change in one feature. So `xd.retrain` has a ladder of candidates, from steady to bold:
#
# | candidate | whose SHAP values change |
# |---|---|
# | keep the model | none |
# | add 30 trees on up to three features that have changed | those features' |
# | *temper* the old trees, and add 10 small ones | all, a little |
# | temper them, and add 40 on the new rows alone | all |
# | refit on all rows, or on the new rows alone | all, with new luck |
#
# To temper the trees is to multiply them all by one factor of at most 1, and to shift their level, so that they
# suit the new rows. The model grows less sure of itself, and each feature keeps its share of every explanation.
#
# The choice starts at the steadiest candidate that changes the model. It falls back to keeping if that one gains
# 1% or less on both held-out quarters. It climbs only to a candidate that is ahead on both quarters, and whose
# lead is over 5% beyond doubt. The bar is high because held-out rows flatter a refit: they resemble the rows just
# before them more than the future will.

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure
page.figure(
    "candidates",
    steady.plot(),
    "Simulated data: the candidates on the latest quarter. Further left is steadier, and lower is more accurate. "
    "The moved share counts shares of the importance, so the other features gain some when x0 loses.",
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
# - **cumulative** refits on all rows so far. Most teams do this, so it is the rival;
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
drift = study.against_cumulative.query(
    "policy == 'steady' and measure == 'from first'"
)
page.say(
    "Small steps can add up. From the first model to the last, the steady policy's {term}`moved share` differs "
    f"from the refit's by {across_datasets(counted(drift)['estimate']):+.0%}, as a mean over the datasets."
)

# %% [markdown]
# Now the price in accuracy. The loss is the log loss, or the root mean squared error where the label is a number.

# %% jupyter={"source_hidden": true}
# Shows a figure
losses = study.against_cumulative.query("measure == 'loss'")
page.figure(
    "loss",
    plots.dots(
        losses,
        "dataset",
        "loss on the next window, against a refit on all rows",
        hue="policy",
        percent=True,
        margin=0.02,
        reach=1,
    ),
    "To the left of the line, a policy is more accurate than a refit on all rows. The 95% intervals "
    "cover the rows that were scored.",
    alt="The relative loss of the steady, fresh and never policies against a refit on all rows on each dataset.",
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
# - Further trees on a few features leave every other feature's SHAP value exactly as it was.
# - Extending is not always best. Refit when held-out rows show a large lead, on more than one stretch.
# - Steady reasons are not truer reasons. The old model's luck is kept, and is only not drawn again.
#
# ## Limits
#
# Bertsimas and colleagues {cite:p}`bertsimas2024` proposed trading a little accuracy for a sequence of models
# that changes slowly. Caraker, Arnold and Rhoads {cite:p}`caraker2026` showed how luck decides which of two
# related features a boosted model credits. We add the further trees, and hold them to the features that have
# changed.
#
# The study uses one learner and one draw of each dataset's rows, and its intervals leave that draw out. A few
# retrains cannot show what years of them would do to a model's size. The
# rule was made on these same real datasets. The [calibration page](../book/reference/calibration.md#a-steady-retrain)
# tests it on five more, and on planted changes.
#
# The moved share ignores a factor that all features share, so it does not count tempering. Where events are rare,
# held-out rows can show no lead, and the steady policy may stay behind a refit.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **16.1. By hand.** On the two held-out quarters, keeping a model gives losses of 0.420 and 0.430. Extending it gives
# 0.400 and 0.410. A fresh fit gives 0.410 and 0.330. What does the rule choose? Set `answer_16_1` to `"keep"`,
# `"extend"` or `"fresh"`.

# %% [markdown] tags=["hint"]
# Start at the steadiest candidate that changes the model. What must a bolder one show?

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Extending gains more than 1% over keeping. The fresh fit is best on average, but ahead on only one quarter.
answer_16_1 = "extend"

# %% [markdown] tags=["exercise"]
# **16.2. Change the world.** Retrain `old` on `simulated(-2.0, 6000, np.random.default_rng(1))`, with `rng=seed`. Set
# `answer_16_2` to the correlation between `x0` and its SHAP values under the new model. Did the reason follow the
# change?

# %% [markdown] tags=["hint"]
# The retrained model is the `model` of what `xd.retrain` returns.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
reversed_X, reversed_y = simulated(-2.0, 6000, np.random.default_rng(1))
turned = xd.retrain(old, reversed_X, reversed_y, rng=seed, progress=False)
answer_16_2 = xd.shap_values(turned.model, reversed_X)["x0"].corr(reversed_X["x0"])
answer_16_2

# %% [markdown] tags=["exercise"]
# **16.3. Write code.** How much does luck alone move? Fit a model with `settings` on 6,000 further rows of the *old*
# world, drawn with `np.random.default_rng(1)`. Set `answer_16_3` to the moved share between it and `old`, on `held_X`.

# %% [markdown] tags=["hint"]
# In the old world `x0` has the effect 2. The moved share is the sum of `xd.moved_by_feature`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
twin_X, twin_y = simulated(2.0, 6000, np.random.default_rng(1))
twin = XGBClassifier(**settings).fit(twin_X, twin_y)
answer_16_3 = xd.moved_by_feature(before, xd.shap_values(twin, held_X)).sum()
answer_16_3
