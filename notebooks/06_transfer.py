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
# # Do old explanations fit a new model?

# %% tags=["imports", "hide-cell"]
from dataclasses import replace

import numpy as np

import xdrift as xd
from xdrift import plots
from xdrift.publish.page import Page
from xdrift.studies import transfer
from xdrift.studies.fidelity import named_by
from xdrift.studies.grid import pick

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
page = Page("06_transfer", globals())
experiment = page.experiment()

# %% tags=["remove-input"]
page.answer(transfer.finding(experiment), transfer.widening_finding(experiment))

# %% [markdown]
# After this chapter you can
#
# - measure how much of an explanation survives a retrain;
# - say what that measure cannot show without a further control.
#
# ## Old reasons, new model
#
# A team retrains its detector, but last year's explanations are still on file. Are they still good? Give
# both sets the test of [chapter 5](05_fidelity.ipynb), and let the *new* model keep score.
#
# Suppose that replacing the new model's own top $k$ features moves its score by 4% on average, the
# **baseline**, and replacing the old model's top $k$ moves it by 3%, the **transferred** fidelity. Then
#
# $$\text{ratio} = \frac{\text{mean transferred fidelity}}{\text{mean baseline fidelity}} = 0.75,$$
#
# and the {term}`transfer` gap, $1 - \text{ratio}$, is a quarter.
#
# ## The study
#
# The old model is the static one. For each window, the new model is the {term}`cumulative model`, fitted
# on every row up to that window's end.

# %%
results = transfer.table(experiment)
cumulative = pick(results, model="cumulative")

# %% tags=["remove-input"]
page.store("transfer", results)
page.figure(
    plots.lines(
        cumulative[cumulative["measure"] != "ratio"],
        "window",
        f"fidelity at k = {experiment.k}",
        hue="measure",
    ),
    "Old explanations are useful as far as they lie above random, and stale as far as they lie below the baseline.",
    alt="Baseline, transferred and random fidelity by window under the cumulative models.",
)
page.say(
    "Over all windows, the old explanations move the score "
    f"{transfer.mean_of(results, 'transferred') / transfer.mean_of(results, 'random'):.1f} times as far as random "
    "features do."
)

# %% [markdown]
# A cumulative model shares most of its rows with the static one, which muffles any drift. So we add a
# harder case to {term}`paper A`'s: a new model fitted on the window alone. Both fidelities in a ratio
# come from the same rows, which is why it is more certain than either.

# %%
ratios = pick(results, measure="ratio")

# %% tags=["remove-input"]
page.figure(
    plots.lines(ratios, "window", "transferred / baseline", hue="model", reference=1),
    "At the dashed line, nothing is lost. If drift drives the gap, the window-only models should lie lower.",
    alt="The transfer ratio by window for the cumulative and the window-only models, with intervals.",
)

# %% [markdown]
# ## Beside the paper
#
# Paper A finds a gap of about a quarter that does not widen, and concludes that explanations should be
# regenerated after every update.

# %% tags=["remove-input"]
page.table(
    transfer.beside_paper(results),
    "Ranges over the windows, under the cumulative models.",
)

# %% [markdown]
# ## Take-aways
#
# - An explanation belongs to the model that produced it.
# - A gap does not show that *drift* opened it. The new forest also has a new seed, and each forest's
#   explanations are tuned to its own random cuts. [Chapter 9](09_controls.ipynb) takes the two apart.
#
# ## Limits
#
# Each model was fitted once, so the intervals cover the rows and not the seeds. A slope from a few
# windows can only find a steady trend.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** Two rows have baseline fidelities of 0.10 and 0.001, and transferred fidelities of 0.08
# and 0.003. Compare the ratio of the means with the mean of the ratios. Why do we use the first?

# %% tags=["solution", "hide-cell"]
baseline, transferred = np.array([0.10, 0.001]), np.array([0.08, 0.003])
page.say(
    f"The ratio of the means is {transferred.mean() / baseline.mean():.2f}, and the mean of the ratios is "
    f"{(transferred / baseline).mean():.2f}. The second is ruled by a row whose score barely moved."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Set `k=1`. Is the single leading feature harder or easier to carry over?

# %% tags=["solution", "hide-cell"]
single = transfer.finding(replace(experiment, k=1, retrain=False)).estimate
page.say(
    f"The gap is {single:.1%} at k = 1, against {transfer.finding(experiment).estimate:.1%} at k = {experiment.k}."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** In the last window, how often do the static and the cumulative model name the same
# leading feature? Does disagreeing cost as much as you would expect?

# %% tags=["solution", "hide-cell"]
rows = experiment.periods.windows[-1].sample(2000, seed)
old, new = experiment.static, experiment.cumulative[-1]
agree = np.mean(named_by(old, rows, 1) == named_by(new, rows, 1))
kept = xd.transfer(
    new,
    rows.X,
    xd.exiffi(old, rows.X),
    xd.exiffi(new, rows.X),
    experiment.periods.medians,
    k=1,
)
page.say(
    f"They agree on {agree:.0%} of rows, and the old choice keeps {kept['ratio']:.0%} of the fidelity. A "
    "runner-up is often nearly as good as the winner."
)
