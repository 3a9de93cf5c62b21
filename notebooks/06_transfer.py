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
import numpy as np
import pandas as pd

import xdrift as xd
from xdrift import plots, studies
from xdrift.publish.page import Page
from xdrift.studies import claims, fidelity, replication, transfer

# %% tags=["parameters", "hide-cell"]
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
train_share = 0.6
n_windows = 4  # a number, or a calendar period such as "month"
seed = 42
strict = False  # fail if a dataset is missing
detector = "isolation-forest"  # a built-in name, or FILE.py:FUNCTION
explainer = "auto"  # the detector's own; or a built-in name, or FILE.py:FUNCTION
n_trees = 300
n_seeds = 20  # sets of detectors that a result is the mean of
forests = "seeds"  # or "paper", for paper A's one set
k = None  # features that an explanation names; 5, or half of them if that is fewer
sample_rows = 0  # rows to explain in each window; 0 is all of them
random_draws = 1  # for each row, in the random control
export_dir = None  # a folder for its figures and tables
boosted_rows = None  # unused here; a profile may set it
boosted_samples = None  # unused here; a profile may set it
control_rows = None  # unused here; a profile may set it
datasets = None  # unused here; a profile may set it
ks = None  # unused here; a profile may set it
n_origins = None  # unused here; a profile may set it
n_reruns = None  # unused here; a profile may set it
n_rounds = None  # unused here; a profile may set it
n_runs = None  # unused here; a profile may set it
n_shuffles = None  # unused here; a profile may set it
planned_runs = None  # unused here; a profile may set it
scenario_rows = None  # unused here; a profile may set it
test_effort = None  # unused here; a profile may set it
tree_counts = None  # unused here; a profile may set it
window_counts = None  # unused here; a profile may set it

# %% tags=["hide-input", "lab"]
page = Page("06_transfer", globals())
experiment = page.experiment()

# %% tags=["remove-input", "lab"]
periods = experiment.periods
k = experiment.k

# %% tags=["remove-input"]
page.answer(
    transfer.finding(experiment),
    transfer.finding(experiment, "window only"),
    transfer.widening_finding(experiment),
)
on_flights = (dataset, train_share, n_windows, drop) == ("flights", 0.6, 4, [])
on_flights = on_flights and experiment.is_papers_method

# %% [markdown]
# Such a loss is not yet evidence of drift. Two forests fitted on the very same rows show one too. After this
# chapter you can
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

# %% tags=["remove-input"]
if experiment.score_unit:
    page.say(fidelity.unit_note(experiment))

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

# %% tags=["remove-input"]
page.store("transfer", study.transfer)
page.store("stretches", study.stretches)
page.figure(
    plots.lines(
        cumulative.query("measure != 'ratio'"),
        "window",
        f"fidelity at k = {k}",
        hue="measure",
    ),
    "Fidelity under the cumulative models. Old explanations are useful as far as they lie above random features, "
    "and stale as far as they lie below the baseline.",
    alt="Baseline, transferred and random fidelity by window under the cumulative models.",
    name="fidelity",
)
if on_flights:
    gap = transfer.finding(experiment).estimate
    page.comment(
        f"The old explanations lose just {gap.value:.0%} of the fidelity. Yet our two forests named the same {k} "
        f"features for only {(in_common == k).mean():.0%} of flights. For "
        f"{in_common.between(k - 2, k - 1).mean():.0%} they differed in one or two, and such a swap costs little.",
        only_if=(in_common == k).mean() < 0.5 < in_common.between(k - 2, k - 1).mean()
        and gap.high < 0.1
        and ratio > 0.9,
    )

# %% [markdown]
# A cumulative model shares the static model's training rows, which muffles any drift. So we add a harder case
# to {term}`paper A`'s: the {term}`window-only model`, which shares none.

# %% tags=["remove-input"]
both_ratios = study.transfer.query("measure == 'ratio'")
page.figure(
    plots.lines(
        both_ratios,
        "window",
        "transferred / baseline",
        panel="model",
        hue="model",
        reference=1,
        sharey=True,
        paper_seed=experiment.replicates > 1,
    ),
    f"The ratio {experiment.coverage}. At the dashed line, nothing is lost.",
    alt="The transfer ratio by window for the cumulative and the window-only models, with intervals.",
    name="transfer",
)
if on_flights and experiment.replicates > 1:
    by_seeds = transfer.growth(transfer.table(experiment)).interval()
    one_seed = transfer.growth(transfer.table(experiment.paper)).interval()
    window_only = transfer.growth(
        transfer.table(experiment), "window only"
    ).interval()
    page.comment(
        f"On the left the ratio stays level: over the seeds, the gap changes by {by_seeds:+.1%} with each window. "
        f"One seed could mislead you about that. The crosses alone have the gap widening by {one_seed:+.1%}, and "
        f"their interval ignores the luck of the seed. On the right the gap does grow, by {window_only:+.1%} with "
        "each window.",
        only_if=by_seeds.is_negligible(0.01)
        and one_seed.low > 0
        and window_only.low > 0,
    )
    summer = experiment.fit(tuple(periods.edges[1:3]))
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

# %% tags=["remove-input"]
page.table(
    replication.beside_paper(claims.transfer_parts(experiment)),
    "A9: old explanations transfer in part. A10: the gap does not widen.",
    name="beside_paper",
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

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** Two rows have baseline fidelities of 0.10 and 0.002. Their transferred fidelities are 0.08 and
# 0.006. Set `answer_1` to the transfer ratio. Why not average the two rows' own ratios?

# %% [markdown] tags=["hint"]
# Take each mean first, and divide afterwards.

# %% tags=["solution", "hide-cell"]
# The rows' own ratios average 1.9, thanks to a row whose score barely moved.
answer_1 = np.mean([0.08, 0.006]) / np.mean([0.10, 0.002])

# %% tags=["check"]
page.check(answer_1, lambda answer: np.isclose(answer, 0.843, atol=0.005))

# %% [markdown] tags=["exercise"]
# **2. Write code.** Turn the question round. How much fidelity do the *new* model's explanations keep under the
# old model? Set `answer_2` to that ratio.

# %% [markdown] tags=["hint"]
# The old model now keeps score, and its own choice is the baseline.

# %% tags=["solution", "hide-cell"]
answer_2 = mean_fidelity(old, new_top) / mean_fidelity(old, old_top)
pd.Series({"old to new": ratio, "new to old": answer_2})

# %% tags=["check"]
page.check(
    answer_2,
    lambda answer: np.isclose(
        answer * mean_fidelity(old, old_top), mean_fidelity(old, new_top), rtol=0.002
    ),
)

# %% [markdown] tags=["exercise"]
# **3. Take the drift away.** Fit a model on the *training period* again, with `seed + 2`. Set `answer_3` to that
# model, and find the ratio of the old explanations under it. How much of the real retrain's gap is left?

# %% [markdown] tags=["hint"]
# Use `fit`, `top_of` and `mean_fidelity`, with your model as the judge.

# %% tags=["solution", "hide-cell"]
# Nothing drifted between these two models, so their gap is the luck of the seed.
answer_3 = fit(periods.train.X, seed + 2)
same_rows = mean_fidelity(answer_3, old_top) / mean_fidelity(
    answer_3, top_of(answer_3)
)
1 - pd.Series({"real retrain": ratio, "same rows": same_rows}, name="gap")

# %% tags=["check"]
page.check(
    answer_3,
    lambda answer: np.allclose(
        answer.score(X), fit(periods.train.X, seed + 2).score(X)
    ),
)
