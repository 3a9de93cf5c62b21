import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import xdrift as xd

X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300)})
IS_HIGH = X["x"] > 0


def loaded(cells, **options):
    return (
        xd.load(X.assign(y=np.resize(np.array(cells, object), 300)), label="y", **options)
        .y[: len(cells)]
        .tolist()
    )


@pytest.mark.parametrize(
    "word", ["", " ", "?", "-", "Unknown", "MISSING", "pending", "tbd", "N/A", "#N/A", None]
)
@pytest.mark.parametrize(
    ("classes", "positive"), [((1, 0), None), (("Yes", "no"), None), (("bad", "good"), "bad")]
)
def test_a_placeholder_is_never_a_negative(word, classes, positive):
    np.testing.assert_array_equal(loaded([*classes, word], positive=positive), [1, 0, np.nan])


def test_none_is_a_class_beside_words_and_no_label_beside_numbers():
    assert loaded(["Stolen", "Lost", "None"], positive="stolen") == [1, 0, 0]
    np.testing.assert_array_equal(loaded([1, 0, "None", "#REF!"]), [1, 0, np.nan, np.nan])
    assert loaded(["pending", "done"], positive="pending") == [1, 0]


@pytest.mark.parametrize("positive", ["EU", "NA"])
def test_beside_a_boosters_file_na_is_the_second_class(tmp_path, positive):
    other = {"EU": "NA", "NA": "EU"}[positive]
    booster = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, IS_HIGH).booster_
    X.assign(y=np.where(IS_HIGH, positive, other)).to_csv(tmp_path / "t.csv", index=False)
    audit = xd.audit(booster, *[tmp_path / "t.csv"] * 2, label="y", positive=positive, windows=1, rng=0)
    assert audit.windows[["labelled", "observed"]].iloc[0].tolist() == pytest.approx([300, IS_HIGH.mean()])


def test_numbers_are_not_taken_for_the_positions_of_classes():
    """1 would be "ok", where whoever coded the labels meant a fraud."""
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, np.where(IS_HIGH, "fraud", "ok"))
    for call in (
        lambda y: xd.retrain(model, X, y),
        lambda y: xd.adapt(model).refit(X, y, 0),
        lambda y: xd.audit(model, X.assign(y=y), X, label="y"),
    ):
        with pytest.raises(xd.InputError, match="Code the labels as they were"):
            call(IS_HIGH.astype(int))


@pytest.mark.parametrize(
    "classes", ["FN", "NF", "TY", "FNY", "NFT", ("F", "no"), ("F", 0), ("negative", "no")]
)
def test_two_words_are_never_one_class(classes):
    assert loaded(list(classes), positive=classes[0]) == [1] + [0] * (len(classes) - 1)
    with pytest.raises(xd.InputError, match="Name the positive class"):
        loaded(list(classes))


@pytest.mark.parametrize("cells", ["YN", "tf", ("Y", "N", "yes", 0), ("positive", "Negative"), ("true", "F")])
def test_spellings_of_a_flag_need_no_positive_class(cells):
    assert loaded(list(cells)) == loaded(list(cells), positive=cells[0]) == [1, 0] * (len(cells) // 2)


def test_a_table_may_lack_the_positive_letter():
    assert loaded(["N"]) == loaded(["N"], positive="F") == loaded(["N"], positive="Y") == [0]


@pytest.mark.parametrize(
    ("high", "low", "taught"),
    [("F", "N", (1, 0)), ("F", "N", "FN"), ("F", "T", (False, True)), ("Y", "N", (1, 0))],
)
def test_a_letter_names_the_class_that_a_model_scores(high, low, taught):
    model = LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X, np.where(IS_HIGH, *taught))
    table = X.assign(y=np.where(IS_HIGH, high, low))
    audit = xd.audit(model, table, table, label="y", positive=high, windows=1, rng=0)
    assert audit.windows["observed"].iloc[0] == pytest.approx(IS_HIGH.mean())
    assert audit.windows["performance"].iloc[0] > 0.9


def test_the_residual_test_tells_two_letters_apart():
    y = np.where(IS_HIGH, "F", "N")
    for positive in (None, "F"):
        assert xd.residual_test(X, y, X, np.where(IS_HIGH, "N", "F"), positive=positive, rng=0).p_value < 0.01
