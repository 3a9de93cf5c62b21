"""``xdrift build``: check everything, run the notebooks, build the pages, and only then replace the last book."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from xdrift import parallel, replacing
from xdrift.data.sources import pinned
from xdrift.datasets import catalog
from xdrift.errors import InputError, MissingData, unknown
from xdrift.publish import execute, exercises, parameters, reading, render, results, sources
from xdrift.publish.deliver import check_replaceable, deliver
from xdrift.publish.processes import Processes, environment
from xdrift.publish.render import Pages
from xdrift.text import listed

IN_EVERY_REPORT = {"book/glossary", "book/references", "notebooks/14_when", "notebooks/16_steady_retraining"}
"""Beside the pages that have the parameter ``dataset``."""
ONE_DATASET = "book/one_dataset"
"""What a report has on its front page."""
INSTRUCTORS = "book/instructors"
SLOW = ("14", "11", "15", "12", "10", "13", "instructors", "guide", "09", "16", "08", "07", "index")
"""These start first, so that none is left running alone at the end. The others follow in the book's order, in which
the pages that sum up come after the chapters whose studies they share."""


def build(
    given: Mapping[str, Any],
    processes: Processes,
    out: Path,
    profile: str | None = None,
    student: bool = False,
    only: Sequence[str] = (),
    scheduler: str | None = None,
) -> Path:
    """Build the book with the `given` parameters. Returns the path of its front page, or of the `only` chapter."""
    given = parameters.checked(given)
    chosen = parameters.checked(sources.profile(profile) if profile else {}) | given
    front = sources.declared(sources.read_notebook(sources.FRONT)) | chosen
    is_report = not catalog.is_built_in(front["dataset"])
    if is_report:
        if "datasets" in given:
            raise InputError("A report is about the one table in --data. Leave out either that or datasets.")
        given = {name: given[name] for name in given.keys() - parameters.ONE_TABLE}  # they reach every page
        chosen |= {"datasets": [reading.own_entry(front)], "planned_runs": 0}
    book = _edition(is_report, student)
    taken = {page: _taken(page, notebook, is_report) for page, notebook in book.items() if notebook}
    wanted = [_page_named(name, book) for name in only] or list(taken)
    _account_for(given, {Path(page).name: taken[page] for page in sorted(wanted)})
    jobs = {
        page: (book[page], {name: chosen[name] for name in taken[page] if name in chosen})
        for page in sorted(taken, key=_turn)
    }

    out = out.absolute()
    kept = _kept_folder(out)
    with (
        replacing.working_folder(kept) as work,
        environment(**{sources.IN_THE_BOOK: "1"}, **processes.threads),
    ):
        os.environ["XDRIFT_CACHE"] = os.environ.get("XDRIFT_CACHE") or str(kept)
        if scheduler:
            os.environ["XDRIFT_SCHEDULER"] = scheduler
            parallel.connect(scheduler)
        with ExitStack() as pins:
            data = _preflight(front | chosen, is_report, pins, work)
            os.environ["XDRIFT_OFFLINE"] = "1"  # what could be fetched is here; no chapter waits again
            runs = execute.run_all(jobs, wanted, data, processes, kept)

        print("Building the pages", flush=True)
        shown = {page: runs.get(page) for page in book if page in runs or page not in taken}
        results.write(work / "results", filter(None, shown.values()))
        if is_report and not only:  # it omits the chapters that do not apply
            for page in runs.keys() - {sources.FRONT}:
                if results.ending(runs[page]).get("ended") == results.NOT_APPLICABLE:
                    del shown[page]
        title = f"Drift report: {Path(front['dataset']).name}" if is_report else None
        html = render.render(shown, work / "stage", processes, title, cut_pointers=is_report or student)
        deliver([html, work / "results"], out)
    return out / "html" / f"{render.staged(wanted[0] if only else sources.FRONT)}.html"


def _edition(is_report: bool, student: bool) -> Pages:
    """The pages and cells of the whole book, of a report on a user's table, or of the students' edition."""
    pages: Pages = {}
    for page in sources.pages():
        notebook = sources.read_notebook(page)
        if is_report:
            is_of_one_table = notebook and "dataset" in sources.declared(notebook)
            if page in IN_EVERY_REPORT or (is_of_one_table and page != ONE_DATASET):
                pages[page] = notebook and sources.without(notebook, {sources.FULL_BOOK, *exercises.TAGS})
        elif not student:
            pages[page] = notebook and exercises.with_answers_shown(notebook)
        elif page != INSTRUCTORS:
            pages[page] = notebook and exercises.for_a_student(notebook)
    return pages


def _page_named(name: str, edition: Pages) -> str:
    """The page with code that `name` stands for: ``05_fidelity``, ``fidelity``, ``5`` or a path."""
    wanted = Path(name).stem.zfill(2)
    for page in sources.pages():
        stem = Path(page).name
        if wanted in (stem, *stem.split("_", 1)):
            if page not in edition:
                raise InputError(
                    f"{stem} is no part of this edition. Name another page, or build the whole book."
                )
            if edition[page] is None:
                raise InputError(f"{stem} has no code to run. Name a chapter, such as 05_fidelity.")
            return page
    raise unknown("chapter", name, [Path(page).name for page, notebook in edition.items() if notebook])


def _taken(page: str, notebook: Any, is_report: bool) -> set[str]:
    """The parameters that reach a page. One with a dataset of its own follows --data only to a user's table."""
    names = set(sources.declared(notebook))
    if is_report or Path(page).name not in parameters.OWN_DATASET:
        return names
    return names - {*parameters.ONE_TABLE, "train_share"}


def _account_for(given: Mapping[str, Any], taken: Mapping[str, set[str]]) -> None:
    """Refuse a table or a method that reaches none of the pages, and say which pages a method does reach."""
    parameters.refuse_unused(listed(taken), given, set().union(*taken.values()))
    for role in given.keys() & parameters.METHODS:
        reached = [page for page, names in taken.items() if role in names]
        if len(reached) < len(taken):
            print(
                f"The {role} reaches {listed(reached, len(taken))}. The other pages keep their own methods."
            )


def _turn(page: str) -> int:
    start = Path(page).name.partition("_")[0]
    return (*SLOW, start).index(start)


def _kept_folder(out: Path) -> Path:
    """Where the cache and the logs stay between builds. No other account can open it: it holds users' rows."""
    for part in ("book", "notebooks", "lib"):
        if out.resolve().is_relative_to((sources.root() / part).resolve()):
            raise InputError(f"{out} is among the book's sources. Choose another --out.")
    for name in ("html", "results"):
        check_replaceable(out / name)
    replacing.prepare(out)
    kept = out / ".xdrift"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    kept.chmod(0o700)
    return kept


def _preflight(values: Mapping[str, Any], is_report: bool, pins: ExitStack, work: Path) -> dict[str, Any]:
    """Refuse what cannot work before any notebook starts. Returns each dataset's checksums, or why it has none.

    While the `pins` last, every notebook reads the same copy of a user's file, whatever happens to the file.
    """
    parameters.plugin_checksums(values)
    if values.get("export_dir"):
        replacing.prepare(Path(values["export_dir"]).expanduser())
    own = values["dataset"]
    entries = reading.entries(values)
    named = [own, *(entry["source"] for entry in entries.values())]
    data: dict[str, Any] = {}
    for source in dict.fromkeys(named if is_report else [*named, *catalog.REAL]):
        catalog.check_name(source)  # a misspelt name gets its suggestion
        if not catalog.is_built_in(source):
            pins.enter_context(pinned(source, work))
        try:
            data[source] = catalog.checksums(source)
        except MissingData as error:
            data[source] = str(error)
            if source == own or source not in catalog.OPTIONAL:
                if values["strict"]:
                    raise
                print(f"Going on without {source}. {error}")
    if isinstance(data[own], dict):
        reading.periods_of(reading.own_entry(values), values)
    for name, entry in entries.items():
        is_users = len(entry) > 1 or not catalog.is_built_in(entry["source"])
        if is_users and isinstance(data[entry["source"]], dict):
            reading.one_of_several(name, entry, values)
    return data
