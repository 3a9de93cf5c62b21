"""Runs of current rows in which something is far commoner than in any run of the reference.

The search is Page's (1954) cumulative sum of log-likelihood ratios, run over the flagged rows alone. The
verdict comes from the reference, so a run is never judged by its own variation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from xdrift.checks.audit.rules import FEWEST_ROWS, LEAST_SHARE, OUTDOES, SHORTEST, WHOLE
from xdrift.checks.audit.windows import Bounded
from xdrift.parallel import kernel

EVIDENCE = 15.0
"""The log-likelihood ratio that a run needs, against the reference's worst run of the same length."""
TRIED_SHARES = (0.99, 0.5, 0.15)
MOST_SEARCHES = 200


@dataclass(frozen=True, eq=False)
class Run(Bounded):
    """The positions of its flagged rows, and whether enough rows follow to show that it has ended."""

    rows: np.ndarray
    is_over: bool

    @property
    def share(self) -> float:
        return len(self.rows) / (self.stop - self.start)


def dense_runs(before: np.ndarray, after: np.ndarray) -> list[Run]:
    """Where the flags `after` are far denser than the flags `before` ever are, in order.

    >>> after = np.arange(300) >= 240
    >>> [(each.start, each.stop, each.is_over) for each in dense_runs(np.zeros(1000, bool), after)]
    [(240, 300, False)]
    """
    base = (before.sum() + 1) / (len(before) + 2)
    accepted = []
    waiting = [np.flatnonzero(after)]
    for _ in range(MOST_SEARCHES):
        if not waiting:
            break
        places = waiting.pop()
        first, last = _densest(places, base)
        flagged = places[first:last]
        if _evidence(flagged, base) < EVIDENCE:
            continue
        if pause := _pause(flagged, base):
            waiting += [places[: first + pause], places[first + pause :]]
            continue
        waiting += [places[:first], places[last:]]
        if _is_unlike(before, flagged):
            accepted.append(Run(flagged, _has_ended(after, flagged, base)))
    return sorted(accepted, key=lambda run: run.start)


def _length(places: np.ndarray) -> int:
    return int(places[-1] - places[0]) + 1


def _evidence(places: np.ndarray, base: float) -> float:
    """The log-likelihood ratio of the rows from the first flag to the last, at their own share against `base`."""
    if not len(places) or (share := len(places) / _length(places)) <= base:
        return 0.0
    return _length(places) * float(special.rel_entr([share, 1 - share], [base, 1 - base]).sum())


def _weights(share: float, base: float) -> tuple[float, float]:
    """What a flagged row and a plain row each add to the log-likelihood ratio of `share` against `base`."""
    share = min(share, max(WHOLE, (1 + base) / 2))
    return np.log(share / base), np.log((1 - share) / (1 - base))


@kernel
def _steepest(places: np.ndarray, flagged: float, plain: float) -> tuple[int, int, float]:
    """The slice of `places` over which the running log-likelihood ratio rises most, and that rise."""
    first = last = lowest_at = 0
    lowest, rise = np.inf, 0.0
    for n_flags, place in enumerate(places):
        height = n_flags * flagged + (place - n_flags) * plain
        if height < lowest:
            lowest, lowest_at = height, n_flags
        if height - lowest > rise:
            first, last, rise = lowest_at, n_flags, height - lowest
    return first, last + 1, rise


def _densest(places: np.ndarray, base: float) -> tuple[int, int]:
    """The slice of `places` with the most evidence."""

    def best_for(share: float) -> tuple[int, int]:
        return _steepest(places, *_weights(share, base))[:2]

    if not len(places):
        return 0, 0
    candidates = [best_for(share) for share in (*TRIED_SHARES, (1 + base) / 2) if share > base]
    first, last = max(candidates, key=lambda ends: _evidence(places[slice(*ends)], base))
    return best_for((last - first) / _length(places[first:last]))


def _pause(flagged: np.ndarray, base: float) -> int:
    """Where to split a run that holds a return to normal, as a place in `flagged`; 0 if it holds none."""
    start, stop, fall = _steepest(flagged, *np.negative(_weights(len(flagged) / _length(flagged), base)))
    return stop - 1 if fall >= EVIDENCE and _length(flagged[start:stop]) > SHORTEST else 0


def _is_unlike(before: np.ndarray, flagged: np.ndarray) -> bool:
    share = len(flagged) / _length(flagged)
    if _length(flagged) < SHORTEST or share < LEAST_SHARE:
        return False
    width = min(_length(flagged), len(before))
    running = np.r_[0, before.cumsum()]
    worst = ((running[width:] - running[:-width]).max() + 1) / (width + 1)
    is_far = share >= OUTDOES * worst or share >= WHOLE
    return bool(is_far and _evidence(flagged, worst) >= EVIDENCE)


def _has_ended(after: np.ndarray, flagged: np.ndarray, base: float) -> bool:
    """Whether the rows that follow rule out the run's share. Too few rows never do."""
    later = after[flagged[-1] + 1 :]
    flag, plain = _weights(len(flagged) / _length(flagged), base)
    against = -np.where(later, flag, plain).cumsum()
    return bool((against[FEWEST_ROWS - 1 :] >= EVIDENCE / 2).any())
