"""No figure of fewer than 10 rows reaches the page or the record, but their count."""

import json

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from tests.checks.audit.loans import audited, later, loans, risk
from xdrift.checks.audit.changes import change


def saved(audit, folder):
    """The record, and the text of the page."""
    page = audit.save(folder).read_text(encoding="utf-8")
    return json.loads((folder / "audit.json").read_text()), page


def of_log(current, **options):
    reference = loans(600).assign(score=risk)
    settings = {"score": "score", "time": "date", "label": "bad", "cutoff": 0.5, "windows": "month", "rng": 0}
    return xd.audit(None, reference, current, **settings | options)


def numbers_in(row):
    return {name for name, value in row.items() if isinstance(value, int | float)}


@pytest.mark.parametrize(("n_rows", "is_shown"), [(1, False), (9, False), (10, True)])
def test_a_window_of_a_few_rows_has_only_its_counts(tmp_path, n_rows, is_shown):
    current = later(372 + n_rows).assign(score=risk)  # January has 372 rows
    current.loc[372:, ["score", "bad"]] = [0.913579, 1]
    record, page = saved(of_log(current), tmp_path)
    february = record["windows"][-1]
    figures = {"mean_score", "decision_rate", "precision", "recall"} if is_shown else set()
    assert numbers_in(february) == {"rows", "labelled", *figures}
    assert (february["start"] is not None, "0.914" in page) == (is_shown, is_shown)


def test_a_large_window_or_level_has_no_figure_of_its_few_labels_or_scores(tmp_path):
    current = later(744).assign(score=risk)
    current.loc[381:, "bad"] = np.nan
    in_the_west = current.index[current["branch"] == "west"]
    current.loc[in_the_west[in_the_west >= 372][9:], "score"] = np.nan
    record, _ = saved(of_log(current, segments=["branch"], windows=2), tmp_path)
    window = record["windows"][-1]
    assert window["labelled"] == 9 and "mean_score" in numbers_in(window)
    assert numbers_in(window).isdisjoint({"precision", "recall", "observed", "predicted", "performance"})
    (west,) = (level for level in record["segments"] if level["level"] == "west")
    assert {name for name in numbers_in(west) if "reference" not in name} == {"rows", "share"}


def test_a_column_with_a_few_values_gives_none_of_them_away():
    reference, current = loans(1500), later(400)
    reference.loc[12:, "noise"] = np.nan
    current["noise"] = np.where(current.index == 399, 7654.0, np.nan)
    noise = audited(current, reference=reference).columns.loc["noise"]
    assert noise[["wasserstein", "psi"]].isna().all()
    assert change(reference["noise"], current["noise"]).kind == "missing"


def test_a_few_logged_scores_are_not_compared_with_the_models():
    current = later(400).assign(score=pd.Series(0.5, range(9)))
    assert "could not be checked" in audited(current, score="score").sentences["scores_differ"]
