"""Whole audits, of tables whose faults were planted."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression
from xgboost import XGBClassifier

import xdrift as xd
from tests.checks.audit.loans import FEATURES, audited, later, loans, risk, verdicts

NUMBERS = ["income", "debt", "noise"]


def from_row(table, row, **changes):
    return pd.concat([table[:row], table[row:].assign(**changes)])


def test_no_drift_is_no_action():
    audit = audited(later(), label="bad")
    assert audit.action == "none" and not audit.columns["drifted"].any() and not audit.not_checked
    assert list(audit.findings) == ["finding", "verdict", "measure", "estimate", "low", "high", "sentence"]
    assert verdicts(audit)["explanations_shift"] != "yes" and verdicts(audit)["unfamiliar_rows"] == "no"
    assert audit.columns.loc["noise", "importance"] == 0 and "Action: none" in audit._repr_html_()


def test_a_shift_calls_for_action_only_where_the_model_cares():
    used = audited(from_row(later(), 400, debt=lambda rows: rows["debt"] + 1))
    assert (
        used.action == "act" and used.columns.query("shifted and explanation_shift > 0.1").index[0] == "debt"
    )
    debt = used.columns.loc["debt"]
    assert debt["onset_low"] <= later()["date"][400] <= debt["onset_high"] and debt["cares"]
    assert used.windows["action"].tolist() == ["none", "act"]

    ignored = audited(from_row(later(), 400, noise=lambda rows: rows["noise"] + 100))
    assert ignored.action == "watch" and ignored.columns.query("drifted and not cares").index.tolist() == [
        "noise"
    ]
    lenient = {"shift": 5, "score_shift": 5}
    allowed = audited(from_row(later(), 400, debt=lambda rows: rows["debt"] + 1), thresholds=lenient)
    assert allowed.action == "watch" and "within the threshold of 5" in allowed.why[0]


def test_an_earlier_window_is_only_watched():
    current = later()
    current.loc[:399, "debt"] += 2
    audit = audited(current)
    assert audit.action == "watch" and audit.windows["action"].tolist() == ["act", "none"]
    assert audit.why[0].startswith("Earlier") and "“debt” is higher" in audit.why[0]
    assert "“debt” shifted" in audit.windows.loc["W1", "cause"] and set(audit.incidents["status"]) == {"over"}
    assert abs(audit.incidents.query("column == 'debt'")["ended"].item() - current["date"][399]).days <= 1


def test_units_renamed_levels_and_an_empty_column_are_each_named():
    changes = {
        "income": lambda r: r["income"] * 1000,
        "branch": lambda r: r["branch"].str.upper(),
        "debt": np.nan,
    }
    audit = audited(from_row(later(), 400, **changes))
    assert audit.columns["change"].tolist() == ["units", "empty", "renamed levels", ""]
    factor = re.search(r"about ([\d,]+) times", " ".join(audit.why))[1].replace(",", "")
    assert audit.action == "act" and float(factor) == pytest.approx(1000, rel=0.05)
    assert audit.rows["unfamiliar"][400:].all() and audit.rows["unfamiliar"][:400].mean() < 0.02


def test_a_break_in_the_last_days_is_named_though_blocks_cannot_show_it():
    audit = audited(from_row(later(), 680, debt=np.nan))
    assert audit.action == "act" and audit.columns.loc["debt", "change"] == "empty"


def test_late_labels_let_the_latest_labelled_window_decide():
    current = later(1200)
    current.loc[400:799, "bad"] = np.random.default_rng(0).permutation(current["bad"][400:800])
    audit = audited(from_row(current, 800, bad=np.nan), label="bad", windows=3)
    assert audit.action == "act" and verdicts(audit)["performance_declines"] == "yes"
    assert "in W2, and was" in audit.why[0] and "table_incomplete" not in set(audit.incidents["finding"])
    assert verdicts(audit)["concept_drift"] == "yes" and audit.windows["labelled"].tolist() == [400, 400, 0]


def test_a_model_flatters_its_training_rows():
    reference = loans(1500).drop(columns="branch")
    model = XGBClassifier(n_estimators=20, learning_rate=1, n_jobs=1).fit(
        reference[NUMBERS], reference["bad"]
    )
    assumed, told = (
        audited(later(), model, reference, label="bad", reference_is_training=said) for said in (False, True)
    )
    for audit in (assumed, told):
        assert audit.about["reference"]["performance"] > audit.windows["performance"].max() + 0.1
        assert (
            audit.action != "act"
            and audit.about["reference_is_flattered"]
            and "training rows" in audit.notes[0]
        )


def test_thin_and_empty_months_get_no_verdict():
    current = later(1130)
    audit = audited(current[current["date"].dt.month != 2], windows="month")
    thin = "not enough evidence"
    assert audit.windows["action"].to_dict() == {
        "2024-01": "none",
        "2024-02": thin,
        "2024-03": "none",
        "2024-04": thin,
    }
    assert audit.incidents["change"].tolist() == ["no rows"] and audit.why[-1].startswith("2024-03 decides")
    assert audit.rows["reasons"].notna().all()


def test_equal_windows_deal_the_rows_of_a_day():
    current = later(900).assign(date=pd.to_datetime(np.repeat(["2024-01-01", "2024-01-02"], [500, 400])))
    assert audited(current).windows["rows"].tolist() == [450, 450]


def test_a_calendar_column_decides_nothing():
    def seasonal(rows):
        return rows["month"] + rows["debt"]

    reference, current = (
        rows.assign(month=rows["date"].dt.month) for rows in (loans(1400), loans(700, 1, "2023-09-01"))
    )
    audit = audited(current, seasonal, reference, windows="month")
    month = audit.columns.loc["month"]
    assert audit.action == "none" and month["calendar"] and month["explanation_shift"] > 1


def test_rows_keep_their_order_index_and_true_reasons():
    reference, current = loans(600), later(300).sample(frac=1, random_state=0).set_axis([7, 8, 9] * 100)
    current = current.assign(who=range(300), date=current["date"].mask(np.arange(300) == 5))
    model = LinearRegression().fit(reference[NUMBERS], 3 * reference["debt"] - 0.01 * reference["income"])
    rows = audited(current, model, reference, k=2, identifier="who").rows
    assert rows.index.equals(current.index) and rows["who"].tolist() == list(range(300))
    assert rows.iloc[5].drop("who").isna().all()
    dated = current["date"].notna().to_numpy()
    assert rows["score"][dated].to_numpy() == pytest.approx(model.predict(current[NUMBERS])[dated])
    plain = dated & (current["debt"] > 1).to_numpy() & (current["income"] > 50).to_numpy()
    assert set(rows["reasons"][plain]) == {"debt (+); income (-)"}


def test_a_regressor_is_judged_by_its_error():
    rng = np.random.default_rng(0)
    reference, current = (
        rows.assign(bad=rows["debt"] + rng.normal(size=len(rows))) for rows in (loans(1500), later())
    )
    model = LinearRegression().fit(reference[NUMBERS], reference["debt"])
    audit = audited(from_row(current, 400, bad=lambda rows: rows["bad"] + 2), model, reference, label="bad")
    errors = (
        (reference["bad"] - reference["debt"]).abs().mean(),
        (current["bad"] + 2 - current["debt"])[400:].abs().mean(),
    )
    found = audit.findings.set_index("finding")["estimate"]
    assert audit.action == "act" and found["performance_declines"] == pytest.approx(errors[1] / errors[0] - 1)
    assert found["calibration_shifts"] == pytest.approx(-2, abs=0.2)


def test_a_detector_on_arrays_and_polars_and_its_anomalies_rank_first():
    reference, current = (
        rows[NUMBERS].assign(odd=rows["debt"].abs() > 1.8) for rows in (loans(800), later(400))
    )
    forest = IsolationForest(n_estimators=20, random_state=0).fit(reference[NUMBERS].to_numpy())
    arrays = xd.audit(forest, reference[NUMBERS].to_numpy(), current[NUMBERS].to_numpy(), rng=0)
    polars = xd.audit(forest, pl.from_pandas(reference), pl.from_pandas(current), label="odd", rng=0)
    assert arrays.columns["explanation_shift"].tolist() == polars.columns["explanation_shift"].tolist()
    assert polars.windows["performance"].iloc[0] > 0.75 and "(" not in arrays.rows["reasons"][0]


@pytest.mark.parametrize("reversed_link", [False, True])
def test_a_retrain_is_told_from_chance(reversed_link):
    reference, current = loans(500), later(500)
    current["bad"] = (current["noise"] > 0).astype(float) if reversed_link else current["bad"]
    old, new = (
        XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1).fit(rows[NUMBERS], rows["bad"])
        for rows in (reference, current)
    )
    settings = {"label": "bad", "windows": 1, "new_model": new, "new_train": current, "n_shuffles": 19}
    audit = audited(current, old, reference, **settings)
    assert (audit.action == "act") == (verdicts(audit)["explanations_change"] == "yes") == reversed_link
    leading = [xd.shap_values(each, current[NUMBERS]).abs().idxmax(axis="columns") for each in (old, new)]
    assert audit.rows["reason_changed"].tolist() == (leading[0] != leading[1]).tolist()
    assert audit.swaps["share"].sum() == pytest.approx(audit.rows["reason_changed"].mean())


def test_a_new_model_without_its_rows_gets_no_verdict():
    audit = audited(later(), new_model=lambda rows: rows["noise"])
    assert audit.ship == "unclear" and audit.rows["reason_changed"].mean() > 0.99
    assert "--new-train" in audit.sentences["explanations_change"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"current": later().drop(columns="debt")}, "lacks the column 'debt'"),
        ({"current": later(40)}, "too few rows"),
        ({"reference": loans(20)}, "20 rows"),
        ({"windows": 0}, "windows is 0"),
        ({"windows": "hour"}, "longer period"),
        ({"thresholds": {"shifts": 1}}, "Did you mean 'shift'"),
        ({"thresholds": {"level": 0}}, "from 0.000001"),
        ({"tresholds": {}}, "no option 'tresholds'. Did you mean 'thresholds'"),
        ({"season": "month"}, "no season 'month'"),
        ({"cutoff": "high"}, "cutoff is 'high'"),
        ({"model": None}, "no model and no column of logged scores"),
        ({"model": None, "score": "p"}, "no column of scores"),
        ({"features": pd.DataFrame({"feature": ["dept"], "name": ["x"]})}, "Did you mean 'debt'"),
        ({"features": pd.DataFrame({"feature": ["debt"], "groups": ["x"]})}, "Did you mean 'group'"),
        ({"explainer": lambda rows: rows}, "explainer"),
        ({"k": 0}, "at least 1"),
        ({"label": "bda"}, "no column 'bda'"),
        ({"new_train": later()}, "without a new model"),
        ({"current": later().assign(income=np.nan)}, "no finite score, perhaps for the gaps in 'income'"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    with pytest.raises(xd.InputError, match=message):
        audited(**{"current": later(), **arguments})


def test_a_seed_repeats_an_audit_and_the_tables_are_left_alone():
    current = later(300)[FEATURES]
    first, second = (xd.audit(risk, loans(400)[FEATURES], current, rng=3) for _ in range(2))
    assert first.columns.equals(second.columns) and first.checksums == second.checksums
    assert current.equals(later(300)[FEATURES])


def test_new_units_are_named_in_a_column_that_is_mostly_zero_and_comes_in_spells():
    rng = np.random.default_rng(0)
    wet = np.repeat(rng.uniform(0.02, 0.7, 65), 100)
    rows = pd.DataFrame(
        {"rain": (rng.random(6500) < wet) * rng.exponential(9, 6500), "x": rng.normal(size=6500)}
    )
    reference, current = rows[:6000], rows[6000:]

    def found(table):
        return xd.audit(lambda X: X["rain"] + X["x"], reference, table, rng=0).columns.loc["rain"]

    inches = found(current.assign(rain=current["rain"] / 25.4))
    assert inches["change"] == "units" and 0.0025 < inches["drift_p_value"] <= 0.05
    assert not found(current)["drifted"]


def test_unfamiliar_rows_count_beyond_what_the_reference_shows_against_itself():
    # A trend puts the first and last tenth of the reference outside the rest's range.
    reference = loans(1500).assign(debt=np.linspace(-2, 2, 1500))
    current = later().assign(debt=np.tile([0, 0.5, -0.5, 3], 200))
    audit = audited(current, lambda rows: rows["debt"], reference)
    assert audit.findings.set_index("finding").loc["unfamiliar_rows", "estimate"] == pytest.approx(0.25 - 0.2)
