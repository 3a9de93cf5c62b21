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
# # Do the named features drive the score?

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
ks = [1, 3, 5, 10, 20]  # the values of k on the response curve
sample_rows = 0  # rows to explain in each window; 0 is all
random_draws = 1  # for each row, in the random control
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
from xdrift.publish.page import Page
from xdrift.studies import claims, fidelity, replication, swings
from xdrift.studies.tables import as_in_prose, mean_over

page = Page("05_fidelity", globals())
periods = page.periods()
setup = page.setup

# %% [markdown]
# After this chapter you can
#
# - test an explanation by undoing what it blames;
# - compare it with a random choice of features;
# - tell a change in the explanations from a change in the rows.

# %% [markdown] tags=["lab"]
# ## Undo what the explanation blames
#
# If some features made a row anomalous, giving them ordinary values should change its score. Say a row scores
# $-0.60$. We set its {term}`k` most blamed features to their training medians. Now it scores $-0.48$. The score
# moved by a fifth, so the {term}`fidelity` is 0.2. With $s$ the score
# and $x'$ the changed row,
#
# $$\mathrm{fidelity}(x) = \frac{\lvert s(x') - s(x) \rvert}{\lvert s(x) \rvert + 10^{-12}}.$$

# %% [markdown] tags=["lab"]
# ## One model, one window
#
# We fit the {term}`static model`, explain some rows of the first window, and mark each row's top $k$ features.

# %% tags=["lab"]
old = xd.fit_detector(
    periods.train.X, detector, explainer, n_trees=n_trees, seed=seed
)

rows = periods.windows[0].sample(2000, seed).X
blame = old.explain(rows)
top = blame.rank(axis="columns", ascending=False, method="first") <= k
top.mean().nlargest(5).rename("share of rows that name it")

# %% [markdown] tags=["lab"]
# Put the medians in the marked cells, and score the rows again.

# %% tags=["lab"]
medians = periods.medians
score = old.score(rows)


def fidelity_of(marked):
    undone = rows.mask(marked, medians, axis="columns")
    return abs(old.score(undone) - score) / (abs(score) + 1e-12)


by_hand = fidelity_of(top)
by_hand.mean()

# %% [markdown]
# The library agrees on every row.

# %%
library = xd.fidelity(old.model, rows, top.astype(int), medians, k, relative=True)
np.allclose(by_hand, library)

# %% jupyter={"source_hidden": true}
# Says if the study cannot divide by the score
if setup.score_unit:
    page.say(fidelity.unit_note(setup))

# %% [markdown] tags=["lab"]
# ## Against a random choice
#
# Replacing *any* features moves the score somewhat.
# {term}`Paper A`'s control marks $k$ features at random.

# %% tags=["lab"]
rng = np.random.default_rng(seed)
noise = pd.DataFrame(rng.random(rows.shape), rows.index, rows.columns)
at_random = noise.rank(axis="columns") <= k
fidelity_of(at_random).mean()

# %% [markdown]
# The study does both at several $k$. Its `advantage` is the ratio of the two.

# %%
study = studies.measure_fidelity(
    periods,
    detector=detector,
    explainer=explainer,
    k=k,
    ks=ks,
    sample_rows=sample_rows,
    random_draws=random_draws,
    n_trees=n_trees,
    n_seeds=n_seeds,
    forests=forests,
    window_counts=window_counts,
    seed=seed,
)
study.advantage.set_index("k")

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.answers)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows the response curves
n_features = len(periods.features)
which = f"up to {sample_rows:,} rows of each window" if sample_rows else "every row"
note = f"It explained {which}, with {text.counted(random_draws, 'random draw')} for each row."
if too_large := [each for each in ks if each > n_features]:
    note += f" It left out k = {text.listed(too_large)}, as there are not that many features."
page.say(note)
curves = mean_over(fidelity.response_curves(setup, ks), "model", "window")
page.figure(
    "response_curves",
    plots.lines(
        curves, "k", "mean fidelity", hue="method", xlabel="features replaced, k"
    ),
    "An explanation is useful as far as its curve lies above the random one. The curves must meet when k is the "
    "number of features.",
    alt="Mean fidelity against k for the explainer and for random features, with intervals.",
)
ratios = study.advantage["estimate"]
largest_k = study.advantage["k"].iloc[-1]
page.comment(
    f"The ratio shrinks from {ratios.iloc[0]:.1f} to {ratios.iloc[-1]:.1f} as k grows, because random choices "
    f"start to hit. A random {largest_k} of these {n_features} features include a row's leading one "
    f"{largest_k / n_features:.0%} of the time. Among paper A's 376 features they would do so "
    f"{largest_k / 376:.0%} of the time, so its control is far easier to beat.",
    only_if=ratios.is_monotonic_decreasing and largest_k > n_features / 2,
)

# %% [markdown]
# ## Over time
#
# Paper A's central claim is that fidelity declines as the data drifts. We follow the static
# model and each {term}`window-only model` through the windows.

# %% jupyter={"source_hidden": true}
# Shows each model's fidelity by window, and its change
plain_rows = fidelity.plain_rows(setup)
plain = study.trajectories.query("rows == @plain_rows")
page.figure(
    "by_window",
    plots.lines(as_in_prose(plain), "window", f"fidelity at k = {k}", hue="model"),
    f"Each model's mean fidelity on {plain_rows}, {setup.coverage}.",
    alt="Fidelity by window with intervals, with one line for each model.",
)
page.table(
    "change",
    as_in_prose(study.change),
    "The change from the first window to the last.",
    "+.1%",
    most=6,
)

# %% [markdown]
# ## Is it the explanations, or the rows?
#
# An ordinary row has little to undo, however good its explanation. So a row's fidelity may mostly follow its
# score. Here is their rank correlation.

# %%
by_hand.corr(score, method="spearman")

# %% [markdown]
# The nearer that is to −1, the more a window's mean fidelity just says how extreme its rows are. To compare
# like with like, we sort each window's rows into bands by score. We then give each band the weight that it has
# in the first window. The result is fidelity **at equal extremeness**.
#
# Classes may differ in extremeness too. Paper A explains 50 rows of each, which gives a *balanced* mean.

# %% jupyter={"source_hidden": true}
# Shows fidelity at equal extremeness
of_static = study.trajectories.query("model == 'static'")
page.figure(
    "equal_extremeness",
    plots.lines(
        of_static,
        "window",
        f"fidelity at k = {k}",
        hue="rows",
        paper_seed=setup.replicates > 1,
    ),
    "The static model's fidelity, averaged over different rows. A change that vanishes at equal extremeness came "
    "from the rows.",
    alt="The static model's fidelity by window: plain, at equal extremeness and, with labels, by class and balanced.",
)
if page.default_data:
    by_rows = of_static.pivot(index="window", columns="rows", values="estimate")
    rise = by_rows.loc["W4"] / by_rows.loc["W1"] - 1
    flags = {
        each.name: np.mean(old.score(each.X[::10]) < old.threshold)
        for each in periods.windows
    }
    page.comment(
        f"The static model's fidelity rises by {rise[plain_rows]:.0%} from W1 to W4, but by only "
        f"{rise[fidelity.EQUAL]:.0%} at equal extremeness. W4 simply holds more unusual flights: the forest flags "
        f"{flags['W4']:.0%} of it, against {flags['W1']:.0%} of W1. Late flights, the positives, lie far above the "
        "others in every window.",
        only_if=abs(rise[fidelity.EQUAL]) < rise[plain_rows] / 3
        and flags["W4"] > 1.5 * flags["W1"]
        and (by_rows["positives"] > 1.5 * by_rows["negatives"]).all(),
    )

# %% [markdown]
# A decline must exceed the {term}`swing` within the training period, and should hold with other numbers of windows.

# %% jupyter={"source_hidden": true}
# Shows the verdict with other numbers of windows
page.table(
    "by_window_count",
    study.by_window_count,
    "The static model's change in fidelity from the first window to the last, allowing for the swing.",
    {"estimate": "+.1%"},
)
page.say(swings.window_counts_sentence(study.by_window_count))

# %% [markdown]
# ## Beside the paper
#
# We judge paper A's claims as it states them, with no allowance for a swing.

# %% jupyter={"source_hidden": true}
# Shows paper A's claims beside this run
caption = (
    "A7: the explainer beats random at every k. A8: fidelity declines for every model"
)
page.table(
    "beside_paper",
    replication.beside_paper(claims.fidelity_parts(setup, ks)),
    f"{caption}, with the classes balanced." if periods.has_labels else f"{caption}.",
)

# %% [markdown]
# ## Take-aways
#
# - Fidelity tests an explanation against the model, and needs no labels.
# - It measures the rows as well as the explanations. Compare windows at equal extremeness.
# - Random features are a low bar. [Chapter 9](09_controls.ipynb) raises it.
#
# ## Limits
#
# A row with medians pasted in may be one that could never occur. Its score then describes the model far from
# any data {cite:p}`hooker2019`. Fidelity also ignores direction, so making a row *more* anomalous counts as a
# success.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **5.1. By hand.** A model scores $a + 2b + c$. A row is $(1, 3, 1)$, and the medians are all 1. An explanation
# ranks $a$ first and $b$ second. Set `answer_5_1` to the fidelity at $k = 2$. What is it at $k = 1$?

# %% [markdown] tags=["hint"]
# Score the row before and after both features are replaced. Divide the change by the score *before*.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# At k = 1 it is 0, since a already sits at its median.
before = 1 + 2 * 3 + 1
after = 1 + 2 * 1 + 1
answer_5_1 = abs(after - before) / before

# %% [markdown] tags=["exercise"]
# **5.2. Change the method.** Mark each row's *least* important $k$ features, and set `answer_5_2` to their mean
# fidelity. Is it above or below the random control's?

# %% [markdown] tags=["hint"]
# Rank as for `top`, but in ascending order.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
bottom = blame.rank(axis="columns", method="first") <= k
answer_5_2 = fidelity_of(bottom).mean()
pd.Series({"bottom": answer_5_2, "random": fidelity_of(at_random).mean()})

# %% [markdown] tags=["exercise"]
# **5.3. Write code.** Paper A finds a decline of 9% between two samples of 100 rows. Draw 2,000 pairs of such
# samples from `by_hand`, where nothing differs. Set `answer_5_3` to the share of pairs in which the second mean is
# at least 9% below the first.

# %% [markdown] tags=["hint"]
# `rng.choice(by_hand, (2000, 100))` draws 2,000 samples at once, one in each row.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
first = rng.choice(by_hand, (2000, 100)).mean(axis=1)
second = rng.choice(by_hand, (2000, 100)).mean(axis=1)
answer_5_3 = np.mean(second <= 0.91 * first)
answer_5_3
