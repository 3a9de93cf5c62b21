"""The data that the explorable figures carry, against answers worked by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from xdrift.intervals import Interval
from xdrift.plots import explorables


def carried(figure):
    return json.loads(figure.explorable, parse_constant=pytest.fail)  # a browser refuses NaN


def test_decay():
    data = carried(explorables.decay(pd.DataFrame({"a": [1.0, 3.0], "b": [2.0, 2.0]}), [1, 0.5], decay=0.33))
    half = data["decays"].index(0.5)
    assert data["decays"][data["start"]] == 0.33 and data["trends"][half] == [[1, 2], [2, 2]]
    assert data["scores"][half] == pytest.approx([1 - 0.5 * (3 - 2) ** 2 / (3 + 2), 1])
    assert data["scores"][0] == [1, 1]


def test_paths():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(64, 2)), columns=["a", "b"])
    forest = IsolationForest(n_estimators=30, random_state=0).fit(X)
    rows = pd.DataFrame({"a": [0.0, -9.0], "b": [9.0, 0.0]}, index=["high b", "low a"])
    high, low = carried(explorables.paths(forest, rows, trees=3))["rows"]
    assert (high["name"], high["importance"][0][0], low["importance"][0][0]) == ("high b", "b", "a")
    assert low["score"] == pytest.approx(forest.score_samples(rows)[1], rel=1e-5)
    for tree, cuts in zip(forest.estimators_[:3], low["paths"], strict=True):
        sizes = tree.tree_.n_node_samples[tree.decision_path(rows.to_numpy()[1:]).indices]
        assert [64, *(cut["after"] for cut in cuts)] == list(sizes)
        assert all(cut["test"].startswith("≤") for cut in cuts if cut["feature"] == "a")


def test_draws_are_grouped_and_judged_one_by_one():
    found = [Interval(0.3, 0.2, 0.4), Interval(0, -0.01, 0.01), Interval(0.1, -0.1, 0.3), Interval(np.nan)]
    table = pd.DataFrame({"group": list("abab"), "draw": range(4), "estimate": found, "real": [1, 0, 0, 0]})
    draws = carried(explorables.draws(table, "gap", {}, margin=0.02))["draws"]
    assert [(each["name"], each["verdict"]) for each in draws] == [
        ("0", "yes"),
        ("2", "unclear"),
        ("1", "no"),
        ("3", "unclear"),
    ]
    assert (
        draws[0]["real"] and draws[0]["text"] == "30.0% (20.0% to 40.0%)" and draws[3]["limits"] == [None] * 3
    )
