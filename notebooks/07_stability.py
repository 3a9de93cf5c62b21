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
# # Are a model's attributions stable over time?

# %% tags=["imports", "hide-cell"]
import pandas as pd

import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import published, stability
from xdrift.studies.grid import pick
from xdrift.studies.record import of_periods

# %% tags=["parameters", "hide-cell"]
dataset = "bipolar"  # a built-in name, or the path of a table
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
seed = 42
strict = False  # fail if a dataset is missing
stability_windows = 10  # for a dataset without a schedule of its own
decay = 0.7
history = 3  # windows pooled as the recent past
n_rounds = 100  # XGBoost's boosting rounds
sliding = 0  # learn from only this many recent rows; 0 is all of them
n_reruns = 39  # for the no-drift band

# %% tags=["hide-input"]
page = Page("07_stability", globals())
periods = page.periods(needs_labels=True)

# %% tags=["remove-input"]
record = of_periods(periods, stability_windows)
settings = stability.Settings(decay, history, n_rounds, sliding)
page.say(stability.answer(record, settings, n_reruns, seed))

# %% [markdown]
# After this chapter you can
#
# - compute {term}`paper B`'s stability score and drift score by hand;
# - use the pair to say whether the model or the data is restless;
# - give both a yardstick, so that "low" and "high" mean something.
#
# ## Two scores
#
# Part I asked whether an explanation is true to its model. Paper B {cite:p}`ostrowski` asks whether
# it stays the same as a classifier is retrained. Let $\phi_t$ be a feature's mean {term}`SHAP value` in
# window $t$. Its trend is a moving average that starts at $\phi_1$ and keeps a share $\lambda$, the
# decay, of its past:
#
# $$\hat\phi_t = \lambda \hat\phi_{t-1} + (1 - \lambda) \phi_t.$$
#
# With $\lambda = 0.7$, the values 0.5, 1, −0.5, 0.25 have the trend 0.5, 0.65, 0.305, 0.2885. The
# {term}`stability` score charges for each departure from the trend, weighted by the model's performance
# $w_t$:
#
# $$
# S = 1 - \frac{1}{T-1} \sum_{t=2}^{T} w_t
# \frac{(\phi_t - \hat\phi_t)^2}{\lvert\phi_t\rvert + \lvert\hat\phi_t\rvert + \varepsilon}.
# $$

# %%
example = pd.DataFrame(
    {"as given": [0.5, 1, -0.5, 0.25], "times ten": [5, 10, -5, 2.5]}
)
example_scores = xd.stability_score(example)

# %% tags=["remove-input"]
page.say(
    f"Unweighted, that example scores {example_scores['as given']:.3f}. The same pattern in units ten times as "
    f"large scores {example_scores['times ten']:.3f}, a flaw that we will come back to."
)

# %% [markdown]
# The **drift score** looks at the feature's values instead. It is the area between two cumulative
# distributions, each smoothed by a Gaussian kernel: that of window $t$, and that of the last few windows
# pooled. This Wasserstein distance is averaged over time.
#
# Our copy of paper B lost its symbols, so both formulas are a reconstruction. Its prose says that a
# larger decay favours recent windows and its recursion says the opposite; we follow the recursion.
#
# ## Walking forward

# %% tags=["remove-input"]
page.say(
    f"{periods.data.about}\n\nThe first {record.edges[0]:,} rows are the prior set, and {len(record.spans)} windows "
    "follow."
    + (
        f" To keep the reruns affordable, one row in {record.every} is used."
        if record.every > 1
        else ""
    )
)

# %% [markdown]
# At each window we fit XGBoost on the labelled rows before it, then score and explain the window. Nothing
# from the window or later reaches the fit.

# %%
walk = stability.walk(record, settings)
course = stability.over_time(walk, settings)

# %% tags=["remove-input"]
page.store("over_time", course)
page.store("performance", walk.performance.reset_index())
leading = list(walk.magnitude.mean().nlargest(4).index)
shown = course[course["feature"].isin(leading)]
page.figure(
    plots.lines(
        shown[shown["measure"].str.contains("SHAP")],
        "window",
        "log-odds",
        hue="feature",
        panel="measure",
        reference=0,
    ),
    "The score reads the signed mean (left), which also follows the mix of classes. How much the model uses a "
    "feature shows in the absolute mean (right).",
    alt="Mean signed and mean absolute SHAP by window for the leading features.",
)
page.figure(
    plots.performance(walk.performance),
    "The weights. A window with one class has no ROC-AUC and takes that class's F1; one without labels takes the "
    "mean of the others.",
    alt="The model's performance in each window, marked by the measure used.",
)

# %% [markdown]
# ## The score as it builds up
#
# Paper B plots $S$ as the windows accumulate. Weights are at most 1, so weighting can only raise it: a
# useless model would look stable.

# %% tags=["remove-input"]
page.figure(
    plots.lines(
        shown[shown["measure"].str.contains("weighted")],
        "window",
        "running stability",
        hue="feature",
        panel="measure",
        sharey=True,
    ),
    "The score is a running mean, so early windows swing it and late ones hardly do.",
    alt="Running stability by window for the leading features, weighted and unweighted.",
)

# %% [markdown]
# The decay matters too. At 0 the trend is the value itself, and every feature scores 1.

# %%
decays = stability.by_decay(walk)

# %% tags=["remove-input"]
page.store("by_decay", decays)
page.figure(
    plots.lines(
        decays[decays["feature"].isin(leading)], "decay", "stability", hue="feature"
    ),
    "Scores are comparable only at the same decay.",
    alt="The stability score against the decay for the leading features.",
)

# %% [markdown]
# ## The four-way diagnosis
#
# Paper B reads the two scores together. Steady attributions on steady data are *dependable*, and on
# moving data *robust to drift*. Moving attributions on moving data are *adapting to drift*; on steady
# data they point to an *unstable model*. It gives no thresholds, so we split at the median feature.

# %%
diagnosis = stability.diagnosis(stability.scores(record, walk, settings))

# %% tags=["remove-input"]
page.store("scores", diagnosis)
page.figure(
    plots.diagnosis(diagnosis, leading),
    "A split at the medians always calls about half of the features unstable, whether or not anything happened.",
    alt="Stability against the rank of drift for each feature, divided into four named quadrants.",
)
page.table(
    diagnosis,
    "Paper B's scores, the most used features first. Drift is in each feature's own units.",
    most=8,
)

# %% [markdown]
# ## A yardstick
#
# Both scores depend on units, so we scale them. For stability, $\phi$ is divided by its mean total size
# over all features, and the weights by their mean. Drift is given in the prior set's standard deviations.
#
# Then we ask what each would be with no drift. We shuffle the record in whole blocks, which keeps
# neighbours together but destroys any trend, and rerun the whole study. The middle 90% of the reruns is
# the {term}`no-drift band`, and each feature is diagnosed against its own.

# %%
banded = stability.against_band(record, settings, n_reruns, seed)

# %% tags=["remove-input"]
page.store("band", banded.table)
page.figure(
    plots.bands(banded.table),
    "Only a point to the left of its stability band, or to the right of its drift band, is a warning.",
    alt="Scaled stability and scaled drift of each feature against its no-drift band.",
)
page.say(
    f"The band comes from {n_reruns} reruns in blocks of {record.block_length()} rows. "
    + stability.band_sentence(banded)
)

# %% [markdown]
# Paper B leaves three more summaries for future work: the long-run mean of $\phi$, its lag-1
# autocorrelation, and how much a feature's rank varies.

# %%
long_run = stability.long_run(walk)

# %% tags=["remove-input"]
page.store("long_run", long_run)
verdicts = banded.table[["feature", "diagnosis"]].rename(
    columns={"diagnosis": "against its band"}
)
page.table(
    long_run.merge(verdicts),
    "Autocorrelation near zero means that a swing does not last.",
    ".2f",
    most=8,
)

# %% [markdown] tags=["full-book"]
# ## Beside the paper

# %% tags=["remove-input", "full-book"]
low, high = (
    published.value(f"stability_{end}_of_jitter_shimmer_energy")
    for end in ("min", "max")
)
page.say(
    f"On its own simulation, paper B reports stability from {low} to {high} for jitter, shimmer and energy, with "
    f"jitter lowest. F0 scores {published.value('stability_F0')} and drifts most, at {published.value('drift_F0')}. "
    f"Here stability is {published.range_of(diagnosis['stability'], '.2f')}, and "
    f"{text.name(diagnosis.set_index('feature')['drift'].idxmax())} drifts most in its own units. The data differs, "
    "so neither agreement nor disagreement tests the paper."
)

# %% [markdown]
# ## Take-aways
#
# - Read stability beside mean absolute SHAP. A feature that the model ignores is perfectly stable.
# - A ranking by raw drift is largely a ranking by units.
# - Call a score low or high only against what the same rows give without drift.
#
# ## Limits
#
# The band's blocks are at most a window long, so slower swings count as drift. When blocks are that long,
# a smooth trend can score *below* the drift band, because shuffling puts unlike stretches side by side.
# Each feature leaves its band on a given side one time in twenty by chance, which is why the sentence
# above also tests them together.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** Find the unweighted score of the values 1, −1 at a decay of 0.5.

# %% tags=["solution", "hide-cell"]
found = xd.stability_score(pd.DataFrame({"phi": [1, -1]}), decay=0.5).item()
page.say(
    f"The trend moves to 0, so the charge is $(-1 - 0)^2 / (1 + 0)$ and the score is {found:.2f}."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Set `sliding=100`, so that each model learns from only the last 100 labelled
# rows. What happens to the mean scaled stability?

# %% tags=["solution", "hide-cell"]
short = stability.Settings(decay, history, n_rounds, sliding=100)
before, after = (
    stability.scores(record, stability.walk(record, each), each)[
        "scaled stability"
    ].mean()
    for each in (settings, short)
)
page.say(
    f"It goes from {before:.3f} to {after:.3f}. The data is the same, so the difference is the model's alone."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** Score the mean *absolute* SHAP values instead of the signed ones. Does the least
# stable feature change?

# %% tags=["solution", "hide-cell"]
for measure in ("mean SHAP", "mean |SHAP|"):
    wide = pick(course, measure=measure).pivot(
        index="window", columns="feature", values="estimate"
    )
    scores = xd.stability_score(wide, walk.weights, decay)
    page.say(
        f"By {text.plain(measure)}, {text.name(scores.idxmin())} is lowest, at {scores.min():.2f}."
    )
