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
# # Do old explanations fit a new model?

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
random_draws = 1  # for each row, in the random control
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
from xdrift.studies import claims, fidelity, replication

page = Page("06_transfer", globals())
periods = page.periods()
setup = page.setup


# %% [markdown]
# An old explanation may fit a retrained model less well. That is not yet evidence of drift, since two forests
# fitted on the very same rows show such a loss too. After this chapter you can
#
# - measure how much of an explanation survives a retrain;
# - say what that measure cannot show without a further control.

# %% [markdown] tags=["lab"]
# ## Old reasons, new model
#
# A team retrains its detector, but last year's explanations are still on file. Are they still good? We measure
# the {term}`fidelity` of both the old and the new explanations, and let the *new* model keep score.
#
# Suppose that replacing the new model's own top {term}`k` features moves its score by 4% on average. That is
# the **baseline**. Replacing the old model's top $k$ moves it by 3%. That is the **transferred** fidelity. Then
#
# $$\text{ratio} = \frac{\text{mean transferred fidelity}}{\text{mean baseline fidelity}} = 0.75.$$
#
# The {term}`transfer` gap is $1 - \text{ratio}$. Here it is a quarter.

# %% [markdown] tags=["lab"]
# ## One retrain
#
# The old model is the {term}`static model`. The new one is a {term}`cumulative model`, fitted on every row up
# to the end of the last window. Each names its own top $k$ features for the same rows. How many do they share?


# %% tags=["lab"]
def fit(rows, seed):
    return xd.fit_detector(rows, detector, explainer, n_trees=n_trees, seed=seed)


def top_of(model):
    ranks = model.explain(X).rank(axis="columns", ascending=False, method="first")
    return ranks <= k


old = fit(periods.train.X, seed)
new = fit(periods.rows.X, seed + 1)
X = periods.windows[-1].sample(2000, seed).X
old_top = top_of(old)
new_top = top_of(new)
in_common = (old_top & new_top).sum(axis="columns")
in_common.value_counts(normalize=True).sort_index().rename_axis("features in common")


# %% [markdown] tags=["lab"]
# Now put the training medians in each model's choice, and ask the new model how far its score moves.


# %% tags=["lab"]
def mean_fidelity(judge, marked):
    before = judge.score(X)
    after = judge.score(X.mask(marked, periods.medians, axis="columns"))
    return np.mean(abs(after - before) / (abs(before) + 1e-12))


ratio = mean_fidelity(new, old_top) / mean_fidelity(new, new_top)
ratio

# %% [markdown]
# The library agrees.

# %%
library = xd.transfer(
    new.model,
    X,
    old_top.astype(int),
    new_top.astype(int),
    periods.medians,
    k,
    relative=True,
    rng=seed,
)
np.allclose(ratio, library["ratio"].value)

# %% jupyter={"source_hidden": true}
# Comments on the result
if setup.score_unit:
    page.say(fidelity.unit_note(setup))

# %% [markdown]
# ## Every window, every seed
#
# The study repeats this at the end of each window, and fits all the models afresh for each seed.

# %%
study = studies.measure_transfer(
    periods,
    detector=detector,
    explainer=explainer,
    k=k,
    sample_rows=sample_rows,
    random_draws=random_draws,
    n_trees=n_trees,
    n_seeds=n_seeds,
    forests=forests,
    seed=seed,
)
cumulative = study.transfer.query("model == 'cumulative'")
ratios = cumulative.query("measure == 'ratio'").set_index("window")
ratios[["estimate", "low", "high"]].head()

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.answers)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "fidelity",
    plots.lines(
        cumulative.query("measure != 'ratio'"),
        "window",
        f"fidelity at k = {k}",
        hue="measure",
    ),
    "Fidelity under the cumulative models. Old explanations are useful as far as they lie above random features, "
    "and stale as far as they lie below the baseline.",
    alt="Baseline, transferred and random fidelity by window under the cumulative models.",
)

# %% [markdown]
# Two forests can name different features and still lose little, since a swap near the end of the top $k$ is cheap.
#
# A cumulative model shares the static model's training rows, which muffles any drift. So we add a harder case
# to {term}`paper A`'s: the {term}`window-only model`, which shares none. Read a trend from the mean over the
# seeds, since one seed alone can show one by luck.

# %% jupyter={"source_hidden": true}
# Shows a figure
both_ratios = study.transfer.query("measure == 'ratio'")
page.figure(
    "transfer",
    plots.lines(
        both_ratios,
        "window",
        "transferred / baseline",
        panel="model",
        hue="model",
        reference=1,
        sharey=True,
        paper_seed=setup.replicates > 1,
    ),
    f"The ratio {setup.coverage}. At the dashed line, nothing is lost.",
    alt="The transfer ratio by window for the cumulative and the window-only models, with intervals.",
)
if page.default_data:
    summer = setup.fit(tuple(periods.edges[1:3]))
    summer_rows = periods.windows[0].X[::10]
    cooled = summer_rows.assign(**periods.medians[["temp", "dewp"]])
    odder = np.mean(summer.score(cooled) < summer.score(summer_rows))
    start = both_ratios.query("model == 'window only'")["estimate"].iloc[0]
    page.comment(
        f"Do not trust the window-only ratio of {start:.2f} in W1. The training medians include winter, so they "
        "are themselves odd to a forest that knows only late summer. The median temperature and dew point make "
        f"{odder:.0%} of its flights *more* anomalous, and fidelity counts that as a success.",
        only_if=start > 0.98 and odder > 0.8,
    )

# %% [markdown]
# ## Beside the paper
#
# Paper A finds a gap of about a quarter that does not widen. It concludes that explanations should be made
# afresh after every retrain. Unlike our verdict at the top, its claims are judged with no allowance for a
# {term}`swing`.

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "beside_paper",
    replication.beside_paper(claims.transfer_parts(setup)),
    "A9: old explanations transfer in part. A10: the gap does not widen.",
)

# %% [markdown]
# ## Take-aways
#
# - An explanation belongs to the model that produced it.
# - Say which retrain you mean. A cumulative and a window-only model can give opposite verdicts.
# - A gap does not show that *drift* opened it.
#   [Chapter 9](09_controls.ipynb) separates drift from the luck of the seed and of the sample.
#
# ## Limits
#
# The gap sees only which features are in the top $k$, so importance can move a good deal without opening
# one. A slope from a few windows can find only a steady trend.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **6.1. By hand.** Two rows have baseline fidelities of 0.10 and 0.002. Their transferred fidelities are 0.08 and
# 0.006. Set `answer_6_1` to the transfer ratio. Why not average the two rows' own ratios?

# %% [markdown] tags=["hint"]
# Take each mean first, and divide afterwards.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The rows' own ratios average 1.9, thanks to a row whose score barely moved.
answer_6_1 = np.mean([0.08, 0.006]) / np.mean([0.10, 0.002])

# %% [markdown] tags=["exercise"]
# **6.2. Write code.** Turn the question round. How much fidelity do the *new* model's explanations keep under the
# old model? Set `answer_6_2` to that ratio.

# %% [markdown] tags=["hint"]
# The old model now keeps score, and its own choice is the baseline.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_6_2 = mean_fidelity(old, new_top) / mean_fidelity(old, old_top)
pd.Series({"old to new": ratio, "new to old": answer_6_2})

# %% [markdown] tags=["exercise"]
# **6.3. Take the drift away.** Fit a model on the *training period* again, with `seed + 2`. Set `answer_6_3` to the
# gap of the old explanations under it. How much of the real retrain's gap is left?

# %% [markdown] tags=["hint"]
# Use `fit`, `top_of` and `mean_fidelity`, with your model as the judge.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Nothing drifted between these two models, so their gap is the luck of the seed.
twin = fit(periods.train.X, seed + 2)
answer_6_3 = 1 - mean_fidelity(twin, old_top) / mean_fidelity(twin, top_of(twin))
pd.Series({"real retrain": 1 - ratio, "same rows": answer_6_3}, name="gap")
