"""The crossed experiment, and the rules that were read off it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xdrift as xd
from xdrift.intervals import Estimate
from xdrift.studies.setup import Setup
from xdrift.studies.when import answers, crossed, design, example, origins, predictors, rules

NAMED = {each.name: each for each in design.CONDITIONS}


def normals(n_rows=2000, n_columns=4, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns))).add_prefix("x")


def setup_of(table, **options):
    return Setup(xd.split(xd.load(table, **options)), n_trees=40, n_rounds=20)


def test_each_condition_changes_what_it_is_called_and_only_in_the_last_fifth():
    rng = np.random.default_rng(0)
    calm = normals(20_000)
    y = design.labels(calm, calm, rng)
    late = calm.index >= 16_000
    found = {}
    for name, condition in NAMED.items():
        X, labels = design.planted(condition, calm, y, rng)
        assert X[~late].equals(calm[~late]) and (labels == y)[~late].all()
        outside = (X[late] > calm.quantile(0.995)).mean() > 0.5
        truth = 1 / (1 + np.exp(-1.5 * np.tanh(X[late].iloc[:, :3]).sum(axis=1)))
        link_holds = abs(np.mean((labels[late] - truth) * np.tanh(X["x0"][late]))) < 0.02
        found[name] = (round(X["x0"][late].mean() * 4) / 4, list(X.columns[outside]), link_holds)
    assert X.equals(calm)  # the link alone
    assert list(found.values()) == [
        (0, [], True),
        (0.75, [], True),
        (3, ["x0"], True),
        (0, ["x3"], True),
        (0, [], False),
        (0, [], False),
    ]


def test_shuffling_takes_a_trend_away_and_keeps_neighbours_together():
    table = normals(4000).assign(x0=np.arange(4000.0))
    clock = design.shuffled(table, 5, np.random.default_rng(0))["x0"]
    assert sorted(clock) == list(range(4000)) and (clock.diff() == 1).mean() > 0.98
    assert abs(stats.spearmanr(clock, range(4000))[0]) < 0.4


def test_a_detector_follows_the_range_and_a_booster_the_link():
    runs = crossed.runs([setup_of(normals())], 4)
    verdicts = runs.query("model == 'cumulative'").set_index(["kind", "condition"])["verdict"]
    assert verdicts["detector", rules.LEAVES] == verdicts["booster", rules.REVERSED] == "yes"
    assert "yes" not in {verdicts["detector", rules.REVERSED], *verdicts[:, "nothing"]}
    assert [each.verdict for each in answers.rule_findings(runs)] == ["yes"] * 3


@pytest.mark.parametrize(
    ("table", "need"),
    [
        (normals(600), "needs 1,000 rows, and the table has 600"),
        (normals(1200).assign(x3=lambda X: X["x3"].round()), "needs 4 columns of numbers"),
    ],
)
def test_a_table_that_is_too_small_gets_no_verdict_and_is_told_what_it_needs(table, need):
    runs = crossed.runs([setup_of(table)], 2)
    assert set(runs["verdict"]) == set(crossed.predictions(runs)["verdict"]) == {"unclear"}
    assert need in answers.untested(runs)[0]
    assert all(each.verdict == "unclear" and need in each.sentence for each in answers.rule_findings(runs))


def made_up_runs(excess):
    """Five datasets, in each of whose cells the excess is near `excess(condition)`."""
    return pd.DataFrame(
        {
            "dataset": dataset,
            "kind": kind,
            "condition": name,
            "model": "cumulative",
            "shuffled": 0.1,
            "reason": "",
        }
        | {"estimate": Estimate(excess(name) + 0.001 * np.sin(dataset * len(name)))}
        for dataset in range(5)
        for kind in rules.RULES
        for name in NAMED
    )


def test_a_prediction_and_a_rule_can_be_wrong():
    always = crossed.predictions(made_up_runs(lambda _: 0.1)).groupby("kind", sort=False)["met"].agg(list)
    assert always["detector"] == [False, True, True, True, False, False]
    assert always["booster"] == [False, True, True, False, True, False]
    only_the_link = made_up_runs(lambda name: 0.1 * ("link" in name))
    assert [each.verdict for each in answers.rule_findings(only_the_link)] == ["no", "yes", "no"]


def labelled(n_rows=2000, turn=False):
    table = normals(n_rows)
    table["y"] = table["x0"] + 0.5 * normals(n_rows, seed=1)["x0"] > 0
    return xd.plant(table, "link", "x0", start=0.6, label="y", rng=0) if turn else table


def test_the_error_rises_where_the_link_turns_and_not_otherwise():
    calm, turned = (
        predictors.error_rise(rules.of_each_kind(setup_of(labelled(turn=turn), label="y"))["booster"])
        for turn in (False, True)
    )
    assert abs(calm) < 0.2 and turned > 2


def test_a_rare_label_is_told_how_many_it_needs():
    table = normals().assign(y=lambda X: X.index % 400 == 0)
    cuts = origins.by_kind([setup_of(table, label="y")], 2, 19).query("kind == 'booster'")
    assert set(cuts["verdict"]) == {"unclear"}
    assert "needs 10 rows of each class to learn from, and has 3" in cuts["reason"].iloc[-1]


def test_the_rule_and_its_rivals_are_scored_by_their_frozen_thresholds():
    cuts = pd.DataFrame(dict.fromkeys(predictors.SIGNALS, 0.0), range(8))
    cuts = cuts.assign(kind="booster", blocks=origins.SHORT, reason="", dataset=list("aabbccdd"))
    cuts["clear"] = [True, True, True, False, False, False, False, False]
    cuts[predictors.ERROR_RISE] = [0.5, 0.5, 0.4, 0.4, 0.4, 0, 0, np.nan]
    cuts[predictors.NEW_GROUND] = 1.0
    scores = answers.scores(cuts).set_index("guess")
    assert set(scores["cuts"]) == {7}
    assert scores["right"][[answers.THE_RULE, predictors.NEW_GROUND, answers.FIXED_ANSWER]].tolist() == [
        6,
        3,
        4,
    ]


def test_the_front_pages_example_is_chapter_14s_last_end_date():
    setup = setup_of(labelled(turn=True), label="y")
    found = example.typical_row(setup)
    cuts = origins.by_kind([setup], 2, 19)
    last = origins.tested(cuts).query("kind == 'booster'").iloc[-1]
    assert "a booster's explanations clearly changed at 1 of 2 end dates" in answers.of_label_models(cuts)[0]
    assert found.history.excess == last["estimate"] and found.history.outcome == "yes"
    assert found.reasons.index[0] == "x0" and found.n_rows == 2000
