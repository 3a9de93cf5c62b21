import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDRegressor
from sklearn.tree import ExtraTreeRegressor
from xgboost import XGBRegressor

import xdrift as xd
from xdrift.explain.history import History, shuffled_history
from xdrift.explain.moved import leading_changes, moved_by_feature, moved_share
from xdrift.explain.transfer import transfer_of
from xdrift.explain.wandering import Stretch, swings
from xdrift.stats.samples import evenly

N = 1000
OLD, LAST = slice(600), slice(900, N)
BOTH = {"cumulative": slice(N), "window only": LAST}


def watched(n=N, new=BOTH, old=OLD, explained=LAST, labels=None, **options):
    """Run on rows that hold their own position, and return each fit's rows, seed and explained rows."""
    rows, fits, shown = pd.DataFrame({"row": np.arange(n, dtype=float), "one": 1.0}), [], []

    def score(table):
        return table["row"]

    def refit(table, labels, seed):
        fits.append((table["row"].to_numpy(int), labels, seed))
        return score

    def explain(model, table):
        shown.append(table["row"].to_numpy(int))
        return table

    model = xd.adapt(LinearRegression().fit(rows[:5], np.arange(5)), refit=refit)
    labels = np.arange(n, dtype=float) if labels is None else labels
    options.setdefault("rows_decide", False)
    result = shuffled_history(
        model, rows, labels, old, new, explained, explain=explain, rng=0, n_seeds=1, **options
    )
    return result, fits, shown


def history_of(moved, parts=None):
    moved = np.asarray(moved, float)
    return History(pd.DataFrame({"moved": moved}), pd.DataFrame({"a": moved} if parts is None else parts))


def test_the_moved_share_by_hand():
    old, new = np.array([[3.0, 1], [0, 4]]), np.array([[10.0, 10], [-10, 10]])
    np.testing.assert_allclose(moved_by_feature(old, new), [(0.25 + 0.5) / 4, (0.25 + 0.5) / 4])
    assert moved_by_feature(old, 7 * old).sum() == 0 and moved_by_feature(old, -old).sum() == 1
    assert moved_by_feature(0 * old, 0 * old).sum() == 0
    assert leading_changes([[1, -2], [2, 1]], [[-1, 3], [1, 2]]).tolist() == [False, True]
    # Rows are not scaled one by one: an explanation that grows for one row and shrinks for another moved.
    assert moved_share([[1.0], [3.0]], [[3.0], [1.0]]).value == 0.5


def test_transfer_by_hand_with_each_row_left_out():
    table, fill = pd.DataFrame({"a": [1.0, 2, 3, 6], "b": 8.0}), pd.DataFrame({"a": [0.0], "b": 0.0})
    orders = {"transferred": np.zeros((4, 1), int), "baseline": np.ones((4, 1), int)}
    result = transfer_of(lambda t: t["a"] + t["b"], table, orders, fill, relative=False, source="W1")
    assert (result["ratio"].value, result["gap"].value) == (3 / 8, 5 / 8)
    assert result["transferred"].replicates["W1"].tolist() == pytest.approx([11 / 3, 10 / 3, 3, 2])


def test_whole_blocks_move_and_sizes_overlaps_and_labels_stay():
    _, fits, shown = watched(new={"cumulative": slice(N)}, n_shuffles=19)
    assert len({seed for *_, seed in fits}) == len(fits) == 40
    assert fits[0][0].tolist() == list(range(600)) and shown[0].tolist() == list(range(900, N))
    assert len({tuple(rows) for rows in shown}) == 20
    for (old, labels, _), (new, *_), explained in zip(fits[::2], fits[1::2], shown[::2]):
        assert sorted(new) == list(range(N)) and (labels == old).all()
        assert (new[:600] == old).all() and (new[900:] == explained).all()
        blocks = new.reshape(-1, 20)  # a fifth of the window
        assert (blocks == blocks[:, :1] + np.arange(20)).all() and not (blocks[:, 0] % 20).any()
    assert (np.diff(fits[3][0]) != 1).sum() > 40


def test_rows_that_neither_model_learns_from_stay_in_place():
    _, fits, shown = watched(new={"new": slice(700, 800)}, n_shuffles=3)
    assert all(rows.tolist() == list(range(900, N)) for rows in shown)
    for (old, *_), (new, *_) in zip(fits[::2], fits[1::2]):
        assert sorted([*old, *new]) == [*range(600), *range(700, 800)]


def test_thinning_keeps_the_overlap_and_cannot_lock_on_to_a_cycle():
    spans = {"old": slice(6000), "new": {"new": slice(10_000)}, "explained": slice(9000, 10_000)}
    _, fits, shown = watched(10_000, **spans, n_shuffles=1, most_fitted=1000, most_explained=50)
    for (old, *_), (new, *_), explained in zip(fits[::2], fits[1::2], shown[::2]):
        assert (len(new), len(explained)) == (1000, 50) and abs(len(old) - 600) < 5
        assert {*old, *explained} <= {*new}
    assert np.ptp(np.bincount(evenly(np.arange(48_000), 2000) % 24)) < 20


def test_every_history_keeps_the_same_rows_so_a_model_of_all_can_be_fitted_once():
    spans = {"old": slice(6000), "new": {"new": slice(10_000)}, "explained": slice(9000, 10_000)}
    _, fits, _ = watched(10_000, **spans, n_shuffles=3, most_fitted=1000)
    _, fewer, _ = watched(10_000, **spans, n_shuffles=3, most_fitted=1000, rows_decide=True)
    assert {frozenset(rows) for rows, *_ in fits[1::2]} == {frozenset(fewer[0][0])}
    assert [rows.tolist() for rows, *_ in fewer[1:]] == [rows.tolist() for rows, *_ in fits[::2]]
    assert len(watched(new={"new": LAST}, n_shuffles=3, rows_decide=True)[1]) == 8


@pytest.mark.parametrize(
    "learner, is_fitted_once",
    [
        (XGBRegressor(n_estimators=5), True),
        (SGDRegressor(shuffle=False), False),  # the order matters
        (ExtraTreeRegressor(), False),  # the seed matters, though it fits every row
    ],
)
def test_a_model_is_fitted_once_only_where_that_changes_no_result(learner, is_fitted_once):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 3)), columns=[*"abc"])
    y = (X["a"] + X["b"] ** 2).to_numpy()
    sizes = []

    def refit(rows, labels, seed):
        sizes.append(len(rows))
        return clone(learner).set_params(random_state=seed).fit(rows, labels)

    model = xd.adapt(clone(learner).fit(X, y), refit=refit).anchored(X)
    arguments = model, X, y, OLD, {"new": slice(N)}, LAST
    measured = shuffled_history(*arguments, n_shuffles=4, rng=0)["new"]
    assert (sizes.count(N) == 2) == is_fitted_once
    every_time = shuffled_history(*arguments, n_shuffles=4, rng=0, rows_decide=False)["new"]
    pd.testing.assert_frame_equal(measured.parts, every_time.parts)


def test_a_row_without_a_label_is_explained_and_never_fitted():
    labels = np.where(np.arange(N) < 950, 1.0, np.nan)
    _, fits, shown = watched(labels=labels, n_shuffles=3)
    assert max(rows.max() for rows, *_ in fits) == 949 and all(rows[-1] == N - 1 for rows in shown)


def test_the_p_value_the_excess_and_the_verdict():
    null = 0.1 + 0.001 * np.arange(-9, 10)
    result = history_of([0.15, *null])
    half = stats.t.ppf(0.975, 18) * null.std(ddof=1) * np.sqrt(20 / 19)
    assert (result.p_value, result.verdict) == (0.05, "yes")
    assert (result.excess.value, result.excess.low) == pytest.approx((0.05, 0.05 - half))
    assert history_of([0.109, *null]).p_value == 0.1  # a tie counts against it
    assert history_of([0.105, *(0.1 + (null - 0.1) / 10)]).verdict == "no"  # significant, and too small
    assert history_of([0.05, *null]).verdict == "no"
    skewed = history_of([0.3, *[0.1] * 18, 0.31])
    assert skewed.p_value == 0.1 and skewed.excess.low < 0 and skewed.verdict == "unclear"


def test_a_feature_is_named_for_its_own_change_and_not_for_its_noise():
    parts = pd.DataFrame(
        np.random.default_rng(0).normal(0.2, [0.03, 0.002, 0.002], (40, 3)), columns=[*"abc"]
    )
    parts.iloc[0] = [0.24, 0.23, 0.2]
    assert history_of([0.9, *parts.sum(axis=1)[1:]], parts).features == ["b"]
    assert history_of([0.6, *parts.sum(axis=1)[1:]], parts).features == []
    parts.iloc[0] = [0.2, 0.23, 0.3]
    assert history_of([0.9, *parts.sum(axis=1)[1:]], parts).features == ["c"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"new": {"new": slice(990, N)}}, "20 rows to fit the new model on, and has 10"),
        ({"new": {"new": slice(605)}}, "only one of the models learns from, and has 5"),
        ({"new": {"new": OLD}}, "same rows"),
        ({"explained": slice(3)}, "to explain"),
        ({"labels": np.full(N, np.nan)}, "and has 0"),
        ({"n_shuffles": 5}, "takes 19 shuffles, and there were 5"),
    ],
)
def test_too_little_gives_a_reason_and_no_verdict(options, reason):
    for result in watched(**options)[0].values():
        assert result.verdict == "unclear" and reason in result.reason and reason in repr(result)
        assert not result.features


def test_a_shuffle_that_leaves_a_classifier_one_class_is_drawn_again():
    rows = xd.simulate("none", n_rows=N, rng=0).X
    labels = np.isin(np.arange(N) // 20, [0, 10, 20, 48])
    model = xd.adapt(LogisticRegression().fit(rows, labels))

    def run(labels):
        options = {"n_shuffles": 19, "rng": 0, "explain": lambda model, table: table}
        return shuffled_history(model, rows, labels, OLD, {"new": LAST}, LAST, **options)["new"]

    assert len(run(labels).null) == 19
    assert "no training row of one of the classes" in run(labels & (np.arange(N) < 900)).reason


def forest_history(scenario, seed, size=1.0, **options):
    rows = xd.simulate(scenario, size=size, n_rows=N, n_features=4, rng=seed).X
    model = xd.adapt(xd.grow_forest(rows, 50))
    return shuffled_history(model, rows, None, OLD, BOTH, LAST, **{"n_shuffles": 19, "rng": seed} | options)


def test_a_forest_finds_a_planted_shift_and_seldom_invents_one():
    planted = forest_history("sudden", 0, size=3, k=1, fill=pd.DataFrame(0.0, [0], ["x1", "x2", "x3", "x4"]))
    assert [each.verdict for each in planted.values()] == ["yes", "yes"]
    assert {*planted["cumulative"].features[:2]} == {"x1", "x3"}
    assert planted["window only"].excess_of("gap").high < 0  # the old medians are anomalous to the new forest
    quiet = [each for seed in range(6) for each in forest_history("autocorrelated", seed).values()]
    assert sum(each.verdict == "yes" for each in quiet) <= 2


def test_a_history_depends_on_its_seed_and_number_alone(monkeypatch):
    few = forest_history("none", 0, n_shuffles=3)["window only"]
    monkeypatch.setattr("xdrift.parallel.run", lambda function, tasks: [function(*task) for task in tasks])
    more = forest_history("none", 0, n_shuffles=7, in_parallel=True)["window only"]
    pd.testing.assert_frame_equal(few.measures, more.measures[:4])
    assert len(more.null) == 7
    pd.testing.assert_frame_equal(few.reseeded, more.reseeded)


def test_the_tasks_do_not_depend_on_the_clients_cores(monkeypatch):
    counts = []

    def run(function, tasks):
        counts.append(len(tasks))
        return [function(*task) for task in tasks]

    monkeypatch.setattr("xdrift.parallel.run", run)
    for jobs in "13":
        monkeypatch.setenv("XDRIFT_JOBS", jobs)
        watched(new={"new": LAST}, n_shuffles=19, in_parallel=True)
    assert counts == [7, 7]


def test_an_interval_above_zero_always_has_a_small_p_value():
    rng = np.random.default_rng(0)
    clear = 0
    for _ in range(300):
        moved = 0.1 + 0.01 * rng.lognormal(sigma=1.5, size=rng.choice([20, 40, 100]))
        moved[0] += rng.uniform(0, 0.3)
        reseeded = pd.DataFrame({"moved": moved[0] + rng.normal(0.03, 0.01, 4)})
        history = History(pd.DataFrame({"moved": moved}), pd.DataFrame({"a": moved}), reseeded=reseeded)
        excess = history.excess
        assert excess.low <= excess.value <= excess.high
        assert excess.low <= 0 or history.p_value <= 0.05
        assert (history.verdict == "yes") == (excess.low > 0 and excess.value > 0.01)
        clear += excess.low > 0
    assert 50 < clear < 250


def test_the_interval_covers_the_real_historys_own_seed():
    """With few trees, a large excess varies far more from seed to seed than the shuffles do."""
    rows = xd.simulate("sudden", size=6, n_rows=N, n_features=4, rng=0).X
    model = xd.adapt(xd.grow_forest(rows, 20))
    excesses = [
        shuffled_history(model, rows, None, OLD, {"new": LAST}, LAST, n_shuffles=19, rng=seed)["new"].excess
        for seed in range(10)
    ]
    mean = np.mean([each.value for each in excesses])
    assert sum(each.low <= mean <= each.high for each in excesses) >= 9


def slow_history(memory, step, seed=0, old=OLD):
    """A window-only history of two autoregressive features, of which the first steps up in the last window."""
    noise = np.random.default_rng(seed).normal(size=(N + 5000, 2))
    values = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[-N:]
    values[LAST, 0] += step * values[old, 0].std()
    rows = pd.DataFrame(values, columns=["a", "b"])
    model = xd.adapt(xd.grow_forest(rows, 50))
    return shuffled_history(model, rows, None, old, {"new": LAST}, LAST, n_shuffles=19, rng=seed)["new"]


def test_a_slow_series_in_which_nothing_happens_gets_its_excess_and_no_yes():
    histories = [slow_history(0.99, step=0, seed=seed) for seed in range(6)]
    assert all(each.wandering is True and each.verdict == "unclear" for each in histories)
    clear = [each for each in histories if each.excess.low > 0]
    assert clear and all("may swing back" in each.sentence() and not each.features for each in clear)


def test_a_step_is_found_on_steady_rows_and_where_it_dwarfs_the_swings():
    steady = slow_history(0, step=3)
    assert (steady.verdict, steady.wandering) == ("yes", False)
    assert "wandering" not in steady.sentence()
    dwarfing = slow_history(0.99, step=12)
    assert (dwarfing.verdict, dwarfing.wandering) == ("yes", True)
    assert "dwarfs" in dwarfing.sentence()


def test_where_the_seed_moves_most_a_doubt_says_that_more_trees_would_help():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 30)))
    forest = xd.adapt(xd.grow_forest(rows, 10))
    history = shuffled_history(forest, rows, None, OLD, {"new": slice(N)}, LAST, n_shuffles=19, rng=0)["new"]
    twins = (xd.exiffi(xd.grow_forest(rows[OLD], 10, seed), rows[LAST]) for seed in (1, 2))
    assert history.by_seed == pytest.approx(xd.moved_by_feature(*twins).sum(), rel=0.2)
    assert "more trees" in history.sentence() and "more trees" not in slow_history(0, step=3).sentence()


def test_wandering_against_a_naive_version():
    rng = np.random.default_rng(0)
    block = np.arange(600) // 20
    walk = rng.normal(size=600).cumsum()
    training = pd.DataFrame(
        {
            "walk": walk,
            "noise": rng.normal(size=600),
            "constant": 1.0,
            "regime": pd.Categorical(np.where(block % 10 < 5, "on", "off")),
            "gaps": np.where(block < 15, np.nan, rng.normal(size=600)),
        }
    )
    latest = training[:50].assign(walk=walk.mean() + 3 * walk.std(ddof=1), constant=2.0)
    table = swings(Stretch(training, block), Stretch(latest, block[:50]), latest)
    assert table["wanders"].tolist() == [True, False, False, True, True]
    means = stats.rankdata(walk).reshape(30, 20).mean(axis=1) - 300.5
    assert table.loc["walk", "autocorrelation"] == pytest.approx(sum(means[1:] * means[:-1]) / sum(means**2))
    assert table["distance"].tolist()[::2] == pytest.approx([3, np.inf, 0])


def test_five_blocks_show_a_random_walk_and_seldom_invent_one():
    steps = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 100)))
    block = np.arange(500) // 100
    nothing = Stretch(steps[:0], block[:0])
    assert swings(Stretch(steps.cumsum(), block), nothing, steps)["wanders"].mean() > 0.8
    assert swings(Stretch(steps, block), nothing, steps)["wanders"].mean() < 0.02


def test_a_jump_dwarfs_the_swings_sooner_than_a_slow_climb_does():
    time = np.arange(1000)
    wave = np.sqrt(2) * np.sin(2 * np.pi * time / 300)  # with a standard deviation of 1
    climb = np.clip((time - 600) / 300, 0, 1)
    moves = {"small jump": 4 * (time > 810), "jump": 8 * (time > 810), "climb": 7 * climb, "far": 14 * climb}
    rows = pd.DataFrame(moves).add(wave * (time < 600), axis="index")
    training, later = (Stretch(rows[part], time[part] // 20) for part in (OLD, slice(600, N)))
    assert swings(training, later, rows[LAST])["dwarfs"].tolist() == [False, True, False, True]


def test_settling_early_changes_no_yes():
    for scenario, size in (("none", 1), ("sudden", 3)):
        whole, settled = (
            forest_history(scenario, 1, size, settle=each)["cumulative"] for each in (False, True)
        )
        assert (settled.verdict == "yes") == (whole.verdict == "yes") == (scenario == "sudden")
        assert (len(settled.null) < 19) == (scenario == "none")
        assert settled.null.tolist() == whole.null[: len(settled.null)].tolist()


def test_a_jump_in_another_feature_does_not_dwarf_the_swing_behind_the_excess():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(N, 3)), columns=["swings", "jumps", "steady"])
    rows["swings"] += 3 * np.sin(np.arange(N) / 80)
    model = xd.adapt(LinearRegression().fit(rows, rows.sum(axis=1)))

    def explain(model, table):
        """The old and the new model differ only in the real history, and mostly in the swinging feature."""
        is_real_and_new = table.index.equals(rows.index[LAST]) and next(calls) % 2
        return pd.DataFrame([[1, 1, 8] if not is_real_and_new else [4, 2, 8]], [0], table.columns)

    verdicts = []
    for jump in (0, 20):
        calls = itertools.count()
        table = rows.assign(jumps=rows["jumps"] + jump * (rows.index >= 850))
        options = {"n_shuffles": 39, "rng": 0, "explain": explain}
        history = shuffled_history(model, table, np.ones(N), OLD, {"new": LAST}, LAST, **options)["new"]
        assert history.wandering and "jumps" not in history.behind
        verdicts.append(history.outcome)
    assert verdicts == ["wandering", "wandering"]
