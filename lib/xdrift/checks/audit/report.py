"""Ask every question of a case, and gather the answers into an `Audit`, with all that they rest on."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.checks.audit import questions, rules, tables
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.incidents import advice, gathered, incident_table, why
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.pictures import MOST_PICTURES, picture
from xdrift.checks.audit.question import History, leading, strongest
from xdrift.checks.audit.reasons import is_signed
from xdrift.checks.audit.result import Audit
from xdrift.checks.audit.scored import UNKNOWN
from xdrift.checks.audit.windows import compared
from xdrift.checks.audit.wording import quoted
from xdrift.explain.history import MOST_EXPLAINED, MOST_FITTED
from xdrift.intervals import with_limits


def report(case: Case) -> Audit:
    """The whole audit."""
    histories = {kind.name: History(kind(case)) for kind in questions.QUESTIONS if kind.applies(case)}
    changes = gathered(case, histories)
    windows = tables.windows(case, histories)
    checksums = _checksums(case)
    results: dict[str, Any] = {}
    for history in histories.values():
        results |= history.question.results(history.answer)
    if "segments_decline" in histories:
        results["segments"] = tables.segments(case, histories["segments_decline"])
    if case.explanations:
        results["_explained"] = case.explanations.current, case.current.table, case.current.positions
    unfamiliar: Any = histories["unfamiliar_rows"].question
    return Audit(
        action=strongest(each.action for each in changes),
        why=list(why(case, changes)),
        advice=advice(case, changes, results.get("ship")),
        warnings=_once(_warnings(case, checksums)) + case.accepted.unmatched([each.id for each in changes]),
        incidents=incident_table(case, changes),
        findings=_findings(case, histories),
        sentences={name: each.sentence for name, each in histories.items()},
        columns=tables.columns(case, histories, unfamiliar.by_column(case.windows.latest.rows)),
        windows=windows,
        pooled=tables.pooled(histories),
        rows=tables.rows(case, histories, changes),
        shifts=tables.by_feature(case, histories["explanations_shift"]),
        distances=tables.by_feature(case, histories["covariate_drift"]),
        reason_shares=tables.reason_shares(case),
        not_checked=[
            *(each.sentence for each in histories.values() if not each.answer),
            *_gaps(case, windows),
        ],
        samples=list(_samples(case)),
        notes=_once(_notes(case)),
        thresholds=case.settings.thresholds,
        checksums=checksums,
        about=_about(case, unfamiliar.own_share.value),
        _stories=[each.sentences for each in changes],
        _pictures=[picture(case, each) for each in changes[:MOST_PICTURES]],
        _logged_scores=(case.reference.scores, case.current.scores) if case.model is None else (),
        **results,
    )


def _once(sentences: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(sentences))


def _findings(case: Case, histories: tables.Histories) -> pd.DataFrame:
    rows = []
    for name, each in histories.items():
        lead = leading(each.answer) if each.answer else None
        estimate = (lead.estimate or lead.size) if lead else UNKNOWN
        loss = lead.evidence if lead and lead.change == "loss" else case.current.main.loss_name
        rows.append((name, each.verdict, each.question.measure.format(loss), estimate, each.sentence))
    table = with_limits(pd.DataFrame(rows, columns=["finding", "verdict", "measure", "estimate", "sentence"]))
    return table.assign(sentence=table.pop("sentence"))


def _about(case: Case, unfamiliar: float) -> dict[str, Any]:
    """The model, the tables and the settings, as plain values."""
    model = case.model
    settings = case.settings
    explainer = "logged SHAP values" if case.explanations else None
    if model is not None:
        explainer = "your explainer" if settings.explainer else model.explainer
    reference = case.reference
    figures = {"labelled": int(reference.has_label.sum()), "unfamiliar": unfamiliar}
    figures |= reference.label_figures(reference.whole) | reference.score_figures(reference.whole)
    return {
        "model": "a log of scores" if model is None else model.name,
        "kind": "log" if model is None else model.kind,
        "output": str(model.output) if model and model.kind == "classifier" else None,
        "explainer": explainer,
        "signed": is_signed(model, settings),
        "new_model": case.new.model.name if case.new else None,
        "k": settings.k,
        "window": case.windows.names[case.windows.latest.last],
        "decides": case.windows.latest.name,
        "period": case.windows.period,
        "cycles": sorted(case.seasons.used),
        "cutoff": settings.cutoff,
        "metric": case.current.metric,
        "baseline": case.baseline.name,
        "approved": settings.baseline,
        "reference_is_training": settings.reference_is_training,
        "reference_is_flattered": case.baseline.unflattered() is not None,
        "reference": _table(reference) | figures,
        "current": _table(case.current),
        "names": {str(name): case.features.name(name) for name in case.features.columns},
        "seed": settings.seed,
        "xdrift": version("xdrift"),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _table(source: Source) -> dict[str, Any]:
    time = source.time
    return {
        "name": source.data.name,
        "rows": len(source),
        "time": None if time is None else str(time.name),
        "start": 1 if time is None else time.iloc[0],
        "end": len(source) if time is None else time.iloc[-1],
    }


def _checksums(case: Case) -> dict[str, str]:
    """SHA-256 of each model and each table."""
    sums = {"model": case.model.fingerprint} if case.model else {}
    sums |= {"reference": case.reference.checksum, "current": case.current.checksum}
    if case.new:
        sums["new_model"] = case.new.model.fingerprint
    return sums | {name: each.checksum for name, each in zip(("train", "new_train"), case.trainings)}


def _reading(case: Case, are_cautions: bool) -> list[str]:
    """What the reader says of every table."""
    return [note for source in (*case.tables, *case.trainings) for note in source.notes(are_cautions)]


def _warnings(case: Case, checksums: dict[str, str]) -> Iterator[str]:
    """What could make the action wrong, and so stands beside it."""
    yield from _reading(case, are_cautions=True)
    before, after = case.days.before, case.days.after
    if checksums["reference"] == checksums["current"]:
        yield "The reference and the current table are the same rows, so no change could show."
    elif case.days.are_times and after[-1] < before[0]:
        yield "The current table ends before the reference starts. Check that they are not swapped."
    elif case.days.are_times and after[0] < before[-1]:
        yield "The two tables overlap in time. Rows that are in both would hide a change."
    scores = np.r_[case.reference.scores, case.current.scores]
    cutoff = case.settings.cutoff
    if cutoff is not None and not np.nanmin(scores) < cutoff <= np.nanmax(scores):
        yield (
            f"The cutoff of {cutoff:g} lies outside all the scores, so every row gets the same decision. Give it on "
            "the scale of the scores: for a probability, from 0 to 1."
        )
    if warning := case.baseline.offset[1]:
        yield warning


def _notes(case: Case) -> Iterator[str]:
    """What was assumed, and what the reader decided about each table."""
    if case.current.has_label.any() and case.baseline.name:
        yield case.baseline.note()
        if (case.current.sign < 0) != (case.model is not None and case.model.kind == "detector"):
            yield (
                f"The labels show that a {'lower' if case.current.sign < 0 else 'higher'} score means a positive."
            )
    for cycle in sorted(case.seasons.used):
        once = (
            "" if case.seasons.covers_twice(cycle) else ", or with the whole reference where that is nearer"
        )
        yield f"What follows the cycle of the {cycle} was compared with the same part of the {cycle}{once}."
    if case.calendar.any():
        yield (
            "Columns that only restate the calendar must move, so they decide nothing unless they stick, change "
            f"units or have new gaps: {case.features.listed(case.features.columns[case.calendar], 8)}."
        )
    if not case.explanations and len(case.features):
        yield "Without a model or SHAP values, every column was taken to matter. --drop leaves one out."
    if case.model is not None and case.current.shap is not None:
        yield "The explanations are the model's own, and not the logged ones."
    yield from _reading(case, are_cautions=False)


def _gaps(case: Case, windows: pd.DataFrame) -> Iterator[str]:
    """What could not be checked, beside whole questions."""
    model = case.model
    if case.current.has_label.any():
        lacking = windows.index[windows["performance"].isna() & (windows["rows"] > 0)]
        if len(lacking):
            yield f"There are too few labels for {case.current.metric} in {text.listed(lacking, 6)}."
        if unseen := [name for name in case.current.classes if windows[f"roc_auc_{name}"].isna().all()]:
            yield f"No window has enough rows of the class {text.listed(map(quoted, unseen), 6)}."
        if model and model.kind == "classifier" and len(model.outputs) > max(len(case.current.classes), 2):
            yield (
                f"Of {len(model.outputs)} classes only {quoted(model.output)} was checked, as --positive asked."
            )
    if len(thin := windows.index.delete([span.last for span in case.windows.tested])):
        yield (
            f"There is not enough evidence in {text.listed(thin, 8)}: a test needs {rules.FEWEST_ROWS} rows."
        )


def _samples(case: Case) -> Iterator[str]:
    """Where a test took fewer rows than there are."""
    reference = case.reference
    latest = case.windows.latest
    before, after = map(len, compared(reference.whole.rows, latest.rows))
    if before < len(reference) or after < len(latest):
        yield (
            f"The tests of explanations, scores and columns took up to {before:,} of the reference's "
            f"{len(reference):,} rows and {after:,} of the {len(latest):,} in {latest}, and likewise elsewhere."
        )
    most_rows = {
        "fidelity": rules.FIDELITY_ROWS,
        "the residual test": rules.RESIDUAL_ROWS,
        "the estimate of performance": rules.ESTIMATED_ROWS,
        "the reference's importance, the refits and the description of a change": rules.TYPICAL_ROWS,
    }
    if limited := [
        f"{most:,} for {what}" for what, most in most_rows.items() if most < max(map(len, case.tables))
    ]:
        yield f"Where they could be had, the rows taken of each table were at most {'; '.join(limited)}."
    if len(case.strongest) < len(case.features):
        yield f"The audit's own small models took the {len(case.strongest)} most important columns."
    if case.trainings:
        yield (
            f"The shuffled history explains up to {MOST_EXPLAINED:,} rows, and fits up to {MOST_FITTED:,}."
        )
