"""The front page: the book's answers for one dataset."""

from collections.abc import Sequence

import numpy as np

from xdrift.explain.history import CUMULATIVE, MARGIN, WINDOW_ONLY
from xdrift.finding import Finding
from xdrift.studies import detection, drift, fidelity, placebo, shuffles, transfer
from xdrift.studies.setup import Setup

QUESTIONS = {
    "covariate_drift": "Do the inputs drift?",
    "concept_drift": "Does their link to the label change?",
    "explanations_change": "Do explanations change? (cumulative)",
    "explanations_change_window_only": "Do explanations change? (window-only)",
    "detection_decline": "Does detection decline?",
    "fidelity_decline": "Does fidelity decline?",
}
"""The findings that speak of drift. A transfer gap does not: a new seed alone opens one."""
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
        drift.covariate_finding(setup.periods, setup.seed),
        drift.concept_finding(setup.periods, setup.seed),
        detection.finding(setup),
        fidelity.finding(setup),
        transfer.finding(setup, CUMULATIVE),
        placebo.finding(setup),
        transfer.finding(setup, WINDOW_ONLY),
        *shuffles.change_findings(setup, n_shuffles),
    ]


def line(finding: Finding) -> str:
    """A finding as an item of a list, with a link to the figure that shows it."""
    chapter, figure = FIGURES[finding.name]
    link = f"[the figure in chapter {int(chapter[:2])}](/notebooks/{chapter}.ipynb#figure-{figure})"
    return f"- {finding.sentence} See {link}."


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
