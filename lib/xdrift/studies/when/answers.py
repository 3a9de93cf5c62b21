"""From the tables of rolling origins to counts, findings and sentences."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.datasets.catalog import PANEL
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.finding import Finding
from xdrift.intervals import LEVEL, Estimate, Interval
from xdrift.studies.tables import pick, values_of
from xdrift.studies.when import predictors
from xdrift.studies.when.origins import LONG, SHORT

FULL_TREES = 300
PREDICTOR_FINDINGS = {
    predictors.NEW_GROUND: ("new_ground_predicts", "the share of new ground"),
    predictors.ALARM: ("alarm_distance_predicts", "the alarm's distance"),
    predictors.TRAININGS: ("training_distance_predicts", "the distance between the models' training rows"),
}


def tested(cuts: pd.DataFrame, blocks: str = SHORT) -> pd.DataFrame:
    """The cuts with one length of blocks whose test could be made."""
    return pick(cuts, blocks=blocks, reason="")


def shares(cuts: pd.DataFrame) -> pd.DataFrame:
    """For each dataset and length of blocks: the cuts that were tested, that are clear, and that say yes."""
    marks = pd.DataFrame(
        {"cuts": cuts["reason"] == "", "clear": cuts["clear"], "yes": cuts["verdict"] == "yes"}
    )
    return marks.groupby([cuts["dataset"], cuts["blocks"]], sort=False).sum().reset_index()


def headline(changes: pd.DataFrame, cuts: pd.DataFrame) -> pd.DataFrame:
    """The figures that a summary quotes. "Clear" is an excess clear of zero, with or without a yes."""
    groups = {
        "datasets": pick(changes, model=CUMULATIVE),
        "window-only datasets": pick(changes, model=WINDOW_ONLY),
        "cuts": tested(cuts, SHORT),
        "long-block cuts": tested(cuts, LONG),
    }
    figures: dict[str, float] = {}
    for name, tests in groups.items():
        excess = values_of(tests[tests["clear"]])
        figures |= {
            name: len(tests),
            f"{name} clear": len(excess),
            f"{name} yes": (tests["verdict"] == "yes").sum(),
            f"{name} least clear excess": excess.min(),
            f"{name} greatest clear excess": excess.max(),
        }
    return pd.DataFrame({"figure": list(figures), "value": list(figures.values())})


def cut_findings(cuts: pd.DataFrame) -> list[Finding]:
    """Whether more cuts have a clear excess, and whether more say yes, than the test's false alarms would give."""
    made = tested(cuts)
    questions = {
        "new_rows_change_explanations": (
            made["clear"],
            "have a clear excess",
            "new rows often change the explanations",
            "new rows seldom change the explanations",
        ),
        "changes_outlast_swings": (
            made["verdict"] == "yes",
            "say yes",
            "such a change often stands out from a table's slow swings",
            "such a change seldom stands out from a table's slow swings",
        ),
    }
    findings = []
    for name, (marks, what, claim, denial) in questions.items():
        by_dataset = marks.groupby(made["dataset"]).mean()
        share = Interval(np.nan)
        evidence = f"{cuts['reason'].iloc[0]}."
        if len(made):
            share = Estimate.mean(by_dataset, batches=len(by_dataset)).within(0, 1).interval()
            if not by_dataset.std() > 0:  # datasets that all agree show no spread, which is not certainty
                share = Interval(share.value)
            evidence = (
                f"{share:.0%} of the cuts of {text.names(made['dataset'].unique(), 8)} {what}, where false alarms "
                f"would give {LEVEL:.0%}."
            )
            if np.isnan(share.low):
                evidence += " An interval takes several datasets that differ."
        verdict = share.judge(1, 0, null=LEVEL)
        findings.append(Finding(name, verdict, claim, denial, evidence, f"share of cuts that {what}", share))
    return findings


def predictor_findings(skill: pd.DataFrame) -> list[Finding]:
    """Whether each predictor foretells the excess on a dataset that was left out."""
    findings = []
    for row in skill.to_dict("records"):
        name, subject = PREDICTOR_FINDINGS[row["predictor"]]
        evidence = f"it removes {row['estimate']:.0%} of the squared error on a dataset that was left out."
        if np.isnan(row["estimate"].value):
            evidence = f"judging it takes tested cuts of {predictors.FEWEST_DATASETS} datasets."
        findings.append(
            Finding(
                name,
                row["verdict"],
                f"{subject} predicts the excess",
                f"{subject} does not predict the excess",
                evidence,
                "share of squared error removed",
                row["estimate"],
            )
        )
    return findings


def partial_note(names: Iterable[str], n_trees: int) -> str:
    """What a run lacks of the full book's datasets and trees. Empty if it lacks neither."""
    names = list(dict.fromkeys(names))
    lacks = []
    if missing := [name for name in PANEL if name not in names]:
        lacks.append(f"leaves out {text.names(missing, 8)}")
    if n_trees < FULL_TREES:
        lacks.append(f"grows {n_trees} trees a forest in place of {FULL_TREES}")
    if not lacks:
        return ""
    return (
        f"**This run is partial.** It {', and '.join(lacks)}. So it shows how the book works, and is not the "
        "book's answer, which the full build gives."
    )


def answer(changes: pd.DataFrame, cuts: pd.DataFrame, *, with_counts: bool) -> str:
    """The answer to the book's title. A partial run names its datasets, since its counts would mislead."""
    made = tested(cuts)
    if made.empty:
        return f"**There is not enough evidence to say when explanations change:** {cuts['reason'].iloc[0]}."
    whole = pick(changes, model=CUMULATIVE)
    if not with_counts:
        return f"With all rows of each table, and a cumulative model: {_by_outcome(whole)}."
    excess = values_of(made[made["clear"]])
    size = f", by an extra {excess.min():.0%} to {excess.max():.0%} of the importance" if len(excess) else ""
    n_yes = (made["verdict"] == "yes").sum()
    return (
        f"We cut each of {text.counted(len(whole), 'real dataset')} at {cuts['share'].nunique()} end dates. **The new "
        f"rows clearly changed a forest's explanations at {len(excess)} of the {len(made)} cuts**{size}. "
        f"**At {n_yes} of them the change stands out from the table's own slow swings.** At the other "
        f"{len(excess) - n_yes} the table was already wandering, so there is not enough evidence that it will last."
    )


def _by_outcome(whole: pd.DataFrame) -> str:
    is_yes = whole["verdict"] == "yes"
    is_no = whole["verdict"] == "no"
    clauses = {
        "the explanations change beyond chance on {}": is_yes,
        "the new rows change the explanations on {}, but may only be a slow swing": whole["clear"] & ~is_yes,
        "the explanations change no more than by chance on {}": is_no,
        "there is not enough evidence on {}": ~whole["clear"] & ~is_no,
    }
    return "; ".join(
        clause.format(text.names(whole["dataset"][marks], 8))
        for clause, marks in clauses.items()
        if marks.any()
    )
