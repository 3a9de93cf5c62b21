"""The book's answers for one dataset, which are the front page of a report."""

from collections.abc import Sequence

import numpy as np

from xdrift import text
from xdrift.explain.excess import MARGIN
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.finding import Finding
from xdrift.studies import detection, fidelity, placebo, shuffles, swings, transfer
from xdrift.studies.drift.alarm import covariate_finding
from xdrift.studies.drift.link import concept_finding
from xdrift.studies.setup import Setup

QUESTIONS = {
    "covariate_drift": "Do the inputs drift?",
    "concept_drift": "Does their link to the label change?",
    "explanations_change": "Do explanations change after a retrain on all rows?",
    "explanations_change_window_only": "Do they change after a retrain on the last window?",
    "detection_decline": "Does the old model get worse at finding the positives?",
    "fidelity_decline": "Do its own explanations become less faithful?",
}
"""The findings that speak of drift, each with the question that its verdict answers."""
GAP_QUESTIONS = {
    "transfer_gap": "Are old explanations less faithful to a model of all rows?",
    "transfer_gap_window_only": "Are they less faithful to a model of one window?",
    "transfer_gap_beyond_seed": "Is that gap larger than a new seed alone opens?",
}
BY_WINDOW_COUNT = {"detection_decline": detection.finding, "fidelity_decline": fidelity.finding}
FIGURES = {
    "covariate_drift": ("02_drift", "alarm"),
    "concept_drift": ("02_drift", "residual"),
    "detection_decline": ("03_detection", "swing"),
    "fidelity_decline": ("05_fidelity", "by_window"),
    "transfer_gap": ("06_transfer", "transfer"),
    "transfer_gap_window_only": ("06_transfer", "transfer"),
    "transfer_gap_beyond_seed": ("09_controls", "seeds"),
    "explanations_change": ("09_controls", "shuffles"),
    "explanations_change_window_only": ("09_controls", "shuffles"),
}
"""The chapter, and the name of the figure, that show each finding."""


def findings(setup: Setup, n_shuffles: int = 39) -> list[Finding]:
    """In the order of ``findings.csv``."""
    return [
        covariate_finding(setup.periods, setup.seed),
        concept_finding(setup.periods, setup.seed),
        detection.finding(setup),
        fidelity.finding(setup),
        transfer.finding(setup, CUMULATIVE),
        placebo.finding(setup),
        transfer.finding(setup, WINDOW_ONLY),
        *shuffles.change_findings(setup, n_shuffles),
    ]


def opening(setup: Setup, answers: Sequence[Finding]) -> str:
    """The `headline`, and what was done."""
    periods = setup.periods
    time = periods.data.time
    order = "In the table's own order" if time is None else f"In order of {text.name(time.name)}"
    return (
        f"{headline(answers)}\n\n{order}, the first {len(periods.train):,} rows train an anomaly detector "
        f"({text.plain(setup.learner.title)}). We follow it through "
        f"{text.counted(len(periods.windows), 'later window')}. "
        "A cumulative model is trained again on all rows so far, and a window-only model on the latest window. "
        "Brackets hold 95% intervals."
    )


def account(setup: Setup, answers: Sequence[Finding], window_counts: Sequence[int]) -> list[str]:
    """A paragraph for each finding, under the question that it answers."""
    by_name = {each.name: each for each in answers}

    def paragraph(name: str, question: str) -> str:
        finding = by_name[name]
        chapter, figure = FIGURES[name]
        sentences = [f"*{question}* {finding.sentence}"]
        if name in BY_WINDOW_COUNT and np.isfinite(finding.estimate.value):
            by_count = swings.by_window_count(BY_WINDOW_COUNT[name], setup, window_counts)
            sentences.append(swings.window_counts_sentence(by_count))
        link = f"[the figure in chapter {int(chapter[:2])}](/notebooks/{chapter}.ipynb#figure-{figure})"
        return " ".join([*sentences, f"See {link}."])

    return [
        *(paragraph(*each) for each in QUESTIONS.items()),
        "The last three questions are no test of drift: a new seed alone opens a gap, and heavy drift can close one.",
        *(paragraph(*each) for each in GAP_QUESTIONS.items()),
    ]


def headline(answers: Sequence[Finding]) -> str:
    """The title's answer for one table. It rests on the shuffled history and the alarm, and never on a gap."""
    by_name = {each.name: each for each in answers}
    changes = {
        "cumulative": by_name["explanations_change"],
        "window-only": by_name["explanations_change_window_only"],
    }
    drifts = by_name["covariate_drift"].verdict == "yes"
    says_yes = [model for model, each in changes.items() if each.verdict == "yes"]
    clear = [model for model, each in changes.items() if each.estimate.judge(1, MARGIN) == "yes"]
    if says_yes:
        cause = "The inputs drift, and" if drifts else "No single input shows a clear shift, yet"
        return (
            f"**The explanations do not survive.** {cause} a {' or '.join(says_yes)} model explains the same rows "
            "differently, by more than chance would make it."
        )
    if clear:
        return (
            "**The new rows change the explanations, but there is not enough evidence that the change will last.** "
            f"A {' or '.join(clear)} model explains the same rows differently. But the table was already wandering "
            "during training, and may swing back."
        )
    if all(each.verdict == "no" for each in changes.values()):
        verdict = "the explanations change no more than they would by chance"
    else:
        verdict = "there is not enough evidence to say whether the explanations change beyond chance"
    if drifts:
        return f"**The inputs drift, but {verdict}.**"
    if any(np.isnan(each.estimate.value) for each in changes.values()):
        return f"**{verdict.capitalize()}.** The reason is below."
    sentences = ["**Neither the inputs nor the explanations show a clear change.**"]
    if any(each.verdict != "no" for each in changes.values()):
        sentences.append("There is not enough evidence to rule one out.")
    if by_name["concept_drift"].verdict == "yes":
        sentences.append(
            "The link to the label does change, which a detector cannot see: audit the model that uses the label."
        )
    return " ".join(sentences)
