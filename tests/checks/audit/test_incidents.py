"""Incidents over time: when they open, when they close, and what is to be done."""

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from tests.checks.audit.loans import audited, later, loans, risk, verdicts
from xdrift.checks.audit import questions
from xdrift.checks.audit.question import Episode, Measurement, Question
from xdrift.checks.audit.windows import Span
from xdrift.intervals import Estimate, Interval


def relabelled(rows, chance, seed=5):
    return rows.assign(bad=(np.random.default_rng(seed).random(len(rows)) < chance).astype(float))


def test_a_break_has_its_rows_its_remedy_and_its_consequences():
    current = later(1200)
    current.loc[1000:, "income"] *= 100
    audit = audited(current, windows=3)
    first = audit.incidents.iloc[0]
    assert first[["finding", "column", "change", "status", "rows"]].tolist() == [
        "breaks",
        "income",
        "units",
        "new",
        200,
    ]
    assert first["began"] == current["date"][1000] and pd.isna(first["ended"])
    assert set(audit.incidents["remedy"]) == {"mend"} and (audit.incidents["column"] == "income").sum() == 1
    assert (audit.rows["incidents"] == "income").tolist() == [False] * 1000 + [True] * 200
    assert audit.rows["date"].equals(current["date"]) and audit.windows["action"].tolist() == [
        "none",
        "none",
        "act",
    ]
    assert audit.advice[0].startswith("Mend the export of “income”") and "xd.retrain" not in str(audit)


def test_a_break_that_ended_inside_the_last_window_is_over_with_all_that_it_caused():
    current = later(1200)
    current.loc[800:1049, "income"] /= 1000
    audit = audited(current, label="bad", windows=3)
    assert audit.action == "watch" and audit.incidents["status"].tolist() == ["over"]
    assert (
        audit.incidents["ended"].item() == current["date"][1049] and "keep those rows out" in audit.advice[0]
    )


def test_a_few_rows_do_not_close_an_incident_and_many_do():
    current = later(1480)
    current.loc[372:1091, "debt"] += 0.7  # February and March
    thin, full = (audited(current[:n_rows], windows="month") for n_rows in (1092 + 20, 1092 + 360))
    assert (thin.action, thin.incidents["status"][0]) == ("act", "continuing")
    assert (full.action, set(full.incidents["status"])) == ("watch", {"over"})


def test_a_change_of_inputs_is_looked_into_and_calls_for_a_retrain_only_beside_a_loss():
    current = later(1200)
    current.loc[400:, "debt"] += 1
    audit = audited(current, windows=3)
    debt = audit.incidents.query("column == 'debt'").iloc[0]
    assert debt[["change", "status", "remedy"]].tolist() == ["higher", "continuing", "look"]
    assert "retrain" not in str(audit)
    worse = audited(relabelled(current, 0.5), label="bad", windows=3)
    assert worse.incidents.query("column == 'debt'")["remedy"].item() == "retrain"
    assert "xd.retrain" in worse.advice[0]
    described = current.loc[current["date"] >= debt["began"], "debt"]
    assert len(described) == debt["rows"] and debt["detail"].endswith(f"to {described.mean():.3g}")


def test_a_change_inside_the_window_says_which_rows_its_figures_describe():
    current = later(1200)
    current.loc[150:, "branch"] = np.resize(["west"] * 8 + ["north", "south"], 1050)
    branch = audited(current, windows=1, reference=loans(6000)).columns.loc["branch"]
    share = (current.loc[current["date"] >= branch["onset"], "branch"] == "west").mean()
    assert f"to {share:.0%} of rows (from {branch['onset']:%Y-%m-%d}" in branch["detail"]


def test_a_loss_that_is_small_in_each_window_is_found_in_all():
    current = later(2400)
    audit = audited(relabelled(current, 0.8 * risk(current) + 0.11), label="bad", windows=24)
    assert audit.action == "act" and " to W24" in audit.sentences["performance_declines"]
    assert (audit.windows["loss_p_value"] <= audit.thresholds.level).mean() < 0.2
    assert audit.thresholds.level == pytest.approx(0.0025 / 2)


def test_months_of_daily_rows_are_pooled():
    reference, current = (
        rows.assign(date=pd.date_range(start, periods=365))
        for rows, start in ((loans(365), "2023"), (later(365), "2024"))
    )
    audit = audited(
        current.assign(debt=current["debt"] + 2 * (current.index > 290)), reference=reference, windows="month"
    )
    assert audit.action == "act" and audit.about["decides"] == "2024-11 to 2024-12"
    assert (
        audit.windows["action"].iloc[0] == "not enough evidence"
        and audit.windows["pooled_from"].iloc[1] == "2024-01"
    )


def test_events_that_stop_call_for_action_though_no_roc_auc_is_left():
    current = later(1200)
    current.loc[800:, "bad"] = 0.0
    audit = audited(current, label="bad", windows=3)
    assert audit.action == "act" and verdicts(audit)["calibration_shifts"] == "yes"
    assert (
        "below the predictions" in audit.windows.loc["W3", "cause"]
        and "cannot tell a fault" in audit.advice[0]
    )
    assert "There are too few labels for ROC-AUC in W3." in audit.not_checked


def test_not_enough_evidence_is_never_a_denial():
    audit = audited(relabelled(later(60), 0.5), label="bad", windows=1, reference=loans(80))
    unclear = verdicts(audit).loc[lambda verdict: verdict == "unclear"].index
    assert len(unclear) >= 5
    for name in unclear:
        assert (
            "not enough evidence" in audit.sentences[name] or "could not be checked" in audit.sentences[name]
        )


def with_loss(current, start=0):
    """From row `start` on, the labels have nothing to do with the features."""
    return pd.concat([current[:start], relabelled(current[start:], 0.5)])


def remedies(audit):
    return audit.incidents.groupby("finding")["remedy"].first().to_dict()


@pytest.mark.parametrize(
    ("is_lost", "fault", "remedy"),
    [
        (False, {"start": 0, "size": 0.4}, "mend"),  # the other rows are as good as ever
        (False, {"start": 0.5}, "look"),  # none is left to tell
        (True, {"start": 0.5}, "retrain"),  # the loss came first
        (True, {"start": 0, "size": 0.4}, "retrain"),
        (True, {"start": 0}, "look"),
    ],
)
def test_the_remedy_of_a_loss_is_measured_on_the_unbroken_rows(is_lost, fault, remedy):
    current = xd.plant(with_loss(later(1600)) if is_lost else later(1600), "empty", "debt", **fault, rng=0)
    audit = audited(current, label="bad")
    assert (remedies(audit)["breaks"], remedies(audit)["performance_declines"]) == ("mend", remedy)
    assert ("Retrain on recent unbroken rows" in " ".join(audit.advice)) == (remedy == "retrain")
    assert audit.rows["broken"].sum() == pytest.approx(current["debt"].isna().sum(), abs=3)


def test_a_segments_loss_goes_on_when_a_fault_starts():
    current = later(3000)
    current["bad"] = current["bad"].mask(current["branch"] == "west", with_loss(current)["bad"])
    audit = audited(xd.plant(current, "empty", "debt"), label="bad", segments="branch")
    west = audit.incidents.set_index("id").loc["segments_decline//branch = west"]
    assert (west["status"], west["remedy"]) == ("continuing", "retrain")


def test_an_incident_keeps_its_id_and_its_start_and_is_new_once():
    current = with_loss(later(2184), start=720)  # from March to June
    current.loc[1200:, "income"] += 15  # from the tenth of April
    months = [current[current["date"].dt.month <= month] for month in (3, 4, 5, 6)]
    history = pd.concat([audited(each, label="bad", windows="month").incidents for each in months])
    for name, month, n_audits in (("performance_declines", 3, 4), ("explanations_shift/income", 4, 3)):
        own = history[history["id"] == name]
        assert own["status"].tolist() == ["new"] + ["continuing"] * (n_audits - 1)
        assert own["began"].nunique() == 1 and own["began"].iloc[0].month == month
    assert history.groupby("id")["began"].nunique().max() == 1


def test_a_loss_beyond_the_threshold_whose_interval_excludes_zero_is_never_silent():
    strict = {"label": "bad", "windows": 1, "thresholds": {"level": 0.000001}}
    audit = audited(relabelled(later(), 0.8 * risk(later()) + 0.1), **strict)
    assert audit.windows["loss_p_value"].item() > 0.000001 and audit.windows["loss_low"].item() > 0
    assert (audit.action, verdicts(audit)["performance_declines"]) == ("watch", "unclear")


def test_a_quiet_year_is_judged_on_all_its_rows():
    audit = audited(later(4380), risk, loans(4380), label="bad", windows="month")
    judged = [
        "performance_declines",
        "calibration_shifts",
        "explanations_shift",
        "scores_shift",
        "unfamiliar_rows",
    ]
    assert set(verdicts(audit)[judged]) == {"no"} and "2024-01 to 2024-12" in audit.sentences["scores_shift"]


@pytest.mark.parametrize(
    ("terms", "action", "words"),
    [
        ({}, "watch", "accepted until 2024-03-07: a new product"),
        ({"size": 5}, "watch", "accepted until"),
        ({"size": 0.11}, "act", "outgrown the accepted size of 0.11"),
        ({"until": "2024-03-06"}, "act", "accepted only until 2024-03-06"),
        ({"column": "income"}, "act", "explanations_shift/income matches no incident"),
    ],
)
def test_an_accepted_change_is_watched_until_its_date_or_its_size(terms, action, words, tmp_path):
    current = xd.plant(later(), "shift", "debt")  # its last row is of 7 March
    known = {"finding": "explanations_shift", "column": "debt", "until": "2024-03-07", "why": "a new product"}
    pd.DataFrame([known | terms]).to_csv(tmp_path / "accepted.csv", index=False)
    audit = audited(current, accepted=tmp_path / "accepted.csv", thresholds={"score_shift": 9})
    assert audit.action == action and words in audit.save(tmp_path / "audit").read_text(encoding="utf-8")
    until = audit.incidents.set_index("id").loc["explanations_shift/debt", "accepted_until"]
    assert until == pd.Timestamp("2024-03-07") if action == "watch" else pd.isna(until)


def test_the_incidents_themselves_can_be_accepted_and_an_accepted_move_hides_no_loss():
    current = with_loss(later().assign(debt=later()["debt"] + 12))
    first = audited(current, label="bad")
    assert remedies(first)["breaks"] == remedies(first)["performance_declines"] == "look"
    everything = first.incidents.assign(until=pd.Timestamp("2025"))
    assert audited(current, label="bad", accepted=everything.drop(columns="size")).action == "watch"
    second = audited(current, label="bad", accepted=everything.query("finding == 'breaks'"))
    assert remedies(second)["performance_declines"] == "retrain"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"finding": "break", "until": "2025-01-01"}, "Did you mean 'breaks'"),
        ({"finding": "breaks"}, "Give a date"),
        ({"finding": "breaks", "until": "01/02/2025"}, "Give a date"),
        ({"finding": "breaks", "until": "2025-01-01", "size": "large"}, "Give a number"),
        ({"finding": "breaks", "until": "2025-01-01", "colum": "debt"}, "Did you mean 'column'"),
        ({"until": "2025-01-01"}, "needs a column called finding"),
    ],
)
def test_a_faulty_table_of_acceptances_gets_one_message(row, message):
    with pytest.raises(xd.InputError, match=message):
        audited(later(), accepted=pd.DataFrame([row]))


def test_a_new_question_needs_its_class_and_its_place_in_the_list(monkeypatch, tmp_path):
    class HighScores(Question):
        name = "high_scores"
        title = "High scores"
        claim = "more scores are high"
        denial = "no more scores are high"
        measure = "rise in their share"

        def ask(self, span):
            before = Estimate.mean(self.case.reference.scores > 0.9, "reference")
            rise = Estimate.mean(self.case.current.scores[span.rows] > 0.9, span.name) - before
            found = Measurement(
                span, rise.interval(), self.claim, f"their share rose by {rise.value:.0%} in {span}"
            )
            return [found.judged(rise.p_above_zero(), margin=0.05)]

    monkeypatch.setattr(questions, "QUESTIONS", [*questions.QUESTIONS, HighScores])
    lenient = {"shift": 9, "score_shift": 9, "unfamiliar": 1}
    audit = audited(later().assign(debt=later()["debt"] + 1), thresholds=lenient)
    assert audit.action == "act" and audit.incidents["finding"][0] == "high_scores"
    assert "more scores are high: their share rose" in audit.save(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(("remedy", "is_over"), [("look", True), ("retrain", False)])
def test_one_milder_window_does_not_end_a_loss_that_asks_for_a_retrain(remedy, is_over):
    quarter, month = (Span("", np.arange(9), first, 2, 0.01) for first in (0, 2))
    loss = Measurement(quarter, Interval(0.03, 0.01, 0.05), "", "", "watch", remedy=remedy)
    milder = Measurement(month, Interval(0.01, -0.03, 0.05), "", "")
    assert Episode("loss", loss, loss, 0, 2).is_ruled_out_by([milder]) == is_over
