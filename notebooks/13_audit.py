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
# # How do I watch my own model?

# %% jupyter={"source_hidden": true} tags=["parameters"]
# Parameters
boosted_shuffles = 19  # shuffled histories of a boosted model
seed = 42  # of every forest, sample and simulation
strict = False  # fail if a dataset is missing
export_dir = None  # a folder for the figures and tables

# %% jupyter={"source_hidden": true}
# Set-up
import numpy as np
import pandas as pd
from scipy.stats import wasserstein_distance
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import plots, text
from xdrift.publish.page import Page

page = Page("13_audit", globals())
bank = page.dataset("bank")
pd.set_option("display.max_colwidth", None)

# %% [markdown]
# Every month, an analyst must say whether anyone should act on a model. After this chapter you can
#
# - measure how far a model's explanations have shifted;
# - tell a broken export from a changed world, and date either;
# - decide whether to ship a retrained model.

# %% [markdown] tags=["lab"]
# The data is a Portuguese bank's telemarketing calls {cite:p}`moro2014`, and the label says whether the client
# opened a deposit. We train on May to July 2008, just before the financial crisis, and keep the model running until
# June 2009. The audit lists each change that it finds as an **incident**, with a remedy: `mend` a fault in the
# export, `retrain` a model that has lost, or `look`, where the rows cannot tell a fault from a real change.

# %% tags=["lab"]
calls = bank.table.assign(month=bank.time, opened=bank.y)
features = list(bank.table)
reference = calls[calls["month"] < "2008-08"]
current = calls[calls["month"].between("2008-08", "2009-06")]


def trained(rows, features):
    learner = XGBClassifier(
        n_estimators=40, max_depth=3, learning_rate=0.15, enable_categorical=True
    )
    return learner.fit(rows[features], rows["opened"])


model = trained(reference, features)
options = {"time": "month", "label": "opened", "progress": False, "rng": seed}
options |= {"reference_is_training": True}
audit = xd.audit(model, reference, current, windows="month", **options)
audit.incidents.query("action == 'act'")[["remedy", "began", "detail"]]

# %% jupyter={"source_hidden": true}
# Puts the answer at the top of the page, and stores the results
months = audit.windows
tested = months[months["explanation_shift"].notna()]
urgent = audit.incidents.query("action == 'act'")
page.store("findings", audit.findings)
page.store("windows", months.reset_index())
page.store("columns", audit.columns.reset_index())
page.store("incidents", audit.incidents)
page.answer(
    f"**The audit says *act* in {(tested['action'] == 'act').sum()} of the {len(tested)} months with enough "
    f"calls.** In June 2009, {text.counted(len(urgent), 'large incident')} remain open, and "
    f"it finds {text.counted((audit.incidents['remedy'] == 'mend').sum(), 'fault')} in the export."
)

# %% [markdown] tags=["lab"]
# ## Watch the explanations, not only the inputs
#
# A monitor of inputs fires for any column that moves, whether the model uses it or not. Following
# {cite:t}`mougan2023`, we compare the model's SHAP values too. A column that the model ignores has SHAP values of
# zero, wherever it goes. Take three reference rows and three current ones, with their SHAP values in rising order:
#
# | feature | reference | current | mean distance |
# |---|---|---|---|
# | income | −2, 0, 2 | −1, 1, 3 | 1 |
# | age | −1, 0, 1 | −1, 0, 1 | 0 |
#
# Pairing the sorted values and averaging their distances gives the Wasserstein distance $W$. We divide it by the
# size of a typical explanation. The reference's absolute values add up to 6 over three rows, or 2 a row. So the
# **explanation shift** of income is 1 / 2. In general,
#
# $$\text{shift}_j = \frac{W(\phi_j^\text{reference},\ \phi_j^\text{window})}
# {\text{mean over reference rows of } \sum_i |\phi_i|}.$$

# %% [markdown] tags=["lab"]
# ## The method in the open
#
# Here it is for November 2008.

# %% tags=["lab"]
november = current[current["month"] == "2008-11"]
before = xd.shap_values(model, reference[features])
after = xd.shap_values(model, november[features])

typical_total = before.abs().sum(axis="columns").mean()
distances = {
    name: wasserstein_distance(before[name], after[name]) for name in features
}
shift = pd.Series(distances) / typical_total
shift.nlargest(3)

# %% [markdown] tags=["lab"]
# The audit sums the same area in 32 slices, so that it can repeat the sum for 1,999 shuffles of blocks of rows.

# %% tags=["lab"]
np.allclose(shift, audit.shifts.loc["2008-11"], atol=0.005)

# %% [markdown]
# ## Month by month
#
# A month calls for action when a change is both **significant** and **large**. Large means, for example, an
# explanation shift above 0.1, a loss of 0.02 in ROC-AUC, or twice the events that were predicted. So does a rise of
# 5 points in {term}`unfamiliar` rows, which hold a value that the reference never showed.
#
# Significant means $p \le 0.0025$. At the usual 0.05, one test a month would cry wolf in 46% of quiet years. At
# 0.0025 it does so in 3%, which leaves room for several tests.

# %%
shown = ["action", "unfamiliar", "performance", "observed", "predicted"]
audit.windows.query("rows >= 50")[shown]

# %% jupyter={"source_hidden": true}
# Shows a figure
remedies = urgent.set_index("id")["remedy"]
page.comment(
    f"ROC-AUC was {audit.about['reference']['performance']:.2f} on the reference, but the model learnt from those "
    f"rows. So the audit refits the learner, and takes what that reaches out of fold: "
    f"{months.loc['2008-08', ['performance', 'loss']].sum():.2f}. August is already at "
    f"{months.loc['2008-08', 'performance']:.2f}, which is chance. That loss comes before any break, so its remedy is "
    f"`retrain`. In June {months.loc['2009-06', 'observed']:.0%} open a deposit, where "
    f"{months.loc['2009-06', 'predicted']:.0%} are predicted. By then the interest rate has left its range in every "
    "row. No sound row is left to compare, so that remedy is `look`.",
    only_if=months.loc["2008-08", "performance_low"] < 0.5
    and remedies.get("performance_declines") == "retrain"
    and remedies.get("calibration_shifts") == "look"
    and remedies.get("breaks/euribor3m") == "look",
)
leading = audit.shifts.max().nlargest(3).index
page.figure(
    "shifts",
    plots.lines(
        audit.shifts[leading]
        .reset_index()
        .melt("window", var_name="feature", value_name="estimate"),
        "window",
        "explanation shift",
        hue="feature",
        xlabel="month with enough calls",
        reference=audit.thresholds.shift,
    ),
    "The three features whose explanations shift most. The dashed line is the threshold for action.",
    alt="Explanation shift by month for three features, against a threshold of 0.1.",
)
rate_shift = audit.shifts["euribor3m"]["2008-11":]
page.comment(
    f"The interest rate `euribor3m` sinks from {reference['euribor3m'].mean():.1f} to "
    f"{current['euribor3m'].iloc[-1]:.1f}, yet its shift stays near {rate_shift.mean():.2f}. A tree treats every "
    f"lower rate like the lowest that it saw. So the crisis shows in the unfamiliar rows, which go from "
    f"{months.loc['2008-08', 'unfamiliar']:.0%} in August to {months.loc['2008-10', 'unfamiliar']:.0%} in October.",
    only_if="euribor3m" in leading
    and np.ptp(rate_shift) < 0.05
    and months.loc["2008-08", "unfamiliar"] < 0.1
    and months.loc["2008-10", "unfamiliar"] > 0.5,
)

# %% [markdown]
# ## Since when, and whose fault?
#
# To date a change, the audit ranks each row's value within the reference, and fits a step or a ramp to those ranks.
# The range of the {term}`onset` holds every start that fits about as well as the best. A rank cannot go below the
# reference's lowest, so the first departure counts most, however far the column falls afterwards.

# %% jupyter={"source_hidden": true}
# Shows a figure
traced = ["euribor3m", "nr.employed"]
means = pd.concat([reference, current]).groupby("month")[traced].mean()
page.figure(
    "onsets",
    plots.onsets(means, audit.columns, reference["month"].max()),
    "The interest rate, and the number of people in work in thousands, with the onset that the audit gives each.",
    alt="Monthly means of two columns from May 2008 to June 2009. Both fall, and a line marks each onset.",
)

# %% [markdown]
# A **break** is a run of 30 or more rows in which a column does what it never does in the reference. The interest
# rate's fall is one, and the audit cannot know that it is real. We do know, so we accept it until a date. Its rows
# then count as sound, and the loss in them gets its remedy.

# %%
known = pd.DataFrame([{"finding": "breaks", "column": "euribor3m"}])
known = known.assign(until="2009-12-31", why="The central bank cut its rates.")
informed = xd.audit(
    model, reference, current, windows="month", accepted=known, **options
)
by_id = informed.incidents.drop_duplicates("id").set_index("id")
by_id.loc[["breaks/euribor3m", "calibration_shifts"], ["action", "remedy"]]

# %% [markdown]
# Other breaks can only be faults: a column that is empty, stuck, or in units that no population could reach. A break
# needs no window, so it shows however late it starts. Here we draw 1,000 calls from the reference, and plant a fault
# in the last 60: their ages are multiplied by 100.

# %%
drawn = reference[features].sample(1000, random_state=seed)
faulty = xd.plant(drawn, "units", "age", start=0.94)
late = xd.audit(model, reference[features], faulty, rng=seed)
late.incidents[["remedy", "began", "rows", "detail"]]

# %% [markdown]
# ## Retrain, and decide
#
# In July 2009 we fit a new model on the calls since March. Any retrain changes some reasons, so the audit also runs
# the {term}`shuffled history`.

# %%
spring = current[current["month"] >= "2009-03"]
june = spring[spring["month"] == "2009-06"]
new_model = trained(spring, features)
retrain = {
    "new_model": new_model,
    "new_train": spring,
    "n_shuffles": boosted_shuffles,
}
review = xd.audit(model, reference, june, windows="month", **retrain, **options)
review.swaps.head(3)

# %% jupyter={"source_hidden": true}
# Comments on the result
page.store("swaps", review.swaps)
page.say(text.plain(review.sentences["explanations_change"]))

# %% [markdown]
# The new model learnt from June, so those calls cannot clear it. Later ones can.

# %%
later = calls[calls["month"] >= "2009-07"]
decision = xd.audit(model, reference, later, windows=1, **retrain, **options)
review.ship, decision.ship

# %% [markdown]
# From then on it is the new model that is audited, against its own training rows.

# %%
follow_up = xd.audit(new_model, spring, later, windows="quarter", **options)
follow_up.windows[shown]

# %% jupyter={"source_hidden": true}
# Comments on the result
quarters = follow_up.windows
page.store("follow_up", quarters.reset_index())
old_auc, new_auc = decision.comparison.loc["performance", ["old", "new"]]
page.say(text.plain(decision.sentences["new_model_worse"]))
top = review.swaps.iloc[0]
economy = features[-5:]
page.comment(
    f"**The new model ranks better, but needs its own cutoff and reasons, and more watching.** "
    f"On the later calls the new model's ROC-AUC is "
    f"{new_auc:.2f}, against the old one's {old_auc:.2f}. But the commonest new reason is `{top['new']}`, which "
    f"describes the economy and not the client. The economy goes on moving, so at least "
    f"{quarters['unfamiliar'].min():.0%} of each later quarter's rows are unfamiliar. A retrain does not mend "
    "features that never return to where they were.",
    only_if=new_auc > old_auc
    and top["new"] in economy
    and review.rows["new_reason_1"].mode()[0] == top["new"]
    and follow_up.columns["unfamiliar"].idxmax() in economy
    and (quarters["action"] == "act").all(),
)

# %% [markdown]
# ## Beside the paper
#
# {cite:t}`mougan2023` train a classifier to tell two sets of SHAP values apart. We take one feature at a time.
#
# ## Take-aways
#
# - Mend a fault, and retrain for a loss that sound rows show. Never retrain on broken rows.
# - A tree's explanations stop moving where its training range ends, so count the unfamiliar rows too.
# - "Performance did not fall" is worth only as much as the baseline.
#
# The [guide](../book/guide) audits a model of your own.
#
# ## Limits
#
# The calls are dated only by month, so the audit cannot tell which calls of a month resemble one another, and it
# finds small changes too readily. A feature can keep its distribution of SHAP values while it changes for every
# single row, and the shift does not see that. The [reference](../book/reference/audit.md) gives every rule.

# %% jupyter={"source_hidden": true}
# Writes the figures and tables to export_dir, if one is set
page.close()

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **13.1. By hand.** In the small example, let the current SHAP values of age be −3, 0 and 3. Their mean has not moved.
# Set `answer_13_1` to the explanation shift of age.

# %% [markdown] tags=["hint"]
# Pair the sorted values, average their distances, and divide by a reference row's typical total.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
answer_13_1 = wasserstein_distance([-1, 0, 1], [-3, 0, 3]) / 2
answer_13_1

# %% [markdown] tags=["exercise"]
# **13.2. Break the data.** Suppose that November's export lost every `age`. Audit that month,
# and set `answer_13_2` to the
# remedy of the incident about `age`.

# %% [markdown] tags=["hint"]
# Use `november.assign(age=np.nan)` as the current table, and look in `incidents`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
broken = xd.audit(model, reference, november.assign(age=np.nan), **options)
answer_13_2 = broken.incidents.query("column == 'age'")["remedy"].iloc[0]
answer_13_2

# %% [markdown] tags=["exercise"]
# **13.3. Write code.** Fit the model again without the last five features, which describe the economy. Audit November,
# and set `answer_13_3` to its share of unfamiliar rows.

# %% [markdown] tags=["hint"]
# Call `trained(reference, features[:-5])`. The audit's `rows` have a column `unfamiliar`.

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution
about_clients = trained(reference, features[:-5])
plain = xd.audit(about_clients, reference, november, **options)
answer_13_3 = plain.rows["unfamiliar"].mean()
answer_13_3
