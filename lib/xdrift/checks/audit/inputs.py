"""The audit's tables: what the reader makes of them, with the scores, SHAP values and segments that they log."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xdrift import columns
from xdrift.checks.audit import rules
from xdrift.checks.audit.changes import single_precision
from xdrift.checks.audit.windows import sampled
from xdrift.checks.retraining.rows import hashes
from xdrift.data import screening
from xdrift.data.calendar import calendar_columns
from xdrift.data.cells import Caution, as_numbers, read_levels
from xdrift.data.clock import Clock
from xdrift.data.dataset import Dataset
from xdrift.data.kinds import SAMPLE_ROWS, in_one_precision, without_huge
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.data.sources import Cells
from xdrift.data.times import local_clock
from xdrift.data.windows import deal_ties
from xdrift.errors import InputError, some, unknown
from xdrift.models import adapt, wrap
from xdrift.stats.samples import evenly

MAX_SEGMENT_LEVELS = 1000


@dataclass(eq=False)
class Source:
    """One table of an audit. All but `given` are in time order, with rows that share a time shuffled.

    Attributes
    ----------
    given : Cells
    clock : Clock
    data : Dataset
        Its name, classes and notes.
    time : Series or None
    labels : array
        Floats, with NaN for a gap.
    table : DataFrame
        The features as the model gets them.
    view : DataFrame
        The features for statistics: floats with NaN for what is not finite, and pandas categories.
    logged, shap : array and DataFrame, or None
        The scores and SHAP values that were logged.
    segments : DataFrame
        Categories whose levels are text.
    typical : array
        The positions of the rows that stand for the table.
    """

    given: Cells
    clock: Clock
    data: Dataset
    time: pd.Series | None
    labels: np.ndarray
    table: pd.DataFrame
    view: pd.DataFrame
    logged: np.ndarray | None
    shap: pd.DataFrame | None
    segments: pd.DataFrame
    typical: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def positions(self) -> np.ndarray:
        """Where each row stood in the table as it was given."""
        return self.clock.order

    @property
    def index(self) -> pd.Index:
        """What the owner calls the rows, in the owner's order: a table's index, or a file's row numbers."""
        return self.given.index.rename("row") if self.given.checksums else self.given.index

    @property
    def taught(self) -> np.ndarray:
        """The labels as the model was taught them."""
        return self.labels if self.data.classes is None else self.data.classes.infer_objects().to_numpy()

    def keys(self, with_time: bool = True) -> np.ndarray:
        """A hash of each row's features, which is the same from any kind of file; and of its time and logged score."""
        keys = np.zeros(len(self), np.uint64)
        for _, column in self.view.items():
            is_level = columns.is_category(column)
            keys = keys * 1_000_003 + hashes(column if is_level else pd.Series(single_precision(column)))
        for part in (self.time, self.logged):
            if with_time and part is not None:
                keys = keys * 1_000_003 + hashes(pd.Series(part))
        return keys

    def notes(self, are_cautions: bool) -> list[str]:
        """How the table was read: what the printed result must say of that, or the rest."""
        notes = self.data.notes
        return [f"In {self.data.name}: {note}" for note in notes if isinstance(note, Caution) == are_cautions]

    @property
    def checksum(self) -> str:
        """SHA-256 of a file's bytes, or of several files' checksums, or of the names and values in memory."""
        of_files = list(self.given.checksums.values())
        if len(of_files) == 1:
            return of_files[0]
        digest = hashlib.sha256(("".join(of_files) or repr(list(self.table))).encode())
        for part in () if of_files else (self.table, self.time, self.data.y, pd.Series(self.logged)):
            if part is not None and part.size:
                # Stored audits hold these checksums, and `categorize` would change those of text with gaps.
                of_rows = pd.util.hash_pandas_object(part, index=False, categorize=False)
                digest.update(of_rows.to_numpy().tobytes())
        return digest.hexdigest()


class Inputs:
    """Reads every table of one audit alike, starting with `reference`, which settles what the model leaves open.

    `model` is None for a log of scores. `score` names their column, and the logged SHAP values of a feature are
    in the column `shap_prefix` + feature.
    """

    def __init__(
        self,
        model: Any,
        reference: Any,
        options: Options,
        identifier: Any = None,
        score: Any = None,
        shap_prefix: str | None = None,
        segments: Sequence[Any] = (),
    ) -> None:
        self.options = options
        self.score = score
        self._shap_prefix = shap_prefix
        self._segments = segments
        self._identifier = identifier
        self._model = None if model is None else adapt(wrap(model), categories=options.categories)
        with_segments = replace(options, categories=(*options.categories, *segments))
        self.reader = Reader(with_segments, self._model, exact=True, reserved=[identifier, score])
        self.reference = self.read(reference, "reference")
        self.features = self.reference.view.columns.tolist()
        if self.features and not self.reference.view.notna().any(axis=None):
            raise InputError(f"Every feature of {self.reference.data.name} is empty. Export the table again.")
        if model is not None and not self.features:
            raise InputError(
                f"{self.reference.data.name} has no column but its time and label. Add the model's features."
            )

    @cached_property
    def model(self) -> Any:
        """The model, explaining the class that the labels count as 1. Any table's labels may settle which that is."""
        if self._model is None:
            return None
        is_classifier = self._model.kind == "classifier"
        output = self._model.outputs[self.reader.labels.position] if is_classifier else None
        return adapt(self._model, output).with_output().anchored(self.reference.table)

    def of_kind(self, kind: str) -> list[Any]:
        """The features that are a ``"date"``, or the free ``"text"`` of a model. The view has days, and lengths."""
        return [name for name in self.reference.data.X if self.reader.typer.kinds.get(name) == kind]

    def read(self, source: Any, what: str) -> Source:
        """A path, a table, or another model's `Source`, whose rows then keep their order. Its label may be absent.

        `what` is "reference", "current", or a name for training rows, which need no time and nothing that is logged.
        """
        reader = self.reader
        notes: list[str] = []
        if isinstance(source, Source):
            cells, clock = source.given, source.clock
        else:
            cells = reader.open(source, f"the {what} table", [self._identifier]).filled()
            clock = reader.clock(cells, notes, needs_time=what == "current")
        if reader.features is None:
            self._choose_features(cells, clock)
        data: Any = reader.read(cells, what, clock=clock)
        is_compared = what in ("reference", "current")
        needs_log = what == "current" or (is_compared and self._model is None)
        scores = None
        if self.score is not None and (needs_log or columns.has(cells.table, self.score)):
            scores = _logged(cells, f"column of scores in {cells.name} named", self.score, notes).to_numpy()
        if not isinstance(source, Source):
            data = data.take(deal_ties(data, scores=None if scores is None else scores[clock.order]))
        order = data.positions
        shap = self._shap(cells, needs_log, notes)
        segments = pd.DataFrame(self._segment_levels(cells) if is_compared else {}, cells.table.index)
        is_single = (data.X.dtypes == np.float32).all()
        view = (data if is_single else replace(data, X=data.X.astype(float))).table
        return Source(
            given=cells,
            clock=clock._replace(order=order),
            data=replace(data, notes=[*cells.notes, *notes, *data.notes[len(cells.notes) :]]),
            time=data.time,
            labels=np.full(len(order), np.nan) if data.y is None else data.y.to_numpy(float),
            table=view if self._model is None else data.inputs,
            view=view,
            logged=None if scores is None else scores[order],
            shap=None if shap is None else shap.take(order),
            segments=segments.take(order),
            typical=sampled(np.arange(len(order))),
        )

    def compared(self, source: Any) -> Source:
        """The current table. From now on the reference's view has the same precision."""
        reference = self.reference
        current = self.read(source, "current")
        reference.view, current.view = in_one_precision([reference.view, current.view])
        if len(reference) < rules.FEWEST_ROWS:
            raise InputError(
                f"{reference.data.name} has {len(reference)} rows, which is too few. Give at least {rules.FEWEST_ROWS}."
            )
        if self.options.label is not None and reference.data.y is None and current.data.y is None:
            raise unknown("column", self.options.label, reference.given.table.columns)
        return current

    def calendar(self, current: Source) -> set[Any]:
        """The features that are dates or only restate the clock, over both tables; none, if that is all there are."""
        samples = [(each, evenly(np.arange(len(each)), SAMPLE_ROWS)) for each in (self.reference, current)]
        view = pd.concat([each.view.iloc[rows] for each, rows in samples], ignore_index=True)
        times = [local_clock(each.time).iloc[rows] for each, rows in samples if each.time is not None]
        time = pd.concat(times, ignore_index=True) if len(times) == 2 else None
        restating = {*calendar_columns(view, time), *self.of_kind("date")}
        return restating if len(restating) < len(self.features) else set()

    def _choose_features(self, cells: Cells, clock: Clock) -> None:
        """Tell the reader what it cannot know: which columns hold SHAP values, and which are a log's features."""
        reader = self.reader
        prefix = self._shap_prefix
        reader.roles += [name for name in cells.table if prefix and str(name).startswith(prefix)]
        if self._model is not None:
            n_others = len(reader.candidates(cells, clock.column))
            reader.roles += self._segments if self._model.n_features not in (None, n_others) else []
        elif prefix:
            reader.features = [name for name in cells.table if f"{prefix}{name}" in cells.table]
        else:
            first_rows = clock._replace(order=clock.order[:SAMPLE_ROWS])
            unlabelled = replace(reader.options, label=None, positive=None)
            head = Reader(unlabelled, selective=True, reserved=reader.roles).read(cells, "", clock=first_rows)
            identifiers = [
                name
                for name, values in head.X.items()
                if screening.identifier_sign(str(name), values.dropna().to_numpy(float), len(cells.table))
                and not columns.has(self.options.keep, name)
            ]
            reader.features = [name for name in head.columns if name not in identifiers]

    def _shap(self, cells: Cells, is_needed: bool, notes: list[str]) -> pd.DataFrame | None:
        prefix = self._shap_prefix
        if not prefix:
            return None
        features = self.reader.features or []
        places = columns.places([f"{prefix}{name}" for name in features], cells.table.columns)
        twins = {
            name: cells.table.columns[place] for name, place in zip(features, places) if place is not None
        }
        if not twins and not is_needed:
            return None
        if not twins or (self._model is None and len(twins) < len(features)):
            raise InputError(
                f"{cells.name} lacks SHAP values: each feature needs its own column and one named "
                f"{prefix}FEATURE. Add them, or correct the prefix."
            )
        if orphans := [
            name for name in cells.table if str(name).startswith(prefix) and name not in twins.values()
        ]:
            notes.append(
                Caution(
                    f"The SHAP values in {some(map(repr, orphans))} belong to no feature, and were left out."
                )
            )
        return pd.DataFrame({name: _logged(cells, "column", twin, notes) for name, twin in twins.items()})

    def _segment_levels(self, cells: Cells) -> dict[Any, pd.Series]:
        segments = {}
        for name in self._segments:
            column = cells.column(name, f"column of segments in {cells.name} named")
            levels = read_levels(column.astype(object))
            if len(levels.cat.categories) > MAX_SEGMENT_LEVELS:
                raise InputError(
                    f"The segment {column.name!r} has {len(levels.cat.categories):,} levels in {cells.name}; the "
                    f"limit is {MAX_SEGMENT_LEVELS:,}. Group them into fewer, or name another column."
                )
            segments[column.name] = levels.cat.rename_categories(str)
        return segments


def _logged(cells: Cells, role: str, name: Any, notes: list[str]) -> pd.Series:
    """A column of numbers that the model gave, in the owner's order."""
    values = as_numbers(cells.column(name, role), cells.name, cells.decimal, notes)
    return without_huge(values.to_frame(), []).iloc[:, 0]
