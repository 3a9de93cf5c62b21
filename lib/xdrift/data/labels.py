"""A column of cells as a label: 1, 0, or NaN where there is none."""

import pandas as pd

from xdrift.data.numbers import TRUTH
from xdrift.errors import InputError, some, unknown

_WORDS = TRUTH | {"1": 1.0, "t": 1.0, "positive": 1.0, "0": 0.0, "f": 0.0, "negative": 0.0}
_NO_LABEL = {"", "?", "-", "unknown", "pending", "tbd", "na", "n/a", "#n/a", "nan", "null"}


def read_labels(cells: pd.Series, positive: object, notes: list[str]) -> pd.Series:
    """The label. `positive` names the positive class where the values do not say."""
    words = _words(cells.dropna())
    words = words[~words.isin(_NO_LABEL)]
    classes = sorted(words.unique())
    if positive is not None:
        wanted = _words(pd.Series([positive])).item()
        matches = [c for c in classes if c == wanted or _WORDS.get(c, c) == _WORDS.get(wanted, wanted)]
        if classes and not matches:
            raise unknown(f"value in column {cells.name!r} for the positive class", positive, classes)
        label = words.isin(matches)
        if len(others := [c for c in classes if c not in matches]) > 1:
            notes.append(f"The label is 1 for {wanted!r}, and 0 for each of {some(map(repr, others))}.")
    elif all(word in _WORDS for word in classes):
        label = words.map(_WORDS)
    else:
        raise InputError(
            f"The label column {cells.name!r} holds {some(map(repr, classes))}. Name the positive class "
            "with --positive (positive in Python)."
        )
    if unlabelled := len(cells) - len(label):
        notes.append(f"{unlabelled:,} row(s) have no label. They stay in every result that needs none.")
    return label.astype(float).reindex(cells.index)


def _words(cells: pd.Series) -> pd.Series:
    text = cells.map(str).astype(object).str.strip().str.casefold()
    return text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
