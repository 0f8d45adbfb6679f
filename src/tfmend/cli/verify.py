"""tfmend verify"""

from enum import StrEnum
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.errors import TfmendError
from tfmend.sources.selection import Selection
from tfmend.text import some_of


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def verify(
    recovery_plan: Annotated[str, typer.Argument(metavar="RECOVERY_PLAN", help="The new plan, or its show -json.")],
    folder: options.Folder = None,
    output: Annotated[Format, typer.Option("--format", help="How to print the result.")] = Format.TEXT,
    include: options.Included = None,
    exclude: options.Excluded = None,
    allow: options.Allowed = None,
    plan: options.PlanFile = None,
    state: options.StateFile = None,
    log: options.LogFiles = None,
    config: options.ConfigFolder = None,
    next_plan: options.NextPlanFile = None,
    engine: options.EngineName = None,
    unit: options.UnitName = None,
) -> None:
    """Check a new plan before it is applied.

    Exits 3 if it leaves out an owed replacement, repeats one, destroys something unexplained, or was made with other
    variables, another workspace or another state.

    Example: tfmend verify recovery.tfplan --plan tfplan --log apply.log
    """
    from tfmend.recovery.verification import objections
    from tfmend.report.terminal import show
    from tfmend.report.text import footer
    from tfmend.report.verification import approval_lines, json_verification, objection_lines
    from tfmend.sources.runs import plan_file
    from tfmend.verdicts.findings import Verdict
    from tfmend.workflows.incident import load

    included, excluded, allowed = map(options.addresses, (include, exclude, allow))
    candidate = plan_file(recovery_plan)
    incident = load(Selection(folder, plan, state, log, config, next_plan, engine, unit), new_plan=candidate)
    findings = incident.findings
    found = objections(candidate, incident.evidence, findings, included, excluded, allowed)
    if not found and findings.unchecked and not findings.owed and not included:
        raise TfmendError(
            candidate.source, "the evidence does not show what it must replace", " ".join(findings.unchecked)
        )
    doubts = list(findings.unchecked)
    if unknown := [
        each.address for each in findings.having(Verdict.UNKNOWN) if each.address not in (*included, *excluded)
    ]:
        doubts.append(f"Still unknown, and not required of this plan: {some_of(unknown)}.")
    if output is Format.JSON:
        print(json_verification(candidate, found, doubts))
    else:
        lines = (
            objection_lines(candidate.source, found) if found else approval_lines(candidate.source, candidate, doubts)
        )
        show([*lines, *footer(incident.report())])
    if found:
        raise typer.Exit(options.MUST_ACT)
