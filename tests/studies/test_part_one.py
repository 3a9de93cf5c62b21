"""The studies of Part I, on tables and grids whose answers are known by construction."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import IsolationForest

import xdrift as xd
from tests import naive
from xdrift.intervals import Estimate, batch_of
from xdrift.studies import detection, fidelity, plans, structure, summary, swings, transfer
from xdrift.studies.engine import as_table
from xdrift.studies.setup import Setup, dealt
from xdrift.studies.tables import first_to_last, mean_over, pick, slope, values_of, with_paper_seed


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "1")


def experiment_on(scenario="none", change=None, n_trees=30, n_rows=4000, rng=0, size=1.0, **settings):
    data = xd.simulate(scenario, n_rows=n_rows, rng=rng, size=size)
    if change:
        X, y = data.X.copy(), data.y.copy()
        change(X, y, slice(int(0.8 * n_rows), None))
        data = xd.load(X.assign(y=y), label="y")
    return Setup(xd.split(data), n_trees=n_trees, **{"k": 2, "n_seeds": 4} | settings)


def verdicts(setup):
    found = summary.findings(setup, 19)
    return {each.name: each.verdict for each in found} | {"headline": summary.headline(found)}


def test_no_drift_reads_as_no_drift_although_a_seed_opens_a_gap():
    found = pd.DataFrame(verdicts(experiment_on(n_trees=15, n_rows=2000, rng=i, seed=i)) for i in range(4))
    counts = (found == "yes").sum()
    gaps = ["transfer_gap", "transfer_gap_window_only"]
    assert counts[gaps].min() >= 3 and counts.drop(gaps).max() <= 1
    assert found["headline"].str.startswith("**Neither the inputs nor").sum() >= 3


def test_heavy_drift_reads_as_drift_and_not_as_concept_drift():
    found = verdicts(experiment_on("sudden", size=3, n_trees=100))
    assert (
        found["covariate_drift"]
        == found["explanations_change_window_only"]
        == "yes"
        != found["concept_drift"]
    )
    assert found["fidelity_decline"] == "no" and "do not survive" in found["headline"]


def test_reversed_labels_are_a_decline_in_detection():
    def reverse(X, y, late):
        y[late] = 1 - y[late]

    assert detection.finding(experiment_on(change=reverse)).verdict == "yes"


def test_a_forest_that_cannot_find_the_label_says_so():
    def scramble(X, y, late):
        y[:] = np.random.default_rng(0).permutation(y)

    assert "better than chance" in detection.finding(experiment_on(change=scramble)).evidence
    assert "better than chance" not in detection.finding(experiment_on()).evidence


def test_rows_that_grow_ordinary_lose_fidelity_but_far_less_at_equal_extremeness():
    def shrink(X, y, late):
        X[late] *= 0.8

    setup = experiment_on(change=shrink, n_rows=10_000, n_trees=100)
    plain, shape = fidelity.finding(setup), structure.finding(setup)
    assert plain.verdict == shape.verdict == "yes"
    left = fidelity.change_at_equal_extremeness(fidelity.over_time(setup))
    assert abs(left.value) < abs(plain.estimate.value) / 3
    table = swings.by_window_count(fidelity.finding, setup, [2, 4, 5000])
    assert (
        table["windows"].tolist() == [2, 4]
        and swings.window_counts_sentence(table) == "With 2 and 4 windows, the verdict is *yes*."
    )
    assert "depends on the number of windows" in swings.window_counts_sentence(
        table.assign(verdict=["yes", "unclear"])
    )


def test_reweighting_gives_a_windows_groups_the_first_windows_shares():
    first, window = np.array([[0.5, 0.5], [1, 1]]), np.array([[0.9, 0.1], [0.9 * 2, 0.1 * 6]])
    assert fidelity.reweighted(window, first) == pytest.approx(4)
    assert np.isnan(fidelity.reweighted(np.array([[1.0, 0], [2, 0]]), first))


def test_another_seed_gives_intervals_that_overlap_and_no_opposite_verdict():
    first, second = (experiment_on("gradual", n_seeds=10, seed=seed) for seed in (1, 2))
    for study in (fidelity.finding, structure.finding, transfer.finding, transfer.widening_finding):
        a, b = study(first), study(second)
        assert a.estimate.value != b.estimate.value and {a.verdict, b.verdict} != {"yes", "no"}
        assert max(a.estimate.low, b.estimate.low) < min(a.estimate.high, b.estimate.high)
    assert set(transfer.mean_of(transfer.table(first), "ratio").replicates) == {
        "seeds",
        "W1",
        "W2",
        "W3",
        "W4",
    }


@pytest.mark.parametrize(
    ("rows", "fewest", "size"), [(1000, 10, 50), (1003, 10, 51), (1000, 300, 300), (30, 250, 30)]
)
def test_every_row_is_dealt_to_some_seed_about_equally_often(rows, fewest, size):
    hands = [dealt(np.random.default_rng(0).permutation(rows), hand, 20, fewest) for hand in range(20)]
    times = np.bincount(np.concatenate(hands), minlength=rows)
    assert {len(set(hand)) for hand in hands} == {size} and times.min() >= 1 and np.ptp(times) <= 1


@pytest.mark.parametrize(
    ("name", "undefined"), [("no-positives-late", ["W3", "W4"]), ("late-labels", ["W4"])]
)
def test_aucs_are_undefined_without_both_classes(awkward, name, undefined):
    cells = pick(
        detection.grid(Setup(awkward(name), n_trees=10, n_seeds=2)), model="static", measure="ROC-AUC"
    )
    assert list(cells["window"][values_of(cells).isna()]) == undefined


ORACLES = {
    "F1": lambda y, s, **weight: metrics.f1_score(y, s < -0.5, **weight),
    "PR-AUC": lambda y, s, **weight: metrics.average_precision_score(y, -s, **weight),
    "ROC-AUC": lambda y, s, **weight: metrics.roc_auc_score(y, -s, **weight),
}


def test_detection_measures_equal_scikit_learns_with_ties_weights_and_each_batch_left_out():
    rng = np.random.default_rng(0)
    y, weight = 1.0 * (rng.random(300) < 0.2), rng.uniform(1, 9, 300)
    score = (rng.normal(size=300) - y).round(1)
    found = detection.measures(y, score, -0.5, "W1", weight, batch_of(300))
    for name, oracle in ORACLES.items():
        assert found[name].value == pytest.approx(oracle(y, score, sample_weight=weight))
        assert found[name].replicates["W1"][0] == pytest.approx(
            oracle(y[30:], score[30:], sample_weight=weight[30:])
        )
    lift = found["PR-AUC"].value / np.average(y, weights=weight)
    assert found["PR-AUC / label rate"].value == pytest.approx(lift)


def test_sharing_the_rows_out_gives_what_every_seed_on_every_row_would():
    setup = experiment_on(n_rows=60_000, n_seeds=10)
    window = setup.periods.windows[0]
    scores = [setup.fit((0, 36_000), i).score(window.X) for i in range(10)]
    for name, oracle in ORACLES.items():
        found = values_of(pick(detection.grid(setup, plans.static), window="W1", measure=name)).item()
        assert found == pytest.approx(np.mean([oracle(window.y, each) for each in scores]), abs=0.015)


def test_look_ahead_marks_the_models_that_saw_the_window_or_a_later_one():
    marked = pick(detection.grid(experiment_on()), measure="F1", look_ahead=True)
    assert len(marked) == 10 and list(pick(marked, model="retrained W2")["window"]) == ["W1", "W2"]


def test_the_gain_is_relative_to_the_static_model_on_the_same_windows():
    cells = [("static", "W1", 0.5, False), ("static", "W2", 0.25, False)]
    cells += [("retrained W1", "W1", 0.6, True), ("retrained W1", "W2", 0.2, False)]
    table = pd.DataFrame(
        [(m, w, measure, Estimate(value), ahead) for m, w, value, ahead in cells for measure in ORACLES],
        columns=["model", "window", "measure", "estimate", "look_ahead"],
    )
    gains = values_of(pick(detection.retraining_gain(table), measure="F1").set_index("cells")).to_dict()
    assert gains == pytest.approx(
        {"every cell": 0.4 / 0.375 - 1, "with look-ahead": 0.2, "without look-ahead": -0.2}
    )


def test_trends_skip_the_windows_that_have_no_estimate():
    table = as_table(
        {(f"W{i}",): Estimate(v) for i, v in enumerate([np.nan, 2.0, np.nan, 4.0, 5.0])}, "window"
    )
    assert (first_to_last(table).value, first_to_last(table, relative=False).value) == (1.5, 3)
    assert slope(table).value == pytest.approx(1)


STEADY_STRETCHES = as_table(
    {(1, 10): Estimate.mean(np.ones(10)), (11, 20): Estimate.mean(np.ones(10))}, "first row", "last row"
)


def test_a_falling_ratio_is_a_widening_gap(monkeypatch):
    noise = np.random.default_rng(0).normal(0, 0.001, 10)
    cells = {
        (model, f"W{i}", "ratio"): Estimate.mean(ratio + noise - noise.mean(), f"W{i}")
        for model, ratios in (("cumulative", (0.9, 0.8, 0.7)), ("window only", (1, 1, 1)))
        for i, ratio in enumerate(ratios)
    }
    monkeypatch.setattr(transfer, "table", lambda _: as_table(cells, "model", "window", "measure"))
    monkeypatch.setattr(transfer, "stretches", lambda _: STEADY_STRETCHES)
    setup = experiment_on()
    found = [
        transfer.widening_finding(setup),
        transfer.finding(setup),
        transfer.finding(setup, "window only"),
    ]
    assert [each.estimate.value for each in found] == pytest.approx([0.1, 0.2, 0])
    assert [each.verdict for each in found] == ["yes", "yes", "no"]


def test_the_static_lead_is_over_the_most_concentrated_other_model(monkeypatch):
    masses = {"static": 0.5, "retrained W1": 0.2, "retrained W2": 0.4}
    cells = {(model, "W1", "top-k mass"): Estimate(mass) for model, mass in masses.items()}
    monkeypatch.setattr(structure, "grid", lambda _: as_table(cells, "model", "window", "measure"))
    assert structure.static_lead(None).value == pytest.approx(0.1)


def test_later_rows_change_no_earlier_forest():
    def wreck(X, y, late):
        X[late] = 99

    calm, wrecked = experiment_on(change=lambda *_: None), experiment_on(change=wreck)
    for study in (transfer.table, structure.grid):
        same = (
            (values_of(study(calm)) == values_of(study(wrecked)))
            .groupby([study(calm)[c] for c in ("model", "window")])
            .all()
        )
        early = [key for key in same.index if not {"W3", "W4"} & {key[0][-2:], key[1]}]
        assert same[early].all() and not same.drop(early).any()


def test_the_papers_forests_equal_a_naive_pipeline():
    setup = experiment_on("gradual", n_trees=6, n_rows=500, rng=3, forests="paper")
    rows, medians = setup.periods.rows.values, setup.periods.medians.to_numpy()
    static, new, alone = (
        IsolationForest(n_estimators=6, random_state=seed).fit(rows[span])
        for seed, span in ((42, slice(300)), (44, slice(400)), (44, slice(350, 400)))
    )
    X, y = rows[350:400], setup.periods.windows[1].y

    def of(model, explainer, k=2):
        return abs(naive.fidelity(model.score_samples, X, naive.exiffi(explainer, X), medians, k))

    found = values_of(pick(fidelity.over_time(setup), model="static", window="W2").set_index("rows"))
    own = of(static, static)
    assert found["all rows"] == pytest.approx(own.mean())
    assert found["positives"] == pytest.approx(own[y == 1].mean())
    assert found["balanced"] == pytest.approx((own[y == 1].mean() + own[y == 0].mean()) / 2)
    found = values_of(pick(transfer.table(setup), window="W2", measure="ratio"))
    assert found.tolist() == pytest.approx([of(m, static).mean() / of(m, m).mean() for m in (new, alone)])
    curves = fidelity.response_curves(setup, [1, 9])
    assert values_of(pick(curves, window="W2", method="ExIFFI", k=1)).item() == pytest.approx(
        of(static, static, 1).mean()
    )
    means = values_of(curves).groupby([curves["method"], curves["k"]]).mean()
    assert values_of(fidelity.advantage(curves)).tolist() == pytest.approx(
        list(means["ExIFFI"] / means["uniform random"])
    )

    importance = naive.exiffi(static, X)
    found = pick(structure.mean_importance(setup), window="W2").sort_values("feature")["importance"]
    np.testing.assert_allclose(found, importance.mean(axis=0))
    found = values_of(pick(structure.grid(setup), model="static", window="W2", measure="top-k mass"))
    assert found.item() == pytest.approx(np.sort(importance)[:, -2:].sum(axis=1).mean())

    marked = with_paper_seed(transfer.table, replace(setup, forests="seeds"))
    assert (
        marked["paper_seed"].tolist()
        == values_of(transfer.table(setup)).tolist()
        != values_of(marked).tolist()
    )


def test_paper_as_sample_has_half_of_each_class_and_is_called_a_sample():
    setup = experiment_on(n_rows=10_000, sample_rows=100)
    samples = [setup.explained_rows(window, 0) for window in range(1, len(setup.periods.all))]
    assert {(len(rows), rows.y.sum()) for rows in samples} == {(100, 50)}
    assert "all rows" not in set(fidelity.over_time(setup)["rows"])


def test_more_random_draws_estimate_the_same_mean():
    def random(draws):
        curves = fidelity.response_curves(experiment_on(n_seeds=2, random_draws=draws), [2])
        return values_of(pick(mean_over(curves, "model", "window"), method="uniform random")).item()

    assert random(4) == pytest.approx(random(1), rel=0.15)


def test_a_detector_that_loses_the_label_had_it_to_lose():
    """The positives are outliers until the first window ends, and the most ordinary rows afterwards."""
    X = xd.simulate("none", n_rows=4000, n_features=4, rng=0).X
    size = (X**2).sum(axis="columns").rank(pct=True)
    y = np.where(X.index < 2800, size > 0.9, size < 0.1)
    setup = Setup(xd.split(xd.load(X.assign(y=y), label="y")), n_trees=30, n_seeds=2)
    finding = detection.finding(setup)
    assert detection.skill(setup).value < 0.5 and detection.beats_chance(setup)
    assert finding.verdict == "yes" and "chance" not in finding.sentence
