"""Each study, as users call it, on a small table with a planted truth.

A test here fails if a model sees the window that it is judged on, or if a verdict is reversed.
"""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift import studies
from xdrift.studies import monitors, steady_retraining
from xdrift.studies.tables import pick, values_of

ROWS = 3000
IS_LAST = np.arange(ROWS) >= 2400
FORESTS = {"n_trees": 40, "n_seeds": 3}
BOTH = {"n_trees": 20, "n_shuffles": 19, "n_rounds": 20, "boosted_samples": 1}


def noise(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=[*"abcd"]), rng


def cut(table, windows=2):
    return xd.split(xd.load(table, label="y"), windows=windows)


@cache
def new_cluster():
    """The positives are outliers in `a`. In the last window they are half of the rows, and far out in `b`."""
    X, rng = noise()
    y = rng.random(ROWS) < np.where(IS_LAST, 0.5, 0.05)
    return cut(X.assign(a=X["a"] + 6 * (y & ~IS_LAST), b=X["b"] + 6 * (y & IS_LAST), y=y))


@cache
def coin(windows=2):
    """The label is a coin's. Only a model that has seen a row can tell it."""
    X, rng = noise()
    return cut(X.assign(y=rng.random(ROWS) < 0.5), windows)


@cache
def new_cause(seed=0):
    """The label follows `a`, and in the last window `b`. The inputs never move."""
    X, _ = noise(seed)
    return cut(X.assign(y=np.where(IS_LAST, X["b"], X["a"]) > 0))


def verdicts(study):
    if isinstance(study.findings, pd.DataFrame):
        return dict(zip(study.findings["finding"], study.findings["verdict"]))
    return {each.name: each.verdict for each in study.findings}


def value(table, **place):
    return values_of(pick(table, **place)).item()


def test_chapter_1_finds_gaps_that_begin():
    X, rng = noise()
    X["y"] = 0
    gaps = rng.random(ROWS) < np.where(IS_LAST, 0.6, 0.1)
    assert verdicts(studies.describe_data(cut(X.assign(a=X["a"].mask(gaps))))) == {"gaps_change": "yes"}
    assert verdicts(studies.describe_data(coin())) == {"gaps_change": "no"}


def test_chapter_2_tells_a_new_cause_from_new_inputs():
    of_link = verdicts(studies.measure_drift(new_cause(), test_effort="quick"))
    assert of_link["concept_drift"] == "yes" != of_link["covariate_drift"]
    assert verdicts(studies.measure_drift(new_cluster(), test_effort="quick"))["covariate_drift"] == "yes"


def test_chapter_3_finds_a_cluster_that_only_a_model_of_its_window_takes_for_normal():
    study = studies.measure_detection(new_cluster(), window_counts=[], **FORESTS)
    last = pick(study.grid, measure="ROC-AUC", window="W2")
    assert value(last, model="static") > 0.85 and value(last, model="retrained W2") < 0.65
    assert last["look_ahead"].tolist() == [False, False, True]


def test_chapter_4_blames_the_column_that_the_static_model_never_saw_move():
    study = studies.measure_structure(new_cluster(), window_counts=[], **FORESTS)
    importance = study.mean_importance.set_index(["feature", "window"])["importance"]
    assert importance["b", "W2"] > importance["b", "W1"] + 0.1
    assert verdicts(study) == {"structure_diffusion": "no"}  # it gathers on one feature


def test_chapter_5_finds_more_to_undo_in_rows_that_the_model_has_not_seen():
    study = studies.measure_fidelity(new_cluster(), k=1, ks=[], window_counts=[], **FORESTS)
    positives = pick(study.trajectories, window="W2", rows="positives")
    assert value(positives, model="static") > 2 * value(positives, model="retrained W2")
    assert verdicts(study) == {"beats_random": "yes", "fidelity_decline": "no"}


def test_chapter_6_finds_that_old_reasons_fail_a_model_of_the_new_rows():
    study = studies.measure_transfer(new_cluster(), k=1, **FORESTS)
    ratios = pick(study.transfer, model="window only", measure="ratio")
    assert value(ratios, window="W2") < value(ratios, window="W1") - 0.1
    assert verdicts(study)["transfer_gap_window_only"] == "yes"


def test_chapter_7_cannot_foretell_a_coin():
    study = studies.measure_stability(coin(), stability_windows=4, n_rounds=20, n_reruns=19)
    assert study.weights.between(0.4, 0.6).all()
    assert set(verdicts(study).values()) == {"unclear"}


def test_chapter_9_finds_the_change_in_the_new_rows_and_none_without():
    small = {"n_shuffles": 19, "tree_counts": [], "control_rows": 30, **FORESTS}
    changed = studies.run_controls(new_cluster(), **small)
    assert verdicts(changed)["explanations_change"] == "yes"
    assert changed.histories["window only"].excess.value > changed.histories["cumulative"].excess.value
    assert verdicts(studies.run_controls(coin(), **small))["explanations_change"] != "yes"


def test_chapter_10_fires_on_a_loss_of_detection_and_not_within_its_margin():
    def fired(share_hidden):
        X, rng = noise()
        y = rng.random(ROWS) < 0.3
        is_hidden = IS_LAST & (rng.random(ROWS) < share_hidden)
        spikes = rng.choice([-1, 1], ROWS) * rng.uniform(10, 100, ROWS) * (y & ~is_hidden)
        return monitors.of_forest(cut(X.add(spikes, axis="index").assign(y=y)), 0)["detection decline"]

    assert fired(0.8).fired
    assert -0.03 < fired(0.04).value < 0 and not fired(0.04).fired


def test_chapter_10_takes_the_seeds_part_off_the_gap():
    readings = monitors.of_forest(xd.split(xd.simulate("none", n_rows=ROWS, rng=0)), 0)
    assert readings["transfer gap"].fired and not readings["gap beyond seed"].fired
    assert abs(readings["gap beyond seed"].value) < readings["transfer gap"].value / 2


def test_chapter_11_judges_the_claims_as_they_were_planted():
    study = studies.judge_claims(new_cluster(), ks=[1], test_effort="quick", **FORESTS)
    decided = study.verdicts.set_index("claim")["verdict"]
    assert decided["A7"] == "holds"
    assert (
        decided["A4"] == decided["A11"] == "does not hold"
    )  # a model of the last window is blind to its cluster


def test_chapter_12_cannot_foretell_a_coin():
    study = studies.follow_boosted_trees(coin(), **BOTH)
    assert study.datasets["performance"].item() == pytest.approx(0.5, abs=0.05)
    assert study.stretches["error"].min() > 0.3


def test_chapter_14_finds_the_change_only_at_the_cut_that_has_it():
    study = studies.roll_origins(new_cluster(), n_origins=2, planned_runs=0, n_trees=40, n_shuffles=19)
    assert pick(study.cuts, blocks="a fifth of a window")["clear"].tolist() == [False, True]


def test_chapter_15_gives_a_new_cause_to_the_model_of_the_last_window_alone():
    study = studies.compare_methods(new_cause(), **BOTH)
    leading = pick(study.estimates, measure="leading")
    for method in ("XGBoost, SHAP", "linear model, SHAP"):
        assert value(leading, method=method, model="window only") > 0.9
        assert value(leading, method=method, model="cumulative") < 0.3
        assert pick(study.changes, method=method)["verdict"].item() == "yes"
    assert not pick(study.changes, learner="Isolation Forest")["clear"].any()  # it never sees the label


def test_chapter_16_cannot_foretell_a_coin():
    turns = studies.retrain_in_turn(coin(3), n_rounds=60).turns
    assert turns["window"].unique().tolist() == ["W1", "W2"]
    assert min(loss.value for loss in turns["loss"]) > 0.98 * np.log(2)


@pytest.mark.parametrize(("is_reversed", "loses"), [(False, "no"), (True, "yes")])
def test_chapter_16_on_a_policy_that_keeps_its_model(monkeypatch, is_reversed, loses):
    """It moves nothing. It costs accuracy only if the link to the label has changed."""

    def table(seed):
        X, rng = noise(seed)
        effect = np.where(is_reversed & (X.index >= 1800), -1, 1)
        return cut(X.assign(y=rng.logistic(size=ROWS) < effect * (X["a"] + X["b"])), 3)

    def keep(model, *rows, **options):
        return SimpleNamespace(choice="keep", model=model)

    monkeypatch.setenv("XDRIFT_JOBS", "1")
    monkeypatch.setattr(steady_retraining, "retrain", keep)
    study = studies.retrain_in_turn({f"table {seed}": table(seed) for seed in range(4)}, n_rounds=5)
    assert verdicts(study) == {"steady_moves_less": "yes", "steady_loses_accuracy": loses}
    steady = pick(study.against_cumulative, policy="steady")
    assert set(pick(steady, measure="moved")["verdict"]) == {"yes"}
    assert (pick(steady, measure="loss")["verdict"] == "yes").all() == is_reversed
    first, second = pick(study.turns, dataset="table 0", policy="fresh")["moved"]
    assert (first.value > 0.7) == is_reversed and second.value < 0.5  # each is from the model before it


def test_chapter_16_without_a_retrain_says_why():
    for finding in studies.retrain_in_turn(xd.split(xd.load(noise()[0]))).findings:
        assert finding.verdict == "unclear" and "labelled rows" in finding.sentence
        assert "nan" not in finding.sentence


def test_a_flag_of_true_and_false_goes_through_the_studies_of_a_label():
    X, _ = noise()
    periods = cut(X.assign(flag=X["a"] > 0, y=X["a"] + X["b"] > 0).drop(columns="a"))
    assert studies.follow_boosted_trees(periods, **BOTH).datasets["performance"].item() > 0.85
    assert len(studies.retrain_in_turn(periods, n_rounds=5).turns) == 4


def test_a_simulated_table_is_no_evidence_beside_a_real_one_and_is_named_alone():
    simulated = xd.split(xd.simulate("sudden", size=4, n_rows=2000, n_features=4, rng=0), windows=2)
    small = {"n_origins": 2, "planned_runs": 0, "n_trees": 20, "n_shuffles": 19}
    study = studies.roll_origins({"real": coin(), "ours": simulated}, **small)
    assert pick(study.cuts, dataset="ours (simulated)")["clear"].any()
    assert study.findings[0].estimate.value == 0
    figures = study.headline.set_index("figure")["value"]
    assert (figures["datasets"], figures["cuts clear"]) == (1, 0)
    assert "over 1 simulated dataset" in studies.retrain_in_turn(simulated, n_rounds=5).findings[0].evidence


def test_the_same_values_at_other_dates_are_another_table():
    def last_end(year):
        dated = noise()[0][:1000].assign(date=pd.date_range(year, periods=1000, freq="h"))
        study = studies.roll_origins(
            xd.split(xd.load(dated)), n_origins=2, planned_runs=0, n_trees=5, n_shuffles=1
        )
        return study.cuts["end"].iloc[-1]

    assert (last_end("2020"), last_end("2024")) == ("2020-02-11", "2024-02-11")
