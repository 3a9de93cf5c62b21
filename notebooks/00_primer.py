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
# # What are drift, Isolation Forests and SHAP?
#
# The rest of the book leans on three ideas. Here each is drawn on a table with two features, so that you
# can see it before you measure it. You need pandas and a first course in statistics. **All data on this
# page is simulated.**
#
# After this primer you can
#
# - tell three kinds of drift apart;
# - say why an Isolation Forest reaches an outlier in few cuts;
# - read a SHAP value, and work one out by hand.

# %% tags=["imports", "hide-cell"]
from sklearn.ensemble import IsolationForest
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import plots
from xdrift.forest.paths import path_through
from xdrift.publish.page import Page

# %% tags=["parameters", "hide-cell"]
seed = 42

# %% tags=["hide-input"]
page = Page("00_primer", globals())

# %% [markdown]
# ## Three kinds of drift
#
# A model learns from features $X$ and a label $Y$. Their joint distribution splits in two: where the rows
# fall, $P(X)$, and which label a row gets once it is there, $P(Y \mid X)$. {term}`Drift` is a change in
# either as time passes {cite:p}`gama2014`.
#
# Think of x1 and x2 as two sensors on a machine, which tends to fail when the readings are far from zero.
# We simulate four futures for it, and keep the last stretch of each.

# %%
scenarios = {
    "no drift": "none",
    "covariate shift": "sudden",
    "label shift": "label",
    "concept drift": "concept",
}
futures = {
    title: xd.split(xd.simulate(scenario, n_rows=8000, rng=seed)).windows[-1]
    for title, scenario in scenarios.items()
}

# %% tags=["remove-input"]
page.figure(
    plots.scatters(futures),
    "Covariate shift moves the cloud, label shift makes positives commoner, and concept drift leaves the cloud "
    "alone but moves the positives within it.",
    alt="Four scatter plots of x1 against x2, one for each kind of drift, with positives as triangles.",
)

# %% [markdown]
# - Under {term}`covariate shift` the rows move and the rule stays: a row at a given spot is as risky as
#   ever.
# - Under {term}`label shift` each class looks as it did, but one becomes more common.
# - Under {term}`concept drift` the rule itself changes. Here a third sensor takes over from x2, so the
#   top and bottom of the cloud are no longer dangerous. No check of the inputs alone could notice.
#
# ## Isolation Forests
#
# An {term}`Isolation Forest` finds odd rows without labels {cite:p}`liu2008`. Each tree takes a small
# sample, picks a feature at random, cuts it at a random value, and repeats on both sides. A row far from
# the others is soon alone. A row in the crowd takes many cuts.
#
# We fit one on the two sensors, and follow the row with the largest x1.

# %%
calm = futures["no drift"]
X = calm.X[["x1", "x2"]]
forest = IsolationForest(random_state=seed).fit(X)
odd = X.nlargest(1, "x1")

# %% tags=["remove-input"]
page.figure(
    plots.isolation(forest, X, odd),
    "Random cuts close in on the starred row (left). Averaged over all trees, short paths become low scores at "
    "the edge of the cloud (right).",
    alt="A scatter plot with one tree's cuts round a starred row, and a contour map of the forest's score.",
)

# %% [markdown]
# With $h(x)$ the mean length of a row's paths and $c$ the length to expect in a tree of that size,
# scikit-learn's score is
#
# $$s(x) = -2^{-h(x)/c}.$$
#
# A path of the expected length scores $-0.5$, and a very short one approaches $-1$. **Lower is more
# anomalous.**

# %% tags=["remove-input"]
central = X.loc[[X.abs().sum(axis="columns").idxmin()]]
page.say(
    f"The starred row scores {xd.anomaly_score(forest, odd).item():.2f}, and the row nearest the centre scores "
    f"{xd.anomaly_score(forest, central).item():.2f}."
)

# %% [markdown]
# ## SHAP values
#
# A score says that a row is unusual. An explanation says which features made it so, by giving each an
# {term}`importance`. The {term}`SHAP value` does this by fair division {cite:p}`lundberg2017`: reveal the
# features one at a time, note how far each moves the prediction, and average over every order of
# revealing them.
#
# Suppose a model predicts 0 knowing nothing, 3 knowing only x1, 1 knowing only x2, and 6 knowing both.
# Revealed first, x1 adds 3; revealed second, it adds $6 - 1 = 5$. Its SHAP value is the mean, 4. The same
# steps give x2 the value 2, and the two add up to the prediction.
#
# For trees this can be computed exactly. We fit a classifier to the labels, and explain the starred row.

# %%
model = XGBClassifier(n_estimators=30, max_depth=3).fit(X, calm.y)
values = xd.shap_values(model, odd)

# %% tags=["remove-input"]
page.figure(
    plots.bars(values.iloc[0], "SHAP value (log-odds of a positive)"),
    "Each feature's share of the gap between this row's prediction and the base value.",
    alt="Two bars, the SHAP values of x1 and x2 for the starred row.",
)
page.say(
    f"The base value, which is the prediction for a row that we know nothing about, is "
    f"{values.attrs['base_value']:.2f}. Adding the two bars gives "
    f"{values.attrs['base_value'] + values.sum(axis=None):.2f}, and the model's own log-odds for the row are "
    f"{model.predict(odd, output_margin=True).item():.2f}."
)

# %% [markdown]
# ## Take-aways
#
# - The inputs, the label rate and the rule that links them can each drift, and each needs its own test.
# - An Isolation Forest is random. Another seed gives other trees, which will matter in
#   [chapter 9](09_controls.ipynb).
# - An explanation describes one model on one row. Change the model or the rows, and it may stop being true.
#
# ## Limits
#
# Two independent features are the easiest case. With hundreds of correlated ones, most cuts fall on
# features that have nothing to do with an anomaly, and credit is shared among features that stand in for
# one another. SHAP values describe the model, not the causes in the world.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A model predicts 1 knowing nothing, 2 knowing only x1, 5 knowing only x2, and 5 knowing
# both. Find both SHAP values. Why is that of x1 not zero?

# %% tags=["solution", "hide-cell"]
nothing, only_x1, only_x2, both = 1, 2, 5, 5
shap_x1 = ((only_x1 - nothing) + (both - only_x2)) / 2
page.say(
    f"x1 gets {shap_x1} and x2 gets {both - nothing - shap_x1}. Once x2 is known x1 adds nothing, but in the "
    "order where x1 comes first it does move the prediction."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Fit the forest with five other seeds. How much do the starred row's score,
# and the number of cuts that it meets in the first tree, vary?

# %% tags=["solution", "hide-cell"]
others = [IsolationForest(random_state=seed + i).fit(X) for i in range(1, 6)]
scores = [xd.anomaly_score(each, odd).item() for each in others]
cuts = [len(path_through(each, odd)) for each in others]
page.say(
    f"One tree takes from {min(cuts)} to {max(cuts)} cuts. The score, a mean over all the trees, runs only from "
    f"{min(scores):.2f} to {max(scores):.2f}."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** Compute the classifier's accuracy in each of the four futures. Which kind of drift
# costs most?

# %% tags=["solution", "hide-cell"]
accuracy = {
    title: model.score(future.X[X.columns], future.y)
    for title, future in futures.items()
}
page.say(
    ", ".join(
        f"{title} {value:.0%}" for title, value in accuracy.items()
    ).capitalize()
    + f". It is lowest under {min(accuracy, key=accuracy.get)}. The first figure flatters the model, which was "
    "fitted on those rows."
)
