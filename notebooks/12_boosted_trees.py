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
# # Do a boosted model's SHAP values survive?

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
n_trees = 300  # in each forest
n_rounds = 100  # XGBoost's boosting rounds
n_shuffles = 39  # shuffled histories of a forest
boosted_rows = 10000  # the most rows that a boosted model is fitted on
boosted_samples = 4  # draws of those rows that a result is the mean of
boosted_shuffles = 19  # shuffled histories of a boosted model
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import wasserstein_distance
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.explain.excess import OUTCOME_WORDS
from xdrift.intervals import with_limits
from xdrift.publish.page import Page
from xdrift.studies import probes, published
from xdrift.studies.boosted.windows import BOOSTED, FAITHFUL, FOREST, leads
from xdrift.studies.tables import mean_over

page = Page("12_boosted_trees", globals())
settings = page.settings(studies.follow_boosted_trees)

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables(needs_labels="any", targets=True)


# %% [markdown]
# Most models in use are boosted trees {cite:p}`chen2016`, which learn from a label and are explained by
# {term}`SHAP values <SHAP value>`. After this chapter you can
#
# - ask the book's questions of a supervised model;
# - tell a change in the model's reasons from a change in the rows that it is given;
# - say what can warn of a loss of accuracy before the labels come.

# %% [markdown] tags=["lab"]
# ## Two ways to go wrong
#
# Take a rule that adds $2x$ to the log-odds, with $x$ averaging 0. A row with $x = 1$ has the SHAP value 2.
#
# - **A sensor fails**, and reads 3 for that row. The value becomes 6, and anyone who watches it sees that.
# - **The link changes**, so that $x$ now *lowers* the odds. The reading is still 1, and the value still 2. Only
#   a model that is fitted again, on new labels, says −2.
#
# One model on old and new rows needs no label, and sees the first fault. Two models on the same rows need
# labels, and see both.
#
# ## The method in the open
#
# We **simulate** six features, and let a fault creep in over the last 40% of the rows.


# %% tags=["lab"]
def story(fault):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(12000, 6)), columns=list("abcdef"))
    progress = np.linspace(-1.5, 1, len(X)).clip(min=0)
    effect = 3 - 6 * progress if fault == "link" else 3
    y = rng.random(len(X)) < expit(effect * X["a"] + X["b"] - X["c"])
    if fault == "sensor":
        X["a"] += 5 * progress
    return xd.split(xd.load(X.assign(y=y), label="y"))


# %% [markdown] tags=["lab"]
# Let the effect of `a` turn round. We fit an old and a window-only model, and both explain the last window.


# %% tags=["lab"]
def fitted(period):
    return XGBClassifier(n_estimators=30, max_depth=3).fit(period.X, period.y)


turning = story("link")
last = turning.windows[-1]
old_model = fitted(turning.train)
old = xd.shap_values(old_model, last.X)
new = xd.shap_values(fitted(last), last.X)
old.corrwith(new).head(3)


# %% [markdown] tags=["lab"]
# The two agree about `b` and `c`, and contradict each other about `a`. The {term}`moved share` keeps signs, so
# it counts that in full.


# %% tags=["lab"]
def size(shap):
    return shap.abs().sum(axis="columns").mean()


def moved_share(old, new):
    return size(old / size(old) - new / size(new)) / 2


moved = moved_share(old, new)
moved, np.allclose(moved, xd.moved_by_feature(old, new).sum())


# %% [markdown] tags=["lab"]
# Without labels we have only the old model. A feature's {term}`explanation shift` is the Wasserstein distance
# between its SHAP values on the training rows and on the window, over the size of a typical explanation. We keep
# the largest, and set the model's ROC-AUC beside it.


# %% tags=["lab"]
def watch(model, train, window):
    before = xd.shap_values(model, train.X)
    after = xd.shap_values(model, window.X)
    shift = max(wasserstein_distance(before[name], after[name]) for name in before)
    auc = roc_auc_score(window.y, model.predict_proba(window.X)[:, 1])
    return {"shift": shift / size(before), "ROC-AUC": auc}


pd.DataFrame({w.name: watch(old_model, turning.train, w) for w in turning.windows})

# %% [markdown] tags=["lab"]
# The model ends up worse than a coin, and its explanations never stir.

# %% [markdown]
# ## The models
#
# Each dataset gets XGBoost with trees of depth 4, without the columns that give the label away. The forest of
# Part I stands beside it. An explanation names $k$ features: here a third of them, and at most five.

# %%
study = studies.follow_boosted_trees(tables, **settings)

# %% jupyter={"source_hidden": true}
# Says which tables the study left out
page.leave_out_unless(
    study.datasets, "It has too few labels to learn from in training."
)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.findings)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "models",
    study.datasets,
    f"Models of {n_rounds} trees, each fitted on {boosted_samples} draws of at most {boosted_rows:,} rows. Performance "
    "is the static boosted model's, averaged over the later rows.",
    ".2f",
)

# %% [markdown]
# ## Are the old model's explanations still faithful?
#
# As in [chapter 9](09_controls.ipynb), we set the $k$ features that a method names to typical values. We give
# the change in the prediction as a share of the largest that a greedy search finds.

# %%
shares = study.fidelity.assign(share=[e.value for e in study.fidelity["estimate"]])
shares.pivot_table("share", "dataset", "method", sort=False).map("{:.0%}".format)

# %% jupyter={"source_hidden": true}
# Shows a figure
lead = leads(study.fidelity)
page.figure(
    "fidelity",
    plots.dots(
        lead,
        "dataset",
        "SHAP's share, less that of the best rule that needs no model",
        percent=True,
        margin=FAITHFUL.margin,
    ),
    "Right of zero, SHAP values name better features than any rule that never sees the model.",
    alt="A forest plot of SHAP's lead in fidelity over the best model-free rule, by dataset.",
)
page.comment(
    "On most datasets SHAP leads clearly. A supervised model ignores an extreme value in a column that does not bear "
    "on the label, and a rule that never sees the model cannot know which those are.",
    only_if=(with_limits(lead)["low"] > 0).mean() > 0.5,
)

# %% [markdown]
# ## What does a retrain change?
#
# We compare two pairs: boosted trees with SHAP, and a forest with ExIFFI. They differ in the learner *and* in the
# explainer, so this cannot say which of the two matters. [Chapter 15](15_other_models.ipynb) changes one at a
# time. ExIFFI has no sign, so here we drop the signs of the SHAP values.

# %% jupyter={"source_hidden": true}
# Shows a figure
PAIRS = {BOOSTED: "boosted trees with SHAP", FOREST: "forest with ExIFFI"}
MEASURES = {"gap": "transfer gap", probes.UNSIGNED: "moved share"}
retrains = mean_over(study.transfer.query("measure in @MEASURES"), "window")
if len(retrains):
    page.figure(
        "retrain",
        plots.dots(
            retrains.assign(
                title=retrains["measure"].map(MEASURES) + ", " + retrains["model"],
                pair=retrains["learner"].map(PAIRS),
            ),
            "dataset",
            "",
            hue="pair",
            panel="title",
            percent=True,
            reach=1,
        ),
        "From the static model to each kind of new model, as a mean over the windows. Farther right, less of the "
        "old explanations is left. An arrow marks what runs off the plot.",
        alt="The transfer gap and the moved share of both pairs on each dataset, under both kinds of retrain.",
    )

# %% [markdown]
# A transfer gap depends much on $k$, and can even change its sign with it. So these gaps need not match those of
# [chapter 11](11_replication.ipynb), whose $k$ is larger on narrow tables.
#
# ## Is that drift?
#
# These boosted models ignore their seed, so a {term}`placebo` would move nothing. The {term}`shuffled history`
# also changes the sample, and works for any learner. The {term}`excess` is what moves beyond it.

# %% jupyter={"source_hidden": true}
# Shows a figure and a table
changes = study.changes
page.figure(
    "excess",
    plots.excess_dots(
        changes.assign(title=changes["learner"] + ", " + changes["model"]),
        "dataset",
        "excess moved share",
        panel="title",
    ),
    "The last window against shuffled history, with signs kept. A change may swing back if the table already "
    "swung slowly during training.",
    alt="Forest plots of the excess moved share by dataset, for two learners and two kinds of new model.",
)
tested = changes[changes["learner"] == BOOSTED].rename(columns={"estimate": "excess"})
page.table(
    "boosted_excess",
    tested[["dataset", "model", "shuffled", "excess", "p_value"]].assign(
        explanations=tested["outcome"].map(OUTCOME_WORDS)
    ),
    f"The boosted models: their mean moved share in {boosted_shuffles} shuffled histories, and the real history's "
    "excess over it.",
    {"shuffled": ".0%", "excess": "+.0%", "p_value": ".2f"},
    most=len(tested),
)
for row in tested[tested["reason"] != ""].itertuples():
    page.say(
        f"The {row.model} model has no test on {text.name(row.dataset)}: {row.reason}."
    )
chance = tested.query("model == 'window only'")["shuffled"].dropna()
if len(chance):
    page.say(
        f"With history shuffled, a window-only model still moves {published.range_of(chance, '.0%')} of the "
        "importance. Chance alone does that."
    )

# %% [markdown]
# ## Paper B's score
#
# {term}`Paper B` follows each feature's mean SHAP value, with every window explained by a model of all the rows
# before it. Here is each dataset's least stable feature, by the scaled score of [chapter 7](07_stability.ipynb).
# Its `share` is its part of all the importance.

# %%
scores = study.stability.query("learner == 'boosted trees'")
lowest = scores.groupby("dataset", sort=False)["scaled S"].idxmin()
least_stable = scores.loc[lowest].set_index("dataset")
least_stable[["feature", "share", "S", "scaled S"]]

# %% jupyter={"source_hidden": true}
# Comments on the result
seasonal = least_stable["feature"].reindex(["flights", "turbine", "bikes"])
page.comment(
    "On `flights`, `turbine` and `bikes` it is a temperature or a dew point. Its mean SHAP value would swing with the "
    "seasons even if the model never changed, so paper B's score mixes the two comparisons. The unscaled $S$ has the "
    "label's units, which on `bikes` push it far below zero.",
    only_if=seasonal.isin(["temp", "atemp", "dewp", "AT"]).all()
    and least_stable["S"].get("bikes", 0) < -1,
)

# %% [markdown]
# ## What warns of a loss of accuracy?
#
# We cut the later rows into twelve stretches. In each we take the static model's error, which needs labels, and
# five signals that need none. Four are the explanation shift, the shifts in the scores and in the inputs, and the
# model's age.
#
# The fifth is the **estimated error** {cite:p}`nannyml`. On training rows it learns how often the model is wrong
# at each score, or by how much, and it takes that to hold for the new rows. A signal warns if it ranks the
# stretches as the true error does. These are the boosted model's rank correlations.

# %%
correlations = study.correlations.query("learner == 'boosted trees'")
correlations.pivot_table("estimate", "dataset", "signal", sort=False).round(2)

# %% jupyter={"source_hidden": true}
# Shows a figure
if len(study.warnings):
    page.figure(
        "warnings",
        plots.dots(
            study.warnings.assign(pair=study.warnings["learner"].map(PAIRS)),
            "signal",
            "mean rank correlation",
            hue="pair",
            panel="when",
        ),
        "Each signal against the static model's error, with an interval from how the datasets differ.",
        alt="Mean rank correlations of five label-free signals with the error, for boosted trees and forests.",
    )
shift = correlations.query("signal == 'explanation shift'")["estimate"].astype(float)
page.comment(
    "The explanation shift goes with the error on some datasets and against it on others, from "
    f"{shift.min():+.2f} to {shift.max():+.2f}. So one dataset could have made it look like a warning, or like the "
    "reverse.",
    only_if=shift.min() < -0.3 < 0.3 < shift.max(),
)

# %% [markdown]
# ## Take-aways
#
# - SHAP values are exact for their model, however old it is. The model may still be wrong.
# - A boosted model gives other reasons with every sample. Shuffle history before you blame drift.
# - Watch explanations to learn *what* changed, and estimate the error to learn whether it may hurt. Only labels
#   can tell for sure.
#
# ## Limits
#
# On `flights`, the forest also sees the columns that give the label away.
# The models are small and untuned, and a window may hold only a few incidents. The stretches of one dataset are
# not independent, so only the datasets count as evidence for a warning, and there are few of those. We try
# several signals, so one may pass by luck. The estimated error cannot see a change in the link to the label.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **12.1. By hand.** An old model gives a row the SHAP values 3 and 1, and a new one −3 and 1. Set `answer_12_1` to the
# moved share. And without signs?

# %% [markdown] tags=["hint"]
# Scale each pair so that its absolute values add up to 1. Then take half of the total difference.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Without signs it is 0: dropping them hides the largest change there is.
answer_12_1 = (abs(3 / 4 + 3 / 4) + abs(1 / 4 - 1 / 4)) / 2

# %% [markdown] tags=["exercise"]
# **12.2. Change the story.** In `story("sensor")`, the reading of `a` creeps up while the label follows its true
# value. Set `answer_12_2` to the old model's explanation shift in the last window. Does it warn now?

# %% [markdown] tags=["hint"]
# Fit on the new story's training period, and call `watch`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Yes: the shift is now larger than a whole typical explanation.
failing = story("sensor")
answer_12_2 = watch(fitted(failing.train), failing.train, failing.windows[-1])[
    "shift"
]

# %% [markdown] tags=["exercise"]
# **12.3. Write code.** Nothing drifts in `story("none")`. Fit a model on each of its first two windows, and set
# `answer_12_3` to their moved share on the third.

# %% [markdown] tags=["hint"]
# Both models must explain the same rows.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# It is far from zero, although these models have no seed. It is all the sample.
first, second, third, _ = story("none").windows
answer_12_3 = moved_share(
    xd.shap_values(fitted(first), third.X), xd.shap_values(fitted(second), third.X)
)
