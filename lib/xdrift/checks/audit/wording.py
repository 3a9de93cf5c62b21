"""Numbers and users' words inside the audit's sentences."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd


def visible(words: object) -> str:
    """`words` with each control character spelt out, so that no terminal or browser acts on it.

    >>> print(visible("a\\x1bb"))
    a\\x1bb
    """
    text = str(words)
    return text if text.isprintable() else "".join(map(_spelt, text))


def _spelt(character: str) -> str:
    joins_letters = character in "\u200c\u200d"
    is_control = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and not joins_letters
    return ascii(character)[1:-1] if is_control else character


def quoted(name: object) -> str:
    """A user's name or level inside a sentence."""
    return f"“{visible(name)}”"


def capitalised(words: str) -> str:
    """`words` at the start of a sentence."""
    return words[:1].upper() + words[1:]


def number(value: float, apart: float = np.inf) -> str:
    """Three digits, or as many more as it takes to show a difference of `apart`."""
    digits = 3
    if value and 0 < abs(apart) < abs(value):
        digits = max(digits, int(np.log10(abs(value / apart))) + 2)
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.12g}" if 1e-4 <= abs(rounded) < 1e12 else f"{rounded:.{digits}g}"


def described(kinds: np.ndarray, columns: Iterable[Any], words: Mapping[int, str]) -> pd.Categorical:
    """For each row, its columns whose kind is not 0 as one text, each followed by its kind's `words`.

    >>> list(described(np.array([[0, 0], [1, 1]], np.int8), ["age", "job"], {1: " (new gap)"}))
    ['', 'age (new gap); job (new gap)']
    """
    names = list(map(str, columns))
    rows = np.flatnonzero(kinds.any(axis=1))
    codes = np.zeros(len(kinds), int)
    texts = [""]
    if len(rows):
        as_bytes = np.ascontiguousarray(kinds[rows]).view(f"S{kinds.shape[1]}").ravel()
        pattern_of_row, patterns = pd.factorize(as_bytes.astype(object))
        codes[rows] = pattern_of_row + 1
        for pattern in patterns:
            texts.append("; ".join(name + words[kind] for name, kind in zip(names, pattern) if kind))
    return pd.Categorical(texts).take(codes)
