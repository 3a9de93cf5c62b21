"""One table means the same to every public function, however it is stored.

Each seed draws a clean table, and an awkward export of it. The export goes to every function in several forms,
and each must give what it gives for the clean table. `XDRIFT_TABLES=0:200` draws more.
"""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge

import xdrift as xd

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SEEDS = range(*map(int, os.environ.get("XDRIFT_TABLES", "0:4").split(":")))
FORMS = ["memory", "csv", "parquet", "reordered", "single"]
N_ROWS = 300
QUIET = {"rng": 0, "progress": False}
LABELS = [
    (0, 1, np.nan),
    ("no", "Yes", "pending"),
    ("FALSE", "true", "?"),
    ("0", "1", "missing"),
    (False, True, None),
]


def pick(rng, items):
    return items[rng.integers(len(items))]


def feature(rng, kind, n):
    """A column's true values, and its cells as an export has them."""
    if kind in ("levels", "codes", "top level", "yes or no"):
        levels = {"levels": ["app", "shop", "web"], "codes": ["007", "012", "110"]}
        levels |= {"top level": ["1", "2", "3+"], "yes or no": ["no", "yes"]}
        true = pd.Series(rng.choice(levels[kind], n)).mask(rng.random(n) < pick(rng, [0, 0.1]))
        return true.astype("category"), true
    if kind == "flag":
        true = pd.Series(rng.random(n) < 0.3)
        return true.astype("category"), true
    true = pd.Series(
        rng.choice([0.1, 0.2, 0.7], n) if kind == "few values" else rng.normal(50, 9, n).round(2)
    )
    if kind in ("number", "few values"):
        return true, true
    is_lost = np.arange(n) % 97 == rng.integers(97)
    if kind == "infinite":
        return true.mask(is_lost), true.mask(is_lost, np.inf)
    spelt = true.map("${:.2f}".format if kind == "money" else str)
    return true.mask(is_lost), spelt.mask(is_lost, pick(rng, ["oops", "#DIV/0!", "unknown", "NA"]))


@dataclass
class Drawn:
    """Two tables in time order, `before` and `after`, and the exports of both."""

    seed: int
    folder: Path

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        n = 2 * N_ROWS
        kinds = [
            "number",
            "few values",
            "stray word",
            "money",
            "levels",
            "codes",
            "top level",
            "yes or no",
            "flag",
        ]
        drawn = {kind: feature(rng, kind, n) for kind in rng.choice(kinds, 5, replace=False).tolist()}
        key = pd.Series(rng.permutation(n) + 0.5)  # tells the rows apart
        self.true = pd.DataFrame({"key": key} | {name: true for name, (true, _) in drawn.items()})
        self.y = pd.Series(rng.random(n) < key / n, dtype=float).mask(rng.random(n) < 0.05)
        self.time = pd.Series(pd.date_range("2024-01-01", periods=n)[np.arange(n) // pick(rng, [1, 10])])
        spelling = pick(rng, [None, "%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y"])
        negative, positive, unknown = pick(rng, LABELS)
        self.export = pd.DataFrame({"key": key} | {name: cells for name, (_, cells) in drawn.items()})
        self.export[pick(rng, ["date", "order_date"])] = (
            self.time.dt.strftime(spelling) if spelling else self.time
        )
        self.export["y"] = [unknown if np.isnan(y) else positive if y else negative for y in self.y]
        self.rows = pick(rng, [np.arange(N_ROWS), np.arange(N_ROWS)[::-1], rng.permutation(N_ROWS)])

    def given(self, half, form, label=False):
        """The export of the first or the second half of the rows."""
        table = self.export.iloc[half * N_ROWS + self.rows].reset_index(drop=True)
        table = table if label else table.drop(columns="y")
        if form in ("csv", "parquet"):
            path = self.folder / f"{half}{label}.{form}"
            getattr(table, f"to_{form}")(path, index=False)
            return path
        if form == "single":
            return table.astype(dict.fromkeys(table.select_dtypes(float), "float32"))
        return table.iloc[:, ::-1] if form == "reordered" else table

    def labels(self, half):
        return self.given(half, "memory", label=True)["y"]

    def positions(self, keys):
        return pd.Index(self.true["key"]).get_indexer(np.asarray(keys, float))

    @cached_property
    def order(self):
        """The positions of the rows as `split` deals them, for each half."""
        halves = (xd.split(xd.load(self.given(half, "memory")), windows=1) for half in (0, 1))
        return [self.positions(periods.rows.X["key"]) for periods in halves]

    def clean(self, half):
        return self.true.iloc[self.order[half]].reset_index(drop=True)

    def clean_y(self, half):
        return self.y.to_numpy()[self.order[half]]

    @cached_property
    def model(self):
        known = self.y.notna()
        model = LGBMClassifier(
            n_estimators=8, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1
        )
        return model.fit(self.true[known], self.y[known].astype(int))

    @cached_property
    def drift(self):
        """What the drift tests make of the clean tables."""
        return drift_tests(self.clean(0), self.clean_y(0), self.clean(1), self.clean_y(1))

    @cached_property
    def audit(self):
        """The audit of the clean tables."""
        clean = (self.clean(half).assign(y=self.clean_y(half)) for half in (0, 1))
        return xd.audit(self.model, *clean, label="y", windows=3, **QUIET)


def drift_tests(before, before_y, after, after_y):
    alarm = xd.calibrated_alarm(before, after, n_permutations=19, rng=0)
    return SimpleNamespace(
        shift=xd.covariate_shift(before, after),
        score=xd.drift_score([before, after]),
        alarm=[alarm.ks, alarm.spread],
        residual=xd.residual_test(before, before_y, after, after_y, rng=0).p_value,
    )


@pytest.fixture(scope="module", params=SEEDS)
def drawn(request, tmp_path_factory):
    return Drawn(request.param, tmp_path_factory.mktemp("tables"))


def close(found, expected, **how):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), **{"atol": 1e-4} | how)


@pytest.mark.parametrize("form", FORMS)
def test_load_and_split_find_the_true_table(drawn, form):
    data = xd.load(drawn.given(0, form, label=True), label="y")
    rows = drawn.positions(data.X["key"])
    assert data.time.tolist() == drawn.time[:N_ROWS].tolist() == drawn.time[rows].tolist()
    close(data.y, drawn.y[rows])
    for name, true in drawn.true.iloc[rows].items():
        assert (name in data.categories) == (true.dtype == "category")
        if true.dtype == "category":
            assert (
                data.table[name].astype(object).fillna("").tolist() == true.astype(object).fillna("").tolist()
            )
        else:
            close(data.table[name], true)
    assert drawn.positions(xd.split(data, windows=1).rows.X["key"]).tolist() == drawn.order[0].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_the_drift_tests_agree(drawn, form):
    found = drift_tests(drawn.given(0, "memory"), drawn.labels(0), drawn.given(1, form), drawn.labels(1))
    close(found.shift, drawn.drift.shift)
    for name, column in drawn.clean(0).items():
        assert np.isnan(found.shift.loc[name, "total_variation"]) == (column.dtype == float)
        if column.dtype == float:
            ks = stats.ks_2samp(column.dropna(), drawn.clean(1)[name].dropna()).statistic
            close(found.shift.loc[name, "ks"], ks)
    close(found.score, drawn.drift.score, rtol=1e-3)
    close(found.alarm, drawn.drift.alarm)
    close(found.residual, drawn.drift.residual)


@pytest.mark.parametrize("form", FORMS)
def test_a_model_sees_the_true_rows_in_their_places(drawn, form):
    given = drawn.given(1, form)
    true = drawn.true.iloc[N_ROWS + drawn.rows].reset_index(drop=True)
    if form == "single":  # a value that lies on a tree's threshold may then take the other side
        true = true.astype(dict.fromkeys(given.select_dtypes("float32"), "float32"))
    model = drawn.model
    importance = xd.shap_values(model, given)
    close(importance, model.predict(true, pred_contrib=True)[:, :-1])
    close(xd.adapt(model).score(given), model.predict_proba(true)[:, 1])
    close(xd.moved_by_feature(importance, importance.iloc[::-1, ::-1]), 0)
    typical = true.mode().iloc[0].to_dict()
    close(xd.fidelity(model, given, importance, typical, 2), xd.fidelity(model, true, importance, typical, 2))
    controls = (xd.controls(model, X, importance, typical, k=2, rng=0)["fidelity"] for X in (given, true))
    close(*([each.value for each in column] for column in controls))
    transfers = (
        xd.transfer(model, X, 1 / (1 + importance.abs()), importance, typical, 2, rng=0)
        for X in (given, true)
    )
    close(*([each.value for each in estimates] for estimates in transfers))


@pytest.mark.parametrize("form", FORMS)
def test_a_forest_grows_on_the_true_table_and_scores_it(drawn, form):
    true = [drawn.true.iloc[half * N_ROWS + drawn.rows].reset_index(drop=True) for half in (0, 1)]
    true = [each.astype({"flag": bool}) if "flag" in each else each for each in true]
    forest = xd.grow_forest(drawn.given(0, form), 10, rng=0)
    expected = xd.grow_forest(true[0][list(forest.feature_names_in_)], 10, rng=0)
    for function in (xd.anomaly_score, xd.exiffi, xd.diffi):
        close(function(forest, drawn.given(1, form)), function(expected, true[1]))
    detector = xd.fit_detector(drawn.given(0, form), "mahalanobis")
    close(
        detector.score(drawn.given(1, form)),
        xd.fit_detector(true[0], "mahalanobis").score(true[1]),
        rtol=1e-3,
    )


class Spy(ClassifierMixin, BaseEstimator):
    """Records the keys and labels of each fit."""

    fits = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.feature_names_in_ = np.array(X.columns)
        self.classes_ = np.array([0, 1])
        Spy.fits.append((X["key"].to_numpy(), np.asarray(y)))
        return self

    def predict_proba(self, X):
        share = X["key"].to_numpy(float) / (2 * N_ROWS + 1)
        return np.column_stack([1 - share, share])


@pytest.mark.parametrize("form", FORMS)
def test_the_audit_and_the_retrains_take_the_same_rows_in_the_same_order(drawn, form):
    reference, current = (drawn.given(half, form, label=True) for half in (0, 1))
    audit = xd.audit(drawn.model, reference, current, label="y", windows=3, **QUIET)
    figures = ["labelled", "observed", "performance", "mean_score"]
    close(audit.windows[figures], drawn.audit.windows[figures])
    close(audit.distances, drawn.audit.distances)

    spy = Spy().fit(drawn.true, drawn.y)
    labelled = [order[drawn.y.notna()[order]] for order in drawn.order]
    Spy.fits.clear()
    xd.retrain(spy, current, "y", sample_weight=1, **QUIET)
    xd.check_retraining(spy, spy, current, train=reference, train_y="y", k=1, n_seeds=2, rng=0)
    n_learnt = len(labelled[1]) - 2 * (len(labelled[1]) // 4)
    for (keys, labels), rows in ((Spy.fits[0], labelled[1][:n_learnt]), (Spy.fits[-1], labelled[0])):
        assert drawn.positions(keys).tolist() == rows.tolist()
        assert labels.tolist() == drawn.y[rows].tolist()


FAULTS = {
    "Day and month cannot be told apart": lambda table: table.assign(
        date=[f"{1 + i * 5 % 12:02}/{1 + i % 11:02}/2024" for i in range(len(table))]
    ),
    "not clear whether they or the order": lambda table: table.assign(
        placed=table["date"], paid=table["date"].to_numpy()[::-1]
    ).drop(columns="date"),
    "are placeholders": lambda table: table.assign(
        date=table["date"].mask(table.index % 5 == 0, "1900-01-01")
    ),
}


@pytest.mark.parametrize("form", ["memory", "csv", "parquet"])
@pytest.mark.parametrize("cause", FAULTS)
def test_all_refuse_with_the_same_cause(tmp_path, cause, form):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"key": rng.permutation(N_ROWS) + 0.5, "x": rng.normal(size=N_ROWS)})
    y = (X["x"] > 0).astype(int)
    spy = Spy().fit(X, y)
    table = FAULTS[cause](X.assign(date=pd.date_range("2024", periods=N_ROWS).astype(str)))
    if form != "memory":
        getattr(table, f"to_{form}")(tmp_path / f"t.{form}", index=False)
        table = tmp_path / f"t.{form}"
    for call in (
        lambda: xd.load(table),
        lambda: xd.covariate_shift(table, table),
        lambda: xd.calibrated_alarm(table, table),
        lambda: xd.residual_test(table, y, table, y),
        lambda: xd.drift_score([table, table]),
        lambda: xd.audit(spy, table, table, **QUIET),
        lambda: xd.retrain(spy, table, y, **QUIET),
        lambda: xd.check_retraining(spy, spy, table),
    ):
        with pytest.raises(xd.InputError, match=cause):
            call()


def test_numbered_columns_are_names_unless_the_table_is_an_array():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)))
    for compare in (
        xd.covariate_shift,
        xd.calibrated_alarm,
        xd.moved_by_feature,
        lambda *pair: xd.drift_score(pair),
    ):
        for other in (table[[1, 2]], table[[0, 1]].add_prefix("x")):
            with pytest.raises(xd.InputError, match="lacks the column 0"):
                compare(table[[0, 1]], other)
    assert xd.covariate_shift(table, table[[2, 1, 0]])["ks"].max() == 0
    for unnamed in (table, table.to_numpy()):
        assert xd.covariate_shift(table.add_prefix("x"), unnamed)["ks"].max() == 0


@pytest.mark.parametrize("values", [[0.1, 0.2, 0.3, 0.7], [19999.99, 24999.99], [123456789, 223456789]])
@pytest.mark.parametrize("then", ["float32", "float64", "Float32", "float32[pyarrow]"])
def test_single_precision_is_no_drift(values, then):
    table = pd.DataFrame({"discount": np.random.default_rng(0).choice(values, 600)})
    narrowed = table.astype("float32").astype(then)
    for pair in ((table, narrowed), (narrowed, table)):
        assert (
            xd.covariate_shift(*pair).loc["discount", "ks"]
            == xd.calibrated_alarm(*pair, rng=0).statistic
            == 0
        )
        assert (
            xd.audit(lambda rows: rows["discount"], *pair, windows=1, **QUIET).distances.max(axis=None) == 0
        )


def test_digits_that_a_table_uses_are_compared():
    seconds = pd.DataFrame({"x": 1.7e9 + np.random.default_rng(0).integers(5, size=N_ROWS)})
    assert xd.covariate_shift(seconds, seconds + 5).loc["x", "ks"] == 1


def test_what_is_lost_or_guessed_is_a_warning():
    table = pd.DataFrame(
        {"x": [*np.arange(99).astype(str), "oops"], "date": pd.date_range("2024", periods=100)}
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        xd.covariate_shift(table, table, time="date")
    assert {str(each.message) for each in caught} == {
        "Column 'x' has 1 unreadable cell(s), counted as missing: row 100."
    }


def test_a_retrain_says_by_which_clock_it_went_and_gives_no_warning():
    X = pd.DataFrame({"key": np.random.default_rng(0).permutation(N_ROWS) + 0.5})
    y = (X["key"] > N_ROWS / 2).astype(int)
    with warnings.catch_warnings(action="error"):
        steady = xd.retrain(Spy().fit(X, y), X.assign(date=pd.date_range("2024", periods=N_ROWS)), y, **QUIET)
    assert "in the order of 'date'" in str(steady)


VOCABULARIES = [
    ["Yes", "yes", "Y", "No", "N"],
    ["True", "False"],
    ["T", "F", "t"],
    ["F", "N"],
    ["yes", "Y", "no", "unknown"],
    ["NA", "EU"],
    ["N/A", "null", "EU", "US"],
    ["web", "WEB", "web.", "shop"],
    ["007", "7", "NA"],
    ["1", "2", "3+"],
    ["$1.50", "$2", "NA"],
    [True, False],
    [1, 2, 30],
]


@pytest.mark.parametrize("seed", SEEDS[::4])
@pytest.mark.parametrize("form", ["memory", "csv", "parquet", "xlsx"])
def test_a_table_never_drifts_from_itself_or_its_saved_copy(tmp_path, seed, form):
    rng = np.random.default_rng(seed)
    few_numbers = [rng.normal(size=3) * 10.0**power for power in range(-3, 9, 2)]
    sums = np.add.outer([0, 0.1, 0.2], [0, 0.1, 0.2, 0.3]).ravel()
    table = pd.DataFrame(
        {
            f"c{place}": pd.Series(rng.choice(values, N_ROWS)).mask(rng.random(N_ROWS) < pick(rng, [0, 0.1]))
            for place, values in enumerate([*VOCABULARIES, *few_numbers, sums])
        }
    )
    copy = table if form == "memory" else tmp_path / f"t.{form}"
    if form != "memory":
        getattr(table, "to_excel" if form == "xlsx" else f"to_{form}")(copy, index=False)
    for pair in ((table, copy), (copy, table), (copy, copy)):
        shift = xd.covariate_shift(*pair)
        assert shift.index[(shift["js"] > 0) | (shift["p_value"] < 0.99)].tolist() == []
        assert xd.calibrated_alarm(*pair, n_permutations=19, rng=0).statistic == 0
        distances = xd.audit(lambda rows: np.zeros(len(rows)), *pair, windows=1, **QUIET).distances
        assert distances.columns[distances.max() > 0].tolist() == []


@pytest.mark.parametrize(
    ("first", "second"),
    [*permutations([("Yes", "No"), ("y", "n"), (True, False), (1, 0)], 2), ("TF", "10"), ("YN", "tf")],
)
def test_one_flag_spelt_two_ways_is_no_drift(first, second):
    flag = np.random.default_rng(0).random(N_ROWS) < 0.3
    reference, same, flipped = (
        pd.DataFrame({"flag": np.where(flag, *words)}) for words in (first, second, second[::-1])
    )
    assert xd.covariate_shift(reference, same).loc["flag", "js"] == 0
    assert xd.covariate_shift(reference, flipped).loc["flag", "p_value"] < 1e-9


@pytest.mark.parametrize("option", ["drop", "keep", "categories", "label"])
def test_a_name_that_is_in_no_table_is_refused(option):
    X = pd.DataFrame({"key": np.random.default_rng(0).permutation(N_ROWS) + 0.5})
    y = (X["key"] > N_ROWS / 2).astype(int)
    spy = Spy().fit(X, y)
    for function, *arguments in (
        (xd.load, X),
        (xd.covariate_shift, X, X),
        (xd.calibrated_alarm, X, X),
        (xd.residual_test, X, y, X, y),
        (xd.drift_score, [X, X]),
        (xd.audit, spy, X, X),
        *([(xd.retrain, spy, X, y), (xd.check_retraining, spy, spy, X)] if option != "categories" else []),
    ):
        with pytest.raises(xd.InputError, match="'kye'. Did you mean 'key'"):
            function(*arguments, **{option: "kye"})
    assert xd.covariate_shift(X, X.assign(extra=1), drop="extra").index.tolist() == ["key"]


PLAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)).round(3), columns=["a", "b"])


def test_a_saved_index_is_a_feature_only_if_a_model_takes_it(tmp_path):
    path = tmp_path / "t.csv"
    PLAIN.to_csv(path)
    assert xd.covariate_shift(path, PLAIN)["ks"].to_dict() == {"a": 0, "b": 0}
    as_pandas_reads = pd.read_csv(path)
    model = Ridge().fit(as_pandas_reads, PLAIN["a"] + PLAIN.index)
    close(xd.adapt(model).score(path), model.predict(as_pandas_reads))


def test_a_forest_scores_a_list_of_files_by_name(tmp_path):
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for path, rows in zip(paths, (PLAIN[:40], PLAIN[40:])):
        rows[["b", "a"]].to_csv(path, index=False)
    forest = xd.grow_forest(PLAIN, 10, rng=0)
    for function in (xd.anomaly_score, xd.exiffi):
        close(function(forest, paths), function(forest, PLAIN))


def test_a_name_may_be_a_tuple():
    table = pd.concat({"x": PLAIN, "about": PLAIN.assign(b=PLAIN["b"] > 0)}, axis="columns")
    options = {"time": ("about", "a"), "label": ("about", "b")}
    assert xd.load(table, **options).y.tolist() == (PLAIN.sort_values("a", kind="stable")["b"] > 0).tolist()
    assert xd.covariate_shift(table, table, **options).index.tolist() == [("x", "a"), ("x", "b")]


def test_what_is_no_table_is_called_by_its_type():
    with pytest.raises(xd.InputError, match="reference is a Dataset.*table"):
        xd.covariate_shift(xd.load(PLAIN), PLAIN)
