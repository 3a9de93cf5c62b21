"""`Page`: what a chapter's folded cells use to read its tables, and to show and store its results."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import DisplayHandle, display

from xdrift import text
from xdrift.data.dataset import Dataset
from xdrift.data.periods import Periods
from xdrift.datasets import catalog
from xdrift.errors import InputError, MissingData
from xdrift.finding import Finding, findings_table
from xdrift.plots import drawing, style
from xdrift.plots.tables import Formats, as_html
from xdrift.publish import markup, parameters, reading, results, shell, sources
from xdrift.publish.exports import Exports
from xdrift.publish.reading import Labels
from xdrift.studies.cache import versions
from xdrift.studies.setup import PAPERS_K, Setup

_OF_THE_DATA = {*parameters.ONE_TABLE, "datasets", "train_share", "n_windows", *parameters.METHODS}
"""The parameters that a chapter's commentary takes for granted."""
LAST_PARAMETERS: dict[str, dict[str, Any]] = {}
"""By chapter, those of its latest page. The checks of its exercises go by them."""
_NOTHING = {"text/html": "", "text/plain": ""}
"""An output that no viewer shows."""


class Page:
    """One run of a chapter. "Add a chapter", on the contributors' page, shows it in use.

    papermill hands over lists and booleans as text, so the chapter's parameters in `namespace` (the notebook's
    ``globals()``) are checked and put back as what they stand for. One that is absent takes its default. No
    other variable is touched. `simulated` is for a page on which all data is.

    Attributes
    ----------
    parameters : dict
    default_data : bool
        Whether the tables, their cut and the methods are those that the commentary was written for.
    partial : bool
        Whether some parameter asks for less work than its default.
    setup : Setup or None
        The chapter's settings on its own table, once `periods` has read that.
    """

    def __init__(self, chapter: str, namespace: dict[str, Any], *, simulated: bool = False) -> None:
        shell.start_page()
        usual = parameters.defaults(chapter)
        declared = sources.declared_by(chapter) or namespace  # the latter for a user's own notebook
        names = [name for name in usual if name in declared]
        given = {name: namespace[name] for name in shell.given_parameters() if name in namespace}
        parameters.refuse_unused(chapter, given, names)
        values = parameters.checked({name: namespace.get(name, usual[name]) for name in names})
        namespace.update(values)
        changed = {name for name in values if values[name] != usual[name]}
        savings = parameters.saving_effort(values)

        self.parameters = values
        if not shell.is_aside.get():
            LAST_PARAMETERS[chapter] = values
        self.default_data = changed.isdisjoint(_OF_THE_DATA)
        self.partial = bool(savings)
        self.setup: Setup | None = None
        self._namespace = namespace
        self._changed = changed
        self._default_run = changed <= {"strict", "export_dir"}
        self._methods = {role: Path(values[role]).name for role in parameters.METHODS if role in changed}
        self._is_simulated = simulated
        self._tables: dict[str, Periods] = {}
        self._findings: dict[str, tuple[Finding, bool]] = {}
        self._opening = ""

        about = {"parameters": values, "plugins": parameters.plugin_checksums(values), "packages": versions()}
        _record(chapter=chapter, format_version=results.FORMAT_VERSION, **about)
        folder = values.get("export_dir")
        self._exports = Exports(Path(folder).expanduser() / chapter, about) if folder else None
        notes = []
        if savings:
            settings = [text.name(f"{name} = {values[name]}") for name in savings]
            notes.append(
                "**This run is partial.** It takes less effort than the default, with "
                f"{text.listed(settings, len(settings))}. Its figures and verdicts can differ from those of a full run."
            )
        if self._methods:
            notes.append(f"This page uses {self._named(self._methods, text.name)}.")
        self._open("\n\n".join(notes))

    # The tables.

    def periods(self, *, needs_labels: Labels = False, listed: bool = True) -> Periods | None:
        """The table in ``dataset``. Without it, or the labels that it needs, the page says so and ends here.

        This also makes `setup`, and sets the notebook's ``k`` to the number that suits the table. The page says
        how it read the table if that is to be `listed`.
        """
        entry = reading.own_entry(self.parameters)
        source = entry["source"]
        if not self._at_hand(source, needed=True):
            return None
        periods = reading.periods_of(entry, self.parameters)
        self._tables = {periods.data.name: periods}
        kind = "**Simulated data:**" if periods.data.simulated else "Data:"
        account = f"{kind} this page was computed on {_account(source, periods)}"
        self.setup = self.on(periods)
        if "k" in self.parameters:
            k = self._namespace["k"] = self.setup.k
            _record(used={"k": k})
            if k != (self.parameters["k"] or PAPERS_K):
                account += (
                    f" With so few features, k is {k} here. Replacing most of a row's features would make all "
                    "explanations look alike."
                )
        if listed:
            self._open(account)
        if cause := reading.unmet_need(periods, needs_labels):
            self.end(cause)
            return None
        return periods

    def tables(
        self,
        *,
        needs_labels: Labels = False,
        targets: bool = False,
        simulated: bool = False,
        needed: bool = True,
        as_in: str = "",
        listed: bool = True,
    ) -> dict[str, Periods]:
        """The tables in ``datasets``, by name. The page says how it read each, and why it leaves any out.

        With `targets`, a built-in table that has a number to predict takes that as its label. `simulated` lets
        simulated tables in. If none is left and one is `needed`, the page ends here. A page that sums up takes the
        default tables `as_in` the chapter of that name, and need not have the built-in ones `listed`.
        """
        values = self.parameters
        if as_in and "datasets" not in self._changed:
            values = values | {"datasets": parameters.defaults(as_in)["datasets"]}
        self._tables = {}
        reasons = {}
        built_in = []
        accounts = []
        for name, entry in reading.entries(values).items():
            source = entry["source"]
            if source in catalog.SIMULATED and not simulated:
                if "datasets" in self._changed:
                    reasons[name] = "It is simulated, and only real tables count here."
            elif self._at_hand(source):
                if targets and source in catalog.NUMERIC_TARGETS:
                    entry = {"label": catalog.NUMERIC_TARGETS[source]} | entry
                periods = reading.one_of_several(name, entry, values)
                if name != periods.data.name:
                    periods = replace(periods, data=replace(periods.data, name=name))
                self._tables[name] = periods
                if catalog.is_built_in(source):
                    built_in.append(reading.title(periods))
                else:
                    accounts.append(f"Data: {_account(source, periods)}")
                if cause := reading.unmet_need(periods, needs_labels):
                    reasons[name] = cause
        if built_in and listed:
            accounts.insert(0, f"Data: the built-in {text.listed(built_in, len(built_in))}.")
        if (opening := "\n\n".join(accounts)) != self._opening:
            self._open(opening)
        if self._tables or reasons:
            self.leave_out(reasons, needed=needed)
        elif needed:
            self.say(
                "**Not computed: none of the chosen `datasets` is at hand.** Add one, such as `flights`."
            )
            self._end(results.MISSING, "None of the chosen datasets is at hand.")
        return self._tables

    def leave_out(self, reasons: Mapping[str, str], *, needed: bool = True) -> None:
        """Say why some of the `tables` are of no use. If none is left and one is `needed`, end the chapter.

        Each reason is in Markdown, with its remedy. As with `end`, this must be the last statement of its cell.
        """
        self._tables = {name: each for name, each in self._tables.items() if name not in reasons}
        causes = [f"The chapter cannot use {text.name(name)}. {reason}" for name, reason in reasons.items()]
        if self._tables or not needed:
            for cause in causes:
                self.skip(cause)
        else:
            self.end(
                " ".join([*causes, "No other table is left to work on, so mend that, or give it another."])
            )

    def leave_out_unless(self, result: pd.DataFrame, reason: str) -> None:
        """`leave_out` each table that is not in the ``dataset`` column of a study's result."""
        used = set(result["dataset"])
        self.leave_out({name: reason for name, each in self._tables.items() if each.data.title not in used})

    def other(self, source: str) -> Periods | None:
        """A built-in dataset for a control, with the usual cut. None and a notice if its files are missing."""
        shared = {name: self.parameters[name] for name in self.parameters.keys() & {"n_rows", "seed"}}
        return reading.periods_of({"source": source}, shared) if self._at_hand(source) else None

    def dataset(self, source: str, *, needed: bool = True) -> Dataset | None:
        """A built-in dataset, uncut. Without it the page says so, and if it is `needed`, ends here."""
        return catalog.load(source) if self._at_hand(source, needed) else None

    # The studies.

    def on(self, periods: Periods) -> Setup:
        """The chapter's settings, on any periods."""
        return Setup.of(self.parameters, periods=periods)

    def settings(self, study: Callable[..., Any], **fixed: Any) -> dict[str, Any]:
        """Each keyword of a study that is a parameter, with this run's value. The page must declare them all."""
        keywords = inspect.getfullargspec(study).kwonlyargs
        names = [name for name in keywords if name in parameters.PARAMETERS and name not in fixed]
        if lacking := [name for name in names if name not in self.parameters]:
            raise InputError(
                f"{study.__name__} takes {text.listed(lacking)}. Declare that among the page's parameters."
            )
        return {name: self.parameters[name] for name in names} | fixed

    def run(self, study: Callable[..., Any], *data: Any, **fixed: Any) -> Any:
        """A chapter's study with its `settings`, for a page that sums up. It says if a chosen method is not used."""
        settings = self.settings(study, **fixed)
        if unused := [role for role in self._methods if role not in settings]:
            self.say(f"The next results have methods of their own, and not {self._named(unused, text.name)}.")
        return study(*data, **settings)

    # What the page shows and stores.

    def answer(self, *parts: str | Finding) -> None:
        """As `say`, but at the top of the page, under its account of the data."""
        self._place.update(_markdown(f"{self._opening}\n\n{self._prose(parts, False)}"), raw=True)

    def say(self, *parts: str | Finding, simulated: bool = False) -> None:
        """Show computed prose, a paragraph for each part. Pass users' words through `xdrift.text` first.

        A finding is shown as its sentence, and stored with the chapter's others.
        """
        display(_markdown(self._prose(parts, simulated)), raw=True)

    def comment(self, markdown: str, *, only_if: object) -> None:
        """Show a paragraph that was written for the `default_data`, if this run bears it out.

        Where `only_if` is false although nothing was changed, the paragraph has gone stale. The notebook says
        so and goes on, and ``xdrift build`` then fails with a list of every such paragraph.
        """
        if self.default_data and only_if:
            self.say(markdown)
        elif self._default_run:
            _record(stale=markdown)
            print(f"Left out, because this run does not bear it out: {markdown}", file=sys.stderr)

    def store(self, name: str, table: pd.DataFrame, *, simulated: bool = False) -> None:
        """Keep a tidy table with the results, without showing it. `simulated` marks one that is not of the data."""
        _record(**results.encode(name, table), simulated=simulated or self._is_simulated)
        if self._exports:
            self._exports.table(name, table, note=self._small_print(simulated))

    def store_study(self, study: Any, *names: str) -> None:
        """Store a study's findings, and its tables under their own names: those in `names`, or else all."""
        for name, part in shell.parts_of(study).items():
            if name == "findings" and isinstance(part, list):
                self._store_findings(part, False)
            elif isinstance(part, pd.DataFrame) and (not names or name in ("findings", *names)):
                self.store(name, part)

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        formats: Formats = ".3g",
        most: int = 12,
        *,
        simulated: bool = False,
    ) -> None:
        """Show the first rows of a table, with ``low`` and ``high`` folded into its ``estimate``.

        `name` is that of its exported files, and a link reaches it as ``#table-NAME``.
        """
        note = self._small_print(simulated)
        cut = f"The first {most} of {len(table):,} rows." if len(table) > most else ""
        heading = " ".join(filter(None, [caption, note, cut]))
        html = as_html(table.head(most), heading, formats, _anchor("table", name))
        display({"text/html": html, "text/plain": caption}, raw=True)
        if self._exports:
            self._exports.table(name, table, caption, formats, note)

    def figure(
        self, name: str, figure: style.Plot, caption: str, *, alt: str, simulated: bool = False
    ) -> None:
        """Show a figure with the point that it makes, and a description for those who cannot see it.

        `name` is that of its exported files, and a link reaches it as ``#figure-NAME``.
        """
        if note := self._small_print(simulated):
            style.footnote(figure, note)
        if self._exports:
            self._exports.figure(name, figure, caption)
        display(drawing.bundle(figure, caption, alt, _anchor("figure", name)), raw=True)

    # Endings.

    def skip(self, cause: str, *variables: str) -> None:
        """Say why one step does not apply, and pass over the later cells that need these variables."""
        self.say(cause)
        _record(skipped=cause)
        shell.pass_over(variables)

    def end(self, cause: str) -> None:
        """End the chapter, and say why. This must be the last statement of its cell."""
        self.say(f"**The chapter ends here.** {cause}")
        self.close()
        self._end(results.NOT_APPLICABLE, cause)

    def close(self) -> None:
        """Say that the results are complete. Only now do they replace the last run's in ``export_dir``."""
        if self._exports:
            self._exports.close()

    def _end(self, kind: str, cause: str) -> None:
        if shell.is_aside.get():
            raise InputError(cause)
        _record(ended=kind, cause=cause)
        shell.pass_over_the_rest(kept=self.parameters.keys() - {"dataset", "datasets"})

    def _at_hand(self, source: str, needed: bool = False) -> bool:
        """Whether a built-in dataset's files are there. If not, the page says so, and ends if it is `needed`."""
        if not catalog.is_built_in(source):
            return True
        optional = source in catalog.OPTIONAL and source != self.parameters.get("dataset")
        try:
            _record(data={source: catalog.checksums(source)})
        except MissingData as error:
            if optional and "datasets" not in self._changed:
                return False
            if self.parameters.get("strict") and not optional:
                raise
            self._default_run = self.default_data = False
            self.say(f"**Not computed: {text.name(source)} is not at hand.** {text.plain(error)}")
            if needed:
                self._end(results.MISSING, f"The dataset {source} is not at hand.")
            return False
        if optional:  # the commentary was written without it
            self._default_run = False
        return True

    def _open(self, markdown: str) -> None:
        """Show a part of the page's opening. The last such output is the place that `answer` adds to."""
        self._opening = markdown
        self._place = DisplayHandle()
        self._place.display(_markdown(markdown), raw=True)

    def _prose(self, parts: Iterable[str | Finding], simulated: bool) -> str:
        if findings := [part for part in parts if isinstance(part, Finding)]:
            self._store_findings(findings, simulated)
        return "\n\n".join(part.sentence if isinstance(part, Finding) else part for part in parts)

    def _store_findings(self, findings: Iterable[Finding], simulated: bool) -> None:
        self._findings |= {each.name: (each, simulated or self._is_simulated) for each in findings}
        stored, marks = zip(*self._findings.values())
        table = findings_table(list(stored))
        self.store("findings", table.assign(simulated=marks) if any(marks) else table)

    def _small_print(self, simulated: bool) -> str:
        """What must go wherever a figure or a table goes: which data is simulated, and any method of the user's."""
        notes = []
        if simulated or self._is_simulated:
            notes.append("Simulated data.")
        elif names := [name for name, periods in self._tables.items() if periods.data.simulated]:
            notes.append(f"Simulated data: {text.listed(names)}.")
        if self._methods:
            notes.append(f"Run with {self._named(self._methods, str)}.")
        return " ".join(notes)

    def _named(self, roles: Iterable[str], spell: Callable[[str], str]) -> str:
        return text.listed(f"the {role} {spell(self._methods[role])}" for role in roles)


def _account(source: str, periods: Periods) -> str:
    """How a table was read. A user's checksums are those of the bytes that were parsed, should the file change."""
    if not catalog.is_built_in(source):
        _record(data={source: periods.data.checksums})
    return reading.account(source, periods)


def _markdown(prose: str) -> dict[str, str]:
    """Prose as an output. A notebook by itself knows neither the book's markup nor its other pages."""
    in_the_book = os.environ.get(sources.IN_THE_BOOK)
    shown = prose if in_the_book else markup.plain_markdown(prose)
    return {"text/markdown": shown, "text/plain": ""} if shown else _NOTHING


def _anchor(kind: str, name: str) -> str:
    """The target of links to a figure or a table. It is recorded, so that a build knows which are there."""
    _record(anchor=f"{kind}-{name}")
    return f"{kind}-{name}"


def _record(**piece: Any) -> None:
    """Keep `piece` in the notebook, as the metadata of an empty output."""
    display(_NOTHING, raw=True, metadata={results.KEY: piece})
