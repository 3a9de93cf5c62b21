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
# # What does an explanation say, and does its shape change?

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
detector = "isolation-forest"  # a built-in name, or FILE.py:FUNCTION
explainer = "auto"  # the detector's own, a name, or FILE.py:FUNCTION
n_trees = 300  # in each forest
n_seeds = 20  # sets of detectors that a result is the mean of
forests = "seeds"  # or paper, for paper A's one set
k = None  # features that an explanation names: 5, or half if that is fewer
sample_rows = 0  # rows to explain in each window; 0 is all
window_counts = [3, 4, 8, 12]  # other numbers of windows, to try a verdict on
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.datasets import catalog
from xdrift.forest.paths import path_validity
from xdrift.publish.page import Page
from xdrift.studies import claims, replication, swings
from xdrift.studies.tables import as_in_prose

page = Page("04_structure", globals())
periods = page.periods()
setup = page.setup

# %% [markdown]
# *Entropy* measures how widely an explanation spreads its importance. After this chapter you can
#
# - work out {term}`ExIFFI` importance by walking down a tree;
# - see which features lead the explanations, window by window;
# - describe an explanation's shape in four numbers.

# %% [markdown] tags=["lab"]
# ## One row, one tree
#
# A cut that leaves a row with few companions did much to isolate it. Suppose a row starts among 8. A cut on
# *a* leaves it among 2, and a cut on *b* leaves it alone. Then *a* earns $8/2 = 4$ and *b* earns $2/1 = 2$.
# Their shares are 2/3 and 1/3. Over a forest, the {term}`importance` of feature $j$ is
#
# $$I_j(x) \;\propto\; \sum_{\text{cuts on } j} \frac{\text{rows before the cut}}{\text{rows left with } x}.$$
#
# The sum runs along the row's paths in all trees, and a row's values are scaled to add up to 1.
#
# **This is {term}`paper A`'s simpler form of ExIFFI**, which this book uses. The method's
# authors made it for forests with slanted cuts, and they divide each feature's sum by how often the feature was
# used {cite:p}`arcudi2023`. [Chapter 15](15_other_models.ipynb) tries their form.

# %% [markdown] tags=["lab"]
# ## The most anomalous row
#
# We fit the {term}`static model`, and explain the most anomalous row of the first window.

# %% tags=["lab"]
static = xd.fit_detector(
    periods.train.X, detector, explainer, n_trees=n_trees, seed=seed
)
forest = static.model.estimator

X = periods.windows[0].X
scores = static.score(X)
odd = X.loc[[scores.idxmin()]]
importance = static.explain(odd).iloc[0]
importance.nlargest(5).rename("importance")

# %% jupyter={"source_hidden": true} tags=["lab"]
# Passes over the next step where it does not apply
if setup.learner.name != "isolation-forest":
    page.skip(
        "**The next step walks the trees of paper A's Isolation Forest, so it does not apply to "
        f"{text.name(setup.learner.name)}.** The chapter goes on with the next section.",
        "forest",
    )


# %% [markdown] tags=["lab"]
# For an Isolation Forest we can work ExIFFI out by hand. scikit-learn keeps a tree as arrays, with an entry for
# each node. Start at node 0, and go left if the row's value is at most the threshold. Stop at a leaf, whose left
# child is −1.


# %% tags=["lab"]
def walk(tree, row):
    node = 0
    while tree.children_left[node] >= 0:
        feature = row.index[tree.feature[node]]
        goes_left = float(row[feature]) <= tree.threshold[node]
        child = tree.children_left[node] if goes_left else tree.children_right[node]
        before = tree.n_node_samples[node]
        after = tree.n_node_samples[child]
        yield {
            "feature": feature,
            "before": before,
            "after": after,
            "credit": before / after,
        }
        node = child


row = odd.iloc[0]
pd.DataFrame(walk(forest[0].tree_, row))

# %% [markdown] tags=["lab"]
# Add up the credit from all trees, and the library agrees.

# %% tags=["lab"]
cuts = pd.DataFrame([cut for tree in forest for cut in walk(tree.tree_, row)])
credit = cuts.groupby("feature")["credit"].sum().reindex(X.columns, fill_value=0)
np.allclose(credit / credit.sum(), xd.exiffi(forest, odd))

# %% jupyter={"source_hidden": true}
# Shows a figure. It quotes rows, so it is not for a user's own table.
if catalog.is_built_in(dataset):
    places = {
        "most anomalous": 0,
        "1 in 100": 0.01,
        "1 in 10": 0.1,
        "median": 0.5,
        "most ordinary": 1,
    }
    ranked = scores.sort_values().index
    picked = [ranked[round(place * (len(X) - 1))] for place in places.values()]
    page.figure(
        "paths",
        plots.explorables.paths(forest, X.loc[picked].set_axis(list(places))),
        "A row's path through one tree, and the ExIFFI importance that the whole forest gives its features.",
        alt="The cuts that one row meets in one tree, beside bars of its ExIFFI importance.",
    )

# %% jupyter={"source_hidden": true}
# Comments on the result
validity = path_validity(forest, periods.windows[0].sample(1000, seed).X)
page.say(
    "Paper A also asks for *path validity*. We check two things. First, ExIFFI should credit exactly the features "
    f"that a row's paths cut, and it does in {validity['rows_that_match']:,} of {validity['rows']:,} rows. Second, "
    f"those paths should give back the score, and the largest error is {validity['largest_score_error']:.0e}."
)

# %% [markdown]
# ## Which features lead, window by window?
#
# The study explains every window, and averages each feature's share of the importance over rows and seeds.
# The static model never changes, so any movement comes from the rows.

# %%
study = studies.measure_structure(
    periods,
    detector=detector,
    explainer=explainer,
    k=k,
    sample_rows=sample_rows,
    n_trees=n_trees,
    n_seeds=n_seeds,
    forests=forests,
    window_counts=window_counts,
    seed=seed,
)
by_feature = study.mean_importance.groupby("feature")["importance"]
movement = (by_feature.max() - by_feature.min()).nlargest(4)
movement.rename("highest window less lowest")

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.answers)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows a figure and a table
moving = study.mean_importance[study.mean_importance["feature"].isin(movement.index)]
page.figure(
    "mean_importance",
    plots.lines(
        moving.rename(columns={"importance": "estimate"}),
        "window",
        "mean share of importance",
        hue="feature",
    ),
    "The features whose importance to the static model moves most.",
    alt="Lines of mean importance by window for the features that move most.",
)
page.table(
    "rank_correlations",
    study.rank_correlations,
    "How well the order of the features holds from one window to the next: Spearman's correlation, at most 1.",
    ".2f",
    most=6,
)


# %% [markdown] tags=["lab"]
# ## The shape of an explanation
#
# Drop the signs of a row's importance, if it has any, and scale it to add up to 1. Four numbers then say how it
# is spread.
#
# - The **top-k mass** is the share of its {term}`k` leading features.
# - The **entropy** is $H = -\sum_j I_j \ln I_j$. It grows as the importance spreads.
# - The **effective number** of features is $e^H$. An even spread over four features gives exactly 4.
# - The **non-zero count** is the number of features that have any importance.


# %% tags=["lab"]
def shape(importance, k):
    sizes = importance[importance != 0].abs()
    shares = sizes / sizes.sum()
    entropy = -(shares * np.log(shares)).sum()
    return pd.Series(
        {
            "top-k mass": shares.nlargest(k).sum(),
            "entropy": entropy,
            "effective": np.exp(entropy),
            "non-zero": len(shares),
        }
    )


shape(importance, k)

# %% [markdown]
# If explanations spread out, the top-k mass falls and the effective number rises. Here are their means for
# the static model and each {term}`window-only model`.

# %% jupyter={"source_hidden": true}
# Shows a figure
shapes = study.structure
shown = shapes[shapes["measure"].isin(["top-k mass", "effective features"])]
explained_rows = (
    f"up to {sample_rows:,} rows of a window" if sample_rows else "every row"
)
page.figure(
    "shape",
    plots.lines(
        as_in_prose(shown), "window", "mean over rows", hue="model", panel="measure"
    ),
    f"Two of the four measures {setup.coverage}, at k = {k}, on {explained_rows}.",
    alt="Top-k mass and the effective number of features by window, with one line for each model.",
)
if page.default_data:
    summer = setup.fit(tuple(periods.edges[1:3]))
    blame = setup.explainer.explain(summer, periods.windows[-1].X[::10]).mean()
    effective = shapes.query("measure == 'effective features'").pivot(
        index="window", columns="model", values="estimate"
    )
    of_summer = effective["retrained W1"]
    page.comment(
        "Explanations sharpen when rows lie outside what a forest has seen. The forest of W1 knows only late "
        f"summer. In W4 it gives {blame[['temp', 'dewp']].sum():.0%} of the importance to `temp` and `dewp`, and "
        f"its effective number of features has fallen from {of_summer['W1']:.1f} to {of_summer['W4']:.1f}. The "
        "static model has seen both winter and summer. Its explanations are the most even in W1 to W3, and second "
        "only to W4's own forest in W4. Paper A found the reverse: its static model was the most concentrated.",
        only_if=set(blame.nlargest(2).index) == {"temp", "dewp"}
        and of_summer.is_monotonic_decreasing
        and (effective.idxmax(axis="columns")[:3] == "static").all()
        and list(effective.loc["W4"].nlargest(2).index) == ["retrained W4", "static"],
    )

# %% [markdown]
# A change counts only if it exceeds the {term}`swing` within the training
# period. Does the verdict hold with other numbers of windows?

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "by_window_count",
    study.by_window_count,
    "The change in entropy from the first window to the last, allowing for the swing.",
    {"estimate": "+.3f"},
)
page.say(swings.window_counts_sentence(study.by_window_count))

# %% [markdown]
# ## Beside the paper
#
# Paper A finds that the order of the features holds while the explanations slowly spread out. These measures
# depend on the number of features, 376 in the paper. So compare the direction of a change, and not its size.

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "beside_paper",
    replication.beside_paper(claims.structure_parts(setup)),
    "A5: structure is stable but slowly diffuses. A6: the static model's explanations are the most concentrated.",
)

# %% [markdown]
# ## Take-aways
#
# - ExIFFI rewards a feature for each cut that separates a row from many others.
# - Every cut earns at least 1, so nearly every feature gets some credit. The effective number says more
#   than the count.
# - A steady shape does not show that the explanation is right.
#   [The next chapter](05_fidelity.ipynb) asks that.
#
# ## Limits
#
# Averages over all rows mostly describe ordinary rows, which nobody asks to have explained. Unlike the library,
# the walk above
# cannot handle gaps, or trees that see only some features.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **4.1. By hand.** A path passes nodes of 16, 8, 2 and 1 rows. It cuts on *a*, then *b*, then *a* again. Set
# `answer_4_1` to the importance of *a*.

# %% [markdown] tags=["hint"]
# Add the credit of both cuts on *a*, and divide by the credit of all three cuts.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
credit_of_a = 16 / 8 + 2 / 1
credit_of_b = 8 / 2
answer_4_1 = credit_of_a / (credit_of_a + credit_of_b)

# %% [markdown] tags=["exercise"]
# **4.2. Change the method.** The authors' ExIFFI divides each feature's credit by its number of cuts. Set
# `answer_4_2` to the largest such importance for `row`, scaled so that all add up to 1. Do the same features lead?

# %% [markdown] tags=["hint"]
# Group `cuts` by feature as above, but take the mean in place of the sum.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
per_cut = cuts.groupby("feature")["credit"].mean()
answer_4_2 = per_cut.max() / per_cut.sum()
(per_cut / per_cut.sum()).nlargest(5)

# %% [markdown] tags=["exercise"]
# **4.3. Write code.** Are anomalies explained by fewer features than ordinary rows? Set `answer_4_3` to the
# effective number of features for the most *ordinary* row of `X`, and compare it with that of `odd`.

# %% [markdown] tags=["hint"]
# The most ordinary row has the highest score. `static.explain` takes a table, even of one row.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
ordinary = X.loc[[scores.idxmax()]]
answer_4_3 = shape(static.explain(ordinary).iloc[0], k)["effective"]
pd.Series({"ordinary": answer_4_3, "odd": shape(importance, k)["effective"]})
