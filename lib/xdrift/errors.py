"""The errors that a user can act on. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any

MOST = {"n_trees": 10_000, "n_seeds": 1_000, "n_shuffles": 10_000, "n_permutations": 100_000}
MOST |= {"n_rounds": 10_000, "random_draws": 10_000, "n_reruns": 10_000, "stability_windows": 10_000}
MOST |= {"n_runs": 10_000, "scenario_rows": 10_000_000, "n_origins": 100, "planned_runs": 1_000}
MOST |= {"boosted_samples": 1_000, "boosted_shuffles": 10_000, "tree_counts": 10_000}
"""The limit of a count that several functions take. More would cost hours or all the memory, and add nothing."""


class InputError(ValueError):
    """A table, model or parameter cannot be used as it was given."""


class MissingData(InputError):
    """A dataset's file is not on this machine and could not be fetched."""


def checked_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number from `least` to `most`, which by default is its limit in `MOST`.

    >>> checked_count("n_trees", 1e3)
    1000
    """
    most = MOST.get(name, 2**31) if most is None else most
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value == int(value)):
        shown = value if is_number else repr(value)
        raise InputError(
            f"{name} is {shown}. Give a whole number of at least {least:,} and at most {most:,}."
        )
    return int(value)


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = {str(each).casefold(): str(each) for each in known}
    nearest = get_close_matches(str(name).casefold(), names, n=1)
    hint = f"Did you mean {names[nearest[0]]!r}?" if nearest else f"Choose from {some(names.values(), 20)}."
    return InputError(f"There is no {kind} {name!r}. {hint}")


def some(items: Iterable[object], most: int = 5) -> str:
    """A comma-separated list that stops after a few items."""
    listed = [str(item) for item in items]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
