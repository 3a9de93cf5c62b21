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
# # What does ExIFFI say, and does its shape change?

# %% tags=["imports", "hide-cell"]
import numpy as np

import xdrift as xd
from xdrift import plots, text
from xdrift.explain.structure import structure as measure_shape
from xdrift.forest.paths import path_through, path_validity
from xdrift.publish.page import Page
from xdrift.studies import structure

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
n_trees = 300
k = 5  # how many features an explanation names
sample_rows = 0  # rows to explain in each window; 0 is all of them
random_draws = 1  # for each row, in the random control

# %% tags=["hide-input"]
page = Page("04_structure", globals())
experiment = page.experiment()

# %% tags=["remove-input"]
page.answer(structure.finding(experiment))

# %% [markdown]
# After this chapter you can
#
# - work out {term}`ExIFFI` importance from a tree by hand;
# - check that an explanation is computed from the paths that gave the score;
# - describe an explanation's shape in four numbers.
#
# ## One row, one tree
#
# A cut that leaves a row with few companions did much to isolate it. Suppose a row starts among 8, a cut
# on *a* leaves it among 2, and a cut on *b* leaves it alone. Then *a* earns $8/2 = 4$ and *b* earns
# $2/1 = 2$, or two thirds and one third of the total. Over a forest,
#
# $$I_j(x) \;\propto\; \sum_{\text{cuts on } j} \frac{n(\text{parent})}{n(\text{child taken})},$$
#
# summed along the row's paths, and
# scaled so that a row's values sum to 1. This is {term}`paper A`'s form of ExIFFI {cite:p}`arcudi2023`.
# Let us follow the most anomalous row of the first window through the static model's first tree.

# %%
forest, window = experiment.static, experiment.periods.windows[0]
row = window.X.loc[[xd.anomaly_score(forest, window.X).idxmin()]]
path = path_through(forest, row, tree=0)

# %% tags=["remove-input"]
page.table(
    path,
    "The cuts that the row meets. Credit is the rows before a cut over the rows after it.",
)

# %% [markdown]
# One tree is mostly luck. The sum over all of them is the row's {term}`importance`.

# %%
importance = xd.exiffi(forest, row).iloc[0]

# %% tags=["remove-input"]
leader = importance.idxmax()
page.figure(
    plots.bars(importance, "share of the row's importance"),
    "The features that did most to isolate this row.",
    alt="Bars of ExIFFI importance for the leading features of one row.",
)
page.say(
    f"{text.name(leader)} comes first, with {importance.max():.1%}. Its value in this row is "
    f"{row[leader].item():,.6g}, against a training median of {experiment.periods.medians[leader]:,.6g}."
)

# %% [markdown]
# ## Are these the paths that gave the score?
#
# Paper A calls this path validity. We check it against scikit-learn's own record of the paths: importance
# must be non-zero for exactly the features that a row's paths cut, and those paths must give back the
# score.

# %%
validity = path_validity(forest, window.sample(1000, seed).X)

# %% tags=["remove-input"]
page.say(
    f"The features match in {validity['rows_that_match']:,} of {validity['rows']:,} sampled rows, and the largest "
    f"error in a score is {validity['largest_score_error']:.0e}."
)

# %% [markdown]
# ## Which features lead, window by window?
#
# Now we explain the windows, and average each feature's importance.

# %%
mean_importance = structure.mean_importance(experiment)
correlations = structure.rank_correlations(experiment)

# %% tags=["remove-input"]
page.store("mean_importance", mean_importance)
page.store("rank_correlations", correlations)
leading = mean_importance[
    mean_importance["feature"].isin(mean_importance["feature"].unique()[:5])
]
page.figure(
    plots.lines(
        leading.rename(columns={"importance": "estimate"}),
        "window",
        "mean importance",
        hue="feature",
    ),
    "The static model's leading features. The model is fixed, so any movement comes from the rows.",
    alt="Lines of mean ExIFFI importance by window for the leading features.",
)
page.table(
    correlations,
    "Spearman's correlation of all features' mean importance between windows.",
    ".2f",
    most=6,
)

# %% [markdown]
# ## The shape of an explanation
#
# Four numbers describe how a row's importance is spread: the mass of its top $k$ features; its entropy,
# $H = -\sum_j I_j \ln I_j$; the effective number of features, $e^H$; and the number that are not zero.
# Importance spread evenly over four features has an effective number of exactly four.

# %%
shapes = structure.grid(experiment)

# %% tags=["remove-input"]
page.store("structure", shapes)
page.figure(
    plots.lines(shapes, "window", "mean over rows", hue="model", panel="measure"),
    "Diffusion would show as top-k mass falling while entropy rises. Mind how narrow the vertical scales are.",
    alt="Four panels of structure measures by window, with one line for each model.",
)
page.say(
    f"Here k is {experiment.k}, and {f'{sample_rows} rows a window were' if sample_rows else 'every row was'} "
    f"explained. The static model's top-k mass differs from that of the most concentrated retrained model by "
    f"{structure.static_lead(experiment):+.3f}."
)

# %% [markdown]
# ## Beside the paper
#
# Paper A finds that the ranking holds while the explanations slowly diffuse. These measures depend on the
# number of features, so compare the direction of change and not the level.

# %% tags=["remove-input"]
page.table(structure.beside_paper(experiment), "The static model.")

# %% [markdown]
# ## Take-aways
#
# - ExIFFI rewards a feature for each cut that separates a row from many others.
# - Every cut earns at least 1, so nearly every feature gets some credit. The effective number says more
#   than the count.
# - A steady shape does not show that the explanation is right. That is
#   [the next chapter's](05_fidelity.ipynb) question.
#
# ## Limits
#
# The intervals do not cover the forest's seed, so small differences between models may be luck. Averages
# over all rows mostly describe ordinary rows, which nobody asks to have explained.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A path passes nodes of 16, 8, 2 and 1 rows, cutting on *a*, then *b*, then *a*. Find the
# importance of each, and the effective number of features.

# %% tags=["solution", "hide-cell"]
credit = np.array([[16 / 8 + 2 / 1, 8 / 2]])
shares = credit / credit.sum()
effective = measure_shape(shares, k=1)["effective features"].item()
page.say(
    f"*a* gets {shares[0, 0]} and *b* gets {shares[0, 1]}, so the effective number is {effective:.0f}."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Explain the same row with `per_split=True`, which divides each feature's
# credit by its number of cuts. Do the same features lead?

# %% tags=["solution", "hide-cell"]
per_split = xd.exiffi(forest, row, per_split=True).iloc[0]
page.say(
    f"The leaders were {text.names(importance.nlargest(3).index)}, and are now "
    f"{text.names(per_split.nlargest(3).index)}. The variant no longer rewards a feature for being cut often."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** Are anomalies explained by fewer features than ordinary rows? Compare the 20
# lowest-scoring rows of the window with the 20 highest.

# %% tags=["solution", "hide-cell"]
scores = xd.anomaly_score(forest, window.X)
odd, ordinary = (
    measure_shape(xd.exiffi(forest, window.X.loc[rows.index]), k=1)[
        "effective features"
    ].mean()
    for rows in (scores.nsmallest(20), scores.nlargest(20))
)
page.say(
    f"The anomalies have {odd:.1f} effective features on average, and the ordinary rows {ordinary:.1f}."
)
