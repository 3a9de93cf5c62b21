"""The one reader of labels: two classes as 1 and 0, a model's own classes, or a number to predict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift.data.cells import (
    AS_WRITTEN,
    BLANKS,
    LARGEST,
    Caution,
    each_distinct,
    factorized,
    flags_among,
    is_placeholder,
    read_numbers,
    rows_named,
    spelt_as,
    value_of,
    word,
    words_among,
)
from xdrift.errors import InputError, some, unknown

MOST_CLASSES = 3
"""Numbers with at most this many values are codes of classes. With more, they are amounts."""
MOST_STRAYS = 0.05
"""The share of labels that may be slips: words among numbers, or none of a model's classes while one is absent."""
STRAY = -1


@dataclass
class LabelReader:
    """Reads the labels of one job's tables alike. The first that has any settles what is left open here.

    Attributes
    ----------
    positive : optional
        The positive class, as the user names it.
    numeric : bool or None
        Whether the label is a number to predict.
    outputs : list
        A classifier's classes. It is empty for any other model, and for none.
    names : list or None
        What the labels call those. A booster's file has only numbered its classes, and so does not say.
    position : int
        Which of `outputs` is 1.
    """

    positive: Any = None
    numeric: bool | None = None
    outputs: Sequence[Any] = ()
    names: list[Any] | None = None
    position: int = 0

    def read(
        self, cells: pd.Series, decimal: str | None, notes: list[str]
    ) -> tuple[pd.Series, pd.Series | None]:
        """The label as numbers, and for a classifier as its own classes. Both have a gap where there is none."""
        classes = None
        if self.outputs:
            positions = self._positions(cells, notes)
            y = (positions == self.position).where(positions.notna())
            classes = positions.map(dict(enumerate(np.array(self.outputs, object)))).astype(object)
        else:
            y = self._amounts(cells, decimal, notes)
            if y is None:
                y = two_classes(cells, self.positive, notes)
        if n_unlabelled := y.isna().sum():
            notes.append(f"{n_unlabelled:,} row(s) have no label. They stay in every result that needs none.")
        return y.astype(float).rename(cells.name), classes

    def teach(
        self, outputs: Sequence[Any], names: list[Any] | None, position: int, labels: Sequence[Any] = ()
    ) -> None:
        """Take a classifier's classes. The user's positive class is the one that is 1, if it is among them."""
        self.outputs = outputs
        self.names = names
        self.position = position
        if self.positive is not None:
            place = self._places(pd.Series([self.positive]), labels)[0]
            self.position = int(place) if place >= 0 else self.position

    def _places(self, cells: pd.Series, labels: Sequence[Any] = ()) -> np.ndarray:
        """`class_positions`, in which a positive class such as F is false only if the `labels` show that."""
        names = self.names or self.outputs
        return class_positions(
            cells, names, [] if self.positive is None else [self.positive, *labels, *names]
        )

    def _positions(self, cells: pd.Series, notes: list[str]) -> pd.Series:
        names = self.names or _names_in_sorted_order(cells, len(self.outputs))
        self.teach(self.outputs, names, self.position, factorized(cells)[1])
        names = self.names or list(self.outputs)
        positions = pd.Series(self._places(cells), cells.index)
        is_stray = positions == STRAY
        lacks_a_class = positions[~is_stray].nunique() < len(names)
        if lacks_a_class and is_stray.sum() > MOST_STRAYS * positions.count():
            if self.positive is None or len(names) > 2:
                raise _coded_otherwise(cells, names, may_name_positive=len(names) == 2)
            y = two_classes(cells, self.positive, [], has_two=self.names is None)
            return y.map({1: self.position, 0: 1 - self.position})
        if is_stray.any():
            notes.append(
                Caution(
                    f"{is_stray.sum():,} label(s) are none of the model's classes, and count as not "
                    f"{names[self.position]!r}: {rows_named(cells.index[is_stray])}."
                )
            )
        return positions

    def _amounts(self, cells: pd.Series, decimal: str | None, notes: list[str]) -> pd.Series | None:
        """The label as a number to predict, or None if it is none."""
        if self.numeric is False or self.positive is not None:
            return None
        numbers = read_numbers(cells, decimal)
        values = numbers.values.where(numbers.values.abs() <= LARGEST)
        words = words_among(numbers)
        is_readable = len(words) <= MOST_STRAYS * values.count()
        if self.numeric and not is_readable:
            raise InputError(
                f"The label must be a number, and {cells.name!r} holds {str(words.iloc[0])[:40]!r} in row "
                f"{words.index[0]}. Give the number that is predicted."
            )
        if self.numeric is None and (values.count() or len(words)):
            self.numeric = is_readable and values.nunique() > MOST_CLASSES
            if self.numeric:
                notes.append(
                    f"The label {cells.name!r} has {values.nunique():,} values, so it is a number to predict. If "
                    "they stand for classes, name the positive one with --positive."
                )
        if self.numeric and len(words):
            notes.append(Caution(f"{len(words):,} label(s) are not numbers: {rows_named(words.index)}."))
        return values if self.numeric else None


def class_positions(cells: pd.Series, classes: Sequence[Any], beside: Sequence[Any] = ()) -> np.ndarray:
    """Each label's position among `classes`: NaN where there is no label, and `STRAY` for any other class.

    A class is a label even if it is called "pending". Letter case does not matter, and "yes" is the class 1.
    `beside` has other words that count in deciding whether a letter is a flag.

    >>> class_positions(pd.Series(["Yes", "0", "pending", "maybe"]), [0, 1]).tolist()
    [1.0, 0.0, nan, -1.0]
    """
    places = {level: place for place, level in enumerate(classes)}
    are_numbers = _are_numbers(classes)
    codes, distinct = factorized(cells)
    positions = [
        places.get(label, np.nan if is_placeholder(label, are_numbers) else STRAY)
        for label in spelt_as(distinct, classes, (*AS_WRITTEN, _meaning_among([*distinct, *beside], classes)))
    ]
    return np.array([*positions, np.nan], float)[codes]


def as_taught(labels: Any, classes: Sequence[Any], numbered: bool = False) -> np.ndarray:
    """`class_positions` for a model that is to learn or be scored, and so can take no other class.

    A model that has only `numbered` its classes did so in their sorted order, so its labels may be 1 and 2.
    """
    cells = pd.Series(labels)
    names = _names_in_sorted_order(cells, len(classes)) if numbered else None
    positions = class_positions(cells, names or classes)
    if (positions == STRAY).any():
        raise _coded_otherwise(cells, classes, may_name_positive=False)
    return positions


def classes_in(cells: pd.Series, meaning: Callable[[Any], str] | None = None) -> list[str]:
    """The classes that occur, sorted. Spellings that mean the same, such as Yes, true and 1, are one."""
    distinct = [cell for cell in factorized(cells)[1] if not is_placeholder(cell)]
    certain = [cell for cell in distinct if not is_placeholder(cell, among_numbers=True)]
    labels = certain if _are_numbers(certain) and len(certain) > 1 else distinct
    return sorted(set(map(meaning or _meaning_among(labels), labels)))


def two_classes(cells: pd.Series, positive: Any, notes: list[str], has_two: bool = False) -> pd.Series:
    """1 for the `positive` class, 0 for any other, and NaN for no label. Of 1 and 0, the 1 is positive anyway.

    If the label is known to have two classes and shows only one beside a word such as NA, that is the other.
    """
    meaning = _meaning_among([*factorized(cells)[1], "" if positive is None else positive])
    classes = classes_in(cells, meaning)
    if positive is None and not set(classes) <= {"0", "1"}:
        raise InputError(
            f"The label column {cells.name!r} holds {some(map(repr, classes))}. Name the positive class "
            "with --positive (positive in Python)."
        )
    wanted = "1" if positive is None else meaning(positive)
    others = [each for each in classes if each != wanted]
    meanings = pd.Series(each_distinct(cells, meaning, gap=""), cells.index)
    if others and positive is not None and not (meanings == wanted).any():
        if len(others) > 1:
            raise unknown(f"value in column {cells.name!r} for the positive class", positive, classes)
        notes.append(
            Caution(f"No label is the positive class {positive!r}, so every labelled row is a negative.")
        )
    elif len(others) > 1:
        notes.append(f"The label is 1 for {wanted!r}, and 0 for each of its {len(others):,} other values.")
    if has_two and not others:
        others = [blank.casefold() for blank in BLANKS if blank.isalpha()]
    return (meanings == wanted).astype(float).where(meanings.isin([wanted, *others]))


def _meaning_among(*groups: Sequence[Any]) -> Callable[[Any], str]:
    """What the spellings of one class have in common, where these groups of labels occur."""
    flags = flags_among(*groups)

    def meaning(label: Any) -> str:
        text = value_of(word(label).casefold())
        return flags.get(text, text)

    return meaning


def _are_numbers(classes: Sequence[Any]) -> bool:
    return all(each.lstrip("-").isdecimal() for each in map(_meaning_among(classes), classes))


def _names_in_sorted_order(cells: pd.Series, n_classes: int) -> list[Any] | None:
    """What numeric labels call a booster's classes 0, 1, 2, if they show that. Of 1 and 2, class 0 is the 1."""
    numbers = read_numbers(cells)
    distinct = np.unique(numbers.values.dropna()).tolist()
    if len(distinct) == n_classes and len(words_among(numbers)) <= MOST_STRAYS * numbers.values.count():
        return [int(value) if value.is_integer() else value for value in distinct]
    return None


def _coded_otherwise(cells: pd.Series, classes: Sequence[Any], may_name_positive: bool) -> InputError:
    remedy = ", or name the positive class with --positive (positive in Python)" if may_name_positive else ""
    return InputError(
        f"The labels are {some(map(repr, factorized(cells)[1]))}, and the model's classes are "
        f"{some(map(repr, classes))}. Code the labels as they were in training{remedy}."
    )
