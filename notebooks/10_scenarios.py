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
# # Which monitor catches which drift?
#
# **All data on this page is simulated**, because only then do we know what changed.

# %% tags=["imports", "hide-cell"]
import xdrift as xd
from xdrift import plots, text
from xdrift.intervals import share
from xdrift.publish.page import Page
from xdrift.studies import scenarios

# %% tags=["parameters", "hide-cell"]
n_runs = 10  # tables for each scenario
scenario_rows = 6000
drift_size = 1.0
slow_tests = False  # also run paper A's two concept tests
test_effort = "default"  # of those two: "quick", "default" or "paper"
seed = 42

# %% tags=["hide-input"]
page = Page("10_scenarios", globals())
runs = scenarios.runs(
    n_runs, scenario_rows, drift_size, seed, test_effort if slow_tests else None
)

# %% tags=["remove-input"]
page.say(scenarios.answer(runs))

# %% [markdown]
# After this chapter you can
#
# - plant a known drift, and say which distributions it changes;
# - tell a false alarm from a true one that you did not want;
# - choose monitors for the drift that you fear.
#
# ## Seven futures
#
# Each table has eight independent features. A row is likely to be positive when x1 or x2 is far from
# zero, as in [the primer](00_primer.ipynb). Then one thing is changed in the later rows:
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
#
# One change can move several distributions. If x1 shifts toward risky values, positives become commoner
# although the rule is untouched. The generator records this.

# %%
example = xd.simulate("sudden", size=drift_size, n_rows=scenario_rows, rng=seed)
truth = scenarios.truth(drift_size)

# %% tags=["remove-input"]
page.store("truth", truth)
page.table(truth, "Which distributions each scenario changes.")

# %% [markdown]
# ## The monitors
#
# Each monitor compares the last window with the training period or the first window, at a nominal 5%. An
# alarm is false only if nothing that the monitor watches has changed.
#
# | monitor | watches | fires when |
# |---|---|---|
# | KS, corrected; calibrated alarm | $P(X)$ | the test of [chapter 2](02_drift.ipynb) rejects |
# | residual, conditional and performance-drop tests | $P(Y \mid X)$ | the same |
# | label rate | $P(Y)$ | the interval of the change excludes zero |
# | structure change; fidelity change | $P(X)$ | the same, for entropy and fidelity |
# | detection decline | $P(X)$, $P(Y \mid X)$ | the interval of the change in ROC-AUC is below zero |
# | transfer gap; gap beyond seed | $P(X)$ | the interval is above zero |
# | Wasserstein score; ExIFFI stability | $P(X)$ | the features together leave the no-drift band |
# | SHAP stability | $P(X)$, $P(Y \mid X)$ | the same |

# %%
rates = scenarios.rates(runs)

# %% tags=["remove-input"]
page.store("runs", runs)
page.store("rates", rates)
page.figure(
    plots.firing(rates),
    f"Simulated data. The share of {n_runs} runs in which each monitor fired, over its 95% interval in percent. A "
    "good monitor is dark only where it is blue.",
    alt="A matrix of monitors by scenarios, giving how often each fired and whether that was a false alarm.",
)
page.say(
    f"The runs are small: {scenario_rows:,} rows, {scenarios.TREES} trees, k = {scenarios.K}, "
    f"{scenarios.SEEDS} placebo seeds and {scenarios.RERUNS} reruns for a band. ExIFFI stability uses 20 windows, "
    f"and SHAP stability {scenarios.WALK_WINDOWS}."
    + (
        ""
        if slow_tests
        else " Paper A's two concept tests are slow, and join the matrix when `slow_tests` is true."
    )
)

# %% [markdown]
# One cell rests on few runs. Pooling each monitor's orange cells, and its blue ones, gives a firmer
# summary.

# %%
pooled = scenarios.rates(runs, by=["monitor", "should_fire"])

# %% tags=["remove-input"]
page.store("pooled_rates", pooled)
pooled["when"] = pooled["should_fire"].map(
    {True: "what it watches changed", False: "false alarms"}
)
page.figure(
    plots.dots(
        pooled,
        "monitor",
        "share of runs that fired",
        hue="when",
        reference=0.05,
        percent=True,
    ),
    "Simulated data. False alarms should sit near the dashed line at 5%.",
    alt="Each monitor's pooled rate of false alarms and of detections, with intervals.",
)

# %% [markdown]
# ## The two papers' scores side by side
#
# Without intervals or bands, an analyst would see only the scores themselves. Compare each row with the
# first.

# %%
values = scenarios.mean_values(
    runs,
    [
        "fidelity change",
        "transfer gap",
        "ExIFFI stability",
        "SHAP stability",
        "Wasserstein score",
    ],
)

# %% tags=["remove-input"]
page.table(
    values,
    "Simulated data. Means over the runs; the last three are scaled, and are those of the worst feature.",
    {"fidelity change": "+.1%", "transfer gap": ".1%", "ExIFFI stability": ".4f"},
)

# %% [markdown]
# ## Take-aways
#
# - A monitor that sees no labels cannot see concept drift. That includes every measure of an Isolation
#   Forest's explanations.
# - A monitor that always fires catches every drift and tells you nothing.
# - Run a monitor on data without drift before you trust it on data with.
#
# ## Limits
#
# Our concept drift swaps one outlying feature for another, which an Isolation Forest finds equally odd, so
# detection has little to lose here.
# The features are few, independent and normal, and the planted changes are large. A handful of runs can
# expose a broken monitor but cannot certify a good one; the
# [calibration page](../book/reference/calibration.md) has that from 200 runs.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** A monitor with a true false-alarm rate of 20% is run ten times without drift. How likely
# is it never to fire? What can you conclude from a cell that reads 0%?

# %% tags=["solution", "hide-cell"]
page.say(
    f"The chance is $0.8^{{10}} = {0.8**10:.2f}$. No alarm in ten runs is compatible with any rate up to about "
    f"{share(0, 10).high:.0%}."
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Shrink the sudden shift. At which of the sizes 0.05, 0.1, 0.2 and 0.4 does
# the calibrated alarm fire in most of ten runs?

# %% tags=["solution", "hide-cell"]
for size in (0.05, 0.1, 0.2, 0.4):
    tables = [
        xd.split(xd.simulate("sudden", size=size, n_rows=scenario_rows, rng=run))
        for run in range(10)
    ]
    fired = sum(
        xd.calibrated_alarm(each.train.X, each.windows[-1].X, rng=0).fired
        for each in tables
    )
    page.say(f"At size {size} it fires in {fired} of 10.")

# %% [markdown] tags=["exercise"]
# **3. Write code.** Plant a drift that the generator lacks: in the last window of `example`, make x6 a
# copy of x5. Which features does the alarm name, and why?

# %% tags=["solution", "hide-cell"]
periods = xd.split(example)
tied = periods.windows[-1].X.assign(x6=lambda rows: rows["x5"])
named = xd.calibrated_alarm(periods.train.X, tied, rng=seed).features
page.say(
    f"It names {text.names(named)}. On its own, x6 is still a standard normal. Only its tie to x5 is new, and "
    "a test of one feature at a time cannot see that."
)
