"""Ask every question of a case, and gather the answers into an `Audit`, with all that they rest on."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.checks.audit import advice, incidents, questions, reasons, rules, tables
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.history import History
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.pictures import MOST_PICTURES, picture
from xdrift.checks.audit.question import leading, strongest
from xdrift.checks.audit.result import Audit, Card, Importance
from xdrift.checks.audit.windows import compared
from xdrift.checks.audit.wording import quoted
from xdrift.data.cells import Caution
from xdrift.explain.history import MOST_EXPLAINED, MOST_FITTED
from xdrift.intervals import Interval, with_limits

SHIP = {"none": "yes", "watch": "unclear", "act": "no"}
"""From the action of ``new_model_worse``, whatever has been accepted."""


def report(case: Case) -> Audit:
    """The whole audit."""
    histories = {kind.name: History(kind(case)) for kind in questions.QUESTIONS if kind.applies(case)}
    asked: dict[str, Any] = {name: each.question for name, each in histories.items()}
    changes = incidents.gathered(case, list(histories.values()))
    windows = tables.windows(case, histories)
    checksums = _checksums(case)
    optional: dict[str, Any] = {"ship": None}
    if case.new:
        optional["ship"] = SHIP[strongest(each.action for each in histories["new_model_worse"].answer)]
        optional["comparison"] = asked["new_model_worse"].comparison()
        optional["swaps"] = asked["explanations_change"].swaps()
        optional["retraining"] = asked["explanations_change"].check
    if "segments_decline" in histories:
        optional["segments"] = tables.segments(case, histories["segments_decline"])
    unfamiliar = asked["unfamiliar_rows"]
    fidelity = [
        (*key, value)
        for each in histories["explanations_faithful"].answer
        for key, value in each.evidence.stack().items()
    ]
    return Audit(
        action=strongest(each.action for each in changes),
        why=advice.why(case, changes),
        advice=advice.advice(case, changes, optional["ship"]),
        warnings=_warnings(case, checksums) + case.accepted.unmatched([each.id for each in changes]),
        incidents=incidents.table(case, changes),
        findings=_findings(histories),
        sentences={name: each.sentence for name, each in histories.items()},
        columns=tables.columns(case, histories, unfamiliar.by_column(case.windows.latest.rows)),
        windows=windows,
        pooled=tables.pooled(histories),
        rows=tables.rows(case, histories, changes),
        shifts=tables.by_feature(case, histories["explanations_shift"]),
        distances=tables.by_feature(case, histories["covariate_drift"]),
        reason_shares=tables.reason_shares(case),
        fidelity=with_limits(pd.DataFrame(fidelity, columns=["method", "period", "estimate"])),
        **optional,
        not_checked=[each.sentence for each in histories.values() if not each.answer] + _gaps(case, windows),
        samples=_samples(case),
        notes=_notes(case),
        thresholds=case.settings.thresholds,
        checksums=checksums,
        about=_about(case, unfamiliar.own_share.value),
        _cards=[
            Card(each.sentences(case), picture(case, each) if place < MOST_PICTURES else None)
            for place, each in enumerate(changes)
        ],
        _importance=_importance(case),
        _logged_scores=(case.reference.scores, case.current.scores) if case.model is None else (),
    )


def _importance(case: Case) -> Importance | None:
    if case.explanations is None:
        return None
    source = case.current.source
    return Importance(
        case.explanations.current.importance, case.explanations.base_value, source.table, source.positions
    )


def _findings(histories: tables.Histories) -> pd.DataFrame:
    rows = []
    for name, each in histories.items():
        lead = leading(each.answer) if each.answer else None
        estimate = (lead.estimate or lead.size) if lead else Interval(np.nan)
        measure = (
            lead.evidence if lead and lead.change == "loss" and not lead.segment else each.question.measure
        )
        rows.append((name, each.verdict, measure, estimate, each.sentence))
    table = with_limits(pd.DataFrame(rows, columns=["finding", "verdict", "measure", "estimate", "sentence"]))
    return table.assign(sentence=table.pop("sentence"))


def _about(case: Case, unfamiliar: float) -> dict[str, Any]:
    """The model, the tables and the settings, as plain values."""
    model = case.model
    settings = case.settings
    explainer = "logged SHAP values" if case.explanations else None
    if model is not None:
        explainer = "your explainer" if settings.explainer else model.explainer
    figures = {"labelled": int(case.reference.has_label.sum()), "unfamiliar": unfamiliar}
    everything = case.reference.everything()
    figures |= case.reference.label_figures(everything) | case.reference.score_figures(
        everything.rows, settings.cutoff
    )
    return {
        "model": "a log of scores" if model is None else model.name,
        "kind": "log" if model is None else model.kind,
        "output": str(model.output) if model is not None and model.kind == "classifier" else None,
        "explainer": explainer,
        "signed": reasons.is_signed(model, settings),
        "new_model": case.new.inputs.model.name if case.new else None,
        "k": settings.k,
        "window": case.windows.all[case.windows.latest.last].name,
        "decides": case.windows.latest.name,
        "period": case.windows.period,
        "cycles": sorted(case.seasons.used),
        "cutoff": settings.cutoff,
        "metric": case.current.metric,
        "baseline": case.baseline.name,
        "approved": settings.baseline,
        "reference_is_training": settings.reference_is_training,
        "reference_is_flattered": case.baseline.unflattered() is not None,
        "reference": _table(case.reference.source) | figures,
        "current": _table(case.current.source),
        "names": {str(name): case.features.name(name) for name in case.features.columns},
        "seed": settings.seed,
        "xdrift": version("xdrift"),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _table(source: Source) -> dict[str, Any]:
    time = source.data.time
    n_rows = len(source.view)
    return {
        "name": source.data.name,
        "rows": n_rows,
        "time": None if time is None else str(time.name),
        "start": 1 if time is None else time.iloc[0],
        "end": n_rows if time is None else time.iloc[-1],
    }


def _checksums(case: Case) -> dict[str, str]:
    """SHA-256 of each model and each table."""
    reference, current = case.sources
    sums = {} if case.model is None else {"model": case.model.fingerprint}
    sums |= {"reference": reference.checksum, "current": current.checksum}
    if new := case.new:
        sums["new_model"] = new.inputs.model.fingerprint
        if new.new_train:
            sums |= {"train": (new.train or reference).checksum, "new_train": new.new_train.checksum}
    return sums


def _sources(case: Case) -> list[Source]:
    return [*case.sources, *filter(None, (case.new.train, case.new.new_train) if case.new else ())]


def _warnings(case: Case, checksums: dict[str, str]) -> list[str]:
    """What could make the action wrong, and so stands beside it."""
    sentences = [sentence for source in _sources(case) for sentence in source.warnings]
    before, after = case.days.before, case.days.after
    if checksums["reference"] == checksums["current"]:
        sentences.append("The reference and the current table are the same rows, so no change could show.")
    elif case.days.are_times and after[-1] < before[0]:
        sentences.append(
            "The current table ends before the reference starts. Check that they are not swapped."
        )
    elif case.days.are_times and after[0] < before[-1]:
        sentences.append("The two tables overlap in time. Rows that are in both would hide a change.")
    scores = np.r_[case.reference.scores, case.current.scores]
    cutoff = case.settings.cutoff
    if cutoff is not None and not np.nanmin(scores) < cutoff <= np.nanmax(scores):
        sentences.append(
            f"The cutoff of {cutoff:g} lies outside all the scores, so every row gets the same decision. Give it on "
            "the scale of the scores: for a probability, from 0 to 1."
        )
    return list(dict.fromkeys(filter(None, [*sentences, case.baseline.offset[1]])))


def _notes(case: Case) -> list[str]:
    """What was assumed, and what the reader decided about each table."""
    sentences = []
    if case.current.has_label.any() and case.baseline.name:
        sentences.append(case.baseline.note())
        if (case.current.sign < 0) != (case.model is not None and case.model.kind == "detector"):
            sentences.append(
                f"The labels show that a {'lower' if case.current.sign < 0 else 'higher'} score means a positive."
            )
    for cycle in sorted(case.seasons.used):
        once = (
            "" if case.seasons.covers_twice(cycle) else ", or with the whole reference where that is nearer"
        )
        sentences.append(
            f"What follows the cycle of the {cycle} was compared with the same part of the {cycle}{once}."
        )
    if case.calendar.any():
        sentences.append(
            "Columns that only restate the calendar must move, so they decide nothing unless they stick, change "
            f"units or have new gaps: {case.features.listed(case.features.columns[case.calendar], 8)}."
        )
    if not case.explanations and len(case.features):
        sentences.append(
            "Without a model or SHAP values, every column was taken to matter. --drop leaves one out."
        )
    if case.model is not None and case.current.source.shap is not None:
        sentences.append("The explanations are the model's own, and not the logged ones.")
    for source in _sources(case):
        sentences += [
            f"In {source.data.name}: {note}" for note in source.data.notes if not isinstance(note, Caution)
        ]
    return list(dict.fromkeys(sentences))


def _gaps(case: Case, windows: pd.DataFrame) -> list[str]:
    """What could not be checked, beside whole questions."""
    sentences = []
    model = case.model
    if case.current.has_label.any():
        lacking = windows.index[windows["performance"].isna() & (windows["rows"] > 0)]
        if len(lacking):
            sentences.append(
                f"There are too few labels for {case.current.metric} in {text.listed(lacking, 6)}."
            )
        if unseen := [name for name in case.current.classes if windows[f"roc_auc_{name}"].isna().all()]:
            sentences.append(f"No window has enough rows of the class {text.listed(map(quoted, unseen), 6)}.")
        if (
            model is not None
            and model.kind == "classifier"
            and len(model.outputs) > max(len(case.current.classes), 2)
        ):
            sentences.append(
                f"Of {len(model.outputs)} classes only {quoted(model.output)} was checked, as --positive asked."
            )
    if len(thin := windows.index.delete([span.last for span in case.windows.tested])):
        sentences.append(
            f"There is not enough evidence in {text.listed(thin, 8)}: a test needs {rules.FEWEST_ROWS} rows."
        )
    return sentences


def _samples(case: Case) -> list[str]:
    """Where a test took fewer rows than there are."""
    sizes = len(case.reference.scores), len(case.current.scores)
    latest = case.windows.latest
    before, after = map(len, compared(np.arange(sizes[0]), latest.rows))
    sentences = []
    if before < sizes[0] or after < len(latest):
        sentences.append(
            f"The tests of explanations, scores and columns took up to {before:,} of the reference's {sizes[0]:,} rows "
            f"and {after:,} of the {len(latest):,} in {latest}, and likewise elsewhere."
        )
    most_rows = {
        "fidelity": rules.FIDELITY_ROWS,
        "the residual test": rules.RESIDUAL_ROWS,
        "the estimate of performance": rules.ESTIMATED_ROWS,
        "the reference's importance, the refits and the description of a change": rules.TYPICAL_ROWS,
    }
    if limited := [f"{most:,} for {what}" for what, most in most_rows.items() if most < max(sizes)]:
        sentences.append(
            f"Where they could be had, the rows taken of each table were at most {'; '.join(limited)}."
        )
    if len(case.strongest) < len(case.features):
        sentences.append(
            f"The audit's own small models took the {len(case.strongest)} most important columns."
        )
    if case.new and case.new.new_train:
        sentences.append(
            f"The shuffled history explains up to {MOST_EXPLAINED:,} rows, and fits up to {MOST_FITTED:,}."
        )
    return sentences
