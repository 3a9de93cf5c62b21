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
# # Did the inputs move? Did their link to the label?

# %% tags=["imports", "hide-cell"]
import pandas as pd

import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page
from xdrift.studies import drift
from xdrift.studies.experiment import spaced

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
test_effort = "default"  # of paper A's two tests: "quick", "default" or "paper"

# %% tags=["hide-input"]
page = Page("02_drift", globals())
periods = page.periods()

# %% tags=["remove-input"]
page.answer(
    drift.covariate_finding(periods, seed), drift.concept_finding(periods, seed)
)

# %% [markdown]
# Figures in brackets are 95% intervals, here and throughout. After this chapter you can
#
# - measure how far a feature has moved, and not only whether it has;
# - explain why the usual test cries wolf on rows in time order, and repair it;
# - test for {term}`concept drift` while the inputs are drifting too.
#
# ## How far did each feature move?
#
# Take the samples 1, 2, 3, 4 and 3, 4, 5, 6. At the value 2, half of the first lies at or below it and
# none of the second. No other value gives a wider gap, so the Kolmogorov-Smirnov (KS) statistic is 0.5.
# In general, with $F$ and $G$ the two cumulative distributions,
#
# $$\mathrm{KS} = \max_x \, \lvert F(x) - G(x) \rvert.$$
#
# Three other measures see what KS misses. The Wasserstein distance is the *area* between $F$ and $G$,
# here in training standard deviations. The Jensen-Shannon (JS) divergence and the population stability
# index (PSI) compare histograms. We compute all four for every feature and window, against the training
# period.

# %%
shift = drift.shifts(periods)
most_shifted = drift.most_shifted(shift)

# %% tags=["remove-input"]
page.store("shift", shift)
page.figure(
    plots.distributions(
        [periods.train, *spaced(periods.windows)], most_shifted["feature"][:2]
    ),
    "The features that moved most. KS is the tallest gap between a window's curve and the training period's.",
    alt="Cumulative distributions of the most shifted features, with one curve for each period.",
)
headers = {
    "feature": "feature",
    "window": "window",
    "ks": "KS",
    "wasserstein": "Wasserstein",
    "js": "JS",
    "psi": "PSI",
}
page.table(
    most_shifted[list(headers)].rename(columns=headers),
    "The largest shifts, each in its worst window.",
    ".2f",
)

# %% [markdown]
# {term}`Paper A` counts the features whose KS test gives $p < 0.05$. One in twenty would do so by luck,
# so we also give the share after the Benjamini-Hochberg (BH) correction {cite:p}`benjamini1995`. For
# columns with few distinct values, where KS has little power, the stored table adds a test of counts.

# %%
summary = drift.shift_summary(shift)

# %% tags=["remove-input"]
page.store("shift_summary", summary)
page.table(
    summary,
    "Paper A's summary of each window.",
    {"KS significant": ".0%", "after correction": ".0%"},
)

# %% [markdown]
# ## A test that cries wolf, and its repair
#
# The KS test assumes that rows are independent. Rows in time order seldom are. Here is a **simulated**
# table with no drift at all, in which each row merely resembles the one before.

# %%
calm = xd.split(xd.simulate("autocorrelated", rng=seed))
before, after = calm.train.X, calm.windows[-1].X
flagged = xd.covariate_shift(before, after)["p_adjusted"] < 0.05
calm_alarm = xd.calibrated_alarm(before, after, rng=seed)

# %% tags=["remove-input"]
page.say(
    f"Even after correction, KS flags {flagged.sum()} of its {len(flagged)} features. The calibrated alarm "
    f"{'fires too, as it will one time in twenty' if calm_alarm.fired else 'stays quiet'} "
    f"(p = {calm_alarm.p_value:.2f})."
)

# %% [markdown]
# The {term}`calibrated alarm` is our repair. It cuts both periods into consecutive blocks, a fifth of a
# window long, and deals whole blocks out again at random. The largest KS over all features in such deals
# shows how far stretches of this table differ anyway. A window raises the alarm, and a feature is named,
# only above the 95th percentile of that.

# %%
alarms = drift.alarm_table(drift.alarms(periods, seed))

# %% tags=["remove-input"]
page.store("alarms", alarms)
page.table(
    alarms,
    "The calibrated alarm on this chapter's own table. Seasons and slow swings raise its threshold.",
    ".3f",
)

# %% [markdown]
# ## What filling hides
#
# The forests see neither the gaps that were filled nor the columns that were constant in training. Both
# can change, so we look at the raw values.

# %%
hidden = drift.hidden_by_filling(periods)

# %% tags=["remove-input"]
page.store("hidden_by_filling", hidden)
if hidden.empty:
    page.say("No column has gaps, and none was left out as constant.")
else:
    shown = hidden[
        hidden.groupby("measure")["column"].transform(
            lambda names: names.isin(names.unique()[:3])
        )
    ]
    page.figure(
        plots.lines(
            shown.rename(columns={"share": "estimate"}),
            "period",
            "share of rows",
            hue="column",
            panel="measure",
            percent=True,
        ),
        "The columns whose raw values change most in ways that the models cannot see.",
        alt="Lines of the share of rows that are missing, or off a constant, in each period.",
    )

# %% [markdown]
# ## Did the label's link to the inputs change?
#
# The label rate is the first thing to look at, but it settles little: it also moves when the inputs move
# into riskier ground.

# %%
rates = drift.label_rates(periods)

# %% tags=["remove-input"]
if periods.has_labels:
    page.store("label_rates", rates)
    page.figure(
        plots.lines(rates, "period", "share of positives", percent=True),
        "The label rate, with intervals that allow for positives arriving in bursts. "
        "A period without labels has no point.",
        alt="The share of positives in each period, with 95% intervals.",
    )
else:
    page.say(
        "Without labels of both classes there is no rate to show, and the three tests below cannot run."
    )

# %% [markdown]
# Paper A uses two permutation tests, each built on a random forest.
#
# - The **conditional test** tries to tell the two periods apart from $X$, then from $X$ and $Y$. If the
#   label helps, its link to $X$ has changed. The null shuffles the labels.
# - The **performance-drop test** asks whether a classifier's ROC-AUC on a window falls short of its
#   cross-validated ROC-AUC in training. Its null also shuffles the labels, so it stands for "no signal"
#   and not for "no drift".

# %%
tests = drift.paper_tests(periods, test_effort, seed)

# %% tags=["remove-input"]
effort = drift.EFFORTS[test_effort]
page.say(
    f"This run gives the conditional test up to {effort.rows:,} rows a side and {effort.trees} trees, and the "
    f"performance drop {f'up to {effort.drop_rows:,}' if effort.drop_rows else 'all'} rows and {effort.drop_trees} "
    f"trees, on at most four windows. Each has {effort.permutations} permutations"
    f"{', and stops early once ten have beaten the real statistic' if effort.stop_early else ''}."
)
for name, table in tests.items():
    page.store(f"{name.replace(' ', '_')}_test", table)
    if table.empty:
        page.say(
            f"The {name} test did not run: it needs five rows of each class in the periods that it compares."
        )
    else:
        shown = table.rename(
            columns={"accuracy_x": "accuracy from X", "accuracy_xy": "from X and Y"}
        )
        page.table(
            shown, f"The {name} test, with BH correction across windows.", ".3f"
        )

# %% [markdown]
# A test that stays quiet may simply be weak, so we add a third. The **residual test** takes out of the
# label what $X$ predicts, $Y - m(X)$, and takes out of the period what $X$ predicts, $T - e(X)$. If only
# the inputs moved, the two leftovers are unrelated. One half of the rows learns where their product leans
# away from zero, and the other half tests it.

# %%
residual = drift.residual_tests(periods, seed)

# %% tags=["remove-input"]
page.store("residual_test", residual)
if len(residual):
    page.table(
        residual,
        "The residual test. The estimate is the change in the probability of a positive where the test looked; "
        "one at or below zero means that it found nothing. The answer at the top of the page is stricter: its "
        "interval is widened for the number of windows.",
        {"estimate": ".1%", "p_value": ".3f", "p_adjusted": ".3f"},
    )

# %% [markdown]
# ## Beside the paper
#
# Paper A finds strong covariate shift and no concept drift.

# %% tags=["remove-input"]
page.table(drift.beside_paper(summary, rates, tests), "Ranges over the windows.")

# %% [markdown]
# ## Take-aways
#
# - With many rows nearly everything is significant. Read the effect sizes.
# - Dependent rows need a null that keeps their dependence.
# - "Not significant" is not "no concept drift". Only a narrow interval round zero says that.
#
# ## Limits
#
# The alarm looks at one feature at a time, so it misses a change in how features go together. It compares
# a window with the training period's own swings, so a season as strong as those in training passes
# quietly. When the periods barely overlap, no test can tell a new rule from new ground.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. By hand.** Find the KS statistic of 1, 2, 3, 4, 5 against 2, 3, 4, 5, 100. Would it change if 100
# were 6? Which measure would?

# %% tags=["solution", "hide-cell"]
first = pd.DataFrame({"far": [1, 2, 3, 4, 5], "near": [1, 2, 3, 4, 5]})
found = xd.covariate_shift(
    first, pd.DataFrame({"far": [2, 3, 4, 5, 100], "near": [2, 3, 4, 5, 6]})
)
page.table(
    found[["ks", "wasserstein"]].reset_index(),
    "KS sees only the order. Wasserstein sees the distance too.",
)

# %% [markdown] tags=["exercise"]
# **2. Change a parameter.** Simulate a `"sudden"` shift with `size=0.03`, in 4,000 rows and then in
# 400,000. What happens to the p-value of x1, and what to its effect size?

# %% tags=["solution", "hide-cell"]
for rows in (4000, 400_000):
    tiny = xd.split(xd.simulate("sudden", size=0.03, n_rows=rows, rng=seed))
    x1 = xd.covariate_shift(tiny.train.X, tiny.windows[-1].X).loc["x1"]
    page.say(f"With {rows:,} rows, p = {x1['p_value']:.2g} and KS = {x1['ks']:.3f}.")
page.say(
    "The shift is equally unimportant in both. More rows only make it easier to prove."
)

# %% [markdown] tags=["exercise"]
# **3. Write code.** Compare the two halves of the training period with `xd.covariate_shift`. How does the
# largest shift compare with those of the windows?

# %% tags=["solution", "hide-cell"]
half = len(periods.train) // 2
within = xd.covariate_shift(periods.train.X[:half], periods.train.X[half:])["ks"]
page.say(
    f"Within training, {text.name(within.idxmax())} reaches a KS of {within.max():.2f}; the windows reach "
    f"{shift['ks'].max():.2f}. The closer the two, the less a window stands out from the table's usual swings."
)
