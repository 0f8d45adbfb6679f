"""Checking a new plan before it is applied."""

from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.recovery.choices import Choices
from tfmend.recovery.verification import Verification, verify
from tfmend.report.remarks import sentences
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.workflows.incident import Incident, load
from tfmend.workflows.place import opener


class Verified(NamedTuple):
    incident: Incident
    result: Verification


def verify_plan(
    name: str, selection: Selection, choices: Choices, strict: bool, new_variables: bool, live: bool
) -> Verified:
    plan = saved_plan(name, opener(selection)).plan
    incident = load(selection, Scope.LIVE if live else Scope.USUAL, plan)
    findings = incident.findings
    result = verify(plan, incident.evidence, findings, choices, strict, new_variables)
    is_for_something = findings.owed or findings.owed_actions or findings.owed_updates or choices.include
    if not result.objections and findings.unchecked and not is_for_something:
        problem = "the evidence does not show what it must replace"
        raise TfmendError(plan.source, problem, " ".join(sentences(findings.unchecked)))
    return Verified(incident, result)
