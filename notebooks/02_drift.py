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
# # Did the inputs move? Did their link to the label?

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
test_effort = "default"  # of paper A's two tests: quick, default or paper
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from scipy.special import rel_entr

import xdrift as xd
from xdrift import plots, studies, text
from xdrift.drift.residual import NO_OVERLAP
from xdrift.publish.page import Page
from xdrift.stats.samples import spaced
from xdrift.studies import drift

page = Page("02_drift", globals())
periods = page.periods()


# %% [markdown]
# After this chapter you can
#
# - compute how far a feature has moved;
# - explain why the usual test cries wolf on rows in time order, and repair it;
# - test for {term}`concept drift` while the inputs are drifting too.

# %% [markdown] tags=["lab"]
# ## How far did a feature move?
#
# Take the samples 1, 2, 3, 4 and 3, 4, 5, 6. Half of the first lies at or below 2, and none of the second. No
# other value gives a wider gap. That widest gap, 0.5, is the Kolmogorov-Smirnov or {term}`KS statistic`. Let
# $F(x)$ and $G(x)$ be the two samples' shares at or below $x$. Then
#
# $$\mathrm{KS} = \max_x \, \lvert F(x) - G(x) \rvert.$$
#
# The gap can change only at a value that occurs, so those are the only ones to try.


# %% tags=["lab"]
def ks_of(first, second):
    values = np.union1d(first, second)
    F = np.searchsorted(np.sort(first), values, side="right") / len(first)
    G = np.searchsorted(np.sort(second), values, side="right") / len(second)
    return np.abs(F - G).max()


ks_of([1, 2, 3, 4], [3, 4, 5, 6])


# %% [markdown]
# The Jensen-Shannon (JS) divergence compares two histograms $P$ and $Q$ with their average $M$:
#
# $$\mathrm{JS} = \tfrac12 \sum_i P_i \log_2 \frac{P_i}{M_i} + \tfrac12 \sum_i Q_i \log_2 \frac{Q_i}{M_i}.$$
#
# It is 0 for equal histograms, and 1 for two with no bin in common. Our samples have half of their values in
# common, so their JS is 0.5 too. {term}`Paper A` uses 19 equal bins, from the 1st to the 99th percentile of
# both samples together. We count what lies outside in the end bins.


# %%
def js(first, second):
    low, high = np.percentile(np.concatenate([first, second]), [1, 99])
    cuts = np.linspace(low, high, 20)[1:-1]
    if low == high:  # nearly constant: below that value, at it, or above it
        cuts = [low, np.nextafter(low, np.inf)]
    P = np.bincount(np.digitize(first, cuts), minlength=19) / len(first)
    Q = np.bincount(np.digitize(second, cuts), minlength=19) / len(second)
    M = (P + Q) / 2
    return (rel_entr(P, M).sum() + rel_entr(Q, M).sum()) / (2 * np.log(2))


js([1, 2, 3, 4], [3, 4, 5, 6])

# %% [markdown] tags=["lab"]
# ## On a whole table
#
# `xd.covariate_shift` measures every column of two tables. We compare the training period with the first
# window, and pick the feature that moved most.

# %% tags=["lab"]
train = periods.train.X
first_window = periods.windows[0].X
library = xd.covariate_shift(train, first_window)
feature = library["ks"].idxmax()
before = train[feature].to_numpy(float)
after = first_window[feature].to_numpy(float)
library.loc[[feature], ["ks", "js"]]

# %% [markdown]
# Our two functions agree with it.

# %%
by_hand = [ks_of(before, after), js(before, after)]
np.allclose(by_hand, library.loc[feature, ["ks", "js"]])

# %% [markdown]
# The study does this for every window, and runs the tests that follow. Here are the features that moved
# farthest, each in its worst window.

# %%
study = studies.measure_drift(periods, test_effort=test_effort, seed=seed)

inputs = study.shift.query("not calendar").sort_values("distance", ascending=False)
farthest = inputs.drop_duplicates("feature").head(6).set_index("feature")
farthest[["window", "distance", "js", "wasserstein", "psi"]]

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
page.answer(*study.answers)
page.store_study(study)

# %% [markdown]
# The `distance` is KS. A category has no order, so it gets the *total variation* instead: the share of rows that
# would have to change level to restore the training mix. The Wasserstein distance is the *area* between $F$ and
# $G$, in training standard deviations, so it sees how far values travelled. The population stability index
# (PSI) compares histograms on the training deciles.

# %% jupyter={"source_hidden": true}
# Shows a figure and a table
shift = study.shift
drawn = drift.distances.most_shifted(shift).dropna(subset="ks")["feature"][:2]
if len(drawn):
    shown = [periods.train, *spaced(periods.windows)]
    page.figure(
        "distributions",
        plots.distributions(shown, drawn, periods.data.units),
        "The numeric inputs that moved most. KS is the tallest gap between a window's curve and the training "
        "period's.",
        alt="Cumulative distributions of the most shifted features, with one curve for each period.",
    )
if page.default_data:
    weather = pd.DataFrame(
        [each.X[["temp", "dewp"]].mean() for each in periods.windows]
    )
    spread = pd.DataFrame([each.X[["temp", "dewp"]].std() for each in periods.all])
    page.comment(
        "This is the seasons. The training period holds both winter and summer, so its curves are long ramps. A "
        "window lies within one season, so its curve is steeper. The curves slide left as the year cools, from a "
        f"mean of {weather['temp'][0]:.0f} °F in W1 to {weather['temp'][3]:.0f} °F in W4, and the dew point "
        "follows. The largest KS is in the *first* window, so here drift does not grow with the age of the model.",
        only_if=list(drawn) == ["temp", "dewp"]
        and (spread[1:] < 0.9 * spread.iloc[0]).all(axis=None)
        and (weather.diff()[1:] < 0).all(axis=None)
        and farthest["window"].iloc[0] == "W1",
    )
if periods.calendar:
    page.table(
        "calendar",
        drift.distances.most_shifted(shift, calendar=True)[
            ["feature", "window", "distance"]
        ],
        "Columns that restate the clock, each in its worst window. They do not count as drift.",
        ".2f",
    )

# %% [markdown]
# Paper A counts the numeric features whose KS test gives $p < 0.05$. One in twenty would do so by luck. So we
# also give the share after the Benjamini-Hochberg correction for many tests {cite:p}`benjamini1995`.

# %%
study.shift_summary.set_index("window")

# %% [markdown]
# With 10,000 rows a side, the test calls even a KS of 0.02 significant.

# %% [markdown] tags=["lab"]
# ## A test that cries wolf, and its repair
#
# The KS test assumes that rows are independent. Rows in time order seldom are. Here is a **simulated** table
# with no drift at all, in which each row merely resembles the one before. Look at the textbook p-values.

# %% tags=["lab"]
calm = xd.simulate("autocorrelated", n_rows=4000, rng=seed).X
xd.covariate_shift(calm[:3500], calm[3500:])[["ks", "ks_p_value"]]


# %% [markdown] tags=["lab"]
# The test takes the last 500 rows for 500 separate pieces of evidence, but they are worth only a few dozen. A
# fair test must keep neighbours together {cite:p}`kunsch1989`. So cut a column into blocks of consecutive rows,
# and deal the blocks out again at random. The p-value is how often a deal gives a KS as large as the real one.


# %% tags=["lab"]
def block_p_value(values, window_rows, rng, deals=199):
    blocks = np.reshape(values, (-1, window_rows // 5))
    real = ks_of(blocks[:-5].ravel(), blocks[-5:].ravel())
    dealt = [rng.permutation(blocks) for _ in range(deals)]
    null = np.array([ks_of(each[:-5].ravel(), each[-5:].ravel()) for each in dealt])
    return (1 + (null >= real).sum()) / (1 + deals)


rng = np.random.default_rng(seed)
calm.apply(block_p_value, window_rows=500, rng=rng).to_frame("p by blocks").T

# %% [markdown] tags=["lab"]
# Such a p-value falls below 0.05 about one time in twenty, as it should. The {term}`calibrated alarm` adds two
# steps, so that one test covers a whole table.
#
# 1. It divides each feature's KS by how much that feature's own blocks differ. A restless column then needs a
#    larger KS than a steady one.
# 2. It names a feature only if that ratio beats the *largest* ratio of all features in 95% of the deals
#    {cite:p}`westfall1993`. Without drift, the chance that it names any feature is then 5%.

# %% tags=["lab"]
xd.calibrated_alarm(calm[:3500], calm[3500:], rng=seed)

# %% [markdown]
# Back to this chapter's own table. The alarm sees the gaps unfilled, so it also notices a change in them.

# %%
study.alarms.set_index("window")[["p-value", "features named"]]

# %% jupyter={"source_hidden": true}
# Shows a figure
alarms = drift.alarm.alarms(periods, seed)
if alarms:
    page.figure(
        "alarm",
        plots.dots(
            drift.alarm.alarm_by_feature(alarms),
            "feature",
            "KS or total variation" if periods.categories else "KS statistic",
            panel="window",
            verdict="verdict",
            words={"yes": "moved beyond chance", "unclear": "not enough evidence"},
        ),
        "Each line shows how far chance could move that feature's distance. Unlike the p-values above, it allows for "
        "the number of windows.",
        alt="For each window, the distance of a few features from the training period, with its interval.",
    )
if page.default_data:
    named = {name for alarm in alarms.values() for name in alarm.features}
    means = pd.DataFrame({each.name: each.X.mean() for each in periods.all})
    delay = means.loc["dep_delay"]
    longer = means.loc["air_time", "W4"] - means.loc["air_time", "training"]
    months = periods.data.time.dt.month.to_numpy()[: len(train)]
    page.comment(
        "The alarm never names the temperature, although nothing moved farther. January and July of the training "
        "period already have almost no temperatures in common, so one more season is nothing new. The alarm names "
        f"smaller shifts in steadier columns. The mean departure delay fell from {delay['training']:.0f} minutes "
        f"in training to {delay['W3']:.0f} in W3. And in W4, flights spent {longer:.0f} minutes longer in the air.",
        only_if="temp" not in named
        and farthest.index[0] == "temp"
        and ks_of(train["temp"][months == 1], train["temp"][months == 7]) > 0.9
        and "dep_delay" in alarms["W3"].features
        and delay["W3"] < delay["training"]
        and "air_time" in alarms["W4"].features
        and longer > 0,
    )

# %% [markdown]
# ## What filling hides
#
# A detector sees neither the gaps that were filled nor the columns that were constant in training. Both
# can change, so we look at the raw values.

# %% jupyter={"source_hidden": true}
# Shows a figure
hidden = study.hidden_by_filling
if hidden.empty:
    page.say("Here no column has gaps, and none was left out as constant.")
else:
    in_first_three = hidden.groupby("measure")["column"].transform(
        lambda names: names.isin(names.unique()[:3])
    )
    page.figure(
        "hidden_by_filling",
        plots.lines(
            hidden[in_first_three].rename(columns={"share": "estimate"}),
            "period",
            "share of rows",
            hue="column",
            panel="measure",
            percent=True,
        ),
        "What a detector cannot see, for the columns in which it changes most.",
        alt="Lines of the share of rows that are missing, or off a constant, in each period.",
    )
if page.default_data:
    raw = periods.rows.table
    murky = raw["pressure"][raw["visib"] < 3].isna().mean()
    clear = raw["pressure"][raw["visib"] >= 10].isna().mean()
    murky_share = {each.name: (each.X["visib"] < 3).mean() for each in periods.all}
    page.comment(
        f"Pressure is missing for {murky:.0%} of the flights that left in under three miles of visibility, and "
        f"for {clear:.0%} of those in clear air. W4 has the most such weather, and so the most gaps.",
        only_if=murky > 3 * clear
        and pd.Series(murky_share).idxmax() == "W4"
        and periods.missing["pressure"].idxmax() == "W4",
    )

# %% [markdown]
# ## Did the label's link to the inputs change?
#
# The label's mean is the first thing to look at, but it settles little. It also moves when the inputs alone do.

# %% jupyter={"source_hidden": true}
# Shows a figure
rates = study.label_rates
if periods.has_labels or periods.numeric_label:
    what = "mean label" if periods.numeric_label else "share of positives"
    page.figure(
        "label_rates",
        plots.lines(rates, "period", what, percent=periods.has_labels),
        f"The {what} in each period that has labels. The intervals allow for neighbouring rows being alike.",
        alt=f"The {what} in each period, with 95% intervals.",
    )
else:
    page.say("There is no label that varies, so the three tests below cannot run.")

# %% [markdown]
# Paper A uses two tests, each built on a random forest. Both get their p-value by shuffling the labels.
#
# The **conditional test** tries to tell the two periods apart, first from $X$ and then from $X$ and $Y$. If the
# label helps, its link to $X$ has changed.

# %%
study.conditional_test.set_index("window")

# %% [markdown]
# Where the inputs alone tell the periods apart, a rare label can add next to nothing. The test is then weak.
#
# The **performance-drop test** asks whether a classifier's {term}`ROC-AUC` is lower on a window than in
# training. Beware: shuffled labels stand for "no signal", which is not the same as "no drift".

# %%
study.performance_drop_test.set_index("window")

# %% jupyter={"source_hidden": true}
# Comments on the result
effort = drift.link.EFFORTS[test_effort]
if len(study.conditional_test):
    early = ", and stops once ten shuffles have matched the real result {cite:p}`besag1991`"
    page.say(
        f"The conditional test used {effort.trees} trees and at most {effort.rows:,} rows a side. The "
        f"performance-drop test used {effort.drop_trees} trees and at most {effort.drop_rows or len(train):,} "
        f"training rows, and needs five of each class. Each shuffles up to {effort.permutations} times"
        f"{early if effort.stop_early else ''}. `p_adjusted` allows for the number of windows tested."
    )
elif periods.has_labels or periods.numeric_label:
    page.say(
        "Neither test ran. They need a label of two classes, with five rows of each in both periods."
    )

# %% [markdown]
# A test that stays quiet may simply be weak, so we add a third, the {term}`residual test`.
#
# 1. Predict the label from the inputs, and keep what is left over: $Y - m(X)$.
# 2. Let $T$ be 0 in training and 1 in the window. Predict that too, and keep $T - e(X)$.
# 3. If only the inputs moved, the product of the two leftovers averages zero for every kind of row. So half of
#    the rows learn a weight $h(X)$ that points to where it does not. The other half test the mean of
#
# $$h(X) \, \bigl(Y - m(X)\bigr) \, \bigl(T - e(X)\bigr).$$
#
# This is the generalised covariance measure {cite:p}`shah2020` in its weighted form {cite:p}`scheidegger2022`,
# with boosted trees for $m$, $e$ and $h$.

# %% jupyter={"source_hidden": true}
# Shows a figure
residual = study.residual_test
if residual["p_value"].notna().any():
    size = "probability of a positive"
    if periods.numeric_label:
        size = "expected label, in standard deviations"
    page.figure(
        "residual",
        plots.dots(
            residual.dropna(subset="p_value"),
            "window",
            f"change in the {size}",
            percent=periods.has_labels,
            margin=drift.link.concept_rule(periods).margin,
        ),
        "The change among the rows that the weight points to. At or below zero, the test found nothing. The answer "
        "at the top of the page has a wider interval, since it allows for the number of windows tested.",
        alt="The residual test's estimate for each window, with its 95% interval.",
    )
    n_late = drift.link.RESIDUAL_ROWS * rates["estimate"][1:].mean()
    page.comment(
        f"No window shows a change, yet the intervals reach {residual['high'].max():.0%}. The test samples "
        f"{drift.link.RESIDUAL_ROWS:,} flights from a window, and only about {n_late:.0f} of them are late. That is "
        "too few to show that the link held.",
        only_if=(residual["p_adjusted"] > 0.05).all()
        and residual["high"].max() > 0.05
        and min(map(len, periods.windows)) > drift.link.RESIDUAL_ROWS
        and n_late < 200,
    )
if len(apart := residual["window"][residual["p_value"].isna()]):
    page.say(f"In {text.listed(apart)} {NO_OVERLAP}.")

# %% [markdown]
# ## Beside the paper
#
# Paper A finds strong covariate shift and no concept drift.

# %% jupyter={"source_hidden": true}
# Shows a table
page.table(
    "beside_paper",
    drift.beside_paper(study, periods.numeric_label),
    "Ranges over the windows.",
)

# %% [markdown]
# ## Take-aways
#
# - With many rows nearly everything is significant. Read how *far* a feature moved.
# - When neighbouring rows are alike, shuffle blocks and not rows.
# - "Not significant" is not "no concept drift". Only a narrow interval round zero says that.
#
# ## Limits
#
# The alarm looks at one feature at a time, so it misses a change in how features go together. A season as
# strong as those in training passes quietly, although a model may suffer in it. When the periods have no
# similar rows, no test can tell a new rule from new inputs. [Chapter 10](10_scenarios.ipynb) tries all these
# tests on drift that is known.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **2.1. By hand.** Set `answer_2_1` to the KS statistic of 1, 2, 3, 4, 5 against 2, 3, 4, 5, 100. Would it change
# if 100 were 6?

# %% [markdown] tags=["hint"]
# At each value, compare the two shares that lie at or below it.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# It would not change. KS sees only the order of the values, and not how far they travelled.
answer_2_1 = ks_of([1, 2, 3, 4, 5], [2, 3, 4, 5, 100])

# %% [markdown] tags=["exercise"]
# **2.2. Break the repair.** Shuffle the first 3,500 rows of `calm` among themselves, and the last 500 among
# themselves. The real KS cannot change. Set `answer_2_2` to the median of the new `block_p_value`s. Why do they fall?

# %% [markdown] tags=["hint"]
# `part.sample(frac=1)` shuffles a table, and `pd.concat` joins the two parts again.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# Shuffled blocks all look alike, so the deals no longer show how far the column strays.
parts = [
    part.sample(frac=1, random_state=seed) for part in (calm[:3500], calm[3500:])
]
answer_2_2 = pd.concat(parts).apply(block_p_value, window_rows=500, rng=rng).median()

# %% [markdown] tags=["exercise"]
# **2.3. Write code.** Set `answer_2_3` to the KS between the earlier and the later half of `before`. Does the
# first window stand out from what happened within the training period?

# %% [markdown] tags=["hint"]
# `np.array_split(before, 2)` gives the halves. Do not shuffle them.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
# The window stands out only if its KS is clearly the larger.
earlier, later = np.array_split(before, 2)
answer_2_3 = ks_of(earlier, later)
pd.Series({"between the halves": answer_2_3, "first window": ks_of(before, after)})
