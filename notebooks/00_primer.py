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
# # What are drift, Isolation Forests and SHAP?
#
# {term}`Drift` is a change in the data after a model has learnt from it. An Isolation Forest is a model that
# finds odd rows. SHAP values say which features made a model answer as it did. Here you build each for
# a machine with two sensors. You need pandas and a first course in statistics. **All data on this page is
# simulated.**

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
seed = 42  # of every forest, sample and simulation
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

import xdrift as xd
from xdrift import plots
from xdrift.finding import Finding
from xdrift.intervals import Estimate
from xdrift.publish.page import Page

page = Page("00_primer", globals(), simulated=True)

# %% [markdown]
# After this primer you can
#
# - tell three kinds of drift apart;
# - compute an Isolation Forest's score from its trees;
# - work out a SHAP value, and name a change in the world that it cannot see.

# %% [markdown] tags=["lab"]
# ## Three kinds of drift
#
# A machine runs hot on 20 days in 100. It fails on half of its hot days, and never on a cool one. That makes 10
# failures. A year later there are 20. Perhaps it now runs hot on 40 days, or perhaps it now fails on every hot
# day. The count cannot tell you which, yet only in the second case has a model of the machine gone wrong.
#
# With features $X$ and a label $Y$,
#
# $$P(X, Y) = P(X)\,P(Y \mid X).$$
#
# The first factor says where the rows fall, and the second which label a row gets there. Either can change
# {cite:p}`gama2014`.
#
# Our machine has two sensors, x1 and x2, and tends to fail when they read far from zero. We simulate four
# futures for it, and count the share of failures in each.

# %% tags=["lab"]
scenarios = {
    "no drift": "none",
    "covariate shift": "sudden",
    "label shift": "label",
    "concept drift": "concept",
}
histories = {
    title: xd.split(xd.simulate(scenario, n_rows=20000, rng=seed))
    for title, scenario in scenarios.items()
}
futures = {title: history.windows[-1] for title, history in histories.items()}
pd.Series({title: future.y.mean() for title, future in futures.items()}, name="share")

# %% jupyter={"source_hidden": true} tags=["lab"]
# Shows a figure
page.figure(
    "kinds_of_drift",
    plots.scatters(futures),
    "Covariate shift moves the cloud. Label shift makes failures commoner. Concept drift leaves the cloud alone, "
    "but moves the failures within it.",
    alt="Four scatter plots of x1 against x2, one for each kind of drift, with failures as triangles.",
)

# %% [markdown] tags=["lab"]
# - Under {term}`covariate shift` the rows move and the rule stays. The cloud has slid to the right, where the
#   machine always failed more often.
# - Under {term}`label shift` each class looks as it did, but one becomes more common.
# - Under {term}`concept drift` the rule itself changes. A third sensor, which we do not watch, takes over from
#   x2. The top and bottom of the cloud become safe, and failures appear nearer its middle.

# %% [markdown] tags=["lab"]
# ## Isolation Forests
#
# Take the readings 0, 1, 2 and 10, and cut at a random point between 0 and 10. Eight times in ten the cut falls
# above 2, and 10 is alone at once. The reading 1 can never be alone after one cut. So odd values need fewer cuts.
#
# An {term}`Isolation Forest` turns this into a score, and needs no labels {cite:p}`liu2008`. Each tree takes
# 256 rows, cuts a random feature at a random value, and repeats on both sides. We fit a forest on the machine's
# past, and follow one odd row: the later one with the largest x1.

# %% tags=["lab"]
sensors = ["x1", "x2"]
past = histories["no drift"].train
X = past.X[sensors]
forest = IsolationForest(random_state=seed).fit(X)
odd = futures["no drift"].X[sensors].nlargest(1, "x1")
odd

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "isolation",
    plots.isolation(forest, X.head(1000), odd),
    "A few random cuts fence in the odd row, marked by a star. Over all the trees, the edge of the cloud gets "
    "short paths, and so low scores.",
    alt="A scatter plot with one tree's cuts round a starred row, and a contour map of the forest's score.",
)


# %% [markdown]
# A row's path is the list of cuts that it meets in one tree. Let $h(x)$ be the mean length of its paths, and
# $c(n)$ the length to expect among $n$ rows. The score is
#
# $$s(x) = -2^{-h(x)/c(256)}.$$
#
# A path of the expected length scores $-0.5$, and a very short one nearly $-1$. **Lower is more anomalous.**
# A tree stops after eight cuts. If $n$ rows are still together then, we add $c(n)$ for the cuts not made.


# %%
def c(n):
    return n - 1 if n <= 2 else 2 * (np.log(n - 1) + np.euler_gamma - (n - 1) / n)


def path_length(tree, row):
    nodes = tree.decision_path(row.to_numpy()).indices
    return len(nodes) - 1 + c(tree.tree_.n_node_samples[nodes[-1]])


lengths = pd.Series([path_length(tree, odd) for tree in forest], name="path length")
lengths.agg(["min", "mean", "max"])

# %% [markdown]
# Any one tree is mostly luck. Their mean gives the score, and the library agrees.

# %%
score = -(2 ** (-lengths.mean() / c(256)))
np.allclose(score, xd.anomaly_score(forest, odd))

# %% jupyter={"source_hidden": true}
# Comments on the result
page.say(
    f"The odd row has a mean path of {lengths.mean():.1f} cuts, where {c(256):.1f} are expected. It scores "
    f"{score:.2f}, against {xd.anomaly_score(forest, X).median():.2f} for the median row."
)

# %% [markdown] tags=["lab"]
# ## SHAP values
#
# A score says that a row is unusual. An explanation says which features made it so, by giving each an
# {term}`importance`. One kind of importance is the {term}`SHAP value` {cite:p}`lundberg2017`. Reveal the features
# one at a time, and note how far each moves the prediction. Then average over every order of revealing them.
#
# Suppose a model predicts 0 knowing nothing, 3 knowing only x1, 1 knowing only x2, and 6 knowing both. Revealed
# first, x1 adds 3. Revealed second, it adds $6 - 1 = 5$. Its SHAP value is the mean, 4. The same steps give x2
# the value 2, and the two add up to the prediction. With $v$ the prediction from the features that are known,
#
# $$\phi_1 = \frac{v(1) - v(\,)}{2} + \frac{v(1, 2) - v(2)}{2}.$$
#
# What does a tree predict without knowing a feature? At a cut on that feature it goes both ways, and weighs
# each side by its number of training rows {cite:p}`lundberg2020`. We fit one tree to the chance of a failure,
# and ask it about the odd row.

# %% tags=["lab"]
model = DecisionTreeRegressor(min_samples_leaf=100, random_state=seed).fit(X, past.y)


def predict(tree, row, known, node=0):
    left = tree.children_left[node]
    right = tree.children_right[node]
    if left < 0:  # a leaf
        return tree.value[node].item()
    name = row.index[tree.feature[node]]
    if name in known:
        side = left if row[name] <= tree.threshold[node] else right
        return predict(tree, row, known, side)
    sides = [predict(tree, row, known, side) for side in (left, right)]
    return np.average(sides, weights=tree.n_node_samples[[left, right]])


known = {"nothing": [], "x1": ["x1"], "x2": ["x2"], "both": sensors}
v = {name: predict(model.tree_, odd.iloc[0], known[name]) for name in known}
pd.Series(v, name="chance of a failure")

# %% tags=["lab"]
phi_1 = ((v["x1"] - v["nothing"]) + (v["both"] - v["x2"])) / 2
phi_2 = ((v["x2"] - v["nothing"]) + (v["both"] - v["x1"])) / 2
np.allclose([phi_1, phi_2], xd.shap_values(model, odd))

# %% jupyter={"source_hidden": true}
# Comments on the result
page.say(
    f"Knowing nothing, the tree gives the past rate of failure, {v['nothing']:.0%}. The high x1 moves that by "
    f"{100 * phi_1:+.0f} points, and the reading of x2 by {100 * phi_2:+.0f}. That leaves the prediction, "
    f"{v['both']:.0%}."
)


# %% [markdown] tags=["lab"]
# ## Does the explanation notice the drift?
#
# Now we hold that tree fixed and take it into each future. {term}`ROC-AUC` says how well it still ranks the
# failures: 1 is perfect and 0.5 is chance. The mean size of a sensor's SHAP values says how much the tree leans
# on that sensor.


# %% tags=["lab"]
def review(model, future):
    rows = future.X[sensors]
    leaning = xd.shap_values(model, rows).abs().mean().add_prefix("leans on ")
    return {"ROC-AUC": roc_auc_score(future.y, model.predict(rows)), **leaning}


reviews = pd.DataFrame(
    {title: review(model, each) for title, each in futures.items()}
).T
reviews.round(3)

# %% jupyter={"source_hidden": true}
# Comments on the result
page.store("reviews", reviews.reset_index(names="future"))


def leaning_on_x1(title):
    return Estimate.mean(xd.shap_values(model, futures[title].X[sensors])["x1"].abs())


def notices(title):
    change = (leaning_on_x1(title) / leaning_on_x1("no drift") - 1).interval()
    return Finding(
        f"shap_notices_{title.replace(' ', '_')}",
        change.judge(1, margin=0.05),
        f"the explanation notices the {title}",
        f"the explanation does not notice the {title}",
        f"the tree's leaning on x1 changes by {change:+.0%}, with the 95% interval in brackets.",
        "relative change in mean absolute SHAP",
        change,
    )


page.say(notices("covariate shift"), notices("concept drift"))
roc_auc = reviews["ROC-AUC"]
leaning = reviews.drop(columns="ROC-AUC")
page.comment(
    "So the explanation moves while the model is still right, and stays when the model has gone wrong. Under "
    f"covariate shift ROC-AUC holds, at {roc_auc['covariate shift']:.2f}. Under concept drift it falls from "
    f"{roc_auc['no drift']:.2f} to {roc_auc['concept drift']:.2f}, yet the SHAP values still credit x2, which no "
    "longer matters. They come from the model and the readings, and concept drift changes neither.",
    only_if=notices("covariate shift").verdict == "yes"
    and abs(roc_auc["covariate shift"] - roc_auc["no drift"]) < 0.03
    and roc_auc["concept drift"] < roc_auc["no drift"] - 0.1
    and np.allclose(leaning.loc["concept drift"], leaning.loc["no drift"])
    and leaning.loc["concept drift", "leans on x2"] > 0.02,
)

# %% [markdown]
# ## Take-aways
#
# - The inputs, the label rate and the rule that links them can each drift, and each needs its own test.
#   [Chapter 2](02_drift.ipynb) builds them.
# - An Isolation Forest is random, so another seed gives other trees.
#   That will matter in [chapter 9](09_controls.ipynb).
# - A steady explanation does not show that the model is still right. Only labels can.
#
# ## Limits
#
# Two independent features are the easiest case. With hundreds, most cuts fall on features that have nothing to
# do with an anomaly, and correlated features share the credit. SHAP values describe the model, and not the
# causes in the world.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **0.1. By hand.** In a third year the machine runs hot on 30 days in 100, and fails 24 times. How many failures
# would covariate shift alone have brought? Set `answer_0_1` to that number.

# %% [markdown] tags=["hint"]
# Keep the old rule, and apply it to the new number of hot days.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_0_1 = 30 * 0.5  # the other 9 failures need a new rule

# %% [markdown] tags=["exercise"]
# **0.2. By hand.** A model predicts 1 knowing nothing, 2 knowing only x1, 5 knowing only x2, and 5 knowing
# both. Set `answer_0_2` to the SHAP value of x1.

# %% [markdown] tags=["hint"]
# Once x2 is known, x1 adds nothing. But there are two orders.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_0_2 = ((2 - 1) + (5 - 5)) / 2

# %% [markdown] tags=["exercise"]
# **0.3. Write code.** Fit a new tree like `model` on the concept-drift future. `review` it on
# those rows, and set `answer_0_3` to how much it leans on x2.

# %% [markdown] tags=["hint"]
# The rows are `futures["concept drift"].X[sensors]`, and the labels are that future's `y`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# It has seen the new labels, so it leans far less on x2.
future = futures["concept drift"]
new = DecisionTreeRegressor(min_samples_leaf=100).fit(future.X[sensors], future.y)
answer_0_3 = review(new, future)["leans on x2"]
review(new, future)
