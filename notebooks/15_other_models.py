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
# # Is it only this detector, and this explainer?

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

import xdrift as xd
from xdrift import plots, studies
from xdrift.publish.page import Page
from xdrift.studies.other_models import verdicts
from xdrift.studies.other_models.verdicts import BOOSTED_SHAP, FOREST_SHAP, PAPERS
from xdrift.studies.tables import values_of

page = Page("15_other_models", globals())
settings = page.settings(studies.compare_methods)

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables(targets=True)

# %% [markdown]
# {term}`Paper A <paper A>` uses one detector and one explainer, and names that as its chief limit. So far we have
# shared that limit. After this chapter you can
#
# - make an oblique cut by hand, and share its credit among the features;
# - tell the effect of a learner from that of an explainer;
# - check whether an explanation is steady only because it says little.

# %% [markdown] tags=["lab"]
# ## An oblique cut
#
# Here are five **simulated** readings of a pump. Flow and pressure rise together, except in row E. Its flow is
# ordinary and so is its pressure, so no cut on one feature sets it apart.
#
# An **oblique** cut can {cite:p}`hariri2021`. Take a direction $v$ of length 1, and find how far each row lies along
# it: multiply the row by $v$, feature by feature, and add. Then cut between the smallest and the largest result.

# %% tags=["lab"]
points = pd.DataFrame(
    {"flow": [-2, -1, 1, 2, 1], "pressure": [-2, -1, 1, 2, -1]}, index=list("ABCDE")
)
v = np.array([0.8, -0.6])
(points @ v).round(1)

# %% jupyter={"source_hidden": true} tags=["lab"]
# Shows a figure
page.figure(
    "oblique_cut",
    plots.oblique_cut(points, v, 1.0),
    "Simulated data. One cut across the direction v, at 1.0, leaves row E alone.",
    alt="Four points on a diagonal and a fifth off it, with a slanted line between them.",
    simulated=True,
)

# %% [markdown] tags=["lab"]
# Which feature isolated E? The cut took it from 5 rows to 1, so {term}`ExIFFI` gives the cut a credit of 5. Each
# feature gets that credit times its absolute part in $v$: flow gets $5 \times 0.8 = 4$, and pressure gets 3.
#
# A feature that happens to take a large part in many cuts collects credit by luck. So ExIFFI's authors
# {cite:p}`arcudi2023` divide each feature's credit by the sum of its parts, over all the cuts that the row meets:
#
# $$I_j = \frac{\sum_{\text{cuts}} |v_j| \, n(\text{parent}) / n(\text{child})}{\sum_{\text{cuts}} |v_j|}.$$
#
# In an ordinary forest each $|v_j|$ is 1 or 0, so the divisor counts the cuts on the feature. We therefore call this
# **count-normalised ExIFFI**. Paper A leaves the division out. Both forms end by scaling a row's values to sum to 1.

# %% [markdown] tags=["lab"]
# ## The method in the open
#
# We simulate 1,000 such readings, with a third feature that is only noise. The odd row has a high flow and a low
# pressure. A direction mixes the features, so we first put them all in standard deviations.

# %% tags=["lab"]
rng = np.random.default_rng(seed)
X = pd.DataFrame(rng.normal(size=(1000, 3)), columns=["flow", "pressure", "noise"])
X["pressure"] = X["flow"] + 0.3 * X["pressure"]
X = (X - X.mean()) / X.std()
odd = pd.DataFrame({"flow": [1.5], "pressure": [-1.5], "noise": [0.0]})


# %% [markdown] tags=["lab"]
# To explain one row we need only its own path through each tree. Every cut keeps the rows on that row's side.


# %% tags=["lab"]
def cuts_on_path(rows, row):
    for _ in range(8):
        v = rng.normal(size=len(row))
        v /= np.linalg.norm(v)
        along = rows @ v
        cut = rng.uniform(along.min(), along.max())
        same_side = (along <= cut) == (row @ v <= cut)
        yield abs(v), len(rows) / same_side.sum()
        rows = rows[same_side]
        if len(rows) == 1:
            return


credit = np.zeros(3)
parts = np.zeros(3)
for _ in range(2000):
    sample = rng.choice(X.to_numpy(), 256, replace=False)
    for part, ratio in cuts_on_path(sample, odd.to_numpy()[0]):
        credit += part * ratio
        parts += part

by_hand = pd.Series(credit / parts, X.columns)
by_hand /= by_hand.sum()
by_hand.round(2)

# %% [markdown] tags=["lab"]
# That is the **Extended Isolation Forest**. The library grows other random trees, so it agrees to within their
# luck.

# %% tags=["lab"]
oblique = xd.grow_forest(X, n_trees=2000, rng=seed, splits="oblique")
np.allclose(xd.exiffi(oblique, odd, per_split=True), by_hand, atol=0.03)


# %% jupyter={"source_hidden": true}
# Shows a figure
def band(forest):
    on_axis, in_corner = forest.score_samples([[4, 0, 0], [4, 4, 0]])
    return on_axis - in_corner


ordinary = xd.grow_forest(X, rng=seed)
page.figure(
    "score_maps",
    plots.score_maps(
        {"ordinary cuts": ordinary, "oblique cuts": oblique.first_trees(300)}, X, odd
    ),
    "Simulated data. Each forest's score where the noise is 0. The dots are training rows, and the star is the odd "
    "row.",
    alt="The scores of an ordinary and an oblique forest over flow and pressure.",
    simulated=True,
)
page.comment(
    "The ordinary forest's scores form bands along the axes, where a far row looks less odd than one in a corner. "
    "Oblique cuts weaken those bands. Both forests flag the starred row. But the oblique forest's ExIFFI still gives "
    f"the noise {by_hand['noise']:.0%} of the blame, because nearly every direction holds some of every feature.",
    only_if=band(ordinary) > max(1.5 * band(oblique), 0)
    and ordinary.predict(odd) == oblique.predict(odd) == -1
    and 0.15 < by_hand["noise"] == by_hand.min(),
)

# %% [markdown]
# ## Learners and explainers
#
# A **method** is a learner with an explainer. Besides the two forests above and chapter 12's XGBoost, we use three
# more learners:
#
# - **EIF+** {cite:p}`arcudi2023` is an oblique forest whose cuts may also fall outside the rows. It draws each cut
#   from a normal distribution round the rows' mean, 1.5 times as wide as they are.
# - The **Mahalanobis distance** measures how far a row is from the mean, allowing for how the features vary
#   together {cite:p}`ledoit2004`. With deviations $d$ and the inverse covariance $P$, feature $j$'s share of the
#   squared distance is $d_j (Pd)_j$. Those shares are its exact {term}`SHAP values <SHAP value>`.
# - A **linear model** is a logistic regression, or a ridge regression for a number. A feature's SHAP value is its
#   coefficient times its distance from the mean.
#
# There is one more explainer too. **DIFFI** {cite:p}`carletti2023` rewards short paths. A path that ends at depth
# $h$, where 8 is allowed, gives $1/h - 1/8$ to each cut on it. A feature gets the mean over its cuts.
#
# Change both the learner and the explainer, and you cannot tell which made the difference. So each group of rows
# in the figures below holds one of the two fixed. All describe each dataset's last {term}`window`.

# %%
study = studies.compare_methods(tables, **settings)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
beats_random, agree, explainer_matters, learner_matters = study.findings
page.answer(agree, explainer_matters, learner_matters, beats_random)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Prepares the cells below
COUNTED = "Isolation Forest, count-normalised ExIFFI"
LINEAR_SHAP = "linear model, SHAP"
OBLIQUE = [
    f"{learner}, count-normalised ExIFFI"
    for learner in ("Extended Isolation Forest", "EIF+")
]
FORESTS = [
    method
    for method in study.counts["method"]
    if "Isolation Forest" in method or method in OBLIQUE
]
methods = dict.fromkeys([*study.counts["method"], LINEAR_SHAP, BOOSTED_SHAP])
counts = study.counts.set_index("method").reindex(list(methods))


def mean_of(model, measure):
    rows = study.means.query("model == @model and measure == @measure")
    return values_of(rows.set_index("method")).reindex(counts.index)


def in_panels(table, titles):
    """The rows of some models and measures, with the title of each one's panel."""
    return pd.concat(
        table.query("model == @model and measure == @measure").assign(panel=title)
        for (model, measure), title in titles.items()
    )


def drawn(titles, xlabel, means=study.means, **options):
    estimates = in_panels(study.estimates, titles)
    return plots.by_method(estimates, in_panels(means, titles), xlabel, **options)


# %% [markdown]
# ## Fidelity
#
# We replace each row's top {term}`k` features, as in [chapter 5](05_fidelity.ipynb). Learners score on different
# scales, so we divide each {term}`fidelity` by that of a baseline. One baseline is random features. The other is a
# **constant explanation**, which gives every row the mean importance of all rows.

# %% jupyter={"source_hidden": true}
# Shows a figure
baselines = {
    ("static", "random"): "against random features",
    ("static", "constant"): "against a constant explanation",
}
page.figure(
    "fidelity",
    drawn(baselines, "fidelity, as a multiple of the baseline's", ratios=True),
    "To the right of the dashed line, a method's features move the static model's score more than the baseline's do.",
    alt="Each method's fidelity as a multiple of that of random features and of a constant explanation.",
)
over_random = mean_of("static", "random")
at_one = mean_of("static", "random at k = 1")
n_beaten = counts["top k beat random"]
page.comment(
    f"Among the forests the choice matters little: all {len(FORESTS)} methods beat random features on nearly "
    f"every dataset, by {over_random[FORESTS].min():.1f} to {over_random[FORESTS].max():.1f} times on average. "
    f"The linear model clearly does so on only {n_beaten[LINEAR_SHAP]:.0f} datasets, although its SHAP values "
    "are exact. "
    f"Its first feature alone beats a random one by {at_one[LINEAR_SHAP]:.1f} times. Values with opposite signs can "
    "cancel when they are replaced together, so this test can fail a true explanation.",
    only_if=(n_beaten[FORESTS] >= len(tables) - 1).all()
    and over_random[FORESTS].max() < 1.4 * over_random[FORESTS].min()
    and 1 < n_beaten[LINEAR_SHAP] < len(tables) - 1
    and at_one[LINEAR_SHAP] > max(2, 2 * over_random[LINEAR_SHAP]),
)

# %% [markdown]
# ## Transfer
#
# Now we retrain, and let the {term}`cumulative model` judge the old model's explanations, as in
# [chapter 6](06_transfer.ipynb).

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "transfer",
    drawn({("cumulative", "gap"): ""}, "transfer gap"),
    "The share of fidelity that is lost by keeping the old explanations. Below zero, the old features move the new "
    "model's score more than its own do.",
    alt="Each method's transfer gap under the cumulative model.",
)

# %% [markdown]
# ## Steady, or just flat?
#
# The {term}`moved share` says how far a retrain moves the importance. Here we drop the signs, since ExIFFI has
# none, and take the harsher retrain, the {term}`window-only model`.
#
# An explainer that says the same of every row would hardly move at all. So we also measure the moved share between
# the old explanations and the constant one. That is the **floor**. If a retrain moves as much, the new
# explanations are no closer to the old ones than an explanation that ignores the row.

# %%
study.means.query("measure == 'floor'").set_index("method")[["estimate"]]

# %% jupyter={"source_hidden": true}
# Shows a figure
floor = mean_of("static", "floor")
is_moved = study.means["measure"] == "moved"
with_floors = study.means.assign(
    floor=study.means["method"].map(floor).where(is_moved)
)
retrain = {
    ("window only", "moved"): "importance that moves",
    ("window only", "leading"): "rows whose leading feature changes",
}
page.figure(
    "moved",
    drawn(retrain, "share", with_floors),
    "What a window-only retrain changes. The grey bar is the floor. A row's leading feature is the one with the "
    "largest importance.",
    alt="Each method's moved share beside its floor, and the share of rows whose leading feature changes.",
)
moved = mean_of("window only", "moved")
leading = mean_of("window only", "leading")
three = [PAPERS, FOREST_SHAP, BOOSTED_SHAP]
page.comment(
    f"With {n_trees} trees, a retrain moves {moved[PAPERS]:.0%} of a forest's ExIFFI, and "
    f"{moved[BOOSTED_SHAP]:.0%} of XGBoost's SHAP "
    f"values. It is tempting to call SHAP values fickle. But the forest's own SHAP values move "
    f"{moved[FOREST_SHAP]:.0%}, so part of the difference comes with the learner. And ExIFFI is flatter to begin "
    f"with: its floor is {floor[PAPERS]:.0%}, against {floor[FOREST_SHAP]:.0%}. A retrain moves it about that far. "
    f"Under all three methods the leading feature changes for "
    f"{leading[three].min():.0%} to {leading[three].max():.0%} of rows.",
    only_if=(moved[three].diff().dropna() > 0.03).all()
    and abs(moved[PAPERS] - floor[PAPERS]) < 0.05
    and floor[PAPERS] < floor[FOREST_SHAP] - 0.03
    and np.ptp(leading[three]) < 0.1,
)

# %% [markdown]
# ## The shuffled history
#
# Last, the book's own test. The {term}`excess` is the moved share of a cumulative retrain, less its mean in a
# {term}`shuffled history`. It keeps the signs.

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "excess",
    plots.excess_grid(study.changes),
    "The excess in percentage points. A bold number is above one point, with its 95% interval above zero.",
    alt="A grid of the excess and the verdict, methods by datasets.",
)
largest = values_of(study.changes).groupby(study.changes["method"]).max()
page.comment(
    "Under one explainer, the oblique forests' excess never passes "
    f"{np.ceil(100 * largest[OBLIQUE].max()):.0f} points, and the ordinary forest's reaches "
    f'{100 * largest[COUNTED]:.0f}. Their importance is so flat that "no change" says little.',
    only_if=largest[OBLIQUE].max() < largest[COUNTED] / 5,
)

# %% [markdown]
# ## What holds for all?
#
# The table counts datasets. The list below it judges each method's mean over them.

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "counts",
    study.counts.drop(columns=["clear excess", "change beyond chance"]),
    "The number of datasets on which each finding clearly holds. On the others it fails, or there is not enough "
    "evidence. The old top k and the transfer gap are judged by the cumulative model.",
    ".0f",
)
page.say(verdicts.summary(study.means))

# %% [markdown]
# ## Take-aways
#
# - To credit a learner or an explainer with a result, hold the other one fixed.
# - A small moved share may only mean that an explainer says much the same of every row. Measure its floor, and
#   look at the leading feature.
# - Count on a finding where the methods agree. Where they do not, test your own: the parameters `detector` and
#   `explainer` add it to these figures.
#
# ## Limits
#
# SHAP values are not quite one explainer. For trees they average over the training rows, and for the other two
# learners they start from the training mean. The learners of a label also lack the columns that give it away.
#
# Every method has one setting, and is tried at one end date. All histories explain the same number of rows.
# Paper A's method has more shuffles than the others, since [chapter 14](14_when.ipynb) shares them. So a
# verdict that differs between two methods may only be a close call.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **15.1. By hand.** In a second tree, row E meets one cut. Its direction is $v = (0, 1)$, and it takes E from 5 rows
# to 3. Set `answer_15_1` to the count-normalised ExIFFI of pressure over both trees, before the final scaling.

# %% [markdown] tags=["hint"]
# Pressure's parts in the two cuts are 0.6 and 1. Divide its credit by their sum.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_15_1 = (0.6 * 5 / 1 + 1 * 5 / 3) / (0.6 + 1)
answer_15_1

# %% [markdown] tags=["exercise"]
# **15.2. Change the detector.** Fit a Mahalanobis distance to `X`, and explain the odd row.
# Set `answer_15_2` to the part
# of the squared distance that goes to the noise, as a number from 0 to 1. Compare it with `by_hand`.

# %% [markdown] tags=["hint"]
# `xd.fit_detector(X, "mahalanobis")` has a method `explain`. A row's values add up to its squared distance.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
shares = xd.fit_detector(X, "mahalanobis").explain(odd).iloc[0]
answer_15_2 = shares["noise"] / shares.sum()
answer_15_2

# %% [markdown] tags=["exercise"]
# **15.3. Write code.** Explain all of `X` with `oblique` and count-normalised ExIFFI. Then give every row the mean of
# those explanations. Set `answer_15_3` to the moved share between the two tables. How much does this explainer say
# about any one row?

# %% [markdown] tags=["hint"]
# `np.tile(importance.mean(), (len(X), 1))` is the constant table. The moved share is the sum of
# `xd.moved_by_feature`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
importance = xd.exiffi(oblique, X, per_split=True)
constant = np.tile(importance.mean(), (len(X), 1))
answer_15_3 = xd.moved_by_feature(importance, constant).sum()
answer_15_3
