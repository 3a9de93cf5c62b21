"""From each dataset's verdicts to the outcome of a claim."""

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift import studies
from xdrift.intervals import Interval
from xdrift.plots import claim
from xdrift.studies import replication
from xdrift.studies.claims import Part
from xdrift.studies.setup import by_name


def parts_of(verdicts):
    """From each claim's verdicts, one a dataset."""
    tables = [
        replication.as_table([Part(name, "q", "", Interval(0), verdict)], f"dataset {number}")
        for name, by_dataset in verdicts.items()
        for number, verdict in enumerate(by_dataset)
    ]
    return pd.concat(tables, ignore_index=True)


def test_not_enough_evidence_counts_neither_for_a_claim_nor_against_it():
    verdicts = {
        "A2": ["no", "no"],
        "A3": ["no", "unclear"],
        "A4": ["yes", "unclear"],
        "A6": ["yes", "no"],
        "A7": ["yes", "yes"],
        "A12": ["unclear", "unclear"],
        "B2": ["no"],
    }
    outcomes = replication.outcomes(parts_of(verdicts))
    assert outcomes["outcome"].tolist() == [
        "not counted",
        "failed",
        "held",
        "mixed",
        "held",
        "undecided",
        "not counted",
    ]
    summary = replication.summary(outcomes, "2 datasets")
    assert "5 of paper A's general claims" in summary and "1 did not generalise (A3)" in summary
    assert "fail" not in summary and "Unlike the paper" in replication.sentence(parts_of(verdicts), "A2")


def test_only_paper_as_own_table_can_judge_a_claim_that_describes_it(monkeypatch):
    monkeypatch.setattr(
        replication, "parts_a", lambda setup, *_: parts_of({"A1": ["no"]}).assign(dataset=setup.name)
    )
    monkeypatch.setattr(replication.detection, "skill", lambda _: np.nan)
    periods = xd.split(xd.load(xd.simulate("none", n_rows=300, rng=0).X))
    verdicts = [studies.judge_claims({name: periods}).findings[0].verdict for name in ("mine", "ieee-cis")]
    assert verdicts == ["unclear", "no"]


def test_our_own_simulation_cannot_fail_a_claim(monkeypatch):
    def parts_a(setup, *_):
        return parts_of({"A7": ["no" if setup.periods.data.simulated else "yes"]}).assign(dataset=setup.name)

    monkeypatch.setattr(replication, "parts_a", parts_a)
    monkeypatch.setattr(replication.detection, "skill", lambda _: np.nan)
    simulated = xd.simulate("none", n_rows=300, rng=0)
    study = studies.judge_claims({"real": xd.split(xd.load(simulated.X)), "ours": xd.split(simulated)})
    assert study.outcomes["outcome"].item() == "held" and study.findings[0].verdict == "yes"
    assert study.verdicts["dataset"].tolist() == ["real", "ours (simulated)"]
    alone = studies.judge_claims(xd.split(simulated))
    assert alone.findings[0].verdict == "no" and "1 simulated dataset" in alone.summary


def test_datasets_of_one_name_are_refused_and_never_merged():
    periods = xd.split(xd.simulate("none", n_rows=300, rng=0))
    for datasets, cause in (([periods, periods], "Two datasets"), ([], "empty"), ("flights", "xdrift.split")):
        with pytest.raises(xd.InputError, match=cause):
            by_name(datasets)


def test_the_labels_of_an_axis_that_runs_off_both_ends_stand_apart():
    parts = [Part("A3", name, "", Interval(0, -9, 9), "unclear") for name in "abcd"]
    figure = claim(
        replication.for_reading(replication.as_table(parts, "transactions (simulated)")), replication.WORDS
    )
    figure.draw_without_rendering()
    for ax in figure.axes:
        shown = [label for label in ax.get_xticklabels() if abs(label.get_position()[0]) <= 3]
        boxes = [label.get_window_extent() for label in shown]
        assert len(boxes) > 1 and all(right.x0 - left.x1 > 10 for left, right in zip(boxes, boxes[1:]))
