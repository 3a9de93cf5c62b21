from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.explain.difference import beyond_the_seed
from xdrift.explain.excess import History
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.intervals import Estimate
from xdrift.studies import placebo, shuffles
from xdrift.studies.setup import Setup
from xdrift.studies.tables import pick, values_of


def experiment_on(factor=1, start=1800, n_trees=60, rng=0):
    data = xd.simulate("none", n_rows=2000, n_features=4, rng=rng)
    table = data.X.copy()
    table.iloc[start:, :2] *= factor
    return Setup(xd.split(xd.load(table)), n_trees=n_trees, k=1)


def test_one_new_model_carries_a_whole_seeds_spread():
    placebos = [Estimate(value) for value in (0.1, 0.2, 0.3, 0.4)]
    whole, seed, rest = beyond_the_seed([Estimate(0.75)], placebos)
    assert (whole.value, seed.value, rest.value) == (0.75, 0.25, 0.5)
    assert rest._noise[0] == pytest.approx(np.std([0.1, 0.2, 0.3, 0.4], ddof=1) * np.sqrt(1 + 1 / 4))


def test_only_the_model_that_learnt_another_world_has_a_gap_beyond_the_seed():
    setup = replace(experiment_on(30), n_seeds=4)
    result = placebo.gaps(setup)
    early = placebo.split_gap(result[result["window"] != "W4"])
    assert values_of(pick(early, part=placebo.REST)).abs().max() < 0.05
    parts = placebo.gap_parts(setup, most_windows=1, model=WINDOW_ONLY)
    assert parts[placebo.REST].interval().low > 0.1 > parts[placebo.SEED].value > 0
    assert parts[placebo.WHOLE].value == pytest.approx(parts[placebo.SEED].value + parts[placebo.REST].value)
    finding = placebo.finding(setup)
    assert finding.estimate == placebo.gap_parts(setup, model=CUMULATIVE)[placebo.REST].interval()
    assert placebo.finding(replace(experiment_on(), n_seeds=4)).verdict != "yes"


def test_the_rule_for_trees_comes_true():
    setup = replace(experiment_on(), n_seeds=6)
    result = placebo.gaps(setup, [5, 100], most_windows=1)
    few, many = values_of(pick(placebo.split_gap(result), part=placebo.SEED))
    assert few > 3 * many > 0
    needed = placebo.trees_needed(placebo.repeatability(result), 0.04)
    assert 100 < needed.low < needed.value < needed.high
    tried = placebo.repeatability(placebo.gaps(setup, [round(needed.value)], most_windows=1))
    assert values_of(pick(tried, measure="moved share")).item() == pytest.approx(0.04, rel=0.2)


def test_heavy_drift_reads_as_drift_and_none_as_none():
    heavy = shuffles.change_findings(experiment_on(30, start=1600), 19)
    assert [(each.name, each.verdict) for each in heavy] == [
        ("explanations_change", "yes"),
        ("explanations_change_window_only", "yes"),
    ]
    assert "window-only" in heavy[1].sentence and heavy[1].estimate.low > 0.01
    quiet = [each for i in range(5) for each in shuffles.change_findings(experiment_on(rng=i), 19)]
    assert sum(each.verdict != "yes" and "history shuffled" in each.sentence for each in quiet) >= 8


def test_a_history_that_could_not_be_made_gives_its_reason():
    result = History(pd.DataFrame(columns=["moved", "leading", "gap"]), pd.DataFrame(), "there are no rows")
    finding = shuffles.change_finding(result, CUMULATIVE)
    assert finding.verdict == "unclear" and finding.sentence.endswith("there are no rows.")
    assert np.isnan(finding.estimate.value) and shuffles.history_table({CUMULATIVE: result}).empty


def test_each_history_is_judged_against_the_others():
    moved = pd.DataFrame({"moved": [0.1, 0.1, 0.5, *[0.1] * 17]})
    result = shuffles.each_history({CUMULATIVE: History(moved, moved)}).set_index("draw")
    assert list(result.index[result["verdict"] == "yes"]) == ["shuffle 2"] and result["real"].iloc[0]
    assert values_of(result).iloc[[0, 2]].tolist() == pytest.approx([-0.4 / 19, 0.4])


def test_a_third_of_the_noise_takes_nine_times_the_trees():
    repeats = pd.DataFrame(
        {"trees": [50, 100], "measure": "moved share", "estimate": [Estimate(0.2), Estimate(0.15)]}
    )
    assert placebo.trees_needed(repeats, moved=0.05).value == pytest.approx(900)
