"""From the tables of rolling origins to counts, findings and sentences."""

from dataclasses import replace

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.finding import Finding, Rule
from xdrift.intervals import LEVEL
from xdrift.studies.published import range_of
from xdrift.studies.tables import across_datasets, counted, how_many, pick, values_of
from xdrift.studies.when.origins import LONG, SHORT

OFTEN_CLEAR = Rule(
    "new_rows_change_explanations",
    side=1,
    margin=0,
    claim="new rows often change the explanations",
    denial="new rows seldom change the explanations",
    measure="share of cuts that have a clear excess",
    null=LEVEL,
)
OFTEN_YES = replace(
    OFTEN_CLEAR,
    name="changes_outlast_swings",
    claim="such a change often stands out from a table's slow swings",
    denial="such a change seldom stands out from a table's slow swings",
    measure="share of cuts that say yes",
)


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
    changes = counted(changes)
    cuts = counted(cuts)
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
    made = counted(tested(cuts))
    findings = []
    for rule, marks in ((OFTEN_CLEAR, made["clear"]), (OFTEN_YES, made["verdict"] == "yes")):
        share = across_datasets(marks.groupby(made["dataset"]).mean(), (0, 1))
        evidence = f"{cuts['reason'].iloc[0]}."
        if len(made):
            evidence = (
                f"in {text.names(made['dataset'].unique(), 8)}, the {rule.measure} is {share:.0%}, where false "
                f"alarms would give {LEVEL:.0%}."
            )
            if np.isnan(share.low):
                evidence += " An interval takes several datasets that differ."
        findings.append(rule.finding(share, evidence))
    return findings


def answer(changes: pd.DataFrame, cuts: pd.DataFrame, *, with_counts: bool) -> str:
    """The answer to the book's title. A partial run names its datasets, since its counts would mislead."""
    made = tested(cuts)
    if made.empty:
        return f"**There is not enough evidence to say when explanations change:** {cuts['reason'].iloc[0]}."
    whole = pick(changes, model=CUMULATIVE)
    if not with_counts:
        return f"With all rows of each table, and a cumulative model: {_by_outcome(whole)}."
    made = counted(made)
    excess = values_of(made[made["clear"]])
    size = f", by an extra {range_of(excess, '.0%')} of the importance" if len(excess) else ""
    n_yes = (made["verdict"] == "yes").sum()
    rest = (
        f" At the other {len(excess) - n_yes} the table was already wandering, so there is not enough evidence "
        "that it will last."
    )
    return (
        f"We cut each of {how_many(made['dataset'])} at {cuts['share'].nunique()} end dates. **The new "
        f"rows clearly changed a forest's explanations at {len(excess)} of the {len(made)} cuts**{size}. "
        f"**At {n_yes} of them the change stands out from the table's own slow swings.**"
        + (rest if n_yes < len(excess) else "")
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
