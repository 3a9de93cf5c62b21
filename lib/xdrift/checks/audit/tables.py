"""The audit's tables by window, feature, segment and row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import dating, reasons, rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.history import History
from xdrift.checks.audit.incidents import Incident
from xdrift.checks.audit.onset import Onset
from xdrift.checks.audit.question import Measurement, leading, strongest
from xdrift.checks.audit.questions.segments import levels_in
from xdrift.checks.audit.scored import Scored, limits
from xdrift.checks.audit.windows import Part, Span
from xdrift.checks.audit.wording import described
from xdrift.drift.covariate import shifts
from xdrift.finding import in_words
from xdrift.intervals import Interval, with_limits
from xdrift.stats.samples import evenly

Histories = Mapping[str, History]
SIZES = ["wasserstein", "psi", "unseen", "missing_reference", "missing_current"]
STORY = {"change": "", "detail": "", "onset": None, "onset_low": None, "onset_high": None}
STORY |= {"onset_shape": "", "from_the_start": False}  # type: ignore[dict-item]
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


def _own(history: History | None, number: int) -> list[Measurement]:
    """A question's answer about all the rows of one window."""
    return history.by_window.get(number, []) if history else []


def _figures(answer: list[Measurement]) -> pd.DataFrame:
    """An answer's numbers, by the column that each is about."""
    rows = [
        (each.size.value, each.size.low, each.size.high, each.p_value, each.action != "none")
        for each in answer
    ]
    return pd.DataFrame(
        rows, [each.column for each in answer], ["size", "low", "high", "p_value", "shows"], float
    )


def by_feature(case: Case, history: History) -> pd.DataFrame:
    """Windows by features: the sizes that a question measured."""
    sizes = {
        case.windows.all[number].name: _figures(answer)["size"]
        for number, answer in history.by_window.items()
    }
    table = pd.DataFrame([each.reindex(case.features.columns) for each in sizes.values()], list(sizes))
    return table.reindex(columns=case.features.columns).astype(float).rename_axis("window")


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
    tested = {span.last: span for span in case.windows.tested}
    rows = []
    for number, window in enumerate(case.windows.all):
        own = case.windows.span(number, number)
        span = tested.get(number, own)
        causes = _causes(histories, own)
        action = strongest(each.action for each in causes)
        is_shown = window.size >= rules.LEAST_ROWS
        row = {
            "start": case.windows.time_of(window.start) if is_shown else None,
            "end": case.windows.time_of(window.stop - 1) if is_shown else None,
            "rows": window.size,
            "action": action if causes or number in tested else in_words("unclear"),
            "cause": "; ".join(list({each.cause: None for each in causes if each.action == action})[:2]),
            "pooled_from": case.windows.all[span.first].name if span.first < number else "",
            "labelled": int(case.current.has_label[window.rows].sum()),
        }
        figures = case.current.label_figures(span) | case.current.score_figures(
            own.rows, case.settings.cutoff
        )
        rows.append(row | figures | _measured(case, histories, span))
    table = pd.DataFrame(rows, pd.Index([window.name for window in case.windows.all], name="window"))
    return table.fillna({"shifted_most": ""})


def _causes(histories: Histories, window: Span) -> list[Measurement]:
    """What touches a window, and then the significant changes of its rows that are in no past break."""
    causes = []
    for history in histories.values():
        if history.question.asked == "each":
            causes += history.timeline.by_window.get(window.last, [])
        elif history.question.name in ("breaks", "table_incomplete"):
            causes += [each for each in history.answer if _touches(each, window)]
    return [each for each in causes if each.action != "none"]


def _touches(found: Measurement, span: Span) -> bool:
    """Whether a span holds enough of a break's rows to show it. An edge that is a row off does not count."""
    if found.rows is None or not len(span) or found.change == "no rows":
        return False
    first, last = np.searchsorted(found.rows, [span.start, span.stop])
    return bool(last - first >= min(rules.SHORTEST, len(found.rows), len(span)) / 2)


def _measured(case: Case, histories: Histories, span: Span) -> dict[str, Any]:
    """The columns of ``windows`` that come from tests."""
    nothing = Measurement(span, Interval(np.nan), "", "", p_value=np.nan, subject="?")
    main = case.current.predictions[0]
    losses = [
        each for each in _own(histories["performance_declines"], span.last) if each.subject == main.name
    ]
    loss, score, unfamiliar, estimated = (
        [*answer, nothing][0]
        for answer in (
            losses,
            *(
                _own(histories.get(name), span.last)
                for name in ("scores_shift", "unfamiliar_rows", "estimated_decline")
            ),
        )
    )
    shifted = _figures(_own(histories["explanations_shift"], span.last)).dropna()
    return {
        **limits("loss", loss.size),
        "loss_p_value": loss.p_value,
        "explanation_shift": shifted["size"].max(),
        "shifted_most": str(shifted["size"].idxmax()) if len(shifted) else "",
        "shift_p_value": shifted["p_value"].min(),
        "score_shift": score.size.value,
        "score_shift_p_value": score.p_value,
        **limits("unfamiliar", unfamiliar.evidence or nothing.size),
        "unfamiliar_p_value": unfamiliar.p_value,
        "columns_drifted": _drifted(case, histories, span).sum()
        if _own(histories["covariate_drift"], span.last)
        else np.nan,
        "estimated_performance": np.nan if estimated is nothing else estimated.evidence,
    }


def _drifted(case: Case, histories: Histories, span: Span) -> pd.Series:
    """A flag for each feature that has moved or broken in a window."""
    moved = [each for each in _own(histories["covariate_drift"], span.last) if each.action != "none"]
    broken = [each for each in histories["breaks"].answer if _touches(each, span)]
    features = case.features.columns
    return pd.Series(features.isin([each.column for each in moved + broken]), features)


def columns(case: Case, histories: Histories, unfamiliar: pd.Series) -> pd.DataFrame:
    """A row a feature, about the window that decides."""
    latest = case.windows.latest
    features = case.features.columns
    shift, moved = (
        _figures(_own(histories[name], latest.last)).reindex(features)
        for name in ("explanations_shift", "covariate_drift")
    )
    before = case.reference.source.view.take(case.typical_rows)
    after = case.current.source.view.take(evenly(latest.rows, rules.TYPICAL_ROWS))
    sizes = (
        shifts([before, after])[0].set_axis(features)
        if len(features)
        else pd.DataFrame(columns=["ks", "total_variation", *SIZES])
    )
    # A column with only a few values has no distance between them.
    sizes.loc[
        np.minimum(before.count(), after.count()).between(1, rules.LEAST_ROWS - 1),
        ["ks", "wasserstein", "psi"],
    ] = np.nan
    # A break in the thin windows after the one that decides is news about its column too.
    breaks = {
        each.column: each
        for each in histories["breaks"].answer[::-1]
        if _touches(each, latest) or (each.rows is not None and not each.is_over)
    }
    drifted = _drifted(case, histories, latest) | features.isin(list(breaks))
    stories = [_story(case, name, breaks.get(name)) if drifted[name] else STORY for name in features]
    table = {
        **_shares(case),
        "cares": case.matters | (shift["size"] > case.settings.thresholds.shift),
        "calendar": case.calendar,
        "explanation_shift": shift["size"],
        "shift_low": shift["low"],
        "shift_high": shift["high"],
        "shift_p_value": shift["p_value"],
        "shifted": shift["shows"] == 1,
        "unfamiliar": unfamiliar,
        "drifted": drifted,
        "distance": moved["size"]
        .fillna(sizes["ks"].astype(float))
        .fillna(sizes["total_variation"].astype(float)),
        "drift_p_value": moved["p_value"],
        **sizes[SIZES],
        "windows_drifted": sum(_drifted(case, histories, span) for span in case.windows.tested),
        **pd.DataFrame(stories, features, list(STORY)),
    }
    return pd.DataFrame(table, features).rename_axis("feature")


def _shares(case: Case) -> dict[str, Any]:
    """Each feature's share of the importance, and of the rows that have it as a reason: then and now."""
    names = "importance", "importance_now", "reason_reference", "reason_current"
    if case.explanations is None:
        return dict.fromkeys(names, np.nan)
    rows = case.windows.latest.rows
    typical, current = case.explanations.by_reason
    shares = (
        reasons.shares(case.explanations.typical.importance),
        reasons.shares(case.explanations.current.importance[rows]),
        typical.reason_shares()[case.features.reason_of],
        current.reason_shares(rows)[case.features.reason_of],
    )
    return dict(zip(names, shares))


def _story(case: Case, name: Any, a_break: Measurement | None) -> dict[str, Any]:
    """What a column's change is, and its onset."""
    latest = case.windows.latest
    if a_break and a_break.rows is not None:
        rows = a_break.rows
        began = Onset(rows[0], rows[0], rows[0], "step")
        change = a_break.evidence
    else:
        began = dating.began(case, name, latest)
        rows = np.arange(np.clip(began.start, latest.start, latest.stop - rules.FEWEST_ROWS), latest.stop)
        change = dating.change_in(case, name, rows)
    which = "" if np.array_equal(rows, latest.rows) else f" ({case.windows.during(rows)})"
    times = map(case.windows.time_of, began[:3])
    return dict(zip(STORY, (change.kind, change.detail + which, *times, began.shape, began.low == 0)))


def reason_shares(case: Case) -> pd.DataFrame:
    """Windows by reasons: the share of rows that have the reason."""
    shares = {}
    if case.explanations:
        typical, current = case.explanations.by_reason
        shares["reference"] = typical.reason_shares()
        shares |= {
            case.windows.all[span.last].name: current.reason_shares(span.rows) for span in case.windows.tested
        }
    return pd.DataFrame(
        list(shares.values()), pd.Index(list(shares), name="window"), case.features.reasons, float
    )


def segments(case: Case, history: History) -> pd.DataFrame:
    """A row for each level that has enough rows in the window that decides."""
    latest = case.windows.latest
    losses = {each.segment: each for each in _own(history, latest.last)[::-1] if each.change == "loss"}
    records = []
    for level, span in levels_in(case, latest, rules.LEAST_ROWS):
        before = case.reference.everything().where(case.levels[level.key][0])
        then = _of_level(case, case.reference, before, len(case.reference.scores))
        record = {"segment": level.segment, "level": level.level} | _of_level(
            case, case.current, span, len(latest)
        )
        record |= {f"{name}_reference": then[name] for name in OF_A_LEVEL}
        if case.new_current:
            new = _of_level(case, case.new_current, span, len(latest))
            record |= {
                f"new_{name}": new[name]
                for name in ("mean_score", "decision_rate", "performance", "predicted")
            }
        loss = losses.get(level.key)
        records.append(
            record
            | {"loss": loss.size.value if loss else np.nan, "loss_p_value": loss.p_value if loss else np.nan}
        )
    return pd.DataFrame(records, columns=None if records else ["segment", "level", *OF_A_LEVEL, "loss"])


def _of_level(case: Case, table: Scored, part: Part, n_rows: int) -> dict[str, Any]:
    leader = ""
    if case.explanations and table is not case.new_current:
        explained = case.explanations.by_reason[table is case.current]
        places = part.rows if table is case.current else np.isin(case.typical_rows, part.rows)
        leaders = explained.order[places, 0][explained.leading[places, 0] != 0]
        leader = (
            str(case.features.reasons[np.bincount(leaders).argmax()])
            if len(leaders) >= rules.LEAST_ROWS
            else ""
        )
    figures = table.score_figures(part.rows, case.settings.cutoff) | table.label_figures(part)
    return {"rows": len(part), "share": len(part) / n_rows, **figures, "leading_reason": leader}


def rows(case: Case, histories: Histories, incidents: list[Incident]) -> pd.DataFrame:
    """What the audit says of each current row, in the owner's order. A row whose time cannot be read is left blank."""
    current = case.current.source
    names = [window.name for window in case.windows.all]
    figures = {
        "window": pd.Categorical.from_codes(case.windows.number_of_row, names),
        "score": case.current.scores,
    }
    figures |= _reasons(case)
    for history in histories.values():
        figures |= history.question.row_figures()
    table = pd.DataFrame(
        figures | {"incidents": _marks(incidents, len(current.view)), "broken": case.touched_by(case.breaks)}
    )
    if (time := current.data.time) is not None:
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


def _reasons(case: Case) -> dict[str, Any]:
    if case.explanations is None:
        return {}
    names = case.features.reasons
    columns = reasons.as_columns(
        case.explanations.by_reason[1], names, reasons.is_signed(case.model, case.settings)
    )
    if case.current.classes:
        predicted = case.current.predicted_classes
        importance = reasons.importance_by_class(
            case.model, case.current.source.table, predicted, case.settings
        )
        explained = reasons.Explained.of(importance, case.settings.k).grouped(case.features.reason_of)
        columns["predicted_class"] = pd.Categorical.from_codes(predicted, case.current.classes)
        columns["predicted_reasons"] = reasons.as_columns(explained, names, True)["reasons"]
    return columns


def _marks(incidents: list[Incident], n_rows: int) -> pd.Categorical:
    """For each row, the columns and the segments whose incidents touch it."""
    flags: dict[Any, np.ndarray] = {}
    for each in incidents:
        found = each.measurement
        if found.segment or found.column is not None:
            flags.setdefault(found.segment or found.column, np.zeros(n_rows, np.int8))[each.rows] = 1
    return described(np.column_stack([*flags.values(), np.zeros(n_rows, np.int8)]), flags, {1: ""})


def _free_name(name: Any, role: str, table: pd.DataFrame) -> Any:
    if name is None:
        return role
    return f"{name} ({role})" if name in table else name
