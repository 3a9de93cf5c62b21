"""The reasons for an action, and what to do about every open incident."""

from xdrift import text
from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.incidents import Incident
from xdrift.checks.audit.wording import capitalised

MOST_TOLD = 6
COME_FIRST = ("scores_differ", "new_model_worse")


def why(case: Case, incidents: list[Incident]) -> list[str]:
    """The sentences behind the action, the weightiest first."""
    windows = case.windows
    sentences = [each.sentences(case) for each in incidents[:MOST_TOLD]]
    if len(incidents) > MOST_TOLD:
        sentences.append(f"The incidents list {text.counted(len(incidents) - MOST_TOLD, 'more change')}.")
    if not incidents:
        or_before = " or before it" if windows.latest.first else ""
        sentences.append(f"No test finds a significant change in {windows.latest}{or_before}.")
    if later := [window.name for window in windows.all[windows.latest.last + 1 :]]:
        too_thin = f"{text.listed(later, 2)} {'has' if len(later) == 1 else 'have'} fewer than {rules.FEWEST_ROWS} rows"
        sentences.append(
            f"{capitalised(windows.latest.name)} decides, since {too_thin}, which is not enough evidence."
        )
    return sentences


def advice(case: Case, incidents: list[Incident], ship: str | None) -> list[str]:
    """What to do, in the order in which to do it."""
    running = [each for each in incidents if each.is_open and not each.is_accepted]
    own = [each for each in running if each.measurement.advice]
    plain = [each for each in running if each not in own]
    past = [each for each in incidents if not each.is_open]
    steps = [each.measurement.advice for each in own if each.finding in COME_FIRST]

    if faults := [each for each in plain if each.change.remedy == "mend"]:
        steps.append(
            f"Mend the export of {_subjects(case, faults)}, and score the rows that rows.csv marks as broken "
            "again. Do not train on them."
        )
    needs_retrain = any(each.change.remedy == "retrain" for each in plain)
    if ship == "yes":
        steps.append(
            f"Ship the new model, {'in place of the failing one' if needs_retrain else 'if you want it'}."
        )
    elif needs_retrain:
        losses = [each for each in incidents if each.change.remedy == "retrain" and each.is_loss]
        steps.append(
            f"Retrain on recent{' unbroken' if case.broken.any() else ''} rows, since {_causes(losses)}. In Python, "
            "xd.retrain keeps as much of the old reasons as it can. Check the result with --new-model."
        )
    doubtful = [each for each in plain if each.change.remedy == "look"]
    if urgent := [each for each in doubtful if each.action == "act"]:
        steps.append(
            f"Look into {_subjects(case, urgent)}. These rows cannot tell a fault from a real change. Mend a fault. "
            "If the change is real and does no harm, accept it until a date (--accepted)."
        )
    steps += [each.measurement.advice for each in own]
    if watched := [each for each in doubtful if each.action == "watch"]:
        steps.append(f"At the next audit, look again at {_subjects(case, watched)}.")
    if faults := [each for each in past if each.finding == "breaks" and each.change.remedy == "mend"]:
        steps.append(
            f"The fault in {_subjects(case, faults)} is over. Review the decisions on the rows that rows.csv marks "
            "as broken, and keep those rows out of any training."
        )
    steps += [each.measurement.advice for each in past if each.finding == "table_incomplete"]
    if any(each.is_open and each.is_accepted for each in incidents):
        steps.append("Review each accepted change by its date.")
    if not steps:
        steps.append("Read what came and went, and file this audit." if past else "File this audit.")
    return list(dict.fromkeys(steps))


def _causes(incidents: list[Incident]) -> str:
    return text.listed({each.measurement.cause: None for each in incidents}, 3)


def _subjects(case: Case, incidents: list[Incident]) -> str:
    """Their columns, and then their causes."""
    columns = {each.measurement.column: None for each in incidents if each.measurement.column is not None}
    others = [each for each in incidents if each.measurement.column is None]
    parts = [case.features.listed(columns)] if columns else []
    return ", and ".join(parts + ([f"the signs that {_causes(others)}"] if others else []))
