"""xdrift against its peers, at the size of paper A's table, each with the same threads.

Run with ``make bench``. It prints the tables of ``book/reference/performance.md`` on forests and on paper A's
quantities, and fails if results that should agree do not.
"""

import argparse
import itertools
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
import treelite
from coniferest.isoforest import IsolationForest as Coniferest
from scipy import stats
from sklearn.ensemble import IsolationForest

import xdrift as xd
from xdrift import parallel
from xdrift.drift.covariate import shifts

KS = [1, 3, 5, 10, 20]
TREES = 300
SHAP_ROWS = 400
KDE_FEATURES = 4
KDE_GRID = 512
OBLIQUE_SHAPE = (20_000, 20)
THREADS = parallel.threads()
Row = tuple[str, str, float, float, float]
"""The work, the peer, our seconds, theirs, and the ratio that we aim for."""

FIRST_CALLS = """
import time, numpy as np, xdrift as xd
from sklearn.ensemble import IsolationForest
X = np.random.default_rng(0).random((64, 4), np.float32)
forest = IsolationForest(n_estimators=2).fit(X)
start = time.perf_counter()
xd.fidelity(forest, X, xd.exiffi(forest, X), X[0], 2), xd.covariate_shift(X, X), xd.drift_score([X, X])
print(time.perf_counter() - start)
"""


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[Any, float]:
    """The result, and the best time of a few runs; the first run absorbs any compiling."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return joblib.Parallel(THREADS, backend="threading")(joblib.delayed(function)(item) for item in items)


def scikit_learn(forest: Any, X: np.ndarray) -> np.ndarray:
    with joblib.parallel_config("threading", n_jobs=THREADS):
        return forest.score_samples(X)


def growing_rows(train: np.ndarray) -> Iterator[Row]:
    _, ours = timed(lambda: xd.grow_forest(train, TREES, rng=0), 20)
    _, theirs = timed(lambda: IsolationForest(n_estimators=TREES, n_jobs=THREADS).fit(train))
    yield f"growing {TREES} isolation trees, {train.shape[1]} features", "scikit-learn", ours, theirs, 30
    _, theirs = timed(lambda: Coniferest(n_trees=TREES, n_jobs=THREADS).fit(train), 20)
    yield "the same", "coniferest", ours, theirs, 1


def related_columns(n_rows: int, n_features: int) -> np.ndarray:
    """Standardised columns that share three causes, with some rows much farther out than others."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_features)) + rng.normal(
        size=(n_rows, n_features)
    )
    return stats.zscore(X * rng.lognormal(sigma=0.3, size=(n_rows, 1)))


def oblique_rows(X: np.ndarray) -> Iterator[Row]:
    import isotree  # it takes minutes to compile, and nothing else needs it

    def grow_theirs() -> Any:
        """These settings make it the Extended Isolation Forest of Hariri and others."""
        return isotree.IsolationForest(
            ntrees=TREES,
            sample_size=256,
            max_depth=8,
            ndim=X.shape[1],
            coefs="normal",
            standardize_data=False,
            missing_action="fail",
            nthreads=THREADS,
        ).fit(X)

    rival, their_growing = timed(grow_theirs, 5)
    expected, their_scoring = timed(lambda: rival.predict(X), 2)
    for splits in ("oblique", "oblique+"):
        forest, ours = timed(partial(xd.grow_forest, X, TREES, splits=splits), 10)
        yield f"growing {TREES} {splits} trees, {X.shape[1]} features", "isotree", ours, their_growing, 3

        scores, scoring = timed(partial(xd.anomaly_score, forest, X))
        agreement = stats.spearmanr(-scores, expected).statistic
        assert agreement > 0.95, agreement
        peer = f"isotree, with a rank correlation of {agreement:.3f}"
        yield f"scoring {len(X):,} rows with them", peer, scoring, their_scoring, 3

        for form, per_split in (("paper A's", False), ("its authors'", True)):
            _, ours = timed(partial(xd.exiffi, forest, X, per_split=per_split))
            yield f"ExIFFI in {form} form", "three times our scoring", ours, 3 * scoring, 1


def forest_rows(periods: Any) -> Iterator[Row]:
    train = periods.train.values
    X = np.array(periods.windows[0].values)
    medians = periods.medians.to_numpy()
    forest = IsolationForest(n_estimators=TREES, random_state=42).fit(train)

    scores, ours = timed(lambda: xd.anomaly_score(forest, X), 5)
    expected, plain = timed(lambda: scikit_learn(forest, X))
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)
    yield "scoring one window", "scikit-learn", ours, plain, 10

    compiled = treelite.sklearn.import_model(forest)
    expected, theirs = timed(lambda: treelite.gtil.predict(compiled, X, nthread=THREADS))
    np.testing.assert_allclose(-scores, expected.ravel(), atol=1e-6)
    yield "the same", "Treelite", ours, theirs, 2.5

    # coniferest grows its own trees, so its scores agree only up to the luck of a forest.
    rival = Coniferest(n_trees=TREES, n_jobs=THREADS, random_seed=42).fit(np.array(train))
    expected, theirs = timed(lambda: rival.score_samples(X))
    assert np.corrcoef(scores, expected)[0, 1] > 0.8
    yield "the same", "coniferest", ours, theirs, 6

    importance, ours = timed(lambda: xd.exiffi(forest, X), 5)
    yield "ExIFFI for every row", "scikit-learn merely scoring", ours, plain, 3

    import shap

    explainer = shap.TreeExplainer(forest)
    with joblib.Parallel(THREADS) as pool:  # shap holds the interpreter, so it gets processes
        parts = np.array_split(X[:SHAP_ROWS], THREADS)
        seconds = [
            max(pool(joblib.delayed(_shap_seconds)(explainer, part) for part in parts)) for _ in range(2)
        ]
    yield (
        "the same",
        f"shap's TreeExplainer, scaled from {SHAP_ROWS} rows",
        ours,
        min(seconds) * len(X) / SHAP_ROWS,
        500,
    )

    def by_copying() -> np.ndarray:
        before = scikit_learn(forest, X)
        order = np.argsort(-importance, kind="stable")
        columns = []
        for k in KS:
            changed = X.copy()
            np.put_along_axis(changed, order[:, :k], medians[order[:, :k]], axis=1)
            columns.append(abs(scikit_learn(forest, changed) - before) / (abs(before) + 1e-12))
        return np.column_stack(columns)

    fidelity, ours = timed(lambda: xd.fidelity(forest, X, importance, medians, KS))
    expected, theirs = timed(by_copying, 1)
    np.testing.assert_allclose(fidelity, expected, atol=1e-9)
    yield "fidelity at five k", "copy, replace and rescore", ours, theirs, 10


def _shap_seconds(explainer: Any, rows: np.ndarray) -> float:
    return timed(lambda: explainer.shap_values(rows, check_additivity=False), 1)[1]


def drift_rows(periods: Any) -> Iterator[Row]:
    train = periods.train.values
    windows = [window.values for window in periods.windows]
    frames = [pd.DataFrame(each) for each in (train, *windows)]
    tables, ours = timed(lambda: shifts(frames))

    def scipy_ks(feature: int) -> list[Any]:
        reference = np.array(train[:, feature], float)
        return [stats.ks_2samp(reference, window[:, feature].astype(float))[:2] for window in windows]

    expected, theirs = timed(lambda: in_threads(scipy_ks, range(train.shape[1])), 1)
    tested = np.array([table[["ks", "ks_p_value"]] for table in tables]).swapaxes(0, 1)
    np.testing.assert_allclose(tested, expected, rtol=1e-3, atol=1e-6)
    yield "KS, all features and windows", "a loop over `ks_2samp`", ours, theirs, 10

    def scipy_kde(feature: int) -> float:
        columns = [window[:, feature].astype(float) for window in windows]
        steps = []
        for t in range(1, len(columns)):
            samples = columns[t], np.concatenate(columns[:t])
            low = min(map(np.min, samples))
            high = max(map(np.max, samples))
            margin = samples[0].std()
            grid = np.linspace(low - margin, high + margin, KDE_GRID)
            steps.append(
                stats.wasserstein_distance(grid, grid, *(stats.gaussian_kde(s)(grid) for s in samples))
            )
        return float(np.mean(steps))

    drift, ours = timed(lambda: xd.drift_score(windows))
    _, theirs = timed(
        lambda: joblib.Parallel(THREADS)(map(joblib.delayed(scipy_kde), range(KDE_FEATURES))), 1
    )
    # A grid of 512 is too coarse for long-tailed counts, so agreement is checked on their logarithm.
    windows = [np.log1p(window[:, :1]) for window in windows]
    np.testing.assert_allclose(xd.drift_score(windows)[0], scipy_kde(0), rtol=0.02)
    peer = f"`gaussian_kde` on {KDE_GRID} points, scaled from {KDE_FEATURES} features"
    yield "kernel-density drift score", peer, ours, theirs * len(drift) / KDE_FEATURES, 10


def scaling(periods: Any) -> None:
    forest = IsolationForest(n_estimators=TREES, random_state=42).fit(periods.train.values)
    everything = periods.rows.values
    medians = periods.medians.to_numpy()
    seconds = {}
    for X in (everything[: len(everything) // 10], everything):
        importance, explain = timed(lambda X=X: xd.exiffi(forest, X), 2)
        seconds[len(X)] = {
            "scoring": timed(lambda X=X: xd.anomaly_score(forest, X), 2)[1],
            "ExIFFI": explain,
            "fidelity": timed(lambda X=X, i=importance: xd.fidelity(forest, X, i, medians, KS), 2)[1],
        }
    (few, small), (many, large) = seconds.items()
    growth = ", ".join(f"{name} {large[name] / small[name]:.1f}" for name in small)
    print(f"\nFrom {few:,} rows to {many:,}, times grow by these factors: {growth}.")


def compile_times() -> None:
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-c", FIRST_CALLS]
        environment = os.environ | {"NUMBA_CACHE_DIR": empty}
        cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    print(f"Compiling these kernels takes {cold:.0f} s, once; loading them from disk takes {warm:.1f} s.")


def report(rows: Iterable[Row]) -> bool:
    """Print a table, and say whether any of its targets is missed."""
    has_missed = False
    print("| work | against | xdrift | peer | times faster | target |\n|---|---|---|---|---|---|")
    for work, peer, ours, theirs, target in rows:
        has_missed |= theirs / ours < target
        aim = f"{target} (missed)" if theirs / ours < target else target
        print(
            f"| {work} | {peer} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:,.1f} | {aim} |", flush=True
        )
    return has_missed


def grown_forests() -> Iterator[Row]:
    related = related_columns(*OBLIQUE_SHAPE)
    yield from growing_rows(np.array(xd.split(xd.load("transactions")).train.values))
    yield from growing_rows(related)
    yield from oblique_rows(related)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=590_540)
    n_rows = parser.parse_args().rows
    print(f"{THREADS} threads, {platform.platform()}\n")
    has_missed = report(grown_forests())
    periods = xd.split(xd.load("transactions", n_rows=n_rows))
    print(f"\n{periods}\n")
    has_missed |= report(itertools.chain(forest_rows(periods), drift_rows(periods)))
    scaling(periods)
    compile_times()
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
