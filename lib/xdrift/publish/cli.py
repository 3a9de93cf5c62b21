"""The ``xdrift`` command. Help and usage errors come at once, since a command imports its work only when it runs.

An option that was not given is absent from a command's `options`. Each has the name of the keyword or the notebook
parameter that it sets.
"""

import argparse
import atexit
import gc
import io
import json
import os
import sys
import tomllib
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

from xdrift.data.options import Options
from xdrift.errors import InputError, some, unknown
from xdrift.text import counted


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Anything that the user can put right is one message and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a column's name
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # most objects are the libraries' own, and live to the end
    atexit.register(gc.freeze)
    # Arrow and NumPy then reuse what the other frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    try:
        options = vars(parser().parse_args(arguments))
        return options.pop("run")(**options) or 0
    except (InputError, OSError) as error:
        print(f"xdrift: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("xdrift: interrupted.", file=sys.stderr)
        return 130


def parser() -> ArgumentParser:
    """The commands and their options."""
    top = ArgumentParser(prog="xdrift", description="Do a model's explanations survive data drift?")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command_for(run: Callable[..., Any]) -> ArgumentParser:
        command = commands.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, argument_default=argparse.SUPPRESS
        )
        command.set_defaults(run=run)
        return command

    command = command_for(audit)
    command.set_defaults(refuse=command.error)
    _audit_arguments(command)

    command = command_for(build)
    add = _adder(command)
    add("--data", "NAME|FILE", "a built-in dataset (default: flights), or yours", dest="dataset")
    add("--profile", "NAME", "quick, or paper for paper A's own settings")
    add("-p", ("NAME", "VALUE"), "set a parameter", nargs=2, action="append", default=[])
    add("--only", "NAME", "run only this chapter; repeatable", action="append")
    add("--out", "DIR", "where to write (default: _build)", default="_build")
    add("--jobs", "N", "how many cores to use (default: all)")
    add("--scheduler", "ADDRESS", "run the studies on a Dask cluster")
    add("--strict", None, "fail if a dataset is missing")
    add("--student", None, "leave out the solutions and the instructor's page")
    _table_arguments(command, as_parameters=True)

    command = command_for(inspect)
    add = _adder(command)
    add("dataset", "NAME|FILE")
    add("--json", None, "print JSON", dest="as_json")
    _table_arguments(command, as_parameters=True)

    add = _adder(command_for(notebooks))
    add("folder", "DIR")
    add("--lesson", "N", "write only this lesson's short lab")
    add("--solutions", None, "keep the solutions")

    add = _adder(command_for(assignment))
    add("seeds", "SEED", "one for each student", nargs="+")
    add("--secret", "PHRASE", "a phrase without which the key cannot be worked out", default="")
    add("--out", "DIR", "the folder of the tables (default: here)", default=".")
    add("--key", None, "print the answer key, and write nothing")

    return top


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _windows(text: str) -> int | str:
    return int(text) if text.lstrip("-").isdecimal() else text


_TYPES = {"FILE": _path, "DIR": _path, "X": float, "N": int, "K": int, "SEED": int, "N|PERIOD": _windows}
"""What a value is, by its name in the help. Any other is text."""


def _adder(group: Any) -> Callable[..., None]:
    """Adds an option from its flag, its value's name and its meaning. One without a value is a switch."""

    def add(flag: str, value: str | None, meaning: str | None = None, **more: Any) -> None:
        kind = {"metavar": value, "type": _TYPES.get(value)} if value else {"action": "store_true"}
        group.add_argument(flag, help=meaning, **kind | more)

    return add


def _table_arguments(command: ArgumentParser, *, as_parameters: bool) -> None:
    """The options of `xdrift.load`: as the book's parameters with their split, or else as the audit's keywords."""
    add = _adder(command.add_argument_group("describing a table"))
    for option in fields(Options):
        if as_parameters or option.name != "keep":
            repeatable = option.default == ()
            add(
                f"--{option.name.replace('_', '-')}",
                option.metadata["metavar"],
                option.metadata["meaning"].replace("%", "%%") + "; repeatable" * repeatable,
                dest=option.metadata["parameter"] if as_parameters else None,
                action="append" if repeatable else "store",
            )
    if as_parameters:
        add("--windows", "N|PERIOD", "a number (default: 4), or a period: month", dest="n_windows")
        add("--train", "SHARE", "the share of rows for training (default: 0.6)", dest="train_share")


SEASONS = ("auto", "year", "week", "day", "none")
THRESHOLDS = {
    "auc_loss": "loss of ROC-AUC, or of accuracy (default: 0.02)",
    "error_rise": "relative rise in mean absolute error (default: 0.1)",
    "shift": "explanation shift (default: 0.1)",
    "score_shift": "shift of the scores, in standard deviations (default: 0.25)",
    "unfamiliar": "rise in the share of unfamiliar rows (default: 0.05)",
    "level": "the largest significant p-value (default: 0.0025)",
}
"""The audit has both, but help must not wait for its import. A test holds these to its own."""


def _audit_arguments(command: ArgumentParser) -> None:
    add = _adder(command)
    add("--config", "FILE", "a TOML file with any of these options; a flag overrides it")
    add("--model", "FILE", "saved by XGBoost, LightGBM, CatBoost or skops")
    add("--allow-pickle", None, "open a pickle or joblib file, which can run code")
    add("--reference", "FILE", "rows from a time when all was well; files or a folder", nargs="+")
    add("--current", "FILE", "the rows since", nargs="+")
    add("--reference-is-training", None, "the model is known to have learnt from the reference")
    add("--baseline", "X", "the approved ROC-AUC or mean absolute error")
    add("--accepted", "FILE", "a CSV file of known changes: finding, column, segment, size, until, why")
    add("--windows", "N|PERIOD", "a number (default: up to 4), or a period")
    add("--season", "|".join(SEASONS), "the cycle to allow for (default: any that shows)", choices=SEASONS)
    add("--score", "COL", "logged scores; with them, --model may be left out")
    add("--shap-prefix", "TEXT", "logged SHAP values are in the columns TEXT + feature")
    add("--cutoff", "X", "a decision is a score of X or more")
    add("--segments", "COL", "compare each level", action="extend", nargs="+")
    add("--features", "FILE", "a CSV file with the columns feature, name, group and calendar")
    add("--explainer", "FILE.py:FUNCTION", "takes the model and rows, and returns importance")
    add("--reasons", "K", "reasons a row (default: 5, or half the features)", dest="k")
    add("--seed", "N", "for the permutations (default: 0)")

    add = _adder(command.add_argument_group("a new model"))
    add("--new-model", "FILE", "a retrained model, to compare with the old one")
    add("--new-train", "FILE", "what the new model was trained on", nargs="+")
    add(
        "--old-train",
        "FILE",
        "what the model was trained on (default: the reference)",
        nargs="+",
        dest="train",
    )
    add("--shuffles", "N", "shuffled histories (default: 39)", dest="n_shuffles")

    add = _adder(command.add_argument_group("what is written"))
    add("--out", "DIR", "where to write (default: audit)")
    add("--title", "TEXT", "the page's heading")
    add("--id", "COL", "a column to copy into rows.csv", dest="identifier")
    add("--show-rows", "N", "put this many flagged rows on the page")
    add("--quiet", None, "show no progress", action="store_false", dest="progress")

    _table_arguments(command, as_parameters=False)
    add = _adder(command.add_argument_group("thresholds for act"))
    for name, meaning in THRESHOLDS.items():
        add(f"--{name.replace('_', '-')}", "X", meaning)


def audit(refuse: Callable[[str], None], config: Path | None = None, **options: Any) -> int:
    """Check a deployed model's inputs, explanations and performance. Exits 3 if there is cause to act."""
    if config:
        options = _from_file(config) | options
    lacking = [f"--{name}" for name in ("reference", "current") if name not in options]
    if not options.keys() & {"model", "score"}:
        lacking.insert(0, "--model (or --score)")
    if lacking:
        refuse(f"the following arguments are required: {', '.join(lacking)}")

    from xdrift.publish.audit_command import run

    thresholds = {name: options.pop(name) for name in THRESHOLDS if name in options}
    return run(thresholds=thresholds, **options)


def _from_file(path: Path) -> dict[str, Any]:
    """A TOML file's settings, read as the flags of the same names. Its paths start from its own folder."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    if isinstance(settings.get("thresholds"), dict):
        settings |= settings.pop("thresholds")
    reader = ArgumentParser(add_help=False, exit_on_error=False, argument_default=argparse.SUPPRESS)
    _audit_arguments(reader)
    actions = {action.option_strings[0][2:]: action for action in reader._actions if action.dest != "config"}
    flags = []
    try:
        for key, value in settings.items():
            name = key.replace("_", "-")
            if name not in actions:
                raise unknown("option", key, actions)
            flags += _as_flag(name, actions[name], value, path.absolute().parent)
        return vars(reader.parse_args(flags))
    except (InputError, argparse.ArgumentError) as error:
        raise InputError(f"In {path}: {error}") from None


def _as_flag(name: str, action: argparse.Action, value: Any, folder: Path) -> list[str]:
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise InputError(f"{name} is {value!r}. Write true or false, without quotes.")
        return [f"--{name}"] if value else []
    takes_many = action.nargs == "+" or isinstance(action, argparse._AppendAction)
    values = value if takes_many and isinstance(value, list) else [value]
    if any(isinstance(each, list | dict) for each in values):
        raise InputError(f"{name} is {value!r}. Give {'a list of values' if takes_many else 'one value'}.")
    if action.type is _path or name == "explainer":
        return [f"--{name}", *(str(folder / _path(str(each))) for each in values)]
    return [f"--{name}={each}" for each in values]


def build(p: list[Any], jobs: int | None = None, **options: Any) -> None:
    """Run the notebooks and build the book."""
    from xdrift.publish.processes import Processes

    with closing(Processes(jobs)) as processes:
        from xdrift.publish.build import build
        from xdrift.publish.parameters import PARAMETERS

        given = dict(p) | {name: options.pop(name) for name in PARAMETERS if name in options}
        print(f"The book is at {build(given, processes, **options)}")


def inspect(as_json: bool = False, **options: Any) -> None:
    """Show what is read from a table, and what is left out and why."""
    from xdrift.publish import parameters, reading
    from xdrift.studies import data

    given = parameters.checked(options)
    periods = reading.periods_of(reading.own_entry(given), given, data.cut)
    if as_json:
        print(json.dumps(data.inspection(periods), indent=2))
        return
    features = periods.features
    print(f"{periods.data.title}: {counted(len(periods.rows), 'row')}, {counted(len(features), 'feature')}")
    print(f"  {some(features, 30)}\n")
    print(data.summary(periods).to_string(index=False))

    categories = data.levels(periods)
    gappy = [name for name in features if periods.missing[name].any()]
    lists = {
        "A number to predict": [getattr(periods.data.y, "name", "")] if periods.numeric_label else [],
        "Categories": [f"{name} ({counted(len(levels), 'level')})" for name, levels in categories.items()],
        "Calendar columns, which decide no headline": periods.calendar,
        "Gaps take the training median in": [name for name in gappy if name not in categories],
        "Gaps take the commonest training level in": [name for name in gappy if name in categories],
    }
    for heading, names in lists.items():
        if names:
            print(f"\n{heading}: {some(names, 10)}")
    left_out = [f"{column}: {reason}" for column, reason in periods.dropped.items()]
    for heading, lines in {"Left out": left_out, "Notes": periods.notes}.items():
        if lines:
            print(f"\n{heading}:", *lines, sep="\n  ")


def notebooks(folder: Path, lesson: int | None = None, solutions: bool = False) -> None:
    """Copy the chapters, or one lesson's lab, into a folder, ready for JupyterLab."""
    from xdrift.publish import labs

    if lesson is None:
        written = labs.copy_chapters(folder, solutions=solutions)
        print(f"Wrote {counted(len(written), 'notebook')}. Any that were there are as you left them.")
    elif lab := labs.write_lab(folder, lesson, solutions=solutions):
        print(f"Wrote {lab}.")
    else:
        print(f"The lab of lesson {lesson} was there already, and is as you left it.")
    print(f"Next: jupyter lab {folder}")


def assignment(seeds: list[int], secret: str, out: Path, key: bool = False) -> None:
    """Write a table with hidden drift for each student, or print the key."""
    from xdrift.publish import handouts

    if min(seeds) < 0:
        raise InputError(f"The seed {min(seeds)} is negative. Use whole numbers from 0.")
    act = handouts.print_keys if key else handouts.write
    act(seeds, secret, out)
