"""The notebooks' parameters: one table of their defaults and checks. The manual's page on them has their meanings.

A value may arrive as itself, or as text from a command line. The notebooks and the manual repeat each default,
since papermill and readers need it there, and a test holds both to this table.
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
from xdrift.errors import InputError, checked_count, unknown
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
    return lambda name, value: checked_count(name, _number(value), least)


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
    "dataset": Parameter("flights", _name),
    **{
        name: Parameter([], _list_of(_text)) if option.default == () else Parameter(None, _text)
        for name, option in READER_OPTIONS.items()
    },
    "datasets": Parameter([*PANEL, *_LAST_DATASETS], _datasets, _part_of_the_panel),
    "n_rows": Parameter(50_000, _count(1000)),
    "train_share": Parameter(0.6, _share),
    "n_windows": Parameter(4, _windows),
    # Detectors and explanations
    "detector": Parameter(methods.ISOLATION_FOREST, _name),
    "explainer": Parameter(methods.AUTO, _name),
    "n_trees": _effort(300),
    "n_seeds": _effort(20, _count(2)),
    "forests": Parameter("seeds", _one_of("seeds", "paper")),
    "k": Parameter(None, _count_or_none),
    "ks": Parameter([1, 3, 5, 10, 20], _list_of(_count(1))),
    "sample_rows": Parameter(0, _count(0), _unless_zero),
    "random_draws": Parameter(1),
    "window_counts": Parameter([3, 4, 8, 12], _list_of(_count(2)), _in_sum),
    "test_effort": Parameter("default", _one_of(*EFFORTS), lambda value, _: value == "quick"),
    # Stability
    "model": Parameter("xgboost", _name),
    "stability_windows": Parameter(10, _count(2)),
    "thin_rows": Parameter(True, _flag),
    "positive_shots": Parameter([], _list_of(_text)),
    "negative_shots": Parameter(["noise"], _list_of(_text)),
    "prior_shots": Parameter(4),
    "shot_windows": Parameter(10, _count(2)),
    "shot_order": Parameter("file", _one_of("file", "shuffled")),
    "decay": Parameter(0.7, _share),
    "history": Parameter(3),
    "n_rounds": _effort(100),
    "sliding": Parameter(0, _count(0)),
    "n_reruns": _effort(39, _count(MIN_RERUNS)),
    # Controls, scenarios and many datasets
    "n_shuffles": _effort(39),
    "tree_counts": Parameter([100, 300, 1200], _list_of(_count(1)), _in_sum),
    "control_rows": _effort(500, _count(20)),
    "n_runs": _effort(6),
    "scenario_rows": _effort(6000, _count(1000)),
    "drift_size": Parameter(1.0, _share),
    "slow_tests": _effort(True, _flag),
    "n_origins": _effort(6, _count(2)),
    "planned_runs": Parameter(10, _count(0), _unless_zero),
    "boosted_rows": _effort(10_000, _count(100)),
    "boosted_samples": _effort(4),
    "boosted_shuffles": _effort(19),
    # The run
    "seed": Parameter(42, _count(0)),
    "strict": Parameter(False, _flag),
    "export_dir": Parameter(None, _text),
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
        for name, (default, _, is_less) in PARAMETERS.items()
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


def table_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the reader's options that were given, among parameters or flags, as keywords of `xdrift.load`."""
    return {option.name: values[name] for name, option in READER_OPTIONS.items() if values.get(name)}
