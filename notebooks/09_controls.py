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
# # Is it drift, or chance?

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
k = None  # features that an explanation names: 5, or half if that is fewer
n_shuffles = 39  # shuffled histories of a forest
tree_counts = [100, 300, 1200]  # the sizes of forest to try
control_rows = 500  # rows a window for the slow explainers
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.explain.excess import MARGIN, OUTCOME_WORDS
from xdrift.explain.history import FEWEST_ROWS
from xdrift.explain.transfer import GAP_MARGIN, GAP_WORDS
from xdrift.publish.page import Page
from xdrift.studies import placebo, published, shuffles, stability
from xdrift.studies.controls import baselines, causes, small_samples
from xdrift.studies.tables import pick, values_of

page = Page("09_controls", globals())
periods = page.periods()
setup = page.setup
settings = page.settings(studies.run_controls)


# %% [markdown]
# After this chapter you can
#
# - take a retrain apart into its seed, its sample and the world;
# - choose a number of trees that makes explanations repeatable;
# - hold an explainer to baselines that are hard to beat.

# %% [markdown] tags=["lab"]
# ## How far did an explanation move?
#
# An old model gives a row's two features the importance 3 and 1, and a new one 5 and 5.
# As shares, that is 0.75 and 0.25 against 0.5 and 0.5. A quarter of the importance has
# gone from the first feature to the second, so the **moved share** is 0.25. For $n$ rows,
# scale each model's importance so that a row's total absolute value averages 1. Then
#
# $$\text{moved share} = \frac{1}{n}\sum_{\text{rows}}\ \frac12 \sum_{\text{features}}
# \left|\text{old} - \text{new}\right|.$$
#
# It is 0 for equal explanations and 1 for reversed ones.


# %% tags=["lab"]
def moved_share(old, new):
    old = old / old.abs().sum(axis="columns").mean()
    new = new / new.abs().sum(axis="columns").mean()
    return (old - new).abs().sum(axis="columns").mean() / 2


moved_share(pd.DataFrame([[3, 1]]), pd.DataFrame([[5, 5]]))

# %% [markdown] tags=["lab"]
# ## A shuffled history, in the open
#
# Take at most 15,000 rows from the training period and the last window. An old Isolation
# Forest learns from the first, and a new one from the second. Both explain the window with
# ExIFFI.

# %% tags=["lab"]
step = (len(periods.train.X) + len(periods.windows[-1].X)) // 15_000 + 1
before = periods.train.X[::step]
after = periods.windows[-1].X[::step]
rng = np.random.default_rng(seed)


def retrain_moves(old_rows, new_rows, explained, n_trees, rng):
    old_forest = xd.grow_forest(old_rows, n_trees, rng)
    new_forest = xd.grow_forest(new_rows, n_trees, rng)
    return moved_share(
        xd.exiffi(old_forest, explained), xd.exiffi(new_forest, explained)
    )


real = retrain_moves(before, after, after, n_trees, rng)
real

# %% [markdown] tags=["lab"]
# It is tempting to call that drift. But the retrain changed three things: the **seed**,
# the **sample** of rows, and perhaps the **world**. A {term}`placebo` changes only the
# seed. It fits the same rows again.

# %% tags=["lab"]
retrain_moves(before, before, after, n_trees, rng)


# %% [markdown] tags=["lab"]
# To change the sample as well, but not the world, shuffle time away. Rows resemble their
# neighbours, so we move whole blocks {cite:p}`kunsch1989`, each a fifth of a window long.
# Then we do everything again on the same *positions*.
# If nothing drifted, the real history is just one more shuffle, and it beats 19
# others one time in 20.


# %% tags=["lab"]
def shuffled_history(before, after, block_rows, n_trees, rng):
    rows = pd.concat([before, after], ignore_index=True)
    blocks = np.split(rows.index, range(block_rows, len(rows), block_rows))
    order = np.concatenate([blocks[i] for i in rng.permutation(len(blocks))])
    first = rows.iloc[order[: len(before)]]
    last = rows.iloc[order[len(before) :]]
    return retrain_moves(first, last, last, n_trees, rng)


block_rows = max(len(after) // 5, 1)
null = pd.Series(
    shuffled_history(before, after, block_rows, n_trees, rng) for _ in range(19)
)
p_value = (1 + (null >= real).sum()) / (1 + len(null))
pd.Series({"real": real, "shuffled": null.mean(), "p-value": p_value})

# %% [markdown] tags=["lab"]
# `xd.check_retraining` runs both controls on any pair of models. It draws other seeds and shuffles.

# %% jupyter={"source_hidden": true} tags=["lab"]
# Passes over the next step where it does not apply
if len(after) < FEWEST_ROWS:
    page.skip(
        f"It needs {FEWEST_ROWS} rows of the window, and we have {len(after)}.",
        "after",
    )

# %% tags=["lab"]
old_forest = xd.grow_forest(before, n_trees, rng)
new_forest = xd.grow_forest(after, n_trees, rng)
check = xd.check_retraining(
    old_forest, new_forest, after, train=before, new_train=after, k=k, rng=seed
)
print(check.history.sentence())

# %% [markdown]
# ## The seed
#
# The study does this for two kinds of new model. The {term}`cumulative model` learns from
# every row up to a window's end, and the window-only model from the window alone. It starts
# with the placebo, and measures the {term}`transfer` gap: how much less faithful the old
# explanations are to a new model than its own.

# %%
study = studies.run_controls(periods, **settings)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.findings[:2])
page.store_study(
    study,
    "gap",
    "history",
    "gap_by_trees",
    "repeatability",
    "comparison",
    "exhaustive",
)

# %% jupyter={"source_hidden": true}
# Shows a figure
if setup.learner.uses_seed:
    page.figure(
        "seeds",
        plots.explorables.draws(
            study.gap_by_seed, "transfer gap", GAP_WORDS, GAP_MARGIN
        ),
        "The transfer gap that each seed would have reported alone, with an interval that covers only its rows. "
        "The placebo saw no new row, so its gap is not drift.",
        alt="The transfer gap for each seed under the placebo, the cumulative models and the window-only models.",
    )
page.say(study.findings[2])
part = study.gap.set_index(["model", "part"])["estimate"]
page.comment(
    "A placebo has a gap because each forest's explanations fit its own random cuts. That is most of the "
    "cumulative models' gap, since most of their rows are the old model's. The window-only models lose more than "
    "the placebo. That is not the seed, but it may still be the sample.",
    only_if=part["cumulative", placebo.SEED].value
    > part["cumulative", placebo.REST].value
    and len(periods.train) > len(periods.rows) / 2
    and part["window only", placebo.REST].interval().low > 0,
)

# %% [markdown]
# ## The sample, and the world
#
# The shuffled history is one test, on the last window. Its finding is the **excess**: the real
# moved share, averaged over five seeds, less the shuffles' mean. Its interval covers the spread
# of both, and is above zero only if the p-value is at most 0.05. With such an interval and an excess above
# 1%, the explanations have changed. If the features behind it were already {term}`wandering` during training, we
# add that they may swing back, as [chapter 14](14_when.ipynb) explains.

# %% jupyter={"source_hidden": true}
# Shows a figure
tested = {model: each for model, each in study.histories.items() if not each.reason}
if tested:
    page.figure(
        "shuffles",
        plots.explorables.draws(
            shuffles.each_history(tested),
            "excess of moved share",
            OUTCOME_WORDS,
            MARGIN,
        ),
        "Every history, judged against the others as if it were the real one. Drift would lift the ringed point "
        "above its crowd. A shuffle that is marked as changed is a false alarm.",
        alt="The excess moved share of the real history and of each shuffle, for both kinds of new model.",
    )
for model, history in study.histories.items():
    if history.reason or history.outcome == "wandering":
        page.say(shuffles.change_finding(history, model).sentence)

# %% [markdown] tags=["full-book"]
# Here are both controls on two
# **simulated** tables. In one nothing changes. In the other, two of eight features rise by one
# standard deviation for the last fifth of the rows.

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a figure
planted = {
    name: page.on(xd.split(xd.simulate(scenario, n_rows=6000, rng=seed)))
    for name, scenario in {"no drift": "none", "sudden shift": "sudden"}.items()
}
tried = placebo.both_controls(planted, n_shuffles=19)
page.store("simulated_controls", tried, simulated=True)
page.figure(
    "planted",
    plots.dots(
        tried,
        "scenario",
        "excess over the control",
        hue="model",
        panel="control",
        percent=True,
    ),
    "Simulated data, last window. Each control's excess on a table with no drift and on one with a planted shift.",
    alt="The gap beyond the seed and the moved share beyond the shuffles, with and without a planted shift.",
    simulated=True,
)
if setup.is_papers_method:
    shift = pick(tried, scenario="sudden shift", model="cumulative").set_index(
        "control"
    )["estimate"]
    page.comment(
        "Under the cumulative model the transfer gap misses the shift, and the moved share finds it. The gap asks "
        "only which features lead, while the moved share also counts how much weight each gets. That is why the "
        "shuffled history decides on the moved share.",
        only_if=shift[placebo.BY_SEED].judge(1, GAP_MARGIN) == "no"
        and shift[placebo.BY_SHUFFLES].judge(1, MARGIN) == "yes"
        and all(
            each.low <= 0 for each in pick(tried, scenario="no drift")["estimate"]
        ),
    )

# %% [markdown]
# ## How many trees?
#
# A forest's importance is a mean over independent trees, so what a new seed moves falls with
# the square root of their number. If two seeds differ by $m$ at $T$ trees, a moved share of
# 5% takes $T\,(m / 0.05)^2$ trees.

# %% jupyter={"source_hidden": true}
# Passes over the next step where it does not apply
repeats = study.repeatability
if repeats is None:
    page.skip(
        "This step needs one of the built-in forests and some `tree_counts`, so it does not apply.",
        "repeats",
    )

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "trees",
    plots.lines(
        repeats.astype({"trees": str}),
        "trees",
        "between two seeds",
        panel="measure",
        reference=0,
        percent=True,
    ),
    "How far two forests on the same rows disagree about the last window. By the rule, a moved share of 5% takes "
    f"{placebo.trees_needed(repeats):,.0f} trees.",
    alt="The moved share and the share of rows whose leading feature changes, against the number of trees.",
)
other_lead = pick(repeats, measure="leading feature changes").iloc[-1]
page.say(
    f"At {other_lead['trees']:,} trees, a new seed changes the leading feature of "
    f"{other_lead['estimate'].value:.0%} of the rows. Measure that before you report a single winner."
)

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Shows a table
wide = page.on(page.other("transactions"))
if setup.is_papers_method and tree_counts:
    wide_gap = placebo.split_gap(placebo.gaps(wide, tree_counts, most_windows=1))
    page.store("simulated_gap_by_trees", wide_gap, simulated=True)
    paper_gaps = 1 - published.by_window("transfer_ratio", "cumulative")
    page.say(
        f"**Beside the paper.** {{term}}`Paper A` reads a transfer gap of {published.range_of(paper_gaps, '.0%')}, at "
        "300 trees, as the cost of drift. Its table has 376 features, so each is cut only a few times in a forest, "
        "and luck counts for more. Only a run on that table can settle it."
    )
    page.table(
        "wide",
        wide_gap.pivot(
            index="trees", columns="part", values="estimate"
        ).reset_index(),
        "A table of that shape, with drift planted in it: the cumulative model's transfer gap.",
        ".1%",
        simulated=True,
    )
    luck = values_of(pick(wide_gap, part=placebo.SEED).set_index("trees"))
    page.comment(
        "At 300 trees a new seed alone opens nearly as large a gap as the paper's, and more trees close over half of "
        "it. That part was never drift.",
        only_if=0.75 * paper_gaps.min() < luck.get(300, 0) < paper_gaps.max()
        and luck.iloc[-1] < luck.get(300, 0) / 2,
    )

# %% [markdown]
# ## Fair baselines
#
# Replacing a value that already sits at its median does nothing, which flatters any explainer
# against random features. A {term}`fair baseline` picks at random among the features that are
# *off* their median, or picks those *farthest* from it, without ever seeing the model. The
# explainer's *bottom* $k$ gives the low end.
#
# For a ceiling, a greedy search keeps the replacement that makes a row most normal, $k$ times
# over. An explainer's **share of the achievable** is its mean move toward normal over the
# search's. `xd.controls` gives all of these for one model.

# %%
static = xd.fit_detector(before, detector, explainer, n_trees=n_trees, seed=seed)
rows = periods.windows[-1].X.tail(200)
relative = static.score(rows).max() < 0  # never divide by a score near zero
ranks = static.explain(rows).rank(axis="columns")  # the highest is most to blame
xd.controls(
    static.model, rows, ranks, periods.medians, k, relative=relative, rng=seed
)

# %% [markdown]
# The study averages over windows and seeds, and adds the
# other explainers that apply, such as {term}`occlusion`.

# %% jupyter={"source_hidden": true}
# Shows a figure
by_median = pick(study.baselines, replacement="median")
page.figure(
    "baselines",
    plots.dots(
        by_median.query("measure != 'signed change'"),
        "method",
        "mean over the windows",
        panel="measure",
    ),
    f"Explainers, and baselines in grey, {setup.coverage}. A negative share means that a method makes rows more "
    "anomalous.",
    alt="Fidelity and share of the achievable for the explainers, four baselines and the greedy search.",
)
page.say(study.findings[3])
if setup.is_papers_method:
    reached = values_of(
        pick(by_median, measure="share of achievable").set_index("method")
    )
    page.comment(
        f"ExIFFI reaches {reached['ExIFFI']:.0%} of the achievable, and random features "
        f"{reached['uniform random']:.0%}. That looks like a triumph until the rule without a model reaches "
        f"{reached['farthest from median']:.0%}. An Isolation Forest cuts one feature at a time, so it isolates a "
        "flight mostly by its extreme values, and those can be read off the row.",
        only_if=reached["farthest from median"] > reached["ExIFFI"] - 0.03
        and reached["ExIFFI"] > 2 * reached["uniform random"],
    )

# %% [markdown]
# ## Further checks, in brief

# %% jupyter={"source_hidden": true}
# Comments on the result
greedy = pick(
    study.exhaustive, method="greedy search", measure=baselines.OF_THE_BEST
).iloc[0]
if greedy["k"] > 1:
    page.say(
        f"**Is the search a fair ceiling?** On a sample of the last window we tried every set of {greedy['k']} "
        f"features. The greedy search gets {greedy['estimate']:.0%} of the best gain."
    )
signed = values_of(
    pick(study.baselines, measure="signed change").set_index(
        ["method", "replacement"]
    )
)
own = study.comparison["method"].iloc[0]
page.say(
    f"**Does the replacement matter?** Replacing the features named by {text.plain(own)} moves a row toward normal "
    f"by {signed[own, 'median']:.1%} with medians, {signed[own, 'mean']:.1%} with means, and "
    f"{signed[own, 'sampled']:.1%} with values from a random training row."
)
if setup.is_papers_method:
    banded = stability.of_exiffi(setup)
    page.store("exiffi_stability", banded.table)
    page.say(
        "**Is ExIFFI stable by paper B's score?** We gave its mean over short windows a {term}`no-drift band`. "
        f"{stability.band_sentence(banded)}"
    )
page.store("small_samples", small_samples.paper_samples(), simulated=True)
page.say(f"**What can 100 rows show?** {small_samples.sentence()}")

# %% jupyter={"source_hidden": true} tags=["full-book"]
# Comments on the result
servers = page.other("servers")
with_causes = [wide, page.on(servers)] if servers else [wide]
named = pd.concat(causes.true_causes(each) for each in with_causes)
page.store("true_causes", named.assign(simulated=named["dataset"] == "transactions"))
page.say(
    "**Is a faithful explanation right?** The **simulated** `transactions` and the real `servers` "
    f"{{cite:p}}`su2019,li2021` record which features caused each incident. {causes.sentence(named)}"
)

# %% [markdown]
# ## Take-aways
#
# - Two forests disagree even on the same rows. Before you blame drift, shuffle history.
# - Say which new model you mean. A cumulative one shares most of its rows with the old one.
# - Grow two forests, measure their moved share, and let that choose the number of trees.
# - Beating random features proves little. Ask for a rule without a model, and a ceiling.
#
# ## Limits
#
# The shuffled history asks whether the last window differs by more than stretches of the table
# differ anyway. Where those differ widely it finds only large changes, so a quiet test is no
# proof that nothing changed. The [calibration page](../book/reference/calibration.md) gives its
# false alarms and its power.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **9.1. By hand.** An old model gives a row's three features the signed importance 2, −1 and 1,
# and a new one 4, 2 and 2. Set `answer_9_1` to the moved share. Did the ranking by size change?

# %% [markdown] tags=["hint"]
# Divide each row by the sum of its absolute values, and keep the signs.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The ranking is the same, but the second feature, a quarter of the whole, has reversed.
answer_9_1 = moved_share(pd.DataFrame([[2, -1, 1]]), pd.DataFrame([[4, 2, 2]]))

# %% [markdown] tags=["exercise"]
# **9.2. Change a parameter.** Shuffle single rows in place of blocks, five times, and set
# `answer_9_2` to their mean moved share. Would the real history still look like chance?

# %% [markdown] tags=["hint"]
# Call `shuffled_history` with a `block_rows` of 1, and compare with `null.mean()` and `real`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Single rows make any two stretches alike, so a table with a memory looks as if it drifts.
answer_9_2 = np.mean(
    [shuffled_history(before, after, 1, n_trees, rng) for _ in range(5)]
)
pd.Series({"real": real, "blocks": null.mean(), "single rows": answer_9_2})

# %% [markdown] tags=["exercise"]
# **9.3. Write code.** Measure the placebo's moved share with 100 trees. Set `answer_9_3` to the number
# of trees that should halve it, and try that many.

# %% [markdown] tags=["hint"]
# What a new seed moves falls with the square root of the number of trees.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_9_3 = 400  # half the noise takes four times the trees
pd.Series(
    {
        count: retrain_moves(before, before, after, count, rng)
        for count in (100, answer_9_3)
    }
)
