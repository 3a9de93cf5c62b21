"""What a window is compared with: the same part of a cycle, and a reference that the model does not flatter."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import xdrift as xd
from tests.checks.audit.loans import audited, later, loans, risk, verdicts

NUMBERS = ["income", "debt", "noise"]


def readings(start, end, every, seed=0, yearly=0, weekly=0):
    rng = np.random.default_rng(seed)
    date = pd.date_range(start, end, freq=every, inclusive="left")
    cycle = -yearly * np.cos(2 * np.pi * date.day_of_year / 365) + weekly * (date.day_of_week >= 5)
    return pd.DataFrame(
        {"date": date, "heat": 12 + cycle + rng.normal(0, 2, len(date)), "load": rng.normal(size=len(date))}
    )


def demand(rows):
    return rows["heat"] / 4 + rows["load"]


def checked(reference, current, model=demand, **options):
    return xd.audit(model, reference, current, time="date", rng=0, **options)


@pytest.mark.parametrize("since", ["2021", "2022"])
def test_a_quiet_seasonal_year_is_quiet_and_names_its_cycle(since):
    audit = checked(
        readings(since, "2023", "4h", yearly=10), readings("2023", "2023-08", "4h", 1, 10), windows="month"
    )
    assert "act" not in {audit.action, *audit.windows["action"]} and audit.about["cycles"] == ["year"]


def test_a_winter_in_july_is_seen_unless_seasons_are_switched_off():
    reference = readings("2021", "2023", "4h", yearly=10)
    july = readings("2023-07", "2023-08", "4h", 1)
    audit = checked(reference, july)
    assert audit.action == "act" and "at the same time of year" in audit.why[0]
    assert checked(reference, july, season="none").about["cycles"] == []


def test_daily_windows_allow_for_the_week_and_share_out_the_level():
    reference = readings("2023-01-02", "2023-03-01", "15min", weekly=8)
    current = readings("2023-03-01", "2023-03-10", "15min", 1, weekly=8)
    current.loc[current["date"] >= "2023-03-09", "heat"] += 8  # a Thursday like a Sunday
    audit = checked(reference, current, windows="day")
    assert audit.windows["action"].eq("act").tolist() == [False] * 8 + [True]
    assert audit.about["cycles"] == ["week"] and audit.thresholds.level == pytest.approx(0.0025 * 12 / 730)


def test_wide_swings_in_one_feature_hide_no_step_in_another():
    current = readings("2023", "2023-04", "4h", 1, yearly=20)
    audit = checked(
        readings("2022", "2023", "4h", yearly=20), current.assign(load=current["load"] + 1.2), windows=1
    )
    assert audit.columns["shifted"].tolist() == [False, True]


def test_a_calendar_column_may_be_declared_and_may_not_stick():
    def with_term(rows):
        return rows.assign(term=rows["date"].dt.month // 2 * 7.5, hour=rows["date"].dt.hour)

    def model(rows):
        return rows["term"] / 4 + rows["load"] + rows["hour"] / 3

    reference = with_term(readings("2023", "2023-07", "5h"))
    current = with_term(readings("2023-09", "2023-12", "5h", 1))
    declared = pd.DataFrame({"feature": ["term"], "calendar": [True]})
    assert checked(reference, current, model).action == "act"
    assert checked(reference, current, model, features=declared).action == "none"
    dateless = current.assign(date=current["date"].dt.floor("D"), hour=0)
    stuck = checked(reference, dateless, model, features=declared).incidents.iloc[0]
    assert stuck[["column", "change"]].tolist() == ["hour", "constant"]
    in_minutes = current.assign(hour=current["hour"] * np.where(current["date"] < "2023-11", 1, 60))
    rescaled = checked(reference, in_minutes, model, features=declared).incidents.iloc[0]
    assert rescaled[["column", "remedy"]].tolist() == ["hour", "mend"]


@pytest.mark.parametrize(("noise", "falls"), [(1, False), (2, True)])
def test_an_error_that_rose_before_the_first_window_shows_against_training_rows(noise, falls):
    def priced(rows, noise, seed):
        return rows.assign(bad=2 * rows["debt"] + np.random.default_rng(seed).normal(0, noise, len(rows)))

    reference = priced(loans(1000), 1, 2)
    model = RandomForestRegressor(10, max_depth=12, random_state=0).fit(
        reference[["debt", "noise"]], reference["bad"]
    )
    audit = audited(priced(later(500), noise, 3), model, reference, label="bad", windows=1)
    assert audit.about["reference"]["performance"] < 0.6 * audit.windows["performance"].item()
    assert (verdicts(audit)["performance_declines"] == "yes") == falls


def test_points_that_are_higher_for_the_safe_are_read_that_way():
    current = later()
    current.loc[400:, "bad"] = current["bad"][:400].to_numpy()
    audit = audited(current, lambda rows: 700 - 200 * risk(rows), label="bad")
    assert audit.windows["performance"].iloc[0] > 0.8 and verdicts(audit)["performance_declines"] == "yes"
    assert "lower score means a positive" in " ".join(audit.notes)


@pytest.mark.parametrize(("n_trees", "action"), [(20, "act"), (100, "watch")])
def test_a_bias_on_the_reference_warns_and_only_a_large_one_puts_a_loss_in_doubt(n_trees, action):
    def with_claims(rows, years, seed):
        rng = np.random.default_rng(seed)
        cover = years * rng.uniform(0.1, 1, len(rows))
        return rows.assign(bad=rng.poisson(cover * np.exp(2 + rows["debt"] / 3))), np.log(cover)

    reference, offset = with_claims(loans(1500), 1, 0)
    model = LGBMRegressor(n_estimators=n_trees, num_leaves=4, objective="poisson", verbose=-1, n_jobs=1)
    model.fit(reference[["debt", "income"]], reference["bad"], init_score=offset)
    miss = (model.predict(reference[["debt", "income"]]) - reference["bad"]).mean() / reference["bad"].std()
    audit = audited(with_claims(later(), 0.3, 1)[0], model, reference, label="bad")
    assert (miss > 0.5) == (action == "watch") and audit.action == action and "offset" in audit.warnings[0]
    assert verdicts(audit)["performance_declines"] == {"act": "yes", "watch": "unclear"}[action]


def weakened(rows, share, seed=5):
    """A share of the labels are drawn by a coin."""
    rng = np.random.default_rng(seed)
    return rows.assign(bad=rows["bad"].mask(rng.random(len(rows)) < share, rng.integers(2, size=len(rows))))


@pytest.fixture(scope="module")
def keen():
    return XGBClassifier(n_estimators=20, learning_rate=1, n_jobs=1).fit(
        loans(1500)[NUMBERS], loans(1500)["bad"]
    )


def test_the_baseline_is_the_models_own_figure_whatever_the_current_rows_are(keen):
    own = roc_auc_score(loans(1500)["bad"], keen.predict_proba(loans(1500)[NUMBERS])[:, 1])
    for share in (0, 0.7):
        window = audited(weakened(later(), share), keen, label="bad", windows=1).windows.iloc[0]
        assert window["performance"] + window["loss"] == pytest.approx(own)


@pytest.mark.parametrize(
    ("share", "is_said", "expected"),
    [(0, False, ("watch", "look", "unclear")), (0.7, False, ("act", "retrain", "yes")), (0, True, None)],
)
def test_against_training_rows_only_a_loss_out_of_fold_stands(keen, share, is_said, expected):
    audit = audited(weakened(later(), share), keen, label="bad", reference_is_training=is_said)
    losses = audit.incidents.query("finding == 'performance_declines'")
    found = [(row.action, row.remedy, verdicts(audit)["performance_declines"]) for row in losses.itertuples()]
    assert found == ([expected] if expected else [])
    assert audit.windows["estimated_performance"].max() < 0.9 < audit.about["reference"]["performance"]


def test_a_loss_against_a_held_out_reference_stands_and_nothing_is_fitted_without_one(keen):
    seeds = []

    def refit(rows, labels, seed):
        seeds.append(seed)
        return XGBClassifier(**keen.get_params()).fit(rows, labels)

    model, held_out = xd.adapt(keen, refit=refit), loans(3000, 7)
    assert audited(later(), model, held_out, label="bad").action == "none" and not seeds
    audit = audited(weakened(later(), 0.4), model, held_out, label="bad")
    assert audit.action == "act" and len(seeds) == 6 and not audit.about["reference_is_flattered"]


@pytest.mark.parametrize("has_labels", [True, False])
def test_an_approved_figure_replaces_the_references(has_labels):
    reference = loans(1500) if has_labels else loans(1500).drop(columns="bad")
    met, missed = (audited(later(), risk, reference, label="bad", baseline=each) for each in (0.85, 0.97))
    assert verdicts(met)["performance_declines"] == "no"
    assert (missed.action, missed.about["baseline"]) == ("act", "approved")
    assert (missed.windows["performance"] + missed.windows["loss"]).tolist() == pytest.approx([0.97] * 2)


def test_an_approved_error_is_scaled_by_the_season():
    def sold(rows, seed):
        noise = np.random.default_rng(seed).normal(size=len(rows)) * np.exp(rows["heat"] / 10)
        return rows.assign(y=demand(rows) + noise)

    reference, july = (
        sold(readings("2021", "2023", "4h", yearly=10), 0),
        sold(readings("2023-07", "2023-08", "2h", 1, 10), 1),
    )
    approved = (reference["y"] - demand(reference)).abs().mean()
    usual, halved = (checked(reference, july, label="y", baseline=each * approved) for each in (1, 0.5))
    assert usual.windows["performance"].item() > 1.5 * approved
    assert (usual.action, halved.action) == ("none", "act")


@pytest.mark.parametrize("baseline", [0.4, 85, -1, "high", True, np.nan])
def test_a_baseline_out_of_range_gets_one_message(baseline):
    with pytest.raises(xd.InputError, match="baseline is .*Give the approved ROC-AUC"):
        audited(later(), label="bad", baseline=baseline)


def test_a_model_that_is_no_better_than_chance_is_watched_though_it_has_lost_nothing():
    audit = audited(later(), lambda rows: rows["noise"], label="bad")
    assert audit.incidents[["change", "action"]].to_numpy().tolist() == [["chance", "watch"]]


@pytest.mark.parametrize(("marker", "is_told"), [(-999, True), (0, True), (-999, False), (0, False)])
def test_a_booster_is_refused_only_if_it_has_forgotten_a_marker(marker, is_told):
    def with_marker(rows):
        is_high = rows["debt"] > 0.8
        return rows.assign(debt=rows["debt"].mask(is_high if is_told else rows.index % 5 == 0, marker))

    reference = with_marker(loans(3000))
    model = XGBClassifier(n_estimators=20, max_depth=3, missing=marker if is_told else np.nan)
    booster = model.fit(reference[NUMBERS], reference["bad"]).get_booster()
    assert audited(with_marker(later()), model, reference, label="bad").action != "act"
    with pytest.raises(xd.InputError, match=f"missing={marker}") if is_told else nullcontext():
        audited(with_marker(later()), booster, reference, label="bad")
