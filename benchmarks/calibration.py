"""How often our own tests and intervals are wrong, on simulated tables where the truth is known.

Run with ``make calibration``. It prints the tables of ``book/reference/calibration.md``.
"""

import argparse
from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score

import xdrift as xd
from xdrift import parallel
from xdrift.drift import concept
from xdrift.intervals import LEVEL, Estimate, Interval, share
from xdrift.studies import detection, drift, placebo, record, scenarios, stability
from xdrift.studies.experiment import Experiment

Outcomes = dict[str, Any]


def periods_of(scenario: str, n_rows: int, seed: int, size: float = 1.0) -> Any:
    return xd.split(xd.simulate(scenario, size=size, n_rows=n_rows, rng=[seed, *scenario.encode()]))


def alarms(scenario: str, seed: int) -> Outcomes:
    periods = periods_of(scenario, 6000, seed, size=0.25)
    before, after = periods.train.X, periods.windows[-1].X
    return {
        "calibrated alarm": xd.calibrated_alarm(before, after, rng=seed).fired,
        "the finding, over four windows": drift.covariate_finding(periods, seed).verdict == "yes",
        "KS with BH correction": xd.covariate_shift(before, after)["p_adjusted"].min() <= LEVEL,
    }


def bands(scenario: str, seed: int) -> Outcomes:
    periods, found = periods_of(scenario, 2000, seed), {}
    rows = record.of_periods(periods, scenarios.WALK_WINDOWS)
    shap = stability.against_band(rows, scenarios.WALK, scenarios.RERUNS, seed)
    exiffi = stability.of_exiffi(Experiment(periods_of(scenario, 6000, seed), scenarios.TREES, seed))
    for name, result, score in (
        ("SHAP stability", shap, stability.S),
        ("Wasserstein score", shap, stability.DRIFT),
        ("ExIFFI stability", exiffi, stability.S),
    ):
        x1 = result.table.set_index("feature").loc["x1"]
        outside = x1[score] < x1[f"{score} low"] if score == stability.S else x1[score] > x1[f"{score} high"]
        found |= {f"{name}, x1 alone": outside, f"{name}, all features": result.p_values[score] <= LEVEL}
    return found


def residuals(scenario: str, seed: int) -> Outcomes:
    found = {}
    for n_rows, size in ((40_000, 1.0), (40_000, 0.5), (6000, 1.0)):
        periods = periods_of(scenario, n_rows, seed, size)
        train, last = periods.train, periods.windows[-1]
        test = xd.residual_test(train.X, train.y, last.X, last.y, rng=seed)
        found[f"residual test, size {size:g}, window of {len(last):,} rows"] = test.p_value <= LEVEL
    return found


def coverage(scenario: str, seed: int) -> Outcomes:
    """The truth is each quantity on 50,000 fresh independent rows, under the same forests."""
    periods, fresh = periods_of(scenario, 10_000, seed), xd.simulate("none", n_rows=50_000, rng=seed)
    experiment = Experiment(periods, scenarios.TREES, seed, scenarios.K, retrain=False)
    old, new = experiment.static, Experiment(periods, scenarios.TREES, seed + 1).static
    first, last = periods.windows[0], periods.windows[-1]

    def fidelity(X: pd.DataFrame, source: str) -> Estimate:
        return Estimate.mean(xd.fidelity(old, X, xd.exiffi(old, X), periods.medians, experiment.k), source)

    def ratio(X: pd.DataFrame) -> Estimate:
        return xd.transfer(new, X, xd.exiffi(old, X), xd.exiffi(new, X), periods.medians, experiment.k)[
            "ratio"
        ]

    roc = detection.measures(last.y, xd.anomaly_score(old, last.values), old.offset_, "last")["ROC-AUC"]
    pairs: dict[str, tuple[Interval, float]] = {
        "mean fidelity": (fidelity(last.X, "last").interval(), fidelity(fresh.X, "fresh").value),
        "change in fidelity": ((fidelity(last.X, "last") / fidelity(first.X, "first") - 1).interval(), 0),
        "transfer ratio": (ratio(last.X).interval(), ratio(fresh.X).value),
        "ROC-AUC": (roc.interval(), roc_auc_score(fresh.y, -xd.anomaly_score(old, fresh.X))),
        "gap beyond the seed": (
            placebo.gap_parts(experiment, scenarios.SEEDS, 1)[placebo.REST].interval(),
            0,
        ),
    }
    return {name: found.low <= truth <= found.high for name, (found, truth) in pairs.items()}


def paper_tests(scenario: str, seed: int) -> Outcomes:
    periods, effort = periods_of(scenario, 6000, seed), concept.Effort(permutations=39)
    before, after = ((each.values, each.y) for each in (periods.train, periods.windows[-1]))
    return {
        "conditional test": concept.conditional_test(before, after, effort, seed)["p_value"] <= LEVEL,
        "performance drop": concept.performance_drop_test(before, [after], effort, seed)[0]["p_value"]
        <= LEVEL,
    }


SUITES: dict[str, tuple[Callable[[str, int], Outcomes], list[str], int]] = {
    "alarms": (alarms, ["none", "autocorrelated", "sudden"], 200),
    "bands": (bands, ["none", "autocorrelated"], 200),
    "residuals": (residuals, ["autocorrelated", "sudden", "gradual", "concept"], 200),
    "coverage": (coverage, ["none", "autocorrelated"], 200),
    "paper": (paper_tests, ["sudden", "concept"], 15),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=f"some of {', '.join(SUITES)}")
    for name in parser.parse_args().suites:
        trial, cases, runs = SUITES[name]
        hits = pd.DataFrame(
            {
                case: pd.DataFrame(parallel.run(trial, [(case, seed) for seed in range(runs)])).sum()
                for case in cases
            }
        )
        print(f"\n{name}, {runs} runs\n\n| | {' | '.join(cases)} |\n|{'---|' * (len(cases) + 1)}")
        for measure, row in hits.iterrows():
            print(f"| {measure} | {' | '.join(f'{share(count, runs):.1%}' for count in row)} |", flush=True)


if __name__ == "__main__":
    main()
