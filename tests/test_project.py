"""Files that must stay in step with one another."""

import argparse
import doctest
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jupytext
import pytest
import yaml
from packaging.requirements import Requirement

import xdrift as xd
from xdrift.checks.audit import rules, seasons
from xdrift.publish import cli, exercises, pairs, sources

ROOT = Path(__file__).parents[1]
NAMES = sorted({path.stem for path in (ROOT / "notebooks").glob("[0-9]*")})
LAYERS = [
    "stats",
    "data",
    "datasets",
    "drift",
    "forest",
    "models",
    "explain",
    "plots",
    "checks",
    "studies",
    "publish",
]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", NAMES)
def test_a_pair_agrees_and_holds_no_output(name):
    script, notebook = (jupytext.read(ROOT / f"notebooks/{name}.{ending}") for ending in ("py", "ipynb"))
    assert pairs.digest(script) == pairs.digest(notebook), "run `make pairs`"
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert sum("parameters" in sources.tags(cell) for cell in script.cells) == 1
    assert sum(exercises.SOLUTION in sources.tags(cell) for cell in script.cells) in (2, 3)
    assert f"notebooks/{name}" in read("_toc.yml")


def test_every_option_is_documented():
    (commands,) = (
        action for action in cli.parser()._actions if isinstance(action, argparse._SubParsersAction)
    )
    options = {flag for each in commands.choices.values() for a in each._actions for flag in a.option_strings}
    manual = read("book/reference/commands.md") + read("book/reference/audit.md")
    assert options - {"-h", "--help"} <= set(re.findall(r"`(-[\w-]+)", manual))


def test_the_conda_environment_follows_pyproject():
    project = tomllib.loads(read("pyproject.toml"))["project"]
    wanted = {(r.name.removesuffix("-cpu"), r.specifier) for r in map(Requirement, project["dependencies"])}
    *conda, pip = yaml.safe_load(read("environment.yml"))["dependencies"]
    listed = [Requirement(line) for line in (*conda, *pip["pip"]) if line not in ("pip", "-e .")]
    found = {
        (r.name.removeprefix("py-").removesuffix("-cpu").removesuffix("-base"), r.specifier) for r in listed
    }
    assert found == wanted | {("python", Requirement(f"python{project['requires-python']}").specifier)}
    assert yaml.safe_load(read("CITATION.cff"))["version"] == project["version"]


def test_the_readmes_examples():
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", read("README.md"), re.DOTALL))
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(examples, {}, "README", None, 0))
    assert result.attempted and not result.failed
    commands = re.findall(r"^xdrift ([^#\n]+)", read("README.md") + read("book/guide.md"), re.MULTILINE)
    assert commands and all(cli.parser().parse_args(command.split()).run for command in commands)


def test_imports_point_up_the_layers():
    for position, layer in enumerate(LAYERS):
        code = "".join(
            path.read_text(encoding="utf-8") for path in (ROOT / "lib/xdrift" / layer).rglob("*.py")
        )
        used = set(re.findall(r"(?:from|import) xdrift\.(\w+)", code))
        for names in re.findall(r"from xdrift import (\([^)]*\)|.*)", code):
            used |= set(re.findall(r"\w+", names))
        assert not used & {*LAYERS[position + 1 :], *(["datasets"] if layer in LAYERS[3:7] else [])}, layer


def modules_after(code):
    program = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split())


@pytest.mark.parametrize("arguments", [["--help"], ["audit", "--help"], ["audit"], ["build", "--colour"]])
def test_help_and_usage_errors_load_no_scientific_library(arguments):
    loaded = modules_after(f"from xdrift.publish import cli; cli.main({arguments})")
    assert "xdrift" in loaded and not loaded & {"numpy", "pandas", "numba", "scipy", "sklearn"}


def test_the_library_and_the_audit_load_nothing_that_only_the_book_needs():
    loaded = modules_after("from xdrift import *; import xdrift.publish.audit_command")
    assert "xdrift.publish.audit_command" in loaded
    assert not loaded & {"shap", "xgboost", "sphinx", "matplotlib", "IPython", "xdrift.studies"}


def test_type_checkers_see_the_names_that_are_imported_on_first_use():
    imports = re.findall(r"    from xdrift\.(\S+) import (.*)", read("lib/xdrift/__init__.py"))
    assert {name: module for module, names in imports for name in names.split(", ")} == xd._MODULE_OF
    assert dir(xd) == sorted(xd.__all__) and all(callable(getattr(xd, name)) for name in dir(xd))


def test_the_audits_flags_have_its_own_thresholds_and_seasons():
    meanings = {name: f"{words} (default: {usual})" for name, (usual, words) in rules.THRESHOLDS.items()}
    assert (meanings, seasons.CHOICES) == (cli.THRESHOLDS, cli.SEASONS)
