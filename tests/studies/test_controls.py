from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift import studies
from xdrift.explain import methods
from xdrift.explain.controls import FARTHEST, OFF_MEDIAN, SEARCH, baseline_orders
from xdrift.studies.controls import baselines, small_samples
from xdrift.studies.controls.causes import true_causes
from xdrift.studies.engine import Replicate
from xdrift.studies.setup import Setup
from xdrift.studies.tables import pick, values_of


@pytest.fixture(scope="module")
def wide():
    return Setup(xd.split(xd.load("transactions", n_rows=3000), windows=1), n_trees=60, n_seeds=2)


@pytest.mark.parametrize("scale", [None, np.array([100.0, 1, 0])])
def test_farthest_from_the_median_is_counted_in_standard_deviations(scale):
    table = pd.DataFrame({"wide": [50.0, -300, 0, 10], "narrow": [2.0, 1, -1, 0], "flat": 0.0})
    fill = pd.DataFrame(0.0, [0], table.columns)
    orders = baseline_orders(table, fill, scale, 1, np.random.default_rng(0))
    assert orders[FARTHEST].ravel().tolist() == [1, 0, 1, 0]
    assert orders[OFF_MEDIAN].ravel()[2:].tolist() == [1, 0]


def test_explainers_beat_the_controls(wide):
    result = pick(baselines.over_windows(baselines.comparison(wide, 20)), replacement="median")
    value, signed, share = (
        values_of(pick(result, measure=name).set_index("method"))
        for name in (baselines.FIDELITY, baselines.SIGNED, baselines.SHARE)
    )
    assert value[SEARCH] > value["TreeSHAP"] > value["random off-median"] > value["uniform random"]
    assert value["ExIFFI"] > 2 * value["random off-median"] > value["bottom-k"]
    pd.testing.assert_series_equal(share, signed / signed[SEARCH])
    assert "seeds" in result["estimate"].iloc[0].replicates
    ratio = baselines.baseline_finding(wide, baselines.comparison(wide, 20)).estimate.value
    assert ratio == pytest.approx(value["ExIFFI"] / value[FARTHEST])


def test_planted_causes_are_named_and_false_ones_are_not(wide):
    causes = true_causes(wide).set_index("method")["estimate"]
    assert causes["ExIFFI"].interval().low > 5 * causes["chance"].value
    incidents = wide.periods.data.incidents.assign(
        causes=lambda table: [("v300", "v301", "v302")] * len(table)
    )
    wrong = replace(wide.periods, data=replace(wide.periods.data, incidents=incidents))
    causes = values_of(true_causes(replace(wide, periods=wrong)).set_index("method"))
    assert causes["ExIFFI"] < 0.03 and causes["chance"] == pytest.approx(3 / len(wrong.features))


def test_the_exhaustive_search_is_the_best_of_all_sets():
    periods = xd.split(xd.simulate("none", n_rows=1000, n_features=5, rng=0))
    setup, X = Setup(periods, n_trees=5, k=3, n_seeds=1), periods.windows[-1].X
    result, forest = baselines.search(Replicate(setup, 0).case((0, 600), 4)), setup.fit((0, 600)).estimator
    scores = [forest.score_samples(X.assign(**periods.medians[list(names)])) for names in combinations(X, 3)]
    best = np.mean(1 - np.max(scores, axis=0) / forest.score_samples(X))
    assert result[baselines.EXHAUSTIVE, baselines.SIGNED].mean() == pytest.approx(best)

    one, three = (
        values_of(
            baselines.against_exhaustive(Setup(periods, n_trees=5, k=k), 60).set_index(["method", "measure"])
        )
        for k in (1, 3)
    )
    assert one[SEARCH].tolist() == [1, 1]  # a single step is exhaustive
    assert (three["ExIFFI"] < three[SEARCH]).all() and (three[SEARCH] < 1).all()


def test_a_hundred_rows_with_paper_as_spread():
    decline, error = small_samples.paper_decline()
    assert (decline, decline / error) == pytest.approx((0.0032, 1.28), rel=0.005)
    rates = small_samples.paper_samples([100, small_samples.rows_needed()]).set_index(
        ["rows", "truth", "outcome"]
    )["estimate"]
    first, *later = (
        np.random.default_rng(0).normal([0.0349, 0.0349, 0.0317], 0.01765, (5000, 100, 3)).mean(axis=1).T
    )
    for truth, second in zip(("no change", "a real decline"), later):
        assert rates[100, truth, small_samples.AS_LARGE] == pytest.approx(
            np.mean(first - second >= 0.0032), abs=0.02
        )
        assert rates[100, truth, small_samples.SIGNIFICANT] == pytest.approx(
            np.mean(first - second > 0.00489), abs=0.02
        )
    assert rates[small_samples.rows_needed(), "a real decline", small_samples.SIGNIFICANT] == pytest.approx(
        0.8, abs=0.002
    )


SMALL = {"n_trees": 10, "n_seeds": 2, "n_shuffles": 19, "tree_counts": [5, 10], "control_rows": 20}


def shifted():
    return xd.split(xd.simulate("sudden", size=4, n_rows=1000, n_features=4, rng=0))


def test_an_explainer_that_is_added_or_edited_is_never_answered_from_the_cache(monkeypatch):
    setup = Setup(shifted(), n_trees=10, n_seeds=2)

    def fidelities():
        compared = baselines.over_windows(baselines.comparison(setup, 20))
        return values_of(pick(compared, replacement="median", measure="fidelity").set_index("method"))

    assert "mine" not in fidelities()
    monkeypatch.setitem(methods.EXPLAINERS, "mine", methods.Explainer("mine", "mine", lambda _, X: X.abs()))
    largest = fidelities()["mine"]
    monkeypatch.setitem(methods.EXPLAINERS, "mine", methods.Explainer("mine", "mine", lambda _, X: -X.abs()))
    assert fidelities()["mine"] < largest / 2


def test_a_researchers_detector_goes_through_every_control(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.svm import OneClassSVM\n\ndef make(seed):\n    return OneClassSVM(nu=0.05, gamma=0.1)\n"
    )
    study = studies.run_controls(shifted(), detector=f"{tmp_path}/mine.py:make", **SMALL)
    findings = {each.name: each for each in study.findings}
    assert findings["explanations_change_window_only"].verdict == "yes"
    assert "ignores its seed" in findings["transfer_gap_beyond_seed"].sentence
    assert "occlusion" in findings["beats_model_free_rule"].sentence
    assert study.repeatability is None and "ExIFFI" not in set(study.comparison["method"])


def test_another_explainer_changes_the_shuffled_history_and_leads_the_comparison():
    own, other = (studies.run_controls(shifted(), explainer=name, **SMALL) for name in ("auto", "occlusion"))
    assert other.histories["cumulative"].moved > own.histories["cumulative"].moved
    assert (own.comparison["method"].iloc[0], other.comparison["method"].iloc[0]) == ("ExIFFI", "occlusion")
    assert set(other.repeatability["trees"]) == {5, 10}
