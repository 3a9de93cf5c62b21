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
# # Do the named features drive the score?

# %% tags=["imports", "hide-cell"]
from dataclasses import replace

import pandas as pd

import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import fidelity
from xdrift.studies.grid import change_by_model, pick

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
ks = [1, 3, 5, 10, 20]
sample_rows = 0  # rows to explain in each window; 0 is all of them
random_draws = 1  # for each row, in the random control

# %% tags=["hide-input"]
page = Page("05_fidelity", globals())
experiment = page.experiment()

# %% tags=["remove-input"]
page.answer(fidelity.advantage_finding(experiment, ks), fidelity.finding(experiment))

# %% [markdown]
# After this chapter you can
#
# - test an explanation by undoing what it blames;
# - compare it with a random choice of features;
# - judge whether a change between windows is more than noise.
#
# ## Undo what the explanation blames
#
# If some features made a row anomalous, giving them ordinary values should change its score. Say a row
# scores $-0.60$, and $-0.48$ once its top $k$ features are set to their training medians. The score moved
# by a fifth, so the {term}`fidelity` is 0.2. With $x'$ the changed row,
#
# $$\mathrm{fidelity}(x) = \frac{\lvert s(x') - s(x) \rvert}{\lvert s(x) \rvert + 10^{-12}}.$$
#
# Here it is for the most anomalous row of the first window.

# %%
forest, X = experiment.static, experiment.periods.windows[0].X
row = X.loc[[xd.anomaly_score(forest, X).idxmin()]]
one_row = xd.fidelity(
    forest, row, xd.exiffi(forest, row), experiment.periods.medians, k=experiment.k
)

# %% tags=["remove-input"]
page.say(
    f"Replacing its top {experiment.k} features moves its score of {xd.anomaly_score(forest, row).item():.3f} by "
    f"{one_row.item():.1%}."
)

# %% [markdown]
# ## Against a random choice
#
# That number means little alone, since replacing *any* features moves the score somewhat.
# {term}`Paper A`'s control replaces $k$ features drawn at random. We run both at several $k$.

# %%
curves = fidelity.response_curves(experiment, ks)
advantage = fidelity.advantage(curves)

# %% tags=["remove-input"]
page.store("response_curves", curves)
page.store("advantage", advantage)
page.figure(
    plots.lines(
        fidelity.over_windows(curves),
        "k",
        "mean fidelity",
        hue="method",
        xlabel="features replaced, k",
    ),
    "The space between the curves is what the explanation knows. It must close as k nears the number of features.",
    alt="Mean fidelity against k for ExIFFI and for random features, with intervals.",
)
page.table(
    advantage,
    "ExIFFI's fidelity over the random control's, for the static model.",
    ".2f",
)
too_large = [each for each in ks if each > len(experiment.periods.features)]
page.say(
    f"{f'{sample_rows} rows a window were' if sample_rows else 'Every row was'} explained, with "
    f"{text.counted(random_draws, 'random draw')} a row."
    + (
        f" We left out k = {text.listed(too_large)}, as there are not that many features."
        if too_large
        else ""
    )
)

# %% [markdown]
# ## Over time
#
# Paper A's central claim is that fidelity declines as the data drifts. We hold $k$ fixed, and follow
# every model through the windows.

# %%
trajectories = fidelity.trajectories(experiment)
all_rows = pick(trajectories, rows="all rows")
change = change_by_model(all_rows)

# %% tags=["remove-input"]
page.store("trajectories", trajectories)
page.store("change", change)
page.figure(
    plots.lines(all_rows, "window", f"fidelity at k = {experiment.k}", hue="model"),
    "Where the lines rise and fall together, the cause lies in the window's rows and not in a model's age.",
    alt="Fidelity by window with intervals, with one line for each model.",
)
page.table(change, "The change from the first window to the last.", "+.1%", most=6)

# %% [markdown]
# Paper A explains 100 rows a window, 50 of each class, so its figures estimate the *balanced* mean of the
# two classes. That can be far from the mean over all rows.

# %% tags=["remove-input"]
if experiment.periods.has_labels:
    page.figure(
        plots.lines(
            pick(trajectories, model="static"),
            "window",
            f"fidelity at k = {experiment.k}",
            hue="rows",
        ),
        "The static model by class. An unusual row has more to undo, so it tends to have higher fidelity.",
        alt="The static model's fidelity by window for all rows, negatives, positives and the balanced mean.",
    )
else:
    page.say(
        "Without labels of both classes, only the mean over all rows can be given."
    )

# %% [markdown]
# ## Beside the paper
#
# A random draw from 376 features seldom hits one that matters, so paper A's ratios to the random control
# cannot be expected on a narrow table.

# %% tags=["remove-input"]
page.table(
    fidelity.beside_paper(experiment, ks),
    f"The static model. Paper A's k is 5, and ours {experiment.k}.",
)

# %% [markdown]
# ## Take-aways
#
# - Fidelity tests an explanation against the model, and needs no labels.
# - It measures the rows as well as the explainer: a window of ordinary rows has little to undo.
# - Uniform random features are a low bar. [Chapter 9](09_controls.ipynb) raises it.
#
# ## Limits
#
# A row with medians pasted in may be one that could never occur. The absolute value counts a move toward
# the anomalous as a success. The intervals cover the rows, and not the forests' seeds.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A model scores $a + 2b + c$. A row is $(1, 3, 1)$, the medians are all 1, and an
# explanation ranks $a$ first and $b$ second. Find the fidelity at $k = 1$ and $k = 2$.

# %% tags=["solution", "hide-cell"]
toy = pd.DataFrame({"a": [1], "b": [3], "c": [1]})
found = xd.fidelity(
    lambda rows: rows @ [1, 2, 1], toy, {"a": 3, "b": 2, "c": 1}, [1, 1, 1], k=[1, 2]
)
page.say(
    f"It is {found[1].item():.1f}, then {found[2].item():.1f}. The first feature already sits at its median, so "
    "replacing it does nothing, however much the model uses it."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Use paper A's `sample_rows=100`, with three seeds. How well do the estimates
# of the change agree?

# %% tags=["solution", "hide-cell"]
for other in range(3):
    sampled = replace(experiment, sample_rows=100, seed=seed + other, retrain=False)
    page.say(
        f"With seed {seed + other} the change is {fidelity.finding(sampled).estimate:+.1%}."
    )

# %% [markdown] tags=["exercise"]
# **3. Write code.** On 2,000 rows of the first window, find the rank correlation between a row's score
# and its fidelity. What does it say about comparing windows?

# %% tags=["solution", "hide-cell"]
some = experiment.periods.windows[0].sample(2000, seed).X
values = xd.fidelity(
    forest, some, xd.exiffi(forest, some), experiment.periods.medians, k=experiment.k
)
page.say(
    f"It is {values.corr(xd.anomaly_score(forest, some), method='spearman'):.2f}. The nearer to -1, the more a "
    "window's mean fidelity just reports how anomalous its rows are."
)
