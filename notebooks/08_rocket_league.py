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
# # Does paper B's result hold on its real data?

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
positive_shots = []  # kinds of shot; none means all but the negatives
negative_shots = ["noise"]  # none means all but the positives
prior_shots = 4  # of each kind, in the prior set
shot_windows = 10  # windows of whole shots
shot_order = "file"  # or shuffled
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
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.publish.page import Page
from xdrift.studies import published, score_bands
from xdrift.studies.replication import LIKENESS
from xdrift.studies.rocket_league import PUBLISHED, STATEMENTS
from xdrift.studies.tables import values_of

page = Page("08_rocket_league", globals())
shots = page.dataset("rocket-league")
settings = page.settings(studies.replay_rocket_league)

# %% [markdown]
# After this chapter you can
#
# - run a paper's schedule of training and testing, and check that it does not leak;
# - judge a claim about ranks, with an interval;
# - find out whether a result rests on a choice that you had to guess.

# %% [markdown] tags=["lab"]
# ## The data, and the paper's schedule
#
# {term}`Paper B`'s real dataset is the Rocket League Skillshots file {cite:p}`mathonat2020`.

# %% jupyter={"source_hidden": true} tags=["lab"]
# Comments on the result
page.say(shots.about)

# %% tags=["lab"]
shots.groups.groupby("kind")["sequence"].agg(shots="nunique", frames="size")

# %% [markdown] tags=["lab"]
# The paper divides these frames as it divides the days of [its simulation](07_stability.ipynb). First come 180
# prior rows, and then **cycles** of 73. Only the last 9 rows of a cycle are ever learnt from. So the model of
# the third cycle has seen $180 + 2 \times 9 = 198$ rows.
#
# ## One cycle in the open
#
# Our copy of the paper does not show its two classes. By default we set every skill shot against noise.

# %% tags=["lab"]
kind = shots.groups["kind"]
positives = positive_shots or set(kind) - set(negative_shots)
negatives = negative_shots or set(kind) - set(positives)
used = kind.isin([*positives, *negatives])
X = shots.X[used]
y = kind[used].isin(positives)

# %% [markdown] tags=["lab"]
# We pick the rows that the last whole cycle may learn from, fit XGBoost, and average the cycle's SHAP values.

# %% tags=["lab"]
row = np.arange(len(X)) - 180  # the prior set is below zero
cycle = row // 73 + 1
last = (len(X) - 180) // 73
has_label = (row < 0) | (row % 73 >= 64)
learnt = np.flatnonzero(has_label & (cycle < last))
learnt = learnt[-sliding:]  # all of them, unless a sliding length is set

classifier = XGBClassifier(n_estimators=n_rounds, n_jobs=1)
classifier.fit(X.iloc[learnt], y.iloc[learnt])
by_hand = xd.shap_values(classifier, X[cycle == last]).mean()

discussed = ["BallAcceleration", "accelerate", "PlayerSpeed"]
by_hand[discussed]

# %% [markdown]
# The study does that for every cycle, and agrees.

# %%
study = studies.replay_rocket_league(shots, **settings)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
verdicts = [finding.verdict for finding in study.findings]
ours = study.standings["stability"]
page.answer(
    f"**Paper B makes {len(verdicts)} statements on how features rank. Our run of its schedule bears out "
    f"{verdicts.count('yes')}, contradicts {verdicts.count('no')}, and has not enough evidence on "
    f"{verdicts.count('unclear')}.** The feature that it calls unstable, `accelerate`, scores "
    f"{ours['accelerate']:.2f} here, against {PUBLISHED['accelerate']} in the paper."
)
page.store_study(study, "claims", "by_classes")

# %%
np.allclose(by_hand, study.mean_shap.loc[last], atol=1e-4)

# %% [markdown]
# ## The three features that the paper discusses
#
# Paper B finds that `accelerate` swings between signs, although it hardly drifts. It finds `PlayerSpeed` steady,
# although it drifts much. And it finds that `BallAcceleration` settles down.

# %% jupyter={"source_hidden": true}
# Shows figures
course = study.over_time
page.store("cycles_over_time", course)
titles = {"mean SHAP": "mean SHAP, in log-odds", "weighted": "running stability"}
shown = course[course["feature"].isin(discussed) & course["measure"].isin(titles)]
page.figure(
    "cycles",
    plots.lines(
        shown.assign(measure=shown["measure"].map(titles)),
        "window",
        "",
        hue="feature",
        panel="measure",
        xlabel="cycle",
    ),
    f"The three features over all {last} cycles: their mean SHAP value, and the score as it builds up.",
    alt="Mean SHAP and running stability by cycle for three features.",
)
page.figure(
    "weights",
    plots.performance(study.performance, "cycle"),
    "The weights: ROC-AUC, or F1 where a cycle holds only one class.",
    alt="The model's performance in each cycle, marked by the measure used.",
)
both = study.performance.query("measure == 'ROC-AUC'")["performance"]
single = study.performance.query("measure != 'ROC-AUC'")["performance"]
page.comment(
    f"The high weights are no sign of a good model. The file stores like shots together, so {len(single)} of the "
    f"{last} cycles hold only one class. In the other {len(both)}, the mean ROC-AUC is {both.mean():.2f}, little "
    "better than a coin.",
    only_if=len(single) > 2 * len(both)
    and single.mean() > 0.85
    and 0.5 < both.mean() < 0.65,
)

# %% [markdown]
# ## Beside the paper
#
# Paper B has no thresholds: it reads each feature against the others. So a fair test is by rank, where
# "low" means below the middle feature. Both scores are means over cycles, and we get intervals by
# resampling runs of consecutive cycles {cite:p}`kunsch1989`.

# %%
study.standings.loc[discussed, ["stability", "stability rank", "drift rank"]]

# %% jupyter={"source_hidden": true}
# Shows a figure
ranks = study.claims[study.claims["decides"]]
ranks = ranks.assign(said=[f"{each.feature} {each.words}" for each in STATEMENTS])
page.figure(
    "ranks",
    plots.dots(
        ranks,
        "said",
        f"rank among {len(study.standings)} features (1: lowest)",
        reference=ranks["null"].iloc[0],
        verdict="verdict",
        words=LIKENESS,
    ),
    "What paper B says, and our rank with its 95% interval. The dashed line is the middle rank.",
    alt="The rank of each discussed feature by stability or drift, against the middle rank.",
)
use = course[course["measure"] == "mean |SHAP|"].groupby("feature")["estimate"].mean()
flags = [name for name in X if X[name].nunique() <= 2]
measured = use.drop(flags)
by_stability = values_of(ours.to_frame("estimate")).sort_values()
called_stable = {"BallAcceleration", "PlayerSpeed"}
failed = set(ranks["feature"][ranks["verdict"] == "no"])
page.comment(
    f"Ranks are hard on the two features that the paper calls stable. The model hardly uses the {len(flags)} on-off "
    f"columns, mostly buttons such as `accelerate`, so those rank as the most stable. Among the {len(measured)} "
    "measurements, `BallAcceleration` and `PlayerSpeed` are the two most stable, which is in the spirit of the claim.",
    only_if=failed == called_stable
    and set(by_stability.index[-len(flags) :]) == set(flags)
    and "accelerate" in flags
    and use[flags].max() < measured.min()
    and set(by_stability.drop(flags).index[-2:]) == called_stable,
)
page.say(
    f"The paper's own scores are about {PUBLISHED['BallAcceleration']} for `BallAcceleration`, about "
    f"{PUBLISHED['accelerate']} for `accelerate`, and over {PUBLISHED['PlayerSpeed']} for `PlayerSpeed`."
)

# %% [markdown]
# ## Did we guess the wrong classes?
#
# One run cannot contradict a paper whose settings we had to guess. So we set each kind of shot against the
# rest, for 25 cycles, as many as the paper's simulation has. A kind that no model would meet in those cycles
# is left out.

# %%
by_kind = study.by_classes.pivot(index="kind", columns="feature", values="stability")
by_kind[discussed]

# %% jupyter={"source_hidden": true}
# Comments on the result
least_stable = sorted(set(by_kind.idxmin(axis="columns")))
page.say(
    f"`accelerate` scores {published.range_of(by_kind['accelerate'], '.2f')}, against the paper's "
    f"{PUBLISHED['accelerate']}. Depending on the kind, the least stable feature is one of "
    f"{text.names(least_stable, 7)}."
)

# %% [markdown]
# ## Keeping shots whole
#
# The paper's cycles cut through shots. Frames of one shot are near copies, so a model that has learnt the
# start of a shot seems to predict the rest. Our own windows never split a shot. The first few shots of each
# kind are the prior set, and every earlier shot is learnt from. Whole shots can also be shuffled, which gives a
# {term}`no-drift band`. The file stores like shots together, so its own order looks like drift.

# %%
whole = study.whole_shots
whole.band.set_index("feature").loc[discussed, "diagnosis"]

# %% jupyter={"source_hidden": true}
# Shows a figure
page.store("over_time", whole.over_time)
page.store("performance", whole.performance.reset_index())
page.store("scores", whole.scores)
page.store("long_run", whole.long_run)
page.store("band", whole.band)
page.figure(
    "band",
    plots.bands(whole.band, most=len(whole.band)),
    "Whole shots, against reruns with the shots shuffled. Each row is stretched so that its band fills the grey "
    "strip, and the score is printed beside it. The most used features come first.",
    alt="Scaled stability and scaled drift of each feature against its no-drift band.",
)
page.say(whole.reading)
band = whole.band.set_index("feature")
wall = shots.X["DistanceWall"]
far = shots.groups[wall > 10_000]
page.comment(
    f"`DistanceWall` has the largest scaled drift. In {far['sequence'].nunique()} noise shots near "
    f"the end of the file it reaches {wall.max():,.0f}, while no other frame passes {wall.drop(far.index).max():,.0f}. "
    "That looks like a fault in the recording. Stored together, those shots upset one window. Shuffled, they upset "
    "several, so the real score is below its band.",
    only_if=band["scaled drift"].idxmax() == "DistanceWall"
    and score_bands.below(band, "scaled drift")["DistanceWall"]
    and set(far["kind"]) == {"noise"}
    and far.index.min() > 0.9 * len(wall),
)

# %% [markdown]
# ## Take-aways
#
# - Report the classes, the windows and the order with any stability score. Nobody can check it without them.
# - Little-used features rank as the most stable. Compare features that the model uses about equally.
# - Keep whole sequences on one side of every split, and look at the rows behind the largest drift.
#
# ## Limits
#
# The paper may have used other classes, other XGBoost settings, or one row for each shot. So a difference here
# does not refute it. Our intervals keep the fitted models as they were. And the file has no clock, so nothing
# here measures drift in real time.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **8.1. By hand.** Set `answer_8_1` to the number of rows that the model of cycle 25 learns from.

# %% [markdown] tags=["hint"]
# A model never sees the cycle that it explains.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_8_1 = 180 + 24 * 9

# %% [markdown] tags=["exercise"]
# **8.2. Work backwards.** A mean SHAP value is $a$ in one window and $-a$ in the next. Set `answer_8_2` to the
# positive $a$ that gives the paper's score of 0.69, at a decay of 0.7 and without weights.

# %% [markdown] tags=["hint"]
# The trend moves to $0.4a$. You can test a guess with `xd.stability_score`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The charge is (1.4a)² / 1.4a = 1.4a.
answer_8_2 = (1 - 0.69) / 1.4
xd.stability_score(pd.DataFrame([answer_8_2, -answer_8_2]))

# %% [markdown] tags=["exercise"]
# **8.3. Write code.** From `y` and `cycle`, set `answer_8_3` to the number of cycles, from 1 to `last`, that hold
# only one class. What does a weight mean in such a cycle?

# %% [markdown] tags=["hint"]
# Group `y` by `cycle`, and count each group's distinct values. Leave out the prior set and the unfinished cycle.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Very little: a model that always names that class gets a perfect F1.
classes = y.groupby(cycle).nunique().loc[1:last]
answer_8_3 = (classes == 1).sum()
