"""The audit's tables by window, feature, segment and row."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.incidents import Incident
from xdrift.checks.audit.onset import Onset
from xdrift.checks.audit.question import History, Measurement, leading, same_subject, strongest
from xdrift.checks.audit.reasons import Explained, explained, is_signed
from xdrift.checks.audit.scored import UNKNOWN, Scored, limits
from xdrift.checks.audit.windows import Part, Span, sampled
from xdrift.checks.audit.wording import described
from xdrift.drift.covariate import distances
from xdrift.finding import in_words
from xdrift.intervals import with_limits

Histories = dict[str, History]
SIZES = ["wasserstein", "psi", "unseen", "missing_reference", "missing_current"]
NO_STORY = {
    "change": "",
    "detail": "",
    "onset": None,
    "onset_low": None,
    "onset_high": None,
    "onset_shape": "",
    "from_the_start": False,
}
OF_A_LEVEL = [
    "rows",
    "share",
    "mean_score",
    "decision_rate",
    "performance",
    "observed",
    "predicted",
    "leading_reason",
]


def _by_window(rows: dict[str, Any], columns: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="window"), columns, float)


def by_feature(case: Case, history: History) -> pd.DataFrame:
    """Windows by features: the sizes that a question measured."""
    sizes = {
        case.windows.names[number]: {each.column: each.size.value for each in answer}
        for number, answer in history.by_window.items()
    }
    return _by_window(sizes, case.features.columns)


def pooled(histories: Histories) -> pd.DataFrame:
    """A row for each question and each pooled span."""
    leads = [(name, leading(answer)) for name, each in histories.items() for answer in each.timeline.pooled]
    rows = [
        (
            name,
            lead.span.name,
            len(lead.span),
            lead.action,
            lead.p_value,
            lead.span.level,
            lead.estimate or lead.size,
        )
        for name, lead in leads
    ]
    return with_limits(
        pd.DataFrame(rows, columns=["finding", "span", "rows", "action", "p_value", "level", "estimate"])
    )


def windows(case: Case, histories: Histories) -> pd.DataFrame:
    """A row a window. Its action goes by its own rows, so it does not depend on the pooled spans."""
    names = case.windows.names
    tested = {span.last: span for span in case.windows.tested}
    rows = []
    for number in range(len(names)):
        own = case.windows.span(number, number)
        span = tested.get(number, own)
        causes = _causes(histories, own)
        action = strongest(each.action for each in causes)
        is_shown = len(own) >= rules.LEAST_ROWS
        row = {
            "start": case.windows.time_of(own.start) if is_shown else None,
            "end": case.windows.time_of(own.stop - 1) if is_shown else None,
            "rows": len(own),
            "action": action if causes or number in tested else in_words("unclear"),
            "cause": "; ".join(list({each.cause: None for each in causes if each.action == action})[:2]),
            "pooled_from": names[span.first] if span.first < number else "",
            "labelled": len(own.where(case.current.has_label)),
        }
        figures = case.current.label_figures(span) | case.current.score_figures(own)
        rows.append(row | figures | _measured(case, histories, span))
    return pd.DataFrame(rows, pd.Index(names, name="window"))


def _causes(histories: Histories, window: Span) -> list[Measurement]:
    """What touches a window, and then the significant changes of its rows that are in no past break."""
    causes = []
    for history in histories.values():
        if history.question.asked == "each":
            causes += history.timeline.by_window.get(window.last, [])
        elif history.question.name in ("breaks", "table_incomplete"):
            causes += [each for each in history.answer if _touches(each, window)]
    return [each for each in causes if each.shows]


def _touches(found: Measurement, span: Span) -> bool:
    """Whether a span holds enough of a break's rows to show it. An edge that is a row off does not count."""
    if found.rows is None or not len(span) or found.change == "no rows":
        return False
    first, last = np.searchsorted(found.rows, [span.start, span.stop])
    return bool(last - first >= min(rules.SHORTEST, len(found.rows), len(span)) / 2)


def _measured(case: Case, histories: Histories, span: Span) -> dict[str, Any]:
    """The columns of ``windows`` that come from tests."""
    answers = {name: history.of(span) for name, history in histories.items()}
    nothing = Measurement(span, UNKNOWN, "", "", p_value=np.nan, subject=case.current.main.name, column="")
    loss = same_subject(nothing, answers["performance_declines"]) or nothing
    score, unfamiliar, estimated = (
        (answers.get(name) or [nothing])[0]
        for name in ("scores_shift", "unfamiliar_rows", "estimated_decline")
    )
    shifts = [each for each in answers["explanations_shift"] if not np.isnan(each.p_value)] or [nothing]
    largest = max(shifts, key=lambda each: each.size.value)
    return {
        **limits("loss", loss.size),
        "loss_p_value": loss.p_value,
        "explanation_shift": largest.size.value,
        "shifted_most": str(largest.column),
        "shift_p_value": min(each.p_value for each in shifts),
        "score_shift": score.size.value,
        "score_shift_p_value": score.p_value,
        **limits("unfamiliar", unfamiliar.evidence or UNKNOWN),
        "unfamiliar_p_value": unfamiliar.p_value,
        "columns_drifted": _drifted(case, histories, span).sum() if answers["covariate_drift"] else np.nan,
        "estimated_performance": np.nan if estimated is nothing else estimated.evidence,
    }


def _drifted(case: Case, histories: Histories, span: Span) -> np.ndarray:
    """A flag for each feature that has moved or broken in a window."""
    moved = [each.column for each in histories["covariate_drift"].of(span) if each.shows]
    broken = [each.column for each in histories["breaks"].answer if _touches(each, span)]
    return case.features.columns.isin(moved + broken)


def columns(case: Case, histories: Histories, unfamiliar: pd.Series) -> pd.DataFrame:
    """A row a feature, about the window that decides."""
    latest = case.windows.latest
    features = case.features.columns

    def figures(finding: str, headings: list[str]) -> pd.DataFrame:
        answer = histories[finding].of(latest)
        rows = [(*vars(each.size).values(), each.p_value, each.shows) for each in answer]
        return pd.DataFrame(rows, [each.column for each in answer], headings, float).reindex(features)

    shift = figures(
        "explanations_shift", ["explanation_shift", "shift_low", "shift_high", "shift_p_value", "shifted"]
    )
    moved = figures("covariate_drift", ["size", "low", "high", "p_value", "shows"])
    before = case.reference.view.take(case.reference.typical)
    after = case.current.view.take(sampled(latest.rows))
    sizes = distances(before, after)
    # A column with only a few values has no distance between them.
    has_few = np.minimum(before.count(), after.count()).between(1, rules.LEAST_ROWS - 1)
    sizes.loc[has_few, ["ks", "wasserstein", "psi"]] = np.nan
    # A break in the thin windows after the one that decides is news about its column too.
    breaks = {
        each.column: each
        for each in histories["breaks"].answer[::-1]
        if _touches(each, latest) or (each.shows and not each.is_over)
    }
    drifted = _drifted(case, histories, latest) | features.isin(list(breaks))
    stories = [
        _story(case, name, breaks.get(name)) if has else NO_STORY for name, has in zip(features, drifted)
    ]
    shares: Any = [np.nan] * 4
    if explanations := case.explanations:
        typical, current = explanations.by_reason
        shares = [explanations.typical.shares(), explanations.current.shares(latest.rows)]
        shares += [
            each[case.features.reason_of]
            for each in (typical.reason_shares(), current.reason_shares(latest.rows))
        ]
    table = {
        **dict(zip(["importance", "importance_now", "reason_reference", "reason_current"], shares)),
        "cares": case.matters | (shift["explanation_shift"] > case.settings.thresholds.shift),
        "calendar": case.calendar,
        **shift,
        "shifted": shift["shifted"] == 1,
        "unfamiliar": unfamiliar,
        "drifted": drifted,
        "distance": moved["size"].fillna(sizes["ks"]).fillna(sizes["total_variation"]),
        "drift_p_value": moved["p_value"],
        **sizes[SIZES],
        "windows_drifted": sum(_drifted(case, histories, span) for span in case.windows.tested),
        **pd.DataFrame(stories, features, list(NO_STORY)),
    }
    return pd.DataFrame(table, features).rename_axis("feature")


def _story(case: Case, name: Any, a_break: Measurement | None) -> dict[str, Any]:
    """What a column's change is, and its onset."""
    latest = case.windows.latest
    if a_break and a_break.rows is not None:
        rows = a_break.rows
        began = Onset(rows[0], rows[0], rows[0], "step")
        change = a_break.evidence
    else:
        began = case.began(name, latest)
        rows = np.arange(np.clip(began.start, latest.start, latest.stop - rules.FEWEST_ROWS), latest.stop)
        change = case.change_in(name, rows)
    which = "" if np.array_equal(rows, latest.rows) else f" ({case.windows.during(rows)})"
    times = map(case.windows.time_of, began[:3])
    return dict(zip(NO_STORY, (change.kind, change.detail + which, *times, began.shape, began.low == 0)))


def reason_shares(case: Case) -> pd.DataFrame:
    """Windows by reasons: the share of rows that have the reason."""
    shares = {}
    if case.explanations:
        typical, current = case.explanations.by_reason
        shares["reference"] = typical.reason_shares()
        for span in case.windows.tested:
            shares[case.windows.names[span.last]] = current.reason_shares(span.rows)
    return _by_window(shares, case.features.reasons)


def segments(case: Case, history: History) -> pd.DataFrame:
    """A row for each level that has enough rows in the window that decides."""
    latest = case.windows.latest
    losses = {each.segment: each for each in history.of(latest)[::-1] if each.change == "loss"}
    records = []
    for level, span in case.levels_in(latest, rules.LEAST_ROWS):
        before = case.reference.whole.where(level.flags[0])
        then = _of_level(case.reference, before, len(case.reference))
        now = _of_level(case.current, span, len(latest))
        if case.explanations:
            typical, current = case.explanations.by_reason
            then["leading_reason"] = _commonest_leader(typical, level.flags[0][case.reference.typical])
            now["leading_reason"] = _commonest_leader(current, span.rows)
        record = {"segment": level.segment, "level": level.name} | now
        record |= {f"{name}_reference": then[name] for name in OF_A_LEVEL}
        if case.new:
            new = _of_level(case.new, span, len(latest))
            record |= {
                f"new_{name}": new[name]
                for name in ("mean_score", "decision_rate", "performance", "predicted")
            }
        loss = losses.get(level.key)
        record["loss"], record["loss_p_value"] = (loss.size.value, loss.p_value) if loss else (np.nan, np.nan)
        records.append(record)
    return pd.DataFrame(records, columns=None if records else ["segment", "level", *OF_A_LEVEL, "loss"])


def _of_level(table: Scored, part: Part, n_rows: int) -> dict[str, Any]:
    figures = table.score_figures(part) | table.label_figures(part)
    return {"rows": len(part), "share": len(part) / n_rows, **figures, "leading_reason": ""}


def _commonest_leader(reasons: Explained, rows: np.ndarray) -> str:
    leaders = reasons.order[rows, 0][reasons.leading[rows, 0] != 0]
    return str(reasons.names[np.bincount(leaders).argmax()]) if len(leaders) >= rules.LEAST_ROWS else ""


def rows(case: Case, histories: Histories, incidents: list[Incident]) -> pd.DataFrame:
    """What the audit says of each current row, in the owner's order. A row whose time cannot be read is left blank."""
    current = case.current
    figures = {
        "window": pd.Categorical.from_codes(case.windows.number_of_row, case.windows.names),
        "score": current.scores,
    }
    if case.explanations:
        figures |= case.explanations.by_reason[1].as_columns(is_signed(case.model, case.settings))
    if current.classes:
        by_class = explained(current, case.settings, by_class=True).grouped(case.features)
        figures["predicted_class"] = pd.Categorical.from_codes(current.predicted_classes, current.classes)
        figures["predicted_reasons"] = by_class.as_columns(is_signed=True)["reasons"]
    for history in histories.values():
        figures |= history.question.row_figures()
    table = pd.DataFrame(
        figures | {"incidents": _marks(incidents, len(current)), "broken": case.touched_by(case.breaks)}
    )
    if (time := current.time) is not None:
        table.insert(1, _free_name(time.name, "time", table), time.array)
    if len(table) < len(current.index):
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), "boolean"))
    table = (
        table.set_axis(current.positions).reindex(pd.RangeIndex(len(current.index))).set_axis(current.index)
    )
    if case.settings.identifier is not None:
        column = current.given.column(case.settings.identifier)
        table.insert(0, _free_name(column.name, "identifier", table), column.array)
    return table


def _marks(incidents: list[Incident], n_rows: int) -> pd.Categorical:
    """For each row, the columns and the segments whose incidents touch it."""
    flags: dict[Any, np.ndarray] = {}
    for each in incidents:
        found = each.found
        if found.segment or found.column is not None:
            flags.setdefault(found.segment or found.column, np.zeros(n_rows, np.int8))[each.rows] = 1
    return described(np.column_stack([*flags.values(), np.zeros(n_rows, np.int8)]), flags, {1: ""})


def _free_name(name: Any, role: str, table: pd.DataFrame) -> Any:
    if name is None:
        return role
    return f"{name} ({role})" if name in table else name
