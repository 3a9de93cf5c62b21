"""From the tables of chapter 14 to counts, findings and sentences."""

from dataclasses import replace

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain.excess import MARGIN
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.finding import Finding, Rule
from xdrift.intervals import LEVEL, Interval
from xdrift.studies.tables import across_datasets, counted, defined, how_many, pick, values_of
from xdrift.studies.when import crossed, predictors, rules
from xdrift.studies.when.origins import LONG, SHORT, tested

OFTEN_CLEAR = Rule(
    "new_rows_change_explanations",
    side=1,
    margin=0,
    claim="new rows often change a detector's explanations",
    denial="new rows seldom change a detector's explanations",
    measure="share of end dates at which they changed",
    null=LEVEL,
)
OFTEN_YES = replace(
    OFTEN_CLEAR,
    name="changes_outlast_swings",
    claim="such a change often stands out from a table's slow swings",
    denial="such a change seldom stands out from a table's slow swings",
    measure="share of end dates at which it does",
)
FORESEES = Rule(
    "foresees",
    side=1,
    margin=0.05,
    claim="the {kind}'s rule foresees a change better than one fixed answer does",
    denial="the {kind}'s rule foresees a change no better than one fixed answer does",
    measure="lead in the share of end dates that are right",
)
THE_RULE = "the rule"
FIXED_ANSWER = "one fixed answer"


# The crossed experiment.


def rule_findings(runs: pd.DataFrame) -> list[Finding]:
    """Whether each kind of model's rule holds, under the cumulative retrain."""
    cumulative = pick(counted(runs), model=CUMULATIVE)
    return [_rule_finding(kind, pick(cumulative, kind=kind)) for kind in rules.RULES]


def _rule_finding(kind: str, runs: pd.DataFrame) -> Finding:
    """The rule's weakest cause is held against zero, or against the change that it says matters less."""
    own = rules.RULES[kind]
    name = f"rule_of_{kind.replace(' ', '_')}"
    rule = Rule(name, 1, MARGIN, own.claim, f"it is not so that {own.claim}", "lead in the excess")
    cells = {
        condition: pick(runs, condition=condition)
        for condition in (rules.LEAVES, rules.REVERSED, rules.LINK_ALONE)
    }
    for cell in cells.values():
        if defined(cell).empty:
            return rule.undecided(f"{_why_untested(cell)}.")
    excess = {condition: crossed.mean_excess(cell) for condition, cell in cells.items()}
    weakest = min(own.causes, key=lambda condition: excess[condition].value)
    lead = excess[weakest]
    if own.not_cause:
        pairs = defined(cells[weakest]).merge(defined(cells[own.not_cause]), on="dataset")
        lead = crossed.mean_excess(pairs.assign(estimate=pairs["estimate_x"] - pairs["estimate_y"]))
    return rule.finding(
        lead,
        f"with a simulated label and a retrain on all rows, the excess is {excess[rules.LEAVES]:z.0%} if a cause "
        f"leaves its range. Reversing the link alone gives {excess[rules.LINK_ALONE]:z.0%}, and reversing it by "
        f"turning the column round gives {excess[rules.REVERSED]:z.0%}.",
    )


def of_predictions(predictions: pd.DataFrame) -> str:
    """How the predictions fared."""
    predictions = predictions[predictions["prediction"] != ""]
    n_met = predictions["met"].sum()
    n_open = (predictions["verdict"] == "unclear").sum()
    return (
        "Before the first run, we predicted that a detector would follow any column that moves, and the others only a "
        f"cause or its link. Of those {len(predictions)} predictions, {n_met} are met, "
        f"{len(predictions) - n_met - n_open} are wrong, and {n_open} have not enough evidence. We added the "
        "last change afterwards."
    )


# The tables' own histories.


def shares(cuts: pd.DataFrame, by: str = "dataset") -> pd.DataFrame:
    """By dataset or kind, and length of blocks: the cuts that were tested, that are clear, and that say yes."""
    marks = pd.DataFrame(
        {"cuts": cuts["reason"] == "", "clear": cuts["clear"], "yes": cuts["verdict"] == "yes"}
    )
    return marks.groupby([cuts[by], cuts["blocks"]], sort=False).sum().reset_index()


def for_each_table(cuts: pd.DataFrame) -> pd.DataFrame:
    """`shares` for reading, with the features that are most often behind a change."""
    counts = shares(cuts).pivot_table(index="dataset", columns="blocks", sort=False)
    behind = cuts.explode("features").groupby("dataset")["features"]
    columns = {
        "end dates": counts["cuts", SHORT].astype(int),
        "changed": _pairs(counts["clear"]),
        "stands out": _pairs(counts["yes"]),
        "features behind it": behind.agg(lambda names: ", ".join(map(str, names.value_counts().index[:3]))),
    }
    return pd.DataFrame(columns, counts.index).reset_index()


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
    return [
        _often(OFTEN_CLEAR, cuts.assign(counts=cuts["clear"])),
        _often(OFTEN_YES, cuts.assign(counts=cuts["verdict"] == "yes")),
    ]


def _why_untested(rows: pd.DataFrame) -> str:
    return text.plain(rows["reason"].iloc[0])


def _often(rule: Rule, cuts: pd.DataFrame) -> Finding:
    if tested(cuts).empty:
        return rule.undecided(f"{_why_untested(cuts)}.")
    made = counted(tested(cuts))
    short, long = (
        across_datasets(counted(tested(cuts, blocks)).groupby("dataset")["counts"].mean(), (0, 1))
        for blocks in (SHORT, LONG)
    )
    evidence = (
        f"in {how_many(made['dataset'])}, the {rule.measure} is {short:.0%} with short blocks, and {long:.0%} with "
        f"long ones. False alarms would give {LEVEL:.0%}."
    )
    if np.isnan(short.low):
        evidence += " An interval takes several datasets that differ."
    return rule.finding(short, evidence)


def answer(cuts: pd.DataFrame) -> str:
    """How often a detector's explanations changed in the tables' own histories, with both lengths of blocks."""
    if tested(cuts).empty:
        reason = _why_untested(cuts)
        return f"**There is not enough evidence to say when explanations change:** {reason}."
    short, long = (counted(tested(cuts, blocks)) for blocks in (SHORT, LONG))
    n_lasting = [(made["verdict"] == "yes").sum() for made in (short, long)]
    return (
        f"We tested {how_many(short['dataset'])} at {cuts['share'].nunique()} end dates each, and shuffled "
        "history in short blocks and in long ones. "
        f"**A detector's explanations clearly changed at {short['clear'].sum()} of the {len(short)} "
        f"end dates with short blocks, and at {long['clear'].sum()} with long ones.** The change stands out from the "
        "table's own slow swings at {} and at {} of them.".format(*n_lasting)
    )


# The rules on new tables.


def of_label_models(new_cuts: pd.DataFrame) -> list[str]:
    """How often the explanations of each model of the label changed, with both lengths of blocks."""
    if new_cuts.empty:
        return []
    counts = shares(new_cuts, "kind").set_index(["kind", "blocks"])
    return [
        f"Under the label of {text.names(cuts['dataset'].unique(), 5)}, a {kind}'s explanations clearly changed at "
        f"{counts['clear'][kind, SHORT]} of {counts['cuts'][kind, SHORT]} end dates with short blocks, and at "
        f"{counts['clear'][kind, LONG]} with long ones."
        for kind, cuts in tested(new_cuts).groupby("kind", sort=False)
        if kind != rules.DETECTOR
    ]


def _marked(kind: str, cuts: pd.DataFrame) -> pd.DataFrame:
    """At which cuts the rule and each rival is right. Only cuts at which every signal could be measured count."""
    signals = list(rules.THRESHOLDS[kind])
    cuts = cuts.dropna(subset=signals)
    guesses = {
        THE_RULE: rules.expects_change(kind, rules.RULES[kind].signals, cuts),
        **{signal: rules.expects_change(kind, (signal,), cuts) for signal in signals},
        FIXED_ANSWER: cuts["clear"].mean() > 0.5,
    }
    right = {name: cuts["clear"] == guess for name, guess in guesses.items()}
    return pd.DataFrame(right).set_axis(cuts["dataset"])


def scores(new_cuts: pd.DataFrame) -> pd.DataFrame:
    """For each ``kind`` of model, length of ``blocks`` and ``guess``: at how many ``cuts`` it is ``right``."""
    rows = []
    for (kind, blocks), cuts in pick(new_cuts, reason="").groupby(["kind", "blocks"], sort=False):
        marks = _marked(str(kind), cuts)
        rows += [(kind, blocks, guess, len(marks), right.sum()) for guess, right in marks.items()]
    return pd.DataFrame(rows, columns=["kind", "blocks", "guess", "cuts", "right"])


def score_findings(new_cuts: pd.DataFrame) -> list[Finding]:
    """Whether each rule is right more often than the commoner answer is, with short blocks."""
    findings = []
    for kind, cuts in new_cuts.groupby("kind", sort=False):
        rule = replace(FORESEES, name=f"{str(kind).replace(' ', '_')}_rule_foresees")
        if tested(cuts).empty:
            findings.append(rule.undecided(f"{_why_untested(cuts)}.", kind=str(kind)))
            continue
        short, long = (_lead(_marked(str(kind), tested(cuts, blocks))) for blocks in (SHORT, LONG))
        evidence = (
            f"its lead is {short:+z.0%} of the end dates with short blocks, and {long:+z.0%} with long ones."
        )
        findings.append(rule.finding(short, evidence, kind=str(kind)))
    return findings


def _lead(marks: pd.DataFrame) -> Interval:
    right = marks.groupby("dataset").mean()
    return across_datasets(right[THE_RULE] - right[FIXED_ANSWER], (-1, 1))


def by_guess(scores: pd.DataFrame) -> pd.DataFrame:
    """`scores` for reading: a row a guess, and a column for each kind of model."""
    counts = scores.pivot_table("right", "guess", ["kind", "blocks"], sort=False)
    counts.loc["end dates in all"] = scores.groupby(["kind", "blocks"])["cuts"].first()
    order = [THE_RULE, *predictors.SIGNALS, FIXED_ANSWER, "end dates in all"]
    table = pd.DataFrame({kind: _pairs(counts[kind]) for kind in scores["kind"].unique()})
    return table.loc[[guess for guess in order if guess in table.index]].fillna("").reset_index()


# For both.


def untested(table: pd.DataFrame) -> list[str]:
    """A sentence for each dataset of which some cuts or cells could not be tested."""
    if table.empty:
        return []
    reasons = table[table["reason"] != ""].groupby("dataset", sort=False)["reason"].first()
    return [
        f"There is not enough evidence in some tests of {text.name(name)}: {text.plain(reason)}."
        for name, reason in reasons.items()
    ]


def _pairs(counts: pd.DataFrame) -> pd.Series:
    """Each row's count with short blocks, and that with long ones."""
    both = counts.reindex(columns=[SHORT, LONG]).dropna(how="all").fillna(0)
    return both.apply(lambda pair: "{:.0f} and {:.0f}".format(*pair), axis="columns")
