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
# # Does detection decay, and does retraining help?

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
forests = "seeds"  # or paper, for paper A's one set
window_counts = [3, 4, 8, 12]  # other numbers of windows, to try a verdict on
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.explain.methods import threshold
from xdrift.publish.page import Page
from xdrift.studies import claims, replication, swings
from xdrift.studies.tables import as_in_prose

page = Page("03_detection", globals())
periods = page.periods(needs_labels=True)
setup = page.setup

# %% [markdown]
# After this chapter you can
#
# - score an anomaly detector against labels that it never saw;
# - tell a worse detector from a rarer label, and from a season;
# - spot a comparison that looks ahead.

# %% [markdown] tags=["lab"]
# ## Three measures
#
# Rank five rows from most to least anomalous. The first and the third are the *positives*, the rows to find.
#
# - Flag the top two. Half of the flags are right, which is the precision. Half of the positives are found,
#   which is the recall. **F1**, their harmonic mean, is 0.5.
# - **PR-AUC** goes down the ranking, and averages the precision at each positive: $(1/1 + 2/3)/2 = 0.83$.
# - {term}`ROC-AUC` pairs each positive with each negative, and counts the pairs in the right order: 5 of 6.
#
# A detector that guesses has a ROC-AUC of 0.5 on any table. Its PR-AUC is about the *label rate*, the share of
# positives. So PR-AUC can fall merely because positives became rarer. {term}`Paper A` reports only F1 and PR-AUC.

# %% [markdown] tags=["lab"]
# ## One model, one window
#
# The {term}`static model` is a detector fitted on the training period, by default an {term}`Isolation Forest`.
# It never sees a label. We score it on the first window that has both classes.

# %% tags=["lab"]
static = xd.fit_detector(periods.train.X, detector, n_trees=n_trees, seed=seed)

labelled = [each.labelled() for each in [*periods.windows, periods.rows]]
window = next(each for each in labelled if len(set(each.y)) == 2)
score = static.score(window.X)  # lower is more anomalous
flagged = score < static.threshold
pd.crosstab(window.y == 1, flagged, rownames=["positive"], colnames=["flagged"])

# %% [markdown] tags=["lab"]
# F1 needs only that table. The other two rank the rows, with the sign changed so that high means anomalous.

# %% tags=["lab"]
by_hand = pd.Series(
    {
        "F1": f1_score(window.y, flagged),
        "PR-AUC": average_precision_score(window.y, -score),
        "ROC-AUC": roc_auc_score(window.y, -score),
    }
)
by_hand

# %% [markdown]
# ## The static model through time
#
# Two kinds of luck went into those numbers: the detector's seed, and the rows that the window happened to hold.
# So the study fits the detector with many seeds, and cuts each window into ten consecutive
# {term}`batches <batch>`. Its interval comes from how far the mean moves when a seed or a batch is left out
# {cite:p}`kunsch1989`. It also keeps the result of our one seed, as `paper_seed`.

# %%
study = studies.measure_detection(
    periods,
    detector=detector,
    n_trees=n_trees,
    n_seeds=n_seeds,
    forests=forests,
    window_counts=window_counts,
    seed=seed,
)
ours = study.grid.query("model == 'static' and window == @window.name")
ours = ours.set_index("measure").assign(by_hand=by_hand).head(3)
ours.filter(["by_hand", "paper_seed", "estimate", "low", "high"])

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.answers)
page.store_study(study)

# %% jupyter={"source_hidden": true}
# Shows a figure
measured = study.grid
if np.isnan(static.threshold):
    page.say("This detector has no threshold of its own, so the study leaves F1 out.")
    measured = measured.query("measure != 'F1'")
over_time = measured.query("model == 'static'")
page.figure(
    "static",
    plots.lines(
        over_time,
        "window",
        "static model",
        panel="measure",
        paper_seed=setup.replicates > 1,
    ),
    f"The static model {setup.coverage}, with 95% intervals. F1 and PR-AUC depend on the label rate.",
    alt="Panels of the static model's measures by window, with intervals.",
)
roc = over_time.query("measure == 'ROC-AUC'")
if undefined := list(roc["window"][roc["estimate"].isna()]):
    page.say(
        f"The measures are undefined for {text.listed(undefined)}, where the labels lack a class."
    )
if page.default_data:
    first = periods.windows[0]
    last = periods.windows[-1]
    rate = {each.name: each.y.mean() for each in periods.windows}
    means = over_time.pivot(index="window", columns="measure", values="estimate")
    pr_auc = means["PR-AUC"]
    roc_auc = means["ROC-AUC"]
    bad_weather = "precip > 0 or visib < 5"
    wet_first = first.X.eval(bad_weather)
    wet_last = last.X.eval(bad_weather)
    false_flags = (static.score(last.X) < static.threshold) & (last.y == 0)
    page.comment(
        f"PR-AUC falls from {pr_auc['W1']:.2f} in W1 to {pr_auc['W3']:.2f} in W3, yet the forest is hardly worse: "
        f"ROC-AUC goes from {roc_auc['W1']:.2f} to {roc_auc['W3']:.2f}. Late flights simply became rarer, from "
        f"{rate['W1']:.1%} to {rate['W3']:.1%}. ROC-AUC is lowest in W4, just when PR-AUC *recovers*. In that "
        f"wintry window {wet_last.mean():.0%} of flights leave in rain, snow or poor visibility, against "
        f"{wet_first.mean():.0%} in W1. The forest finds such weather odd even when the flight is on time, and "
        f"{wet_last[false_flags].mean():.0%} of its false flags in W4 are such flights.",
        only_if=pr_auc["W3"] < min(0.6 * pr_auc["W1"], pr_auc["W4"])
        and abs(roc_auc["W3"] - roc_auc["W1"]) < 0.02
        and rate["W3"] < rate["W1"] / 2
        and roc_auc.idxmin() == "W4"
        and wet_last.mean() > 2 * wet_first.mean()
        and wet_last[false_flags].mean() > 2 * wet_last.mean(),
    )

# %% [markdown]
# ## A decline, or a season?
#
# Two windows may fall in different seasons. So we also score the
# static model on stretches of the training period, each as long as a window. The largest difference between
# two stretches is the {term}`swing`. A change counts only if it is larger than that. So we widen its interval by
# the part of the swing that sampling cannot explain, and always to at least a whole swing on each side.

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "swing",
    plots.swing(periods, study.stretches, roc, "ROC-AUC of the static model"),
    "Compare the change between the windows with the ups and downs before the dashed line, where training ends.",
    alt="ROC-AUC on overlapping stretches of the training period, and then on each window, with intervals.",
)

# %% [markdown]
# Does the verdict hold with other numbers of windows?

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "by_window_count",
    study.by_window_count,
    "The change in ROC-AUC from the first window to the last, allowing for the swing.",
    {"estimate": "+.1%"},
)
page.say(swings.window_counts_sentence(study.by_window_count))

# %% [markdown]
# ## Does retraining help?
#
# Each {term}`window-only model` is fitted on one window alone. Paper A scores all of them on all windows.
# Some of those scores have {term}`look-ahead`: the model was fitted on that very window, or on a later one.

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "grid",
    plots.grids(as_in_prose(measured)),
    "Read along a row to see a model age, and down a column to compare models. Outlined cells look ahead.",
    alt="A heatmap of models by windows for each measure.",
)

# %% [markdown]
# We average the window-only models' cells, and compare them with the static model's on the same windows.

# %% jupyter={"source_hidden": true}
# Shows a figure
gain = study.retraining_gain
page.figure(
    "retraining_gain",
    plots.dots(
        gain, "measure", "gain over the static model", hue="cells", percent=True
    ),
    "Only the gain without look-ahead could be had in practice.",
    alt="The window-only models' relative gain for three measures: in every cell, with look-ahead and without.",
)
if page.default_data:
    summer = setup.fit(tuple(periods.edges[1:3]))
    summer_flags = np.mean(summer.score(last.X) < threshold(summer))
    static_flags = np.mean(static.score(last.X) < static.threshold)
    coldest = first.X["temp"].min()
    fair = gain.query("cells == 'without look-ahead'").set_index("measure")
    page.comment(
        f"Without look-ahead, retraining costs {-fair['estimate']['F1']:.0%} of F1, because a window holds only "
        f"one season. The forest of W1 has never met a day below {coldest:.0f} °F, and it flags "
        f"{summer_flags:.0%} of W4. The static model has seen a winter, and flags {static_flags:.0%}. The order of "
        f"the rows suffers far less than the flags: ROC-AUC changes by {fair['estimate']['ROC-AUC']:+.1%}.",
        only_if=fair["high"]["F1"] < -0.2
        and (last.X["temp"] < coldest).mean() > 0.8
        and summer_flags > 3 * static_flags
        and abs(fair["estimate"]["ROC-AUC"]) < 0.05,
    )

# %% [markdown]
# ## Beside the paper
#
# We judge paper A's claims as it states them: on F1 and PR-AUC, for *every* model, and with no allowance for
# a swing. Each row shows the model or window that supports the claim
# least. [Chapter 11](11_replication.ipynb) tries other data.

# %% jupyter={"source_hidden": true}
# Shows a table
if parts := list(claims.detection_parts(setup)):
    page.table(
        "beside_paper",
        replication.beside_paper(parts),
        "A3: detection declines steadily. A4: window-only models do better. A11: the last window's model does best.",
    )
else:
    page.say(
        "The static model is not clearly better than chance here, so it has no detection to lose."
    )

# %% [markdown]
# ## Take-aways
#
# - Before you blame the model for a lower PR-AUC or F1, look at the label rate.
# - Before you call a change a decline, see how far the measure swung in training.
# - A model that has seen the window is no evidence that retraining would have helped in time.
#
# ## Limits
#
# With few positives, or a few long incidents, the intervals are wide or cannot be had. The swing covers only
# the seasons that the training period holds. And a detector finds what is rare, which need not be what the
# label means.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **3.1. By hand.** In the five-row example, put a copy of each negative directly below it. Set `answer_3_1` to the
# new PR-AUC. What happens to ROC-AUC?

# %% [markdown] tags=["hint"]
# The second positive is now the fourth of eight rows.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# ROC-AUC stays, at 10 of 12. The detector is no worse; the label is rarer.
answer_3_1 = (1 / 1 + 2 / 4) / 2

# %% [markdown] tags=["exercise"]
# **3.2. Write code.** Make the label commoner: count each positive of `window` five times. Set `answer_3_2` to the
# new PR-AUC, and compare it with `by_hand`. The scores have not changed.

# %% [markdown] tags=["hint"]
# `average_precision_score` takes a `sample_weight` for each row.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
weights = np.where(window.y == 1, 5, 1)
answer_3_2 = average_precision_score(window.y, -score, sample_weight=weights)
pd.Series({"before": by_hand["PR-AUC"], "after": answer_3_2})
