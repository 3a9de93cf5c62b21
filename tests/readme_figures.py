"""Compare the README's findings with a build of the default book: ``make readme``."""

import sys
from pathlib import Path

import pandas as pd

README = Path(__file__).parents[1] / "README.md"
KINDS = ["detector", "booster", "linear model"]
LEAVES = "a cause leaves its range"
PAIRS = ["Isolation Forest, ExIFFI", "Isolation Forest, SHAP", "XGBoost, SHAP"]


def phrases(results: Path) -> list[str]:
    """What the README must say, word for word, if its figures are those of these stored tables."""

    def table(name, index=None):
        return pd.read_csv(results / f"{name}.csv", index_col=index)

    headline = table("14_when/headline", "figure")["value"]
    excess = table("14_when/predictions", ["model", "condition", "kind"])["estimate"].sort_index()
    leaves, link = (excess["cumulative", name][KINDS] for name in (LEAVES, "the link alone is reversed"))
    means = table("15_other_models/means").query("model == 'window only' and measure == 'moved'")
    moved = means.set_index("method")["estimate"][PAIRS]
    retrains = table("16_steady_retraining/means").query("measure == 'moved'")
    by_policy = retrains.groupby("policy")["estimate"].mean()
    steady = table("16_steady_retraining/findings", "finding")
    moves_less, loses = (steady.loc[name] for name in ("steady_moves_less", "steady_loses_accuracy"))
    warnings = table("12_boosted_trees/findings", "finding")
    shift = warnings.loc["shift_warns_of_error"]
    estimate = warnings.loc["estimate_warns_of_error"]
    claims = table("11_replication/outcomes")["outcome"].value_counts().drop("not counted")
    return [
        f"columns of {headline['datasets']:.0f} real datasets",
        "move {:.0%} beyond chance, XGBoost's {:.0%}, and a linear model's {:.0%}".format(*leaves),
        "they move {:z.0%}, {:.0%} and {:.0%}".format(*link),
        f"follows the range too, by {excess['window only', LEAVES, 'booster']:.0%}",
        f"Of {headline['cuts']:.0f} end dates",
        f"changed at {headline['cuts clear']:.0f} with",
        f"at {headline['long-block cuts clear']:.0f} with long ones",
        f"swings at {headline['cuts yes']:.0f} and {headline['long-block cuts yes']:.0f}",
        "moves {:.0%} of a forest's ExIFFI, {:.0%} of the same forest's SHAP values, and {:.0%} of XGBoost's".format(
            *moved
        ),
        f"moves {by_policy['steady']:.0%} of the importance, and a refit on all rows {by_policy['cumulative']:.0%}",
        "That is {:.0f} points less ({:.0f} to {:.0f})".format(
            *-100 * moves_less[["estimate", "high", "low"]]
        ),
        "loss differs by {estimate:+.0%} ({low:+.0%} to {high:+.0%})".format(**loses),
        f"{'not enough' if shift['verdict'] == 'unclear' else 'enough'} evidence to say whether a shift",
        f"with the error averages {shift['estimate']:.2f}",
        f"{'does' if estimate['verdict'] == 'yes' else 'may not'} follow the error, at {estimate['estimate']:.2f}",
        f"{claims.sum()} general claims, {claims.get('held', 0)} held, {claims.get('mixed', 0)} held only on some",
        f"and {claims.get('failed', 0)} did not generalise",
    ]


if __name__ == "__main__":
    text = README.read_text(encoding="utf-8")
    expected = phrases(Path(sys.argv[1]) / "results")
    if lacking := [phrase for phrase in expected if phrase not in text]:
        sys.exit("The README disagrees with this build. It should say:\n" + "\n".join(lacking))
    print(f"The README agrees with this build, in {len(expected)} statements.")
