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
# # Which published claims hold, on which data?

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
datasets = [
    "flights",
    "servers",
    "water",
    "rain",
    "turbine",
    "pump",
    "bank",
    "bikes",
    "cards",
    "transactions",
    "ieee-cis",
]  # names, paths, or mappings of a source and its options
n_rows = 50000  # the size of a simulated table
train_share = 0.6  # the share of rows in the training period
n_windows = 4  # a number, or a calendar period such as month
n_trees = 300  # in each forest
n_seeds = 20  # sets of detectors that a result is the mean of
forests = "seeds"  # or paper, for paper A's one set
k = None  # features that an explanation names: 5, or half if that is fewer
ks = [1, 3, 5, 10, 20]  # the values of k on the response curve
sample_rows = 0  # rows to explain in each window; 0 is all
random_draws = 1  # for each row, in the random control
test_effort = "default"  # of paper A's two tests: quick, default or paper
positive_shots = []  # kinds of shot; none means all but the negatives
negative_shots = ["noise"]  # none means all but the positives
prior_shots = 4  # of each kind, in the prior set
shot_windows = 10  # windows of whole shots
shot_order = "file"  # or shuffled
decay = 0.7  # the share of the old trend that each step keeps
history = 3  # windows pooled as the recent past
n_rounds = 100  # XGBoost's boosting rounds
sliding = 0  # learn from only this many recent labelled rows; 0 is all
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import pandas as pd

from xdrift import plots, studies
from xdrift.datasets.catalog import PANEL
from xdrift.intervals import with_limits
from xdrift.publish.page import Page
from xdrift.studies import replication, rocket_league
from xdrift.studies.shots import of_shots
from xdrift.studies.stability import Settings

page = Page("11_replication", globals())
settings = page.settings(studies.judge_claims)

# %% jupyter={"source_hidden": true}
# Reads the tables
tables = page.tables(simulated=True)
shots = page.dataset("rocket-league", needed=False)


# %% [markdown]
# After this chapter you can
#
# - turn a sentence in a paper into a quantity, an interval and a verdict;
# - tell "false" from "not shown";
# - tell a claim that does not carry over to other data from one that is refuted.

# %% [markdown] tags=["lab"]
# ## The rule
#
# We break each claim into the paper's own quantities, and give each a 95% interval. Each also gets a
# **margin**, within which an effect is too small to matter. Here is the rule for a claimed rise.


# %% tags=["lab"]
def judge(low, value, high, margin):
    if -margin <= low and high <= margin:
        return "does not hold"  # too small to matter, even if it is not zero
    if low > 0 and value > margin:
        return "holds"
    if high < 0:
        return "does not hold"
    return "not enough evidence"


judge(0.02, 0.05, 0.08, margin=0.03), judge(-0.02, 0.05, 0.12, margin=0.03)

# %% [markdown]
# The study judges every claim on every dataset. We apply our rule to its transfer gaps, and compare the verdicts.

# %%
study = studies.judge_claims(tables, shots, **settings)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(study.summary)
page.store_study(study, "outcomes", "parts", "verdicts")

# %% jupyter={"source_hidden": true}
# Prepares the figures below
SIMULATED = "transactions (simulated)"
periods_of = {periods.data.title: periods for periods in tables.values()}
shown = pd.concat([study.parts, replication.pooled_correlations(study.parts)])


def show(number, caption):
    own = shown[shown["claim"] == number]
    if own.empty:
        return page.say("None of the datasets at hand can test this claim.")
    alt = f"A forest plot of claim {number} by dataset: {replication.CLAIMS[number]}."
    words = replication.words_for(number)
    statement = f"{number}: {replication.CLAIMS[number]}"
    figure = plots.claim(replication.for_reading(own), words, statement)
    page.figure(number, figure, caption, alt=alt)
    page.say(replication.sentence(study.parts, number))


def part(quantity):
    """One quantity by dataset. A dataset that is not at hand has an empty row."""
    rows = with_limits(study.parts[study.parts["quantity"] == quantity])
    names = dict.fromkeys([*PANEL, "cards", SIMULATED, *rows["dataset"]])
    return rows.set_index("dataset").reindex(list(names))


def having(verdict, rows):
    return list(rows.index[rows["verdict"] == verdict])


def decided(number):
    return study.verdicts[study.verdicts["claim"] == number].set_index("dataset")


# %%
gaps = study.parts.query("quantity == 'gap, cumulative models'")
by_hand = [judge(gap.low, gap.value, gap.high, 0.02) for gap in gaps["estimate"]]
all(gaps["verdict"] == by_hand)

# %% [markdown]
# For a claim that something does *not* rise, "holds" and "does not hold" swap places. A claim holds on a
# dataset if all its quantities do, and fails if one fails.
#
# ## All the claims
#
# Other data can test whether a claim *generalises*. It cannot refute {term}`paper A`'s figures for its own
# table, IEEE-CIS. That is of fraud, as `cards` is.
# The [datasets page](../book/reference/datasets.md) has each table's credit and caveats.

# %% jupyter={"source_hidden": true}
# Shows tables
simulated = [name for name, each in periods_of.items() if each.data.simulated]
coverage = page.on(next(iter(tables.values()))).coverage
caption = "The number of datasets with each verdict."
if 0 < len(simulated) < len(periods_of):
    caption += " Simulated ones are plotted below, and not counted."
general = study.outcomes[study.outcomes["outcome"] != replication.APART]
page.table("counts", general.replace("failed", replication.NOT_GENERAL), caption)
page.table(
    "datasets",
    study.datasets,
    f"The datasets, with forests of {n_trees} trees {coverage}. An explanation names k features. "
    "ROC-AUC is the static forest's. Only a forest that beats chance can test the claims about detection.",
    ".2f",
)
if "ieee-cis" not in periods_of:
    page.say(
        "IEEE-CIS was not used. Put it in the data folder and it joins every plot; `--profile paper` then uses "
        "paper A's own settings."
    )

# %% [markdown]
# Each claim now gets a plot, with a panel for each quantity. If the claim is about every model, window or $k$,
# we plot the one that speaks least for it. The shaded margins are ours, and the panels that we add decide nothing.
# A1, A2 and A11 describe paper A's own table, so another table is only like it or unlike it.
# An arrow marks what runs off the plot, and a point without a bar has no interval.
#
# ## Drift
#
# ### A1. Most features drift

# %% jupyter={"source_hidden": true}
# Shows a figure
show("A1", "The claim needs more than half of the features.")

# %% [markdown]
# ### A2. No concept drift is detected
#
# The paper's two tests give p-values. One that stays quiet may
# just be weak, so no table can confirm the claim. We run them on the last window that has both classes.
# The performance-drop test also rejects
# when the inputs leave the range that a classifier learnt, so read it beside the residual test.

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A2",
    "In the first panel, a point left of the dashed line at 0.05 means that one of paper A's tests rejects.",
)

# %% [markdown]
# ## Detection
#
# ### A3. Detection declines steadily, for every model

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A3",
    "Relative changes for the model that speaks least for the claim. It needs all four panels left of zero.",
)
failures = having("does not hold", decided("A3"))
page.comment(
    "Wherever the claim fails, some model's F1 clearly *rises* with time. The paper's design allows that. The model "
    "of the last window is scored on the first as well, and may do best near its own rows.",
    only_if=len(failures)
    and (part("F1, mean change per window")["low"][failures] > 0).all(),
)

# %% [markdown]
# ### A4. Window-only models detect better than the static one

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A4",
    "The paper averages over every model and window (top). A deployed model is scored only on later windows (bottom).",
)
gain = part("gain in F1")
fair = part("gain in F1 without look-ahead")
page.comment(
    "Retraining clearly raises F1 on `cards`, which is of fraud, and on `water`. There look-ahead inflates the gain "
    f"from {fair['estimate']['water']:.0%} to {gain['estimate']['water']:.0%}. On `flights`, without look-ahead, F1 "
    f"falls by {-fair['estimate']['flights']:.0%}, since one window holds only one season.",
    only_if=having("holds", gain) == having("holds", fair) == ["water", "cards"]
    and gain["estimate"]["water"] > 2 * fair["estimate"]["water"]
    and fair["high"]["flights"] < 0,
)

# %% [markdown]
# ### A11. The last window's model has the best PR-AUC in every window

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A11",
    "That model's PR-AUC relative to the best other model's, in the window that speaks least for the claim.",
)

# %% [markdown]
# ## Structure
#
# ### A5. Structure is stable but slowly diffuses

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A5",
    "The claim needs entropy to rise, and the ranking of features to correlate above 0.7 between windows.",
)

# %% [markdown]
# ### A6. The static model's explanations are the most concentrated

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A6",
    "The static model's top-k mass, less that of the most concentrated window-only model.",
)

# %% [markdown]
# ## Fidelity
#
# ### A7. ExIFFI beats random at every k

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A7",
    "ExIFFI's fidelity as a multiple of that of random features, at the k where it is lowest.",
)

# %% [markdown]
# ### A8. Fidelity declines for every model

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A8",
    "Relative change from the first window to the last. The first two panels balance the classes, as the paper does.",
)
static = part("change for the static model")
equal = part("static model, at equal extremeness")
rising = ["servers", "flights"]
page.comment(
    "Every model's fidelity declines only on `cards`, the table that is most like the paper's. The static model's "
    f"rises by {static['estimate']['servers']:.0%} on `servers`, and by {static['estimate']['flights']:.0%} on "
    "`flights`. Most of that goes between equally extreme rows: the later rows are odder, so there is more to undo.",
    only_if=having("holds", decided("A8")) == ["cards"]
    and (static["low"][rising] > 0).all()
    and (equal["estimate"][rising] < static["estimate"][rising] / 2).all(),
)

# %% [markdown]
# ### A12. Structure, detection and fidelity need separate monitoring
#
# If fidelity moved in step with one of the other two, watching that one would do. So we correlate them over
# the static model's windows. We call a correlation weak within ±0.7, where it accounts for under half of
# the variance.

# %% jupyter={"source_hidden": true}
# Shows a figure
show("A12", "The claim needs both intervals inside the shaded band.")

# %% [markdown]
# ## Transfer
#
# ### A9. Old explanations transfer in part

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A9",
    "The claim needs a gap, and old explanations that still beat random features.",
)
cumulative = part("gap, cumulative models")["estimate"]
window_only = part("gap, window-only models")
page.comment(
    "Only the simulated table, which is as wide as the paper's, comes near the paper's gap. On `water` the window-only "
    f"models' gap is {window_only['estimate']['water']:.0%}, as if old explanations were better than new ones. They "
    "are not. The old model names the features that drifted, and their old medians look anomalous to the new model. "
    "The paper's fidelity counts that move too, though it goes the wrong way.",
    only_if=window_only["high"]["water"] < -0.2
    and cumulative[SIMULATED] > 0.18
    and cumulative.drop(SIMULATED).max() < 0.14,
)

# %% [markdown]
# ### A10. The transfer gap does not widen

# %% jupyter={"source_hidden": true}
# Shows a figure
show(
    "A10",
    "The change in the gap with each window. The claim holds inside the margin, or to the left of zero.",
)

# %% [markdown]
# ## Paper B
#
# {term}`Paper B` reads its features' scores against one another, so ranks decide B1 and B2.
# [Chapter 8](08_rocket_league.ipynb#figure-ranks) plots them. Its claim B3, on jitter and F0, is about a
# simulation whose distributions we do not have, and cannot be tested.

# %% jupyter={"source_hidden": true}
# Shows a table
if shots is None:
    page.say("B1 and B2 need the Rocket League file.")
else:
    whole = of_shots(
        shots,
        positive_shots,
        negative_shots,
        prior_shots=prior_shots,
        n_windows=shot_windows,
        order=shot_order,
        seed=seed,
    )
    walk_settings = Settings(decay, history, n_rounds, sliding)
    in_whole_shots = rocket_league.standings(whole, walk_settings, seed)["stability"]
    on_schedule = study.parts.set_index("quantity")["estimate"]
    scores = pd.DataFrame(
        {
            "feature": feature,
            "paper B": figure,
            "on its schedule": on_schedule[f"stability of {feature}"],
            "in windows of whole shots": in_whole_shots[feature],
        }
        for feature, figure in rocket_league.PUBLISHED.items()
    )
    page.table(
        "paper_b",
        scores,
        "The stability scores themselves. The paper gives that of PlayerSpeed as a lower bound.",
        ".2f",
    )
    ours = with_limits(scores.assign(estimate=scores["on its schedule"]))
    excess = (ours["estimate"] - ours["paper B"]).set_axis(ours["feature"])
    page.comment(
        f"Both of B2's scores are within {excess.drop('accelerate').max():.2f} of the paper's, though little-used "
        f"columns outrank them. B1's is {excess['accelerate']:.2f} higher. Our formula and classes may not be "
        "the paper's, so neither claim has failed.",
        only_if=having("does not hold", decided("B2"))
        and excess.drop("accelerate").between(0, 0.1).all()
        and excess["accelerate"] > 0.2,
    )

# %% [markdown]
# ## Take-aways
#
# - A claim that holds on one dataset may be a fact about that dataset.
# - "Not enough evidence" is not "does not hold". Report it as a third verdict.
# - None of these claims quite asks whether explanations survive drift, since a new seed alone opens a transfer
#   gap. [Chapter 14](14_when.ipynb) asks that, on the same datasets.
#
# ## Limits
#
# The verdicts are not corrected for the number of claims, so a few may be luck. Those on transfer can change
# with $k$. The datasets were not drawn at random from anything. The real ones have far fewer features than
# IEEE-CIS, and some have only a handful of incidents in a window.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **11.1. By hand.** A paper claims a gain, and the margin is 0.01. Set `answer_11_1` to a list of the verdicts on the
# intervals (0.002, 0.008), (0.002, 0.08) and (−0.004, 0.08). Each has its estimate in the middle.

# %% [markdown] tags=["hint"]
# Look at the margin first, and only then at zero.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The first gain is real, but too small to matter.
answer_11_1 = ["does not hold", "holds", "not enough evidence"]


# %% [markdown] tags=["exercise"]
# **11.2. Write code.** Now the claim is that there is *no* gain. Set `answer_11_2` to the three verdicts on that.

# %% [markdown] tags=["hint"]
# Call `judge`, and swap two of its three answers.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
swapped = {"holds": "does not hold", "does not hold": "holds"}
intervals = [(0.002, 0.008), (0.002, 0.08), (-0.004, 0.08)]
on_a_gain = [judge(low, (low + high) / 2, high, 0.01) for low, high in intervals]
answer_11_2 = [swapped.get(verdict, verdict) for verdict in on_a_gain]

# %% [markdown] tags=["exercise"]
# **11.3. Count the luck.** A claimed rise is really zero on all of eight datasets, and the margin is zero. Set
# `answer_11_3` to the chance that it still holds on at least one.

# %% [markdown] tags=["hint"]
# A 95% interval lies wholly *above* the truth one time in forty.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# So a claim that holds on one dataset of eight has not shown much.
answer_11_3 = 1 - 0.975**8
