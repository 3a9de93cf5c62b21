"""What happened to a column: in words that point to a cause, and cell by cell."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.checks.audit import rules
from xdrift.checks.audit.wording import number, quoted
from xdrift.columns import is_category
from xdrift.data.cells import LARGEST, is_placeholder
from xdrift.intervals import batch_of
from xdrift.stats import level_counts

Remedy = Literal["mend", "retrain", "look"]

QUANTILES = np.linspace(0.02, 0.98, 49)
NAMED_SHARE = 0.02
"""A level that came or went is named if it has this share of the rows."""
FAMILIAR, OUT_OF_RANGE, UNSEEN_LEVEL, NEW_GAP = range(4)
NOVELTIES = {OUT_OF_RANGE: " (out of range)", UNSEEN_LEVEL: " (unseen level)", NEW_GAP: " (new gap)"}


class Change(NamedTuple):
    """`kind` is one of a few fixed words, and `detail` a clause that can follow the column's name.

    `remedy` is what a break of this kind needs. `distance` is KS, total variation, or the change in the share of gaps.
    """

    kind: str
    detail: str
    remedy: Remedy = "look"
    distance: float = 1.0


def change(before: pd.Series, after: pd.Series, name_levels: bool = True) -> Change:
    """The plainest account of how `after` differs from `before`.

    Examples
    --------
    >>> euros = pd.Series(np.arange(1.0, 200))
    >>> change(euros, 100 * euros).detail
    'is about 100 times what it was, as after a change of units'
    """
    old = before.dropna()
    new = after.dropna()
    gaps = gap_change(before.isna().mean(), after.isna().mean())
    if gaps.kind == "empty" or min(len(old), len(new)) < rules.LEAST_ROWS:
        return gaps
    if is_category(before):
        of_values = level_change(old, new, name_levels)
    else:
        of_values = _number_change(old.to_numpy(float), new.to_numpy(float))
    return gaps if gaps.distance > of_values.distance else of_values


def gap_change(was: float, now: float) -> Change:
    """From the shares of missing values."""
    shares = f"is missing in {now:.0%} of rows, against {was:.0%} in the reference"
    if now >= rules.WHOLE > was:
        return Change("empty", f"has gone empty: it {shares}", "mend", now - was)
    return Change("missing", shares, "mend", abs(now - was))


def unit_change(old: np.ndarray, new: np.ndarray) -> Change | None:
    """The one factor that lays `old` over `new`, if there is one. Neither has a gap.

    A factor moves the logarithms of the sizes, and leaves their shape and the signs.

    >>> miles = np.random.default_rng(0).lognormal(2, 0.8, 4000)
    >>> unit_change(miles, 60 * miles).remedy, unit_change(miles, 1.609 * miles).remedy, unit_change(miles, miles + 5)
    ('mend', 'look', None)
    """
    sizes = [np.abs(values[values != 0]) for values in (old, new)]
    if (
        min(map(len, sizes)) < 2 * rules.LEAST_ROWS
        or not np.ptp(new)
        or np.ptp(sizes[0]) > np.ptp(sizes[1]) == 0
    ):
        return None
    before, after = (np.quantile(np.log(np.sort(each)), QUANTILES) for each in sizes)
    step = np.median(after - before)
    misfit = np.abs(after - before - step).mean()
    noise = np.sqrt(1 / len(sizes[0]) + 1 / len(sizes[1]))
    other_signs = abs(np.mean(old < 0) - np.mean(new < 0))
    is_sure = abs(step) >= np.log(rules.SURE_FACTOR)
    # Rows that resemble their neighbours show only part of the shape, so a large step needs less of it.
    if is_sure:
        fits = misfit <= (0.1 + 2 * noise) * before.std() + min(0.1 * abs(step), before.std() + 1e-6)
    else:
        other_zeros = abs(np.mean(old == 0) - np.mean(new == 0))
        fits = misfit <= (0.05 + 1.2 * noise) * before.std() and other_signs + other_zeros < 0.05 + noise
    if not fits or other_signs >= 0.5 or abs(step) < np.log(rules.LEAST_FACTOR):
        return None
    detail = f"is about {number(np.exp(step))} times what it was, as after a change of units"
    return Change("units", detail, "mend" if is_sure else "look", ks_distance(old, new))


def ks_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The Kolmogorov-Smirnov statistic."""
    samples = np.sort(first), np.sort(second)
    below = [each.searchsorted(np.concatenate(samples), "right") / len(each) for each in samples]
    return np.abs(below[0] - below[1]).max()


def _number_change(old: np.ndarray, new: np.ndarray) -> Change:
    moved = new.mean() - old.mean()
    stretched = new.std() - old.std()
    if abs(stretched) > abs(moved) and np.ptp(new) and np.ptp(old):
        kind = "spread"
        spreads = f"its standard deviation went from {number(old.std())} to {number(new.std())}"
        detail = f"varies {'more' if stretched > 0 else 'less'}: {spreads}"
    elif abs(moved) > 0.05 * old.std():
        kind = "higher" if moved > 0 else "lower"
        detail = f"is {kind}: its mean went from {number(old.mean(), moved)} to {number(new.mean(), moved)}"
    else:
        kind = "shape"
        detail = "has a new shape, with much the same mean"
    return unit_change(old, new) or Change(kind, detail, distance=ks_distance(old, new))


def level_change(before: pd.Series, after: pd.Series, name_levels: bool) -> Change:
    """What makes the total variation distance between two categories without gaps."""
    counts = pd.concat([each.astype(object).value_counts() for each in (before, after)], axis=1).fillna(0)
    counts = counts.rename(index=str).groupby(level=0).sum()  # pandas takes the level True for a mask
    old = counts.iloc[:, 0] / len(before)
    new = counts.iloc[:, 1] / len(after)
    distance = level_counts.total_variation(old.to_numpy(), new.to_numpy())
    is_common = counts.sum(axis="columns") >= rules.LEAST_ROWS
    came = new[is_common & (old == 0) & (new >= NAMED_SHARE)].sort_values(ascending=False, kind="stable")
    went = old[is_common & (new == 0) & (old >= NAMED_SHARE)].sort_values(ascending=False, kind="stable")
    unseen = new[old == 0].sum()
    if len(came) and len(went) and 0.5 <= came.sum() / went.sum() <= 2 and 2 * came.sum() >= distance:
        swap = f": {_levels(went)} {'is' if len(went) == 1 else 'are'} gone, and {_levels(came)} new"
        detail = f"seems to have renamed levels{swap if name_levels else ''} ({unseen:.0%} of rows)"
        return Change("renamed levels", detail, "mend", distance)
    if unseen and 2 * unseen >= distance:
        examples = f", such as {_levels(came)}" if len(came) and name_levels else ""
        detail = f"has levels that the reference lacks in {unseen:.0%} of rows{examples}"
        known = set(map(_bare, old.index[old > 0]))
        is_slip = any(is_filler(level) or _bare(level) in known for level in came.index)
        return Change("new levels", detail, "mend" if is_slip or unseen >= rules.WHOLE else "look", distance)
    moved = (new - old).abs()[is_common]
    if moved.empty:
        return Change("mix", "has a new mix of rare levels", distance=distance)
    level = moved.idxmax()
    shares = (
        f"{quoted(level) if name_levels else 'one'} went from {old[level]:.0%} to {new[level]:.0%} of rows"
    )
    return Change("mix", f"has a new mix of levels: {shares}", distance=distance)


def is_filler(value: object) -> bool:
    """Whether a value is what programs write where they have none, such as "unknown" or 9999."""
    return is_placeholder(value) or bool(re.fullmatch("none|default|undefined|9{2,}", _bare(value)))


def _bare(level: object) -> str:
    """A level without what another spelling could change."""
    return re.sub(r"\.0$|^0+|[\W_]", "", str(level).casefold())


def _levels(shares: pd.Series) -> str:
    return text.listed(map(quoted, shares.index), 3)


def novelties(before: pd.Series, after: pd.Series) -> list[np.ndarray]:
    """A kind for each cell of a column: of the reference against itself, and of the current table against it.

    The reference is judged a tenth at a time against the rest, so what is new in any stretch is no news.
    """
    batch = batch_of(len(before))
    return _new_levels(before, after, batch) if is_category(before) else _new_numbers(before, after, batch)


def single_precision(column: pd.Series) -> np.ndarray:
    """A column of numbers, rounded so that the same value from two kinds of file stays the same."""
    with np.errstate(invalid="ignore"):  # R writes its gaps as a kind of NaN that signals
        return column.to_numpy().clip(-LARGEST, LARGEST).astype(np.float32, copy=False)


def _new_levels(before: pd.Series, after: pd.Series, batch: np.ndarray) -> list[np.ndarray]:
    old, new = level_counts.coded([before, after])
    present = np.zeros((batch[-1] + 1, max(old.max(), new.max()) + 1), bool)
    present[batch, old] = True
    n_batches = present.sum(axis=0)
    return [
        (n_batches[codes] <= most) * np.where(codes == level_counts.MISSING, NEW_GAP, UNSEEN_LEVEL)
        for codes, most in ((old, 1), (new, 0))
    ]


def _new_numbers(before: pd.Series, after: pd.Series, batch: np.ndarray) -> list[np.ndarray]:
    parts = np.split(single_precision(before), np.flatnonzero(np.diff(batch)) + 1)
    lows = np.array([np.fmin.reduce(part, initial=np.inf) for part in parts])
    highs = np.array([np.fmax.reduce(part, initial=-np.inf) for part in parts])
    has_gaps = np.array([np.isnan(part).any() for part in parts])

    def against(known: np.ndarray, values: np.ndarray) -> np.ndarray:
        outside = (values < lows[known].min()) | (values > highs[known].max())
        new_gap = np.isnan(values) & ~has_gaps[known].any()
        return outside * np.int8(OUT_OF_RANGE) + new_gap * np.int8(NEW_GAP)

    numbers = np.arange(len(parts))
    return [
        np.concatenate([against(numbers != held_out, part) for held_out, part in enumerate(parts)]),
        against(numbers >= 0, single_precision(after)),
    ]
