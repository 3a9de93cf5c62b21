"""A researcher's own function, named as ``FILE.py:FUNCTION``."""

import hashlib
import modulefinder
import sys
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from xdrift.errors import InputError

FAILURES = (Exception, SystemExit)
"""What a user's code may raise. An exit would otherwise end the run, and could pass for a success."""


@dataclass(frozen=True)
class Plugin:
    """A function in a user's file. It carries the file's content, so every worker runs the same code.

    `expected` completes the sentence "It must ...", as in "take a seed and return an unfitted detector".
    `neighbours` has the SHA-256 of each file beside it that it imports.
    """

    path: str
    function: str
    expected: str
    source: bytes
    neighbours: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """What pages and stored results call it, such as ``mine.py:make``."""
        return f"{Path(self.path).name}:{self.function}"

    @property
    def checksum(self) -> str:
        """The SHA-256 of the file."""
        return hashlib.sha256(self.source).hexdigest()

    @property
    def fingerprint(self) -> tuple[str, ...]:
        """What the cache knows it by, so that an edit to the file is computed afresh."""
        return self.name, self.checksum, *self.neighbours

    def __call__(self, *arguments: Any) -> Any:
        function = self.imported()
        try:
            return function(*arguments)
        except FAILURES as error:
            raise self.error(f"raised {type(error).__name__}: {error}") from error

    def error(self, problem: str) -> InputError:
        """The one message for a plug-in that misbehaves. `problem` is a clause, such as "returned a list"."""
        return InputError(f"The function {self.function} in {self.path} {problem}. It must {self.expected}.")

    def imported(self) -> Any:
        """The function itself. The file is run once in each process."""
        module_name = f"xdrift_plugin_{self.checksum}"
        if module_name not in sys.modules:
            self._run_as(module_name)
        function = getattr(sys.modules[module_name], self.function, None)
        if not callable(function):
            raise self.error("does not exist")
        return function

    def _run_as(self, module_name: str) -> None:
        module = types.ModuleType(module_name)
        module.__file__ = self.path
        sys.modules[module_name] = module
        folder = str(Path(self.path).expanduser().resolve().parent)
        if folder not in sys.path:  # as for a script, which may import the files beside it
            sys.path.append(folder)
        try:
            exec(compile(self.source, self.path, "exec"), module.__dict__)
        except FAILURES as error:
            del sys.modules[module_name]
            raise self.error(f"cannot be imported ({type(error).__name__}: {error})") from error
        cloudpickle.register_pickle_by_value(module)  # a worker cannot import its classes by name


class _Once:
    """Shows each warning once, as Python means to. A study fits a user's model dozens of times, and scikit-learn
    makes Python forget what it has shown at each fit.
    """

    def __init__(self, show: Callable[..., None]) -> None:
        self._show = show
        self._shown: set[str] = set()

    def __call__(self, message: Any, *about: Any, **more: Any) -> None:
        if str(message) not in self._shown:
            self._shown.add(str(message))
            self._show(message, *about, **more)


def is_plugin(value: str) -> bool:
    """Whether a parameter names a file, and not one of the built-in choices."""
    return ".py:" in value or value.endswith(".py")


def load(value: str, expected: str) -> Plugin:
    """The function that ``FILE.py:FUNCTION`` names. The file is read now, and checked to import."""
    stem, separator, function = value.rpartition(".py:")
    if not (separator and function):
        raise InputError(f"{value} names no function. Write FILE.py:FUNCTION. The function must {expected}.")
    path = f"{stem}.py"
    try:
        source = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise Plugin(path, function, expected, b"").error(f"cannot be read ({error.strerror})") from None
    if not isinstance(warnings.showwarning, _Once):
        warnings.showwarning = _Once(warnings.showwarning)
    plugin = Plugin(path, function, expected, source)
    plugin.imported()
    return replace(plugin, neighbours=_neighbours(Path(path).expanduser()))


def _neighbours(path: Path) -> tuple[str, ...]:
    """The checksums of the user's other files that `path` imports, from its own folder or the current one."""
    finder = modulefinder.ModuleFinder([str(path.parent), str(Path.cwd())])
    finder.run_script(str(path))
    files = [
        getattr(module, "__file__", None)
        for name, module in sorted(finder.modules.items())
        if name != "__main__"
    ]
    return tuple(hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files if file)
