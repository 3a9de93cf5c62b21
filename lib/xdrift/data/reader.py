"""The one way in. Every table that a user gives is typed, labelled and put in time order here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from xdrift import columns
from xdrift.data import kinds, layout, limits
from xdrift.data.calendar import calendar_columns
from xdrift.data.cells import Caution, read_levels, read_numbers, warn
from xdrift.data.clock import OWN_CLOCK, Clock, holds_any_dates, read_clock
from xdrift.data.dataset import Dataset
from xdrift.data.labels import LabelReader
from xdrift.data.options import Options
from xdrift.data.sources import Cells, cells_of
from xdrift.data.typer import Schema, Typer
from xdrift.data.windows import deal_ties
from xdrift.errors import InputError, some, unknown

_FLOATS = {np.dtype(np.float32), np.dtype(np.float64)}


class Fitted(Protocol):
    """What the reader asks of a model. `xdrift.models.Model` says what each means."""

    features: list[Any] | None
    n_features: int | None
    outputs: Sequence[Any]

    @property
    def kind(self) -> str: ...
    @property
    def position(self) -> int: ...
    def schema(self, cells: pd.DataFrame) -> Schema: ...
    def table(self, X: Any, what: str = ...) -> pd.DataFrame: ...
    def score(self, X: Any) -> np.ndarray: ...


class Reader:
    """Reads every table of one job alike. The first table settles whatever the model and the options do not.

    Parameters
    ----------
    options : Options, optional
    model : Model, optional
    exact : bool
        Whether web and WEB are two levels. For a model they always are.
    selective : bool
        Whether, without a model, free text, identifiers and dates in numbers are left out, as for a forest.
    reserved : list
        Columns to which the caller has given a role. They are no features, unless the model names them.
    """

    def __init__(
        self,
        options: Options | None = None,
        model: Fitted | None = None,
        *,
        exact: bool = False,
        selective: bool = False,
        reserved: Collection[Any] = (),
    ) -> None:
        self.options = options = options or Options()
        self.model = model
        self.features: list[Any] | None = None
        self.typer = Typer(options, model is not None, exact or model is not None)
        self.labels = LabelReader(options.positive)
        self._selective = selective
        self.roles = [options.label, *options.drop, *reserved]
        self._as_text = [options.time, *options.categories]
        self._first_was_array = False
        self._names: dict[Any, None] = {}
        if model is not None:
            schema = model.schema(pd.DataFrame(columns=model.features or range(model.n_features or 0)))
            self._as_text += [name for name, kind in schema.types.items() if kind != "number"]
            self.labels.numeric = model.kind == "regressor" and options.positive is None
            if model.kind == "classifier":
                self.labels.teach(model.outputs, schema.classes, model.position)

    def open(self, source: Any, what: str, as_text: Collection[Any] = ()) -> Cells:
        """The cells of a table, which `read` takes in its place. `what` is what messages call one in memory."""
        return cells_of(source, self.options, what, [*as_text, *self._as_text, *self.typer.dtypes])

    def read(self, source: Any, what: str, y: Any = None, clock: Clock | None = None) -> Dataset:
        """A table in time order. Its labels are `y`, or else the column that the options name, if it has that."""
        cells = self.open(source, what)
        self._names |= dict.fromkeys(cells.table.columns)
        notes = list(cells.notes)
        clock = clock or self.clock(cells, notes)
        inputs, dropped = self._inputs(cells, clock.column, clock.order, notes)
        numbers, levels = self.typer.view(inputs, cells, notes)
        labels = self._label_cells(cells, y, what, notes)
        classes = None
        if labels is not None:
            labels, classes = self.labels.read(labels.take(clock.order), cells.decimal, notes)
        data = Dataset(
            cells.name,
            X=numbers,
            levels=levels,
            inputs=inputs,
            y=labels,
            classes=classes,
            time=clock.times,
            dropped=dict.fromkeys(cells.among(self.options.drop), "left out on request") | dropped,
            notes=notes,
            order=tuple(inputs),
            numeric_label=labels is not None and bool(self.labels.numeric),
            index=cells.index[clock.order],
            positions=clock.order,
            checksums=cells.checksums,
        )
        return data.take(slice(None))  # the notes have the file's row numbers, and a dataset counts from 0

    def dealt(self, source: Any, what: str, y: Any = None) -> Dataset:
        """`read`, with the rows that share a time shuffled, and with each caution given as a warning."""
        with limits.within_memory():
            data = self.read(source, what, y)
        # Without a model the clock is a column that is no longer compared. Beside one, nothing is lost by it.
        warn(note for note in data.notes if self.model is None or not note.startswith(OWN_CLOCK))
        return data.take(deal_ties(data))

    def check_names(self) -> None:
        """Once every table is read, refuse an option that names a column of none. A model checks its own categories."""
        options = self.options
        categories = () if self.model else options.categories
        for name in (options.label, *options.drop, *options.keep, *categories):
            if name is not None and not columns.has(self._names, name):
                raise unknown("column", name, self._names)

    def inputs(self, source: Any, what: str) -> pd.DataFrame:
        """The features as a model takes them, with every row in its place. Each caution is given as a warning."""
        if self.model is None and not columns.is_path(source):
            source = columns.as_pandas(source, what)
            # Typing a table of floats would take longer than growing a forest on it.
            if _FLOATS.issuperset(source.dtypes.tolist()):
                limits.check_size(what, *source.shape)
                return columns.as_frame(source, what=what)
        cells = self.open(source, what)
        notes: list[str] = [*map(Caution, cells.notes)]  # a row that is skipped has no value in the result
        inputs, _ = self._inputs(cells, None, None, notes)
        warn(notes)
        return inputs.set_axis(cells.index) if cells.has_labels else inputs.reset_index(drop=True)

    def candidates(self, cells: Cells, time: Any) -> list[int]:
        """The positions of the columns that are not the `time` and have no other role, and so may be features."""
        taken = [*cells.among([time, *self.roles]), *cells.from_index]
        return [place for place, name in enumerate(cells.table.columns) if name not in taken]

    def clock(self, cells: Cells, notes: list[str], needs_time: bool = True) -> Clock:
        """Which column of a table is its time, and the order of its rows. It may lack one unless it `needs_time`."""
        has_time = needs_time or columns.has(cells.table.columns, self.options.time)
        options = self.options if has_time else replace(self.options, time=None)
        taken = cells.among([*self.roles, *self.options.keep, *self.options.categories])
        features = cells.among(getattr(self.model, "features", None) or ())
        return read_clock(cells, options, taken, features, notes)

    def _inputs(
        self, cells: Cells, time: Any, rows: np.ndarray | None, notes: list[str]
    ) -> tuple[pd.DataFrame, dict[Any, str]]:
        """The features as a model takes them, and why any other column of a first table is none."""
        table = cells.table.iloc[:, self._homes(cells, time)]
        if rows is not None and not np.array_equal(rows, np.arange(len(table))):
            table = table.take(rows)
        if self.features is not None:
            table = table.set_axis(self.features, axis="columns")
        elif self.model is not None:
            table = table.set_axis(self.model.table(table.iloc[:0], cells.name).columns, axis="columns")
        columns.check_unique(table.columns, cells.name)

        coded = Schema({name: "category" for name in table if columns.has(self.options.categories, name)}, {})
        schema = coded if self.model is None else self.model.schema(table)
        self.typer.settle(table, cells, schema, notes)
        dropped = self._unusable(table, cells, notes) if self.model is None and self.features is None else {}
        table = table.drop(columns=list(dropped)) if dropped else table
        table = self.typer.inputs(table, cells, schema, notes)
        self.features = table.columns.tolist()
        return table if self.model is None else self.model.table(table, cells.name), dropped

    def _homes(self, cells: Cells, time: Any) -> list[int]:
        """The position of each feature among the cells. With no names to go by, it is each column without a role."""
        names = cells.table.columns
        others = self.candidates(cells, time)
        wanted = getattr(self.model, "features", None) if self.features is None else self.features
        if wanted is None:
            self._first_was_array = cells.is_array
            return sorted([*others, *self._clock_for_function(cells, time, others)])
        may_lack_names = self.model is not None or columns.unnamed(names[others])
        lacks_names = may_lack_names and columns.share_no_names(wanted, names[others])
        if self._first_was_array or cells.is_array or lacks_names:
            columns.check_width(len(wanted), len(others), cells.name)
            return others
        return columns.locate(wanted, names, cells.name)

    def _clock_for_function(self, cells: Cells, time: Any, others: list[int]) -> list[int]:
        """The position of the time column if a function asks for that, which it is otherwise not given."""
        if self.model is None or self.model.n_features is not None or time is None:
            return []
        try:
            self.model.score(cells.table.iloc[:2, others])
        except Exception as error:  # any other complaint comes again when the table is scored
            cause = error.__cause__ or error
            if isinstance(cause, KeyError | AttributeError) and repr(time) in str(cause):
                return [cells.table.columns.get_loc(time)]
        return []

    def _unusable(self, table: pd.DataFrame, cells: Cells, notes: list[str]) -> dict[Any, str]:
        """The columns that are no features where no model names them, each with the reason."""
        kept = cells.among([*self.options.keep, *self.options.categories])
        reasons = {}
        for name, kind in self.typer.kinds.items():
            is_judged = self._selective and name not in kept
            if kind in ("date", "other") and name in kept:
                self.typer.kinds[name] = "category"
            elif kind in ("date", "other") or (is_judged and holds_any_dates(table[name])):
                reasons[name] = kinds.NOT_NUMERIC
            elif is_judged and kind != "number":
                reason = kinds.why_no_feature(read_levels(table[name], (), cells.blanks))
                if reason and kind == "category" and read_numbers(table[name], cells.decimal).unread.empty:
                    self.typer.kinds[name] = "number"
                elif reason:
                    reasons[name] = reason
        if reasons and not self._selective:
            notes.append(
                Caution(f"Left out {some(map(repr, reasons))}, since dates and lists are no features.")
            )
        return reasons

    def _label_cells(self, cells: Cells, y: Any, what: str, notes: list[str]) -> pd.Series | None:
        name = self.options.label
        if y is not None:
            return cells.labels(y, "y" if what == "X" else f"{what}_y")
        if columns.has(cells.table.columns, name):
            return cells.column(name)
        if name is not None:
            notes.append(f"There is no column {name!r}, so no row has a label.")
        elif self.options.positive is not None:
            raise InputError("A positive class was given without a label column. Name one with --label.")
        return None


def read(source: Any, options: Options) -> Dataset:
    """A user's table as `xdrift.load` gives it: under names that are text, with every number a float."""
    reader = Reader(options, selective=True)
    with limits.within_memory():
        cells = reader.open(source, "your table").filled()
        cells = replace(cells, table=layout.uniquely_named(cells.table, cells.notes), from_index=())
        kept = _checked_roles(cells, options)
        data = reader.read(cells, "your table")

        # A flag, or a level such as 007 or 4G, is a number too for whoever keeps to the numeric columns.
        guessed = [name for name in data.categories if not columns.has(options.categories, name)]
        readings = {name: read_numbers(data.table[name], cells.decimal or ".") for name in guessed}
        X = data.X.assign(**{name: each.values for name, each in readings.items() if each.unread.empty})
        X = X.filter(data.order).astype(float)
        data = replace(data, X=X, inputs=None, keep=kept)
        return replace(data, calendar=calendar_columns(data.table, data.time))


def _checked_roles(cells: Cells, options: Options) -> tuple[str, ...]:
    """The columns that the user wants kept, once each that an option names is found to exist and to have one role."""
    groups = [[options.time], [options.label], options.drop, [*options.keep, *options.categories]]
    found = [{cells.column(name).name: None for name in group if name is not None} for group in groups]
    roles = [name for group in found for name in group]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(
            f"Column {twice[0]!r} is named twice among time, label, keep, drop and categories. Name it once."
        )
    return tuple(found[-1])
