"""What a check accepts, and what it tells a student."""

import numpy as np
import pandas as pd
import pytest

from xdrift.publish import marking, page


@pytest.mark.parametrize(
    ("ours", "right", "wrong"),
    [
        (0.9855, [0.99, 0.985, np.float32(0.9855), pd.Series([0.9855])], [0.98, 1, 98.55, "0.99", [], None]),
        (-0.9803, [-0.98], [-1, 0.98, np.nan]),
        (0.1263, [0.13, 0.126], [0.04, 0.16, 0.1]),
        (0.00472, [0.005, 0.0047], [0.01, 0.0057]),
        (1e-17, [0, -2e-16], [0.01]),
        (396, [396, 396.0, np.int64(396)], [400, 395]),
        (
            [0.97, 0.934],
            [(0.97, 0.93), np.array([0.9704, 0.934]), pd.Series([0.97, 0.934])],
            [[0.934, 0.97], 0.97],
        ),
        (
            ["unclear", "yes"],
            [["Not enough evidence", "yes "]],
            [["yes", "yes"], [0, 1], print, {"unclear": 1}],
        ),
    ],
)
def test_an_answer_agrees_as_it_would_be_rounded(ours, right, wrong):
    assert [marking.agrees(each, ours) for each in right + wrong] == [True] * len(right) + [False] * len(
        wrong
    )


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (15, "Right"),
        (10, "comes from keeping the old count"),
        ("fifteen", "The answer is a number"),
        (..., "Not answered"),
    ],
)
def test_a_student_is_told_which_mistake_it_was(answer, said):
    assert said in marking.response("0.1", answer)


def test_our_own_error_is_not_blamed_on_the_student(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    monkeypatch.setenv("XDRIFT_OFFLINE", "1")
    monkeypatch.setitem(page.LAST_PARAMETERS, "13_audit", {"seed": 1})
    assert "no fault of your answer.** The dataset bank is not at hand" in marking.response("13.2", "mend")
    assert "not computed" in set(marking.table("13_audit")["expected answer"])


def test_a_check_follows_the_parameters_that_the_student_chose(monkeypatch):
    answers = []
    for seed in (42, 7):
        monkeypatch.setitem(page.LAST_PARAMETERS, "00_primer", {"seed": seed})
        answers.append(marking.key_of("0.3").answer)
    assert not marking.agrees(*answers)
