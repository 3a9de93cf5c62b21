"""Faithful is not the same as right: do explanations name the features that really caused an incident?"""

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.explain.controls import FARTHEST
from xdrift.intervals import BATCHES, Estimate
from xdrift.stats.samples import spaced
from xdrift.studies.cache import cached
from xdrift.studies.engine import Case, Cells, Replicate, as_table, for_each_seed, over_each_seed
from xdrift.studies.setup import Setup

CHANCE = "chance"
ROWS_AN_INCIDENT = 30
MOST_INCIDENTS = 300


@cached
def true_causes(setup: Setup) -> pd.DataFrame:
    """The share of the explainer's top k features that are true causes, over the incidents in the windows.

    Each incident counts once, however long it lasts, and every seed explains its own draw of that incident's
    rows. Chance is the share of features that are causes.
    """
    data = setup.periods.data
    assert data.incidents is not None
    later = data.incidents[data.incidents["start"] >= setup.periods.edges[1]]
    incidents = later.iloc[spaced(range(len(later)), MOST_INCIDENTS)]
    means = over_each_seed(for_each_seed(_hits, setup, incidents))
    cells = {(data.name, name, len(incidents)): mean.within(0, 1) for (name,), mean in means.items()}
    return as_table(cells, "dataset", "method", "incidents")


def _hits(replicate: Replicate, incidents: pd.DataFrame) -> Cells:
    setup = replicate.setup
    rng = setup.rng("causes", replicate.number)
    rows_each = -(-ROWS_AN_INCIDENT // setup.replicates)
    picked = [one.start + rng.permutation(one.stop - one.start)[:rows_each] for one in incidents.itertuples()]
    incident_of_row = np.repeat(np.arange(len(picked)), [len(rows) for rows in picked])
    is_cause = np.array([np.isin(setup.features, causes) for causes in incidents["causes"]])[incident_of_row]

    case = Case(replicate, setup.periods.rows.take(np.concatenate(picked)), setup.training)
    orders = {setup.explainer.resolved(case.model).title: case.top(), FARTHEST: case.rules()[FARTHEST]}
    hits = {name: np.take_along_axis(is_cause, order, 1) for name, order in orders.items()}
    by_row = pd.DataFrame({name: marks.mean(axis=1) for name, marks in (hits | {CHANCE: is_cause}).items()})
    by_incident = by_row.groupby(incident_of_row).mean()
    batches = len(picked) if len(picked) < 3 * BATCHES else BATCHES
    return {(name,): Estimate.mean(shares, batches=batches) for name, shares in by_incident.items()}


def sentence(causes: pd.DataFrame) -> str:
    """The first explainer against chance and the model-free rule, on each dataset."""
    explainer = causes["method"].iloc[0]
    sentences = []
    for (name, incidents), part in causes.groupby(["dataset", "incidents"], sort=False):
        shares = part.set_index("method")["estimate"]
        sentences.append(
            f"Over {incidents} incidents in {text.name(name)}, {shares[explainer]:.0%} of the features named by "
            f"{explainer} are true causes. The rule without a model gets {shares[FARTHEST].value:.0%}, and "
            f"chance {shares[CHANCE].value:.0%}."
        )
    return " ".join(sentences)
