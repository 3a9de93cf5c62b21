"""What a chapter's notebook uses to load its data. `output` has the half that shows and stores results."""

from collections.abc import Iterable
from typing import Any, Literal

from xdrift import text
from xdrift.data.dataset import Dataset
from xdrift.data.periods import Periods
from xdrift.datasets import catalog
from xdrift.errors import MissingData
from xdrift.publish import parameters, results, settings, shell
from xdrift.publish.output import Output
from xdrift.studies.setup import PAPERS_K, Setup

Labels = bool | Literal["any"]
"""What a chapter needs: no label, two classes (True), or either two classes or a number ("any")."""


class Page(Output):
    """One run of a chapter.

    papermill hands over lists and booleans as text, so the chapter's parameters in `namespace` (the notebook's
    ``globals()``) are checked and put back as what they stand for. One that is absent takes its default. No
    other variable is touched.
    """

    def __init__(self, chapter: str, namespace: dict[str, Any]) -> None:
        shell.run_every_cell()
        shell.show_results_plainly()
        run = settings.of_run(chapter, namespace)
        namespace.update(run.values)
        super().__init__(chapter, run)

    def periods(self, *, needs_labels: Labels = False) -> Periods | None:
        """The chapter's own data. Without it, or the labels that it needs, the page says so and ends here."""
        source = self.parameters["dataset"]
        periods = self.other(source, **self.parameters)
        if periods is None:
            self._end(results.MISSING, f"The dataset {source} is not at hand.")
            return None
        if cause := _unmet_need(periods, needs_labels):
            self.end(cause)
            return None
        kind = "**Simulated data:**" if periods.data.simulated else "Data:"
        self.say(f"{kind} this page was computed on {text.name(periods.data.name)}, {_size(periods)}.")
        if methods := [f"the {role} {text.name(name)}" for role, name in self._own_methods.items()]:
            self.say(f"It uses {text.listed(methods)}.")
        return periods

    def experiment(self, *, needs_labels: Labels = False) -> Setup | None:
        """The chapter's periods, with the forests' settings."""
        periods = self.periods(needs_labels=needs_labels)
        if periods is None:
            return None
        experiment = self.on(periods)
        if "k" not in self.parameters:
            return experiment
        self._record({"used": {"k": experiment.k}})
        if experiment.k != (self.parameters["k"] or PAPERS_K):
            self.say(
                f"The table has only {text.counted(len(periods.features), 'feature')}, so k is {experiment.k} "
                "here. Replacing most of a row's features would make all explanations look alike."
            )
        return experiment

    def experiments(self, sources: Iterable[str], **options: Any) -> list[Setup] | None:
        """The chapter's settings on each dataset that is at hand. If none is, the page says so and ends here."""
        at_hand = [periods for source in sources if (periods := self.other(source, **options))]
        if not at_hand:
            self.say(
                "**Not computed: none of the chosen `datasets` is at hand.** Add one, such as `flights`."
            )
            self._end(results.MISSING, "None of the chosen datasets is at hand.")
            return None
        return [self.on(periods) for periods in at_hand]

    def on(self, periods: Periods) -> Setup:
        """The chapter's settings, on any periods."""
        return Setup.of(self.parameters, periods=periods)

    def other(self, source: str, /, **options: Any) -> Periods | None:
        """A dataset's periods, or None and a notice if its files are missing."""
        if not self._at_hand(source):
            return None
        shared = {name: value for name, value in self.parameters.items() if name in ("n_rows", "seed")}
        periods = parameters.periods_for({**shared, **options, "dataset": source})
        if not catalog.is_built_in(source):
            # Of the bytes that were parsed, should the file have changed since.
            self._record({"data": {source: periods.data.checksums}})
        return periods

    def dataset(self, source: str, *, needed: bool = True) -> Dataset | None:
        """A built-in dataset, uncut. Without it the page says so, and if it is `needed`, ends here."""
        if self._at_hand(source):
            return catalog.load(source)
        if needed:
            self._end(results.MISSING, f"The dataset {source} is not at hand.")
        return None

    def _at_hand(self, source: str) -> bool:
        optional = source in catalog.OPTIONAL and source != self.parameters.get("dataset")
        try:
            self._record({"data": {source: catalog.checksums(source)}})
        except MissingData as error:
            if optional:
                return False
            if self.parameters.get("strict"):
                raise
            self._default_run = False
            self.say(f"**Not computed: {text.name(source)} is not at hand.** {text.plain(error)}")
            return False
        if optional:  # the commentary was written without it
            self._default_run = False
        return True


def _unmet_need(periods: Periods, needs_labels: Labels) -> str | None:
    """Why the table's label will not do for a chapter, if it will not."""
    if not needs_labels:
        return None
    need = "It needs a label" if needs_labels == "any" else "It needs a label of two classes"
    if periods.data.y is None:
        return f"{need}, and none was named."
    if periods.numeric_label and needs_labels != "any":
        return f"{need}, and this table's label is a number."
    if not (periods.numeric_label or periods.has_labels):
        return f"{need}, and this table's label takes only one value."
    if not len(periods.train.labelled()):
        return f"{need}, and no row of the training period has one."
    return None


def _size(periods: Periods) -> str:
    size = f"{len(periods.rows):,} rows and {text.counted(len(periods.features), 'feature')}"
    if not periods.categories:
        return size
    noun = "category" if len(periods.categories) == 1 else "categories"
    return f"{size}, including {len(periods.categories):,} {noun}"
