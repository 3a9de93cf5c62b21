"""Chapter 11: each published claim, judged on each dataset by the intervals of its parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.data.dataset import Dataset
from xdrift.drift.concept import Effort
from xdrift.finding import Finding
from xdrift.intervals import Verdict, limits, share
from xdrift.studies import claims, detection, rocket_league
from xdrift.studies.claims import Part
from xdrift.studies.drift import link
from xdrift.studies.setup import Setup, Several, by_name
from xdrift.studies.shots import of_frames
from xdrift.studies.stability import Settings
from xdrift.studies.tables import Study, across_datasets, counted, defined, how_many

CLAIMS = {
    "A1": "Most features drift",
    "A2": "No concept drift is detected",
    "A3": "Detection declines steadily, for every model",
    "A4": "Window-only models detect better than the static one",
    "A5": "Structure is stable but slowly diffuses",
    "A6": "The static model's explanations are the most concentrated",
    "A7": "ExIFFI beats random at every k",
    "A8": "Fidelity declines for every model",
    "A9": "Old explanations transfer in part",
    "A10": "The transfer gap does not widen",
    "A11": "The last window's model has the best PR-AUC in every window",
    "A12": "Structure, detection and fidelity need separate monitoring",
    "B1": "accelerate is unstable despite low drift",
    "B2": "PlayerSpeed is stable despite high drift, and BallAcceleration is stable",
}
WORDS = {"yes": "holds", "no": "does not hold", "unclear": "not enough evidence"}
OF_ITS_TABLE = ("A1", "A2", "A11")
"""Claims that describe paper A's own table. Another table can be unlike it, but cannot fail them."""
ITS_TABLE = "ieee-cis"
RECONSTRUCTED = ("B1", "B2")
"""Claims that we judge by a formula that we reconstructed, on classes that we guessed."""
JUDGED_APART = OF_ITS_TABLE + RECONSTRUCTED
LIKENESS = {"yes": "as in the paper", "no": "unlike the paper", "unclear": WORDS["unclear"]}
"""What people read for the verdicts on those five."""
OUTCOMES = {
    (True, False): "held",
    (True, True): "mixed",
    (False, True): "failed",
    (False, False): "undecided",
}
"""By whether a claim holds on some dataset, and whether it does not on some."""
APART = "not counted"
NOT_GENERAL = "did not generalise"
"""What people read for "failed"."""


@dataclass(frozen=True, repr=False)
class Replication(Study):
    """The two papers' claims on several datasets, as `judge_claims` returns them.

    Attributes
    ----------
    summary : str
        How many claims had each outcome, in Markdown.
    outcomes : DataFrame
        A row a ``claim``: its ``statement``, the number of datasets with each verdict, and its ``outcome``.
        That is "held" if it holds wherever the data can decide, and "failed" if it holds nowhere, which means
        that it did not generalise. It is "mixed" or "undecided" otherwise. Simulated datasets count only if there is no
        real one. A1, A2 and A11 describe paper A's own table, and B1 and B2 rest on our guesses, so those five are
        "not counted".
    findings : list of Finding
        One a claim: "yes" if it held, "no" if it fails on any of those datasets, and otherwise "unclear".
        A1, A2 and A11 are "unclear" without paper A's own table.
    verdicts : DataFrame
        For each ``dataset`` and ``claim``, the ``verdict`` and the quantity that speaks least for it.
    parts : DataFrame
        Every ``quantity`` behind a claim: its ``estimate``, its ``margin`` round the ``null``, the
        ``published`` figure, its ``verdict``, and whether it ``decides``.
    datasets : DataFrame
        Each dataset's ``rows``, ``features`` and ``k``, and the static model's ``ROC-AUC``.
    """

    summary: str
    outcomes: pd.DataFrame
    findings: list[Finding]
    verdicts: pd.DataFrame
    parts: pd.DataFrame
    datasets: pd.DataFrame


def judge_claims(
    datasets: Several,
    shots: Dataset | None = None,
    *,
    n_trees: int = 300,
    n_seeds: int = 20,
    forests: str = "seeds",
    k: int | None = None,
    ks: Sequence[int] = (1, 3, 5, 10, 20),
    sample_rows: int = 0,
    random_draws: int = 1,
    test_effort: str = "default",
    positive_shots: Sequence[str] = (),
    negative_shots: Sequence[str] = ("noise",),
    decay: float = 0.7,
    history: int = 3,
    n_rounds: int = 100,
    sliding: int = 0,
    seed: int = 42,
) -> Replication:
    """Judge paper A's twelve claims on each dataset, and paper B's two on its own file.

    Parameters
    ----------
    datasets : list of Periods, or dict from a name to each
        From `xdrift.split`. Without two classes, a dataset cannot test the claims about detection.
    shots : Dataset, optional
        From ``xdrift.load("rocket-league")``. Without it, paper B's claims are left out.
    n_trees, n_seeds, forests, k, ks, sample_rows, random_draws, test_effort
        For paper A's claims, as the notebooks' parameters of the same names.
    positive_shots, negative_shots, decay, history, n_rounds, sliding
        For paper B's, as in `replay_rocket_league`.
    seed : int

    Returns
    -------
    Replication

    Examples
    --------
    >>> import xdrift as xd
    >>> from xdrift import studies
    >>> periods = xd.split(xd.simulate("sudden", n_rows=2000, rng=0))
    >>> study = studies.judge_claims([periods], n_trees=20, n_seeds=2, ks=[1, 3], test_effort="quick")
    >>> study.outcomes.set_index("claim").loc["A7", "outcome"]
    'held'
    """
    arguments = dict(locals())
    effort = link.effort(test_effort)
    settings = Settings(decay, history, n_rounds, sliding)
    cycles = None if shots is None else of_frames(shots, positive_shots, negative_shots)
    setups = [Setup.of(arguments, periods=periods) for periods in by_name(datasets).values()]

    of_paper_a = pd.concat(parts_a(setup, list(ks), effort) for setup in setups)
    of_paper_b = []
    if cycles is not None:
        of_paper_b.append(parts_b(rocket_league.judged(rocket_league.standings(cycles, settings, seed))))
    parts = pd.concat([of_paper_a, *of_paper_b], ignore_index=True)
    evidence = counted(of_paper_a)
    tallied = outcomes(pd.concat([evidence, *of_paper_b], ignore_index=True))
    on_all_tables = tallied.set_index("claim")
    on_its_table = outcomes(evidence[evidence["dataset"] == ITS_TABLE]).set_index("claim")
    return Replication(
        summary=summary(tallied, how_many(evidence["dataset"])),
        outcomes=tallied,
        findings=[
            _finding(claim, on_its_table if claim in OF_ITS_TABLE else on_all_tables)
            for claim in tallied["claim"]
        ],
        verdicts=verdicts(parts),
        parts=parts,
        datasets=pd.DataFrame(map(_described, setups)),
    )


def _described(setup: Setup) -> dict[str, Any]:
    sizes = {"rows": len(setup.periods.rows), "features": len(setup.features), "k": setup.k}
    return {"dataset": setup.name, **sizes, "ROC-AUC": detection.skill(setup)}


def parts_a(setup: Setup, ks: Sequence[int], effort: Effort) -> pd.DataFrame:
    """The parts of those of paper A's claims that one dataset can test."""
    parts = [
        *claims.drift_parts(setup, effort),
        *claims.detection_parts(setup),
        *claims.structure_parts(setup),
        *claims.fidelity_parts(setup, ks),
        *claims.transfer_parts(setup),
        *claims.monitoring_parts(setup),
    ]
    return as_table(parts, setup.name)


def parts_b(judged: pd.DataFrame) -> pd.DataFrame:
    """The parts of paper B's claims, from `rocket_league.judged`."""
    parts = []
    for row in judged.itertuples():
        rank_word = "high" if row.side == rocket_league.HIGH else "low"
        part = Part(
            claim=row.claim,
            quantity=row.quantity,
            published=rank_word if row.decides else str(row.published),
            estimate=row.estimate,
            verdict=row.verdict,
            null=row.null,
            margin=row.margin,
            spec=".0f" if row.decides else ".2f",
            decides=row.decides,
        )
        parts.append(part)
    return as_table(parts, "rocket-league")


def as_table(parts: Iterable[Part], dataset: str) -> pd.DataFrame:
    """A row a part, in the order of the claims."""
    in_order = sorted(parts, key=lambda part: list(CLAIMS).index(part.claim))
    table = pd.DataFrame(in_order, columns=Part._fields)
    table.insert(0, "dataset", dataset)
    return table.assign(verdict=table["verdict"].map(WORDS))


def verdicts(parts: pd.DataFrame) -> pd.DataFrame:
    """A claim fails if any part that decides it fails, and holds if all hold. The part shown is the weakest."""
    strength = {WORDS[verdict]: place for place, verdict in enumerate(claims.WEAKEST_FIRST)}
    deciding = parts[parts["decides"]]
    weakest_first = deciding.sort_values("verdict", key=lambda words: words.map(strength), kind="stable")
    return weakest_first.drop_duplicates(["dataset", "claim"]).sort_index()


def tally(parts: pd.DataFrame) -> pd.DataFrame:
    """For each claim that was tested, the number of datasets with each verdict."""
    decided = verdicts(parts)
    counts = pd.crosstab(decided["claim"], decided["verdict"])
    tested = [claim for claim in CLAIMS if claim in counts.index]
    return counts.reindex(index=tested, columns=list(WORDS.values()), fill_value=0).rename_axis(columns=None)


def outcomes(parts: pd.DataFrame) -> pd.DataFrame:
    """The `tally`, with each claim's statement and its outcome over all the datasets."""
    table = tally(parts).reset_index()
    table.insert(1, "statement", table["claim"].map(CLAIMS))
    holds_somewhere = table[WORDS["yes"]] > 0
    fails_somewhere = table[WORDS["no"]] > 0
    table["outcome"] = [OUTCOMES[pair] for pair in zip(holds_somewhere, fails_somewhere)]
    return table.assign(outcome=table["outcome"].mask(table["claim"].isin(JUDGED_APART), APART))


def words_for(claim: str) -> dict[str, str]:
    """What people read for each verdict on a claim."""
    return LIKENESS if claim in JUDGED_APART else WORDS


def for_reading(parts: pd.DataFrame) -> pd.DataFrame:
    """With each quantity's ``title``, and its ``verdict`` as yes, no or unclear, and in the ``words`` for its claim."""
    verdict = parts["verdict"].map({word: verdict for verdict, word in WORDS.items()})
    decides = parts.groupby("quantity")["decides"].transform("any")
    return parts.assign(
        title=parts["quantity"] + np.where(decides, "", " (our addition)"),
        verdict=verdict,
        words=[words_for(claim)[each] for claim, each in zip(parts["claim"], verdict)],
    )


def summary(outcomes: pd.DataFrame, where: str) -> str:
    """The count of each outcome, in bold, and the claims behind it. `where` names the datasets."""
    phrases = {
        "held": "held wherever the data could decide",
        "mixed": "held only on some",
        "failed": NOT_GENERAL,
        "undecided": "had not enough evidence",
    }
    counts = []
    for outcome, phrase in phrases.items():
        if len(names := outcomes["claim"][outcomes["outcome"] == outcome]):
            counts.append(f"{len(names)} {phrase} ({', '.join(names)})")
    return (
        f"**We tried {(outcomes['outcome'] != APART).sum()} of paper A's general claims on {where}: "
        f"{text.listed(counts)}.** That refutes none of its figures. We do not count "
        f"{text.listed(OF_ITS_TABLE)}, which describe its own table, nor paper B's claims, whose formula we had to "
        "reconstruct."
    )


def _finding(claim: str, tallied: pd.DataFrame) -> Finding:
    """`tallied` is by claim, and holds only the datasets that can judge this one."""
    holds, fails, undecided = tallied[list(WORDS.values())].reindex([claim], fill_value=0).iloc[0].tolist()
    verdict: Verdict = "no" if fails else "yes" if holds else "unclear"
    evidence = (
        f"it holds on {text.counted(holds, 'dataset')}, not on {fails}, and is undecided on {undecided}."
    )
    return Finding(
        claim,
        verdict,
        f"claim {claim} holds wherever the data can decide",
        f"claim {claim} does not hold in our run on some data",
        evidence if claim in tallied.index else "it describes paper A's own table, which was not used.",
        "share of the deciding datasets on which it holds",
        share(holds, holds + fails),
    )


def pooled_correlations(parts: pd.DataFrame) -> pd.DataFrame:
    """A12 over the datasets that count: the mean of each correlation, with an interval from how the datasets differ."""
    by_quantity = defined(counted(parts[parts["claim"] == "A12"])).groupby("quantity", sort=False)["estimate"]
    means = [claims.apart(str(quantity), across_datasets(each, (-1, 1))) for quantity, each in by_quantity]
    return as_table(map(claims.beside, means), "mean over datasets")


def beside_paper(parts: Iterable[Part]) -> pd.DataFrame:
    """Some claims on one dataset, for reading."""
    table = for_reading(as_table(parts, ""))
    ours = [format(limits(estimate), spec) for estimate, spec in zip(table["estimate"], table["spec"])]
    return pd.DataFrame(
        {
            "claim": table["claim"],
            "quantity": table["title"],
            "paper A": table["published"],
            "this run": ours,
            "verdict": table["words"],
        }
    )


def sentence(parts: pd.DataFrame, claim: str) -> str:
    """Where one claim holds, where it does not, and which datasets cannot test it."""
    decided = for_reading(verdicts(parts[parts["claim"] == claim]))
    datasets = {
        word: list(decided["dataset"][decided["words"] == word]) for word in words_for(claim).values()
    }
    of_same_paper = parts[parts["claim"].str.startswith(claim[0])]
    tested = set(decided["dataset"])
    datasets["not testable"] = [name for name in of_same_paper["dataset"].unique() if name not in tested]
    return " ".join(
        f"**{word.capitalize()}:** {text.names(names, 12)}." for word, names in datasets.items() if names
    )
