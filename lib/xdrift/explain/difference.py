"""After a retrain: how the new explanations differ from the old, and how much of that a new seed produces."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from xdrift.explain.fidelity import is_relative, random_order, ranked
from xdrift.explain.moved import leading_changes, moved_share
from xdrift.explain.transfer import transfer_of
from xdrift.intervals import SEEDS, Estimate, over_seeds
from xdrift.models import Model

MOVED = "moved"
LEADING = "leading"
GAP = "gap"


def difference(
    model: Model,
    table: pd.DataFrame,
    before: pd.DataFrame,
    after: pd.DataFrame,
    fill: pd.DataFrame,
    k: int,
    *,
    source: str = "rows",
    rng: np.random.Generator | None = None,
) -> dict[str, Estimate]:
    """Transfer to `model`, the moved share, and the share of rows whose leading feature changes.

    `before` and `after` are an old model's and `model`'s importance for `table`. The old one may have used
    more features. With `rng`, transfer has its random control.
    """
    orders = {"baseline": ranked(after, table, k), "transferred": ranked(before, table, k)}
    if rng is not None:
        orders["random"] = random_order(table, k, rng)
    relative = is_relative(model, table)
    after = after.reindex(columns=before.columns, fill_value=0.0)
    return transfer_of(model, table, orders, fill, relative=relative, source=source) | {
        MOVED: moved_share(before, after, source),
        LEADING: Estimate.mean(leading_changes(before, after), source).within(0, 1),
    }


def beyond_the_seed(retrains: Sequence[Estimate], placebos: Sequence[Estimate]) -> tuple[Estimate, ...]:
    """One measure for the retrain, for the placebo, and for what is left. Each is given once a seed.

    `retrains` has either the same seeds as `placebos`, or just the one model that was really fitted.
    """
    whole = over_seeds(retrains)
    seed = over_seeds(placebos)
    if len(retrains) == len(placebos):
        return whole, seed, whole - seed
    # The new model is one draw of the seed, not a mean of many, so it carries one seed's whole spread.
    spread = (seed.replicates[SEEDS] - seed.value) * np.sqrt(len(placebos))
    return whole, seed, whole - seed + Estimate(0.0, {"the new model's seed": spread})
