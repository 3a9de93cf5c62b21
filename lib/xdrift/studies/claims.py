"""Paper A's claims as quantities with intervals and verdicts, on one dataset.

The paper's own quantities decide a claim, as the paper states it. So a change from the first window to the
last counts here even if a season could have made it. Our quantities go beside the paper's.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.drift.concept import Effort
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.explain.transfer import GAP_MARGIN
from xdrift.finding import Finding
from xdrift.intervals import LEVEL, Estimate, Interval, Verdict, average, combine, limits, share
from xdrift.studies import detection, fidelity, published, structure, transfer
from xdrift.studies.drift import alarm, distances, link
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import Setup
from xdrift.studies.tables import change_by_model, defined, first_to_last, pick, slope

STRONG_CORRELATION = 0.7
"""Beyond this, one quantity accounts for half the variance of the other."""
WEAKEST_FIRST: tuple[Verdict, ...] = ("no", "unclear", "yes")
OPPOSITE: dict[Verdict, Verdict] = {"yes": "no", "no": "yes", "unclear": "unclear"}
RISES = 1
FALLS = -1


class Part(NamedTuple):
    """One quantity behind a claim. No effect is `null`, give or take `margin`; `spec` is how to print it."""

    claim: str
    quantity: str
    published: str
    estimate: Interval
    verdict: Verdict
    null: float = 0.0
    margin: float = 0.0
    spec: str = "+.1%"
    decides: bool = True


def judged(
    claim: str,
    quantity: str,
    said: str,
    estimates: Iterable[Estimate | Interval],
    side: int,
    margin: float = 0.0,
    null: float = 0.0,
    spec: str = "+.1%",
) -> Part:
    """The one among `estimates` that speaks least for the claim that all lie on one side of `null`."""

    def strength(interval: Interval) -> tuple[int, bool, float]:
        verdict = interval.judge(side, margin, null)
        return WEAKEST_FIRST.index(verdict), np.isnan(interval.value), side * interval.value

    weakest = min(map(limits, estimates), key=strength)
    return Part(claim, quantity, said, weakest, weakest.judge(side, margin, null), null, margin, spec)


def beside(part: Part) -> Part:
    """A quantity of ours, which informs and does not decide."""
    return part._replace(decides=False)


def denied(part: Part) -> Part:
    """For a claim that an effect is absent."""
    return part._replace(verdict=OPPOSITE[part.verdict])


def _ours(claim: str, quantity: str, finding: Finding, margin: float) -> Part:
    """One of the book's own findings, set beside a claim."""
    return beside(Part(claim, quantity, "", finding.estimate, finding.verdict, margin=margin))


def drift_parts(setup: Setup, effort: Effort) -> Iterator[Part]:
    """A1 and A2. Paper A's two slow tests run on the last window that has both classes."""
    periods = setup.periods
    n_features = len(periods.features)
    significant = distances.shift_summary(distances.shifts(periods))["KS significant"].mean()
    drifting = share(round(significant * n_features), n_features)
    said = published.span("ks_significant_share", spec=".0%")
    yield judged("A1", "features with a significant KS", said, [drifting], RISES, null=0.5, spec=".0%")
    of_inputs = alarm.covariate_finding(periods, setup.seed)
    yield _ours("A1", "KS by the calibrated alarm", of_inputs, alarm.KS_MARGIN)._replace(spec=".2f")
    if periods.has_labels:
        yield _paper_tests_part(setup, effort)
        of_link = link.concept_finding(periods, setup.seed)
        yield denied(_ours("A2", "change by the residual test", of_link, link.CONCEPT_MARGIN))


def _paper_tests_part(setup: Setup, effort: Effort) -> Part:
    tests = link.paper_tests(setup.periods, effort, setup.seed, 1)
    p_values = pd.concat(table["p_value"] for table in tests.values())
    least = min(p_values.min() * len(p_values), 1.0) if len(p_values) else np.nan
    published_least = min(published.by_window(key).min() for key in ("conditional_p", "performance_drop_p"))
    verdict: Verdict = "no" if least <= LEVEL else "unclear"  # a quiet test is no evidence of no change
    quantity = "least adjusted p of the two tests"
    return Part("A2", quantity, f"{published_least:.2f}", Interval(float(least)), verdict, LEVEL, spec=".2f")


def detection_parts(setup: Setup) -> Iterator[Part]:
    """A3, A4 and A11. A detector that finds no positives has no detection to lose, and tests none of them."""
    if detection.beats_chance(setup):
        table = detection.grid(setup)
        yield from _decline_parts(table)
        yield from _gain_parts(table)
        yield _last_model_part(table)


def _decline_parts(table: pd.DataFrame) -> Iterator[Part]:
    for measure, said in published.DECLINES.items():
        models = [windows for _, windows in pick(table, measure=measure).groupby("model", sort=False)]
        changes = [first_to_last(windows) for windows in models]
        yield judged("A3", f"{measure}, first to last window", said, changes, FALLS, detection.DECLINE.margin)
        trends = [slope(windows) / average(windows["estimate"]) for windows in models]
        yield judged(
            "A3", f"{measure}, mean change per window", "falls", trends, FALLS, detection.DECLINE.margin / 3
        )


def _gain_parts(table: pd.DataFrame) -> Iterator[Part]:
    gains = detection.retraining_gain(table).set_index(["cells", "measure"])["estimate"]
    margin = detection.GAIN.margin
    for measure, said in published.GAINS.items():
        gain = gains[detection.EVERY_CELL, measure]
        yield judged("A4", f"gain in {measure}", said, [gain], RISES, margin)
    for measure in published.GAINS:
        gain = gains[detection.FAIR, measure]
        yield beside(judged("A4", f"gain in {measure} without look-ahead", "", [gain], RISES, margin))


def _last_model_part(table: pd.DataFrame) -> Part:
    leads = []
    for _, models in defined(pick(table, measure="PR-AUC")).groupby("window", sort=False)["estimate"]:
        *others, last = models
        best_other = max(others, key=lambda other: other.value)
        leads.append((last / best_other - 1).within(-1, np.inf))
    quantity = "its lead in PR-AUC, worst window"
    return judged("A11", quantity, "leads in all", leads, RISES, detection.GAIN.margin)


def structure_parts(setup: Setup) -> Iterator[Part]:
    """A5 and A6."""
    published_entropy = published.by_window("entropy", STATIC)
    said = f"{published_entropy.iloc[-1] - published_entropy.iloc[0]:+.2f}"
    change = first_to_last(structure.static_entropy(setup), relative=False)
    yield judged(
        "A5", "change in entropy, nats", said, [change], RISES, structure.DIFFUSION.margin, spec="+.3f"
    )

    said = f"{published.value('rank_correlation_min')} to {published.value('rank_correlation_max')}"
    agreement = average(structure.rank_correlations(setup)["estimate"]).within(-1, 1)
    yield judged("A5", "rank correlation", said, [agreement], RISES, null=STRONG_CORRELATION, spec=".2f")

    said = "0.18 against 0.15 to 0.17"
    lead = structure.static_lead(setup)
    yield judged("A6", "lead in top-k mass", said, [lead], RISES, structure.LEAD_MARGIN, spec="+.3f")


def fidelity_parts(setup: Setup, ks: Sequence[int]) -> Iterator[Part]:
    """A7 and A8. With every feature replaced, all choices are the same choice, so that k is no test."""
    advantage = fidelity.advantage(fidelity.response_curves(setup, ks))
    ratios = advantage["estimate"][advantage["k"] < len(setup.periods.features)]
    if len(ratios):
        quantity = f"{setup.explainer_title} / random, at its weakest k"
        said = str(published.value("exiffi_over_random_k20"))
        yield judged("A7", quantity, said, ratios, RISES, fidelity.BEATS_RANDOM.margin, null=1, spec=".2f")
    yield from _fidelity_decline_parts(setup)


def _fidelity_decline_parts(setup: Setup) -> Iterator[Part]:
    table = fidelity.over_time(setup)
    rows = fidelity.BALANCED if setup.periods.has_labels else fidelity.plain_rows(setup)
    changes = change_by_model(pick(table, rows=rows)).set_index("model")["estimate"]
    papers_models = [STATIC, *(f"retrained W{number}" for number in range(1, 5))]
    least_decline = max(published.change("fidelity_k5", model) for model in papers_models)
    margin = fidelity.DECLINE.margin
    quantity = "change for the model that declines least"
    yield judged("A8", quantity, f"{least_decline:+.1%}", changes, FALLS, margin)
    said = f"{published.change('fidelity_k5'):+.1%}"
    yield beside(judged("A8", "change for the static model", said, [changes[STATIC]], FALLS, margin))
    like_for_like = fidelity.change_at_equal_extremeness(table)
    yield beside(judged("A8", "static model, at equal extremeness", "", [like_for_like], FALLS, margin))


def transfer_parts(setup: Setup) -> Iterator[Part]:
    """A9 and A10."""
    table = transfer.table(setup)
    published_gaps = 1 - published.by_window("transfer_ratio", CUMULATIVE)

    def gap_part(model: str, quantity: str, said: str) -> Part:
        gap = 1 - transfer.mean_of(table, "ratio", model)
        return judged("A9", quantity, said, [gap], RISES, GAP_MARGIN, spec=".1%")

    def growth_part(model: str, quantity: str, said: str) -> Part:
        growth = transfer.growth(table, model)
        return denied(judged("A10", quantity, said, [growth], RISES, transfer.WIDENS.margin))

    yield gap_part(CUMULATIVE, "gap, cumulative models", published.range_of(published_gaps, ".0%"))
    ratio = transfer.mean_of(table, "transferred") / transfer.mean_of(table, "random")
    margin = fidelity.BEATS_RANDOM.margin
    yield judged("A9", "transferred / random", "13.7 to 16.3", [ratio], RISES, margin, null=1, spec=".1f")
    yield beside(gap_part(WINDOW_ONLY, "gap, window-only models", ""))
    published_growth = np.polyfit(range(len(published_gaps)), published_gaps, 1)[0]
    yield growth_part(CUMULATIVE, "growth per window, cumulative models", f"{published_growth:+.1%}")
    yield beside(growth_part(WINDOW_ONLY, "growth per window, window-only models", ""))


def monitoring_parts(setup: Setup) -> Iterator[Part]:
    """A12: whether the static model's fidelity moves with its entropy, and with its PR-AUC, over the windows."""
    faithful = pick(fidelity.over_time(setup), model=STATIC, rows=fidelity.plain_rows(setup))
    others = {"entropy": structure.grid(setup)}
    if detection.beats_chance(setup):
        others["PR-AUC"] = detection.grid(setup)
    for measure, table in others.items():
        pairs = defined(pick(table, model=STATIC, measure=measure)).merge(faithful, on="window")
        together = correlation(pairs["estimate_x"], pairs["estimate_y"])
        yield apart(f"correlation of fidelity and {measure}", together)


def correlation(first: Sequence[Estimate], second: Sequence[Estimate]) -> Interval:
    """Pearson's correlation of two series of estimates. The interval is made on Fisher's scale."""
    if len(first) < 3:
        return Interval(np.nan)

    def fishers_z(*values: float) -> float:
        both_series = np.reshape(values, (2, -1))
        return np.arctanh(np.corrcoef(both_series)[0, 1])

    z = combine(fishers_z, *first, *second).interval()
    return Interval(*np.tanh([z.value, z.low, z.high]).tolist())


def apart(quantity: str, together: Interval) -> Part:
    """Two measures need separate monitoring if their correlation is weak, and not if it is strong either way."""
    verdict: Verdict = "unclear"
    if together.is_negligible(STRONG_CORRELATION):
        verdict = "yes"
    elif together.low > STRONG_CORRELATION or together.high < -STRONG_CORRELATION:
        verdict = "no"
    return Part("A12", quantity, "they differ", together, verdict, margin=STRONG_CORRELATION, spec="+.2f")
