"""The tables that a page's parameters name: reading each into periods, and saying how it was read."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from xdrift import text
from xdrift.data.cells import Caution
from xdrift.data.periods import Periods
from xdrift.datasets import catalog
from xdrift.errors import InputError
from xdrift.publish import parameters
from xdrift.studies.data import prepare

Entry = dict[str, Any]
"""A table's ``source``, and any options of `xdrift.load`."""
Labels = bool | Literal["any"]
"""What a chapter needs: no label, two classes (True), or either two classes or a number ("any")."""

_SHARED = {"n_rows": "n_rows", "seed": "seed", "train_share": "train", "n_windows": "windows"}
"""The parameters that apply to all of a page's tables, with their names in `load` and `split`."""


def own_entry(values: Mapping[str, Any]) -> Entry:
    """The table that ``dataset`` and its options describe."""
    return {"source": values["dataset"], **parameters.table_options(values)}


def entries(values: Mapping[str, Any]) -> dict[str, Entry]:
    """The tables in ``datasets``, each under its file's name. Namesakes get their folders, and then a number."""
    listed = [each if isinstance(each, dict) else {"source": each} for each in values.get("datasets", [])]
    paths = [Path(os.path.abspath(each["source"])) for each in listed]
    file_names = [path.name for path in paths]
    names = [
        path.name if file_names.count(path.name) == paths.count(path) else f"{path.parent.name}/{path.name}"
        for path in paths
    ]
    return {
        name if names.count(name) == 1 else f"{name} ({number})": entry
        for number, (name, entry) in enumerate(zip(names, listed), 1)
    }


def periods_of(entry: Entry, values: Mapping[str, Any], cut: Callable[..., Periods] = prepare) -> Periods:
    """An entry's table, cut as a page's parameters say. By default a copy is kept in the cache."""
    shared = {option: values[name] for name, option in _SHARED.items() if name in values}
    periods = cut(**shared | entry)
    if len(periods.windows) < 2:
        raise InputError(
            "There is only one window after the training period. Choose a shorter calendar period."
        )
    return periods


def one_of_several(name: str, entry: Entry, values: Mapping[str, Any]) -> Periods:
    """The same, with the table's name in any message."""
    try:
        return periods_of(entry, values)
    except InputError as error:
        raise InputError(f"In datasets, {name}: {error}") from None


def unmet_need(periods: Periods, needs_labels: Labels) -> str | None:
    """Why the table's label will not do for a chapter, if it will not."""
    if not needs_labels:
        return None
    need = "It needs a label" if needs_labels == "any" else "It needs a label of two classes"
    if periods.data.y is None:
        return f"{need}, and none was named. Name that column as the table's label."
    if periods.numeric_label and needs_labels != "any":
        return f"{need}, and this table's label is a number."
    if not (periods.numeric_label or periods.has_labels):
        return f"{need}, and this table's label takes only one value."
    if not len(periods.train.labelled()):
        return f"{need}, and no row of the training period has one."
    return None


def title(periods: Periods) -> str:
    """A built-in table's name in Markdown, with its label if that is not the usual one of two classes."""
    data = periods.data
    if data.y is None or not periods.numeric_label:
        return text.name(data.title)
    return f"{text.name(data.title)} (with the number {text.name(data.y.name)} as its label)"


def account(source: str, periods: Periods) -> str:
    """A table's size in Markdown. For a user's, also its order, its label, what was left out and any caution."""
    data = periods.data
    size = f"{text.name(data.name)}, {len(periods.rows):,} rows and {text.counted(len(periods.features), 'feature')}"
    if periods.categories:
        size += f", {len(periods.categories):,} of them categorical"
    if catalog.is_built_in(source):
        return f"{size}."
    order = "the table's own order" if data.time is None else f"order of {text.name(data.time.name)}"
    kind = "a number to predict" if periods.numeric_label else "with two classes"
    label = "No label was named." if data.y is None else f"The label is {text.name(data.y.name)}, {kind}."
    sentences = [f"{size}, in {order}.", label]
    for reason in dict.fromkeys(periods.dropped.values()):
        columns = [name for name, own in periods.dropped.items() if own == reason]
        cause = reason.partition(";")[0]  # what follows is a remedy for the command line
        sentences.append(f"Not used: {text.names(columns, 8)} ({text.plain(cause)}).")
    sentences += [text.plain(note) for note in periods.notes if isinstance(note, Caution)]
    return " ".join(sentences)
