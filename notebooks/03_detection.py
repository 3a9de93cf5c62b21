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
# # Does detection decay, and does retraining help?

# %% tags=["imports", "hide-cell"]
from dataclasses import replace

from sklearn.metrics import average_precision_score, roc_auc_score

import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import detection
from xdrift.studies.grid import defined, pick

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

# %% tags=["hide-input"]
page = Page("03_detection", globals())
experiment = page.experiment(needs_labels=True)

# %% tags=["remove-input"]
page.answer(detection.finding(experiment), detection.retraining_finding(experiment))

# %% [markdown]
# After this chapter you can
#
# - score an anomaly detector against labels that it never saw;
# - tell a worse detector from a rarer label;
# - spot a comparison that looks ahead.
#
# ## Three measures
#
# Rank five rows from most to least anomalous, and suppose that the first and the third are the positives.
#
# - If the forest flags the top two, half of its flags are right (precision) and it finds half of the
#   positives (recall). **F1**, their harmonic mean, is 0.5.
# - **PR-AUC** averages the precision at each positive: $(1/1 + 2/3)/2 = 0.83$.
# - **ROC-AUC** is the share of positive and negative pairs that are in the right order: 5 of 6.
#
# A detector that guesses has a ROC-AUC of 0.5 on any table, but its PR-AUC is about the label rate. So
# PR-AUC can fall merely because positives became rarer. {term}`Paper A` reports F1 and PR-AUC; we add
# ROC-AUC, and PR-AUC divided by the label rate.
#
# ## Every model on every window
#
# The {term}`static model` is an {term}`Isolation Forest` fitted on the training period. Each
# {term}`retrained model` is fitted on one window alone. None of them sees a label, and F1 uses the
# forest's own threshold.

# %%
grid = detection.grid(experiment)

# %% tags=["remove-input"]
page.store("grid", grid)
page.figure(
    plots.grids(grid),
    "Read along a row to see a model age, and down a column to compare models. In the outlined cells the model "
    "was fitted on that window or a later one, which no deployed system can do.",
    alt="Four heatmaps of models by windows, for F1, PR-AUC, ROC-AUC and PR-AUC over the label rate.",
)
static_roc = pick(grid, model="static", measure="ROC-AUC")
if undefined := list(static_roc.drop(defined(static_roc).index)["window"]):
    page.say(
        f"The measures are undefined for {text.listed(undefined)}, for want of labels of both classes."
    )

# %% [markdown]
# A grid hides how uncertain each cell is. Rows close in time are alike, so we cut each window into ten
# consecutive {term}`batches <batch>` and see how much the result moves when one is left out.

# %% tags=["remove-input"]
page.figure(
    plots.lines(
        pick(grid, model="static"), "window", "static model", panel="measure"
    ),
    "The static model, with 95% intervals. A fall in PR-AUC that ROC-AUC does not share points to the label rate.",
    alt="Four panels of the static model's measures by window, with intervals.",
)

# %% [markdown]
# ## Does retraining help?
#
# Paper A compares the retrained models with the static one on all windows, including those with
# {term}`look-ahead`. We take the two kinds of cell apart.

# %%
gain = detection.retraining_gain(grid)

# %% tags=["remove-input"]
page.store("retraining_gain", gain)
page.figure(
    plots.dots(
        gain, "measure", "gain over the static model", hue="cells", percent=True
    ),
    "Only the gain without look-ahead could be had in practice.",
    alt="The relative gain from retraining for three measures, with and without look-ahead.",
)

# %% [markdown]
# ## Beside the paper
#
# Paper A finds that every model declines, and that retraining softens the decline.

# %% tags=["remove-input"]
page.table(
    detection.beside_paper(grid),
    "Changes are the static model's; gains are with look-ahead.",
)

# %% [markdown]
# ## Take-aways
#
# - Before blaming the model for a lower PR-AUC or F1, look at the label rate.
# - A model that has seen the window is no evidence that retraining would have helped in time.
#
# ## Limits
#
# The intervals cover which rows a window happened to hold, and not the forests' seeds. With few
# positives, or a few long incidents, they are wide or cannot be had. A forest finds what is rare, which
# need not be what the label means.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** In the five-row example, put a copy of each negative directly below it. What happens to
# ROC-AUC and to PR-AUC?

# %% tags=["solution", "hide-cell"]
for labels in ([1, 0, 1, 0, 0], [1, 0, 0, 1, 0, 0, 0, 0]):
    ranks = range(len(labels), 0, -1)
    page.say(
        f"With {len(labels)} rows, ROC-AUC is {roc_auc_score(labels, ranks):.2f} and PR-AUC is "
        f"{average_precision_score(labels, ranks):.2f}."
    )
page.say("The detector is no worse. Only the label rate fell.")

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Use 10 trees. How much ROC-AUC does the static model lose in the first window?

# %% tags=["solution", "hide-cell"]
small = detection.grid(replace(experiment, n_trees=10, retrain=False))
few, many = (
    pick(table, model="static", measure="ROC-AUC")["estimate"].iloc[0]
    for table in (small, grid)
)
page.say(
    f"With 10 trees it is {few:.3f}, and with {n_trees} it is {many:.3f}. The loss is {many - few:.3f}."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** The forest's threshold is `experiment.static.offset_`. What share of each window does
# it flag? That is the workload of whoever reads the alerts, and it needs no labels.

# %% tags=["solution", "hide-cell"]
flagged = [
    f"{(xd.anomaly_score(experiment.static, window.X) < experiment.static.offset_).mean():.1%} of {window.name}"
    for window in experiment.periods.windows
]
page.say(f"It flags {text.listed(flagged)}.")
