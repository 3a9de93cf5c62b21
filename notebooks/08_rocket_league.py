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
# # Do the scores hold up on real sequences?

# %% tags=["imports", "hide-cell"]
import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import published, rocket_league, stability
from xdrift.studies.grid import pick
from xdrift.studies.record import of_shots

# %% tags=["parameters", "hide-cell"]
positive_shots = []  # kinds of shot; none means all but the negatives
negative_shots = ["noise"]
prior_shots = 4  # of each kind
shot_windows = 10
shot_order = "file"  # or "shuffled"
decay = 0.7
history = 3  # windows pooled as the recent past
n_rounds = 100  # XGBoost's boosting rounds
sliding = 0  # learn from only this many recent rows; 0 is all of them
n_reruns = 39  # for the no-drift band
seed = 42
strict = False  # fail if a dataset is missing

# %% tags=["hide-input"]
page = Page("08_rocket_league", globals())
shots = page.dataset("rocket-league")

# %% tags=["remove-input"]
record = of_shots(
    shots, positive_shots, negative_shots, prior_shots, shot_windows, shot_order, seed
)
settings = stability.Settings(decay, history, n_rounds, sliding)
page.say(
    rocket_league.answer(
        record, settings, rocket_league.choices(shots, settings, prior_shots, seed)
    )
)

# %% [markdown]
# After this chapter you can
#
# - run the stability study on data that comes in sequences;
# - find out whether a result rests on choices that its authors did not report.
#
# ## The data, and what the paper leaves open
#
# Paper B's second dataset is the Rocket League Skillshots file {cite:p}`mathonat2020`.

# %% tags=["remove-input"]
kinds = (
    shots.groups.groupby("kind")["sequence"]
    .agg(shots="nunique", frames="size")
    .reset_index()
)
page.say(shots.about)
page.table(kinds, "What the file holds.")
page.say(
    "Paper B gives neither its two classes nor its windows, so these are ours. The positives are "
    f"{text.listed(positive_shots) if positive_shots else 'all shots but the negatives'}, and the negatives are "
    f"{text.listed(negative_shots) if negative_shots else 'all the rest'}. The prior set is the first "
    f"{prior_shots} shots of each kind, and the rest make {shot_windows} windows in {shot_order} order."
)

# %% [markdown]
# A shot is never split. Its frames are nearly copies of one another, so a model that had seen half of a
# shot would seem to predict the rest. The `Time` column restarts with each shot and is no feature.
#
# ## The three features that the paper discusses
#
# The walk forward is that of [chapter 7](07_stability.ipynb). {term}`Paper B` describes
# `BallAcceleration` as settling down, `accelerate` as swinging between signs, and `PlayerSpeed` as steady
# despite drift.

# %%
walk = stability.walk(record, settings)
course = stability.over_time(walk, settings)

# %% tags=["remove-input"]
page.store("over_time", course)
page.store("performance", walk.performance.reset_index())
shown = course[course["feature"].isin(rocket_league.DISCUSSED)].replace(
    {
        "measure": {
            "weighted": "running stability, weighted",
            "unweighted": "running stability, unweighted",
        }
    }
)
page.figure(
    plots.lines(
        shown, "window", "log-odds, or score", hue="feature", panel="measure"
    ),
    "A low score needs large swings in mean SHAP, and a feature can only swing as far as the model uses it.",
    alt="Mean SHAP, mean absolute SHAP and running stability by window for three features.",
)
page.figure(
    plots.performance(walk.performance),
    "The weights. The file is clumped by class, so a window may hold only one.",
    alt="The model's performance in each window, marked by the measure used.",
)
page.table(
    rocket_league.beside_paper(record, settings),
    f"Beside the paper. Ranks are among {len(record.features)} features; intervals cover which shots were explained.",
)

# %% [markdown]
# ## All the features
#
# Speeds run to six figures and buttons are 0 or 1, so units decide most of the order from left to right
# in the paper's diagnosis.

# %%
diagnosis = stability.diagnosis(stability.scores(record, walk, settings))
banded = stability.against_band(record, settings, n_reruns, seed)

# %% tags=["remove-input"]
page.store("scores", diagnosis)
page.store("band", banded.table)
page.figure(
    plots.diagnosis(diagnosis, rocket_league.DISCUSSED),
    "Paper B's diagnosis, with its three features marked among the others.",
    alt="Stability against the rank of drift for each feature, divided into four named quadrants.",
)
page.figure(
    plots.bands(banded.table, most=len(record.features)),
    "The scaled scores against reruns with whole shots in shuffled order, the most used features first.",
    alt="Scaled stability and scaled drift of each feature against its no-drift band.",
)
page.say(
    f"{stability.band_sentence(banded)} Since the file's order is not time, leaving the band here means that like "
    "shots are stored together."
)
long_run = stability.long_run(walk)
page.store("long_run", long_run)
page.table(long_run, "Long-run summaries of mean SHAP.", ".2f", most=6)

# %% [markdown]
# ## How much do our choices matter?
#
# One run cannot contradict a paper whose settings we had to guess. So we repeat the study for four pairs
# of classes, 10 or 25 windows, and file or shuffled order.

# %%
choices = rocket_league.choices(shots, settings, prior_shots, seed)
lowest = choices.groupby("feature")["stability"].min().sort_values()

# %% tags=["remove-input"]
page.store("choices", choices)
shown = choices[choices["feature"].isin([*rocket_league.DISCUSSED, lowest.index[0]])]
said = published.value("stability_accelerate")
page.figure(
    plots.dots(
        shown.assign(
            estimate=shown["stability"],
            choice=shown["windows"].astype(str) + " windows, " + shown["order"],
        ),
        "choice",
        "stability",
        hue="feature",
        panel="classes",
        reference=said,
    ),
    "The paper's three features, and the one that falls lowest. The dashed line is the paper's score for accelerate.",
    alt="Stability of four features under sixteen combinations of classes, windows and order.",
)
page.say(
    f"The features that reach {said} or less under some choice: {text.names(lowest[lowest <= said].index)}."
)

# %% [markdown]
# ## Take-aways
#
# - Keep whole sequences on one side of every cut.
# - The classes, the windows and the order are part of a stability result. Report them.
# - A reproduction that fails under every setting tried is a finding, though a narrower one than a
#   refutation.
#
# ## Limits
#
# The paper may have used a choice outside our sixteen, other XGBoost settings, or SHAP values in other
# units. Nothing here measures drift in time, as the file has no time to measure.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A feature's mean SHAP is $a$ in one window and $-a$ in the next. At a decay of 0.7 and
# without weights, how large must $a$ be for a score of 0.69?

# %% tags=["solution", "hide-cell"]
needed = (1 - 0.69) / 1.4
page.say(
    "The trend moves to $0.4a$, so the charge is $(1.4a)^2 / 1.4a = 1.4a$ and "
    f"$a = {needed:.2f}$, which scores {xd.stability_score([needed, -needed]).item():.2f}. Here the mean SHAP of "
    f"`accelerate` is never larger in size than {walk.mean['accelerate'].abs().max():.2f}."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Use `shot_order="shuffled"`. What happens to the model's mean performance,
# and to the number of windows with one class?

# %% tags=["solution", "hide-cell"]
mixed = of_shots(
    shots, positive_shots, negative_shots, prior_shots, shot_windows, "shuffled", seed
)
for name, each in (
    ("As run above", walk),
    ("Shuffled", stability.walk(mixed, settings)),
):
    alone = (each.performance["measure"] != "ROC-AUC").sum()
    page.say(
        f"{name}: mean performance {each.weights.mean():.2f}, with one class in {alone} of the windows."
    )

# %% [markdown] tags=["exercise"]
# **3. Write code.** Using `choices`, find the range of the stability rank of `accelerate` over all
# sixteen runs.

# %% tags=["solution", "hide-cell"]
ranked = choices.assign(
    rank=choices.groupby(["classes", "windows", "order"])["stability"].rank(
        ascending=False
    )
)
ranks = pick(ranked, feature="accelerate")["rank"]
page.say(
    f"With 1 as the most stable of {len(record.features)}, it ranks from {ranks.min():.0f} to {ranks.max():.0f}."
)
