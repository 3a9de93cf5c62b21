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
# # Is it drift, or chance?

# %% tags=["imports", "hide-cell"]
from dataclasses import replace

import pandas as pd

import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import controls, placebo, published, stability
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
n_seeds = 6  # repeats of the placebo
tree_counts = [100, 300, 1200]
control_rows = 500  # rows a window for the slow explainers

# %% tags=["hide-input"]
page = Page("09_controls", globals())
experiment = page.experiment()

# %% tags=["remove-input"]
page.answer(
    placebo.finding(experiment, n_seeds),
    controls.baseline_finding(experiment, control_rows),
)

# %% [markdown]
# Everything in this chapter is ours: neither paper has these controls. After it you can
#
# - run a {term}`placebo` retrain, and split a transfer gap into seed and drift;
# - hold an explainer to baselines that are hard to beat;
# - say what a small sample can show.
#
# ## The placebo retrain
#
# [Chapter 6](06_transfer.ipynb) changed two things at once: the new forest had new rows *and* a new seed.
# So refit the old model on the *same* rows with another seed, and measure transfer to that. If the real
# retrain loses 25% and the placebo 20%, only 5 points are left for drift:
#
# $$\text{whole gap} = \text{gap from a new seed} + \text{gap beyond the seed}.$$
#
# We repeat this with fresh seeds for every forest, the old one included, on up to 5,000 rows of up to
# four windows. These intervals therefore cover the seeds as well as the rows, and the whole gap can
# differ from chapter 6's single draw.

# %%
split = placebo.split_gap(placebo.gaps(experiment, n_seeds))

# %% tags=["remove-input"]
page.store("gap", split)
page.figure(
    plots.dots(
        split,
        "part",
        "fidelity lost by old explanations",
        panel="model",
        percent=True,
    ),
    "Only the bottom row is evidence that the new rows changed the explanations.",
    alt="The transfer gap and its two parts for the cumulative and the window-only models, with intervals.",
)

# %% [markdown]
# Seed noise averages out as a forest grows, and drift does not. So we sweep the number of trees, on the
# last window.

# %%
sweep = placebo.split_gap(
    placebo.gaps(experiment, n_seeds, tree_counts, most_windows=1)
)

# %% tags=["remove-input"]
page.store("gap_by_trees", sweep)
page.figure(
    plots.lines(
        sweep.astype({"trees": str}),
        "trees",
        "transfer gap",
        hue="part",
        reference=0,
        percent=True,
    ),
    "Whatever part of the gap shrinks with more trees was never about drift.",
    alt="The transfer gap and its parts against the number of trees.",
)

# %% [markdown] tags=["full-book"]
# Paper A's table has 376 features, so each is cut only a few times in a whole forest, and luck counts for
# more. We repeat the sweep on `transactions`, a **simulated** table of that shape with drift planted in
# it.

# %% tags=["full-book"]
wide = page.on(page.other("transactions"))
wide_sweep = placebo.split_gap(
    placebo.gaps(wide, n_seeds, tree_counts, most_windows=1)
)

# %% tags=["remove-input", "full-book"]
page.store("simulated_gap_by_trees", wide_sweep)
paper_gaps = 1 - published.by_window("transfer_ratio", "cumulative")
page.figure(
    plots.lines(
        wide_sweep.astype({"trees": str}),
        "trees",
        "transfer gap",
        hue="part",
        reference=0,
        percent=True,
    ),
    "Simulated data. The same sweep on a wide table.",
    alt="The transfer gap and its parts against the number of trees, on the simulated wide table.",
)
page.say(
    f"On that simulated table, over all windows and at {n_trees} trees: {placebo.finding(wide, n_seeds).sentence}\n\n"
    f"Paper A's gap, at 300 trees, is {published.range_of(paper_gaps, '.0%')}. "
    "How much of that is seed noise can only be settled by running this chapter on IEEE-CIS itself."
)

# %% [markdown]
# ## Fair baselines
#
# Replacing a value that already sits at its median does nothing, which flatters any explainer against
# uniformly random features. Fairer rivals are a random choice among the features that are *off* their
# median, and the $k$ features *farthest* from it, a rule that never sees the model. ExIFFI's *bottom* $k$
# gives a floor.
#
# For a ceiling, a greedy search tries every feature in turn and keeps the replacement that makes the row
# most normal, $k$ times over. An explainer's **share of the achievable** is its mean move toward normal
# over the search's. We also bring in two more explainers: ExIFFI divided by the number of cuts, and
# TreeSHAP.

# %%
comparison = controls.comparison(experiment, control_rows)
overall = controls.over_windows(comparison)

# %% tags=["remove-input"]
page.store("comparison", comparison)
by_median = pick(overall, replacement="median")
page.figure(
    plots.dots(
        by_median[by_median["measure"] != "signed change"],
        "method",
        "mean over the windows",
        panel="measure",
    ),
    f"All methods on the same rows, up to {control_rows} a window. The share is signed, so it is negative for a "
    "method that makes rows more anomalous.",
    alt="Fidelity and share of the achievable for three explainers, four baselines and the greedy search.",
)

# %% [markdown]
# The share also takes out most of what the rows contribute. A window of extreme rows raises ExIFFI's
# fidelity, but it raises the search's too.

# %% tags=["remove-input"]
exiffi = pick(comparison, replacement="median", method="ExIFFI")
search = pick(
    comparison, replacement="median", method="greedy search", measure="fidelity"
)
page.figure(
    plots.lines(
        pd.concat([exiffi[exiffi["measure"] != "signed change"], search]),
        "window",
        "mean over rows",
        hue="method",
        panel="measure",
    ),
    "If ExIFFI and the search move together, the rows changed and the explainer did not.",
    alt="Fidelity of ExIFFI and of the search by window, and ExIFFI's share of the achievable.",
)
page.say(controls.swing_sentence(comparison))

# %% [markdown]
# ## Other replacements
#
# The median is one idea of an ordinary value. The training mean is another, and a random training row a
# third. Here we keep the sign, so a positive change means that the row became more normal.

# %% tags=["remove-input"]
page.figure(
    plots.dots(
        pick(overall, measure="signed change"),
        "method",
        "relative change toward normal",
        hue="replacement",
    ),
    "Trust an ordering of the methods only if it survives all three replacements.",
    alt="The signed change in score for each method under median, mean and sampled replacement.",
)

# %% [markdown]
# ## What can 100 rows show?
#
# {term}`Paper A` sees its decline in samples of 100 rows. We draw many pairs of samples from *one*
# window, as it does with half from each class where there are labels. Either nothing differs, or we
# shrink the second sample's fidelity by exactly the paper's decline.

# %%
samples = controls.small_samples(experiment)

# %% tags=["remove-input"]
page.store("small_samples", samples)
page.figure(
    plots.lines(
        samples.astype({"rows": str}),
        "rows",
        "share of pairs",
        hue="truth",
        panel="outcome",
        xlabel="rows in each sample",
        percent=True,
        sharey=True,
    ),
    "Grey is how often a decline is invented. The right panel's other line is the power to prove a real one.",
    alt="How often samples of three sizes show a decline, with and without a real one.",
)
hundred = pick(samples, rows=100).set_index(["truth", "outcome"])["estimate"]
invented, found = (
    hundred["no change", controls.AS_LARGE],
    hundred["a real decline", controls.SIGNIFICANT],
)
page.say(
    f"With 100 rows and no change, a decline of {-published.change('fidelity_k5'):.0%} or more appears in "
    f"{invented:.0%} of pairs. When that decline is real, it is significant in {found:.0%}."
)

# %% [markdown]
# ## Paper B's score on ExIFFI
#
# The {term}`stability` score takes any importance over time. We cut the later rows into as many as 20
# short windows, and give the static model's mean ExIFFI a {term}`no-drift band`.

# %%
banded = stability.of_exiffi(experiment)

# %% tags=["remove-input"]
page.store("exiffi_stability", banded.table)
page.figure(
    plots.bands(banded.table, most=8),
    "The least stable features. A point to the left of its band swings more than shuffled blocks of the same rows do.",
    alt="Scaled stability of mean ExIFFI for the least stable features, against their no-drift bands.",
)
page.say(stability.band_sentence(banded))

# %% [markdown] tags=["full-book"]
# ## Faithful is not the same as right
#
# Fidelity asks whether an explanation is true to the model. An analyst wants the features that were
# really behind the anomaly. Two datasets record those: the **simulated** `transactions`, and the real
# `servers`.

# %% tags=["full-book"]
known = [wide.periods, page.other("servers")]
causes = pd.concat(
    controls.true_causes(page.on(periods)) for periods in known if periods
)

# %% tags=["remove-input", "full-book"]
page.store("true_causes", causes)
page.figure(
    plots.dots(
        causes.replace({"dataset": {"transactions": "transactions (simulated)"}}),
        "method",
        "share of named features that are causes",
        panel="dataset",
        percent=True,
    ),
    "Each incident counts once. An incident with fewer than k causes cannot reach 100%.",
    alt="The share of each method's top features that are true causes, against chance.",
)
page.say(controls.causes_sentence(causes))
if known[1]:
    page.say(f"About `servers`: {known[1].data.about}")

# %% [markdown]
# ## Take-aways
#
# - Before blaming drift for a difference between two random models, refit one on the same data.
# - Beating uniform random features proves little. Ask for a model-free rule and a ceiling.
# - To watch an explainer over time, use the share of the achievable and not raw fidelity.
#
# ## Limits
#
# The greedy search is a strong reference and not a proven maximum, so a share can pass 1. The comparison
# of methods uses one forest, and its intervals cover only the rows. The small samples treat rows as
# independent, which is kind to them. A few seeds give wide intervals; raise `n_seeds` to narrow them.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** Paper A's fidelity falls from 0.0349 to 0.0317, each a mean of 100 rows with a standard
# deviation of about 0.018. How many standard errors is that?

# %% tags=["solution", "hide-cell"]
error = 0.018 * (2 / 100) ** 0.5
page.say(
    f"The difference has a standard error of {error:.4f}, so it is {(0.0349 - 0.0317) / error:.1f} of them."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Run the placebo with `n_trees=20`. How large a gap can you make without any
# new data?

# %% tags=["solution", "hide-cell"]
few = placebo.split_gap(
    placebo.gaps(
        replace(experiment, n_trees=20, retrain=False), n_seeds, most_windows=1
    )
)
page.say(
    f"A new seed alone loses {pick(few, part='from a new seed')['estimate'].item():.1%} of the fidelity."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** Invent an explainer that gives every row the same ranking: the features' mean ExIFFI
# in the first window. Use `xd.controls` on 200 rows of the last window to see what tailoring an
# explanation to its row is worth.

# %% tags=["solution", "hide-cell"]
forest, periods = experiment.static, experiment.periods
one_ranking = xd.exiffi(forest, periods.windows[0].sample(2000, seed).X).mean()
X = periods.windows[-1].sample(200, seed).X
for name, importance in (
    ("One ranking for all", one_ranking),
    ("Each row's own", xd.exiffi(forest, X)),
):
    result = xd.controls(
        forest, X, importance, periods.medians, experiment.k, rng=seed
    )
    page.say(
        f"{text.plain(name)} reaches {result.loc['explanation', 'share of achievable']:.0%} of the achievable."
    )
