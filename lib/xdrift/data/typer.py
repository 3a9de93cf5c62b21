"""The features of one job's tables, typed alike: as a model takes them, and as statistics see them.

A table with types reaches a model as it is, but for stray words among numbers. For a text file or a workbook
the model's schema comes first, then the first table, and only what is left is guessed.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from xdrift import columns
from xdrift.data import cells as cell
from xdrift.data import kinds
from xdrift.data.cells import Caution
from xdrift.data.kinds import Kind
from xdrift.data.labels import MOST_STRAYS
from xdrift.data.options import Options
from xdrift.data.sources import Cells
from xdrift.data.times import as_days, read_times
from xdrift.errors import InputError, some

_PLURALS = {"number": "numbers", "category": "levels", "text": "free text", "date": "dates"}


class Schema(NamedTuple):
    """What a model knows of its own columns and classes. It decides how a file is read.

    Attributes
    ----------
    types : dict
        Each feature's kind, where the model settles it.
    levels : dict
        Each category's levels, spelt and typed as the model learnt them. Empty, if it does not keep them.
    classes : list or None
        A classifier's own classes. None for any other model, and for a booster that has only numbered them.
    """

    types: dict[Any, Kind]
    levels: dict[Any, list[Any]]
    classes: list[Any] | None = None


@dataclass
class Typer:
    """What the tables so far have settled.

    Attributes
    ----------
    exact : bool
        Whether web and WEB are two levels, as they are to a model.
    kinds : dict
        What each column holds. One that is not here has been empty, and counts as numbers.
    levels : dict
        Each category's levels in the first table.
    dtypes : dict
        The pandas categories of a first table with types, and the text that it gave to a model.
    gaps : dict
        The words, such as NA, that were gaps in a file's category. They are gaps in the later tables too.
    """

    options: Options
    has_model: bool
    exact: bool
    kinds: dict[Any, Kind] = field(default_factory=dict)
    levels: dict[Any, list[Any]] = field(default_factory=dict)
    dtypes: dict[Any, Any] = field(default_factory=dict)
    gaps: dict[Any, set[str]] = field(default_factory=dict)

    def settle(self, table: pd.DataFrame, cells: Cells, schema: Schema, notes: list[str]) -> None:
        """Give a kind to each column of `table`, which is a part of `cells`, that has none yet."""
        self.kinds = schema.types | self.kinds
        guesses: dict[Kind, list[Any]] = {}
        unsettled = columns.plain_types(table.iloc[:, [name not in self.kinds for name in table]])
        starts_empty = [] if self.exact else unsettled.columns[unsettled.head(100).isna().all()]
        for place, (name, dtype) in enumerate(unsettled.dtypes.items()):
            if name in starts_empty and unsettled.iloc[:, place].isna().all():
                continue
            is_number = dtype.kind in "iuf"  # most of a wide table, which need not be looked at
            self.kinds[name] = "number" if is_number else self._kind_of(unsettled.iloc[:, place], cells)
            guesses.setdefault(self.kinds[name], []).append(name)
        if guesses and self.has_model and not cells.has_types:
            readings = "; ".join(
                f"{some(map(repr, names))} as {_PLURALS[kind]}" for kind, names in guesses.items()
            )
            notes.append(
                Caution(f"The model does not say what some columns hold, so they were read thus: {readings}.")
            )

    def _kind_of(self, column: pd.Series, cells: Cells) -> Kind:
        """It also notes a type that the later tables must be given."""
        typed_as = pd.api.types.infer_dtype(column) if cells.has_types else None
        if typed_as == "categorical" or (typed_as == "string" and self.has_model):
            self.dtypes[column.name] = column.dtype
        return kinds.kind_of(column, cells.decimal)

    def inputs(self, table: pd.DataFrame, cells: Cells, schema: Schema, notes: list[str]) -> pd.DataFrame:
        """`table` as a model should get it."""
        read = {
            place: self._input(column, cells, schema.levels.get(column.name, []), notes)
            for place, column in self._to_read(table).items()
        }
        return columns.with_columns(table, read)

    def view(
        self, inputs: pd.DataFrame, cells: Cells, notes: list[str]
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The finite numbers, with a model's dates as days and its free text as its length; and the categories."""
        read = {}
        categories = []
        for place, column in self._to_read(inputs).items():
            kind = self.kinds.get(column.name, "number")
            if kind == "number":
                read[place] = cell.read_numbers(column, cells.decimal).values
            elif kind == "date":
                read[place] = as_days(self._dates(column, []))
            elif kind == "text" and self.has_model:
                read[place] = cell.each_distinct(column, lambda text: len(str(text)), float("nan"))
            else:
                read[place] = self._category(column, notes)
                categories.append(place)
        numbers = columns.with_columns(inputs, read)
        levels = numbers.iloc[:, categories]
        numbers = numbers.drop(columns=levels.columns) if categories else numbers
        # A model is given such values as they are, so they are gaps only to the statistics.
        return kinds.without_huge(numbers, [] if self.has_model else notes), levels if categories else None

    def _to_read(self, table: pd.DataFrame) -> dict[int, pd.Series]:
        """Each column by its position, but for the plain numbers that most wide tables consist of."""
        return {
            place: table.iloc[:, place]
            for place, (name, dtype) in enumerate(table.dtypes.items())
            if self.kinds.get(name, "number") != "number"
            or not columns.is_plain_number(dtype)
            or name in self.dtypes
        }

    def _input(self, column: pd.Series, cells: Cells, known: list[Any], notes: list[str]) -> pd.Series:
        kind = self.kinds.get(column.name, "number")
        dtype = self.dtypes.get(column.name)
        if self.has_model and kinds.holds_lists(column):
            raise InputError(
                f"Column {column.name!r} of {cells.name} holds lists or records, which cannot be compared or "
                "replaced. Spread it over plain columns, or leave it out with --drop."
            )
        if kind == "number" and (dtype is None or not self.has_model):
            if not self.exact:
                _check_no_levels(column, cells)
            is_typed = self.has_model and not kinds.holds_words(column)
            return column if is_typed else cell.as_numbers(column, cells.name, cells.decimal, notes)
        if cells.has_types and self.exact:
            return column
        if kind == "text" and self.has_model:
            return column.map(cell.as_text, na_action="ignore").fillna("").astype(object)
        if kind in ("number", "date") and dtype is not None:
            return column.map(cell.as_text, na_action="ignore").mask(column.isin(cell.BLANKS)).astype(object)
        if kind == "date":
            return self._dates(column, notes)

        gaps = self.gaps.setdefault(column.name, set())
        levels = cell.read_levels(
            column, known or self.levels.get(column.name, []), [*cells.blanks, *gaps], self.exact
        )
        gaps.update(column[levels.isna()].dropna().unique())
        if not cells.has_types and not known and "NA" in gaps:
            notes.append(
                Caution(
                    f"In column {column.name!r}, NA was taken for a gap. If it is a level, give a Parquet file, or "
                    "name the levels with xdrift.adapt."
                )
            )
        if known or not self.exact or isinstance(dtype, pd.CategoricalDtype):
            return levels
        plain = pd.Series(levels.tolist(), column.index, name=column.name)
        return plain.astype(object) if kinds.holds_words(plain) else plain

    def _dates(self, column: pd.Series, notes: list[str]) -> pd.Series:
        """A feature that holds dates. The time column's format serves only if it fits."""
        dates = read_times(column, self.options.date_format, ".", notes)
        if self.options.date_format and 2 * dates.count() < column.count():
            dates = read_times(column, None, ".", notes)
        is_unread = dates.isna() & column.notna() & ~column.isin(cell.BLANKS)
        cell.note_gaps(column.name, column.index[is_unread], "unreadable cell(s)", notes)
        return dates

    def _category(self, column: pd.Series, notes: list[str]) -> pd.Series:
        """A category that starts with the first table's levels. Letter case is a slip, unless it is meant."""
        known = self.levels.get(column.name, [])
        levels = cell.exact_levels(column, known, self.gaps.get(column.name, ())) if self.exact else column
        is_as_meant = column.name in self.dtypes or columns.has(self.options.categories, column.name)
        may_have_slips = bool(known) if self.exact else not is_as_meant
        folded = cell.in_one_case(levels, known) if may_have_slips else levels
        if folded is not levels:
            count = (levels.notna() & ~levels.isin(folded.cat.categories)).sum()
            outcome = (
                "new levels, as they do to a model"
                if self.exact
                else "that level; --categories keeps them apart"
            )
            notes.append(
                Caution(
                    f"Column {column.name!r} has {count:,} cell(s) that differ from another level only in letter "
                    f"case, spaces or a final point. They count as {outcome}."
                )
            )
        levels = levels if self.exact else folded
        self.levels.setdefault(column.name, levels.cat.categories.tolist())
        return levels


def _check_no_levels(column: pd.Series, cells: Cells) -> None:
    """Refuse levels such as 3+ where the first table had only numbers. As gaps, they would hide their own drift."""
    if kinds.kind_of(column, cells.decimal) != "category":
        return
    words = cell.words_among(cell.read_numbers(column, cells.decimal))
    if len(words) > MOST_STRAYS * len(column):
        raise InputError(
            f"Column {column.name!r} is not numeric in {cells.name}, as it is in the first table: it has text in "
            f"{cell.rows_named(words.index)}. Correct those, or compare it as levels with --categories "
            "(categories in Python)."
        )
