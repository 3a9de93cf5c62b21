import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift import plots, studies
from xdrift.finding import Finding
from xdrift.intervals import Interval
from xdrift.studies import summary
from xdrift.studies.when import answers, origins, predictors

SMALL = {"n_origins": 2, "planned_runs": 0, "n_trees": 30, "n_shuffles": 19}


def periods_of(n_rows=2000, step_at=None):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 3)), columns=[*"abc"])
    if step_at:
        table.loc[step_at:, "a"] += 6
    return xd.split(xd.load(table))


def test_only_the_cut_that_ends_after_a_step_finds_it():
    study = studies.roll_origins([periods_of(step_at=1700), periods_of()], **SMALL)
    assert study.cuts["dataset"].nunique() == 2 and len(study.cuts) == 8
    short = origins.tested(study.cuts)
    assert (short["verdict"] == "yes").tolist() == [False, True, False, False]
    assert short["features"].iloc[1][0] == "a"
    assert short["estimate"].iloc[1] == study.changes["estimate"].iloc[0]  # one test, shown twice
    assert short[predictors.NAMES].to_numpy().argmax(axis=0).tolist() == [1, 1, 1]
    figures = study.headline.set_index("figure")["value"]
    assert figures[["datasets", "datasets yes", "cuts", "cuts clear", "cuts yes"]].tolist() == [2, 1, 4, 1, 1]
    assert "at 1 of the 4 end dates with short blocks, and at 0 with long ones" in answers.answer(study.cuts)
    assert answers.for_each_table(study.cuts).iloc[0].tolist()[1:] == [2, "1 and 0", "1 and 0", "a"]
    assert len(plots.excess_curves(short).axes) == 2


def test_a_table_that_is_too_short_is_told_how_many_rows_it_needs():
    study = studies.roll_origins(periods_of(240), **SMALL)
    assert set(study.cuts["verdict"]) == {each.verdict for each in study.findings} == {"unclear"}
    assert "needs a table of 500 rows, and this one has 240" in study.findings[0].sentence
    assert "not enough evidence" in answers.answer(study.cuts)
    assert (studies.roll_origins(periods_of(500), **SMALL).cuts["reason"] == "").all()


def test_no_later_row_has_a_say_in_a_cut():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=1000), "shop": rng.choice([*"xy"], 1000)})
    table.loc[::7, "a"] = np.nan
    other = table.copy()
    other.loc[500:, ["a", "shop"]] = [9.0, "x"]
    first, second = (origins.ending_at(xd.split(xd.load(each)), 500) for each in (table, other))
    assert first.edges.tolist() == [0, 300, 350, 400, 450, 500]
    np.testing.assert_array_equal(first.rows.values, second.rows.values)


def test_new_ground_counts_both_tails():
    values = np.r_[np.random.default_rng(0).normal(size=900), np.tile([-9, 0, 9, 0], 25)]
    assert predictors.new_ground(xd.split(xd.load(pd.DataFrame({"x": values})))) == 0.5


def test_a_predictor_earns_nothing_by_knowing_only_its_own_dataset():
    dataset = np.repeat(np.arange(8), 6)
    truth = np.random.default_rng(0).uniform(0, 0.3, 48)
    level = np.array([0.3, 0, 0.25, 0.05, 0.2, 0, 0.3, 0.1])[dataset]
    follows = pd.DataFrame(
        {"dataset": dataset, "estimate": truth} | dict.fromkeys(predictors.NAMES, truth**3)
    )
    names_it = follows.assign(estimate=level, **dict.fromkeys(predictors.NAMES, dataset))
    assert set(predictors.skill(follows)["verdict"]) == {"yes"}
    assert predictors.skill(names_it)["estimate"][0].value < 0
    assert set(predictors.skill(follows[:18])["verdict"]) == {"unclear"}


@pytest.mark.parametrize(
    ("verdict", "excess", "words"),
    [
        ("yes", Interval(0.1, 0.05, 0.15), "do not survive"),
        ("unclear", Interval(0.1, 0.05, 0.15), "may swing back"),
        ("unclear", Interval(0.01, -0.02, 0.04), "not enough evidence to say"),
        ("no", Interval(0, -0.005, 0.005), "no more than they would by chance"),
    ],
)
def test_the_front_page_never_words_a_doubt_as_a_denial(verdict, excess, words):
    verdicts = dict.fromkeys(summary.QUESTIONS, verdict) | {"covariate_drift": "yes"}
    findings = [Finding(name, each, "", "", "", "", excess) for name, each in verdicts.items()]
    assert words in summary.headline(findings)
