"""An answer to one of the book's questions: a verdict, its evidence and a sentence that follows from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xdrift.intervals import Interval, Verdict

WORDS = {"yes": "yes", "no": "no", "unclear": "not enough evidence"}
"""What people read for each stored verdict."""


def in_words(verdict: str) -> str:
    """A verdict as people read it.

    Examples
    --------
    >>> in_words("unclear")
    'not enough evidence'
    """
    return WORDS[verdict]


def with_verdicts_in_words(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its verdicts as people read them. Other text, which may be a user's, stays."""
    table = table.copy()
    for position, (_, column) in enumerate(table.items()):
        if _holds_verdicts(column):
            table.isetitem(position, [_reworded(cell) for cell in column])
    for axis in ("index", "columns"):
        if _holds_verdicts(getattr(table, axis)):
            table = table.rename(_reworded, axis=axis)
    return table


def _holds_verdicts(cells: pd.Series | pd.Index) -> bool:
    if cells.dtype.kind != "O" or not len(cells):
        return False
    return "verdict" in str(cells.name) or all(
        isinstance(cell, str) and cell in WORDS for cell in cells.dropna()
    )


def _reworded(cell: object) -> object:
    return WORDS.get(cell, cell) if isinstance(cell, str) else cell


@dataclass(frozen=True)
class Finding:
    """`claim` and `denial` are the clauses for yes and no; `evidence` is a sentence in Markdown.

    `doubt` is the clause for a verdict of "unclear" that leaves only a part of the question open.
    """

    name: str
    verdict: Verdict
    claim: str
    denial: str
    evidence: str
    measure: str
    estimate: Interval = Interval(np.nan)
    doubt: str = ""

    @property
    def sentence(self) -> str:
        """The verdict in bold, then the evidence."""
        lead = {
            "yes": self.claim,
            "no": self.denial,
            "unclear": self.doubt or f"there is not enough evidence to say whether {self.claim}",
        }[self.verdict]
        return f"**{lead[0].upper()}{lead[1:]}:** {self.evidence}"


@dataclass(frozen=True)
class Rule:
    """How one question is judged and worded. Every verdict that comes from an interval goes through one.

    The answer is yes if the interval lies above `null` for a `side` of 1, or below it for -1, and the estimate is
    beyond the `margin` of no effect. `claim`, `denial` and `measure` may have fields for `finding` to fill.

    >>> rule = Rule("rises", 1, 0.03, "{what} rises", "{what} does not rise", "relative change")
    >>> rule.finding(Interval(0.05, -0.01, 0.11), "it changes by 5%.", what="fidelity").sentence
    '**There is not enough evidence to say whether fidelity rises:** it changes by 5%.'
    """

    name: str
    side: int
    margin: float
    claim: str
    denial: str
    measure: str
    null: float = 0.0

    def verdict(self, interval: Interval) -> Verdict:
        return interval.judge(self.side, self.margin, self.null)

    def finding(
        self, interval: Interval, evidence: str, verdict: Verdict | None = None, **words: str
    ) -> Finding:
        """The finding of an interval. `verdict` is for a test that knows more than its interval shows."""
        claim, denial, measure = (each.format(**words) for each in (self.claim, self.denial, self.measure))
        return Finding(
            self.name, verdict or self.verdict(interval), claim, denial, evidence, measure, interval
        )

    def undecided(self, why: str, **words: str) -> Finding:
        """The finding where nothing could be measured."""
        return self.finding(Interval(np.nan), why, None, **words)


def findings_table(findings: list[Finding]) -> pd.DataFrame:
    """A row a finding."""
    rows = [(each.name, each.verdict, each.measure, each.estimate) for each in findings]
    return pd.DataFrame(rows, columns=["finding", "verdict", "measure", "estimate"])
