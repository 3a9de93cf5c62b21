"""An audit as HTML: a whole page for a reviewer, and a summary for a notebook. Neither has a script or a link out."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from xdrift.checks.audit import questions, rules
from xdrift.checks.audit.result import Audit
from xdrift.checks.audit.wording import capitalised, number, visible
from xdrift.data.times import moment

MOST_ROWS = 1000
MOST_WINDOWS = 13
FLAGS = ["unfamiliar", "reason_changed", "reason_reversed", "score_differs", "decision_changed"]
SHOWN = ["score", "incidents", "unfamiliar_columns", "reasons", "new_reasons"]


def _shown(value: float, spec: str = "") -> str:
    """A number for a table, or a dash if it is not defined."""
    if not np.isfinite(value):
        return "–"
    return format(value, spec) if spec else number(value)


def _breakable(name: object) -> Markup:
    """A name that may wrap after its underscores, so that it need not break in the middle of a word."""
    return Markup("_<wbr>").join(map(escape, visible(name).split("_")))


TEMPLATES = Environment(
    loader=PackageLoader("xdrift.checks.audit"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: visible(value) if type(value) is str else value,
)
TEMPLATES.filters.update(moment=moment, breakable=_breakable, shown=_shown, capitalised=capitalised)
TEMPLATES.tests["known"] = pd.notna


def page(audit: Audit, show_rows: int = 0, title: str | None = None) -> str:
    """The whole of ``audit.html``."""
    windows = audit.windows
    if len(windows) > MOST_WINDOWS:
        is_kept = windows["action"].isin(["act", "watch"]) | (windows.index == audit.about["window"])
        windows = windows[is_kept].tail(MOST_WINDOWS)
    return _render(
        "page.html",
        audit,
        title=title,
        windows=pd.DataFrame(
            [audit.about["reference"], *windows.to_dict("records")], ["reference", *windows.index]
        ),
        thresholds={
            meaning: getattr(audit.thresholds, name) for name, (_, meaning) in rules.THRESHOLDS.items()
        },
        rows=_flagged_rows(audit, show_rows) if show_rows else None,
    )


def summary(audit: Audit) -> str:
    """The action, its reasons, what to do, and what found nothing."""
    return _render("summary.html", audit)


def _render(template: str, audit: Audit, **parts: Any) -> str:
    """`quiet` and `unclear` name the questions that were checked and have no incident."""
    titles = {each.name: each.title.lower() for each in questions.QUESTIONS}
    findings = audit.findings.set_index("finding").drop(audit.incidents["finding"])
    findings = findings[~findings["sentence"].isin(audit.not_checked)].rename(titles)
    # Of fidelity alone, yes is the good answer.
    is_quiet = findings["verdict"] == np.where(findings.index == "fidelity", "yes", "no")
    is_unclear = findings["verdict"] == "unclear"
    parts |= {
        "quiet": findings[is_quiet],
        "unclear": findings[is_unclear],
        "others": findings[~is_quiet & ~is_unclear],
    }
    return TEMPLATES.get_template(template).render(audit=audit, about=audit.about, **parts)


def _flagged_rows(audit: Audit, count: int) -> pd.DataFrame:
    """The last rows of the deciding window that are unfamiliar, in an incident, or differ under a new model."""
    rows = audit.rows
    is_flagged = rows.filter(FLAGS).fillna(False).any(axis="columns") | (rows["incidents"] != "")
    chosen = rows[(is_flagged & (rows["window"] == audit.about["window"])).to_numpy(bool)].tail(
        min(count, MOST_ROWS)
    )
    identifier = list(rows.columns[: rows.columns.get_loc("window")])
    return chosen[[*identifier, *(each for each in SHOWN if each in rows and (chosen[each] != "").any())]]
