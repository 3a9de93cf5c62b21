"""The notebooks' parameters: one table of their defaults, meanings and checks.

A value may arrive as itself, or as text from a command line. The notebooks and the manual repeat each default and
meaning, since papermill and readers need them there, and a test holds both to this table.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import partial
from operator import lt
from typing import Any, NamedTuple

import yaml

from xdrift import plugins
from xdrift.data.options import Options
from xdrift.datasets.catalog import PANEL, SECOND_PANEL
from xdrift.errors import MOST, InputError, checked_count, unknown
from xdrift.explain import methods
from xdrift.explain.band import MIN_RERUNS
from xdrift.publish import sources
from xdrift.studies.drift.link import EFFORTS

Check = Callable[[str, Any], Any]
"""Takes a parameter's name and value. Returns the value that is meant, or raises an `InputError`."""

AN_ENTRY = '{"source": "cards.csv", "time": "Time", "label": "Class"}'
A_LEARNER = "take a seed and return an unfitted classifier or regressor"
_LAST_DATASETS = ("transactions", "ieee-cis")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


# The checks.


def _require(condition: object, name: str, value: Any, what: str) -> None:
    if not condition:
        raise InputError(f"{name} is {value!r}. Give {what}.")


def _number(value: Any) -> Any:
    """The number that a text spells, or else the value as it is."""
    if isinstance(value, str):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(value)
    return value


def _count(least: int) -> Check:
    return lambda name, value: checked_count(name, _number(value), least, MOST.get(name, 2**31))


def _count_or_none(name: str, value: Any) -> int | None:
    return None if value in (None, "None") else _count(1)(name, value)


def _windows(name: str, value: Any) -> int | str:
    return value if isinstance(value, str) and value.isalpha() else _count(2)(name, value)


def _share(name: str, value: Any) -> float:
    share = _number(value)
    _require(isinstance(share, int | float) and 0 <= share <= 1, name, value, "a number from 0 to 1")
    return float(share)


def _flag(name: str, value: Any) -> bool:
    word = str(value).lower()
    _require(word in _TRUTH, name, value, "true or false")
    return _TRUTH[word]


def _one_of(*choices: str) -> Check:
    def check(name: str, value: Any) -> str:
        _require(value in choices, name, value, f"one of {', '.join(choices)}")
        return value

    return check


def _text(name: str, value: Any) -> str | None:
    _require(not isinstance(value, list | dict), name, value, "one value")
    return None if value in (None, "") else str(value)


def _name(name: str, value: Any) -> str:
    _require(_text(name, value), name, value, "a name or a path")
    return str(value)


def _list_of(check: Check) -> Check:
    """A list, which may be written ``1,3,5`` or ``[1, 3, 5]``."""

    def check_each(name: str, value: Any) -> list[Any]:
        if isinstance(value, str):
            words = re.sub(r"^\[(.*)\]$", r"\1", value).split(",")
            value = [word.strip().strip("'\"") for word in words if word.strip()]
        elif not isinstance(value, list | tuple):
            value = [] if value is None else [value]
        return [check(name, item) for item in value]

    return check_each


def _datasets(name: str, value: Any) -> list[Any]:
    """Text with a mapping in it is YAML, as JSON is too. Its words stay text, so ``007`` remains a name."""
    if isinstance(value, str) and re.search(r"\{.*:", value, re.DOTALL):
        try:
            value = yaml.load(value if value.lstrip()[0] == "[" else f"[{value}]", yaml.BaseLoader)
        except yaml.YAMLError:
            raise InputError(f"{name} is {value!r}. Write a list such as [flights, {AN_ENTRY}].") from None
    entries = _list_of(_entry)(name, value)
    for entry in entries:
        if entries.count(entry) > 1:
            raise InputError(f"{name} has {entry!r} twice. Give it once.")
    _require(entries, name, value, "at least one table")
    return entries


def _entry(name: str, entry: Any) -> Any:
    """A name, a path, or a mapping of ``source`` and any of the options of `xdrift.load`."""
    if not isinstance(entry, Mapping):
        return _name(f"An entry of {name}", entry)
    for option in entry:
        if option not in LOAD_OPTIONS:
            raise InputError(f"In {name}: {unknown('option', option, LOAD_OPTIONS)}")
    _require("source" in entry, f"An entry of {name}", entry, f"it a source, as in {AN_ENTRY}")
    return {
        option: PARAMETERS[LOAD_OPTIONS[option]].check(f"In {name}, {option}", value)
        for option, value in entry.items()
    }


# What saves effort, where that is not simply a smaller number.


def _in_sum(value: list[int], default: list[int]) -> bool:
    return sum(value) < sum(default)


def _unless_zero(value: int, default: int) -> bool:
    """For a count whose 0 has a meaning of its own."""
    return 0 < value < (default or math.inf)


def _part_of_the_panel(value: list[Any], default: list[str]) -> bool:
    """A run on other tables is no part of the book's, but a study of its own."""
    return all(entry in default for entry in value) and not {*PANEL} <= {*value}


class Parameter(NamedTuple):
    """A row of the table. `is_less` takes a value and the default, and says whether that value saves effort."""

    default: Any
    meaning: str
    check: Check = _count(1)
    is_less: Callable[[Any, Any], object] | None = None


_effort = partial(Parameter, is_less=lt)
"""One that saves effort at any value below its default."""

READER_OPTIONS = {option.metadata["parameter"] or option.name: option for option in fields(Options)}
"""The parameters that say how to read a user's table, each with its field in `Options`."""
LOAD_OPTIONS = {
    "source": "dataset",
    **{option.name: name for name, option in READER_OPTIONS.items()},
    "n_rows": "n_rows",
    "seed": "seed",
}
"""The parameter behind each argument of `xdrift.load`."""

PARAMETERS = {
    # The tables
    "dataset": Parameter("flights", "a built-in name, or the path of a table", _name),
    **{
        name: Parameter([], option.metadata["meaning"], _list_of(_text))
        if option.default == ()
        else Parameter(None, option.metadata["meaning"], _text)
        for name, option in READER_OPTIONS.items()
    },
    "datasets": Parameter(
        [*PANEL, *_LAST_DATASETS],
        "names, paths, or mappings of a source and its options",
        _datasets,
        _part_of_the_panel,
    ),
    "n_rows": Parameter(50_000, "the size of a simulated table", _count(1000)),
    "train_share": Parameter(0.6, "the share of rows in the training period", _share),
    "n_windows": Parameter(4, "a number, or a calendar period such as month", _windows),
    # Detectors and explanations
    "detector": Parameter(methods.ISOLATION_FOREST, "a built-in name, or FILE.py:FUNCTION", _name),
    "explainer": Parameter(methods.AUTO, "the detector's own, a name, or FILE.py:FUNCTION", _name),
    "n_trees": _effort(300, "in each forest"),
    "n_seeds": _effort(20, "sets of detectors that a result is the mean of", _count(2)),
    "forests": Parameter("seeds", "or paper, for paper A's one set", _one_of("seeds", "paper")),
    "k": Parameter(None, "features that an explanation names: 5, or half if that is fewer", _count_or_none),
    "ks": Parameter([1, 3, 5, 10, 20], "the values of k on the response curve", _list_of(_count(1))),
    "sample_rows": Parameter(0, "rows to explain in each window; 0 is all", _count(0), _unless_zero),
    "random_draws": Parameter(1, "for each row, in the random control"),
    "window_counts": Parameter(
        [3, 4, 8, 12], "other numbers of windows, to try a verdict on", _list_of(_count(2)), _in_sum
    ),
    "test_effort": Parameter(
        "default",
        "of paper A's two tests: quick, default or paper",
        _one_of(*EFFORTS),
        lambda value, _: value == "quick",
    ),
    # Stability
    "model": Parameter("xgboost", "or random-forest, linear or FILE.py:FUNCTION", _name),
    "stability_windows": Parameter(10, "for a dataset without a schedule of its own", _count(2)),
    "thin_rows": Parameter(True, "use only evenly spaced rows of a large table", _flag),
    "positive_shots": Parameter([], "kinds of shot; none means all but the negatives", _list_of(_text)),
    "negative_shots": Parameter(["noise"], "none means all but the positives", _list_of(_text)),
    "prior_shots": Parameter(4, "of each kind, in the prior set"),
    "shot_windows": Parameter(10, "windows of whole shots", _count(2)),
    "shot_order": Parameter("file", "or shuffled", _one_of("file", "shuffled")),
    "decay": Parameter(0.7, "the share of the old trend that each step keeps", _share),
    "history": Parameter(3, "windows pooled as the recent past"),
    "n_rounds": _effort(100, "XGBoost's boosting rounds"),
    "sliding": Parameter(0, "learn from only this many recent labelled rows; 0 is all", _count(0)),
    "n_reruns": _effort(39, "for the no-drift band", _count(MIN_RERUNS)),
    # Controls, scenarios and many datasets
    "n_shuffles": _effort(39, "shuffled histories of a forest"),
    "tree_counts": Parameter([100, 300, 1200], "the sizes of forest to try", _list_of(_count(1)), _in_sum),
    "control_rows": _effort(500, "rows a window for the slow explainers", _count(20)),
    "n_runs": _effort(6, "tables for each scenario"),
    "scenario_rows": _effort(6000, "rows in each of those tables", _count(1000)),
    "drift_size": Parameter(1.0, "of the planted drift, from 0 to 1", _share),
    "slow_tests": _effort(True, "run paper A's two concept tests too", _flag),
    "n_origins": _effort(6, "end dates at which each table is tested", _count(2)),
    "planned_runs": Parameter(10, "runs of the crossed experiment on each table", _count(0), _unless_zero),
    "boosted_rows": _effort(10_000, "the most rows that a boosted model is fitted on", _count(100)),
    "boosted_samples": _effort(4, "draws of those rows that a result is the mean of"),
    "boosted_shuffles": _effort(19, "shuffled histories of a boosted model"),
    # The run
    "seed": Parameter(42, "of every forest, sample and simulation", _count(0)),
    "strict": Parameter(False, "fail if a dataset is missing", _flag),
    "export_dir": Parameter(None, "a folder for the figures and tables", _text),
}
OWN_DATASET = {"07_stability": "bipolar"}
"""The chapters whose `dataset` has another default."""
MORE_DATASETS = {"11_replication": ("cards",), "14_when": SECOND_PANEL}
"""The chapters whose `datasets` has more tables by default."""
ONE_TABLE = {"dataset", *READER_OPTIONS}
METHODS: dict[str, Callable[[str], plugins.Plugin | None]] = {
    "detector": lambda value: methods.detector(value).plugin,
    "explainer": lambda value: methods.explainer(value).plugin,
    "model": lambda value: plugins.load(value, A_LEARNER) if plugins.is_plugin(value) else None,
}
"""The parameters that may name a function in the user's own file. Each checks its value, and gives any plug-in."""


def checked(values: Mapping[str, Any]) -> dict[str, Any]:
    """What the values stand for. A misspelt name gets a suggestion."""
    for name in values:
        if name not in PARAMETERS:
            raise unknown("parameter", name, PARAMETERS)
    return {name: PARAMETERS[name].check(name, value) for name, value in values.items()}


def defaults(chapter: str) -> dict[str, Any]:
    """Every parameter's default in a chapter."""
    usual = {name: parameter.default for name, parameter in PARAMETERS.items()}
    return usual | {
        "dataset": OWN_DATASET.get(chapter, usual["dataset"]),
        "datasets": [*PANEL, *MORE_DATASETS.get(chapter, ()), *_LAST_DATASETS],
    }


def saving_effort(values: Mapping[str, Any]) -> list[str]:
    """The parameters whose values ask for less work than their defaults."""
    return [
        name
        for name, (default, _, _, is_less) in PARAMETERS.items()
        if is_less and name in values and is_less(values[name], default)
    ]


def refuse_unused(chapter: str, given: Mapping[str, Any], taken: Collection[str]) -> None:
    """Refuse a table or a method that is not `taken`, since the results would pass for its own.

    A profile may be given to any chapter, and so may a default that names no table.
    """
    profiles = [sources.profile(name) for name in sources.profiles()]
    for name in sorted({*ONE_TABLE, "datasets", *METHODS}.intersection(given).difference(taken)):
        harmless = [profile[name] for profile in profiles if name in profile]
        if name not in ("dataset", "datasets"):
            harmless.append(PARAMETERS[name].default)
        if given[name] in harmless:
            continue
        if name in METHODS:
            remedy = "Its methods are fixed. Leave that out, or choose a chapter that has the parameter."
        elif "datasets" in taken:
            remedy = f"Give each table as an entry of datasets, with its own options, as in [{AN_ENTRY}]."
        elif "dataset" in taken:
            remedy = "It studies one table. Give that as dataset."
        else:
            remedy = "It has data of its own. Leave that out, or choose another chapter."
        raise InputError(f"{chapter} would not use {name}, which is {given[name]!r}. {remedy}")


def plugin_checksums(values: Mapping[str, Any]) -> dict[str, list[str]]:
    """For each ``FILE.py:FUNCTION``, the SHA-256 of its file and then of the user's files that it imports."""
    loaded = {value: METHODS[name](value) for name, value in values.items() if name in METHODS}
    return {value: [plugin.checksum, *plugin.neighbours] for value, plugin in loaded.items() if plugin}


def written_in(notebook: Any, values: Mapping[str, Any]) -> Any:
    """`notebook` with `values` as the defaults in its parameters cell, and papermill's extra cell gone."""
    lines = [sources.PARAMETERS_HEADING]
    for name, default in sources.declared(notebook).items():
        meaning = f"  # {PARAMETERS[name].meaning}" if name in PARAMETERS else ""
        lines.append(f"{name} = {values.get(name, default)!r}{meaning}")
    for cell in notebook.cells:
        if sources.PARAMETERS in sources.tags(cell):
            cell.source = "\n".join(lines)
    return sources.without(notebook, [sources.INJECTED])


def table_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the reader's options that were given, among parameters or flags, as keywords of `xdrift.load`."""
    return {option.name: values[name] for name, option in READER_OPTIONS.items() if values.get(name)}
