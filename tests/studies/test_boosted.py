"""Chapter 12, on tables whose answers are known by construction."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import xdrift as xd
from xdrift import studies
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.intervals import Estimate
from xdrift.studies import plans, probes, shuffles
from xdrift.studies.boosted import BOOSTED, FOREST, early_warning, windows
from xdrift.studies.boosted.early_warning import AGE, ESTIMATE, INPUTS, SHIFT, SIGNALS
from xdrift.studies.engine import Replicate
from xdrift.studies.setup import Setup
from xdrift.studies.tables import by_dataset, pick

SMALL = {"n_rounds": 15, "boosted_rows": 600, "boosted_samples": 1, "n_trees": 20, "n_shuffles": 19}


@cache
def story(fault):
    """In the last 40% a sensor creeps up, the link turns round, or the rows crowd round the boundary."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 6)), columns=[f"x{j}" for j in range(1, 7)])
    progress = np.linspace(-1.5, 1, len(X)).clip(min=0)
    if fault == "harder":
        X = X.mul(1 - 0.9 * progress, axis="index")
    effect = 3 - 6 * progress if fault == "link" else 3
    y = rng.random(len(X)) < special.expit(effect * X["x1"] + X["x2"] - X["x3"])
    if fault == "sensor":
        X["x1"] += 5 * progress
    return xd.split(xd.load(X.assign(label=y.astype(int)), label="label"), windows=2)


@cache
def study():
    faults = {fault: story(fault) for fault in ("sensor", "link")}
    return studies.follow_boosted_trees(faults, **SMALL)


def test_a_failing_sensor_is_warned_of_and_a_changing_link_is_not():
    stretches = study().stretches.query("learner == @BOOSTED").set_index(["dataset", "stretch"])
    for fault, shifts in (("sensor", True), ("link", False)):
        first = stretches.loc[fault, 1]
        last = stretches.loc[fault, 12]
        assert first["error"] < 0.25 and last["error"] > first["error"] + 0.1
        assert first[SHIFT] < 0.1
        assert (last[SHIFT] > 0.2) == (last[INPUTS] > first[INPUTS] + 0.05) == shifts
    correlations = study().correlations.set_index(["dataset", "learner", "signal"])["estimate"]
    assert correlations["sensor", BOOSTED, SHIFT] > 0.6 and correlations["link", BOOSTED, AGE] > 0.8


def watched(periods):
    return early_warning.watch(Setup(periods, "boosted-trees", n_rounds=30, most_fitted=1200, n_seeds=1))


def test_the_estimate_follows_rows_that_get_harder_and_is_blind_to_a_changing_link():
    harder = watched(story("harder"))
    assert harder["error"].corr(harder[ESTIMATE], "spearman") > 0.7
    assert harder[ESTIMATE].iloc[0] == pytest.approx(harder["error"].iloc[0], abs=0.05)
    assert harder[ESTIMATE].iloc[-1] > 3 * harder[ESTIMATE].iloc[0]
    link = study().stretches.query("dataset == 'link' and learner == @BOOSTED")
    assert link["error"].iloc[-1] > 0.5 and link[ESTIMATE].max() < 0.2


def test_the_estimate_reads_no_label_of_the_later_rows():
    periods = story("harder")
    y = periods.rows.y.copy()
    y[periods.edges[1] :] = np.nan
    blind = watched(replace(periods, rows=replace(periods.rows, y=y)))
    assert blind["error"].isna().all() and blind[ESTIMATE].equals(watched(periods)[ESTIMATE])


def test_the_estimate_of_a_numeric_error_follows_the_noise():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"shop": rng.choice(["web", "till"], 4000), "x": rng.normal(size=4000)})
    rows.loc[3200:, "shop"] = "web"
    rows["sales"] = rows["x"] + rng.normal(size=4000) * np.where(rows["shop"] == "web", 3, 0.3)
    table = watched(xd.split(xd.load(rows, label="sales"), categories=True))
    halves = table.groupby(table["stretch"] > 6)[["error", ESTIMATE]].mean()
    assert halves[ESTIMATE].tolist() == pytest.approx(halves["error"].tolist(), rel=0.15)


def test_a_changing_link_moves_shap_values_and_no_forest():
    def moved(measure, model):
        rows = pick(study().transfer, window="W2", measure=measure, model=model)
        return by_dataset(rows, "learner").loc["link"]

    signed = moved("moved", WINDOW_ONLY)
    assert signed[BOOSTED] > 0.4 > 0.2 > signed[FOREST]
    assert moved("moved", CUMULATIVE)[BOOSTED] < signed[BOOSTED]
    assert moved(probes.UNSIGNED, WINDOW_ONLY)[BOOSTED] < signed[BOOSTED]
    assert pick(windows.leads(study().fidelity), dataset="link")["estimate"].item().interval().low > 0


def test_chapters_12_and_15_give_one_figure_for_one_comparison():
    compared = studies.compare_methods({"link": story("link")}, **SMALL)
    for learner, method in ((BOOSTED, "XGBoost, SHAP"), (FOREST, "Isolation Forest, ExIFFI")):
        here = {"dataset": "link", "learner": learner}
        moved = pick(study().transfer, **here, window="W2", model=WINDOW_ONLY, measure=probes.UNSIGNED)
        there = pick(compared.estimates, method=method, model=WINDOW_ONLY, measure="moved")
        assert moved["estimate"].item().interval() == there["estimate"].item().interval()
        history = pick(study().changes, **here, model=CUMULATIVE)
        assert history["moved"].item() == pick(compared.changes, method=method)["moved"].item()


def test_paper_bs_score_is_weighted_as_in_chapter_7():
    """With a numeric label too. Each window is explained by the model of the rows before it, and of no other."""
    rows = story("link").rows
    periods = xd.split(xd.load(rows.X.assign(y=rows.y * 3 + rows.X["x1"]), label="y"), windows=3)
    setup = Setup(periods, "boosted-trees", n_rounds=5)
    means = []
    concordances = []
    for start, window in zip(periods.edges[1:], periods.windows):
        model = setup.fit((0, start)).estimator
        means.append(xd.shap_values(model, window.X).mean())
        concordances.append((1 + stats.kendalltau(window.y, model.predict(window.X)).statistic) / 2)
    expected = xd.stability_score(pd.DataFrame(means), concordances)
    assert windows.stability(setup)["S"].tolist() == pytest.approx(expected.tolist())


def test_the_shuffled_history_finds_the_changed_link():
    row = study().changes.set_index(["dataset", "learner", "model"]).loc["link", BOOSTED, WINDOW_ONLY]
    assert (row["verdict"], row["p_value"], row["wandering"]) == ("yes", 0.05, False)
    assert row["moved"] > row["shuffled"] + 0.1
    setup = Setup(story("link"), "boosted-trees", n_rounds=15, most_fitted=600)
    assert shuffles.history(setup, 19)[WINDOW_ONLY].features == ["x1"]


def test_the_study_states_its_k_and_too_few_datasets_decide_nothing():
    assert study().datasets["k"].tolist() == [2, 2]
    assert [each.verdict for each in study().findings] == ["unclear"] * 4


def test_a_table_without_labels_is_refused():
    with pytest.raises(xd.InputError, match="bare has no label"):
        studies.follow_boosted_trees({"bare": xd.split(xd.load(story("link").train.X))})


def test_a_table_with_too_few_positives_is_left_out_and_none_is_refused():
    X = story("link").train.X
    thin = xd.split(xd.load(X.assign(y=X.index % 500 == 0), label="y"), windows=2)
    both = studies.follow_boosted_trees({"thin": thin, "link": story("link")}, **SMALL)
    assert set(both.datasets["dataset"]) == set(both.transfer["dataset"]) == {"link"}
    with pytest.raises(xd.InputError, match="No dataset has enough labels"):
        studies.follow_boosted_trees(thin, **SMALL)


def errors(periods, learner):
    setup = Setup(periods, learner, n_rounds=60, n_trees=50, n_seeds=1)
    cases = [Replicate(setup, 0).case(step.span, step.window) for step in plans.static(periods)]
    return [early_warning.error(case) for case in cases]


def test_a_numeric_label_with_a_category():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"shop": rng.choice(["web", "till"], 1000), "x": rng.normal(size=1000)})
    rows["sales"] = 10 * (rows["shop"] == "web") + rows["x"] + 5 * (rows.index >= 800)
    periods = xd.split(xd.load(rows.rename(columns={"x": "x [kg] < 5"}), label="sales"), windows=2)
    assert errors(periods, "boosted-trees") == pytest.approx([0, 5], abs=0.2)
    assert np.isnan(errors(periods, "isolation-forest")).all()


def test_explanation_shift_is_in_units_of_the_references_importance():
    before = pd.DataFrame({"a": [1.0, -1.0], "b": [3.0, -3.0]})
    assert early_warning.explanation_shift(before, before + [2, 0]).tolist() == [0.5, 0]


def test_the_power_is_how_often_the_interval_clears_zero():
    values = stats.zscore(np.arange(8), ddof=1) * 0.4
    studies_run = np.random.default_rng(0).normal(0.3, 0.4, size=(20_000, 8))
    lows = stats.ttest_1samp(studies_run, 0, axis=1).confidence_interval().low
    assert early_warning.power(pd.Series(values)) == pytest.approx((lows > 0).mean(), abs=0.01)


@pytest.mark.parametrize(("sign", "verdict"), [(1, "yes"), (-1, "no")])
def test_the_verdicts_follow_the_signs(sign, verdict):
    rng = np.random.default_rng(0)
    tables = []
    for name in "abcd":
        error = rng.random(12)
        signals = dict.fromkeys(SIGNALS, np.roll(error, -1)) | {SHIFT: sign * error + 0.2 * rng.random(12)}
        tables.append(pd.DataFrame({"dataset": name, "learner": BOOSTED, "error": error, **signals}))
    stretches = pd.concat(tables, ignore_index=True)
    assert early_warning.findings(stretches)[0].verdict == verdict
    assert early_warning.findings(stretches[:24])[0].verdict == "unclear"
    warnings = early_warning.warnings(stretches).set_index(["when", "signal"])["estimate"]
    assert warnings["a stretch later", AGE].value == pytest.approx(1)

    leads = dict(zip("abc", sign * np.array([0.2, 0.21, 0.22])))
    transfer = pd.DataFrame(
        [
            (name, learner, "W1", WINDOW_ONLY, probes.UNSIGNED, Estimate(moved))
            for name, lead in leads.items()
            for learner, moved in ((BOOSTED, 0.5 + lead), (FOREST, 0.5))
        ],
        columns=["dataset", "learner", "window", "model", "measure", "estimate"],
    )
    finding = windows.lasting_finding(transfer)
    assert finding.verdict == verdict and finding.estimate.value == pytest.approx(sign * 0.21)

    shares = dict(zip(windows.RULES, (0.2, 0.5, 0.1)))
    fidelity = pd.DataFrame(
        [
            (name, "W1", method, Estimate(share))
            for name, lead in leads.items()
            for method, share in (shares | {windows.SHAP: 0.5 + lead}).items()
        ],
        columns=["dataset", "window", "method", "estimate"],
    )
    finding = windows.fidelity_finding(fidelity)
    assert finding.verdict == verdict and finding.estimate.value == pytest.approx(sign * 0.21)


def test_a_forest_that_isolates_every_positive_makes_no_error():
    rng = np.random.default_rng(0)
    odd = np.arange(2000) % 20 == 0
    rows = pd.DataFrame(rng.uniform(size=(2000, 2)) + 50 * odd[:, None], columns=["a", "b"]).assign(y=odd)
    assert errors(xd.split(xd.load(rows, label="y"), windows=1), "isolation-forest")[0] < 0.01
