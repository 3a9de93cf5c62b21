"""The ``xdrift`` command."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xdrift.errors import InputError, some
from xdrift.publish import audit_command, parameters, reading
from xdrift.text import counted


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Anything that the user can put right is one message and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a column's name
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        return options.run(options) or 0
    except (InputError, OSError) as error:
        print(f"xdrift: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("xdrift: interrupted.", file=sys.stderr)
        return 130


def parser() -> argparse.ArgumentParser:
    """The commands and their options."""
    top = argparse.ArgumentParser(prog="xdrift", description="Do a model's explanations survive data drift?")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for name, run, add_arguments in (
        ("audit", audit_command.run, audit_command.add_arguments),
        ("build", _build, _add_build_arguments),
        ("inspect", _inspect, _add_inspect_arguments),
        ("notebooks", _notebooks, _add_notebooks_arguments),
        ("assignment", _assignment, _add_assignment_arguments),
    ):
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        add_arguments(command)
    return top


def _add_table_arguments(command: argparse.ArgumentParser) -> None:
    add = parameters.add_table_options(command).add_argument
    add("--windows", dest="n_windows", metavar="N|PERIOD", help="a number (default: 4), or a period: month")
    add("--train", dest="train_share", metavar="SHARE", help="the share of rows for training (default: 0.6)")


def _given(options: argparse.Namespace) -> dict[str, Any]:
    """The options that are notebook parameters, and were given."""
    given = {name: value for name, value in vars(options).items() if value is not None}
    return parameters.checked({name: given[name] for name in parameters.PARAMETERS if name in given})


def _add_build_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--data", dest="dataset", metavar="NAME|FILE", help="a built-in dataset (default: flights), or yours")
    add("--profile", metavar="NAME", help="quick, or paper for paper A's own settings")
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter")
    add("--only", action="append", default=[], metavar="NAME", help="run only this chapter; repeatable")
    add("--out", type=Path, default=Path("_build"), metavar="DIR", help="where to write (default: _build)")
    add("--jobs", type=int, metavar="N", help="how many cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="run the studies on a Dask cluster")
    add("--strict", action="store_const", const=True, help="fail if a dataset is missing")
    add("--student", action="store_true", help="leave out the solutions and the instructor's page")
    _add_table_arguments(command)


def _build(options: argparse.Namespace) -> None:
    """Run the notebooks and build the book."""
    from xdrift.publish.build import build

    if options.jobs is not None and options.jobs < 1:
        raise InputError(f"--jobs is {options.jobs}; it must be at least 1.")
    page = build(
        dict(options.p) | _given(options),
        options.out,
        profile=options.profile,
        student=options.student,
        only=options.only,
        jobs=options.jobs,
        scheduler=options.scheduler,
    )
    print(f"The book is at {page}")


def _add_inspect_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("dataset", metavar="NAME|FILE")
    command.add_argument("--json", action="store_true", help="print JSON")
    _add_table_arguments(command)


def _inspect(options: argparse.Namespace) -> None:
    """Show what is read from a table, and what is left out and why."""
    from xdrift.studies import data

    given = _given(options)
    periods = reading.periods_of(reading.own_entry(given), given, data.cut)
    if options.json:
        print(json.dumps(data.inspection(periods), indent=2))
        return
    name = periods.data.title
    print(f"{name}: {counted(len(periods.rows), 'row')}, {counted(len(periods.features), 'feature')}")
    print(f"  {some(periods.features, 30)}\n")
    print(data.summary(periods).to_string(index=False))

    categories = [
        f"{name} ({counted(len(levels), 'level')})" for name, levels in data.levels(periods).items()
    ]
    gappy = [name for name in periods.features if periods.missing[name].any()]
    lists = {
        "A number to predict": [getattr(periods.data.y, "name", "")] if periods.numeric_label else [],
        "Categories": categories,
        "Calendar columns, which decide no headline": periods.calendar,
        "Gaps take the training median in": [name for name in gappy if name not in periods.categories],
        "Gaps take the commonest training level in": [name for name in gappy if name in periods.categories],
    }
    for heading, names in lists.items():
        if names:
            print(f"\n{heading}: {some(names, 10)}")
    left_out = [f"{column}: {reason}" for column, reason in periods.dropped.items()]
    for heading, lines in {"Left out": left_out, "Notes": periods.notes}.items():
        if lines:
            print(f"\n{heading}:", *lines, sep="\n  ")


def _add_notebooks_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument("--lesson", type=int, metavar="N", help="write only this lesson's short lab")
    command.add_argument("--solutions", action="store_true", help="keep the solutions")


def _notebooks(options: argparse.Namespace) -> None:
    """Copy the chapters, or one lesson's lab, into a folder, ready for JupyterLab."""
    from xdrift.publish import labs

    folder = options.folder.expanduser()
    if options.lesson is None:
        written = labs.copy_chapters(folder, solutions=options.solutions)
        print(f"Wrote {counted(len(written), 'notebook')}. Any that were there are as you left them.")
    elif lab := labs.write_lab(folder, options.lesson, solutions=options.solutions):
        print(f"Wrote {lab}.")
    else:
        print(f"The lab of lesson {options.lesson} was there already, and is as you left it.")
    print(f"Next: jupyter lab {options.folder}")


def _add_assignment_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("seeds", type=int, nargs="+", metavar="SEED", help="one for each student")
    add("--secret", default="", metavar="PHRASE", help="a phrase without which the key cannot be worked out")
    add("--out", type=Path, default=Path(), metavar="DIR", help="the folder of the tables (default: here)")
    add("--key", action="store_true", help="print the answer key, and write nothing")


def _assignment(options: argparse.Namespace) -> None:
    """Write a table with hidden drift for each student, or print the key."""
    from xdrift.publish import handouts

    if min(options.seeds) < 0:
        raise InputError(f"The seed {min(options.seeds)} is negative. Use whole numbers from 0.")
    act = handouts.print_keys if options.key else handouts.write
    act(options.seeds, options.secret, options.out.expanduser())
