from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import xdrift as xd
from xdrift.checks.retraining import rows
from xdrift.data.reader import Reader

ROWS = pd.DataFrame({"a": np.arange(100.0), "b": np.tile(["x", "y"], 50)}, index=np.arange(100) + 1000)
Y = np.arange(100) % 3
Pooled = namedtuple("Pooled", "rows labels old new explained")


def pooled(train, new_train, X, y, new_y):
    reader = Reader(exact=True)
    tables = [
        rows.read_rows(reader, reader.open(table, "X"), "X")[0]._replace(labels=labels)
        for table, labels in ((train, y), (new_train, new_y), (X, None))
    ]
    joined, positions = rows.pooled(*tables)
    return Pooled(joined.table, joined.labels, *positions)


@pytest.mark.parametrize("relabel", [lambda t: t, lambda t: t.reset_index(drop=True)])
@pytest.mark.parametrize(
    ("old", "new", "recent"),
    [
        (slice(50), slice(80), slice(80, 100)),
        (slice(50), slice(100), slice(70, 100)),
        (slice(50), slice(30, 80), slice(60, 100)),
        (slice(50), slice(50, 100), slice(20, 100)),
    ],
)
def test_each_row_stands_once_and_in_order(relabel, old, new, recent):
    result = pooled(*(relabel(ROWS[each]) for each in (old, new, recent)), Y[old], Y[new])
    assert result.rows["a"].tolist() == list(range(100))
    for positions, span in zip(result[2:], (old, new, recent)):
        assert positions.tolist() == list(range(100)[span])
    assert (result.labels[: new.stop] == Y[: new.stop]).all()


def test_a_label_or_values_alone_do_not_make_a_row_the_same():
    first, second = ROWS[:50], ROWS[50:].set_axis(ROWS.index[:50])
    assert len(pooled(first, second, second, None, None).rows) == 100
    assert len(pooled(first, first.set_axis(first.index + 50), first, None, None).rows) == 100


def test_a_relabelled_row_is_another_row_and_a_repeated_one_stays_repeated():
    result = pooled(ROWS, ROWS, ROWS[90:], Y, Y + 1)
    assert len(result.rows) == 200 and result.explained.min() == 190
    twice = ROWS.iloc[[0, 0, 1]]
    assert pooled(twice, ROWS.iloc[[1, 0, 0, 0]], twice, None, None).new.tolist() == [2, 0, 1, 3]


def test_categories_with_other_levels_stay_categories():
    first, second = ROWS[:50].astype({"b": "category"}), ROWS[50:].assign(b="z").astype({"b": "category"})
    assert list(pooled(first, second, second, None, None).rows["b"].cat.categories) == ["x", "y", "z"]


DATED = ROWS.assign(date=pd.date_range("2024", periods=25).repeat(4))
FORMS = {
    "own index": lambda t: t,
    "numbered": lambda t: t.reset_index(drop=True),
    "nanoseconds": lambda t: t.reset_index(drop=True).astype({"date": "datetime64[ns]"}),
    "text": lambda t: t.astype({"date": str}),
    "no date": lambda t: t.drop(columns="date"),
    "numbered, no date": lambda t: t.reset_index(drop=True).drop(columns="date"),
}


@pytest.mark.filterwarnings("ignore:No time column")
@pytest.mark.parametrize("first", FORMS)
@pytest.mark.parametrize("second", FORMS)
def test_shared_rows_are_found_however_each_table_is_indexed_and_dated(first, second):
    tables = FORMS[first](DATED[:60]), FORMS[second](DATED[30:90]), FORMS[first](DATED[70:])
    result = pooled(*tables, None, None)
    assert sorted(result.rows["a"]) == list(range(100))
    for positions, table in zip(result[2:], tables):
        assert sorted(result.rows["a"][positions]) == table["a"].tolist()


def test_a_retrain_refuses_dated_rows_that_the_model_has_seen():
    table = pd.DataFrame({"x": np.sin(np.arange(600)), "date": pd.date_range("2024", periods=600)})
    y = pd.Series(np.arange(600) % 2)
    model = LogisticRegression().fit(table[["x"]], y)
    with pytest.raises(xd.InputError, match="are in train too"):
        xd.retrain(model, table[300:], y[300:], table, y, progress=False)


def test_shared_rows_are_recognised_whatever_type_their_labels_have():
    merged = pooled(ROWS[:60], ROWS, ROWS[90:], Y[:60].astype(object), Y.astype(float))
    assert len(merged.rows) == 100


def test_old_rows_without_any_weight_count_as_none():
    X, y = pd.DataFrame({"a": np.sin(np.arange(400))}), np.arange(400) % 2
    model = LogisticRegression().fit(X, y)
    options = {"sample_weight": 1, "rng": 0}
    weightless = xd.retrain(model, X, y, train=X + 100, train_y=y, train_weight=0, **options)
    pd.testing.assert_frame_equal(weightless.table, xd.retrain(model, X, y, **options).table)
