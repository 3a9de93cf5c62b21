"""Logs, cutoffs, segments, groups, classes and a new model, each against a library or a figure made by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import wasserstein_distance
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import xdrift as xd
from tests.checks.audit.loans import audited, later, loans, risk, verdicts
from xdrift.checks.audit.questions.shifts import lead
from xdrift.explain.controls import FARTHEST, OFF_MEDIAN
from xdrift.intervals import Estimate

NUMBERS = ["income", "debt", "noise"]


def logged(rows):
    return rows.assign(p=risk(rows).round(3))


def test_a_log_gives_scores_decisions_and_an_estimate():
    reference = logged(loans(3000))
    current = logged(later(3000)).query("0.25 < p < 0.8")
    audit = audited(current, None, reference, label="bad", score="p", cutoff=0.6, windows=1)
    window = audit.windows.iloc[0]
    decided = current["p"] >= 0.6
    auc = metrics.roc_auc_score(current["bad"], current["p"])
    wanted = {
        "mean_score": current["p"].mean(),
        "decision_rate": decided.mean(),
        "precision": metrics.precision_score(current["bad"], decided),
        "recall": metrics.recall_score(current["bad"], decided),
        "performance": auc,
    }
    assert window[list(wanted)].to_dict() == pytest.approx(wanted)
    distance = wasserstein_distance(reference["p"], current["p"]) / reference["p"].std()
    assert window["score_shift"] == pytest.approx(distance, rel=0.02)
    assert window["estimated_performance"] == pytest.approx(auc, abs=0.04)
    assert verdicts(audit)[["scores_shift", "estimated_decline"]].tolist() == ["yes", "yes"]
    assert audit.sentences["explanations_shift"] in audit.not_checked


def test_a_log_of_nothing_but_scores_and_a_score_that_sticks(tmp_path):
    reference, current = (logged(rows)[["date", "p", "bad"]] for rows in (loans(600), later(600)))
    quiet = audited(current, None, reference, label="bad", score="p")
    assert (
        quiet.action == "none" and verdicts(quiet)["estimated_decline"] == "unclear" and quiet.save(tmp_path)
    )
    stuck = audited(
        current.assign(p=current["p"].mask(current.index >= 540, 0.5)), None, reference, score="p"
    )
    assert stuck.incidents.loc[0, ["column", "change"]].tolist() == ["p", "constant"]


def test_logged_shap_values_are_the_explanations():
    def with_shap(rows):
        return logged(rows).assign(shap_debt=2 * rows["debt"], shap_noise=0.0)

    current = with_shap(later().assign(debt=later()["debt"] + 1))
    audit = audited(current, None, with_shap(loans(800)), score="p", shap_prefix="shap_")
    assert audit.columns["shifted"].to_dict() == {"debt": True, "noise": False}
    assert audit.explanation().values[:, 0] == pytest.approx(current["shap_debt"], abs=1e-5)


@pytest.mark.parametrize(("n_skewed", "verdict"), [(0, "no"), (3, "no"), (20, "yes")])
def test_logged_scores_may_differ_by_their_rounding(n_skewed, verdict):
    current = logged(later(400))
    current.loc[400 - n_skewed :, "p"] += 0.002
    audit = audited(current, reference=loans(400), score="p", windows=1)
    assert verdicts(audit)["scores_differ"] == verdict and audit.rows["score_differs"].sum() == n_skewed
    assert (audit.action == "act" and "logged score" in audit.why[0]) == (verdict == "yes")


def test_a_loss_in_a_segment_is_named_and_a_small_level_is_not(tmp_path):
    def with_channel(rows):
        return rows.assign(channel=np.resize(["web"] * 9 + ["<b>phone</b>"], len(rows)))

    current = with_channel(later(3000))
    by_phone = current["channel"] != "web"
    current.loc[by_phone, "bad"] = current["bad"][:300].to_numpy()
    current.loc[:5, "channel"] = "Mr Jones"
    model = LogisticRegression().fit(loans(500, 9)[NUMBERS], loans(500, 9)["bad"])
    audit = audited(current, model, with_channel(loans(3000)), label="bad", segments="channel", windows=1)
    phone = audit.segments.set_index("level").loc["<b>phone</b>"]
    scores = model.predict_proba(current.loc[by_phone, NUMBERS])[:, 1]
    assert phone["performance"] == pytest.approx(metrics.roc_auc_score(current["bad"][by_phone], scores))
    assert phone[["rows", "share", "mean_score"]].tolist() == pytest.approx([300, 0.1, scores.mean()])
    assert audit.action == "act" and "channel = <b>phone</b>" in audit.incidents["segment"].tolist()
    is_marked = audit.rows["incidents"].astype(str).str.contains("phone")
    assert is_marked.equals(current["channel"] == "<b>phone</b>") and audit.incidents["rows"].min() == 300
    page = audit.save(tmp_path).read_text(encoding="utf-8")
    assert "<b>phone" not in page and "Jones" not in page + (tmp_path / "audit.json").read_text()


def test_names_and_groups_come_from_a_file_and_a_linear_model_gets_its_points(tmp_path):
    reference, current = loans(500), later(400)
    model = LinearRegression().fit(reference[NUMBERS], reference[NUMBERS] @ [-0.05, 1, 1])
    (tmp_path / "features.csv").write_text("feature,name,group\nincome,,means\ndebt,debt to income,means\n")
    current["debt"] += 3
    audit = audited(current, model, reference, features=tmp_path / "features.csv", k=1)
    points = (current[NUMBERS] - reference[NUMBERS].mean()) * model.coef_
    reasons = pd.DataFrame({"means": points["income"] + points["debt"], "noise": points["noise"]})
    assert audit.rows["reason_1"].tolist() == reasons.abs().idxmax(axis="columns").tolist()
    assert "“debt to income”" in audit.why[0] and audit.incidents["column"][0] == "debt"
    explanation = audit.explanation()
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(
        audit.rows["score"], abs=1e-4
    )


def test_your_own_explainer_gives_the_reasons():
    audit = audited(later(200), risk, loans(200), explainer=lambda model, rows: [0, 0, 0, 1])
    assert set(audit.rows["reasons"]) == {"noise (+)"} and verdicts(audit)["explanations_faithful"] == "no"


def test_the_explanation_must_beat_the_better_of_the_fair_baselines():
    fidelity = pd.Series({"explanation": Estimate(3.0), OFF_MEDIAN: Estimate(1.0), FARTHEST: Estimate(4.0)})
    assert lead(fidelity).value == -0.25
    assert verdicts(audited(later(400), risk, loans(400)))["explanations_faithful"] == "yes"


def test_trouble_between_two_classes_that_are_not_the_last():
    def graded(rows):
        return rows.assign(
            bad=np.array(["a", "b", "c"])[np.digitize(rows["debt"] + rows["noise"] / 3, [-0.4, 0.4])]
        )

    model = LogisticRegression().fit(loans(500, 9)[["debt", "income"]], graded(loans(500, 9))["bad"])
    current = graded(later(400)).replace({"bad": {"a": "b", "b": "a"}})
    audit = audited(current, model, graded(loans(600)), label="bad", windows=1)
    predicted = model.predict(current[["debt", "income"]])
    assert audit.action == "act" and audit.rows["predicted_class"].tolist() == predicted.tolist()
    assert audit.windows["accuracy"].item() == pytest.approx(
        metrics.accuracy_score(current["bad"], predicted)
    )
    assert audit.windows["performance"].item() == audit.windows["roc_auc_c"].item() > 0.9
    assert set(audit.rows["predicted_reasons"][current["debt"] < -1]) == {"debt (+)"}


def test_a_worse_model_is_not_shipped():
    train, current = loans(500, 9), later(400)
    old, new = (LogisticRegression().fit(train[NUMBERS], y) for y in (train["bad"], 1 - train["bad"]))
    audit = audited(current, old, loans(400), label="bad", new_model=new, cutoff=0.5, windows=1)
    scores = [each.predict_proba(current[NUMBERS])[:, 1] for each in (old, new)]
    table = audit.comparison[["old", "new"]]
    assert table.loc["performance"].tolist() == pytest.approx(
        [metrics.roc_auc_score(current["bad"], s) for s in scores]
    )
    assert table.loc["calibration"].tolist() == pytest.approx(
        [s.mean() - current["bad"].mean() for s in scores]
    )
    assert table.loc["decision_rate"].tolist() == pytest.approx([np.mean(s >= 0.5) for s in scores])
    assert audit.advice[0].startswith("Do not ship") and audit.rows["reason_reversed"].mean() > 0.99


def retrained(current, training, change=lambda scores, rows: scores, **options):
    """The audit of a fitted old model beside the true one, whose scores `change` may spoil."""
    old = LogisticRegression().fit(loans(500, 9)[NUMBERS], loans(500, 9)["bad"])
    segments = {"segments": "branch"} | options
    return audited(
        current,
        old,
        label="bad",
        new_model=lambda rows: change(risk(rows), rows),
        new_train=training,
        **segments,
    )


@pytest.mark.parametrize(
    ("training", "ship", "words"),
    [
        (None, "unclear", "give its training rows"),
        (loans(500, 8), "yes", "in W1 to W2"),
        (later(3000)[:1000], "yes", "the later rows of"),
        (later(3000), "unclear", "Judge it on later ones"),
    ],
)
def test_a_new_model_is_cleared_only_on_rows_that_it_has_not_learnt_from(training, ship, words):
    audit = retrained(later(3000), training)
    assert (audit.ship, audit.action) == (ship, "none" if ship == "yes" else "watch")
    assert verdicts(audit)["new_model_worse"] == {"yes": "no"}.get(ship, ship)
    assert words in audit.sentences["new_model_worse"] and str(audit).startswith(
        f"Ship the new model: {ship}"
    )
    assert audit.advice[0].startswith("Ship" if ship == "yes" else "Do not ship")


def test_where_every_row_is_broken_a_new_model_is_still_judged_on_rows_that_it_has_not_learnt_from():
    current = later(3000).assign(debt=0.0)
    audit = retrained(current, current[:2000], lambda scores, rows: rows["noise"], segments=(), windows=1)
    assert "the later rows of" in audit.sentences["new_model_worse"] and audit.ship == "no"


def test_a_new_model_that_fails_one_segment_is_not_shipped_and_the_table_shows_both():
    current = later(3000)
    is_west = current["branch"] == "west"

    def spoilt(scores, rows):
        return scores.mask(rows["branch"] == "west", expit(logit(scores) / 2 + rows["noise"]))

    audit = retrained(current, loans(500, 8), spoilt, windows=1)
    assert audit.ship == "no" and "branch = west" in set(audit.incidents["segment"])
    west = audit.segments.set_index("level").loc["west"]
    expected = metrics.roc_auc_score(current["bad"][is_west], spoilt(risk(current), current)[is_west])
    assert west["new_performance"] == pytest.approx(expected) and west["performance"] > expected


def test_a_new_model_that_fails_in_the_latest_labelled_window_is_not_shipped():
    current = later(3000)
    current["noise"] = current["noise"].where(current.index.isin(range(2000, 2500)), 0)
    current.loc[2500:, "bad"] = np.nan
    audit = retrained(
        current,
        loans(500, 8),
        lambda scores, rows: expit(logit(scores) + 1.5 * rows["noise"]),
        windows=6,
        segments=(),
    )
    assert audit.ship == "no" and "in W5, its ROC-AUC" in audit.sentences["new_model_worse"]


def test_a_new_model_that_is_worse_calibrated_or_doubles_the_decisions_is_not_cleared():
    assert retrained(later(3000), loans(500, 8), lambda scores, rows: scores**2).ship == "no"
    keener = retrained(
        later(3000), loans(500, 8), lambda scores, rows: expit(1.6 * logit(scores)), cutoff=0.995
    )
    assert keener.ship == "unclear" and "share of decisions" in keener.sentences["new_model_worse"]
    cleared, _, caveat = keener.sentences["new_model_worse"].partition(". But ")
    assert "ROC-AUC" in cleared and "another scale" in caveat  # each clause has its own evidence


def test_a_cutoff_off_the_scale_of_the_scores_is_a_warning():
    assert (
        "cutoff of 30" in audited(later(), cutoff=30).warnings[0]
        and not audited(later(), cutoff=0.3).warnings
    )


def test_the_printed_result_is_safe_and_says_what_could_mislead():
    name = "\x1b[31mdebt\u202e"
    rows = loans(300)[["debt", "date"]].rename(columns={"debt": name})
    same = xd.audit(lambda X: X[name], rows, rows, rng=0)
    assert "are the same rows" in str(same).replace("\n ", "")
    current = rows.assign(
        date=rows["date"].mask(rows.index < 17) + pd.Timedelta(days=99), **{name: rows[name] * 100}
    )
    printed = str(xd.audit(lambda X: X[name], rows, current, rng=0))
    assert (
        "\\x1b[31mdebt\\u202e" in printed and "\x1b" not in printed and "17 row" in printed.replace("\n ", "")
    )


def test_levels_are_named_only_in_columns_that_the_model_uses(tmp_path):
    reference, current = (
        rows.assign(email=np.resize(["a@x.org", "b@x.org"], len(rows))) for rows in (loans(400), later(400))
    )
    current.loc[200:, "email"] = "carol@x.org"
    audit = audited(current, risk, reference)
    audit.save(tmp_path)
    assert audit.columns.loc["email", "drifted"]
    assert not any(
        "@x.org" in (tmp_path / name).read_text(encoding="utf-8") for name in ("audit.html", "audit.json")
    )


def test_a_loss_in_every_level_is_one_incident():
    reference, current = (
        rows.assign(side=np.resize(["a", "b"], len(rows))) for rows in (loans(800), later())
    )
    audit = audited(
        current.assign(bad=reference["bad"]), None, reference, label="bad", score="debt", segments="side"
    )
    assert audit.incidents["finding"][0] == "performance_declines" and set(audit.incidents["segment"]) == {""}
    assert audit.sentences["segments_decline"].endswith("so none stands out.")


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_model_of_too_many_classes_is_refused_unless_one_is_named():
    reference, current = (
        rows.assign(bad=np.where(rows["debt"] > 1, 7, rows.index % 101)) for rows in (loans(1500), later(400))
    )
    model = DecisionTreeClassifier(max_depth=2).fit(reference[["debt", "noise"]], reference["bad"])
    with pytest.raises(xd.InputError, match="101 classes; the limit is 100.*--positive"):
        audited(current, model, reference, label="bad")
    assert audited(current, model, reference, label="bad", positive=7).windows["performance"].min() > 0.9
