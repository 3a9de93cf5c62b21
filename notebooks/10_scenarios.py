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
# # Which monitor catches which drift?
#
# **All data on this page is simulated**, because only then do we know what changed.

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
test_effort = "default"  # of paper A's two tests: quick, default or paper
n_runs = 6  # tables for each scenario
scenario_rows = 6000  # rows in each of those tables
drift_size = 1.0  # of the planted drift, from 0 to 1
slow_tests = True  # run paper A's two concept tests too
seed = 42  # of every forest, sample and simulation
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from scipy import stats

import xdrift as xd
from xdrift import plots, studies
from xdrift.intervals import share
from xdrift.publish.page import Page
from xdrift.studies import monitors, scenarios

page = Page("10_scenarios", globals(), simulated=True)
settings = page.settings(studies.run_scenarios)

# %% [markdown]
# A **monitor** is any rule that looks at new rows and may raise an alarm. After this chapter you can
#
# - measure a monitor's false alarms and its power, with an interval;
# - tell a miss from a silence that is right;
# - choose monitors for the drift that you fear.

# %% [markdown] tags=["lab"]
# ## Seven futures
#
# Each simulated table has eight independent features. A row is likely to be positive when x1 or x2 is far
# from zero, as in [the primer](00_primer.ipynb). Then one thing is changed in the later rows:
#
# | scenario | what is planted, at the default size |
# |---|---|
# | none | nothing |
# | autocorrelated | nothing, but each row resembles the one before |
# | sudden | x1 and x3 jump by one standard deviation |
# | gradual | the same, spread over all the windows |
# | label | the odds of a positive triple, and each class looks as before |
# | concept | x4 takes over from x2 as a cause |
# | missingness | x3 and x4 gradually lose half of their values |

# %% [markdown]
# The study simulates each scenario several times, and tries every monitor on it. One change can move several
# distributions. If x1 shifts toward risky values, positives become commoner although the rule is untouched.

# %%
study = studies.run_scenarios(**settings)

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.findings)
page.store_study(study)

# %%
study.truth.set_index("scenario")


# %% [markdown] tags=["lab"]
# ## Testing one monitor
#
# Suppose that a monitor fires on 1 of 10 tables without drift, and on 8 of 10 with it. Its **false-alarm
# rate** is about 10%, and its **power** about 80%. Each is a share $p$ of $n$ runs, with the standard error
#
# $$\sqrt{p \, (1 - p) / n}.$$
#
# For that power it is 13 points. Near 0 and 1 the formula is too hopeful, so we give Wilson's interval.
#
# The commonest monitor runs a KS test on each feature, the last window
# against the training period, and corrects for the number of features (Benjamini and Hochberg).


# %% tags=["lab"]
def ends(scenario, run, size=1.0):
    periods = xd.split(xd.simulate(scenario, size=size, n_rows=2000, rng=run))
    return periods.train.X, periods.windows[-1].X


def ks_fires(before, after):
    p_values = stats.ks_2samp(before, after).pvalue
    return stats.false_discovery_control(p_values).min() <= 0.05


before, after = ends("autocorrelated", run=0)
by_xdrift = xd.covariate_shift(before, after)["ks_p_value"]
np.allclose(stats.ks_2samp(before, after).pvalue, by_xdrift)


# %% tags=["lab"]
def rate(fired):
    low, high = stats.binomtest(sum(fired), len(fired)).proportion_ci(method="wilson")
    return pd.Series({"share that fired": np.mean(fired), "low": low, "high": high})


fired = {
    scenario: [ks_fires(*ends(scenario, run)) for run in range(20)]
    for scenario in ["none", "autocorrelated", "sudden"]
}
pd.DataFrame(fired).apply(rate).T

# %% [markdown] tags=["lab"]
# Judged by the first and last rows, this is a good monitor. But the second row has no drift either. When
# rows resemble their neighbours, its alarm means nothing. `xd.plant` tries it on any other fear, in any table.

# %% tags=["lab"]
calm_rows = xd.simulate("none", rng=seed).X
for kind in ["units", "stuck", "link"]:
    feared = xd.plant(calm_rows, kind, "x1", start=0.9, rng=seed)
    print(kind, ks_fires(feared[:3600], feared[3600:]))

# %% [markdown]
# ## Every monitor
#
# Each monitor compares the last window with earlier rows, and aims at 5% false alarms or fewer.
#
# | monitor | watches | fires when |
# |---|---|---|
# | KS, corrected; calibrated alarm | $P(X)$ | its test in [chapter 2](02_drift.ipynb) rejects |
# | residual, conditional and performance-drop tests | $P(Y \mid X)$ | its test in chapter 2 rejects |
# | label rate | $P(Y)$ | the rate clearly changes |
# | structure change; fidelity change | $P(X)$ | it changes by more than its margin and its swings in training |
# | detection decline | $P(X)$, $P(Y \mid X)$ | ROC-AUC falls by more than its margin and its swings in training |
# | transfer gap; gap beyond seed | $P(X)$ | the cumulative model's gap is clearly above zero, and above 2% |
# | moved share | $P(X)$ | the shuffled history of [chapter 9](09_controls.ipynb) says yes |
# | ExIFFI stability | $P(X)$ | the features together leave the no-drift band |
# | Wasserstein score | $P(X)$ | the largest drift score passes every shuffled rerun's |
# | SHAP stability | $P(X)$, $P(Y \mid X)$ | the lowest stability is below every shuffled rerun's |
#
# If nothing that a monitor watches has changed, it **should stay silent**. If the very quantity that it tests
# has changed, it **should fire**. In between it **may stay silent**. For example, the inputs can move and
# leave fidelity where it was, and a monitor of fidelity is then right to say nothing.

# %% jupyter={"source_hidden": true}
# Shows a figure
page.figure(
    "firing",
    plots.firing(study.rates),
    f"Simulated data. The percentage of {n_runs} runs in which each monitor fired. A good monitor has high numbers "
    "in its blue cells, and low ones in its orange cells.",
    alt="A matrix of monitors by scenarios, giving how often each fired and whether it should have.",
)
page.say(
    f"One cell says little: with no alarm in {n_runs} runs, the true rate may still be {share(0, n_runs).high:.0%}. "
    f"The runs are small too. Each has {scenario_rows:,} rows, {monitors.TREES} trees ({monitors.HISTORY_TREES} for "
    f"the moved share), k = {monitors.K}, {monitors.SEEDS} placebo seeds and {monitors.RERUNS} shuffles."
)
often = study.runs.pivot_table(index="scenario", columns="monitor", values="fired")
gap = often["transfer gap"]
moved = often["moved share, window only"]
page.comment(
    f"The transfer gap fires in {gap['none']:.0%} of the runs without drift, and in {gap['sudden']:.0%} of those with "
    "a sudden shift. So it is no test of drift. With a new seed's part taken out, in the next row, it hardly fires at "
    f"all. The window-only moved share tells the two cases apart: {moved['none']:.0%} against {moved['sudden']:.0%}.",
    only_if=gap["none"] >= 0.5
    and abs(gap["sudden"] - gap["none"]) < 0.2
    and often["gap beyond seed"].max() < 0.2
    and moved["sudden"] - moved["none"] > 0.6,
)

# %% [markdown]
# Pooling each monitor's orange cells, and its blue ones, gives narrower intervals. It also hides a scenario
# that a monitor misses behind those that it finds.

# %% jupyter={"source_hidden": true}
# Shows a figure
pooled = study.pooled_rates
order = list(scenarios.WATCHES).index
page.figure(
    "pooled_rates",
    plots.dots(
        pooled[pooled["role"] != scenarios.FREE].sort_values(
            "monitor", key=lambda names: names.map(order), kind="stable"
        ),
        "monitor",
        "share of runs that fired",
        panel="role",
        reference={scenarios.SILENT: 0.05},
        percent=True,
    ),
    "Simulated data. False alarms should sit near the dashed line at 5%. Each interval is for one monitor alone, so "
    "among so many, one may miss the line by luck.",
    alt="Each monitor's pooled rate of false alarms and of detections, with intervals.",
)

# %% [markdown]
# ## How small a drift can be seen?
#
# Power depends on the size of the drift. So we shrink the sudden shift, and the share of rows in which x4 takes
# over. The table has the second.

# %%
concept = study.power.query("scenario == 'concept'")
power = concept.pivot(index="size", columns="monitor", values="estimate")
power.map("{:.0%}".format)

# %% jupyter={"source_hidden": true}
# Shows a figure
titles = {
    "sudden": "a shift, in standard deviations",
    "concept": "a new cause, in a share of the rows",
}
page.figure(
    "power",
    plots.lines(
        study.power.assign(scenario=study.power["scenario"].map(titles)),
        "size",
        "share of runs that fired",
        hue="monitor",
        panel="scenario",
        reference=0.05,
        percent=True,
        sharey=True,
    ),
    f"Simulated data. Power against the size of the drift. Each point of the shift has {4 * n_runs} runs, and each "
    f"of the new cause has {n_runs}.",
    alt="Lines of the share of runs that fired against the size of the drift, for each test.",
)

# %% [markdown]
# ## Beside the papers
#
# Neither paper tries its measures on drift that is known. Without intervals or shuffles, an analyst would see
# only the scores themselves, so here are their means over the runs. Compare each row with the first. The last
# two columns are paper B's scaled scores, for the worst feature.

# %%
scores = ["fidelity change", "transfer gap", "SHAP stability", "Wasserstein score"]
means = study.runs.pivot_table("value", "scenario", "monitor", sort=False)
means[scores]

# %% jupyter={"source_hidden": true}
# Comments on the result
drift = means["Wasserstein score"]
page.comment(
    f"Without any drift, autocorrelation lifts the Wasserstein score from {drift['none']:.2f} to "
    f"{drift['autocorrelated']:.2f}. Gradual drift gives about the same, {drift['gradual']:.2f}, so no fixed threshold "
    f"can tell them apart. And a sudden shift *raises* fidelity by {means['fidelity change']['sudden']:.0%}, whereas "
    "paper A reads a decline as the mark of drift.",
    only_if=0.8 < drift["autocorrelated"] / drift["gradual"] < 1.25
    and drift["autocorrelated"] > 1.5 * drift["none"]
    and means["fidelity change"]["sudden"] > 0.1,
)

# %% [markdown]
# ## Take-aways
#
# - A monitor that sees no labels cannot see concept drift. That includes every measure of an Isolation
#   Forest's explanations.
# - A monitor that always fires catches every drift and tells you nothing. Before you trust one, run it without
#   drift, on rows that resemble their neighbours.
# - Before you read silence as safety, [plant the drift that you fear](../book/guide.md#plant-the-drift-that-you-fear).
#
# ## Limits
#
# Our concept drift swaps one outlying feature for another, so detection has little to lose. The features are few,
# independent and normal. A handful of runs cannot certify a monitor: the
# [calibration page](../book/reference/calibration.md) has many more.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **10.1. By hand.** A monitor with a true false-alarm rate of 20% is run ten times without drift. Set `answer_10_1`
# to the chance that it never fires. What can you conclude from ten quiet runs?

# %% [markdown] tags=["hint"]
# Each run is quiet with a chance of 0.8, whatever the others do.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Little: one such trial in nine is all quiet.
answer_10_1 = 0.8**10


# %% [markdown] tags=["exercise"]
# **10.2. Change the monitor.** Repeat the experiment with `xd.calibrated_alarm(before, after, rng=run).fired`. Set
# `answer_10_2` to the shares that fire in `"autocorrelated"` and in `"sudden"`, in that order.

# %% [markdown] tags=["hint"]
# Copy the cell that makes `fired`, and replace the call of `ks_fires`.


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
def share_of_alarms(scenario):
    alarms = [xd.calibrated_alarm(*ends(scenario, run), rng=run) for run in range(20)]
    return np.mean([alarm.fired for alarm in alarms])


answer_10_2 = [share_of_alarms("autocorrelated"), share_of_alarms("sudden")]

# %% [markdown] tags=["exercise"]
# **10.3. Write code.** Take 20 tables without drift, and in each last window make x6 a copy of x5. Set `answer_10_3` to
# the share on which `ks_fires`. Why is it so low?

# %% [markdown] tags=["hint"]
# Use `after.assign(x6=after["x5"])`. What does a test of x6 alone see?

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# On its own x6 is still a standard normal. Only its tie to x5 is new, and a test
# of one feature at a time cannot see that.
tables = [ends("none", run) for run in range(20)]
answer_10_3 = np.mean(
    [ks_fires(old, new.assign(x6=new["x5"])) for old, new in tables]
)
