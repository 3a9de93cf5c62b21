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
# # Are a model's attributions stable over time?

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
dataset = "bipolar"  # a built-in name, or the path of a table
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
model = "xgboost"  # or random-forest, linear or FILE.py:FUNCTION
stability_windows = 10  # for a dataset without a schedule of its own
thin_rows = True  # use only evenly spaced rows of a large table
decay = 0.7  # the share of the old trend that each step keeps
history = 3  # windows pooled as the recent past
n_rounds = 100  # XGBoost's boosting rounds
sliding = 0  # learn from only this many recent labelled rows; 0 is all
n_reruns = 39  # for the no-drift band
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from scipy.stats import norm

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.publish.page import Page
from xdrift.studies import learners, planted, published, stability

page = Page("07_stability", globals())
periods = page.periods(needs_labels="any")
settings = page.settings(studies.measure_stability)


# %% [markdown]
# After this chapter you can
#
# - compute {term}`paper B`'s stability score and drift score in a few lines of pandas;
# - use the pair to say whether the model or the data is changing;
# - give both a yardstick, so that "low" and "high" mean something.

# %% [markdown] tags=["lab"]
# ## The stability score
#
# Paper B {cite:p}`ostrowski` asks whether a feature keeps its role while a model is fitted again and again.
# It follows the feature's mean {term}`SHAP value` from window to window, and charges it for leaving its
# own trend.
#
# Say the mean is 0.5, and then 1. The trend starts at 0.5. It keeps 70% of itself and takes 30% of the new
# value, which makes 0.65. The second window is 0.35 off that trend, so its charge is
# 0.35² / (1 + 0.65) = 0.074. The {term}`stability` score is 1 less the mean charge, here 0.926.
#
# In general, $\phi_t$ is the mean SHAP value in window $t$, and $\hat\phi_t$ is its trend. The **decay**
# $\lambda$ is the share that the trend keeps, and the weight $w_t$ is the model's performance:
#
# $$\hat\phi_t = \lambda \hat\phi_{t-1} + (1 - \lambda) \phi_t,$$
#
# $$
# S = 1 - \frac{1}{T-1} \sum_{t=2}^{T} w_t
# \frac{(\phi_t - \hat\phi_t)^2}{\lvert\phi_t\rvert + \lvert\hat\phi_t\rvert + \varepsilon}.
# $$
#
# Our copy of paper B lost its symbols, so this is a reconstruction. Where its prose on the decay
# contradicts its recursion, we follow the recursion.


# %% tags=["lab"]
def stability_of(phi, weights=1, decay=0.7):
    trend = phi.ewm(alpha=1 - decay, adjust=False).mean()
    charge = (phi - trend) ** 2 / (phi.abs() + trend.abs() + 1e-8)
    weighted = charge.mul(weights, axis="index")
    return 1 - weighted.iloc[1:].mean()  # the first window is its own trend


example = pd.DataFrame({"feature": [0.5, 1]})
stability_of(example)

# %% tags=["lab"]
np.allclose(stability_of(example), xd.stability_score(example))


# %% [markdown] tags=["lab"]
# ## The drift score
#
# The second score looks at the feature's own values. To turn the sample 0, 1, 2 into 5, 6, 7, each value
# must move by 5. That mean move is the **Wasserstein distance**. It equals the area between the two
# cumulative distributions:
#
# $$W = \int \lvert F_{\text{now}}(x) - F_{\text{past}}(x) \rvert \, dx.$$
#
# Paper B first blurs each value into a small normal curve. We take Scott's rule for its width.


# %% tags=["lab"]
def cdf(sample, grid):
    width = sample.std(ddof=1) * len(sample) ** -0.2
    return norm.cdf(grid[:, None], loc=sample, scale=width).mean(axis=1)


def distance(now, past):
    both = np.r_[now, past]
    grid = np.linspace(both.min() - np.ptp(both), both.max() + np.ptp(both), 3000)
    heights = abs(cdf(now, grid) - cdf(past, grid))
    return heights.sum() * (grid[1] - grid[0])


past = np.array([0, 1, 2])
now = np.array([5, 6, 7])
distance(now, past)

# %% tags=["lab"]
library = xd.drift_score([pd.DataFrame(past), pd.DataFrame(now)])
np.allclose(distance(now, past), library, atol=0.001)

# %% [markdown]
# The **drift score** sets each window against the few before it, and averages those distances. For a
# category, it takes the share of rows that would have to change level.
#
# ## Walking forward
#
# At each window we fit a model on the labelled rows before it, and average its SHAP values over the window.
# The rows before the first window are the **prior set**. Paper B's model is XGBoost {cite:p}`chen2016`.
#

# %%
study = studies.measure_stability(periods, **settings)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(study.findings[0])
page.store_study(study, "over_time", "scores", "band", "tests", "long_run")

# %% jupyter={"source_hidden": true}
# Comments on the result
learner = learners.TITLES.get(model) or text.name(learners.learner(model, seed).name)
page.say(f"{periods.data.about}\n\nThis run fits {learner}. {study.design}")

# %%
use = study.mean_absolute_shap.mean()
leading = list(use.nlargest(4).index)
phi = study.mean_shap[leading]
phi.head(3)

# %% jupyter={"source_hidden": true}
# Shows figures
page.store("performance", study.performance.reset_index())
shown = study.over_time[study.over_time["feature"].isin(leading)]
unit = "log-odds" if model in ("xgboost", "linear") else "the model's own output"
page.figure(
    "mean_shap",
    plots.lines(
        shown[shown["measure"].str.contains("SHAP")],
        "window",
        "the label's units" if periods.numeric_label else unit,
        hue="feature",
        panel="measure",
        reference=0,
    ),
    "The score reads the signed mean, in which rows cancel. The absolute mean shows how much the "
    "model uses a feature.",
    alt="Mean signed and mean absolute SHAP by window for the leading features.",
)
most_used = text.name(leading[0])
ill_share = study.performance["mean label"]
follows = phi.assign(ill_share=ill_share).corr().iloc[0, -1]
page.comment(
    f"{most_used} is used most and swings most, and the patient is the reason. The share of ill days in a window runs "
    f"from {ill_share.min():.0%} to {ill_share.max():.0%}, and the mean SHAP value of {most_used} follows it with a "
    f"correlation of {follows:.2f}. So a useful feature swings with the mix of classes, even if the model stands "
    "still.",
    only_if=follows > 0.7 and phi.std().idxmax() == leading[0],
)
meanings = {
    "ROC-AUC": "ROC-AUC is 0.5 by chance.",
    "concordance": "Concordance is (1 + Kendall's tau) / 2, which is 0.5 by chance.",
    "F1 (one class)": "F1 stands in where a window holds only one class.",
    "no labels": "A window without labels takes the mean weight of the others.",
}
measures = set(study.performance["measure"])
page.figure(
    "weights",
    plots.performance(study.performance),
    " ".join(["The weights.", *(meanings[m] for m in meanings if m in measures)]),
    alt="The model's performance in each window, marked by the measure used.",
)

# %% [markdown]
# The leading features score:

# %%
scores = xd.stability_score(phi, study.weights, decay)
scores

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "running_stability",
    plots.lines(
        shown[shown["measure"].str.contains("weighted")],
        "window",
        "running stability",
        hue="feature",
        panel="measure",
        sharey=True,
    ),
    "The score after each window, as paper B plots it. Weighting never lowers it.",
    alt="Running stability by window for the leading features, weighted and unweighted.",
)

# %% [markdown]
# Three things move the score that have nothing to do with stability. Larger SHAP values cost more, since the
# charge has their units, and a feature that the model ignored would score exactly 1.
# A worse model costs less, since its weights are lower. And at a decay of 0 the trend
# is the value itself, so everything scores 1.

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "decay",
    plots.explorables.decay(phi, study.weights, decay),
    "Each vertical stroke is a departure from the trend, and is charged. Compare scores only at the same decay.",
    alt="One feature's mean SHAP with its trend, and each feature's stability score against the decay.",
)

# %% [markdown]
# ## The four-way diagnosis
#
# Paper B reads the two scores together:
#
# | | low drift | high drift |
# |---|---|---|
# | **high stability** | dependable | robust to drift |
# | **low stability** | unstable model | adapting to drift |
#
# It compares the features with one another, so we take "high" to mean above the median feature. But a length
# would drift more in millimetres than in metres. So we first **scale** both scores. We divide drift by the
# feature's standard deviation in the prior set, $\phi$ by its mean total size over all features, and the
# weights by their mean.

# %%
by_feature = study.scores.set_index("feature")
by_feature[["scaled stability", "drift", "scaled drift", "diagnosis"]].head(8)

# %% [markdown]
# A split at the medians always accuses some features, even where nothing has changed.
#
# ## A yardstick
#
# What would each score be with no drift? We shuffle the rows in whole blocks, which keeps neighbours
# together but destroys any trend, and rerun the whole walk. The middle 90% of the reruns is the
# {term}`no-drift band`.

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "band",
    plots.bands(study.band),
    "Each row is stretched so that its band fills the grey strip, and the score is printed beside it. Stability "
    "above its band is no warning. The most used features come first, and then any others that stand out.",
    alt="Scaled stability and scaled drift of the most used features, and of those that stand out, against their "
    "no-drift bands.",
)
page.say(study.reading)

# %% [markdown]
# The band gives a second diagnosis. The first asked whether a feature is worse than the *other features*. This
# one asks whether it is worse than *it would be without drift*. The two need not agree, and only this one
# speaks of drift.

# %%
pd.DataFrame(
    {
        "against the median feature": by_feature["diagnosis"],
        "against its own band": study.band.set_index("feature")["diagnosis"],
    }
).head(8)

# %% [markdown]
# Paper B leaves three more summaries for future work: the long-run mean of $\phi$, its autocorrelation from
# one window to the next, and the variance of the feature's rank by use.

# %%
study.long_run.set_index("feature").head(8)

# %% [markdown] tags=["full-book"]
# ## Can the scores find anything?
#
# We plant changes in the **simulated** patient, and walk
# again with XGBoost. Here we have the ideal yardstick: the band of the same days with nothing planted. A real
# table has only its own band, which [finds far less](../book/reference/calibration.md#stability-scores).

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure
from xdrift.datasets import bipolar  # here, since a report does not have this cell

page.say(
    "\n".join(f"- `{name}`: {change}." for name, change in bipolar.PLANTED.items())
)
control = planted.control(
    stability.Settings(decay, history, n_rounds, sliding), n_reruns, seed
)
page.store("control", control, simulated=True)
page.figure(
    "planted",
    plots.bands(control),
    f"Simulated data, with changes planted after cycle {bipolar.CALM_CYCLES}. The bands are those with nothing "
    "planted.",
    alt="Scaled stability and scaled drift of the four simulated features after planting, against their bands.",
    simulated=True,
)
control = control.set_index("feature")
as_intended = control["diagnosis"] == control["expected"]
called = [f"`{name}` *{word}*" for name, word in control["diagnosis"].items()]
page.say(
    f"The bands call {text.listed(called)}. That is the intended diagnosis for {as_intended.sum()} of the "
    f"{len(control)}, under this seed."
)
room = control["scaled stability"] - control["scaled stability low"]
page.comment(
    "The swing in `jitter` moves both its values and its SHAP values. The step in `energy` happens once, so the trend "
    "absorbs it, and its stability stays just inside the band. The values of `shimmer` did not change, but the model "
    "learns to use it more, so the same ups and downs cost more.",
    only_if=as_intended.all()
    and 0 <= room["energy"] < 0.01
    and control.loc["shimmer", "mean |SHAP|"] > use.get("shimmer", np.inf),
)

# %% [markdown] tags=["full-book"]
# ## Beside the paper

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Comments on the result
lowest = published.value("stability_min_of_jitter_shimmer_energy")
highest = published.value("stability_max_of_jitter_shimmer_energy")
page.say(
    f"On its own simulation, paper B reports stability from {lowest} to {highest} for jitter, shimmer and energy. "
    f"Jitter is both the most used and the least stable. F0 drifts most, yet scores {published.value('stability_F0')}. "
    f"Here stability is {published.range_of(by_feature['stability'], '.2f')}. The data differs, so this run does not "
    "test the paper."
)
page.comment(
    "Still, the paper's pattern appears here with no drift planted. It is enough that jitter is used most, and that "
    "F0 is used least and has the largest numbers.",
    only_if=scores.idxmin() == leading[0] == "jitter"
    and by_feature["drift"].idxmax() == scores.idxmax() == use.idxmin() == "F0",
)

# %% [markdown]
# ## Take-aways
#
# - Read stability beside the feature's use and the mean label. Both move it without any fault in the model.
# - Scale drift before you rank features by it.
# - Call a score low or high only against what the same rows give without drift.
#
# ## Limits
#
# A score inside its band is no proof that nothing changed. The band is made from rows that hold whatever did
# change, so it is wide. Shuffling even turns one step into many, so a step or a trend can score *below* the
# drift band. We report that as slow drift. By chance, a feature leaves its band on a given side one time in
# twenty, which is why we also test all features together {cite:p}`westfall1993`.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **7.1. By hand.** A mean SHAP value is 10, and then −10. Set `answer_7_1` to its unweighted score at a decay of 0.5.

# %% [markdown] tags=["hint"]
# Move the trend first. Only the second window is charged.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The trend moves to 0. For 1 and -1 the score would be 0: it has units.
answer_7_1 = 1 - (-10 - 0) ** 2 / (10 + 0)

# %% [markdown] tags=["exercise"]
# **7.2. A step and a swing.** One feature's mean is 1 for five windows, and then 2 for five. Another's
# goes 1, 2, 1, 2 for ten. Set `answer_7_2` to their two scores, in that order. Which change does the score hide?

# %% [markdown] tags=["hint"]
# Make a DataFrame with a column for each, and pass it to `stability_of`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The lasting change looks the more stable, because the trend catches up with it.
changes = pd.DataFrame({"step": [1] * 5 + [2] * 5, "swing": [1, 2] * 5})
answer_7_2 = stability_of(changes)

# %% [markdown] tags=["exercise"]
# **7.3. Write code.** Take `past` and `now` to be metres. Set `answer_7_3` to their *scaled* distance in millimetres,
# with `past` as the prior set.

# %% [markdown] tags=["hint"]
# Multiply both by 1,000. Then divide the distance by `np.std` of the new `past`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The distance grows a thousandfold, and the scaled one stays as it was.
answer_7_3 = distance(1000 * now, 1000 * past) / np.std(1000 * past)
