"""The errors that a user can act on. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A table, model or parameter cannot be used as it was given."""


class MissingData(InputError):
    """A dataset's file is not on this machine and could not be fetched."""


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
