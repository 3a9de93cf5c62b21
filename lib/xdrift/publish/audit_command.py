"""``xdrift audit``: a model file and two tables in; a page, a record and an exit status out."""

import argparse
import hashlib
import tomllib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from xdrift import plugins, replacing
from xdrift.checks.audit import audit, rules, seasons, store
from xdrift.errors import InputError, checked_count, unknown
from xdrift.models import Model, adapt
from xdrift.models.files import load_model
from xdrift.publish.parameters import add_table_options, table_options

ACT = 3
"""The exit status that calls for action. None and watch give 0."""
DEFAULTS = {"shuffles": 39, "show_rows": 0, "seed": 0, "season": "auto", "out": Path("audit")}
"""They are filled in last, since a file of settings comes between them and the flags."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the command's options."""
    parser.set_defaults(refuse=parser.error)
    a_file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    a_table: dict[str, Any] = {"type": Path, "metavar": "FILE", "nargs": "+"}
    a_switch: dict[str, Any] = {"action": "store_const", "const": True}

    add = parser.add_argument
    add("--config", **a_file, help="a TOML file with any of these options; a flag overrides it")
    add("--model", **a_file, help="saved by XGBoost, LightGBM, CatBoost or skops")
    add("--allow-pickle", **a_switch, help="open a pickle or joblib file, which can run code")
    add("--reference", **a_table, help="rows from a time when all was well; files or a folder")
    add("--current", **a_table, help="the rows since")
    add("--reference-is-training", **a_switch, help="the model is known to have learnt from the reference")
    add("--baseline", type=float, metavar="X", help="the approved ROC-AUC or mean absolute error")
    add(
        "--accepted", **a_file, help="a CSV file of known changes: finding, column, segment, size, until, why"
    )
    add("--windows", type=_windows, metavar="N|PERIOD", help="a number (default: up to 4), or a period")
    add("--season", choices=seasons.CHOICES, help="the cycle to allow for (default: any that shows)")
    add("--score", metavar="COL", help="logged scores; with them, --model may be left out")
    add("--shap-prefix", metavar="TEXT", help="logged SHAP values are in the columns TEXT + feature")
    add("--cutoff", type=float, metavar="X", help="a decision is a score of X or more")
    add("--segments", action="extend", nargs="+", metavar="COL", help="compare each level")
    add("--features", **a_file, help="a CSV file with the columns feature, name, group and calendar")
    add("--explainer", metavar="FILE.py:FUNCTION", help="takes the model and rows, and returns importance")
    add("--reasons", type=int, metavar="K", help="reasons a row (default: 5, or half the features)")
    add("--seed", type=int, metavar="N", help="for the permutations (default: 0)")

    add = parser.add_argument_group("a new model").add_argument
    add("--new-model", **a_file, help="a retrained model, to compare with the old one")
    add("--new-train", **a_table, help="what the new model was trained on")
    add("--old-train", **a_table, help="what the model was trained on (default: the reference)")
    add("--shuffles", type=int, metavar="N", help="shuffled histories (default: 39)")

    add = parser.add_argument_group("what is written").add_argument
    add("--out", type=Path, metavar="DIR", help="where to write (default: audit)")
    add("--title", metavar="TEXT", help="the page's heading")
    add("--id", metavar="COL", help="a column to copy into rows.csv")
    add("--show-rows", type=int, metavar="N", help="put this many flagged rows on the page")
    add("--quiet", **a_switch, help="show no progress")

    add_table_options(parser, leave_out=("keep",))
    add = parser.add_argument_group("thresholds for act").add_argument
    for name, (default, meaning) in rules.THRESHOLDS.items():
        add(f"--{name.replace('_', '-')}", type=float, metavar="X", help=f"{meaning} (default: {default})")


def _windows(given: str) -> int | str:
    return int(given) if given.lstrip("-").isdecimal() else given


def run(flags: argparse.Namespace) -> int:
    """Check a deployed model's inputs, explanations and performance. Exits 3 if there is cause to act."""
    options = _settled(flags)
    out = options.out.expanduser()
    _check_reads(options, out)
    files = {name: path.expanduser() for name in ("model", "new_model") if (path := getattr(options, name))}
    models = {name: load_model(path, bool(options.allow_pickle)) for name, path in files.items()}
    replacing.prepare(out)
    store.check_folder(out, partial(_fingerprint, models.get("model")))
    result = audit(
        models.get("model"),
        _table(options.reference),
        _table(options.current),
        windows=options.windows,
        score=options.score,
        shap_prefix=options.shap_prefix,
        cutoff=options.cutoff,
        segments=options.segments or (),
        features=options.features,
        season=options.season,
        explainer=_explainer(options.explainer),
        reference_is_training=bool(options.reference_is_training),
        baseline=options.baseline,
        accepted=options.accepted,
        new_model=models.get("new_model"),
        new_train=_table(options.new_train),
        train=_table(options.old_train),
        k=options.reasons,
        thresholds={
            name: value for name in rules.THRESHOLDS if (value := getattr(options, name)) is not None
        },
        identifier=options.id,
        n_shuffles=options.shuffles,
        progress=not options.quiet,
        rng=options.seed,
        **table_options(vars(options)),
    )
    checksums = {
        f"{name}_file": hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()
    }
    about = {name: f"{path.name} ({result.about[name]})" for name, path in files.items()}
    result = replace(result, checksums=checksums | result.checksums, about=result.about | about)
    page = result.save(out, show_rows=options.show_rows, title=options.title)
    print(f"{result}\nThe audit is at {page}")
    return ACT if result.action == "act" else 0


def _settled(flags: argparse.Namespace) -> argparse.Namespace:
    """The flags, over the file of settings, over the defaults."""
    settings = vars(flags) | DEFAULTS
    for source in (_from_file(flags.config.expanduser()) if flags.config else {}, vars(flags)):
        settings |= {name: value for name, value in source.items() if value is not None}
    options = argparse.Namespace(**settings)
    lacking = [f"--{name}" for name in ("reference", "current") if not settings[name]]
    if not (options.model or options.score):
        lacking.insert(0, "--model (or --score)")
    if lacking:
        flags.refuse(f"the following arguments are required: {', '.join(lacking)}")
    checked_count("--seed", options.seed, least=0, most=2**64)
    checked_count("--show-rows", options.show_rows, least=0, most=10**9)
    return options


def _from_file(path: Path) -> dict[str, Any]:
    """A TOML file's settings, read as the flags of the same names. Its paths start from its own folder."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    if isinstance(settings.get("thresholds"), dict):
        settings |= settings.pop("thresholds")
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    add_arguments(parser)
    actions = {
        flag[2:]: each for each in parser._actions for flag in each.option_strings if flag != "--config"
    }
    arguments = []
    for key, value in settings.items():
        name = key.replace("_", "-")
        if name not in actions:
            raise InputError(f"In {path}: {unknown('option', key, actions)}")
        arguments += _as_flag(path, name, actions[name], value)
    try:
        return vars(parser.parse_args(arguments))
    except argparse.ArgumentError as error:
        raise InputError(f"In {path}: {error}.") from None


def _as_flag(path: Path, name: str, action: argparse.Action, value: Any) -> list[str]:
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise InputError(f"In {path}: {name} is {value!r}. Write true or false, without quotes.")
        return [f"--{name}"] if value else []
    takes_many = action.nargs == "+" or isinstance(action, argparse._AppendAction)
    values = value if takes_many and isinstance(value, list) else [value]
    if any(isinstance(each, list | dict) for each in values):
        raise InputError(
            f"In {path}: {name} is {value!r}. Give {'a list of values' if takes_many else 'one value'}."
        )
    if action.type is Path or name == "explainer":
        paths = [str(path.absolute().parent / Path(str(each)).expanduser()) for each in values]
        return [f"--{name}", *paths]
    return [f"--{name}={each}" for each in values]


def _check_reads(options: argparse.Namespace, out: Path) -> None:
    written = {(out / name).resolve() for name in store.FILES}
    tables = [
        options.reference,
        options.current,
        options.new_train,
        options.old_train,
        [options.features, options.accepted],
    ]
    for path in (path for paths in tables for path in paths or () if path):
        if path.expanduser().resolve() in written:
            raise InputError(f"The audit would replace {path}, which it reads. Choose another --out.")


def _fingerprint(model: Model | None, output: str | None) -> str | None:
    """What an earlier audit called the model, if it explained the class of this name."""
    if model is None:
        return None
    return adapt(model, {str(each): each for each in model.outputs}.get(str(output))).fingerprint


def _table(paths: list[Path] | None) -> Any:
    return paths[0] if paths and len(paths) == 1 else paths


def _explainer(source: str | None) -> Any:
    """A user's function gets the library's own model, and not its adapter."""
    if source is None:
        return None
    function = plugins.load(source, "take the model and a table, and return importance, rows by features")
    return lambda model, rows: function(model.estimator if isinstance(model, Model) else model, rows)
